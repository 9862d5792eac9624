/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The programs that the agent runs itself. They change records in place, which a write from user
 * space could not do without losing what the hooks count meanwhile. Each returns 0 or -errno.
 */

#include "hooks.h"
#include "rss.h"
#include "shared.h"
#include "waits.h"

/* Answers, for the agent to read. */
struct cgroup_key found_cgroup;
__u64 found_cgroup_address;
__u64 found_group;
__u64 found_cpu_ns;
struct group_record found_record;
struct memory_record found_memory;
struct outside_record found_outside;
struct memory_stats found_stats;
struct memcg_id found_memcg;

/* Runs on each CPU, before the hooks are attached. Running it again changes nothing. */
SEC("raw_tp")
int locate_cpu(void *unused)
{
	learn_cpu_offset();
	return 0;
}

/* Runs on each CPU after they are, for one that is busy and may never switch. */
SEC("raw_tp")
int start_cpu(void *unused)
{
	struct cpu_record *cpu = this_cpu();

	if (cpu && !cpu->since_ns) {
		cpu->running_tid = bpf_get_current_pid_tgid();
		set_activity(cpu, current_activity(), bpf_ktime_get_ns());
	}
	return 0;
}

/* Takes the agent's descriptor of a cgroup's directory. Also finds the group it is now in. */
SEC("raw_tp")
int find_cgroup(__u64 *arguments)
{
	__u64 files = (__u64)READ(task_struct, bpf_get_current_task(), files, fdt, fd);
	__u64 file = read_word(files + arguments[0] * sizeof(long));

	found_cgroup_address = (__u64)READ(kernfs_node, READ(file, file, f_inode, i_private), priv);
	found_cgroup = cgroup_key_of(found_cgroup_address);
	found_group = group_of_cgroup(found_cgroup_address);
	found_memcg.address = memcg_among(FIELD_ADDRESS(cgroup, found_cgroup_address, subsys));
	found_memcg.serial = READ(mem_cgroup, found_memcg.address, css.serial_nr);
	return found_cgroup.id ? 0 : -ENOENT;
}

/* Takes a group, and finds the one that its cgroup is directly inside. */
SEC("raw_tp")
int find_enclosing(__u64 *arguments)
{
	struct group_record *record = find_group(arguments[0]);

	if (!record || !cgroup_exists(record))
		return -ENOENT;
	found_group =
		group_of_cgroup((__u64)READ(cgroup, record->cgroup_address, self.parent, cgroup));
	return 0;
}

/* Takes a group, its new parent, and whether that parent has yet to count what the group holds. */
SEC("raw_tp")
int set_parent(__u64 *arguments)
{
	struct group_record *record = find_group(arguments[0]), *parent = find_group(arguments[1]);
	struct memory_record *inner = find_memory(arguments[0]), *outer = find_memory(arguments[1]);

	if (!record || !inner)
		return -ENOENT;
	record->parent = group_key_of(arguments[1]);
	if (parent && outer && arguments[2]) {
		atomic_add(&outer->mapped_huge_pages, inner->mapped_huge_pages);
		atomic_add(&outer->huge_mappers, inner->huge_mappers);
		atomic_add(&parent->tasks, record->tasks);
		atomic_add(&parent->processes, record->processes);
	}
	return 0;
}

/* Takes a group, and gives it the cgroup that was found last in place of one that is gone. */
SEC("raw_tp")
int set_cgroup(__u64 *arguments)
{
	struct group_record *record = find_group(arguments[0]);
	struct memory_record *memory = find_memory(arguments[0]);

	if (!record || !memory)
		return -ENOENT;
	__builtin_memset(memory, 0, __builtin_offsetof(struct memory_record, mapped_huge_pages));
	record->cgroup_address = found_cgroup_address;
	record->cgroup = found_cgroup;
	return 0;
}

/* Takes a group, its flags, and the memory past which the agent is told. */
SEC("raw_tp")
int set_following(__u64 *arguments)
{
	struct outside_record *sums = find_outside(arguments[0]);
	struct memory_record *memory = find_memory(arguments[0]);

	if (!memory)
		return -ENOENT;
	memory->flags = arguments[1];
	if (sums)
		sums->alarm_bytes = arguments[2];
	return 0;
}

/* Takes a followed cgroup, and whether its memory counts toward its job from now on. */
SEC("raw_tp")
int set_followed(__u64 *arguments)
{
	__u64 group = arguments[0];
	struct group_record *record = find_group(group);

	if (!record)
		return -ENOENT;
	if (!arguments[1]) {
		pass_to_job(group, true);
		bpf_map_delete_elem(&outside, &group);
		return 0;
	}
	open_outside(group_number(record->parent));
	bpf_map_update_elem(&outside, &group, &nothing_outside, BPF_NOEXIST);
	return find_outside(group) ? 0 : -E2BIG;
}

/* Takes a group and CPU time to add to it and those around it. */
SEC("raw_tp")
int credit_group(__u64 *arguments)
{
	return add_cpu_time(arguments[0], arguments[1]);
}

/* Takes a group and a change to its CPU time, of either sign. Those around it were counting. */
SEC("raw_tp")
int adjust_group(__u64 *arguments)
{
	struct group_record *record = find_group(arguments[0]);

	if (record)
		atomic_add(&record->cpu_ns, arguments[1]);
	return 0;
}

/* Takes a group that was not watched from its start. */
SEC("raw_tp")
int mark_late(__u64 *arguments)
{
	struct group_record *record = find_group(arguments[0]);

	if (record)
		record->incomplete = true;
	return 0;
}

/* Takes a thread id. */
SEC("raw_tp")
int regroup(__u64 *arguments)
{
	__u32 tid = arguments[0];
	struct task_record *record = task_record_of(tid);

	if (!record)
		return -ESRCH;
	regroup_task(record->address);
	return 0;
}

/* Takes a group, and whether it has been idle. Finds its records, even if the sample fails. */
SEC("raw_tp")
int scan_group(__u64 *arguments)
{
	struct memory_record *memory = find_memory(arguments[0]);
	struct group_record *record = find_group(arguments[0]);
	struct outside_record *sums;
	int r;

	if (!record || !memory)
		return -ENOENT;
	r = sample_memory(arguments[0], arguments[1]);
	if (cgroup_exists(record))
		record_huge_pages(arguments[0], memory->huge_mappers ? node_huge_pages() : 0);
	else
		memory->hugetlb_bytes = 0;
	if (group_is_followed_cgroup(arguments[0]))
		pass_to_job(arguments[0], false);
	sums = memory->has_outside ? find_outside(arguments[0]) : NULL;
	found_outside = sums ? *sums : nothing_outside;
	sample_io(arguments[0], arguments[1]);
	found_record = *record;
	found_memory = *memory;
	return r;
}

/* Take a memcg_id, and the cgroup of its tree that the walk has come to. */
SEC("raw_tp")
int count_shared(__u64 *arguments)
{
	return count_shared_at(arguments[0], arguments[1], arguments[2], false);
}

SEC("raw_tp")
int count_inherited(__u64 *arguments)
{
	return count_shared_at(arguments[0], arguments[1], arguments[2], true);
}

/* Takes a thread id, and finds the time it has run since its CPU last ticked or switched. */
SEC("raw_tp")
int find_uncharged(__u64 *arguments)
{
	__u32 tid = arguments[0];
	struct task_record *record = task_record_of(tid);
	__u64 cpu_ns;

	if (!record)
		return -ESRCH;
	cpu_ns = task_cpu_ns(record->address);
	found_group = group_number(record->group);
	found_cpu_ns = cpu_ns > record->cpu_ns ? cpu_ns - record->cpu_ns : 0;
	return 0;
}

/* Finds this CPU's running counts for the agent's own memory cgroup, to test the indexes by. */
SEC("raw_tp")
int find_own_memory(void *unused)
{
	__u64 memcg = task_memcg(bpf_get_current_task()), counts;

	if (!memcg_totals_lag() || !memcg)
		return -EOPNOTSUPP;
	counts = (__u64)READ(mem_cgroup, memcg, vmstats_percpu) + learn_cpu_offset();
	found_stats = read_stats(FIELD_ADDRESS(memcg_vmstats_percpu, counts, state));
	return 0;
}

static __always_inline __u64 iterated_task(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	return task ? address_of(task) : 0;
}

/* Also starts to track the tasks that have no record. */
SEC("iter/task")
int regroup_all(struct bpf_iter__task *context)
{
	__u64 task = iterated_task(context);

	if (task)
		regroup_task(task);
	return 0;
}

static __always_inline void write_listing_row(struct bpf_iter__task *context)
{
	if (!listing_row.threads)
		return;
	recount_task_memory(&listing_row.memory, listing_thread);
	bpf_seq_write(context->meta->seq, &listing_row, sizeof(listing_row));
}

SEC("iter/task")
int list_threads(struct bpf_iter__task *context)
{
	__u64 task = iterated_task(context);

	if (!task)
		return 0;
	start_row(&listing_row, task);
	add_thread_to_row(task, ROW_FOR_LISTING);
	write_listing_row(context);
	return 0;
}

SEC("iter/task")
int list_processes(struct bpf_iter__task *context)
{
	__u64 task = iterated_task(context);

	if (!task || !leads_process(task))
		return 0;
	start_row(&listing_row, task);
	add_process_to_row(task, ROW_FOR_LISTING);
	write_listing_row(context);
	return 0;
}
