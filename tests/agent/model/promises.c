// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's promises, held against the node itself. Each check gives NULL, or what is wrong. */

#include <math.h>
#include <signal.h>

#include "agent/model/model.h"
#include "base/process.h"

#define MOST_SUSPENSIONS 60 /* in a life of a few dozen steps */
#define LOOK_AGAIN_SECONDS 0.05
/* A freeze whose write has failed is tried again after a minute. */
#define PATIENCE_AFTER_FAILURE_SECONDS 70

static bool has_begun(const struct model_command *command)
{
	return is_alive(command->run->process) && !command->run->process->held;
}

static bool is_told_to_freeze(const struct model_command *command)
{
	return sim_freeze_began_ns(command->run->process->cgroups[FREEZER]);
}

/* One that has been sent SIGTERM is thawed for its last moments. */
static bool holds_its_grant(const struct model_command *command)
{
	return has_begun(command) && !is_told_to_freeze(command) &&
		!command->run->process->terminated;
}

/* A job's request is divided among its steps, so it is sure to hold it only while they all run. */
static struct size held_by(struct model *model, const struct model_command *command)
{
	struct size job_size = command->job->size;

	if (!holds_its_grant(command) || model_is_thawed_for_checkpoint(model, command->run->job))
		return (struct size){};
	if (command->job != command)
		return (struct size){ job_size.cpus > 0 ? 0 : command->size.cpus, 0 };
	for_each_command(step, model)
		if (step->job == command && has_begun(step) && !holds_its_grant(step))
			return (struct size){};
	return job_size;
}

static const char *nothing_granted_twice(struct model *model)
{
	uint64_t owned_cpus = 0;
	struct size sum = model_held_by_tasks(model);

	for_each_command(command, model) {
		uint64_t cpus = sim_allowed_cpus(command->run->process->cgroups[CPUSET]);
		struct size held = held_by(model, command);

		sum.cpus += held.cpus;
		sum.mib += held.mib;
		/* A clean stop gives every job all CPUs, and the next agent takes them back. */
		if (!command->has_own_cpus || !holds_its_grant(command))
			continue;
		if (cpus & owned_cpus)
			return sim_text("%s shares the CPUs of another job", command->name);
		owned_cpus |= cpus;
	}
	if (sum.cpus > MODEL_CPUS || sum.mib > MODEL_MEMORY_MIB)
		return sim_text("jobs that run have %g CPUs and %" PRIu64 "M", sum.cpus, sum.mib);
	return NULL;
}

static const char *no_number_given_twice(struct model *model)
{
	for_each_command(command, model)
		for (const struct model_command *other = model->commands; other < command; other++)
			if (command->run->job && command->run->job == other->run->job &&
			    command->run->step == other->run->step)
				return sim_text("%s and %s have one number", command->name,
						other->name);
	return NULL;
}

static const char *no_job_lost(struct model *model)
{
	for_each_command(command, model) {
		const struct sim_command *run = command->run;
		bool is_listed = model_record_of(model, command->job);

		if (run->job && run->refusal)
			return sim_text("%s is told: %s", command->name, run->refusal);
		if (is_alive(run->process) && !is_listed && !run->client->stopped)
			return sim_text("%s lives, and its job is not listed", command->name);
		if (!is_alive(run->process) && is_listed && command->job == command)
			return sim_text("%s has ended, and is still listed", command->name);
		if (!is_alive(run->process) && is_alive(run->client) && !run->client->stopped)
			return sim_text("%s has ended, and its client is not told", command->name);
		if (is_alive(run->process) && !is_alive(run->client))
			return sim_text("%s outlives its client", command->name);
		if (is_alive(run->process) && (run->process->pending_signals >> (SIGKILL - 1) & 1))
			return sim_text("%s is killed, and cannot die", command->name);
		command->seen_over |= !is_listed;
	}
	return NULL;
}

static const char *no_job_ended_without_cause(struct model *model)
{
	for_each_command(job, model) {
		const struct sim_process *process = job->run->process;

		if (job->job != job || job->may_be_ended || model->queue_may_kill)
			continue;
		if (process->terminated)
			return sim_text("%s was sent SIGTERM", job->name);
		if (process->exited && process->status == SIGKILL && !process->held &&
		    !job->lost_to_reboot && !model->memory_may_run_out && !job->may_run_out)
			return sim_text("%s was killed, or ran out of memory", job->name);
	}
	return NULL;
}

static const char *no_job_left_frozen(struct model *model)
{
	for_each_command(job, model) {
		const char *state = json_get_text(model_record_of(model, job), "state") ?: "";
		bool has_steps = false;

		for_each_command(step, model)
			has_steps |= step->job == job && step != job;
		if (job->job != job || !has_begun(job))
			continue;
		/* A job's command can be preempted while its other steps run. */
		if (is_frozen(job->run->process) ? !streq(state, "suspended") && !has_steps :
						   streq(state, "suspended"))
			return sim_text("%s is %s, and is shown as %s", job->name,
					is_frozen(job->run->process) ? "frozen" : "not frozen",
					state);
	}
	return NULL;
}

static const char *no_job_flaps(struct model *model)
{
	const json_t *record;
	size_t i;

	json_array_foreach(model->jobs, i, record)
		if (json_get_int(record, "suspensions") > MOST_SUSPENSIONS)
			return json_get_text(record, "name");
	return NULL;
}

static const char *no_stopped_job_started(struct model *model)
{
	for_each_command(job, model)
		if (job->stopped_while_waiting &&
		    json_get_text(model_record_of(model, job), "cgroup"))
			return sim_text("%s was started while it was stopped", job->name);
	return NULL;
}

static bool asks_for(const json_t *record, struct size size)
{
	const json_t *request = json_object_get(record, "request");

	return fmax(json_get_real(request, "cpus"), 0) == size.cpus &&
		json_get_u64(request, "mem_bytes") == size.mib * MIB;
}

/* This also learns what became of an update that was not answered. */
static const char *requests_stand(struct model *model)
{
	for_each_command(job, model) {
		const json_t *record = model_record_of(model, job);
		int64_t most = streq(json_get_text(record, "queue") ?: "", "batch") ?
			0 :
			MODEL_MAX_PRIORITY;

		if (!record)
			continue;
		if (asks_for(record, job->size_in_doubt))
			job->size = job->size_in_doubt;
		job->size_in_doubt = job->size;
		if (!asks_for(record, job->size))
			return sim_text("%s no longer asks for %g CPUs and %" PRIu64 "M", job->name,
					job->size.cpus, job->size.mib);
		if (json_get_int(record, "priority") > most)
			return sim_text("%s has a priority above its queue's", job->name);
	}
	return NULL;
}

static bool has_frozen_part(const struct model_command *job)
{
	const struct sim_cgroup *whole = job->run->process->cgroups[FREEZER]->parent;

	for_each_process(process)
		if (sim_is_inside(process, whole) && sim_freeze_began_ns(process->cgroups[FREEZER]))
			return true;
	return false;
}

static const char *check_memory_limits(struct model *model, const struct model_command *job,
				       const json_t *record)
{
	const struct sim_process *process = job->run->process;
	const struct sim_cgroup *own = process->cgroups[MEMORY], *whole = own->parent;
	uint64_t asked = job->size.mib * MIB, swap = whole->swap_max;

	if (own != sim_cgroup_at(job->run->cgroup))
		return sim_text("%s is not in its cgroup", job->name);
	if (json_get_bool(record, "limits_pending"))
		return NULL;
	/* The settings allow 120% at most, and may cut it to their RealMemory. */
	if (whole->memory_max >
		    asked / 5 * 6 + (1 + model_mib_of_checkpoint(model, process)) * MIB ||
	    MIN(own->memory_max, own->memory_high) < MIN(asked, 1200 * MIB))
		return sim_text("%s asks for %" PRIu64 "M, and has limits of %" PRIu64
				" and %" PRIu64,
				job->name, job->size.mib, whole->memory_max,
				MIN(own->memory_max, own->memory_high));
	swap = sim.machine.v1 ? swap - whole->memory_max : swap;
	/* Any step of a job may draw on its raised swap limit, for as long as it is preempted. */
	if (swap && !whole->swap_bytes && !has_frozen_part(job))
		return sim_text("%s has nothing in swap, and may still use it", job->name);
	return NULL;
}

static const char *no_job_left_unlimited(struct model *model)
{
	for_each_command(command, model) {
		const json_t *record = model_record_of(model, command);
		const struct sim_cgroup *own = command->run->process->cgroups[CPU];
		double cpus = command->has_own_cpus ? 0 : command->size.cpus;
		const char *wrong;

		if (!has_begun(command) || command->run->process->terminated)
			continue;
		if (cpus > 0 && (double)own->quota_us > cpus * 100000)
			return sim_text("%s asks for %g CPUs, and its cgroup's quota is %" PRId64,
					command->name, cpus, (int64_t)own->quota_us);
		if (record && cpus > 0 && (double)own->parent->quota_us > cpus * 100000)
			return sim_text("%s asks for %g CPUs, and its job's quota is %" PRId64,
					command->name, cpus, (int64_t)own->parent->quota_us);
		wrong = record ? check_memory_limits(model, command, record) : NULL;
		if (wrong)
			return wrong;
	}
	return NULL;
}

static const char *no_record_doubled(struct model *model)
{
	const json_t *record, *other;
	size_t i, k;

	json_array_foreach(history_records(), i, record) {
		bool shares_name = !streq(json_get_text(record, "source"), "run") ||
			json_get_int(record, "array_job_id");

		for (k = 0; k < i; k++) {
			other = json_array_get(history_records(), k);
			if (json_get_u64(record, "id") == json_get_u64(other, "id") ||
			    (!shares_name &&
			     streq(json_get_text(record, "name"), json_get_text(other, "name"))))
				return sim_text("history has %s twice, or its id",
						json_get_text(record, "name"));
		}
	}
	return NULL;
}

static uint64_t cpu_ns_of_logins(json_t *records)
{
	const json_t *record;
	uint64_t cpu_ns = 0;
	size_t i;

	json_array_foreach(records, i, record)
		if (streq(json_get_text(record, "source"), "user"))
			cpu_ns += json_get_u64(record, "cpu_ns");
	return cpu_ns;
}

static const char *no_time_counted_twice(struct model *model)
{
	uint64_t counted_ns = cpu_ns_of_logins(history_records()) + cpu_ns_of_logins(model->jobs);

	if (counted_ns > sim.cpu_ns)
		return sim_text("logins have %" PRIu64
				" ns of CPU time, and the node has used %" PRIu64,
				counted_ns, sim.cpu_ns);
	return NULL;
}

static const char *loop_never_blocks(struct model *model)
{
	return blocking_call();
}

static const struct promise {
	const char *name;
	model_promise *check;
	double patience_seconds; /* that an undisturbed agent has to make it true again */
} promises[] = {
	{ "the loop never blocks", loop_never_blocks, 0 },
	{ "requests stand", requests_stand, 0 },
	{ "no number is given twice", no_number_given_twice, 0 },
	{ "no task runs twice, or early", no_task_run_twice_or_early, 0 },
	{ "no record is doubled", no_record_doubled, 0 },
	{ "no CPU time is counted twice", no_time_counted_twice, 0 },
	{ "no job is ended without cause", no_job_ended_without_cause, 0 },
	{ "no stopped job is started", no_stopped_job_started, 0 },
	{ "no job is suspended again and again", no_job_flaps, 0 },
	{ "nothing is granted twice", nothing_granted_twice, 0.3 },
	{ "no job is lost", no_job_lost, 3 },
	{ "no submitted job is lost", no_submission_lost, 3 },
	{ "no job is left frozen", no_job_left_frozen, 3 },
	{ "no job is left unlimited", no_job_left_unlimited, 3 },
	{ "GPU access follows the settings", gpu_access_follows_settings, 3 },
	{ "no GPU is left limited", no_gpu_left_limited, 70 },
	{ "no container is lost", no_container_lost, 3 },
	{ "no container is left frozen or throttled", no_container_left_held, 3 },
	{ "the guard shows what it holds", guard_shows_what_it_holds, 3 },
};

static void list_jobs(struct model *model)
{
	json_decref(model->jobs);
	model->jobs = json_incref(look("jobs"));
}

void model_check(struct model *model)
{
	model_pass(model, 0);
	list_jobs(model);
	for (size_t i = 0; !model->broken && i < ARRAY_SIZE(promises); i++) {
		double left = promises[i].patience_seconds, pause = LOOK_AGAIN_SECONDS;
		const char *wrong = promises[i].check(model);

		if (left > 0 && model->a_write_has_failed)
			left = PATIENCE_AFTER_FAILURE_SECONDS;
		if (wrong)
			sim_trace("test", "%s", wrong);
		while (wrong && left > 0 && !model->broken) {
			model_pass(model, fmin(pause, left));
			left -= pause;
			pause *= 2;
			list_jobs(model);
			wrong = promises[i].check(model);
		}
		model_require(model, promises[i].name, wrong);
	}
}

static const char *find_cgroup_changed(const struct model *model, const struct sim_cgroup *cgroup)
{
	const char *what = NULL;

	if (model_is_container(model, cgroup))
		what = NULL;
	else if (cgroup->freeze_ns)
		what = "is frozen";
	else if (cgroup->quota_us != NO_VALUE && !model->was_member)
		what = "has a quota";
	else if (cgroup->pids_max != NO_VALUE)
		what = "has a limit on tasks";
	else if (sim_allowed_cpus(cgroup) != sim_online_cpus())
		what = "has a cpuset";
	if (what)
		return sim_text("%s %s", (char *)sim_keep(sim_path(cgroup->directory)), what);
	for (struct sim_file *child = cgroup->directory->children; child && !what;
	     child = child->next)
		what = find_cgroup_changed(model, child->object);
	return what;
}

/* Memory ceilings stay, and so does what holds a cluster's member to its safe share. */
static const char *find_setting_changed(struct model *model)
{
	bool is_member = model->was_member;
	const char *what = NULL;

	for (unsigned i = 0; i < MODEL_CPUS; i++)
		if (!streq(sim_cpus[i].governor, "ondemand") || sim_cpus[i].min_khz != 1200000 ||
		    (sim_cpus[i].max_khz != 3000000 && !is_member))
			return sim_text("the frequency of CPU %u is set", i);
	if (sim.machine.rapl && !is_member &&
	    (!streq(read_file(RAPL_ZONE "/enabled"), "0") ||
	     !streq(read_file(RAPL_ZONE "/constraint_0_power_limit_uw"), "250000000")))
		return "the RAPL limit is set";
	for (enum sim_controller each = 0; !what && each < CONTROLLERS; each++)
		what = find_cgroup_changed(model, sim_root_cgroup(each));
	return what ?: find_container_changed(model) ?: find_held_by_guard(model);
}

void model_stop_agent(struct model *model)
{
	unsigned crashes = sim_crashes(), failures = sim_failed_effects();
	const char *wrong;
	bool said_restored;

	model_before_gpu_stop(model);
	model_before_container_stop(model);
	said_restored = stop_agent();
	if (sim_crashes() != crashes)
		return;
	/* What belongs to the GPUs gets one try, and then stays in the journal. */
	if (!said_restored && model->weights[PART_GPUS] &&
	    (sim_failed_effects() != failures || !model_gpus_can_be_restored(model)))
		wrong = find_setting_changed(model);
	else
		wrong = find_setting_changed(model) ?:
			find_gpu_changed(model)	    ?:
			said_restored		    ? NULL :
						      "the agent says that it could not";
	model_require(model, "a stop puts every setting back", wrong);
	model->was_member = model->settings.is_member || (model->was_member && !said_restored);
}

static const char *check_book_of(const struct model_command *job)
{
	const struct sim_process *process = job->run->process;
	const json_t *record, *found = NULL;
	size_t i;

	json_array_foreach(history_records(), i, record)
		found = streq(json_get_text(record, "name"), job->name) ? record : found;
	if (!found)
		return job->run->job && !job->lost_to_power_cut ? "history lacks it" : NULL;
	if (job->lost_to_reboot || process->held)
		return NULL;
	if (json_get_u64(found, "exit_code") != (uint64_t)exit_code_of(process->status))
		return "its exit code is wrong";
	return json_get_u64(found, "cpu_ns") < process->cpu_ns ? "it lacks some CPU time" : NULL;
}

void model_check_books(struct model *model)
{
	for_each_command(job, model) {
		const char *wrong = job->job == job ? check_book_of(job) : NULL;

		if (wrong)
			model_require(model, "no job is lost",
				      sim_text("of %s, %s", job->name, wrong));
	}
	model_require(model, "checkpoints do no harm", checkpoints_do_no_harm(model));
	model_require(model, "each container is recorded once",
		      each_container_recorded_once(model));
	model_require(model, "the guard kills only if allowed", guard_kills_only_if_allowed(model));
	model_require(model, "the recording gets each event once", each_event_recorded_once(model));
}
