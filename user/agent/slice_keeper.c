// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/slice_keeper.h"

#include "agent/events.h"
#include "agent/work.h"
#include "apply/cgroup_memory.h"
#include "apply/systemd.h"
#include "base/file.h"
#include "base/units.h"

#define RETRY_INTERVAL_NS (5 * NS_PER_SEC)
#define PERIODS_PER_SECOND 10

static const char *const property_names[SLICE_LIMITS] = {
	[SLICE_MEMORY] = "MemoryMax",	      [SLICE_SWAP] = "MemorySwapMax",
	[SLICE_QUOTA] = "CPUQuotaPerSecUSec", [SLICE_WEIGHT] = "CPUWeight",
	[SLICE_TASKS] = "TasksMax",
};

/* A call to systemd: first to learn originals, and then to set values. */
struct exchange {
	char *slice;
	struct slice_property properties[SLICE_LIMITS];
	enum slice_limit limits[SLICE_LIMITS];
	size_t count;
	struct slice_limits wanted;
};

static const char *slice_name(const struct slice_keeper *keeper)
{
	return strrchr(keeper->cgroup, '/') + 1;
}

static char *journal_directory(const struct slice_keeper *keeper, enum slice_limit limit)
{
	bool is_ceiling = limit == SLICE_MEMORY || limit == SLICE_SWAP;

	return xasprintf("%s/%s/%s", is_ceiling ? JOURNAL_SLICE_CEILINGS : JOURNAL_SLICES,
			 slice_name(keeper), property_names[limit]);
}

static const char *original_of(const struct slice_keeper *keeper, enum slice_limit limit)
{
	AUTO_FREE char *dir = journal_directory(keeper, limit);

	return journal_original(keeper->agent->journal, dir, JOURNAL_SLICE_VALUE);
}

void slice_keeper_init(struct slice_keeper *keeper, struct agent *agent, const char *cgroup)
{
	*keeper = (struct slice_keeper){ .agent = agent,
					 .cgroup = xstrdup(cgroup),
					 .wanted = NO_SLICE_LIMITS,
					 .applied = NO_SLICE_LIMITS };
}

void slice_keeper_clear(struct slice_keeper *keeper)
{
	work_abandon(&keeper->work);
	free(keeper->cgroup);
}

bool slice_keeper_is_busy(const struct slice_keeper *keeper)
{
	for (enum slice_limit limit = 0; keeper->agent->journal && limit < SLICE_LIMITS; limit++)
		if (original_of(keeper, limit))
			return true;
	return keeper->work != NULL;
}

static struct group *group_of(const struct slice_keeper *keeper)
{
	struct job *job = keeper->job ? job_find_id(keeper->agent, keeper->job) : NULL;

	return job ? &job->group : NULL;
}

static bool went_well(struct slice_keeper *keeper, int r, const struct error *error)
{
	if (r == 0) {
		agent_clear_warning(keeper->agent, "slices");
		return true;
	}
	agent_warn(keeper->agent, "slices", "a user's limits are NOT ENFORCED: %s", error->text);
	keeper->retry_ns = monotonic_ns() + RETRY_INTERVAL_NS;
	return false;
}

static void free_exchange(void *data)
{
	struct exchange *exchange = data;

	free(exchange->slice);
	free(exchange);
}

static void exchange_add(struct exchange *exchange, enum slice_limit limit, uint64_t value)
{
	exchange->limits[exchange->count] = limit;
	exchange->properties[exchange->count++] =
		(struct slice_property){ property_names[limit], value };
}

static void start_exchange(struct slice_keeper *keeper, const struct work_steps *steps,
			   const struct exchange *draft)
{
	struct exchange *exchange = xcalloc(1, sizeof(*exchange));

	*exchange = *draft;
	exchange->slice = xstrdup(slice_name(keeper));
	exchange->wanted = keeper->wanted;
	work_start(keeper->agent, &keeper->work, steps, keeper, exchange);
}

static int set_values(void *data, struct error *error)
{
	const struct exchange *exchange = data;

	return host.systemd->set_properties(exchange->slice, exchange->properties, exchange->count,
					    error);
}

static void on_values_set(void *owner, void *data, int r, const struct error *error)
{
	const struct exchange *exchange = data;
	struct slice_keeper *keeper = owner;

	if (!went_well(keeper, r, error))
		return;
	for (size_t i = 0; i < exchange->count; i++) {
		const struct slice_property *property = &exchange->properties[i];
		enum slice_limit limit = exchange->limits[i];
		AUTO_FREE char *dir = journal_directory(keeper, limit);
		AUTO_FREE char *value = xasprintf("%" PRIu64, property->value);
		bool ours = exchange->wanted.of[limit] != NO_VALUE;

		event_record(keeper->agent,
			     (struct event){ "limit", group_of(keeper), false, property->name,
					     event_value(keeper->applied.of[limit]),
					     event_value(property->value) },
			     "%s of %s is %s %s", property->name, exchange->slice,
			     ours ? "set, by [users], to" : "put back to",
			     property->value == UINT64_MAX ? "none" : value);
		keeper->applied.of[limit] = exchange->wanted.of[limit];
		if (!ours)
			journal_forget(keeper->agent->journal, dir);
	}
}

static void change_values(struct slice_keeper *keeper)
{
	static const struct work_steps steps = { set_values, on_values_set, free_exchange };
	struct exchange exchange = {};

	for (enum slice_limit limit = 0; limit < SLICE_LIMITS; limit++) {
		const char *original = original_of(keeper, limit);
		uint64_t wanted = keeper->wanted.of[limit];

		if (original && wanted == NO_VALUE)
			exchange_add(&exchange, limit, strtoull(original, NULL, 10));
		else if (original && wanted != keeper->applied.of[limit])
			exchange_add(&exchange, limit,
				     limit == SLICE_QUOTA ? wanted * PERIODS_PER_SECOND : wanted);
	}
	if (exchange.count)
		start_exchange(keeper, &steps, &exchange);
}

static int get_originals(void *data, struct error *error)
{
	struct exchange *exchange = data;

	return host.systemd->get_properties(exchange->slice, exchange->properties, exchange->count,
					    error);
}

static void on_originals(void *owner, void *data, int r, const struct error *error)
{
	const struct exchange *exchange = data;
	struct slice_keeper *keeper = owner;
	struct error failure = *error;

	for (size_t i = 0; r == 0 && i < exchange->count; i++) {
		AUTO_FREE char *dir = journal_directory(keeper, exchange->limits[i]);
		AUTO_FREE char *value = xasprintf("%" PRIu64, exchange->properties[i].value);

		r = journal_remember_value(keeper->agent->journal, dir, JOURNAL_SLICE_VALUE, value,
					   &failure);
	}
	if (went_well(keeper, r, &failure))
		change_values(keeper);
}

/* Whether the kernel has another value than the one that we gave systemd. */
static bool was_overwritten(const struct slice_keeper *keeper, enum slice_limit limit)
{
	const uint64_t *applied = keeper->applied.of;
	const struct ceilings ceilings = { .memory_max = applied[SLICE_MEMORY],
					   .swap_max = applied[SLICE_SWAP] };
	AUTO_FREE char *pids = NULL;
	uint64_t found;

	switch (applied[limit] == NO_VALUE ? SLICE_LIMITS : limit) {
	case SLICE_MEMORY:
		return cgroup_check_ceiling(keeper->cgroup, ceilings, CEILING_MAX, &found) > 0;
	case SLICE_SWAP:
		return cgroup_check_ceiling(keeper->cgroup, ceilings, CEILING_SWAP, &found) > 0;
	case SLICE_QUOTA:
		return cgroup_read_quota(keeper->cgroup, &found) == 0 && found != applied[limit];
	case SLICE_TASKS:
		pids = cgroup_twin(keeper->cgroup, "pids");
		return attribute_read_u64(pids, "pids.max", &found) == 0 && found != applied[limit];
	default:
		return false;
	}
}

static void hold_back_ceiling(struct slice_keeper *keeper, uint64_t held_bytes)
{
	uint64_t *wanted = keeper->wanted.of;
	bool pending = wanted[SLICE_MEMORY] < keeper->applied.of[SLICE_MEMORY] &&
		held_bytes > wanted[SLICE_MEMORY];
	uint64_t present = NO_VALUE;

	/* The agent before us may have set it already. */
	if (pending && cgroup_read_ceiling(keeper->cgroup, CEILING_MAX, &present) == 0)
		pending = present > wanted[SLICE_MEMORY];
	if (pending && !keeper->memory_pending)
		event_record(keeper->agent,
			     (struct event){ .type = "limit_pending", .group = group_of(keeper) },
			     "%s holds %s, so its ceiling of %s is pending until it fits",
			     slice_name(keeper), format_size(held_bytes).text,
			     format_size(wanted[SLICE_MEMORY]).text);
	keeper->memory_pending = pending;
	if (pending)
		wanted[SLICE_MEMORY] = keeper->applied.of[SLICE_MEMORY] = present;
}

void slice_keep(struct slice_keeper *keeper, struct slice_limits wanted, uint64_t held_bytes)
{
	static const struct work_steps steps = { get_originals, on_originals, free_exchange };
	struct exchange unknown = {};

	if (!keeper->agent->journal || keeper->work || monotonic_ns() < keeper->retry_ns)
		return;
	keeper->wanted = wanted;
	for (enum slice_limit limit = 0; limit < SLICE_LIMITS; limit++) {
		if (wanted.of[limit] == NO_VALUE || !was_overwritten(keeper, limit))
			continue;
		event_record(keeper->agent,
			     (struct event){ .type = "repair", .group = group_of(keeper) },
			     "something else changed %s of %s", property_names[limit],
			     slice_name(keeper));
		keeper->applied.of[limit] = NO_VALUE;
	}
	hold_back_ceiling(keeper, held_bytes);
	for (enum slice_limit limit = 0; limit < SLICE_LIMITS; limit++)
		if (keeper->wanted.of[limit] != NO_VALUE && !original_of(keeper, limit))
			exchange_add(&unknown, limit, 0);
	if (unknown.count)
		start_exchange(keeper, &steps, &unknown);
	else
		change_values(keeper);
}
