// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The fields of a job, in the order of its record. Stored keys are only ever added. */

#include <math.h>

#include "agent/core/user_names.h"
#include "agent/jobs/delays.h"
#include "agent/jobs/limits.h"

#define JOB(member) IN_JOB, .offset = offsetof(struct job, member)
#define GROUP(member) IN_GROUP, .offset = offsetof(struct group, member)
#define STEP(member) IN_STEP, .offset = offsetof(struct step, member)
#define NANOSECONDS_LIMIT (INT64_C(1) << 62)
#define IO_OFFSET(figure) \
	NULL, FIELD_INTEGER, GROUP(rates.io_offsets[figure]), .limit = NANOSECONDS_LIMIT
#define DELAY(kind) NULL, FIELD_AMOUNT, JOB(delays.total.ns[kind])
#define COUNTED(total) NULL, FIELD_AMOUNT, JOB(delays.counted[total])

static const char *const cause_names[] = { "none",     "priority", "share", "guarantee",
					   "pressure", "planner",  NULL };

static const char *const checkpoint_names[] = { "none",	     "locking",	  "saving", "saved",
						"restoring", "unlocking", NULL };

struct field_subject {
	const struct agent *agent;
	const struct group *group;
};

_Static_assert(COMM_SIZE == SHORT_NAME_BYTES, "oom_comm is a short name");

static void show_id(json_t *record, const struct field_subject *of)
{
	json_put_u64(record, "id", of->group->job->id);
	if (of->group->step != WHOLE_JOB)
		json_put_u64(record, "step", of->group->step);
}

/* Every record has every source's fields, null where they are another's. */
static void show_origin(json_t *record, const struct field_subject *of)
{
	const struct job *job = of->group->job;

	json_put_text(record, "user",
		      job->owner_unknown ? NULL : user_name(of->agent->user_names, job->uid).text);
	json_put_u64(record, "uid", job->owner_unknown ? NO_VALUE : job->uid);
	json_put_text(record, "source", job->source->name);
	for (const struct job_source *const *source = of->agent->sources; *source; source++) {
		for (const struct field *field = (*source)->fields; field && field->type; field++) {
			if (!field->shown || !group_has_field(of->group, field))
				continue;
			if (*source == job->source)
				field_put(record, field, field_in(field, of->group), true);
			else
				json_put_text(record, field->shown, NULL);
		}
	}
}

static void show_elapsed(json_t *record, const struct field_subject *of)
{
	json_put_time(record, "elapsed_seconds", group_elapsed_ns(of->group, monotonic_ns()));
}

static void show_own_cpu(json_t *record, const struct field_subject *of)
{
	uint64_t cpu_ns = of->group->usage.cpu_ns;
	uint64_t inner_ns = of->group->step == WHOLE_JOB ? of->group->job->nesting.inner_cpu_ns : 0;

	json_put_u64(record, "own_cpu_ns",
		     MAX(cpu_ns, inner_ns) == NO_VALUE ? NO_VALUE :
							 subtract_or_zero(cpu_ns, inner_ns));
}

static void show_energy(json_t *record, const struct field_subject *of)
{
	json_put_real(record, "energy_joules",
		      of->group->step == WHOLE_JOB ? of->group->job->energy_joules : NAN);
}

static json_t *list_or_empty(const json_t *list)
{
	return list ? json_copy((json_t *)list) : json_array();
}

/* GPUs are a job's as a whole, so its steps have no figures. */
static void show_gpus(json_t *record, const struct field_subject *of)
{
	static const struct job_gpus none = NO_GPUS;
	const struct group *group = of->group;
	bool has_any = group->step == WHOLE_JOB && (group->cgroup || group_is_over(group));
	const struct job_gpus *gpus = has_any ? &group->job->gpus : &none;

	json_object_set_new(record, "gpus",
			    list_or_empty(gpus->allocated && !gpus->allocation_unsure ?
						  gpus->allocated :
						  gpus->opened));
	json_object_set_new(record, "gpus_used",
			    gpus->measured_seconds > 0 ? list_or_empty(gpus->used) : json_null());
	json_put_real(record, "gpu_seconds", gpus->seconds);
	json_put_real(record, "gpu_utilization",
		      gpus->measured_seconds > 0 ? gpus->busy_seconds / gpus->measured_seconds :
						   NAN);
	json_put_real(record, "gpu_load", gpus->load);
	json_put_u64(record, "gpu_memory_bytes", gpus->memory_bytes);
	json_put_u64(record, "gpu_memory_peak_bytes", gpus->memory_peak_bytes);
	json_put_real(record, "gpu_watts", gpus->watts);
	json_put_real(record, "gpu_energy_joules", gpus->energy_joules);
	json_put_bool(record, "gpu_incomplete", gpus->incomplete);
	json_put_text(record, "gpu_checkpoint",
		      gpus->checkpoint.state ? checkpoint_names[gpus->checkpoint.state] : NULL);
	json_put_bool(record, "gpu_damaged", gpus->checkpoint.damaged);
}

static void show_oom_cause(json_t *record, const struct field_subject *of)
{
	enum oom_cause cause = of->group->oom_cause;

	json_put_text(record, "oom_cause", cause == OOM_UNKNOWN ? NULL : oom_cause_names[cause]);
}

static void show_delays(json_t *record, const struct field_subject *of)
{
	group_put_delays(record, of->group);
}

static void show_limits(json_t *record, const struct field_subject *of)
{
	struct limit_values wanted = group_limits(of->group);
	AUTO_FREE char *reason = group_explain_limits(of->group);
	json_t *limits = json_object();

	json_put_u64(limits, "memory_max", wanted.of[LIMIT_MEMORY]);
	json_put_u64(limits, "memory_high", wanted.of[LIMIT_HIGH]);
	json_put_u64(limits, "swap_max", wanted.of[LIMIT_SWAP]);
	json_put_u64(limits, "hugetlb_max", wanted.of[LIMIT_HUGETLB]);
	json_object_set_new(record, "limits", limits);
	json_put_bool(record, "limits_pending", of->group->limits.pending);
	json_put_text(record, "limits_reason", reason);
}

static void show_schedule(json_t *record, const struct field_subject *of)
{
	static const struct schedule none;
	const struct step *step = step_of(of->group);
	const struct schedule *schedule = step ? &step->schedule : &none;
	bool queued = step && (step_awaits_admission(step) || step_is_preempted(step));

	json_put_u64(record, "place", queued && schedule->place ? schedule->place : NO_VALUE);
	json_put_text(record, "waits_for",
		      queued ? schedule->waits_for :
			      of->group->job->batch.deferred && !group_is_over(of->group) ?
			       of->group->reason :
			       NULL);
	json_put_bool(record, "warned",
		      of->group->state == STATE_RUNNING && schedule->notes.cause != CAUSE_NONE);
	json_put_u64(record, "displaced_by", schedule->preempted_by ?: NO_VALUE);
}

const struct field job_fields[] = {
	{ .type = FIELD_DERIVED, .show = show_id },
	{ "name", "name", FIELD_TEXT, GROUP(name) },
	{ .type = FIELD_DERIVED, .show = show_origin },
	{ "queue", "queue", FIELD_TEXT, JOB(queue) },
	{ "priority", "priority", FIELD_INTEGER, JOB(priority) },
	{ "command", "command", FIELD_LIST, JOB(command) },
	{ "directory", "directory", FIELD_TEXT, JOB(directory) },
	{ "labels", "labels", FIELD_OBJECT, JOB(labels) },
	{ "submitted", "submitted", FIELD_FLAG, JOB(batch.submitted) },
	{ "output", "output", FIELD_TEXT, JOB(batch.output) },
	{ "error_output", "error_output", FIELD_TEXT, JOB(batch.error_output) },
	{ "array_job_id", "array_job_id", FIELD_AMOUNT, JOB(batch.array_job_id) },
	{ "array_task_id", "array_task_id", FIELD_AMOUNT, JOB(batch.array_task_id) },
	{ "dependency", "dependency", FIELD_TEXT, JOB(batch.dependency) },
	{ "begin_time_ns", "begin_time", FIELD_TIME, JOB(batch.begin_time_ns) },
	{ "requeue", "requeue", FIELD_FLAG, JOB(batch.requeue) },
	{ "requeues", "requeues", FIELD_AMOUNT, JOB(batch.requeues) },
	{ "cgroup", "cgroup", FIELD_TEXT, GROUP(cgroup) },
	{ "own_cpus", "own_cpus", FIELD_TEXT, JOB(own_cpus) },
	{ "state", "state", FIELD_CHOICE, GROUP(state), .names = job_state_names },
	{ "reason", "reason", FIELD_TEXT, GROUP(reason) },
	{ "exit_code", "exit_code", FIELD_AMOUNT, GROUP(exit_code) },
	{ "submit_time_ns", "submit_time", FIELD_TIME, GROUP(submit_time_ns) },
	{ "start_time_ns", "start_time", FIELD_TIME, GROUP(start_time_ns) },
	{ "end_time_ns", "end_time", FIELD_TIME, GROUP(end_time_ns) },
	{ .type = FIELD_DERIVED, .show = show_elapsed },
	{ "mem_bytes", "request.mem_bytes", FIELD_AMOUNT, GROUP(request.mem_bytes),
	  .zero_is_none = true },
	{ "cpus", "request.cpus", FIELD_REAL, GROUP(request.cpus), .zero_is_none = true },
	{ "cpu_freq", "request.cpu_freq", FIELD_TEXT, GROUP(request.cpu_freq) },
	{ "time_ns", "request.time_seconds", FIELD_TIME, GROUP(request.time_ns) },
	{ "pin", "request.pin", FIELD_FLAG, GROUP(request.pin) },
	{ "tasks_max", "request.tasks_max", FIELD_AMOUNT, GROUP(request.tasks_max),
	  .zero_is_none = true },
	{ "gpus", "request.gpus", FIELD_AMOUNT, GROUP(request.gpus), .zero_is_none = true },
	{ "cpu_ns", "cpu_ns", FIELD_AMOUNT, GROUP(usage.cpu_ns) },
	{ .type = FIELD_DERIVED, .show = show_own_cpu },
	{ NULL, "cpu_load", FIELD_REAL, GROUP(cpu_load) },
	{ "processes", "processes", FIELD_AMOUNT, GROUP(usage.processes) },
	{ NULL, "tasks", FIELD_AMOUNT, GROUP(usage.tasks) },
	{ NULL, "memory_bytes", FIELD_AMOUNT, GROUP(usage.memory_bytes) },
	{ "memory_peak_bytes", "memory_peak_bytes", FIELD_AMOUNT, GROUP(usage.memory_peak_bytes) },
	{ NULL, "anon_bytes", FIELD_AMOUNT, GROUP(usage.anon_bytes) },
	{ "anon_peak_bytes", "anon_peak_bytes", FIELD_AMOUNT, GROUP(usage.anon_peak_bytes) },
	{ NULL, "shmem_bytes", FIELD_AMOUNT, GROUP(usage.shmem_bytes) },
	{ NULL, "cache_bytes", FIELD_AMOUNT, GROUP(usage.cache_bytes) },
	{ NULL, "swap_bytes", FIELD_AMOUNT, GROUP(usage.swap_bytes) },
	{ "swap_peak_bytes", "swap_peak_bytes", FIELD_AMOUNT, GROUP(usage.swap_peak_bytes) },
	{ NULL, "hugetlb_bytes", FIELD_AMOUNT, GROUP(usage.hugetlb_bytes) },
	{ "hugetlb_peak_bytes", "hugetlb_peak_bytes", FIELD_AMOUNT,
	  GROUP(usage.hugetlb_peak_bytes) },
	{ "hugetlb_summed", "hugetlb_summed", FIELD_FLAG, GROUP(usage.hugetlb_summed) },
	{ "read_bytes", "read_bytes", FIELD_AMOUNT, GROUP(usage.io.of[READ_BYTES]) },
	{ "written_bytes", "written_bytes", FIELD_AMOUNT, GROUP(usage.io.of[WRITTEN_BYTES]) },
	{ "io_incomplete", "io_incomplete", FIELD_FLAG, GROUP(usage.io.incomplete) },
	{ "cpu_wait_ns", "cpu_wait_seconds", FIELD_TIME, GROUP(usage.io.of[CPU_WAIT_NS]) },
	{ "memory_wait_ns", "memory_wait_seconds", FIELD_TIME, GROUP(usage.io.of[MEMORY_WAIT_NS]) },
	{ "io_wait_ns", "io_wait_seconds", FIELD_TIME, GROUP(usage.io.of[IO_WAIT_NS]) },
	{ "oom_kills", "oom_kills", FIELD_AMOUNT, GROUP(usage.oom_kills) },
	{ .type = FIELD_DERIVED, .show = show_oom_cause },
	{ "oom_limit_bytes", "oom_limit_bytes", FIELD_AMOUNT, GROUP(oom_limit_bytes),
	  .zero_is_none = true },
	{ "most_mem_bytes", "most_mem_bytes", FIELD_AMOUNT, JOB(most_mem_bytes),
	  .zero_is_none = true },
	{ "tmpfs_left_bytes", "tmpfs_left_bytes", FIELD_AMOUNT, JOB(tmpfs_left_bytes),
	  .zero_is_none = true },
	{ "followed_cgroups", "followed_cgroups", FIELD_LIST, JOB(following.paths) },
	{ "outside_daemons", "outside_daemons", FIELD_LIST, JOB(following.daemons) },
	{ "memory_summed", "memory_summed", FIELD_FLAG, JOB(following.memory_summed) },
	{ "incomplete", "incomplete", FIELD_FLAG, GROUP(usage.incomplete) },
	{ .type = FIELD_DERIVED, .show = show_energy },
	{ "energy_modelled", "energy_modelled", FIELD_FLAG, JOB(energy_modelled) },
	{ .type = FIELD_DERIVED, .show = show_gpus },
	{ "suspensions", "suspensions", FIELD_AMOUNT, GROUP(suspensions) },
	{ "throttled_ns", "throttled_seconds", FIELD_TIME, GROUP(throttled_ns) },
	{ .type = FIELD_DERIVED, .show = show_delays },
	{ .type = FIELD_DERIVED, .show = show_limits },
	{ .type = FIELD_DERIVED, .show = show_schedule },
	{ "protect", "protect", FIELD_FLAG, STEP(protect) },

	{ "boot_id", NULL, FIELD_TEXT, JOB(boot_id) },
	{ "boot_time_ns", NULL, FIELD_INTEGER, JOB(boot_time_ns), .limit = NANOSECONDS_LIMIT },
	{ "uid", NULL, FIELD_AMOUNT, JOB(uid) },
	{ "owner_unknown", NULL, FIELD_FLAG, JOB(owner_unknown) },
	{ "parent_cgroup", NULL, FIELD_TEXT, JOB(parent_cgroup) },
	{ "limited_by_administrator", NULL, FIELD_FLAG, JOB(limited_by_administrator) },
	{ "slurm_cpus", NULL, FIELD_TEXT, JOB(managers_cpus) },
	{ "energy_joules", NULL, FIELD_REAL, JOB(energy_joules) },
	{ "charged_cpu_ns", NULL, FIELD_AMOUNT, JOB(power.charged_cpu_ns) },
	{ "charged_gpu_joules", NULL, FIELD_REAL, JOB(power.charged_gpu_joules) },
	{ "admitted_khz", NULL, FIELD_AMOUNT, JOB(power.admitted_khz) },
	{ "admitted_cap_watts", NULL, FIELD_REAL, JOB(power.admitted_cap_watts) },
	{ "singled_out", NULL, FIELD_FLAG, JOB(batch.singled_out) },
	{ "following_next", NULL, FIELD_AMOUNT, JOB(following.next_number) },
	{ "following_told", NULL, FIELD_FLAG, JOB(following.told) },
	{ "following_told_excess", NULL, FIELD_FLAG, JOB(following.told_excess) },
	{ "inner_cpu_ns", NULL, FIELD_AMOUNT, JOB(nesting.inner_cpu_ns) },
	{ "finished_inner_cpu_ns", NULL, FIELD_AMOUNT, JOB(nesting.finished_cpu_ns) },
	{ "outer_job", NULL, FIELD_AMOUNT, JOB(nesting.outer_job) },
	{ "outer_finished_cpu_ns", NULL, FIELD_AMOUNT, JOB(nesting.outer_finished_cpu_ns) },
	{ "next_step", NULL, FIELD_AMOUNT, JOB(next_step) },

	{ "delay_cpu_quota_ns", DELAY(DELAY_CPU_QUOTA) },
	{ "delay_shared_quota_ns", DELAY(DELAY_SHARED_QUOTA) },
	{ "delay_power_frequency_ns", DELAY(DELAY_POWER_FREQUENCY) },
	{ "delay_power_quota_ns", DELAY(DELAY_POWER_QUOTA) },
	{ "delay_power_gpu_ns", DELAY(DELAY_POWER_GPU) },
	{ "delay_power_freeze_ns", DELAY(DELAY_POWER_FREEZE) },
	{ "delay_owner_ns", DELAY(DELAY_OWNER) },
	{ "delay_administrator_ns", DELAY(DELAY_ADMINISTRATOR) },
	{ "delay_preemption_ns", DELAY(DELAY_PREEMPTION) },
	{ "delay_guard_ns", DELAY(DELAY_GUARD) },
	{ "delay_memory_ns", DELAY(DELAY_MEMORY) },
	{ "delay_io_ns", DELAY(DELAY_IO) },
	{ "delay_crowding_ns", DELAY(DELAY_CROWDING) },
	{ "delay_full_node_ns", DELAY(DELAY_FULL_NODE) },
	{ "counted_ran_ns", COUNTED(COUNTED_RAN_NS) },
	{ "counted_cpu_ns", COUNTED(COUNTED_CPU_NS) },
	{ "counted_cpu_wait_ns", COUNTED(COUNTED_CPU_WAIT_NS) },
	{ "counted_memory_wait_ns", COUNTED(COUNTED_MEMORY_WAIT_NS) },
	{ "counted_io_wait_ns", COUNTED(COUNTED_IO_WAIT_NS) },
	{ "counted_throttled_ns", NULL, FIELD_AMOUNT, GROUP(rates.counted_throttled_ns) },
	{ "holds_counted_ns", NULL, FIELD_AMOUNT, JOB(delays.holds_counted_ns) },
	{ "capped_by", NULL, FIELD_AMOUNT, JOB(delays.capped_by) },
	{ "capped_mhz_ms", NULL, FIELD_AMOUNT, JOB(delays.capped_mhz_ms) },
	{ "uncapped_mhz_ms", NULL, FIELD_AMOUNT, JOB(delays.uncapped_mhz_ms) },
	{ "delays_incomplete", NULL, FIELD_FLAG, JOB(delays.incomplete) },

	{ "gpus_allocated", NULL, FIELD_LIST, JOB(gpus.allocated) },
	{ "gpus_since_ns", NULL, FIELD_AMOUNT, JOB(gpus.since_ns) },
	{ "gpus_accounted_ns", NULL, FIELD_AMOUNT, JOB(gpus.accounted_ns) },
	{ "gpus_idle_ns", NULL, FIELD_AMOUNT, JOB(gpus.idle_ns) },
	{ "gpus_idle_warned", NULL, FIELD_FLAG, JOB(gpus.idle_warned) },
	{ "gpus_opened", NULL, FIELD_LIST, JOB(gpus.opened) },
	{ "gpus_used", NULL, FIELD_LIST, JOB(gpus.used) },
	{ "gpu_memory_peak_bytes", NULL, FIELD_AMOUNT, JOB(gpus.memory_peak_bytes) },
	{ "gpu_energy_joules", NULL, FIELD_REAL, JOB(gpus.energy_joules) },
	{ "gpu_seconds", NULL, FIELD_REAL, JOB(gpus.seconds) },
	{ "gpu_measured_seconds", NULL, FIELD_REAL, JOB(gpus.measured_seconds) },
	{ "gpu_busy_seconds", NULL, FIELD_REAL, JOB(gpus.busy_seconds) },
	{ "gpu_incomplete", NULL, FIELD_FLAG, JOB(gpus.incomplete) },
	{ "checkpoint", NULL, FIELD_CHOICE, JOB(gpus.checkpoint.state), .names = checkpoint_names },
	{ "checkpoint_processes", NULL, FIELD_LIST, JOB(gpus.checkpoint.processes) },
	{ "checkpoint_bytes", NULL, FIELD_AMOUNT, JOB(gpus.checkpoint.bytes) },
	{ "checkpoint_refused_until_ns", NULL, FIELD_AMOUNT,
	  JOB(gpus.checkpoint.refused_until_ns) },
	{ "checkpoint_was_preempted", NULL, FIELD_FLAG, JOB(gpus.checkpoint.was_preempted) },
	{ "checkpoint_turned_back", NULL, FIELD_FLAG, JOB(gpus.checkpoint.turned_back) },
	{ "checkpoint_damaged", NULL, FIELD_FLAG, JOB(gpus.checkpoint.damaged) },

	{ "memory_max", NULL, FIELD_AMOUNT, GROUP(limits.ceilings.memory_max) },
	{ "memory_high", NULL, FIELD_AMOUNT, GROUP(limits.ceilings.memory_high) },
	{ "swap_max", NULL, FIELD_AMOUNT, GROUP(limits.ceilings.swap_max) },
	{ "memsw", NULL, FIELD_AMOUNT, GROUP(limits.ceilings.memsw) },
	{ "limits_basis", NULL, FIELD_TEXT, GROUP(limits.basis) },
	{ "extra_swap_bytes", NULL, FIELD_AMOUNT, GROUP(limits.extra_swap_bytes) },
	{ "power_quota_cpus", NULL, FIELD_REAL, GROUP(limits.power_quota_cpus) },
	{ "has_own_cpus", NULL, FIELD_FLAG, GROUP(limits.has_own_cpus) },
	{ "loose_peak_bytes", NULL, FIELD_AMOUNT, GROUP(usage.loose_peak_bytes) },
	{ "bound_bytes", NULL, FIELD_AMOUNT, GROUP(limits.bound_bytes) },
	{ "high_lifted", NULL, FIELD_FLAG, GROUP(limits.high_lifted) },
	{ "managers_memory_max", NULL, FIELD_AMOUNT, GROUP(limits.given.of[LIMIT_MEMORY]) },
	{ "managers_memory_high", NULL, FIELD_AMOUNT, GROUP(limits.given.of[LIMIT_HIGH]) },
	{ "managers_swap_max", NULL, FIELD_AMOUNT, GROUP(limits.given.of[LIMIT_SWAP]) },
	{ "written_memory_max", NULL, FIELD_AMOUNT, GROUP(limits.written.of[LIMIT_MEMORY]) },
	{ "written_memory_high", NULL, FIELD_AMOUNT, GROUP(limits.written.of[LIMIT_HIGH]) },
	{ "hugetlb_max", NULL, FIELD_AMOUNT, GROUP(limits.hugetlb_bytes), .zero_is_none = true },
	{ "written_hugetlb_max", NULL, FIELD_AMOUNT, GROUP(limits.written.of[LIMIT_HUGETLB]) },
	{ "written_swap_max", NULL, FIELD_AMOUNT, GROUP(limits.written.of[LIMIT_SWAP]) },
	{ "reported_status", NULL, FIELD_AMOUNT, GROUP(reported_status) },
	{ "ran_ns", NULL, FIELD_AMOUNT, GROUP(ran_ns) },
	{ "running_since_ns", NULL, FIELD_AMOUNT, GROUP(running_since_ns) },
	{ "holds", NULL, FIELD_AMOUNT, GROUP(holds) },
	{ "frozen", NULL, FIELD_FLAG, GROUP(frozen) },
	{ "verdict", NULL, FIELD_CHOICE, GROUP(verdict), .names = job_state_names },
	{ "kill_at_ns", NULL, FIELD_AMOUNT, GROUP(kill_at_ns) },
	{ "asked_to_leave", NULL, FIELD_FLAG, GROUP(sigterm_sent) },
	{ "oom_cause", NULL, FIELD_CHOICE, GROUP(oom_cause), .names = oom_cause_names },
	{ "oom_pid", NULL, FIELD_AMOUNT, GROUP(usage.oom_pid) },
	{ "oom_comm", NULL, FIELD_SHORT_NAME, GROUP(usage.oom_comm) },
	{ "cpu_offset_ns", NULL, FIELD_INTEGER, GROUP(rates.cpu_offset_ns),
	  .limit = NANOSECONDS_LIMIT },
	{ "processes_offset", NULL, FIELD_INTEGER, GROUP(rates.processes_offset) },
	{ "oom_kills_offset", NULL, FIELD_INTEGER, GROUP(rates.oom_kills_offset) },
	{ "read_offset_bytes", IO_OFFSET(READ_BYTES) },
	{ "written_offset_bytes", IO_OFFSET(WRITTEN_BYTES) },
	{ "cpu_wait_offset_ns", IO_OFFSET(CPU_WAIT_NS) },
	{ "memory_wait_offset_ns", IO_OFFSET(MEMORY_WAIT_NS) },
	{ "io_wait_offset_ns", IO_OFFSET(IO_WAIT_NS) },

	{ "no_wait", NULL, FIELD_FLAG, STEP(no_wait) },
	{ "oom_reported", NULL, FIELD_FLAG, STEP(oom_reported) },
	{ "leader_pid", NULL, FIELD_AMOUNT, STEP(leader.pid) },
	{ "leader_start_ticks", NULL, FIELD_AMOUNT, STEP(leader.start_ticks) },
	{ "client_pid", NULL, FIELD_AMOUNT, STEP(client.pid) },
	{ "client_start_ticks", NULL, FIELD_AMOUNT, STEP(client.start_ticks) },
	{ "standing_since_ns", NULL, FIELD_AMOUNT, STEP(schedule.since_ns) },
	{ "warn_signal", NULL, FIELD_AMOUNT, STEP(schedule.warn_signal) },
	{ "preempted", NULL, FIELD_FLAG, STEP(schedule.preempted) },
	{ "displaced_by", NULL, FIELD_AMOUNT, STEP(schedule.preempted_by) },
	{ "anon_before_push_bytes", NULL, FIELD_AMOUNT, STEP(schedule.anon_before_swap_out_bytes) },
	{ "cause", NULL, FIELD_CHOICE, STEP(schedule.notes.cause), .names = cause_names },
	{ "claimant_job", NULL, FIELD_AMOUNT, STEP(schedule.notes.claimant.job) },
	{ "claimant_step", NULL, FIELD_AMOUNT, STEP(schedule.notes.claimant.step) },
	{ "warned_ns", NULL, FIELD_AMOUNT, STEP(schedule.notes.warned_ns) },
	{ "owed", NULL, FIELD_FLAG, STEP(schedule.notes.owed) },
	{},
};

json_t *group_record(const struct agent *agent, const struct group *group)
{
	json_t *record = json_object();

	for (const struct field *field = job_fields; field->type; field++) {
		if (field->show)
			field->show(record, &(struct field_subject){ agent, group });
		else if (field->shown && group_has_field(group, field))
			field_put(record, field, field_in(field, group), true);
	}
	return record;
}
