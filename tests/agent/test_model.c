// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Random actions on a made-up node, with failed writes and crashes among them, and the agent's
 * promises checked after each. One seed is one node's life; a run goes on to the next seed until
 * it has had enough crashes.
 */

#include <time.h>

#include "agent/model/model.h"

#define DEFAULT_CRASHES 500
#define FIRST_JOBS 3
#define FEWEST_STEPS 2
#define MOST_STEPS 16
#define HISTORY_SECONDS 60 /* for a helper that was killed to start again */
#define FAILURES_SHOWN 3
#define LINES_SHOWN 40

static uint64_t present_seed;

static void boot_some_node(struct model *model)
{
	struct sim_machine machine = { .cpus = MODEL_CPUS,
				       .memory_mib = MODEL_MEMORY_MIB,
				       .swap_mib = 2 * MODEL_MEMORY_MIB,
				       .acpi_meter = true };

	machine.v1 = one_in(model, 3);
	machine.systemd = one_in(model, 3);
	machine.old_kernel = one_in(model, 3);
	machine.rapl = one_in(model, 2);
	sim_boot(machine);
	sim_trace(">", "a node with cgroup %s%s%s", machine.v1 ? "v1" : "v2",
		  machine.systemd ? ", systemd" : "", machine.old_kernel ? ", an old kernel" : "");
	start_agent(model_pick_settings(model));
	/* So that even a short life has jobs that contend. */
	for (int i = 0; i < FIRST_JOBS; i++)
		model_run_job(model);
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
		if (!one_in(model, 4))
			plan_crash(model);
		start_agent(NULL);
	}
}

static void take_step(struct model *model)
{
	static const double pauses[] = { 0, 0.001, 0.01, 0.05, 0.3 };

	faults.thread_delay_ns = one_in(model, 4) ? 20 * NS_PER_MS : 0;
	if (!one_in(model, 8))
		plan_crash(model);
	if (one_in(model, 16))
		fail_effect(pick_effect(model));
	model_act(model);
	pass_seconds(pauses[pick(model, 0, ARRAY_SIZE(pauses) - 1)]);
	bring_agent_back(model);
	end_trouble(model);
	if (!model->broken)
		model_check(model);
}

/* Returns the name of one that is still alive, or NULL. */
static const char *let_commands_finish(struct model *model)
{
	const char *alive = model_let_tasks_finish(model);

	for_each_command(command, model)
		if (is_alive(command->run->process) && sim_can_run(command->run->process))
			end_process(command->run->process, 0);
	for_each_command(command, model)
		alive = is_alive(command->run->process) ? command->name : alive;
	return alive;
}

/* With every hold lifted and every command willing to finish, none may wait or stay frozen. */
static void drain(struct model *model)
{
	const char *stuck = NULL;
	uint64_t until_ns;

	faults.thread_delay_ns = 0;
	if (model->shell)
		end_process(model->shell, 0);
	ask(ROOT, "power_cap watts=0");
	if (model->is_member)
		reload_agent("KillWait=1s");
	for_each_command(command, model) {
		if (command->stopped_while_waiting)
			continue_command(command->run);
		command->stopped_while_waiting = false;
		if (command->job == command && is_alive(command->run->process))
			ask(ROOT, "resume job=%s", command->name);
	}
	for (int round = 0; round < 2 * (MODEL_COMMANDS + MODEL_SUBMISSIONS * MODEL_TASKS) &&
	     (stuck = let_commands_finish(model));
	     round++)
		pass_seconds(0.3);
	if (stuck) {
		model->broken = sim_text("no job waits or stays frozen for ever: %s does", stuck);
		return;
	}
	model_check(model);
	until_ns = sim.now_ns + HISTORY_SECONDS * NS_PER_SEC;
	while (!helper_process("ballast-history") && sim.now_ns < until_ns)
		pass_seconds(1);
	pass_seconds(0.5);
	if (!model->broken)
		model->broken = every_task_accounted_for(model);
	if (!model->broken)
		model_check_stop(model, stop_agent());
	model_check_books(model);
}

static void show_failure(const char *what, size_t lines)
{
	AUTO_FREE char *trace = trace_text(getenv("BALLAST_TRACE") ? SIZE_MAX : lines);

	fprintf(stderr, "%sseed %" PRIu64 ": %s\n", trace, present_seed, what);
	if (lines)
		fprintf(stderr,
			"to repeat it: BALLAST_TRACE=1 make model SEED=%" PRIu64 " CRASHES=1\n",
			present_seed);
}

static void node_failed(const char *message)
{
	show_failure(message, LINES_SHOWN);
	fail();
}

static uint64_t setting(const char *variable, uint64_t otherwise)
{
	const char *text = getenv(variable);

	return text ? strtoull(text, NULL, 10) : otherwise;
}

static void promises_hold_through_crashes(void **state)
{
	uint64_t wanted = setting("BALLAST_MODEL_CRASHES", DEFAULT_CRASHES);
	uint64_t first_seed = setting("BALLAST_MODEL_SEED", 1);
	uint64_t crashes = 0, failed_writes = 0, steps = 0, failures = 0;

	sim_failure_handler = node_failed;
	for (present_seed = first_seed; crashes < wanted; present_seed++) {
		struct model model = { .random = { present_seed } };

		boot_some_node(&model);
		for (int64_t left = pick(&model, FEWEST_STEPS, MOST_STEPS);
		     left > 0 && !model.broken; left--, steps++)
			take_step(&model);
		if (!model.broken)
			drain(&model);
		if (model.broken)
			show_failure(model.broken, ++failures <= FAILURES_SHOWN ? LINES_SHOWN : 0);
		crashes += MAX(sim_crashes(), model.broken != NULL);
		failed_writes += sim_failed_effects();
		json_decref(model.jobs);
		sim_remove();
	}
	print_message("%" PRIu64 " nodes, %" PRIu64 " steps, %" PRIu64 " crashes and %" PRIu64
		      " failed writes in %.1f s of CPU\n",
		      present_seed - first_seed, steps, crashes, failed_writes,
		      (double)clock() / CLOCKS_PER_SEC);
	if (failures)
		fail_msg("a promise was broken on %" PRIu64 " nodes", failures);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(promises_hold_through_crashes) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
