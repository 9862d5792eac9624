// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The CPU time of chosen programs. A process's executable is its name, and only the living count.
 */

#include "measure/program_time.h"
#include "agent/node/parts.h"

struct program_time {
	struct path_list files;
};

static int open_counter(bool is_v1, struct program_time **ret, struct error *error)
{
	sim_may_block("loading a BPF program");
	if (faults.maps_full)
		return error_errno(error, -ENOMEM, "the kernel refused the BPF program");
	*ret = xcalloc(1, sizeof(**ret));
	return 0;
}

static int choose(struct program_time *counter, const struct path_list *files, struct error *error)
{
	sim_may_block("opening programs");
	path_list_free(&counter->files);
	counter->files = (struct path_list){};
	for (size_t i = 0; i < files->count; i++)
		ARRAY_APPEND(counter->files.paths, counter->files.count, xstrdup(files->paths[i]));
	return 0;
}

static uint64_t read_ns(struct program_time *counter, uint64_t slice)
{
	uint64_t total_ns = 0;

	for_each_process(process)
		for_each_ancestor(cgroup, process->cgroups[MEMORY])
			for (size_t i = 0; i < counter->files.count; i++)
				if (cgroup->directory->inode == slice &&
				    streq(process->name, counter->files.paths[i]))
					total_ns += process->cpu_ns;
	return total_ns;
}

static void close_counter(struct program_time *counter)
{
	if (counter)
		path_list_free(&counter->files);
	free(counter);
}

const struct host_program_time sim_program_time = {
	.open = open_counter,
	.choose = choose,
	.read_ns = read_ns,
	.close = close_counter,
};
