// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/tenants.h"

#include <math.h>

#include "agent/frequency.h"
#include "agent/frequency_jobs.h"
#include "agent/limits.h"
#include "agent/power_admission.h"
#include "agent/source.h"
#include "apply/cgroup_memory.h"
#include "base/meminfo.h"
#include "base/units.h"

#define LOAD_HALF_LIFE_NS NS_PER_SEC
#define LOAD_GRAIN 100 /* thousandths of a CPU: a job that is nearly idle holds none */
#define LOCKED_READ_INTERVAL_NS NS_PER_SEC

const char *const cause_names[] = { "none", "priority", "share", "guarantee", "pressure", NULL };

void outlook_read(struct agent *agent, struct memory_outlook *ret)
{
	struct meminfo node = meminfo_read();
	uint64_t jobs_bytes = 0, pushed_bytes = 0, used_bytes;

	for_each_job(job, agent) {
		jobs_bytes += job_own_anon_bytes(job);
		if (job->group.limits.extra_swap_bytes)
			pushed_bytes += known_bytes(job->group.usage.swap_bytes);
	}
	used_bytes = node.total_bytes - node.available_bytes;
	/* Pages that are written to swap and not yet dropped are as good as free. */
	jobs_bytes += MIN(pushed_bytes, node.swap_cached_bytes);
	*ret = (struct memory_outlook){
		.machine_mib = (int64_t)(node.total_bytes / MIB),
		.outside_mib = (int64_t)(subtract_or_zero(used_bytes, jobs_bytes) / MIB),
		.swap_free_mib = (int64_t)(node.swap_free_bytes / MIB),
	};
}

static int64_t capacity_mib(const struct settings *settings)
{
	uint64_t mib = settings->real_mib;

	if (settings->memory.constrain_ram || settings->memory.constrain_swap)
		mib = MIN(mib, ceilings_ram_cap(&settings->memory, mib) / MIB);
	return (int64_t)mib;
}

struct amount node_capacity(const struct agent *agent)
{
	return (struct amount){ { capacity_mib(agent->settings),
				  (int64_t)cpumask_count(frequency_online_cpus(agent)) *
					  MILLI_CPUS } };
}

static struct amount plain_amount(const struct request *request)
{
	return (struct amount){ { (int64_t)(request->mem_bytes / MIB),
				  (int64_t)ceil(request->cpus * MILLI_CPUS - 1e-6) } };
}

struct amount request_amount(const struct job *job, const struct request *request)
{
	const struct settings *settings = job->agent->settings;
	struct amount amount = plain_amount(request);
	uint64_t ceiling = limits_for_request(job->agent, request->mem_bytes).memory_max;
	int64_t *mib = &amount.of[RESOURCE_MEMORY];

	if (!request->mem_bytes || ceiling == NO_VALUE)
		return amount;
	/* Under systemd, jobs have no common parent to bound their ceilings, so admission does it.
	 */
	if (job->agent->under_systemd)
		*mib = MAX(*mib, (int64_t)(ceiling / MIB));
	if (request->mem_bytes <= settings->real_mib * MIB)
		*mib = MIN(*mib, capacity_mib(settings));
	return amount;
}

const struct queue_settings *queue_of(const struct job *job)
{
	return settings_find_queue(job->agent->settings, job->queue ?: DEFAULT_QUEUE);
}

bool step_is_clear_to_start(struct step *step, struct error *ret_reason)
{
	struct job *job = step->group.job;

	if (step->group.step == 0)
		return frequency_has_room(job, ret_reason);
	error_format(ret_reason, "waits for its job to run");
	return job->group.state == STATE_RUNNING && !(job->group.holds & HOLD_PREEMPTION);
}

bool step_has_watts(struct step *step, struct error *ret_reason)
{
	struct power_fit fit;

	/* A new step draws on what its job was admitted for. */
	if (step->group.step != 0 && !step->group.cgroup)
		return true;
	fit = power_check_job(step->group.job);
	if (!fit.fits)
		*ret_reason = fit.reason;
	return fit.fits;
}

void smooth_cpu_loads(struct job *job)
{
	for_each_step(step, job) {
		struct standing *standing = &step->standing;
		const struct group *group = &step->group;
		double kept;

		if (step_is_displaced(step) || isnan(group->cpu_load) ||
		    group->tick_ns <= standing->smoothed_ns)
			continue;
		kept = exp2(-(double)(group->tick_ns - standing->smoothed_ns) / LOAD_HALF_LIFE_NS);
		standing->smooth_cpus = kept * standing->smooth_cpus + (1 - kept) * group->cpu_load;
		standing->smoothed_ns = group->tick_ns;
	}
}

static struct amount measured_amount(uint64_t anon_bytes, double cpus)
{
	return (struct amount){ {
		(int64_t)(known_bytes(anon_bytes) / MIB),
		llround(cpus * MILLI_CPUS / LOAD_GRAIN) * LOAD_GRAIN,
	} };
}

static enum phase phase_of(const struct step *step)
{
	const struct group *group = &step->group;

	if (group_is_ending(group))
		return PHASE_DYING;
	if (!group->cgroup)
		return PHASE_WAITING;
	if (!step_is_displaced(step))
		return PHASE_RUNNING;
	return group->state == STATE_SUSPENDED ? PHASE_FROZEN : PHASE_FREEZING;
}

/* Killing a job's command ends its other steps, so their protection covers it. */
static bool is_protected(struct step *step)
{
	if (step->group.step == 0 && queue_of(step->group.job)->rules.action != ACTION_SUSPEND)
		for_each_step(other, step->group.job)
			if (other->protect && group_is_active(&other->group))
				return true;
	return step->protect;
}

static int64_t pinned_mib(struct step *step, uint64_t now)
{
	struct standing *standing = &step->standing;

	if (now < standing->unpushable_until_ns)
		return standing->resident_mib;
	if (group_is_active(&step->group) && standing->resident_mib > 0 &&
	    now >= standing->locked_read_ns + LOCKED_READ_INTERVAL_NS) {
		cgroup_read_locked(step->group.cgroup, &standing->locked_bytes);
		standing->locked_read_ns = now;
	}
	return (int64_t)round_up_to_mib(standing->locked_bytes);
}

static struct sched_job describe_step(struct step *step, uint64_t now)
{
	struct standing *standing = &step->standing;
	struct job *job = step->group.job;
	struct error unused;
	struct sched_job tenant = {
		.id = { job->id, step->group.step },
		.queue = queue_of(job) - job->agent->settings->queues,
		.uid = job->uid,
		.priority = job->priority,
		.protected = is_protected(step),
		.impatient = step->no_wait && !step->group.cgroup,
		.unfreezable = now < standing->unfreezable_until_ns,
		.unkillable = !job_permits(job, CONTROL_END),
		.phase = phase_of(step),
		.measured = measured_amount(step->group.usage.anon_bytes, standing->smooth_cpus),
		.notes = standing->notes,
	};

	/* A job that another program admitted holds only what is measured. */
	if (source_of(job)->is_launched)
		tenant.asked = plain_amount(&step->group.request);
	/* A page stops counting as the job's before its write ends and it is really free. */
	if (standing->pushing)
		tenant.measured.of[RESOURCE_MEMORY] = standing->resident_mib;
	standing->resident_mib = tenant.measured.of[RESOURCE_MEMORY];
	standing->since_ns = standing->since_ns ?: now;
	tenant.since_ns = standing->since_ns;
	tenant.pinned_mib = pinned_mib(step, now);
	tenant.gated = tenant.phase == PHASE_WAITING && !step_is_clear_to_start(step, &unused);
	return tenant;
}

static void add_tenant(struct tenancy *tenancy, struct step *step, struct sched_job tenant)
{
	size_t count = tenancy->node.job_count;

	tenancy->steps = array_grow(tenancy->steps, count, sizeof(struct step *));
	tenancy->steps[count] = step;
	ARRAY_APPEND(tenancy->node.jobs, tenancy->node.job_count, tenant);
}

static void add_job(struct tenancy *tenancy, struct job *job)
{
	struct amount whole = request_amount(job, &job->group.request);
	struct live_node *node = &tenancy->node;
	size_t first = node->job_count;

	for_each_step(step, job)
		if (!group_is_over(&step->group) &&
		    (step->group.cgroup || !group_is_ending(&step->group)))
			add_tenant(tenancy, step, describe_step(step, node->now_ns));
	for (int i = 0; i < RESOURCE_EXTRA && node->job_count > first; i++)
		if (whole.of[i] > 0 && source_of(job)->is_launched)
			divide_request(node->jobs + first, node->job_count - first, i, whole.of[i]);
}

/* A job's draw is divided among its steps as its CPU load is. */
static int64_t milliwatts_of(struct job *job, const struct step *step)
{
	double part = !step || step->group.step == 0;

	if (step && job->next_step > 1 && job->group.cpu_load > 0)
		part = step->group.cpu_load > 0 ?
			fmin(step->group.cpu_load / job->group.cpu_load, 1) :
			0;
	return llround(part * power_job_watts(job) * MILLI_WATTS);
}

/* The cap's own rule says whether a job fits, so what it asks for is set to agree with that. */
static int64_t milliwatts_wanted(struct job *job, int64_t free_mw)
{
	struct power_fit fit = power_check_job(job);

	if (fit.fits)
		return MAX(MIN(llround(fit.watts * MILLI_WATTS), free_mw), 0);
	return MAX(free_mw + (int64_t)ceil(fit.lacking_watts * MILLI_WATTS), MAX(free_mw, 0) + 1);
}

static void add_watts(struct agent *agent, struct tenancy *tenancy)
{
	struct live_node *node = &tenancy->node;
	double capacity = power_capacity_watts(agent);
	int64_t free_mw;

	if (isinf(capacity))
		return;
	free_mw = node->capacity.of[RESOURCE_WATTS] = llround(capacity * MILLI_WATTS);
	for (size_t i = 0; i < node->job_count; i++) {
		struct sched_job *tenant = &node->jobs[i];
		struct step *step = tenancy->steps[i];

		if (!tenant->foreign && tenant->phase != PHASE_RUNNING &&
		    tenant->phase != PHASE_DYING)
			continue;
		tenant->measured.of[RESOURCE_WATTS] = milliwatts_of(
			step ? step->group.job : job_find_id(agent, tenant->id.job), step);
		free_mw -= tenant->measured.of[RESOURCE_WATTS];
	}
	for (size_t i = 0; i < node->job_count; i++) {
		struct sched_job *tenant = &node->jobs[i];
		struct step *step = tenancy->steps[i];

		if (step &&
		    (tenant->phase == PHASE_FROZEN ||
		     (tenant->phase == PHASE_WAITING && tenant->id.step == 0)))
			tenant->asked.of[RESOURCE_WATTS] =
				milliwatts_wanted(step->group.job, free_mw);
	}
}

void tenancy_take(struct agent *agent, const struct memory_outlook *outlook, struct tenancy *ret)
{
	const struct settings *settings = agent->settings;
	struct queue_rules *queues = xcalloc(settings->queue_count, sizeof(*queues));

	for (size_t i = 0; i < settings->queue_count; i++)
		queues[i] = settings->queues[i].rules;
	*ret = (struct tenancy){ .node = {
					 .now_ns = monotonic_ns(),
					 .capacity = node_capacity(agent),
					 .machine_mib = outlook->machine_mib,
					 .outside_mib = outlook->outside_mib,
					 .swap_free_mib = outlook->swap_free_mib,
					 .memory_margin = settings->memory_margin_percent / 100,
					 .queues = queues,
					 .queue_count = settings->queue_count,
				 } };
	for_each_job(job, agent) {
		if (job_permits(job, CONTROL_SUSPEND))
			add_job(ret, job);
		else
			add_tenant(ret, NULL,
				   (struct sched_job){
					   .id = { job->id, 0 },
					   .foreign = true,
					   .phase = PHASE_RUNNING,
					   .measured = measured_amount(job_own_anon_bytes(job),
								       job_own_cpu_load(job)) });
	}
	add_watts(agent, ret);
}

void tenancy_free(struct tenancy *tenancy)
{
	free((void *)tenancy->node.queues);
	free(tenancy->node.jobs);
	free(tenancy->steps);
}
