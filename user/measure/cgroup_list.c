// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/cgroup_list.h"

#include "base/file.h"

size_t cgroup_list_processes(const char *cgroup, pid_t **ret)
{
	AUTO_PATH_LIST struct path_list tree = {};
	pid_t *pids = NULL, pid;
	size_t count = 0;

	ARRAY_APPEND(tree.paths, tree.count, xstrdup(cgroup));
	for (size_t i = 0; i < tree.count; i++) {
		AUTO_FREE char *members = NULL;

		list_subdirectories(tree.paths[i], &tree);
		if (attribute_read(tree.paths[i], "cgroup.procs", &members) < 0)
			continue;
		for (char *next = members; (pid = (pid_t)strtol(next, &next, 10)) > 0;)
			ARRAY_APPEND(pids, count, pid);
	}
	*ret = pids;
	return count;
}

uint64_t cgroup_add_affinities(const char *cgroup, uint64_t most, struct cpumask *cpus)
{
	AUTO_FREE char *list = NULL;
	uint64_t count = 0;
	char *rest = NULL;

	if (attribute_read(cgroup, "cgroup.threads", &list) < 0)
		return 0;
	for (char *word = strtok_r(list, "\n", &rest); word && count < most;
	     word = strtok_r(NULL, "\n", &rest), count++) {
		struct cpumask allowed = { 0 };

		host.processes->affinity((pid_t)strtol(word, NULL, 10), &allowed);
		cpumask_add(cpus, &allowed);
	}
	return count;
}
