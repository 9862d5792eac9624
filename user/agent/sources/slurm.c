// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/sources/slurm.h"

#include <signal.h>

#include "agent/core/work.h"
#include "base/file.h"
#include "base/process.h"
#include "base/units.h"
#include "measure/cgroup_list.h"
#include "measure/slurm_owner.h"
#include "measure/slurm_path.h"

#define SETUP_NS (2 * NS_PER_SEC)
#define HOLDS_BY_PEOPLE (HOLD_OWNER | HOLD_ADMINISTRATOR)

struct source_state {
	struct agent *agent;
	struct work *gpu_work; /* reads jobs' GPUs */
};

static struct group *slurm_group_at(struct agent *agent, const char *cgroup)
{
	for_each_job(job, agent) {
		if (!slurm_group_is_live(&job->group) ||
		    !cgroup_is_within(cgroup, job->group.cgroup))
			continue;
		if (streq(cgroup, job->group.cgroup))
			return &job->group;
		for_each_step(step, job)
			if (slurm_group_is_live(&step->group) && streq(cgroup, step->group.cgroup))
				return &step->group;
	}
	return NULL;
}

/* Slurm narrows the cpuset after it has made the cgroup, if at all. */
static void read_cpus(struct job *job)
{
	AUTO_FREE char *cpus = NULL;

	if (attribute_read(job->group.cgroup, "cpuset.cpus.effective", &cpus) == 0)
		REPLACE_PTR(job->managers_cpus, TAKE_PTR(cpus));
}

static int add_job(struct agent *agent, const char *cgroup, const struct slurm_path *path,
		   struct error *error)
{
	bool owner_unknown = path->uid == NO_VALUE;
	struct job *job = NULL;
	int r = job_from_cgroup(agent, &slurm_source, cgroup, owner_unknown ? 0 : path->uid, false,
				&job, error);

	if (r != 0)
		return r;
	job->queue = xstrdup(DEFAULT_QUEUE);
	job->owner_unknown = owner_unknown;
	job->next_step = 1;
	slurm_facts(job)->job_id = path->job_id;
	slurm_facts(job)->is_v1 = path->is_v1;
	slurm_facts(job)->inode = cgroup_inode(cgroup);
	slurm_job_update(agent, job);
	read_cpus(job);
	event_record(agent, (struct event){ .type = "start", .group = &job->group },
		     "%s is found in %s", group_label(&job->group).text, cgroup);
	agent->notify->cpus_changed(agent);
	slurm_controller_wake(agent);
	return 0;
}

/* Learns what neither the path nor the plugin has told. */
static void identify(struct agent *agent, struct group *step, bool has_ended)
{
	struct job *job = step->job;
	uint64_t *id = &slurm_facts(job)->job_id, uid = NO_VALUE;

	if (!job->owner_unknown && *id != NO_VALUE)
		return;
	if (job->owner_unknown)
		uid = has_ended ? slurm_read_past_owner(agent->probes, group_id(step), step->name) :
				  slurm_read_live_owner(step->cgroup, step->name);
	/* Root may only be setting the task up. */
	if (uid != NO_VALUE &&
	    (uid != 0 || has_ended || group_elapsed_ns(step, monotonic_ns()) >= SETUP_NS)) {
		job->uid = uid;
		job->owner_unknown = false;
		job_mark_unsaved(job);
		user_name_fetch(agent, uid);
	}
	if (*id == NO_VALUE && (*id = slurm_read_job_id(step->cgroup)) != NO_VALUE) {
		slurm_job_update(agent, job);
		slurm_controller_wake(agent);
	}
}

static int add_step(struct agent *agent, struct job *job, const char *cgroup, const char *name,
		    struct error *error)
{
	struct step *step = NULL;
	int r = step_from_cgroup(agent, job, cgroup, name, &step, error);

	if (step)
		identify(agent, &step->group, false);
	return r;
}

/* On v1 a job is in several hierarchies. Memory's tells the most, if Slurm uses it. */
static bool has_sibling_in_memory(const char *cgroup)
{
	const char *rest = skip_prefix(cgroup, CGROUP_ROOT "/freezer/");
	AUTO_FREE char *sibling =
		rest ? xasprintf(CGROUP_ROOT "/memory/%.*s", (int)strcspn(rest, "/"), rest) : NULL;

	return sibling && path_exists(sibling);
}

static int on_found(struct agent *agent, void *state, const char *cgroup, struct error *error)
{
	struct slurm_path path = slurm_path_parse(cgroup + strlen(CGROUP_ROOT));
	bool has_more = path.place == SLURM_ABOVE || path.place == SLURM_JOB;
	AUTO_FREE char *job_cgroup = NULL;
	struct group *whole;

	if (path.place == SLURM_ELSEWHERE || has_sibling_in_memory(cgroup))
		return 0;
	if (path.place == SLURM_ABOVE || slurm_group_at(agent, cgroup))
		return has_more;
	if (path.place == SLURM_JOB)
		return add_job(agent, cgroup, &path, error) ?: 1;
	job_cgroup = xasprintf("%.*s", (int)(strlen(CGROUP_ROOT) + path.job_length), cgroup);
	whole = slurm_group_at(agent, job_cgroup);
	return whole ? add_step(agent, whole->job, cgroup, path.step, error) : 0;
}

static bool is_gone(const struct group *group, const char *top)
{
	return slurm_group_is_live(group) &&
		(top ? cgroup_is_within(group->cgroup, top) : !path_exists(group->cgroup));
}

static void on_gone(struct agent *agent, void *state, const char *cgroup)
{
	for_each_job(job, agent) {
		for_each_step(step, job) {
			if (is_gone(&step->group, cgroup)) {
				identify(agent, &step->group, true);
				group_clear_out(agent, &step->group, 0);
			}
		}
		if (is_gone(&job->group, cgroup))
			group_clear_out(agent, &job->group, 0);
	}
}

/* A frozen process dies of a signal, but cannot handle one: that stays pending, which shows. */
static bool is_told_to_end(struct job *job)
{
	for_each_step(step, job) {
		AUTO_FREE pid_t *pids = NULL;
		size_t count = slurm_group_is_live(&step->group) &&
				(job->group.holds | step->group.holds) ?
			cgroup_list_processes(step->group.cgroup, &pids) :
			0;

		for (size_t i = 0; i < count; i++)
			if (process_has_pending(pids[i], SIGTERM))
				return true;
	}
	return false;
}

/*
 * Lets the job handle its SIGTERM. Its owner can send one too, so this happens once, and holds
 * come back if the job outlives it. SIGKILL needs no thaw.
 */
static void spare(struct agent *agent, struct job *job, uint64_t now)
{
	uint64_t wait_ns = agent->settings->slurm.kill_wait_ns;
	AUTO_FREE char *why = xasprintf("it has been told to end, and has %s to do so",
					format_duration(wait_ns).text);

	slurm_facts(job)->spared_until_ns = now + wait_ns;
	slurm_facts(job)->spared_holds = job->group.holds & HOLDS_BY_PEOPLE;
	for_each_group(group, job)
		group_release(agent, group, group->holds, why);
}

static void follow_holds(struct agent *agent, struct job *job, uint64_t now)
{
	struct slurm_facts *slurm = slurm_facts(job);

	if (!slurm->spared_until_ns && is_told_to_end(job))
		spare(agent, job, now);
	if (slurm->spared_until_ns)
		job_update_permissions(agent, job);
	if (slurm->spared_holds && now >= slurm->spared_until_ns) {
		group_hold(agent, &job->group, slurm->spared_holds,
			   "it outlived a SIGTERM; until ballast resume %s",
			   group_reference(&job->group).text);
		slurm->spared_holds = 0;
	}
}

static void on_tick(struct agent *agent, void *state)
{
	for_each_busy_job(job, agent) {
		if (!slurm_group_is_live(&job->group))
			continue;
		read_cpus(job);
		follow_holds(agent, job, agent->node->tick_ns);
		for_each_group(group, job) {
			if (group->step != WHOLE_JOB && group_is_live(group))
				identify(agent, group, false);
			if (!write_watch_is_on(&group->limits.watch) && group_is_live(group))
				limits_follow_manager(agent, group);
		}
	}
	slurm_follow_gpus(agent, &slurm_source, &((struct source_state *)state)->gpu_work);
}

/* A requeued job gets its old path again. The run before is then as if its cgroup had only gone. */
static bool on_adopt(struct agent *agent, struct job *job)
{
	uint64_t inode = group_is_active(&job->group) ? cgroup_inode(job->group.cgroup) : 0;

	if (!inode || !slurm_facts(job)->inode || inode == slurm_facts(job)->inode)
		return false;
	for_each_group(group, job)
		if (group_is_active(group))
			REPLACE_PTR(group->cgroup, xasprintf("%s (deleted)", group->cgroup));
	return false;
}

static void on_ended(struct agent *agent, struct group *group)
{
	slurm_note_unknown_end(group);
	if (group->step == WHOLE_JOB)
		slurm_controller_job_ended(agent, group->job);
}

static int open_source(struct agent *agent, void **ret_state, struct error *error)
{
	struct source_state *state = *ret_state = xcalloc(1, sizeof(*state));

	state->agent = agent;
	return 0;
}

static void close_source(void *data)
{
	AUTO_FREE struct source_state *state = data;

	work_abandon(&state->gpu_work);
	slurm_controller_close(state->agent);
}

static void on_reload(struct agent *agent, void *state)
{
	for_each_job(job, agent)
		if (slurm_group_is_live(&job->group))
			slurm_job_update(agent, job);
	agent_clear_warning(agent, SLURM_QOS_TOPIC);
	slurm_controller_reload(agent);
}

static const char *objection(struct agent *agent, const struct job *job, enum control control)
{
	const struct slurm_facts *slurm = slurm_facts(job);

	/* An observer works out frequencies, but must show no ceiling or hold of its own. */
	if (agent->options.observe && control != CONTROL_FREQUENCY)
		return "is only observed";
	if (control == CONTROL_REQUEST || control == CONTROL_END)
		return "is Slurm's; use scontrol or scancel";
	if (!(agent->settings->slurm.enforce & control))
		return "is Slurm's, and Enforce= under [slurm] does not allow that";
	if (control == CONTROL_FREQUENCY)
		return slurm->sets_frequency ? "has its frequency set by slurmstepd" : NULL;
	if (control == CONTROL_MEMORY)
		return cgroup_is_within(job->group.cgroup ?: "", cgroup_top()) ?
			NULL :
			"has no memory cgroup";
	if (slurm->is_v1)
		return "is Slurm's on cgroup v1, where slurmstepd shares its cgroups";
	if (slurm->spared_until_ns && monotonic_ns() < slurm->spared_until_ns)
		return "has been told to end, and is left to do so";
	if (control == CONTROL_SUSPEND && slurm->nodes > 1)
		return "spans several nodes, and one part cannot stop alone; use scontrol suspend";
	if (control == CONTROL_SUSPEND && slurm->het_job_id != NO_VALUE)
		return "is one component of a heterogeneous job, and cannot stop alone; use "
		       "scontrol suspend";
	if (control == CONTROL_SUSPEND && slurm->nodes == 0)
		return "may span several nodes; AskController=yes tells, or spank_ballast.so "
		       "for the jobs that start with it";
	return NULL;
}

static struct label reference(const struct group *group)
{
	const struct slurm_facts *slurm = slurm_facts(group->job);
	const char *step = group->step == WHOLE_JOB ? NULL : group->name;
	struct label label;

	/* From 26.05 its cgroup is there a moment before its id can be read. */
	if (slurm->job_id == NO_VALUE)
		snprintf(label.text, sizeof(label.text), "%.64s%s%.32s", group->job->group.name,
			 step ? "." : "", step ?: "");
	else
		snprintf(label.text, sizeof(label.text), "%s",
			 slurm_label(slurm->job_id, slurm->array_job_id, slurm->array_task_id, step)
				 .text);
	return label;
}

static const char *title(const struct job *job)
{
	return slurm_facts(job)->job_name;
}

#define FACT(member) IN_SOURCE_DATA, .offset = offsetof(struct slurm_facts, member)

static const struct field fields[] = {
	{ "slurm_job_id", "slurm_job_id", FIELD_AMOUNT, FACT(job_id) },
	{ "slurm_partition", "slurm_partition", FIELD_TEXT, FACT(partition) },
	{ "slurm_qos", "slurm_qos", FIELD_TEXT, FACT(qos) },
	{ "slurm_account", "slurm_account", FIELD_TEXT, FACT(account) },
	{ "slurm_job_name", "slurm_job_name", FIELD_TEXT, FACT(job_name) },
	{ "slurm_array_job_id", "slurm_array_job_id", FIELD_AMOUNT, FACT(array_job_id) },
	{ "slurm_array_task_id", "slurm_array_task_id", FIELD_AMOUNT, FACT(array_task_id) },
	{ "slurm_het_job_id", "slurm_het_job_id", FIELD_AMOUNT, FACT(het_job_id) },
	{ "slurm_het_job_offset", "slurm_het_job_offset", FIELD_AMOUNT, FACT(het_job_offset) },
	{ "slurm_restart_count", "slurm_restart_count", FIELD_AMOUNT, FACT(restart_count) },
	{ "slurm_cluster", "slurm_cluster", FIELD_TEXT, FACT(cluster) },
	{ "slurm_state", "slurm_state", FIELD_TEXT, FACT(state) },
	{ NULL, "slurm_step_id", FIELD_TEXT, IN_STEP, .offset = offsetof(struct group, name) },
	{ "slurm_inode", NULL, FIELD_AMOUNT, FACT(inode) },
	{ "slurm_is_told", NULL, FIELD_FLAG, FACT(is_told) },
	{ "slurm_awaits_state", NULL, FIELD_FLAG, IN_JOB,
	  .offset = offsetof(struct job, awaits_final_state) },
	{ "slurm_nodes", NULL, FIELD_AMOUNT, FACT(nodes) },
	{ "slurm_gpu_ids", NULL, FIELD_AMOUNT, FACT(gpu_ids) },
	{ "slurm_is_v1", NULL, FIELD_FLAG, FACT(is_v1) },
	{ "slurm_sets_frequency", NULL, FIELD_FLAG, FACT(sets_frequency) },
	{ "slurm_spared_until_ns", NULL, FIELD_AMOUNT, FACT(spared_until_ns) },
	{ "slurm_spared_holds", NULL, FIELD_AMOUNT, FACT(spared_holds) },
	{},
};

const struct job_source slurm_source = {
	.name = SLURM_SOURCE,
	.manager = "Slurm",
	.holds_manager = true,
	.follows = FOLLOWS_USERS, /* slurmstepd leaves at the end */
	.sets_frequency = true,
	.data_size = sizeof(struct slurm_facts),
	.defaults = &(struct slurm_facts){ .job_id = NO_VALUE,
					   .array_job_id = NO_VALUE,
					   .array_task_id = NO_VALUE,
					   .het_job_id = NO_VALUE,
					   .het_job_offset = NO_VALUE,
					   .restart_count = NO_VALUE },
	.fields = fields,
	.objection = objection,
	.reference = reference,
	.title = title,
	.ended = on_ended,
	.open = open_source,
	.close = close_source,
	.reload = on_reload,
	.tick = on_tick,
	.adopt = on_adopt,
	.cgroup_found = on_found,
	.cgroup_gone = on_gone,
};
