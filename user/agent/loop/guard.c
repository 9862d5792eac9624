// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * When the guard looks. Unless it enforces, only a PSI trigger wakes it, or where PSI is off the
 * tick. If it does, it must be there before the stall, and so looks more often as memory runs low.
 */

#include "agent/core/work.h"
#include "agent/loop/guard_parts.h"
#include "agent/sample/pressure.h"
#include "base/host_pressure.h"

/* A tenth of the shortest window that the kernel allows. */
#define TRIGGER_WINDOW_NS (500 * NS_PER_MS)
#define TRIGGER_STALL_NS (50 * NS_PER_MS)

#define ALERT_NS (5 * NS_PER_SEC) /* after a trigger */
#define BUSY_LOOK_NS (250 * NS_PER_MS)
#define SEARCH_PAUSE_NS (500 * NS_PER_MS)
#define UNEXPLAINED_NS (10 * NS_PER_SEC)
#define REMEMBERED_NS (1800 * NS_PER_SEC)

static bool is_engaged(const struct guard *guard)
{
	for (size_t i = 0; i < CULPRITS_LIMIT; i++)
		if (guard->culprits[i] &&
		    (guard->culprits[i]->state.stage != STAGE_FREE ||
		     guard->culprits[i]->has_cgroup))
			return true;
	return false;
}

static void read_processes(struct agent *agent)
{
	struct guard *guard = agent->guard;
	const struct trouble *trouble = &guard->trouble;
	uint64_t available_bytes = trouble->last.available_bytes;
	uint64_t age_ns = trouble->last.now_ns - guard->processes.read_ns;

	if ((trouble->level == MEMORY_AMPLE && !is_engaged(guard)) || age_ns > 2 * ALERT_NS) {
		free(guard->processes.list);
		guard->processes = (struct process_table){};
	}
	if (trouble->level == MEMORY_AMPLE && !is_engaged(guard))
		return;
	if (!guard->processes_stale && age_ns < NS_PER_SEC && trouble->level != MEMORY_TROUBLE &&
	    available_bytes + trouble->reserve_bytes / 8 > guard->available_then_bytes)
		return;
	sample_process_sizes(agent, trouble, &guard->processes);
	guard->processes.read_ns = MIN(guard->processes.read_ns, trouble->last.now_ns);
	guard->available_then_bytes = available_bytes;
	guard->processes_stale = false;
	for_each_culprit(culprit, guard)
		culprit_find_processes(agent, culprit);
}

static void note_action(struct guard *guard, struct guard_outlook *outlook)
{
	outlook->acted_ns = guard->acted_ns = guard->trouble.last.now_ns;
	process_table_forget_growth(&guard->processes);
	guard->processes_stale = true;
}

/* Returns whether some of it is on its way to swap. */
static bool follow_culprit(struct agent *agent, struct guard_outlook *outlook,
			   struct culprit *culprit)
{
	struct guard_order order = culprit_next(outlook, &culprit->state);
	uint64_t now = outlook->trouble->last.now_ns;

	if (culprit->state.stage == STAGE_FREE) {
		if (culprit->has_cgroup && !culprit->work && now >= culprit->retry_ns)
			tree_release(agent, culprit);
		return false;
	}
	culprit->blamed_ns = now;
	if (!guard_enforces(agent) && !culprit->state.busy)
		order = (struct guard_order){ GUARD_RELEASE, 0 };
	guard_carry_out(agent, outlook, culprit, order, NULL);
	if (order.kind == GUARD_FREEZE || order.kind == GUARD_KILL)
		note_action(agent->guard, outlook);
	return culprit->state.stage == STAGE_FROZEN &&
		(order.kind == GUARD_PAGE_OUT || culprit->state.busy);
}

static void take_on(struct agent *agent, struct guard_outlook *outlook, struct culprit *culprit,
		    const struct suspect *suspect)
{
	bool in_trouble = outlook->trouble->level == MEMORY_TROUBLE;
	struct culprit_state *target = &culprit->state;
	struct guard_order order;

	if (culprit->objection || !guard_enforces(agent)) {
		if (in_trouble)
			guard_name_culprit(agent, outlook, culprit);
		return;
	}
	if (culprit->work || outlook->trouble->last.now_ns < culprit->retry_ns)
		return;
	/* More of the same, such as the next compilers of a build. */
	if (target->stage != STAGE_FREE && !culprit->job) {
		tree_confine(agent, culprit, suspect);
		note_action(agent->guard, outlook);
	}
	if (target->stage != STAGE_FREE || culprit->has_cgroup)
		return;
	order = culprit_first(outlook, &target);
	guard_carry_out(agent, outlook, culprit_of(target), order, suspect);
	if (order.kind != GUARD_WARN)
		note_action(agent->guard, outlook);
}

static void seek_culprit(struct agent *agent, struct guard_outlook *outlook)
{
	struct guard *guard = agent->guard;
	const struct trouble *trouble = &guard->trouble;
	CLEANUP(suspects_free) struct suspects suspects = {};
	uint64_t now = trouble->last.now_ns;
	const struct suspect *suspect;
	struct culprit *culprit;
	bool or_by_size;

	if (!culprit_is_wanted(outlook, &or_by_size) ||
	    (trouble->level <= guard->searched_level && now < guard->searched_ns + SEARCH_PAUSE_NS))
		return;
	if (or_by_size || growth_is_notable(&guard->processes, trouble->reserve_bytes)) {
		guard->searched_ns = now;
		guard->searched_level = trouble->level;
		sample_process_relations(&guard->processes);
		suspects = suspects_find(&guard->processes);
	}
	for (size_t i = 0; i < suspects.count; i++)
		suspect_describe(agent, &suspects.list[i]);
	suspect = suspects_choose(&suspects, trouble, or_by_size);
	culprit = suspect ? culprit_for(agent, suspect) : NULL;
	if (culprit)
		take_on(agent, outlook, culprit, suspect);
	else if (trouble->trouble_since_ns && now >= trouble->trouble_since_ns + UNEXPLAINED_NS &&
		 !is_engaged(guard))
		guard_report_no_culprit(agent);
}

static void decide(struct agent *agent)
{
	const struct guard_settings *settings = &agent->settings->guard;
	struct culprit_state *states[CULPRITS_LIMIT];
	struct guard *guard = agent->guard;
	struct guard_outlook outlook = { { settings->resume_after_ns, settings->kill_after_ns },
					 &guard->trouble,
					 states,
					 0,
					 guard->acted_ns };
	bool paging_out = false;

	for_each_culprit(culprit, guard) {
		culprit_sample(agent, culprit);
		if (culprit->state.stage != STAGE_FREE)
			states[outlook.count++] = &culprit->state;
		else if (!culprit->has_cgroup &&
			 guard->trouble.last.now_ns > culprit->blamed_ns + REMEMBERED_NS)
			culprit_free(guard, culprit);
	}
	for_each_culprit(culprit, guard)
		paging_out |= follow_culprit(agent, &outlook, culprit);
	/* What the kernel swaps out by itself is a sign of shortage, and so does not count. */
	if (paging_out)
		paged_out_expect(&guard->paged_out);
	else
		swap_limits_put_back(agent);
	/* One that was let go just now may lose its slot to a new one. */
	for (size_t i = outlook.count; i-- > 0;)
		if (states[i]->stage == STAGE_FREE)
			states[i] = states[--outlook.count];
	seek_culprit(agent, &outlook);
}

static uint64_t next_look_ns(const struct agent *agent)
{
	const struct guard *guard = agent->guard;
	const struct trouble *trouble = &guard->trouble;
	uint64_t now = monotonic_ns(), pause_ns = time_to_next_look_ns(trouble);

	if (is_engaged(guard) || guard->raised_swap_limits.count)
		return now + MIN(pause_ns, BUSY_LOOK_NS);
	if (guard_enforces(agent))
		return now + pause_ns;
	if (trouble->level != MEMORY_AMPLE &&
	    now < MAX(guard->triggered_ns, guard->trigger ? 0 : trouble->reclaimed_ns) + ALERT_NS)
		return now + BUSY_LOOK_NS;
	return NO_VALUE;
}

static void look(struct agent *agent, void *unused)
{
	struct guard *guard = agent->guard;
	struct pressure_reading reading = sample_pressure(agent, &guard->paged_out);

	trouble_update(
		&guard->trouble, &reading,
		guard_reserve_bytes(agent->settings->guard.reserve_bytes, reading.total_bytes));
	read_processes(agent);
	decide(agent);
	timer_set(guard->timer, earlier(timer_due_ns(guard->timer), next_look_ns(agent)));
}

static int on_trigger(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct agent *agent = context;

	agent->guard->triggered_ns = monotonic_ns();
	timer_set(agent->guard->timer, 0);
	return 0;
}

static void open_trigger(struct agent *agent)
{
	AUTO_CLOSE int fd = host.pressure->open_trigger(TRIGGER_STALL_NS, TRIGGER_WINDOW_NS);
	struct guard *guard = agent->guard;

	if (fd >= 0 &&
	    sd_event_add_io(agent->loop, &guard->trigger, fd, EPOLLPRI, on_trigger, agent) >= 0)
		sd_event_source_set_io_fd_own(guard->trigger, take_fd(&fd) >= 0);
}

void guard_open(struct agent *agent)
{
	struct guard *guard = agent->guard = xcalloc(1, sizeof(*guard));

	guard->timer = timer_new(agent, look, NULL);
	open_trigger(agent);
	if (!agent->journal)
		return;
	swap_limits_recover(agent);
	culprits_adopt(agent);
	if (is_engaged(guard))
		paged_out_expect(&guard->paged_out);
}

void guard_close(struct agent *agent)
{
	AUTO_FREE struct guard *guard = TAKE_PTR(agent->guard);

	if (!guard)
		return;
	for_each_culprit(culprit, guard)
		culprit_free(guard, culprit);
	work_abandon(&guard->locking);
	sd_event_source_disable_unref(guard->trigger);
	timer_free(guard->timer);
	path_list_free(&guard->raised_swap_limits);
	free(guard->processes.list);
}

void guard_reload(struct agent *agent)
{
	if (guard_enforces(agent) || is_engaged(agent->guard))
		timer_set(agent->guard->timer, 0);
}

static int run_lock(void *unused, struct error *error)
{
	return host.pressure->lock_memory();
}

static void on_locked(struct agent *agent, void *owner, void *data, int r,
		      const struct error *error)
{
	if (r < 0)
		agent_warn(agent, "guard",
			   "the guard is not locked in memory (%s), so it may be slow when it is "
			   "needed; give the agent CAP_IPC_LOCK",
			   strerror(-r));
}

void guard_tick(struct agent *agent)
{
	static const struct work_steps steps = { LANE_GUARD, run_lock, on_locked, free };
	struct guard *guard = agent->guard;

	/* The agent locks only the pages that it has used, and has not yet used the guard's. */
	if (guard_enforces(agent) && !guard->locked) {
		guard->locked = true;
		work_start(agent, &guard->locking, &steps, NULL, NULL);
	}
	if (!guard->trigger && timer_due_ns(guard->timer) == NO_VALUE &&
	    monotonic_ns() >= guard->trouble.last.now_ns + time_to_low_ns(&guard->trouble))
		look(agent, NULL);
}
