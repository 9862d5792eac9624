// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Frequencies, and the power cap. */

#include "agent/scenario.h"

#define LAYOUT "/etc/ballast/layout.conf"

static void put_layout(void)
{
	write_file(LAYOUT,
		   "Entity=node1 Type=Node DownWatts=5 PowerSaveWatts=10 IdleWatts=60 MaxWatts=180 "
		   "Enclosed=core[0-1] "
		   "NumFreqChoices=4 Cpufreq1=1200000 Cpufreq2=1800000 Cpufreq3=2400000 "
		   "Cpufreq4=3000000\n"
		   "Entity=core[0-1] Type=Core IdleCoreWatts=0 MaxCoreWatts=60 Cpufreq1Watts=16 "
		   "Cpufreq2Watts=26 Cpufreq3Watts=40 Cpufreq4Watts=60");
}

SCENARIO(governor)
{
	struct sim_process *burner;

	boot();
	start_agent("Governor=load");
	pass_seconds(1);
	burner = spawn(ALICE, "burner", .load = 1);
	spawn(ALICE, "modest", .load = 1, .nice = true);
	pass_seconds(2);
	write_file(POLICIES "/policy0/scaling_governor", "performance");
	pass_seconds(1);
	end_process(burner, 0);
	pass_seconds(2);
	reload_agent("Governor=off");
	pass_seconds(2);
	stop_agent();
}

SCENARIO(governor_with_hot_plug)
{
	boot();
	start_agent("Governor=load");
	pass_seconds(1);
	set_cpu_online(1, false);
	pass_seconds(3);
	ask(ROOT, "cpus");
	set_cpu_online(1, true);
	pass_seconds(3);
	set_cpu_online(1, false);
	assert_false(stop_agent());
}

SCENARIO(no_cpufreq)
{
	boot(.no_cpufreq = true, .acpi_meter = true);
	start_agent("Governor=load PowerCap=120");
	run(ALICE, "name=slow cpus=1 cpu_freq=low");
	run(ALICE, "name=burner", .load = 2);
	pass_seconds(4);
	stop_agent();
}

SCENARIO(cpu_freq)
{
	struct sim_command *slow;

	boot();
	start_agent("");
	run(BOB, "name=shared", .load = 2);
	slow = run(ALICE, "name=slow cpus=1 cpu_freq=low", .load = 1);
	run(ALICE, "name=second cpus=1 cpu_freq=medium-high:performance priority=-1");
	run(ALICE, "name=whole cpu_freq=low");
	run(ALICE, "name=wide cpus=2 cpu_freq=low");
	run(ALICE, "name=odd cpus=1 cpu_freq=low-high:conservative");
	ask(ALICE, "suspend job=slow");
	ask(ALICE, "resume job=slow");
	finish(slow, 0);
	ask(BOB, "cancel job=shared");
	pass_seconds(2);
	stop_agent();
}

SCENARIO(cpu_freq_of_whole_node)
{
	struct sim_command *all;

	boot(.v1 = true);
	start_agent("");
	all = run(ROOT, "name=all cpu_freq=1800000", .load = 1);
	finish(run(ALICE, "name=own cpus=1 cpu_freq=high"), 0);
	finish(all, 0);
	pass_seconds(2);
	fail_writes("*/scaling_*", EPERM);
	run(ALICE, "name=unlucky cpus=1 cpu_freq=low");
}

SCENARIO(power_cap)
{
	boot(.acpi_meter = true);
	start_agent(EAGER_QUEUE);
	run(ALICE, "name=low cpus=1", .load = 1);
	run(BOB, "name=high cpus=1 priority=5", .load = 1);
	pass_seconds(3);
	ask(ROOT, "power_cap watts=150");
	pass_seconds(4);
	ask(ROOT, "power_cap watts=85");
	pass_seconds(4);
	ask(ALICE, "power");
	ask(ROOT, "power_cap watts=50");
	pass_seconds(4);
	ask(ROOT, "power_cap watts=0");
	pass_seconds(2);
	ask(ALICE, "cancel job=low");
	stop_agent();
}

SCENARIO(power_cap_freezes)
{
	boot(.acpi_meter = true);
	put_layout();
	start_agent("PowerFreeze=yes PowerFloorCpus=0.5 PowerLayout=" LAYOUT "\n" EAGER_QUEUE);
	run(ALICE, "name=low cpus=1", .load = 1);
	run(BOB, "name=high cpus=1 priority=5", .load = 1);
	pass_seconds(2);
	ask(ROOT, "power_cap watts=78");
	pass_seconds(4);
	stop_agent_for_handover();
	start_agent(NULL);
	pass_seconds(2);
	stop_agent();
}

SCENARIO(power_admission)
{
	struct sim_command *first;

	boot(.acpi_meter = true);
	put_layout();
	start_agent("PowerCap=100 PowerReserved=10 PowerLayout=" LAYOUT "\n" EAGER_QUEUE);
	first = run(ALICE, "name=first cpus=1 cpu_freq=low-high", .load = 1);
	pass_seconds(2);
	run(BOB, "name=second cpus=1", .load = 1);
	pass_seconds(6);
	finish(first, 0);
	pass_seconds(3);
	run(CAROL, "name=urgent cpus=1 priority=5", .load = 1);
	pass_seconds(3);
}

SCENARIO(power_model)
{
	struct sim_command *job;

	boot();
	start_agent("PowerCap=120");
	ask(ROOT, "power_cap watts=100");
	put_layout();
	reload_agent("PowerCap=120 PowerLayout=" LAYOUT);
	pass_seconds(2);
	job = run(ALICE, "name=burner", .load = 2);
	pass_seconds(3);
	finish(job, 0);
	ask(ROOT, "power");
}

SCENARIO(meter_fails)
{
	boot(.acpi_meter = true);
	start_agent("PowerCap=120");
	run(ALICE, "name=burner", .load = 2);
	pass_seconds(3);
	faults.meter_down = true;
	pass_seconds(4);
	ask(ROOT, "power");
	faults.meter_down = false;
	pass_seconds(2);
	reload_agent("PowerCap=120 PowerMeter=/run/watts PowerMeterTimeout=2s");
	write_file("/run/watts", "110 W");
	pass_seconds(6);
}

SCENARIO(backstop)
{
	boot(.rapl = true);
	start_agent("PowerCap=120 OtherWatts=50");
	run(ALICE, "name=burner", .load = 2);
	pass_seconds(4);
	ask(ROOT, "power_cap watts=0");
	fail_writes("*/constraint_0_power_limit_uw", EACCES);
	ask(ROOT, "power_cap watts=130");
	pass_seconds(3);
	stop_agent();
}

SCENARIO(calibration)
{
	struct sim_command *job;

	boot(.acpi_meter = true);
	start_agent("");
	spawn(ROOT, "calibrate", .load = 2);
	ask(ROOT, "power_calibrate khz=1200000");
	pass_seconds(2);
	ask(ROOT, "power_calibrate khz=2400000");
	pass_seconds(5);
	job = run(ALICE, "name=busy");
	ask(ROOT, "power_calibrate khz=1200000");
	finish(job, 0);
	ask(ROOT, "power_cap watts=200");
	ask(ROOT, "power_calibrate khz=1200000");
}

SCENARIO(cluster_grant)
{
	struct sim_connection *member;

	boot(.acpi_meter = true);
	start_agent("[cluster] SafeShare=100");
	run(ALICE, "name=burner", .load = 2);
	pass_seconds(3);
	ask(ROOT, "grant watts=200");
	member = connect_as(CLUSTER_USER);
	ask_on(member, "grant watts=200");
	ask(CLUSTER_USER, "grant watts=300");
	pass_seconds(11);
	ask_on(member, "grant watts=150");
	hang_up(member);
	ask_on(connect_as(CLUSTER_USER), "grant watts=150");
	stop_agent_for_handover();
	start_agent(NULL);
	pass_seconds(2);
	stop_agent();
}
