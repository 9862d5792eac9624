// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A job's processes that move to other cgroups. */

#include "agent/scenario.h"

#define MANAGER CGROUPS "/manager"
#define BOX MANAGER "/libpod-1.scope"
#define OTHER_BOX MANAGER "/libpod-2.scope"
#define FOLLOW "FollowProcesses=yes\n"

static void assert_bytes(const char *text, uint64_t mib)
{
	assert_int_equal(strtoull(text, NULL, 10), mib << 20);
}

/* As a service manager would make it, with only the memory controller. */
static void make_scope(const char *cgroup)
{
	make_cgroup(MANAGER);
	write_file(CGROUPS "/cgroup.subtree_control", "+memory");
	write_file(MANAGER "/cgroup.subtree_control", "+memory");
	make_cgroup(cgroup);
}

static void make_users_scope(const char *cgroup)
{
	AUTO_FREE char *level = xstrdup(cgroup);

	make_cgroup(cgroup);
	for (char *slash = level + strlen(CGROUPS); slash; slash = strchr(slash + 1, '/')) {
		AUTO_FREE char *file =
			xasprintf("%.*s/cgroup.subtree_control", (int)(slash - level), level);

		write_file(file, "+memory");
	}
}

static struct sim_process *escape(struct sim_command *job, const char *cgroup, uint64_t mib)
{
	struct sim_process *child = spawn(ALICE, "payload", .parent = job->process);

	make_scope(cgroup);
	move_process(child, cgroup);
	set_memory(child, mib);
	return child;
}

SCENARIO(by_default_it_is_counted_and_nothing_is_written)
{
	struct sim_command *job;
	struct sim_process *child;

	boot();
	start_agent("");
	job = run(ALICE, "name=job mem=150M cpus=1", .mib = 20);
	child = escape(job, BOX, 300);
	assert_contains(job->notice, "FollowProcesses=yes");
	set_load(child, 2);
	pass_seconds(3);
	assert_bytes(job_field("job", "anon_bytes"), 320);
	assert_job("job", "cpu_ns", "6000000000");
	assert_job("job", "memory_summed", "false");
	assert_contains(job_field("job", "followed_cgroups"), BOX);
	assert_contains(job->notice, "would have ended it");
	ask(ALICE, "suspend job=job");
	assert_false(is_frozen(child));
	ask(ALICE, "resume job=job");
	finish(job, 0);
	assert_job("job", "state", "completed");
	assert_contains(job->notice, "leaves processes running");
	assert_true(is_alive(child));
	assert_int_equal(trace_count("write    manager"), 0);
}

SCENARIO(sum_over_the_ceiling_ends_the_job)
{
	struct sim_command *job;
	struct sim_process *first, *second;

	boot();
	start_agent(FOLLOW);
	job = run(ALICE, "name=job mem=150M", .mib = 20);
	first = escape(job, BOX, 100);
	second = escape(job, OTHER_BOX, 30);
	pass_seconds(2);
	assert_bytes(read_file(BOX "/memory.max"), 150);
	assert_file(BOX "/memory.swap.max", "0");
	assert_job("job", "state", "running");
	set_memory(second, 31);
	pass_seconds(2);
	assert_job("job", "state", "oom");
	assert_contains(job_field("job", "reason"), "151M");
	assert_false(is_alive(first) || is_alive(second));
	assert_file(BOX "/memory.max", "max");
}

SCENARIO(lowered_ceiling_waits_for_the_sum_unless_it_is_forced)
{
	struct sim_command *job;
	struct sim_process *child;

	boot();
	start_agent("");
	job = run(ALICE, "name=job mem=150M", .mib = 60);
	child = escape(job, BOX, 100);
	pass_seconds(2);
	reload_agent(FOLLOW);
	pass_seconds(3);
	assert_job("job", "state", "running");
	set_memory(child, 80);
	pass_seconds(2);
	ask(ALICE, "update job=job mem=100M");
	pass_seconds(3);
	assert_job("job", "state", "running");
	ask(ROOT, "update job=job mem=90M force");
	pass_seconds(2);
	assert_job("job", "state", "oom");
}

SCENARIO(runtimes_lower_limit_stands_and_its_higher_one_comes_back)
{
	struct sim_command *job;

	boot();
	start_agent(FOLLOW);
	job = run(ALICE, "name=job mem=150M");
	make_scope(BOX);
	write_file(BOX "/memory.max", "104857600");
	escape(job, BOX, 10);
	pass_seconds(2);
	assert_bytes(read_file(BOX "/memory.max"), 100);
	write_file(BOX "/memory.max", "209715200");
	pass_seconds(2);
	assert_bytes(read_file(BOX "/memory.max"), 150);
	kill_agent();
	start_agent(NULL);
	ask(ALICE, "update job=job mem=180M");
	pass_seconds(2);
	assert_bytes(read_file(BOX "/memory.max"), 180);
	reload_agent("");
	pass_seconds(2);
	assert_bytes(read_file(BOX "/memory.max"), 200);
}

SCENARIO(quota_is_shared_with_the_jobs_own_cgroup)
{
	struct sim_command *job;
	struct sim_process *child;

	boot(.cpus = 8);
	start_agent(FOLLOW);
	job = run(ALICE, "name=job cpus=2", .load = 4);
	child = escape(job, BOX, 1);
	set_load(child, 4);
	pass_seconds(4);
	assert_near(cpus_used(job->process), 1, 0.01);
	assert_near(cpus_used(child), 1, 0.01);
	set_load(job->process, 0.4);
	pass_seconds(4);
	assert_near(cpus_used(child), 1.55, 0.01);
	set_load(job->process, 4);
	remove_cgroup(BOX);
	pass_seconds(3);
	assert_near(cpus_used(job->process), 2, 0.01);
}

SCENARIO(it_is_frozen_with_the_job_through_a_crash_and_thawed_at_a_stop)
{
	struct sim_command *job;
	struct sim_process *child, *paused;

	boot();
	start_agent(FOLLOW);
	job = run(ALICE, "name=job");
	child = escape(job, BOX, 10);
	paused = escape(job, OTHER_BOX, 10);
	write_file(OTHER_BOX "/cgroup.freeze", "1");
	ask(ALICE, "suspend job=job");
	assert_true(is_frozen(child));
	kill_agent();
	start_agent(NULL);
	pass_seconds(2);
	assert_true(is_frozen(child));
	ask(ALICE, "resume job=job");
	assert_false(is_frozen(child));
	assert_true(is_frozen(paused));
	ask(ALICE, "suspend job=job");
	assert_true(stop_agent());
	assert_false(is_frozen(child));
	assert_true(is_frozen(paused));
}

SCENARIO(it_ends_with_the_job_but_for_what_other_containers_need)
{
	struct sim_process *stubborn, *pause, *impostor;
	struct sim_command *job;

	boot();
	start_agent(FOLLOW "KillWait=2s");
	job = run(ALICE, "name=job time=5s");
	stubborn = spawn(ALICE, "init", .parent = job->process, .on_sigterm = IGNORES_SIGTERM);
	make_scope(BOX);
	move_process(stubborn, BOX);
	pause = escape(job, MANAGER "/podman-pause-1.scope", 1);
	impostor = escape(job, MANAGER "/podman-pause-2.scope", 100);
	pass_seconds(6);
	assert_job("job", "state", "running");
	pass_seconds(2);
	assert_job("job", "state", "timeout");
	assert_false(is_alive(stubborn) || is_alive(impostor));
	assert_true(is_alive(pause));
}

SCENARIO(containers_monitor_has_a_while_to_clear_up)
{
	struct sim_process *monitor, *child;
	struct sim_command *job;

	boot();
	start_agent(FOLLOW "KillWait=2s");
	job = run(ALICE, "name=job");
	monitor = escape(job, MANAGER "/libpod-conmon-1.scope", 1);
	child = escape(job, BOX, 1);
	finish(job, 0);
	pass_seconds(10);
	assert_false(is_alive(child));
	assert_true(is_alive(monitor));
	pass_seconds(2);
	assert_false(is_alive(monitor));
	assert_job("job", "state", "completed");
}

SCENARIO(process_in_a_shared_cgroup_is_brought_back_and_the_others_are_left_alone)
{
	for (unsigned v1 = 0; v1 < 2; v1++) {
		const char *shared = v1 ? CGROUPS "/memory/shared.scope" : BOX;
		struct sim_process *stranger, *child;
		struct sim_command *job;

		boot(.v1 = v1);
		start_agent(FOLLOW);
		job = run(ALICE, "name=job mem=150M");
		stranger = spawn(ALICE, "editor");
		child = spawn(ALICE, "payload", .parent = job->process);
		if (v1)
			make_cgroup(shared);
		else
			make_scope(shared);
		move_process(stranger, shared);
		move_process(child, shared);
		pass_seconds(0.5);
		assert_job("job", "followed_cgroups", "null");
		ask(ALICE, "suspend job=job");
		assert_true(is_frozen(child));
		assert_false(is_frozen(stranger));
		ask(ALICE, "cancel job=job");
		pass_seconds(1);
		assert_false(is_alive(child));
		assert_true(is_alive(stranger));
	}
}

SCENARIO(command_that_leaves_keeps_its_job_after_the_cgroup_has_gone)
{
	struct sim_command *job;

	boot();
	start_agent(FOLLOW);
	job = run(ALICE, "name=job mem=150M time=10s", .mib = 10);
	make_scope(BOX);
	move_process(job->process, BOX);
	remove_cgroup(JOB_CGROUP(1));
	pass_seconds(4);
	ask(ALICE, "suspend job=job");
	assert_job("job", "state", "suspended");
	assert_true(is_frozen(job->process));
	ask(ALICE, "resume job=job");
	pass_seconds(7);
	assert_job("job", "state", "timeout");
	assert_false(is_alive(job->process));
}

SCENARIO(slurms_job_is_followed_and_what_is_outside_ends_with_it)
{
	struct sim_process *task, *child;

	boot();
	start_agent(FOLLOW);
	task = start_slurm_step(7, "0", ALICE, .mib = 10);
	child = spawn(ALICE, "payload", .parent = task);
	pass_seconds(1);
	make_scope(BOX);
	move_process(child, BOX);
	set_memory(child, 40);
	pass_seconds(2);
	assert_bytes(job_field("1", "anon_bytes"), 50);
	end_slurm_job(7);
	pass_seconds(2);
	assert_false(is_alive(child));
}

SCENARIO(jobs_container_is_no_job_of_its_own_until_it_outlasts_the_job)
{
	const char *scope =
		CGROUPS "/user.slice/" ALICES_SLICE "/user@2001.service/user.slice/libpod-"
			"0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef.scope";
	struct sim_process *shell, *child;
	struct sim_command *job;

	boot(.systemd = true);
	start_agent("");
	shell = log_user_in(ALICE);
	job = run(ALICE, "name=job", .parent = shell);
	child = spawn(ALICE, "payload", .parent = job->process);
	make_users_scope(scope);
	pass_seconds(0.1);
	move_process(child, scope);
	pass_seconds(3);
	kill_agent();
	start_agent(NULL);
	pass_seconds(3);
	assert_contains(job_field("job", "followed_cgroups"), scope);
	assert_int_equal(json_array_size(look("jobs")), 2);
	finish(job, 0);
	pass_seconds(2);
	assert_job("podman-0123456789ab", "state", "running");
}

SCENARIO(victim_is_swapped_out_wherever_its_memory_is_and_never_killed_in_vain)
{
	for (unsigned follow = 0; follow < 2; follow++) {
		struct sim_process *child;

		boot();
		start_agent(follow ? FOLLOW EAGER_QUEUE "Action=auto" : EAGER_QUEUE "Action=auto");
		child = escape(run(ALICE, "name=low mem=1G", .mib = 10), BOX, 790);
		pass_seconds(2);
		run(BOB, "name=urgent mem=1600M priority=5", .mib = 1500);
		pass_seconds(30);
		assert_true(is_alive(child));
		assert_job("low", "state", follow ? "suspended" : "running");
		assert_job("urgent", "state", follow ? "running" : "waiting");
	}
}

SCENARIO(job_that_can_be_neither_followed_nor_brought_back_is_ended)
{
	struct sim_command *job;
	struct sim_process *editor;

	boot();
	start_agent(FOLLOW);
	job = run(ALICE, "name=job cpus=1");
	make_scope(BOX);
	editor = spawn(ALICE, "editor");
	move_process(editor, BOX);
	move_process(job->process, BOX);
	remove_cgroup(JOB_CGROUP(1));
	pass_seconds(2);
	assert_job("job", "state", "failed");
	assert_false(is_alive(job->process));
	assert_true(is_alive(editor));
}

SCENARIO(cgroup_that_shows_no_memory_is_not_followed)
{
	struct sim_process *child;

	boot();
	start_agent("");
	child = spawn(ALICE, "payload", .parent = run(ALICE, "name=job")->process);
	make_cgroup(BOX);
	move_process(child, BOX);
	set_memory(child, 50);
	pass_seconds(2);
	assert_job("job", "followed_cgroups", "null");
	assert_job("job", "memory_summed", "true");
}

SCENARIO(memory_is_called_a_sum_only_if_that_matters_to_its_peak)
{
	struct sim_command *job;
	struct sim_process *child;

	boot();
	start_agent("");
	job = run(ALICE, "name=job");
	child = spawn(ALICE, "payload", .parent = job->process, .mib = 1);
	make_cgroup(BOX);
	move_process(child, BOX);
	pass_seconds(2);
	assert_job("job", "memory_summed", "true");
	set_memory(job->process, 500);
	pass_seconds(2);
	assert_job("job", "memory_summed", "false");
}

SCENARIO(shared_helper_is_not_frozen_and_a_command_cannot_pose_as_one)
{
	struct sim_process *helper;
	struct sim_command *job;

	boot();
	start_agent(FOLLOW);
	job = run(ALICE, "name=job");
	helper = escape(job, MANAGER "/rootless-netns-1.scope", 1);
	make_scope(MANAGER "/podman-pause-1.scope");
	move_process(job->process, MANAGER "/podman-pause-1.scope");
	ask(ALICE, "suspend job=job");
	assert_true(is_frozen(job->process));
	assert_false(is_frozen(helper));
	ask(ALICE, "cancel job=job");
	assert_false(is_alive(job->process));
}

SCENARIO(container_of_a_slurm_job_counts_once_beside_its_users_login)
{
	const char *scope = CGROUPS "/user.slice/" ALICES_SLICE "/user@2001.service/run-1.scope";
	struct sim_process *child;

	boot(.systemd = true);
	start_agent(FOLLOW);
	log_user_in(ALICE);
	child = spawn(ALICE, "payload", .parent = start_slurm_step(7, "0", ALICE));
	pass_seconds(2);
	make_users_scope(scope);
	move_process(child, scope);
	set_memory(child, 500);
	pass_seconds(2);
	assert_int_equal(json_get_u64(json_object_get(look("status"), "memory"), "jobs_bytes"),
			 500 << 20);
}

SCENARIO(daemon_outside_is_named_and_one_inside_is_not)
{
	struct sim_command *job, *own;

	boot();
	start_agent("");
	spawn(BOB, "tmux: server");
	job = run(ALICE, "name=first");
	spawn(ALICE, "tmux", .parent = job->process);
	finish(job, 0);
	assert_job("first", "outside_daemons", "null");

	spawn(ALICE, "tmux: server");
	job = run(ALICE, "name=second");
	own = run(ALICE, "name=own");
	spawn(ALICE, "tmux", .parent = job->process);
	spawn(ALICE, "tmux", .parent = own->process);
	spawn(ALICE, "tmux: server", .parent = own->process);
	pass_seconds(3);
	assert_contains(job->notice, "use ballast submit");
	assert_job("second", "outside_daemons", "[\"tmux\"]");
	assert_job("own", "outside_daemons", "null");
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
