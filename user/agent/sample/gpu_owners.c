// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What /proc and the cgroups say of the processes that use GPUs. */

#include "agent/sample/gpu_reader.h"
#include "apply/cgroup_memory.h"
#include "base/file.h"
#include "base/process.h"

static struct job *innermost_job(const struct node_snapshot *node, pid_t pid,
				 const char *controller)
{
	AUTO_FREE char *cgroup = NULL;
	struct job *found = NULL;

	if (cgroup_of_process(pid, controller, &cgroup) < 0)
		return NULL;
	for_each_job(job, node)
		if (job->group.cgroup && cgroup_is_within(cgroup, job->group.cgroup) &&
		    (!found || job_is_inside(job, found)))
			found = job;
	return found;
}

static void identify(const struct node_snapshot *node, struct gpu_owner *owner)
{
	AUTO_FREE char *directory = xasprintf("/proc/%" PRIu64, owner->pid), *comm = NULL;
	struct job *job = innermost_job(node, (pid_t)owner->pid, "memory");
	struct process_facts facts;

	/* On v1, Slurm may use no hierarchy but the freezer's. */
	if (!job && node->cgroup_mode != CGROUP_V2)
		job = innermost_job(node, (pid_t)owner->pid, "freezer");
	if (process_read((pid_t)owner->pid, &facts) < 0 ||
	    attribute_read(directory, "comm", &comm) < 0) {
		owner->times_missing++;
		return;
	}
	*owner = (struct gpu_owner){ owner->pid, facts.start_ticks, facts.real_uid,
				     job ? job->id : 0,
				     .named = owner->named &&
					     owner->start_ticks == facts.start_ticks };
	snprintf(owner->comm, sizeof(owner->comm), "%s", comm);
}

/* Nothing leaves a job unseen, but a process may be moved into one, or be in one not yet found. */
static bool is_settled(const struct node_snapshot *node, const struct gpu_owner *owner)
{
	const struct job *job = job_find_id(node->jobs, owner->job);

	return job && group_is_live(&job->group) && !job->source->holds_jobs;
}

struct gpu_owner *sample_gpu_owners(const struct node_snapshot *node,
				    const struct gpu_reading *reading,
				    const struct gpu_owner *known, size_t known_count)
{
	struct gpu_owner *owners = xcalloc(reading->process_count, sizeof(*owners));

	for (size_t i = 0; i < reading->process_count; i++) {
		bool is_new = true;

		owners[i] = (struct gpu_owner){ reading->processes[i].pid, .uid = NO_VALUE };
		for (size_t j = 0; j < known_count; j++) {
			if (known[j].pid == owners[i].pid) {
				owners[i] = known[j];
				is_new = false;
			}
		}
		if (!is_settled(node, &owners[i]))
			identify(node, &owners[i]);
		owners[i].is_new = is_new;
	}
	return owners;
}

static uint64_t file_cache_bytes(const char *cgroup)
{
	uint64_t active = 0, inactive = 0;
	AUTO_FREE char *stat = NULL;

	if (attribute_read(cgroup, "memory.stat", &stat) < 0)
		return 0;
	text_field(stat, cgroups_are_v1() ? "total_active_file" : "active_file", &active);
	text_field(stat, cgroups_are_v1() ? "total_inactive_file" : "inactive_file", &inactive);
	return active + inactive;
}

void sample_checkpoint_room(struct job *job)
{
	AUTO_FREE char *cgroup = xstrdup(job->group.cgroup);
	uint64_t *room_bytes = &job->gpus.checkpoint.room_bytes;

	*room_bytes = NO_VALUE;
	while (*strrchr(cgroup, '/') = '\0', cgroup_is_within(cgroup, cgroup_top())) {
		uint64_t max = NO_VALUE, high = NO_VALUE;

		cgroup_read_ceiling(cgroup, LIMIT_MEMORY, &max);
		if (!cgroups_are_v1())
			cgroup_read_ceiling(cgroup, LIMIT_HIGH, &high);
		if (MIN(max, high) != NO_VALUE)
			*room_bytes =
				MIN(*room_bytes,
				    subtract_or_zero(MIN(max, high) + file_cache_bytes(cgroup),
						     cgroup_use_bytes(cgroup)));
	}
}
