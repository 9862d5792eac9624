// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/process.h"
#include "measure/probes.h"

struct task task_of_row(const struct task_row *row, uint64_t monotonic_zero_ns)
{
	bool in_job = row->group.job != 0, ended = row->exit_ns != 0;
	struct task task = {
		.pid = row->pid,
		.tid = ended ? row->pid : row->tid,
		.uid = row->uid,
		.job = in_job ? row->group.job : NO_VALUE,
		.step = in_job && row->group.step >= 0 ? (uint64_t)row->group.step : NO_VALUE,
		.threads = row->threads,
		.cpu_ns = row->cpu_ns,
		.load_ppm = row->load_ppm,
		.rss_bytes = row->memory.rss_bytes,
		.anon_bytes = row->memory.anon_bytes,
		.swap_bytes = row->memory.swap_bytes,
		.rss_peak_bytes = row->memory.rss_peak_bytes,
		.exit_code = ended ? (uint64_t)exit_code_of((int)row->exit_status) : NO_VALUE,
		.exit_time_ns = ended ? monotonic_zero_ns + row->exit_ns : NO_VALUE,
	};

	memcpy(task.comm, row->comm, COMM_SIZE - 1);
	return task;
}

static void rank_process(struct task_row *largest, size_t count, const struct task_row *row)
{
	for (size_t i = 0; i < count; i++) {
		if (row->memory.anon_bytes > largest[i].memory.anon_bytes) {
			memmove(&largest[i + 1], &largest[i], (count - i - 1) * sizeof(*largest));
			largest[i] = *row;
			return;
		}
	}
}

void tasks_largest_outside_jobs(struct probes *probes, uint64_t uid, struct task_row *largest,
				size_t count)
{
	struct task_reader *reader;
	const struct task_row *row;

	if (host.probes->task_reader_open(probes, LIST_PROCESSES, 0, &reader) < 0)
		return;
	while (host.probes->task_reader_next(reader, &row) > 0)
		if (!group_number(row->group) && (uid == NO_VALUE || row->uid == uid))
			rank_process(largest, count, row);
	host.probes->task_reader_close(reader);
}
