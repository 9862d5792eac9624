// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A limit that comes below what a user holds, and notices that find no terminal. */

#include "agent/scenario.h"

#define SLICE CGROUPS "/user.slice/" ALICES_SLICE
#define LIMITED "[users] Enforce=yes Mem=200M"
#define KILL_NOTICE ": you have reached your limit of 200M of memory on node1: the kernel killed"

static uint64_t mib_in(const char *path)
{
	return strtoull(read_file("%s", path), NULL, 10) / MIB;
}

static struct sim_process *log_in_holding(uid_t uid, uint64_t mib)
{
	return spawn(uid, "hog", .mib = mib, .parent = log_user_in(uid));
}

/* As ssh host command. */
static struct sim_process *run_without_terminal(uid_t uid)
{
	struct sim_process *shell = log_user_in(uid);
	struct sim_process *command = spawn(uid, "solver", .parent = shell);

	end_process(shell, 0);
	pass_seconds(2);
	return command;
}

SCENARIO(limit_below_use_stops_growth_and_follows_use_down)
{
	struct sim_process *hog;

	boot(.systemd = true);
	start_agent("");
	hog = log_in_holding(ALICE, 400);
	reload_agent(LIMITED);
	pass_seconds(3);
	assert_in_range(mib_in(SLICE "/memory.high"), 400, 420);
	set_memory(hog, 900);
	pass_seconds(120);
	assert_true(is_alive(hog));
	assert_in_range(mib_in(SLICE "/memory.current"), 400, 421);

	set_memory(hog, 250);
	pass_seconds(3);
	assert_in_range(mib_in(SLICE "/memory.high"), 250, 270);
	assert_file(SLICE "/memory.max", "max");
	set_memory(hog, 150);
	pass_seconds(3);
	assert_file(SLICE "/memory.max", "209715200");
	assert_file(SLICE "/memory.high", "max");
	assert_job("alice", "limits_pending", "false");
	assert_job("alice", "limits.memory_max", "209715200");
	assert_int_equal(trace_count("your sessions together are limited to 200M of memory"), 2);
	assert_int_equal(trace_count("You are using"), 1);
}

/* With no swap allowed, what comes back from there has to fit under the ceiling too. */
SCENARIO(what_a_user_has_in_swap_counts_as_held)
{
	struct sim_process *hog;

	boot(.systemd = true);
	start_agent("");
	hog = log_in_holding(ALICE, 400);
	send_signal(hog, SIGSTOP);
	write_file(SLICE "/memory.reclaim", "314572800");
	reload_agent(LIMITED);
	pass_seconds(3);
	assert_file(SLICE "/memory.swap.max", "0");
	assert_file(SLICE "/memory.max", "max");
	assert_in_range(mib_in(SLICE "/memory.high"), 400, 420);
	reload_agent("AllowedSwapSpace=200\n" LIMITED);
	pass_seconds(3);
	assert_file(SLICE "/memory.max", "209715200");
}

SCENARIO(record_and_notice_give_what_is_in_force)
{
	boot(.systemd = true);
	start_agent("[users] Enforce=yes Mem=500M");
	log_in_holding(ALICE, 250);
	pass_seconds(3);
	reload_agent(LIMITED);
	pass_seconds(3);
	assert_job("alice", "limits_pending", "true");
	assert_job("alice", "limits.memory_max", "524288000");
	assert_job("alice", "limits.memory_high", read_file(SLICE "/memory.high"));
	assert_contains(job_field("alice", "limits_reason"),
			"using 250M, which does not fit the new 200M limit; held at 262M");
	assert_int_equal(trace_count("You are using 250M, which does not fit the new 200M limit; "
				     "held at 262M until usage drops"),
			 1);
	assert_int_equal(json_integer_value(json_at(look("status"), "logins.limits_pending")), 1);
}

SCENARIO(limit_that_systemd_refuses_is_not_claimed)
{
	boot(.systemd = true);
	start_agent(LIMITED);
	faults.systemd_down = true;
	log_user_in(ALICE);
	pass_seconds(30);
	assert_job("alice", "limits.memory_max", "null");
	assert_int_equal(trace_count("are limited to"), 0);
	faults.systemd_down = false;
	pass_seconds(10);
	assert_int_equal(trace_count("are limited to 200M"), 1);
}

SCENARIO(restarts_give_a_held_user_no_more)
{
	struct sim_process *hog;
	uint64_t held_mib;

	boot(.systemd = true);
	hog = log_in_holding(ALICE, 300);
	start_agent(LIMITED);
	pass_seconds(3);
	held_mib = mib_in(SLICE "/memory.high");
	assert_in_range(held_mib, 300, 320);
	set_memory(hog, 900);
	for (int i = 0; i < 3; i++) {
		kill_agent();
		start_agent(NULL);
		pass_seconds(3);
	}
	write_file(SLICE "/memory.high", "400000000");
	pass_seconds(3);
	assert_int_equal(mib_in(SLICE "/memory.high"), held_mib);
	reload_agent("");
	pass_seconds(3);
	assert_file(SLICE "/memory.high", "max");
}

SCENARIO(total_limit_counts_what_users_have_left_behind)
{
	struct sim_process *shell, *hog;
	struct sim_tmpfs_file *file;

	boot(.systemd = true);
	start_agent("");
	shell = log_user_in(BOB);
	file = write_to_tmpfs(shell, 300);
	end_process(shell, 0);
	hog = log_in_holding(ALICE, 300);
	pass_seconds(5);
	reload_agent("[users] Enforce=yes TotalMem=500M");
	pass_seconds(3);
	assert_true(is_alive(hog));
	assert_in_range(mib_in(CGROUPS "/user.slice/memory.high"), 600, 630);
	assert_true(json_is_true(json_at(look("status"), "logins.total.pending")));
	delete_from_tmpfs(file);
	pass_seconds(3);
	assert_file(CGROUPS "/user.slice/memory.max", "524288000");
	assert_file(CGROUPS "/user.slice/memory.high", "max");
}

SCENARIO(on_v1_the_limit_stays_pending_and_says_so)
{
	struct sim_process *hog;

	boot(.systemd = true, .v1 = true);
	hog = log_in_holding(ALICE, 250);
	start_agent(LIMITED);
	pass_seconds(3);
	assert_job("alice", "limits.memory_max", "null");
	assert_job("alice", "limits.memory_high", "null");
	assert_contains(job_field("alice", "limits_reason"), "cgroup v1 cannot stop growth");
	assert_int_equal(trace_count("MemoryHigh"), 0);
	set_memory(hog, 100);
	pass_seconds(3);
	assert_job("alice", "limits.memory_max", "209715200");
}

SCENARIO(kill_without_a_terminal_is_told_once_at_the_next_login)
{
	boot(.systemd = true);
	start_agent(LIMITED);
	set_memory(run_without_terminal(ALICE), 300);
	remove_slice(ALICE);
	pass_seconds(5);
	assert_int_equal(json_integer_value(json_at(look("status"), "logins.oom_kills")), 1);
	reboot_node();
	start_agent(NULL);
	log_user_in(BOB);
	pass_seconds(3);
	assert_int_equal(trace_count(KILL_NOTICE), 0);
	log_user_in(ALICE);
	pass_seconds(3);
	assert_int_equal(trace_count("of 2001: ballast: while you had no terminal, at "), 1);
	kill_agent();
	start_agent(NULL);
	pass_seconds(10);
	assert_int_equal(trace_count(KILL_NOTICE), 1);
}

SCENARIO(notice_is_not_kept_for_more_than_30_days)
{
	boot(.systemd = true);
	start_agent(LIMITED);
	set_memory(run_without_terminal(ALICE), 300);
	remove_slice(ALICE);
	pass_seconds(5);
	step_clock(31 * 86400);
	log_user_in(ALICE);
	pass_seconds(3);
	assert_int_equal(trace_count(KILL_NOTICE), 0);
}

SCENARIO(kill_while_the_agent_is_down_is_told)
{
	struct sim_process *command;

	boot(.systemd = true);
	start_agent(LIMITED);
	command = run_without_terminal(ALICE);
	kill_agent();
	set_memory(command, 300);
	remove_slice(ALICE);
	start_agent(NULL);
	pass_seconds(5);
	log_user_in(ALICE);
	pass_seconds(3);
	assert_int_equal(trace_count(KILL_NOTICE), 1);
}

SCENARIO(terminal_that_joins_an_old_session_gets_the_latest_notices)
{
	struct sim_process *command;

	boot(.systemd = true);
	start_agent(LIMITED);
	command = run_without_terminal(ALICE);
	for (int i = 0; i < 8; i++) {
		spawn(ALICE, "hog", .mib = 300, .parent = command);
		pass_seconds(10);
	}
	log_user_in(ALICE);
	pass_seconds(6);
	assert_int_equal(trace_count(KILL_NOTICE), 5);
	assert_int_equal(trace_count("and 3 more before those"), 1);
}

SCENARIO(kill_for_the_total_limit_is_told)
{
	boot(.systemd = true);
	start_agent("[users] Enforce=yes TotalMem=500M");
	log_in_holding(BOB, 200);
	pass_seconds(2);
	log_in_holding(ALICE, 1);
	pass_seconds(2);
	spawn(ALICE, "solver", .mib = 1800, .parent = log_user_in(ALICE));
	pass_seconds(2);
	assert_int_equal(trace_count("of 2001: ballast: all users together have reached the limit "
				     "of 500M of memory on node1: the kernel killed"),
			 1);
}

SCENARIO(damaged_notices_are_set_aside)
{
	boot(.systemd = true);
	write_file("/var/lib/ballast/notices.json", "{\"version\": 1, \"users\": {\"2001\": [");
	start_agent(LIMITED);
	assert_contains(read_file("/var/lib/ballast/notices.json.damaged"), "2001");
}

SCENARIO(new_limits_do_not_wait_for_ever_for_the_directory_server)
{
	boot(.systemd = true);
	start_agent("[users] Enforce=yes Cpus=1");
	log_user_in(ALICE);
	pass_seconds(3);
	faults.thread_delay_ns = 60 * NS_PER_SEC;
	reload_agent("[users] Enforce=yes Cpus=0.5");
	pass_seconds(68);
	assert_file(CGROUPS "/user.slice/" ALICES_SLICE "/cpu.max", "50000 100000");
}

int main(int argc, char **argv)
{
	trace_events();
	return scenarios_run(argc, argv, NULL);
}
