/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the commands that start or change a job have in common. */

#include "command/command.h"

/* clang-format off */
/* What `update` can change. */
#define JOB_LIMIT_OPTIONS \
	{ "mem", "SIZE", "memory, such as 512M or 1.5G; a bare number is MiB" }, \
	{ "cpus", "N", "CPUs' worth of time, such as 4 or 0.5" }, \
	{ "time", "TIME", "end it after running this long, such as 30m, 1h30m or 01:30:00" }, \
	{ "tasks-max", "N", "the most processes and threads that it may have at once" }, \
	{ "priority", "P", "an integer, default 0; larger goes first" }, \
	{ "name", "NAME", "to know it by; not a number" }

#define JOB_LIMIT_ALIASES \
	{ "c", "cpus" }, { "cpus-per-task", "cpus" }, { "t", "time" }, \
	{ "J", "name" }, { "job-name", "name" }

/* What `run` and `submit` take besides. */
#define JOB_START_OPTIONS \
	{ "mem-per-cpu", "SIZE", "memory for each of --cpus, in place of --mem" }, \
	{ "gpus", "N", "whole GPUs, for it alone" }, \
	{ "gres", "gpu:N", "the same, as Slurm spells it" }, \
	{ "pin", NULL, "give it whole cores that no other job uses" }, \
	{ "cpu-freq", "FREQ", "P1[-P2][:GOVERNOR], such as low, 2.4GHz or medium-high" }, \
	{ "queue", "QUEUE", "a [queue] of ballast.conf" }, \
	{ "protect", NULL, "never preempt it; needs root or AllowProtect" }, \
	{ "warn-signal", "SIGNAL", "send the command this when it is warned of preemption" }, \
	{ "no-wait", NULL, "give up if it cannot start at once" }
/* clang-format on */

void put_text_option(const struct arguments *arguments, const char *name, json_t *request,
		     const char *key);

/* These put their options into the request. On a bad one they say why and return false. */
bool put_limit_options(const struct arguments *arguments, json_t *request);
bool put_start_options(const struct arguments *arguments, json_t *request);

/*
 * Sends the request about the JOB or JOB.STEP that is the first operand, and takes it over. The
 * result is the record of that job or step. Returns an exit status, having said what failed.
 */
int change_job(const struct arguments *arguments, json_t *request, json_t **ret);

/* Prints the record with --json. Fails, saying why, if the job's state is not the one expected. */
int change_job_state(const struct arguments *arguments, const char *op, const char *expected);
