// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/loop/gpus.h"

#include "agent/control/gpus.h"

void gpus_follow_reading(struct agent *agent)
{
	const struct node_snapshot *node = snapshot(agent);
	gpu_set free_before = agent->scheduler->free_gpus;

	for_each_gpu(gpu, node)
		for (size_t i = 0; i < gpu->reading.process_count; i++)
			if (gpu->owners[i].uid != NO_VALUE)
				user_name_fetch(agent, gpu->owners[i].uid);
	if (node->gpus.ends_interval)
		decide_and_apply(agent, gpus_account, node);
	decide_and_apply(agent, gpus_announce, node);
	if (node->gpus.ends_interval)
		power_follow_gpus(agent);
	checkpoints_continue(agent);
	agent->scheduler->free_gpus = free_gpus(gpu_claims(node));
	if (agent->scheduler->free_gpus != free_before || !node->gpus.ends_interval)
		scheduler_wake(agent);
	if (node->gpus.reports == 1)
		agent->notify->answered(agent);
}
