// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Containers, pods and watched cgroups are found, named and measured. */
#include "agent/container_checks.h"
#include "agent/node/parts.h"

static const char *step_field(const char *job, size_t index, const char *key)
{
	return text_of(json_array_get(json_object_get(look("show job=%s", job), "steps"), index),
		       key);
}

static double total_of(const char *source, const char *key)
{
	const json_t *sources = json_object_get(look("totals"), "sources"), *tally;
	size_t i;

	json_array_foreach(sources, i, tally)
		if (streq(text_of(tally, "source"), source))
			return json_get_real(tally, key);
	return NAN;
}

static void assert_found(const char *path, const char *name, const char *runtime)
{
	start_container(path, ROOT, .mib = 10);
	assert_job(name, "source", "container");
	assert_job(name, "labels.runtime", runtime);
	assert_job(name, "state", "running");
	remove_container(path);
	assert_job(name, "state", "completed");
}

SCENARIO(a_container_is_a_job_with_its_name_peak_and_energy)
{
	struct sim_process *web;

	boot(.systemd = true, .acpi_meter = true);
	name_containers();
	start_agent("");
	pass_seconds(5);
	web = start_container(WEB, ROOT, .load = 1, .mib = 300);
	set_memory(web, 20);
	pass_seconds(10);
	assert_job("web", "labels",
		   "{\"runtime\":\"docker\",\"container_id\":\"" WEB_ID "\",\"container\":\"web\","
		   "\"image\":\"nginx:1\",\"com.docker.compose.project\":\"shop\"}");
	remove_container(WEB);
	pass_seconds(1);
	assert_int_equal(json_array_size(history_records()), 1);
	assert_string_equal(text_of(json_array_get(history_records(), 0), "name"), "web");
	assert_job("web", "anon_peak_bytes", "314572800");
	assert_job("web", "incomplete", "false");
	assert_near(job_number("web", "cpu_ns"), 10e9, 1e7);
	assert_near(job_number("web", "energy_joules"), 600, 100);
}

SCENARIO(each_runtime_is_named_under_either_driver)
{
	for (int v1 = 0; v1 < 2; v1++) {
		boot(.v1 = v1);
		write_file("/etc/docker/daemon.json",
			   "\xef\xbb\xbf{\r\n\"data-root\": \"/data/docker\"}\r\n");
		write_file("/data/docker/containers/" WEB_ID "/config.v2.json",
			   "{\"Name\": \"/d\"}");
		write_file("/var/lib/containers/storage/overlay-containers/containers.json",
			   "[{\"id\": \"" DB_ID "\", \"names\": [\"kept\"]}]");
		write_file(
			"/var/lib/containers/storage/overlay-containers/volatile-containers.json",
			"[{\"id\": \"" WEB_ID "\", \"names\": [\"rm\"],"
			" \"metadata\": \"{\\\"image-name\\\": \\\"alpine\\\"}\"}]");
		write_file(CONTAINERDS_FILE(WEB_ID),
			   "{\"annotations\": {\"nerdctl/name\": \"n\"}}");
		write_file("/run/containers/storage/overlay-containers/" WEB_ID
			   "/userdata/config.json",
			   "{\"annotations\": {\"io.kubernetes.container.name\": \"o\"}}");
		start_agent("");
		assert_found(WEB, "d", "docker");
		assert_found("docker/" WEB_ID, "d", "docker");
		assert_found("machine.slice/libpod-" DB_ID ".scope", "kept", "podman");
		assert_found("libpod_parent/libpod-" WEB_ID, "rm", "podman");
		assert_job("rm", "labels.image", "alpine");
		assert_found("system.slice/web.service/libpod-payload-" DB_ID, "kept", "podman");
		assert_found("system.slice/nerdctl-" WEB_ID ".scope", "n", "containerd");
		assert_found("default/redis", "redis", "containerd");
		assert_found("system.slice/crio-" WEB_ID ".scope", "o", "cri-o");
		assert_int_equal(json_array_size(look("jobs all")), 8);
	}
}

SCENARIO(a_file_that_is_not_roots_or_is_bad_names_nothing)
{
	static const char *const contents[] = { "", "[1]", "{\"Name\": 5}", "{\"Name\": \"/we" };
	AUTO_FREE char *huge = xasprintf("{\"Name\": \"/web\"}%*s", 8 << 20, "");

	boot();
	start_agent("");
	for (size_t i = 0; i < ARRAY_SIZE(contents); i++) {
		write_file(DOCKERS_FILE(WEB_ID), contents[i]);
		assert_found(WEB, "docker-a1b2a1b2a1b2", "docker");
	}
	write_bytes(DOCKERS_FILE(WEB_ID), huge, strlen(huge));
	assert_found(WEB, "docker-a1b2a1b2a1b2", "docker");
	assert_true(trace_count("config.v2.json is not read: it is larger than the limit of 8M") >
		    0);
	name_containers();
	set_owner(DOCKERS_FILE(WEB_ID), ALICE);
	assert_found(WEB, "docker-a1b2a1b2a1b2", "docker");
	set_owner("/var/lib/docker/containers/" DB_ID, ALICE);
	assert_found(DB, "docker-c3d4c3d4c3d4", "docker");
}

SCENARIO(a_reload_finds_the_name_and_the_labels_that_it_points_to)
{
	boot();
	write_file("/data/containers/" WEB_ID "/config.v2.json",
		   "{\"Name\": \"/123\", \"Config\": {\"Labels\": {\"rootless\": \"yes\"}}}");
	start_agent("");
	start_container(WEB, ROOT);
	reload_agent("[containers] DockerRoot=/data Labels=yes");
	assert_job("1", "name", "job123");
	assert_contains(job_field("1", "labels"), "\"label.rootless\":\"yes\"");
}

SCENARIO(a_container_that_ends_before_its_name_is_read_still_gets_it)
{
	boot();
	name_containers();
	start_agent("");
	faults.thread_delay_ns = 300 * NS_PER_MS;
	start_container(WEB, ROOT, .mib = 50);
	remove_container(WEB);
	start_container(WEB, ROOT, .mib = 5);
	pass_seconds(1);
	assert_job("1", "name", "web");
	assert_job("1", "state", "completed");
	assert_job("1", "anon_peak_bytes", "52428800");
	assert_job("2", "state", "running");

	faults.thread_delay_ns = 3600 * NS_PER_SEC;
	start_container(DB, ROOT);
	remove_container(DB);
	pass_seconds(3);
	assert_job("docker-c3d4c3d4c3d4", "state", "completed");
}

SCENARIO(an_id_that_an_event_has_named_is_not_given_out_again)
{
	for (unsigned nth = 1;; nth++) {
		const json_t *shown, *event;
		size_t i, starts = 0;

		boot();
		start_agent("[watch work] Path=work/*");
		run(BOB, "name=first");
		crash_after_effect(nth);
		start_container("work/a", ROOT, .load = 1);
		if (agent_is_running())
			return;
		remove_container("work/a");
		start_agent(NULL);
		start_container("work/b", ROOT, .load = 1);
		shown = look("show job=b");
		json_array_foreach(json_object_get(shown, "events"), i, event)
			starts += streq(json_get_text(event, "type"), "start");
		assert_int_equal(starts, 1);
	}
}

SCENARIO(containers_start_end_and_restart_while_the_agent_is_away)
{
	boot(.acpi_meter = true);
	name_containers();
	start_agent("");
	start_container(WEB, ROOT, .load = 1, .mib = 100);
	start_container(DB, ROOT, .load = 1, .mib = 200);
	pass_seconds(2);
	kill_agent();
	pass_seconds(3);
	remove_container(WEB);
	remove_container(DB);
	start_container(DB, ROOT, .load = 1, .mib = 10);
	pass_seconds(1000);
	start_agent(NULL);
	pass_seconds(5);
	for (int i = 0; i < 2; i++) {
		assert_job(i ? "2" : "1", "state", "completed");
		assert_near(job_number(i ? "2" : "1", "cpu_ns"), 5e9, 1e8);
	}
	assert_job("2", "anon_peak_bytes", "209715200");
	assert_job("db", "id", "3");
	assert_job("db", "incomplete", "true");
	assert_near(job_number("db", "cpu_ns"), 1005e9, 1e9);
	assert_in_range(job_number("db", "energy_joules"), 100, 400);
	assert_near(total_of("container", "cpu_ns"), 5e9, 1e9);
	stop_agent_for_handover();
	start_agent(NULL);
	assert_int_equal(jobs_of("container"), 1);
	assert_job("3", "labels.container", "db");
	assert_int_equal(trace_count("(db) is found"), 2);
}

SCENARIO(a_kill_for_memory_is_told_and_decides_the_state_if_it_ends_the_container)
{
	boot(.no_swap = true);
	name_containers();
	start_agent("");
	for (int lives_on = 0; lives_on < 2; lives_on++) {
		struct sim_process *web = start_container(WEB, ROOT);

		write_file(CGROUPS "/" WEB "/memory.max", "104857600");
		set_memory(web, 200);
		pass_seconds(lives_on * 60);
		remove_container(WEB);
		assert_job("web", "state", lives_on ? "completed" : "oom");
		assert_job("web", "oom_kills", "1");
		assert_int_equal(trace_count("(web) ran out of memory"), lives_on + 1);
	}
	assert_contains(job_field("1", "reason"), "at a limit of 100M");
}

SCENARIO(a_pod_is_a_job_and_its_containers_are_steps)
{
	boot(.systemd = true);
	start_agent("");
	make_cgroup(CGROUPS "/" POD);
	assert_job("1", "name", "pod-0a1b2c3d");
	name_pod();
	start_container(IN_POD(DB_ID), ROOT, .mib = 1);
	start_container(IN_POD(WEB_ID), ROOT, .mib = 99);
	assert_job("lab/train", "source", "pod");
	assert_job("lab/train", "labels",
		   "{\"pod_uid\":\"" POD_UID "\",\"qos_class\":\"BestEffort\","
		   "\"namespace\":\"lab\",\"pod\":\"train\"}");
	assert_int_equal(jobs_of("container"), 0);
	remove_container(IN_POD(WEB_ID));
	stop_agent_for_handover();
	start_agent(NULL);
	assert_string_equal(step_field("1", 0, "name"), "sandbox");
	assert_string_equal(step_field("1", 0, "state"), "running");
	assert_string_equal(step_field("1", 1, "name"), "main");
	assert_string_equal(step_field("1", 1, "state"), "completed");
	assert_string_equal(step_field("1", 2, "name"), "none");
	remove_container(POD);
	assert_job("1", "state", "completed");
	assert_job("1", "anon_peak_bytes", "104857600");
}

SCENARIO(pods_are_found_under_the_cgroupfs_driver_and_on_v1)
{
	for (int v1 = 0; v1 < 2; v1++) {
		boot(.v1 = v1);
		name_pod();
		start_container("kubepods/pod" POD_UID "/" WEB_ID, ROOT);
		start_agent("");
		assert_job("lab/train", "labels.qos_class", "Guaranteed");
		assert_string_equal(step_field("1", 0, "name"), "main");
		assert_int_equal(json_array_size(look("jobs")), 1);
	}
}

SCENARIO(a_rootless_container_is_its_users_and_counts_once)
{
	double free_before;

	boot(.systemd = true, .acpi_meter = true);
	write_file("/var/lib/containers/storage/vfs-containers/containers.json",
		   "[{\"id\": \"" WEB_ID "\", \"names\": [\"roots\"]}]");
	start_agent("");
	log_user_in(ALICE);
	pass_seconds(5);
	free_before = json_number_value(json_at(look("status"), "free.mem_bytes"));
	start_container(ROOTLESS, ALICE, .load = 1, .mib = 500);
	pass_seconds(10);
	assert_job("2", "name", "podman-a1b2a1b2a1b2");
	assert_job("2", "user", "alice");
	assert_near(free_before - json_number_value(json_at(look("status"), "free.mem_bytes")),
		    500 * MIB, 2 * MIB);
	remove_container(ROOTLESS);
	pass_seconds(2);
	assert_near(job_number("2", "energy_joules"), 600, 100);
	assert_near(job_number("alice", "energy_joules"), 0, 1);
	assert_near(job_number("alice", "cpu_ns"), 10e9, 1e7);
}

SCENARIO(a_user_cannot_pose_as_a_pod_or_as_another)
{
	static const char *const paths[] = {
		ALICES_TREE "/" POD,
		ALICES_TREE "/kubepods/pod" POD_UID,
		ALICES_TREE "/" WEB,
		ALICES_TREE "/user.slice/user-2002.slice/user@2002.service/user.slice/libpod-" DB_ID
			    ".scope",
		"system.slice/hers.service/libpod-payload-" DB_ID,
	};

	boot(.systemd = true);
	name_containers();
	name_pod();
	make_cgroup(CGROUPS "/system.slice/hers.service");
	set_owner(CGROUPS "/system.slice/hers.service", ALICE);
	start_agent("[containers] Enforce=yes Priority=9\n[container web] Priority=10");
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		start_container(paths[i], ALICE);
	assert_int_equal(jobs_of("pod") + jobs_of("container"), 0);
	start_container(ALICES_TREE "/user.slice/docker-" WEB_ID ".scope", ALICE);
	assert_job("docker-a1b2a1b2a1b2", "user", "alice");
	assert_job("docker-a1b2a1b2a1b2", "priority", "0");
}

static void make_rootless(uid_t uid, unsigned first, unsigned count)
{
	for (unsigned i = first; i < first + count; i++) {
		AUTO_FREE char *path = xasprintf(CGROUPS "/user.slice/user-%u.slice/user@%u.service"
							 "/user.slice/libpod-%064x.scope",
						 uid, uid, i);

		make_cgroup(path);
	}
}

SCENARIO(a_user_cannot_fill_the_table_of_jobs)
{
	boot(.systemd = true);
	name_containers();
	start_agent("MaxJobs=140");
	make_rootless(ALICE, 0, 200);
	assert_int_equal(jobs_of("container"), 64);
	assert_contains(warning(), "counted only with their logins");
	make_rootless(BOB, 0, 20);
	assert_int_equal(jobs_of("container"), 70);
	start_container(WEB, ROOT);
	assert_job("web", "state", "running");
	reload_agent("MaxJobs=2");
	assert_non_null(run(ALICE, "name=work")->cgroup);
	start_container(DB, ROOT);
	assert_int_equal(trace_count("which is its limit; raise MaxJobs"), 1);
	reload_agent("");
	pass_seconds(1);
	assert_job("db", "state", "running");
}

SCENARIO(a_user_cannot_keep_the_watcher_busy)
{
	boot(.systemd = true);
	start_agent("");
	start_container(ROOTLESS, ALICE);
	for (int i = 0; i < 1000; i++) {
		make_cgroup(CGROUPS "/" ALICES_TREE "/x");
		remove_cgroup(CGROUPS "/" ALICES_TREE "/x");
	}
	assert_contains(warning(), "user 2001 makes too many cgroups");
	make_rootless(ALICE, 0, 1);
	make_rootless(BOB, 0, 1);
	remove_container(ROOTLESS);
	pass_seconds(2);
	assert_job("podman-a1b2a1b2a1b2", "state", "completed");
	assert_int_equal(jobs_of("container"), 1);
	pass_seconds(60);
	assert_int_equal(jobs_of("container"), 2);
	assert_string_equal(warning(), "none");

	for (int i = 0; i < 200; i++) {
		AUTO_FREE char *path =
			xasprintf(CGROUPS "/" ALICES_TREE "/app.slice/%d.service", i);

		make_cgroup(path);
		assert_in_range(watched_directories(), 1, 80);
	}
}

/* A user brings such a search about with any job that leaves its cgroup. */
SCENARIO(a_search_of_the_whole_tree_gives_a_user_no_new_allowance)
{
	boot(.systemd = true);
	start_agent("");
	start_container(ROOTLESS, ALICE);
	for (int i = 0; i < 600; i++) {
		make_cgroup(CGROUPS "/" ALICES_TREE "/x");
		remove_cgroup(CGROUPS "/" ALICES_TREE "/x");
		if (i % 100 == 0) {
			reload_agent("[watch none] Path=none");
			pass_seconds(1);
		}
	}
	assert_contains(warning(), "user 2001 makes too many cgroups");
}

SCENARIO(under_private_data_the_warning_names_no_user)
{
	boot(.systemd = true);
	make_rootless(ALICE, 0, 1001);
	start_agent("PrivateData=yes");
	assert_contains(warning(), "makes too many cgroups");
	assert_null(strstr(warning(), "2001"));
}

SCENARIO(a_directory_that_a_user_has_filled_is_not_listed)
{
	boot(.systemd = true);
	make_rootless(ALICE, 0, 1001);
	start_agent("");
	pass_seconds(130);
	assert_int_equal(jobs_of("container"), 0);
	assert_contains(warning(), "user 2001 makes too many cgroups");
}

SCENARIO(a_container_that_a_user_has_filled_with_cgroups_is_not_walked)
{
	boot(.systemd = true);
	for (int i = 0; i < 1001; i++) {
		AUTO_FREE char *path = xasprintf(CGROUPS "/" ROOTLESS "/%d/%d", i / 100, i);

		make_cgroup(path);
	}
	make_rootless(ALICE, 0, 1);
	start_agent("");
	assert_int_equal(jobs_of("container"), 1);
	assert_job("1", "name", "podman-000000000000");
}

SCENARIO(without_inotify_containers_are_found_at_each_tick)
{
	boot();
	faults.no_inotify = true;
	name_containers();
	start_agent("");
	start_container(WEB, ROOT);
	pass_seconds(1);
	remove_container(WEB);
	start_container(WEB, ROOT);
	pass_seconds(1);
	assert_job("1", "state", "completed");
	assert_job("web", "id", "2");
}

SCENARIO(a_watch_makes_a_job_of_each_cgroup_that_matches)
{
	boot(.systemd = true);
	start_container("system.slice/backup-db.service", ROOT);
	start_container("system.slice/sshd.service", ROOT);
	start_agent("");
	reload_agent("[watch backup] Path=/sys/fs/cgroup/system.slice/backup-*.service/\n"
		     "[watch condor] Path=system.slice/htcondor/condor_*");
	pass_seconds(1);
	assert_job("backup-db.service", "labels", "{\"watch\":\"backup\"}");
	start_container("system.slice/htcondor/condor_var_lib_condor_execute_slot1_1@n1", BOB,
			.mib = 70);
	assert_job("2", "source", "watch");
	remove_container("system.slice/htcondor/condor_var_lib_condor_execute_slot1_1@n1");
	assert_job("2", "state", "completed");
	assert_job("2", "anon_peak_bytes", "73400320");
	kill_agent();
	start_agent(NULL);
	pass_seconds(2);
	assert_job("1", "state", "running");
	reload_agent("");
	assert_job("1", "state", "completed");
	assert_int_equal(json_array_size(look("jobs all")), 2);
}

SCENARIO(a_cgroup_that_is_watched_again_leaves_out_its_earlier_record)
{
	static const char *const settings = "[watch backup] Path=system.slice/backup.service";

	boot(.systemd = true);
	start_agent(settings);
	start_container("system.slice/backup.service", ROOT, .load = 1);
	for (int i = 0; i < 2; i++) {
		pass_seconds(100);
		reload_agent("");
		reload_agent(settings);
	}
	pass_seconds(10);
	kill_agent();
	start_agent(NULL);
	assert_near(job_number("1", "cpu_ns"), 100e9, 1e8);
	assert_near(job_number("2", "cpu_ns"), 100e9, 1e8);
	assert_near(job_number("3", "cpu_ns"), 10e9, 1e8);
}

SCENARIO(a_count_that_begins_a_moment_behind_the_earlier_record_repeats_none_of_it)
{
	static const char *const settings = "[watch backup] Path=system.slice/backup.service";
	struct sim_process *process;

	boot(.systemd = true);
	start_agent(settings);
	process = start_container("system.slice/backup.service", ROOT, .load = 1);
	pass_seconds(100);
	set_load(process, 0);
	reload_agent("");
	pass_seconds(2);
	process->cgroups[MEMORY]->cpu_ns -= 4 * NS_PER_MS;
	reload_agent(settings);
	pass_seconds(2);
	set_load(process, 1);
	pass_seconds(10);
	assert_near(job_number("2", "cpu_ns"), 10e9, 1e8);
}

SCENARIO(only_a_watched_cgroup_that_has_ended_leaves_its_tmpfs_behind)
{
	boot(.systemd = true);
	start_agent("[watch all] Path=system.slice/*.service");
	write_to_tmpfs(start_container("system.slice/ends.service", ROOT), 300);
	write_to_tmpfs(start_container("system.slice/stays.service", ROOT), 200);
	pass_seconds(2);
	remove_container("system.slice/ends.service");
	reload_agent("");
	pass_seconds(2);
	assert_job("ends.service", "tmpfs_left_bytes", "314572800");
	assert_job("stays.service", "state", "completed");
	assert_int_equal(json_array_size(json_at(look("status"), "leftovers")), 1);
}

SCENARIO(a_watch_finds_openpbs_on_v1)
{
	boot(.v1 = true);
	start_agent("[watch pbs] Path=pbs_jobs.service/jobid/*");
	start_container("pbs_jobs.service/jobid/1234.server", BOB);
	assert_job("1234.server", "cgroup", CGROUPS "/memory/pbs_jobs.service/jobid/1234.server");
	assert_int_equal(jobs_of("watch"), 1);
}

SCENARIO(a_watch_never_doubles_another_job)
{
	boot(.systemd = true);
	name_containers();
	start_agent("[watch a] Path=system.slice/*\n[watch b] Path=user.slice\n"
		    "[watch c] Path=user.slice/*\n[watch d] Path=*/*/ballast-*\n"
		    "[watch e] Path=machine.slice");
	log_user_in(ALICE);
	run(ALICE, "name=work");
	start_slurm_step(7, "0", ALICE);
	start_container(WEB, ROOT);
	pass_seconds(1);
	assert_int_equal(jobs_of("watch"), 0);
	assert_contains(warning(), "[watch b] is passed over");
	start_container("machine.slice/libpod-" DB_ID ".scope", ROOT);
	assert_int_equal(jobs_of("watch"), 1);
	assert_int_equal(jobs_of("container"), 1);
	reload_agent("");
	pass_seconds(1);
	assert_int_equal(jobs_of("container"), 2);
}

SCENARIO(a_watch_passes_over_the_place_of_slurms_jobs_on_v1)
{
	boot(.v1 = true);
	make_cgroup(CGROUPS "/memory/slurm");
	make_cgroup(CGROUPS "/memory/slurm_node1");
	make_cgroup(CGROUPS "/memory/slurmish");
	start_agent("[watch all] Path=s*");
	assert_int_equal(jobs_of("watch"), 1);
	assert_job("slurmish", "source", "watch");
}

SCENARIO(container_does_not_hide_a_live_job_of_its_name)
{
	boot(.systemd = true);
	name_containers();
	start_agent("");
	run(ROOT, "name=web");
	start_container(WEB, ROOT, .mib = 10);
	assert_non_null(ask(ROOT, "cancel job=web"));
	assert_job("1", "state", "cancelled");
	assert_job("web", "source", "container");
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
