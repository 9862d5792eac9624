// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/sample/pressure.h"

#include <signal.h>

#include "agent/jobs/limits.h"
#include "apply/cgroup_tree.h"
#include "apply/process_tree.h"
#include "base/file.h"
#include "base/host_pressure.h"
#include "base/process.h"
#include "policy/stall.h"

static uint64_t field_of(const char *text, const char *key)
{
	uint64_t value = 0;

	text_field(text ?: "", key, &value);
	return value;
}

/* Free pages that the CPUs keep for themselves: since Linux 6.7, up to an eighth of all. */
static uint64_t read_per_cpu_bytes(void)
{
	static const char key[] = " count:";
	AUTO_FREE char *text = NULL;
	uint64_t pages = 0;

	attribute_read("/proc", "zoneinfo", &text);
	for (char *next = text; next && (next = strstr(next, key));)
		pages += strtoull(next + strlen(key), &next, 10);
	return pages * getpagesize();
}

void paged_out_expect(struct paged_out *paged_out)
{
	if (!paged_out->bytes)
		paged_out->per_cpu_before_bytes = read_per_cpu_bytes();
	paged_out->bytes = NO_VALUE;
}

static void read_meminfo(struct pressure_reading *reading, struct paged_out *paged_out)
{
	AUTO_FREE char *text = NULL;
	uint64_t unmapped_kib;

	attribute_read("/proc", "meminfo", &text);
	unmapped_kib =
		subtract_or_zero(field_of(text, "Active(anon)") + field_of(text, "Inactive(anon)"),
				 field_of(text, "AnonPages") + field_of(text, "Shmem"));
	if (paged_out->bytes) {
		uint64_t bytes = MIN(unmapped_kib, field_of(text, "SwapCached")) * KIB +
			subtract_or_zero(read_per_cpu_bytes(), paged_out->per_cpu_before_bytes);

		paged_out->bytes = bytes < MIB ? 0 : MIN(paged_out->bytes, bytes);
	}
	reading->total_bytes = (field_of(text, "MemTotal") - field_of(text, "Hugetlb")) * KIB;
	reading->available_bytes = field_of(text, "MemAvailable") * KIB + paged_out->bytes;
	reading->swap_total_bytes = field_of(text, "SwapTotal") * KIB;
	reading->swap_free_bytes = field_of(text, "SwapFree") * KIB;
	reading->shared_bytes = field_of(text, "Shmem") * KIB;
}

static void read_counters(struct pressure_reading *reading)
{
	AUTO_FREE char *stalls = NULL, *counters = NULL;

	file_read(MEMORY_PRESSURE_FILE, KIB, &stalls, NULL);
	reading->some_ns = pressure_total_ns(stalls, "some");
	reading->full_ns = pressure_total_ns(stalls, "full");
	reading->has_counters = attribute_read("/proc", "vmstat", &counters) == 0;
	/* The scans count pages, and so stand still once there is nothing left to reclaim. */
	reading->reclaims = field_of(counters, "pgscan_kswapd") + field_of(counters, "pageoutrun");
	reading->direct_reclaims = field_of(counters, "pgscan_direct") +
		field_of(counters, "allocstall_dma32") + field_of(counters, "allocstall_normal") +
		field_of(counters, "allocstall_movable");
	reading->major_faults = field_of(counters, "pgmajfault");
}

bool job_is_at_ceiling(const struct job *job)
{
	for (const struct group *group = &job->group; group; group = next_group(group)) {
		struct limit_values limits = group_limits(group);
		uint64_t ceiling = MIN(limits.of[LIMIT_MEMORY], limits.of[LIMIT_HIGH]);

		if (group->state == STATE_RUNNING &&
		    is_near_ceiling(group->usage.memory_bytes, ceiling))
			return true;
	}
	return false;
}

struct pressure_reading sample_pressure(struct agent *agent, struct paged_out *paged_out)
{
	struct pressure_reading reading = { .now_ns = monotonic_ns(),
					    .some_ns = NO_VALUE,
					    .full_ns = NO_VALUE };

	read_meminfo(&reading, paged_out);
	if (!memory_is_low(
		    reading.available_bytes,
		    guard_reserve_bytes(agent->settings->guard.reserve_bytes, reading.total_bytes)))
		return reading;
	read_counters(&reading);
	for_each_job(job, agent)
		reading.job_at_ceiling |= job_is_at_ceiling(job);
	return reading;
}

static uint64_t read_shared_bytes(pid_t pid)
{
	AUTO_FREE char *dir = xasprintf("/proc/%d", pid);
	uint64_t kib = 0;

	attribute_read_field(dir, "status", "RssShmem", &kib);
	return kib * KIB;
}

/* It lies in its user's slice, so unless it may be frozen as a job it is part of their login. */
static bool is_part_of_login(const struct job *job)
{
	return json_get_text(job->labels, "rootless") && !job_permits(job, CONTROL_SUSPEND);
}

/* Without FollowProcesses=yes, a process that has left the job's cgroup runs on. */
static bool freezes_with(const struct agent *agent, const struct job *job, pid_t pid)
{
	AUTO_FREE char *place = NULL, *home = NULL;

	if (job->source->holds_jobs || is_part_of_login(job))
		return false;
	if (!job->source->follows || !job->group.usage.has_outside || !job->group.cgroup ||
	    agent->settings->follow_processes)
		return true;
	place = process_tree_origin(pid);
	home = cgroup_sibling(job->group.cgroup, "freezer");
	return !place || cgroup_is_within(place, home);
}

static struct watched_process process_of(struct agent *agent, const struct task_row *row,
					 uint64_t reserve_bytes)
{
	const struct job *job = row->group.job ? job_find_id(agent->jobs, row->group.job) : NULL;
	bool in_job = job && freezes_with(agent, job, (pid_t)row->pid);
	struct watched_process process = { .pid = (pid_t)row->pid,
					   .uid = row->uid,
					   .job = in_job ? job->id : 0,
					   .in_login = job && job->source->holds_jobs &&
						   job->uid == row->uid && row->uid,
					   .resident_bytes = row->memory.anon_bytes,
					   .swap_bytes = row->memory.swap_bytes };

	/* Its uid may be one of its user's subordinate ones. */
	if (job && is_part_of_login(job)) {
		process.uid = job->uid;
		process.in_login = job->uid != 0;
	}
	/* So that the name is there if it is blamed. */
	if (process.resident_bytes > reserve_bytes / 8)
		user_name_fetch(agent, process.uid);
	memcpy(process.name, row->comm, PROCESS_NAME_BYTES - 1);
	return process;
}

/* Processes that map the same pages have a part of them each. */
static void add_shared(struct process_table *table, const uint64_t *shared, uint64_t node_bytes)
{
	double sum = 0;

	for (size_t i = 0; i < table->count; i++)
		sum += (double)shared[i];
	for (size_t i = 0; sum > 0 && i < table->count; i++)
		table->list[i].resident_bytes +=
			(uint64_t)((double)shared[i] * MIN((double)node_bytes / sum, 1));
}

void sample_process_sizes(struct agent *agent, const struct trouble *trouble,
			  struct process_table *table)
{
	struct process_table new = { .read_ns = monotonic_ns() };
	bool much_is_shared = trouble->last.shared_bytes > trouble->reserve_bytes / 2;
	AUTO_FREE uint64_t *shared = NULL;
	struct task_reader *reader;
	const struct task_row *row;
	size_t shared_count = 0;

	if (host.probes->task_reader_open(agent->probes, LIST_PROCESSES, 0, &reader) < 0)
		return;
	while (host.probes->task_reader_next(reader, &row) > 0) {
		uint64_t mapped_bytes = row->memory.rss_bytes - row->memory.anon_bytes;

		ARRAY_APPEND(new.list, new.count, process_of(agent, row, trouble->reserve_bytes));
		ARRAY_APPEND(shared, shared_count,
			     much_is_shared && mapped_bytes > trouble->reserve_bytes / 8 ?
				     read_shared_bytes((pid_t)row->pid) :
				     0);
	}
	host.probes->task_reader_close(reader);
	add_shared(&new, shared, trouble->last.shared_bytes);
	process_table_follow(&new, table);
	free(table->list);
	*table = new;
}

void sample_process_relations(struct process_table *table)
{
	for (struct watched_process *each = table->list; each < table->list + table->count;
	     each++) {
		struct process_facts facts;

		/* Kernel threads have no memory. */
		if (each->job || each->parent || !(each->resident_bytes + each->swap_bytes) ||
		    thread_read(each->pid, &facts) < 0)
			continue;
		each->parent = facts.parent;
		each->group = facts.group;
		each->session = facts.session;
		each->start_ticks = facts.start_ticks;
	}
}

bool process_awaits_signal(pid_t pid)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP };
	uint64_t pending = process_pending_signals(pid);

	/* On v2 it dies frozen, and its tree must not be thawed for as long as that takes. */
	if (pending >> (SIGKILL - 1) & 1)
		return cgroups_are_v1();
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (pending >> (numbers[i] - 1) & 1)
			return true;
	return false;
}
