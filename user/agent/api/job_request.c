// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/api/handlers.h"

#include "config/queues.h"
#include "protocol.h"

#define CPU_FREQ_LIMIT_BYTES 128

/* The groups come from the socket, so no directory server is asked. */
int check_queue_member(struct call *call, const struct queue_settings *queue)
{
	int fd = call->connection->fd;
	struct ucred peer = { .gid = (gid_t)-1 };
	AUTO_FREE gid_t *groups = NULL;
	size_t count;

	if (!queue->restricted)
		return 0;
	host.sockets->peer(fd, &peer);
	count = host.sockets->peer_groups(fd, &groups);
	if (queue_admits(queue, call->uid, &peer.gid, 1) ||
	    queue_admits(queue, call->uid, groups, count))
		return 0;
	return error_set(&call->error, -EPERM,
			 "queue %s is only for %.200s (Users); choose another with --queue",
			 queue->name, queue->users);
}

static int job_request_read(struct call *call, struct job_request *asked)
{
	struct request *request = &asked->request;
	const char *given_name = NULL;
	int r = call_amount(call, "mem_bytes", SIZE_LIMIT_BYTES, &request->mem_bytes) ?:
		call_number(call, "cpus", 0, CPUS_LIMIT, &request->cpus)	      ?:
		call_amount(call, "time_ns", DURATION_LIMIT_NS, &request->time_ns)    ?:
		call_text(call, "cpu_freq", CPU_FREQ_LIMIT_BYTES, (const char **)&request->cpu_freq) ?:
		call_amount(call, "tasks_max", TASKS_LIMIT, &request->tasks_max)		  ?:
		call_amount(call, "gpus", GPUS_LIMIT, &request->gpus)				  ?:
		call_integer(call, "priority", -PRIORITY_LIMIT, PRIORITY_LIMIT, &asked->priority) ?:
		call_text(call, "name", JOB_NAME_LIMIT_BYTES, &given_name);

	if (r < 0)
		return r;
	if (given_name && job_name_check(given_name, &call->error) < 0)
		return -EINVAL;
	asked->name = given_name ?: asked->name;
	request->mem_bytes = round_up_to_mib(request->mem_bytes) * MIB;
	if (json_is_boolean(json_object_get(call->request, "pin")))
		request->pin = json_get_bool(call->request, "pin");
	if (request->time_ns == 0)
		request->time_ns = NO_VALUE;
	return 0;
}

static int job_request_check(struct call *call, const struct job_request *asked,
			     const struct queue_settings *queue)
{
	const struct request *request = &asked->request;
	const struct memory_rules *rules = &call->agent->settings->memory;

	if (request->mem_bytes && (rules->constrain_ram || rules->constrain_swap) &&
	    !call->agent->node->has_memory_controller)
		return error_set(&call->error, -EOPNOTSUPP,
				 "--mem cannot be enforced: this node lacks the memory controller; "
				 "see ballast doctor");
	if (request->cpus > 0 && !call->agent->node->has_cpu_controller)
		return error_set(&call->error, -EOPNOTSUPP,
				 "--cpus cannot be enforced: this node lacks the cpu controller; "
				 "see ballast doctor");
	if (request->tasks_max && !call->agent->node->has_pids_controller)
		return error_set(&call->error, -EOPNOTSUPP,
				 "--tasks-max cannot be enforced: this node lacks the pids "
				 "controller; boot without cgroup_disable=pids");
	if (request->pin && request->cpus == 0)
		return error_set(&call->error, -EINVAL,
				 "--pin needs --cpus N, to say how many CPUs the job is to have");
	if (call->uid == 0)
		return 0;
	if (asked->priority > queue->max_user_priority &&
	    json_object_get(call->request, "priority"))
		return error_set(
			&call->error, -EPERM,
			"priority %" PRId64
			" is above the most that users may ask for in queue %s, which is %" PRId64
			" (MaxUserPriority)",
			asked->priority, queue->name, queue->max_user_priority);
	if (request->time_ns > queue->max_time_ns && json_object_get(call->request, "time_ns"))
		return error_set(&call->error, -EPERM,
				 "queue %s allows at most --time %s (MaxTime)", queue->name,
				 format_duration(queue->max_time_ns).text);
	return 0;
}

int job_request_take(struct call *call, const struct queue_settings *queue, bool needs_memory,
		     struct job_request *asked)
{
	int r = job_request_read(call, asked);

	if (needs_memory && !asked->request.mem_bytes)
		asked->request.mem_bytes = round_up_to_mib(queue->default_mem_bytes) * MIB;
	sample_memory(call->agent);
	if (asked->request.cpus > 0 || asked->request.tasks_max)
		sample_controllers(call->agent);
	return r ?: job_request_check(call, asked, queue);
}
