// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/cgroup_tree.h"

#include <linux/magic.h>

#include "base/file.h"

static bool is_filesystem(const char *path, long magic)
{
	return host.files->filesystem(path) == magic;
}

int cgroup_detect_mode(enum cgroup_mode *ret, struct error *error)
{
	if (is_filesystem(CGROUP_ROOT, CGROUP2_SUPER_MAGIC))
		*ret = CGROUP_V2;
	else if (is_filesystem(CGROUP_ROOT "/unified", CGROUP2_SUPER_MAGIC))
		*ret = CGROUP_HYBRID;
	else if (is_filesystem(CGROUP_ROOT, TMPFS_MAGIC))
		*ret = CGROUP_V1;
	else
		return error_set(error, -ENOENT,
				 "no cgroups are mounted; run: mount -t cgroup2 none " CGROUP_ROOT);
	return 0;
}

const char *cgroup_mode_name(enum cgroup_mode mode)
{
	return mode == CGROUP_V2 ? "v2" : mode == CGROUP_V1 ? "v1" : "hybrid";
}

bool cgroups_are_v1(void)
{
	return is_filesystem(CGROUP_ROOT, TMPFS_MAGIC);
}

const char *cgroup_top(void)
{
	return cgroups_are_v1() ? CGROUP_ROOT "/memory" : CGROUP_ROOT;
}

static bool has_word(char *list, const char *separators, const char *word)
{
	for (const char *item; (item = strsep(&list, separators));)
		if (streq(item, word))
			return true;
	return false;
}

bool words_include(const char *words, const char *word)
{
	AUTO_FREE char *list = xstrdup(words ?: "");

	return has_word(list, " ", word);
}

bool cgroup_file_lists(const char *cgroup, const char *name, const char *word)
{
	AUTO_FREE char *list = NULL;

	return attribute_read(cgroup, name, &list) == 0 && has_word(list, " ", word);
}

/* "cpu" is usually a link to a hierarchy that it shares, but not always. */
static const char *hierarchy_of(const char *controller)
{
	if (streq(controller, "cpu") && !path_exists(CGROUP_ROOT "/cpu"))
		return "cpu,cpuacct";
	return controller;
}

bool cgroup_has_controller(const char *cgroup, const char *controller)
{
	AUTO_FREE char *hierarchy = NULL;

	if (!cgroups_are_v1())
		return cgroup_file_lists(cgroup, "cgroup.controllers", controller);
	hierarchy = xasprintf(CGROUP_ROOT "/%s", hierarchy_of(controller));
	return is_filesystem(hierarchy, CGROUP_SUPER_MAGIC);
}

char *cgroup_sibling(const char *cgroup, const char *controller)
{
	const char *hierarchy = skip_prefix(cgroup, CGROUP_ROOT "/");

	if (!hierarchy || !cgroups_are_v1())
		return xstrdup(cgroup);
	return xasprintf(CGROUP_ROOT "/%s%s", hierarchy_of(controller), strchrnul(hierarchy, '/'));
}

int cgroup_of_process(pid_t pid, const char *controller, char **ret)
{
	AUTO_FREE char *dir = xasprintf("/proc/%d", pid);
	AUTO_FREE char *list = NULL;
	bool v1 = cgroups_are_v1();
	int r = attribute_read(dir, "cgroup", &list);

	if (r < 0)
		return r;
	/* Each line is ID:CONTROLLERS:PATH, and v2's has no controllers. */
	for (char *rest = list, *path; (path = strsep(&rest, "\n"));) {
		char *controllers = strsep(&path, ":") ? strsep(&path, ":") : NULL;

		if (!path || !has_word(controllers, ",", v1 ? controller : ""))
			continue;
		*ret = xasprintf(CGROUP_ROOT "%s%s%s", v1 ? "/" : "",
				 v1 ? hierarchy_of(controller) : "", streq(path, "/") ? "" : path);
		return 0;
	}
	return -ENODATA;
}

uint64_t cgroup_inode(const char *cgroup)
{
	struct stat status;

	return host.files->stat(cgroup, &status) == 0 ? status.st_ino : 0;
}

bool cgroup_is_within(const char *cgroup, const char *ancestor)
{
	const char *rest = skip_prefix(cgroup, ancestor);

	return rest && (*rest == '\0' || *rest == '/');
}

int cgroup_visit(const char *cgroup, int (*visit)(const char *cgroup, int argument), int argument)
{
	AUTO_PATH_LIST struct path_list children = {};
	int sum = 0;

	if (list_subdirectories(cgroup, &children) < 0)
		return 0;
	for (size_t i = 0; i < children.count; i++)
		sum += cgroup_visit(children.paths[i], visit, argument);
	return sum + visit(cgroup, argument);
}

bool cgroup_holds(const char *cgroup, pid_t pid)
{
	AUTO_FREE char *place = NULL;

	return cgroup_of_process(pid, "memory", &place) == 0 && cgroup_is_within(place, cgroup);
}
