// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/probes.h"

const struct host_probes bpf_probes = {
	.open = probes_open,
	.close = probes_close,
	.unpin = probes_unpin,
	.watch = probes_watch,
	.unwatch = probes_unwatch,
	.drop_unwatched = probes_drop_unwatched,
	.sample = probes_sample,
	.read_group = probes_read_group,
	.read_shared = probes_read_shared,
	.read_inherited = probes_read_inherited,
	.find_memcg = probes_find_memcg,
	.cpu_count = probes_cpu_count,
	.read_cpus = probes_read_cpus,
	.started_ns = probes_started_ns,
	.event_fd = probes_event_fd,
	.drain_events = probes_drain_events,
	.read_health = probes_read_health,
	.task_reader_open = task_reader_open,
	.task_reader_next = task_reader_next,
	.task_reader_close = task_reader_close,
};
