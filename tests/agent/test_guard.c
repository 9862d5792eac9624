// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The guard, on the made-up node, which has no PSI, no cache, and charges that follow a process. */

#include "agent/node/parts.h"
#include "agent/scenario.h"

#define ENFORCED "[guard] Enforce=yes Reserve=200M "
/* With no swap of her own, a tree that is held cannot make room by itself. */
#define LIMITED "[users] Enforce=yes Mem=2G\n"
#define STEP_SECONDS 0.05

static uint64_t least_available_mib;

/* Time passes, in which the process grows whenever it can run. The kernel reclaims throughout. */
static void leak_for(double seconds, struct sim_process *process, uint64_t mib_per_second,
		     uint64_t up_to_mib)
{
	static unsigned scans;

	for (int i = 0; i < seconds / STEP_SECONDS && agent_is_running(); i++) {
		if (is_alive(process) && !is_frozen(process) && !process->stalled)
			process->work.mib = MIN(process->work.mib + mib_per_second / 20, up_to_mib);
		sim_put("/proc/vmstat", sim_text("pgscan_kswapd %u\n", ++scans));
		pass_seconds(STEP_SECONDS);
		least_available_mib =
			MIN(least_available_mib,
			    sim.machine.memory_mib - sim_root_cgroup(MEMORY)->resident_bytes / MIB);
	}
}

static void leak_until_frozen(struct sim_process *process)
{
	for (int i = 0; i < 400 && !is_frozen(process) && agent_is_running(); i++)
		leak_for(STEP_SECONDS, process, 400, 9000);
}

struct login {
	struct sim_process *shell, *editor, *leak;
};

static struct login log_in(void)
{
	struct sim_process *shell =
		sim.machine.systemd ? log_user_in(ALICE) : spawn(ALICE, "shell", .mib = 1);
	struct login login = { shell, spawn(ALICE, "editor", .mib = 900, .parent = shell), NULL };

	pass_seconds(2);
	login.leak = spawn(ALICE, "leak", .mib = 1, .parent = shell);
	least_available_mib = NO_VALUE;
	return login;
}

static bool is_beside(const struct sim_process *a, const struct sim_process *b)
{
	return memcmp(a->cgroups, b->cgroups, sizeof(a->cgroups)) == 0;
}

static void assert_untouched(struct login login)
{
	assert_true(is_alive(login.editor) && !is_frozen(login.editor) && !is_frozen(login.shell));
	assert_true(is_beside(login.editor, login.shell));
	assert_int_equal(login.editor->swap_bytes, 0);
}

static void assert_returned(struct login login)
{
	assert_true(is_alive(login.leak) && !is_frozen(login.leak));
	assert_true(is_beside(login.leak, login.shell));
}

SCENARIO(leak_is_frozen_paged_out_and_returned)
{
	for (unsigned kind = 0; kind < 3; kind++) {
		struct login login;

		boot(.v1 = kind<2, .systemd = kind> 0, .swap_mib = 4096);
		start_agent(sim.machine.v1 ? ENFORCED : LIMITED ENFORCED);
		login = log_in();
		leak_until_frozen(login.leak);
		pass_seconds(2);
		assert_true(is_frozen(login.leak));
		assert_true(login.leak->swap_bytes > 800 * MIB);
		assert_untouched(login);
		assert_int_equal(json_get_int(json_at(look("status"), "guard"), "frozen"), 1);
		assert_int_equal(trace_count("guard_hold"), !sim.machine.v1);

		login.leak->work.mib = 100;
		pass_seconds(30);
		assert_returned(login);
		assert_int_equal(trace_count("guard_freeze"), 1);
	}
}

SCENARIO(processes_that_do_not_fit_together_come_back_in_turns)
{
	struct sim_process *compilers[6];
	struct login login;

	boot(.systemd = true, .swap_mib = 4096);
	start_agent(LIMITED ENFORCED);
	login = log_in();
	for (int i = 0; i < 6; i++)
		compilers[i] = spawn(ALICE, "cc1", .mib = 1, .parent = login.leak);
	for (int step = 0; step < 400 && !is_frozen(compilers[0]); step++)
		leak_for(STEP_SECONDS, compilers[step % 6], 400, 9000);
	pass_seconds(7);
	assert_false(is_frozen(login.leak) || is_frozen(compilers[0]) || is_frozen(compilers[1]));
	assert_true(is_frozen(compilers[5]));
	kill_agent();
	start_agent(NULL);
	pass_seconds(7);
	assert_true(is_frozen(compilers[5]));
	for (int i = 0; i < 6; i++) {
		assert_false(is_frozen(compilers[i]));
		end_process(compilers[i], 0);
		pass_seconds(7);
	}
	pass_seconds(30);
	assert_returned(login);
	assert_int_equal(trace_count("guard_freeze"), 1);
}

SCENARIO(users_swap_limit_is_raised_only_while_paging_out)
{
	const char *file = CGROUPS "/user.slice/" ALICES_SLICE "/memory.swap.max";
	struct login login;

	boot(.systemd = true, .swap_mib = 4096);
	start_agent(LIMITED ENFORCED "ResumeAfter=1h");
	login = log_in();
	assert_file(file, "0");
	for (int i = 0; i < 400 && is_beside(login.leak, login.shell); i++)
		leak_for(STEP_SECONDS, login.leak, 400, 9000);
	faults.thread_delay_ns = 3 * NS_PER_SEC;
	pass_seconds(8.5);
	assert_string_not_equal(read_file("%s", file), "0");
	assert_int_equal(trace_count("repair"), 0);
	kill_agent();
	faults.thread_delay_ns = 0;
	start_agent(NULL);
	pass_seconds(3);
	assert_true(login.leak->swap_bytes > 800 * MIB);
	assert_file(file, "0");
}

SCENARIO(without_swap_it_waits_and_is_then_killed)
{
	for (unsigned v1 = 0; v1 < 2; v1++) {
		struct login login;

		boot(.v1 = v1, .no_swap = true);
		start_agent(ENFORCED "KillAfter=1m");
		login = log_in();
		leak_until_frozen(login.leak);
		pass_seconds(55);
		assert_true(is_alive(login.leak));
		pass_seconds(10);
		assert_false(is_alive(login.leak));
		assert_untouched(login);
		assert_int_equal(trace_count("OOM killer"), 0);
		assert_int_equal(json_get_int(json_at(look("status"), "guard"), "frozen"), 0);
		assert_int_equal(trace_count("guard_hold"), 0);
		assert_int_equal(trace_count("it has been sent a signal"), 0);
	}
}

SCENARIO(without_swap_it_goes_on_when_someone_else_makes_room)
{
	struct login login;

	boot(.no_swap = true);
	start_agent(ENFORCED);
	login = log_in();
	leak_until_frozen(login.leak);
	end_process(login.editor, 0);
	pass_seconds(30);
	assert_returned(login);
}

SCENARIO(nobody_else_is_frozen_while_the_cpus_keep_what_has_been_freed)
{
	struct sim_command *low, *high;

	boot(.swap_mib = 4096);
	faults.cpus_keep_freed_pages = true;
	start_agent("[queue default] MaxUserPriority=9\n" ENFORCED "ResumeAfter=1h");
	low = run(ALICE, "name=low", .mib = 1);
	high = run(BOB, "name=high priority=5", .mib = 300);
	leak_until_frozen(low->process);
	leak_for(5, high->process, 100, 600);
	assert_job("low", "state", "suspended");
	assert_job("high", "state", "running");
	/* What they kept before that is not counted. */
	leak_until_frozen(high->process);
	assert_job("high", "state", "suspended");
	assert_int_equal(trace_count("OOM killer"), 0);
}

SCENARIO(job_of_lower_priority_gives_way_and_only_root_may_resume_it)
{
	struct sim_command *low, *high;

	boot(.swap_mib = 4096);
	start_agent("[queue default] MaxUserPriority=9\n" ENFORCED "ResumeAfter=1h");
	low = run(ALICE, "name=low", .mib = 1);
	high = run(BOB, "name=high priority=5", .mib = 1);
	for (int i = 0; i < 200 && !is_frozen(low->process); i++) {
		high->process->work.mib += 15;
		leak_for(STEP_SECONDS, low->process, 200, 9000);
	}
	pass_seconds(3);
	assert_job("low", "state", "suspended");
	assert_job("high", "state", "running");
	assert_true(low->process->swap_bytes > 600 * MIB);
	assert_contains(low->notice, "swap");
	stop_agent_for_handover();
	start_agent(NULL);
	pass_seconds(1);
	assert_int_equal(json_get_int(json_at(look("status"), "guard"), "frozen"), 1);
	assert_refused(ask(ALICE, "resume job=low"), "the guard froze");
	ask(ROOT, "resume job=low");
	assert_false(is_frozen(low->process));
}

SCENARIO(job_that_swap_cannot_take_ends_as_out_of_memory)
{
	struct sim_command *job;

	boot(.no_swap = true);
	start_agent(ENFORCED "KillAfter=5s");
	spawn(BOB, "steady", .mib = 500);
	job = run(ALICE, "name=job", .mib = 1);
	leak_until_frozen(job->process);
	pass_seconds(7);
	assert_job("job", "state", "oom");
	assert_contains(job_field("job", "reason"), "killed by the guard");
}

SCENARIO(service_is_named_once_and_left_alone)
{
	for (unsigned systemd = 0; systemd < 2; systemd++) {
		struct sim_process *daemon;
		struct login login;

		boot(.systemd = systemd, .no_swap = true);
		start_agent(ENFORCED);
		login = log_in();
		daemon = spawn(systemd ? BOB : ROOT, "daemon", .mib = 1);
		leak_for(30, daemon, 400, 1100);
		assert_int_equal(trace_count("guard_left_alone"), 1);
		assert_int_equal(trace_count("ballast-guard"), 0);
		assert_false(is_frozen(daemon));
		assert_untouched(login);
	}
}

SCENARIO(by_default_and_under_observe_it_only_says)
{
	for (unsigned observe = 0; observe < 2; observe++) {
		struct login login;

		boot(.no_swap = true);
		if (observe)
			start_observer(ENFORCED);
		else
			start_agent("");
		login = log_in();
		leak_for(30, login.leak, 100, 1100);
		assert_int_equal(trace_count("would_guard"), 1);
		assert_int_equal(trace_count("ballast-guard"), 0);
		assert_returned(login);
	}
}

SCENARIO(switching_it_off_lets_everything_go)
{
	struct login login;

	boot(.no_swap = true);
	start_agent(ENFORCED);
	login = log_in();
	leak_until_frozen(login.leak);
	reload_agent("");
	pass_seconds(1);
	assert_returned(login);
}

SCENARIO(other_users_culprits_are_private)
{
	struct login login;

	boot(.no_swap = true);
	start_agent("PrivateData=yes\n" ENFORCED);
	login = log_in();
	leak_until_frozen(login.leak);
	assert_int_equal(json_array_size(json_at(ask(ALICE, "status"), "guard.culprits")), 1);
	assert_int_equal(json_array_size(json_at(ask(BOB, "status"), "guard.culprits")), 0);
}

SCENARIO(nothing_stays_frozen_or_moved_wherever_the_agent_crashes)
{
	unsigned crashes = 0;

	for (unsigned turn = 0; turn < 4 * 30; turn++) {
		struct login login;

		boot(.v1 = turn & 1, .systemd = true, .swap_mib = 4096);
		start_agent(LIMITED ENFORCED "ResumeAfter=1s");
		login = log_in();
		login.leak->work.mib = 700;
		pass_seconds(2);
		crash_after_effect(1 + turn / 4);
		leak_until_frozen(login.leak);
		login.leak->work.mib = 100;
		pass_seconds(8);
		if (agent_is_running())
			continue;
		crashes++;
		start_agent(NULL);
		if (turn & 2)
			assert_true(stop_agent());
		else
			pass_seconds(30);
		assert_returned(login);
		if (!sim.machine.v1)
			assert_file(CGROUPS "/user.slice/" ALICES_SLICE "/memory.swap.max", "0");
	}
	assert_true(crashes > 60);
}

/* Each reads all of itself back as soon as it runs, so only the doubling wait bounds the freezes.
 */
SCENARIO(random_leaks_cost_no_bystander_and_no_work_that_swap_can_hold)
{
	for (uint64_t seed = 1; seed <= 24; seed++) {
		struct random random = { seed };
		uint64_t mib = random_between(&random, 1200, 2500);
		uint64_t rate = 20 * random_between(&random, 2, 40);
		bool swap_holds_it = seed % 3;
		struct login login;

		boot(.systemd = seed & 1, .swap_mib = swap_holds_it ? 4096 : 100);
		start_agent(ENFORCED "KillAfter=10s");
		login = log_in();
		leak_for(90, login.leak, rate, swap_holds_it ? mib : 9000);
		assert_int_equal(is_alive(login.leak), swap_holds_it);
		assert_untouched(login);
		assert_true(least_available_mib > 0);
		assert_in_range(trace_count("guard_freeze"), !swap_holds_it, 5);
	}
}

#define ALICES_MANAGER CGROUPS "/user.slice/" ALICES_SLICE "/user@2001.service"
#define BOX ALICES_MANAGER "/box.scope"

static struct sim_process *leave_job(struct sim_command *job)
{
	struct sim_process *payload = spawn(ALICE, "payload", .mib = 1, .parent = job->process);

	make_cgroup(ALICES_MANAGER);
	write_file(CGROUPS "/user.slice/" ALICES_SLICE "/cgroup.subtree_control", "+memory");
	write_file(ALICES_MANAGER "/cgroup.subtree_control", "+memory");
	make_cgroup(BOX);
	move_process(payload, BOX);
	pass_seconds(2);
	return payload;
}

SCENARIO(leak_that_has_left_its_job_is_frozen_whether_or_not_it_is_followed)
{
	for (unsigned follows = 0; follows < 2; follows++) {
		struct sim_process *payload;
		struct login login;

		boot(.systemd = true, .swap_mib = 4096);
		start_agent(follows ? "FollowProcesses=yes\n" LIMITED ENFORCED : LIMITED ENFORCED);
		login = log_in();
		payload = leave_job(run(ALICE, "name=job", .mib = 1));
		leak_until_frozen(payload);
		pass_seconds(2);
		assert_true(is_frozen(payload));
		assert_true(payload->swap_bytes > 600 * MIB);
		assert_untouched(login);
		assert_job("job", "state", follows ? "suspended" : "running");

		payload->work.mib = 100;
		pass_seconds(30);
		assert_true(is_alive(payload) && !is_frozen(payload));
		assert_ptr_equal(payload->cgroups[MEMORY], sim_cgroup_at(BOX));
		assert_job("job", "state", "running");
	}
}

SCENARIO(restart_leaves_a_followed_cgroups_swap_limit_alone)
{
	boot(.systemd = true);
	start_agent("FollowProcesses=yes");
	log_in();
	leave_job(run(ALICE, "name=job mem=100M", .mib = 1));
	assert_file(BOX "/memory.swap.max", "0");
	stop_agent_for_handover();
	start_agent(NULL);
	pass_seconds(2);
	assert_int_equal(trace_count("box.scope/memory.swap.max"), 1);
}

SCENARIO(process_that_is_exempt_from_the_oom_killer_stays_out_of_its_tree)
{
	struct sim_process *exempt;
	struct login login;

	boot(.no_swap = true);
	start_agent(ENFORCED "KillAfter=5s");
	login = log_in();
	exempt = spawn(ALICE, "leak", .mib = 50, .parent = login.leak);
	sim_put(sim_text("/proc/%d/oom_score_adj", exempt->pid), "-1000\n");
	leak_until_frozen(login.leak);
	assert_true(is_frozen(login.leak));
	assert_false(is_frozen(exempt));
	assert_true(is_beside(exempt, login.shell));
}

SCENARIO(tree_that_is_thawed_for_a_signal_has_time_to_act_on_it)
{
	struct login login;

	boot(.no_swap = true);
	start_agent(ENFORCED);
	login = log_in();
	login.leak->work.on_sigterm = HANDLES_SIGTERM;
	leak_until_frozen(login.leak);
	/* The node stays in trouble, with nobody else to blame. */
	write_to_tmpfs(login.editor, least_available_mib - 30);
	leak_for(0.5, login.leak, 0, 9000);
	send_signal(login.leak, SIGTERM);
	leak_for(2, login.leak, 0, 9000);
	assert_false(is_alive(login.leak));
	assert_int_equal(trace_count("guard_freeze"), 1);
}

SCENARIO(each_run_of_a_program_can_be_interrupted)
{
	struct login login;

	boot(.no_swap = true);
	start_agent(ENFORCED);
	login = log_in();
	for (int i = 0; i < 5; i++) {
		login.leak->work.on_sigterm = HANDLES_SIGTERM;
		leak_until_frozen(login.leak);
		assert_true(is_frozen(login.leak));
		send_signal(login.leak, SIGTERM);
		pass_seconds(3);
		assert_false(is_alive(login.leak));
		login.leak = spawn(ALICE, "leak", .mib = 1, .parent = login.shell);
	}
}

SCENARIO(no_notice_is_saved_while_the_culprit_still_runs)
{
	struct sim_process *shell, *leak;

	boot(.systemd = true, .swap_mib = 4096);
	start_agent(LIMITED ENFORCED);
	shell = log_user_in(ALICE);
	spawn(ALICE, "editor", .mib = 900, .parent = shell);
	leak = spawn(ALICE, "leak", .mib = 1, .parent = shell);
	end_process(shell, 0);
	for (int i = 0; i < 1000 && !trace_count("guard_hold"); i++)
		leak_for(STEP_SECONDS, leak, 40, 9000);
	assert_int_equal(trace_count("guard_warn"), 1);
	assert_int_equal(trace_count("guard_hold"), 1);
	assert_string_equal(read_file("/var/lib/ballast/notices.json"), "absent");
	leak_until_frozen(leak);
	assert_contains(read_file("/var/lib/ballast/notices.json"), "is frozen");
}

SCENARIO(cron_job_is_frozen_without_its_service)
{
	struct sim_process *cron, *job;

	boot(.systemd = true, .swap_mib = 4096);
	cron = start_container("system.slice/cron.service", ROOT, .mib = 1);
	start_agent(LIMITED ENFORCED);
	log_in();
	job = spawn(ALICE, "backup", .mib = 1, .parent = cron);
	leak_until_frozen(job);
	assert_true(is_frozen(job) && !is_frozen(cron));
	job->work.mib = 100;
	pass_seconds(30);
	assert_true(!is_frozen(job) && is_beside(job, cron));
}

SCENARIO(watched_job_is_frozen_only_while_the_settings_allow_it)
{
	const char *watch = ENFORCED "KillAfter=1s\n[watch batch] Path=system.slice/batch.service";
	struct sim_process *batch;

	boot(.systemd = true, .no_swap = true);
	start_agent(sim_text("%s Enforce=suspend", watch));
	log_in();
	batch = start_container("system.slice/batch.service", ROOT, .mib = 1);
	pass_seconds(2);
	leak_until_frozen(batch);
	pass_seconds(10);
	assert_true(is_alive(batch) && is_frozen(batch));
	reload_agent(watch);
	pass_seconds(1);
	assert_false(is_frozen(batch));
	leak_for(5, batch, 20, 9000);
	assert_int_equal(trace_count("guard_freeze"), 1);
}

SCENARIO(rootless_container_is_no_way_around_the_guard)
{
	struct sim_process *leak;
	struct login login;

	boot(.systemd = true, .swap_mib = 4096);
	start_agent(LIMITED ENFORCED);
	login = log_in();
	leak = start_container(
		"user.slice/" ALICES_SLICE "/user@2001.service/user.slice/libpod-"
		"0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef.scope",
		100000, .mib = 1);
	pass_seconds(2);
	assert_job("podman-0123456789ab", "state", "running");
	leak_until_frozen(leak);
	assert_true(is_frozen(leak) && !is_frozen(login.editor));
	assert_contains(trace_so_far(), "alice's contained");
	leak->work.mib = 100;
	pass_seconds(30);
	assert_false(is_frozen(leak));
}

SCENARIO(tree_outlives_its_login)
{
	struct login login;

	boot(.systemd = true, .swap_mib = 4096);
	start_agent(LIMITED ENFORCED);
	login = log_in();
	leak_until_frozen(login.leak);
	end_process(login.editor, 0);
	end_process(login.shell, 0);
	login.leak->work.mib = 100;
	pass_seconds(40);
	assert_true(is_alive(login.leak) && !is_frozen(login.leak));
	assert_true(sim_is_inside(login.leak, sim_cgroup_at(CGROUPS "/user.slice/" ALICES_SLICE)));
	assert_null(strstr(read_file("/proc/%d/cgroup", login.leak->pid), "ballast-guard"));
	assert_file(CGROUPS "/user.slice/" ALICES_SLICE "/memory.swap.max", "0");
}

SCENARIO(swap_limit_that_changes_while_it_is_raised_is_not_put_back)
{
	const char *file = CGROUPS "/user.slice/" ALICES_SLICE "/memory.swap.max";
	struct login login;

	boot(.systemd = true, .swap_mib = 4096);
	start_agent(LIMITED ENFORCED "ResumeAfter=1h");
	login = log_in();
	for (int i = 0; i < 400 && is_beside(login.leak, login.shell); i++)
		leak_for(STEP_SECONDS, login.leak, 400, 9000);
	faults.thread_delay_ns = 3 * NS_PER_SEC;
	pass_seconds(8.5);
	assert_string_not_equal(read_file("%s", file), "0");
	faults.thread_delay_ns = 0;
	reload_agent(ENFORCED "ResumeAfter=1h");
	pass_seconds(20);
	assert_file(file, "max");
}

int main(int argc, char **argv)
{
	trace_events();
	return scenarios_run(argc, argv, NULL);
}
