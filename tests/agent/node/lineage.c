// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Processes that count toward a group by their descent, as bpf/lineage.h has it. */

#include "agent/node/watches.h"

#define UNCLAIMED_STEP 1 /* of job 0: cron's, for a user who has no group yet */

static const struct sim_cgroup *cron_cgroups[8];
static size_t cron_count;
static uid_t cron_min_uid;

static struct client {
	const char *comm;
	unsigned bit;
} clients[16];
static size_t client_count;

void sim_lineage_clear(void)
{
	cron_count = client_count = 0;
	for_each_process(process)
		process->claim = (struct group_id){};
}

static struct watch *host_of(struct watch *watch)
{
	return watch && watch->host.job ? sim_find_watch(watch->host) : watch;
}

struct watch *sim_watch_of(const struct sim_process *process)
{
	return process->claim.job ? sim_find_watch(process->claim) :
				    host_of(sim_watch_by_cgroup(process));
}

static bool covers(const struct watch *watch, struct group_id id)
{
	return watch->id.job == id.job &&
		(watch->id.step == WHOLE_JOB || watch->id.step == id.step);
}

static void count_cpu(struct sim_process *process)
{
	for_each_watch(watch)
		if (covers(watch, process->claim))
			watch->outside_cpu_ns += process->cpu_ns - process->claimed_cpu_ns;
	if (process->claim.job || !process->claim.step)
		process->claimed_cpu_ns = process->cpu_ns;
}

static struct group_id cron_claim(const struct sim_process *process)
{
	for (size_t i = 0; i < cron_count; i++) {
		if (process->cgroups[MEMORY] != cron_cgroups[i] || process->uid < cron_min_uid)
			continue;
		for_each_watch(watch)
			if (watch->cron_uid == process->uid)
				return watch->id;
		return (struct group_id){ 0, UNCLAIMED_STEP };
	}
	return (struct group_id){};
}

static struct group_id claim_on(const struct sim_process *process, struct group_id from)
{
	struct watch *by_cgroup = sim_watch_by_cgroup(process);
	const struct watch *follower =
		sim_find_watch(from) ?: sim_find_watch((struct group_id){ from.job, WHOLE_JOB });

	if (by_cgroup && by_cgroup->host.job)
		return by_cgroup->host;
	if (follower && process->cgroups[MEMORY]->parent &&
	    follower->flags & (process->uid ? FOLLOWS_USERS : FOLLOWS_ROOT) &&
	    !(by_cgroup && (by_cgroup->id.job == from.job || by_cgroup->flags & FOLLOWS_USERS)))
		return follower->id;
	return by_cgroup ? (struct group_id){} : cron_claim(process);
}

static bool is_loose(const struct sim_process *process)
{
	const struct watch *by_cgroup = sim_watch_by_cgroup(process);

	return (process->claim.job || process->claim.step) && !(by_cgroup && by_cgroup->host.job);
}

struct group_id sim_group_of(const struct sim_process *process)
{
	const struct watch *watch = process->cgroups[MEMORY] ? sim_watch_of(process) : NULL;

	return watch ? watch->id : process->claim;
}

void sim_regroup(struct sim_process *process, struct group_id from)
{
	count_cpu(process);
	process->claim = claim_on(process, from);
	for_each_watch(watch)
		watch->has_outside |= covers(watch, process->claim);
	if (is_loose(process))
		sim_tell_of_loose();
}

void sim_regroup_all(void)
{
	for_each_process(process) {
		struct group_id from = sim_group_of(process);

		count_cpu(process);
		process->claim = claim_on(process, from);
		for_each_watch(watch)
			watch->has_outside |= covers(watch, process->claim);
	}
}

void sim_note_program(const struct sim_process *process)
{
	for (size_t i = 0; i < client_count; i++)
		for_each_watch(watch)
			if (streq(process->name, clients[i].comm) &&
			    covers(watch, sim_group_of(process)))
				watch->clients |= 1U << clients[i].bit;
}

void sim_add_outside(struct watch *watch, struct usage *usage)
{
	uint64_t loose_bytes = 0;
	struct sim_process *dead;

	usage->clients = watch->clients;
	usage->has_outside = watch->has_outside;
	TAILQ_FOREACH(dead, &sim_dead, link)
		if (watch->has_outside)
			count_cpu(dead);
	for_each_process(process) {
		if (!covers(watch, process->claim))
			continue;
		count_cpu(process);
		usage->tasks++;
		usage->anon_bytes += process->resident_bytes;
		usage->outside_anon_bytes += process->resident_bytes;
		usage->memory_bytes += process->resident_bytes;
		usage->swap_bytes += process->swap_bytes;
		usage->loose_processes += is_loose(process);
		loose_bytes += is_loose(process) ? process->resident_bytes : 0;
	}
	usage->loose_bytes = loose_bytes;
	usage->cpu_ns += watch->outside_cpu_ns;
	if (!watch->has_outside)
		return;
	watch->peak_bytes = MAX(MAX(watch->peak_bytes, usage->anon_peak_bytes), usage->anon_bytes);
	usage->anon_peak_bytes = usage->memory_peak_bytes = watch->peak_bytes;
	usage->loose_peak_bytes = watch->loose_peak_bytes =
		MAX(watch->loose_peak_bytes, loose_bytes);
}

/* The alarm is left to the next tick. */
void sim_set_following(struct probes *probes, struct group_id id, unsigned flags,
		       uint64_t alarm_bytes)
{
	struct watch *watch = sim_find_watch(id);

	if (watch && sim_agent_state != AGENT_DYING)
		watch->flags = flags;
}

size_t sim_list_loose(struct probes *probes, struct loose **ret)
{
	size_t count = 0;

	*ret = NULL;
	for_each_process(process) {
		const struct watch *watch = sim_find_watch(process->claim);

		if (is_loose(process))
			ARRAY_APPEND(*ret, count,
				     (struct loose){ process->pid, process->uid,
						     watch ? watch->id : (struct group_id){},
						     !watch || watch->cron_uid });
	}
	return count;
}

int sim_watch_cron(struct probes *probes, const char *path, uid_t min_uid, struct error *error)
{
	size_t i = 0;

	if (path && !sim_cgroup_at(path))
		return error_errno(error, -ENOENT, "cannot watch %s", path);
	if (!path) {
		cron_count = 0;
		return 0;
	}
	while (i < cron_count && cron_cgroups[i] != sim_cgroup_at(path))
		i++;
	cron_cgroups[i] = sim_cgroup_at(path);
	cron_count = MAX(cron_count, i + 1);
	cron_min_uid = min_uid;
	sim_regroup_all();
	return 0;
}

int sim_take_cron(struct probes *probes, struct group_id id, uid_t uid)
{
	struct watch *watch = sim_find_watch(id);

	if (!watch)
		return -ENOENT;
	watch->cron_uid = uid;
	return 0;
}

void sim_name_client(struct probes *probes, const char *comm, unsigned bit)
{
	for (size_t i = 0; i < client_count; i++)
		if (streq(clients[i].comm, comm))
			return;
	clients[client_count++] = (struct client){ comm, bit };
}
