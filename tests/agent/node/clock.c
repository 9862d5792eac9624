// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Simulated time, which stands still while anything can be done, and then jumps to the next timer.
 */

#include <math.h>
#include <poll.h>

#include "agent/node/parts.h"

#define TURNS_LIMIT 1000000

/* In the order in which they were set. The real loop sees each as set for never until it is due. */
static struct timer {
	sd_event_source *source;
	uint64_t when_ns;
} * timers;
static size_t timer_count, timer_capacity;

uint64_t sim_clock_ns(clockid_t clock)
{
	if (clock == CLOCK_PROCESS_CPUTIME_ID)
		return 0;
	return sim.now_ns + (clock == CLOCK_REALTIME ? sim.boot_time_ns : 0);
}

static void drop_timer(size_t index)
{
	sd_event_source_unref(timers[index].source);
	memmove(&timers[index], &timers[index + 1], (--timer_count - index) * sizeof(*timers));
}

void sim_set_timer(sd_event_source *timer, uint64_t when_ns)
{
	for (size_t i = 0; i < timer_count; i++)
		if (timers[i].source == timer)
			drop_timer(i);
	sd_event_source_set_time(timer, UINT64_MAX);
	sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
	if (timer_count == timer_capacity) {
		timer_capacity = 2 * timer_capacity + 16;
		timers = xreallocarray(timers, timer_capacity, sizeof(*timers));
	}
	timers[timer_count++] = (struct timer){ sd_event_source_ref(timer), when_ns };
}

void sim_drop_timers(void)
{
	while (timer_count)
		drop_timer(timer_count - 1);
}

/* NULL if none is set. One that the agent has let go of is disabled, and is dropped here. */
static struct timer *first_timer(void)
{
	while (timer_count) {
		struct timer *first = timers;

		for (size_t i = 1; i < timer_count; i++)
			if (timers[i].when_ns < first->when_ns)
				first = &timers[i];
		if (sd_event_source_get_enabled(first->source, NULL) > 0)
			return first;
		drop_timer(first - timers);
	}
	return NULL;
}

/* One at a time, so that their order does not depend on sd-event's. */
static bool fire_timer(void)
{
	struct timer *timer = first_timer();

	if (!timer || timer->when_ns > sim.now_ns)
		return false;
	sd_event_source_set_time(timer->source, 0);
	drop_timer(timer - timers);
	return true;
}

static bool run_kernel(void)
{
	return sim_deliver_signals() || sim_allocate() || sim_collect_scopes();
}

void sim_settle(void)
{
	for (unsigned turns = 0; turns < TURNS_LIMIT; turns++) {
		if (sim_agent_turn() || sim_run_threads(sim.now_ns) || fire_timer() ||
		    run_kernel() || sim_receive() || sim_run_commands() || sim_run_launchers() ||
		    sim_run_helpers())
			continue;
		return;
	}
	sim_fail("the agent never comes to rest");
}

static void jump_to(uint64_t when_ns)
{
	uint64_t ns = subtract_or_zero(when_ns, sim.now_ns);

	sim_cpu_time_passes(ns);
	sim_energy_passes(ns);
	sim_memory_passes(ns);
	sim.now_ns += ns;
	sim.elapsed_ns += ns;
}

void sim_advance(uint64_t until_ns)
{
	const struct timer *timer = first_timer();

	jump_to(MIN(MIN(until_ns, sim_next_thread_ns()), timer ? timer->when_ns : NO_VALUE));
	sim_settle();
}

void pass_seconds(double seconds)
{
	uint64_t until_ns = sim.now_ns + (uint64_t)llround(seconds * NS_PER_SEC);

	do
		sim_advance(until_ns);
	while (sim.now_ns < until_ns);
}

void step_clock(double seconds)
{
	sim_trace(">", "the clock is stepped by %g s", seconds);
	sim.boot_time_ns += llround(seconds * NS_PER_SEC);
}

static bool is_readable(int fd)
{
	return fd >= 0 && poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

/* While the event loop's thread waits, everything else goes on. A worker's wait takes no time. */
bool sim_wait(int fd, uint64_t timeout_ns)
{
	uint64_t until_ns = sim.now_ns + MIN(timeout_ns, 3600 * NS_PER_SEC);

	if (is_readable(fd))
		return true;
	if (timeout_ns == 0 || sim_on_thread())
		return false;
	sim_may_block("a wait");
	if (sim_agent_state == AGENT_DYING)
		return sim_run_threads(NO_VALUE) && is_readable(fd);
	for (;;) {
		while (sim_run_threads(sim.now_ns) || run_kernel() || sim_run_helpers())
			continue;
		if (is_readable(fd) || sim.now_ns >= until_ns)
			return is_readable(fd);
		jump_to(MIN(until_ns, sim_next_thread_ns()));
	}
}
