// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What may block runs on a worker, and a stop waits for the workers. */

#include "agent/scenario.h"

SCENARIO(reload_asks_the_name_service_on_a_worker)
{
	boot();
	start_agent("");
	reload_agent("[queue staff] Users=alice,@staff Weights=bob:2\n[cluster] SafeShare=100");
	pass_seconds(1);
	assert_non_null(run(ALICE, "queue=staff")->cgroup);
	assert_null(blocking_call());
}

SCENARIO(reload_opens_the_meter_on_a_worker)
{
	boot(.acpi_meter = true);
	start_agent("PowerMeter=none");
	reload_agent("PowerMeter=acpi");
	pass_seconds(3);
	assert_near(json_get_real(look("power"), "watts"), 60, 0.01);
	assert_null(blocking_call());
}

SCENARIO(failed_name_look_up_is_tried_again)
{
	boot();
	start_agent("");
	faults.name_service_down = true;
	run(ALICE, "name=early");
	assert_job("early", "user", "2001");
	faults.name_service_down = false;
	pass_seconds(120);
	look("show job=early");
	assert_job("early", "user", "alice");
}

SCENARIO(failed_look_up_of_a_login_is_tried_again)
{
	boot(.systemd = true);
	start_agent("[users] Enforce=yes Mem=1G\n[group staff] Mem=100M");
	faults.name_service_down = true;
	log_user_in(ALICE);
	pass_seconds(2);
	faults.name_service_down = false;
	pass_seconds(120);
	assert_int_equal(slice_property(ALICES_SLICE, "MemoryMax"), 100 * MIB);
}

SCENARIO(stop_waits_for_a_write_to_a_slice)
{
	/* Each part of the exchange with systemd is under way at one of these moments. */
	for (int ms = 50; ms < 1000; ms += 100) {
		boot(.systemd = true);
		start_agent("[users] Enforce=yes Cpus=1");
		faults.thread_delay_ns = 200 * NS_PER_MS;
		log_user_in(ALICE);
		pass_seconds(ms / 1000.0);
		assert_true(stop_agent());
		pass_seconds(1);
		assert_int_equal(slice_property(ALICES_SLICE, "CPUQuotaPerSecUSec"), NO_VALUE);
	}
}

SCENARIO(stop_waits_for_a_swap_out)
{
	struct sim_command *victim;

	boot(.old_kernel = true);
	start_agent(EAGER_QUEUE);
	victim = run(ALICE, "name=victim mem=1G", .mib = 800);
	ask(BOB, "status");
	pass_seconds(1);
	faults.thread_delay_ns = 100 * NS_PER_MS;
	run(BOB, "name=urgent mem=1600M priority=5");
	pass_seconds(0.17);
	assert_true(stop_agent());
	assert_false(is_frozen(victim->process));
	assert_null(strstr(strstr(trace_so_far(), "cgroup.freeze 0"), "memory.high"));
}

SCENARIO(reload_of_many_jobs_takes_few_threads)
{
	boot();
	start_agent("");
	for (int i = 0; i < 200; i++)
		run(ALICE, "mem=4M");
	faults.thread_delay_ns = NS_PER_MS;
	reload_agent("MinRAMSpace=40M");
	pass_seconds(2);
	assert_file(JOB_CGROUP(1) "/memory.max", "41943040");
	assert_file(JOB_CGROUP(200) "/step_0/memory.max", "41943040");
	assert_in_range(most_threads(), 1, 64);
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
