/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A row of the `tasks` request, and its line on the socket. The line is JSON, written and read here
 * by hand: for ten thousand rows jansson would take several times as long as the kernel's walk.
 */

#include "base/util.h"

#define TASK_NAME_BYTES 48 /* the kernel's 15, each of which may have become U+FFFD */
#define TASK_LINE_BYTES 1024

/* What does not apply is NO_VALUE. */
struct task {
	char comm[TASK_NAME_BYTES];
	uint64_t pid, tid, uid, job, step, threads;
	uint64_t cpu_ns, load_ppm;
	uint64_t rss_bytes, anon_bytes, swap_bytes, rss_peak_bytes;
	uint64_t exit_code, exit_time_ns;
};

/* Each writes at most TASK_LINE_BYTES, adds no NUL, and returns the end. */
char *task_write_line(char *out, const struct task *task);
char *task_write_object(char *out, const struct task *task); /* as `ballast tasks --json` has it */

struct task_place {
	char text[sizeof("18446744073709551615.18446744073709551615")];
};

/* "7", "7.1", or "-" outside a job. A job's first step is the job itself, as far as its user knows.
 */
struct task_place task_place(const struct task *task);

/* False if the line is not a task's. */
bool task_read_line(const char *line, struct task *ret);
