// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/usage.h"

#include <math.h>

#include "base/bytes.h"
#include "base/field.h"
#include "base/file.h"
#include "history/calendar.h"
#include "history/usage_split.h"
#include "history/usage_sums.h"

#define BATCH_BYTES (64 * KIB)

/* The first four are columns of a row. */
static const char *const groupings[] = { "user", "account", "queue", "name", "node", "day", NULL };

enum {
	GROUP_BY_NODE = 4,
	GROUP_BY_DAY,
};

struct summing {
	struct usage_selection selection;
	unsigned grouping;
	bool with_days;
	struct calendar calendar;

	sqlite3 *scratch;
	struct usage_rows *rows;
	struct usage_sums total, by_key, by_day;
	int64_t first_ms, last_ms; /* that any job covers */

	struct series series;
	struct usage_split split;
	uint64_t rows_seen, split_row;
	int64_t named_day;
	struct day_name day_name;
};

static void summing_free(struct summing **pointer)
{
	AUTO_FREE struct summing *summing = *pointer;

	usage_rows_close(&summing->rows);
	usage_sums_clear(&summing->total);
	usage_sums_clear(&summing->by_key);
	usage_sums_clear(&summing->by_day);
	database_close(&summing->scratch);
}

static int read_request(struct summing *summing, const struct query *query, struct error *error)
{
	const json_t *request = query->request;
	const char *by = json_get_text(request, "by") ?: "user",
		   *sort = json_get_text(request, "sort");

	if (choice_named(groupings, by, &summing->grouping) < 0)
		return error_set(error, -EINVAL,
				 "by must be user, account, queue, name, node or day");
	if (sort && !usage_sums_has_field(sort))
		return error_set(error, -EINVAL, "sums have no field \"%.64s\" to sort by", sort);
	summing->with_days = json_get_bool(request, "days") || summing->grouping == GROUP_BY_DAY;
	summing->selection = (struct usage_selection){
		.paths = query->copy_count ? query->copies : &query->path,
		.path_count = query->copy_count ?: 1,
		.are_copies = query->copy_count > 0,
		.running = query->running,
		.since_ms = query_bound_ms(request, "since", 0),
		.until_ms = query_bound_ms(request, "until", INFINITY),
		.key_column =
			summing->grouping < GROUP_BY_NODE ? groupings[summing->grouping] : NULL,
		.uid = json_get_u64(request, "uid"),
		.user = json_get_text(request, "user"),
		.only_uid = query->only_uid,
	};
	summing->first_ms = summing->named_day = INT64_MAX;
	return calendar_from_json(json_object_get(request, "zone"), &summing->calendar, error);
}

/* With no name, SQLite makes a file only once its cache is full, and nobody else can open that. */
static int open_sums(struct summing *summing, struct error *error)
{
	if (sqlite3_open_v2("", &summing->scratch, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
			    NULL))
		return database_failure(summing->scratch, error);
	return database_run(summing->scratch, "PRAGMA journal_mode = OFF; BEGIN", error) ?:
		usage_sums_open(&summing->total, summing->scratch, "total", error)	 ?:
		usage_sums_open(&summing->by_key, summing->scratch, "by_key", error)	 ?:
		usage_sums_open(&summing->by_day, summing->scratch, "by_day", error);
}

/* Most jobs lie whole in the span, and their series need not be read. */
static const double *figures_between(struct summing *summing, const struct usage_row *row,
				     int64_t from_ms, int64_t to_ms, double *room)
{
	if (from_ms == row->start_ms && to_ms == row->end_ms)
		return row->figures;
	if (summing->split_row != summing->rows_seen) {
		usage_rows_series(summing->rows, &summing->series);
		usage_split_init(&summing->split, row, &summing->series);
		summing->split_row = summing->rows_seen;
	}
	usage_split_figures(&summing->split, row, from_ms, to_ms, room);
	return room;
}

static void add_to_days(struct summing *summing, const struct usage_row *row, int64_t from_ms,
			int64_t to_ms)
{
	double room[FIGURE_COUNT];

	do {
		int64_t day = calendar_day_at(&summing->calendar, from_ms);
		int64_t end_ms = MIN(calendar_start_ms(&summing->calendar, day + 1), to_ms);

		if (day != summing->named_day)
			summing->day_name = calendar_day_name(summing->named_day = day);
		usage_sums_add(&summing->by_day, summing->day_name.text, row,
			       figures_between(summing, row, from_ms, end_ms, room));
		from_ms = MAX(end_ms, from_ms + 1);
	} while (from_ms < to_ms);
}

static void add_row(struct summing *summing, const struct usage_row *row)
{
	int64_t from_ms = MAX(row->start_ms, summing->selection.since_ms);
	int64_t to_ms = MIN(row->end_ms, summing->selection.until_ms);
	double room[FIGURE_COUNT];
	const double *figures;

	if (from_ms > to_ms || summing->selection.since_ms == summing->selection.until_ms)
		return;
	summing->rows_seen++;
	summing->first_ms = MIN(summing->first_ms, from_ms);
	summing->last_ms = MAX(summing->last_ms, to_ms);
	figures = figures_between(summing, row, from_ms, to_ms, room);
	usage_sums_add(&summing->total, NULL, row, figures);
	if (summing->grouping != GROUP_BY_DAY)
		usage_sums_add(&summing->by_key,
			       summing->grouping == GROUP_BY_NODE ? row->node : row->key, row,
			       figures);
	if (summing->with_days)
		add_to_days(summing, row, from_ms, to_ms);
}

static int add_rows(struct summing *summing, json_t *result, struct error *error)
{
	const struct usage_row *row;
	uint64_t job = 0;
	int r;

	json_object_set_new(result, "nodes", usage_rows_nodes(summing->rows));
	while ((r = usage_rows_next(summing->rows, &row, error)) > 0) {
		if (row->job != job && (r = usage_sums_make_room(&summing->by_key, error)) < 0)
			break;
		job = row->job;
		add_row(summing, row);
	}
	/* Before the client is waited for, so that a pager holds no history open. */
	usage_rows_close(&summing->rows);
	return r;
}

static int flush(struct bytes *batch, int fd, struct error *error)
{
	int r = write_all(fd, bytes_front(batch), bytes_size(batch));

	bytes_consume(batch, bytes_size(batch));
	return r < 0 ? error_errno(error, r, "cannot send the sums") : 0;
}

/* Each as {"TAG":SUM}. Returns whether the limit has left any out. */
static int send_sums(struct usage_sums *sums, const char *tag, const char *sort, uint64_t limit,
		     int fd, struct error *error)
{
	CLEANUP(bytes_clear) struct bytes batch = {};
	AUTO_STATEMENT sqlite3_stmt *row = NULL;
	int r = usage_sums_select(sums, sort, &row, error);

	while (r == 0 && (r = statement_step(row, error)) > 0 && limit-- > 0) {
		AUTO_JSON json_t *message = json_pack("{s:o}", tag, usage_sum_to_json(row));
		AUTO_FREE char *line = json_line(message);

		bytes_append(&batch, line, strlen(line));
		r = bytes_size(&batch) < BATCH_BYTES ? 0 : flush(&batch, fd, error);
	}
	return r < 0 ? r : flush(&batch, fd, error) ?: r;
}

static int put_total(struct summing *summing, json_t *result, struct error *error)
{
	AUTO_STATEMENT sqlite3_stmt *row = NULL;
	int r = usage_sums_select(&summing->total, "key", &row, error) ?:
									 statement_step(row, error);

	json_object_set_new(result, "total", r > 0 ? usage_sum_to_json(row) : json_null());
	json_put_real(result, "first_time", r > 0 ? (double)summing->first_ms / 1000 : NAN);
	json_put_real(result, "last_time", r > 0 ? (double)summing->last_ms / 1000 : NAN);
	return MIN(r, 0);
}

int usage_answer(const struct query *query, json_t **ret, struct error *error)
{
	CLEANUP(summing_free) struct summing *summing = xcalloc(1, sizeof(*summing));
	json_t *result = *ret = json_pack("{s:[]}", "warnings");
	json_t *warnings = json_object_get(result, "warnings");
	bool by_day;
	int r = read_request(summing, query, error) ?:
		open_sums(summing, error)	    ?:
		usage_rows_open(&summing->selection, summing->scratch, warnings, &summing->rows, error) ?:
		add_rows(summing, result, error) ?:
						   put_total(summing, result, error);

	by_day = summing->grouping == GROUP_BY_DAY;
	if (r == 0 && json_get_bool(query->request, "days"))
		r = send_sums(&summing->by_day, "day", "key", NO_VALUE, query->fd, error);
	if (r == 0)
		r = send_sums(by_day ? &summing->by_day : &summing->by_key, "sum",
			      json_get_text(query->request, "sort") ?:
				      by_day			    ? "key" :
								      "cpu_ns",
			      json_get_u64(query->request, "limit"), query->fd, error);
	json_put_bool(result, "more", r > 0);
	json_put_bool(result, "only_own", query->only_uid != NO_VALUE);
	json_put_text(result, "warning", query->warning);
	return MIN(r, 0);
}
