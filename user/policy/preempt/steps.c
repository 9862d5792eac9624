// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Steps live inside what their job asked for, so together they hold that and no more. */

#include "policy/preempt/live.h"

/* A new step needs no admission, and a preempted one wants back what it had. */
static int64_t wanted_by(const struct sched_job *step, int resource)
{
	if (step->phase == PHASE_WAITING)
		return 0;
	if (step->asked.of[resource] > 0)
		return step->asked.of[resource];
	if (step->phase == PHASE_FREEZING || step->phase == PHASE_FROZEN)
		return step->notes.due.of[resource];
	return step->measured.of[resource];
}

/* The command has what it uses and what is left over; the others are scaled down to fit. */
void divide_request(struct sched_job *steps, size_t count, int resource, int64_t whole)
{
	int64_t room = MAX(whole - steps[0].measured.of[resource], 0), wanted = 0, rest = whole;

	for (size_t i = 1; i < count; i++)
		wanted += wanted_by(&steps[i], resource);
	for (size_t i = 1; i < count; i++) {
		int64_t part = wanted_by(&steps[i], resource);

		/* Never to nothing, which would mean that it is sized by measurement. */
		if (part > 0 && wanted > room)
			part = MAX((int64_t)((double)part * (double)room / (double)wanted), 1);
		steps[i].asked.of[resource] = part;
		rest -= part;
	}
	steps[0].asked.of[resource] = MAX(rest, 0);
}
