// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a user is told after an out-of-memory kill, and memory that finished jobs leave behind. */

#include "agent/node/parts.h"
#include "agent/scenario.h"

#define RUN_LEFTOVERS "/run/ballast/leftovers.json"

/* The advice must be a request that starts at once on the node as it is. */
static uint64_t follow_advice(const struct sim_command *killed)
{
	const char *option = strstr(killed->notice, "such as --mem ");
	AUTO_FREE char *options = NULL;
	uint64_t mib;

	assert_non_null(option);
	mib = strtoull(option + strlen("such as --mem "), NULL, 10);
	options = xasprintf("name=again mem=%" PRIu64 "M", mib);
	run(ALICE, options);
	assert_job("again", "state", "running");
	return mib;
}

static void assert_cause(const char *job, const char *cause, const char *words)
{
	assert_job(job, "oom_cause", cause);
	assert_contains(job_field(job, "reason"), words);
	assert_null(strstr(job_field(job, "reason"), "ask for more"));
}

SCENARIO(node_runs_out_when_a_job_is_near_its_ceiling)
{
	struct sim_command *job;

	boot(.memory_mib = 1900, .no_swap = true);
	start_agent("");
	job = run(ALICE, "name=big mem=1200M", .mib = 1150);
	spawn(ROOT, "database", .mib = 900);
	pass_seconds(1);
	assert_cause("big", "node", "the node was full, so a larger --mem would not help");
	assert_contains(job->notice, job_field("big", "reason"));
}

SCENARIO(ceiling_of_all_jobs_is_named)
{
	boot(.no_swap = true);
	start_agent("RealMemory=1000");
	run(ALICE, "name=big mem=800M", .mib = 750);
	run(BOB, "name=unasked", .mib = 400);
	pass_seconds(1);
	assert_cause("big", "all_jobs", "all jobs' common limit of 1000M was reached");
}

SCENARIO(users_slice_is_named_and_bounds_the_advice)
{
	struct sim_process *shell;
	struct sim_command *small;

	boot(.systemd = true, .no_swap = true);
	start_agent("[users] Enforce=yes Mem=300M");
	shell = log_user_in(ALICE);
	pass_seconds(2);
	run(ALICE, "name=big mem=500M", .mib = 400, .parent = shell);
	pass_seconds(1);
	assert_cause("big", "user", "its user's limit of 300M was reached");

	small = run(ALICE, "name=small mem=200M", .mib = 250, .parent = shell);
	pass_seconds(1);
	assert_job("small", "oom_cause", "job");
	assert_int_equal(follow_advice(small), 300);
}

SCENARIO(limit_that_a_job_sets_inside_itself_is_named)
{
	struct sim_command *job;

	boot(.v1 = true, .no_swap = true);
	start_agent("");
	job = run(ALICE, "name=pod mem=500M");
	make_cgroup(CGROUPS "/memory/ballast/1/0/box");
	write_file(CGROUPS "/memory/ballast/1/0/box/memory.limit_in_bytes", "104857600");
	move_process(job->process, CGROUPS "/memory/ballast/1/0/box");
	set_memory(job->process, 200);
	pass_seconds(1);
	assert_cause("pod", "inner", "an inner cgroup's limit of 100M was reached");
}

SCENARIO(doubled_request_is_cut_to_what_would_start)
{
	struct sim_command *job;

	boot(.memory_mib = 1900, .no_swap = true);
	start_agent("");
	spawn(ROOT, "database", .mib = 300);
	job = run(ALICE, "name=big mem=1200M", .mib = 1300);
	pass_seconds(1);
	assert_job("big", "oom_cause", "job");
	assert_in_range(follow_advice(job), 1400, 1600);
	assert_contains(job_field("big", "reason"), "the most that it can have here");
}

SCENARIO(job_that_had_all_there_is_gets_no_number)
{
	boot(.no_swap = true);
	start_agent("RealMemory=1000");
	run(ALICE, "name=big mem=1000M", .mib = 1100);
	pass_seconds(1);
	assert_cause("big", "job", "that is all that this node gives a job");
}

SCENARIO(advice_exceeds_a_request_that_is_above_its_ceiling)
{
	boot(.no_swap = true);
	start_agent("AllowedRAMSpace=50");
	assert_int_equal(follow_advice(run(ALICE, "name=half mem=400M", .mib = 300)), 800);
}

SCENARIO(advice_for_a_step_fits_inside_its_job)
{
	struct sim_command *job, *step;

	boot(.no_swap = true);
	start_agent("");
	job = run(ALICE, "name=outer mem=300M");
	step = run(ALICE, "mem=200M", .mib = 250, .parent = job->process);
	assert_contains(step->notice, "ask the step for more, such as --mem 300M");
	assert_job("outer", "oom_cause", "step");
}

SCENARIO(slurms_summary_has_the_advice)
{
	struct sim_process *task;

	boot(.no_swap = true);
	start_agent("RealMemory=1000\n[slurm] Enforce=memory");
	task = start_slurm_step(7, "batch", ALICE);
	ask(ROOT, "slurm_start job_id=7 step=batch uid=2001 nodes=1 job_mem=600M step_mem=600M");
	set_memory(task, 700);
	pass_seconds(1);
	assert_contains(
		json_get_text(ask(ROOT, "slurm_end job_id=7 step=batch status=9"), "summary"),
		"it ran out of memory: next time ask for more, such as --mem 1000M, the most");
}

SCENARIO(end_of_a_job_that_survived_a_kill_says_so)
{
	struct sim_command *job;

	trace_events();
	boot(.no_swap = true);
	start_agent("");
	job = run(ALICE, "name=pipeline mem=100M");
	spawn(ALICE, "sort", .mib = 200, .parent = job->process);
	finish(job, 0);
	assert_job("pipeline", "state", "completed");
	assert_contains(trace_so_far(), "completed, but the kernel killed 1 of its processes");
}

/* As "job:MiB job:~MiB", in the order of the status. The second is an estimate. */
static const char *leftovers_seen_by(uid_t uid)
{
	static char text[256];
	const json_t *entry;
	size_t i, length = 0;

	text[0] = '\0';
	json_array_foreach(json_object_get(ask(uid, "status"), "leftovers"), i, entry)
		length += snprintf(text + length, sizeof(text) - length, "%s%s:%s%" PRIu64,
				   i ? " " : "", json_get_text(entry, "name"),
				   json_get_bool(entry, "estimated") ? "~" : "",
				   json_get_u64(entry, "tmpfs_bytes") / MIB);
	return text;
}

static uint64_t outside_mib(const char *key)
{
	return json_get_u64(json_object_get(look("status"), "outside"), key) / MIB;
}

static struct sim_tmpfs_file *leave(uid_t uid, const char *options, uint64_t mib)
{
	struct sim_command *job = run(uid, options);
	struct sim_tmpfs_file *file = write_to_tmpfs(job->process, mib);

	finish(job, 0);
	return file;
}

static void leftovers_follow_their_files(void)
{
	struct sim_tmpfs_file *first, *second, *others;
	struct sim_command *job;

	start_agent("");
	job = run(ALICE, "name=cancelled");
	first = write_to_tmpfs(job->process, 300);
	second = write_to_tmpfs(job->process, 200);
	ask(ALICE, "cancel job=cancelled");
	pass_seconds(1);
	assert_contains(job->notice, "job 1 (cancelled) left 500M in tmpfs or shared memory");
	assert_job("cancelled", "tmpfs_left_bytes", "524288000");
	others = leave(BOB, "name=other", 250);
	leave(BOB, "name=tidy", 1);
	assert_job("tidy", "tmpfs_left_bytes", "null");
	assert_string_equal(leftovers_seen_by(ALICE), "cancelled:500 other:250");

	delete_from_tmpfs(first);
	assert_string_equal(leftovers_seen_by(ALICE), "other:250 cancelled:200");
	stop_agent();
	delete_from_tmpfs(others);
	start_agent(NULL);
	assert_string_equal(leftovers_seen_by(ALICE), "cancelled:200");
	delete_from_tmpfs(second);
	assert_string_equal(leftovers_seen_by(ALICE), "");
}

SCENARIO(leftovers_follow_their_files_on_v2)
{
	boot();
	leftovers_follow_their_files();
}

SCENARIO(leftovers_follow_their_files_on_v1_under_systemd)
{
	boot(.v1 = true, .systemd = true);
	leftovers_follow_their_files();
}

SCENARIO(inherited_leftovers_are_told_apart_by_what_goes)
{
	struct sim_tmpfs_file *first, *second, *others;
	struct sim_command *job;

	boot(.hands_pages_on = true);
	start_agent("");
	write_to_tmpfs(run(CAROL, "name=live")->process, 400);
	job = run(ALICE, "name=two");
	first = write_to_tmpfs(job->process, 300);
	second = write_to_tmpfs(job->process, 200);
	finish(job, 0);
	others = leave(BOB, "name=one", 250);
	assert_string_equal(leftovers_seen_by(ROOT), "two:500 one:250");
	delete_from_tmpfs(first);
	assert_string_equal(leftovers_seen_by(ROOT), "one:~250 two:~200");
	kill_agent();
	delete_from_tmpfs(others);
	start_agent(NULL);
	assert_string_equal(leftovers_seen_by(ROOT), "two:~200");
	delete_from_tmpfs(second);
	assert_string_equal(leftovers_seen_by(ROOT), "");
}

SCENARIO(inherited_leftover_follows_its_pages_past_a_logout)
{
	struct sim_tmpfs_file *file;
	struct sim_process *shell;
	struct sim_command *job;

	boot(.systemd = true, .hands_pages_on = true);
	start_agent("");
	shell = log_user_in(ALICE);
	pass_seconds(2);
	job = run(ALICE, "name=unseen", .parent = shell);
	file = write_to_tmpfs(job->process, 300);
	kill_agent();
	finish(job, 0);
	start_agent(NULL);
	assert_string_equal(leftovers_seen_by(ROOT), "unseen:~300");
	kill_agent();
	end_process(shell, 0);
	remove_slice(ALICE);
	log_user_in(ALICE);
	start_agent(NULL);
	pass_seconds(2);
	assert_string_equal(leftovers_seen_by(ROOT), "unseen:~300");
	delete_from_tmpfs(file);
	assert_string_equal(leftovers_seen_by(ROOT), "");
}

SCENARIO(files_of_no_named_job_hide_no_deletion)
{
	struct sim_tmpfs_file *file;

	boot(.hands_pages_on = true);
	start_agent("");
	for (int i = 0; i < 10; i++)
		leave(BOB, "name=small", 3);
	file = leave(ALICE, "name=large", 100);
	pass_seconds(2);
	delete_from_tmpfs(file);
	assert_string_equal(leftovers_seen_by(ROOT), "");
}

SCENARIO(fall_that_could_be_anyones_is_shared)
{
	struct sim_tmpfs_file *file;
	struct sim_command *job;

	boot(.hands_pages_on = true);
	start_agent("");
	job = run(ALICE, "name=two");
	file = write_to_tmpfs(job->process, 100);
	write_to_tmpfs(job->process, 500);
	finish(job, 0);
	leave(BOB, "name=one", 400);
	pass_seconds(2);
	delete_from_tmpfs(file);
	assert_string_equal(leftovers_seen_by(ROOT), "two:~540 one:~360");
}

SCENARIO(outside_memory_is_divided_by_kind)
{
	boot();
	start_agent("");
	leave(ALICE, "name=gone", 500);
	write_to_tmpfs(run(BOB, "name=live", .mib = 70)->process, 100);
	write_to_tmpfs(spawn(ROOT, "daemon", .mib = 30), 20);
	pass_seconds(2);
	assert_int_equal(outside_mib("mem_bytes"), 550);
	assert_int_equal(outside_mib("tmpfs_bytes"), 520);
	assert_int_equal(outside_mib("processes_bytes"), 30);
	assert_int_equal(outside_mib("kernel_bytes"), 0);
}

SCENARIO(leftovers_are_private_under_private_data)
{
	boot();
	start_agent("PrivateData=yes");
	leave(ALICE, "name=secret", 100);
	leave(BOB, "name=mine", 50);
	assert_string_equal(leftovers_seen_by(BOB), "mine:50");
	assert_string_equal(leftovers_seen_by(ROOT), "secret:100 mine:50");
}

SCENARIO(leftover_is_found_once_wherever_the_agent_dies)
{
	for (unsigned effect = 1; effect <= 8; effect++) {
		struct sim_command *job;

		boot(.systemd = true);
		start_agent("");
		job = run(ALICE, "name=gone");
		write_to_tmpfs(job->process, 100);
		crash_before_effect(effect);
		finish(job, 0);
		crash_before_effect(0);
		if (!agent_is_running())
			start_agent(NULL);
		pass_seconds(2);
		assert_string_equal(leftovers_seen_by(ROOT), "gone:100");
	}
}

SCENARIO(leftovers_of_an_earlier_boot_are_forgotten)
{
	AUTO_FREE char *saved = NULL;

	boot();
	start_agent("");
	leave(ALICE, "name=gone", 100);
	saved = xstrdup(read_file(RUN_LEFTOVERS));
	assert_contains(saved, "gone");
	reboot_node();
	write_file(RUN_LEFTOVERS, saved);
	start_agent(NULL);
	assert_string_equal(leftovers_seen_by(ROOT), "");
}

SCENARIO(login_is_not_blamed_for_what_its_job_left)
{
	struct sim_process *shell;
	struct sim_command *job;

	boot(.systemd = true);
	start_agent("[users] Mem=1G");
	shell = log_user_in(ALICE);
	pass_seconds(2);
	job = run(ALICE, "name=inner", .parent = shell);
	write_to_tmpfs(job->process, 300);
	write_to_tmpfs(shell, 40);
	finish(job, 0);
	assert_string_equal(leftovers_seen_by(ROOT), "inner:300");
	end_process(shell, 0);
	remove_slice(ALICE);
	pass_seconds(5);
	assert_string_equal(leftovers_seen_by(ROOT), "inner:300 alice:40");
}

SCENARIO(smallest_leftovers_give_way)
{
	const json_t *list;

	boot(.memory_mib = 8192);
	start_agent("");
	for (int i = 0; i < 256; i++)
		leave(ALICE, "name=small", 8);
	leave(ALICE, "name=large", 100);
	leave(ALICE, "name=tiny", 5);
	list = json_object_get(look("status"), "leftovers");
	assert_int_equal(json_array_size(list), 256);
	assert_string_equal(json_get_text(json_array_get(list, 0), "name"), "large");
	assert_string_equal(json_get_text(json_array_get(list, 255), "name"), "small");
}

SCENARIO(victim_that_has_grown_since_its_last_sample_is_swapped_out_before_the_waiter_starts)
{
	struct sim_command *low, *urgent;

	boot();
	start_agent("RealMemory=1200M\n" EAGER_QUEUE);
	low = run(ALICE, "name=low mem=600M", .mib = 1);
	urgent = run(BOB, "name=urgent mem=1G priority=5", .mib = 900);
	low->process->work.mib = 500;
	/* The last of its growth, before the freeze takes hold. */
	sim_charge(low->process, 499 * MIB, 0);
	pass_seconds(1);
	assert_job("urgent", "state", "running");
	assert_int_equal(urgent->process->resident_bytes, 900 * MIB);
}

/* Her slice may have no swap, so neither victim frees anything. */
SCENARIO(victims_that_hold_each_others_memory_do_not_wait_for_ever)
{
	struct sim_command *small, *large, *urgent;

	boot(.systemd = true, .swap_mib = 4096);
	start_agent(EAGER_QUEUE "[users] Enforce=yes Mem=2G");
	small = run(ALICE, "name=small mem=512M", .mib = 384);
	large = run(ALICE, "name=large mem=1G", .mib = 768);
	pass_seconds(2);
	reload_agent("RealMemory=1200M\n" EAGER_QUEUE "[users] Enforce=yes Mem=2G");
	urgent = run(BOB, "name=urgent mem=1100M priority=5");
	pass_seconds(1);
	assert_true(is_frozen(small->process) && is_frozen(large->process));
	pass_seconds(20);
	assert_false(is_frozen(small->process));
	finish(small, 0);
	pass_seconds(1);
	assert_false(is_frozen(large->process));
	finish(large, 0);
	assert_non_null(urgent->cgroup);
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
