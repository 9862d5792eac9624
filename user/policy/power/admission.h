/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Whether a job fits under a power cap, and at which frequency. See docs/reference/power-model.md.
 */

#include "policy/frequency_request.h"
#include "policy/power/model.h"

enum power_strategy {
	STRATEGY_FAIR, /* no faster than every idle node could run */
	STRATEGY_GREEDY, /* as fast as fits */
};

int power_strategy_parse(const char *text, enum power_strategy *ret, struct error *error);

/* A job for the model's selected nodes. */
struct power_request {
	int64_t cap_mw; /* 0: no cap */
	int64_t reserved_mw;
	double cpus; /* on each node; 0: all its cores */
	const struct frequency_request *frequency; /* NULL: none */
	enum power_strategy strategy;
};

struct power_admission {
	bool admit;
	const char *reason; /* power_reserved or power_not_available; NULL if admitted */
	int64_t projected_mw; /* at `khz` */
	uint64_t khz; /* for a job that waits, the slowest it may use; NO_VALUE if it chose none */
	uint64_t uniform_khz;
};

/* -EINVAL if a selected node cannot take the job at any cap; ret_node then says which. */
int power_admit(const struct power_model *model, const struct power_request *request,
		struct power_admission *ret, size_t *ret_node, struct error *error);
