// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/core/timer.h"

#include "base/host_loop.h"

struct timer {
	sd_event_source *source; /* NULL once it is turned off, which most timers mostly are */
	uint64_t due_ns;
	timer_handler *handler;
	struct agent *agent;
	void *owner;
};

static int on_due(sd_event_source *source, uint64_t usec, void *context)
{
	struct timer *timer = context;

	timer->due_ns = NO_VALUE;
	timer->handler(timer->agent, timer->owner);
	return 0;
}

struct timer *timer_new(struct agent *agent, timer_handler *handler, void *owner)
{
	struct timer *timer = xmalloc(sizeof(*timer));

	*timer = (struct timer){ NULL, NO_VALUE, handler, agent, owner };
	return timer;
}

struct timer *timer_free(struct timer *timer)
{
	if (timer)
		sd_event_source_disable_unref(timer->source);
	free(timer);
	return NULL;
}

void timer_set(struct timer *timer, uint64_t when_ns)
{
	timer->due_ns = when_ns;
	/* The agent's stop comes after the loop's end, when nothing can fire. */
	if (when_ns == NO_VALUE || sd_event_get_state(timer->agent->loop) == SD_EVENT_FINISHED) {
		timer->source = sd_event_source_disable_unref(timer->source);
		return;
	}
	/* All timers share one descriptor, so this can only be a lack of memory. */
	if (!timer->source &&
	    sd_event_add_time(timer->agent->loop, &timer->source, CLOCK_MONOTONIC, UINT64_MAX,
			      NS_PER_MS / NS_PER_US, on_due, timer) < 0)
		abort();
	host.loop->set_timer(timer->source, when_ns);
}

uint64_t timer_due_ns(const struct timer *timer)
{
	return timer->due_ns;
}
