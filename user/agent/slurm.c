// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Follows the cgroups that Slurm makes and removes, by inotify, so that nothing is polled. */

#include "agent/slurm.h"

#include <sys/inotify.h>

#include "agent/frequency_jobs.h"
#include "agent/slurm_jobs.h"
#include "apply/cgroup_list.h"
#include "base/file.h"

#define STEP_SETUP_NS (5 * NS_PER_SEC)

struct directory {
	LIST_ENTRY(directory) link;
	struct agent *agent;
	sd_event_source *watch;
	char *cgroup;
};

struct slurm {
	LIST_HEAD(, directory) directories;
	bool search_due; /* something may have been missed */
	uint64_t setting_frequency_until_ns;
};

static struct slurm_path parse(const char *cgroup)
{
	return slurm_path_parse(cgroup + strlen(CGROUP_ROOT));
}

/* cgroupfs does not drop the watch on a directory that it removes. NULL: all that are gone. */
static void forget_directories(struct slurm *slurm, const char *top)
{
	for (struct directory *each = LIST_FIRST(&slurm->directories), *next; each; each = next) {
		next = LIST_NEXT(each, link);
		if (top ? !cgroup_is_within(each->cgroup, top) : path_exists(each->cgroup))
			continue;
		LIST_REMOVE(each, link);
		sd_event_source_disable_unref(each->watch);
		free(each->cgroup);
		free(each);
	}
}

static int on_change(sd_event_source *source, const struct inotify_event *event, void *context);

static int watch_directory(struct agent *agent, const char *cgroup, struct error *error)
{
	AUTO_FREE struct directory *directory = xcalloc(1, sizeof(*directory));
	struct directory *known;
	int r;

	LIST_FOREACH(known, &agent->slurm->directories, link)
		if (streq(known->cgroup, cgroup))
			return 0;
	r = host.loop->watch(agent->loop, &directory->watch, cgroup,
			     IN_CREATE | IN_DELETE | IN_ONLYDIR, on_change, directory);
	if (r < 0)
		return error_errno(error, r, "cannot watch %s (see fs.inotify.max_user_watches)",
				   cgroup);
	/* The plugin speaks of a step just after its cgroup is made, which must be known first. */
	sd_event_source_set_priority(directory->watch, SD_EVENT_PRIORITY_IMPORTANT);
	directory->agent = agent;
	directory->cgroup = xstrdup(cgroup);
	known = TAKE_PTR(directory);
	LIST_INSERT_HEAD(&agent->slurm->directories, known, link);
	return 0;
}

/* On v1 a job is in several hierarchies. Memory's tells the most, if Slurm uses it. */
static bool has_twin_in_memory(const char *cgroup)
{
	const char *rest = skip_prefix(cgroup, CGROUP_ROOT "/freezer/");
	AUTO_FREE char *twin =
		rest ? xasprintf(CGROUP_ROOT "/memory/%.*s", (int)strcspn(rest, "/"), rest) : NULL;

	return twin && path_exists(twin);
}

/* Returns whether there can be more to find inside. */
static bool visit(struct agent *agent, const char *cgroup)
{
	struct slurm_path path = parse(cgroup);
	bool descend = path.place == SLURM_ABOVE || path.place == SLURM_JOB;
	struct error error;
	int r = 0;

	if (has_twin_in_memory(cgroup))
		return false;
	if (path.place == SLURM_JOB || path.place == SLURM_STEP)
		r = slurm_group_found(agent, cgroup, &path, &error);
	if (r == 0 && descend)
		r = watch_directory(agent, cgroup, &error);
	if (r < 0 && r != -ENOENT) {
		agent->slurm->search_due = true;
		/* That is a namesake, which ends when the loop next turns. */
		if (r != -EEXIST)
			agent_warn(agent, "slurm", "Slurm's jobs are found late: %s", error.text);
	}
	return descend;
}

/* Each directory is watched before it is listed, so nothing falls between the two. */
static void search(struct agent *agent, const char *top)
{
	AUTO_PATH_LIST struct path_list list = {};

	ARRAY_APPEND(list.paths, list.count, xstrdup(top));
	for (size_t i = 0; i < list.count; i++)
		if (visit(agent, list.paths[i]))
			list_subdirectories(list.paths[i], &list);
}

static void search_afresh(struct agent *agent)
{
	struct slurm *slurm = agent->slurm;

	slurm->search_due = false;
	forget_directories(slurm, NULL);
	for_each_job(job, agent)
		if (slurm_group_is_live(&job->group))
			slurm_job_drop_gone(job);
	search(agent, CGROUP_ROOT);
	if (!slurm->search_due)
		agent_clear_warning(agent, "slurm");
}

static int on_change(sd_event_source *source, const struct inotify_event *event, void *context)
{
	const struct directory *parent = context;
	struct agent *agent = parent->agent;
	AUTO_FREE char *cgroup = NULL;

	agent->slurm->search_due |= event->mask & IN_Q_OVERFLOW;
	if (!(event->mask & IN_ISDIR) || !event->len)
		return 0;
	cgroup = xasprintf("%s/%s", parent->cgroup, event->name);
	if (parse(cgroup).place == SLURM_ELSEWHERE)
		return 0;
	if (event->mask & IN_CREATE) {
		search(agent, cgroup);
	} else {
		slurm_group_gone(agent, cgroup);
		forget_directories(agent->slurm, cgroup);
	}
	return 0;
}

int handle_slurm_frequency(struct call *call)
{
	call->agent->slurm->setting_frequency_until_ns = monotonic_ns() + STEP_SETUP_NS;
	frequency_jobs_changed(call->agent);
	return 0;
}

bool slurm_is_setting_frequency(const struct agent *agent)
{
	return agent->slurm && agent->slurm->setting_frequency_until_ns;
}

void slurm_tick(struct agent *agent, uint64_t now)
{
	if (now >= agent->slurm->setting_frequency_until_ns)
		agent->slurm->setting_frequency_until_ns = 0;
	if (agent->slurm->search_due)
		search_afresh(agent);
	for_each_job(job, agent)
		if (slurm_group_is_live(&job->group))
			slurm_job_tick(job, now);
}

void slurm_reload(struct agent *agent)
{
	for_each_job(job, agent)
		if (slurm_group_is_live(&job->group))
			slurm_job_settle(job);
}

/* Without inotify every watch fails, and so every tick searches. */
void slurm_open(struct agent *agent)
{
	agent->slurm = xcalloc(1, sizeof(*agent->slurm));
	search_afresh(agent);
}

void slurm_close(struct agent *agent)
{
	struct slurm *slurm = TAKE_PTR(agent->slurm);

	if (!slurm)
		return;
	forget_directories(slurm, CGROUP_ROOT);
	free(slurm);
}
