// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/database.h"

#include <libgen.h>
#include <math.h>
#include <sys/stat.h>
#include <time.h>
#include <zlib.h>

#include "history/usage_table.h"

#define APPLICATION_ID 0x626c7374 /* "blst" */
#define FORMAT_VERSION 2
#define LOCK_PATIENCE_MS 5000
#define DETAILS_LIMIT_BYTES (64 * MIB)
#define PRUNED_AT_ONCE 1000
#define ABANDONED_AFTER_MS (INT64_C(30) * 86400 * 1000)

/*
 * Every filter is a pass over `jobs`, which is narrow and in the order of the answer. That is quick
 * for any combination of filters, which no set of indexes would be.
 */
static const char first_format[] =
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

/* It takes no time, however many records there are: they get their rows in `usage` later. */
static const char second_format[] =
	"CREATE TABLE IF NOT EXISTS usage (" USAGE_DECLARATIONS ", PRIMARY KEY (" USAGE_ORDER
	")) WITHOUT ROWID;"
	"CREATE UNIQUE INDEX IF NOT EXISTS usage_by_record ON usage (record);"
	"CREATE TABLE IF NOT EXISTS unfinished (entry TEXT NOT NULL);"
	"CREATE TABLE IF NOT EXISTS about (one INTEGER PRIMARY KEY, node TEXT, in_use INTEGER, "
	"unsummed INTEGER);"
	"REPLACE INTO about SELECT 1, NULL, 0, ifnull(max(record), 0) FROM records;";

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

int database_column_series(sqlite3_stmt *statement, int column, struct series *ret)
{
	const void *data = sqlite3_column_blob(statement, column);

	return series_decode(data, sqlite3_column_bytes(statement, column), ret);
}

static int create_tables(sqlite3 *database, struct error *error)
{
	AUTO_FREE char *sql =
		xasprintf("BEGIN IMMEDIATE; %s %s PRAGMA application_id = %d; PRAGMA user_version "
			  "= %d; COMMIT",
			  first_format, second_format, APPLICATION_ID, FORMAT_VERSION);

	return database_run(database, sql, error);
}

int database_format(sqlite3 *database)
{
	int64_t version = 0;

	statement_run(database, "PRAGMA user_version", NULL, &version, &(struct error){});
	return (int)version;
}

static int check_format(sqlite3 *database, enum database_use use, struct error *error)
{
	int64_t application = 0, version = 0, tables = 0;
	int r = statement_run(database, "SELECT count(*) FROM sqlite_master", NULL, &tables, error);

	if (r >= 0)
		r = statement_run(database, "PRAGMA application_id", NULL, &application, error);
	if (r >= 0)
		r = statement_run(database, "PRAGMA user_version", NULL, &version, error);
	if (r < 0)
		return r;
	if (tables == 0 && use == DATABASE_WRITE)
		return database_run(database, "PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL", error) ?:
			create_tables(database, error);
	if (application != APPLICATION_ID)
		return error_set(error, -EBADMSG, "it is not a history of ballast's");
	if (version > FORMAT_VERSION)
		return error_set(error, -EPROTONOSUPPORT,
				 "it is in format %" PRId64
				 ", from a newer ballast; run that one, or move the file away",
				 version);
	return version < FORMAT_VERSION && use == DATABASE_WRITE ? create_tables(database, error) :
								   0;
}

/* The mark goes into the file itself, so that a copy made without the log has it. */
static int mark_in_use(sqlite3 *database, struct error *error)
{
	AUTO_JSON json_t *values = json_object();
	char node[HOST_NAME_MAX + 1] = "";

	gethostname(node, sizeof(node) - 1);
	json_put_text(values, "node", node);
	return statement_run(database, "UPDATE about SET node = :node, in_use = 1", values, NULL, error) ?:
		database_run(database, "DELETE FROM unfinished; PRAGMA wal_checkpoint(PASSIVE)",
			     error);
}

char *database_copy_warning(sqlite3 *database, const char *path)
{
	AUTO_FREE char *log = xasprintf("%s-wal", sqlite3_db_filename(database, "main"));
	/* Format 1 has no mark, but a node is unlikely to have run nothing at all. */
	const char *was_in_use = database_format(database) < 2 ?
		"SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM jobs)" :
		"SELECT 1 FROM about WHERE in_use";
	struct stat status;

	if ((stat(log, &status) == 0 && status.st_size > 0) ||
	    statement_run(database, was_in_use, NULL, NULL, &(struct error){}) <= 0)
		return NULL;
	return xasprintf("%s was copied while it was in use, so it may lack the latest jobs; "
			 "ballast history --backup FILE makes a whole copy",
			 path);
}

static void close_untouched(sqlite3 **database)
{
	if (*database)
		sqlite3_db_config(*database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	database_close(database);
}

/* SQLite would make a log even to read, which it need not if nobody has one open. */
static bool is_at_rest_and_read_only(const char *path)
{
	AUTO_FREE char *log = xasprintf("%s-wal", path), *directory = xstrdup(path);

	return access(log, F_OK) < 0 && access(dirname(directory), W_OK) < 0;
}

/* By a URI, since SQLite gives names such as file:x and :memory: a meaning of its own. */
static int name_for_reading(const char *path, char **ret, struct error *error)
{
	AUTO_FREE char *real = realpath(path, NULL), *escaped = NULL;
	struct stat status;

	if (stat(path, &status) < 0)
		return error_errno(error, -errno, "unable to open database file");
	if (!real || !S_ISREG(status.st_mode))
		return error_set(error, -EIO, "it is not a regular file");
	escaped = xcalloc(3 * strlen(real) + 1, 1);
	for (char *in = real, *out = escaped; *in; in++)
		out += sprintf(out, strchr("%?#", *in) ? "%%%02x" : "%c", *in);
	*ret = xasprintf("file:%s?immutable=%d", escaped, is_at_rest_and_read_only(real));
	return 0;
}

int database_open(const char *path, enum database_use use, sqlite3 **ret, struct error *error)
{
	int flags = use == DATABASE_READ ? SQLITE_OPEN_READONLY | SQLITE_OPEN_URI :
					   SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
	CLEANUP(close_untouched) sqlite3 *database = NULL;
	AUTO_FREE char *uri = NULL;
	int r = use == DATABASE_READ ? name_for_reading(path, &uri, error) : 0;

	if (r < 0)
		return r;
	if (sqlite3_open_v2(uri ?: path, &database, flags | SQLITE_OPEN_NOMUTEX, NULL))
		return database_failure(database, error);
	sqlite3_busy_timeout(database, LOCK_PATIENCE_MS);
	sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	r = check_format(database, use, error);
	/* With a log, readers never hold up the writer. A commit is synced before they see it. */
	if (r == 0 && use == DATABASE_WRITE)
		r = database_run(database,
				 "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
				 "PRAGMA journal_size_limit = 4194304; PRAGMA temp_store = MEMORY",
				 error);
	/* SQLite's own limit is counted in its default pages, so it would be four times its 2 MiB.
	 */
	if (r == 0 && use == DATABASE_WRITE)
		r = database_run(database, "PRAGMA cache_size = -1024", error) ?:
			mark_in_use(database, error);
	if (r == 0)
		*ret = TAKE_PTR(database);
	return r;
}

void database_close(sqlite3 **database)
{
	sqlite3_close(TAKE_PTR(*database));
}

void database_finish(sqlite3 **database)
{
	if (*database)
		database_run(*database, "UPDATE about SET in_use = 0", &(struct error){});
	database_close(database);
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

/* Slurm's controller may tell how a job ended some time after it has. */
static bool comes_late(const char *key)
{
	return skip_prefix(key, "slurm_") || streq(key, "state") || streq(key, "reason") ||
		streq(key, "exit_code");
}

static int update_job(sqlite3 *database, int64_t row, const json_t *job, struct error *error)
{
	AUTO_JSON json_t *values = json_copy((json_t *)job), *record = NULL;
	AUTO_STATEMENT sqlite3_stmt *statement = NULL;
	AUTO_FREE char *text = NULL;
	bool changed = false;
	const char *key;
	json_t *value;
	int r;

	json_put_int(values, "record", row);
	r = statement_new(database, "SELECT json FROM records WHERE record = :record", values, &statement, error) ?:
		statement_step(statement, error);
	if (r <= 0)
		return r;
	record = json_loads(statement_text(statement, 0) ?: "", 0, NULL);
	statement_free(&statement);
	json_object_foreach((json_t *)job, key, value)
		if (comes_late(key) && !json_is_null(value) &&
		    !json_equal(value, json_object_get(record, key)))
			changed = true;
	if (!changed || !json_is_object(record))
		return 0;
	json_object_foreach((json_t *)job, key, value)
		if (comes_late(key))
			json_object_set(record, key, value);
	text = compact_text(record);
	json_put_text(values, "json", text);
	return statement_run(database, "UPDATE records SET json = :json WHERE record = :record", values, NULL, error) ?:
		statement_run(database, "UPDATE jobs SET state = :state WHERE id = :id AND record = :record", values, NULL, error) ?:
		usage_table_put(database, row, record, error);
}

int database_add_job(sqlite3 *database, const json_t *job, const struct series *series,
		     struct error *error)
{
	AUTO_JSON json_t *values = json_copy((json_t *)job);
	AUTO_FREE char *text = NULL;
	int64_t row = 0;
	int r;

	json_object_del(values, "steps");
	json_object_del(values, "events");
	text = compact_text(values);
	json_put_text(values, "json", text);
	json_put_int(values, "end_ms", record_time_ms(job, "end_time"));
	json_put_int(values, "submit_ms", record_time_ms(job, "submit_time"));

	/* With the time, in case the agent's state was wiped and its ids began again. */
	r = statement_run(database,
			  "SELECT record FROM jobs WHERE id = :id AND submit_ms = :submit_ms",
			  values, &row, error);
	if (r > 0 && streq(json_get_text(job, "source") ?: "", "slurm"))
		return update_job(database, row, job, error);
	if (r != 0)
		return MIN(r, 0);
	r = statement_run(database, "INSERT INTO records (json) VALUES (:json)", values, NULL,
			  error);
	row = sqlite3_last_insert_rowid(database);
	json_put_int(values, "record", row);
	if (r == 0)
		r = statement_run(database,
				  "INSERT INTO jobs VALUES (:end_ms, :record, :uid, :state, :user, "
				  ":queue, :name, :id, :submit_ms)",
				  values, NULL, error);
	if (r == 0)
		r = add_details(database, values, job, series, error) ?:
			usage_table_put(database, row, job, error);
	return r ?:
		   statement_run(database, "DELETE FROM running WHERE id = :id", values, NULL, error);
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
	job = json_loads(statement_text(statement, 0) ?: "", 0, NULL);
	packed = sqlite3_column_blob(statement, 2);
	if (json_object_update_new(job,
				   unpack_details(packed, sqlite3_column_bytes(statement, 2),
						  sqlite3_column_int64(statement, 1))) < 0 ||
	    database_column_series(statement, 3, ret_series) < 0)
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
		database_column_series(statement, 0, ret);
}

uint64_t database_size_bytes(sqlite3 *database)
{
	struct error error;
	int64_t bytes = 0;

	statement_run(database,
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
		"DELETE FROM usage WHERE record IN " OLDEST,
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
	/* Few jobs take 8 KiB, so this does not overshoot. */
	json_put_u64(values, "count",
		     excess_bytes ? MIN(howmany(excess_bytes, 8 * KIB), PRUNED_AT_ONCE) :
				    PRUNED_AT_ONCE);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(deletions); i++)
		r = statement_run(database, deletions[i], values, NULL, error);
	deleted = sqlite3_changes(database);
	if (r == 0 && deleted)
		r = database_run(database, "PRAGMA incremental_vacuum", error);
	return r ?: database_run(database, "RELEASE prune", error) ?: deleted > 0;
}
