// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Times the leader's whole round of policy, for nodes of up to eight priorities in nested racks. */

#include <time.h>

#include "policy/cluster/ledger.h"
#include "sim/random_cluster.h"

#define NODES 10000
#define CENTERS 250
#define RUNS 31
#define TARGET_MS 50

static int by_size(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static uint64_t cpu_time_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

int main(void)
{
	uint64_t times_ns[RUNS], median_ns;

	for (uint64_t run = 0; run < RUNS; run++) {
		struct random random = { run + 1 };
		AUTO_CLUSTER struct cluster cluster = random_cluster(&random, NODES, CENTERS);
		uint64_t start_ns = cpu_time_ns();

		ledger_advance(&cluster);
		times_ns[run] = cpu_time_ns() - start_ns;
	}
	qsort(times_ns, RUNS, sizeof(*times_ns), by_size);
	median_ns = times_ns[RUNS / 2];
	printf("Dividing among %d nodes in %d centers: median %.1f ms of CPU, slowest of %d %.1f "
	       "ms (target %d)\n",
	       NODES, CENTERS, (double)median_ns / NS_PER_MS, RUNS,
	       (double)times_ns[RUNS - 1] / NS_PER_MS, TARGET_MS);
	return EXIT_SUCCESS;
}
