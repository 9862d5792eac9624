// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Asks slurmctld about the node's jobs, through ballast-slurm. See docs/reference/slurm.md. */

#include "agent/core/helper_call.h"
#include "agent/sources/slurm.h"
#include "base/log.h"
#include "base/random.h"
#include "policy/slurm_pace.h"

#define PATIENCE_NS (60 * NS_PER_SEC)

struct slurm_controller {
	struct helper_caller *caller;
	struct timer *timer;
	uint64_t asked_ns, quiet_until_ns;
	unsigned failures_in_a_row;
	bool as_root; /* as the helper runs now */
	bool is_private; /* it has shown root a job that it hid from others */
	uint64_t questions, failures, unanswered;
};

static double chance(void)
{
	return (double)random_below(UINT32_MAX) / UINT32_MAX;
}

static bool is_on(const struct agent *agent)
{
	return agent->slurm_controller && agent->settings->slurm.ask_controller;
}

static bool is_slurms(const struct job *job)
{
	return streq(job->source->name, SLURM_SOURCE);
}

static bool needs_answer(const struct job *job)
{
	if (!is_slurms(job) || slurm_facts(job)->job_id == NO_VALUE)
		return false;
	return group_is_over(&job->group) ? job->awaits_final_state : !slurm_facts(job)->is_told;
}

static struct slurm_inquiry *inquiry_of(const struct job *job)
{
	return &slurm_facts(job)->inquiry;
}

void slurm_controller_wake(struct agent *agent)
{
	struct slurm_controller *controller = agent->slurm_controller;
	uint64_t next_ns = NO_VALUE;

	if (!is_on(agent))
		return;
	for_each_known_job(job, agent->jobs) {
		if (!needs_answer(job))
			continue;
		if (!inquiry_of(job)->due_ns)
			inquiry_of(job)->due_ns = monotonic_ns() +
				slurm_first_delay_ns(group_is_over(&job->group),
						     slurm_facts(job)->nodes, chance());
		next_ns = earlier(next_ns, inquiry_of(job)->due_ns);
	}
	timer_set(controller->timer,
		  helper_caller_is_busy(controller->caller) ?
			  NO_VALUE :
			  MAX(next_ns, controller->quiet_until_ns));
}

static void run_helper(struct agent *agent, bool as_root)
{
	const struct slurm_settings *settings = &agent->settings->slurm;
	const char *const argv[] = { SLURM_HELPER, as_root ? "root" : "nobody",
				     settings->squeue ?: "", settings->slurm_conf ?: "", NULL };

	agent->slurm_controller->as_root = as_root;
	helper_caller_run(agent->slurm_controller->caller, argv);
}

/* One that is over goes first, since the controller will forget it. */
static bool is_more_urgent(const struct job *job, const struct job *other)
{
	if (group_is_over(&job->group) != group_is_over(&other->group))
		return group_is_over(&job->group);
	return inquiry_of(job)->due_ns < inquiry_of(other)->due_ns;
}

static bool is_open(const struct job *job)
{
	return needs_answer(job) && !inquiry_of(job)->question;
}

static struct job *most_urgent(struct agent *agent, uint64_t now)
{
	struct job *found = NULL;

	for_each_known_job(job, agent->jobs)
		if (is_open(job) && inquiry_of(job)->due_ns <= now &&
		    (!found || is_more_urgent(job, found)))
			found = job;
	return found;
}

static bool is_early_task_of(const struct job *job, uint64_t array)
{
	return slurm_facts(job)->array_job_id == array &&
		slurm_facts(job)->array_task_id < SLURM_SHARED_INDEXES;
}

/* Its own, or its array's. */
static uint64_t id_to_ask_about(struct agent *agent, const struct job *chosen)
{
	const struct slurm_facts *slurm = slurm_facts(chosen);
	unsigned tasks = 0;

	if (is_early_task_of(chosen, slurm->array_job_id))
		for_each_known_job(job, agent->jobs)
			tasks += is_open(job) && is_early_task_of(job, slurm->array_job_id);
	return tasks >= SLURM_SHARED_TASKS ? slurm->array_job_id : slurm->job_id;
}

/* Adds a question, and every job that its answer will cover. */
static void add_question(struct agent *agent, json_t *questions, uint64_t id)
{
	json_t *wanted = json_array();

	json_array_append_new(questions,
			      json_pack("{s:I, s:o}", "id", (json_int_t)id, "jobs", wanted));
	for_each_known_job(job, agent->jobs) {
		if (!is_open(job) || (slurm_facts(job)->job_id != id && !is_early_task_of(job, id)))
			continue;
		inquiry_of(job)->question = json_array_size(questions);
		json_array_append_new(wanted, json_integer((json_int_t)slurm_facts(job)->job_id));
	}
}

static bool needs_root(struct agent *agent)
{
	for_each_known_job(job, agent->jobs)
		if (needs_answer(job) && inquiry_of(job)->was_missing)
			return true;
	return agent->slurm_controller->is_private;
}

static void on_timer(struct agent *agent, void *owner)
{
	struct slurm_controller *controller = owner;
	AUTO_JSON json_t *questions = json_array();
	uint64_t now = monotonic_ns();
	const struct job *job;

	while (json_array_size(questions) < SLURM_QUESTIONS_AT_ONCE &&
	       (job = most_urgent(agent, now)))
		add_question(agent, questions, id_to_ask_about(agent, job));
	if (json_array_size(questions)) {
		if (needs_root(agent) != controller->as_root)
			run_helper(agent, !controller->as_root);
		controller->asked_ns = now;
		helper_call(controller->caller, json_pack("{s:O}", "questions", questions),
			    PATIENCE_NS);
	}
	slurm_controller_wake(agent);
}

static void stop_asking(struct agent *agent, struct job *job)
{
	if (!group_is_over(&job->group)) {
		slurm_facts(job)->is_told = job->unsaved = true;
		return;
	}
	job->awaits_final_state = false;
	store_save(agent, job);
	agent->notify->job_settled(agent, job);
}

static void ask_again(struct job *job)
{
	struct slurm_inquiry *inquiry = inquiry_of(job);

	inquiry->due_ns = monotonic_ns() +
		slurm_repeat_delay_ns(++inquiry->answers, slurm_facts(job)->nodes, chance());
}

static const json_t *row_for(const json_t *reply, const struct job *job)
{
	const json_t *row;
	size_t i;

	json_array_foreach(json_object_get(reply, "jobs"), i, row)
		if (json_get_u64(row, "job_id") == slurm_facts(job)->job_id)
			return row;
	return NULL;
}

static void take_answer(struct agent *agent, struct job *job, const json_t *row)
{
	struct slurm_controller *controller = agent->slurm_controller;
	struct slurm_inquiry *inquiry = inquiry_of(job);

	/* PrivateData=jobs makes others' jobs look just like those that have been forgotten. */
	if (!row && !controller->as_root) {
		inquiry->was_missing = true;
		return;
	}
	if (row && inquiry->was_missing && !controller->is_private) {
		log_info("AskController: slurmctld hides jobs from other users, so root asks it");
		controller->is_private = true;
	}
	inquiry->was_missing = false;
	if (row && !slurm_take_answer(agent, job, row)) {
		ask_again(job);
		return;
	}
	controller->unanswered += group_is_over(&job->group) && !slurm_facts(job)->state;
	stop_asking(agent, job);
}

/* A copy, since settling a job changes the order of the finished. */
static size_t list_jobs(struct agent *agent, struct job ***ret)
{
	size_t count = 0;

	for_each_known_job(job, agent->jobs)
		if (is_slurms(job))
			ARRAY_APPEND(*ret, count, job);
	return count;
}

/* The helper stops at the first question that fails. */
static void on_answered(struct agent *agent, const json_t *reply, const char *failure)
{
	struct slurm_controller *controller = agent->slurm_controller;
	uint64_t answered = MIN((uint64_t)json_get_int(reply, "answered"), SLURM_QUESTIONS_AT_ONCE);
	bool failed = !reply || json_get_text(reply, "trouble");
	AUTO_FREE struct job **jobs = NULL;
	size_t count = list_jobs(agent, &jobs);
	uint64_t now = monotonic_ns();

	for (size_t i = 0; i < count; i++) {
		uint64_t question = inquiry_of(jobs[i])->question;

		inquiry_of(jobs[i])->question = 0;
		if (question && question <= answered && needs_answer(jobs[i]))
			take_answer(agent, jobs[i], row_for(reply, jobs[i]));
		else if (question == answered + 1)
			inquiry_of(jobs[i])->due_ns =
				now; /* behind the others, in case it is the cause */
	}
	controller->questions += answered + failed;
	controller->failures += failed;
	controller->failures_in_a_row = (answered ? 0 : controller->failures_in_a_row) + failed;
	controller->quiet_until_ns = now +
		slurm_pause_ns(answered + failed, now - controller->asked_ns,
			       controller->failures_in_a_row, chance());
	slurm_controller_wake(agent);
}

void slurm_controller_job_ended(struct agent *agent, struct job *job)
{
	job->awaits_final_state = is_on(agent) && slurm_facts(job)->job_id != NO_VALUE;
	inquiry_of(job)->due_ns = 0;
	slurm_controller_wake(agent);
}

void slurm_controller_close(struct agent *agent)
{
	AUTO_FREE struct slurm_controller *controller = TAKE_PTR(agent->slurm_controller);

	if (!controller)
		return;
	helper_caller_free(controller->caller);
	timer_free(controller->timer);
}

static void give_up_on_all(struct agent *agent)
{
	AUTO_FREE struct job **jobs = NULL;
	size_t count = list_jobs(agent, &jobs);

	for (size_t i = 0; i < count; i++)
		if (jobs[i]->awaits_final_state)
			stop_asking(agent, jobs[i]);
}

/* Once made it stays, since freeing it would wait for the helper. */
void slurm_controller_reload(struct agent *agent)
{
	struct slurm_controller *controller = agent->slurm_controller;
	uint64_t soon_ns = monotonic_ns() + slurm_opening_pause_ns(chance());

	if (!agent->settings->slurm.ask_controller) {
		give_up_on_all(agent);
		if (!controller)
			return;
		timer_set(controller->timer, NO_VALUE);
		helper_caller_run(controller->caller, NULL);
		return;
	}
	if (!controller) {
		controller = agent->slurm_controller = xcalloc(1, sizeof(*controller));
		controller->caller = helper_caller_new(agent, "AskController", on_answered);
		controller->timer = timer_new(agent, on_timer, controller);
		controller->quiet_until_ns = soon_ns;
	}
	/* The settings may have been what was wrong. */
	if (controller->failures_in_a_row)
		controller->quiet_until_ns = MIN(controller->quiet_until_ns, soon_ns);
	run_helper(agent, controller->as_root);
	slurm_controller_wake(agent);
}

json_t *slurm_controller_status(const struct agent *agent)
{
	const struct slurm_controller *controller = agent->slurm_controller;
	json_int_t pending = 0;

	if (!is_on(agent))
		return json_null();
	for_each_known_job(job, agent->jobs)
		pending += needs_answer(job);
	return json_pack("{s:b, s:I, s:I, s:I, s:I}", "working", !controller->failures_in_a_row,
			 "questions", (json_int_t)controller->questions, "failures",
			 (json_int_t)controller->failures, "jobs_pending", pending, "states_missed",
			 (json_int_t)controller->unanswered);
}
