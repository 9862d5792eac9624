// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/control/arrays.h"

#include "agent/jobs/submission.h"

static struct submission *array_offering(const struct round *round, size_t index)
{
	const struct step *step = index < round->node.job_count ? round->steps[index] : NULL;

	return step && step->group.step == 0 && job_is_offer(step->group.job) ?
		step->group.job->batch.submission :
		NULL;
}

static bool is_served(const struct order *order)
{
	return order->kind == ORDER_START || order->wait == WAIT_VICTIMS ||
		order->wait == WAIT_MIN_RUN;
}

bool arrays_want_offers(const struct round *round)
{
	bool any = false;

	/* The first pass counts each array's offers, and the second drops those with one unserved.
	 */
	for (size_t i = 0; i < round->node.job_count; i++) {
		struct submission *array = array_offering(round, i);

		if (array && array->can_offer_more)
			array->wanted_offers += 2;
	}
	for (size_t i = 0; i < round->node.job_count; i++) {
		struct submission *array = array_offering(round, i);

		if (array && !is_served(&round->node.jobs[i].order))
			array->wanted_offers = 0;
	}
	for (size_t i = 0; i < round->node.job_count; i++)
		any |= array_offering(round, i) && array_offering(round, i)->wanted_offers;
	return any;
}
