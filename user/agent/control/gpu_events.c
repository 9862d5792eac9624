// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Tells the operator of GPUs that are lost or back, and of processes that use one unasked. */

#include "agent/control/gpus.h"

/* Where nobody uses the queue every process is a stray, and they must not flood the log. */
#define STRAY_EVENT_GAP_NS (10 * NS_PER_SEC)

static void announce_stray(const struct node_snapshot *node, struct gpu *gpu, size_t index,
			   struct actions *actions)
{
	struct gpu_owner *owner = &gpu->owners[index];
	struct job *job = job_find_id(node->jobs, owner->job);
	struct event event = { "gpu_stray", job ? &job->group : NULL, .tell = job != NULL };
	AUTO_FREE char *who = NULL;

	if (owner->named || node->now_ns < gpu->quiet_until_ns ||
	    !gpu_process_is_stray(node, gpu, index) ||
	    (job &&
	     (job->gpus.allocation_pending || gpus_not_left(node, job) & gpu_bit(node, gpu))))
		return;
	/* Its user's name is on its way. */
	if (!user_name_is_known(node->user_names, owner->uid) && owner->uid != NO_VALUE &&
	    owner->is_new)
		return;
	owner->named = true;
	gpu->quiet_until_ns = node->now_ns + STRAY_EVENT_GAP_NS;
	/* An event of the node's is for everyone to read. */
	if (owner->uid == NO_VALUE ||
	    (node->settings->private_data ? !job : node->settings->hides_pids))
		who = xstrdup("a process, which ballast gpus names,");
	else
		who = xasprintf("process %" PRIu64 " (%s) of %s%s%s%s", owner->pid, owner->comm,
				user_name(node->user_names, owner->uid).text, job ? ", in " : "",
				job ? group_label(&job->group).text : "", job ? "," : "");
	act_event(actions, event, "%s uses GPU %" PRIu64 " outside any allocation", who,
		  gpu->reading.index);
}

static void announce_loss(const struct node_snapshot *node, struct gpu *gpu,
			  struct actions *actions)
{
	struct job *holder = gpu_holder(node, gpu);
	const struct gpu_reading *reading = &gpu->reading;

	gpu->announced_lost = !gpu->announced_lost;
	if (!gpu->announced_lost) {
		act_event(actions, (struct event){ .type = "gpu" }, "GPU %" PRIu64 " is back",
			  reading->index);
		return;
	}
	act_event(actions, (struct event){ .type = "gpu_lost" },
		  "GPU %" PRIu64 " (%s) is lost, and is given to no one: %s", reading->index,
		  reading->uuid, gpu_note(&node->gpus, gpu) ?: "it does not answer");
	if (holder)
		act_event(actions, (struct event){ "gpu_lost", &holder->group, .tell = true },
			  "GPU %" PRIu64 " of %s is lost", reading->index,
			  group_label(&holder->group).text);
}

void gpus_announce(const struct node_snapshot *node, struct actions *actions)
{
	size_t lost = node->gpus.nameless;

	for_each_gpu(gpu, node) {
		if (gpu->announced_lost ? gpu_is_up(gpu) : gpu_is_lost(&node->gpus, gpu))
			announce_loss(node, gpu, actions);
		lost += gpu->announced_lost;
		for (size_t i = 0; i < gpu->reading.process_count; i++)
			announce_stray(node, gpu, i, actions);
	}
	if (lost > 0)
		act_warn(actions, "gpu_lost",
			 "%zu GPU%s lost, and given to no one; ballast-gpu says why, and the "
			 "kernel's "
			 "log may say more",
			 lost, lost == 1 ? " is" : "s are");
	else
		act_clear_warning(actions, "gpu_lost");
}
