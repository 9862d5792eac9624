// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/meter_repeats.h"

/* Shares of the CPUs' full power, or of the reading. */
#define STIR 0.03
#define LEAST_MOVE 0.1
#define LEAST_MEASURED_MOVE 0.04 /* by a meter of the CPUs, which beside GPUs draw little */
#define FIRST_MOVE 0.35 /* the most that is asked for while the resolution is a guess */
#define MOST_MOVE 0.6 /* and ever: round readings can look coarser than they are */

#define RESOLUTION_STEPS 3 /* a move must be worth that many */
#define LEAST_CPU_SHARE 0.3 /* of the lowest reading: what full load adds at least */
#define CHANGES_TO_KNOW_RESOLUTION 4
#define CALM_READINGS 3
#define RESTLESS_READINGS 8
#define CLOCK_ANSWERS 2
#define LONGEST_PERIOD_SECONDS 600 /* a longer wait was an outage */

struct meter_witness meter_witness_of(const struct power_snapshot *snapshot, bool knows_speeds)
{
	double cpus = 0, work = 0, clock = 0;

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];
		double speed = 1;

		if (knows_speeds && policy->step_count > 0)
			speed = (double)policy->khz /
				(double)policy->table_khz[policy->step_count - 1];
		cpus += policy->cpus;
		work += policy->busy_cpus * speed * speed;
		clock += policy->cpus * speed * speed;
	}
	return (struct meter_witness){ work / fmax(cpus, 1), clock / fmax(cpus, 1), NAN,
				       knows_speeds };
}

static bool is_near(const struct meter_witness *a, const struct meter_witness *b, double watts)
{
	return fabs(a->work - b->work) < STIR && fabs(a->clock - b->clock) < STIR &&
		!(fabs(a->watts - b->watts) > STIR * watts);
}

/*
 * A meter of the CPUs knows best. Without one, only what this meter is known to follow counts, and
 * any meter follows load and clock together.
 */
static double distance(const struct meter_repeats *repeats, const struct meter_witness *from,
		       const struct meter_witness *to)
{
	double work = to->work - from->work, clock = to->clock - from->clock;

	if (!isnan(to->watts - from->watts))
		return fabs(to->watts - from->watts) / repeats->run.watts;
	if (repeats->follows_work)
		return fabs(work);
	if (repeats->clock_answers >= CLOCK_ANSWERS)
		return fabs(clock);
	return work * clock > 0 ? fmin(fabs(work), fabs(clock)) : 0;
}

static bool is_large(const struct meter_repeats *repeats, double share)
{
	bool measured = !isnan(repeats->last.watts);
	double scale_watts = repeats->run.watts;

	/* Some jobs keep a CPU busy with few watts, and the CPUs may be little of the node. */
	if (repeats->follows_work && !measured)
		scale_watts = LEAST_CPU_SHARE * repeats->least_watts;
	return share >=
		CLAMP(RESOLUTION_STEPS * (double)repeats->resolution_mw / 1000 / scale_watts,
		      measured ? LEAST_MEASURED_MOVE : LEAST_MOVE,
		      repeats->changes < CHANGES_TO_KNOW_RESOLUTION ? FIRST_MOVE : MOST_MOVE);
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

static void end_run(struct meter_repeats *repeats, double seconds, const struct meter_witness *now)
{
	const struct meter_run *run = &repeats->run;
	bool answers = run->moved ||
		(run->anchored && is_large(repeats, distance(repeats, &run->anchor, now)));

	/* The first began before anyone looked. */
	if (repeats->changes > 0)
		repeats->lengths[repeats->changes % METER_RUNS_KEPT] = run->seconds + seconds;
	if (answers && run->moved_seconds <= LONGEST_PERIOD_SECONDS)
		repeats->waits[repeats->wait_count++ % METER_RUNS_KEPT] = run->moved_seconds;
	repeats->changes++;
}

/* The clock is read at an instant, so a step in it under a steady load came after `from`. */
static bool clock_has_stepped(const struct meter_witness *from, const struct meter_witness *to)
{
	return fabs(to->work - from->work) >= LEAST_MOVE &&
		fabs(to->work / to->clock - from->work / from->clock) < STIR;
}

/* From the nearest moment that the value can be of, however the node has moved on since. */
static double least_distance(const struct meter_repeats *repeats, const struct meter_witness *now)
{
	const struct meter_run *run = &repeats->run;
	double share =
		fmin(distance(repeats, &run->first, now), distance(repeats, &run->after, now));

	for (size_t i = 0; i < METER_WITNESSES_KEPT; i++)
		share = fmin(share, distance(repeats, &run->before[i], now));
	return share;
}

/* A CPU's frequency may be read just before it changes, and the meter just after. */
static bool has_led_clock(const struct meter_run *run, const struct meter_witness *now)
{
	double clock = now->clock - run->first.clock;

	return run->readings == 1 && fabs(run->jump) >= LEAST_MOVE && fabs(clock) >= STIR &&
		run->jump * clock > 0;
}

static void continue_run(struct meter_repeats *repeats, double seconds,
			 const struct meter_witness *now)
{
	struct meter_run *run = &repeats->run;
	double share = run->anchored ? distance(repeats, &run->anchor, now) : 0;
	bool was_moved = run->moved;

	/* Load and the CPUs' watts are means, and may show only now what the meter showed then. */
	if (run->readings == 1 && !clock_has_stepped(&run->first, now))
		run->after = *now;
	if (run->anchored)
		share = fmax(share, least_distance(repeats, now));
	run->seconds += seconds;
	run->moved = is_large(repeats, share) && distance(repeats, &run->first, now) >= STIR;
	/* A single reading can catch a governor's flicker. */
	if (run->moved && was_moved)
		run->moved_seconds += seconds;
	run->stirred = share >= STIR ||
		(!repeats->follows_work && fabs(now->clock - run->first.clock) >= STIR);
	if (run->stirred)
		run->stirred_seconds += seconds;
}

/* Compares the places where the node rests, to see what the meter follows. */
static void learn_habits(struct meter_repeats *repeats, const struct meter_witness *now)
{
	struct meter_witness here = { now->work, now->clock, .watts = repeats->run.watts };
	double work = here.work - repeats->calm.work, clock = here.clock - repeats->calm.clock;
	double rise = (here.watts - repeats->calm.watts) / here.watts;
	bool has_calm = repeats->calm.watts > 0;

	/* Readings that differ on a node at rest are a true measurement's noise. */
	if (repeats->restless_readings >= RESTLESS_READINGS)
		repeats->follows_work = true;
	if (repeats->calm_readings < CALM_READINGS)
		return;
	if (has_calm && fabs(work) >= LEAST_MOVE && fabs(clock) < STIR)
		repeats->follows_work |= rise * work > 0 && fabs(rise) >= STIR;
	if (has_calm && fabs(clock) >= LEAST_MOVE && fabs(work) < STIR && !repeats->run.moved)
		repeats->clock_answers = rise * clock > 0 && fabs(rise) >= LEAST_MOVE ?
			repeats->clock_answers + 1 :
			0;
	repeats->calm = here;
}

void meter_repeats_observe(struct meter_repeats *repeats, double watts, double seconds,
			   struct meter_witness now)
{
	struct meter_run *run = &repeats->run;
	bool first = run->readings == 0, changed = !first && watts != run->watts;
	bool comparable = !first && now.knows_speeds == repeats->last.knows_speeds;
	bool calm = comparable && is_near(&repeats->last, &now, watts);

	if (!comparable) {
		run->anchored = false;
		run->first = run->after = now;
		for (size_t i = 0; i < METER_WITNESSES_KEPT; i++)
			run->before[i] = repeats->recent[i] = now;
		repeats->calm.watts = 0;
	}
	if (changed)
		end_run(repeats, seconds, &now);
	if (first || changed) {
		double jump = changed && calm ? (watts - run->watts) / fmin(watts, run->watts) : 0;

		*run = (struct meter_run){
			.watts = watts, .jump = jump, .first = now, .after = now
		};
		memcpy(run->before, repeats->recent, sizeof(run->before));
	} else {
		if (has_led_clock(run, &now))
			run->first = run->anchor = now;
		continue_run(repeats, seconds, &now);
	}
	/* While the node moves, nothing says which moment a new value is of. */
	if (!run->anchored && (first || calm || run->readings >= CALM_READINGS)) {
		run->anchor = now;
		run->anchored = true;
	}
	if (isnan(run->anchor.watts))
		run->anchor.watts = now.watts;
	run->readings++;
	repeats->least_watts = first ? watts : fmin(repeats->least_watts, watts);
	repeats->resolution_mw =
		common_divisor(repeats->resolution_mw, (uint64_t)llround(watts * 1000));
	repeats->calm_readings = calm ? repeats->calm_readings + 1 : 0;
	repeats->restless_readings = calm && changed ? repeats->restless_readings + 1 : 0;
	learn_habits(repeats, &now);
	for (size_t i = METER_WITNESSES_KEPT - 1; i > 0; i--)
		repeats->recent[i] = repeats->recent[i - 1];
	repeats->last = repeats->recent[0] = now;
}

/* A meter that holds each reading cannot have changed sooner than that. */
static double shortest_run(const struct meter_repeats *repeats)
{
	double seconds = INFINITY;

	for (size_t i = 0; i < METER_RUNS_KEPT; i++)
		if (repeats->lengths[i] > 0)
			seconds = fmin(seconds, repeats->lengths[i]);
	return seconds;
}

/* One long wait may have been an outage, so the second longest counts. */
double meter_repeats_period(const struct meter_repeats *repeats)
{
	double longest = 0, second = 0;

	for (size_t i = 0; i < METER_RUNS_KEPT; i++) {
		second = fmax(second, fmin(longest, repeats->waits[i]));
		longest = fmax(longest, repeats->waits[i]);
	}
	return fmin(second, shortest_run(repeats));
}

bool meter_repeats_is_behind(const struct meter_repeats *repeats, double limit_seconds)
{
	const struct meter_run *run = &repeats->run;

	return run->moved ||
		(run->stirred && run->stirred_seconds < fmin(shortest_run(repeats), limit_seconds));
}
