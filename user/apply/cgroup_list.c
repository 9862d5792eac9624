// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/cgroup_list.h"

#include "base/file.h"

void cgroup_list_free(struct cgroup_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->paths[i]);
	free(list->paths);
}

void cgroup_list_children(const char *cgroup, struct cgroup_list *list)
{
	AUTO_CLOSEDIR DIR *dir = opendir(cgroup);

	for (const struct dirent *entry; dir && (entry = readdir(dir));)
		if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") &&
		    !streq(entry->d_name, ".."))
			ARRAY_APPEND(list->paths, list->count,
				     xasprintf("%s/%s", cgroup, entry->d_name));
}

size_t cgroup_list_processes(const char *cgroup, pid_t **ret)
{
	AUTO_CGROUP_LIST struct cgroup_list tree = {};
	pid_t *pids = NULL, pid;
	size_t count = 0;

	ARRAY_APPEND(tree.paths, tree.count, xstrdup(cgroup));
	for (size_t i = 0; i < tree.count; i++) {
		AUTO_FREE char *members = NULL;

		cgroup_list_children(tree.paths[i], &tree);
		if (attribute_read(tree.paths[i], "cgroup.procs", &members) < 0)
			continue;
		for (char *next = members; (pid = (pid_t)strtol(next, &next, 10)) > 0;)
			ARRAY_APPEND(pids, count, pid);
	}
	*ret = pids;
	return count;
}
