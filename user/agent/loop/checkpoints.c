// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/loop/checkpoints.h"

#include "agent/control/gpus.h"
#include "agent/core/helper_call.h"
#include "agent/jobs/notices.h"
#include "agent/sample/gpu_reader.h"
#include "apply/gpu_control.h"
#include "apply/journal.h"
#include "base/units.h"

#define REFUSED_NS (600 * NS_PER_SEC)
#define RETRY_NS (5 * NS_PER_SEC)
#define PREPARATION_LIMIT_NS (30 * NS_PER_SEC) /* from the lock to the copy */
#define TRIES 3

struct checkpointer {
	struct helper_caller *caller;
	struct timer *timer;
	uint64_t job; /* whose step is under way */
	bool running; /* its helper */
};

static char *journal_directory(const struct job *job)
{
	return xasprintf(JOURNAL_CHECKPOINTS "/%" PRIu64, job->id);
}

static int journal_processes(struct agent *agent, const struct job *job, struct error *error)
{
	AUTO_FREE char *directory = journal_directory(job);
	AUTO_FREE char *processes = json_line(job->gpus.checkpoint.processes);

	processes[strlen(processes) - 1] = '\0';
	return journal_replace_value(agent->journal, directory, JOURNAL_CHECKPOINT, processes,
				     error);
}

void checkpoint_forget(struct agent *agent, struct job *job)
{
	struct gpu_checkpoint *checkpoint = &job->gpus.checkpoint;
	AUTO_FREE char *directory = journal_directory(job);

	if (!job_is_checkpointed(job))
		return;
	checkpoint->state = CHECKPOINT_NONE;
	checkpoint->bytes = 0;
	checkpoint->locked = false;
	json_decref(TAKE_PTR(checkpoint->processes));
	freezer_follow_checkpoint(agent, job);
	store_save(agent, job);
	journal_forget(agent->journal, directory);
}

/* A freeze comes before the save, since the next agent would take a held job that runs as thawed.
 */
static void enter(struct agent *agent, struct job *job, enum checkpoint_state state)
{
	struct gpu_checkpoint *checkpoint = &job->gpus.checkpoint;

	checkpoint->state = state;
	checkpoint->locked = false;
	checkpoint->tries = 0;
	if (state == CHECKPOINT_RESTORING || state == CHECKPOINT_UNLOCKING)
		checkpoint->due_ns = 0;
	/* Or the next round would take the copy for memory outside any job. */
	sample_job(agent, job);
	freezer_follow_checkpoint(agent, job);
	store_save(agent, job);
	agent->notify->capacity_changed(agent);
}

/* It keeps its GPUs, and runs on unless it was frozen before. The next round decides what else. */
static void turn_back(struct agent *agent, struct job *job, enum checkpoint_state state)
{
	struct schedule *schedule = &job_main_step(job)->schedule;

	job->gpus.checkpoint.refused_until_ns = monotonic_ns() + REFUSED_NS;
	job->gpus.checkpoint.turned_back = true;
	if (!job->gpus.checkpoint.was_preempted) {
		schedule->freezing = schedule->preempted = false;
		/* It was warned of a suspension, so a kill takes a new warning. */
		schedule->notes = (struct sched_notes){};
		group_release(agent, &job->group, HOLD_PREEMPTION, NULL);
	}
	enter(agent, job, state);
}

static void refuse(struct agent *agent, struct job *job, const char *why)
{
	event_record(agent, (struct event){ "gpu_checkpoint_refused", &job->group, .tell = true },
		     "%s is not checkpointed, and its GPU memory is untouched: %s",
		     group_label(&job->group).text, why);
	turn_back(agent, job,
		  job->gpus.checkpoint.state == CHECKPOINT_SAVING ? CHECKPOINT_RESTORING :
								    CHECKPOINT_UNLOCKING);
}

static void report_damage(struct agent *agent, struct job *job, const char *step, const char *why)
{
	AUTO_FREE char *text = xasprintf("%s may be damaged, so check its results: %s failed: %s",
					 group_label(&job->group).text, step, why);

	job->gpus.checkpoint.damaged = true;
	event_record(agent, (struct event){ "gpu_damage", &job->group, .tell = true }, "%s", text);
	job_tell_absent_owner(agent, job, text);
}

static void on_locked(struct agent *agent, struct job *job, const char *failure, bool is_certain)
{
	struct gpu_checkpoint *checkpoint = &job->gpus.checkpoint;

	if (failure) {
		checkpoint->never_locked = is_certain && checkpoint->tries == 0;
		refuse(agent, job, failure);
		return;
	}
	/* Its memory no longer changes, so a reading now gives what the copy will take. */
	checkpoint->locked = true;
	checkpoint->awaited_reports = sample_gpus_soon(agent);
	checkpoint->due_ns = monotonic_ns() + PREPARATION_LIMIT_NS;
}

static void on_saved(struct agent *agent, struct job *job, const char *failure, bool was_sent)
{
	if (failure && !was_sent) {
		refuse(agent, job, failure);
	} else if (failure) {
		report_damage(agent, job, "the copy to host memory", failure);
		turn_back(agent, job, CHECKPOINT_RESTORING);
	} else {
		job->gpus.checkpoint.awaited_reports = sample_gpus_soon(agent);
		job->gpus.checkpoint.due_ns = 0;
		job_main_step(job)->schedule.since_ns = monotonic_ns();
		enter(agent, job, CHECKPOINT_SAVED);
		event_record(agent, (struct event){ "gpu_checkpoint", &job->group, .tell = true },
			     "%s has moved %s of GPU memory to host memory, until it runs again",
			     group_label(&job->group).text,
			     format_size(job->gpus.checkpoint.bytes).text);
	}
}

/* Returns whether the step will be tried again. */
static bool try_again(struct gpu_checkpoint *checkpoint)
{
	checkpoint->due_ns = monotonic_ns() + RETRY_NS;
	return ++checkpoint->tries < TRIES;
}

/* Nothing was copied back. */
static void put_off_restore(struct agent *agent, struct job *job, const char *why)
{
	struct gpu_checkpoint *checkpoint = &job->gpus.checkpoint;

	checkpoint->due_ns = monotonic_ns() + RETRY_NS;
	if (!checkpoint->was_put_off)
		event_record(agent,
			     (struct event){ "gpu_restore_waits", &job->group, .tell = true },
			     "the GPU memory of %s stays in host memory: %s",
			     group_label(&job->group).text, why);
	checkpoint->was_put_off = true;
	checkpoint->awaited_reports = sample_gpus_soon(agent);
	job_main_step(job)->schedule.preempted = true;
	enter(agent, job, CHECKPOINT_SAVED);
	group_hold(agent, &job->group, HOLD_PREEMPTION, "preempted, until its GPU memory is back");
}

/* One that got no answer may yet have worked, or work the next time. */
static void on_restored(struct agent *agent, struct job *job, const char *failure, bool answered)
{
	if (failure && !job->gpus.checkpoint.damaged)
		report_damage(agent, job, "the copy back to its GPU", failure);
	if (answered || !try_again(&job->gpus.checkpoint))
		enter(agent, job, CHECKPOINT_UNLOCKING);
}

static void on_unlocked(struct agent *agent, struct job *job, const char *failure)
{
	struct gpu_checkpoint *checkpoint = &job->gpus.checkpoint;
	bool may_be_locked = failure && !checkpoint->never_locked;

	if (may_be_locked && try_again(checkpoint))
		return;
	if (may_be_locked && !checkpoint->damaged)
		report_damage(agent, job, "unlocking it", failure);
	else if (!checkpoint->turned_back && !checkpoint->damaged)
		event_record(agent, (struct event){ "gpu_restore", &job->group, .tell = true },
			     "%s has its GPU memory back", group_label(&job->group).text);
	checkpoint_forget(agent, job);
	checkpoint->awaited_reports = sample_gpus_soon(agent);
	limits_apply(agent, &job->group);
	agent->notify->capacity_changed(agent);
}

static void on_answer(struct agent *agent, const json_t *reply, const char *failure)
{
	struct job *job = job_find_id(agent->jobs, agent->checkpointer->job);
	bool was_sent = helper_call_was_sent(agent->checkpointer->caller);
	bool busy = streq(json_get_text(reply, "code") ?: "", "busy");
	enum checkpoint_state state =
		job && group_is_live(&job->group) ? job->gpus.checkpoint.state : CHECKPOINT_NONE;

	failure = failure ?: json_get_text(reply, "error");
	if (state == CHECKPOINT_LOCKING)
		on_locked(agent, job, failure, reply || !was_sent);
	else if (state == CHECKPOINT_SAVING)
		on_saved(agent, job, failure, was_sent);
	/* One that turned back has never let go of its GPUs, so it cannot wait for them. */
	else if (state == CHECKPOINT_RESTORING && (busy || !was_sent) &&
		 !job->gpus.checkpoint.turned_back)
		put_off_restore(agent, job, failure);
	else if (state == CHECKPOINT_RESTORING)
		on_restored(agent, job, failure, reply && !busy);
	else if (state == CHECKPOINT_UNLOCKING)
		on_unlocked(agent, job, failure);
	checkpoints_continue(agent);
}

static void call(struct agent *agent, struct job *job, const char *op, uint64_t timeout_ns)
{
	struct checkpointer *checkpointer = agent->checkpointer;

	if (!checkpointer->caller)
		checkpointer->caller = helper_caller_new(agent, "GpuCheckpoint", on_answer);
	checkpointer->job = job->id;
	checkpointer->running = true;
	freezer_follow_checkpoint(agent, job);
	helper_caller_run(checkpointer->caller, gpu_control_command);
	helper_call(checkpointer->caller,
		    gpu_checkpoint_request(op, job->gpus.checkpoint.processes), timeout_ns);
}

static void lock(struct agent *agent, struct job *job)
{
	size_t count = json_array_size(job->gpus.checkpoint.processes);
	struct error error;

	if (journal_processes(agent, job, &error) < 0)
		on_locked(agent, job, error.text, true);
	else
		call(agent, job, "lock", GPU_CALL_TIMEOUT_NS + count * GPU_LOCK_TIMEOUT_NS);
}

static bool has_process(const json_t *processes, uint64_t pid)
{
	for (size_t i = 0; i < json_array_size(processes); i++)
		if (json_get_u64(json_array_get(processes, i), "pid") == pid)
			return true;
	return false;
}

static bool are_all_locked(const struct job *job, const json_t *processes)
{
	for (size_t i = 0; i < json_array_size(processes); i++)
		if (!has_process(job->gpus.checkpoint.processes,
				 json_get_u64(json_array_get(processes, i), "pid")))
			return false;
	return true;
}

static void add_new_processes(json_t *known, const json_t *found)
{
	for (size_t i = 0; i < json_array_size(found); i++)
		if (!has_process(known, json_get_u64(json_array_get(found, i), "pid")))
			json_array_append(known, json_array_get(found, i));
}

/* The last moment at which it can be left untouched. */
static void raise_ceilings(struct agent *agent, struct job *job)
{
	struct gpu_checkpoint *checkpoint = &job->gpus.checkpoint;
	AUTO_JSON json_t *processes = NULL;
	struct error why;

	sample_memory(agent);
	sample_job(agent, job);
	sample_checkpoint_room(job);
	processes = checkpoint_processes(snapshot(agent), job, &why);
	if (processes && !are_all_locked(job, processes) && ++checkpoint->tries < TRIES) {
		add_new_processes(checkpoint->processes, processes);
		checkpoint->locked = false;
		store_save(agent, job);
		return;
	}
	if (!processes || !are_all_locked(job, processes)) {
		refuse(agent, job,
		       processes ? "new processes of its own keep opening a GPU" : why.text);
		return;
	}
	/* One that has left the GPU since is locked all the same. */
	add_new_processes(processes, checkpoint->processes);
	json_decref(checkpoint->processes);
	checkpoint_plan(job, TAKE_PTR(processes));
	if (journal_processes(agent, job, &why) < 0) {
		refuse(agent, job, why.text);
		return;
	}
	checkpoint->bytes = round_up_to_mib(gpu_checkpoint_bytes(checkpoint->processes)) * MIB;
	enter(agent, job, CHECKPOINT_SAVING);
	limits_apply(agent, &job->group);
}

static bool ceilings_are_raised(struct job *job)
{
	for_each_group(group, job)
		if (group_is_active(group) &&
		    (group->limits.work ||
		     group->limits.written.of[LIMIT_MEMORY] < group_limits(group).of[LIMIT_MEMORY]))
			return false;
	return true;
}

/* The room for a copy is known only once the one before it has taken its own. */
static bool another_is_about_to_copy(const struct agent *agent, const struct job *job)
{
	for_each_busy_job(other, agent)
		if (other != job && group_is_live(&other->group) &&
		    (other->gpus.checkpoint.locked ||
		     other->gpus.checkpoint.state == CHECKPOINT_SAVING))
			return true;
	return false;
}

/* Returns when to look at it again, if it has to wait. */
static uint64_t take_step(struct agent *agent, struct job *job, uint64_t now)
{
	const struct gpu_checkpoint *checkpoint = &job->gpus.checkpoint;
	uint64_t copy_ns = gpu_copy_timeout_ns(checkpoint->processes);
	bool locking = checkpoint->state == CHECKPOINT_LOCKING;

	if (locking && !checkpoint->locked && another_is_about_to_copy(agent, job))
		return NO_VALUE;
	if (locking && !checkpoint->locked)
		lock(agent, job);
	else if (locking && agent->node->gpus.reports >= checkpoint->awaited_reports)
		raise_ceilings(agent, job);
	else if (checkpoint->state == CHECKPOINT_SAVING && ceilings_are_raised(job))
		call(agent, job, "checkpoint", copy_ns);
	else if (now < checkpoint->due_ns)
		return checkpoint->due_ns;
	else if (checkpoint->state == CHECKPOINT_RESTORING)
		call(agent, job, "restore", copy_ns);
	else if (checkpoint->state == CHECKPOINT_UNLOCKING)
		call(agent, job, "unlock", GPU_CALL_TIMEOUT_NS);
	else
		refuse(agent, job,
		       locking ? "its GPUs cannot be read" : "its memory ceiling cannot be raised");
	return 0;
}

static bool is_busy(const struct checkpointer *checkpointer)
{
	return checkpointer->caller && helper_caller_is_busy(checkpointer->caller);
}

static void on_due(struct agent *agent, void *unused)
{
	struct checkpointer *checkpointer = agent->checkpointer;
	uint64_t next_ns = NO_VALUE;

	for_each_busy_job(job, agent)
		if (!is_busy(checkpointer) && checkpoint_is_under_way(job) &&
		    group_is_live(&job->group))
			next_ns = earlier(next_ns, take_step(agent, job, monotonic_ns()));
	if (is_busy(checkpointer))
		return;
	timer_set(checkpointer->timer, next_ns);
	if (next_ns == NO_VALUE && checkpointer->running)
		helper_caller_run(checkpointer->caller, NULL);
	checkpointer->running &= next_ns != NO_VALUE;
}

void checkpoints_continue(struct agent *agent)
{
	if (agent->checkpointer && (agent->node->gpus.count > 0 || agent->checkpointer->running))
		timer_set(agent->checkpointer->timer, 0);
}

void checkpoints_finish_step(struct agent *agent)
{
	if (!agent->checkpointer || !agent->checkpointer->caller)
		return;
	helper_call_wait(agent->checkpointer->caller);
	agent->checkpointer->caller = helper_caller_free(agent->checkpointer->caller);
}

static void adopt(struct agent *agent, struct job *job)
{
	struct gpu_checkpoint *checkpoint = &job->gpus.checkpoint;
	AUTO_FREE char *directory = journal_directory(job);

	checkpoint->due_ns =
		checkpoint->state == CHECKPOINT_SAVING ? monotonic_ns() + PREPARATION_LIMIT_NS : 0;
	checkpoint->awaited_reports = 1;
	if (job->of_earlier_boot || !job_main_step(job))
		checkpoint->state = CHECKPOINT_NONE;
	/* A stop or ballast restore has put it back. Doing so again is harmless, and makes sure. */
	else if (checkpoint->state != CHECKPOINT_LOCKING &&
		 !journal_original(agent->journal, directory, JOURNAL_CHECKPOINT))
		checkpoint->state = CHECKPOINT_RESTORING;
	timer_set(agent->checkpointer->timer, 0);
}

void checkpoints_open(struct agent *agent)
{
	if (agent->options.observe)
		return;
	agent->checkpointer = xcalloc(1, sizeof(*agent->checkpointer));
	agent->checkpointer->timer = timer_new(agent, on_due, NULL);
	for_each_job(job, agent)
		if (job_is_checkpointed(job))
			adopt(agent, job);
}

void checkpoints_close(struct agent *agent)
{
	AUTO_FREE struct checkpointer *checkpointer = TAKE_PTR(agent->checkpointer);

	if (!checkpointer)
		return;
	helper_caller_free(checkpointer->caller);
	timer_free(checkpointer->timer);
}
