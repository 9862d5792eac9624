// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/curve.h"

#define TYPICAL_IDLE_SHARE 0.35 /* of a server's full power */
#define TYPICAL_LONE_EXTRA 0.55 /* so the second thread of a core adds about 30% */
#define READING_ERROR 0.02 /* of a frequency that the kernel works out from counters */

static unsigned count_cpus(const struct power_snapshot *snapshot)
{
	unsigned cpus = 0;

	for (size_t i = 0; i < snapshot->policy_count; i++)
		cpus += snapshot->policies[i].cpus;
	return MAX(cpus, 1);
}

/* The CPUs of a core share what it draws; an entry that has no cores counts as one. */
static double cores_per_cpu(const struct power_node *layout, const struct power_snapshot *snapshot)
{
	return (double)MAX(layout->cores, 1) / count_cpus(snapshot);
}

double power_modelled_watts(const struct power_node *layout, const struct power_snapshot *snapshot)
{
	double watts = mw_to_watts(layout->idle_mw);
	double cores = cores_per_cpu(layout, snapshot);

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];

		watts += policy->busy_cpus * cores *
			power_node_core_watts(layout, policy->step_count ? policy->khz : NO_VALUE);
	}
	return watts;
}

static bool has_turbo_entry(const struct power_curve *curve)
{
	return is_turbo_entry(curve->fastest_khz, curve->second_khz);
}

/* On x86 a busy CPU reads as what it really runs at, which AMD's tables do not even hint at. */
static void follow_turbo(struct power_curve *curve, const struct power_snapshot *snapshot)
{
	double fastest_khz = (double)curve->fastest_khz, sum_khz = 0, cpus = 0;
	double least_khz = fastest_khz * (1 + (has_turbo_entry(curve) ? 1 : -1) * READING_ERROR);

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];

		if (policy->step_count == 0 || policy->busy_cpus < 0.1 ||
		    MIN(policy->ceiling_khz, policy->top_khz) < curve->fastest_khz ||
		    (double)policy->khz < least_khz)
			continue;
		sum_khz += policy->busy_cpus * (double)policy->khz;
		cpus += policy->busy_cpus;
	}
	if (cpus > 0)
		curve->turbo_khz = MAX((uint64_t)llround(sum_khz / cpus), curve->fastest_khz);
}

bool curve_follow_tables(struct power_curve *curve, const struct power_snapshot *snapshot)
{
	struct power_curve before = *curve;

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];
		size_t top = policy->step_count - 1;

		if (policy->step_count == 0)
			continue;
		curve->slowest_khz = MIN(curve->slowest_khz ?: NO_VALUE, policy->table_khz[0]);
		if (policy->table_khz[top] <= curve->fastest_khz)
			continue;
		curve->fastest_khz = curve->turbo_khz = policy->table_khz[top];
		curve->second_khz = policy->table_khz[subtract_or_zero(top, 1)];
		if (has_turbo_entry(curve))
			curve->turbo_khz = llround(TYPICAL_TURBO * (double)curve->second_khz);
	}
	follow_turbo(curve, snapshot);
	return curve->slowest_khz != before.slowest_khz || curve->fastest_khz != before.fastest_khz;
}

uint64_t curve_real_khz(const struct power_curve *curve, uint64_t khz)
{
	if (khz == NO_VALUE || khz == curve->fastest_khz || curve->fastest_khz == 0)
		return curve->turbo_khz;
	return MAX(khz, curve->slowest_khz);
}

static double typical_cost(const struct power_curve *curve, uint64_t khz)
{
	return power_typical_cost((double)khz / (double)curve->fastest_khz);
}

static double busy_watts(const struct power_curve *curve, const struct power_node *layout,
			 uint64_t khz)
{
	if (!layout || layout->step_count == 0)
		return curve->cpu_watts * typical_cost(curve, khz);
	return curve->cores_per_cpu * power_node_core_watts(layout, khz);
}

/* A layout's top entry may be from a data sheet, without boost, or measured, with it. */
static double boosted_watts(const struct power_curve *curve, const struct power_node *layout,
			    uint64_t khz)
{
	double watts = busy_watts(curve, layout, curve->second_khz) * typical_cost(curve, khz) /
		typical_cost(curve, curve->second_khz);

	if (has_turbo_entry(curve))
		return MAX(watts, busy_watts(curve, layout, khz));
	return MAX(watts, busy_watts(curve, layout, curve->fastest_khz));
}

void curve_add(const struct power_curve *curve, const struct power_node *layout,
	       struct power_terms *terms, struct power_load load)
{
	uint64_t khz = curve_real_khz(curve, load.khz);
	double span_khz = (double)(curve->fastest_khz - curve->slowest_khz);
	double watts = curve->cpu_watts, scale = curve->cpu_watts, speed;
	double threads = load.busy_cpus + TYPICAL_LONE_EXTRA * load.lone_cpus;

	if (khz > curve->fastest_khz) {
		watts = boosted_watts(curve, layout, khz);
		terms->of[TERM_TURBO] += threads * watts * (1 - 1 / typical_cost(curve, khz));
	} else if (khz > 0) {
		watts = busy_watts(curve, layout, khz);
	}
	terms->of[TERM_BUSY] += threads * watts;
	terms->of[TERM_LONE] += load.lone_cpus * watts;
	if (span_khz == 0)
		return;
	speed = (double)(khz - curve->slowest_khz) / span_khz;
	terms->of[TERM_CLOCK] += load.cpus * scale * speed * (1 + speed) / 2;
	speed = MIN(speed, 1);
	terms->of[TERM_CLOCK_MIDDLE] += load.cpus * scale * 4 * speed * (1 - speed);
	scale *= threads;
	terms->of[TERM_BUSY_SLOW] += scale * (1 - speed);
	terms->of[TERM_BUSY_MIDDLE] += scale * 4 * speed * (1 - speed);
}

void curve_scale(struct power_curve *curve, const struct power_node *layout,
		 const struct power_snapshot *snapshot)
{
	struct power_terms terms = { .of[TERM_IDLE] = TYPICAL_IDLE_SHARE };
	double scale;

	if (layout) {
		curve->idle_watts = MAX(mw_to_watts(layout->idle_mw), 1);
		curve->cores_per_cpu = cores_per_cpu(layout, snapshot);
		curve->cpu_watts = curve->cores_per_cpu * power_node_core_watts(layout, NO_VALUE);
		return;
	}
	curve->cpu_watts = (1 - TYPICAL_IDLE_SHARE) / count_cpus(snapshot);
	for (size_t i = 0; i < snapshot->policy_count; i++)
		curve_add(curve, NULL, &terms,
			  power_load_of(&snapshot->policies[i], snapshot->policies[i].khz));
	scale = MAX(snapshot->watts, 1) / power_assumed_watts(&terms);
	curve->idle_watts = scale * TYPICAL_IDLE_SHARE;
	curve->cpu_watts *= scale;
}
