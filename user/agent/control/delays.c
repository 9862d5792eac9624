// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/control/delays.h"

#include "agent/control/gpus.h"
#include "agent/jobs/delays.h"
#include "agent/sample/delays.h"
#include "base/units.h"
#include "policy/delay_split.h"

/* A crash loses no more than this of what only the agent could count. */
#define SAVE_INTERVAL_NS (60 * NS_PER_SEC)

/* Of its ceiling or its limit. Below that, something else keeps a CPU or a GPU down. */
#define AT_LIMIT 0.9

/* What is going on in a set of CPUs. */
struct cpu_survey {
	double cpus, busy;
	double slowed_busy; /* on those that the cap holds down */
	double capped_khz, uncapped_khz; /* sums over those, each by its load */
	bool has_slowed;
};

struct count {
	const struct power *power;
	const struct node_snapshot *node;
	enum count_occasion occasion;
	bool has_ceilings;
	gpu_set limited_gpus;

	/* Worked out when a job needs them. Most jobs have the same CPUs as the one before. */
	bool has_shared;
	struct cpumask shared; /* online, and no job's own */
	struct cpumask last_cpus;
	struct cpu_survey last_survey;
};

static double load_of(const struct node_snapshot *node, unsigned cpu)
{
	return cpu < node->cpu_count ? node->cpu_loads[cpu].load : 0;
}

/* What the policy would run at without the cap, if that is more than it does; or else 0. */
static uint64_t uncapped_khz(const struct count *count, size_t index)
{
	const struct policy_control *control = &count->power->frequency->policies[index];
	const struct cpu_policy *policy = &count->node->policies[index];
	uint64_t khz = frequency_wanted_khz(count->power->frequency, count->node, index);

	if (!policy_is_online(policy) || policy->failed)
		return 0;
	if (count->occasion == COUNT_AFTER_ABSENCE)
		return control->inherited && control->ceiling_khz < khz ? khz : 0;
	if (control->wanted.decider == DECIDED_BY_KERNEL)
		khz = MIN(khz, policy->kernel.own_max_khz);
	khz = MIN(khz, policy->kernel.limit_khz);
	khz = MIN(khz, policy->kernel.firmware_khz ?: NO_VALUE);
	if (control->ceiling_khz >= khz ||
	    (policy->speed_ns >= policy->applied_ns &&
	     (double)policy->speed.busy_khz < AT_LIMIT * (double)control->ceiling_khz))
		return 0;
	return khz;
}

static struct cpu_survey survey_cpus(const struct count *count, struct cpumask cpus)
{
	const struct node_snapshot *node = count->node;
	const struct frequency *frequency = count->power->frequency;
	struct cpu_survey survey = {};

	cpumask_keep(&cpus, &node->online);
	for_each_cpu(cpu, &cpus) {
		survey.cpus++;
		survey.busy += load_of(node, cpu);
	}
	for (size_t i = 0; count->has_ceilings && i < frequency->count; i++) {
		const struct cpumask *its_cpus = &node->policies[i].kernel.cpus;
		uint64_t khz = cpumask_intersects(its_cpus, &cpus) ? uncapped_khz(count, i) : 0;

		for (unsigned cpu = cpumask_next(its_cpus, 0); khz && cpu < CPUS_LIMIT;
		     cpu = cpumask_next(its_cpus, cpu + 1)) {
			/* Between ticks, where the job has run is known only from the last. */
			double load = cpumask_has(&cpus, cpu) ? fmax(load_of(node, cpu), 1e-3) : 0;

			survey.slowed_busy += load;
			survey.capped_khz += load * (double)frequency->policies[i].ceiling_khz;
			survey.uncapped_khz += load * (double)khz;
			survey.has_slowed = true;
		}
	}
	return survey;
}

static const struct cpumask *shared_cpus(struct count *count)
{
	if (count->has_shared)
		return &count->shared;
	count->has_shared = true;
	count->shared = count->node->online;
	for_each_busy_job(job, count->node) {
		if (job->own_cpus && is_on_its_cpus(job)) {
			struct cpumask own = own_cpus(job);

			cpumask_remove(&count->shared, &own);
		}
	}
	return &count->shared;
}

static bool given_cpus(const struct job *job, struct cpumask *ret)
{
	const char *list = job->own_cpus ?: job->managers_cpus;

	return list && cpumask_parse(list, ret) == 0;
}

static struct cpu_survey survey_job(struct count *count, const struct job *job, bool knows_affinity,
				    bool *ret_confined)
{
	struct cpumask cpus = {};
	bool given = given_cpus(job, &cpus);

	*ret_confined = given && !cpumask_equal(&cpus, &count->node->online);
	if (knows_affinity && job->affinity && !(given && cpumask_equal(&cpus, job->affinity))) {
		*ret_confined = false;
		cpus = *job->affinity;
	} else if (!given) {
		cpus = *shared_cpus(count);
	}
	if (!count->last_survey.cpus || !cpumask_equal(&cpus, &count->last_cpus)) {
		count->last_cpus = cpus;
		count->last_survey = survey_cpus(count, cpus);
	}
	return count->last_survey;
}

static gpu_set find_limited_gpus(const struct power *power, const struct node_snapshot *node)
{
	gpu_set set = 0;

	for (size_t i = 0; !node->observing && i < MIN(power->gpus.count, node->gpus.count); i++) {
		const struct power_gpu *gpu = &power->gpus.parts[i].state;

		if (gpu->limit_watts < gpu->top_watts && !gpu->draw.blind &&
		    gpu->draw.watts >= AT_LIMIT * gpu->limit_watts)
			set |= gpu_bit(node, &node->gpus.list[i]);
	}
	return set;
}

/* A step repeats its job's quota, or has a part of it. */
static uint64_t take_throttled_ns(struct job *job)
{
	uint64_t whole_ns = uncounted_throttled_ns(&job->group), steps_ns = 0;

	for_each_step(step, job)
		steps_ns += uncounted_throttled_ns(&step->group);
	for_each_group(group, job)
		group->rates.counted_throttled_ns = group->throttled_ns;
	return MAX(whole_ns, steps_ns);
}

static double take_rate(struct job *job, enum counted_total total, uint64_t interval_ns,
			uint64_t now)
{
	uint64_t ns = uncounted_ns(job, total, now);

	if (ns == NO_VALUE)
		return NAN;
	job->delays.counted[total] += ns;
	return (double)ns / (double)interval_ns;
}

static bool holds_throttled(const struct node_snapshot *node, const struct job *login)
{
	for_each_busy_job(job, node)
		if (job->delays.clues && job_around(node->jobs, job) == login)
			for_each_group(group, job)
				if (uncounted_throttled_ns(group))
					return true;
	return false;
}

/* Of two quotas, the lower binds. Slurm's jobs have none but the cap's. */
static bool cap_has_quota(const struct job *job)
{
	const struct group *group = &job->group;
	double cpus = group->limits.power_quota_cpus;

	if (job->source->is_launched && group->request.cpus > 0 && !group->limits.has_own_cpus)
		return cpus > 0 && cpus < group->request.cpus;
	return cpus > 0 &&
		!(job->source->is_external && job->delays.clues &&
		  job->delays.clues->quota_cpus < AT_LIMIT * cpus);
}

static struct delay_sample take_sample(const struct count *count, struct job *job,
				       uint64_t interval_ns)
{
	const struct delay_clues *clues = job->delays.clues;
	struct delay_sample sample = PLAIN_DELAY_SAMPLE;
	uint64_t now = count->node->now_ns;

	sample.load = take_rate(job, COUNTED_CPU_NS, interval_ns, now);
	sample.cpu_wait = take_rate(job, COUNTED_CPU_WAIT_NS, interval_ns, now);
	sample.memory_wait = take_rate(job, COUNTED_MEMORY_WAIT_NS, interval_ns, now);
	sample.io_wait = take_rate(job, COUNTED_IO_WAIT_NS, interval_ns, now);
	job->delays.counted[COUNTED_RAN_NS] += interval_ns;
	sample.throttled = (double)take_throttled_ns(job) / (double)interval_ns;
	sample.quota_cpus = job->group.request.cpus ?: INFINITY;
	if (!clues)
		return sample;
	sample.off_cpu = clues->off_cpu;
	sample.swap_in = clues->swap_in;
	sample.shared_quota_cpus = clues->shared_quota_cpus;
	sample.shared_throttled = clues->shared_throttled;
	sample.holds_throttled = job->source->holds_jobs && sample.cpu_wait >= NOTICEABLE &&
		holds_throttled(count->node, job);
	return sample;
}

static struct cpu_survey describe_cpus(struct count *count, const struct job *job,
				       struct delay_sample *sample)
{
	bool at_tick = count->occasion == COUNT_AT_TICK;
	bool waits = !(sample->cpu_wait < NOTICEABLE);
	struct cpu_survey survey = {};

	if (!(sample->load > 0) || (!count->has_ceilings && !waits))
		return survey;
	/* Its affinity is kept fresh under a cap, and where the kernel has no `full` line. */
	survey = survey_job(count, job,
			    count->power->cap_watts > 0 || (waits && isnan(sample->off_cpu)),
			    &sample->is_confined);
	sample->cpus = fmax(survey.cpus, 1);
	if (at_tick)
		sample->others_load = fmax(survey.busy - sample->load, 0);
	sample->slowed = slowed_share(at_tick ? sample->load : 0, survey.slowed_busy,
				      fmax(survey.busy - survey.slowed_busy, 0));
	return survey;
}

static void add_to_account(struct job *job, const struct delays *more,
			   const struct cpu_survey *survey)
{
	double slowed_ms = (double)more->ns[DELAY_POWER_FREQUENCY] / NS_PER_MS;
	struct job_delays *account = &job->delays;

	for (enum delay delay = 0; delay < DELAY_KINDS; delay++)
		account->total.ns[delay] += more->ns[delay];
	if (slowed_ms > 0) {
		account->capped_mhz_ms +=
			llround(slowed_ms * survey->capped_khz / survey->slowed_busy / 1000);
		account->uncapped_mhz_ms +=
			llround(slowed_ms * survey->uncapped_khz / survey->slowed_busy / 1000);
	}
}

static void save_in_time(struct job *job, uint64_t now, bool has_changed)
{
	uint64_t *due_ns = &job->delays.save_due_ns;

	if (has_changed && !*due_ns)
		*due_ns = now + SAVE_INTERVAL_NS;
	if (*due_ns && now >= *due_ns) {
		job_mark_unsaved(job);
		*due_ns = 0;
	}
}

static void count_job(struct count *count, struct job *job)
{
	const struct node_snapshot *node = count->node;
	uint64_t interval_ns = uncounted_ns(job, COUNTED_RAN_NS, node->now_ns);
	uint64_t capped_before = job->delays.capped_by, capped_by = 0;
	bool is_first = job->delays.counted[COUNTED_RAN_NS] == 0;
	struct delay_sample sample;
	struct cpu_survey survey;
	struct delays more;

	job_count_suspension(job, node->now_ns);
	/* Over a moment, the kernel's lumps would swamp the figures. */
	if (interval_ns == 0 || interval_ns > DURATION_LIMIT_NS ||
	    (count->occasion == COUNT_AT_TICK &&
	     interval_ns < node->settings->sample_interval_ns / 4))
		return;
	sample = take_sample(count, job, interval_ns);
	survey = describe_cpus(count, job, &sample);
	capped_by |= (uint64_t)cap_has_quota(job) << DELAY_POWER_QUOTA;
	capped_by |= (uint64_t)(survey.has_slowed && sample.load >= NOTICEABLE)
		<< DELAY_POWER_FREQUENCY;
	sample.quota_is_caps = (capped_by | capped_before) >> DELAY_POWER_QUOTA & 1;
	if (count->occasion == COUNT_AFTER_ABSENCE && !(capped_before >> DELAY_POWER_FREQUENCY & 1))
		sample.slowed = 0;
	if (count->limited_gpus && job->gpus.load > 0 &&
	    count->limited_gpus & gpus_named(node, job->gpus.allocated ?: job->gpus.opened))
		sample.gpu_limited = job->gpus.load;
	job->delays.capped_by = capped_by;
	/* The kernel's totals of a cgroup that was found late include its past. */
	if (is_first && job->group.usage.incomplete && !job->delays.incomplete)
		return;
	more = delays_of_interval(&sample, interval_ns);
	job->unsaved |= capped_by && !capped_before && !power_capped_ns(&job->delays.total);
	add_to_account(job, &more, &survey);
	save_in_time(job, node->now_ns,
		     capped_by != capped_before ||
			     (double)delays_sum_ns(&more, DELAY_CPU_QUOTA, DELAY_FULL_NODE) >=
				     NOTICEABLE * (double)interval_ns);
}

void delays_count(const struct power *power, const struct node_snapshot *node, struct job *only,
		  enum count_occasion occasion)
{
	struct count count = { power, node, occasion,
			       .limited_gpus = find_limited_gpus(power, node) };

	for (size_t i = 0; !node->observing && i < power->frequency->count; i++)
		count.has_ceilings |= power->frequency->policies[i].ceiling_khz != NO_VALUE;
	if (only) {
		count_job(&count, only);
		return;
	}
	/* Logins first, while the throttling of the jobs inside them is still uncounted. */
	for (int is_login = 1; is_login >= 0; is_login--)
		for_each_busy_job(job, node)
			if (job->source->holds_jobs == is_login && group_is_active(&job->group))
				count_job(&count, job);
}
