// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "metrics/families.h"

#include <stddef.h>

#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define FAMILIES(...) ((const struct family[]){ __VA_ARGS__, {} })
#define FROM_NS .scale = 1e-9

/* A line gives only the columns that it needs. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* clang-format off */
static const struct family agent[] = {
	{ "up", GAUGE, "up", "Whether the agent answered" },
	{ "agent_start_time_seconds", GAUGE, "status.start_time", "When the agent started" },
	{ "agent_cpu_seconds_total", COUNTER, "totals.agent.cpu_ns", "The agent's CPU time", FROM_NS },
	{ "agent_resident_bytes", GAUGE, "totals.agent.resident_bytes", "The agent's memory" },
	{ "agent_ticks_total", COUNTER, "totals.agent.ticks", "Samples taken of all jobs" },
	{ "agent_tick_seconds_total", COUNTER, "totals.agent.tick_ns", "Time that those took", FROM_NS },
	{ "agent_sample_interval_seconds", GAUGE, "totals.agent.sample_interval_ns",
	  "SampleInterval", FROM_NS },
	{ "agent_warnings", LENGTH, "status.warnings", "Warnings that ballast status shows" },
	{ "agent_tasks_tracked", GAUGE, "status.health.tasks_tracked", "Threads in the BPF maps" },
	{ "agent_tasks_capacity", GAUGE, "status.health.tasks_capacity", "MaxTasks" },
	{ "agent_failed_inserts_total", COUNTER, "status.health.failed_inserts",
	  "Times that a BPF map was full" },
	{ "agent_lost_events_total", COUNTER, "status.health.lost_events",
	  "Times that the BPF ring buffer was full" },
	{ "history_working", GAUGE, "status.history.working", "Whether history is being written" },
	{ "history_size_bytes", GAUGE, "status.history.bytes", "What the history database holds" },
	{ "history_jobs_unwritten", GAUGE, "status.history.jobs_unwritten",
	  "Finished jobs that wait in memory for the disk" },
	{ "history_jobs_lost_total", COUNTER, "status.history.jobs_lost",
	  "Finished jobs that history will never have" },
	{ "history_helper_failures_total", COUNTER, "status.history.helper_failures",
	  "Times that ballast-history died or could not start" },
	{ "recording_working", GAUGE, "status.recording.working", "Whether the node is being recorded" },
	{ "recording_size_bytes", GAUGE, "status.recording.bytes", "What the recording's files hold" },
	{ "recording_frames_lost_total", COUNTER, "status.recording.frames_lost", "Intervals that could not be recorded" },
	{ "recording_events_lost_total", COUNTER, "status.recording.events_lost", "Events that the recording will never have" },
	{ "recording_helper_failures_total", COUNTER, "status.recording.helper_failures", "Times that ballast-recording died or could not start" },
	{ "events_total", COUNTER, "totals.events", "What the agent did, by type of event",
	  .each = "type" },
	{},
};

static const struct family node[] = {
	{ "node_cpus", LENGTH, "cpus", "CPUs online" },
	{ "node_load_ratio", GAUGE, "load", "The mean load of those CPUs" },
	{ "node_memory_total_bytes", GAUGE, "memory.total_bytes", "The node's memory" },
	{ "node_memory_available_bytes", GAUGE, "memory.available_bytes",
	  "What can be had without swapping" },
	{ "node_memory_for_jobs_bytes", GAUGE, "memory.real_bytes", "RealMemory less SystemReserve" },
	{ "node_unheld_cpus", GAUGE, "free.cpus", "CPUs that no job has been admitted to" },
	{ "node_unheld_bytes", GAUGE, "free.mem_bytes", "Memory that no job has been admitted to" },
	{ "node_outside_bytes", GAUGE, "outside.mem_bytes", "Memory in use outside those jobs" },
	{ "node_swap_total_bytes", GAUGE, "memory.swap_total_bytes", "The node's swap" },
	{ "node_swap_used_bytes", GAUGE, "memory.swap_used_bytes", "Swap in use" },
	{},
};

static const struct family guard[] = {
	{ "guard_enforcing", GAUGE, "enforce", "Whether the guard acts, or only says what it would do" },
	{ "guard_trouble", GAUGE, "trouble", "Whether the node is in trouble for lack of memory" },
	{ "guard_reserve_bytes", GAUGE, "reserve_bytes", "The memory that the guard keeps available" },
	{ "guard_held", GAUGE, "held", "Process trees that it keeps from growing" },
	{ "guard_frozen", GAUGE, "frozen", "Jobs and process trees that it has frozen" },
	{},
};

static const struct family cpu[] = {
	{ "cpu_load_ratio", GAUGE, "load", "The busy share of the last sample" },
	{ "cpu_frequency_hertz", GAUGE, "khz", "The CPU's frequency", .scale = 1e3 },
	{},
};

static const struct family power[] = {
	{ "power_watts", GAUGE, "watts", "Power drawn, by that meter or model" },
	{ "power_cap_watts", GAUGE, "cap_watts", "The power cap in force" },
	{ "power_cap_reachable", GAUGE, "reachable", "Whether the agent can bring power down to it" },
	{ "power_energy_joules_total", COUNTER, "energy_joules", "Energy drawn" },
	{ "power_modelled", GAUGE, "modelled", "Whether the power drawn is anything but a trusted measurement" },
	{ "power_modelled_energy_joules_total", COUNTER, "modelled_joules", "The part of the energy that was modelled" },
	{},
};

static const struct family queue[] = {
	{ "queue_jobs_in_line", GAUGE, "in_line", "Jobs that wait to start or resume" },
	{ "queue_guaranteed_cpus", GAUGE, "guarantee.cpus", "CPUs that the queue is guaranteed" },
	{ "queue_guaranteed_bytes", GAUGE, "guarantee.mem_bytes", "Memory that it is guaranteed" },
	{ "queue_held_cpus", GAUGE, "held.cpus", "CPUs that its jobs hold" },
	{ "queue_held_bytes", GAUGE, "held.mem_bytes", "Memory that its jobs hold" },
	{},
};

static const struct family node_gpus[] = {
	{ "node_gpus", LENGTH, "gpus", "GPUs that the agent knows" },
	{ "node_unheld_gpus", GAUGE, "free.gpus", "GPUs that a new job could have" },
	{},
};

static const struct family queue_gpus[] = {
	{ "queue_guaranteed_gpus", GAUGE, "guarantee.gpus", "GPUs that the queue is guaranteed" },
	{ "queue_held_gpus", GAUGE, "held.gpus", "GPUs that its jobs hold" },
	{},
};

static const struct family gpu[] = {
	{ "gpu_utilization_ratio", GAUGE, "utilization", "The GPU's busy share of the last sample" },
	{ "gpu_memory_bytes", GAUGE, "memory_bytes", "Its memory in use" },
	{ "gpu_memory_total_bytes", GAUGE, "memory_total_bytes", "All its memory" },
	{ "gpu_power_watts", GAUGE, "watts", "The power that it draws" },
	{ "gpu_power_limit_watts", GAUGE, "limit_watts", "Its power limit" },
	{ "gpu_energy_joules_total", COUNTER, "energy_joules", "The energy that it has drawn" },
	{ "gpu_stray_processes", LENGTH, "strays", "Processes that use it outside any allocation" },
	{ "gpu_job_id", GAUGE, "job", "The id of the job that it is allocated to" },
	{},
};

static const struct family logins[] = {
	{ "logins_enforced", GAUGE, "logins.enforced", "Whether users' limits and penalties are enforced" },
	{ "logins_oom_kills_total", COUNTER, "logins.oom_kills", "Processes of users' sessions that were killed for memory" },
	{ "logins_limits_pending", GAUGE, "logins.limits_pending", "Users' memory limits that do not fit yet" },
	{ "logins_penalties", GAUGE, "logins.penalties", "Users who have a CPU penalty, or would have" },
	{ "hook_runs_total", COUNTER, "hook.runs", "Events that the hook was run for" },
	{ "hook_failures_total", COUNTER, "hook.failures", "Those runs that failed or took too long" },
	{ "hook_dropped_total", COUNTER, "hook.dropped", "Events that the hook never got" },
	{ "hook_queued", GAUGE, "hook.queued", "Events that wait for the hook" },
	{ "slurm_controller_up", GAUGE, "slurm_controller.working", "Whether slurmctld answered the last time that it was asked" },
	{ "slurm_questions_total", COUNTER, "slurm_controller.questions", "Times that slurmctld was asked about a job" },
	{ "slurm_failures_total", COUNTER, "slurm_controller.failures", "Those questions that got no answer" },
	{ "slurm_jobs_pending", GAUGE, "slurm_controller.jobs_pending", "Jobs whose name or final state is still to come from slurmctld" },
	{ "slurm_states_missed_total", COUNTER, "slurm_controller.states_missed", "Jobs that slurmctld had forgotten when it was asked how they ended" },
	{},
};

static const struct family login[] = {
	{ "login_quota_cpus", GAUGE, "quota_cpus", "The user's CPU quota, unless they may burst" },
	{ "login_burst_left_seconds", GAUGE, "burst_left_seconds", "How long they may run at full speed" },
	{ "login_penalty_end_time_seconds", GAUGE, "penalty_end_time", "When their penalty ends" },
	{ "login_strikes", GAUGE, "strikes", "Their penalties that are not forgiven yet" },
	{},
};

#define TALLY(prefix, whose) FAMILIES( \
	{ prefix "jobs", GAUGE, "jobs", whose " jobs, by state", .each = "state" }, \
	{ prefix "jobs_finished_total", COUNTER, "finished", whose " finished jobs", .each = "state" }, \
	{ prefix "jobs_cpu_seconds_total", COUNTER, "cpu_ns", whose " jobs' CPU time", FROM_NS }, \
	{ prefix "jobs_energy_joules_total", COUNTER, "energy_joules", whose " jobs' energy" }, \
	{ prefix "jobs_memory_bytes", GAUGE, "memory_bytes", whose " jobs' memory, with cache" }, \
	{ prefix "jobs_anon_bytes", GAUGE, "anon_bytes", whose " jobs' heap and shared memory" }, \
	{ prefix "jobs_swap_bytes", GAUGE, "swap_bytes", whose " jobs' swap" }, \
	{ prefix "jobs_read_bytes_total", COUNTER, "read_bytes", whose " jobs' reads from storage" }, \
	{ prefix "jobs_written_bytes_total", COUNTER, "written_bytes", whose " jobs' writes to storage" }, \
	{ prefix "jobs_cpu_wait_seconds_total", COUNTER, "cpu_wait_ns", whose " jobs' wait for a CPU", FROM_NS }, \
	{ prefix "jobs_memory_wait_seconds_total", COUNTER, "memory_wait_ns", whose " jobs' wait for memory", FROM_NS }, \
	{ prefix "jobs_io_wait_seconds_total", COUNTER, "io_wait_ns", whose " jobs' wait for I/O", FROM_NS }, \
	{ prefix "jobs_gpu_seconds_total", COUNTER, "gpu_seconds", whose " jobs' time on GPUs" }, \
	{ prefix "jobs_gpu_busy_seconds_total", COUNTER, "gpu_busy_seconds", whose " jobs' busy time on GPUs" }, \
	{ prefix "jobs_gpu_energy_joules_total", COUNTER, "gpu_energy_joules", whose " jobs' energy on GPUs" }, \
	{ prefix "jobs_gpu_memory_bytes", GAUGE, "gpu_memory_bytes", whose " jobs' memory on GPUs" })

static const struct family job[] = {
	{ "job_cpu_seconds_total", COUNTER, "cpu_ns", "The job's CPU time", FROM_NS },
	{ "job_throttled_seconds_total", COUNTER, "throttled_seconds", "Time held back by a quota" },
	{ "job_power_capped_seconds_total", COUNTER, "power_capped_seconds", "Time held back by the power cap" },
	{ "job_energy_joules_total", COUNTER, "energy_joules", "Its share of the energy" },
	{ "job_memory_bytes", GAUGE, "memory_bytes", "Its memory, with cache" },
	{ "job_memory_peak_bytes", GAUGE, "memory_peak_bytes", "The peak of that" },
	{ "job_anon_bytes", GAUGE, "anon_bytes", "Its heap and shared memory" },
	{ "job_anon_peak_bytes", GAUGE, "anon_peak_bytes", "The peak of that" },
	{ "job_swap_bytes", GAUGE, "swap_bytes", "Its swap" },
	{ "job_hugetlb_bytes", GAUGE, "hugetlb_bytes", "Its huge pages" },
	{ "job_read_bytes_total", COUNTER, "read_bytes", "What it read from storage" },
	{ "job_written_bytes_total", COUNTER, "written_bytes", "What it wrote to storage" },
	{ "job_cpu_wait_seconds_total", COUNTER, "cpu_wait_seconds", "Time that it waited for a CPU" },
	{ "job_memory_wait_seconds_total", COUNTER, "memory_wait_seconds", "Time that it waited for memory" },
	{ "job_io_wait_seconds_total", COUNTER, "io_wait_seconds", "Time that it waited for I/O" },
	{ "job_memory_limit_bytes", GAUGE, "limits.memory_max", "Its hard memory limit" },
	{ "job_memory_high_bytes", GAUGE, "limits.memory_high", "Its soft memory limit" },
	{ "job_requested_bytes", GAUGE, "request.mem_bytes", "The memory that it asked for" },
	{ "job_requested_cpus", GAUGE, "request.cpus", "The CPUs that it asked for" },
	{ "job_requested_gpus", GAUGE, "request.gpus", "The GPUs that it asked for" },
	{ "job_threads", GAUGE, "tasks", "Its threads" },
	{ "job_oom_kills_total", COUNTER, "oom_kills", "Its processes that were killed for memory" },
	{ "job_suspensions_total", COUNTER, "suspensions", "Times that it was suspended" },
	{ "job_incomplete", GAUGE, "incomplete", "Whether its figures are known to miss something" },
	{},
};

static const struct family job_gpus[] = {
	{ "job_gpus", LENGTH, "gpus", "The GPUs that the job was given, or has opened" },
	{ "job_gpu_utilization_ratio", GAUGE, "gpu_load", "Their mean busy share of the last sample" },
	{ "job_gpu_seconds_total", COUNTER, "gpu_seconds", "Its time on them, summed" },
	{ "job_gpu_memory_bytes", GAUGE, "gpu_memory_bytes", "Its memory on them" },
	{ "job_gpu_memory_peak_bytes", GAUGE, "gpu_memory_peak_bytes", "The peak of that" },
	{ "job_gpu_energy_joules_total", COUNTER, "gpu_energy_joules", "Its share of their energy" },
	{ "job_gpu_incomplete", GAUGE, "gpu_incomplete", "Whether its GPU figures are known to miss something" },
	{},
};

/* `job` and `instance` are Prometheus's own labels. */
#define JOB_LABELS "job_id", "id", "job_name", "name", "user", "user"
#define GPU_LABELS "gpu", "index", "uuid", "uuid"

const struct family_group family_groups[] = {
	{ "", NULL, agent },
	{ "status", LABELS("version", "version", "mode", "mode", "cgroup", "cgroup",
			   "config_hash", "config_hash"),
	  FAMILIES({ "agent_info", INFO, "", "The agent's version and settings" }) },
	{ "status", NULL, node },
	{ "status.guard", NULL, guard },
	{ "status.cpus", LABELS("cpu", "cpu"), cpu },
	{ "status.power", LABELS("meter", "source", "scope", "scope"), power },
	{ "status.power.meters", LABELS("meter", "source", "name", "name"),
	  FAMILIES({ "power_meter_ok", GAUGE, "ok", "Whether the meter has no fault that needs mending" }) },
	{ "status.queues", LABELS("queue", "name"), queue },
	{ "status", NULL, node_gpus, .needs_gpus = true },
	{ "status.queues", LABELS("queue", "name"), queue_gpus, .needs_gpus = true },
	{ "gpus", LABELS(GPU_LABELS, "name", "name", "vendor", "vendor", "pci", "pci", "state", "state"),
	  FAMILIES({ "gpu_info", INFO, "", "A GPU, and its state" }) },
	{ "gpus", LABELS(GPU_LABELS), gpu },
	{ "status", NULL, logins },
	{ "status.logins.users", LABELS("user", "user", "uid", "uid"), login },
	{ "totals.sources", LABELS("source", "source"), TALLY("", "All") },
	{ "totals.users", LABELS("user", "user", "uid", "uid", "source", "source"),
	  TALLY("user_", "The user's") },
	{ "jobs", LABELS(JOB_LABELS, "source", "source", "queue", "queue", "priority", "priority",
			 "state", "state"),
	  FAMILIES({ "job_info", INFO, "", "A job that is waiting, running or suspended" }) },
	{ "jobs", LABELS(JOB_LABELS, "runtime", "labels.runtime", "container_id", "labels.container_id",
			 "image", "labels.image", "namespace", "labels.namespace", "pod", "labels.pod",
			 "qos_class", "labels.qos_class", "watch", "labels.watch"),
	  FAMILIES({ "job_labels", INFO, "labels", "What a container, a pod or a watched cgroup is" }) },
	{ "jobs", LABELS(JOB_LABELS), job },
	{ "jobs", LABELS(JOB_LABELS), job_gpus, .needs_gpus = true },
	{},
};
/* clang-format on */
