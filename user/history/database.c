// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/database.h"

#include <math.h>
#include <time.h>
#include <zlib.h>

#define APPLICATION_ID 0x626c7374 /* "blst" */
#define FORMAT_VERSION 1
#define LOCK_PATIENCE_MS 5000
#define DETAILS_LIMIT_BYTES (64 * MIB)
#define PRUNED_AT_ONCE 1000
#define ABANDONED_AFTER_MS (INT64_C(30) * 86400 * 1000)

/*
 * Every filter is a pass over `jobs`, which is narrow and in the order of the answer. That is quick
 * for any combination of filters, which no set of indexes would be.
 */
static const char schema[] =
	"CREATE TABLE IF NOT EXISTS jobs ("
	"end_ms INTEGER NOT NULL, record INTEGER NOT NULL, uid INTEGER, state TEXT, user TEXT, "
	"queue TEXT, name TEXT, id INTEGER NOT NULL, submit_ms INTEGER NOT NULL, "
	"PRIMARY KEY (end_ms, record)) WITHOUT ROWID;"
	"CREATE UNIQUE INDEX IF NOT EXISTS jobs_by_id ON jobs (id, submit_ms);"
	"CREATE TABLE IF NOT EXISTS records (record INTEGER PRIMARY KEY, json TEXT NOT NULL);"
	"CREATE TABLE IF NOT EXISTS details ("
	"record INTEGER PRIMARY KEY, size INTEGER NOT NULL, packed BLOB NOT NULL, series BLOB);"
	"CREATE TABLE IF NOT EXISTS running ("
	"id INTEGER PRIMARY KEY, saved_ms INTEGER NOT NULL, series BLOB NOT NULL);";

static int failure(sqlite3 *database, struct error *error)
{
	int code = sqlite3_errcode(database), number = sqlite3_system_errno(database);

	if (number && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
		return error_errno(error, -number, "%s", sqlite3_errmsg(database));
	return error_set(error, code == SQLITE_CORRUPT || code == SQLITE_NOTADB ? -EBADMSG : -EIO,
			 "%s", sqlite3_errmsg(database));
}

int database_run(sqlite3 *database, const char *sql, struct error *error)
{
	return sqlite3_exec(database, sql, NULL, NULL, NULL) ? failure(database, error) : 0;
}

void statement_free(sqlite3_stmt **statement)
{
	sqlite3_finalize(TAKE_PTR(*statement));
}

int statement_new(sqlite3 *database, const char *sql, const json_t *values, sqlite3_stmt **ret,
		  struct error *error)
{
	if (sqlite3_prepare_v2(database, sql, -1, ret, NULL))
		return failure(database, error);
	for (int i = sqlite3_bind_parameter_count(*ret); i > 0; i--) {
		const json_t *value =
			json_object_get(values, sqlite3_bind_parameter_name(*ret, i) + 1);

		if (json_is_integer(value))
			sqlite3_bind_int64(*ret, i, json_integer_value(value));
		else if (json_is_string(value))
			sqlite3_bind_text(*ret, i, json_string_value(value), -1, SQLITE_TRANSIENT);
	}
	return 0;
}

int statement_step(sqlite3_stmt *statement, struct error *error)
{
	int code = sqlite3_step(statement);

	if (code != SQLITE_ROW && code != SQLITE_DONE)
		return failure(sqlite3_db_handle(statement), error);
	return code == SQLITE_ROW;
}

/* Runs one statement. Gives the first value of its first row, if it has one and *ret is wanted. */
static int run_with(sqlite3 *database, const char *sql, const json_t *values, int64_t *ret,
		    struct error *error)
{
	AUTO_STATEMENT sqlite3_stmt *statement = NULL;
	int r = statement_new(database, sql, values, &statement, error) ?:
		statement_step(statement, error);

	if (r > 0 && ret)
		*ret = sqlite3_column_int64(statement, 0);
	return r;
}

static void bind_blob(sqlite3_stmt *statement, const char *name, const void *data, size_t size)
{
	sqlite3_bind_blob64(statement, sqlite3_bind_parameter_index(statement, name), data, size,
			    SQLITE_TRANSIENT);
}

static void bind_series(sqlite3_stmt *statement, const struct series *series)
{
	uint8_t encoded[SERIES_ENCODED_LIMIT_BYTES];

	bind_blob(statement, ":series", encoded, series_encode(series, encoded));
}

static int column_series(sqlite3_stmt *statement, int column, struct series *ret)
{
	const void *data = sqlite3_column_blob(statement, column);

	return series_decode(data, sqlite3_column_bytes(statement, column), ret);
}

static int create_tables(sqlite3 *database, struct error *error)
{
	AUTO_FREE char *sql =
		xasprintf("PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL;"
			  "BEGIN IMMEDIATE; %s"
			  "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
			  schema, APPLICATION_ID, FORMAT_VERSION);

	return database_run(database, sql, error);
}

static int check_format(sqlite3 *database, enum database_use use, struct error *error)
{
	int64_t application = 0, version = 0, tables = 0;
	int r = run_with(database, "SELECT count(*) FROM sqlite_master", NULL, &tables, error);

	if (r >= 0)
		r = run_with(database, "PRAGMA application_id", NULL, &application, error);
	if (r >= 0)
		r = run_with(database, "PRAGMA user_version", NULL, &version, error);
	if (r < 0)
		return r;
	if (tables == 0 && use == DATABASE_WRITE)
		return create_tables(database, error);
	if (application != APPLICATION_ID)
		return error_set(error, -EBADMSG, "it is not a history of ballast's");
	if (version > FORMAT_VERSION)
		return error_set(error, -EPROTONOSUPPORT,
				 "it is in format %" PRId64
				 ", from a newer ballast; run that one, or move the file away",
				 version);
	return 0;
}

static void close_untouched(sqlite3 **database)
{
	if (*database)
		sqlite3_db_config(*database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	database_close(database);
}

int database_open(const char *path, enum database_use use, sqlite3 **ret, struct error *error)
{
	int flags = use == DATABASE_READ ? SQLITE_OPEN_READONLY :
					   SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
	CLEANUP(close_untouched) sqlite3 *database = NULL;
	int r;

	if (sqlite3_open_v2(path, &database, flags | SQLITE_OPEN_NOMUTEX, NULL))
		return failure(database, error);
	sqlite3_busy_timeout(database, LOCK_PATIENCE_MS);
	sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	r = check_format(database, use, error);
	/* With a log, readers never hold up the writer, and a commit need not wait for the disk. */
	if (r == 0 && use == DATABASE_WRITE)
		r = database_run(database,
				 "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
				 "PRAGMA journal_size_limit = 4194304; PRAGMA temp_store = MEMORY",
				 error);
	/* SQLite's own limit is counted in its default pages, so it would be four times its 2 MiB.
	 */
	if (r == 0 && use == DATABASE_WRITE)
		r = database_run(database, "PRAGMA cache_size = -1024", error);
	if (r == 0)
		*ret = TAKE_PTR(database);
	return r;
}

void database_close(sqlite3 **database)
{
	sqlite3_close(TAKE_PTR(*database));
}

bool database_has_moved(sqlite3 *database)
{
	int moved = 0;

	sqlite3_file_control(database, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
	return moved;
}

static char *unused_name(const char *path)
{
	char stamp[32], *name;
	struct tm utc;

	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){ time(NULL) }, &utc));
	name = xasprintf("%s.damaged-%s", path, stamp);
	for (unsigned n = 2; access(name, F_OK) == 0; n++) {
		free(name);
		name = xasprintf("%s.damaged-%s.%u", path, stamp, n);
	}
	return name;
}

int database_set_aside(sqlite3 **database, const char *path, char **ret, struct error *error)
{
	/* The file itself last: a log that stayed behind would be lost to the next one. */
	static const char *const endings[] = { "-wal", "-shm", "" };
	AUTO_FREE char *aside = unused_name(path);

	close_untouched(database);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		AUTO_FREE char *from = xasprintf("%s%s", path, endings[i]);
		AUTO_FREE char *to = xasprintf("%s%s", aside, endings[i]);

		if (rename(from, to) < 0 && errno != ENOENT)
			return error_errno(error, -errno, "it is damaged, and cannot be set aside");
	}
	*ret = TAKE_PTR(aside);
	return 0;
}

static int64_t time_ms(const json_t *job, const char *key)
{
	double seconds = json_get_real(job, key);

	return seconds >= 0 && seconds < 1e12 ? llround(seconds * 1000) : 0;
}

static char *compact_text(const json_t *value)
{
	char *text = json_line(value);

	text[strlen(text) - 1] = '\0';
	return text;
}

static int add_details(sqlite3 *database, json_t *values, const json_t *job,
		       const struct series *series, struct error *error)
{
	AUTO_JSON json_t *details =
		json_pack("{s:O*, s:O*}", "steps", json_object_get(job, "steps"), "events",
			  json_object_get(job, "events"));
	AUTO_FREE char *text = compact_text(details);
	uLongf packed_size = compressBound(strlen(text));
	AUTO_FREE uint8_t *packed = xcalloc(packed_size, 1);
	AUTO_STATEMENT sqlite3_stmt *statement = NULL;
	int r;

	if (compress(packed, &packed_size, (const Bytef *)text, strlen(text)) != Z_OK)
		return error_errno(error, -ENOMEM, "cannot compress a job");
	json_put_u64(values, "size", strlen(text));
	r = statement_new(database,
			  "REPLACE INTO details VALUES (:record, :size, :packed, :series)", values,
			  &statement, error);
	if (r < 0)
		return r;
	bind_blob(statement, ":packed", packed, packed_size);
	bind_series(statement, series);
	return statement_step(statement, error);
}

int database_add_job(sqlite3 *database, const json_t *job, const struct series *series,
		     struct error *error)
{
	AUTO_JSON json_t *values = json_copy((json_t *)job);
	AUTO_FREE char *text = NULL;
	int r;

	json_object_del(values, "steps");
	json_object_del(values, "events");
	text = compact_text(values);
	json_put_text(values, "json", text);
	json_put_int(values, "end_ms", time_ms(job, "end_time"));
	json_put_int(values, "submit_ms", time_ms(job, "submit_time"));

	/* With the time, in case the agent's state was wiped and its ids began again. */
	r = run_with(database, "SELECT 1 FROM jobs WHERE id = :id AND submit_ms = :submit_ms",
		     values, NULL, error);
	if (r != 0)
		return MIN(r, 0);
	r = run_with(database, "INSERT INTO records (json) VALUES (:json)", values, NULL, error);
	json_put_int(values, "record", sqlite3_last_insert_rowid(database));
	if (r == 0)
		r = run_with(database,
			     "INSERT INTO jobs VALUES (:end_ms, :record, :uid, :state, :user, "
			     ":queue, :name, :id, :submit_ms)",
			     values, NULL, error);
	if (r == 0)
		r = add_details(database, values, job, series, error);
	return r ?: run_with(database, "DELETE FROM running WHERE id = :id", values, NULL, error);
}

static json_t *unpack_details(const void *packed, size_t packed_size, uLongf size)
{
	AUTO_FREE char *text = size <= DETAILS_LIMIT_BYTES ? xcalloc(size + 1, 1) : NULL;

	if (!text || uncompress((Bytef *)text, &size, packed, packed_size) != Z_OK)
		return NULL;
	return json_loads(text, 0, NULL);
}

int database_read_job(sqlite3 *database, int64_t row, json_t **ret, struct series *ret_series,
		      struct error *error)
{
	AUTO_JSON json_t *values = json_pack("{s:I}", "record", (json_int_t)row), *job = NULL;
	AUTO_STATEMENT sqlite3_stmt *statement = NULL;
	const void *packed;
	int r = statement_new(database,
			      "SELECT json, size, packed, series FROM records JOIN details "
			      "USING (record) WHERE record = :record",
			      values, &statement, error) ?:
			statement_step(statement, error);

	if (r <= 0)
		return r ?: error_set(error, -ENOENT, "the job has just been deleted");
	job = json_loads((const char *)sqlite3_column_text(statement, 0) ?: "", 0, NULL);
	packed = sqlite3_column_blob(statement, 2);
	if (json_object_update_new(job,
				   unpack_details(packed, sqlite3_column_bytes(statement, 2),
						  sqlite3_column_int64(statement, 1))) < 0 ||
	    column_series(statement, 3, ret_series) < 0)
		return error_set(error, -EIO, "that job's record is damaged");
	*ret = TAKE_PTR(job);
	return 0;
}

int database_save_running(sqlite3 *database, uint64_t id, const struct series *series,
			  int64_t now_ms, struct error *error)
{
	AUTO_JSON json_t *values =
		json_pack("{s:I, s:I}", "id", (json_int_t)id, "now_ms", (json_int_t)now_ms);
	AUTO_STATEMENT sqlite3_stmt *statement = NULL;
	int r = statement_new(database, "REPLACE INTO running VALUES (:id, :now_ms, :series)",
			      values, &statement, error);

	if (r < 0)
		return r;
	bind_series(statement, series);
	return statement_step(statement, error);
}

void database_load_running(sqlite3 *database, uint64_t id, struct series *ret)
{
	AUTO_JSON json_t *values = json_pack("{s:I}", "id", (json_int_t)id);
	AUTO_STATEMENT sqlite3_stmt *statement = NULL;
	struct error error;

	ret->count = ret->width_shift = 0;
	if (statement_new(database, "SELECT series FROM running WHERE id = :id", values, &statement,
			  &error) == 0 &&
	    statement_step(statement, &error) > 0)
		column_series(statement, 0, ret);
}

uint64_t database_size_bytes(sqlite3 *database)
{
	struct error error;
	int64_t bytes = 0;

	run_with(database,
		 "SELECT (page_count - freelist_count) * page_size "
		 "FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
		 NULL, &bytes, &error);
	return bytes;
}

#define OLDEST \
	"(SELECT record FROM jobs WHERE end_ms < :before ORDER BY end_ms, record LIMIT :count)"

int database_prune(sqlite3 *database, const struct retention *retention, int64_t now_ms,
		   struct error *error)
{
	static const char *const deletions[] = {
		"DELETE FROM running WHERE saved_ms < :abandoned",
		"DELETE FROM records WHERE record IN " OLDEST,
		"DELETE FROM details WHERE record IN " OLDEST,
		"DELETE FROM jobs WHERE (end_ms, record) IN (SELECT end_ms, record FROM jobs "
		"WHERE end_ms < :before ORDER BY end_ms, record LIMIT :count)",
	};
	uint64_t excess_bytes = subtract_or_zero(database_size_bytes(database), retention->bytes);
	AUTO_JSON json_t *values = json_object();
	int r = database_run(database, "SAVEPOINT prune", error), deleted;

	json_put_int(values, "abandoned", now_ms - ABANDONED_AFTER_MS);
	json_put_int(values, "before",
		     excess_bytes		? INT64_MAX :
			     retention->seconds ? now_ms - (int64_t)retention->seconds * 1000 :
						  0);
	/* Few jobs take 4 KiB, so this does not overshoot. */
	json_put_u64(values, "count",
		     excess_bytes ? MIN(howmany(excess_bytes, 4 * KIB), PRUNED_AT_ONCE) :
				    PRUNED_AT_ONCE);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(deletions); i++)
		r = run_with(database, deletions[i], values, NULL, error);
	deleted = sqlite3_changes(database);
	if (r == 0 && deleted)
		r = database_run(database, "PRAGMA incremental_vacuum", error);
	return r ?: database_run(database, "RELEASE prune", error) ?: deleted > 0;
}
