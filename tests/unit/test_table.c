// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <locale.h>

#include "base/table.h"
#include "support/testing.h"

static const struct table_column columns[] = {
	{ "NAME", .max_width = 8 },
	{ "USER", .spare = 1 },
	{ "QUEUE", .spare = 2 },
	{ "SIZE", .right = true },
	{},
};

static void add_row(struct table *table, const char *name, int size)
{
	table_add_text(table, name);
	table_add_text(table, "alice");
	table_add_text(table, NULL);
	table_add(table, "%dM", size);
}

static void assert_line(const struct table *table, size_t line, const char *expected)
{
	AUTO_FREE char *text = table_line(table, line);

	assert_string_equal(text, expected);
}

static void aligns_by_columns_not_bytes(void **state)
{
	AUTO_TABLE struct table table = { .columns = columns };

	add_row(&table, "計算機", 5);
	add_row(&table, "e\xcc\x81", 12345);
	table_fit(&table, SIZE_MAX);
	assert_int_equal(table_line_count(&table), 3);
	assert_line(&table, 0, "NAME    USER   QUEUE    SIZE");
	assert_line(&table, 1, "計算機  alice  -          5M");
	assert_line(&table, 2, "e\xcc\x81       alice  -      12345M");
}

static void escapes_and_shortens_users_text(void **state)
{
	AUTO_TABLE struct table table = { .columns = columns };

	add_row(&table, "\033[2J", 1);
	add_row(&table, "計算機計算機", 1);
	table_fit(&table, SIZE_MAX);
	assert_line(&table, 1, "\\x1b[2J  alice  -        1M");
	assert_line(&table, 2, "計算...  alice  -        1M");
}

static void leaves_out_spare_columns_in_order(void **state)
{
	AUTO_TABLE struct table table = { .columns = columns };

	add_row(&table, "a", 1);
	table_fit(&table, 24);
	assert_line(&table, 0, "NAME  USER   QUEUE  SIZE");
	table_fit(&table, 23);
	assert_line(&table, 0, "NAME  USER   SIZE");
	table_fit(&table, 1);
	assert_line(&table, 1, "a       1M");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(aligns_by_columns_not_bytes),
		cmocka_unit_test(escapes_and_shortens_users_text),
		cmocka_unit_test(leaves_out_spare_columns_in_order),
	};

	setlocale(LC_CTYPE, "C.UTF-8");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
