// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Jobs that are someone else's cgroup, named by a [watch NAME] section or by --watch. */

#include "agent/sources/external.h"
#include "base/file.h"
#include "measure/slurm_path.h"

/* Other sources' jobs are these, or come and go inside them. */
static const char *const reserved[] = {
	"ballast",
	"ballast/*",
	"ballast.slice",
	"ballast.slice/*",
	"user.slice",
	"user.slice/user-*.slice",
	"user.slice/user-*.slice/ballast-*",
	"system.slice",
	"*/*slurmstepd.scope",
	"slurm",
	"slurm_?*",
	"slurm*/uid_*",
};

static bool is_reserved(const char *cgroup)
{
	const char *path = cgroup_from_top(cgroup);
	enum container_place place = container_path_of(cgroup).place;
	enum slurm_place slurm = slurm_path_parse(cgroup + strlen(CGROUP_ROOT)).place;

	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
		if (watch_path_match(reserved[i], path) == WATCH_MATCH)
			return true;
	return place == CONTAINER_ALONE || place == CONTAINER_POD || place == CONTAINER_IN_POD ||
		slurm == SLURM_JOB || slurm_path_is_inside(cgroup + strlen(CGROUP_ROOT));
}

/* The first section that matches, or NULL. */
static const struct watch_rule *rule_for(const struct settings *settings, const char *cgroup,
					 bool *ret_is_above)
{
	const char *path = settings->watch_count ? cgroup_from_top(cgroup) : NULL;
	const struct watch_rule *found = NULL;

	*ret_is_above = false;
	for (size_t i = 0; path && i < settings->watch_count; i++) {
		enum watch_match match = watch_path_match(settings->watches[i].path, path);

		*ret_is_above |= match == WATCH_ABOVE;
		if (match == WATCH_MATCH && !found)
			found = &settings->watches[i];
	}
	return found;
}

static void set_terms(struct agent *agent, struct job *job, const struct watch_rule *rule)
{
	json_put_text(job->labels, "watch", rule->name);
	external_set_terms(
		agent, job,
		(struct external_terms){ "watch NAME", rule->enforce, .priority = rule->priority });
}

/* In a user's own tree, a directory can belong to any of their subordinate ids. */
static uid_t owner_of(const char *cgroup)
{
	uint64_t uid = owner_of_tree(cgroup);
	struct stat status = {};

	host.files->stat(cgroup, &status);
	return uid == NO_VALUE ? status.st_uid : uid;
}

static int on_found(struct agent *agent, void *state, const char *cgroup, struct error *error)
{
	bool is_above;
	const struct watch_rule *rule = rule_for(agent->settings, cgroup, &is_above);
	struct job *job;
	int r;

	if (!rule || is_reserved(cgroup)) {
		if (rule && !strpbrk(rule->path, "*?["))
			agent_warn(agent, "watch",
				   "[watch %s] is passed over: %s is another kind of job, or the "
				   "place of such jobs",
				   rule->name, rule->path);
		return is_above;
	}
	r = external_add(agent, &watch_source, cgroup, owner_of(cgroup), &job, error);
	if (job) {
		external_announce(agent, job);
		set_terms(agent, job, rule);
	}
	return r;
}

static void on_gone(struct agent *agent, void *state, const char *cgroup)
{
	external_end_gone(agent, &watch_source, cgroup);
}

static bool is_asked_for(const struct agent *agent, const char *cgroup)
{
	for (size_t i = 0; i < agent->options.watched_count; i++)
		if (streq(agent->options.watched[i], cgroup))
			return true;
	return false;
}

/* Only a section gives a job labels. */
static bool is_of_option(const struct job *job)
{
	return job->source == &watch_source && !job->labels && job->group.cgroup;
}

static void on_reload(struct agent *agent, void *state)
{
	agent_clear_warning(agent, "watch");
	external_end_gone(agent, &watch_source, NULL);
	for_each_job(job, agent) {
		const struct watch_rule *rule;

		if (job->source != &watch_source || !external_is_live(job) || is_of_option(job))
			continue;
		rule = rule_for(agent->settings, job->group.cgroup, &(bool){ false });
		if (rule)
			set_terms(agent, job, rule);
		else
			external_end(agent, job);
		/* The containers inside one that has ended are now jobs themselves. */
		watcher_search_again(agent);
	}
	if (agent->settings->watch_count)
		watcher_search_again(agent);
}

static int open_watched(struct agent *agent, void **ret_state, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < agent->options.watched_count; i++) {
		const char *cgroup = agent->options.watched[i];
		struct job *job;

		if (!job_with_cgroup(agent->jobs, cgroup))
			r = job_from_cgroup(agent, &watch_source, cgroup, owner_of(cgroup), false,
					    &job, error);
	}
	return r;
}

/* The watcher does not go where only --watch points. */
static void end_those_gone(struct agent *agent, void *state)
{
	for_each_busy_job(job, agent)
		if (is_of_option(job) &&
		    ((!job->group.usage.tasks && !path_exists(job->group.cgroup)) ||
		     !is_asked_for(agent, job->group.cgroup)))
			group_clear_out(agent, &job->group, 0);
}

const struct job_source watch_source = {
	.name = "watch",
	EXTERNAL_SOURCE,
	.open = open_watched,
	.reload = on_reload,
	.tick = end_those_gone,
	.cgroup_found = on_found,
	.cgroup_gone = on_gone,
};
