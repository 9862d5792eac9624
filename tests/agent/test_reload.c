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

static const char *item(const json_t *result, const char *list, size_t index)
{
	return json_string_value(json_array_get(json_object_get(result, list), index)) ?: "";
}

SCENARIO(reload_request_is_answered_with_the_outcome)
{
	const json_t *result;

	boot();
	start_agent("MinRAMSpace=40M");
	run(ALICE, "mem=4M");
	faults.thread_delay_ns = 3 * NS_PER_SEC;
	write_file(SETTINGS_FILE, "MinRAMSpace=50M\nGoverour=load\nMaxJobs=0");
	result = ask(ROOT, "reload");
	assert_true(json_is_false(json_object_get(result, "reloaded")));
	assert_contains(item(result, "mistakes", 0), "ballast.conf:2: unknown key");
	assert_contains(item(result, "mistakes", 1), "ballast.conf:3: MaxJobs");
	assert_contains(item(look("status"), "warnings", 0), "ballast.conf:3: MaxJobs");
	assert_file(JOB_CGROUP(1) "/memory.max", "41943040");

	write_file(SETTINGS_FILE, "MinRAMSpace=50M\n[group staf]");
	result = ask(ROOT, "reload");
	assert_true(json_get_bool(result, "reloaded"));
	assert_contains(item(result, "warnings", 0), "ballast.conf:2: there is no group");
	assert_job("1", "limits.memory_max", "52428800");
	assert_refused(ask(ALICE, "reload"), "only root");
}

SCENARIO(reload_request_is_not_answered_by_a_reload_that_began_earlier)
{
	boot();
	start_observer("");
	faults.thread_delay_ns = 3 * NS_PER_SEC;
	reload_agent(NULL);
	assert_true(json_get_bool(ask(ROOT, "reload"), "reloaded"));
	assert_int_equal(trace_count("the settings are reloaded"), 2);
}

SCENARIO(reload_that_has_been_reported_as_failed_never_takes_effect)
{
	boot();
	start_agent("MinRAMSpace=40M");
	run(ALICE, "mem=4M");
	pass_seconds(20);
	faults.thread_delay_ns = 100 * NS_PER_SEC;
	write_file(SETTINGS_FILE, "MinRAMSpace=50M");
	assert_refused(ask(ROOT, "reload"), "have not been read in 30s");
	faults.thread_delay_ns = 0;
	pass_seconds(200);
	assert_file(JOB_CGROUP(1) "/memory.max", "41943040");
	assert_true(json_get_bool(ask(ROOT, "reload"), "reloaded"));
	assert_int_equal(json_array_size(json_object_get(look("status"), "warnings")), 0);
}

SCENARIO(start_names_every_mistake)
{
	boot();
	assert_contains(try_start_agent("Goverour=load\nMaxJobs=0"), "ballast.conf:2: MaxJobs");
	assert_int_equal(trace_count("ballast.conf:1: unknown key"), 2); /* the log, and the exit */
}

#define CONFIGLESS "/run/slurm/conf/cgroup.conf"
#define SLURMS_RULE "ConstrainRAMSpace=yes ConstrainSwapSpace=yes AllowedRAMSpace=150"

SCENARIO(cgroup_conf_that_is_not_there_yet_is_read_when_it_comes)
{
	boot();
	start_agent("CgroupConf=" CONFIGLESS);
	run(ALICE, "mem=100M");
	pass_seconds(60);
	assert_file(JOB_CGROUP(1) "/memory.max", "104857600");
	assert_contains(item(look("status"), "warnings", 0), CONFIGLESS);
	write_file(CONFIGLESS, "");
	pass_seconds(0.9);
	write_file(CONFIGLESS, SLURMS_RULE);
	pass_seconds(3);
	assert_file(JOB_CGROUP(1) "/memory.max", "157286400");
	assert_int_equal(json_array_size(json_object_get(look("status"), "warnings")), 0);
	pass_seconds(60);
	assert_int_equal(trace_count("the settings are reloaded"), 1);
}

SCENARIO(cgroup_conf_that_comes_with_a_mistake_is_read_again_once_it_changes)
{
	boot();
	start_agent("CgroupConf=" CONFIGLESS);
	run(ALICE, "mem=100M");
	write_file(CONFIGLESS, "ConstrainRamSpce=yes");
	pass_seconds(60);
	assert_int_equal(trace_count("were not reloaded"), 1);
	write_file(CONFIGLESS, SLURMS_RULE);
	pass_seconds(3);
	assert_file(JOB_CGROUP(1) "/memory.max", "157286400");
}

SCENARIO(reload_does_not_give_up_a_cgroup_conf_that_has_gone)
{
	boot();
	write_file(CONFIGLESS, SLURMS_RULE);
	start_agent("CgroupConf=" CONFIGLESS);
	run(ALICE, "mem=100M");
	write_file(CONFIGLESS, NULL);
	assert_contains(item(ask(ROOT, "reload"), "mistakes", 0),
			"ballast.conf:1: CgroupConf: cannot read " CONFIGLESS);
	assert_file(JOB_CGROUP(1) "/memory.max", "157286400");
}

static void slurm_sets(const char *file, const char *value)
{
	AUTO_FREE char *path = xasprintf("%s/%s", slurm_cgroup(7), file);

	write_file(path, value);
}

SCENARIO(reload_tells_only_of_ceilings_that_it_changes)
{
	boot();
	start_agent("");
	start_slurm_step(7, "0", ALICE);
	start_slurm_step(8, "0", ALICE);
	slurm_sets("memory.max", "209715200");
	slurm_sets("memory.high", "209715200");
	slurm_sets("memory.swap.max", "0");
	pass_seconds(3);
	reload_agent("[slurm] Enforce=memory");
	reload_agent("AllowedRAMSpace=150\n[slurm] Enforce=memory");
	reload_agent("");
	assert_int_equal(trace_count("new settings change"), 0);

	slurm_sets("memory.swap.max", "max");
	pass_seconds(3);
	reload_agent("[slurm] Enforce=memory");
	assert_int_equal(trace_count("new settings change"), 1);
	assert_string_equal(read_file("%s/memory.swap.max", slurm_cgroup(7)), "0");
	assert_contains(job_field("slurm-7", "events"), "\"what\":\"memory.swap.max\"");
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
