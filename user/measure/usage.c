// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Reads the figures of groups and CPUs. Nothing here visits a task that is not running. */

#include <stdatomic.h>

#include "base/clock.h"
#include "measure/internal.h"

/* A busy CPU that has been silent for longer than any tick has its tick stopped. */
#define TICKLESS_AFTER_NS (20 * NS_PER_MS)

/* The writer takes nanoseconds, unless a hypervisor has stopped it half way. */
#define READ_ATTEMPTS 1000

static void add_to_sample(struct probes *probes, struct pending_time time)
{
	uint64_t number = group_number(time.group);

	for (struct watched_group *group; time.cpu_ns && (group = group_find(probes, number));
	     number = group->parent)
		group->sampled_cpu_ns += time.cpu_ns;
}

struct pending_time cpu_uncharged_time(struct probes *probes, unsigned cpu, uint64_t now_ns)
{
	const volatile struct cpu_record *record = &probes->cpus[cpu];

	if (record->activity == CPU_IDLE_NOW || now_ns <= record->since_ns + TICKLESS_AFTER_NS ||
	    run_request(probes, find_uncharged, record->running_tid) != 0)
		return (struct pending_time){};
	return (struct pending_time){ group_key_of(probes->bpf->bss->found_group),
				      probes->bpf->bss->found_cpu_ns };
}

static void sample_cpu(struct probes *probes, unsigned cpu, uint64_t now_ns)
{
	for (unsigned i = 0; i < PENDING_SLOTS; i++)
		add_to_sample(probes, pending_read(&probes->cpus[cpu].pending[i]));
	add_to_sample(probes, cpu_uncharged_time(probes, cpu, now_ns));
}

/* The job's groups in turn: with a NULL `group` the first, and NULL after the last. */
static struct watched_group *next_of_job(const struct probes *probes, uint64_t job,
					 const struct watched_group *group)
{
	size_t i =
		group ? (size_t)(group - probes->groups) + 1 : group_table_job_start(probes, job);

	return i < probes->group_count &&
			(job == ALL_JOBS || group_key_of(probes->groups[i].number).job == job) ?
		&probes->groups[i] :
		NULL;
}

/*
 * CPU time moves from a task to its CPU's slot, and from there to its group. Reading in the other
 * order can miss what is on the move, which the next sample has, but cannot count it twice.
 */
int probes_sample_some(struct probes *probes, const uint64_t *jobs, size_t count)
{
	uint64_t now_ns = monotonic_ns();

	for (size_t i = 0; i < count; i++) {
		for (struct watched_group *group = NULL;
		     (group = next_of_job(probes, jobs[i], group));) {
			struct group_record record;
			int r;

			past_refine(probes, group);
			r = group_read_record(probes, group->number, &record);
			if (r < 0)
				return r;
			group->sampled_cpu_ns = record.cpu_ns;
		}
	}
	for (unsigned cpu = 0; count && cpu < probes->cpu_count; cpu++)
		sample_cpu(probes, cpu, now_ns);
	for (size_t i = 0; i < count; i++)
		for (struct watched_group *group = NULL;
		     (group = next_of_job(probes, jobs[i], group));)
			group->cpu_ns = MAX(group->cpu_ns, group->sampled_cpu_ns);
	return 0;
}

static void give_memory(const struct probes *probes, const struct group_record *record,
			struct usage *usage)
{
	bool has_charges = record->memory_source != MEMORY_UNKNOWN;
	bool has_statistics = has_charges && probes->statistics_readable;

	usage->memory_bytes = has_charges ? record->memory_bytes : NO_VALUE;
	usage->memory_peak_bytes = has_charges ? record->memory_peak_bytes : NO_VALUE;
	usage->swap_bytes = has_charges ? record->swap_bytes : NO_VALUE;
	usage->swap_peak_bytes = has_charges ? record->swap_peak_bytes : NO_VALUE;
	usage->anon_bytes = has_statistics ? record->anon_bytes : NO_VALUE;
	usage->anon_peak_bytes = has_statistics ? record->anon_peak_bytes : NO_VALUE;
	usage->shmem_bytes = has_statistics ? record->shmem_bytes : NO_VALUE;
	usage->cache_bytes = has_statistics ? record->cache_bytes : NO_VALUE;
}

int probes_read_group(struct probes *probes, struct group_id id, struct usage *ret)
{
	struct watched_group *group = group_find(probes, group_id_number(id));
	const struct memory_record *memory = &probes->bpf->bss->found_memory;
	const struct outside_record *outside = &probes->bpf->bss->found_outside;
	struct group_record record;
	int r;

	if (!group)
		return -ENOENT;
	r = run_request(probes, scan_group, group->number, group->cpu_ns == group->scanned_cpu_ns);
	if (r == -EAGAIN) /* the kernel was flushing, which it does every two seconds */
		r = run_request(probes, scan_group, group->number, false);
	if (r == 0)
		group->scanned_cpu_ns = group->cpu_ns;
	else if (r != -EAGAIN)
		return r;
	record = probes->bpf->bss->found_record;
	group->cpu_ns = MAX(group->cpu_ns, record.cpu_ns);

	*ret = (struct usage){
		.outer_job = group_key_of(group->parent).job,
		.cpu_ns = group->cpu_ns,
		.processes = record.processes,
		.tasks = MAX(record.tasks, 0),
		.hugetlb_bytes = memory->hugetlb_bytes,
		.hugetlb_peak_bytes = memory->hugetlb_peak_bytes,
		.hugetlb_summed = memory->hugetlb_summed,
		.io = io_found(probes),
		.oom_kills = record.oom_kills,
		.oom_pid = record.oom_kills ? record.oom_pid : NO_VALUE,
		.oom_site = memory->oom,
		.memcg = memory->memcg,
		.last_shmem_bytes = (uint64_t)MAX(memory->shared_pages, 0) * getpagesize(),
		.leader_status = record.leader_exit_ns ? record.leader_status : NO_VALUE,
		.leader_exit_ns = record.leader_exit_ns ? record.leader_exit_ns : NO_VALUE,
		.has_outside = memory->has_outside,
		.outside_anon_bytes = MAX(outside->bytes[USE_HEAP], 0),
		.loose_processes = MAX(outside->loose_processes, 0),
		.loose_bytes = MAX(outside->loose_bytes, 0),
		.loose_peak_bytes = outside->loose_peak_bytes,
		.incomplete = record.incomplete || record.memory_source == MEMORY_COARSE,
	};
	memcpy(ret->oom_comm, record.oom_comm, COMM_SIZE - 1);
	for (unsigned i = 0; i < CLIENT_KINDS; i++)
		ret->clients |= (unsigned)memory->ran_client[i] << i;
	give_memory(probes, &record, ret);
	return 0;
}

unsigned probes_cpu_count(const struct probes *probes)
{
	return probes->cpu_count;
}

/* Includes the stretch that the CPU is in now. False if the record changed under us. */
static bool read_cpu(const volatile struct cpu_record *cpu, uint64_t now_ns, struct cpu_time *ret)
{
	uint32_t sequence = cpu->sequence;
	uint64_t stretch_ns;

	atomic_thread_fence(memory_order_acquire);
	stretch_ns = subtract_or_zero(now_ns, cpu->since_ns);
	ret->busy_ns = cpu->busy_ns + (cpu->activity == CPU_BUSY_NOW ? stretch_ns : 0);
	ret->nice_ns = cpu->nice_ns + (cpu->activity == CPU_NICE_NOW ? stretch_ns : 0);
	atomic_thread_fence(memory_order_acquire);
	return sequence % 2 == 0 && sequence == cpu->sequence;
}

int probes_read_cpus(struct probes *probes, struct cpu_time *ret)
{
	uint64_t now_ns = monotonic_ns();

	for (unsigned cpu = 0; cpu < probes->cpu_count; cpu++) {
		struct cpu_time *given = &probes->cpu_times[cpu], seen;

		for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
			if (!read_cpu(&probes->cpus[cpu], now_ns, &seen))
				continue;
			given->busy_ns = MAX(given->busy_ns, seen.busy_ns);
			given->nice_ns = MAX(given->nice_ns, seen.nice_ns);
			break;
		}
		ret[cpu] = *given;
	}
	return 0;
}
