/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* doctor.c gathers the facts and prints the findings; doctor_checks.c has the checks. */

#include "base/json.h"
#include "config/review.h"

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING, /* ballast works, but not as well as it could */
	VERDICT_FAILED, /* the agent will not start, or will not do what it is configured to */
};

struct doctor {
	const char *config_path; /* NULL: the default */
	struct settings *settings; /* NULL if they are bad */
	struct review review;
	json_t *status; /* NULL with no agent */
	struct error agent_error;
	bool agent_is_absent; /* rather than there and not answering */
	uint64_t gpu_patience_ns; /* for each answer of a driver */
	json_t *gpus; /* as check_gpus() found them, in the agent's form */

	bool names_no_user; /* the findings are for strangers */
	const char *check; /* the one that is running */
	json_t *findings;
};

/* A check changes nothing, needs no privileges, and makes any number of findings. */
struct check {
	const char *name; /* NULL ends the list */
	void (*run)(struct doctor *doctor);
	bool needs_settings;
};

extern const struct check checks[];
extern const char *const verdict_names[];

void check_logind(struct doctor *doctor);
void check_guard(struct doctor *doctor);
void check_slurm(struct doctor *doctor);
void check_gpus(struct doctor *doctor);
unsigned doctor_gpu_vendors(const struct doctor *doctor); /* those to look for */

/* The remedy may be NULL if all is well, or if the message holds it. */
void PRINTF_LIKE(4) doctor_find(struct doctor *doctor, enum verdict verdict, const char *remedy,
				const char *format, ...);

#define doctor_ok(doctor, ...) doctor_find(doctor, VERDICT_OK, NULL, __VA_ARGS__)
#define doctor_warn(doctor, remedy, ...) doctor_find(doctor, VERDICT_WARNING, remedy, __VA_ARGS__)
#define doctor_fail(doctor, remedy, ...) doctor_find(doctor, VERDICT_FAILED, remedy, __VA_ARGS__)
