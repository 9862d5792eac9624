// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/usage_table.h"

#include <math.h>

#define CAUGHT_UP_AT_ONCE "1000"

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

static int insert(sqlite3_stmt *statement, int64_t record, const json_t *job, struct error *error)
{
	AUTO_JSON json_t *entry = usage_entry(job, NAN);

	if (!entry)
		return 0;
	json_put_int(entry, "record", record);
	statement_reuse(statement, entry);
	return statement_step(statement, error);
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
