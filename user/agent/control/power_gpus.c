// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/control/power_gpus.h"

#include "agent/control/gpus.h"
#include "policy/power/model.h"

#define STALE_NS (2 * NS_PER_SEC) /* beyond an interval: until then the last reading stands */
#define UNSTATED_LEAST 0.25 /* of its limit, where the driver names no least one */
#define TELLING_JUMP 0.05 /* of all GPUs' watts */

static void truncate_parts(struct power_gpus *gpus, size_t count)
{
	while (gpus->count > count)
		free(gpus->parts[--gpus->count].uuid);
}

void power_gpus_free(struct power_gpus *gpus)
{
	truncate_parts(gpus, 0);
	free(gpus->parts);
	*gpus = (struct power_gpus){};
}

static const struct gpu *gpu_at(const struct node_snapshot *node, size_t index)
{
	return index < node->gpus.count ? &node->gpus.list[index] : NULL;
}

void power_gpus_follow_table(struct power_gpus *gpus, const struct node_snapshot *node)
{
	size_t count = MIN(node->gpus.count + node->gpus.nameless, GPUS_LIMIT);

	if (!power_has_gpus(node)) {
		power_gpus_free(gpus);
		return;
	}
	truncate_parts(gpus, count);
	for (size_t i = 0; i < count; i++) {
		const char *uuid = gpu_at(node, i) ? gpu_at(node, i)->reading.uuid : NULL;

		if (i < gpus->count && streq(gpus->parts[i].uuid ?: "", uuid ?: ""))
			continue;
		truncate_parts(gpus, i);
		ARRAY_APPEND(gpus->parts, gpus->count,
			     (struct gpu_part){ uuid ? xstrdup(uuid) : NULL,
						{ .least_watts = INFINITY,
						  .top_watts = INFINITY,
						  .limit_watts = INFINITY,
						  .stuck = true },
						.planned_watts = NAN });
	}
}

void power_gpus_take_limit(struct gpu_part *part, const struct gpu *gpu,
			   struct gpu_limit_state limit)
{
	uint64_t least_mw = gpu->reading.least_limit_mw, most_mw = gpu->reading.most_limit_mw;
	struct power_gpu *state = &part->state;

	/* One that this agent has yet to read may be at the top of its range. */
	if (limit.held_mw == NO_VALUE || limit.held_mw == 0) {
		if (isinf(state->limit_watts) && most_mw != NO_VALUE && most_mw > 0)
			state->least_watts = state->top_watts = state->limit_watts =
				mw_to_watts((int64_t)most_mw);
		return;
	}
	state->limit_watts = mw_to_watts((int64_t)limit.held_mw);
	state->top_watts = mw_to_watts((int64_t)limit.original_mw);
	state->stuck = limit.stuck;
	part->knows_limit = true;
	part->limit_changed_ns = limit.changed_ns;
	if (gpu_is_up(gpu))
		state->least_watts = least_mw == NO_VALUE || least_mw == 0 ?
			round(UNSTATED_LEAST * state->top_watts) :
			mw_to_watts((int64_t)least_mw);
	state->least_watts = MIN(state->least_watts, state->top_watts);
}

void power_gpus_take_reading(struct power_gpus *gpus, const struct node_snapshot *node)
{
	for (size_t i = 0; i < gpus->count; i++) {
		const struct gpu *gpu = gpu_at(node, i);
		struct gpu_part *part = &gpus->parts[i];

		part->has_reading = true;
		part->read_ns = node->now_ns;
		part->seconds += gpu ? gpu->seconds : NAN;
		part->joules += gpu ? gpu->joules : NAN;
		part->busy_seconds += gpu ? gpu->seconds * gpu->reading.utilization : NAN;
	}
}

struct job *power_gpu_job(const struct node_snapshot *node, size_t index, bool *ret_shared)
{
	const struct gpu *gpu = gpu_at(node, index);
	struct job *highest = gpu ? gpu_holder(node, gpu) : NULL;
	bool has_stray = false, has_several = false;

	for (size_t i = 0; gpu && i < gpu->reading.process_count; i++) {
		const struct gpu_process *process = &gpu->reading.processes[i];
		struct job *job = job_find_id(node->jobs, gpu->owners[i].job);

		if (gpu_process_is_negligible(process->graphics_only, process->memory_bytes,
					      gpu->reading.memory_total_bytes))
			continue;
		if (!job || !group_is_active(&job->group)) {
			has_stray = true;
			continue;
		}
		has_several |= highest && job != highest;
		if (!highest || job->priority > highest->priority)
			highest = job;
	}
	*ret_shared = has_stray || has_several;
	return highest;
}

static struct gpu_sensors sample_of(const struct gpu_part *part, const struct node_snapshot *node,
				    size_t index, double seconds)
{
	const struct gpu *gpu = gpu_at(node, index);
	const struct job *job = power_gpu_job(node, index, &(bool){ false });
	struct gpu_sensors sample = {
		seconds,
		NAN,
		NAN,
		NAN,
		part->state.limit_watts,
		part->state.top_watts,
		.limit_seconds =
			(double)subtract_or_zero(node->now_ns, part->limit_changed_ns) / NS_PER_SEC,
		.quota_cpus = (job ? job->group.limits.power_quota_cpus : 0) ?: NO_QUOTA,
	};

	if (!gpu || !part->has_reading)
		return sample;
	sample.shown_watts = gpu->reading.watts;
	sample.utilization = gpu->reading.utilization;
	/* After a gap, the counter has the mean of all of it. */
	if (part->seconds > 0 && (!part->state.draw.blind || isnan(sample.shown_watts))) {
		sample.seconds = part->seconds;
		sample.counted_watts = part->joules / part->seconds;
		sample.utilization = part->busy_seconds / part->seconds;
	}
	return sample;
}

/* A GPU that has never told its limit is taken to be like the node's largest. */
static void guess_limits(struct power_gpus *gpus, const struct node_snapshot *node)
{
	double top_watts = 0;

	for (size_t i = 0; i < gpus->count; i++)
		if (isfinite(gpus->parts[i].state.top_watts))
			top_watts = MAX(top_watts, gpus->parts[i].state.top_watts);
	for (size_t i = 0; top_watts > 0 && i < gpus->count; i++) {
		struct power_gpu *state = &gpus->parts[i].state;
		const struct gpu *gpu = gpu_at(node, i);

		if (isinf(state->top_watts) && state->draw.known_watts == 0 &&
		    !(gpu && gpu_is_up(gpu)))
			state->least_watts = state->top_watts = state->limit_watts = top_watts;
	}
}

static bool misses_a_vendor(const struct node_snapshot *node)
{
	unsigned vendors = node->gpus.vendors;

	for_each_gpu(gpu, node)
		vendors &= ~(1U << gpu->reading.vendor);
	return vendors && (node->gpus.trouble || node->gpus.reports == 0);
}

/* An integrated GPU has neither a sensor nor a limit, and the CPUs' meter covers it. */
static void note_uncounted(struct power_gpus *gpus, const struct node_snapshot *node, bool metered,
			   struct actions *actions)
{
	const struct gpu *senseless = NULL;

	gpus->unknown = power_has_gpus(node) && misses_a_vendor(node);
	for (size_t i = 0; i < gpus->count; i++) {
		const struct gpu_draw *draw = &gpus->parts[i].state.draw;
		const struct gpu *gpu = gpu_at(node, i);

		if (draw->watts > 0 || !draw->blind)
			gpus->blind |= draw->blind;
		else if (gpu && gpu_is_up(gpu))
			senseless = gpu;
		else
			gpus->unknown = true;
	}
	if (senseless && !metered)
		act_warn(actions, "power_gpus",
			 "GPU %" PRIu64 " shows neither watts nor a power limit, so the cap leaves "
			 "it out; unless it is part of a CPU, add it to OtherWatts",
			 senseless->reading.index);
	else
		act_clear_warning(actions, "power_gpus");
}

void power_gpus_end_interval(struct power_gpus *gpus, const struct node_snapshot *node,
			     double seconds, bool metered, struct actions *actions)
{
	uint64_t stale_ns = STALE_NS + node->settings->sample_interval_ns;
	double jump_watts = 0;

	guess_limits(gpus, node);
	gpus->watts = gpus->counted_joules = 0;
	gpus->blind = false;
	for (size_t i = 0; i < gpus->count; i++) {
		struct gpu_part *part = &gpus->parts[i];
		struct gpu_draw *draw = &part->state.draw, before = *draw;
		struct gpu_sensors sample = sample_of(part, node, i, seconds);
		bool stands = !part->has_reading && part->read_ns && !draw->blind &&
			node->now_ns < part->read_ns + stale_ns;

		if (!stands)
			gpu_draw_observe(draw, &sample, !metered);
		if (!draw->blind && (before.blind || before.known_watts == 0))
			jump_watts += draw->watts - before.watts;
		gpus->watts += draw->watts;
		gpus->counted_joules += stands || !isnan(sample.counted_watts) ?
			part->joules :
			draw->watts * seconds;
		part->seconds = part->joules = part->busy_seconds = 0;
		part->has_reading = false;
	}
	gpus->regained = fabs(jump_watts) > TELLING_JUMP * gpus->watts;
	note_uncounted(gpus, node, metered, actions);
}

double power_gpus_least_watts(const struct power_gpus *gpus, const struct node_snapshot *node,
			      const struct job *job)
{
	double most_watts = 0;

	/* Which ones it would get is not known yet. */
	for (size_t i = 0; i < gpus->count; i++) {
		const struct power_gpu *gpu = &gpus->parts[i].state;

		if (isfinite(gpu->least_watts) && gpu_at(node, i) && gpu_is_up(gpu_at(node, i)))
			most_watts = MAX(most_watts,
					 power_gpu_most_watts(gpu, gpu->least_watts) -
						 gpu_draw_rest_watts(&gpu->draw));
	}
	return most_watts * (double)job->group.request.gpus;
}
