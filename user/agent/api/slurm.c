// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's side of spank_ballast.so. */

#include "agent/sources/slurm.h"
#include "agent/api/handlers.h"

#define NAME_LIMIT_BYTES 256
#define STEP_SETUP_NS (5 * NS_PER_SEC)

static struct group *live_step_named(struct job *job, const char *name)
{
	for_each_step(step, job)
		if (slurm_group_is_live(&step->group) && streq(step->group.name, name))
			return &step->group;
	return NULL;
}

/* SPANK calls each component of a step by the step's number alone: 0 for 0+1. */
static struct group *live_component(struct job *job, const char *name, const char *callers_cgroup)
{
	for_each_step(step, job) {
		const char *rest = skip_prefix(step->group.name, name);
		AUTO_FREE char *directory = NULL;

		if (!slurm_group_is_live(&step->group) || !rest || *rest != '+')
			continue;
		directory = xasprintf("%s/step_%s", job->group.cgroup, step->group.name);
		if (cgroup_is_within(callers_cgroup, directory))
			return &step->group;
	}
	return NULL;
}

/* By the caller's cgroup, since a path need not hold the id, and slurmds may share a node. */
static struct group *callers_step(const struct call *call, const char *name)
{
	AUTO_FREE char *cgroup = NULL;

	if (cgroup_of_process(call->connection->pid, "memory", &cgroup) < 0)
		return NULL;
	for_each_job(job, call->agent)
		if (slurm_group_is_live(&job->group) && cgroup_is_within(cgroup, job->group.cgroup))
			return live_step_named(job, name) ?: live_component(job, name, cgroup);
	return NULL;
}

static int find_step(struct call *call, struct group **ret, uint64_t *ret_job_id)
{
	uint64_t id = NO_VALUE;
	const char *name = NULL;
	int r = call_amount(call, "job_id", UINT32_MAX, &id) ?:
		call_text(call, "step", NAME_LIMIT_BYTES, &name);

	if (r < 0)
		return r;
	if (id == NO_VALUE || !name)
		return error_set(&call->error, -EINVAL, "the request needs job_id and step");
	*ret_job_id = id;
	*ret = callers_step(call, name);
	for_each_job(job, call->agent)
		if (!*ret && slurm_group_is_live(&job->group) && slurm_facts(job)->job_id == id)
			*ret = live_step_named(job, name);
	if (!*ret)
		return error_set(&call->error, -ENOENT,
				 "step %s has no cgroup here; set ProctrackType=proctrack/cgroup",
				 slurm_label(id, NO_VALUE, NO_VALUE, name).text);
	return 0;
}

struct allocation {
	uint64_t uid, nodes;
	uint64_t job_mem_bytes, step_mem_bytes, job_cpus, step_cpus; /* 0: none */
	uint64_t array_job_id, array_task_id, het_job_id, restart_count; /* NO_VALUE: not told */
	const char *partition, *qos, *account, *cluster;
	bool sets_frequency;
};

static int read_allocation(struct call *call, struct allocation *ret)
{
	*ret = (struct allocation){ .uid = NO_VALUE,
				    .array_job_id = NO_VALUE,
				    .array_task_id = NO_VALUE,
				    .het_job_id = NO_VALUE,
				    .restart_count = NO_VALUE,
				    .sets_frequency =
					    json_get_bool(call->request, "sets_frequency") };
	return call_amount(call, "uid", UINT32_MAX, &ret->uid)				    ?:
		call_amount(call, "nodes", UINT32_MAX, &ret->nodes)			    ?:
		call_amount(call, "job_mem_bytes", SIZE_LIMIT_BYTES, &ret->job_mem_bytes)   ?:
		call_amount(call, "step_mem_bytes", SIZE_LIMIT_BYTES, &ret->step_mem_bytes) ?:
		call_amount(call, "job_cpus", UINT16_MAX, &ret->job_cpus)		    ?:
		call_amount(call, "step_cpus", UINT16_MAX, &ret->step_cpus)		    ?:
		call_amount(call, "array_job_id", UINT32_MAX, &ret->array_job_id)	    ?:
		call_amount(call, "array_task_id", UINT32_MAX, &ret->array_task_id)	    ?:
		call_amount(call, "het_job_id", UINT32_MAX, &ret->het_job_id)		    ?:
		call_amount(call, "restart_count", UINT32_MAX, &ret->restart_count)	    ?:
		call_text(call, "account", NAME_LIMIT_BYTES, &ret->account)		    ?:
		call_text(call, "cluster", NAME_LIMIT_BYTES, &ret->cluster)		    ?:
		call_text(call, "partition", NAME_LIMIT_BYTES, &ret->partition)		    ?:
		call_text(call, "qos", NAME_LIMIT_BYTES, &ret->qos);
}

static void keep_number(uint64_t *field, uint64_t number)
{
	if (number != NO_VALUE)
		*field = number;
}

/* What the controller has said is newer than the prolog's word. */
static void take_description(struct slurm_facts *slurm, const struct allocation *given)
{
	if (slurm->is_told && slurm->partition)
		return;
	keep_number(&slurm->array_job_id, given->array_job_id);
	keep_number(&slurm->array_task_id, given->array_task_id);
	keep_number(&slurm->het_job_id, given->het_job_id);
	keep_number(&slurm->restart_count, given->restart_count);
	if (slurm->het_job_id == slurm->job_id)
		slurm->het_job_offset = 0;
	slurm_keep_text(&slurm->partition, given->partition);
	slurm_keep_text(&slurm->qos, given->qos);
	slurm_keep_text(&slurm->account, given->account);
	slurm_keep_text(&slurm->cluster, given->cluster);
}

static void check_qos(struct agent *agent, const struct slurm_facts *slurm)
{
	if (slurm->qos)
		agent_clear_warning(agent, SLURM_QOS_TOPIC);
	else if (agent->settings->qos_count && !agent->settings->slurm.ask_controller)
		agent_warn(agent, SLURM_QOS_TOPIC,
			   "[qos] sections have no effect, since this Slurm does not tell a node a "
			   "job's QOS; set AskController=yes under [slurm]");
}

static void allocate(struct agent *agent, struct group *group, uint64_t mem_bytes, double cpus)
{
	/* First, so that the request that Slurm's ceilings suggest gives way to the exact one. */
	limits_follow_manager(agent, group);
	group->request.mem_bytes = mem_bytes;
	group->request.cpus = cpus;
}

int handle_slurm_start(struct call *call)
{
	struct allocation given;
	struct group *step = NULL;
	struct job *job;
	uint64_t id = 0;
	int r = read_allocation(call, &given) ?: find_step(call, &step, &id);

	if (r != 0)
		return r;
	job = step->job;
	if (given.uid != NO_VALUE) {
		job->uid = given.uid;
		job->owner_unknown = false;
		user_name_fetch(call->agent, job->uid);
	}
	slurm_facts(job)->job_id = id;
	slurm_facts(job)->sets_frequency |= given.sets_frequency;
	take_description(slurm_facts(job), &given);
	check_qos(call->agent, slurm_facts(job));
	if (given.nodes > slurm_facts(job)->nodes) {
		slurm_facts(job)->nodes = given.nodes;
		slurm_facts(job)->inquiry.due_ns = 0; /* it depends on how many will ask */
	}
	slurm_job_update(call->agent, job);
	slurm_controller_wake(call->agent);
	allocate(call->agent, &job->group, given.job_mem_bytes,
		 fmax(job->group.request.cpus, (double)given.job_cpus));
	allocate(call->agent, step, given.step_mem_bytes, (double)given.step_cpus);
	limits_refresh(call->agent, job);
	frequency_cpus_changed(call->agent);
	scheduler_wake(call->agent);

	/* The step's tasks start on the reply, so it waits for the ceilings. */
	connection_await(call->connection, step);
	job_wake(job);
	return CALL_ANSWERED;
}

static char *summarise(struct agent *agent, struct group *group)
{
	const struct usage *usage = &group->usage;
	const struct job *job = group->job;
	uint64_t elapsed_ns = group_elapsed_ns(group, monotonic_ns());
	double joules = energy_so_far(agent->power, agent->node, job);
	double available_ns = group->request.cpus * (double)elapsed_ns;
	AUTO_FREE char *efficiency = available_ns > 0 ?
		xasprintf(", efficiency %.0f%% of %g CPU%s",
			  100 * (double)usage->cpu_ns / available_ns, group->request.cpus,
			  group->request.cpus == 1 ? "" : "s") :
		NULL;
	AUTO_FREE char *huge = known_bytes(usage->hugetlb_peak_bytes) ?
		xasprintf(", and %s of huge pages", format_size(usage->hugetlb_peak_bytes).text) :
		NULL;
	AUTO_FREE char *advice =
		usage_has_oom(usage) ? advise_after_oom(snapshot(agent), group) : NULL;
	AUTO_FREE char *gpus = gpu_summary(job), *slowed = slowdown_summary(agent, group);

	return xasprintf(
		"%s %s on %s: peak memory %s (%s with cache)%s%s%s; CPU time %s "
		"in %s%s; energy %s%s%s%s%s%s%s",
		group->step == WHOLE_JOB ? "job" : "step", group_reference(group).text,
		agent->node->name, format_size(usage->anon_peak_bytes).text,
		format_size(usage->memory_peak_bytes).text, group->request.mem_bytes ? " of " : "",
		group->request.mem_bytes ? format_size(group->request.mem_bytes).text : "",
		huge ?: "", format_duration(usage->cpu_ns).text, format_duration(elapsed_ns).text,
		efficiency ?: "", isnan(joules) ? "not measured" : format_joules(joules).text,
		isnan(joules) || group->step == WHOLE_JOB ? "" : " for the job",
		usage->incomplete ? "; some use was not measured" : "", gpus ?: "", slowed ?: "",
		advice ? "; it ran out of memory: " : "", advice ?: "");
}

int handle_slurm_end(struct call *call)
{
	uint64_t status = NO_VALUE, id = 0;
	AUTO_FREE char *summary = NULL;
	struct group *step = NULL, *batch;
	int r = call_amount(call, "status", UINT16_MAX, &status) ?: find_step(call, &step, &id);

	if (r != 0)
		return r;
	step->reported_status = status;
	job_mark_unsaved(step->job);
	batch = live_step_named(step->job, "batch");
	/* A script speaks for the whole job, and with none, each step does in turn. */
	if (batch ? step == batch : !streq(step->name, "extern")) {
		step->job->group.reported_status = status;
		sample_job(call->agent, step->job);
		summary = summarise(call->agent, batch ? &step->job->group : step);
	}
	call->result = json_object();
	json_put_text(call->result, "summary", summary);
	return 0;
}

int handle_slurm_frequency(struct call *call)
{
	call->agent->frequency->hands_off_until_ns = monotonic_ns() + STEP_SETUP_NS;
	frequency_cpus_changed(call->agent);
	return 0;
}
