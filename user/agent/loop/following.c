// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/loop/following.h"

#include <signal.h>

#include "agent/enforce/followed.h"
#include "agent/enforce/isolation.h"
#include "agent/sample/following.h"
#include "apply/cgroup.h"
#include "base/file.h"
#include "base/paths.h"
#include "base/runtime_settings.h"
#include "policy/following.h"

#define FOLLOWED_LIMIT 128 /* for one job; the processes in any more stay loose */
#define PATHS_KEPT 32 /* in the record, unless more are followed now */

/* A runtime moves its processes one at a time, so a cgroup may seem shared for a moment. */
#define ADOPTION_PATIENCE_NS (200 * NS_PER_MS)
#define RETRY_NS (20 * NS_PER_MS)

/* Users decide how many processes are loose, so these bound what they cost. */
#define REFUSALS_PER_LOOK 8
#define LOOSE_LOOK_NS (30 * NS_PER_SEC) /* at those that stay so */
#define REST_PER_WORK 10

_Static_assert(DAEMON_KINDS <= CLIENT_KINDS, "the maps have a place for each");

static struct followed_cgroup *find_followed(const struct job *job, const char *cgroup)
{
	for_each_followed(followed, job)
		if (streq(followed->cgroup, cgroup))
			return followed;
	return NULL;
}

static const char *path_at(const struct job *job, size_t index)
{
	return json_string_value(json_array_get(job->following.paths, index));
}

static void note_path(struct job *job, const char *cgroup)
{
	json_t *paths = job->following.paths = job->following.paths ?: json_array();

	if (!json_list_has(paths, cgroup))
		json_array_append_new(paths, json_text(cgroup));
	for (size_t i = 0; json_array_size(paths) > PATHS_KEPT && path_at(job, i);)
		if (find_followed(job, path_at(job, i)))
			i++;
		else
			json_array_remove(paths, i);
}

static void put_back(struct agent *agent, const char *cgroup)
{
	if (agent->journal)
		journal_restore(agent->journal, cgroup, NULL, NULL);
}

static void unfollow(struct agent *agent, struct followed_cgroup *followed)
{
	host.probes->unwatch(agent->probes,
			     followed_group_id(followed->host->job->id, followed->number));
	if (cgroup_inode(followed->cgroup) == followed->inode)
		put_back(agent, followed->cgroup);
	else if (agent->journal)
		journal_forget(agent->journal, followed->cgroup);
	followed_free(followed);
}

/* With a NULL group, only those whose cgroup has gone. */
static void unfollow_some(struct agent *agent, struct job *job, const struct group *group)
{
	for (struct followed_cgroup *each = LIST_FIRST(&job->following.cgroups), *next; each;
	     each = next) {
		next = LIST_NEXT(each, link);
		if (group ? followed_is_of(each, group) : cgroup_inode(each->cgroup) != each->inode)
			unfollow(agent, each);
	}
}

/* A cgroup around another group's would count that one's memory twice. */
static bool may_follow(struct agent *agent, const struct job *job, const char *cgroup)
{
	size_t count = 0;

	for_each_job(other, agent) {
		if (other->group.cgroup && cgroup_is_within(other->group.cgroup, cgroup))
			return false;
		for_each_followed(followed, other) {
			if (cgroup_is_within(followed->cgroup, cgroup))
				return false;
			count += other == job;
		}
	}
	/* Without the controller it would show no memory, where a loose process shows its heap. */
	return count < FOLLOWED_LIMIT &&
		(cgroup_has_controller(cgroup, "memory") ||
		 !cgroup_has_controller(CGROUP_ROOT, "memory")) &&
		cgroup_has_only(agent, cgroup, job);
}

static bool follow(struct agent *agent, struct group *group, const char *cgroup)
{
	struct job *job = group->job;
	struct followed_cgroup *followed;
	uint64_t inode = cgroup_inode(cgroup);
	struct error error;

	if (!may_follow(agent, job, cgroup) ||
	    host.probes->follow_cgroup(agent->probes,
				       followed_group_id(job->id, job->following.next_number),
				       group_id(group), cgroup, &error) < 0)
		return false;
	followed = xcalloc(1, sizeof(*followed));
	*followed = (struct followed_cgroup){ .host = group,
					      .number = job->following.next_number++,
					      .cgroup = xstrdup(cgroup),
					      .inode = inode,
					      .written = NO_LIMITS };
	LIST_INSERT_HEAD(&job->following.cgroups, followed, link);
	note_path(job, cgroup);
	/* Before anything is written there, or a next agent might not know to put it back. */
	store_save(agent, job);
	return true;
}

static struct group *group_of(struct job *job, const struct loose *process)
{
	struct step *step = job_find_step(job, process->group.step);

	return step && group_is_active(&step->group) ? &step->group : &job->group;
}

/* A new job's command passes through a scope of its own on its way there. */
static bool is_being_launched(struct agent *agent, pid_t pid)
{
	for_each_busy_job(job, agent)
		for_each_step(step, job)
			if (group_is_launching(&step->group) && step->leader.pid == (uint64_t)pid)
				return true;
	return false;
}

enum placing {
	PLACED,
	UNDECIDED,
	STAYS_LOOSE,
};

/* `tried` has the cgroups that have been looked at for this job. */
static enum placing place(struct agent *agent, struct job *job, const struct loose *process,
			  struct path_list *tried)
{
	AUTO_FREE char *here = NULL, *cgroup = NULL;

	if (is_being_launched(agent, process->pid))
		return UNDECIDED;
	if (cgroup_of_process(process->pid, "memory", &here) < 0 ||
	    cgroup_is_within(here, job->group.cgroup))
		return PLACED;
	decide_and_apply(agent, report_first_move, snapshot(agent), job, here);
	cgroup =
		agent->node->cgroup_mode == CGROUP_V2 ? cgroup_to_follow(here, cgroup_top()) : NULL;
	if (!cgroup)
		return STAYS_LOOSE;
	for (size_t i = 0; i < tried->count; i++)
		if (streq(tried->paths[i], cgroup))
			return PLACED;
	ARRAY_APPEND(tried->paths, tried->count, xstrdup(cgroup));
	return follow(agent, group_of(job, process), cgroup) ? PLACED : UNDECIDED;
}

static void bring_back(struct agent *agent, struct job *job)
{
	for_each_step(step, job) {
		struct group *group = &step->group;

		if (group_is_live(group) && group->usage.loose_processes &&
		    !path_exists(group->cgroup))
			group_terminate(
				agent, group, STATE_FAILED, agent->settings->kill_wait_ns,
				"cannot be limited: its cgroup is gone, and its processes are "
				"in one that is not theirs alone");
	}
	followed_bring_back(agent, job);
}

static void place_loose_of(struct agent *agent, struct job *job, const struct loose_list *loose)
{
	struct job_following *following = &job->following;
	AUTO_PATH_LIST struct path_list tried = {};
	uint64_t now = monotonic_ns();
	unsigned outcomes = 0;

	for (size_t i = 0, refusals = 0; i < loose->count && refusals < REFUSALS_PER_LOOK; i++) {
		/* From another place each time, so that those which stay loose hide no others. */
		const struct loose *process = &loose->list[(i + following->looks) % loose->count];
		enum placing outcome;

		if (!loose_is_of(process, &job->group))
			continue;
		if (!outcomes)
			unfollow_some(agent, job, NULL);
		outcome = place(agent, job, process, &tried);
		outcomes |= 1U << outcome;
		refusals += outcome == UNDECIDED;
	}
	following->loose_since_ns =
		outcomes & 1U << UNDECIDED ? following->loose_since_ns ?: now : 0;
	if (!outcomes)
		return;
	following->looks += REFUSALS_PER_LOOK;
	following->looked_ns = now;
	sample_job(agent, job);
	limits_apply(agent, &job->group);
	job_wake(job);
	if (following->loose_since_ns && now < following->loose_since_ns + ADOPTION_PATIENCE_NS)
		timer_set(agent->loose_timer, MAX(now + RETRY_NS, agent->loose_rest_ns));
	else if (outcomes != 1U << PLACED && following_is_enforced(agent) &&
		 job->source->is_launched)
		bring_back(agent, job);
	if (tried.count && following_is_enforced(agent))
		isolation_follow_cgroups(agent);
}

static void on_due(struct agent *agent, void *unused)
{
	uint64_t began_ns = monotonic_ns();
	AUTO_LOOSE struct loose_list loose = sample_loose(agent);

	for_each_job(job, agent)
		if (job->source->follows && group_is_active(&job->group))
			place_loose_of(agent, job, &loose);
	agent->loose_rest_ns = monotonic_ns() +
		REST_PER_WORK * subtract_or_zero(monotonic_ns() - began_ns, RETRY_NS);
}

void following_wake(struct agent *agent)
{
	timer_set(agent->loose_timer, agent->loose_rest_ns);
}

static void judge_clients(struct agent *agent, struct job *job, unsigned clients)
{
	unsigned kinds = clients & ~job->following.clients_judged;

	if (!kinds || !job->source->follows)
		return;
	job->following.clients_judged |= kinds;
	decide_and_apply(agent, report_daemons, job, sample_outside_daemons(agent, job, kinds));
}

void following_tick(struct agent *agent, struct job *job)
{
	/* A tick late, since a client that finds no server starts one of its own. */
	judge_clients(agent, job, job->following.clients_seen);
	job->following.clients_seen = job->group.usage.clients;
	if (!job->group.usage.has_outside)
		return;
	unfollow_some(agent, job, NULL);
	decide_and_apply(agent, following_decide, snapshot(agent), job);
	if (job->source->follows && job->group.usage.loose_processes &&
	    ((following_is_enforced(agent) && job->source->is_launched) ||
	     agent->node->tick_ns >= job->following.looked_ns + LOOSE_LOOK_NS))
		following_wake(agent);
}

void following_finish(struct agent *agent, struct group *group)
{
	struct job *job = group->job;

	if (group->step == WHOLE_JOB)
		judge_clients(agent, job, group->usage.clients);
	if (!group->usage.has_outside || group->step == 0)
		return;
	decide_and_apply(agent, following_decide, snapshot(agent), job);
	if (following_is_enforced(agent))
		followed_signal(agent, group, SIGKILL);
	else if (job->source->follows && group->step == WHOLE_JOB &&
		 sample_outside_populated(agent, group))
		decide_and_apply(agent, report_left_running, group);
	unfollow_some(agent, job, group);
}

/* The cgroups that the last agent followed have been dropped, so their processes are loose. */
void following_open(struct agent *agent)
{
	for (unsigned i = 0; i < DAEMON_KINDS; i++)
		for (size_t j = 0; j < ARRAY_SIZE(daemon_kinds[i].clients); j++)
			if (daemon_kinds[i].clients[j])
				host.probes->name_client(agent->probes, daemon_kinds[i].clients[j],
							 i);
	agent->loose_timer = timer_new(agent, on_due, NULL);
	on_due(agent, NULL);
	for_each_job(job, agent)
		for (size_t i = 0; path_at(job, i); i++)
			if (find_followed(job, path_at(job, i)))
				swap_out_adopt(agent, path_at(job, i));
			else
				put_back(agent, path_at(job, i));
}

/* The file stays when the setting goes, since Podman fails without one that it was told of. */
void following_reload(struct agent *agent)
{
	AUTO_FREE char *path = run_path(RUNTIME_SETTINGS_FILE);

	agent->keeps_runtimes = following_is_enforced(agent) &&
		file_replace(path, RUNTIME_SETTINGS, 0644, SURVIVES_CRASH) == 0;
}

void following_close(struct agent *agent)
{
	agent->loose_timer = timer_free(agent->loose_timer);
}
