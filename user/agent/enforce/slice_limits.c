// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/enforce/slice_limits.h"

#include "agent/enforce/enforce.h"
#include "apply/cgroup_limit.h"
#include "apply/cgroup_tree.h"
#include "apply/systemd.h"
#include "base/file.h"

#define RETRY_INTERVAL_NS (5 * NS_PER_SEC)

_Static_assert(LIMIT_COUNT <= SLICE_PROPERTIES_LIMIT, "one call must hold every limit");

static char *journal_directory(const struct slice *slice, enum limit limit)
{
	return xasprintf("%s/%s/%s",
			 limit < CEILING_COUNT ? JOURNAL_SLICE_CEILINGS : JOURNAL_SLICES,
			 slice->group.name, limit_kinds[limit].property);
}

static const char *original_of(const struct agent *agent, const struct slice *slice,
			       enum limit limit)
{
	AUTO_FREE char *dir = NULL;

	if (!limit_kinds[limit].property)
		return NULL;
	dir = journal_directory(slice, limit);
	return journal_original(agent->journal, dir, JOURNAL_SLICE_VALUE);
}

void slice_init(struct slice *slice, const char *cgroup)
{
	*slice = (struct slice){ .growth_stop_bytes = NO_VALUE };
	group_init(&slice->group, NULL, WHOLE_JOB);
	slice->group.cgroup = xstrdup(cgroup);
	slice->group.name = xstrdup(basename(cgroup));
}

void slice_clear(struct slice *slice)
{
	host.systemd->abandon(&slice->call);
	group_clear(&slice->group);
}

bool slice_is_changed(const struct agent *agent, const struct slice *slice)
{
	for (enum limit limit = 0; agent->journal && limit < LIMIT_COUNT; limit++)
		if (original_of(agent, slice, limit))
			return true;
	return slice->call != NULL;
}

bool slice_is_steady(const struct slice *slice)
{
	return !slice->call && !slice->group.limits.failing;
}

char *slice_describe_pending(const struct slice *slice)
{
	const struct limits *limits = &slice->group.limits;
	AUTO_FREE char *outcome = NULL;

	if (!limits->pending)
		return NULL;
	outcome = slice->growth_stop_bytes == NO_VALUE ?
		xstrdup("cgroup v1 cannot stop growth, so it is pending") :
		xasprintf("held at %s",
			  format_size(MIN(slice->growth_stop_bytes, slice->sent.of[LIMIT_MEMORY]))
				  .text);
	return xasprintf("using %s, which does not fit the new %s limit; %s until usage drops",
			 format_size(slice->held_bytes).text,
			 format_size(limits->given.of[LIMIT_MEMORY]).text, outcome);
}

struct group *slice_subject(const struct agent *agent, const struct slice *slice)
{
	struct job *job = job_find_id(agent->jobs, slice->job);

	return job ? &job->group : NULL;
}

static bool went_well(struct agent *agent, struct slice *slice, int r, const struct error *error)
{
	slice->group.limits.failing = r != 0;
	if (r == 0) {
		agent_clear_warning(agent, "slices");
		return true;
	}
	agent_warn(agent, "slices", "a user's limits are NOT ENFORCED: %s", error->text);
	slice->group.limits.retry_ns = monotonic_ns() + RETRY_INTERVAL_NS;
	return false;
}

static enum limit limit_of(const struct slice_property *property)
{
	enum limit limit = 0;

	while (limit + 1 < LIMIT_COUNT && !streq(limit_kinds[limit].property, property->name))
		limit++;
	return limit;
}

static void add_property(struct systemd_request *request, enum limit limit, uint64_t value)
{
	request->properties[request->count++] =
		(struct slice_property){ limit_kinds[limit].property, value };
}

static void call(struct agent *agent, struct slice *slice, struct systemd_request *request,
		 systemd_done *done)
{
	snprintf(request->unit, sizeof(request->unit), "%s", slice->group.name);
	host.systemd->call(agent->systemd, &slice->call, request, done, slice);
}

static void on_values_set(void *context, void *owner, const struct systemd_request *request, int r,
			  const struct error *error)
{
	struct agent *agent = context;
	struct slice *slice = owner;
	uint64_t *written = slice->group.limits.written.of;

	if (!went_well(agent, slice, r, error))
		return;
	for (size_t i = 0; i < request->count; i++) {
		const struct slice_property *property = &request->properties[i];
		enum limit limit = limit_of(property);
		AUTO_FREE char *dir = journal_directory(slice, limit);
		AUTO_FREE char *value = xasprintf("%" PRIu64, property->value);
		bool ours = slice->sent.of[limit] != NO_VALUE;

		event_record(agent,
			     (struct event){ "limit", slice_subject(agent, slice), false,
					     property->name, event_value(written[limit]),
					     event_value(property->value) },
			     "%s of %s is %s %s", property->name, request->unit,
			     ours ? "set, by [users], to" : "put back to",
			     property->value == UINT64_MAX ? "none" : value);
		written[limit] = slice->sent.of[limit];
		if (!ours)
			journal_forget(agent->journal, dir);
	}
	if (slice->on_written)
		slice->on_written(agent, slice);
}

static void set_values(struct agent *agent, struct slice *slice)
{
	struct systemd_request request = { .kind = SYSTEMD_SET_PROPERTIES };

	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
		const char *original = original_of(agent, slice, limit);
		uint64_t wanted = slice->sent.of[limit];

		if (original && wanted == NO_VALUE)
			add_property(&request, limit, strtoull(original, NULL, 10));
		else if (original && wanted != slice->group.limits.written.of[limit])
			add_property(&request, limit, wanted * limit_kinds[limit].property_scale);
	}
	if (request.count)
		call(agent, slice, &request, on_values_set);
	else
		slice->group.limits.failing = false;
}

static void on_originals(void *context, void *owner, const struct systemd_request *request, int r,
			 const struct error *error)
{
	struct agent *agent = context;
	struct slice *slice = owner;
	struct error failure = *error;

	for (size_t i = 0; r == 0 && i < request->count; i++) {
		AUTO_FREE char *dir = journal_directory(slice, limit_of(&request->properties[i]));
		AUTO_FREE char *value = xasprintf("%" PRIu64, request->properties[i].value);

		r = journal_remember_value(agent->journal, dir, JOURNAL_SLICE_VALUE, value,
					   &failure);
	}
	if (went_well(agent, slice, r, &failure))
		set_values(agent, slice);
}

/* What comes back from swap cannot leave again while the slice is over its swap ceiling. */
static uint64_t read_excess_swap_bytes(const struct slice *slice, const char *stat)
{
	uint64_t swap_bytes = 0, also_resident_bytes = 0;

	attribute_read_u64(slice->group.cgroup, "memory.swap.current", &swap_bytes);
	text_field(stat ?: "", "swapcached", &also_resident_bytes);
	return subtract_or_zero(subtract_or_zero(swap_bytes, also_resident_bytes),
				slice->sent.of[LIMIT_SWAP]);
}

/* The kernel's count also has the tmpfs files of users who have gone, and its own memory. */
static uint64_t read_held_bytes(const struct slice *slice)
{
	const struct group *group = &slice->group;
	static const char *const users[] = { "anon", "shmem", "total_rss", "total_shmem" };
	static const char *const kernels[] = { "kernel_stack", "pagetables", "percpu", "sock",
					       "slab_unreclaimable" };
	AUTO_FREE char *stat = NULL;
	uint64_t held = 0, bytes;

	attribute_read(group->cgroup, "memory.stat", &stat);
	/* v1 has the last two, and a `shmem` of its own without the cgroups inside. */
	for (size_t i = cgroups_are_v1() ? 2 : 0; stat && i < ARRAY_SIZE(users); i++)
		held += text_field(stat, users[i], &bytes) == 0 ? bytes : 0;
	held = MAX(held, group->usage.anon_bytes);
	for (size_t i = 0; stat && i < ARRAY_SIZE(kernels); i++)
		held += text_field(stat, kernels[i], &bytes) == 0 ? bytes : 0;
	return held + read_excess_swap_bytes(slice, stat);
}

/* The last agent's value goes on, and an administrator's lower one is never raised. */
static void stop_growth(struct agent *agent, struct slice *slice)
{
	const char *original = original_of(agent, slice, LIMIT_HIGH);
	uint64_t present = NO_VALUE, bytes = slice->growth_stop_bytes;

	if (bytes == NO_VALUE || !original)
		cgroup_read_limit(slice->group.cgroup, LIMIT_HIGH, &present);
	bytes = growth_stop_bytes(slice->sent.of[LIMIT_MEMORY], slice->held_bytes,
				  MIN(bytes, present));
	slice->sent.of[LIMIT_HIGH] = slice->growth_stop_bytes =
		MIN(bytes, original ? strtoull(original, NULL, 10) : present);
}

static bool would_kill(struct slice *slice, uint64_t *ret_present)
{
	const struct group *group = &slice->group;
	uint64_t wanted = slice->sent.of[LIMIT_MEMORY];

	if (wanted >= group->limits.written.of[LIMIT_MEMORY])
		return false;
	/* The agent before us may have set it already. */
	cgroup_read_limit(group->cgroup, LIMIT_MEMORY, ret_present);
	slice->held_bytes = read_held_bytes(slice);
	return *ret_present > wanted && !ceiling_fits(wanted, slice->held_bytes);
}

/* A ceiling that does not fit waits, and meanwhile memory.high keeps the slice from growing. */
static void hold_back_ceiling(struct agent *agent, struct slice *slice)
{
	struct limits *limits = &slice->group.limits;
	bool was_pending = limits->pending;
	AUTO_FREE char *text = NULL;
	uint64_t present = NO_VALUE;

	limits->pending = would_kill(slice, &present);
	if (!limits->pending) {
		slice->growth_stop_bytes = NO_VALUE;
		return;
	}
	if (!cgroups_are_v1())
		stop_growth(agent, slice);
	slice->sent.of[LIMIT_MEMORY] = limits->written.of[LIMIT_MEMORY] = present;
	if (was_pending)
		return;
	text = slice_describe_pending(slice);
	event_record(
		agent,
		(struct event){ .type = "limit_pending", .group = slice_subject(agent, slice) },
		"%s is %s", slice->group.name, text);
}

void slice_limits_write(struct agent *agent, struct slice *slice)
{
	struct systemd_request unknown = { .kind = SYSTEMD_GET_PROPERTIES };

	slice->sent = group_limits(&slice->group);
	hold_back_ceiling(agent, slice);
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		if (slice->sent.of[limit] != NO_VALUE && !original_of(agent, slice, limit))
			add_property(&unknown, limit, 0);
	if (unknown.count)
		call(agent, slice, &unknown, on_originals);
	else
		set_values(agent, slice);
}
