// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/keys.h"

#include <math.h>
#include <stddef.h>

#include "base/cpumask.h"
#include "base/gpu.h"
#include "base/units.h"
#include "config/penalty_tiers.h"
#include "config/settings.h"
#include "policy/array.h"
#include "protocol.h"

#define FIELD(type, field) offsetof(type, field), sizeof(((type *)NULL)->field)
#define NODE(field) FIELD(struct settings, field)
#define QUEUE(field) FIELD(struct queue_settings, field)
#define USERS(field) FIELD(struct user_rules, field)
#define OVERRIDE(field) FIELD(struct user_override, limits.field)
#define CONTAINERS(field) FIELD(struct container_rules, field)
#define WATCH(field) FIELD(struct watch_rule, field)
#define CLUSTER(field) FIELD(struct cluster_settings, field)
#define WORDS(...) .words = ((const char *const[]){ __VA_ARGS__, NULL })
#define RANGE(low, high) .min = (double)(low), .max = (double)(high)
#define SLURMS .in_cgroup_conf = true

static int parse_controls(const char *text, void *field, struct error *error)
{
	static const char *const words[] = { "memory", "frequency", "power", "suspend" };
	AUTO_FREE char *list = xstrdup(text);
	unsigned controls = 0;
	bool all;

	if (parse_boolean(text, &all, error) == 0) {
		*(unsigned *)field = all ? (1U << ARRAY_SIZE(words)) - 1 : 0;
		return 0;
	}
	for (char *rest = list, *word; (word = strsep(&rest, ","));) {
		size_t i = 0;

		while (i < ARRAY_SIZE(words) && strcasecmp(word, words[i]) != 0)
			i++;
		if (i == ARRAY_SIZE(words))
			return error_set(
				error, -EINVAL,
				"\"%.64s\" is not no, yes, or a list with no spaces such as "
				"memory,frequency,power,suspend",
				text);
		controls |= 1U << i;
	}
	*(unsigned *)field = controls;
	return 0;
}

/* Another program sets the memory limits of such a job, and the job has no CPUs of its own. */
static int parse_external_controls(const char *text, void *field, struct error *error)
{
	unsigned *controls = field, possible = CONTROL_POWER | CONTROL_SUSPEND;

	if (parse_controls(text, controls, error) < 0 ||
	    ((*controls & ~possible) && parse_boolean(text, &(bool){ false }, error) < 0))
		return error_set(error, -EINVAL,
				 "\"%.64s\" is not no, yes, power, suspend or power,suspend", text);
	*controls &= possible;
	return 0;
}

/* An override's default, "inherit", is NO_VALUE, and no limit is 0. */
static bool parse_user_word(const char *text, uint64_t *ret)
{
	*ret = strcasecmp(text, "inherit") == 0 ? NO_VALUE : 0;
	return *ret || means_unlimited(text);
}

static int parse_user_mem(const char *text, void *field, struct error *error)
{
	return parse_user_word(text, field) ? 0 : parse_size(text, field, error);
}

static int parse_user_cpus(const char *text, void *field, struct error *error)
{
	double cpus = 0;
	int r = parse_user_word(text, field) ? 0 : parse_number(text, 0, CPUS_LIMIT, &cpus, error);

	if (cpus > 0)
		*(uint64_t *)field = MAX(llround(cpus * 1000), 1);
	return r;
}

static int parse_user_tasks(const char *text, void *field, struct error *error)
{
	return parse_user_word(text, field) ? 0 : parse_integer(text, 0, 4194304, field, error);
}

static int parse_user_exempt(const char *text, void *field, struct error *error)
{
	bool exempt = false;
	int r;

	if (parse_user_word(text, field) && *(uint64_t *)field == NO_VALUE)
		return 0;
	r = parse_boolean(text, &exempt, error);
	*(uint64_t *)field = exempt;
	return r;
}

static int parse_safe_share(const char *text, void *field, struct error *error)
{
	double *watts = field;
	int r = parse_watts(text, watts, error);

	if (r == 0 && (*watts < 1 || *watts > SHARE_WATTS_LIMIT))
		return error_set(error, -ERANGE, "%.64s is not from 1 W to %.0f W", text,
				 SHARE_WATTS_LIMIT);
	return r;
}

static int parse_gpu_count(const char *text, void *field, struct error *error)
{
	*(uint64_t *)field = NO_VALUE;
	return means_unlimited(text) ? 0 : parse_integer(text, 0, GPUS_LIMIT, field, error);
}

static int parse_vendors(const char *text, void *field, struct error *error)
{
	*(unsigned *)field = VENDORS_AUTO;
	return strcasecmp(text, "auto") == 0 ? 0 : gpu_vendors_parse(text, field, error);
}

static int parse_listen(const char *text, void *field, struct error *error)
{
	bool off = !*text || strcasecmp(text, "off") == 0 || strcasecmp(text, "no") == 0;
	int r = off ? 0 : parse_address(text, &(union address){}, error);

	if (r == 0)
		strncpy(field, off ? "" : text, ADDRESS_TEXT_BYTES - 1);
	return r;
}

/* A line gives only the columns that its key needs. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* clang-format off */
static const struct key node_keys[] = {
	{ "RealMemory", NODE(real_memory_bytes), VALUE_SIZE, RANGE(MIB, 0) },
	{ "SystemReserve", NODE(system_reserve_bytes), VALUE_SIZE, "0" },
	{ "CgroupConf", NODE(cgroup_conf), VALUE_PATH },
	{ "ConstrainRAMSpace", NODE(memory.constrain_ram), VALUE_BOOLEAN, "yes", SLURMS },
	{ "ConstrainSwapSpace", NODE(memory.constrain_swap), VALUE_BOOLEAN, "yes", SLURMS },
	{ "AllowedRAMSpace", NODE(memory.allowed_ram_percent), VALUE_PERCENT, "100", SLURMS },
	{ "AllowedSwapSpace", NODE(memory.allowed_swap_percent), VALUE_PERCENT, "0", SLURMS },
	{ "MaxRAMPercent", NODE(memory.max_ram_percent), VALUE_PERCENT, "100", SLURMS },
	{ "MaxSwapPercent", NODE(memory.max_swap_percent), VALUE_PERCENT, "100", SLURMS },
	{ "MinRAMSpace", NODE(memory.min_ram_bytes), VALUE_SIZE, "30M", SLURMS },
	{ "MemorySwappiness", NODE(memory.swappiness), VALUE_COUNT, RANGE(0, 100), SLURMS },
	{ "ConstrainHugePages", NODE(constrain_huge_pages), VALUE_BOOLEAN, "no" },
	{ "FollowProcesses", NODE(follow_processes), VALUE_BOOLEAN, "no" },
	{ "StallTimeout", NODE(stall_timeout_ns), VALUE_DURATION, "30s", RANGE(100 * NS_PER_MS, 0) },

	{ "KillWait", NODE(kill_wait_ns), VALUE_DURATION, "10s", RANGE(0, 86400 * NS_PER_SEC) },
	{ "SampleInterval", NODE(sample_interval_ns), VALUE_DURATION, "1s",
	  RANGE(50 * NS_PER_MS, 60 * NS_PER_SEC) },
	{ "MaxTasks", NODE(max_tasks), VALUE_COUNT, NULL, RANGE(16, 4194304) },
	{ "MaxJobs", NODE(max_jobs), VALUE_COUNT, "4096", RANGE(1, 65536) },
	{ "MaxArraySize", NODE(max_array_size), VALUE_COUNT, "100000", RANGE(1, ARRAY_SIZE_LIMIT) },
	{ "RerunRetention", NODE(rerun_retention_ns), VALUE_DURATION, "7d", RANGE(0, DURATION_LIMIT_NS) },
	{ "MemoryMargin", NODE(memory_margin_percent), VALUE_PERCENT, "10", RANGE(0, 50) },
	{ "PrivateData", NODE(private_data), VALUE_BOOLEAN },

	{ "History", NODE(history.enabled), VALUE_BOOLEAN, "yes" },
	{ "HistoryRetention", NODE(history.retention_ns), VALUE_DURATION, "365d", RANGE(NS_PER_SEC, 0) },
	{ "HistoryMaxSize", NODE(history.max_bytes), VALUE_SIZE, "2G", RANGE(MIB, 0) },
	{ "Recording", NODE(recording.enabled), VALUE_BOOLEAN, "yes" },
	{ "RecordingInterval", NODE(recording.interval_ns), VALUE_DURATION, "1m",
	  RANGE(NS_PER_SEC, 3600 * NS_PER_SEC) },
	{ "RecordingRetention", NODE(recording.retention_ns), VALUE_DURATION, "28d", RANGE(NS_PER_SEC, 0) },
	{ "RecordingMaxSize", NODE(recording.max_bytes), VALUE_SIZE, "512M", RANGE(MIB, 0) },
	{ "MetricsListen", NODE(metrics.listen), VALUE_CUSTOM, "off", .parse = parse_listen },
	{ "MetricsUser", NODE(metrics.user), VALUE_TEXT },
	{ "MetricsTextfile", NODE(metrics.textfile), VALUE_PATH },
	{ "MetricsInterval", NODE(metrics.interval_ns), VALUE_DURATION, "15s",
	  RANGE(100 * NS_PER_MS, 3600 * NS_PER_SEC) },
	{ "MetricsJobs", NODE(metrics.jobs), VALUE_BOOLEAN, "yes" },
	{ "Hook", NODE(hook.program), VALUE_PATH },
	{ "HookUser", NODE(hook.user), VALUE_TEXT },
	{ "HookTimeout", NODE(hook.timeout_ns), VALUE_DURATION, "30s",
	  RANGE(100 * NS_PER_MS, 3600 * NS_PER_SEC) },

	{ "Governor", NODE(governor.mode), VALUE_CHOICE, "off", WORDS("off", "load") },
	{ "GovernorInterval", NODE(governor.interval_ns), VALUE_DURATION, "100ms",
	  RANGE(10 * NS_PER_MS, 60 * NS_PER_SEC) },
	{ "Performance", NODE(governor.performance), VALUE_COUNT, "50", RANGE(1, 100) },
	{ "UpThreshold", NODE(governor.up_threshold), VALUE_COUNT, RANGE(6, 99) },
	{ "JumpThreshold", NODE(governor.jump_threshold), VALUE_COUNT, RANGE(0, 100) },
	{ "ConsiderNice", NODE(governor.consider_nice), VALUE_BOOLEAN, "no" },

	{ "PowerCap", NODE(power.cap_watts), VALUE_CUSTOM, "off", .parse = power_parse_cap },
	{ "PowerReserved", NODE(power.reserved_watts), VALUE_CUSTOM, "0", .parse = power_parse_watts },
	{ "OtherWatts", NODE(power.other_watts), VALUE_CUSTOM, "0", .parse = power_parse_watts },
	{ "PowerLayout", NODE(power.layout_path), VALUE_PATH },
	{ "PowerMeter", NODE(power.meter), VALUE_TEXT, "auto" },
	{ "PowerMeterTimeout", NODE(power.meter_timeout_ns), VALUE_DURATION, "30s",
	  RANGE(100 * NS_PER_MS, 86400 * NS_PER_SEC) },
	{ "PowerInterval", NODE(power.interval_ns), VALUE_DURATION, "0", RANGE(0, 600 * NS_PER_SEC) },
	{ "PowerFloorCpus", NODE(power.floor_cpus), VALUE_NUMBER, "0.1", RANGE(0.01, 4096) },
	{ "PowerFreeze", NODE(power.freeze), VALUE_BOOLEAN, "no" },
	{ "PowerProbe", NODE(power.probe), VALUE_BOOLEAN, "no" },
	{ "PowerBackstop", NODE(power.backstop), VALUE_BOOLEAN, "yes" },
	{ "PowerStrategy", NODE(power.strategy), VALUE_CHOICE, "fair", WORDS("fair", "greedy") },
	{},
};

static const struct key queue_keys[] = {
	{ "MaxUserPriority", QUEUE(max_user_priority), VALUE_INTEGER, "0",
	  RANGE(INT32_MIN, INT32_MAX) },
	{ "AllowProtect", QUEUE(allow_protect), VALUE_BOOLEAN, "no" },
	{ "Pin", QUEUE(pin), VALUE_BOOLEAN, "no" },
	{ "ThreadHints", QUEUE(thread_hints), VALUE_BOOLEAN, "yes" },
	{ "DefaultMem", QUEUE(default_mem_bytes), VALUE_SIZE, "0" },
	{ "MaxTime", QUEUE(max_time_ns), VALUE_DURATION, "UNLIMITED", RANGE(NS_PER_SEC, 0) },
	{ "Users", QUEUE(users), VALUE_TEXT, "ALL" },
	{ "Guarantee", QUEUE(guarantee_percent), VALUE_PERCENT, "0", RANGE(0, 100) },
	{ "Action", QUEUE(rules.action), VALUE_CHOICE, "suspend",
	  WORDS("suspend", "auto", "kill", "none") },
	{ "Basis", QUEUE(rules.basis), VALUE_CHOICE, "requested", WORDS("requested", "measured") },
	{ "Victims", QUEUE(rules.victims), VALUE_CHOICE, "promises", WORDS("promises", "planner") },
	{ "Grace", QUEUE(rules.grace_ns), VALUE_DURATION, "15s", RANGE(0, 86400 * NS_PER_SEC) },
	{ "MinRunTime", QUEUE(rules.min_run_ns), VALUE_DURATION, "5s", RANGE(0, DURATION_LIMIT_NS) },
	{ "PassTime", QUEUE(rules.pass_ns), VALUE_DURATION, "60s" },
	{ "Weights", QUEUE(weights), VALUE_TEXT },
	{ "MinUserShare", QUEUE(min_user_share_percent), VALUE_PERCENT, "1", RANGE(0, 100) },
	{ "MaxUserShare", QUEUE(max_user_share_percent), VALUE_PERCENT, "100" },
	{ "OrderPolicy", QUEUE(rules.planner.order_policy), VALUE_CHOICE, "priority_first",
	  WORDS("userlimit_first", "priority_first") },
	{ "Ordering", QUEUE(ordering), VALUE_CHOICE, "fifo", WORDS("fifo", "fair") },
	{ "Calculator", QUEUE(rules.planner.calculator), VALUE_CHOICE, "dominant",
	  WORDS("memory", "dominant") },
	{ "ConservativeDRF", QUEUE(rules.planner.conservative_drf), VALUE_BOOLEAN, "no" },
	{ "RoundLimit", QUEUE(round_limit_percent), VALUE_PERCENT, "100", RANGE(0, 100) },
	{ "QueueLimit", QUEUE(queue_limit_percent), VALUE_PERCENT, "100", RANGE(0, 100) },
	{ "MinThreshold", QUEUE(threshold_percent), VALUE_PERCENT, "0" },
	{ "MinAllocationMem", QUEUE(min_allocation_bytes), VALUE_SIZE, "1M" },
	{ "MinAllocationCpus", QUEUE(min_allocation_cpus), VALUE_NUMBER, "0", RANGE(0, 4096) },
	{ "MaxUserGpus", QUEUE(rules.max_user_gpus), VALUE_CUSTOM, "UNLIMITED", .parse = parse_gpu_count },
	{ "IdleGpuWarn", QUEUE(idle_gpu_warn_ns), VALUE_DURATION, "UNLIMITED", RANGE(NS_PER_SEC, 0) },
	{ "IdleGpuEnd", QUEUE(idle_gpu_end_ns), VALUE_DURATION, "UNLIMITED", RANGE(NS_PER_SEC, 0) },
	{ "GpuCheckpoint", QUEUE(gpu_checkpoint), VALUE_BOOLEAN, "no" },
	{},
};

static const struct key gpus_keys[] = {
	{ "Vendors", FIELD(struct gpu_settings, vendors), VALUE_CUSTOM, "auto", .parse = parse_vendors },
	{ "Isolate", FIELD(struct gpu_settings, isolate), VALUE_BOOLEAN, "no" },
	{ "Power", FIELD(struct gpu_settings, power), VALUE_BOOLEAN, "no" },
	{},
};

static const struct key guard_keys[] = {
	{ "Enforce", FIELD(struct guard_settings, enforce), VALUE_BOOLEAN, "no" },
	{ "Reserve", FIELD(struct guard_settings, reserve_bytes), VALUE_SIZE, "0" },
	{ "ResumeAfter", FIELD(struct guard_settings, resume_after_ns), VALUE_DURATION, "5s",
	  RANGE(NS_PER_SEC, DURATION_LIMIT_NS) },
	{ "KillAfter", FIELD(struct guard_settings, kill_after_ns), VALUE_DURATION, "5m", RANGE(NS_PER_SEC, 0) },
	{},
};

static const struct key slurm_keys[] = {
	{ "Enforce", FIELD(struct slurm_settings, enforce), VALUE_CUSTOM, "no", .parse = parse_controls },
	{ "Priority", FIELD(struct slurm_settings, priority), VALUE_INTEGER, "0",
	  RANGE(-PRIORITY_LIMIT, PRIORITY_LIMIT) },
	{ "AskController", FIELD(struct slurm_settings, ask_controller), VALUE_BOOLEAN, "no" },
	{ "Squeue", FIELD(struct slurm_settings, squeue), VALUE_PATH },
	{ "SlurmConf", FIELD(struct slurm_settings, slurm_conf), VALUE_PATH },
	{ "KillWait", FIELD(struct slurm_settings, kill_wait_ns), VALUE_DURATION, "30s",
	  RANGE(0, 86400 * NS_PER_SEC) },
	{},
};

static const struct key slurm_class_keys[] = {
	{ "Priority", FIELD(struct slurm_class, priority), VALUE_INTEGER, "0",
	  RANGE(-PRIORITY_LIMIT, PRIORITY_LIMIT) },
	{},
};

static const struct key users_keys[] = {
	{ "Enforce", USERS(enforce), VALUE_BOOLEAN, "no" },
	{ "Mem", USERS(defaults.mem_bytes), VALUE_CUSTOM, "0", .parse = parse_user_mem },
	{ "Cpus", USERS(defaults.millicpus), VALUE_CUSTOM, "0", .parse = parse_user_cpus },
	{ "Tasks", USERS(defaults.tasks), VALUE_CUSTOM, "0", .parse = parse_user_tasks },
	{ "Burst", USERS(fair_use.burst_ns), VALUE_DURATION, "0", RANGE(0, 86400 * NS_PER_SEC) },
	{ "Penalties", USERS(fair_use.penalties), VALUE_CUSTOM, "no", .parse = parse_penalty_tiers },
	{ "PenaltyAfter", USERS(fair_use.penalty_after_ns), VALUE_DURATION, "10m",
	  RANGE(NS_PER_SEC, DURATION_LIMIT_NS) },
	{ "ForgiveAfter", USERS(fair_use.forgive_after_ns), VALUE_DURATION, "3h",
	  RANGE(NS_PER_SEC, DURATION_LIMIT_NS) },
	{ "ExemptPrograms", USERS(exempt_programs), VALUE_TEXT },
	{ "CpuWeight", USERS(cpu_weight), VALUE_COUNT, "100", RANGE(1, 10000) },
	{ "TotalMem", USERS(total_mem_bytes), VALUE_CUSTOM, "0", .parse = parse_user_mem },
	{ "MinUid", USERS(min_uid), VALUE_COUNT, "1000", RANGE(1, UINT32_MAX) },
	{ "RunOutside", USERS(run_outside), VALUE_BOOLEAN, "no" },
	{ "Cron", USERS(cron), VALUE_BOOLEAN, "no" },
	{ "Gpus", USERS(gpus), VALUE_BOOLEAN, "yes" },
	{},
};

static const struct key override_keys[] = {
	{ "Mem", OVERRIDE(mem_bytes), VALUE_CUSTOM, "inherit", .parse = parse_user_mem },
	{ "Cpus", OVERRIDE(millicpus), VALUE_CUSTOM, "inherit", .parse = parse_user_cpus },
	{ "Tasks", OVERRIDE(tasks), VALUE_CUSTOM, "inherit", .parse = parse_user_tasks },
	{ "Exempt", OVERRIDE(exempt), VALUE_CUSTOM, "inherit", .parse = parse_user_exempt },
	{},
};

#define PRIORITY(fallback) VALUE_INTEGER, fallback, RANGE(-PRIORITY_LIMIT, PRIORITY_LIMIT)

static const struct key containers_keys[] = {
	{ "Enforce", CONTAINERS(enforce), VALUE_CUSTOM, "no", .parse = parse_external_controls },
	{ "Priority", CONTAINERS(priority), PRIORITY("0") },
	{ "RootlessPriority", CONTAINERS(rootless_priority), PRIORITY("0") },
	{ "GuaranteedPriority", CONTAINERS(pod_priorities[QOS_GUARANTEED]), PRIORITY("0") },
	{ "BurstablePriority", CONTAINERS(pod_priorities[QOS_BURSTABLE]), PRIORITY("-1") },
	{ "BestEffortPriority", CONTAINERS(pod_priorities[QOS_BEST_EFFORT]), PRIORITY("-2") },
	{ "FreezePods", CONTAINERS(freeze_pods), VALUE_TEXT, "no" },
	{ "Exempt", CONTAINERS(exempt), VALUE_TEXT, "no" },
	{ "Labels", CONTAINERS(labels), VALUE_TEXT, "com.docker.compose.project,com.docker.compose.service" },
	{ "DockerRoot", CONTAINERS(docker_root), VALUE_PATH },
	{ "PodmanRoot", CONTAINERS(podman_root), VALUE_PATH, "/var/lib/containers/storage" },
	{},
};

static const struct key container_keys[] = {
	{ "Priority", FIELD(struct container_rule, priority), PRIORITY("0") },
	{},
};

static const struct key watch_keys[] = {
	{ "Path", WATCH(path), VALUE_TEXT },
	{ "Priority", WATCH(priority), PRIORITY("0") },
	{ "Enforce", WATCH(enforce), VALUE_CUSTOM, "no", .parse = parse_external_controls },
	{},
};

static const struct key cluster_keys[] = {
	{ "SafeShare", CLUSTER(safe_watts), VALUE_CUSTOM, .parse = parse_safe_share },
	{ "User", CLUSTER(user), VALUE_TEXT, "ballast-cluster" },
	{ "Name", CLUSTER(name), VALUE_TEXT, "default" },
	{ "Endpoints", CLUSTER(endpoints), VALUE_TEXT },
	{ "Layout", CLUSTER(layout), VALUE_PATH },
	{ "CAFile", CLUSTER(ca_file), VALUE_PATH },
	{ "CertFile", CLUSTER(cert_file), VALUE_PATH },
	{ "KeyFile", CLUSTER(key_file), VALUE_PATH },
	{ "NodePasswordFile", CLUSTER(password_files[ROLE_NODE]), VALUE_PATH },
	{ "CoordinatorPasswordFile", CLUSTER(password_files[ROLE_COORDINATOR]), VALUE_PATH },
	{ "AdminPasswordFile", CLUSTER(password_files[ROLE_ADMIN]), VALUE_PATH },
	{ "ReaderPasswordFile", CLUSTER(password_files[ROLE_READER]), VALUE_PATH },
	{ "Candidate", CLUSTER(candidate), VALUE_BOOLEAN, "yes" },
	{ "NodeTimeout", CLUSTER(node_timeout_ns), VALUE_DURATION, "15s",
	  RANGE(3 * NS_PER_SEC, 3600 * NS_PER_SEC) },
	{ "ReservationLead", CLUSTER(reservation_lead_ns), VALUE_DURATION, "1m",
	  RANGE(0, 86400 * NS_PER_SEC) },
	{},
};

const struct section sections[] = {
	{ "", node_keys, 0 },
	{ "queue", queue_keys, offsetof(struct settings, queues),
	  offsetof(struct settings, queue_count), sizeof(struct queue_settings) },
	{ "cluster", cluster_keys, offsetof(struct settings, cluster) },
	{ "slurm", slurm_keys, offsetof(struct settings, slurm) },
	{ "gpus", gpus_keys, offsetof(struct settings, gpus) },
	{ "guard", guard_keys, offsetof(struct settings, guard) },
	{ "users", users_keys, offsetof(struct settings, users) },
	{ "user", override_keys, offsetof(struct settings, users.users),
	  offsetof(struct settings, users.user_count), sizeof(struct user_override) },
	{ "group", override_keys, offsetof(struct settings, users.groups),
	  offsetof(struct settings, users.group_count), sizeof(struct user_override) },
	{ "partition", slurm_class_keys, offsetof(struct settings, partitions),
	  offsetof(struct settings, partition_count), sizeof(struct slurm_class) },
	{ "qos", slurm_class_keys, offsetof(struct settings, qoses),
	  offsetof(struct settings, qos_count), sizeof(struct slurm_class) },
	{ "containers", containers_keys, offsetof(struct settings, containers) },
	{ "container", container_keys, offsetof(struct settings, containers.named),
	  offsetof(struct settings, containers.named_count), sizeof(struct container_rule) },
	{ "watch", watch_keys, offsetof(struct settings, watches),
	  offsetof(struct settings, watch_count), sizeof(struct watch_rule) },
	{},
};

const char *const passed_over_keys[] = {
	"AllowedDevicesFile", "AllowedKmemSpace", "CgroupAutomount", "CgroupJobIdPaths",
	"CgroupMountpoint", "CgroupPlugin", "CgroupReleaseAgentDir", "CgroupSlice",
	"ConstrainCores", "ConstrainDevices", "ConstrainKmemSpace", "EnableControllers",
	"EnableExtraControllers", "IgnoreSystemd", "IgnoreSystemdOnFailure", "MaxKmemPercent",
	"MemoryLimitEnforcement", "MemoryLimitThreshold", "MinKmemSpace", "RootOwnedCgroups",
	"SignalChildrenProcesses", "SystemdTimeout", "TaskAffinity", NULL,
};
/* clang-format on */
