// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/statement.h"

int database_failure(sqlite3 *database, struct error *error)
{
	int code = sqlite3_errcode(database), number = sqlite3_system_errno(database);

	if (number && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
		return error_errno(error, -number, "%s", sqlite3_errmsg(database));
	return error_set(error, code == SQLITE_CORRUPT || code == SQLITE_NOTADB ? -EBADMSG : -EIO,
			 "%s", sqlite3_errmsg(database));
}

int database_run(sqlite3 *database, const char *sql, struct error *error)
{
	return sqlite3_exec(database, sql, NULL, NULL, NULL) ? database_failure(database, error) :
							       0;
}

void statement_free(sqlite3_stmt **statement)
{
	sqlite3_finalize(TAKE_PTR(*statement));
}

void statement_reuse(sqlite3_stmt *statement, const json_t *values)
{
	sqlite3_reset(statement);
	for (int i = sqlite3_bind_parameter_count(statement); i > 0; i--) {
		const char *name = sqlite3_bind_parameter_name(statement, i);
		const json_t *value = name ? json_object_get(values, name + 1) : NULL;

		if (json_is_integer(value))
			sqlite3_bind_int64(statement, i, json_integer_value(value));
		else if (json_is_real(value))
			sqlite3_bind_double(statement, i, json_real_value(value));
		else if (json_is_string(value))
			sqlite3_bind_text(statement, i, json_string_value(value), -1,
					  SQLITE_TRANSIENT);
		else
			sqlite3_bind_null(statement, i);
	}
}

int statement_new(sqlite3 *database, const char *sql, const json_t *values, sqlite3_stmt **ret,
		  struct error *error)
{
	if (sqlite3_prepare_v2(database, sql, -1, ret, NULL))
		return database_failure(database, error);
	statement_reuse(*ret, values);
	return 0;
}

int statement_step(sqlite3_stmt *statement, struct error *error)
{
	int code = sqlite3_step(statement);

	if (code != SQLITE_ROW && code != SQLITE_DONE)
		return database_failure(sqlite3_db_handle(statement), error);
	return code == SQLITE_ROW;
}

int statement_run(sqlite3 *database, const char *sql, const json_t *values, int64_t *ret,
		  struct error *error)
{
	AUTO_STATEMENT sqlite3_stmt *statement = NULL;
	int r = statement_new(database, sql, values, &statement, error) ?:
		statement_step(statement, error);

	if (r > 0 && ret)
		*ret = sqlite3_column_int64(statement, 0);
	return r;
}
