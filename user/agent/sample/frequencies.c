// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the CPUs run at. A read can sleep, so workers make a sweep of the policies. */

#include "agent/core/timer.h"
#include "agent/core/work.h"
#include "agent/sample/sample.h"

#define POLICIES_PER_READER 16
#define START_PATIENCE_NS (200 * NS_PER_MS)

/* How long a status waits for a sweep, and how old a sweep may be that it takes instead. */
#define STATUS_PATIENCE_NS NS_PER_SEC
#define FRESH_NS (250 * NS_PER_MS)
#define FRESH_IF_SLOW_NS (3 * NS_PER_SEC)
#define SHOWN_FOR_NS (10 * NS_PER_SEC)

struct frequency_sweeps {
	struct work *readers[FREQUENCY_THREADS];
	size_t busy_readers, next_policy;
	uint64_t began_ns;
	bool is_whole; /* the latest, which covers every policy */
	bool is_current; /* and no job or cap has changed one since it began */
	bool is_awaited;
	/* Of the last whole one to end. 0: none has, or a policy was changed after it began. */
	uint64_t whole_ended_ns, whole_took_ns;

	size_t ordered; /* policies, for the end of the meter's interval */
	uint64_t ordered_ns;
	bool holds_tick;
};

struct reading {
	size_t index;
	char *dir;
	bool measurable;
	struct cpufreq_speed speed;
};

struct batch {
	struct reading *readings;
	size_t count;
};

static struct reading reading_for(const struct node_snapshot *node, size_t index)
{
	const struct cpufreq_policy *kernel = &node->policies[index].kernel;
	/* With no tick the kernel gives what the driver stored, which for these is the minimum. */
	bool would_lie =
		cpumask_intersects(&kernel->cpus, &node->tickless) && cpufreq_is_autonomous(kernel);

	return (struct reading){
		.index = index,
		.dir = xstrdup(kernel->dir),
		.measurable = !would_lie && !cpumask_intersects(&kernel->cpus, &node->undisturbed),
	};
}

static void read_one(struct reading *reading)
{
	reading->speed =
		reading->measurable ? cpufreq_measure(reading->dir) : cpufreq_infer(reading->dir);
}

static void take_one(struct node_snapshot *node, const struct reading *reading, uint64_t began_ns)
{
	struct cpu_policy *policy = &node->policies[reading->index];

	policy->speed = reading->speed;
	policy->speed_ns = began_ns;
}

static int read_batch(void *data, struct error *error)
{
	struct batch *batch = data;

	for (size_t i = 0; i < batch->count; i++)
		read_one(&batch->readings[i]);
	return 0;
}

static void free_batch(void *data)
{
	AUTO_FREE struct batch *batch = data;

	for (size_t i = 0; i < batch->count; i++)
		free(batch->readings[i].dir);
	free(batch->readings);
}

static void on_batch_read(struct agent *agent, void *owner, void *data, int r,
			  const struct error *error)
{
	struct frequency_sweeps *sweeps = agent->node->sweeps;
	const struct batch *batch = data;

	for (size_t i = 0; i < batch->count; i++)
		take_one(agent->node, &batch->readings[i], sweeps->began_ns);
	if (--sweeps->busy_readers > 0)
		return;
	if (sweeps->is_whole && sweeps->is_current) {
		sweeps->whole_ended_ns = monotonic_ns();
		sweeps->whole_took_ns = sweeps->whole_ended_ns - sweeps->began_ns;
	}
	if (sweeps->holds_tick)
		timer_set(agent->tick, 0);
	if (sweeps->is_awaited && agent->running)
		agent->notify->answered(agent);
	sweeps->is_awaited = false;
}

/* Of that many policies, in turn. One sweep runs at a time. */
static void start_sweep(struct agent *agent, size_t count)
{
	static const struct work_steps steps = { LANE_FREQUENCY, read_batch, on_batch_read,
						 free_batch };
	struct node_snapshot *node = agent->node;
	struct frequency_sweeps *sweeps = node->sweeps;
	size_t readers;

	count = MIN(count, node->policy_count);
	if (sweeps->busy_readers > 0 || count == 0)
		return;
	readers = MIN((count - 1) / POLICIES_PER_READER + 1, FREQUENCY_THREADS);
	sweeps->began_ns = monotonic_ns();
	sweeps->is_whole = count == node->policy_count;
	sweeps->is_current = true;
	sweeps->busy_readers = readers;
	for (size_t reader = 0; reader < readers; reader++) {
		struct batch *batch = xcalloc(1, sizeof(*batch));

		for (size_t i = reader; i < count; i += readers) {
			size_t index = (sweeps->next_policy + i) % node->policy_count;

			if (policy_is_online(&node->policies[index]))
				ARRAY_APPEND(batch->readings, batch->count,
					     reading_for(node, index));
		}
		work_start(agent, &sweeps->readers[reader], &steps, NULL, batch);
	}
	sweeps->next_policy += count;
}

static void read_while_starting(struct node_snapshot *node)
{
	uint64_t began_ns = monotonic_ns();

	for (size_t i = 0; i < node->policy_count; i++) {
		struct reading reading;

		if (!policy_is_online(&node->policies[i]))
			continue;
		reading = reading_for(node, i);
		reading.measurable &= monotonic_ns() < began_ns + START_PATIENCE_NS;
		read_one(&reading);
		take_one(node, &reading, began_ns);
		free(reading.dir);
	}
}

void sample_frequencies(struct agent *agent, size_t count)
{
	struct node_snapshot *node = agent->node;

	if (!node->has_meter)
		return;
	if (!agent->running)
		read_while_starting(node);
	node->sweeps->ordered = count;
	node->sweeps->ordered_ns = node->tick_ns;
}

bool sample_frequencies_before_tick(struct agent *agent, bool all)
{
	struct frequency_sweeps *sweeps = agent->node->sweeps;
	uint64_t now = monotonic_ns(), until_ns;

	if (sweeps->holds_tick || !agent->node->has_meter ||
	    now < sweeps->ordered_ns + agent->settings->power.interval_ns)
		return sweeps->holds_tick = false;
	start_sweep(agent, all ? SIZE_MAX : sweeps->ordered);
	until_ns = sweeps->began_ns + agent->settings->sample_interval_ns / 2;
	sweeps->holds_tick = sweeps->busy_readers > 0 && now < until_ns;
	if (sweeps->holds_tick)
		timer_set(agent->tick, until_ns);
	return sweeps->holds_tick;
}

void sample_frequencies_changed(struct agent *agent)
{
	agent->node->sweeps->is_current = false;
	agent->node->sweeps->whole_ended_ns = 0;
}

uint64_t sample_all_frequencies(struct agent *agent, uint64_t asked_ns)
{
	struct frequency_sweeps *sweeps = agent->node->sweeps;
	uint64_t now = monotonic_ns();
	uint64_t age_ns = sweeps->whole_ended_ns ? now - sweeps->whole_ended_ns : NO_VALUE;

	if (age_ns < FRESH_NS)
		return 0;
	start_sweep(agent, SIZE_MAX);
	if (sweeps->busy_readers == 0 ||
	    now >= MIN(asked_ns, sweeps->began_ns) + STATUS_PATIENCE_NS ||
	    (sweeps->whole_took_ns > FRESH_NS && age_ns < FRESH_IF_SLOW_NS))
		return 0;
	/* If this sweep is partial or outdated, its end brings the request back to start another.
	 */
	sweeps->is_awaited = true;
	return asked_ns + STATUS_PATIENCE_NS;
}

uint64_t *cpu_frequencies(const struct node_snapshot *node)
{
	uint64_t *khz = xcalloc(CPUS_LIMIT, sizeof(*khz));

	for (unsigned cpu = 0; cpu < CPUS_LIMIT; cpu++)
		khz[cpu] = NO_VALUE;
	for (size_t i = 0; i < node->policy_count; i++) {
		const struct cpu_policy *policy = &node->policies[i];

		if (policy->speed_ns && node->now_ns < policy->speed_ns + SHOWN_FOR_NS)
			for_each_cpu(cpu, &policy->kernel.cpus)
				khz[cpu] = policy->speed.khz;
	}
	return khz;
}

void sample_frequencies_open(struct agent *agent)
{
	agent->node->sweeps = xcalloc(1, sizeof(struct frequency_sweeps));
}

void sample_frequencies_close(struct agent *agent)
{
	AUTO_FREE struct frequency_sweeps *sweeps = TAKE_PTR(agent->node->sweeps);

	if (!sweeps)
		return;
	for (size_t i = 0; i < FREQUENCY_THREADS; i++)
		work_abandon(&sweeps->readers[i]);
}
