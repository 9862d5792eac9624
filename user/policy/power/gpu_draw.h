/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What a GPU draws by its lagging sensors, and would draw under another limit.
 * See docs/reference/gpu-power.md. */

#include <math.h>

#include "base/util.h"

/* A GPU's sensors over one interval. NAN: unknown. */
struct gpu_sensors {
	double seconds;
	double counted_watts; /* by its energy counter */
	double shown_watts; /* by its power sensor, at the end */
	double utilization;
	double limit_watts, top_watts; /* in force, and without the cap; INFINITY: it has none */
	double limit_seconds; /* for which that limit has been in force */
	double quota_cpus; /* that the cap has given its job; INFINITY: none */
};

/* All zeros has seen nothing. */
struct gpu_draw {
	double watts; /* over the last interval; if it is blind, what is assumed */
	bool blind, idle;

	double limit_watts, top_watts;
	double settled_watts; /* under that limit, without the sensors' lag and noise */
	double unrest; /* the mean square of its small surprises, relative to that */
	double utilization;
	double rest_watts; /* with nothing to do; 0: never seen */
	double felt_limit_watts; /* the limit, as late as the sensors would show it */
	double idle_seconds;
	double known_watts; /* the last that was not assumed */

	double tried_quota_cpus, tried_utilization; /* when that quota last moved far */
	bool starves; /* its utilization fell with it */
	double hunger_cpus, plenty; /* the quota that would keep it busy; its job's over that */
};

/* With no figure, it is taken to draw its limit if `assume_worst`, and else what it last did. */
void gpu_draw_observe(struct gpu_draw *draw, const struct gpu_sensors *sample, bool assume_worst);

/* `feed` is the CPU time and speed that its job would have, over what it has; 0 if it is frozen. */
double gpu_draw_foresee(const struct gpu_draw *draw, double limit_watts, double feed);

/* What it draws with nothing to do, or a guess. */
double gpu_draw_rest_watts(const struct gpu_draw *draw);
