// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/frequency_state.h"
#include "base/file.h"

#define AUDITS_PER_TICK 16

/* The kernel applies a limit from a work queue, and until then shows the old one. */
#define WRITE_SHOWS_AFTER_NS (50 * NS_PER_MS)
#define FORGET_AFTER_NS (500 * NS_PER_MS)

/* The jobs' requests, gathered once for a pass over the policies. */
struct claims {
	struct job_claim *all;
	size_t count;
	struct frequency_claim *scratch;
	struct cpumask left_alone;
};

static struct claims claims_gather(struct agent *agent)
{
	struct claims claims = { .left_alone = frequency_jobs_left_alone(agent) };

	claims.count = frequency_jobs_claims(agent, &claims.all);
	claims.scratch = xcalloc(claims.count, sizeof(*claims.scratch));
	return claims;
}

static void claims_free(struct claims *claims)
{
	free(claims->all);
	free(claims->scratch);
}

/* Puts those that count on these CPUs in the scratch array. An owner keeps the others out. */
static size_t claims_on(const struct claims *claims, const struct cpumask *cpus)
{
	size_t count = 0;

	for (size_t i = 0; i < claims->count; i++) {
		const struct job_claim *job = &claims->all[i];

		if (!job->has_own_cpus) {
			claims->scratch[count++] = job->claim;
		} else if (cpumask_intersects(&job->own_cpus, cpus)) {
			claims->scratch[0] = job->claim;
			return 1;
		}
	}
	return count;
}

static bool is_governing(const struct agent *agent)
{
	return agent->settings->governor.mode == GOVERNOR_LOAD && agent->frequency->count > 0;
}

static bool is_online(const struct managed_policy *policy)
{
	return policy->kernel.count > 0;
}

static struct managed_policy *find_or_add(struct frequency *frequency, unsigned number)
{
	for (size_t i = 0; i < frequency->count; i++)
		if (frequency->policies[i].number == number)
			return &frequency->policies[i];
	ARRAY_APPEND(frequency->policies, frequency->count,
		     (struct managed_policy){
			     .number = number, .ceiling_khz = NO_VALUE, .forced_khz = NO_VALUE });
	return &frequency->policies[frequency->count - 1];
}

static void scan(struct agent *agent)
{
	struct cpumask numbers;
	bool all_read = true;

	islands_free(&agent->frequency->islands);
	cpufreq_list(CPU_SYSFS_ROOT, &numbers);
	for_each_cpu(number, &numbers) {
		struct managed_policy *policy = find_or_add(agent->frequency, number);
		size_t old_count = policy->kernel.count;
		struct error error;

		if (cpufreq_read(CPU_SYSFS_ROOT, number, &policy->kernel, &error) < 0) {
			agent_warn(agent, "cpufreq", "%s; that policy is left alone", error.text);
			all_read = false;
		}
		if (is_online(policy) && policy->kernel.count != old_count)
			policy->governor = governor_start(policy->kernel.count);
	}
	if (all_read)
		agent_clear_warning(agent, "cpufreq");
}

static bool online_cpus_changed(struct frequency *frequency)
{
	struct cpumask before = frequency->online;

	attribute_read_cpus(CPU_SYSFS_ROOT, "online", &frequency->online);
	return !cpumask_equal(&before, &frequency->online);
}

/* Whether a failure to write is only a CPU going offline. */
static bool went_offline(const struct managed_policy *policy)
{
	struct cpumask cpus = {};
	int r = attribute_read_cpus(policy->kernel.dir, "affected_cpus", &cpus);

	return r == -EBUSY || (r == 0 && cpumask_count(&cpus) == 0);
}

static int write_setting(struct agent *agent, struct managed_policy *policy,
			 const struct frequency_setting *setting)
{
	struct frequency *frequency = agent->frequency;
	int r;

	/* The administrator may have changed a policy that was not ours. */
	if (!cpufreq_is_changed(&policy->kernel, agent->journal))
		cpufreq_audit(&policy->kernel);
	r = cpufreq_apply(&policy->kernel, setting, agent->journal, &frequency->failure);
	if (r == 0)
		return 0;
	if (went_offline(policy)) {
		frequency->rescan_due = true;
	} else if (!frequency->failed_lately) {
		agent_warn(agent, "frequency", "%s; ballast doctor may say why",
			   frequency->failure.text);
		frequency->failed_lately = true;
	}
	return r;
}

static int settle(struct agent *agent, struct managed_policy *policy, const struct claims *claims)
{
	const struct cpufreq_policy *kernel = &policy->kernel;
	struct frequency_demands demands = {
		.table_khz = kernel->table_khz,
		.count = kernel->count,
		.claims = claims->scratch,
		.claim_count = claims_on(claims, &kernel->cpus),
		.forced_khz = policy->forced_khz,
		.governor_khz =
			is_governing(agent) ? kernel->table_khz[policy->governor.index] : NO_VALUE,
		.ceiling_khz = NO_VALUE,
	};
	struct frequency_setting setting;
	int r = 0;

	if (cpumask_intersects(&claims->left_alone, &kernel->cpus)) {
		demands.claim_count = 0;
		demands.governor_khz = NO_VALUE;
	}
	policy->wanted = frequency_settle(&demands);
	demands.ceiling_khz = policy->ceiling_khz;
	setting = frequency_settle(&demands).setting;
	/* Outside a job's range, the governor would need idle steps to come back into it. */
	if (policy->wanted.follows_load)
		policy->governor.index = CLAMP(policy->governor.index, policy->wanted.range.slowest,
					       policy->wanted.range.fastest);
	if (frequency_setting_equal(&setting, &policy->applied) &&
	    (!kernel->in_doubt || agent->options.observe))
		return 0;
	if (!agent->options.observe)
		r = write_setting(agent, policy, &setting);
	if (r == 0) {
		policy->applied = setting;
		policy->applied_ns = monotonic_ns();
	}
	return r;
}

size_t frequency_commit(struct agent *agent)
{
	CLEANUP(claims_free) struct claims claims = claims_gather(agent);
	struct frequency *frequency = agent->frequency;
	size_t failures = 0;

	for (size_t i = 0; i < frequency->count; i++)
		if (is_online(&frequency->policies[i]))
			failures += settle(agent, &frequency->policies[i], &claims) < 0;
	frequency_announce_decisions(agent);
	return failures;
}

int frequency_check_applied(const struct agent *agent, uint64_t job_id, struct error *error)
{
	const struct frequency *frequency = agent->frequency;

	for (size_t i = 0; i < frequency->count; i++) {
		const struct managed_policy *policy = &frequency->policies[i];

		if (is_online(policy) && policy->wanted.job == job_id && policy->kernel.in_doubt &&
		    !went_offline(policy))
			return error_set(error, -EIO, "%s", frequency->failure.text);
	}
	return 0;
}

static int busiest_load(const struct agent *agent, const struct cpumask *cpus, uint64_t interval_ns)
{
	const struct frequency *frequency = agent->frequency;
	uint64_t most_ns = 0;

	for_each_cpu(cpu, cpus) {
		const struct cpu_time *now, *earlier;
		uint64_t busy_ns;

		if (cpu >= host.probes->cpu_count(agent->probes))
			break;
		now = &frequency->times[cpu];
		earlier = &frequency->earlier_times[cpu];
		busy_ns = subtract_or_zero(now->busy_ns, earlier->busy_ns);
		if (agent->settings->governor.consider_nice)
			busy_ns += subtract_or_zero(now->nice_ns, earlier->nice_ns);
		most_ns = MAX(most_ns, busy_ns);
	}
	return governor_load(most_ns, interval_ns);
}

static void govern(struct agent *agent, uint64_t interval_ns, uint64_t now)
{
	CLEANUP(claims_free) struct claims claims = claims_gather(agent);
	struct governor_thresholds thresholds = thresholds_of(&agent->settings->governor);

	for (size_t i = 0; i < agent->frequency->count; i++) {
		struct managed_policy *policy = &agent->frequency->policies[i];
		const struct cpufreq_policy *kernel = &policy->kernel;
		struct governor_state before = policy->governor;
		uint64_t before_khz = policy->applied.max_khz;

		if (!is_online(policy))
			continue;
		policy->governor =
			governor_step(before, thresholds, kernel->table_khz, kernel->count,
				      busiest_load(agent, &kernel->cpus, interval_ns));
		if (policy->governor.index == before.index)
			continue;
		if (settle(agent, policy, &claims) < 0)
			policy->governor.index = before.index;
		else if (policy->wanted.follows_load && policy->applied.max_khz != before_khz)
			frequency_announce_step(agent, policy, before, now);
	}
}

static int on_interval(sd_event_source *timer, uint64_t unused, void *context)
{
	struct agent *agent = context;
	struct frequency *frequency = agent->frequency;
	struct cpu_time *spare = frequency->earlier_times;
	uint64_t since_ns = frequency->times_ns, now;

	if (since_ns == 0)
		frequency_commit(agent);
	if (!is_governing(agent))
		return 0;
	now = monotonic_ns();
	timer_set(timer, now + agent->settings->governor.interval_ns);
	if (host.probes->read_cpus(agent->probes, spare) < 0)
		return 0;
	frequency->earlier_times = frequency->times;
	frequency->times = spare;
	frequency->times_ns = now;
	if (since_ns != 0)
		govern(agent, now - since_ns, now);
	return 0;
}

/* Starts the governor afresh, or stops it, as soon as the loop runs. */
static void restart_interval(struct agent *agent)
{
	struct frequency *frequency = agent->frequency;

	if (agent->settings->governor.mode == GOVERNOR_LOAD && frequency->count == 0)
		agent_warn(agent, "governor",
			   "Governor=load does nothing, since this node has no cpufreq driver; "
			   "enable one in the firmware, or set Governor=off");
	else
		agent_clear_warning(agent, "governor");
	frequency->times_ns = 0;
	frequency->step_events = (struct backoff){};
	timer_set(frequency->timer, 0);
}

static void audit(struct agent *agent, struct managed_policy *policy, uint64_t now)
{
	struct cpufreq_policy *kernel = &policy->kernel;
	uint64_t age_ns = subtract_or_zero(now, policy->applied_ns);
	struct cpufreq_attributes written = kernel->held;
	bool was_in_doubt = kernel->in_doubt;

	if (policy->applied.mode == FREQUENCY_UNTOUCHED && !was_in_doubt) {
		if (age_ns >= FORGET_AFTER_NS)
			journal_forget(agent->journal, kernel->dir);
		return;
	}
	if ((age_ns < WRITE_SHOWS_AFTER_NS && !was_in_doubt) || cpufreq_audit(kernel) < 0)
		return;
	/* Firmware can hold a limit down for hours, which is worth saying only once. */
	if (!streq(written.governor, kernel->held.governor) ||
	    (kernel->in_doubt && !was_in_doubt && !policy->disputed))
		frequency_announce_repair(agent, policy, &written, now);
	policy->disputed = kernel->in_doubt;
}

static void audit_some(struct agent *agent, uint64_t now)
{
	struct frequency *frequency = agent->frequency;

	for (size_t seen = 0, done = 0; seen < frequency->count && done < AUDITS_PER_TICK; seen++) {
		struct managed_policy *policy =
			&frequency->policies[frequency->next_audit++ % frequency->count];

		if (is_online(policy) && cpufreq_is_changed(&policy->kernel, agent->journal)) {
			audit(agent, policy, now);
			done++;
		}
	}
}

void frequency_tick(struct agent *agent, uint64_t now)
{
	struct frequency *frequency = agent->frequency;
	bool plugged = online_cpus_changed(frequency), had_none = frequency->count == 0;

	/* At boot, the driver's module can be loaded after the agent has started. */
	if (plugged || had_none || frequency->rescan_due)
		scan(agent);
	if (had_none && frequency->count > 0) {
		restart_interval(agent);
		plugged = true;
	}
	/* Policies appear a moment after their CPUs, and one by one, so look twice. */
	frequency->rescan_due = plugged;
	if (!agent->options.observe) {
		audit_some(agent, now);
		frequency_jobs_write_cpusets(agent);
	}
	if (frequency_commit(agent) == 0 && !frequency->failed_lately)
		agent_clear_warning(agent, "frequency");
	frequency->failed_lately = false;
}

void frequency_open(struct agent *agent)
{
	struct frequency *frequency = xcalloc(1, sizeof(*frequency));

	agent->frequency = frequency;
	frequency->times = xcalloc(host.probes->cpu_count(agent->probes), sizeof(struct cpu_time));
	frequency->earlier_times =
		xcalloc(host.probes->cpu_count(agent->probes), sizeof(struct cpu_time));
	frequency->timer = timer_new(agent, on_interval, agent);
	attribute_read_cpus(CPU_SYSFS_ROOT, "possible", &frequency->possible);
	online_cpus_changed(frequency);
	scan(agent);
	for (size_t i = 0; agent->journal && i < frequency->count; i++)
		frequency->policies[i].inherited =
			cpufreq_is_changed(&frequency->policies[i].kernel, agent->journal);
}

void frequency_reload(struct agent *agent)
{
	scan(agent);
	restart_interval(agent);
}

void frequency_close(struct agent *agent)
{
	struct frequency *frequency = TAKE_PTR(agent->frequency);

	if (!frequency)
		return;
	for (size_t i = 0; i < frequency->count; i++)
		cpufreq_free(&frequency->policies[i].kernel);
	sd_event_source_disable_unref(frequency->timer);
	islands_free(&frequency->islands);
	free(frequency->policies);
	free(frequency->times);
	free(frequency->earlier_times);
	free(frequency);
}

size_t frequency_policy_count(const struct agent *agent)
{
	return agent->frequency->count;
}

const struct cpufreq_policy *frequency_policy(const struct agent *agent, size_t index)
{
	return &agent->frequency->policies[index].kernel;
}

const struct cpufreq_policy *frequency_fastest_policy(const struct agent *agent)
{
	const struct cpufreq_policy *fastest = NULL;

	for (size_t i = 0; i < agent->frequency->count; i++) {
		const struct cpufreq_policy *policy = frequency_policy(agent, i);

		if (policy->count > 0 &&
		    (!fastest ||
		     policy->table_khz[policy->count - 1] > fastest->table_khz[fastest->count - 1]))
			fastest = policy;
	}
	return fastest;
}

const struct cpumask *frequency_online_cpus(const struct agent *agent)
{
	return &agent->frequency->online;
}

uint64_t frequency_wanted_khz(const struct agent *agent, size_t index)
{
	const struct managed_policy *policy = &agent->frequency->policies[index];

	if (!is_online(policy))
		return NO_VALUE;
	return policy->wanted.setting.max_khz ?: policy->kernel.table_khz[policy->kernel.count - 1];
}

void frequency_set_ceiling(struct agent *agent, size_t index, uint64_t khz)
{
	agent->frequency->policies[index].ceiling_khz = khz;
}

void frequency_force(struct agent *agent, size_t index, uint64_t khz)
{
	agent->frequency->policies[index].forced_khz = khz;
}

uint64_t *frequency_read_cpus(const struct agent *agent)
{
	uint64_t *khz = xcalloc(CPUS_LIMIT, sizeof(*khz));

	for (unsigned cpu = 0; cpu < CPUS_LIMIT; cpu++)
		khz[cpu] = NO_VALUE;
	if (agent->frequency->count > 1)
		cpufreq_prepare_present();
	for (size_t i = 0; i < agent->frequency->count; i++) {
		const struct cpufreq_policy *policy = frequency_policy(agent, i);
		uint64_t present_khz = cpufreq_present_khz(policy);

		for_each_cpu(cpu, &policy->cpus)
			khz[cpu] = present_khz;
	}
	return khz;
}
