/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* `make bench`: what the agent costs, against its peers in the same run.
 * See docs/internals/figures.md. */

#include <sys/types.h>

#include "base/json.h"
#include "statistics.h"

#define FAMILY_LIMIT 8
#define FRAME_SECONDS 60 /* the default RecordingInterval */
#define JOBS_LIMIT 1000
#define NO_TARGET 0

struct bench {
	const char *build_directory;
	char *cgroup; /* our own, which the agent watches as a job */
	char *scratch; /* a directory on disk, which is removed after each part */
	char *settings; /* the agent's file; NULL: none */
	unsigned processes, jobs, array_tasks, rounds, interval_seconds;
	char *heading; /* of the figures that come next */
	FILE *results; /* those that have a target */
};

/* The agent, and then its helpers. */
struct family {
	struct family_member {
		pid_t pid;
		char name[32];
	} members[FAMILY_LIMIT];
	size_t count;
};

/* Everything that the benchmark started ends with it. */
_Noreturn void die(const char *format, ...) PRINTF_LIKE(1);

/* The title of the figures that follow, here and in the summary. */
void heading(struct bench *bench, const char *format, ...) PRINTF_LIKE(2);

/* One line: the median, its 95% interval, and whether that is at most the target. */
void report(struct bench *bench, const char *what, const struct samples *samples, double target);

/* For a count or a size, which has no noise. */
void report_one(struct bench *bench, const char *what, double value, double target);
void report_failure(struct bench *bench, const char *part);

/* Returns whether every part ran to its end. */
bool print_summary(FILE *results);

/* A child that is sent SIGTERM when we end. */
pid_t fork_child(void);

/* With its output thrown away. */
pid_t start_program(char *const command[]);
pid_t start_program_into(FILE *output, char *const command[]);
void stop_program(pid_t pid);

/* Returns how long it took, in nanoseconds. It must succeed. */
double run_program(char *const command[]);
double run_ballast(const struct bench *bench, char *command, char *argument);

/* Of all CPUs together, since some moment in the past. */
double busy_seconds(void);

/* For five seconds at most, so that one program's clearing up is not timed as the next one's. */
void wait_until_idle(void);

/* Of all its threads, in the kernel too. */
double process_cpu_ns(pid_t pid);
double resident_mib(pid_t pid);

/* Of a child and its own children. It must succeed. */
double wait_for_cpu_ns(pid_t pid, const char *name);
void pin_to_this_cpu(void);

/* Until that share of a recording interval has passed. Frames are due on the clock's multiples. */
void sleep_until_phase(const struct bench *bench, double share);

/* footprint.c. The helper that is asked for must run. */
struct family family_of(pid_t agent);
pid_t family_find(const struct family *family, const char *name);
double family_cpu_ns(const struct family *family);
double family_distinct_mib(const struct family *family);
double proportional_mib(pid_t pid);

/* Adds up a field of /proc/PID/fdinfo, over the descriptors that have the field `kind`. */
double bpf_objects_sum(pid_t pid, const char *kind, const char *field);

/* An emulated CPU's speed follows the host's load, so stages are compared in units of this work. */
double yardstick_ms(void);

/* Until the agent answers, and has that many. */
void wait_for_jobs(const struct bench *bench, pid_t agent, size_t count);

/* Each returns once the agent answers. The second refuses outside the guest. */
pid_t start_observer(const struct bench *bench);
pid_t start_enforcer(const struct bench *bench);

/* An observer that also records the node, in the scratch directory. */
pid_t start_recording_observer(const struct bench *bench);
bool is_guest(void);

/* For the agents that start from now on. */
void write_settings(struct bench *bench, const char *format, ...) PRINTF_LIKE(2);

/* It must succeed. The value may be NULL. */
json_t *ask_agent(const char *op, const char *key, const char *value);

/* Each ends the part unless the agent has done its work, since failing would be cheap. */
void check_last_frame(size_t jobs);
void check_busy_gpus(size_t expected);

/* histories.c. The first makes STEM.db, and returns its size. The query reads STEM*.db. */
uint64_t make_history(const char *stem, int64_t jobs);
struct samples time_query(struct bench *bench, const char *words, const char *path, double target);

/* Returns the seconds. The command gets the programs' directory as $0, and the path as $1. */
double run_shell(const struct bench *bench, const char *command, const char *path);

void bench_defaults(struct bench *bench);
void bench_everything(struct bench *bench);
void bench_overhead(struct bench *bench);
void bench_jitter(struct bench *bench);
void bench_maps(struct bench *bench);
void bench_sampling(struct bench *bench);
void bench_listing(struct bench *bench);
void bench_short(struct bench *bench);
void bench_slowdown(struct bench *bench);
void bench_planner(struct bench *bench);
void bench_layout(struct bench *bench);
void bench_history(struct bench *bench);
void bench_growth(struct bench *bench);
void bench_gpus(struct bench *bench);
void bench_recording(struct bench *bench);
void bench_recording_jobs(struct bench *bench);
void bench_scale(struct bench *bench);
void bench_launch(struct bench *bench);
void bench_submit(struct bench *bench);

/* With this as its only argument, the benchmark is one of its own jobs. */
#define BE_JOB "--be-job"
_Noreturn void be_recorded_job(void);
