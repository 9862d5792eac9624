// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The made-up node's BPF programs: four idle CPUs, and one process. */

#include "measure/probes.h"

#include <sys/eventfd.h>

struct probes {
	int event_fd;
};

struct task_reader {
	struct task_row row;
	bool done;
};

int probes_open(const struct probes_options *options, struct probes **ret, struct error *error)
{
	*ret = xcalloc(1, sizeof(**ret));
	(*ret)->event_fd = eventfd(0, EFD_CLOEXEC);
	return 0;
}

void probes_close(struct probes *probes)
{
	close(probes->event_fd);
	free(probes);
}

int probes_unpin(const char *pin_directory, struct error *error)
{
	return 0;
}

int probes_watch(struct probes *probes, struct group_id id, const char *path, pid_t leader,
		 struct error *error)
{
	return 0;
}

void probes_unwatch(struct probes *probes, struct group_id id)
{
}

void probes_drop_unwatched(struct probes *probes)
{
}

int probes_sample(struct probes *probes, uint64_t job)
{
	return 0;
}

int probes_read_group(struct probes *probes, struct group_id id, struct usage *ret)
{
	*ret = (struct usage){ .tasks = 1, .leader_status = NO_VALUE, .leader_exit_ns = NO_VALUE };
	return 0;
}

unsigned probes_cpu_count(const struct probes *probes)
{
	return 4;
}

int probes_read_cpus(struct probes *probes, struct cpu_time *ret)
{
	memset(ret, 0, probes_cpu_count(probes) * sizeof(*ret));
	return 0;
}

uint64_t probes_started_ns(const struct probes *probes)
{
	return 0;
}

int probes_event_fd(const struct probes *probes)
{
	return probes->event_fd;
}

void probes_drain_events(struct probes *probes, void (*changed)(struct group_id id, void *context),
			 void *context)
{
}

void probes_read_health(struct probes *probes, struct probes_health *ret)
{
	*ret = (struct probes_health){};
}

int task_reader_open(struct probes *probes, enum task_listing listing, uint64_t job,
		     struct task_reader **ret)
{
	*ret = xcalloc(1, sizeof(**ret));
	(*ret)->row = (struct task_row){ .pid = 7, .group.job = job, .comm = "\"\n\xff" };
	return 0;
}

int task_reader_next(struct task_reader *reader, const struct task_row **ret)
{
	bool was_done = reader->done;

	reader->done = true;
	*ret = &reader->row;
	return !was_done;
}

void task_reader_close(struct task_reader *reader)
{
	free(reader);
}
