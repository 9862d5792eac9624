// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Who the guard's culprits are, and what may be done to each. */

#include "agent/core/work.h"
#include "agent/loop/guard_parts.h"
#include "agent/sample/pressure.h"
#include "apply/cgroup.h"
#include "base/text.h"

#define NOBODY 65534
#define COUNTING_NS (400 * NS_PER_MS)
#define FEW_PAGES 64 /* reclaimed in that time */
#define FEW_FAULTS 40
#define SIGNAL_LOOKS_LIMIT 16 /* processes of a tree; a terminal signals them all */

static struct culprit *culprit_new(struct guard *guard, size_t slot)
{
	struct culprit *culprit = guard->culprits[slot] = xcalloc(1, sizeof(*culprit));

	culprit->slot = slot;
	return culprit;
}

void culprit_free(struct guard *guard, struct culprit *culprit)
{
	guard->culprits[culprit->slot] = NULL;
	work_abandon(&culprit->work);
	process_tree_clear(&culprit->tree);
	free(culprit->pids);
	free(culprit->waiters);
	free(culprit);
}

/* In an empty slot, or in place of the one that has been let alone for longest. */
static struct culprit *culprit_add(struct guard *guard)
{
	struct culprit *oldest = NULL;
	size_t slot;

	for (slot = 0; slot < CULPRITS_LIMIT; slot++) {
		struct culprit *each = guard->culprits[slot];

		if (!each)
			return culprit_new(guard, slot);
		if (each->state.stage == STAGE_FREE && !each->has_cgroup && !each->work &&
		    (!oldest || each->blamed_ns < oldest->blamed_ns))
			oldest = each;
	}
	if (!oldest)
		return NULL;
	slot = oldest->slot;
	culprit_free(guard, oldest);
	return culprit_new(guard, slot);
}

struct job *culprit_job(struct agent *agent, const struct culprit *culprit)
{
	struct job *job = culprit->job ? job_find_id(agent->jobs, culprit->job) : NULL;

	return job && group_is_live(&job->group) ? job : NULL;
}

static void describe_job(struct agent *agent, struct culprit *culprit, const struct job *job)
{
	culprit->job = job->id;
	culprit->tree.uid = job->uid;
	REPLACE_PTR(culprit->tree.name, xstrdup(group_label(&job->group).text));
	culprit->state.priority = job->priority;
	culprit->state.can_be_killed = job_permits(job, CONTROL_END);
	culprit->objection = job_permits(job, CONTROL_SUSPEND)	    ? NULL :
		job->source->objection(agent, job, CONTROL_SUSPEND) ?:
								      "may not be suspended";
}

static void adopt_tree(struct culprit *culprit, struct process_tree tree)
{
	struct culprit_state *state = &culprit->state;

	culprit->tree = tree;
	culprit->has_cgroup = state->can_be_killed = true;
	state->can_be_held =
		attribute_read_u64(tree.cgroup, "memory.high", &state->limit_bytes) == 0;
	state->since_ns = monotonic_ns();
	state->freezes = cgroup_is_told_to_freeze(tree.cgroup);
	state->stage = state->freezes ? STAGE_FROZEN : state->can_be_held ? STAGE_HELD : STAGE_FREE;
}

void culprits_adopt(struct agent *agent)
{
	struct process_tree tree;

	for (size_t slot = 0; slot < CULPRITS_LIMIT; slot++)
		if (tree_recall(agent, slot, &tree))
			adopt_tree(culprit_new(agent->guard, slot), tree);
	for_each_job(job, agent) {
		struct culprit *culprit =
			job->group.holds & HOLD_GUARD ? culprit_add(agent->guard) : NULL;

		if (!culprit)
			continue;
		describe_job(agent, culprit, job);
		culprit_advance(&culprit->state, (struct guard_order){ GUARD_FREEZE, 0 },
				monotonic_ns());
	}
}

static int compare_sizes(const void *left, const void *right, void *table)
{
	const struct watched_process *a = process_table_find(table, *(const pid_t *)left);
	const struct watched_process *b = process_table_find(table, *(const pid_t *)right);

	return COMPARE(b ? b->resident_bytes : 0, a ? a->resident_bytes : 0);
}

static void list_processes(const struct process_table *table, struct culprit *culprit)
{
	pid_t *pids = NULL;
	size_t waiting = 0;

	free(TAKE_PTR(culprit->waiters));
	culprit->waiter_count = 0;
	culprit->process_count =
		culprit->job ? 0 : process_tree_list(&culprit->tree, &pids, &waiting);
	REPLACE_PTR(culprit->pids, pids);
	for (size_t i = 0; i < waiting; i++)
		ARRAY_APPEND(culprit->waiters, culprit->waiter_count, pids[i]);
	for (size_t i = 0; culprit->job && i < table->count; i++)
		if (table->list[i].job == culprit->job)
			ARRAY_APPEND(culprit->pids, culprit->process_count, table->list[i].pid);
}

void culprit_find_processes(struct agent *agent, struct culprit *culprit)
{
	struct process_table *table = &agent->guard->processes;
	struct culprit_state *state = &culprit->state;
	unsigned signal_looks = culprit->job ? 0 : SIGNAL_LOOKS_LIMIT;
	pid_t next_waiter = INT_MAX;

	if (state->stage == STAGE_FREE)
		return;
	list_processes(table, culprit);
	state->resident_bytes = state->next_turn_bytes = culprit->swap_bytes = 0;
	state->signalled = false;
	state->turns_under_way = culprit->youngest = 0;
	for (size_t i = 0; i < culprit->process_count; i++) {
		struct watched_process *process = process_table_find(table, culprit->pids[i]);
		bool waits = i < culprit->waiter_count;

		if (!process)
			continue;
		process->taken = true;
		state->resident_bytes += process->resident_bytes;
		culprit->swap_bytes += process->swap_bytes;
		if (!waits && takes_turns(process, agent->guard->trouble.reserve_bytes)) {
			state->turns_under_way++;
			culprit->youngest = MAX(culprit->youngest, process->pid);
		}
		if (waits && process->pid < next_waiter) {
			next_waiter = process->pid;
			state->next_turn_bytes = MAX(turn_bytes(process), 1);
		}
		if ((waits || state->stage == STAGE_FROZEN) && signal_looks &&
		    process->resident_bytes + process->swap_bytes) {
			signal_looks--;
			state->signalled |= process_awaits_signal(process->pid);
		}
	}
	if (culprit->process_count)
		qsort_r(culprit->pids, culprit->process_count, sizeof(pid_t), compare_sizes, table);
}

static void sample_limit(struct culprit *culprit, uint64_t now)
{
	uint64_t anon = 0, shared = 0, used = 0, reclaimed = 0, faults = 0;
	struct culprit_state *state = &culprit->state;
	AUTO_FREE char *statistics = NULL;
	bool reclaims;

	if (attribute_read(culprit->tree.cgroup, "memory.stat", &statistics) < 0)
		return;
	text_field(statistics, "anon", &anon);
	text_field(statistics, "shmem", &shared);
	state->charged_bytes = anon + shared;
	if (now < culprit->counted_ns + COUNTING_NS)
		return;
	text_field(statistics, "pgsteal", &reclaimed);
	text_field(statistics, "pgmajfault", &faults);
	attribute_read_u64(culprit->tree.cgroup, "memory.current", &used);
	reclaims = reclaimed >= culprit->reclaimed_pages + FEW_PAGES;
	state->stuck = used > state->limit_bytes && !reclaims;
	state->thrashing = reclaims && faults >= culprit->major_faults + FEW_FAULTS;
	culprit->reclaimed_pages = reclaimed;
	culprit->major_faults = faults;
	culprit->counted_ns = now;
}

void culprit_sample(struct agent *agent, struct culprit *culprit)
{
	struct culprit_state *state = &culprit->state;
	struct job *job = culprit_job(agent, culprit);
	bool gone;

	state->busy = culprit->work != NULL;
	if (state->stage == STAGE_FREE || state->busy)
		return;
	if (job) {
		describe_job(agent, culprit, job);
		for_each_step(step, job)
			state->busy |= step->group.limits.swapping_out;
	} else if (state->can_be_held) {
		sample_limit(culprit, monotonic_ns());
	}
	/* Or root has thawed it. */
	gone = culprit->job ? !job || !(job->group.holds & HOLD_GUARD) :
			      !culprit->process_count ||
			(state->stage == STAGE_FROZEN &&
			 !cgroup_is_told_to_freeze(culprit->tree.cgroup));
	/* The program's next run is the same culprit, and must be open to Ctrl-C too. */
	if (gone && !culprit->process_count)
		state->resumes_for_signals = 0;
	if (gone)
		culprit_advance(state, (struct guard_order){ GUARD_RELEASE, 0 }, monotonic_ns());
}

void suspect_describe(struct agent *agent, struct suspect *suspect)
{
	const struct job *job = suspect->job ? job_find_id(agent->jobs, suspect->job) : NULL;

	if (!job)
		return;
	suspect->priority = job->priority;
	suspect->within_request = suspect->resident_bytes <= job->group.request.mem_bytes;
	suspect->innocent =
		!group_is_live(&job->group) || job->group.holds || job_is_at_ceiling(job);
}

/* The unit of a process that is in no login, or NULL. The caller frees it. */
static char *service_of(const struct agent *agent, pid_t pid)
{
	AUTO_FREE char *logins = xasprintf("%s/user.slice", cgroup_top()), *cgroup = NULL;

	if (!agent->node->under_systemd || cgroup_of_process(pid, "memory", &cgroup) < 0 ||
	    cgroup_is_within(cgroup, logins))
		return NULL;
	return text_printable(basename(cgroup));
}

static char *name_tree(struct agent *agent, const struct suspect *suspect, const char *service)
{
	const struct watched_process *chief = suspect->chief;
	AUTO_FREE char *program = text_printable(chief->name);
	AUTO_FREE char *more = suspect->member_count < 2 ?
		xstrdup("") :
		xasprintf(" and %zu more", suspect->member_count - 1);

	if (service)
		return xasprintf("%s (%s, pid %d%s)", service, program, chief->pid, more);
	return xasprintf("%s's %s (pid %d%s)", user_name(agent->user_names, chief->uid).text,
			 program, chief->pid, more);
}

static void describe_tree(struct agent *agent, struct culprit *culprit,
			  const struct suspect *suspect, char *origin)
{
	const struct watched_process *chief = suspect->chief;
	AUTO_FREE char *service = chief->in_login ? NULL : service_of(agent, chief->pid);

	culprit->is_service = service ||
		(!agent->node->under_systemd &&
		 (chief->uid < agent->settings->users.min_uid || chief->uid == NOBODY));
	culprit->objection = culprit->is_service       ? "is a system service" :
		process_is_exempt_from_oom(chief->pid) ? "is exempt from the OOM killer" :
		!origin				       ? "cannot be frozen without the freezer" :
							 NULL;
	process_tree_clear(&culprit->tree);
	culprit->tree = (struct process_tree){ NULL, origin, chief->uid, chief->pid,
					       name_tree(agent, suspect, service) };
	culprit->command = suspect->command;
	culprit->starter = suspect->starter;
	memcpy(culprit->program, chief->name, sizeof(culprit->program));
	culprit->state.can_be_killed = true;
	if (!culprit->objection)
		tree_place(agent, culprit, suspect->member_count);
}

static bool is_same(const struct culprit *culprit, const struct suspect *suspect,
		    const char *origin)
{
	if (culprit->job || suspect->job)
		return culprit->job == suspect->job;
	return culprit->tree.uid == suspect->chief->uid &&
		streq(culprit->tree.origin ?: "", origin ?: "") &&
		(culprit->command == suspect->command ||
		 (culprit->starter == suspect->starter &&
		  streq(culprit->program, suspect->chief->name)));
}

struct culprit *culprit_for(struct agent *agent, const struct suspect *suspect)
{
	const struct job *job = suspect->job ? job_find_id(agent->jobs, suspect->job) : NULL;
	AUTO_FREE char *origin = job ? NULL : process_tree_origin(suspect->chief->pid);
	struct culprit *culprit = NULL;

	if (suspect->job ? !job : !suspect->chief->start_ticks && !suspect->chief->parent)
		return NULL;
	for_each_culprit(each, agent->guard)
		if (is_same(each, suspect, origin))
			culprit = each;
	culprit = culprit ?: culprit_add(agent->guard);
	if (!culprit || culprit->state.stage != STAGE_FREE || culprit->has_cgroup)
		return culprit;
	user_name_fetch(agent, suspect->chief->uid);
	if (job)
		describe_job(agent, culprit, job);
	else
		describe_tree(agent, culprit, suspect, TAKE_PTR(origin));
	culprit->state.resident_bytes = suspect->resident_bytes;
	culprit->growth_bytes = suspect->growth_bytes;
	culprit->blamed_ns = monotonic_ns();
	return culprit;
}
