// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/recorder.h"

#include <math.h>

#include "base/clock.h"
#include "history/usage_table.h"

#define RETRY_NS (2 * NS_PER_SEC)
#define UPKEEP_NS (300 * NS_PER_SEC)

static int64_t now_ms(void)
{
	return (int64_t)(realtime_ns() / NS_PER_MS);
}

/* A clock that is wrongly set forward must not age the whole history out. */
static int64_t pruning_time_ms(struct recorder *recorder)
{
	recorder->boot_time_ns = recorder->boot_time_ns ?: boot_time_ns();
	return now_ms() - MAX(boot_time_ns() - recorder->boot_time_ns, 0) / (int64_t)NS_PER_MS;
}

/* Where that id is, or belongs. */
static size_t position_of(const struct recorder *recorder, uint64_t id)
{
	return LOWER_BOUND(i, recorder->running_count, recorder->running[i]->id < id);
}

static struct running *running_job(struct recorder *recorder, uint64_t id)
{
	size_t at = position_of(recorder, id), count = recorder->running_count;
	struct running *job;

	if (at < count && recorder->running[at]->id == id)
		return recorder->running[at];
	job = xcalloc(1, sizeof(*job));
	job->id = id;
	if (recorder->database)
		database_load_running(recorder->database, id, &job->series);
	recorder->running = xreallocarray(recorder->running, count + 1, sizeof(struct running *));
	memmove(&recorder->running[at + 1], &recorder->running[at],
		(count - at) * sizeof(struct running *));
	recorder->running_count++;
	return recorder->running[at] = job;
}

static void drop_running(struct recorder *recorder, size_t at)
{
	free(recorder->running[at]);
	memmove(&recorder->running[at], &recorder->running[at + 1],
		(--recorder->running_count - at) * sizeof(struct running *));
}

void recorder_sample(struct recorder *recorder, uint64_t id, const struct sample *sample)
{
	struct running *job = running_job(recorder, id);

	series_add(&job->series, sample);
	job->changed = true;
}

void recorder_sample_gpus(struct recorder *recorder, uint64_t id, const struct gpu_sample *sample)
{
	struct running *job = running_job(recorder, id);

	series_add_gpus(&job->series, sample);
	job->changed = true;
}

void recorder_sample_inner_cpu(struct recorder *recorder, uint64_t id, int64_t cpu_ns)
{
	series_add_inner_cpu(&running_job(recorder, id)->series, cpu_ns);
}

void recorder_add_job(struct recorder *recorder, const char *json)
{
	AUTO_JSON json_t *record = json_loads(json, 0, NULL);
	uint64_t id = json_get_u64(record, "id");
	uint8_t encoded[SERIES_ENCODED_LIMIT_BYTES];
	struct series *series;
	size_t size;

	if (id == NO_VALUE)
		return;
	series = &running_job(recorder, id)->series;
	series_finish(series, record, NAN);
	size = series_encode(series, encoded);
	drop_running(recorder, position_of(recorder, id));
	if (recorder->unwritten_count == UNWRITTEN_JOBS_LIMIT) {
		recorder->lost++;
		return;
	}
	ARRAY_APPEND(recorder->unwritten, recorder->unwritten_count,
		     (struct unwritten){ id, xstrdup(json), memcpy(xcalloc(size, 1), encoded, size),
					 size });
	if (!recorder->failing)
		recorder->due_ns = 0;
}

json_t *recorder_series(struct recorder *recorder, const json_t *record)
{
	uint64_t id = json_get_u64(record, "id");
	struct series series;

	if (isnan(json_get_real(record, "end_time"))) {
		series = running_job(recorder, id)->series;
		series_finish(&series, record, (double)now_ms() / 1000);
		return series_to_json(&series);
	}
	for (size_t i = 0; i < recorder->unwritten_count; i++) {
		const struct unwritten *job = &recorder->unwritten[i];

		if (job->id == id && series_decode(job->series, job->series_size, &series) == 0)
			return series_to_json(&series);
	}
	return NULL;
}

static void drop_unwritten(struct recorder *recorder, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		free(recorder->unwritten[i].json);
		free(recorder->unwritten[i].series);
	}
	recorder->unwritten_count -= count;
	if (recorder->unwritten_count)
		memmove(recorder->unwritten, recorder->unwritten + count,
			recorder->unwritten_count * sizeof(*recorder->unwritten));
	else
		free(TAKE_PTR(recorder->unwritten));
}

/* In batches, so that a disk with a little room takes what it can. */
static int write_jobs(struct recorder *recorder, struct error *error)
{
	size_t count = MIN(recorder->unwritten_count, 256);
	int r = database_run(recorder->database, "BEGIN IMMEDIATE", error);

	for (size_t i = 0; r == 0 && i < count; i++) {
		const struct unwritten *job = &recorder->unwritten[i];
		AUTO_JSON json_t *record = json_loads(job->json, 0, NULL);
		struct series series;

		series_decode(job->series, job->series_size, &series);
		r = database_add_job(recorder->database, record, &series, error);
	}
	r = r ?: database_run(recorder->database, "COMMIT", error);
	if (r == 0)
		drop_unwritten(recorder, count);
	return r;
}

/* A series that has not changed since it was last saved need not stay in memory. */
static int save_running(struct recorder *recorder, struct error *error)
{
	int r = database_run(recorder->database, "BEGIN IMMEDIATE", error);

	for (size_t i = recorder->running_count; r == 0 && i-- > 0;) {
		const struct running *job = recorder->running[i];

		if (job->changed)
			r = database_save_running(recorder->database, job->id, &job->series,
						  now_ms(), error);
		else
			drop_running(recorder, i);
	}
	r = r ?: database_run(recorder->database, "COMMIT", error);
	if (r < 0)
		return r;
	for (size_t i = 0; i < recorder->running_count; i++)
		recorder->running[i]->changed = false;
	recorder->save_due_ns = monotonic_ns() + UPKEEP_NS;
	return 0;
}

static int open_database(struct recorder *recorder, struct error *error)
{
	AUTO_FREE char *aside = NULL;
	int r;

	if (recorder->damaged) {
		r = database_set_aside(&recorder->database, recorder->path, &aside, error);
		if (r < 0)
			return r;
		free(recorder->set_aside);
		recorder->set_aside = xasprintf("%s was damaged (%s), and is set aside as %s; a "
						"new one has the latest jobs",
						recorder->path, recorder->damage.text, aside);
		recorder->damaged = false;
		recorder->began_afresh = true;
	} else if (recorder->database && database_has_moved(recorder->database)) {
		database_close(&recorder->database);
		recorder->began_afresh = true;
	}
	if (recorder->database)
		return 0;
	return database_open(recorder->path, DATABASE_WRITE, &recorder->database, error);
}

/* Returns whether there is more to do. */
static int try_writing(struct recorder *recorder, struct error *error)
{
	int r = open_database(recorder, error);

	while (r == 0 && recorder->unwritten_count)
		r = write_jobs(recorder, error);
	if (r == 0 && monotonic_ns() >= recorder->save_due_ns)
		r = save_running(recorder, error);
	r = r ?:
		database_prune(recorder->database, &recorder->retention, pruning_time_ms(recorder),
			       error);
	if (r == 0 && !recorder->closing)
		r = usage_table_catch_up(recorder->database, error);
	if (r < 0 && recorder->database)
		database_run(recorder->database, "ROLLBACK", &(struct error){});
	return r;
}

void recorder_write(struct recorder *recorder)
{
	struct error error;
	int r = try_writing(recorder, &error);

	if (r == -EBADMSG) {
		recorder->damaged = true;
		recorder->damage = error;
		r = try_writing(recorder, &error);
	}
	recorder->failing = r < 0;
	if (r < 0)
		error_format(&recorder->trouble,
			     "cannot write %s: %s; limits hold, and finished jobs wait in memory",
			     recorder->path, error.text);
	recorder->due_ns = r < 0 ? monotonic_ns() + RETRY_NS : r > 0 ? 0 : recorder->save_due_ns;
}

void recorder_close(struct recorder *recorder)
{
	recorder->save_due_ns = 0;
	recorder->closing = true;
	do
		recorder_write(recorder);
	while (recorder->due_ns == 0);
	database_finish(&recorder->database);
	drop_unwritten(recorder, recorder->unwritten_count);
	while (recorder->running_count)
		drop_running(recorder, recorder->running_count - 1);
	free(TAKE_PTR(recorder->running));
	free(TAKE_PTR(recorder->set_aside));
}
