// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Each group's record of its bytes, and the hold on its cgroup that keeps its waits readable. */

#include <fcntl.h>

#include "base/file.h"
#include "measure/internal.h"

/* Most tasks never read from storage, or end before they need an entry. */
#define TASKS_PER_ENTRY 16
#define TASKS_PER_CALL 32
#define LEAST_ENTRIES 64

void io_size_group_maps(struct ballast_bpf *bpf)
{
	bpf_map__set_max_entries(bpf->maps.job_io, bpf_map__max_entries(bpf->maps.jobs));
	bpf_map__set_max_entries(bpf->maps.held_cgroups, bpf_map__max_entries(bpf->maps.jobs));
}

void io_size_maps(struct ballast_bpf *bpf, const struct probes_options *options)
{
	io_size_group_maps(bpf);
	bpf_map__set_max_entries(bpf->maps.task_io,
				 MAX(options->max_tasks / TASKS_PER_ENTRY, LEAST_ENTRIES));
	bpf_map__set_max_entries(bpf->maps.file_calls,
				 MAX(options->max_tasks / TASKS_PER_CALL, LEAST_ENTRIES));
	file_calls_size_map(bpf);
}

static int read_record(const struct probes *probes, uint64_t number, struct io_record *ret)
{
	return bpf_map_lookup_elem(map_fd(probes->bpf, job_io), &number, ret);
}

static void add_record(const struct probes *probes, uint64_t number, bool incomplete)
{
	map_store(map_fd(probes->bpf, job_io), &number,
		  &(struct io_record){ .incomplete = incomplete }, BPF_NOEXIST);
}

static uint32_t held_limit(const struct probes *probes)
{
	return map_entries(probes->bpf, held_cgroups);
}

static void release_cgroup(struct probes *probes, uint32_t index)
{
	bpf_map_delete_elem(map_fd(probes->bpf, held_cgroups), &index);
	probes->cgroup_is_held[index] = false;
}

/* Only cgroup v2 has pressure files, and with psi=0 they are absent or cannot be read. */
static void hold_cgroup(struct probes *probes, uint64_t number, const char *cgroup)
{
	AUTO_CLOSE int fd = open(cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool *unused = memchr(probes->cgroup_is_held, false, held_limit(probes));
	AUTO_FREE char *pressure = NULL;
	uint32_t index;

	if (fd < 0 || !unused || attribute_read(cgroup, "cpu.pressure", &pressure) < 0)
		return;
	index = unused - probes->cgroup_is_held;
	*unused = true;
	if (bpf_map_update_elem(map_fd(probes->bpf, held_cgroups), &index, &fd, BPF_ANY) ||
	    run_request(probes, note_held, number, index + 1))
		release_cgroup(probes, index);
}

void io_watch(struct probes *probes, uint64_t number, const char *cgroup)
{
	struct io_record record;

	add_record(probes, number, false);
	if (cgroup && read_record(probes, number, &record) == 0 && !record.held_at)
		hold_cgroup(probes, number, cgroup);
}

void io_release(struct probes *probes, uint64_t number)
{
	struct io_record record;

	if (read_record(probes, number, &record) < 0 || !record.held_at)
		return;
	run_request(probes, note_held, number, 0);
	release_cgroup(probes, record.held_at - 1);
}

void io_unwatch(struct probes *probes, uint64_t number)
{
	struct io_record record;

	if (read_record(probes, number, &record) < 0)
		return;
	bpf_map_delete_elem(map_fd(probes->bpf, job_io), &number);
	if (record.held_at)
		release_cgroup(probes, record.held_at - 1);
}

static bool is_group(const struct probes *probes, uint64_t number)
{
	struct group_record record;

	return bpf_map_lookup_elem(map_fd(probes->bpf, jobs), &number, &record) == 0;
}

void io_adopt(struct probes *probes)
{
	int fd = map_fd(probes->bpf, job_io);
	uint32_t zero = 0, version = IO_MAPS_VERSION;
	uint64_t number, next;

	probes->cgroup_is_held = xcalloc(held_limit(probes), sizeof(bool));
	bpf_map_update_elem(map_fd(probes->bpf, io_version), &zero, &version, BPF_ANY);
	for (int r = bpf_map_get_next_key(fd, NULL, &next); r == 0;) {
		struct io_record record;

		number = next;
		r = bpf_map_get_next_key(fd, &number, &next);
		if (!is_group(probes, number)) /* a release without these maps has dropped it */
			io_unwatch(probes, number);
		else if (read_record(probes, number, &record) == 0 && record.held_at)
			probes->cgroup_is_held[record.held_at - 1] = true;
	}
	/* A group with no record gets the bytes of its living tasks, not of those that ended. */
	for (size_t i = 0; i < probes->group_count; i++)
		add_record(probes, probes->groups[i].number, true);
}

struct io_usage io_found(const struct probes *probes)
{
	const struct io_sample *sample = &probes->bpf->bss->found_io;
	struct io_usage usage = NO_IO_USAGE;

	if (sample->has_bytes) {
		usage.of[READ_BYTES] = MAX(sample->record.bytes[IO_READ], 0);
		usage.of[WRITTEN_BYTES] = MAX(sample->record.bytes[IO_WRITE], 0);
		usage.incomplete = sample->record.incomplete;
	}
	if (sample->has_waits) {
		usage.of[CPU_WAIT_NS] = sample->wait_ns[WAITED_CPU];
		usage.of[MEMORY_WAIT_NS] = sample->wait_ns[WAITED_MEMORY];
		usage.of[IO_WAIT_NS] = sample->wait_ns[WAITED_IO];
	}
	return usage;
}
