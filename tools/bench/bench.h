/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* `make bench`: what the agent costs, against its peers in the same run.
 * See docs/internals/figures.md. */

#include <sys/types.h>

#include "base/util.h"

#define SAMPLES_LIMIT 256
#define JOBS_LIMIT 1000
#define NO_TARGET 0

struct bench {
	const char *build_directory;
	char *cgroup; /* our own, which the agent watches as a job */
	char *settings; /* the agent's file; NULL: none */
	unsigned processes, jobs, array_tasks, rounds, interval_seconds;
	unsigned missed; /* targets */
};

struct samples {
	double values[SAMPLES_LIMIT];
	size_t count;
};

/* Everything that the benchmark started ends with it. */
_Noreturn void die(const char *format, ...) PRINTF_LIKE(1);

void samples_add(struct samples *samples, double value);
double samples_median(const struct samples *samples);

/* One line: the median, the quartiles, and whether the median is at most the target. */
void report(struct bench *bench, const char *what, const struct samples *samples, double target);
void report_one(struct bench *bench, const char *what, double value, double target);

/* A child that is sent SIGTERM when we end. */
pid_t fork_child(void);

/* With its output thrown away. */
pid_t start_program(char *const command[]);
pid_t start_program_into(FILE *output, char *const command[]);
void stop_program(pid_t pid);

/* Returns how long it took, in nanoseconds. It must succeed. */
double run_program(char *const command[]);
double run_ballast(const struct bench *bench, char *command, char *argument);

/* For five seconds at most, so that one program's clearing up is not timed as the next one's. */
void wait_until_idle(void);

/* Of all its threads, in the kernel too. */
double process_cpu_ns(pid_t pid);
double resident_mib(pid_t pid);

/* An emulated CPU's speed follows the host's load, so stages are compared in units of this work. */
double yardstick_ms(void);

/* Until the agent answers, and has that many. */
void wait_for_jobs(const struct bench *bench, pid_t agent, size_t count);

/* Each returns once the agent answers. The second refuses outside the guest. */
pid_t start_observer(const struct bench *bench);
pid_t start_enforcer(const struct bench *bench);

/* histories.c. The first makes STEM.db, and returns its size. The query reads STEM*.db. */
uint64_t make_history(const char *stem, int64_t jobs);
struct samples time_query(struct bench *bench, const char *words, const char *path, double target);

/* Returns the seconds. The command gets the programs' directory as $0, and the path as $1. */
double run_shell(const struct bench *bench, const char *command, const char *path);

void bench_sampling(struct bench *bench);
void bench_listing(struct bench *bench);
void bench_short(struct bench *bench);
void bench_slowdown(struct bench *bench);
void bench_planner(struct bench *bench);
void bench_layout(struct bench *bench);
void bench_history(struct bench *bench);
void bench_gpus(struct bench *bench);
void bench_recording(struct bench *bench);
void bench_recording_jobs(struct bench *bench);
void bench_scale(struct bench *bench);
void bench_resident(struct bench *bench);
void bench_launch(struct bench *bench);
void bench_submit(struct bench *bench);

/* With this as its only argument, the benchmark is one of its own jobs. */
#define BE_JOB "--be-job"
_Noreturn void be_recorded_job(void);
