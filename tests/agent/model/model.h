/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One life of a simulated node under random actions, and what the test knows to be true of it. */

#include "agent/node/parts.h"
#include "support/testing.h"

#define MODEL_CPUS 4
#define MODEL_MEMORY_MIB 2048
#define MODEL_COMMANDS 32
#define MODEL_SUBMISSIONS 8
#define MODEL_TASKS 5 /* in an array */
#define MODEL_MAX_PRIORITY 5
#define MODEL_DEFAULT_MIB 128
#define MODEL_GPUS 3
#define MODEL_USER_GPUS 2
#define MODEL_GPU_MIB 100 /* the most that a job has on one */
#define MODEL_CONTAINERS 8
#define MODEL_LEAKS 4
#define MODEL_RESERVE_MIB 200
#define MODEL_LEAK_STEP_SECONDS 0.05

/* What a node is used for. */
enum model_part {
	PART_JOBS,
	PART_SUBMISSIONS,
	PART_GPUS,
	PART_CONTAINERS,
	PART_GUARD,
	PART_RECORDING,
	PARTS
};

struct size {
	double cpus; /* 0: none */
	uint64_t mib; /* 0: none */
};

/* A job's command, or a step. */
struct model_command {
	struct sim_command *run;
	const char *name;
	struct model_command *job; /* itself, unless it is a step */
	struct size size;
	struct size size_in_doubt; /* of an update that a crash left unanswered */
	unsigned gpus;
	bool has_own_cpus, in_batch_queue;
	bool may_be_ended; /* the agent has been given a reason to */
	bool may_run_out; /* it has asked for less memory than it uses */
	bool stopped_while_waiting;
	bool lost_to_reboot;
	bool lost_to_power_cut; /* its file is not synced, so even its record may be */
	bool seen_over;
};

/* What one ballast submit asked for. */
struct model_submission {
	const char *name;
	uid_t uid;
	uint64_t id; /* 0: it was refused, or is in doubt */
	bool in_doubt; /* the agent died before it answered */
	unsigned tasks, limit; /* 0: it is no array; 0: any */
	struct size size;
	unsigned gpus;
	bool requeue;
	const struct model_submission *after_ok; /* NULL: it depends on none */
	bool may_be_cancelled;
	bool cancelled; /* and the agent has said so */
	unsigned runs_when_cancelled;
	unsigned
		interruptions[MODEL_TASKS]; /* reboots that found a task begun, and not seen over */
	bool seen_over[MODEL_TASKS];
};

/* A job's or a task's process that has begun, on a node with GPUs. */
struct model_gpu_user {
	struct sim_process *process;
	unsigned wanted;
	unsigned gpus; /* that its environment names, as bits */
	bool is_bounded; /* by MaxUserGpus */
	bool restored_by_stop; /* which may put it beside the job that took its GPUs */
};

struct model_gpus {
	struct model_gpu_user *users;
	size_t user_count;
	uint64_t original_mw[MODEL_GPUS];
	bool may_be_damaged; /* the driver has failed in the middle of a checkpoint */
	bool are_isolated, logins_are_denied; /* as seen since the last stop or reload */
};

struct model_container {
	const struct model_place *place;
	struct sim_process *process;
	struct sim_cgroup *cgroups[CONTROLLERS];
	uint64_t quota_us; /* the runtime's own */
	bool is_paused, was_thawed, was_removed; /* by the runtime */
	bool is_suspended; /* by root, whom the agent has answered */
	bool was_listed, was_held, seen_over;
	bool lost_to_reboot, lost_to_power_cut;
};

struct model_leak {
	struct sim_process *process, *child; /* the same, if it has none */
	struct sim_cgroup *home[CONTROLLERS];
	unsigned boot;
	uint64_t grows_until_ns, kill_from_ns;
};

struct model_recording {
	const char *lost_log; /* the events that power cuts have taken from the agent's log */
	size_t frames_checked;
	size_t ordered_from; /* the frames before it may lie across a step back of the clock */
};

/* What is in the settings file. */
struct model_settings {
	bool is_member; /* of a cluster */
	bool isolates, denies_logins, limits_gpus;
	bool throttles_containers, suspends_containers;
	bool guards, records;
};

struct model {
	struct random random;
	int64_t weights[PARTS]; /* of each part's actions; 0: the node does not have it */
	struct model_settings settings;
	struct model_gpus gpus;
	struct model_container containers[MODEL_CONTAINERS];
	size_t container_count;
	struct model_leak leaks[MODEL_LEAKS];
	size_t leak_count;
	struct sim_process *service; /* which the guard must leave alone */
	bool guard_may_kill, memory_may_run_out;
	struct model_recording recording;
	bool queue_may_kill; /* the default one has had Action=auto */
	bool is_ending;
	struct model_command commands[MODEL_COMMANDS];
	size_t command_count;
	struct model_submission submissions[MODEL_SUBMISSIONS];
	size_t submission_count;
	bool power_was_cut;
	struct sim_process *shell; /* of alice's login */
	bool was_member; /* of a cluster, by any settings since the last clean stop */
	bool a_write_has_failed;
	json_t *jobs; /* the live ones, as the agent last listed them */
	const char *broken; /* the promise, and how */
};

#define for_each_command(each, model)                        \
	for (struct model_command *each = (model)->commands; \
	     each < (model)->commands + (model)->command_count; each++)

static inline int64_t pick(struct model *model, int64_t low, int64_t high)
{
	return random_between(&model->random, low, high);
}

static inline bool one_in(struct model *model, int64_t count)
{
	return pick(model, 1, count) == 1;
}

/* The choices have the type of the first, and for text that is a pointer. */
#define ONE_OF(model, first, ...)                                              \
	({                                                                     \
		const typeof((first) + 0) choices_[] = { first, __VA_ARGS__ }; \
                                                                               \
		choices_[pick(model, 0, (int64_t)ARRAY_SIZE(choices_) - 1)];   \
	})

/* A check gives NULL, or what is wrong. */
typedef const char *model_promise(struct model *model);

/* life.c */

enum model_count {
	COUNT_NODES,
	COUNT_FULL_NODES,
	COUNT_STEPS,
	COUNT_CRASHES,
	COUNT_FAILED_WRITES,
	COUNT_TASKS,
	COUNT_CHECKPOINTS,
	COUNT_GPU_LIMITS,
	COUNT_CONTAINERS_HELD,
	COUNT_GUARD_MOVES,
	COUNT_FRAMES,
	COUNTS
};

struct model_life {
	uint64_t counts[COUNTS];
	const char *broken; /* valid until the caller removes the node */
};

struct model_life model_live(uint64_t seed);

/* time.c: programs open their GPUs and leak, and the promises that hold at all times are checked.
 */

void model_pass(struct model *model, double seconds);

/* settings.c */

const char *model_pick_settings(struct model *model);

/* actions.c */

void model_run_job(struct model *model);

/* Something that a user, root or the node does. The agent may crash in it, or be away. */
void model_act(struct model *model);

/* submissions.c: what users do with submitted jobs, and the promises about those. */

void model_submit(struct model *model);
void model_exit_task(struct model *model);
void model_cancel_submission(struct model *model);
void model_note_reboot(struct model *model);
void model_open_gpus_of_tasks(struct model *model);

/* Returns the name of one that is not over yet, or NULL. */
const char *model_let_tasks_finish(struct model *model);

struct size model_held_by_tasks(struct model *model);

model_promise no_task_run_twice_or_early, no_submission_lost, every_task_accounted_for;

/* gpus.c */

void model_add_gpus(struct model *model);
void model_reset_gpus(struct model *model); /* at a reboot */
unsigned model_pick_gpus(struct model *model);

/* It opens the GPUs that its variables name, as soon as it can run. */
void model_open_gpus(struct model *model, struct model_gpu_user user, const char *variables);

void model_break_driver(struct model *model);
void model_lose_gpu(struct model *model);
void model_mend_driver(struct model *model);
void model_before_gpu_stop(struct model *model);
bool model_gpus_can_be_restored(const struct model *model);

/* A program cannot come to its end while it is frozen or its GPU calls wait. */
bool model_can_finish(const struct model *model, const struct sim_process *process);

/* A thread inside a victim does the copy, so it runs for that long though it is preempted. */
bool model_is_thawed_for_checkpoint(const struct model *model, uint64_t job);

/* By how much its memory limits may have been raised. */
uint64_t model_mib_of_checkpoint(struct model *model, const struct sim_process *process);

model_promise no_gpu_given_twice, isolation_has_no_gap, gpu_access_follows_settings;
model_promise no_gpu_limit_raised, no_gpu_left_limited, find_gpu_changed, checkpoints_do_no_harm;

/* containers.c */

void model_name_containers(void);
void model_start_container(struct model *model);
void model_remove_container(struct model *model);
void model_update_container(struct model *model);
void model_pause_container(struct model *model);
void model_suspend_container(struct model *model);
void model_release_containers(struct model *model); /* from pauses and suspensions by hand */
void model_before_container_stop(struct model *model);
void model_note_containers_lost(struct model *model, bool power_is_cut);
bool model_is_container(const struct model *model, const struct sim_cgroup *cgroup);
size_t model_count_containers_held(struct model *model);

/* Returns the name of one that cannot, or NULL. */
const char *model_let_containers_finish(struct model *model);

model_promise runtime_always_wins, no_container_lost, no_container_left_held;
model_promise find_container_changed, each_container_recorded_once;

/* guard.c */

void model_start_leak(struct model *model);
bool model_grow_leaks(struct model *model); /* by one step; returns whether any still grows */
void model_end_leak(struct model *model);
void model_shrink_leaks(struct model *model);

/* Returns what the guard still holds, or NULL. */
const char *model_let_leaks_finish(struct model *model);

model_promise guard_spares_bystanders, guard_shows_what_it_holds, find_held_by_guard;
model_promise guard_kills_only_if_allowed;

/* recording.c */

void model_trouble_recorder(struct model *model);
void model_note_events_lost(struct model *model); /* before a power cut */
void model_note_step_back(struct model *model); /* of the clock */

model_promise no_frame_recorded_twice, each_event_recorded_once;

/* promises.c. Each sets model->broken if one does not hold. */

void model_check(struct model *model);
void model_stop_agent(struct model *model);

/* When every command has ended. */
void model_check_books(struct model *model);

/* Of the agent's latest list; NULL if it has no live job of that name. */
static inline const json_t *model_record_named(const struct model *model, const char *name)
{
	const json_t *record;
	size_t i;

	json_array_foreach(model->jobs, i, record)
		if (streq(json_get_text(record, "name"), name))
			return record;
	return NULL;
}

static inline const json_t *model_record_of(const struct model *model,
					    const struct model_command *job)
{
	return model_record_named(model, job->name);
}

static inline bool model_has_cap(void)
{
	return json_get_real(look("power"), "cap_watts") > 0;
}

/* Keeps the first promise that is broken. */
static inline void model_require(struct model *model, const char *promise, const char *wrong)
{
	if (wrong && !model->broken)
		model->broken = sim_text("%s: %s", promise, wrong);
}
