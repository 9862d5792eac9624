/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* ballast.conf, read and checked. See docs/reference/settings.md. */

#include <limits.h>

#include "base/address.h"
#include "base/error.h"
#include "config/power_settings.h"
#include "policy/ceilings.h"
#include "policy/containers.h"
#include "policy/preempt/live.h"
#include "policy/user_limits.h"

#define DEFAULT_CONFIG_PATH "/etc/ballast/ballast.conf"
#define DEFAULT_QUEUE "default"

struct json_t;

enum queue_ordering {
	ORDERING_FIFO,
	ORDERING_FAIR,
};

struct queue_member {
	bool is_group;
	uint64_t id;
};

struct queue_settings {
	char *name;
	int64_t max_user_priority; /* MaxUserPriority */
	bool allow_protect; /* AllowProtect */
	bool pin; /* Pin */
	bool thread_hints; /* ThreadHints */
	uint64_t default_mem_bytes; /* DefaultMem; 0: none */
	uint64_t max_time_ns; /* MaxTime; NO_VALUE: unlimited */
	uint64_t idle_gpu_warn_ns, idle_gpu_end_ns; /* IdleGpuWarn, IdleGpuEnd; NO_VALUE: never */
	bool gpu_checkpoint; /* GpuCheckpoint */

	/* As the file gives them; config/queues.c turns them into what follows. */
	char *users, *weights;
	float guarantee_percent, min_user_share_percent, max_user_share_percent;
	float round_limit_percent, queue_limit_percent, threshold_percent;
	enum queue_ordering ordering;
	uint64_t min_allocation_bytes;
	double min_allocation_cpus;

	struct queue_rules rules;
	bool restricted; /* to its members */
	struct queue_member *members;
	size_t member_count;
	bool removed; /* from the file: it takes no new job, and lasts for those that it has */
};

enum governor_mode {
	GOVERNOR_OFF, /* the kernel's governor stays */
	GOVERNOR_LOAD,
};

struct governor_settings {
	enum governor_mode mode; /* Governor */
	uint64_t interval_ns; /* GovernorInterval */
	uint64_t performance; /* Performance */
	uint64_t up_threshold, jump_threshold; /* NO_VALUE: as Performance gives */
	bool consider_nice; /* ConsiderNice */
};

/* What the agent can do to a job. An Enforce= line is a set of the first four. */
enum control {
	CONTROL_MEMORY = 1 << 0, /* ceilings */
	CONTROL_FREQUENCY = 1 << 1, /* setting the frequency of its CPUs */
	CONTROL_POWER = 1 << 2, /* a CPU quota, to shed power */
	CONTROL_SUSPEND = 1 << 3, /* freezing, for whatever reason */
	CONTROL_REQUEST = 1 << 4, /* ballast update */
	CONTROL_END = 1 << 5, /* signals */
};

struct slurm_settings {
	unsigned enforce; /* Enforce: enum control */
	int64_t priority; /* Priority */
	uint64_t kill_wait_ns; /* KillWait */
	bool ask_controller; /* AskController */
	char *squeue; /* Squeue; NULL: the one on the usual path */
	char *slurm_conf; /* SlurmConf; NULL: where Slurm's commands look */
};

/* [partition NAME] and [qos NAME] */
struct slurm_class {
	char *name;
	int64_t priority; /* Priority */
};

/* What an etcd user may do in a cluster. */
enum cluster_role {
	ROLE_NODE,
	ROLE_COORDINATOR,
	ROLE_ADMIN,
	ROLE_READER,
	ROLE_COUNT,
};

/* [cluster]. The agent reads only the first two. */
struct cluster_settings {
	double safe_watts; /* SafeShare; 0: the node is no member */
	char *user; /* User */
	char *name; /* Name */
	char *endpoints; /* Endpoints */
	char *layout; /* Layout */
	char *ca_file, *cert_file, *key_file; /* CAFile, CertFile, KeyFile */
	char *password_files[ROLE_COUNT]; /* NodePasswordFile and the like; NULL: none */
	bool candidate; /* Candidate */
	uint64_t node_timeout_ns; /* NodeTimeout */
	uint64_t reservation_lead_ns; /* ReservationLead */
};

struct history_settings {
	bool enabled; /* History */
	uint64_t retention_ns; /* HistoryRetention; NO_VALUE: unlimited */
	uint64_t max_bytes; /* HistoryMaxSize */
};

struct recording_settings {
	bool enabled; /* Recording */
	uint64_t interval_ns; /* RecordingInterval */
	uint64_t retention_ns; /* RecordingRetention; NO_VALUE: unlimited */
	uint64_t max_bytes; /* RecordingMaxSize */
};

struct metrics_settings {
	char listen[ADDRESS_TEXT_BYTES]; /* MetricsListen; "": off */
	char *user; /* MetricsUser; NULL: ballast, or else nobody */
	char *textfile; /* MetricsTextfile; NULL: off */
	uint64_t interval_ns; /* MetricsInterval */
	bool jobs; /* MetricsJobs */
};

struct hook_settings {
	char *program; /* Hook; NULL: none */
	char *user; /* HookUser; NULL: ballast-hook, or else nobody */
	uint64_t timeout_ns; /* HookTimeout */
};

#define VENDORS_AUTO UINT_MAX

struct gpu_settings {
	unsigned vendors; /* Vendors: bits by enum gpu_vendor, or VENDORS_AUTO */
	bool isolate; /* Isolate */
	bool power; /* Power */
};

struct guard_settings {
	bool enforce; /* Enforce */
	uint64_t reserve_bytes; /* Reserve; 0: by the node's size */
	uint64_t resume_after_ns; /* ResumeAfter */
	uint64_t kill_after_ns; /* KillAfter; NO_VALUE: never */
};

/* To add a key, add its field here, its line in config/keys.c and its row in
 * docs/reference/settings.md. */
struct settings {
	uint64_t real_memory_bytes; /* RealMemory */
	uint64_t system_reserve_bytes; /* SystemReserve */
	uint64_t real_mib; /* RealMemory less SystemReserve: the R of the memory rules */
	char *cgroup_conf; /* CgroupConf; NULL: none */
	struct memory_rules memory;
	bool constrain_huge_pages; /* ConstrainHugePages */
	bool follow_processes; /* FollowProcesses */
	uint64_t stall_timeout_ns; /* StallTimeout */
	uint64_t kill_wait_ns; /* KillWait: from SIGTERM to SIGKILL */
	uint64_t sample_interval_ns; /* SampleInterval */
	uint64_t max_tasks; /* MaxTasks; NO_VALUE: by the size of the node */
	uint64_t max_jobs; /* MaxJobs: alive or waiting */
	uint64_t max_array_size; /* MaxArraySize */
	uint64_t rerun_retention_ns; /* RerunRetention */
	float memory_margin_percent; /* MemoryMargin */
	bool private_data; /* PrivateData */
	bool hides_pids; /* /proc does, so users cannot see each other's commands there */
	struct governor_settings governor;
	struct power_settings power;
	struct gpu_settings gpus;
	struct guard_settings guard;
	struct history_settings history;
	struct recording_settings recording;
	struct metrics_settings metrics;
	struct hook_settings hook;

	struct queue_settings *queues; /* the default queue is always among them */
	size_t queue_count;
	struct json_t *section_indexes; /* of the named sections: { KIND: { NAME: INDEX } } */
	struct json_t *queue_keys; /* as the file gives them: { QUEUE: { KEY: TEXT } } */

	struct slurm_settings slurm;
	struct slurm_class *partitions, *qoses;
	size_t partition_count, qos_count;

	struct user_rules users;

	struct container_rules containers;
	struct watch_rule *watches;
	size_t watch_count;

	struct cluster_settings cluster;

	uint64_t hash; /* of the values in force, for the node report */
};

/* What the defaults depend on. */
struct machine {
	uint64_t memory_bytes;
	bool hides_pids;
	uint64_t open_low_ports; /* how many of those just below 1024 anyone may listen on */
	char name[HOST_NAME_MAX + 1];
};

int machine_read(struct machine *ret, struct error *error);

/* A NULL path is the default one, which need not exist. Warnings are logged. */
int settings_load(const char *path, const struct machine *machine, struct settings **ret,
		  struct error *error);
void settings_free(struct settings *settings);

static inline void settings_free_on_exit(struct settings **settings)
{
	settings_free(*settings);
}

#define AUTO_SETTINGS CLEANUP(settings_free_on_exit)

/* The rules of a Slurm cgroup.conf alone; with a NULL path, those of an empty ballast.conf. */
int settings_load_memory_rules(const char *cgroup_conf, struct memory_rules *ret,
			       struct error *error);

/*
 * Adds a queue that the file no longer has, from its entry in an earlier queue_keys. Without one,
 * it gets the default queue's limits, no guarantee, and is never killed.
 */
void settings_keep_queue(struct settings *settings, const char *name, const struct json_t *keys);

/* A removed one too. */
const struct queue_settings *settings_find_queue(const struct settings *settings, const char *name);

/* Of a Slurm job: its QOS's, failing that its partition's, or else [slurm]'s. Either may be NULL.
 */
int64_t settings_slurm_priority(const struct settings *settings, const char *partition,
				const char *qos);
