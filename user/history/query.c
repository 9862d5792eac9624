// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/query.h"

#include <math.h>

#include "base/bytes.h"
#include "base/client.h"
#include "base/file.h"
#include "base/job_name.h"
#include "base/job_record.h"
#include "history/database.h"
#include "history/lines.h"
#include "history/usage.h"
#include "protocol.h"

#define BATCH_BYTES (256 * KIB)
#define STATES_LIMIT 16
#define PATTERN_LIMIT_BYTES 1024 /* it is matched against every job */

/* The conditions that follow WHERE. Users' text is only ever among the values. */
struct filter {
	char sql[KIB];
	json_t *values;
	uint64_t commands_uid; /* as the query's */
	bool is_sorted; /* so the jobs are those of the table `chosen` */
};

static void filter_clear(struct filter *filter)
{
	json_decref(filter->values);
}

static void add_sql(struct filter *filter, const char *sql)
{
	strncat(filter->sql, sql, sizeof(filter->sql) - strlen(filter->sql) - 1);
}

static struct filter filter_for(const struct query *query)
{
	struct filter filter = { "1", json_object(), query->commands_uid, false };

	json_put_u64(filter.values, "only_uid", query->only_uid);
	if (query->only_uid != NO_VALUE)
		add_sql(&filter, " AND uid = :only_uid");
	return filter;
}

static int check_types(const json_t *request, struct error *error)
{
	static const struct {
		const char *key, *type;
		unsigned types;
	} fields[] = {
		{ "user", "text", 1 << JSON_STRING },
		{ "name", "text", 1 << JSON_STRING },
		{ "queue", "text", 1 << JSON_STRING },
		{ "by", "text", 1 << JSON_STRING },
		{ "sort", "text", 1 << JSON_STRING },
		{ "zone", "a list", 1 << JSON_ARRAY },
		{ "states", "a list", 1 << JSON_ARRAY },
		{ "uid", "a whole number", 1 << JSON_INTEGER },
		{ "limit", "a whole number", 1 << JSON_INTEGER },
		{ "since", "a number", 1 << JSON_INTEGER | 1 << JSON_REAL },
		{ "until", "a number", 1 << JSON_INTEGER | 1 << JSON_REAL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		const json_t *value = json_object_get(request, fields[i].key);

		if (value && !json_is_null(value) && !(fields[i].types >> json_typeof(value) & 1))
			return error_set(error, -EINVAL, "%s must be %s", fields[i].key,
					 fields[i].type);
	}
	if (json_string_length(json_object_get(request, "name")) > PATTERN_LIMIT_BYTES)
		return error_set(error, -EINVAL, "name is longer than the limit of %d bytes",
				 PATTERN_LIMIT_BYTES);
	if (json_array_size(json_object_get(request, "states")) > STATES_LIMIT)
		return error_set(error, -EINVAL, "states may list %d at most", STATES_LIMIT);
	return 0;
}

static void add_states(struct filter *filter, const json_t *states)
{
	json_t *state;
	size_t i;

	json_array_foreach(states, i, state) {
		AUTO_FREE char *name = xasprintf(":state%zu", i);

		add_sql(filter, i ? ", " : " AND state IN (");
		add_sql(filter, name);
		json_object_set(filter->values, name + 1, state);
	}
	if (json_array_size(states))
		add_sql(filter, ")");
}

/* A table shows Slurm's name for one of its jobs, which only format 2 has. */
#define OR_SLURMS_NAME                                                                             \
	" OR name GLOB 'slurm-*' AND (SELECT usage.name GLOB :name FROM usage WHERE usage.record " \
	"= jobs.record)"

static void add_conditions(struct filter *filter, const json_t *request, int format)
{
	static const char *const keys[] = { "user", "uid", "name", "queue", "limit" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		json_object_set(filter->values, keys[i], json_object_get(request, keys[i]));
	if (json_get_text(request, "user") || json_get_u64(request, "uid") != NO_VALUE)
		add_sql(filter, " AND (uid = :uid OR user = :user)");
	if (json_get_text(request, "name"))
		add_sql(filter,
			format < 2 ? " AND name GLOB :name" :
				     " AND (name GLOB :name" OR_SLURMS_NAME ")");
	if (json_get_text(request, "queue"))
		add_sql(filter, " AND queue = :queue");
	add_states(filter, json_object_get(request, "states"));
	add_sql(filter, " AND (end_ms, jobs.record) > (:after_ms, :after) AND end_ms < :until_ms");
	json_put_int(filter->values, "after_ms", query_bound_ms(request, "since", 0));
	json_put_int(filter->values, "after", 0);
	json_put_int(filter->values, "until_ms", query_bound_ms(request, "until", INFINITY));
}

static int select_where(sqlite3 *database, const char *head, const struct filter *filter,
			const char *tail, sqlite3_stmt **ret, struct error *error)
{
	AUTO_FREE char *sql = xasprintf("SELECT %s WHERE %s %s", head, filter->sql, tail);

	return statement_new(database, sql, filter->values, ret, error) ?:
									  statement_step(*ret, error);
}

/* What follows starts after the row at hand, whose first columns are end_ms and record. */
static void continue_after(struct filter *filter, sqlite3_stmt *row)
{
	json_put_int(filter->values, "after_ms", sqlite3_column_int64(row, 0));
	json_put_int(filter->values, "after", sqlite3_column_int64(row, 1));
}

/* Narrows the filter to the newest :limit jobs. Returns whether that leaves any out. */
static int apply_limit(sqlite3 *database, struct filter *filter, struct error *error)
{
	AUTO_STATEMENT sqlite3_stmt *row = NULL;
	int r = select_where(database, "end_ms, record FROM jobs", filter,
			     "ORDER BY end_ms DESC, record DESC LIMIT 1 OFFSET :limit", &row,
			     error);

	if (r > 0)
		continue_after(filter, row);
	return r;
}

/* Text in rising order, and numbers in falling. Returns whether :limit leaves any job out. */
static int apply_sort(sqlite3 *database, struct filter *filter, const char *field,
		      struct error *error)
{
	AUTO_FREE char *path = xasprintf("$.%s", field);
	AUTO_FREE char *sql =
		xasprintf("CREATE TEMP TABLE chosen AS SELECT record FROM (SELECT jobs.record, "
			  "iif(json_type(json, :path) = 'array', json_array_length(json, :path), "
			  "json_extract(json, :path)) AS value "
			  "FROM jobs CROSS JOIN records USING (record) WHERE %s LIMIT -1) "
			  "ORDER BY iif(typeof(value) = 'text', value, NULL) NULLS LAST, value "
			  "DESC, record DESC "
			  "LIMIT ifnull(:limit + 1, -1)",
			  filter->sql);
	int r;

	if (!*field || field[strspn(field, "abcdefghijklmnopqrstuvwxyz_.")])
		return error_set(error, -EINVAL, "sort must name a field of a job");
	json_put_text(filter->values, "path", path);
	r = statement_run(database, sql, filter->values, NULL, error) ?:
		statement_run(database, "DELETE FROM chosen WHERE rowid > :limit", filter->values,
			      NULL, error);
	strcpy(filter->sql, "chosen.rowid > :after");
	filter->is_sorted = true;
	return r ?: sqlite3_changes(database) > 0;
}

static void append_filtered(struct bytes *batch, sqlite3_stmt *row, uint64_t viewer)
{
	AUTO_JSON json_t *record = json_loads(statement_text(row, 2) ?: "", 0, NULL);
	AUTO_JSON json_t *message = json_pack("{s:O?}", "job", record);
	AUTO_FREE char *line = NULL;

	job_record_hide_command(record, viewer);
	line = json_line(message);
	bytes_append(batch, line, strlen(line));
}

static void append_job(struct bytes *batch, sqlite3_stmt *row)
{
	/* As a blob, because for text SQLite would make a copy that ends with a NUL. */
	const void *record = sqlite3_column_blob(row, 2);

	bytes_append(batch, LISTED_JOB, strlen(LISTED_JOB));
	bytes_append(batch, record ?: "null",
		     record ? (size_t)sqlite3_column_bytes(row, 2) : strlen("null"));
	bytes_append(batch, "}\n", strlen("}\n"));
}

/* Returns whether there is more. */
static int read_batch(sqlite3 *database, struct filter *filter, struct bytes *batch,
		      struct error *error)
{
	AUTO_STATEMENT sqlite3_stmt *row = NULL;
	int r = filter->is_sorted ?
		select_where(database,
			     "0, chosen.rowid, json FROM chosen CROSS JOIN records USING (record)",
			     filter, "ORDER BY chosen.rowid", &row, error) :
		select_where(
			database,
			"end_ms, jobs.record, json FROM jobs CROSS JOIN records USING (record)",
			filter, "ORDER BY end_ms, jobs.record", &row, error);

	for (; r > 0; r = statement_step(row, error)) {
		if (!filter->commands_uid)
			append_job(batch, row);
		else
			append_filtered(batch, row, filter->commands_uid);
		if (bytes_size(batch) >= BATCH_BYTES) {
			continue_after(filter, row);
			break;
		}
	}
	return r;
}

/* No transaction is open while the client is waited for, so a pager cannot make the log grow. */
static int send_jobs(sqlite3 *database, struct filter *filter, int fd, struct error *error)
{
	/* One buffer serves every batch: growing a fresh one took longer than reading the records.
	 */
	CLEANUP(bytes_clear) struct bytes batch = {};
	int r, sent;

	do {
		r = read_batch(database, filter, &batch, error);
		sent = write_all(fd, bytes_front(&batch), bytes_size(&batch));
		bytes_consume(&batch, bytes_size(&batch));
	} while (r > 0 && sent == 0);
	return sent < 0 ? error_errno(error, sent, "cannot send the jobs") : r;
}

static int list_jobs(const struct query *query, sqlite3 *database, json_t **ret,
		     struct error *error)
{
	CLEANUP(filter_clear) struct filter filter = filter_for(query);
	const char *sort = json_get_text(query->request, "sort");
	int r = 0;

	add_conditions(&filter, query->request, database_format(database));
	if (sort)
		r = apply_sort(database, &filter, sort, error);
	else if (json_get_u64(query->request, "limit") != NO_VALUE)
		r = apply_limit(database, &filter, error);
	if (r < 0)
		return r;
	*ret = json_pack("{s:b, s:b, s:o, s:o}", "older", r > 0, "sorted", sort != NULL, "file",
			 json_text(query->path), "warning", json_text(query->warning));
	return send_jobs(database, &filter, query->fd, error);
}

/* A task's id is its array's and at most one more than its index. */
#define TASK_CONDITION                                                                        \
	" AND id > :array AND id <= :array + 1 + :index AND (SELECT json_extract(json, "      \
	"'$.array_job_id') = :array AND json_extract(json, '$.array_task_id') = :index FROM " \
	"records WHERE records.record = jobs.record)"

#define OF_SLURM(condition)                                                \
	" AND (SELECT json_extract(json, '$.source') = 'slurm' " condition \
	" FROM records WHERE records.record = jobs.record)"

/* The record's name is Slurm's id. Only format 2 has the fields of arrays and heterogeneous jobs.
 */
static const char *slurm_condition(sqlite3 *database, const struct slurm_reference *slurm,
				   json_t *values)
{
	AUTO_FREE char *name = xasprintf("slurm-%" PRIu64, slurm->id);

	json_put_text(values, "slurm_name", name);
	json_put_u64(values, "slurm_id", slurm->id);
	json_put_u64(values, "index", MIN(slurm->array_index, slurm->het_offset));
	if (slurm->array_index == NO_VALUE && slurm->het_offset == NO_VALUE)
		return " AND name = :slurm_name" OF_SLURM("");
	if (database_format(database) < 2)
		return " AND 0";
	if (slurm->array_index != NO_VALUE)
		return " AND (id, submit_ms) IN (SELECT id, submit_ms FROM usage WHERE "
		       "slurm_array_id = :slurm_id AND slurm_array_index = :index)";
	return " AND (id, submit_ms) IN (SELECT id, submit_ms FROM usage WHERE slurm_id = "
	       ":slurm_id)" OF_SLURM("AND json_extract(json, '$.slurm_het_job_offset') = :index");
}

/* The newest. Returns whether there is one. */
static int select_job(const struct query *query, sqlite3 *database, const char *condition,
		      const json_t *values, sqlite3_stmt **ret, struct error *error)
{
	CLEANUP(filter_clear) struct filter filter = filter_for(query);

	statement_free(ret);
	json_object_update(filter.values, (json_t *)values);
	add_sql(&filter, condition);
	return select_where(database, "record FROM jobs", &filter,
			    "ORDER BY submit_ms DESC, id DESC LIMIT 1", ret, error);
}

static int find_job(const struct query *query, sqlite3 *database, json_t **ret, struct error *error)
{
	const char *reference = json_get_text(query->request, "job") ?: "";
	AUTO_JSON json_t *values = json_object();
	AUTO_STATEMENT sqlite3_stmt *row = NULL;
	bool by_id = query->known || job_reference_is_id(reference);
	struct slurm_reference slurm;
	uint64_t array, index;
	struct series series;
	int r = 0;

	json_put_text(values, "name", reference);
	json_put_u64(values, "id",
		     query->known ? json_get_u64(query->known, "id") :
				    strtoull(reference, NULL, 10));
	if (!by_id && job_reference_is_task(reference, &array, &index)) {
		json_put_u64(values, "array", array);
		json_put_u64(values, "index", index);
		r = select_job(query, database, TASK_CONDITION, values, &row, error);
	} else if (!by_id && job_reference_is_slurm(reference, &slurm)) {
		r = select_job(query, database, slurm_condition(database, &slurm, values), values,
			       &row, error);
	}
	r = r ?:
		select_job(query, database, by_id ? " AND id = :id" : " AND name = :name", values,
			   &row, error);
	if (r == 0)
		return error_set(
			error, -ENOENT,
			"there is no job \"%.*s\"; ballast jobs and ballast history list them",
			JOB_NAME_LIMIT_BYTES, reference);
	if (r > 0)
		r = database_read_job(database, sqlite3_column_int64(row, 0), ret, &series, error);
	if (r == 0 && streq(json_get_text(query->request, "op"), "report"))
		json_object_set_new(*ret, "series", series_to_json(&series));
	if (r == 0 && query->commands_uid)
		job_record_hide_command(*ret, query->commands_uid);
	return r;
}

static int consult_database(const struct query *query, json_t **ret, struct error *error)
{
	const char *op = json_get_text(query->request, "op") ?: "";
	AUTO_DATABASE sqlite3 *database = NULL;
	AUTO_FREE char *doubt = NULL;
	int r;

	if (!streq(op, "history") && !streq(op, "usage") && !streq(op, "show") &&
	    !streq(op, "report"))
		return error_set(error, -EINVAL, "history knows no request \"%.64s\"", op);
	r = check_types(query->request, error);
	if (r < 0 || streq(op, "usage"))
		return r ?: usage_answer(query, ret, error);
	r = database_open(query->path, DATABASE_READ, &database, error);
	if (r == 0 && query->copy_count)
		doubt = database_copy_warning(database, query->path);
	if (r == 0)
		r = streq(op, "history") ? list_jobs(query, database, ret, error) :
					   find_job(query, database, ret, error);
	if (r < 0 && r != -EINVAL && (r != -ENOENT || !database))
		error_prefix(error, "cannot read %s: ", query->path);
	if (doubt && r == -ENOENT)
		error_format(error, "%s. %s", error->text, doubt);
	else if (doubt && r == 0 && streq(op, "history"))
		json_object_set_new(*ret, "warnings", json_pack("[o]", json_text(doubt)));
	return r;
}

static void send_message(int fd, json_t *message)
{
	AUTO_FREE char *line = json_line(message);

	json_decref(message);
	write_all(fd, line, strlen(line));
}

void query_refuse(int fd, int r, const char *text)
{
	send_message(fd,
		     json_pack("{s:o, s:s}", "error", json_text(text), "code", refusal_code(r)));
}

int query_answer(const struct query *query)
{
	AUTO_JSON json_t *result = NULL;
	json_t *known = query->known;
	struct error error;
	int r = 0;

	if (!json_object_get(known, "series"))
		r = consult_database(query, &result, &error);
	if (r < 0)
		known = known ?: query->outline;
	/* What the agent knows is worth having even without its series. */
	if (known && r < 0)
		json_put_text(known, "series_missing",
			      r == -ENOENT ? "history no longer has this job" : error.text);
	else if (known && result)
		json_object_set(known, "series", json_object_get(result, "series"));
	if (r < 0 && !known)
		query_refuse(query->fd, r, error.text);
	else
		send_message(query->fd, json_pack("{s:O}", "result", known ?: result));
	return r;
}
