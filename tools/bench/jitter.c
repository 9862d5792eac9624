// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The interruptions that a pinned, spinning task suffers, with no agent and with one, in turns. */

#include <math.h>
#include <sched.h>

#include "base/clock.h"
#include "bench.h"

#define ROUNDS 15
#define SPIN_SECONDS 2

/* The last has all the others. A reading of the clock takes far less than the least. */
static const struct gap_size {
	const char *name;
	uint64_t from_ns, below_ns;
} sizes[] = {
	{ "1 to 10 us", NS_PER_US, 10 * NS_PER_US },
	{ "10 to 100 us", 10 * NS_PER_US, 100 * NS_PER_US },
	{ "100 us to 1 ms", 100 * NS_PER_US, NS_PER_MS },
	{ "1 ms or more", NS_PER_MS, UINT64_MAX },
	{ "any length", NS_PER_US, UINT64_MAX },
};

#define SIZES ARRAY_SIZE(sizes)
#define ANY_SIZE (SIZES - 1)

struct gaps {
	struct samples count, total_us, longest_us;
};

/* The agent starts before we are pinned, and so may run on any CPU, as it does on a node. */
static void spin(struct gaps gaps[SIZES])
{
	uint64_t count[SIZES] = {}, total_ns[SIZES] = {}, longest_ns[SIZES] = {};
	uint64_t last_ns, end_ns;
	cpu_set_t all;

	sched_getaffinity(0, sizeof(all), &all);
	pin_to_this_cpu();
	last_ns = monotonic_ns();
	for (end_ns = last_ns + SPIN_SECONDS * NS_PER_SEC; last_ns < end_ns;) {
		uint64_t gap_ns = monotonic_ns() - last_ns;

		last_ns += gap_ns;
		for (size_t i = 0; gap_ns >= sizes[ANY_SIZE].from_ns && i < SIZES; i++) {
			if (gap_ns < sizes[i].from_ns || gap_ns >= sizes[i].below_ns)
				continue;
			count[i]++;
			total_ns[i] += gap_ns;
			longest_ns[i] = MAX(longest_ns[i], gap_ns);
		}
	}
	sched_setaffinity(0, sizeof(all), &all);
	for (size_t i = 0; i < SIZES; i++) {
		samples_add(&gaps[i].count, (double)count[i] / SPIN_SECONDS);
		samples_add(&gaps[i].total_us, (double)total_ns[i] / 1e3 / SPIN_SECONDS);
		samples_add(&gaps[i].longest_us, (double)longest_ns[i] / 1e3);
	}
}

static void take_turn(struct bench *bench, bool with_agent, struct gaps gaps[SIZES])
{
	pid_t agent = with_agent ? start_recording_observer(bench) : 0;

	usleep(500000); /* past the agent's start, or its end */
	spin(gaps);
	if (agent)
		stop_program(agent);
}

static void report_pair(struct bench *bench, const char *what, const struct samples *alone,
			const struct samples *beside)
{
	AUTO_FREE char *without = xasprintf("%s, with no agent", what);
	AUTO_FREE char *with = xasprintf("%s, with the agent", what);

	report(bench, without, alone, NO_TARGET);
	report(bench, with, beside, NO_TARGET);
}

void bench_jitter(struct bench *bench)
{
	struct gaps alone[SIZES] = {}, beside[SIZES] = {};
	struct samples counts = {}, slowdowns = {};

	for (unsigned round = 0; round < MIN(bench->rounds, ROUNDS); round++) {
		/* Each takes its turn at going first. */
		for (unsigned turn = round; turn < round + 2; turn++)
			take_turn(bench, turn % 2, turn % 2 ? beside : alone);
		samples_add(&counts,
			    beside[ANY_SIZE].count.values[round] /
				    fmax(alone[ANY_SIZE].count.values[round], 1));
		samples_add(&slowdowns,
			    (1e6 - alone[ANY_SIZE].total_us.values[round]) /
				    (1e6 - beside[ANY_SIZE].total_us.values[round]));
	}
	for (size_t i = 0; i < SIZES; i++) {
		heading(bench, "A pinned, spinning task's interruptions of %s", sizes[i].name);
		report_pair(bench, "how many a second", &alone[i].count, &beside[i].count);
		report_pair(bench, "their us a second", &alone[i].total_us, &beside[i].total_us);
		report_pair(bench, "the longest, us", &alone[i].longest_us, &beside[i].longest_us);
	}
	report(bench, "how many, with the agent / with none", &counts, NO_TARGET);
	report(bench, "the task's time, with the agent / with none", &slowdowns, NO_TARGET);
}
