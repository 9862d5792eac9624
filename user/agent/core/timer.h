/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A timer fires once each time that it is set, to within a millisecond. */

#include "agent/core/state.h"
#include "base/clock.h"

typedef void timer_handler(struct agent *agent, void *owner);

struct timer *timer_new(struct agent *agent, timer_handler *handler, void *owner);

/* Also from its own handler. Returns NULL. */
struct timer *timer_free(struct timer *timer);

/* At a monotonic time; 0 is at once, and NO_VALUE never. */
void timer_set(struct timer *timer, uint64_t when_ns);

/* What it is set to; NO_VALUE once it has fired. */
uint64_t timer_due_ns(const struct timer *timer);
