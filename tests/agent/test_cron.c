// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What cron and at start for a user. */

#include "agent/node/parts.h"
#include "agent/scenario.h"

#define CRON CGROUPS "/system.slice/cron.service"
#define SLICE CGROUPS "/user.slice/" ALICES_SLICE
#define LIMITS "[users] Enforce=yes Mem=200M\n"

static struct sim_process *start_service(const char *cgroup)
{
	struct sim_process *daemon = spawn(ROOT, "daemon");

	make_cgroup(CGROUPS "/system.slice");
	make_cgroup(cgroup);
	move_process(daemon, cgroup);
	return daemon;
}

static bool is_in(const struct sim_process *process, const char *cgroup)
{
	return sim_cgroup_at(cgroup) && sim_is_inside(process, sim_cgroup_at(cgroup));
}

SCENARIO(it_is_counted_as_the_users_and_by_default_left_where_it_is)
{
	struct sim_process *cron, *job, *shell;

	boot(.systemd = true);
	start_agent(LIMITS);
	cron = start_service(CRON);
	job = spawn(ALICE, "backup", .parent = cron, .mib = 400, .load = 1);
	pass_seconds(3);
	assert_job("alice", "anon_bytes", "419430400");
	assert_job("alice", "cpu_ns", "3000000000");
	assert_job("alice", "memory_summed", "true");
	assert_contains(job_field("alice", "reason"), "Cron=yes");
	assert_true(is_in(job, CRON));

	/* A login joins the same record, and its ceiling does not wait for what cron holds. */
	shell = log_user_in(ALICE);
	set_memory(shell, 10);
	pass_seconds(3);
	assert_job("alice", "id", "1");
	assert_job("alice", "anon_bytes", "429916160");
	assert_file(SLICE "/memory.max", "209715200");
	end_process(shell, 0);
	remove_slice(ALICE);
	pass_seconds(4);
	assert_job("alice", "state", "running");
	end_process(job, 0);
	pass_seconds(4);
	assert_job("alice", "state", "completed");
	assert_job("alice", "cpu_ns", "10000000000");
	assert_int_equal(json_array_size(history_records()), 1);
}

SCENARIO(a_limit_that_is_switched_on_does_not_wait_for_what_cron_holds_outside)
{
	boot(.systemd = true);
	start_agent("");
	set_memory(log_user_in(ALICE), 10);
	spawn(ALICE, "backup", .parent = start_service(CRON), .mib = 400);
	pass_seconds(3);
	reload_agent(LIMITS "TotalMem=300M");
	pass_seconds(3);
	assert_file(SLICE "/memory.max", "209715200");
	assert_file(CGROUPS "/user.slice/memory.max", "314572800");
}

SCENARIO(cron_yes_moves_it_once_the_slice_has_its_limits)
{
	struct sim_process *cron, *job, *child;

	boot(.systemd = true);
	cron = start_service(CRON);
	start_agent(LIMITS "Cron=yes");
	faults.thread_delay_ns = NS_PER_SEC;
	job = spawn(ALICE, "sh", .parent = cron);
	child = spawn(ALICE, "backup", .parent = job);
	pass_seconds(0.5);
	assert_true(job->stopped && child->stopped);
	pass_seconds(2);
	assert_false(job->stopped || child->stopped);
	assert_true(is_in(job, SLICE) && is_in(child, SLICE));
	assert_true(is_in(cron, CRON));
	set_memory(child, 400);
	pass_seconds(2);
	assert_false(is_alive(child));
	assert_job("alice", "id", "1");
	assert_job("alice", "oom_kills", "1");
}

SCENARIO(services_system_accounts_and_exempt_users_are_never_moved)
{
	struct sim_process *cron, *web, *left[4];

	boot(.systemd = true);
	cron = start_service(CRON);
	web = start_service(CGROUPS "/system.slice/web.service");
	start_agent(LIMITS "Cron=yes\n[user bob] Exempt=yes");
	left[0] = spawn(ROOT, "logrotate", .parent = cron);
	left[1] = spawn(CLUSTER_USER, "vacuum", .parent = cron);
	left[2] = spawn(65534, "updatedb", .parent = cron);
	left[3] = spawn(BOB, "backup", .parent = cron);
	web = spawn(ALICE, "worker", .parent = web);
	pass_seconds(3);
	for (size_t i = 0; i < ARRAY_SIZE(left); i++)
		assert_true(is_in(left[i], CRON) && !left[i]->stopped);
	assert_true(is_in(web, CGROUPS "/system.slice/web.service"));
	faults.thread_delay_ns = NS_PER_SEC;
	reload_agent(LIMITS "Cron=yes\n[user bob] Exempt=yes");
	pass_seconds(1.5);
	assert_false(left[3]->stopped);
	assert_int_equal(json_array_size(look("jobs")), 1);
	assert_job("bob", "tasks", "1");
}

SCENARIO(nothing_stays_stopped_when_systemd_hangs_or_the_agent_goes)
{
	for (unsigned way = 0; way < 3; way++) {
		struct sim_process *job;

		boot(.systemd = true);
		start_agent(LIMITS "Cron=yes");
		job = start_service(CRON);
		faults.systemd_hangs = true;
		job = spawn(ALICE, "backup", .parent = job);
		pass_seconds(1);
		assert_true(job->stopped);
		if (way == 0) {
			pass_seconds(16);
			assert_contains(trace_so_far(), "Cron=yes is NOT ENFORCED");
		} else if (way == 1) {
			stop_agent_for_handover();
		} else {
			kill_agent();
			faults.systemd_hangs = false;
			start_agent(LIMITS);
			pass_seconds(1);
		}
		assert_false(job->stopped);
	}
}

SCENARIO(what_cron_runs_outside_the_slice_earns_no_penalty)
{
	boot(.systemd = true);
	start_agent("[users] Enforce=yes Cpus=1 Penalties=50%:30m");
	log_user_in(ALICE);
	spawn(ALICE, "backup", .parent = start_service(CRON), .load = 2);
	pass_seconds(1200);
	assert_file(SLICE "/cpu.max", "100000 100000");
	assert_int_equal(trace_count("penalty"), 0);
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
