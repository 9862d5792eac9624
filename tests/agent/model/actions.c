// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The random things that happen to the node. */

#include <signal.h>

#include "agent/model/model.h"

static struct model_command *pick_command(struct model *model, bool wants_job)
{
	struct model_command *picked = NULL;
	int64_t seen = 0;

	for_each_command(command, model)
		if (is_alive(command->run->process) && (!wants_job || command->job == command) &&
		    one_in(model, ++seen))
			picked = command;
	return picked;
}

static struct size pick_size(struct model *model)
{
	double cpus = ONE_OF(model, 0.0, 0.5, 1.0, 2.0, 3.0, 4.0);

	return (struct size){ cpus, ONE_OF(model, 0, 128, 256, 512, 1024, 1536) };
}

static void start_command(struct model *model, uid_t uid, struct model_command command,
			  const char *options)
{
	struct model_command *added = &model->commands[model->command_count];
	struct sim_work work = { .mib = command.size.mib * 3 / 4 };

	if (model->command_count == MODEL_COMMANDS)
		return;
	work.load = ONE_OF(model, 0.0, 1.0, 2.0);
	work.on_sigterm = pick(model, DIES_OF_SIGTERM, IGNORES_SIGTERM);
	*added = command;
	added->job = command.job ?: added;
	added->name = sim_text("%s%zu", command.job ? "step" : "job", ++model->command_count);
	added->size_in_doubt = added->size;
	added->run = sim_run(uid,
			     sim_text("name=%s cpus=%g mem=%" PRIu64 "M %s", added->name,
				      added->size.cpus, added->size.mib, options),
			     work);
}

void model_run_job(struct model *model)
{
	struct model_command job = { .size = pick_size(model) };
	uid_t uid = ONE_OF(model, ALICE, BOB);
	const char *options = sim_text("priority=%" PRId64, pick(model, 0, MODEL_MAX_PRIORITY));

	job.size.mib = job.size.mib ?: MODEL_DEFAULT_MIB;
	job.gpus = model_pick_gpus(model);
	/* So that it is GPUs that they contend for, and a checkpoint finds memory. */
	if (model->weights[PART_GPUS] > 1)
		job.size = (struct size){ MIN(job.size.cpus, 1), MIN(job.size.mib, 256) };
	if (one_in(model, 6)) {
		job.may_be_ended = true;
		options = ONE_OF(model, "queue=batch", "queue=batch", "time=1s", "no_wait");
		job.in_batch_queue = streq(options, "queue=batch");
	} else if (one_in(model, 6)) {
		job.has_own_cpus = true;
		job.size.cpus = 1;
		options = sim_text("%s %s", options,
				   ONE_OF(model, "cpu_freq=low", "cpu_freq=medium-high", "pin"));
	}
	start_command(model, uid, job, sim_text("%s gpus=%u", options, job.gpus));
}

/* It finds the GPUs taken more often than not, and waits for the checkpoint that it causes. */
static void run_urgent_gpu_job(struct model *model)
{
	struct model_command job = { .size.mib = MODEL_DEFAULT_MIB, .gpus = MODEL_USER_GPUS };

	start_command(model, CAROL, job,
		      sim_text("priority=%" PRId64 " gpus=%u", pick(model, 3, MODEL_MAX_PRIORITY),
			       job.gpus));
	model_pass(model, ONE_OF(model, 0.0, 1.2));
}

static void run_step(struct model *model)
{
	struct model_command *job = pick_command(model, true);
	struct size size = { ONE_OF(model, 0.0, 0.5, 1.5), 0 };

	if (job)
		start_command(model, job->run->process->uid,
			      (struct model_command){ .job = job, .size = size },
			      sim_text("job=%s", job->name));
}

static void exit_command(struct model *model)
{
	struct model_command *command = pick_command(model, false);

	if (command && sim_can_run(command->run->process))
		end_process(command->run->process, (int)pick(model, 0, 2));
}

static void kill_command_or_client(struct model *model)
{
	struct model_command *command = pick_command(model, false);

	if (!command)
		return;
	command->may_be_ended = true;
	send_signal(one_in(model, 3) ? command->run->client : command->run->process, SIGKILL);
}

/* Of the first job that waits. */
static void stop_or_continue(struct model *model)
{
	for_each_command(job, model) {
		const json_t *record = model_record_of(model, job);

		if (!record || json_get_text(record, "cgroup"))
			continue;
		/* It may have been admitted since that list. */
		record = look("show job=%s", job->name);
		if (!record || json_get_text(record, "cgroup"))
			return;
		job->stopped_while_waiting = !job->stopped_while_waiting;
		(job->stopped_while_waiting ? press_ctrl_z : continue_command)(job->run);
		return;
	}
}

static void log_in_or_out(struct model *model)
{
	if (!sim.machine.systemd)
		return;
	if (model->shell && is_alive(model->shell)) {
		end_process(model->shell, 0);
		return;
	}
	model->shell = log_user_in(ALICE);
	set_load(model->shell, 0.5);
}

static json_t *ask_about(struct model_command *job, const char *op, const char *fields)
{
	return ask(job->run->process->uid, "%s job=%s %s", op, job->name, fields);
}

static void suspend_or_resume(struct model *model)
{
	struct model_command *job = pick_command(model, true);

	if (job)
		ask_about(job, is_frozen(job->run->process) ? "resume" : "suspend", "");
}

static void cancel(struct model *model)
{
	struct model_command *job = pick_command(model, true);

	if (!job)
		return;
	job->may_be_ended = true;
	ask_about(job, "cancel", "");
}

static void update(struct model *model)
{
	struct model_command *job = pick_command(model, true);
	struct size size = pick_size(model);
	const char *fields;

	if (!job)
		return;
	size.cpus = job->has_own_cpus ? job->size.cpus : size.cpus;
	/* Only the default queue has a DefaultMem, and its jobs alone are sure not to be ended. */
	size.mib = size.mib || !job->may_be_ended ? size.mib : MODEL_DEFAULT_MIB;
	fields = sim_text("cpus=%g mem=%" PRIu64 "M", size.cpus, size.mib);
	if (one_in(model, 3))
		fields = sim_text("%s priority=%" PRId64, fields,
				  pick(model, 0, MODEL_MAX_PRIORITY + 1));
	size.mib = size.mib ?: MODEL_DEFAULT_MIB;
	job->may_run_out |= size.mib < job->run->process->work.mib;
	if (ask_about(job, "update", fields))
		job->size = job->size_in_doubt = size;
	else if (!*last_refusal())
		job->size_in_doubt = size;
}

static void change_cap(struct model *model)
{
	int watts = ONE_OF(model, 0, 0, 70, 100, 140, 220);

	if (watts && model->weights[PART_GPUS])
		watts += ONE_OF(model, 150, 300, 600);
	ask(ROOT, "power_cap watts=%d", watts);
}

/* A quota comes only after the frequencies and the GPUs have given all that they can. */
static void throttle(struct model *model)
{
	ask(ROOT, "power_cap watts=%d", model->weights[PART_GPUS] ? 220 : 70);
	model_pass(model, 3);
}

static void reload(struct model *model)
{
	const char *settings = model_pick_settings(model);

	/* Jobs that run may use more than that. */
	model->memory_may_run_out |= strstr(settings, "RealMemory") != NULL;
	reload_agent(settings);
}

static void hand_over(struct model *model)
{
	stop_agent_for_handover();
}

static void reboot(struct model *model)
{
	bool cuts_power = model->submission_count && one_in(model, 2);

	/* A record that the disk has refused is only in memory. */
	for_each_command(command, model)
		command->lost_to_reboot |= !command->seen_over || model->a_write_has_failed;
	model_note_reboot(model);
	model_reset_gpus(model);
	model_note_containers_lost(model, cuts_power);
	if (!cuts_power) {
		reboot_node();
		return;
	}
	model_note_events_lost(model);
	model->power_was_cut = true;
	for_each_command(command, model)
		command->lost_to_reboot = command->lost_to_power_cut = true;
	cut_power(ONE_OF(model, FILES_REVERT, FILES_EMPTY));
}

/* Submitted jobs have more to lose by it. */
static void reboot_with_submissions(struct model *model)
{
	if (model->submission_count)
		reboot(model);
}

static void lift_a_quota(struct model *model)
{
	struct model_command *job = pick_command(model, true);
	AUTO_FREE char *cgroup = NULL;

	if (!job || job->run->process->held)
		return;
	cgroup = sim_path(job->run->process->cgroups[CPU]->parent->directory);
	write_file(sim_text("%s/%s", cgroup, sim.machine.v1 ? "cpu.cfs_quota_us" : "cpu.max"),
		   sim.machine.v1 ? "-1" : "max");
}

static void set_the_clock(struct model *model)
{
	double seconds = ONE_OF(model, -3600.0, 90.0);

	if (seconds < 0)
		model_note_step_back(model);
	step_clock(seconds);
}

static void kill_history(struct model *model)
{
	if (helper_process("ballast-history"))
		send_signal(helper_process("ballast-history"), SIGKILL);
}

static void wait_a_while(struct model *model)
{
	model_pass(model, ONE_OF(model, 1.0, 1.0, 3.0));
}

/* It takes the time that the guard needs to act, so that a planned crash falls among its stages. */
static void leak(struct model *model)
{
	model_start_leak(model);
	for (int64_t left = pick(model, 10, 60); left > 0 && agent_is_running(); left--)
		model_pass(model, MODEL_LEAK_STEP_SECONDS);
}

void model_act(struct model *model)
{
	static const struct {
		void (*act)(struct model *model);
		int64_t weight;
		bool needs_agent;
		enum model_part part;
	} actions[] = {
		{ model_run_job, 40, false, PART_JOBS },
		{ run_step, 10, false, PART_JOBS },
		{ exit_command, 24, false, PART_JOBS },
		{ kill_command_or_client, 6, false, PART_JOBS },
		{ log_in_or_out, 6, false, PART_JOBS },
		{ wait_a_while, 6, false, PART_JOBS },
		{ reboot, 1, false, PART_JOBS },
		{ lift_a_quota, 3, false, PART_JOBS },
		{ set_the_clock, 2, false, PART_JOBS },
		{ kill_history, 2, true, PART_JOBS },
		{ stop_or_continue, 8, true, PART_JOBS },
		{ suspend_or_resume, 14, true, PART_JOBS },
		{ cancel, 10, true, PART_JOBS },
		{ update, 16, true, PART_JOBS },
		{ change_cap, 12, true, PART_JOBS },
		{ reload, 10, true, PART_JOBS },
		{ hand_over, 4, true, PART_JOBS },
		{ model_stop_agent, 12, true, PART_JOBS },
		{ model_submit, 40, true, PART_SUBMISSIONS },
		{ model_exit_task, 24, false, PART_SUBMISSIONS },
		{ model_cancel_submission, 6, true, PART_SUBMISSIONS },
		{ reboot_with_submissions, 10, false, PART_SUBMISSIONS },
		{ model_run_job, 10, false, PART_GPUS },
		{ run_urgent_gpu_job, 14, false, PART_GPUS },
		{ exit_command, 8, false, PART_GPUS },
		{ change_cap, 6, true, PART_GPUS },
		{ model_break_driver, 3, false, PART_GPUS },
		{ model_lose_gpu, 1, false, PART_GPUS },
		{ model_mend_driver, 6, false, PART_GPUS },
		{ model_start_container, 10, false, PART_CONTAINERS },
		{ model_remove_container, 6, false, PART_CONTAINERS },
		{ model_update_container, 6, false, PART_CONTAINERS },
		{ model_pause_container, 4, true, PART_CONTAINERS },
		{ model_suspend_container, 8, true, PART_CONTAINERS },
		{ throttle, 6, true, PART_CONTAINERS },
		{ leak, 16, true, PART_GUARD },
		{ model_end_leak, 8, false, PART_GUARD },
		{ wait_a_while, 4, false, PART_GUARD },
		{ model_trouble_recorder, 6, false, PART_RECORDING },
		{ wait_a_while, 4, false, PART_RECORDING },
	};
	int64_t total = 0;
	size_t picked = 0;

	for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
		int64_t weight = actions[i].weight * model->weights[actions[i].part];

		if (!weight || (actions[i].needs_agent && !agent_is_running()))
			continue;
		total += weight;
		picked = pick(model, 1, total) <= weight ? i : picked;
	}
	actions[picked].act(model);
}
