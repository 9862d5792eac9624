// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Follows the cgroups that Slurm makes and removes, by inotify, so that nothing is polled. */

#include "agent/slurm.h"

#include <sys/inotify.h>

#include "agent/frequency_jobs.h"
#include "agent/slurm_jobs.h"
#include "apply/cgroup_list.h"

#define STEP_SETUP_NS (5 * NS_PER_SEC)

struct directory {
	int watch;
	char *cgroup;
};

struct slurm {
	int fd;
	sd_event_source *source;
	struct directory *directories;
	size_t count;
	bool search_due; /* something may have been missed */
	uint64_t setting_frequency_until_ns;
};

static struct slurm_path parse(const char *cgroup)
{
	return slurm_path_parse(cgroup + strlen(CGROUP_ROOT));
}

static struct directory *find_directory(struct slurm *slurm, int watch)
{
	for (size_t i = 0; i < slurm->count; i++)
		if (slurm->directories[i].watch == watch)
			return &slurm->directories[i];
	return NULL;
}

/* cgroupfs does not drop the watch on a directory that it removes. */
static void forget_directory(struct slurm *slurm, size_t index)
{
	inotify_rm_watch(slurm->fd, slurm->directories[index].watch);
	free(slurm->directories[index].cgroup);
	slurm->directories[index] = slurm->directories[--slurm->count];
}

static int watch_directory(struct slurm *slurm, const char *cgroup, struct error *error)
{
	int watch = inotify_add_watch(slurm->fd, cgroup, IN_CREATE | IN_DELETE | IN_ONLYDIR);

	if (watch < 0)
		return error_errno(error, -errno,
				   "cannot watch %s (see fs.inotify.max_user_watches)", cgroup);
	if (find_directory(slurm, watch))
		return 0;
	slurm->directories =
		xreallocarray(slurm->directories, slurm->count + 1, sizeof(struct directory));
	slurm->directories[slurm->count++] = (struct directory){ watch, xstrdup(cgroup) };
	return 0;
}

/* On v1 a job is in several hierarchies. Memory's tells the most, if Slurm uses it. */
static bool has_twin_in_memory(const char *cgroup)
{
	const char *rest = skip_prefix(cgroup, CGROUP_ROOT "/freezer/");
	AUTO_FREE char *twin =
		rest ? xasprintf(CGROUP_ROOT "/memory/%.*s", (int)strcspn(rest, "/"), rest) : NULL;

	return twin && access(twin, F_OK) == 0;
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
		r = watch_directory(agent->slurm, cgroup, &error);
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
	AUTO_CGROUP_LIST struct cgroup_list list = {};

	ARRAY_APPEND(list.paths, list.count, xstrdup(top));
	for (size_t i = 0; i < list.count; i++)
		if (visit(agent, list.paths[i]))
			cgroup_list_children(list.paths[i], &list);
}

static void search_afresh(struct agent *agent)
{
	struct slurm *slurm = agent->slurm;

	slurm->search_due = false;
	for (size_t i = slurm->count; i-- > 0;)
		if (access(slurm->directories[i].cgroup, F_OK) < 0)
			forget_directory(slurm, i);
	for_each_job(job, agent)
		if (slurm_group_is_live(&job->group))
			slurm_job_drop_gone(job);
	search(agent, CGROUP_ROOT);
	if (!slurm->search_due)
		agent_clear_warning(agent, "slurm");
}

static void take_event(struct agent *agent, const struct inotify_event *event)
{
	struct slurm *slurm = agent->slurm;
	const struct directory *parent = find_directory(slurm, event->wd);
	AUTO_FREE char *cgroup = NULL;

	slurm->search_due |= event->mask & IN_Q_OVERFLOW;
	if (!parent || !(event->mask & IN_ISDIR) || !event->len)
		return;
	cgroup = xasprintf("%s/%s", parent->cgroup, event->name);
	if (parse(cgroup).place == SLURM_ELSEWHERE)
		return;
	if (event->mask & IN_CREATE) {
		search(agent, cgroup);
		return;
	}
	slurm_group_gone(agent, cgroup);
	for (size_t i = slurm->count; i-- > 0;)
		if (cgroup_is_within(slurm->directories[i].cgroup, cgroup))
			forget_directory(slurm, i);
}

void slurm_catch_up(struct agent *agent)
{
	char buffer[4 * KIB] __attribute__((aligned(__alignof__(struct inotify_event))));
	ssize_t size;

	while ((size = read(agent->slurm->fd, buffer, sizeof(buffer))) > 0) {
		for (const char *next = buffer; next < buffer + size;) {
			const struct inotify_event *event = (const void *)next;

			take_event(agent, event);
			next += sizeof(*event) + event->len;
		}
	}
}

static int on_change(sd_event_source *source, int fd, uint32_t events, void *agent)
{
	slurm_catch_up(agent);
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
	struct slurm *slurm = agent->slurm = xcalloc(1, sizeof(*slurm));

	slurm->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (slurm->fd >= 0 &&
	    sd_event_add_io(agent->loop, &slurm->source, slurm->fd, EPOLLIN, on_change, agent) < 0)
		close_and_reset(&slurm->fd);
	search_afresh(agent);
}

void slurm_close(struct agent *agent)
{
	struct slurm *slurm = TAKE_PTR(agent->slurm);

	if (!slurm)
		return;
	while (slurm->count)
		forget_directory(slurm, 0);
	sd_event_source_disable_unref(slurm->source);
	close_and_reset(&slurm->fd);
	free(slurm->directories);
	free(slurm);
}
