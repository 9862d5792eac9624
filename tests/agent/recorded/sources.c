// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Jobs that the agent finds: logins, Slurm's, and watched cgroups. */

#include "agent/scenario.h"

SCENARIO(logins)
{
	struct sim_process *shell;

	boot(.systemd = true);
	start_agent(
		"[users] Enforce=yes Mem=200M Cpus=1 Tasks=3 TotalMem=1G\n[group staff] Mem=300M");
	shell = log_user_in(ALICE);
	log_user_in(ROOT);
	pass_seconds(2);
	spawn(ALICE, "burner", .load = 2, .parent = shell);
	spawn(ALICE, "hog", .mib = 400, .parent = shell);
	spawn(ALICE, "third", .parent = shell);
	pass_seconds(2);
	write_file(CGROUPS "/user.slice/user-2001.slice/pids.max", "max");
	pass_seconds(2);
	ask(ALICE, "suspend job=alice");
	remove_slice(ALICE);
	pass_seconds(3);
	stop_agent();
}

SCENARIO(logins_only_reported)
{
	struct sim_process *shell, *hog;

	boot(.systemd = true);
	start_agent("[users] Mem=200M Cpus=0.5 Tasks=1");
	shell = log_user_in(BOB);
	pass_seconds(1);
	hog = spawn(BOB, "hog", .load = 1, .mib = 250, .parent = shell);
	pass_seconds(2);
	reload_agent("[users] Enforce=yes Mem=200M");
	pass_seconds(2);
	set_memory(hog, 100);
	pass_seconds(2);
	stop_agent_for_handover();
	start_agent(NULL);
	pass_seconds(2);
	reload_agent("");
	pass_seconds(2);
}

SCENARIO(job_inside_a_login)
{
	struct sim_process *shell;
	struct sim_command *job;

	boot(.systemd = true, .acpi_meter = true);
	start_agent("");
	shell = log_user_in(ALICE);
	pass_seconds(1);
	job = run(ALICE, "name=inside mem=100M", .load = 1, .mib = 50, .parent = shell);
	pass_seconds(3);
	ask(ALICE, "jobs brief");
	finish(job, 0);
	reload_agent("[users] RunOutside=yes");
	run(ALICE, "name=outside", .parent = shell);
}

SCENARIO(logins_without_systemd)
{
	boot();
	start_agent("[users] Enforce=yes Mem=200M");
}

SCENARIO(logins_while_systemd_is_silent)
{
	boot(.systemd = true);
	faults.systemd_down = true;
	start_agent("[users] Enforce=yes Mem=200M");
	log_user_in(BOB);
	pass_seconds(3);
	faults.systemd_down = false;
	pass_seconds(4);
}

SCENARIO(slurm_measured)
{
	boot();
	start_slurm_step(6, "batch", BOB, .load = 1, .mib = 20);
	pass_seconds(1);
	start_agent("");
	start_slurm_step(7, "batch", ALICE, .load = 1, .mib = 100);
	start_slurm_step(7, "0", ALICE, .mib = 50);
	pass_seconds(1.5);
	write_file(CGROUPS "/system.slice/slurmstepd.scope/job_7/memory.max", "314572800");
	pass_seconds(1);
	write_file(CGROUPS "/system.slice/slurmstepd.scope/job_7/memory.max", "419430400");
	pass_seconds(1);
	ask(ROOT, "suspend job=slurm-7");
	ask(ROOT, "cancel job=slurm-7");
	end_slurm_step(7, "0");
	end_slurm_job(7);
	ask(ROOT, "jobs all source=slurm");
}

SCENARIO(slurm_with_plugin)
{
	boot(.acpi_meter = true);
	start_agent("[slurm] Enforce=yes\n[partition debug] Priority=3");
	start_slurm_step(7, "batch", ALICE, .load = 1, .mib = 100);
	ask(ROOT,
	    "slurm_start job_id=7 step=batch uid=2001 nodes=1 partition=debug job_mem=300M "
	    "job_cpus=2 step_cpus=2");
	start_slurm_step(7, "0", ALICE, .load = 1, .mib = 50);
	ask(ROOT, "slurm_start job_id=7 step=0 job_mem=300M step_mem=100M step_cpus=1");
	ask(ROOT, "slurm_start job_id=8 step=0");
	pass_seconds(2);
	ask(ROOT, "power_cap watts=80");
	pass_seconds(3);
	ask(ROOT, "slurm_end job_id=7 step=0 status=0");
	end_slurm_step(7, "0");
	ask(ROOT, "slurm_end job_id=7 step=batch status=256");
	end_slurm_job(7);
	pass_seconds(1);
}

SCENARIO(slurm_job_preempted)
{
	struct sim_process *task;

	boot();
	start_agent(EAGER_QUEUE "[slurm] Enforce=suspend KillWait=3s");
	task = start_slurm_step(7, "batch", ALICE, .load = 2, .on_sigterm = HANDLES_SIGTERM);
	ask(ROOT, "suspend job=slurm-7");
	ask(ROOT, "slurm_start job_id=7 step=batch nodes=1");
	pass_seconds(4);

	run(BOB, "name=urgent cpus=2 priority=5", .load = 2);
	pass_seconds(2);
	ask(BOB, "cancel job=urgent");
	ask(ROOT, "suspend job=slurm-7");
	send_signal(task, SIGTERM);
	pass_seconds(5);
	end_slurm_job(7);
}

SCENARIO(slurm_sets_frequency)
{
	boot();
	start_agent("Governor=load\n[slurm] Enforce=frequency");
	pass_seconds(1);
	ask(ROOT, "slurm_frequency");
	start_slurm_step(7, "0", ALICE, .load = 1);
	write_file(CGROUPS "/system.slice/slurmstepd.scope/job_7/cpuset.cpus", "1");
	ask(ROOT, "slurm_start job_id=7 step=0 nodes=2 sets_frequency");
	pass_seconds(6);
	ask(ROOT, "slurm_end job_id=7 step=0 status=0");
	end_slurm_job(7);
	pass_seconds(1);
}

SCENARIO(slurm_on_v1_without_inotify)
{
	boot(.v1 = true);
	faults.no_inotify = true;
	start_agent("[slurm] Enforce=yes");
	start_slurm_step(7, "batch", ALICE, .load = 1, .mib = 100);
	pass_seconds(2);
	ask(ROOT, "slurm_start job_id=7 step=batch nodes=1 job_mem=200M");
	ask(ROOT, "suspend job=slurm-7");
	end_slurm_job(7);
	pass_seconds(2);
}

SCENARIO(watch)
{
	boot();
	watch_from_next_start(CGROUPS "/service");
	assert_non_null(try_start_agent(""));
	make_cgroup(CGROUPS "/service");
	move_process(spawn(ROOT, "daemon", .load = 1, .mib = 100), CGROUPS "/service");
	start_agent("");
	pass_seconds(2);
	ask(ROOT, "cancel job=service");
	stop_agent_for_handover();
	start_agent(NULL);
	ask(ROOT, "jobs brief");
	remove_cgroup(CGROUPS "/service");
	pass_seconds(2);
}

SCENARIO(observe)
{
	boot(.systemd = true, .acpi_meter = true);
	start_observer(
		"Governor=load PowerCap=100\n[users] Enforce=yes Mem=100M\n[slurm] Enforce=yes");
	spawn(ALICE, "hog", .load = 1, .mib = 200, .parent = log_user_in(ALICE));
	start_slurm_step(7, "batch", BOB, .load = 1);
	ask(ROOT, "slurm_start job_id=7 step=batch nodes=1 job_mem=200M");
	run(ALICE, "name=hopeful");
	pass_seconds(3);
	ask(ROOT, "power_cap watts=80");
	ask(ROOT, "history");
	ask(ROOT, "status");
	end_slurm_job(7);
	stop_agent();
}
