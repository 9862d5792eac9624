// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/api/handlers.h"
#include "policy/outside.h"

#define LARGEST_OUTSIDE 3

static json_t *amount_record(struct amount amount)
{
	json_t *record = json_object();

	json_put_u64(record, "mem_bytes", amount.of[RESOURCE_MEMORY] * MIB);
	json_put_real(record, "cpus", (double)amount.of[RESOURCE_CPU] / MILLI_CPUS);
	json_put_int(record, "gpus", amount.of[RESOURCE_GPU]);
	return record;
}

static json_t *largest_outside(struct call *call)
{
	struct task_row largest[LARGEST_OUTSIDE] = { 0 };
	json_t *list = json_array();

	tasks_largest_outside_jobs(call->agent->probes, call->sees_all ? NO_VALUE : call->uid,
				   largest, LARGEST_OUTSIDE);
	for (const struct task_row *row = largest; row < largest + LARGEST_OUTSIDE && row->pid;
	     row++) {
		AUTO_FREE char *comm = xasprintf("%.*s", COMM_SIZE, row->comm);
		json_t *entry = json_add_object(list);

		json_put_u64(entry, "pid", row->pid);
		json_put_text(entry, "comm", comm);
		call->retry_ns = user_name_fetch(call->agent, row->uid) ?: call->retry_ns;
		json_put_text(entry, "user", user_name(call->agent->user_names, row->uid).text);
		json_put_u64(entry, "anon_bytes", row->memory.anon_bytes);
	}
	return list;
}

static uint64_t shared_part(const struct usage *usage)
{
	return usage->shmem_bytes;
}

static void put_kinds(json_t *record, const struct node_snapshot *node, uint64_t outside_bytes)
{
	const struct meminfo *memory = &node->memory;
	struct memory_kinds jobs = {}, parts;

	for_each_job(job, node) {
		uint64_t shared_bytes = job_own_bytes(node->jobs, job, shared_part);

		jobs.tmpfs_bytes += shared_bytes;
		jobs.processes_bytes +=
			subtract_or_zero(job_own_anon_bytes(node->jobs, job), shared_bytes);
	}
	parts = divide_outside(outside_bytes,
			       (struct memory_kinds){ .tmpfs_bytes = memory->shmem_bytes,
						      .processes_bytes = memory->anon_bytes,
						      .hugetlb_bytes = memory->hugetlb_bytes },
			       jobs);
	json_put_u64(record, "tmpfs_bytes", parts.tmpfs_bytes);
	json_put_u64(record, "processes_bytes", parts.processes_bytes);
	json_put_u64(record, "hugetlb_bytes", parts.hugetlb_bytes);
	json_put_u64(record, "kernel_bytes", parts.kernel_bytes);
}

static json_t *leftover_records(struct call *call)
{
	const struct node_snapshot *node = call->agent->node;
	json_t *list = json_array();

	sample_leftovers(call->agent);
	for (size_t i = 0; i < node->leftover_count; i++) {
		const struct leftover *leftover = &node->leftovers[i];
		json_t *entry;

		if (!connection_may_see(call->connection, leftover->uid))
			continue;
		entry = json_add_object(list);
		json_put_u64(entry, "id", leftover->job);
		json_put_job_reference(entry, job_find_id(node->jobs, leftover->job));
		json_put_text(entry, "name", leftover->name);
		call->retry_ns = user_name_fetch(call->agent, leftover->uid) ?: call->retry_ns;
		json_put_text(entry, "user", user_name(node->user_names, leftover->uid).text);
		json_put_u64(entry, "uid", leftover->uid);
		json_put_u64(entry, "tmpfs_bytes", leftover->bytes);
		json_put_bool(entry, "estimated", leftover->estimated);
	}
	return list;
}

/* Finding the processes takes a walk of them all, so only when they crowd jobs out. */
static json_t *outside_record(struct call *call, const struct live_node *node)
{
	bool matters = node->machine_mib - node->outside_mib < node->capacity.of[RESOURCE_MEMORY];
	json_t *record = json_object();

	json_put_u64(record, "mem_bytes", node->outside_mib * MIB);
	put_kinds(record, call->agent->node, node->outside_mib * MIB);
	json_put_bool(record, "limits_jobs", matters);
	json_object_set_new(record, "processes", matters ? largest_outside(call) : json_array());
	return record;
}

static json_t *queue_records(const struct settings *settings, const struct live_node *node,
			     const struct amount *use)
{
	AUTO_FREE uint64_t *waiting = xcalloc(node->queue_count, sizeof(*waiting));
	json_t *list = json_array();

	for (size_t i = 0; i < node->job_count; i++) {
		const struct sched_job *job = &node->jobs[i];

		waiting[job->queue] += job->phase == PHASE_WAITING || job->phase == PHASE_FROZEN;
	}
	for (size_t i = 0; i < node->queue_count; i++) {
		json_t *record;

		if (settings->queues[i].removed && !waiting[i] && amount_is_zero(use[i]))
			continue;
		record = json_add_object(list);
		json_put_text(record, "name", settings->queues[i].name);
		json_object_set_new(
			record, "guarantee",
			amount_record(queue_guarantee(&node->queues[i], node->capacity)));
		json_object_set_new(record, "held", amount_record(use[i]));
		json_put_u64(record, "in_line", waiting[i]);
	}
	return list;
}

void put_queue_status(json_t *status, struct call *call)
{
	const struct settings *settings = call->agent->settings;
	AUTO_FREE struct amount *use = xcalloc(settings->queue_count, sizeof(*use));
	const struct node_snapshot *node = snapshot(call->agent);
	AUTO_ROUND struct round round = {};

	json_object_set_new(status, "leftovers", leftover_records(call));
	if (call->agent->options.observe)
		return;
	/* A round whose orders are dropped changes nothing. */
	round_run(call->agent->scheduler, node, memory_outlook(node), use, &round);
	json_object_set_new(status, "free", amount_record(round.summary.free));
	json_object_set_new(status, "outside", outside_record(call, &round.node));
	json_object_set_new(status, "queues", queue_records(settings, &round.node, use));
}
