/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The sums of the processes that have ended since the last survey, however many they are. */

#include "base.h"
#include "survey_maps.h"

MAP(ended_sums, HASH, struct ended_key, struct ended_sum, ENDED_SUMS_LIMIT, 0);

/* Set by the agent before each survey, which takes only the processes that are older. */
__u64 survey_ns;

/* Processes that found `ended_sums` full. */
__u64 unsummed;

VERIFIED_ONCE int add_to_ended(__u32 pid)
{
	struct task_row *row = bpf_map_lookup_elem(&exits, &pid);
	struct ended_sum *sum, first = {};
	struct ended_key key = {};

	if (!row)
		return 0;
	key.pid = row->was_surveyed ? pid : 0;
	key.uid = row->uid;
	__builtin_memcpy(key.comm, row->comm, COMM_SIZE);
	first.job = row->group.job;
	sum = bpf_map_lookup_elem(&ended_sums, &key);
	if (!sum) {
		bpf_map_update_elem(&ended_sums, &key, &first, BPF_NOEXIST);
		sum = bpf_map_lookup_elem(&ended_sums, &key);
	}
	if (!sum) {
		atomic_add(&unsummed, 1);
		return 0;
	}
	atomic_add(&sum->cpu_ns, row->cpu_ns);
	atomic_add(&sum->count, 1);
	raise_peak(&sum->rss_peak_bytes, row->memory.rss_peak_bytes);
	if (sum->job != first.job)
		sum->job = 0;
	return 0;
}
