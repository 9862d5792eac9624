// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* When to search for ties, and among which steps. */

#include "agent/core/work.h"
#include "agent/sample/tie_search.h"

#define SHORTEST_INTERVAL_NS NS_PER_SEC
#define LONGEST_INTERVAL_NS (15 * NS_PER_SEC)
#define STEPS_LIMIT 512 /* of those that run, and of those that are stuck */

/* Searches are frequent just after a change, and twice as far apart each time from then on. */
static bool is_due(const struct agent *agent, const struct ties *ties, uint64_t now, bool *ret_any)
{
	uint64_t changed_ns = 0, first_stuck_ns = NO_VALUE;
	bool any_runs = false;

	*ret_any = false;
	for_each_busy_job(job, agent)
		for_each_step(step, job)
			*ret_any |= step_is_stuck(step);
	if (!*ret_any)
		return false;
	for_each_job(job, agent) {
		for_each_step(step, job) {
			bool stuck = step_is_stuck(step);

			if (!stuck && !group_is_live(&step->group))
				continue;
			changed_ns = MAX(changed_ns, step->schedule.since_ns);
			any_runs |= !stuck;
			if (stuck)
				first_stuck_ns = MIN(first_stuck_ns, step->schedule.since_ns);
		}
	}
	*ret_any = any_runs && first_stuck_ns != NO_VALUE;
	return *ret_any && now >= first_stuck_ns + SHORTEST_INTERVAL_NS &&
		now >= ties->searched_ns +
			CLAMP(subtract_or_zero(ties->searched_ns, changed_ns), SHORTEST_INTERVAL_NS,
			      LONGEST_INTERVAL_NS);
}

static struct tie_search *list_steps(const struct agent *agent)
{
	struct tie_search *search = xcalloc(1, sizeof(*search));
	size_t counts[2] = { 0 };

	for_each_job(job, agent) {
		for_each_step(step, job) {
			const char *cgroup = step->group.cgroup;
			bool stuck = step_is_stuck(step);

			if ((stuck || group_is_live(&step->group)) && counts[stuck]++ < STEPS_LIMIT)
				ARRAY_APPEND(
					search->steps, search->step_count,
					(struct searched_step){ { job->id, step->group.step },
								stuck,
								cgroup ? xstrdup(cgroup) : NULL,
								(pid_t)step->leader.pid,
								(pid_t)step->client.pid });
		}
	}
	return search;
}

static int run_search(void *search, struct error *error)
{
	search_pipes(search);
	search_locks(search);
	return 0;
}

static bool was_told(const struct ties *ties, const struct tie *tie)
{
	for (const struct tie *old = ties->list; old < ties->list + ties->count; old++)
		if (old->kind == tie->kind && same_sched_id(old->running, tie->running) &&
		    same_sched_id(old->stuck, tie->stuck))
			return old->told;
	return false;
}

static void take_ties(struct agent *agent, void *owner, void *data, int r,
		      const struct error *error)
{
	struct tie_search *search = data;
	struct ties *ties = owner;

	for (size_t i = 0; ties->list && i < search->tie_count; i++)
		search->ties[i].told = was_told(ties, &search->ties[i]);
	REPLACE_PTR(ties->list, TAKE_PTR(search->ties));
	ties->count = search->tie_count;
	if (ties->count > 0)
		ties->found(agent);
}

static void free_search(void *data)
{
	struct tie_search *search = data;

	for (size_t i = 0; i < search->step_count; i++)
		free(search->steps[i].cgroup);
	free(search->steps);
	free(search->ties);
	free(search);
}

void sample_ties(struct agent *agent, struct ties *ties)
{
	static const struct work_steps steps = { LANE_OTHER, run_search, take_ties, free_search };
	uint64_t now = monotonic_ns();
	bool any;

	if (ties->search)
		return;
	if (is_due(agent, ties, now, &any)) {
		ties->searched_ns = now;
		work_start(agent, &ties->search, &steps, ties, list_steps(agent));
	} else if (!any) {
		ties_free(ties);
	}
}

void ties_free(struct ties *ties)
{
	work_abandon(&ties->search);
	free(TAKE_PTR(ties->list));
	ties->count = 0;
}
