// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A reload, a restart or a slow service must open no gap in what the agent holds to. */

#include "agent/scenario.h"

#define LAYOUT "/etc/ballast/layout.conf"
#define TIGHT_CAP "PowerCap=70 PowerLayout=" LAYOUT "\n[queue default] Action=none"

static void assert_still_waits_for_power(bool acpi_meter, const char *reloaded)
{
	struct sim_command *first, *second;

	boot(.acpi_meter = acpi_meter);
	write_file(LAYOUT,
		   "Entity=node1 Type=Node DownWatts=5 PowerSaveWatts=10 IdleWatts=60 MaxWatts=180 "
		   "Enclosed=core[0-1] NumFreqChoices=2 Cpufreq1=1200000 Cpufreq2=3000000\n"
		   "Entity=core[0-1] Type=Core IdleCoreWatts=0 MaxCoreWatts=60 Cpufreq1Watts=16 "
		   "Cpufreq2Watts=60");
	start_agent(TIGHT_CAP);
	first = run(ALICE, "name=first cpus=1 cpu_freq=high", .load = 1);
	pass_seconds(3);
	second = run(BOB, "name=second cpus=1", .load = 1);
	pass_seconds(20);
	assert_non_null(first->cgroup);
	assert_contains(job_field("second", "reason"), "waits for power");
	reload_agent(reloaded);
	pass_seconds(2);
	assert_null(second->cgroup);
	reload_agent("PowerCap=200 PowerLayout=" LAYOUT);
	pass_seconds(2);
	assert_non_null(second->cgroup);
}

SCENARIO(reload_admits_no_job_before_the_model_is_read)
{
	assert_still_waits_for_power(false, TIGHT_CAP);
}

SCENARIO(reload_admits_no_job_before_a_new_meter_is_read)
{
	assert_still_waits_for_power(true, "OtherWatts=5 " TIGHT_CAP);
}

SCENARIO(job_that_cannot_wait_for_a_new_meter_is_told_why)
{
	boot(.acpi_meter = true);
	start_agent("PowerCap=1000");
	reload_agent("OtherWatts=5 PowerCap=1000");
	assert_contains(run(ALICE, "no_wait")->refusal, "waits for a reading of the power meter");
}

SCENARIO(waiting_step_of_a_victim_does_not_start_after_a_stop)
{
	struct sim_command *step, *urgent;

	boot();
	start_agent(EAGER_QUEUE);
	run(ALICE, "name=victim cpus=2", .load = 2);
	pass_seconds(2);
	urgent = run(BOB, "name=urgent cpus=2 priority=5", .load = 2);
	pass_seconds(3);
	step = run(ALICE, "name=late job=victim", .load = 2);
	stop_agent();
	start_agent(NULL);
	pass_seconds(30);
	assert_null(step->cgroup);
	assert_job("victim", "state", "suspended");
	finish(urgent, 0);
	pass_seconds(3);
	assert_non_null(step->cgroup);
}

SCENARIO(v1_slice_is_lowered_below_a_job_inside_it)
{
	struct sim_process *shell;
	struct sim_command *job;

	boot(.v1 = true, .systemd = true);
	start_agent("[users] Enforce=yes Cpus=2");
	shell = log_user_in(ALICE);
	pass_seconds(2);
	job = run(ALICE, "name=job cpus=1.5", .load = 2, .parent = shell);
	reload_agent("[users] Enforce=yes Cpus=0.5");
	pass_seconds(5);
	assert_file(CGROUPS "/cpu/user.slice/user-2001.slice/cpu.cfs_quota_us", "50000");
	assert_int_equal(trace_count("something else"), 0);
	reload_agent("[users] Enforce=yes Cpus=2");
	pass_seconds(5);
	assert_near(cpus_used(job->process), 1.5, 0.01);
}

SCENARIO(reload_keeps_the_accounts_that_it_cannot_look_up)
{
	boot(.acpi_meter = true);
	start_agent("[queue staff] Users=alice\n[cluster] SafeShare=100");
	faults.name_service_down = true;
	reload_agent(NULL);
	pass_seconds(1);
	assert_null(run(ALICE, "queue=staff")->refusal);
	assert_non_null(ask(CLUSTER_USER, "grant watts=150"));
	reload_agent("[queue staff] Users=bob");
	pass_seconds(1);
	assert_non_null(run(ALICE, "queue=staff")->refusal);
}

SCENARIO(stuck_reload_is_reported_and_gives_way_to_the_next)
{
	boot();
	start_agent("");
	run(ALICE, "mem=4M");
	pass_seconds(20);
	faults.thread_delay_ns = 3600 * NS_PER_SEC;
	reload_agent("MinRAMSpace=40M");
	pass_seconds(7);
	faults.thread_delay_ns = 0;
	assert_int_equal(json_array_size(json_object_get(look("status"), "warnings")), 1);
	reload_agent("MinRAMSpace=50M");
	pass_seconds(7);
	assert_file(JOB_CGROUP(1) "/memory.max", "52428800");
	assert_int_equal(json_array_size(json_object_get(look("status"), "warnings")), 0);
}

SCENARIO(job_ends_without_waiting_for_its_scope)
{
	struct sim_command *command;

	boot(.systemd = true);
	start_agent("");
	faults.systemd_hangs = true;
	command = run(ALICE, "name=late");
	pass_seconds(1);
	send_signal(command->process, SIGKILL);
	pass_seconds(2);
	assert_non_null(command->record);
}

SCENARIO(waiting_job_outlasts_a_cpu_that_is_offline_for_a_while)
{
	struct sim_command *first, *second;

	boot();
	start_agent("[queue default] Action=none");
	first = run(BOB, "cpus=2");
	second = run(ALICE, "cpus=2");
	set_cpu_online(1, false);
	pass_seconds(3);
	finish(first, 0);
	pass_seconds(60);
	assert_null(second->cgroup);
	assert_non_null(run(CAROL, "cpus=0")->cgroup);
	set_cpu_online(1, true);
	pass_seconds(3);
	assert_non_null(second->cgroup);
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
