// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The gpus request, and the GPUs in the status. See docs/reference/protocol.md. */

#include "agent/control/gpus.h"

#include <math.h>

#include "agent/api/handlers.h"

static void put_limit(json_t *record, const char *key, uint64_t mw)
{
	json_put_real(record, key, mw == NO_VALUE ? NAN : (double)mw / 1000);
}

static json_t *process_records(struct call *call, const struct gpu *gpu)
{
	const struct node_snapshot *node = call->agent->node;
	json_t *list = gpu->reading.processes_known ? json_array() : json_null();

	for (size_t i = 0; i < gpu->reading.process_count; i++) {
		const struct gpu_process *process = &gpu->reading.processes[i];
		const struct gpu_owner *owner = &gpu->owners[i];
		bool known = owner->uid != NO_VALUE;
		bool shown = connection_may_see(call->connection, known ? owner->uid : 0);
		bool named = shown &&
			(call->uid == owner->uid || connection_sees_commands(call->connection));
		json_t *entry = json_add_object(list);

		if (known && shown)
			call->retry_ns = user_name_fetch(call->agent, owner->uid) ?: call->retry_ns;
		json_put_u64(entry, "pid", named ? owner->pid : NO_VALUE);
		json_put_text(entry, "comm", named && known ? owner->comm : NULL);
		json_put_u64(entry, "uid", shown ? owner->uid : NO_VALUE);
		json_put_text(entry, "user",
			      shown && known ? user_name(node->user_names, owner->uid).text : NULL);
		json_put_u64(entry, "job", shown && owner->job ? owner->job : NO_VALUE);
		json_put_job_reference(entry, shown ? job_find_id(node->jobs, owner->job) : NULL);
		json_put_u64(entry, "memory_bytes", process->memory_bytes);
		json_put_real(entry, "utilization", process->utilization);
		json_put_bool(entry, "stray", gpu_process_is_stray(node, gpu, i));
	}
	return list;
}

static void put_holder(json_t *record, const struct call *call, const struct gpu *gpu)
{
	const struct job *job = gpu_holder(call->agent->node, gpu);
	bool shown = job && connection_may_see(call->connection, job->uid);

	json_put_u64(record, "job", shown ? job->id : NO_VALUE);
	json_put_job_reference(record, shown ? job : NULL);
	json_put_text(record, "user",
		      shown && !job->owner_unknown ? owner_name(call->agent->node, job).text :
						     NULL);
}

json_t *gpu_records(struct call *call, bool with_processes)
{
	const struct node_snapshot *node = snapshot(call->agent);
	struct gpu_claims claims = gpu_claims(node);
	json_t *list = json_array();

	for_each_gpu(gpu, node) {
		const struct gpu_reading *reading = &gpu->reading;
		json_t *record = json_add_object(list);

		json_put_u64(record, "index", reading->index);
		json_put_text(record, "uuid", reading->uuid);
		json_put_text(record, "name", reading->name);
		json_put_text(record, "vendor", gpu_vendor_names[reading->vendor]);
		json_put_u64(record, "memory_bytes", reading->memory_bytes);
		json_put_u64(record, "memory_total_bytes", reading->memory_total_bytes);
		json_put_real(record, "utilization", reading->utilization);
		json_put_real(record, "watts", reading->watts);
		put_holder(record, call, gpu);
		json_put_text(record, "pci", reading->pci);
		json_put_text(record, "cpus", reading->cpus);
		json_put_text(record, "state", gpu_state_name(node, claims, gpu));
		json_put_text(record, "note", gpu_note(&node->gpus, gpu));
		json_put_bool(record, "mig", reading->mig);
		json_put_real(record, "energy_joules", gpu->total_joules);
		put_limit(record, "limit_watts", reading->limit_mw);
		put_limit(record, "least_limit_watts", reading->least_limit_mw);
		put_limit(record, "most_limit_watts", reading->most_limit_mw);
		if (with_processes)
			json_object_set_new(record, "processes", process_records(call, gpu));
	}
	return list;
}

int handle_gpus(struct call *call)
{
	const struct gpu_table *table = &call->agent->node->gpus;

	/* An empty list would say that the node has none. */
	if (table->vendors && table->count == 0 && (table->trouble || table->reports == 0))
		return error_set(&call->error, -EIO, "the GPUs cannot be read: %s",
				 table->trouble ?: "their driver has not answered yet");
	call->result = gpu_records(call, true);
	return 0;
}
