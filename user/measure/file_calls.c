// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Puts bpf/file_calls.h on the file systems whose I/O the kernel does not count for the task.
 * libbpf's own way to attach a kprobe switches it off when the agent ends.
 */

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/log.h"
#include "measure/internal.h"

#define KPROBE_DEVICE "/sys/bus/event_source/devices/kprobe"
#define KPROBE_ON_RETURN 1

/* An entry and a return, in each direction. */
#define PROBES_EACH (2 * IO_DIRECTIONS)

/* Rows are only ever added, at the end: a row's place is that of its kprobes in the pinned map. */
static const struct file_system {
	const char *name; /* of its module too */
	const char *functions[IO_DIRECTIONS]; /* its read_iter and write_iter */
} file_systems[] = {
	{ "fuse", { "fuse_file_read_iter", "fuse_file_write_iter" } },
	{ "9p", { "v9fs_file_read_iter", "v9fs_file_write_iter" } },
	{ "lustre", { "ll_file_read_iter", "ll_file_write_iter" } },
	{ "ceph", { "ceph_read_iter", "ceph_write_iter" } },
	{ "cifs", { "cifs_strict_readv", "cifs_strict_writev" } },
};

#define FILE_SYSTEMS_LIMIT 16
_Static_assert(ARRAY_SIZE(file_systems) <= FILE_SYSTEMS_LIMIT, "the map has room for all");

/* Otherwise a file system's instance is an inode number, new each time that its module is loaded.
 */
#define ABSENT 0
#define BUILT_IN UINT64_MAX

struct file_call_probes {
	struct bpf_link *module_link;
	uint64_t tried[ARRAY_SIZE(file_systems)]; /* the instance of each */
};

void file_calls_size_map(struct ballast_bpf *bpf)
{
	bpf_map__set_max_entries(bpf->maps.file_probes, FILE_SYSTEMS_LIMIT * PROBES_EACH);
}

/* A module that is being loaded is not yet in `registered`, the text of /proc/filesystems. */
static uint64_t find_instance(const struct file_system *system, const char *registered)
{
	AUTO_FREE char *path = xasprintf("/sys/module/%s/initstate", system->name);
	AUTO_FREE char *line = xasprintf("\t%s\n", system->name);
	struct stat file;

	if (stat(path, &file) == 0)
		return file.st_ino;
	return strstr(registered, line) ? BUILT_IN : ABSENT;
}

/* The map's last kprobe there ends only after this one has begun. */
static int put_kprobe(struct probes *probes, uint32_t index, struct perf_event_attr event,
		      int program_fd)
{
	AUTO_CLOSE int fd =
		(int)syscall(SYS_perf_event_open, &event, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) < 0)
		return -errno;
	return bpf_map_update_elem(map_fd(probes->bpf, file_probes), &index, &fd, BPF_ANY);
}

static int probe_file_system(struct probes *probes, size_t row, bool is_module)
{
	const int entries[IO_DIRECTIONS] = { program_fd(probes->bpf, begin_read),
					     program_fd(probes->bpf, begin_write) };
	const struct file_system *system = &file_systems[row];
	uint32_t index = row * PROBES_EACH;
	uint64_t type = 0;
	int r = attribute_read_u64(KPROBE_DEVICE, "type", &type);

	for (int direction = 0; r == 0 && direction < IO_DIRECTIONS; direction++) {
		/* With its module's name, the kernel need not search all its symbols. */
		AUTO_FREE char *symbol = is_module ?
			xasprintf("%s:%s", system->name, system->functions[direction]) :
			xstrdup(system->functions[direction]);
		struct perf_event_attr event = { .size = sizeof(event),
						 .type = type,
						 .config = KPROBE_ON_RETURN,
						 .kprobe_func = (uintptr_t)symbol };

		r = put_kprobe(probes, index++, event, program_fd(probes->bpf, end_call));
		event.config = 0;
		r = r ?: put_kprobe(probes, index++, event, entries[direction]);
	}
	return r;
}

void file_calls_attach(struct probes *probes)
{
	AUTO_FREE char *listed = NULL, *registered = NULL;

	attribute_read("/proc", "filesystems", &listed);
	registered = xasprintf("%s\n", listed ?: "");
	for (size_t row = 0; row < ARRAY_SIZE(file_systems); row++) {
		uint64_t instance = find_instance(&file_systems[row], registered);
		int r;

		if (instance == ABSENT || instance == probes->file_calls->tried[row])
			continue;
		probes->file_calls->tried[row] = instance;
		r = probe_file_system(probes, row, instance != BUILT_IN);
		if (r < 0)
			log_warning("jobs' read_bytes and written_bytes will miss I/O on %s file "
				    "systems, because a kprobe cannot be set: %s",
				    file_systems[row].name,
				    path_exists(KPROBE_DEVICE) ?
					    strerror(-r) :
					    "the kernel lacks CONFIG_KPROBE_EVENTS");
	}
}

void file_calls_open(struct probes *probes, const struct ballast_bpf *skeleton)
{
	probes->file_calls = xcalloc(1, sizeof(*probes->file_calls));
	if (path_exists("/proc/modules"))
		probes->file_calls->module_link = bpf_program__attach_raw_tracepoint(
			skeleton->progs.notice_module, "module_load");
	file_calls_attach(probes);
}

void file_calls_close(struct file_call_probes *calls)
{
	if (calls)
		bpf_link__destroy(calls->module_link);
	free(calls);
}
