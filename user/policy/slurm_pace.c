// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/slurm_pace.h"

#define SHORT_JOB_NS (3 * NS_PER_SEC) /* one that ends sooner is asked about only once */
#define EPILOG_NS NS_PER_SEC
#define NODE_SPACING_NS (50 * NS_PER_MS)
#define NODES_ASSUMED 100
#define NARROWEST_SPREAD_NS (2 * NS_PER_SEC)
#define WIDEST_SPREAD_NS (60 * NS_PER_SEC)
#define FIRST_BACKOFF_NS (10 * NS_PER_SEC)
#define RESTS_PER_WAIT 4 /* so a slow controller is asked less */

/* With the widest spread, still within the 300 s for which Slurm remembers a job by default. */
#define LONGEST_PAUSE_NS (120 * NS_PER_SEC)

static uint64_t part_of(uint64_t ns, double share)
{
	return (uint64_t)((double)ns * share);
}

/* All of a job's nodes have the same question at the same moment. */
static uint64_t spread_ns(uint64_t nodes, double chance)
{
	uint64_t width_ns = MIN(nodes ?: NODES_ASSUMED, UINT32_MAX) * NODE_SPACING_NS;

	return part_of(CLAMP(width_ns, NARROWEST_SPREAD_NS, WIDEST_SPREAD_NS), chance);
}

static uint64_t doubled_ns(uint64_t first_ns, unsigned times, double chance)
{
	return part_of(MIN(first_ns << MIN(times, 16), LONGEST_PAUSE_NS), (1 + chance) / 2);
}

uint64_t slurm_first_delay_ns(bool has_ended, uint64_t nodes, double chance)
{
	return (has_ended ? EPILOG_NS : SHORT_JOB_NS) + spread_ns(nodes, chance);
}

uint64_t slurm_repeat_delay_ns(unsigned answers, uint64_t nodes, double chance)
{
	return doubled_ns(EPILOG_NS, answers, chance) + spread_ns(nodes, chance);
}

uint64_t slurm_opening_pause_ns(double chance)
{
	return part_of(SLURM_QUESTIONS_AT_ONCE * SLURM_QUESTION_INTERVAL_NS, chance);
}

uint64_t slurm_pause_ns(unsigned questions, uint64_t took_ns, unsigned failures, double chance)
{
	uint64_t earned_ns = MAX(questions * SLURM_QUESTION_INTERVAL_NS,
				 MIN(RESTS_PER_WAIT * took_ns, LONGEST_PAUSE_NS / 2));

	return MAX(part_of(earned_ns, 1 + chance / 4),
		   failures ? doubled_ns(FIRST_BACKOFF_NS, failures - 1, chance) : 0);
}
