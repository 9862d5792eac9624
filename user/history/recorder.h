/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Turns samples and finished jobs into rows, and holds them for as long as they cannot be written.
 */

#include "history/database.h"

#define UNWRITTEN_JOBS_LIMIT 20000

struct running {
	uint64_t id;
	bool changed; /* since it was saved */
	struct series series;
};

struct unwritten {
	uint64_t id;
	char *json;
	uint8_t *series; /* encoded */
	size_t series_size;
};

/* Set the first two fields, and leave the rest 0. */
struct recorder {
	const char *path;
	struct retention retention;

	sqlite3 *database; /* NULL until it can be opened */
	struct running **running; /* by id */
	size_t running_count;
	struct unwritten *unwritten;
	size_t unwritten_count;
	uint64_t due_ns, save_due_ns; /* monotonic */
	int64_t boot_time_ns; /* by the clock as it was at the first write */

	uint64_t lost; /* jobs for which there was no more room */
	bool closing; /* the next helper goes on with a migration */
	bool failing;
	struct error trouble;
	bool damaged; /* so the next write sets it aside */
	struct error damage;
	char *set_aside; /* for the agent: the caller takes these two */
	bool began_afresh;
};

void recorder_sample(struct recorder *recorder, uint64_t id, const struct sample *sample);
void recorder_sample_gpus(struct recorder *recorder, uint64_t id, const struct gpu_sample *sample);
void recorder_sample_inner_cpu(struct recorder *recorder, uint64_t id, int64_t cpu_ns);

/* As `show` gives it. */
void recorder_add_job(struct recorder *recorder, const char *json);

/* Writes, prunes, and sets due_ns for the next call; which may come earlier. */
void recorder_write(struct recorder *recorder);

/* The series of a job that is running or not yet written, or NULL. */
json_t *recorder_series(struct recorder *recorder, const json_t *record);

/* Writes what it can, the running jobs' series too. */
void recorder_close(struct recorder *recorder);
