/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the commands that start or change a job have in common. */

#include "command/command.h"

#define JOB_REQUEST_OPTIONS                                                        \
	{ "mem", "SIZE", "memory, such as 512M or 1.5G; a bare number is MiB" },   \
		{ "cpus", "N", "CPUs' worth of time, such as 4 or 0.5" },          \
		{ "time", "TIME", "end it after running this long, such as 30m" }, \
		{ "priority", "P", "an integer, default 0; larger goes first" },   \
	{                                                                          \
		"name", "NAME", "to know it by; not a number"                      \
	}

/* Puts those options into the request. On a bad one it says why and returns false. */
bool put_job_options(const struct arguments *arguments, json_t *request);

/*
 * Sends the request about the JOB or JOB.STEP that is the first operand, and takes it over. The
 * result is the record of that job or step. Returns an exit status, having said what failed.
 */
int change_job(const struct arguments *arguments, json_t *request, json_t **ret);

/* Prints the record with --json. Fails, saying why, if the job's state is not the one expected. */
int change_job_state(const struct arguments *arguments, const char *op, const char *expected);
