// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* AskController=yes, against a made-up slurmctld. */

#include "agent/node/slurmctld.h"
#include "agent/scenario.h"

#define ASKING "[slurm] AskController=yes"
#define AMPLE_SECONDS 30 /* for the first question, whatever the jitter */

static const char *name_of(unsigned job)
{
	static char name[32];

	snprintf(name, sizeof(name), "slurm-%u", job);
	return name;
}

static void start_job(unsigned job, const char *plugins_words)
{
	tell_slurmctld(job, "'name': 'train'");
	start_slurm_step(job, "batch", ALICE);
	if (plugins_words)
		ask(ROOT, "slurm_start job_id=%u step=batch uid=2001 %s", job, plugins_words);
}

static void end_job(unsigned job, const char *state)
{
	tell_slurmctld(job, "'state': '%s'", state);
	end_slurm_job(job);
}

static int64_t figure(const char *name)
{
	return json_get_int(json_object_get(look("status"), "slurm_controller"), name);
}

static const char *warning(void)
{
	return json_string_value(json_array_get(json_object_get(look("status"), "warnings"), 0)) ?:
												   "";
}

static const char *in_history(uint64_t id, const char *key)
{
	const json_t *record;
	size_t i;

	json_array_foreach(history_records(), i, record)
		if (json_get_u64(record, "id") == id)
			return json_get_text(record, key) ?: "null";
	return "absent";
}

static size_t count_in_history(const char *slurm_state)
{
	const json_t *record;
	size_t count = 0, i;

	json_array_foreach(history_records(), i, record)
		count += streq(json_get_text(record, "slurm_state") ?: "", slurm_state);
	return count;
}

SCENARIO(by_default_nothing_is_asked_and_no_success_is_claimed)
{
	boot();
	start_agent("");
	start_job(7, NULL);
	start_job(8, "nodes=1");
	ask(ROOT, "slurm_end job_id=8 step=batch status=15");
	end_job(7, "TIMEOUT");
	end_job(8, "TIMEOUT");
	pass_seconds(AMPLE_SECONDS);
	assert_null(helper_process("ballast-slurm"));
	assert_job("slurm-7", "slurm_state", "null");
	assert_job("slurm-7", "reason", "Slurm has not said how it ended");
	assert_job("slurm-8", "reason", "was killed by SIGTERM; Slurm has not said how it ended");
	assert_int_equal(trace_count("job slurm-7 is over after 0s: its exit status is unknown"),
			 1);
	assert_int_equal(trace_count("job slurm-8 is over after 0s: failed, as far as this node"),
			 1);
}

SCENARIO(each_final_state_reaches_the_record_and_history)
{
	static const char *const states[][2] = {
		{ "COMPLETED", "completed" }, { "FAILED", "failed" },
		{ "TIMEOUT", "timeout" },     { "DEADLINE", "timeout" },
		{ "CANCELLED", "cancelled" }, { "OUT_OF_MEMORY", "oom" },
		{ "PREEMPTED", "preempted" }, { "NODE_FAIL", "failed" },
		{ "BOOT_FAIL", "failed" },
	};

	boot();
	start_agent(ASKING);
	for (unsigned i = 0; i < ARRAY_SIZE(states); i++) {
		start_job(100 + i, NULL);
		tell_slurmctld(100 + i, "'status': %d, 'account': 'physics'", i == 1 ? 3 << 8 : 0);
		end_job(100 + i, states[i][0]);
	}
	pass_seconds(2 * AMPLE_SECONDS);
	for (unsigned i = 0; i < ARRAY_SIZE(states); i++) {
		assert_job(name_of(100 + i), "slurm_state", states[i][0]);
		assert_job(name_of(100 + i), "state", states[i][1]);
		assert_string_equal(in_history(i + 1, "slurm_state"), states[i][0]);
		assert_string_equal(in_history(i + 1, "state"), states[i][1]);
		assert_string_equal(in_history(i + 1, "slurm_account"), "physics");
	}
	assert_job("slurm-100", "reason", "null");
	assert_job("slurm-101", "exit_code", "3");
	assert_job("slurm-102", "exit_code", "null");
	assert_job("slurm-102", "reason", "reached its time limit in Slurm");
	assert_job("slurm-102", "name", "slurm-102");
	assert_job("slurm-102", "slurm_job_name", "train");
	assert_int_equal(slurmctld.questions, ARRAY_SIZE(states));
}

SCENARIO(a_finished_job_is_counted_once_in_slurms_state)
{
	AUTO_FREE char *totals = NULL;

	boot();
	start_agent(ASKING);
	start_job(7, "nodes=1");
	ask(ROOT, "slurm_end job_id=7 step=batch status=15");
	end_job(7, "TIMEOUT");
	pass_seconds(AMPLE_SECONDS);
	assert_job("slurm-7", "reason",
		   "reached its time limit in Slurm; here it was killed by SIGTERM");
	totals = json_dumps(look("totals"), JSON_COMPACT);
	assert_contains(totals, "\"timeout\":1");
	assert_null(strstr(totals, "\"failed\":1"));
}

SCENARIO(a_kill_at_our_own_ceiling_stays_out_of_memory)
{
	struct sim_process *task;

	boot(.no_swap = true);
	start_agent(ASKING " Enforce=memory");
	tell_slurmctld(7, "'state': 'FAILED'");
	task = start_slurm_step(7, "batch", ALICE);
	ask(ROOT, "slurm_start job_id=7 step=batch nodes=1 job_mem=100M");
	set_memory(task, 200);
	pass_seconds(1);
	end_slurm_job(7);
	pass_seconds(AMPLE_SECONDS);
	assert_job("slurm-7", "slurm_state", "FAILED");
	assert_job("slurm-7", "state", "oom");
	assert_contains(job_field("slurm-7", "reason"), "--mem");
}

SCENARIO(a_running_job_is_asked_about_once_and_gets_the_priority_of_its_qos)
{
	boot();
	start_agent(ASKING "\n[qos urgent] Priority=9\n[qos normal] Priority=1");
	start_job(7, "nodes=2 qos=urgent");
	tell_slurmctld(7, "'qos': 'normal', 'array_job_id': 4, 'array_task_id': 2");
	pass_seconds(600);
	assert_job("slurm-4_2", "priority", "1");
	ask(ROOT, "slurm_start job_id=7 step=batch qos=urgent");
	stop_agent_for_handover();
	start_agent(NULL);
	pass_seconds(600);
	assert_job("slurm-4_2", "priority", "1");
	assert_int_equal(slurmctld.questions, 1);
	assert_refused(ask(ROOT, "cancel job=slurm-7"), "job slurm-4_2 (train) is Slurm's");
}

SCENARIO(qos_sections_that_cannot_work_are_a_warning)
{
	boot();
	start_agent("[qos urgent] Priority=9");
	start_job(7, "nodes=1");
	assert_contains(warning(), "set AskController=yes");
	reload_agent(ASKING "\n[qos urgent] Priority=9");
	assert_string_equal(warning(), "");
}

SCENARIO(a_component_of_a_heterogeneous_job_is_never_frozen)
{
	boot();
	start_agent(ASKING " Enforce=suspend");
	start_job(7, "nodes=1 het_job_id=7");
	assert_refused(ask(ROOT, "suspend job=slurm-7+0"), "heterogeneous");
	tell_slurmctld(7, "'het_job_id': 7, 'het_job_offset': 0");

	/* An older plugin does not tell. */
	start_job(8, "nodes=1");
	tell_slurmctld(8, "'het_job_id': 7, 'het_job_offset': 1");
	ask(ROOT, "suspend job=slurm-8");
	pass_seconds(AMPLE_SECONDS);
	assert_job("slurm-7+1", "state", "running");
	assert_refused(ask(ROOT, "suspend job=slurm-8"), "heterogeneous");
}

SCENARIO(a_job_that_goes_on_elsewhere_is_followed_to_its_end)
{
	boot();
	start_agent(ASKING);
	start_job(7, "nodes=4");
	end_job(7, "RUNNING");
	start_slurm_step(7, "1", ALICE);
	end_job(7, "RUNNING");
	pass_seconds(3600);
	assert_job("slurm-7", "slurm_state", "null");
	assert_in_range(slurmctld.questions, 3600 / 125, 3600 / 60 + 8);
	tell_slurmctld(7, "'state': 'COMPLETING'");
	pass_seconds(200);
	assert_job("slurm-7", "slurm_state", "null");
	tell_slurmctld(7, "'state': 'CANCELLED'");
	pass_seconds(130);
	assert_int_equal(count_in_history("CANCELLED"), 2);
}

static void requeue_unseen_by_the_agent(const char *first, const char *second)
{
	boot();
	start_agent(ASKING);
	slurmctld.is_down = true;
	start_job(7, first);
	pass_seconds(2);
	end_job(7, "PENDING");
	pass_seconds(120);
	slurmctld_forgets(7);
	start_job(7, second);
	tell_slurmctld(7, "'restart_count': 1");
	pass_seconds(2);
	end_job(7, "COMPLETED");
	slurmctld.is_down = false;
	pass_seconds(150);
	assert_string_equal(in_history(1, "slurm_state"), "REQUEUED");
	assert_string_equal(in_history(1, "state"), "preempted");
	assert_string_equal(in_history(2, "slurm_state"), "COMPLETED");
	assert_job("slurm-7", "slurm_restart_count", "1");
}

SCENARIO(each_run_of_a_requeued_job_has_its_own_state)
{
	requeue_unseen_by_the_agent("nodes=1 restart_count=0", "nodes=1 restart_count=1");
	requeue_unseen_by_the_agent(NULL, NULL);
}

SCENARIO(a_job_that_runs_again_before_the_agent_is_back_has_two_records)
{
	boot();
	start_agent(ASKING);
	start_job(7, "nodes=1 restart_count=0");
	set_load(start_slurm_step(7, "0", ALICE), 1);
	pass_seconds(2);
	kill_agent();
	end_job(7, "PENDING");
	pass_seconds(120);
	slurmctld_forgets(7);
	start_job(7, NULL);
	tell_slurmctld(7, "'restart_count': 1");
	start_agent(NULL);
	pass_seconds(AMPLE_SECONDS);
	assert_job("1", "slurm_state", "REQUEUED");
	assert_job("1", "cpu_ns", "2000000000");
	assert_job("2", "state", "running");
	assert_job("2", "slurm_restart_count", "1");
}

SCENARIO(a_job_that_is_forgotten_or_whose_id_is_anothers_stays_unknown)
{
	boot();
	start_agent(ASKING);
	start_job(7, "nodes=1");
	start_job(8, "nodes=1");
	end_job(7, "FAILED");
	end_job(8, "FAILED");
	slurmctld_forgets(7);
	tell_slurmctld(8, "'uid': %d", BOB);
	pass_seconds(600);
	assert_job("slurm-7", "slurm_state", "null");
	assert_job("slurm-8", "slurm_state", "null");
	assert_job("slurm-8", "slurm_job_name", "null");
	assert_int_equal(figure("states_missed"), 2);
	assert_int_equal(figure("jobs_pending"), 0);
	assert_int_equal(slurmctld.questions, 3);

	/* Root was needed only to be sure. */
	start_job(9, NULL);
	pass_seconds(AMPLE_SECONDS);
	assert_int_equal(trace_count("ballast-slurm nobody"), 2);
}

SCENARIO(root_asks_where_jobs_are_private)
{
	boot();
	start_agent(ASKING);
	slurmctld.hides_jobs = true;
	for (unsigned job = 7; job < 10; job++) {
		start_job(job, NULL);
		end_job(job, "TIMEOUT");
		pass_seconds(AMPLE_SECONDS);
	}
	assert_int_equal(count_in_history("TIMEOUT"), 3);
	assert_int_equal(slurmctld.questions, 4);
}

static void outlast(bool *fault, const char *said)
{
	boot();
	start_agent(ASKING);
	*fault = true;
	for (unsigned job = 7; job < 27; job++) {
		start_job(job, NULL);
		end_job(job, "CANCELLED");
	}
	pass_seconds(1);
	assert_string_equal(in_history(1, "state"), "completed");
	finish(run(BOB, "name=own"), 0);
	assert_job("own", "state", "completed");
	pass_seconds(1200);
	assert_contains(warning(), said);
	assert_in_range(slurmctld.questions, 5, 1200 / 60 + 5);
	assert_in_range(figure("failures"), slurmctld.questions - 1, slurmctld.questions);
	assert_int_equal(figure("jobs_pending"), 20);
	*fault = false;
	pass_seconds(240);
	assert_int_equal(count_in_history("CANCELLED"), 20);
	assert_string_equal(warning(), "");
}

SCENARIO(a_dead_or_hung_controller_blocks_nothing_and_is_asked_ever_less)
{
	outlast(&slurmctld.is_down, "AskController: Unable to contact");
	outlast(&slurmctld.hangs, "AskController: its helper gave no answer");
}

SCENARIO(a_state_that_comes_after_a_crash_or_a_reboot_reaches_history)
{
	boot();
	start_agent(ASKING);
	start_job(7, "nodes=1");
	start_job(8, "nodes=1");
	start_job(9, "nodes=1 restart_count=0");
	end_job(7, "TIMEOUT");
	pass_seconds(0.5);
	assert_string_equal(in_history(1, "slurm_state"), "null");
	kill_agent();
	end_job(8, "CANCELLED");
	start_agent(NULL);
	pass_seconds(AMPLE_SECONDS);
	assert_string_equal(in_history(1, "state"), "timeout");
	assert_string_equal(in_history(2, "state"), "cancelled");
	reboot_node();
	tell_slurmctld(9, "'state': 'NODE_FAIL'");
	start_agent(NULL);
	pass_seconds(AMPLE_SECONDS);
	assert_string_equal(in_history(3, "slurm_state"), "NODE_FAIL");
	assert_contains(in_history(3, "reason"), "here it was lost when the node restarted");
}

SCENARIO(a_job_is_kept_until_its_state_comes)
{
	boot();
	start_agent(ASKING);
	start_job(7, NULL);
	end_job(7, "COMPLETING");
	for (int i = 0; i < 230; i++) {
		finish(run(BOB, "name=filler"), 0);
		pass_seconds(0.1);
	}
	tell_slurmctld(7, "'state': 'FAILED'");
	pass_seconds(130);
	assert_string_equal(in_history(1, "slurm_state"), "FAILED");
	assert_int_equal(json_array_size(history_records()), 231);
}

SCENARIO(a_busy_node_keeps_to_its_rate_and_asks_first_about_what_is_over)
{
	size_t before = 0;

	boot();
	start_agent(ASKING);
	for (unsigned job = 1; job <= 160; job++)
		start_job(job, NULL);
	for (unsigned job = 41; job <= 160; job++)
		end_job(job, "FAILED");
	for (int minute = 0; minute < 5; minute++) {
		pass_seconds(60);
		assert_in_range(slurmctld.questions - before, 20, 35);
		before = slurmctld.questions;
	}
	assert_int_equal(count_in_history("FAILED"), 120);
	assert_int_equal(slurmctld.most_rows, 1);
}

static void end_tasks(unsigned first_index)
{
	boot();
	start_agent(ASKING);
	for (unsigned index = first_index; index < first_index + 20; index++) {
		AUTO_FREE char *words =
			xasprintf("nodes=1 array_job_id=50 array_task_id=%u", index);

		start_job(51 + index, words);
		tell_slurmctld(51 + index, "'array_job_id': 50, 'array_task_id': %u", index);
		end_job(51 + index, "COMPLETED");
	}
	pass_seconds(90);
	assert_int_equal(count_in_history("COMPLETED"), 20);
}

SCENARIO(only_an_arrays_first_tasks_share_a_question)
{
	end_tasks(0);
	assert_int_equal(slurmctld.questions, 1);
	end_tasks(5000);
	assert_int_equal(slurmctld.most_rows, 1);
}

SCENARIO(a_reload_turns_it_off_and_on)
{
	boot();
	start_agent(ASKING);
	slurmctld.hangs = true;
	start_job(7, NULL);
	start_job(8, NULL);
	end_job(7, "FAILED");
	pass_seconds(AMPLE_SECONDS);
	reload_agent("");
	pass_seconds(600);
	assert_null(helper_process("ballast-slurm"));
	assert_int_equal(slurmctld.questions, 1);
	assert_string_equal(warning(), "");
	slurmctld.hangs = false;
	reload_agent(ASKING);
	pass_seconds(AMPLE_SECONDS);
	assert_job("slurm-8", "slurm_job_name", "train");
	assert_job("slurm-7", "slurm_state", "null");
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
