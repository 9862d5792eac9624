// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The one watcher of the cgroup tree. It goes only where some source asks it to. */

#include "agent/sources/sources.h"
#include "base/file.h"
#include "base/host_loop.h"

struct directory {
	LIST_ENTRY(directory) link;
	struct agent *agent;
	sd_event_source *watch;
	char *cgroup;
};

struct watcher {
	LIST_HEAD(, directory) directories;
	/*
	 * A watch begins at this one's priority, and closing a priority's inotify takes 3 ms. It
	 * must not be on a cgroup: sd-event spins on an event that only a moved watch asked for.
	 */
	struct directory anchor;
	bool search_due; /* something may have been missed */
};

/* cgroupfs does not drop the watch on a directory that it removes. */
static void forget_directories(struct watcher *watcher, const char *top)
{
	for (struct directory *each = LIST_FIRST(&watcher->directories), *next; each; each = next) {
		next = LIST_NEXT(each, link);
		if (!cgroup_is_within(each->cgroup, top))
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
	struct directory *directory;
	int r;

	LIST_FOREACH(directory, &agent->watcher->directories, link)
		if (streq(directory->cgroup, cgroup))
			return 0;
	directory = xcalloc(1, sizeof(*directory));
	*directory = (struct directory){ .agent = agent, .cgroup = xstrdup(cgroup) };
	LIST_INSERT_HEAD(&agent->watcher->directories, directory, link);
	r = host.loop->watch(agent->loop, &directory->watch, cgroup,
			     IN_CREATE | IN_DELETE | IN_ONLYDIR, on_change, directory);
	if (r == -ENOENT)
		forget_directories(agent->watcher, cgroup);
	if (r < 0)
		return error_errno(error, r, "cannot watch %s (see fs.inotify.max_user_watches)",
				   cgroup);
	/* A request may speak of a cgroup just after it is made, which must be known first. */
	sd_event_source_set_priority(directory->watch, SD_EVENT_PRIORITY_IMPORTANT);
	return 0;
}

static void note_failure(struct agent *agent, int r, const struct error *error)
{
	agent->watcher->search_due |= r < 0 && r != -ENOENT;
	/* -EEXIST is a job with the same cgroup, which ends when the loop next turns. */
	if (r < 0 && r != -ENOENT && r != -EEXIST)
		agent_warn(agent, "watcher", "new jobs are found late: %s", error->text);
}

/* Returns whether there can be more to find inside. */
static bool visit(struct agent *agent, const char *cgroup)
{
	bool descend = false;
	struct error error;

	for (size_t i = 0; agent->sources[i]; i++) {
		const struct job_source *source = agent->sources[i];
		int r = source->cgroup_found ?
			source->cgroup_found(agent, agent->source_states[i], cgroup, &error) :
			0;

		note_failure(agent, r, &error);
		descend |= r > 0;
	}
	if (descend)
		note_failure(agent, watch_directory(agent, cgroup, &error), &error);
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

static void tell_gone(struct agent *agent, const char *cgroup)
{
	for (size_t i = 0; agent->sources[i]; i++)
		if (agent->sources[i]->cgroup_gone)
			agent->sources[i]->cgroup_gone(agent, agent->source_states[i], cgroup);
}

static int on_change(sd_event_source *source, const struct inotify_event *event, void *context)
{
	const struct directory *parent = context;
	struct agent *agent = parent->agent;
	AUTO_FREE char *cgroup = NULL;

	agent->watcher->search_due |= event->mask & IN_Q_OVERFLOW;
	if (!(event->mask & IN_ISDIR) || !event->len)
		return 0;
	cgroup = xasprintf("%s/%s", parent->cgroup, event->name);
	if (event->mask & IN_CREATE) {
		search(agent, cgroup);
	} else {
		tell_gone(agent, cgroup);
		forget_directories(agent->watcher, cgroup);
	}
	return 0;
}

/* Without inotify every watch fails, and so every tick searches. */
void watcher_tick(struct agent *agent)
{
	struct watcher *watcher = agent->watcher;

	if (!watcher->search_due)
		return;
	watcher->search_due = false;
	/* A name that is watched may be another directory's by now. */
	forget_directories(watcher, CGROUP_ROOT);
	search(agent, CGROUP_ROOT);
	tell_gone(agent, NULL);
	if (!watcher->search_due)
		agent_clear_warning(agent, "watcher");
}

void watcher_open(struct agent *agent)
{
	agent->watcher = xcalloc(1, sizeof(*agent->watcher));
	*agent->watcher = (struct watcher){ .anchor.agent = agent, .search_due = true };
	host.loop->watch(agent->loop, &agent->watcher->anchor.watch, "/", IN_DELETE_SELF, on_change,
			 &agent->watcher->anchor);
	watcher_tick(agent);
}

void watcher_close(struct agent *agent)
{
	if (!agent->watcher)
		return;
	forget_directories(agent->watcher, CGROUP_ROOT);
	sd_event_source_disable_unref(agent->watcher->anchor.watch);
	free(TAKE_PTR(agent->watcher));
}
