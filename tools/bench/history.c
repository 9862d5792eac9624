// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Queries over a million jobs, against grep over the same records as JSON Lines. */

#include <time.h>

#include "base/paths.h"
#include "bench.h"
#include "history/database.h"

#define TEMPLATES 1000
#define COPIES 1000
#define SECONDS_APART 30
#define ROUNDS 5
#define TARGET_SECONDS 1

/* 200 users; one job in ten fails, and one in 250 runs out of memory. */
static json_t *made_up_job(int id, int64_t end_time)
{
	static const char record[] =
		"{\"id\":%d,\"name\":\"solver-%d\",\"user\":\"user%d\",\"uid\":%d,\"source\":"
		"\"run\","
		"\"queue\":\"default\",\"priority\":0,\"cgroup\":\"/sys/fs/cgroup/ballast/%d\","
		"\"state\":\"%s\",\"reason\":null,\"exit_code\":0,\"submit_time\":%" PRId64 ","
		"\"start_time\":%" PRId64 ",\"end_time\":%" PRId64 ",\"elapsed_seconds\":600.125,"
		"\"request\":{\"mem_bytes\":4294967296,\"cpus\":4.0,\"cpu_freq\":null,"
		"\"time_seconds\":null},\"cpu_ns\":1803456789012,\"cpu_load\":null,\"processes\":"
		"12,"
		"\"tasks\":0,\"memory_bytes\":0,\"memory_peak_bytes\":3141592064,\"anon_bytes\":0,"
		"\"anon_peak_bytes\":2718281728,\"shmem_bytes\":0,\"cache_bytes\":0,\"swap_bytes\":"
		"0,"
		"\"swap_peak_bytes\":0,\"oom_kills\":0,\"incomplete\":false,\"energy_joules\":"
		"18042.5,"
		"\"suspensions\":0,\"throttled_seconds\":0.0,\"limits\":{\"memory_max\":4294967296,"
		"\"memory_high\":4294967296,\"swap_max\":0},\"limits_pending\":false,"
		"\"limits_reason\":\"4G requested; AllowedRAMSpace=100, AllowedSwapSpace=0\"}";
	const char *state = id % 250 == 7 ? "oom" : id % 10 == 3 ? "failed" : "completed";
	AUTO_FREE char *text = xasprintf(record, id, id, id % 200, 10000 + id % 200, id, state,
					 end_time - 600, end_time - 600, end_time);
	json_t *job = json_loads(text, 0, NULL);

	json_object_set_new(job, "steps", json_pack("[o]", json_deep_copy(job)));
	return job;
}

static void check(int r, const struct error *error)
{
	if (r < 0)
		die("cannot make the database: %s", error->text);
}

/* The first thousand go in as the agent's do, and SQL makes the rest from them. */
static void fill(sqlite3 *database)
{
	int64_t first_time = time(NULL) - (int64_t)TEMPLATES * COPIES * SECONDS_APART;
	struct series series = {};
	struct error error;

	for (int64_t second = 1; second <= 600; second++)
		series_add(&series,
			   &(struct sample){ second * 1000,
					     second * 3000000000 + second % 7 * 1000000,
					     second * 30000,
					     { second << 22, second << 23, 0 },
					     { 0 } });
	check(database_run(database, "PRAGMA journal_mode = OFF; BEGIN", &error), &error);
	for (int id = 1; id <= TEMPLATES; id++) {
		AUTO_JSON json_t *job = made_up_job(id, first_time + id * SECONDS_APART);

		check(database_add_job(database, job, &series, &error), &error);
	}
	for (int64_t more = TEMPLATES; more < TEMPLATES * COPIES; more += TEMPLATES) {
		AUTO_FREE char *sql = xasprintf(
			"INSERT INTO jobs SELECT end_ms + %1$" PRId64
			" * %2$d000, record + %1$" PRId64
			", uid, state, user, queue, name, id + %1$" PRId64
			", submit_ms + %1$" PRId64 " * %2$d000 FROM jobs WHERE id <= %3$d;"
			"INSERT INTO records SELECT record + %1$" PRId64
			", json FROM records WHERE record <= %3$d;"
			"INSERT INTO details SELECT record + %1$" PRId64
			", size, packed, series FROM details WHERE record <= %3$d",
			more, SECONDS_APART, TEMPLATES);

		check(database_run(database, sql, &error), &error);
	}
	check(database_run(database, "COMMIT; PRAGMA journal_mode = WAL", &error), &error);
}

/* The command gets the programs' directory as $0, and the database as $1. */
static double run_shell(const struct bench *bench, const char *command, const char *path)
{
	return run_program((char *[]){ "sh", "-c", (char *)command, (char *)bench->build_directory,
				       (char *)path, NULL }) /
		NS_PER_SEC;
}

static struct samples time_query(struct bench *bench, const char *words, const char *path,
				 double target)
{
	AUTO_FREE char *command = xasprintf("\"$0/ballast\" %s --database \"$1\"", words);
	struct samples seconds = {};

	for (int round = 0; round < ROUNDS; round++)
		samples_add(&seconds, run_shell(bench, command, path));
	report(bench, words, &seconds, target);
	return seconds;
}

void bench_history(struct bench *bench)
{
	static const char *const queries[] = {
		"history",
		"history --user user7 --since 30d",
		"history --user user8 --state oom", /* there is none, so it looks at every job */
		"history --name '*-77' --csv",
		"history --user user7 --csv",
		"history --state failed --json",
		"report 500000",
		"report solver-77",
	};
	AUTO_FREE char *path = run_path("history.db");
	struct samples ratios;
	sqlite3 *database = NULL;
	struct error error;
	uint64_t bytes;

	check(database_open(path, DATABASE_WRITE, &database, &error), &error);
	fill(database);
	bytes = database_size_bytes(database);
	database_close(&database);
	printf("\nHistory of %d jobs, %" PRIu64 " bytes each, in the page cache; seconds\n",
	       TEMPLATES * COPIES, bytes / TEMPLATES / COPIES);
	for (size_t i = 0; i < ARRAY_SIZE(queries); i++)
		time_query(bench, queries[i], path, TARGET_SECONDS);
	time_query(bench, "history --json", path, TARGET_SECONDS);

	ratios = time_query(bench, "history --user user7 --json", path, TARGET_SECONDS);
	run_shell(bench, "\"$0/ballast\" history --json --database \"$1\" >\"$1.json\"", path);
	/* Through a pipe: grep stops at the first match if its output is /dev/null. */
	for (size_t i = 0; i < ratios.count; i++)
		ratios.values[i] /= run_shell(
			bench, "test $(grep -F '\"user\":\"user7\"' \"$1.json\" | wc -l) = 5000",
			path);
	report(bench, "that, as a share of grep on the export", &ratios, NO_TARGET);
	run_shell(bench, "rm \"$1\"*", path);
}
