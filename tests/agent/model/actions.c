// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The random things that happen to the node. */

#include <signal.h>

#include "agent/model/model.h"

/* The choices have the type of the first, and for text that is a pointer. */
#define ONE_OF(model, first, ...)                                              \
	({                                                                     \
		const typeof((first) + 0) choices_[] = { first, __VA_ARGS__ }; \
                                                                               \
		choices_[pick(model, 0, (int64_t)ARRAY_SIZE(choices_) - 1)];   \
	})

const char *model_pick_settings(struct model *model)
{
	const char *node = ONE_OF(model, "", "", "Governor=load GovernorInterval=500ms",
				  "PowerFreeze=yes", "RealMemory=1200M", "AllowedRAMSpace=120");
	const char *batch =
		one_in(model, 4) ? "" : "[queue batch] Action=kill Grace=0 MinRunTime=0\n";
	const char *grace = ONE_OF(model, "0", "0", "500ms");
	const char *users = one_in(model, 3) ? "[users] Enforce=yes Cpus=3 Tasks=500\n" : "";

	model->is_member = one_in(model, 6);
	model->was_member |= model->is_member;
	return sim_text(
		"KillWait=1s %s\n[queue default] MaxUserPriority=%d DefaultMem=%dM Grace=%s "
		"MinRunTime=0\n%s%s%s",
		node, MODEL_MAX_PRIORITY, MODEL_DEFAULT_MIB, grace, batch, users,
		model->is_member ? "[cluster] SafeShare=200" : "");
}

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
	if (one_in(model, 6)) {
		job.may_be_ended = true;
		options = ONE_OF(model, "queue=batch", "queue=batch", "time=1s", "no_wait");
	} else if (one_in(model, 6)) {
		job.has_own_cpus = true;
		job.size.cpus = 1;
		options = sim_text("%s cpu_freq=%s", options, ONE_OF(model, "low", "medium-high"));
	}
	start_command(model, uid, job, options);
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
	if (ask_about(job, "update", fields))
		job->size = job->size_in_doubt = size;
	else if (!*last_refusal())
		job->size_in_doubt = size;
}

static void change_cap(struct model *model)
{
	ask(ROOT, "power_cap watts=%d", ONE_OF(model, 0, 0, 70, 100, 140, 220));
}

static void reload(struct model *model)
{
	reload_agent(model_pick_settings(model));
}

static void hand_over(struct model *model)
{
	stop_agent_for_handover();
}

static void stop(struct model *model)
{
	unsigned crashes = sim_crashes();
	bool restored = stop_agent();

	if (sim_crashes() == crashes)
		model_check_stop(model, restored);
}

static void reboot(struct model *model)
{
	/* A record that the disk has refused is only in memory. */
	for_each_command(command, model)
		command->lost_to_reboot |= !command->seen_over || model->a_write_has_failed;
	model_note_reboot(model);
	if (!model->submission_count || one_in(model, 2)) {
		reboot_node();
		return;
	}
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
	step_clock(ONE_OF(model, -3600.0, 90.0));
}

static void kill_history(struct model *model)
{
	if (helper_process("ballast-history"))
		send_signal(helper_process("ballast-history"), SIGKILL);
}

static void wait_a_while(struct model *model)
{
	pass_seconds(1);
}

void model_act(struct model *model)
{
	static const struct {
		void (*act)(struct model *model);
		int64_t weight;
		bool needs_agent;
	} actions[] = {
		{ model_run_job, 40, false },
		{ run_step, 10, false },
		{ exit_command, 24, false },
		{ kill_command_or_client, 6, false },
		{ log_in_or_out, 6, false },
		{ wait_a_while, 6, false },
		{ reboot, 1, false },
		{ lift_a_quota, 3, false },
		{ set_the_clock, 2, false },
		{ kill_history, 2, true },
		{ stop_or_continue, 8, true },
		{ suspend_or_resume, 14, true },
		{ cancel, 10, true },
		{ update, 16, true },
		{ change_cap, 12, true },
		{ reload, 10, true },
		{ hand_over, 4, true },
		{ stop, 12, true },
		{ model_submit, 40, true },
		{ model_exit_task, 24, false },
		{ model_cancel_submission, 6, true },
		{ reboot_with_submissions, 10, false },
	};
	int64_t total = 0;
	size_t picked = 0;

	for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
		if (actions[i].needs_agent && !agent_is_running())
			continue;
		total += actions[i].weight;
		picked = pick(model, 1, total) <= actions[i].weight ? i : picked;
	}
	actions[picked].act(model);
}
