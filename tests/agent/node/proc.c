// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The parts of /proc that the agent reads. */

#include "agent/node/parts.h"

#define NS_PER_TICK (10 * NS_PER_MS)

static char *show_stat(void *object)
{
	const struct sim_process *process = object;

	return xasprintf("%d (%s) %c %d 0 0 0 0 0 0 0 0 0 0 0 0 0 20 0 1 0 %" PRIu64 " 0 0\n",
			 process->pid, process->name, process->stopped ? 'T' : 'S',
			 process->parent_pid, process->start_ns / NS_PER_TICK);
}

static char *show_status(void *object)
{
	const struct sim_process *process = object;
	uid_t uid = process->uid;

	return xasprintf("Name:\t%s\nState:\t%s\nUid:\t%u\t%u\t%u\t%u\nShdPnd:\t%016" PRIx64 "\n",
			 process->name, process->stopped ? "T (stopped)" : "S (sleeping)", uid, uid,
			 uid, uid, process->pending_signals);
}

static char *show_cgroup(void *object)
{
	const struct sim_process *process = object;
	char *text = NULL;
	size_t size;
	FILE *out = text_stream(&text, &size);

	for (enum sim_controller each = 0; each < (sim.machine.v1 ? CONTROLLERS : 1); each++) {
		AUTO_FREE char *path = sim_path(process->cgroups[each]->directory);
		const char *inner = path + strlen(sim_hierarchy_path(each));

		fprintf(out, "%u:%s:%s\n", sim.machine.v1 ? each + 1 : 0,
			sim.machine.v1 ? sim_controller_names[each] : "", *inner ? inner : "/");
	}
	fclose(out);
	return text;
}

static char *show_comm(void *process)
{
	return xasprintf("%s\n", ((struct sim_process *)process)->name);
}

static char *show_cmdline(void *object)
{
	const struct sim_process *process = object;

	return xstrdup(process->title ?: process->name);
}

void sim_proc_add(struct sim_process *process)
{
	static const struct sim_attribute attributes[] = {
		{ "stat", show_stat, NULL, 0 },	      { "status", show_status, NULL, 0 },
		{ "cgroup", show_cgroup, NULL, 0 },   { "comm", show_comm, NULL, 0 },
		{ "cmdline", show_cmdline, NULL, 0 }, {},
	};
	static const struct sim_directory_kind kind = { .attributes = attributes };
	AUTO_FREE char *path = xasprintf("/proc/%d", process->pid);
	AUTO_FREE char *thread = xasprintf("%s/task/%d", path, process->pid);

	process->proc = sim_mount(path, &kind, process);
	sim_mount(thread, &kind, process);
}

void sim_mount_proc(void)
{
	static const struct sim_attribute attributes[] = { { "meminfo", sim_meminfo, NULL, 0 },
							   { "zoneinfo", sim_zoneinfo, NULL, 0 },
							   {} };
	static const struct sim_directory_kind kind = { .attributes = attributes };

	sim_mount("/proc", &kind, NULL);
	sim_put("/proc/sys/kernel/random/boot_id",
		sim_text("00000000-0000-0000-0000-%012u\n", sim.boots - 1));
	sim_put("/proc/self/mounts", "proc /proc proc rw 0 0\n");
	sim_put("/proc/self/status", "VmRSS:\t4096 kB\n");
	sim_put("/proc/cpuinfo", "");
}
