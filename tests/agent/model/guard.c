// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Programs that leak memory outside any job, and what the guard may do to them and to others. */

#include <signal.h>

#include "agent/model/model.h"

#define LEAK_MIB_PER_SECOND 1200
#define LEAK_SECONDS 3
#define OWNERS_PATIENCE_NS (5 * NS_PER_SEC)
#define SMALL_MIB 10
#define GUARD_CGROUP "ballast-guard"

#define for_each_leak(each, model)                     \
	for (struct model_leak *each = (model)->leaks; \
	     each < (model)->leaks + (model)->leak_count; each++)

static bool is_told_to_freeze(const struct sim_process *process)
{
	return is_alive(process) && sim_freeze_began_ns(process->cgroups[FREEZER]);
}

static bool is_in_guards_cgroup(const struct sim_process *process)
{
	for_each_ancestor(each, process->cgroups[FREEZER])
		if (skip_prefix(each->directory->name, GUARD_CGROUP))
			return is_alive(process);
	return false;
}

static bool is_growing(const struct model_leak *leak)
{
	return is_alive(leak->process) && sim.elapsed_ns < leak->grows_until_ns;
}

void model_start_leak(struct model *model)
{
	struct model_leak *leak = &model->leaks[model->leak_count];
	struct sim_work work = { .mib = SMALL_MIB };

	if (model->leak_count == MODEL_LEAKS)
		return;
	if (sim.machine.systemd && !(model->shell && is_alive(model->shell)))
		model->shell = log_user_in(ALICE);
	if (!model->service || !is_alive(model->service))
		model->service = spawn(ROOT, "service", .mib = SMALL_MIB);
	work.parent = model->shell;
	work.on_sigterm = pick(model, DIES_OF_SIGTERM, IGNORES_SIGTERM);
	leak->process = sim_spawn(ALICE, sim_text("leak%zu", ++model->leak_count), work);
	memcpy(leak->home, leak->process->cgroups, sizeof(leak->home));
	work.parent = leak->process;
	leak->child = one_in(model, 2) ? sim_spawn(ALICE, "child", work) : leak->process;
	leak->grows_until_ns = sim.elapsed_ns + LEAK_SECONDS * NS_PER_SEC;
	leak->boot = sim.boots;
	model->memory_may_run_out = true;
}

bool model_grow_leaks(struct model *model)
{
	bool any = false;

	for_each_leak(leak, model)
	{
		struct sim_process *process = one_in(model, 2) ? leak->process : leak->child;

		any |= is_growing(leak);
		if (is_growing(leak) && sim_can_run(process) && !process->stalled)
			process->work.mib += LEAK_MIB_PER_SECOND * MODEL_LEAK_STEP_SECONDS;
	}
	/* The kernel reclaims throughout. */
	if (any)
		sim_put("/proc/vmstat", sim_text("pgscan_kswapd %" PRIu64 "\n", sim.now_ns / KIB));
	return any;
}

static void shrink(struct model_leak *leak)
{
	leak->grows_until_ns = 0;
	leak->child->work.mib = SMALL_MIB;
	set_memory(leak->process, SMALL_MIB);
}

void model_end_leak(struct model *model)
{
	struct model_leak *leak;

	if (!model->leak_count)
		return;
	leak = &model->leaks[pick(model, 0, (int64_t)model->leak_count - 1)];
	if (one_in(model, 2) || !is_alive(leak->process))
		shrink(leak);
	else
		send_signal(leak->process, ONE_OF(model, SIGTERM, SIGKILL));
}

void model_shrink_leaks(struct model *model)
{
	for_each_leak(leak, model)
	{
		shrink(leak);
		leak->kill_from_ns = sim.elapsed_ns + OWNERS_PATIENCE_NS;
	}
}

const char *guard_spares_bystanders(struct model *model)
{
	if (model->service &&
	    (is_told_to_freeze(model->service) || is_in_guards_cgroup(model->service)))
		return "a service is frozen or moved";
	if (model->shell && is_in_guards_cgroup(model->shell))
		return "a login's shell is moved";
	return NULL;
}

static const char *find_not_returned(const struct model_leak *leak,
				     const struct sim_process *process)
{
	if (is_told_to_freeze(process))
		return sim_text("%s is frozen", process->name);
	if (is_in_guards_cgroup(process))
		return sim_text("%s is in a cgroup of the guard's", process->name);
	/* If its session has ended, it gets another cgroup of the same name. */
	for (enum sim_controller each = 0; is_alive(process) && each < DEVICES; each++)
		if (!streq(process->cgroups[each]->directory->name,
			   leak->home[each]->directory->name))
			return sim_text("%s is not back in its own cgroup", process->name);
	return NULL;
}

static const char *find_guards_cgroup(const struct sim_cgroup *cgroup)
{
	const char *found = NULL;

	if (skip_prefix(cgroup->directory->name, GUARD_CGROUP))
		return sim_text("%s is still there", cgroup->directory->name);
	for (struct sim_file *child = cgroup->directory->children; child && !found;
	     child = child->next)
		found = find_guards_cgroup(child->object);
	return found;
}

/* To page a process out, the guard raises each swap limit above it. */
static const char *find_swap_limit_raised(const struct model_leak *leak)
{
	for_each_ancestor(each, sim.machine.v1 ? NULL : leak->home[MEMORY]) {
		const char *name = each->directory->name;
		uint64_t own = skip_prefix(name, "user-") ? slice_property(name, "MemorySwapMax") :
							    NO_VALUE;

		if (!each->removed && each->swap_max != own)
			return sim_text("the swap limit of %s is not its own", name);
	}
	return NULL;
}

const char *find_held_by_guard(struct model *model)
{
	const char *found = NULL;

	for_each_leak(leak, model) found = found       ?:
		find_not_returned(leak, leak->process) ?:
		find_not_returned(leak, leak->child)   ?:
		leak->boot == sim.boots		       ? find_swap_limit_raised(leak) :
							 NULL;
	return found ?: find_guards_cgroup(sim_root_cgroup(FREEZER));
}

/* One that is frozen on a node with no room may wait for ever, so its owner kills it. */
const char *model_let_leaks_finish(struct model *model)
{
	uint64_t free_mib = sim.machine.memory_mib - sim_root_cgroup(MEMORY)->resident_bytes / MIB;
	const char *held;

	for_each_leak(leak, model)
	{
		if (free_mib > 2 * MODEL_RESERVE_MIB || sim.elapsed_ns < leak->kill_from_ns ||
		    !(is_told_to_freeze(leak->process) || is_told_to_freeze(leak->child)))
			continue;
		leak->kill_from_ns = NO_VALUE;
		send_signal(leak->process, SIGKILL);
		send_signal(leak->child, SIGKILL);
	}
	held = find_held_by_guard(model);
	/* A job that asks for all the memory would wait for theirs. */
	for_each_leak(leak, model)
	{
		if (!held && is_alive(leak->child))
			end_process(leak->child, 0);
		if (!held && is_alive(leak->process))
			end_process(leak->process, 0);
	}
	return held;
}

static bool is_shown(const struct sim_process *process, const json_t *culprits)
{
	const json_t *culprit;
	size_t i;

	json_array_foreach(culprits, i, culprit) {
		const struct sim_cgroup *cgroup =
			sim_cgroup_at(json_get_text(culprit, "cgroup") ?: "");

		if (cgroup && sim_is_inside(process, cgroup))
			return true;
	}
	return false;
}

const char *guard_shows_what_it_holds(struct model *model)
{
	if (!model->settings.guards)
		return find_held_by_guard(model);
	for_each_leak(leak, model)
	{
		const struct sim_process *process =
			is_told_to_freeze(leak->child) ? leak->child : leak->process;

		if (is_told_to_freeze(process) && is_in_guards_cgroup(process) &&
		    !is_shown(process, json_at(look("status"), "guard.culprits")))
			return sim_text("%s is frozen, and the status does not show it",
					process->name);
	}
	return NULL;
}

const char *guard_kills_only_if_allowed(struct model *model)
{
	if (!model->guard_may_kill &&
	    (trace_count("signal   KILL to leak") || trace_count("signal   KILL to child")))
		return "a leak was killed, under KillAfter=UNLIMITED";
	return NULL;
}
