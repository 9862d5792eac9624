// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/sample/exempt_programs.h"

#include "agent/core/timer.h"
#include "agent/core/work.h"
#include "apply/cgroup_tree.h"
#include "measure/program_time.h"

#define TOPIC "ExemptPrograms"
#define SEARCH_INTERVAL_NS (60 * NS_PER_SEC) /* an upgrade replaces the files */

/* A search that is stuck on a file server may outlast the settings that it was for. */
struct exempt_programs {
	unsigned references;
	char *list;
	bool is_v1;
	struct program_time *counter; /* a worker's own, until `counting` */
	bool counting;
	struct timer *timer;
	struct work *search;
};

static void release(void *data)
{
	struct exempt_programs *programs = data;

	if (--programs->references > 0)
		return;
	host.program_time->close(programs->counter);
	free(programs->list);
	free(programs);
}

/* Returns 1 if it counts, though not all that the list names. */
static int search(void *data, struct error *error)
{
	struct exempt_programs *programs = data;
	AUTO_PATH_LIST struct path_list files = {};
	bool is_partial = program_files_find(programs->list, &files, error) < 0;
	int r = programs->counter ?
		0 :
		host.program_time->open(programs->is_v1, &programs->counter, error);

	return r ?: host.program_time->choose(programs->counter, &files, error) ?: is_partial;
}

static void on_searched(struct agent *agent, void *owner, void *data, int r,
			const struct error *error)
{
	struct exempt_programs *programs = data;

	programs->counting = r >= 0;
	if (r < 0)
		agent_warn(agent, TOPIC, "nobody gets a new penalty, since " TOPIC " fails: %s",
			   error->text);
	else if (r > 0)
		agent_warn(agent, TOPIC, TOPIC ": %s", error->text);
	else
		agent_clear_warning(agent, TOPIC);
	timer_set(programs->timer, monotonic_ns() + SEARCH_INTERVAL_NS);
}

static void on_due(struct agent *agent, void *owner)
{
	static const struct work_steps steps = { LANE_SETTINGS, search, on_searched, release };
	struct exempt_programs *programs = owner;

	if (programs->search)
		return;
	programs->references++;
	work_start(agent, &programs->search, &steps, NULL, programs);
}

void exempt_programs_close(struct exempt_programs **slot)
{
	struct exempt_programs *programs = TAKE_PTR(*slot);

	if (!programs)
		return;
	work_abandon(&programs->search);
	timer_free(programs->timer);
	release(programs);
}

void exempt_programs_reload(struct agent *agent, struct exempt_programs **slot)
{
	const struct user_rules *rules = &agent->settings->users;
	const char *list = rules->fair_use.penalties.count ? rules->exempt_programs ?: "" : "";

	if (*slot && !streq((*slot)->list, list)) {
		exempt_programs_close(slot);
		agent_clear_warning(agent, TOPIC);
	}
	if (!*list)
		return;
	if (!*slot) {
		*slot = xcalloc(1, sizeof(**slot));
		**slot = (struct exempt_programs){ 1, xstrdup(list), cgroups_are_v1(),
						   .timer = timer_new(agent, on_due, *slot) };
	}
	timer_set((*slot)->timer, 0);
}

uint64_t exempt_programs_read_ns(const struct exempt_programs *programs, uint64_t slice)
{
	if (!programs)
		return 0;
	return programs->counting ? host.program_time->read_ns(programs->counter, slice) : NO_VALUE;
}
