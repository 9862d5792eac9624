// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/usage_table.h"

#include <endian.h>
#include <math.h>

#define CAUGHT_UP_AT_ONCE "1000"
#define HEAD_BYTES 3 /* the flags, and a bit for each figure that is known */

int usage_table_prepare(sqlite3 *database, const char *table, sqlite3_stmt **ret,
			struct error *error)
{
	AUTO_FREE char *sql = xasprintf("SELECT * FROM %s", table);
	AUTO_STATEMENT sqlite3_stmt *columns = NULL;
	int r = statement_new(database, sql, NULL, &columns, error);

	if (r < 0)
		return r;
	REPLACE_PTR(sql, xasprintf("REPLACE INTO %s VALUES (", table));
	for (int i = 0, count = sqlite3_column_count(columns); i < count; i++)
		REPLACE_PTR(sql,
			    xasprintf("%s:%s%c", sql, sqlite3_column_name(columns, i),
				      i + 1 < count ? ',' : ')'));
	return statement_new(database, sql, NULL, ret, error);
}

union number {
	double value;
	uint64_t bits;
};

/* One blob, because reading a column for each figure took twice as long.
 * See docs/internals/formats.md. */
int usage_table_insert(sqlite3_stmt *statement, const json_t *entry, struct error *error)
{
	uint8_t packed[HEAD_BYTES + FIGURE_COUNT * sizeof(double)] = { json_get_int(entry,
										    "flags") };
	size_t size = HEAD_BYTES;

	for (int i = 0; i < FIGURE_COUNT; i++) {
		union number number = { json_get_real(entry, figure_kinds[i].name) };

		if (isnan(number.value))
			continue;
		packed[1 + i / 8] |= 1 << i % 8;
		number.bits = htole64(number.bits);
		memcpy(packed + size, &number, sizeof(number));
		size += sizeof(number);
	}
	statement_reuse(statement, entry);
	sqlite3_bind_blob(statement, sqlite3_bind_parameter_index(statement, ":figures"), packed,
			  (int)size, SQLITE_TRANSIENT);
	return statement_step(statement, error);
}

unsigned usage_table_figures(sqlite3_stmt *row, int column, double *ret)
{
	const uint8_t *packed = sqlite3_column_blob(row, column);
	size_t size = sqlite3_column_bytes(row, column), at = HEAD_BYTES;

	for (int i = 0; i < FIGURE_COUNT; i++) {
		union number number;

		ret[i] = NAN;
		if (at + sizeof(number) > size || !(packed[1 + i / 8] >> i % 8 & 1))
			continue;
		memcpy(&number, packed + at, sizeof(number));
		number.bits = le64toh(number.bits);
		ret[i] = number.value;
		at += sizeof(number);
	}
	return size ? packed[0] : 0;
}

static int insert(sqlite3_stmt *statement, int64_t record, const json_t *job, struct error *error)
{
	AUTO_JSON json_t *entry = usage_entry(job, NAN);

	if (!entry)
		return 0;
	json_put_int(entry, "record", record);
	return usage_table_insert(statement, entry, error);
}

int usage_table_put(sqlite3 *database, int64_t record, const json_t *job, struct error *error)
{
	AUTO_STATEMENT sqlite3_stmt *statement = NULL;

	return usage_table_prepare(database, "usage", &statement, error) ?:
		insert(statement, record, job, error);
}

/* The newest first, since those are asked about most. Gives the last that it has done. */
static int insert_batch(sqlite3 *database, int64_t *ret_record, struct error *error)
{
	AUTO_STATEMENT sqlite3_stmt *row = NULL, *statement = NULL;
	int r = statement_new(database,
			      "SELECT record, json FROM records WHERE record <= (SELECT unsummed FROM "
			      "about) ORDER BY record DESC LIMIT " CAUGHT_UP_AT_ONCE,
			      NULL, &row, error) ?:
		usage_table_prepare(database, "usage", &statement, error);

	while (r == 0 && (r = statement_step(row, error)) > 0) {
		AUTO_JSON json_t *job = json_loads(statement_text(row, 1) ?: "", 0, NULL);

		*ret_record = sqlite3_column_int64(row, 0);
		r = insert(statement, *ret_record, job, error);
	}
	return r;
}

int usage_table_catch_up(sqlite3 *database, struct error *error)
{
	AUTO_JSON json_t *values = json_object();
	int64_t done = 1;
	int r = statement_run(database, "SELECT 1 FROM about WHERE unsummed > 0", NULL, NULL,
			      error);

	if (r <= 0)
		return r;
	r = database_run(database, "BEGIN IMMEDIATE", error) ?:
							       insert_batch(database, &done, error);
	json_put_int(values, "done", done);
	r = r ?:
		statement_run(database, "UPDATE about SET unsummed = :done - 1", values, NULL,
			      error);
	return r ?: database_run(database, "COMMIT", error) ?: 1;
}
