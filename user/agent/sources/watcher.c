// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The one watcher of the cgroup tree. It goes only where some source asks it to. */

#include "agent/sources/sources.h"
#include "base/file.h"
#include "base/host_loop.h"
#include "base/log.h"
#include "measure/container_path.h"

/* What one user's own tree may cost. Past that, the watcher leaves it for a while. */
#define TREE_DIRECTORIES_LIMIT 64
#define TREE_CHANGES_LIMIT 1000
#define TREE_PERIOD_NS (60 * NS_PER_SEC)

/* A user@UID.service, in which that user can make any number of cgroups. */
struct user_tree {
	LIST_ENTRY(user_tree) link;
	uint64_t uid;
	char *cgroup;
	unsigned directories; /* that are watched */
	uint64_t changes, period_ends_ns;
	uint64_t changes_set_aside; /* during a search of everything */
	bool is_left; /* until the period ends */
};

struct directory {
	LIST_ENTRY(directory) link;
	struct agent *agent;
	sd_event_source *watch;
	char *cgroup;
	struct user_tree *tree; /* NULL outside one */
};

struct watcher {
	LIST_HEAD(, user_tree) trees;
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
		if (each->tree)
			each->tree->directories--;
		sd_event_source_disable_unref(each->watch);
		free(each->cgroup);
		free(each);
	}
}

/* NULL if the cgroup is in none. */
static struct user_tree *tree_of(struct watcher *watcher, const char *cgroup)
{
	const char *path = strstr(cgroup, "/user@") ? cgroup_from_top(cgroup) : NULL;
	size_t length = 0;
	uint64_t uid = path ? user_tree_parse(path, &length) : NO_VALUE;
	struct user_tree *tree;

	if (uid == NO_VALUE)
		return NULL;
	LIST_FOREACH(tree, &watcher->trees, link)
		if (tree->uid == uid)
			return tree;
	tree = xcalloc(1, sizeof(*tree));
	tree->uid = uid;
	tree->cgroup = xasprintf("%.*s", (int)(path - cgroup + length), cgroup);
	tree->period_ends_ns = monotonic_ns() + TREE_PERIOD_NS;
	LIST_INSERT_HEAD(&watcher->trees, tree, link);
	return tree;
}

static void free_tree(struct user_tree *tree)
{
	LIST_REMOVE(tree, link);
	free(tree->cgroup);
	free(tree);
}

/* Every user can read a warning, and only root the log. */
static void warn_of_tree(struct agent *agent, const struct user_tree *tree)
{
	AUTO_FREE char *user = xasprintf("user %" PRIu64, tree->uid);

	if (agent->settings->private_data)
		log_warning("%s makes too many cgroups", user);
	agent_warn(agent, "user tree",
		   "%s makes too many cgroups, so for now their new containers are counted only "
		   "with their login",
		   agent->settings->private_data ? "a user, whom the log names," : user);
}

/* Returns whether the tree, which may be NULL, is still to be followed after so many changes. */
static bool charge_tree(struct agent *agent, struct user_tree *tree, uint64_t changes)
{
	if (!tree || tree->is_left)
		return !tree;
	tree->changes += changes;
	if (tree->changes <= TREE_CHANGES_LIMIT && tree->directories <= TREE_DIRECTORIES_LIMIT)
		return true;
	tree->is_left = true;
	tree->period_ends_ns = monotonic_ns() + TREE_PERIOD_NS;
	forget_directories(agent->watcher, tree->cgroup);
	warn_of_tree(agent, tree);
	return false;
}

/* A directory's links tell how many are in it, without the cost of listing them. */
static bool may_list(struct agent *agent, struct user_tree *tree, const char *cgroup)
{
	struct stat status = {};

	if (tree)
		host.files->stat(cgroup, &status);
	return charge_tree(agent, tree, subtract_or_zero(status.st_nlink, 2));
}

static int on_change(sd_event_source *source, const struct inotify_event *event, void *context);

static int watch_directory(struct agent *agent, const char *cgroup, struct user_tree *tree,
			   struct error *error)
{
	struct directory *directory;
	int r;

	LIST_FOREACH(directory, &agent->watcher->directories, link)
		if (streq(directory->cgroup, cgroup))
			return 0;
	directory = xcalloc(1, sizeof(*directory));
	*directory = (struct directory){ .agent = agent, .cgroup = xstrdup(cgroup), .tree = tree };
	if (tree)
		tree->directories++;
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
	struct user_tree *tree = tree_of(agent->watcher, cgroup);
	bool descend = streq(cgroup, CGROUP_ROOT); /* on v1, cgroup_top() is inside it */
	struct error error;

	if (tree && tree->is_left)
		return false;
	for (size_t i = 0; agent->sources[i]; i++) {
		const struct job_source *source = agent->sources[i];
		int r = source->cgroup_found ?
			source->cgroup_found(agent, agent->source_states[i], cgroup, &error) :
			0;

		note_failure(agent, r, &error);
		descend |= r > 0;
	}
	if (descend)
		note_failure(agent, watch_directory(agent, cgroup, tree, &error), &error);
	return descend && may_list(agent, tree, cgroup);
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
	if (!charge_tree(agent, parent->tree, 1))
		return 0;
	if (event->mask & IN_CREATE) {
		search(agent, cgroup);
	} else {
		tell_gone(agent, cgroup);
		forget_directories(agent->watcher, cgroup);
	}
	return 0;
}

static void follow_trees(struct agent *agent)
{
	bool had_left = false, has_left = false;

	for (struct user_tree *tree = LIST_FIRST(&agent->watcher->trees), *next; tree;
	     tree = next) {
		bool was_left = tree->is_left;

		next = LIST_NEXT(tree, link);
		if (agent->node->tick_ns >= tree->period_ends_ns) {
			tree->period_ends_ns = agent->node->tick_ns + TREE_PERIOD_NS;
			tree->changes = 0;
			tree->is_left = false;
			if (was_left)
				search(agent, tree->cgroup);
		}
		had_left |= was_left;
		has_left |= tree->is_left;
		if (!tree->is_left && !tree->directories && !tree->changes)
			free_tree(tree);
	}
	if (had_left)
		tell_gone(agent, NULL);
	if (had_left && !has_left)
		agent_clear_warning(agent, "user tree");
}

void watcher_search_again(struct agent *agent)
{
	if (agent->watcher)
		agent->watcher->search_due = true;
}

/* Such a search may come at each tick. It neither uses up a user's allowance nor renews it. */
static void search_everything(struct agent *agent)
{
	struct user_tree *tree;

	LIST_FOREACH(tree, &agent->watcher->trees, link) {
		tree->changes_set_aside = tree->changes;
		tree->changes = 0;
	}
	/* A name that is watched may be another directory's by now. */
	forget_directories(agent->watcher, CGROUP_ROOT);
	search(agent, CGROUP_ROOT);
	LIST_FOREACH(tree, &agent->watcher->trees, link)
		tree->changes = tree->changes_set_aside;
}

/* Without inotify every watch fails, and so every tick searches. */
void watcher_tick(struct agent *agent)
{
	struct watcher *watcher = agent->watcher;

	follow_trees(agent);
	if (!watcher->search_due)
		return;
	watcher->search_due = false;
	search_everything(agent);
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
	for (struct user_tree *tree = LIST_FIRST(&agent->watcher->trees), *next; tree;
	     tree = next) {
		next = LIST_NEXT(tree, link);
		free_tree(tree);
	}
	sd_event_source_disable_unref(agent->watcher->anchor.watch);
	free(TAKE_PTR(agent->watcher));
}
