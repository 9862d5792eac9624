/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * How long a group has waited: the "some" totals of its cgroup's pressure files, read where the
 * kernel keeps them. No hook comes here.
 *
 * Each CPU counts for itself, and every two seconds the kernel adds their mean to the totals. What
 * is not yet in them is worked out in the same way, which is most of a short job's figure.
 */

#include "io.h"
#include "memcg.h"

/* A cgroup in here keeps its pressure figures after it is removed, whether or not an agent runs. */
MAP(held_cgroups, CGROUP_ARRAY, __u32, __u32, 0, 0);

/* Our clock is up to a tick behind the one that the kernel last used: a second, with no tick. */
#define CLOCK_LAG_LIMIT_NS 1000000000U

/* The mean is weighted by each CPU's time with any task of the group, in about milliseconds. */
#define WEIGHT_SHIFT 20

struct io_sample found_io;
__u64 weighted_wait_ns[WAITED_KINDS];

static __always_inline __u32 pressure_state(enum waited_for kind)
{
	if (kind == WAITED_CPU)
		return bpf_core_enum_value(enum psi_states, PSI_CPU_SOME);
	if (kind == WAITED_MEMORY)
		return bpf_core_enum_value(enum psi_states, PSI_MEM_SOME);
	return bpf_core_enum_value(enum psi_states, PSI_IO_SOME);
}

/* One CPU's time in a state since the totals took it. The kernel's counts wrap at 32 bits. */
VERIFIED_ONCE __u64 untotalled_ns(__u64 counts, __u64 state, __u64 states_now, __u64 stretch_ns)
{
	__u32 ns = read_word(FIELD_ADDRESS(psi_group_cpu, counts, times) + state * sizeof(ns)) -
		read_word(pressure_totalled_times(counts) + state * sizeof(ns));

	ns += stretch_ns * (states_now >> state & 1);
	return ns < -CLOCK_LAG_LIMIT_NS ? ns : 0;
}

/* Returns the CPU's weight. */
VERIFIED_ONCE __u64 add_cpu_waits(__u64 counts, __u64 cpu, __u64 now_ns)
{
	__u64 since_ns, states, stretch_ns, weight, wait_ns[WAITED_KINDS];

	if (cpu >= MAPS_CPUS_LIMIT || !cpu_offsets[cpu])
		return 0;
	counts += cpu_offsets[cpu];
	since_ns = READ(psi_group_cpu, counts, state_start);
	states = READ(psi_group_cpu, counts, state_mask);
	stretch_ns = now_ns > since_ns ? now_ns - since_ns : 0;
	weight = untotalled_ns(counts, bpf_core_enum_value(enum psi_states, PSI_NONIDLE), states,
			       stretch_ns) >>
		WEIGHT_SHIFT;
	if (!weight)
		return 0;
#pragma unroll
	for (int kind = 0; kind < WAITED_KINDS; kind++)
		wait_ns[kind] = untotalled_ns(counts, pressure_state(kind), states, stretch_ns);
	/* The stretch has ended meanwhile, and may be in those times twice. */
	if (READ(psi_group_cpu, counts, state_start) != since_ns)
		return weight;
#pragma unroll
	for (int kind = 0; kind < WAITED_KINDS; kind++)
		weighted_wait_ns[kind] += wait_ns[kind] * weight;
	return weight;
}

/* The totals come first: if the kernel adds to them meanwhile, this sample is low, not high. */
static __always_inline bool sample_waits(__u64 cgroup, bool is_idle)
{
	__u64 pressure = cgroup_pressure(cgroup), counts, now_ns, weight = 0;

	if (!pressure)
		return false;
	counts = (__u64)READ(psi_group, pressure, pcpu);
	if (!counts)
		return false;
#pragma unroll
	for (int kind = 0; kind < WAITED_KINDS; kind++) {
		found_io.wait_ns[kind] =
			read_word(pressure_totals(pressure) + pressure_state(kind) * sizeof(__u64));
		weighted_wait_ns[kind] = 0;
	}
	now_ns = is_idle ? 0 : scheduler_clock_ns();
	if (!now_ns)
		return true;
	for (__u32 cpu = 0; cpu < cpu_count; cpu++)
		weight += add_cpu_waits(counts, cpu, now_ns);
#pragma unroll
	for (int kind = 0; kind < WAITED_KINDS; kind++)
		found_io.wait_ns[kind] += weighted_wait_ns[kind] / (weight ?: 1);
	return true;
}

/* Fills found_io. A group that has used no CPU since its last sample needs only the totals. */
VERIFIED_ONCE int sample_io(__u64 group, __u64 is_idle)
{
	struct group_record *record = find_group(group);
	struct io_record *io = find_io(group);

	found_io.has_bytes = found_io.has_waits = false;
	if (!record || !io)
		return 0;
	found_io.record = *io;
	found_io.has_bytes = tasks_count_io();
	found_io.has_waits = io->held_at && sample_waits(record->cgroup_address, is_idle);
	return 0;
}

/* Takes a group, and where the agent has just put its cgroup in `held_cgroups` plus one, or 0. */
SEC("raw_tp")
int note_held(__u64 *arguments)
{
	struct group_record *record = find_group(arguments[0]);
	struct io_record *io = find_io(arguments[0]);

	/* Or what is held is another cgroup at the same path. */
	if (!record || !io || (arguments[1] && !cgroup_exists(record)))
		return -ENOENT;
	io->held_at = arguments[1];
	return 0;
}
