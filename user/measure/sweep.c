// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finds the jobs whose figures have changed, at a small part of the cost of reading them. */

#include "base/clock.h"
#include "measure/internal.h"

struct sweep {
	struct probes *probes;
	job_callback *changed;
	void *context;
};

static void tell_enclosing(const struct sweep *sweep, uint64_t number)
{
	for (const struct watched_group *group; (group = group_find(sweep->probes, number));
	     number = group->parent)
		sweep->changed(group_key_of(number).job, sweep->context);
}

/* Time that is in no record yet. What leaves a slot reaches the records, and their fingerprints. */
static void sweep_cpu(const struct sweep *sweep, unsigned cpu, uint64_t now_ns)
{
	struct probes *probes = sweep->probes;
	struct pending_time running = cpu_uncharged_time(probes, cpu, now_ns);

	for (unsigned i = 0; i < PENDING_SLOTS; i++) {
		struct pending_time slot = pending_read(&probes->cpus[cpu].pending[i]);
		struct pending_time *before = &probes->swept_slots[cpu * PENDING_SLOTS + i];

		if (slot.cpu_ns && memcmp(&slot, before, sizeof(slot)) != 0)
			tell_enclosing(sweep, group_number(slot.group));
		*before = slot;
	}
	if (running.cpu_ns)
		tell_enclosing(sweep, group_number(running.group));
}

static void sweep_batch(const struct sweep *sweep, struct watched_group **groups, size_t count)
{
	bool failed = run_request(sweep->probes, sweep_groups, count) < 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t fingerprint = sweep->probes->bpf->bss->swept[i];

		if (failed || fingerprint != groups[i]->fingerprint)
			sweep->changed(group_key_of(groups[i]->number).job, sweep->context);
		groups[i]->fingerprint = fingerprint;
	}
}

void probes_find_changed(struct probes *probes, job_callback *changed, void *context)
{
	const struct sweep sweep = { probes, changed, context };
	struct watched_group *batch[SWEEP_BATCH];
	uint64_t now_ns = monotonic_ns();
	size_t count = 0;

	if (!probes->group_count)
		return;
	if (!probes->swept_slots)
		probes->swept_slots =
			xcalloc(probes->cpu_count, PENDING_SLOTS * sizeof(struct pending_time));
	for (unsigned cpu = 0; cpu < probes->cpu_count; cpu++)
		sweep_cpu(&sweep, cpu, now_ns);
	for (size_t i = 0; i < probes->group_count; i++) {
		struct watched_group *group = &probes->groups[i];

		/* A job's figures include those of its other groups. */
		if ((uint32_t)group_key_of(group->number).step == WHOLE_JOB) {
			probes->bpf->bss->swept[count] = group->number;
			batch[count++] = group;
		}
		if (count == SWEEP_BATCH || (count && i + 1 == probes->group_count)) {
			sweep_batch(&sweep, batch, count);
			count = 0;
		}
	}
}
