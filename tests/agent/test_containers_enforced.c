// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Containers, pods and watched cgroups under the power cap and in preemption. */
#include "agent/container_checks.h"
#include "base/host.h"

#define WEBS(file) CGROUPS "/" WEB "/" file

/* Two busy CPUs draw 92 W at the least, so this leaves watts for little more than one. */
#define TIGHT_CAP "PowerCap=82\n"
#define POWER TIGHT_CAP "[containers] Enforce=power\n"
#define SUSPEND EAGER_QUEUE "[containers] Enforce=suspend\n"

static struct sim_process *start_busy_web(const char *settings)
{
	struct sim_process *web;

	name_containers();
	start_agent(settings);
	web = start_container(WEB, ROOT, .load = 2, .mib = 100);
	pass_seconds(20);
	return web;
}

static size_t writes_to(const char *path)
{
	AUTO_FREE char *line = xasprintf("write    %s", path);

	return trace_count(line);
}

SCENARIO(by_default_nothing_is_held_or_written_and_the_agent_says_what_it_would_do)
{
	struct sim_process *web;

	boot(.acpi_meter = true);
	web = start_busy_web(EAGER_QUEUE);
	assert_non_null(run(ALICE, "name=equal cpus=1")->cgroup);
	pass_seconds(5);
	assert_int_equal(trace_count("is only measured;"), 0);
	assert_non_null(run(ALICE, "name=urgent cpus=1 priority=5")->cgroup);
	pass_seconds(5);
	reload_agent(TIGHT_CAP);
	pass_seconds(30);
	assert_int_equal(trace_count("with Enforce=suspend under [containers] it would be"), 1);
	assert_int_equal(trace_count("with Enforce=power under [containers] it would be"), 1);
	assert_refused(ask(ROOT, "suspend job=web"), "is only measured");
	assert_refused(ask(ROOT, "cancel job=web"), "was not started by ballast run");
	kill_agent();
	start_agent(NULL);
	assert_true(stop_agent());
	assert_near(cpus_used(web), 2, 0.01);
	assert_int_equal(writes_to("system.slice"), 0);
}

SCENARIO(an_observer_writes_nothing)
{
	boot(.acpi_meter = true);
	name_containers();
	start_observer(TIGHT_CAP "[containers] Enforce=yes");
	start_container(WEB, ROOT, .load = 2);
	pass_seconds(30);
	assert_int_equal(trace_count("it would be throttled"), 1);
	assert_job("web", "queue", "null");
	remove_container(WEB);
	assert_job("web", "state", "completed");
	assert_int_equal(writes_to(""), 0);
}

SCENARIO(the_cap_throttles_the_lowest_priority_first)
{
	for (int v1 = 0; v1 < 2; v1++) {
		struct sim_process *web, *db;

		boot(.acpi_meter = true, .v1 = v1);
		name_containers();
		start_agent(POWER "[container db] Priority=5");
		web = start_container(WEB, ROOT, .load = 1);
		db = start_container(DB, ROOT, .load = 1);
		pass_seconds(40);
		assert_draws(70, 82);
		assert_near(cpus_used(db), 1, 0.01);
		assert_true(cpus_used(web) < 0.5);
		assert_true(job_number("web", "throttled_seconds") > 5);
		assert_near(json_number_value(json_at(look("status"), "free.cpus")), 2, 0);
		reload_agent(TIGHT_CAP);
		assert_near(cpus_used(web), 1, 0.01);
	}
}

SCENARIO(the_cap_throttles_pods_by_their_class_and_never_freezes_one)
{
	struct sim_process *best_effort, *guaranteed;

	boot(.acpi_meter = true);
	name_pod();
	start_agent("PowerFreeze=yes " TIGHT_CAP "[containers] Enforce=yes");
	best_effort = start_container(IN_POD(WEB_ID), ROOT, .load = 1);
	guaranteed = start_container("kubepods/pod" TIMES_4("12345678") "/" DB_ID, ROOT, .load = 1);
	pass_seconds(40);
	assert_near(cpus_used(guaranteed), 1, 0.01);
	assert_true(cpus_used(best_effort) < 0.5);
	assert_file(CGROUPS "/" IN_POD(WEB_ID) "/cpu.max", "max 100000");
	reload_agent("PowerFreeze=yes PowerCap=61\n[containers] Enforce=yes");
	pass_seconds(40);
	assert_refused(ask(ROOT, "suspend job=lab/train"), "FreezePods");
	assert_int_equal(trace_count("cgroup.freeze"), 0);
	reload_agent("PowerFreeze=yes PowerCap=61\n[containers] Enforce=yes FreezePods=ci/*,lab/*");
	pass_seconds(40);
	assert_true(is_frozen(best_effort));
	assert_false(is_frozen(guaranteed));
	reload_agent("PowerFreeze=yes PowerCap=61\n[containers] Enforce=suspend FreezePods=yes");
	assert_near(cpus_used(best_effort), 1, 0.01);
}

SCENARIO(on_v1_a_pod_gets_no_quota)
{
	boot(.acpi_meter = true, .v1 = true);
	start_agent(POWER);
	start_container(IN_POD(WEB_ID), ROOT, .load = 2);
	pass_seconds(30);
	assert_int_equal(trace_count("cfs_quota_us"), 0);
}

SCENARIO(what_the_runtime_sets_is_never_passed_and_is_what_comes_back)
{
	struct sim_process *web;

	boot(.acpi_meter = true);
	web = start_busy_web(POWER);
	write_file(WEBS("cpu.max"), "180000 100000");
	pass_seconds(3);
	assert_true(cpus_used(web) < 1.5);
	reload_agent("[containers] Enforce=power");
	assert_file(WEBS("cpu.max"), "180000 100000");
	reload_agent(POWER);
	pass_seconds(20);
	write_file(WEBS("cpu.max"), "50000 100000");
	for (int i = 0; i < 30; i++) {
		pass_seconds(1);
		assert_true(cpus_used(web) <= 0.5);
	}
	assert_true(stop_agent());
	assert_file(WEBS("cpu.max"), "50000 100000");
}

SCENARIO(a_stop_does_not_undo_an_update_that_the_agent_has_not_seen)
{
	boot(.acpi_meter = true);
	start_busy_web(POWER);
	write_file(WEBS("cpu.max"), "170000 100000");
	assert_true(stop_agent());
	assert_file(WEBS("cpu.max"), "170000 100000");
}

SCENARIO(a_reload_of_systemd_is_mended_but_a_writer_that_insists_wins)
{
	struct sim_process *web;
	size_t writes;

	boot(.acpi_meter = true);
	web = start_busy_web(POWER);
	for (int i = 0; i < 3; i++) {
		assert_true(cpus_used(web) < 1.5);
		write_file(WEBS("cpu.max"), "max 100000");
		pass_seconds(10);
	}
	assert_int_equal(trace_count("is not throttled for the next 10m"), 1);
	writes = writes_to(WEB);
	kill_agent();
	start_agent(NULL);
	pass_seconds(580);
	assert_int_equal(writes_to(WEB), writes);
	assert_string_equal(read_file(WEBS("cpu.max")), "max 100000");
	pass_seconds(40);
	assert_true(cpus_used(web) < 1.5);
}

SCENARIO(a_quota_that_cannot_be_written_is_not_tried_again_and_again)
{
	boot(.acpi_meter = true);
	fail_writes("*/cpu.max", EINVAL);
	start_busy_web(POWER);
	pass_seconds(60);
	assert_int_equal(writes_to(WEB), 1);
	assert_int_equal(trace_count("is not throttled for the next 10m00s: cannot write"), 1);
}

SCENARIO(a_container_gives_way_to_a_higher_priority_and_runs_again)
{
	for (int v1 = 0; v1 < 2; v1++) {
		struct sim_command *equal, *urgent;
		struct sim_process *web;

		boot(.v1 = v1);
		web = start_busy_web(SUSPEND "Priority=3");
		equal = run(ALICE, "name=lower cpus=2 priority=2");
		pass_seconds(5);
		assert_null(equal->cgroup);
		assert_contains(job_field("lower", "waits_for"), "(web) of root holds 2 CPUs");
		ask(ALICE, "cancel job=lower");
		urgent = run(ALICE, "name=urgent cpus=2 priority=5", .load = 2);
		pass_seconds(1);
		assert_non_null(urgent->cgroup);
		assert_true(is_frozen(web));
		kill_agent();
		start_agent(NULL);
		pass_seconds(5);
		assert_true(is_frozen(web));
		assert_job("web", "state", "suspended");
		assert_job("web", "incomplete", "false");
		finish(urgent, 0);
		pass_seconds(1);
		assert_false(is_frozen(web));
		remove_container(WEB);
		assert_job("web", "state", "completed");
		assert_job("web", "suspensions", "1");
	}
}

SCENARIO(a_container_is_never_killed_or_swapped_out)
{
	struct sim_process *web;

	boot();
	web = start_busy_web(EAGER_QUEUE "Action=kill\n[containers] Enforce=yes");
	set_memory(web, 900);
	run(ALICE, "name=large mem=1500M priority=5");
	pass_seconds(30);
	assert_job("large", "state", "waiting");
	assert_int_equal(writes_to(WEB), 0);
	ask(ALICE, "cancel job=large");
	run(ALICE, "name=urgent cpus=2 priority=5");
	pass_seconds(5);
	assert_true(is_frozen(web));
}

SCENARIO(a_victim_that_has_just_ended_is_no_failure_to_freeze)
{
	boot();
	faults.no_inotify = true;
	start_busy_web(SUSPEND);
	remove_container(WEB);
	run(ALICE, "name=urgent cpus=2 priority=5");
	pass_seconds(3);
	assert_job("urgent", "state", "running");
	assert_contains(trace_so_far(), "will be suspended");
	assert_int_equal(trace_count("could not be suspended"), 0);
}

SCENARIO(a_pod_is_frozen_whole_and_only_if_that_is_safe)
{
	struct sim_command *first;
	struct sim_process *pod;

	boot();
	name_pod();
	start_agent(SUSPEND);
	start_container(IN_POD(DB_ID), ROOT);
	pod = start_container(IN_POD(WEB_ID), ROOT, .load = 2);
	pass_seconds(10);
	first = run(ALICE, "name=first cpus=2");
	pass_seconds(5);
	assert_job("first", "state", "running");
	assert_false(is_frozen(pod));
	finish(first, 0);
	reload_agent(SUSPEND "FreezePods=lab/*");
	pass_seconds(5);
	assert_near(json_number_value(json_at(look("status"), "free.cpus")), 0, 0);
	run(ALICE, "name=second cpus=2");
	pass_seconds(2);
	assert_true(is_frozen(pod));
	assert_int_equal(trace_count("cgroup.freeze"), 1);
	assert_file(CGROUPS "/" POD "/cgroup.freeze", "1");
	reload_agent(SUSPEND "FreezePods=yes Exempt=lab/train");
	assert_false(is_frozen(pod));
}

SCENARIO(a_pod_that_is_preempted_for_its_watts_stays_frozen)
{
	struct sim_command *urgent;
	struct sim_process *pod;

	boot(.cpus = 4, .acpi_meter = true);
	start_agent("PowerCap=100\n" EAGER_QUEUE "[containers] Enforce=yes FreezePods=yes");
	pod = start_container(IN_POD(WEB_ID), ROOT, .load = 2);
	pass_seconds(30);
	urgent = run(ALICE, "name=urgent cpus=1 priority=5", .load = 1);
	pass_seconds(0.5);
	assert_non_null(urgent->cgroup);
	assert_true(is_frozen(pod));
	assert_int_equal(trace_count("cgroup.freeze"), 1);
}

/* It has asked for nothing, so it seems to need one CPU's watts, and draws those of three. */
SCENARIO(a_victim_does_not_take_back_the_watts_that_it_has_just_given_up)
{
	struct sim_command *urgent;

	boot(.cpus = 4, .acpi_meter = true);
	name_containers();
	start_agent("PowerCap=250\n" EAGER_QUEUE "[containers] Enforce=yes");
	start_container(WEB, ROOT, .load = 3);
	pass_seconds(30.2);
	urgent = run(ALICE, "name=urgent cpus=1 priority=5", .load = 1);
	pass_seconds(0.1);
	assert_non_null(urgent->cgroup);
	assert_in_range(trace_count("cgroup.freeze"), 1, 2);
}

SCENARIO(a_freeze_that_the_last_agent_began_is_shown_by_the_next)
{
	struct sim_process *web;

	for (unsigned nth = 1;; nth++) {
		boot();
		web = start_busy_web(SUSPEND);
		crash_after_effect(nth);
		ask(ROOT, "suspend job=web");
		if (agent_is_running())
			break;
		start_agent(NULL);
		pass_seconds(2);
		assert_job("web", "state", is_frozen(web) ? "suspended" : "running");
	}
	assert_true(is_frozen(web));
}

SCENARIO(a_pause_is_never_undone)
{
	struct sim_process *web;

	boot();
	web = start_busy_web(SUSPEND);
	ask(ROOT, "suspend job=web");
	ask(ROOT, "resume job=web");
	write_file(WEBS("cgroup.freeze"), "1");
	assert_true(stop_agent());
	start_agent(NULL);
	pass_seconds(2);
	assert_true(is_frozen(web));
	assert_non_null(ask(ROOT, "suspend job=web"));
	ask(ROOT, "resume job=web");
	ask(ROOT, "suspend job=web");
	assert_true(stop_agent());
	assert_true(is_frozen(web));
	assert_int_equal(writes_to(WEB), 2);
}

SCENARIO(a_container_that_is_thawed_or_told_to_end_is_left_to_run)
{
	for (int is_thawed = 0; is_thawed < 2; is_thawed++) {
		struct sim_process *web;

		boot();
		web = start_busy_web(SUSPEND);
		run(ALICE, "name=urgent cpus=2 priority=5");
		pass_seconds(2);
		assert_true(is_frozen(web));
		if (is_thawed)
			write_file(WEBS("cgroup.freeze"), "0");
		else
			send_signal(web, SIGTERM);
		pass_seconds(60);
		assert_int_equal(is_alive(web), is_thawed);
		assert_file(WEBS("cgroup.freeze"), "0");
		assert_int_equal(trace_count("is not suspended for the next 10m"), 1);
		assert_refused(ask(ROOT, "suspend job=web"), "is left to its owner");
	}
}

/* The image of PostgreSQL stops by SIGINT. On v1, any signal waits for the thaw. */
SCENARIO(a_container_is_thawed_for_a_stop_signal_of_its_own)
{
	struct sim_process *web;

	boot(.v1 = true);
	web = start_busy_web(SUSPEND);
	ask(ROOT, "suspend job=web");
	send_signal(web, SIGINT);
	pass_seconds(2);
	assert_false(is_alive(web));
}

static struct host_files nodes_files;
static size_t files_read;

static int count_read(const char *path, size_t limit_bytes, char **ret, size_t *ret_size)
{
	files_read++;
	return nodes_files.read(path, limit_bytes, ret, ret_size);
}

static size_t files_read_in_a_second(void)
{
	const struct host_files *files = host.files;
	struct host_files counting = nodes_files = *files;

	counting.read = count_read;
	host.files = &counting;
	files_read = 0;
	pass_seconds(1);
	host.files = files;
	return files_read;
}

SCENARIO(a_user_cannot_make_a_frozen_container_costly_to_look_at)
{
	struct sim_process *first;

	boot(.systemd = true);
	start_agent(SUSPEND);
	first = start_container(ROOTLESS, ALICE);
	for (int i = 0; i < 500; i++)
		spawn(ALICE, "sleep", .parent = first);
	assert_non_null(ask(ALICE, "suspend job=podman-a1b2a1b2a1b2"));
	assert_in_range(files_read_in_a_second(), 1, 150);
	for (int i = 0; i < 500; i++) {
		AUTO_FREE char *path = xasprintf(CGROUPS "/" ROOTLESS "/%d", i);

		make_cgroup(path);
	}
	assert_in_range(files_read_in_a_second(), 1, 150);
	assert_true(is_frozen(first));
}

SCENARIO(what_was_done_to_a_container_is_not_undone_on_its_successor)
{
	boot(.acpi_meter = true);
	start_busy_web(TIGHT_CAP "[containers] Enforce=yes");
	ask(ROOT, "suspend job=web");
	kill_agent();
	remove_container(WEB);
	start_container(WEB, ROOT);
	write_file(WEBS("cgroup.freeze"), "1");
	start_agent(NULL);
	pass_seconds(5);
	assert_job("1", "state", "completed");
	assert_true(stop_agent());
	assert_file(WEBS("cgroup.freeze"), "1");
}

SCENARIO(a_name_that_is_exempt_or_unknown_is_left_alone)
{
	boot();
	start_busy_web(SUSPEND "Exempt=w*");
	start_container(DB, ROOT);
	start_container("docker/" ID("ffff"), ROOT);
	assert_refused(ask(ROOT, "suspend job=web"), "is exempt");
	assert_refused(ask(ROOT, "suspend job=3"), "is exempt");
	assert_refused(ask(ALICE, "suspend job=db"), "belongs to root");
	assert_non_null(ask(ROOT, "suspend job=db"));
}

/* A cap slows the CPUs of the lowest priority first. */
SCENARIO(what_is_exempt_has_no_low_priority)
{
	boot();
	name_pod();
	start_busy_web(POWER "Priority=-5 Exempt=web,db,lab/*\n[container db] Priority=7");
	start_container(DB, ROOT);
	start_container(IN_POD(WEB_ID), ROOT);
	assert_job("web", "priority", "0");
	assert_job("lab/train", "priority", "0");
	assert_job("db", "priority", "7");
}

SCENARIO(a_service_is_touched_only_while_a_watch_says_so)
{
	struct sim_process *backup, *other;

	boot(.systemd = true);
	start_agent(SUSPEND "[watch backup] Path=system.slice/backup-*.service Priority=-5 "
			    "Enforce=suspend\n[watch rest] Path=system.slice/*.service");
	backup = start_container("system.slice/backup-db.service", ROOT, .load = 1);
	other = start_container("system.slice/other.service", ROOT, .load = 1);
	pass_seconds(10);
	run(ALICE, "name=work cpus=2");
	pass_seconds(2);
	assert_true(is_frozen(backup));
	assert_false(is_frozen(other));
	reload_agent("");
	assert_false(is_frozen(backup));
	assert_int_equal(writes_to("system.slice/other"), 0);
}

SCENARIO(a_watch_says_what_it_cannot_enforce)
{
	boot(.systemd = true);
	make_cgroup(CGROUPS "/other.slice/backup.service");
	start_agent("[watch all] Path=other.slice/* Enforce=power");
	pass_seconds(3);
	assert_contains(warning(), "NOT ENFORCED on job 1, which has no cpu controller");
	write_file(CGROUPS "/other.slice/cgroup.subtree_control", "+cpu");
	pass_seconds(2);
	assert_string_equal(warning(), "none");
}

/* At each effect of a throttle and a freeze. A stop must then leave the files as the runtime had.
 */
SCENARIO(no_crash_leaves_a_container_throttled_or_frozen)
{
	for (unsigned nth = 1;; nth++) {
		boot(.acpi_meter = true);
		start_busy_web("[containers] Enforce=yes");
		write_file(WEBS("cpu.max"), "190000 100000");
		reload_agent(TIGHT_CAP "[containers] Enforce=yes");
		pass_seconds(5);
		crash_before_effect(nth);
		reload_agent("PowerFreeze=yes PowerCap=61\n[containers] Enforce=yes");
		pass_seconds(10);
		if (agent_is_running()) {
			assert_file(WEBS("cgroup.freeze"), "1");
			assert_true(nth > 10);
			return;
		}
		start_agent(nth % 2 ? NULL : "");
		pass_seconds(nth % 3);
		assert_true(stop_agent());
		assert_file(WEBS("cpu.max"), "190000 100000");
		assert_file(WEBS("cgroup.freeze"), "0");
	}
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
