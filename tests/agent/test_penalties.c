// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Bursts and penalties in the whole agent. See docs/reference/logins.md. */

#include "agent/scenario.h"

#define RULES "Cpus=1 Burst=10s Penalties=50%:5m,25%:20m PenaltyAfter=1m ForgiveAfter=10m "
#define ENFORCED "[users] Enforce=yes " RULES
#define PENALTIES_FILE "/var/lib/ballast/penalties.json"

static struct sim_process *burn(uid_t uid, const char *program)
{
	return spawn(uid, program, .load = 4, .parent = log_user_in(uid));
}

static struct sim_process *earn_penalty(const char *settings)
{
	struct sim_process *hog;

	boot(.systemd = true, .cpus = 8);
	start_agent(settings);
	hog = burn(ALICE, "hog");
	pass_seconds(80);
	assert_near(cpus_used(hog), 0.5, 0.01);
	return hog;
}

static json_t *users_seen_by(uid_t uid)
{
	return json_at(ask(uid, "status"), "logins.users");
}

SCENARIO(burst_then_limit_then_penalty_then_limit)
{
	struct sim_process *hog;

	boot(.systemd = true, .cpus = 8);
	start_agent(ENFORCED);
	hog = burn(ALICE, "hog");
	pass_seconds(9);
	assert_near(cpus_used(hog), 4, 0.01);
	pass_seconds(4);
	assert_near(cpus_used(hog), 1, 0.01);
	pass_seconds(55);
	assert_near(cpus_used(hog), 1, 0.01);
	assert_int_equal(trace_count("ballast: on node1 you have been at the limit of 1 CPU"), 1);
	pass_seconds(5);
	assert_near(cpus_used(hog), 0.5, 0.01);
	assert_int_equal(trace_count("you are limited to 0.5 CPUs (50% of 1 CPU) until 20"), 1);
	assert_contains(job_field("alice", "reason"), "as a penalty for running at the limit");
	pass_seconds(300);
	assert_near(cpus_used(hog), 1, 0.01);
	assert_job("alice", "reason", "null");
	assert_int_equal(trace_count("your penalty on node1 is over"), 1);
	pass_seconds(60);
	assert_near(cpus_used(hog), 0.25, 0.01);
	assert_int_equal(trace_count("is shared, so"), 1);
	assert_true(stop_agent());
	assert_near(cpus_used(hog), 4, 0.01);
}

SCENARIO(on_v1_a_job_inside_comes_down_first)
{
	struct sim_command *job;

	boot(.systemd = true, .v1 = true, .cpus = 8);
	start_agent(ENFORCED);
	job = run(ALICE, "cpus=3", .load = 3, .parent = log_user_in(ALICE));
	pass_seconds(80);
	assert_near(cpus_used(job->process), 0.5, 0.01);
	ask(ROOT, "forgive uid=2001");
	pass_seconds(3);
	assert_near(cpus_used(job->process), 3, 0.01);
}

SCENARIO(penalty_outlasts_a_logout_a_crash_and_a_reboot)
{
	struct sim_process *hog = earn_penalty(ENFORCED);
	double end = json_get_real(json_array_get(users_seen_by(ALICE), 0), "penalty_end_time");

	remove_slice(ALICE);
	pass_seconds(30);
	hog = burn(ALICE, "hog");
	pass_seconds(2);
	assert_near(cpus_used(hog), 0.5, 0.01);
	assert_int_equal(trace_count("at full speed. You are limited to 0.5 CPUs"), 1);
	kill_agent();
	pass_seconds(20);
	start_agent(NULL);
	pass_seconds(2);
	assert_near(cpus_used(hog), 0.5, 0.01);
	reboot_node();
	pass_seconds(20);
	start_agent(NULL);
	hog = burn(ALICE, "hog");
	pass_seconds(2);
	assert_near(cpus_used(hog), 0.5, 0.01);
	assert_near(json_get_real(json_array_get(users_seen_by(ALICE), 0), "penalty_end_time"), end,
		    1.5);
}

SCENARIO(penalty_that_ends_while_the_agent_is_down_is_told_once)
{
	struct sim_process *hog = earn_penalty(ENFORCED);

	kill_agent();
	pass_seconds(400);
	start_agent(NULL);
	kill_agent();
	start_agent(NULL);
	pass_seconds(2);
	assert_int_equal(trace_count("has no penalty any more"), 1);
	assert_int_equal(trace_count("your penalty on node1 is over"), 1);
	assert_job("alice", "reason", "null");
	assert_true(cpus_used(hog) > 0.99);
}

SCENARIO(spent_burst_outlasts_them_too)
{
	struct sim_process *hog;

	boot(.systemd = true, .cpus = 8);
	start_agent(ENFORCED "Burst=2m");
	burn(ALICE, "hog");
	pass_seconds(125);
	reboot_node();
	start_agent(NULL);
	hog = burn(ALICE, "hog");
	pass_seconds(2);
	assert_near(cpus_used(hog), 1, 0.01);
	set_load(hog, 0);
	pass_seconds(600);
	set_load(hog, 4);
	assert_near(cpus_used(hog), 4, 0.01);
}

SCENARIO(time_forgives_while_the_agent_is_down_and_the_clock_does_not)
{
	struct sim_process *hog = earn_penalty(ENFORCED);

	stop_agent_for_handover();
	step_clock(86400);
	start_agent(NULL);
	pass_seconds(2);
	assert_near(cpus_used(hog), 0.5, 0.01);
	stop_agent();
	set_load(hog, 0);
	pass_seconds(1000);
	start_agent(NULL);
	pass_seconds(2);
	assert_int_equal(json_get_int(json_array_get(users_seen_by(ALICE), 0), "strikes"), 0);
}

SCENARIO(only_root_forgives)
{
	struct sim_process *hog = earn_penalty(ENFORCED);

	assert_refused(ask(ALICE, "forgive uid=2001"), "only root");
	assert_refused(ask(ROOT, "forgive"), "uid");
	assert_false(json_get_bool(ask(ROOT, "forgive uid=2002"), "forgiven"));
	assert_true(json_get_bool(ask(ROOT, "forgive uid=2001"), "forgiven"));
	assert_file(PENALTIES_FILE, "absent");
	pass_seconds(2);
	assert_near(cpus_used(hog), 4, 0.01);
}

/* The notice of the penalty waits for them, and names an end that is still to come. */
SCENARIO(user_with_no_terminal_learns_that_a_penalty_was_lifted)
{
	static const char *const reloads[] = { NULL, "[users] Enforce=yes Cpus=1", "[users] " RULES,
					       ENFORCED "Penalties=no",
					       ENFORCED "\n[user alice] Exempt=yes" };

	for (size_t i = 0; i < ARRAY_SIZE(reloads); i++) {
		struct sim_process *shell;

		boot(.systemd = true, .cpus = 8);
		start_agent(ENFORCED);
		shell = log_user_in(ALICE);
		spawn(ALICE, "hog", .load = 4, .parent = shell);
		end_process(shell, 0);
		pass_seconds(80);
		if (reloads[i])
			reload_agent(reloads[i]);
		else
			ask(ROOT, "forgive uid=2001");
		pass_seconds(3);
		assert_int_equal(trace_count("penalty_end #1: alice has no penalty"), 1);
		log_user_in(ALICE);
		pass_seconds(6);
		assert_int_equal(trace_count("you are limited to 0.5 CPUs"), 1);
		assert_int_equal(trace_count("your penalty on node1 is over"), 1);
		pass_seconds(300);
		assert_int_equal(trace_count("your limit is 0 CPUs"), 0);
	}
}

SCENARIO(private_data_hides_penalties_after_a_logout_too)
{
	earn_penalty("PrivateData=yes\n" ENFORCED);
	remove_slice(ALICE);
	pass_seconds(5);
	assert_int_equal(json_array_size(users_seen_by(ALICE)), 1);
	assert_int_equal(json_array_size(users_seen_by(BOB)), 0);
	pass_seconds(1000);
	assert_contains(read_file("/var/lib/ballast/events.jsonl"),
			"\"uid\":2001,\"message\":\"alice has no penalty any more");
	assert_int_equal(json_array_size(users_seen_by(ROOT)), 0);
	assert_file(PENALTIES_FILE, "absent");
}

SCENARIO(trial_only_says_what_it_would_do)
{
	struct sim_process *hog;

	boot(.systemd = true, .cpus = 8);
	start_agent("[users] " RULES);
	hog = burn(ALICE, "hog");
	pass_seconds(8);
	assert_int_equal(trace_count("would_limit"), 0);
	pass_seconds(80);
	assert_near(cpus_used(hog), 4, 0.01);
	assert_contains(job_field("alice", "reason"), "would be limited to 0.5 CPUs");
	assert_int_equal(trace_count("would_limit #1: alice would be limited to 0.5 CPUs"), 1);
	assert_int_equal(trace_count("of 2001: "), 0);
	reload_agent(ENFORCED);
	pass_seconds(5);
	assert_near(cpus_used(hog), 4, 0.01);
	assert_job("alice", "reason", "null");
}

SCENARIO(observer_keeps_no_file)
{
	boot(.systemd = true, .cpus = 8);
	write_file("/var/lib/ballast/ids.json", "{}");
	start_observer(ENFORCED);
	burn(ALICE, "hog");
	pass_seconds(80);
	assert_contains(job_field("alice", "reason"), "would be limited to 0.5 CPUs");
	assert_file(PENALTIES_FILE, "absent");
}

SCENARIO(exempt_program_counts_from_when_it_is_installed)
{
	struct sim_process *compiler, *own;

	boot(.systemd = true, .cpus = 8);
	start_agent(ENFORCED "ExemptPrograms=gcc");
	pass_seconds(1);
	assert_int_equal(json_array_size(json_object_get(look("status"), "warnings")), 1);
	write_file("/usr/bin/gcc", "ELF");
	pass_seconds(60);
	assert_int_equal(json_array_size(json_object_get(look("status"), "warnings")), 0);
	compiler = burn(ALICE, "/usr/bin/gcc");
	own = burn(BOB, "/home/bob/gcc");
	pass_seconds(100);
	assert_near(cpus_used(compiler), 1, 0.01);
	assert_near(cpus_used(own), 0.5, 0.01);
}

SCENARIO(nobody_is_penalized_while_exempt_programs_cannot_be_told_apart)
{
	struct sim_process *hog;

	boot(.systemd = true, .cpus = 8);
	write_file("/usr/bin/gcc", "ELF");
	start_agent(ENFORCED);
	hog = burn(ALICE, "/usr/bin/gcc");
	pass_seconds(2);
	faults.maps_full = true;
	reload_agent(ENFORCED "ExemptPrograms=gcc");
	pass_seconds(100);
	assert_near(cpus_used(hog), 1, 0.01);
	assert_contains(json_string_value(json_array_get(json_at(look("status"), "warnings"), 0)),
			"nobody gets a new penalty");
}

SCENARIO(bad_penalties_are_refused)
{
	boot(.systemd = true);
	assert_contains(try_start_agent("[users] Penalties=50%"), "is not PERCENT:TIME");
	assert_contains(try_start_agent("[users] Penalties=0%:1h"), "Penalties: ");
	assert_contains(try_start_agent("[users] Penalties=50%:UNLIMITED"), "ten years");
	assert_contains(try_start_agent("[users] Penalties=9:1,8:1,7:1,6:1,5:1,4:1,3:1,2:1,1:1"),
			"more than 8");
	assert_null(try_start_agent("[users] Penalties=\"50%:01:30:00, 25:2h\""));
	assert_contains(json_string_value(json_array_get(json_at(look("status"), "warnings"), 0)),
			"do nothing without Cpus");
}

int main(int argc, char **argv)
{
	trace_events();
	return scenarios_run(argc, argv, NULL);
}
