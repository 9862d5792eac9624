// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Moving a process, lowering memory.high and paging out can all block, so workers do them. */

#include <fnmatch.h>

#include "agent/core/work.h"
#include "agent/enforce/guard.h"
#include "apply/cgroup.h"
#include "apply/swap_cache.h"
#include "base/host_pressure.h"
#include "base/process.h"

#define RETRY_NS (10 * NS_PER_SEC)
#define SOFT_LIMIT_FILE "memory.high"

struct tree_work {
	struct process_tree tree; /* empty for a job */
	enum guard_stage stage;
	uint64_t bytes, swap_room_bytes, since_ticks;
	struct tree_member *members;
	size_t count;
	bool gives_turns, drops_swap_cache;
	pid_t *waiters;
	size_t waiter_count;
	uint64_t freed_bytes;
};

/*
 * Only beside its origin can it have a memory limit of its own. It may go there if it leaves no
 * limit and no unit but a session, which must keep a process, or systemd would remove it.
 */
static char *place_beside(const struct culprit *culprit, size_t count)
{
	const char *origin = culprit->tree.origin;
	bool in_root = streq(origin, CGROUP_ROOT);
	AUTO_FREE char *parent = xstrdup(origin), *limit = NULL;
	AUTO_FREE pid_t *pids = NULL;

	if (!in_root) {
		*strrchr(parent, '/') = '\0';
		if (fnmatch(CGROUP_ROOT "/user.slice/user-*.slice/*.scope", origin, FNM_PATHNAME) ||
		    cgroup_processes(origin, &pids) <= count)
			return NULL;
	}
	if (!cgroup_file_lists(parent, "cgroup.subtree_control", "memory"))
		return NULL;
	limit = cgroup_find_limit_left((pid_t)culprit->tree.pid, parent);
	return limit ? NULL : TAKE_PTR(parent);
}

void tree_place(struct agent *agent, struct culprit *culprit, size_t count)
{
	AUTO_FREE char *beside =
		agent->node->cgroup_mode == CGROUP_V2 ? place_beside(culprit, count) : NULL;

	culprit->state.can_be_held = beside != NULL;
	REPLACE_PTR(culprit->tree.cgroup,
		    xasprintf("%s/" TREE_CGROUP_PREFIX "%" PRIu64, beside ?: culprit->tree.origin,
			      culprit->tree.pid));
}

static char *journal_directory(size_t slot)
{
	return xasprintf(JOURNAL_TREES "/%zu", slot);
}

static void put_back_soft_limit(struct agent *agent, const char *origin)
{
	const char *original = journal_original(agent->journal, origin, SOFT_LIMIT_FILE);
	int r = original ? attribute_write(origin, SOFT_LIMIT_FILE, "%s", original) : 0;

	if (r == 0 || r == -ENOENT)
		journal_drop(agent->journal, origin, SOFT_LIMIT_FILE);
}

bool tree_recall(struct agent *agent, size_t slot, struct process_tree *ret)
{
	AUTO_FREE char *dir = journal_directory(slot);
	const char *text = journal_original(agent->journal, dir, JOURNAL_TREE);

	if (!text || process_tree_parse(text, ret) < 0)
		return false;
	put_back_soft_limit(agent, ret->origin);
	return true;
}

static void free_work(void *data)
{
	struct tree_work *work = data;

	process_tree_clear(&work->tree);
	free(work->members);
	free(work->waiters);
	free(work);
}

static void report_failure(struct agent *agent, struct culprit *culprit, const struct error *error)
{
	AUTO_FREE char *message =
		xasprintf("the guard has failed with %s: %s", culprit->tree.name, error->text);

	culprit->retry_ns = monotonic_ns() + RETRY_NS;
	event_record_for(agent, culprit->tree.uid, (struct event){ .type = "error" },
			 TAKE_PTR(message));
}

static void on_done(struct agent *agent, void *owner, void *data, int r, const struct error *error)
{
	if (r < 0)
		report_failure(agent, owner, error);
	agent->guard->processes_stale = true;
	timer_set(agent->guard->timer, 0);
}

static struct tree_work *work_for(const struct culprit *culprit)
{
	struct tree_work *work = xcalloc(1, sizeof(*work));

	if (!culprit->job)
		work->tree = process_tree_copy(&culprit->tree);
	return work;
}

static void add_largest(struct tree_work *work, const struct culprit *culprit, size_t count)
{
	for (size_t i = 0; i < count; i++)
		ARRAY_APPEND(work->members, work->count,
			     (struct tree_member){ .pid = culprit->pids[i] });
}

/* Without a swap limit it would fill the swap, which the rest of the node may need. */
static int write_limits(const struct tree_work *work)
{
	uint64_t used = 0;

	if (attribute_read_u64(work->tree.cgroup, "memory.swap.current", &used) == 0)
		attribute_write(work->tree.cgroup, "memory.swap.max", "%" PRIu64,
				used + work->swap_room_bytes);
	return attribute_write(work->tree.cgroup, "memory.high", "%" PRIu64, work->bytes);
}

static int run_confine(void *data, struct error *error)
{
	const struct tree_work *work = data;
	int r = work->count ? make_directories(work->tree.cgroup, 0755) : 0;

	if (r == 0 && work->stage == STAGE_HELD)
		r = write_limits(work);
	if (r == 0 && work->gives_turns)
		r = process_tree_set_waiting(&work->tree, work->waiters, work->waiter_count);
	r = r ?: process_tree_set_freeze(&work->tree, work->stage == STAGE_FROZEN);
	if (r < 0)
		return error_errno(error, r, "cannot set up %s", work->tree.cgroup);
	r = work->count ?
		process_tree_gather(&work->tree, work->members, work->count, work->since_ticks) :
		0;
	if (r < 0)
		return error_errno(error, r, "cannot move it to %s", work->tree.cgroup);
	return 0;
}

/* A tree that could not be held or frozen as it should be is better let go. */
static void on_confined(struct agent *agent, void *owner, void *data, int r,
			const struct error *error)
{
	if (r < 0)
		culprit_advance(owner, (struct guard_order){ GUARD_RELEASE, 0 }, monotonic_ns());
	on_done(agent, owner, data, r, error);
}

static int remember(struct agent *agent, struct culprit *culprit, struct error *error)
{
	AUTO_FREE char *dir = journal_directory(culprit->slot);
	AUTO_FREE char *text = process_tree_format(&culprit->tree);
	int r = journal_remember_value(agent->journal, dir, JOURNAL_TREE, text, error);

	culprit->has_cgroup = r == 0;
	return r;
}

static const struct work_steps confinement = { LANE_GUARD, run_confine, on_confined, free_work };

static struct tree_work *confinement_of(const struct agent *agent, const struct culprit *culprit)
{
	struct tree_work *work = work_for(culprit);

	work->stage = culprit->state.stage;
	work->bytes = culprit->state.limit_bytes;
	work->swap_room_bytes = swap_room_bytes(&agent->guard->trouble.last);
	return work;
}

void tree_give_turns(struct agent *agent, struct culprit *culprit)
{
	struct tree_work *work = confinement_of(agent, culprit);

	work->gives_turns = true;
	for (size_t i = 0; i < culprit->waiter_count; i++)
		ARRAY_APPEND(work->waiters, work->waiter_count, culprit->waiters[i]);
	work_start(agent, &culprit->work, &confinement, culprit, work);
}

void tree_confine(struct agent *agent, struct culprit *culprit, const struct suspect *suspect)
{
	const struct process_table *table = &agent->guard->processes;
	struct tree_work *work;
	struct error error;

	if (remember(agent, culprit, &error) < 0) {
		on_confined(agent, culprit, NULL, -EIO, &error);
		return;
	}
	work = confinement_of(agent, culprit);
	for (size_t i = 0; suspect && i < suspect->member_count; i++) {
		const struct watched_process *member = &table->list[suspect->members[i]];

		ARRAY_APPEND(work->members, work->count,
			     (struct tree_member){ member->pid, member->start_ticks });
	}
	for (size_t i = 0; i < table->count; i++)
		work->since_ticks = MAX(work->since_ticks, table->list[i].start_ticks);
	work_start(agent, &culprit->work, &confinement, culprit, work);
}

static int run_page_out(void *data, struct error *error)
{
	struct tree_work *work = data;

	for (size_t i = 0; i < work->count && work->freed_bytes < work->bytes; i++) {
		pid_t pid = work->members[i].pid;
		AUTO_CLOSE int pidfd =
			work->tree.cgroup ? process_tree_open(&work->tree, pid) : process_open(pid);
		int64_t r = pidfd < 0 ?
			0 :
			host.pressure->page_out(pidfd, work->bytes - work->freed_bytes);

		if (r < 0 && r != -ESRCH)
			return error_errno(error, (int)r, "cannot page out process %d", pid);
		work->freed_bytes += MAX(r, 0);
	}
	if (work->drops_swap_cache) {
		swap_cache_drop(work->tree.cgroup, work->freed_bytes);
		swap_cache_drop(work->tree.origin, work->freed_bytes);
	}
	return 0;
}

/*
 * Without memory.reclaim, the origin's is lowered for a moment, which a crash must not leave. Nor
 * may two trees do that at once: one would put back what the other had lowered.
 */
static bool protect_soft_limit(struct agent *agent, const char *origin)
{
	AUTO_FREE char *reclaim = xasprintf("%s/memory.reclaim", origin);
	struct error error;

	return path_exists(reclaim) ||
		(!journal_original(agent->journal, origin, SOFT_LIMIT_FILE) &&
		 journal_remember(agent->journal, origin, SOFT_LIMIT_FILE, &error) == 0);
}

static void on_paged_out(struct agent *agent, void *owner, void *data, int r,
			 const struct error *error)
{
	const struct tree_work *work = data;
	bool in_vain = work->freed_bytes < MIB;
	struct culprit *culprit = owner;

	if (work->drops_swap_cache)
		put_back_soft_limit(agent, work->tree.origin);
	culprit->paged_out_bytes += work->freed_bytes;
	/* Once can be chance, as when systemd has just written the swap limit again. */
	culprit->state.page_out_failed = r < 0 || (culprit->paged_out_in_vain && in_vain);
	culprit->paged_out_in_vain = in_vain;
	on_done(agent, owner, data, r, error);
}

void tree_page_out(struct agent *agent, struct culprit *culprit, uint64_t bytes)
{
	static const struct work_steps steps = { LANE_GUARD, run_page_out, on_paged_out,
						 free_work };
	struct tree_work *work = work_for(culprit);

	work->bytes = bytes;
	/* In the root cgroup, or on v1, that would be no gentler than the node's own reclaim. */
	work->drops_swap_cache = !culprit->job && agent->node->cgroup_mode == CGROUP_V2 &&
		!streq(culprit->tree.origin, CGROUP_ROOT) &&
		protect_soft_limit(agent, culprit->tree.origin);
	add_largest(work, culprit, culprit->process_count);
	work_start(agent, &culprit->work, &steps, culprit, work);
}

static int run_kill(void *data, struct error *error)
{
	const struct tree_work *work = data;

	for (size_t i = 0; i < work->count; i++) {
		int r = process_tree_kill(&work->tree, work->members[i].pid);

		if (r < 0 && r != -ESRCH)
			return error_errno(error, r, "cannot kill process %d",
					   work->members[i].pid);
	}
	return 0;
}

void tree_kill(struct agent *agent, struct culprit *culprit, size_t count)
{
	static const struct work_steps steps = { LANE_GUARD, run_kill, on_done, free_work };
	struct tree_work *work = work_for(culprit);

	add_largest(work, culprit, count);
	work_start(agent, &culprit->work, &steps, culprit, work);
}

static int run_release(void *data, struct error *error)
{
	const struct tree_work *work = data;
	int r = process_tree_dissolve(&work->tree);

	return r < 0 ? error_errno(error, r, "cannot return it to %s", work->tree.origin) : 0;
}

static void on_released(struct agent *agent, void *owner, void *data, int r,
			const struct error *error)
{
	struct culprit *culprit = owner;
	AUTO_FREE char *dir = journal_directory(culprit->slot);

	culprit->has_cgroup = r < 0;
	if (r == 0)
		journal_drop(agent->journal, dir, JOURNAL_TREE);
	on_done(agent, owner, data, r, error);
}

void tree_release(struct agent *agent, struct culprit *culprit)
{
	static const struct work_steps steps = { LANE_GUARD, run_release, on_released, free_work };

	work_start(agent, &culprit->work, &steps, culprit, work_for(culprit));
}
