// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Made-up histories, and the timing of a query over them. */

#include <time.h>

#include "bench.h"
#include "history/database.h"

#define TEMPLATES 1000
#define SECONDS_APART 30
#define ROUNDS FEWEST_SAMPLES

/* Most take ten minutes, one in seven four hours, and one in twenty a day. */
static int64_t seconds_of(int id)
{
	return id % 20 == 11 ? 86400 : id % 7 == 2 ? 4 * 3600 : 600;
}

/* 200 users; one job in ten fails, and one in 250 runs out of memory. Every other is Slurm's. */
static json_t *made_up_job(int id, int64_t end_time)
{
	static const char record[] =
		"{\"id\":%1$d,\"name\":\"solver-%1$d\",\"user\":\"user%2$d\",\"uid\":%3$d,"
		"\"source\":\"run\","
		"\"queue\":\"default\",\"priority\":0,\"cgroup\":\"/sys/fs/cgroup/ballast/%1$d\","
		"\"state\":\"%4$s\",\"reason\":null,\"exit_code\":0,\"submit_time\":%5$" PRId64 ","
		"\"start_time\":%5$" PRId64 ",\"end_time\":%6$" PRId64
		",\"elapsed_seconds\":%7$" PRId64 ","
		"\"request\":{\"mem_bytes\":4294967296,\"cpus\":4.0,\"cpu_freq\":null,\"time_"
		"seconds\":null},"
		"\"cpu_ns\":%8$" PRId64
		",\"cpu_load\":null,\"processes\":12,\"tasks\":0,\"memory_bytes\":0,"
		"\"memory_peak_bytes\":3141592064,\"anon_bytes\":0,\"anon_peak_bytes\":2718281728,"
		"\"shmem_bytes\":0,\"cache_bytes\":0,\"swap_bytes\":0,\"swap_peak_bytes\":0,\"oom_"
		"kills\":0,"
		"\"incomplete\":false,\"energy_joules\":%9$" PRId64
		".5,\"suspensions\":0,\"throttled_seconds\":0.0,"
		"\"limits\":{\"memory_max\":4294967296,\"memory_high\":4294967296,\"swap_max\":0},"
		"\"limits_pending\":false,\"limits_reason\":\"4G requested; AllowedRAMSpace=100, "
		"AllowedSwapSpace=0\"}";
	const char *state = id % 250 == 7 ? "oom" : id % 10 == 3 ? "failed" : "completed";
	int64_t seconds = seconds_of(id);
	AUTO_FREE char *text =
		xasprintf(record, id, id % 200, 10000 + id % 200, state, end_time - seconds,
			  end_time, seconds, seconds * 3000000000 + 3456789012, seconds * 30);
	json_t *job = json_loads(text, 0, NULL);

	if (id % 2 == 0)
		json_put_int(job, "slurm_job_id", id);
	json_object_set_new(job, "steps", json_pack("[o]", json_deep_copy(job)));
	return job;
}

static void check(int r, const struct error *error)
{
	if (r < 0)
		die("cannot make the database: %s", error->text);
}

/* These go in as the agent's do. */
static void add_templates(sqlite3 *database, int64_t first_time)
{
	struct error error;

	for (int id = 1; id <= TEMPLATES; id++) {
		AUTO_JSON json_t *job = made_up_job(id, first_time + (int64_t)id * SECONDS_APART);
		struct series series = {};

		for (int64_t second = 1; second <= seconds_of(id); second += seconds_of(id) / 600)
			series_add(&series,
				   &(struct sample){ second * 1000,
						     second * 3000000000 + second % 7 * 1000000,
						     second * 30000,
						     { second << 12, second << 13, 0 },
						     .peak_bytes = { 0 } });
		check(database_add_job(database, job, &series, &error), &error);
	}
}

static void copy_templates(sqlite3 *database, int64_t more)
{
	static const char *const copies[] = {
		"INSERT INTO jobs SELECT end_ms + :ms, record + :more, uid, state, user, queue, "
		"name, id + :more, submit_ms + :ms FROM jobs WHERE id <= :templates",
		"INSERT INTO records SELECT record + :more, json FROM records WHERE record <= "
		":templates",
		"INSERT INTO details SELECT record + :more, size, packed, series FROM details "
		"WHERE record <= :templates",
		"UPDATE next SET slurm_id = iif(slurm_id, slurm_id + :templates, 0), id = id + "
		":templates, record = record + :templates, submit_ms = submit_ms + :step_ms, "
		"start_ms = start_ms + :step_ms, end_ms = end_ms + :step_ms",
		"INSERT INTO usage SELECT * FROM next",
	};
	AUTO_JSON json_t *values =
		json_pack("{s:I, s:I, s:i, s:i}", "more", (json_int_t)more, "ms",
			  (json_int_t)more * SECONDS_APART * 1000, "templates", TEMPLATES,
			  "step_ms", TEMPLATES * SECONDS_APART * 1000);
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(copies); i++)
		check(statement_run(database, copies[i], values, NULL, &error), &error);
}

uint64_t make_history(const char *stem, int64_t jobs)
{
	AUTO_FREE char *path = xasprintf("%s.db", stem);
	sqlite3 *database = NULL;
	struct error error;
	uint64_t bytes;

	check(database_open(path, DATABASE_WRITE, &database, &error), &error);
	check(database_run(database, "PRAGMA journal_mode = OFF; PRAGMA cache_size = -65536; BEGIN",
			   &error),
	      &error);
	add_templates(database, time(NULL) - jobs * SECONDS_APART);
	check(database_run(database, "CREATE TEMP TABLE next AS SELECT * FROM usage", &error),
	      &error);
	for (int64_t more = TEMPLATES; more < jobs; more += TEMPLATES)
		copy_templates(database, more);
	check(database_run(database, "COMMIT; PRAGMA journal_mode = WAL", &error), &error);
	bytes = database_size_bytes(database);
	database_finish(&database);
	return bytes;
}

double run_shell(const struct bench *bench, const char *command, const char *path)
{
	return run_program((char *[]){ "sh", "-c", (char *)command, (char *)bench->build_directory,
				       (char *)path, NULL }) /
		NS_PER_SEC;
}

struct samples time_query(struct bench *bench, const char *words, const char *path, double target)
{
	AUTO_FREE char *command = xasprintf("\"$0/ballast\" %s --database \"$1\"*.db", words);
	struct samples seconds = {};

	for (int round = 0; round < ROUNDS; round++)
		samples_add(&seconds, run_shell(bench, command, path));
	report(bench, words, &seconds, target);
	return seconds;
}
