// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/limits.h"

#include "agent/events.h"
#include "agent/lifecycle.h"
#include "agent/source.h"
#include "agent/work.h"
#include "apply/cgroup_memory.h"
#include "base/file.h"
#include "base/units.h"

#define CHECK_INTERVAL_NS NS_PER_SEC
#define RECLAIM_INTERVAL_NS (3 * NS_PER_SEC)

struct ceilings limits_for_request(const struct agent *agent, uint64_t mem_bytes)
{
	const struct settings *settings = agent->settings;
	struct ceilings ceilings = NO_CEILINGS;

	if (agent->has_memory_controller)
		ceilings = ceilings_compute(&settings->memory, settings->real_mib, mem_bytes / MIB);
	if (!agent->has_swap_accounting)
		ceilings.swap_max = NO_VALUE;
	return ceilings;
}

void limits_compute(struct group *group)
{
	const struct agent *agent = group->job->agent;
	struct limits *limits = &group->limits;
	/* The command's own cgroup repeats the job's: that is where runtimes look for their limit.
	 */
	bool own_request = group->step != WHOLE_JOB && group->step != 0;
	uint64_t mem_bytes = (own_request ? group : &group->job->group)->request.mem_bytes;

	free(TAKE_PTR(limits->basis));
	/* A manager's job with no request is one whose allocation is not known. */
	if (!job_permits(group->job, CONTROL_MEMORY) ||
	    (!mem_bytes && (own_request || source_of(group->job)->manager))) {
		limits->ceilings = NO_CEILINGS;
		return;
	}
	limits->ceilings = limits_for_request(agent, mem_bytes);
	limits->basis = agent->has_memory_controller ?
		ceilings_explain(&agent->settings->memory, agent->settings->real_mib,
				 mem_bytes / MIB) :
		xstrdup("none, because the memory controller is not available");
}

struct ceilings limits_wanted(const struct group *group)
{
	const struct limits *limits = &group->limits;
	const struct limits *whole = group->job ? &group->job->group.limits : limits;
	struct ceilings wanted = limits->ceilings, managers = limits->managers;

	for (enum ceiling_kind kind = 0; kind < CEILING_KINDS; kind++)
		if (*ceiling_value(&managers, kind) != NO_VALUE)
			*ceiling_value(&wanted, kind) = *ceiling_value(&managers, kind);
	if (limits->high_lifted || (group->step == 0 && whole->high_lifted))
		wanted.memory_high = wanted.memory_max;
	/* A loan to a job is of no use unless each of its steps may draw on it. */
	if (wanted.swap_max != NO_VALUE)
		wanted.swap_max += MAX(limits->extra_swap_bytes, whole->extra_swap_bytes);
	return wanted;
}

/* "Slurm has set memory.max, memory.high", or NULL. */
static char *explain_managers(const struct group *group)
{
	struct ceilings managers = group->limits.managers;
	char *text = NULL;

	for (enum ceiling_kind kind = 0; kind < CEILING_KINDS; kind++) {
		AUTO_FREE char *before = NULL;

		if (*ceiling_value(&managers, kind) == NO_VALUE)
			continue;
		before = text;
		text = before ? xasprintf("%s, %s", before, ceiling_file(kind)) :
				xasprintf("%s has set %s", source_of(group->job)->manager,
					  ceiling_file(kind));
	}
	return text;
}

char *limits_explain(const struct group *group)
{
	const struct limits *limits = &group->limits;
	AUTO_FREE char *pending = NULL, *managers = explain_managers(group);

	if (!limits->basis)
		return TAKE_PTR(managers);
	if (limits->pending)
		pending = xasprintf(
			"pending: it uses %s, so memory.max stays at %s until that falls; ",
			format_size(group->usage.memory_bytes).text,
			format_size(limits->written.memory_max).text);
	return xasprintf(
		"%s%s%s%s%s", managers ?: "", managers ? "; by the rule, " : "", pending ?: "",
		limits->high_lifted ? "memory.high was lifted after a stall; " : "", limits->basis);
}

/*
 * A quota on the job would slow its manager, so its busy steps have equal shares. An idle step,
 * like a script that waits for the others, has such a share too, for when it wakes.
 */
static double share_of_quota(const struct group *group)
{
	double cpus = group->job->group.limits.power_quota_cpus;
	unsigned active = 0, busy = 0;

	if (group->step == WHOLE_JOB || !job_permits(group->job, CONTROL_POWER))
		return 0;
	for_each_step(step, group->job)
		active += group_is_active(&step->group);
	for_each_step(step, group->job)
		busy += group_is_active(&step->group) && step->group.cpu_load > cpus / active / 4;
	return group->limits.power_quota_cpus ?: cpus / MAX(busy, 1);
}

static uint64_t wanted_quota_us(const struct group *group)
{
	uint64_t asked = cgroup_quota_for(group->limits.has_own_cpus ? 0 : group->request.cpus);

	if (group->job && source_of(group->job)->holds_manager)
		return cgroup_quota_for(share_of_quota(group));
	return MIN(asked, cgroup_quota_for(group->limits.power_quota_cpus));
}

static int write_quota(struct agent *agent, struct group *group, struct error *error)
{
	uint64_t quota_us = wanted_quota_us(group);
	int r = 0;

	if (quota_us != group->limits.written_quota_us)
		r = cgroup_set_quota(agent->journal, group->cgroup, quota_us, error);
	if (r == 0)
		group->limits.written_quota_us = quota_us;
	return r;
}

int limits_install(struct group *group, struct error *error)
{
	struct agent *agent = group->job->agent;

	return cgroup_write_ceilings(group->cgroup, limits_wanted(group), &group->limits.written, LOWER_IF_IT_FITS, error) ?:
		cgroup_set_swappiness(group->cgroup, agent->settings->memory.swappiness, error) ?:
		write_quota(agent, group, error);
}

/* Said once for as long as it lasts: the write is tried again at every check. */
static void report_failure(struct agent *agent, struct group *group, const struct error *error)
{
	if (!group->limits.failing && cgroup_is_populated(group->cgroup))
		event_record(agent, (struct event){ "error", group, .tell = true },
			     "a limit of %s is not enforced: %s", group_label(group).text,
			     error->text);
	group->limits.failing = true;
}

struct ceilings_write {
	struct agent *agent;
	char *cgroup;
	struct ceilings wanted, written;
	enum lowering lowering;
};

static int write_ceilings(void *data, struct error *error)
{
	struct ceilings_write *write = data;

	return cgroup_write_ceilings(write->cgroup, write->wanted, &write->written, write->lowering,
				     error);
}

static void free_write(void *data)
{
	struct ceilings_write *write = data;

	free(write->cgroup);
	free(write);
}

static bool same_ceilings(struct ceilings a, struct ceilings b)
{
	return a.memory_max == b.memory_max && a.memory_high == b.memory_high &&
		a.swap_max == b.swap_max;
}

static void set_pending(struct agent *agent, struct group *group, bool pending)
{
	struct short_text ceiling = format_size(limits_wanted(group).memory_max);

	if (pending == group->limits.pending)
		return;
	group->limits.pending = pending;
	if (group->step == 0)
		return;
	if (pending)
		event_record(agent, (struct event){ .type = "limit_pending", .group = group },
			     "%s uses more than %s, so that ceiling is pending until it fits; "
			     "ballast update --force would kill instead",
			     group_label(group).text, ceiling.text);
	else
		event_record(agent, (struct event){ .type = "limit", .group = group },
			     "the ceiling of %s is now %s, and no longer pending",
			     group_label(group).text, ceiling.text);
}

static void on_ceilings_written(void *owner, void *data, int r, const struct error *error)
{
	struct ceilings_write *write = data;
	struct group *group = owner;

	group->limits.written = write->written;
	if (r < 0 && r != -EAGAIN) {
		report_failure(write->agent, group, error);
	} else if (r == -EAGAIN && write->lowering == LOWER_BY_FORCE) {
		group_end(group, STATE_OOM, 0, "does not fit in the %s that was forced on it",
			  format_size(write->wanted.memory_max).text);
	} else if (!same_ceilings(write->wanted, limits_wanted(group)) || group->limits.force) {
		limits_apply(write->agent, group);
	} else {
		group->limits.failing = false;
		set_pending(write->agent, group, r == -EAGAIN);
	}
	if (group->job) {
		group->job->unsaved = true;
		job_wake(group->job);
	}
}

/* Reclaim that cannot succeed would only strip the job of its cache, again and again. */
static bool reclaim_could_fit(const struct group *group, struct ceilings wanted)
{
	uint64_t swap_room = 0;

	attribute_read_field("/proc", "meminfo", "SwapFree", &swap_room);
	swap_room =
		MIN(swap_room * KIB, subtract_or_zero(wanted.swap_max, group->usage.swap_bytes));
	return subtract_or_zero(group->usage.anon_bytes, swap_room) <= wanted.memory_max;
}

static enum lowering choose_lowering(struct group *group, struct ceilings wanted)
{
	struct limits *limits = &group->limits;
	uint64_t now = monotonic_ns();

	if (limits->force)
		return LOWER_BY_FORCE;
	if ((limits->pending && now < limits->next_reclaim_ns) || !reclaim_could_fit(group, wanted))
		return LOWER_IF_IT_FITS;
	limits->next_reclaim_ns = now + RECLAIM_INTERVAL_NS;
	return LOWER_BY_RECLAIM;
}

static void apply_to_group(struct agent *agent, struct group *group)
{
	static const struct work_steps steps = { write_ceilings, on_ceilings_written, free_write };
	struct ceilings wanted = limits_wanted(group);
	struct limits *limits = &group->limits;
	struct ceilings_write *write;
	struct error error;

	if (group->job ? !group_is_active(group) : !group->cgroup)
		return;
	if (write_quota(agent, group, &error) < 0)
		report_failure(agent, group, &error);
	if (limits->work)
		return;
	/* What the manager has just written must not be overwritten unseen. */
	if (!same_ceilings(wanted, limits->written) && limits_follow_manager(group))
		wanted = limits_wanted(group);
	if (same_ceilings(wanted, limits->written)) {
		limits->force = false;
		set_pending(agent, group, false);
		return;
	}
	write = xcalloc(1, sizeof(*write));
	*write = (struct ceilings_write){ agent, xstrdup(group->cgroup), wanted, limits->written,
					  choose_lowering(group, wanted) };
	limits->force = false;
	work_start(agent, &limits->work, &steps, group, write);
}

void limits_apply(struct agent *agent, struct group *group)
{
	if (agent->options.observe)
		return;
	apply_to_group(agent, group);
	if (group->job && group->step == WHOLE_JOB && source_of(group->job)->holds_manager)
		for_each_step(step, group->job)
			apply_to_group(agent, &step->group);
}

static void refresh_group(struct group *group)
{
	if (group_is_over(group))
		return;
	limits_compute(group);
	limits_apply(group->job->agent, group);
}

void limits_refresh(struct job *job)
{
	refresh_group(&job->group);
	for_each_step(step, job)
		refresh_group(&step->group);
	job->unsaved = true;
}

static void report_repair(struct agent *agent, struct group *group, const char *file,
			  uint64_t found, uint64_t ours, struct short_text (*format)(uint64_t))
{
	event_record(agent,
		     (struct event){ "repair", group, false, file, event_value(found),
				     event_value(ours) },
		     "something else set %s of %s to %s; putting back %s", file,
		     group_label(group).text, found == NO_VALUE ? "max" : format(found).text,
		     format(ours).text);
}

static struct short_text format_quota(uint64_t quota_us)
{
	struct short_text text;

	snprintf(text.text, sizeof(text.text), "%g CPUs",
		 (double)quota_us / (double)cgroup_quota_for(1));
	return text;
}

/* By the rule, the lower of the two is the request. */
static void take_as_request(struct group *group)
{
	uint64_t bytes = MIN(group->limits.managers.memory_high, group->limits.managers.memory_max);

	if (bytes == NO_VALUE)
		return;
	group->request.mem_bytes = round_up_to_mib(bytes) * MIB;
	limits_compute(group);
}

bool limits_follow_manager(struct group *group)
{
	const char *manager = group->job ? source_of(group->job)->manager : NULL;
	struct limits *limits = &group->limits;
	const struct ceilings written = limits->written;
	bool changed = false;

	if (!manager || limits->work || !group_is_active(group))
		return false;
	for (enum ceiling_kind kind = 0; kind < CEILING_KINDS; kind++) {
		uint64_t *known = ceiling_value(&limits->written, kind), found = NO_VALUE;
		uint64_t *theirs = ceiling_value(&limits->managers, kind);

		/* No limit at all is no allocation: if the value was ours, it is repaired. */
		if (cgroup_check_ceiling(group->cgroup, written, kind, &found) <= 0 ||
		    (found == NO_VALUE && *theirs == NO_VALUE))
			continue;
		if (*known != NO_VALUE)
			event_record(group->job->agent,
				     (struct event){ "allocation", group, false, ceiling_file(kind),
						     event_value(*known), event_value(found) },
				     "%s changes %s of %s from %s to %s, which stands", manager,
				     ceiling_file(kind), group_label(group).text,
				     format_size(*known).text,
				     found == NO_VALUE ? "max" : format_size(found).text);
		*known = *theirs = found;
		if (kind != CEILING_SWAP)
			take_as_request(group);
		changed = group->job->unsaved = true;
	}
	return changed;
}

/* A value that we have not set is not ours to guard. */
static void check_ceilings(struct agent *agent, struct group *group)
{
	const struct ceilings written = group->limits.written;

	for (enum ceiling_kind kind = 0; kind < CEILING_KINDS; kind++) {
		uint64_t *ours = ceiling_value(&group->limits.written, kind), found = NO_VALUE;
		int r = *ours == NO_VALUE ||
				*ceiling_value(&group->limits.managers, kind) != NO_VALUE ?
			0 :
			cgroup_check_ceiling(group->cgroup, written, kind, &found);

		/* A file that has gone, with its controller, limits nothing. */
		if (r != 0)
			*ours = found;
		if (r > 0)
			report_repair(agent, group, ceiling_file(kind),
				      ceiling_file_value(group->limits.written, kind),
				      ceiling_file_value(written, kind), format_size);
	}
}

static void check_quota(struct agent *agent, struct group *group)
{
	uint64_t *ours = &group->limits.written_quota_us, found;

	if (*ours == NO_VALUE)
		return;
	cgroup_read_throttled(group->cgroup, &group->throttled_ns);
	if (cgroup_read_quota(group->cgroup, &found) == 0 && found != *ours) {
		report_repair(agent, group, cgroup_quota_file(), found, *ours, format_quota);
		*ours = found;
	}
}

static void check_group(struct agent *agent, struct group *group)
{
	if (group->limits.work ||
	    (group->job && (!group_is_active(group) || group_is_ending(group))))
		return;
	limits_follow_manager(group);
	check_ceilings(agent, group);
	check_quota(agent, group);
	apply_to_group(agent, group);
}

static int on_check(sd_event_source *timer, uint64_t usec, void *context)
{
	struct agent *agent = context;

	if (agent->all_jobs.cgroup)
		check_group(agent, &agent->all_jobs);
	for_each_job(job, agent) {
		if (!job_has_limits(job))
			continue;
		check_group(agent, &job->group);
		for_each_step(step, job)
			check_group(agent, &step->group);
	}
	timer_set(timer, monotonic_ns() + CHECK_INTERVAL_NS);
	return 0;
}

void limits_adopt(struct group *group)
{
	/* A clean stop has lifted the quota; that is no one's meddling. */
	if (group_is_active(group) && wanted_quota_us(group) != NO_VALUE)
		cgroup_read_quota(group->cgroup, &group->limits.written_quota_us);
}

static void warn_of_gaps(struct agent *agent)
{
	const struct memory_rules *rules = &agent->settings->memory;
	uint64_t swap_kib = 0;

	attribute_read_field("/proc", "meminfo", "SwapTotal", &swap_kib);
	if ((rules->constrain_ram || rules->constrain_swap) && !agent->has_memory_controller)
		agent_warn(agent, "ceilings",
			   "memory limits are configured but NOT ENFORCED: the memory controller "
			   "is not available in " CGROUP_ROOT
			   "; boot without cgroup_disable=memory, or unmount its v1 hierarchy");
	else if (swap_kib && rules->constrain_swap && !agent->has_swap_accounting)
		agent_warn(agent, "ceilings",
			   "swap limits are configured but NOT ENFORCED: the kernel does not "
			   "account swap; boot with swapaccount=1");
	else if (swap_kib && rules->constrain_ram && !rules->constrain_swap)
		agent_warn(agent, "ceilings",
			   "jobs can escape into swap: RAM is constrained but the node's %s of "
			   "swap is not; set ConstrainSwapSpace=yes",
			   format_size(swap_kib * KIB).text);
	else
		agent_clear_warning(agent, "ceilings");
}

static void bound_all_jobs(struct agent *agent)
{
	const struct settings *settings = agent->settings;
	bool bounded = agent->has_memory_controller &&
		(settings->memory.constrain_ram || settings->memory.constrain_swap);

	agent->all_jobs.limits.ceilings.memory_max =
		bounded ? ceilings_ram_cap(&settings->memory, settings->real_mib) : NO_VALUE;
	limits_apply(agent, &agent->all_jobs);
}

void limits_reload(struct agent *agent)
{
	warn_of_gaps(agent);
	bound_all_jobs(agent);
	for_each_job(job, agent) {
		uint64_t before = job->group.limits.ceilings.memory_max;
		struct ceilings old = job->group.limits.ceilings,
				*new = &job->group.limits.ceilings;

		if (!job_has_limits(job))
			continue;
		limits_refresh(job);
		if (!same_ceilings(old, *new))
			event_record(agent,
				     (struct event){ "limit", &job->group, false, "memory.max",
						     event_value(before),
						     event_value(new->memory_max) },
				     "new settings change the ceilings of %s: %s",
				     group_label(&job->group).text,
				     job->group.limits.basis ?: "none are ours");
	}
}

static int make_common_parent(struct agent *agent, struct error *error)
{
	struct group *parent = &agent->all_jobs;

	parent->cgroup = xasprintf("%s/ballast", cgroup_top());
	cgroup_read_ceiling(parent->cgroup, CEILING_MAX, &parent->limits.written.memory_max);
	return cgroup_share_controllers(cgroup_top(), error) ?:
		cgroup_create(parent->cgroup, error)	     ?:
		cgroup_share_controllers(parent->cgroup, error);
}

/* v2's root has no limit files, so another cgroup shows whether the kernel offers this one. */
static bool accounts_swap(const struct agent *agent)
{
	const char *sample = cgroups_are_v1() ? cgroup_top() :
		agent->all_jobs.cgroup	      ?:
						CGROUP_ROOT "/init.scope";
	uint64_t unused;

	return cgroup_read_ceiling(sample, CEILING_SWAP, &unused) == 0 ||
		cgroup_read_ceiling(sample, CEILING_MAX, &unused) < 0;
}

int limits_open(struct agent *agent, struct error *error)
{
	int r = agent->under_systemd ? 0 : make_common_parent(agent, error);

	if (r < 0)
		return r;
	agent->has_memory_controller = cgroup_has_controller(CGROUP_ROOT, "memory");
	agent->has_swap_accounting = accounts_swap(agent);
	agent->limits_timer = timer_new(agent, on_check, agent);
	timer_set(agent->limits_timer, monotonic_ns() + CHECK_INTERVAL_NS);
	return 0;
}
