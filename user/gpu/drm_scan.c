// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "gpu/drm_scan.h"

#include <ctype.h>

#include "base/file.h"

#define PROCESSES_LISTED_PER_READING 1000
#define HELD_LIMIT 256 /* descriptors on GPUs, of one process */
#define FDINFO_LIMIT_BYTES (64 * KIB)

/* Most programs open a GPU soon after they start, so the pause between looks doubles up to this. */
#define LONGEST_PAUSE_READINGS 32

struct scanned_process {
	pid_t pid;
	unsigned pause; /* in readings */
	uint64_t due;
	int *held;
	size_t held_count;
};

struct numbers {
	uint64_t *list;
	size_t count;
};

static void add_number(const char *name, bool is_directory, void *context)
{
	struct numbers *numbers = context;

	if (isdigit((unsigned char)*name))
		ARRAY_APPEND(numbers->list, numbers->count, strtoull(name, NULL, 10));
}

static void list_processes(struct drm_scan *scan)
{
	struct numbers pids = {};
	struct scanned_process *merged;
	size_t old = 0;

	host.files->list("/proc", add_number, &pids);
	if (pids.count)
		qsort(pids.list, pids.count, sizeof(*pids.list), compare_u64);
	merged = xcalloc(pids.count + 1, sizeof(*merged));
	for (size_t i = 0; i < pids.count; i++) {
		pid_t pid = (pid_t)pids.list[i];

		while (old < scan->count && scan->processes[old].pid < pid)
			free(scan->processes[old++].held);
		if (old < scan->count && scan->processes[old].pid == pid)
			merged[i] = scan->processes[old++];
		else
			merged[i] = (struct scanned_process){ pid, .pause = 1 };
	}
	while (old < scan->count)
		free(scan->processes[old++].held);
	REPLACE_PTR(scan->processes, merged);
	scan->count = pids.count;
	scan->listing_due = scan->reading + pids.count / PROCESSES_LISTED_PER_READING;
	free(pids.list);
}

/* NULL if the descriptor is something else. */
static const char *node_of(struct drm_scan *scan, pid_t pid, int fd, char *target, size_t size)
{
	char link[64];
	int r;

	snprintf(link, sizeof(link), "/proc/%d/fd/%d", pid, fd);
	r = host.files->read_link(link, target, size);
	scan->denied |= r == -EACCES;
	return r < 0 ? NULL : skip_prefix(target, "/dev/dri/");
}

/* Returns what it cost, in descriptors. */
static int64_t look_at(struct drm_scan *scan, struct scanned_process *process)
{
	struct numbers fds = {};
	char text[64];

	snprintf(text, sizeof(text), "/proc/%d/fd", process->pid);
	scan->denied |= host.files->list(text, add_number, &fds) == -EACCES;
	free(TAKE_PTR(process->held));
	process->held_count = 0;
	for (size_t i = 0; i < fds.count && process->held_count < HELD_LIMIT; i++)
		if (node_of(scan, process->pid, (int)fds.list[i], text, sizeof(text)))
			ARRAY_APPEND(process->held, process->held_count, (int)fds.list[i]);
	free(fds.list);
	process->due = scan->reading + process->pause;
	process->pause = MIN(2 * process->pause, LONGEST_PAUSE_READINGS);
	return (int64_t)fds.count + 4; /* the directory costs as much as a few */
}

static void look_at_some(struct drm_scan *scan)
{
	scan->young_credit = MIN(scan->young_credit, 0) + SCAN_DESCRIPTORS_PER_READING;
	scan->old_credit = MIN(scan->old_credit, 0) + SCAN_DESCRIPTORS_PER_READING;
	for (size_t i = scan->count; i-- > 0 && scan->young_credit > 0;) {
		struct scanned_process *process = &scan->processes[i];

		if (process->pause < LONGEST_PAUSE_READINGS && process->due <= scan->reading)
			scan->young_credit -= look_at(scan, process);
	}
	for (size_t i = 0; i < scan->count && scan->old_credit > 0; i++) {
		struct scanned_process *process;

		scan->cursor = (scan->cursor + 1) % scan->count;
		process = &scan->processes[scan->cursor];
		if (process->due <= scan->reading)
			scan->old_credit -= look_at(scan, process);
	}
}

static void report(struct drm_scan *scan, const struct scanned_process *process,
		   drm_descriptor_found *found, void *context)
{
	for (size_t i = 0; i < process->held_count; i++) {
		AUTO_FREE char *fdinfo = NULL;
		char target[64], path[64];
		const char *node =
			node_of(scan, process->pid, process->held[i], target, sizeof(target));

		snprintf(path, sizeof(path), "/proc/%d/fdinfo/%d", process->pid, process->held[i]);
		if (node && file_read(path, FDINFO_LIMIT_BYTES, &fdinfo, NULL) == 0)
			found(process->pid, node, fdinfo, context);
	}
}

void drm_scan_read(struct drm_scan *scan, drm_descriptor_found *found, void *context)
{
	if (scan->reading >= scan->listing_due)
		list_processes(scan);
	if (scan->reading > 0)
		look_at_some(scan);
	for (size_t i = 0; i < scan->count; i++) {
		if (scan->reading == 0) {
			scan->processes[i].pause = LONGEST_PAUSE_READINGS;
			look_at(scan, &scan->processes[i]);
		}
		report(scan, &scan->processes[i], found, context);
	}
	scan->reading++;
}

void drm_scan_clear(struct drm_scan *scan)
{
	for (size_t i = 0; i < scan->count; i++)
		free(scan->processes[i].held);
	free(scan->processes);
	*scan = (struct drm_scan){};
}
