// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The helpers' replies, as a real agent reads them. The first line names a helper, and each other
 * line takes the place of that helper's next reply. An empty line lets a true reply through.
 * A launcher speaks first, so its lines are requests.
 */

#include "agent/node/gpus.h"
#include "agent/node/recording.h"
#include "agent/node/slurmctld.h"
#include "fuzz/agent.h"
#include "fuzz/fuzz.h"
#include "fuzz/mutator.h"
#include "protocol.h"

#define QUEUE "[queue default] MaxUserPriority=5 Grace=0 MinRunTime=0 GpuCheckpoint=yes\n"

static const char *forged_helper;
static char *forged_lines;

void fuzz_setup(void)
{
	mutator_add_keys(
		"trouble exiting gpus brief uuid name pci vendor index selector cpus devices lost "
		"mig "
		"note memory_total_bytes memory_bytes utilization watts energy_mj limit_mw "
		"least_limit_mw most_limit_mw processes pid graphics_only error code failed jobs "
		"answered job_id uid restart_count state start_time status nodes array_job_id "
		"array_task_id het_job_id het_job_offset partition qos account cluster set_aside "
		"send_again requests jobs_done unwritten bytes frames frames_lost events_lost "
		"last_event time ran op job step errno");
}

static const char *forge(const char *command)
{
	const char *line = skip_prefix(command, forged_helper) ? strsep(&forged_lines, "\n") : NULL;

	return line && *line ? line : NULL;
}

/* Each GPU has a name that is safe in a list with commas, and at most one job. */
static void check_gpus(void)
{
	AUTO_JSON json_t *taken = json_object();
	const json_t *jobs, *job, *uuid;
	size_t i, k;

	check((look("gpus") || *last_refusal()) && look("power"));
	jobs = look("jobs");
	json_array_foreach(jobs, i, job) {
		json_array_foreach(json_object_get(job, "gpus"), k, uuid) {
			const char *name = json_string_value(uuid);

			check(name && !strpbrk(name, ",/ \n"));
			if (!streq(json_get_text(job, "state"), "running"))
				continue;
			check(!json_object_get(taken, name));
			json_put_bool(taken, name, true);
		}
	}
}

static void use_gpus(void)
{
	struct sim_command *low = run(ALICE, "name=low gpus=2"), *urgent;

	pass_seconds(0.3);
	use_gpu(low->process, 0, 100, 1);
	ask(ROOT, "power_cap watts=500");
	pass_seconds(1.2);
	check_gpus();
	ask(ROOT, "power_cap watts=0");
	urgent = run(BOB, "name=urgent gpus=1 priority=5");
	pass_seconds(1);
	finish(urgent, 0);
	pass_seconds(1);
	check_gpus();
}

/* Whatever the controller is said to think, a job is its cgroup's owner's, and lives as long. */
static void use_slurm(void)
{
	uint64_t id;

	tell_slurmctld(7, "'name': 'train'");
	start_slurm_step(7, "batch", ALICE);
	ask(ROOT, "slurm_start job_id=7 step=batch uid=%d", ALICE);
	id = json_get_u64(look("show job=slurm-7"), "id");
	pass_seconds(30);
	check(streq(job_field(sim_text("%" PRIu64, id), "state"), "running"));
	end_slurm_job(7);
	pass_seconds(30);
	check(json_get_u64(look("show job=%" PRIu64, id), "uid") == ALICE);
	check(!streq(json_get_text(look("show job=%" PRIu64, id), "state"), "running"));
}

static void use_history(void)
{
	for (int i = 0; i < 2; i++) {
		finish(run(ALICE, "name=short"), i);
		pass_seconds(0.3);
		check(look("history") || *last_refusal());
	}
}

static void use_recording(void)
{
	const json_t *frame;
	size_t i;

	pass_seconds(2.5);
	check(look("recorded_events") || *last_refusal());
	json_array_foreach(sim_recording()->frames, i, frame)
		check(json_get_real(frame, "start_time") >=
		      (i ? json_get_real(json_array_get(sim_recording()->frames, i - 1),
					 "end_time") :
			   0));
}

static void use_hook(void)
{
	const json_t *hook;

	finish(run(ALICE, "name=short"), 1);
	pass_seconds(0.5);
	hook = json_object_get(look("status"), "hook");
	check(json_get_int(hook, "failures") <= json_get_int(hook, "runs"));
	check(json_get_u64(hook, "queued") <= 10 && json_get_u64(hook, "runs") <= 10);
}

static void hear_cue(struct sim_connection *connection, json_t *message)
{
	const json_t *credentials = json_object_get(message, "credentials");

	check(!credentials || json_get_u64(credentials, "uid") == ALICE);
}

/* It is root's, but only what it has to say of its own job is tried here. */
static void use_launcher(void)
{
	struct sim_connection *connection = NULL;
	uint64_t id;

	faults.launchers_hang = true;
	id = submit(ALICE, "name=batch");
	for_each_process(process)
		if (skip_prefix(process->name, "job-"))
			connection = sim_connect(process, ROOT);
	check(connection);
	connection->heard = hear_cue;
	for (const char *line; (line = strsep(&forged_lines, "\n")) && connection->fd >= 0;) {
		AUTO_JSON json_t *request = json_loads(line, 0, NULL);

		if (skip_prefix(json_get_text(request, "op") ?: "", "launch"))
			sim_send(connection, request, -1);
		sim_settle();
	}
	sim_disconnect(connection);
	faults.launchers_hang = false;
	pass_seconds(0.1);
	check(times_run(id) <= 1 && (!process_of_job(id) || process_of_job(id)->uid == ALICE));
}

static const struct {
	const char *helper, *settings;
	void (*use)(void);
} uses[] = {
	{ "ballast-gpu watch", "\n[gpus] Isolate=yes Power=yes", use_gpus },
	{ "ballast-gpu control", "\n[gpus] Power=yes", use_gpus },
	{ "ballast-slurm", "SampleInterval=10s\n[slurm] AskController=yes", use_slurm },
	{ "ballast-history", "", use_history },
	{ "ballast-recording", "RecordingInterval=1s", use_recording },
	{ "ballast-hook", "Hook=/usr/bin/notify", use_hook },
	{ "ballast-launch", "", use_launcher },
};

void fuzz_one(char *text, size_t size)
{
	struct sim_command *bystander;
	size_t i = 0;

	forged_lines = text;
	forged_helper = strsep(&forged_lines, "\n");
	while (i < ARRAY_SIZE(uses) && !streq(uses[i].helper, forged_helper))
		i++;
	if (i == ARRAY_SIZE(uses))
		return;
	if (uses[i].use == use_gpus)
		add_gpus(2);
	write_file("/usr/bin/notify", "");
	faults.forged_reply = forge;
	start_agent(sim_text("%s\n" QUEUE, uses[i].settings));
	bystander = run(ROOT, "name=bystander priority=9");
	uses[i].use();
	check(look("status") && look("totals") && !blocking_call());
	check(is_alive(bystander->process) && !is_frozen(bystander->process));
	/* What the agent has kept of the replies, the next must be able to read. */
	faults.forged_reply = NULL;
	stop_agent_for_handover();
	start_agent(NULL);
	for (int id = 1; id <= 3; id++)
		check(!sim_find(sim_text(STATE_DIRECTORY "/jobs/%d.json.damaged", id)));
	check(streq(job_field("bystander", "state"), "running"));
}
