// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/job_format.h"
#include "agent/source.h"

#include <math.h>
#include <stddef.h>

/* Above any true figure of either kind, and small enough to scale and add up. */
#define FIGURE_LIMIT 1e12

enum field_type {
	AMOUNT,
	INTEGER,
	REAL,
	FLAG,
	TEXT,
	COMM,
	CHOICE
};

struct field {
	const char *key;
	enum field_type type;
	size_t offset;
	const char *const *names; /* of a CHOICE, which is an enum */
};

#define GROUP(key, type, member, ...)                                  \
	{                                                              \
		key, type, offsetof(struct group, member), __VA_ARGS__ \
	}
#define STEP(key, type, member, ...)                                  \
	{                                                             \
		key, type, offsetof(struct step, member), __VA_ARGS__ \
	}
#define JOB(key, type, member, ...)                                  \
	{                                                            \
		key, type, offsetof(struct job, member), __VA_ARGS__ \
	}

static const struct field group_fields[] = {
	GROUP("name", TEXT, name, NULL),
	GROUP("cgroup", TEXT, cgroup, NULL),
	GROUP("mem_bytes", AMOUNT, request.mem_bytes, NULL),
	GROUP("cpus", REAL, request.cpus, NULL),
	GROUP("time_ns", AMOUNT, request.time_ns, NULL),
	GROUP("cpu_freq", TEXT, request.cpu_freq, NULL),

	GROUP("memory_max", AMOUNT, limits.ceilings.memory_max, NULL),
	GROUP("memory_high", AMOUNT, limits.ceilings.memory_high, NULL),
	GROUP("swap_max", AMOUNT, limits.ceilings.swap_max, NULL),
	GROUP("memsw", AMOUNT, limits.ceilings.memsw, NULL),
	GROUP("limits_basis", TEXT, limits.basis, NULL),
	GROUP("extra_swap_bytes", AMOUNT, limits.extra_swap_bytes, NULL),
	GROUP("power_quota_cpus", REAL, limits.power_quota_cpus, NULL),
	GROUP("has_own_cpus", FLAG, limits.has_own_cpus, NULL),
	GROUP("high_lifted", FLAG, limits.high_lifted, NULL),
	GROUP("managers_memory_max", AMOUNT, limits.managers.memory_max, NULL),
	GROUP("managers_memory_high", AMOUNT, limits.managers.memory_high, NULL),
	GROUP("managers_swap_max", AMOUNT, limits.managers.swap_max, NULL),
	GROUP("written_memory_max", AMOUNT, limits.written.memory_max, NULL),
	GROUP("written_memory_high", AMOUNT, limits.written.memory_high, NULL),
	GROUP("written_swap_max", AMOUNT, limits.written.swap_max, NULL),

	GROUP("state", CHOICE, state, job_state_names),
	GROUP("reason", TEXT, reason, NULL),
	GROUP("exit_code", AMOUNT, exit_code, NULL),
	GROUP("reported_status", AMOUNT, reported_status, NULL),
	GROUP("submit_time_ns", AMOUNT, submit_time_ns, NULL),
	GROUP("start_time_ns", AMOUNT, start_time_ns, NULL),
	GROUP("end_time_ns", AMOUNT, end_time_ns, NULL),
	GROUP("ran_ns", AMOUNT, ran_ns, NULL),
	GROUP("running_since_ns", AMOUNT, running_since_ns, NULL),
	GROUP("holds", AMOUNT, holds, NULL),
	GROUP("frozen", FLAG, frozen, NULL),
	GROUP("suspensions", AMOUNT, suspensions, NULL),
	GROUP("verdict", CHOICE, verdict, job_state_names),
	GROUP("kill_at_ns", AMOUNT, kill_at_ns, NULL),
	GROUP("asked_to_leave", FLAG, asked_to_leave, NULL),
	GROUP("throttled_ns", AMOUNT, throttled_ns, NULL),

	GROUP("cpu_ns", AMOUNT, usage.cpu_ns, NULL),
	GROUP("processes", AMOUNT, usage.processes, NULL),
	GROUP("memory_peak_bytes", AMOUNT, usage.memory_peak_bytes, NULL),
	GROUP("anon_peak_bytes", AMOUNT, usage.anon_peak_bytes, NULL),
	GROUP("swap_peak_bytes", AMOUNT, usage.swap_peak_bytes, NULL),
	GROUP("oom_kills", AMOUNT, usage.oom_kills, NULL),
	GROUP("oom_pid", AMOUNT, usage.oom_pid, NULL),
	GROUP("oom_comm", COMM, usage.oom_comm, NULL),
	GROUP("incomplete", FLAG, usage.incomplete, NULL),
	{},
};

static const struct field step_fields[] = {
	STEP("protect", FLAG, protect, NULL),
	STEP("no_wait", FLAG, no_wait, NULL),
	STEP("oom_reported", FLAG, oom_reported, NULL),
	STEP("leader_pid", AMOUNT, leader.pid, NULL),
	STEP("leader_start_ticks", AMOUNT, leader.start_ticks, NULL),
	STEP("client_pid", AMOUNT, client.pid, NULL),
	STEP("client_start_ticks", AMOUNT, client.start_ticks, NULL),
	STEP("standing_since_ns", AMOUNT, standing.since_ns, NULL),
	STEP("warn_signal", AMOUNT, standing.warn_signal, NULL),
	STEP("displaced_by", AMOUNT, standing.displaced_by, NULL),
	STEP("anon_before_push_bytes", AMOUNT, standing.anon_before_push_bytes, NULL),
	STEP("cause", CHOICE, standing.notes.cause, cause_names),
	STEP("claimant_job", AMOUNT, standing.notes.claimant.job, NULL),
	STEP("claimant_step", AMOUNT, standing.notes.claimant.step, NULL),
	STEP("warned_ns", AMOUNT, standing.notes.warned_ns, NULL),
	STEP("owed", FLAG, standing.notes.owed, NULL),
	STEP("due_mib", INTEGER, standing.notes.due.of[RESOURCE_MEMORY], NULL),
	STEP("due_millicpus", INTEGER, standing.notes.due.of[RESOURCE_CPU], NULL),
	STEP("due_milliwatts", INTEGER, standing.notes.due.of[RESOURCE_WATTS], NULL),
	{},
};

static const struct field job_fields[] = {
	JOB("boot_id", TEXT, boot_id, NULL),
	JOB("boot_time_ns", INTEGER, boot_time_ns, NULL),
	JOB("source", CHOICE, source, job_source_names),
	JOB("uid", AMOUNT, uid, NULL),
	JOB("queue", TEXT, queue, NULL),
	JOB("priority", INTEGER, priority, NULL),
	JOB("parent_cgroup", TEXT, parent_cgroup, NULL),
	JOB("limited_by_administrator", FLAG, limited_by_administrator, NULL),
	JOB("own_cpus", TEXT, own_cpus, NULL),
	JOB("energy_joules", REAL, energy_joules, NULL),
	JOB("energy_modelled", FLAG, energy_modelled, NULL),
	JOB("charged_cpu_ns", AMOUNT, power.charged_cpu_ns, NULL),
	JOB("admitted_khz", AMOUNT, power.admitted_khz, NULL),
	JOB("admitted_cap_watts", REAL, power.admitted_cap_watts, NULL),
	JOB("owner_unknown", FLAG, owner_unknown, NULL),
	JOB("slurm_job_id", AMOUNT, slurm.job_id, NULL),
	JOB("slurm_nodes", AMOUNT, slurm.nodes, NULL),
	JOB("slurm_partition", TEXT, slurm.partition, NULL),
	JOB("slurm_qos", TEXT, slurm.qos, NULL),
	JOB("slurm_cpus", TEXT, slurm.cpus, NULL),
	JOB("slurm_is_v1", FLAG, slurm.is_v1, NULL),
	JOB("slurm_sets_frequency", FLAG, slurm.sets_frequency, NULL),
	JOB("slurm_spared_until_ns", AMOUNT, slurm.spared_until_ns, NULL),
	JOB("slurm_spared_holds", AMOUNT, slurm.spared_holds, NULL),
	JOB("next_step", AMOUNT, next_step, NULL),
	{},
};

static void put_fields(json_t *stored, const struct field *fields, const void *base)
{
	for (const struct field *field = fields; field->key; field++) {
		const void *member = (const char *)base + field->offset;

		switch (field->type) {
		case AMOUNT:
			json_put_u64(stored, field->key, *(const uint64_t *)member);
			break;
		case INTEGER:
			json_put_int(stored, field->key, *(const int64_t *)member);
			break;
		case REAL:
			json_put_real(stored, field->key, *(const double *)member);
			break;
		case FLAG:
			json_put_bool(stored, field->key, *(const bool *)member);
			break;
		case TEXT:
			json_put_text(stored, field->key, *(char *const *)member);
			break;
		case COMM:
			json_put_text(stored, field->key, member);
			break;
		case CHOICE:
			json_put_text(stored, field->key, field->names[*(const unsigned *)member]);
			break;
		}
	}
}

static int get_choice(const char *const *names, const char *name, unsigned *ret)
{
	for (unsigned i = 0; name && names[i]; i++) {
		if (streq(names[i], name)) {
			*ret = i;
			return 0;
		}
	}
	return -EBADMSG;
}

/* A number that cannot be true counts as absent: that is no reason to lose a running job. */
static int get_fields(const json_t *stored, const struct field *fields, void *base,
		      struct error *error)
{
	for (const struct field *field = fields; field->key; field++) {
		const char *text = json_get_text(stored, field->key);
		double number = json_get_real(stored, field->key);
		void *member = (char *)base + field->offset;

		if (!json_object_get(stored, field->key))
			continue;
		switch (field->type) {
		case AMOUNT:
			*(uint64_t *)member = json_get_u64(stored, field->key);
			break;
		case INTEGER:
			if (fabs(number) <= FIGURE_LIMIT)
				*(int64_t *)member = json_get_int(stored, field->key);
			break;
		case REAL:
			if (number >= 0 && number <= FIGURE_LIMIT)
				*(double *)member = number;
			break;
		case FLAG:
			*(bool *)member = json_get_bool(stored, field->key);
			break;
		case TEXT:
			free(*(char **)member);
			*(char **)member = text ? xstrdup(text) : NULL;
			break;
		case COMM:
			snprintf(member, COMM_SIZE, "%s", text ?: "");
			break;
		case CHOICE:
			if (get_choice(field->names, text, member) < 0)
				return error_set(error, -EBADMSG, "its %s is unknown", field->key);
			break;
		}
	}
	return 0;
}

json_t *job_to_stored(struct job *job)
{
	json_t *stored = json_object(), *steps = json_array();

	json_put_int(stored, "version", JOB_FORMAT_VERSION);
	json_put_u64(stored, "id", job->id);
	put_fields(stored, job_fields, job);
	put_fields(stored, group_fields, &job->group);
	for_each_step(step, job) {
		json_t *entry = json_object();

		json_put_u64(entry, "step", step->group.step);
		put_fields(entry, step_fields, step);
		put_fields(entry, group_fields, &step->group);
		json_array_append_new(steps, entry);
	}
	json_object_set_new(stored, "steps", steps);
	return stored;
}

static int get_group(const json_t *stored, struct group *group, struct error *error)
{
	int r = get_fields(stored, group_fields, group, error);

	if (r == 0 && (!group->name || (group_is_active(group) && !group->cgroup)))
		return error_set(error, -EBADMSG, "it lacks a name or a cgroup");
	if (group->request.cpus > UINT16_MAX) /* the most that Slurm can say */
		group->request.cpus = 0;
	if (!group->cgroup)
		group->holds = 0; /* there is nothing to thaw */
	/* The agent will end whatever is in there. */
	if (r == 0 && group->cgroup && !skip_prefix(group->cgroup, CGROUP_ROOT))
		return error_set(error, -EBADMSG, "its cgroup is not under " CGROUP_ROOT);
	return r;
}

static int get_job(const json_t *stored, struct job *job, struct error *error)
{
	const json_t *entry;
	size_t i;
	int r = get_fields(stored, job_fields, job, error) ?: get_group(stored, &job->group, error);

	if (r < 0)
		return r;
	json_array_foreach(json_object_get(stored, "steps"), i, entry) {
		struct step *step = step_new(job, json_get_u64(entry, "step"));

		r = get_fields(entry, step_fields, step, error) ?:
			get_group(entry, &step->group, error);
		if (r < 0)
			return r;
	}
	if (source_of(job)->is_launched &&
	    (!job_main_step(job) || !job->parent_cgroup || !job->queue))
		return error_set(error, -EBADMSG, "it lacks its command, place or queue");
	return 0;
}

int job_from_stored(struct agent *agent, const json_t *stored, struct job **ret,
		    struct error *error)
{
	uint64_t version = json_get_u64(stored, "version"), id = json_get_u64(stored, "id");
	struct job *job;
	int r;

	if (version == NO_VALUE || id == NO_VALUE)
		return error_set(error, -EBADMSG, "it is not a stored job");
	if (version > JOB_FORMAT_VERSION)
		return error_set(error, -EPROTONOSUPPORT,
				 "it is in format %" PRIu64 ", from a newer ballast; run that one",
				 version);
	job = job_new(agent, id, SOURCE_RUN);
	r = get_job(stored, job, error);
	if (r < 0) {
		job_free(job);
		return r;
	}
	*ret = job;
	return 0;
}
