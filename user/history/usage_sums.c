// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/usage_sums.h"

#include <math.h>
#include <search.h>

#define KEYS_IN_MEMORY 8192

enum count {
	COUNT_JOBS,
	COUNT_LOGINS,
	COUNT_INCOMPLETE,
	COUNT_UNMETERED,
	COUNTS
};

static const char *const count_names[COUNTS] = { "jobs", "logins", "incomplete",
						 "energy_incomplete" };

struct sum {
	const char *key;
	uint64_t last_job;
	int64_t counts[COUNTS];
	double figures[FIGURE_COUNT]; /* NAN until a job has added to it */
	char text[];
};

static const char *column_name(int index)
{
	return index < COUNTS ? count_names[index] : figure_kinds[index - COUNTS].name;
}

/* Each column's name between those two texts, after a comma. The caller frees it. */
static char *list_columns(const char *before, const char *after)
{
	char *list = xstrdup("");

	for (int i = 0; i < COUNTS + FIGURE_COUNT; i++)
		REPLACE_PTR(list, xasprintf("%s, %s%s%s", list, before, column_name(i), after));
	return list;
}

int usage_sums_open(struct usage_sums *sums, sqlite3 *scratch, const char *table,
		    struct error *error)
{
	AUTO_FREE char *columns = list_columns("", "");
	AUTO_FREE char *sql = xasprintf("CREATE TABLE %s (key%s)", table, columns);

	*sums = (struct usage_sums){ scratch, table, .tree = NULL };
	return database_run(scratch, sql, error);
}

void usage_sums_clear(struct usage_sums *sums)
{
	tdestroy(TAKE_PTR(sums->tree), free);
	sums->count = 0;
}

static int compare_keys(const void *left, const void *right)
{
	const char *a = *(const char *const *)left, *b = *(const char *const *)right;

	return a && b ? strcmp(a, b) : COMPARE(!a, !b);
}

static struct sum *sum_of(struct usage_sums *sums, const char *key)
{
	struct sum **found = tfind(&key, &sums->tree, compare_keys), *sum;

	if (found)
		return *found;
	sum = xcalloc(1, sizeof(*sum) + strlen(key ?: "") + 1);
	sum->key = key ? memcpy(sum->text, key, strlen(key)) : NULL;
	for (enum usage_figure i = 0; i < FIGURE_COUNT; i++)
		sum->figures[i] = NAN;
	if (!tsearch(sum, &sums->tree, compare_keys))
		abort();
	sums->count++;
	return sum;
}

void usage_sums_add(struct usage_sums *sums, const char *key, const struct usage_row *row,
		    const double *figures)
{
	struct sum *sum = sum_of(sums, key);

	sum->counts[row->flags & USAGE_LOGIN ? COUNT_LOGINS : COUNT_JOBS] +=
		sum->last_job != row->job;
	sum->last_job = row->job;
	sum->counts[COUNT_INCOMPLETE] += (row->flags & USAGE_INCOMPLETE) != 0;
	sum->counts[COUNT_UNMETERED] += isnan(figures[FIGURE_ENERGY]) && figures[FIGURE_CPU] > 0;
	for (enum usage_figure i = 0; i < FIGURE_COUNT; i++)
		if (figures[i] >= 0)
			sum->figures[i] =
				isnan(sum->figures[i]) ? figures[i] : sum->figures[i] + figures[i];
}

struct writer {
	sqlite3_stmt *statement;
	struct error *error;
	int r;
};

static void write_sum(const void *node, VISIT visit, void *context)
{
	const struct sum *sum = *(const struct sum *const *)node;
	struct writer *writer = context;

	if (writer->r < 0 || (visit != postorder && visit != leaf))
		return;
	sqlite3_reset(writer->statement);
	sqlite3_bind_text(writer->statement, 1, sum->key, -1, SQLITE_STATIC);
	for (int i = 0; i < COUNTS; i++)
		sqlite3_bind_int64(writer->statement, 2 + i, sum->counts[i]);
	/* SQLite takes NAN for NULL. */
	for (int i = 0; i < FIGURE_COUNT; i++)
		sqlite3_bind_double(writer->statement, 2 + COUNTS + i, sum->figures[i]);
	writer->r = statement_step(writer->statement, writer->error);
}

static int write_out(struct usage_sums *sums, struct error *error)
{
	AUTO_FREE char *values = list_columns(":", "");
	AUTO_FREE char *sql = xasprintf("INSERT INTO %s VALUES (:key%s)", sums->table, values);
	struct writer writer = { .error = error };

	writer.r = statement_new(sums->scratch, sql, NULL, &writer.statement, error);
	twalk_r(sums->tree, write_sum, &writer);
	statement_free(&writer.statement);
	usage_sums_clear(sums);
	return writer.r;
}

int usage_sums_make_room(struct usage_sums *sums, struct error *error)
{
	return sums->count < KEYS_IN_MEMORY ? 0 : write_out(sums, error);
}

bool usage_sums_has_field(const char *name)
{
	for (int i = 0; i < COUNTS + FIGURE_COUNT; i++)
		if (streq(name, column_name(i)))
			return true;
	return streq(name, "key");
}

int usage_sums_select(struct usage_sums *sums, const char *sort, sqlite3_stmt **ret,
		      struct error *error)
{
	AUTO_FREE char *columns = list_columns("sum(", ")");
	AUTO_FREE char *first =
		streq(sort, "key") ? xstrdup("") : xasprintf("total(%s) DESC, ", sort);
	AUTO_FREE char *sql =
		xasprintf("SELECT key%s FROM %s GROUP BY key ORDER BY %skey NULLS LAST", columns,
			  sums->table, first);

	return write_out(sums, error) ?: statement_new(sums->scratch, sql, NULL, ret, error);
}

/* A cluster's month can be more nanoseconds than 64 bits hold. */
static void put_figure(json_t *sum, const char *name, double value)
{
	if (streq(strrchr(name, '_'), "_ns") && value < 0x1p63)
		json_put_int(sum, name, llround(value));
	else
		json_put_real(sum, name, value);
}

json_t *usage_sum_to_json(sqlite3_stmt *row)
{
	json_t *sum = json_object();

	json_put_text(sum, "key", statement_text(row, 0));
	json_put_int(sum, "jobs", sqlite3_column_int64(row, 1 + COUNT_JOBS));
	json_put_int(sum, "logins", sqlite3_column_int64(row, 1 + COUNT_LOGINS));
	for (int i = 0; i < FIGURE_COUNT; i++) {
		bool is_known = figure_kinds[i].none_is_zero ||
			sqlite3_column_type(row, 1 + COUNTS + i) != SQLITE_NULL;

		put_figure(sum, figure_kinds[i].name,
			   is_known ? sqlite3_column_double(row, 1 + COUNTS + i) : NAN);
	}
	json_put_bool(sum, "energy_modelled", json_get_real(sum, "modelled_joules") > 0);
	for (int i = COUNT_INCOMPLETE; i <= COUNT_UNMETERED; i++)
		json_put_bool(sum, count_names[i], sqlite3_column_int64(row, 1 + i) > 0);
	return sum;
}
