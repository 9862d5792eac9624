// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/usage_rows.h"

#include <libgen.h>
#include <math.h>

#include "history/calendar.h"
#include "history/usage_table.h"
#include "protocol.h"

/* Slurm gives an id out again. Parts that lie further apart than this are different jobs. */
#define SAME_JOB_WITHIN_MS (INT64_C(7) * 86400 * 1000)
#define LATEST_MS (CALENDAR_DAYS * DAY_MS)
#define CACHE_KIB 2048 /* for all files */
#define LEAST_CACHE_KIB 96

enum column {
	COLUMN_SLURM_ID,
	COLUMN_UID,
	COLUMN_CLUSTER,
	COLUMN_SUBMIT_MS,
	COLUMN_ID,
	COLUMN_START_MS,
	COLUMN_END_MS,
	COLUMN_RECORD,
	COLUMN_FIGURES,
	COLUMN_KEY,
	COLUMN_FILE, /* only where rows are of several */
};

struct file {
	const char *path;
	char *node;
	bool is_unnamed; /* so `node` is only what the file is called */
	sqlite3 *database;
	sqlite3_stmt *finished_series, *running_series;
};

/* What decides a row's place. */
struct place {
	int64_t slurm_id, uid, submit_ms, id, end_ms;
	char cluster[64];
	struct file *file;
	int64_t record; /* 0: the job was still running */
};

struct cursor {
	sqlite3_stmt *statement;
	bool has_many_files;
	struct place place;
};

struct usage_rows {
	struct file *files;
	size_t file_count;
	struct cursor **cursors; /* a heap of those that have a row */
	size_t cursor_count;
	bool begun;
	struct place last;
	int64_t job_end_ms;
	struct usage_row row;
};

static int compare_identities(const struct place *a, const struct place *b)
{
	return COMPARE(a->slurm_id, b->slurm_id)    ?:
		COMPARE(a->uid, b->uid)		    ?:
		strcmp(a->cluster, b->cluster)	    ?:
		COMPARE(a->submit_ms, b->submit_ms) ?:
						      COMPARE(a->id, b->id);
}

static int compare_jobs(const struct place *a, const struct place *b)
{
	return compare_identities(a, b)				  ?:
		COMPARE(a->file->is_unnamed, b->file->is_unnamed) ?:
		strcmp(a->file->node, b->file->node);
}

/* Of two copies of a job, the later comes first. */
static bool comes_before(const struct cursor *a, const struct cursor *b)
{
	return (compare_jobs(&a->place, &b->place)		    ?:
			COMPARE(!a->place.record, !b->place.record) ?:
			COMPARE(b->place.end_ms, a->place.end_ms)) < 0;
}

static void sift_down(struct usage_rows *rows, size_t at)
{
	struct cursor **heap = rows->cursors;

	for (size_t child; (child = 2 * at + 1) < rows->cursor_count; at = child) {
		struct cursor *parent = heap[at];

		child += child + 1 < rows->cursor_count &&
			comes_before(heap[child + 1], heap[child]);
		if (!comes_before(heap[child], parent))
			return;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

/* Returns whether it has another row. */
static int advance(struct usage_rows *rows, struct cursor *cursor, struct error *error)
{
	sqlite3_stmt *row = cursor->statement;
	struct place *place = &cursor->place;
	int r = statement_step(row, error);

	if (r < 0)
		error_prefix(error, "cannot read %s: ",
			     sqlite3_db_filename(sqlite3_db_handle(row), "main"));
	if (r <= 0)
		return r;
	place->slurm_id = sqlite3_column_int64(row, COLUMN_SLURM_ID);
	place->uid = sqlite3_column_int64(row, COLUMN_UID);
	place->submit_ms = sqlite3_column_int64(row, COLUMN_SUBMIT_MS);
	place->id = sqlite3_column_int64(row, COLUMN_ID);
	place->end_ms = sqlite3_column_int64(row, COLUMN_END_MS);
	place->record = sqlite3_column_int64(row, COLUMN_RECORD);
	if (cursor->has_many_files)
		place->file = &rows->files[sqlite3_column_int64(row, COLUMN_FILE)];
	*place->cluster = '\0';
	strncat(place->cluster, statement_text(row, COLUMN_CLUSTER) ?: "",
		sizeof(place->cluster) - 1);
	return 1;
}

static json_t *values_of(const struct usage_selection *selection)
{
	json_t *values = json_object();

	json_put_int(values, "since", selection->since_ms);
	json_put_int(values, "until", selection->until_ms);
	json_put_u64(values, "uid", selection->uid);
	json_put_text(values, "user", selection->user);
	json_put_u64(values, "only_uid", selection->only_uid);
	return values;
}

static void cursor_free(struct cursor **cursor)
{
	if (*cursor)
		statement_free(&(*cursor)->statement);
	free(TAKE_PTR(*cursor));
}

/* On a file's own table, or with no file on that of the other rows. */
static int add_cursor(struct usage_rows *rows, const struct usage_selection *selection,
		      sqlite3 *database, struct file *file, struct error *error)
{
	CLEANUP(cursor_free) struct cursor *cursor = xcalloc(1, sizeof(*cursor));
	AUTO_JSON json_t *values = values_of(selection);
	AUTO_FREE char *sql = xasprintf(
		"SELECT " USAGE_ORDER ", start_ms, end_ms, record, figures, %s%s "
		"WHERE start_ms < :until AND (end_ms > :since OR start_ms >= :since)%s%s ORDER "
		"BY " USAGE_ORDER,
		selection->key_column ?: "NULL", file ? " FROM usage" : ", file FROM others",
		selection->user || selection->uid != NO_VALUE ?
			" AND (uid = :uid OR user = :user)" :
			"",
		selection->only_uid != NO_VALUE ? " AND uid = :only_uid" : "");
	int r;

	cursor->has_many_files = !file;
	cursor->place.file = file;
	r = statement_new(database, sql, values, &cursor->statement, error) ?:
		advance(rows, cursor, error);
	if (r > 0)
		rows->cursors[rows->cursor_count++] = TAKE_PTR(cursor);
	return MIN(r, 0);
}

static int add_other(sqlite3_stmt *others, json_t *entry, size_t file, struct error *error)
{
	if (!json_is_object(entry))
		return 0;
	json_put_u64(entry, "file", file);
	return usage_table_insert(others, entry, error);
}

/* The slow way, for records that have no row of their own yet. */
static int add_unsummed(const struct usage_selection *selection, sqlite3 *database, size_t file,
			sqlite3_stmt *others, struct error *error)
{
	AUTO_JSON json_t *values = values_of(selection);
	AUTO_STATEMENT sqlite3_stmt *row = NULL;
	int64_t last = INT64_MAX;
	int r = database_format(database) < 2 ?
		0 :
		statement_run(database, "SELECT unsummed FROM about", NULL, &last, error);

	if (r < 0 || last == 0)
		return MIN(r, 0);
	json_put_int(values, "last", last);
	r = statement_new(database,
			  "SELECT record, json FROM jobs CROSS JOIN records USING (record) WHERE "
			  "end_ms >= :since "
			  "AND jobs.record <= :last AND ifnull(uid = :only_uid, :only_uid IS NULL)",
			  values, &row, error);
	while (r == 0 && (r = statement_step(row, error)) > 0) {
		AUTO_JSON json_t *job = json_loads(statement_text(row, 1) ?: "", 0, NULL);
		AUTO_JSON json_t *entry = usage_entry(job, NAN);

		if (entry)
			json_put_int(entry, "record", sqlite3_column_int64(row, 0));
		r = add_other(others, entry, file, error);
	}
	return r;
}

static int add_unfinished(sqlite3 *database, size_t file, sqlite3_stmt *others, struct error *error)
{
	AUTO_STATEMENT sqlite3_stmt *row = NULL;
	int r = statement_new(database, "SELECT entry FROM unfinished", NULL, &row, error);

	while (r == 0 && (r = statement_step(row, error)) > 0) {
		AUTO_JSON json_t *entry = json_loads(statement_text(row, 0) ?: "", 0, NULL);

		r = add_other(others, entry, file, error);
	}
	return r;
}

/* Format 1 does not say, but people call such files n1.db or n1/history.db. */
static char *node_of(struct file *file)
{
	AUTO_FREE char *path = realpath(file->path, NULL) ?: xstrdup(file->path);
	AUTO_STATEMENT sqlite3_stmt *row = NULL;
	struct error error;
	char *name = basename(path), *ending;

	if (statement_new(file->database, "SELECT node FROM about WHERE node != ''", NULL, &row,
			  &error) == 0 &&
	    statement_step(row, &error) > 0)
		return xstrdup(statement_text(row, 0));
	file->is_unnamed = true;
	if (streq(name, HISTORY_FILE))
		return xstrdup(basename(dirname(path)));
	ending = strrchr(name, '.');
	return xasprintf("%.*s", (int)(ending && streq(ending, ".db") ? ending - name : INT_MAX),
			 name);
}

static int add_file(struct usage_rows *rows, const struct usage_selection *selection,
		    sqlite3_stmt *others, struct error *error)
{
	AUTO_FREE char *begin = xasprintf("PRAGMA cache_size = -%zu; BEGIN",
					  MAX(CACHE_KIB / selection->path_count, LEAST_CACHE_KIB));
	size_t index = rows->file_count++;
	struct file *file = &rows->files[index];
	int r;

	file->path = selection->paths[index];
	r = database_open(file->path, DATABASE_READ, &file->database, error) ?:
		database_run(file->database, begin, error);
	if (r < 0)
		return r;
	file->node = node_of(file);
	r = add_unsummed(selection, file->database, index, others, error);
	if (r < 0 || database_format(file->database) < 2)
		return r;
	return add_unfinished(file->database, index, others, error) ?:
		add_cursor(rows, selection, file->database, file, error);
}

static int add_files(struct usage_rows *rows, const struct usage_selection *selection,
		     sqlite3_stmt *others, json_t *warnings, struct error *error)
{
	for (size_t i = 0; i < selection->path_count; i++) {
		int r = add_file(rows, selection, others, error);
		AUTO_FREE char *warning = NULL;

		if (r < 0) {
			error_prefix(error, "cannot read %s: ", selection->paths[i]);
			return r;
		}
		if (selection->are_copies &&
		    (warning = database_copy_warning(rows->files[i].database, selection->paths[i])))
			json_array_append_new(warnings, json_text(warning));
	}
	return 0;
}

int usage_rows_open(const struct usage_selection *selection, sqlite3 *scratch, json_t *warnings,
		    struct usage_rows **ret, struct error *error)
{
	CLEANUP(usage_rows_close) struct usage_rows *rows = xcalloc(1, sizeof(*rows));
	AUTO_STATEMENT sqlite3_stmt *others = NULL;
	int r = database_run(scratch, "CREATE TABLE others (" USAGE_DECLARATIONS ", file INTEGER, PRIMARY KEY (" USAGE_ORDER ", file)) WITHOUT ROWID", error) ?:
		usage_table_prepare(scratch, "others", &others, error);

	rows->files = xcalloc(selection->path_count, sizeof(*rows->files));
	rows->cursors = xcalloc(selection->path_count + 1, sizeof(struct cursor *));
	for (size_t i = 0; r == 0 && i < json_array_size(selection->running); i++)
		r = add_other(others, json_array_get(selection->running, i), 0, error);
	r = r							    ?:
		add_files(rows, selection, others, warnings, error) ?:
		add_cursor(rows, selection, scratch, NULL, error);
	if (r < 0)
		return r;
	for (size_t i = rows->cursor_count; i-- > 0;)
		sift_down(rows, i);
	*ret = TAKE_PTR(rows);
	return 0;
}

void usage_rows_close(struct usage_rows **pointer)
{
	AUTO_FREE struct usage_rows *rows = TAKE_PTR(*pointer);

	if (!rows)
		return;
	for (size_t i = 0; i < rows->cursor_count; i++)
		cursor_free(&rows->cursors[i]);
	for (struct file *file = rows->files; file < rows->files + rows->file_count; file++) {
		statement_free(&file->finished_series);
		statement_free(&file->running_series);
		database_close(&file->database);
		free(file->node);
	}
	free(rows->cursors);
	free(rows->files);
}

json_t *usage_rows_nodes(const struct usage_rows *rows)
{
	json_t *nodes = json_array();

	for (size_t i = 0; i < rows->file_count; i++)
		if (!json_list_has(nodes, rows->files[i].node))
			json_array_append_new(nodes, json_text(rows->files[i].node));
	return nodes;
}

static int drop_first_row(struct usage_rows *rows, struct error *error)
{
	int r = advance(rows, rows->cursors[0], error);

	if (r == 0) {
		cursor_free(&rows->cursors[0]);
		rows->cursors[0] = rows->cursors[--rows->cursor_count];
	}
	if (r >= 0)
		sift_down(rows, 0);
	return MIN(r, 0);
}

/* No two nodes' jobs agree in every figure, so this tells where a file does not name its node. */
static bool has_last_figures(const struct usage_rows *rows, const struct cursor *cursor)
{
	double figures[FIGURE_COUNT];

	usage_table_figures(cursor->statement, COLUMN_FIGURES, figures);
	for (enum usage_figure i = 0; i < FIGURE_COUNT; i++)
		if (islessgreater(figures[i], rows->row.figures[i]))
			return false;
	return true;
}

/* Two files may be copies of one node's history, and a job may end while it is being asked about.
 */
static bool repeats_last(const struct usage_rows *rows, const struct cursor *cursor)
{
	const struct place *place = &cursor->place, *last = &rows->last;

	if (!rows->begun || compare_identities(place, last) != 0)
		return false;
	if (streq(place->file->node, last->file->node))
		return !place->record || place->end_ms == last->end_ms;
	return place->file->is_unnamed && place->end_ms == last->end_ms &&
		has_last_figures(rows, cursor);
}

static bool continues_job(const struct usage_rows *rows, const struct place *place,
			  int64_t start_ms)
{
	const struct place *last = &rows->last;

	return rows->begun && place->slurm_id && place->slurm_id == last->slurm_id &&
		place->uid == last->uid &&
		(!*last->cluster || streq(place->cluster, last->cluster)) &&
		start_ms - SAME_JOB_WITHIN_MS < rows->job_end_ms;
}

static void read_row(struct usage_rows *rows, const struct cursor *cursor)
{
	sqlite3_stmt *statement = cursor->statement;
	struct usage_row *row = &rows->row;

	row->node = cursor->place.file->node;
	row->key = statement_text(statement, COLUMN_KEY);
	row->start_ms = CLAMP(sqlite3_column_int64(statement, COLUMN_START_MS), 0, LATEST_MS);
	row->end_ms = CLAMP(cursor->place.end_ms, row->start_ms, LATEST_MS);
	row->flags = usage_table_figures(statement, COLUMN_FIGURES, row->figures);
	if (!continues_job(rows, &cursor->place, row->start_ms)) {
		row->job++;
		rows->job_end_ms = 0;
	}
	rows->job_end_ms = MAX(rows->job_end_ms, row->end_ms);
	rows->last = cursor->place;
	rows->begun = true;
}

int usage_rows_next(struct usage_rows *rows, const struct usage_row **ret, struct error *error)
{
	int r = rows->begun && rows->cursor_count ? drop_first_row(rows, error) : 0;

	while (r == 0 && rows->cursor_count && repeats_last(rows, rows->cursors[0]))
		r = drop_first_row(rows, error);
	if (r < 0 || !rows->cursor_count)
		return r;
	read_row(rows, rows->cursors[0]);
	*ret = &rows->row;
	return 1;
}

void usage_rows_series(struct usage_rows *rows, struct series *ret)
{
	const struct place *place = &rows->last;
	sqlite3_stmt **statement =
		place->record ? &place->file->finished_series : &place->file->running_series;
	struct error error;

	ret->count = 0;
	if (!*statement &&
	    statement_new(place->file->database,
			  place->record ? "SELECT series FROM details WHERE record = ?" :
					  "SELECT series FROM running WHERE id = ?",
			  NULL, statement, &error) < 0)
		return;
	sqlite3_bind_int64(*statement, 1, place->record ?: place->id);
	if (statement_step(*statement, &error) > 0)
		database_column_series(*statement, 0, ret);
	sqlite3_reset(*statement);
}
