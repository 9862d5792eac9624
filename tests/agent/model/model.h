/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One life of a made-up node under random actions, and what the test knows to be true of it. */

#include "agent/node/parts.h"
#include "support/testing.h"

#define MODEL_CPUS 4
#define MODEL_MEMORY_MIB 2048
#define MODEL_COMMANDS 32
#define MODEL_SUBMISSIONS 8
#define MODEL_TASKS 5 /* in an array */
#define MODEL_MAX_PRIORITY 5
#define MODEL_DEFAULT_MIB 128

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
	bool has_own_cpus;
	bool may_be_ended; /* the agent has been given a reason to */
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
	bool requeue;
	const struct model_submission *after_ok; /* NULL: it depends on none */
	bool may_be_cancelled;
	bool cancelled; /* and the agent has said so */
	unsigned runs_when_cancelled;
	unsigned
		interruptions[MODEL_TASKS]; /* reboots that found a task begun, and not seen over */
	bool seen_over[MODEL_TASKS];
};

struct model {
	struct random random;
	struct model_command commands[MODEL_COMMANDS];
	size_t command_count;
	struct model_submission submissions[MODEL_SUBMISSIONS];
	size_t submission_count;
	bool power_was_cut;
	struct sim_process *shell; /* of alice's login */
	bool is_member; /* of a cluster, by the settings in the file */
	bool was_member; /* by any since the last clean stop */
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

/* actions.c */

const char *model_pick_settings(struct model *model);
void model_run_job(struct model *model);

/* Something that a user, root or the node does. The agent may crash in it, or be away. */
void model_act(struct model *model);

/* submissions.c: what users do with submitted jobs, and the promises about those. */

void model_submit(struct model *model);
void model_exit_task(struct model *model);
void model_cancel_submission(struct model *model);
void model_note_reboot(struct model *model);

/* Returns the name of one that is not over yet, or NULL. */
const char *model_let_tasks_finish(struct model *model);

struct size model_held_by_tasks(struct model *model);

/* Each gives NULL, or what is wrong. The last is for when all are over. */
const char *no_task_run_twice_or_early(struct model *model);
const char *no_submission_lost(struct model *model);
const char *every_task_accounted_for(struct model *model);

/* promises.c. Each sets model->broken if one does not hold. */

/* Of the agent's latest list; NULL if it has no live job of that name. */
const json_t *model_record_of(const struct model *model, const struct model_command *job);

void model_check(struct model *model);
void model_check_stop(struct model *model, bool said_restored);

/* When every command has ended. */
void model_check_books(struct model *model);
