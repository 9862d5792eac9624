// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/guard/turns.h"

int64_t spare_memory_bytes(const struct trouble *trouble)
{
	return (int64_t)trouble->last.available_bytes - (int64_t)(trouble->reserve_bytes * 3 / 2);
}

bool takes_turns(const struct watched_process *process, uint64_t reserve_bytes)
{
	return process && process->resident_bytes + process->swap_bytes >= reserve_bytes / 16;
}

uint64_t turn_bytes(const struct watched_process *process)
{
	return 2 * process->swap_bytes + process->resident_bytes;
}

static int compare_pids(const void *left, const void *right)
{
	return COMPARE(*(const pid_t *)left, *(const pid_t *)right);
}

size_t turns_choose_waiters(const struct process_table *table, const struct trouble *trouble,
			    pid_t *pids, size_t count)
{
	int64_t spare_bytes = spare_memory_bytes(trouble);
	size_t running = 0, waiting = 0;

	if (count)
		qsort(pids, count, sizeof(*pids), compare_pids);
	for (size_t i = 0; i < count; i++) {
		const struct watched_process *process = process_table_find(table, pids[i]);

		if (!takes_turns(process, trouble->reserve_bytes))
			continue;
		spare_bytes -= (int64_t)turn_bytes(process);
		if (running && spare_bytes < 0)
			pids[waiting++] = pids[i];
		else
			running++;
	}
	return waiting;
}
