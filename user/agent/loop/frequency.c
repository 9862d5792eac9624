// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/loop/loop.h"

#define AUDITS_PER_TICK 16

/*
 * Leaving a kernel governor waits for an RCU grace period, and a write to some drivers for the
 * firmware. What is left after this long waits for another turn of the loop.
 */
#define WRITING_NS (20 * NS_PER_MS)
#define LEAST_WRITES 4
#define BACKLOG_PAUSE_NS NS_PER_MS
#define BUSY_PAUSE_NS (10 * NS_PER_MS)

/* Each action is a write to a policy, in order. It goes on from where it last ran out of time. */
static size_t write_policies(struct agent *agent, struct actions *actions, bool only_deferred)
{
	struct frequency *frequency = agent->frequency;
	AUTO_FREE struct action *list = TAKE_PTR(actions->list);
	/* Handing policies back is quick, and at a stop or for Slurm it cannot be left for later.
	 */
	bool all_now = frequency->stopping || agent->node->now_ns < frequency->hands_off_until_ns;
	uint64_t until_ns = all_now ? NO_VALUE : monotonic_ns() + WRITING_NS;
	size_t first = 0, written = 0, failures = 0;
	/* Whoever asks, the loop turns between two such spells. */
	bool is_late = !all_now && timer_due_ns(frequency->backlog_timer) != NO_VALUE;
	bool was_busy = false;

	while (first < actions->count && list[first].policy < frequency->next_write)
		first++;
	if (!is_late)
		frequency->next_write = 0;
	for (size_t i = 0; i < actions->count; i++) {
		const struct action *action = &list[(first + i) % actions->count];
		struct policy_control *control = &frequency->policies[action->policy];
		const struct cpu_policy *policy = &agent->node->policies[action->policy];
		struct actions one = {};

		if (only_deferred && !control->deferred)
			continue;
		if (!is_late && written >= LEAST_WRITES && monotonic_ns() >= until_ns) {
			is_late = true;
			frequency->next_write = action->policy;
			timer_set(frequency->backlog_timer, monotonic_ns() + BACKLOG_PAUSE_NS);
		}
		control->deferred = is_late;
		if (is_late)
			continue;
		control->written_for = control->wanted.job;
		act(&one, *action);
		failures += actions_apply(agent, &one, &frequency->failure);
		written++;
		control->deferred = policy->busy_writes > 0 && !policy->failed;
		was_busy |= control->deferred;
	}
	if (was_busy && !is_late)
		timer_set(frequency->backlog_timer, monotonic_ns() + BUSY_PAUSE_NS);
	if (failures && !frequency->failed_lately)
		agent_warn(agent, "frequency", "%s; ballast doctor may say why",
			   frequency->failure.text);
	frequency->failed_lately |= failures > 0;
	return failures;
}

static size_t commit(struct agent *agent, bool only_deferred)
{
	struct actions actions = {};
	size_t failures;

	frequency_decide(agent->frequency, snapshot(agent), &actions);
	if (actions.count > 0)
		sample_frequencies_changed(agent);
	failures = write_policies(agent, &actions, only_deferred);
	decide_and_apply(agent, frequency_announce_decisions, agent->frequency, agent->node);
	return failures;
}

size_t frequency_commit(struct agent *agent)
{
	return commit(agent, false);
}

/* A write that failed is tried again at every commit, so a failure does not wait for the rest. */
static int writes_result(const struct agent *agent, uint64_t job)
{
	int r = 0;

	for (size_t i = 0; i < agent->frequency->count; i++) {
		const struct policy_control *control = &agent->frequency->policies[i];

		if (control->wanted.job != job)
			continue;
		if (control->written_for == job && agent->node->policies[i].failed)
			return -EIO;
		if (control->deferred)
			r = -EINPROGRESS;
	}
	return r;
}

static void on_backlog(struct agent *agent, void *unused)
{
	struct frequency *frequency = agent->frequency;
	AUTO_FREE uint64_t *placing = TAKE_PTR(frequency->placing);
	size_t count = frequency->placing_count;

	frequency->placing_count = 0;
	commit(agent, true);
	for (size_t i = 0; i < count; i++) {
		struct job *job = job_find_id(agent->jobs, placing[i]);
		struct step *command = job ? job_main_step(job) : NULL;

		if (!command || !group_is_launching(&command->group) ||
		    group_is_ending(&command->group) || group_is_ending(&job->group))
			continue;
		if (writes_result(agent, job->id) == -EINPROGRESS)
			ARRAY_APPEND(frequency->placing, frequency->placing_count, job->id);
		else
			launch_step(agent, command);
	}
}

size_t frequency_force(struct agent *agent, uint64_t khz)
{
	for (size_t i = 0; i < agent->frequency->count; i++)
		agent->frequency->policies[i].forced_khz = khz;
	return frequency_commit(agent);
}

static void write_cpusets(struct agent *agent)
{
	struct cpumask shared = cpusets_shared(snapshot(agent));

	if (!cpumask_equal(&shared, &agent->frequency->shared_cpus))
		jobs_mark_all_busy(agent->jobs);
	agent->frequency->shared_cpus = shared;
	if (decide_and_apply(agent, cpusets_decide, snapshot(agent), NULL) == 0)
		agent_clear_warning(agent, "cpusets");
}

/* At the start, the loop's first turn does this; at a stop, the journal has the last word. */
void frequency_cpus_changed(struct agent *agent)
{
	if (!agent->running)
		return;
	write_cpusets(agent);
	frequency_commit(agent);
}

int frequency_place_job(struct agent *agent, struct job *job, struct error *error)
{
	struct frequency *frequency = agent->frequency;
	struct actions actions = {};
	int r;

	if (wants_own_cpus(job) && !job->own_cpus)
		return error_set(error, -EAGAIN, "no whole cores were free for it");
	cpusets_decide(snapshot(agent), job, &actions);
	if (actions_apply(agent, &actions, error) > 0)
		return -EIO;
	if (!job->group.request.cpu_freq) {
		if (job->own_cpus)
			frequency_cpus_changed(agent);
		return 0;
	}
	frequency_follow_cpus(agent, false);
	frequency_cpus_changed(agent);
	r = writes_result(agent, job->id);
	if (r == -EINPROGRESS)
		ARRAY_APPEND(frequency->placing, frequency->placing_count, job->id);
	return r == -EIO ? error_set(error, r, "%s", frequency->failure.text) : r;
}

static void on_interval(struct agent *agent, void *unused)
{
	AUTO_FREE struct cpu_time *times = xcalloc(agent->node->cpu_count, sizeof(*times));
	struct actions actions = {};

	if (agent->frequency->times_ns == 0)
		frequency_commit(agent);
	if (!is_governing(snapshot(agent)))
		return;
	timer_set(agent->governor_timer,
		  agent->node->now_ns + agent->settings->governor.interval_ns);
	if (host.probes->read_cpus(agent->probes, times) < 0)
		return;
	frequency_govern(agent->frequency, agent->node, times, &actions);
	write_policies(agent, &actions, false);
	decide_and_apply(agent, frequency_announce_steps, agent->frequency, agent->node);
}

/* Starts the governor afresh, or stops it, as soon as the loop runs. */
static void restart_governor(struct agent *agent)
{
	if (agent->settings->governor.mode == GOVERNOR_LOAD && agent->node->policy_count == 0)
		agent_warn(agent, "governor",
			   "Governor=load does nothing, since this node has no cpufreq driver; "
			   "enable one in the firmware, or set Governor=off");
	else
		agent_clear_warning(agent, "governor");
	agent->frequency->times_ns = 0;
	agent->frequency->step_events = (struct backoff){};
	timer_set(agent->governor_timer, 0);
}

static bool is_ours(const struct agent *agent, size_t index)
{
	return agent->journal &&
		cpufreq_is_changed(&agent->node->policies[index].kernel, agent->journal);
}

static void audit_some(struct agent *agent)
{
	struct frequency *frequency = agent->frequency;

	for (size_t seen = 0, done = 0; seen < frequency->count && done < AUDITS_PER_TICK; seen++) {
		size_t index = frequency->next_audit++ % frequency->count;
		struct cpufreq_repair repair;

		if (!policy_is_online(&agent->node->policies[index]) || !is_ours(agent, index))
			continue;
		done++;
		if (policy_audit(agent, index, &repair))
			decide_and_apply(agent, frequency_announce_repair, frequency,
					 snapshot(agent), index, &repair);
		decide_and_apply(agent, frequency_announce_limit, frequency, snapshot(agent),
				 index);
	}
}

void frequency_follow_cpus(struct agent *agent, bool afresh)
{
	bool had_none = agent->frequency->count == 0;

	sample_policies(agent, afresh);
	frequency_follow_policies(agent->frequency, agent->node);
	decide_and_apply(agent, frequency_announce_tops, agent->frequency, agent->node);
	power_follow_domains(agent->power, agent->node);
	if (afresh || (had_none && agent->frequency->count > 0))
		restart_governor(agent);
}

/* v1 takes a CPU that goes offline out of every cpuset, so they are all written again. */
static void mend_own_cpus(struct agent *agent)
{
	bool plugged = !cpumask_equal(&agent->frequency->mended_online, &agent->node->online);

	agent->frequency->mended_online = agent->node->online;
	if (plugged)
		jobs_mark_all_busy(agent->jobs);
	for_each_busy_job(job, agent) {
		if (group_is_active(&job->group) && (plugged || job->group.holds || !job->own_cpus))
			sample_allowed_cpus(agent, job);
		if (plugged && job->written_cpuset && agent->node->cgroup_mode != CGROUP_V2)
			*job->written_cpuset = '\0';
	}
	decide_and_apply(agent, own_cpus_mend, snapshot(agent), plugged);
}

void frequency_tick(struct agent *agent)
{
	struct frequency *frequency = agent->frequency;

	frequency_follow_cpus(agent, false);
	audit_some(agent);
	mend_own_cpus(agent);
	write_cpusets(agent);
	if (frequency_commit(agent) == 0 && !frequency->failed_lately)
		agent_clear_warning(agent, "frequency");
	frequency->failed_lately = false;
}

void frequency_open(struct agent *agent)
{
	struct frequency *frequency = agent->frequency = xcalloc(1, sizeof(*frequency));

	frequency->times = xcalloc(agent->node->cpu_count, sizeof(*frequency->times));
	agent->governor_timer = timer_new(agent, on_interval, NULL);
	frequency->backlog_timer = timer_new(agent, on_backlog, NULL);
	sample_frequencies_open(agent);
	frequency_follow_policies(frequency, agent->node);
	for (size_t i = 0; i < frequency->count; i++)
		frequency->policies[i].inherited = is_ours(agent, i);
}

void frequency_close(struct agent *agent)
{
	AUTO_FREE struct frequency *frequency = TAKE_PTR(agent->frequency);

	if (!frequency)
		return;
	timer_free(agent->governor_timer);
	timer_free(frequency->backlog_timer);
	sample_frequencies_close(agent);
	free(frequency->placing);
	free(frequency->policies);
	free(frequency->times);
}
