// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/api/handlers.h"
#include "agent/report/hook.h"
#include "agent/report/node_status.h"
#include "agent/report/recording.h"
#include "agent/sources/login_status.h"
#include "agent/sources/slurm.h"
#include "history/event_log.h"
#include "version.h"

/* Each costs the event loop a write for every event. */
#define FOLLOWERS_PER_PERSON 64

static void put_cpus(json_t *status, struct agent *agent)
{
	AUTO_FREE uint64_t *khz = cpu_frequencies(snapshot(agent));
	json_t *cpus = json_array();
	double sum = 0;

	for_each_cpu(cpu, &agent->node->online) {
		json_t *entry;

		if (cpu >= agent->node->cpu_count)
			break;
		entry = json_add_object(cpus);
		json_put_u64(entry, "cpu", cpu);
		json_put_real(entry, "load", agent->node->cpu_loads[cpu].load);
		json_put_real(entry, "nice", agent->node->cpu_loads[cpu].nice);
		json_put_u64(entry, "khz", khz[cpu]);
		sum += agent->node->cpu_loads[cpu].load;
	}
	json_put_real(status, "load",
		      json_array_size(cpus) ? sum / (double)json_array_size(cpus) : NAN);
	json_object_set_new(status, "cpus", cpus);
}

static json_t *health_status(struct agent *agent)
{
	json_t *object = json_object();
	struct probes_health health;

	host.probes->read_health(agent->probes, &health);
	json_put_u64(object, "tasks_tracked", health.tasks_tracked);
	json_put_u64(object, "tasks_capacity", health.tasks_capacity);
	json_put_u64(object, "failed_inserts", health.failed_inserts);
	json_put_u64(object, "lost_events", health.lost_events);
	return object;
}

int handle_status(struct call *call)
{
	struct agent *agent = call->agent;
	AUTO_FREE char *hash = xasprintf("%016" PRIx64, agent->settings->hash);
	json_t *status = call->result = json_object();

	sample_memory(agent);
	frequency_follow_cpus(agent, false);
	call->retry_ns = sample_all_frequencies(agent, call->connection->asked_ns);
	if (call->retry_ns && !call->connection->was_parked)
		return 0;
	json_put_text(status, "node", agent->node->name);
	json_put_text(status, "version", BALLAST_VERSION);
	json_put_int(status, "pid", getpid());
	json_put_time(status, "start_time", agent->node->start_time_ns);
	json_put_text(status, "mode", agent->options.observe ? "observe" : "enforce");
	json_put_text(status, "cgroup", cgroup_mode_name(agent->node->cgroup_mode));
	json_put_bool(status, "systemd", agent->node->under_systemd);
	json_put_text(status, "config_hash", hash);
	json_object_set_new(status, "jobs", job_counts(agent));
	json_object_set_new(status, "memory", memory_status(agent));
	put_cpus(status, agent);
	json_object_set_new(status, "power", power_summary(agent));
	json_object_set_new(status, "gpus", gpu_records(call, false));
	put_queue_status(status, call);
	json_object_set_new(status, "guard", guard_status(call));
	json_object_set_new(status, "health", health_status(agent));
	json_object_set_new(status, "history", history_status(agent->history));
	json_object_set_new(status, "recording", recording_status(agent));
	json_object_set_new(status, "logins",
			    logins_status(agent, call->sees_all ? NO_VALUE : call->uid));
	json_object_set_new(status, "hook", hook_status(agent));
	json_object_set_new(status, "slurm_controller", slurm_controller_status(agent));
	json_put_bool(status, "private_data", agent->settings->private_data);
	json_object_set_new(status, "warnings", warning_list(agent));
	return 0;
}

static int compare_ids(const void *a, const void *b)
{
	uint64_t first = (*(struct job *const *)a)->id, second = (*(struct job *const *)b)->id;

	return COMPARE(first, second);
}

static bool is_listed(const struct call *call, const struct job *job)
{
	const char *source = json_get_text(call->request, "source");

	return connection_may_see(call->connection, job->uid) &&
		(!source || streq(source, job->source->name));
}

static json_t *listed_record(struct agent *agent, const struct job *job)
{
	if (job->batch.array_job_id == job->id)
		return submission_record(agent, submission_find(agent->jobs, job->id), job->id);
	return record_of(agent, &job->group);
}

int handle_jobs(struct call *call)
{
	bool all = json_get_bool(call->request, "all");
	AUTO_FREE struct job **jobs = NULL;
	size_t count = 0;

	sample_jobs(call->agent);
	for_each_known_job(job, call->agent->jobs)
		if ((all || !group_is_over(&job->group)) && !job_is_offer(job) &&
		    is_listed(call, job))
			ARRAY_APPEND(jobs, count, job);
	for_each_submission(submission, call->agent->jobs)
		if (submission->accepted && submission_is_array(submission) &&
		    submission->marks.waiting && is_listed(call, submission->model))
			ARRAY_APPEND(jobs, count, submission->model);
	if (jobs)
		qsort(jobs, count, sizeof(struct job *), compare_ids);

	/* One record at a time: as a tree, a thousand of them would take megabytes. */
	connection_print(call->connection, "{\"result\":[");
	for (size_t i = 0; i < count; i++) {
		AUTO_JSON json_t *record =
			connection_filter(call->connection, listed_record(call->agent, jobs[i]));
		AUTO_FREE char *line = json_line(record);

		line[strlen(line) - 1] = i + 1 < count ? ',' : '\0';
		connection_print(call->connection, line);
	}
	connection_print(call->connection, "]}\n");
	return CALL_ANSWERED;
}

int handle_cpus(struct call *call)
{
	struct agent *agent = call->agent;
	struct probes *probes = agent->probes;
	AUTO_FREE struct cpu_time *times = xcalloc(agent->node->cpu_count, sizeof(*times));
	json_t *cpus = json_array();

	call->result = json_pack("{s:o}", "cpus", cpus);
	json_put_u64(call->result, "since_ns", host.probes->started_ns(probes));
	json_put_u64(call->result, "time_ns", monotonic_ns());
	frequency_follow_cpus(agent, false);
	host.probes->read_cpus(probes, times);
	for_each_cpu(cpu, &agent->node->online) {
		if (cpu >= agent->node->cpu_count)
			break;
		while (json_array_size(cpus) < cpu)
			json_array_append_new(cpus, json_null());
		json_array_append_new(cpus,
				      json_pack("{s:I, s:I}", "busy_ns",
						(json_int_t)times[cpu].busy_ns, "nice_ns",
						(json_int_t)times[cpu].nice_ns));
	}
	return 0;
}

static void send_event(struct connection *connection, uint64_t uid, const char *line)
{
	AUTO_FREE char *message = xasprintf("{\"event\":%.*s}\n", (int)strlen(line) - 1, line);

	if (uid == NO_VALUE || connection_may_see(connection, uid))
		connection_print(connection, message);
}

void publish_event(struct agent *agent, uint64_t uid, const char *line)
{
	hook_send(agent, line);
	for_each_listener(connection, agent)
		if (connection->follows_events)
			send_event(connection, uid, line);
}

static bool is_following(const struct connection *connection)
{
	return connection->follows_events;
}

int handle_events(struct call *call)
{
	const struct kept_event *event;

	if (json_get_bool(call->request, "follow") && !call->connection->follows_events &&
	    connections_counted(call->connection, is_following) >= FOLLOWERS_PER_PERSON)
		return error_set(&call->error, -EBUSY,
				 "you follow the events on %d connections, which is the limit; "
				 "close some",
				 FOLLOWERS_PER_PERSON);
	for (size_t i = 0; (event = event_log_at(call->agent->events, i)); i++)
		send_event(call->connection, event->uid, event->line);
	call->connection->follows_events = json_get_bool(call->request, "follow");
	return 0;
}

int handle_totals(struct call *call)
{
	call->result = totals_record(call->agent, call->sees_all ? NO_VALUE : call->uid);
	return 0;
}
