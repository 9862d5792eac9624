// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/sources/external.h"

#include "agent/core/work.h"
#include "agent/sample/following.h"
#include "apply/cgroup_shared.h"
#include "base/file.h"
#include "base/units.h"

#define JOBS_PER_USER 64 /* in their own tree */
#define LOOKUP_PATIENCE_NS (2 * NS_PER_SEC)
#define OOM_TO_END_NS (5 * NS_PER_SEC) /* a kill that is no older has caused the end */

#define MEMBER(member) IN_SOURCE_DATA, .offset = offsetof(struct external, member)

const struct field external_fields[] = {
	{ "cgroup_inode", NULL, FIELD_AMOUNT, MEMBER(inode) },
	{ "announced", NULL, FIELD_FLAG, MEMBER(announced) },
	{ "oom_kills_told", NULL, FIELD_AMOUNT, MEMBER(oom_kills_told) },
	{ "no_quota_until_ns", NULL, FIELD_AMOUNT, MEMBER(no_quota_until_ns) },
	{ "no_freeze_until_ns", NULL, FIELD_AMOUNT, MEMBER(no_freeze_until_ns) },
	{},
};

static bool is_roots(const char *cgroup)
{
	struct stat status;

	return host.files->stat(cgroup, &status) == 0 && status.st_uid == 0;
}

struct container_path container_path_of(const char *cgroup)
{
	static const struct container_path elsewhere = { CONTAINER_ELSEWHERE, .uid = NO_VALUE };
	const char *from_top = cgroup_from_top(cgroup);
	struct container_path path = from_top ? container_path_parse(from_top) : elsewhere;
	AUTO_FREE char *parent = NULL;

	if (path.place == CONTAINER_ELSEWHERE || path.uid != NO_VALUE || !*from_top)
		return path;
	parent = xasprintf("%.*s", (int)(strrchr(cgroup, '/') - cgroup), cgroup);
	return is_roots(path.place == CONTAINER_ABOVE ? cgroup : parent) ? path : elsewhere;
}

static bool is_gone(const struct group *group)
{
	uint64_t inode = cgroup_inode(group->cgroup), known = external_of(group->job)->inode;

	return !inode || (group->step == WHOLE_JOB && known && inode != known);
}

static void tell_of_oom_kills(struct agent *agent, struct job *job)
{
	const struct usage *usage = &job->group.usage;

	if (!usage_has_oom(usage) || usage->oom_kills <= external_of(job)->oom_kills_told)
		return;
	external_of(job)->oom_kills_told = usage->oom_kills;
	job_mark_unsaved(job);
	event_record(agent, (struct event){ .type = "oom", .group = &job->group },
		     "%s ran out of memory: the kernel killed process %" PRIu64 " (%s); peak %s",
		     group_label(&job->group).text, usage->oom_pid, usage->oom_comm,
		     format_size(usage->memory_peak_bytes).text);
}

/* Only its owner learns an exit status, so the one failure that shows is a kill for memory. */
static void end_group(struct agent *agent, struct group *group)
{
	const struct oom_site *site = &group->usage.oom_site;
	AUTO_FREE char *limit = NULL;

	group_clear_out(agent, group, 0);
	group_clear_reason(group);
	group->verdict = STATE_COMPLETED;
	if (!site->at_ns || monotonic_ns() > site->at_ns + OOM_TO_END_NS)
		return;
	limit = xasprintf("at a limit of %s", format_size(site->limit_bytes).text);
	group->verdict = STATE_OOM;
	group_set_reason(group, "ran out of memory %s: the kernel killed process %" PRIu64 " (%s)",
			 site->limit_bytes ? limit : "with the whole node", group->usage.oom_pid,
			 group->usage.oom_comm);
}

void external_end(struct agent *agent, struct job *job)
{
	work_abandon(&external_of(job)->lookup);
	external_set_terms(agent, job, (struct external_terms){ .priority = job->priority });
	sample_job(agent, job);
	tell_of_oom_kills(agent, job);
	for_each_step(step, job)
		if (group_is_live(&step->group))
			end_group(agent, &step->group);
	end_group(agent, &job->group);
}

/* A container can be over before its name has been read. */
static void note_gone(struct agent *agent, struct job *job)
{
	struct external *external = external_of(job);

	if (agent->journal)
		shared_forget(agent->journal, job->group.cgroup);
	external->gone_ns = monotonic_ns();
	if (external->lookup)
		external_set_terms(agent, job,
				   (struct external_terms){ .priority = job->priority });
	else
		external_end(agent, job);
}

void external_end_gone(struct agent *agent, const struct job_source *source, const char *top)
{
	for_each_job(job, agent) {
		/* A job of --watch has no labels, and its source looks for its end. */
		if (job->source != source || !external_is_live(job) || !job->labels)
			continue;
		if ((!top || cgroup_is_within(job->group.cgroup, top)) && is_gone(&job->group)) {
			note_gone(agent, job);
			continue;
		}
		for_each_step(step, job) {
			struct group *group = &step->group;

			if (group->step == 0 || !group_is_live(group) ||
			    (top && !cgroup_is_within(group->cgroup, top)) || !is_gone(group))
				continue;
			if (agent->journal)
				shared_forget(agent->journal, group->cgroup);
			sample_job(agent, job);
			end_group(agent, group);
		}
	}
}

struct job *external_at(struct agent *agent, const struct job_source *source, const char *cgroup)
{
	for_each_job(job, agent)
		if (job->source == source && external_is_live(job) &&
		    streq(job->group.cgroup, cgroup))
			return job;
	return NULL;
}

/* A login may have jobs inside it. No other job may, or its use would be counted twice. */
static bool overlaps_job(struct agent *agent, const char *cgroup)
{
	for_each_job(job, agent) {
		const char *other = job->group.cgroup;

		if (!other || (job->source->is_external && !external_is_live(job)))
			continue;
		if (cgroup_is_within(other, cgroup) ||
		    (!job->source->holds_jobs && cgroup_is_within(cgroup, other)))
			return true;
		for_each_followed(followed, job)
			if (cgroup_is_within(cgroup, followed->cgroup) ||
			    cgroup_is_within(followed->cgroup, cgroup))
				return true;
	}
	return cgroup_is_about_to_be_followed(agent, cgroup);
}

struct census {
	uint64_t groups, in_users_trees, in_this_tree;
};

static struct census take_census(struct agent *agent, uint64_t uid)
{
	struct census census = {};

	for_each_job(job, agent) {
		bool is_users;

		if (!job->source->is_external || !job->group.cgroup)
			continue;
		for_each_group(group, job)
			census.groups += group->step != 0 && group_is_active(group);
		is_users = uid != NO_VALUE && owner_of_tree(job->group.cgroup) != NO_VALUE;
		census.in_users_trees += is_users;
		census.in_this_tree += is_users && job->uid == uid;
	}
	return census;
}

/* Returns 1 if there is room. What is in a user's tree and has none still counts with the login. */
static int check_room(struct agent *agent, const char *cgroup, struct error *error)
{
	uint64_t uid = owner_of_tree(cgroup), most = agent->settings->max_jobs;
	struct census census = take_census(agent, uid);

	if (uid != NO_VALUE &&
	    (census.in_this_tree >= JOBS_PER_USER || census.in_users_trees >= howmany(most, 2) ||
	     census.groups >= most || !cgroup_is_small(cgroup))) {
		agent_warn(agent, "rootless containers",
			   "some rootless containers are counted only with their logins: a user "
			   "may have %d of ordinary size as jobs, and all users half of MaxJobs",
			   JOBS_PER_USER);
		return 0;
	}
	if (census.groups >= most)
		return error_set(error, -ENOSPC,
				 "the node has %" PRIu64 " containers, pods and watched cgroups, "
				 "which is its limit; raise MaxJobs",
				 most);
	if (uid != NO_VALUE && census.in_this_tree > 0)
		agent_clear_warning(agent, "rootless containers");
	return 1;
}

/* A reload can end a watch and begin it again, and the kernel's count goes on meanwhile. */
static void leave_out_earlier_record(struct agent *agent, struct job *job)
{
	const struct job *earlier;

	TAILQ_FOREACH_REVERSE(earlier, &agent->jobs->finished, job_list, link) {
		if (earlier->source == job->source && !earlier->of_earlier_boot &&
		    external_of(earlier)->inode == external_of(job)->inode) {
			usage_continue_from(&job->group, &earlier->group);
			return;
		}
	}
}

/* No meter's reading covers what it used before it was found, and no total has that. */
static void leave_out_past(struct job *job)
{
	uint64_t cpu_ns = known_bytes(job->group.usage.cpu_ns);

	if (job->group.usage.incomplete)
		job->power.seen_cpu_ns = job->power.charged_cpu_ns = job->counted_cpu_ns = cpu_ns;
}

int external_add(struct agent *agent, const struct job_source *source, const char *cgroup,
		 uid_t uid, struct job **ret, struct error *error)
{
	struct job *namesake = external_at(agent, source, cgroup);
	uint64_t inode = cgroup_inode(cgroup);
	int r;

	*ret = NULL;
	if (namesake && is_gone(&namesake->group))
		note_gone(agent, namesake);
	if (!inode || overlaps_job(agent, cgroup))
		return 0;
	r = check_room(agent, cgroup, error);
	if (r <= 0)
		return r;
	r = job_from_cgroup(agent, source, cgroup, uid, false, ret, error);
	if (r != 0)
		return r;
	external_of(*ret)->inode = inode;
	(*ret)->next_step = 1;
	(*ret)->labels = json_object();
	leave_out_earlier_record(agent, *ret);
	leave_out_past(*ret);
	return 0;
}

int external_add_step(struct agent *agent, struct job *job, const char *cgroup, const char *name,
		      struct error *error)
{
	struct step *step = NULL;
	int r = check_room(agent, cgroup, error);

	if (r > 0)
		r = step_from_cgroup(agent, job, cgroup, name, &step, error);
	if (step)
		step->oom_reported = true; /* with its job's kills, and with no advice on --mem */
	return r;
}

void external_announce(struct agent *agent, struct job *job)
{
	struct external *external = external_of(job);

	if (!external->announced)
		event_record(agent, (struct event){ .type = "start", .group = &job->group },
			     "%s is found in %s", group_label(&job->group).text, job->group.cgroup);
	external->announced = true;
	/* At once, since its cgroup may be gone before the next agent could find it. */
	store_save(agent, job);
	job_wake(job);
}

/* If its cgroup has been replaced, the pinned maps still have the figures of the one before. */
bool external_adopt(struct agent *agent, struct job *job)
{
	struct step *whole = job_main_step(job);
	struct error unused;

	if (!group_is_active(&job->group) || !is_gone(&job->group))
		return false;
	if (whole)
		step_free(whole);
	if (host.probes->watch(agent->probes, group_id(&job->group), "/sys/fs/cgroup/.gone", 0,
			       false, &unused) < 0)
		job->group.usage.incomplete = true;
	sample_job(agent, job);
	return true;
}

void externals_tick(struct agent *agent)
{
	bool any = agent->jobs->idle_sums.external > 0;

	for_each_busy_job(job, agent) {
		const struct external *external = external_of(job);

		if (!job->source->is_external || !group_is_live(&job->group))
			continue;
		any = true;
		if (!external->gone_ns) {
			tell_of_oom_kills(agent, job);
			external_follow_owner(agent, job);
		} else if (agent->node->tick_ns >= external->gone_ns + LOOKUP_PATIENCE_NS) {
			external_end(agent, job);
		}
	}
	if (any) {
		externals_give_notices(agent);
	} else {
		agent_clear_warning(agent, "rootless containers");
		agent_clear_warning(agent, "external jobs");
	}
}

void externals_close(struct agent *agent)
{
	for_each_job(job, agent)
		if (job->source->is_external)
			work_abandon(&external_of(job)->lookup);
}
