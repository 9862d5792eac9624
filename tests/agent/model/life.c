// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One node's life: random steps with failed writes and crashes among them, and then a calm end. */

#include "agent/model/model.h"
#include "agent/node/recording.h"

#define FIRST_JOBS 3
#define FEWEST_STEPS 2
#define MOST_STEPS 16
#define FAVOURED_WEIGHT 4
#define RESTART_SECONDS 0.001
#define DRAIN_SECONDS 300

/* Most nodes have every part. A fault that needs many steps in one part needs that part favoured.
 */
static void pick_parts(struct model *model)
{
	bool has_all = !one_in(model, 3);

	for (enum model_part part = 0; part < PARTS; part++)
		model->weights[part] = part == PART_JOBS || has_all || one_in(model, 3);
	model->weights[one_in(model, 5) ? PART_GPUS : pick(model, 0, PARTS - 1)] *= FAVOURED_WEIGHT;
}

static void boot_some_node(struct model *model)
{
	struct sim_machine machine = { .cpus = MODEL_CPUS,
				       .memory_mib = MODEL_MEMORY_MIB,
				       .swap_mib = 2 * MODEL_MEMORY_MIB,
				       .acpi_meter = true };

	pick_parts(model);
	machine.v1 = one_in(model, 3);
	machine.systemd = one_in(model, 2);
	machine.old_kernel = one_in(model, 3);
	machine.rapl = one_in(model, 2);
	machine.no_swap = model->weights[PART_GUARD] && one_in(model, 6);
	sim_boot(machine);
	sim_trace(">", "a node with cgroup %s%s%s%s", machine.v1 ? "v1" : "v2",
		  machine.systemd ? ", systemd" : "", machine.old_kernel ? ", an old kernel" : "",
		  machine.no_swap ? ", no swap" : "");
	if (model->weights[PART_GPUS])
		model_add_gpus(model);
	model_name_containers();
	model->guard_may_kill = model->weights[PART_GUARD] && one_in(model, 2);
	start_agent(model_pick_settings(model));
	/* So that even a short life has jobs that contend. */
	for (int i = 0; i < FIRST_JOBS; i++)
		model_run_job(model);
	for (int64_t i = 0; i < MIN(model->weights[PART_CONTAINERS], 2); i++)
		model_start_container(model);
	/* Until its next reading, the agent knows nothing of what they use. */
	model_pass(model, ONE_OF(model, 0.0, 1.2));
	model_check(model);
}

/* Most actions have a few effects, and some a few dozen. */
static unsigned pick_effect(struct model *model)
{
	return pick(model, 1, one_in(model, 2) ? 5 : one_in(model, 2) ? 15 : 30);
}

static void plan_crash(struct model *model)
{
	(one_in(model, 2) ? crash_before_effect : crash_after_effect)(pick_effect(model));
}

static void end_trouble(struct model *model)
{
	crash_before_effect(0);
	fail_effect(0);
	model->a_write_has_failed = sim_failed_effects() > 0;
}

/* Things go on while the agent is away, and the next one may crash as it takes over. */
static void bring_agent_back(struct model *model)
{
	while (!agent_is_running() && !model->broken) {
		end_trouble(model);
		if (one_in(model, 4))
			model_act(model);
		model_pass(model, RESTART_SECONDS);
		if (!one_in(model, 4))
			plan_crash(model);
		start_agent(NULL);
	}
}

static void take_step(struct model *model)
{
	faults.thread_delay_ns = one_in(model, 4) ? 20 * NS_PER_MS : 0;
	if (!one_in(model, 8))
		plan_crash(model);
	if (one_in(model, 16))
		fail_effect(pick_effect(model));
	model_act(model);
	model_pass(model, ONE_OF(model, 0.0, 0.001, 0.01, 0.05, 0.3, 1.5));
	bring_agent_back(model);
	end_trouble(model);
	if (!model->broken)
		model_check(model);
}

/* Most other stops are cut short by a crash, or find nothing left to put back. */
static void restart_cleanly(struct model *model)
{
	model_stop_agent(model);
	model_pass(model, RESTART_SECONDS);
	start_agent(NULL);
	model_check(model);
}

/* Returns the name of one that is still alive, or NULL. */
static const char *let_commands_finish(struct model *model)
{
	const char *alive = model_let_tasks_finish(model);

	for_each_command(command, model)
		if (model_can_finish(model, command->run->process))
			end_process(command->run->process, 0);
	for_each_command(command, model)
		alive = is_alive(command->run->process) ? command->name : alive;
	return alive;
}

static const char *let_all_finish(struct model *model)
{
	const char *command = let_commands_finish(model);
	const char *container = model_let_containers_finish(model);

	return model_let_leaks_finish(model) ?: container ?: command;
}

static void lift_every_hold(struct model *model)
{
	faults.thread_delay_ns = 0;
	sim_recording()->hangs = false;
	model_mend_driver(model);
	model_shrink_leaks(model);
	ask(ROOT, "power_cap watts=0");
	model->is_ending = true;
	model->memory_may_run_out |= model->settings.is_member; /* by a lower RealMemory */
	if (model->settings.is_member)
		reload_agent(model_pick_settings(model));
	model_release_containers(model);
	for_each_command(command, model) {
		if (command->stopped_while_waiting)
			continue_command(command->run);
		command->stopped_while_waiting = false;
		if (command->job == command && is_alive(command->run->process))
			ask(ROOT, "resume job=%s", command->name);
	}
}

static char *describe_jobs(void)
{
	const json_t *jobs = look("jobs"), *job;
	char *text = xstrdup("");
	size_t i;

	json_array_foreach(jobs, i, job)
		REPLACE_PTR(text,
			    xasprintf("%s[%s, %s: %s] ", text, json_get_text(job, "name"),
				      json_get_text(job, "state"),
				      json_get_text(job, "waits_for") ?: ""));
	return text;
}

/* Returns NULL once it does not find anything, or what it still finds in the end. */
static const char *wait_out(struct model *model, model_promise *find)
{
	uint64_t until_ns = sim.now_ns + DRAIN_SECONDS * NS_PER_SEC;
	const char *found;

	while ((found = find(model)) && sim.now_ns < until_ns && !model->broken)
		model_pass(model, 0.3);
	if (found)
		sim_trace("test", "the live jobs are %s", (char *)sim_keep(describe_jobs()));
	return found;
}

static const char *find_helper_missing(struct model *model)
{
	if (model->settings.records && !helper_process("ballast-recording"))
		return "ballast-recording";
	return helper_process("ballast-history") ? NULL : "ballast-history";
}

/* With every hold lifted and every command willing to finish, none may wait or stay frozen. */
static void drain(struct model *model)
{
	lift_every_hold(model);
	model_require(model, "nothing waits or stays frozen for ever",
		      wait_out(model, let_all_finish));
	if (model->shell)
		end_process(model->shell, 0);
	model_check(model);
	model_require(model, "a helper starts again", wait_out(model, find_helper_missing));
	model_pass(model, 0.5);
	if (model->broken)
		return;
	model_require(model, "every task is accounted for", every_task_accounted_for(model));
	model_stop_agent(model);
	model_check_books(model);
}

struct model_life model_live(uint64_t seed)
{
	struct model model = { .random = { seed } };
	struct model_life life = { .counts[COUNT_NODES] = 1, .counts[COUNT_FULL_NODES] = 1 };
	uint64_t *counts = life.counts;

	boot_some_node(&model);
	for (int64_t left = pick(&model, FEWEST_STEPS, MOST_STEPS); left > 0 && !model.broken;
	     left--, counts[COUNT_STEPS]++)
		take_step(&model);
	if (!model.broken && one_in(&model, 2))
		restart_cleanly(&model);
	if (!model.broken)
		drain(&model);
	for (enum model_part part = 0; part < PARTS; part++)
		counts[COUNT_FULL_NODES] &= model.weights[part] > 0;
	counts[COUNT_CRASHES] = sim_crashes();
	counts[COUNT_FAILED_WRITES] = sim_failed_effects();
	counts[COUNT_TASKS] = trace_count(" runs as ");
	counts[COUNT_CHECKPOINTS] = trace_count("gpu      checkpoint:");
	counts[COUNT_GPU_LIMITS] = trace_count("gpu      GPU-");
	counts[COUNT_CONTAINERS_HELD] = model_count_containers_held(&model);
	counts[COUNT_GUARD_MOVES] = trace_count("ballast-guard") > 0;
	counts[COUNT_FRAMES] = json_array_size(sim_recording()->frames);
	life.broken = model.broken;
	json_decref(model.jobs);
	free(model.gpus.users);
	return life;
}
