// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Isolate=yes and Gpus=no. The guest's tests show what the kernel makes of them. */

#include "agent/node/cpus.h"
#include "agent/node/devices.h"
#include "agent/node/gpus.h"
#include "agent/scenario.h"
#include "gpu_rules.h"

#define GPU_COUNT 3
#define ISOLATE "[gpus] Isolate=yes\n"
#define NO_LOGINS "[users] Gpus=no\n"
#define ALL "0 1 2 new"
#define V1_PLACES CGROUPS "/devices/ballast-gpus"

#define for_each_hierarchy(v1) for (int v1 = 0; v1 < 2; v1++)

static void boot_with_gpus(bool v1, bool systemd)
{
	boot(.v1 = v1, .systemd = systemd, .cpus = 8);
	add_gpus(GPU_COUNT);
}

static void start(const char *settings)
{
	start_agent(settings);
	pass_seconds(2);
}

/* By index. "new" is a node of NVIDIA's that no reading has. */
static const char *opened_by(const struct sim_process *process)
{
	static char text[sizeof(" " ALL)];
	char *end = text;

	assert_true(is_alive(process));
	assert_true(may_open(process, NVIDIA_GPU_MAJOR, 255) &&
		    may_open(process, NVIDIA_GPU_MAJOR, 254));
	for (unsigned index = 0; index < GPU_COUNT; index++)
		if (may_open(process, NVIDIA_GPU_MAJOR, sim_gpus[index].minor))
			end += sprintf(end, " %u", index);
	if (may_open(process, NVIDIA_GPU_MAJOR, 253))
		end += sprintf(end, " new");
	return end > text ? text + 1 : "";
}

#define assert_opens(process, expected) assert_string_equal(opened_by(process), expected)

static const char *gpus_of(const char *job)
{
	static char text[sizeof(" " ALL)];
	const json_t *uuids = json_object_get(look("show job=%s", job), "gpus");
	char *end = text;

	for (unsigned index = 0; index < GPU_COUNT; index++)
		for (size_t i = 0; i < json_array_size(uuids); i++)
			if (streq(json_string_value(json_array_get(uuids, i)),
				  sim_gpus[index].uuid))
				end += sprintf(end, " %u", index);
	assert_true(end > text);
	return text + 1;
}

static bool has_warning(const char *part)
{
	AUTO_FREE char *warnings = json_line(json_object_get(look("status"), "warnings"));

	return strstr(warnings, part);
}

static void assert_nothing_installed(void)
{
	assert_false(has_device_program());
	assert_file(V1_PLACES "/tasks", "absent");
	assert_file(CGROUPS "/devices/user.slice/ballast-gpus/tasks", "absent");
}

/* Jobs. */

SCENARIO(job_opens_only_its_own_gpus)
{
	for (int kind = 0; kind < 4; kind++) {
		struct sim_command *two, *none;
		uint64_t batch;

		boot_with_gpus(kind & 1, kind & 2);
		start(ISOLATE);
		two = run(ALICE, "name=two gpus=2");
		assert_opens(two->process, gpus_of("two"));
		none = run(ROOT, "name=none");
		assert_opens(none->process, "");
		assert_opens(run(ALICE, "job=two")->process, gpus_of("two"));
		batch = submit(BOB, "name=batch gpus=1");
		pass_seconds(0.1);
		assert_opens(process_of_job(batch), gpus_of("batch"));
		assert_opens(spawn(ALICE, "outside"), ALL);
	}
}

SCENARIO(gpu_passes_to_the_next_job_and_ended_jobs_leave_nothing)
{
	for_each_hierarchy(v1)
	{
		struct sim_command *first, *second;

		boot_with_gpus(v1, false);
		start(ISOLATE);
		first = run(ALICE, "name=first gpus=3");
		second = run(BOB, "name=second gpus=1");
		assert_opens(first->process, "0 1 2");
		finish(first, 0);
		pass_seconds(2);
		assert_opens(second->process, gpus_of("second"));
		assert_file(V1_PLACES "/1/tasks", "absent");
		assert_int_equal(device_rules_written(), v1 ? 0 : GPU_COUNT + 3);
	}
}

SCENARIO(job_that_cannot_be_isolated_does_not_start)
{
	for_each_hierarchy(v1)
	{
		struct sim_command *refused;

		boot_with_gpus(v1, false);
		start(ISOLATE);
		fail_writes("*/ballast-gpus*", EIO);
		refused = run(ALICE, "name=refused gpus=1");
		pass_seconds(1);
		assert_null(refused->cgroup);
		assert_job("refused", "state", "failed");
		assert_contains(job_field("refused", "reason"), "cannot be kept to its own GPUs");
		fail_writes(NULL, 0);
		assert_opens(run(ALICE, "name=next")->process, "");
	}
}

SCENARIO(trouble_is_in_the_status_until_it_passes)
{
	for_each_hierarchy(v1)
	{
		struct sim_process *shell;

		boot_with_gpus(v1, true);
		shell = log_user_in(ALICE);
		fail_writes("*/ballast-gpus*", EIO);
		start(NO_LOGINS);
		assert_true(has_warning("GPU isolation is NOT FULLY ENFORCED"));
		assert_non_null(run(ALICE, "name=anyway gpus=1")->cgroup);
		fail_writes(NULL, 0);
		pass_seconds(11);
		assert_opens(shell, "");
		assert_false(has_warning("GPU isolation"));

		fail_writes("*/ballast-gpus*", EIO);
		reload_agent("");
		pass_seconds(2);
		assert_true(has_warning("GPU isolation is NOT LIFTED"));
		assert_false(stop_agent());
		fail_writes(NULL, 0);
		restore_without_agent();
		assert_opens(shell, ALL);
		assert_nothing_installed();
	}
}

SCENARIO(v1_leaves_a_device_policy_alone)
{
	struct sim_process *shell;

	boot_with_gpus(true, true);
	shell = log_user_in(ALICE);
	allow_only_listed_devices(CGROUPS "/devices/user.slice");
	start(NO_LOGINS);
	assert_true(has_warning("DevicePolicy"));
	assert_int_equal(trace_count("devices.deny"), 0);

	boot_with_gpus(true, false);
	start(ISOLATE);
	make_cgroup(CGROUPS "/devices/box");
	allow_only_listed_devices(CGROUPS "/devices/box");
	shell = spawn(ALICE, "boxed");
	move_process(shell, CGROUPS "/devices/box");
	run(ALICE, "name=boxed", .parent = shell);
	pass_seconds(1);
	assert_contains(job_field("boxed", "reason"), "DevicePolicy");
}

SCENARIO(slurms_jobs_are_left_alone)
{
	const struct sim_process *task;

	boot_with_gpus(false, true);
	start(ISOLATE NO_LOGINS);
	task = start_slurm_step(7, "0", ALICE);
	pass_seconds(2);
	assert_job("slurm-7", "state", "running");
	assert_opens(task, ALL);
}

/* Users. */

SCENARIO(users_are_denied_but_for_their_jobs_with_gpus)
{
	for (int kind = 0; kind < 4; kind++) {
		struct sim_process *shell, *admin, *service;

		boot_with_gpus(kind & 1, true);
		start(kind & 2 ? NO_LOGINS "RunOutside=yes" : NO_LOGINS);
		shell = log_user_in(ALICE);
		assert_opens(shell, "");
		admin = log_user_in(ROOT);
		service = log_user_in(CLUSTER_USER);
		assert_opens(run(ALICE, "name=with gpus=1", .parent = shell)->process, ALL);
		assert_opens(run(ALICE, "name=without", .parent = shell)->process, "");
		assert_opens(run(ROOT, "name=roots", .parent = admin)->process, ALL);
		pass_seconds(1);
		assert_opens(admin, ALL);
		assert_opens(service, ALL);
		assert_opens(shell, "");
	}
}

SCENARIO(exempt_users_follow_the_settings)
{
	for_each_hierarchy(v1)
	{
		struct sim_process *alice, *bob, *carol;

		boot_with_gpus(v1, true);
		start(NO_LOGINS "[group staff] Exempt=yes\n[user bob] Exempt=yes");
		alice = log_user_in(ALICE);
		bob = log_user_in(BOB);
		carol = log_user_in(CAROL);
		assert_opens(bob, v1 ? "" : ALL);
		pass_seconds(2);
		assert_opens(alice, ALL);
		assert_opens(bob, ALL);
		assert_opens(carol, "");

		reload_agent(NO_LOGINS "[user carol] Exempt=yes");
		pass_seconds(2);
		assert_opens(alice, "");
		assert_opens(bob, "");
		assert_opens(carol, ALL);

		reload_agent(NO_LOGINS);
		assert_opens(carol, "");
		reload_agent(NO_LOGINS "MinUid=2003");
		assert_opens(bob, ALL);
		assert_opens(carol, "");
	}
}

SCENARIO(exempt_users_stay_so_while_the_directory_server_is_down)
{
	struct sim_process *alice;

	boot_with_gpus(false, true);
	start(NO_LOGINS "[group staff] Exempt=yes");
	alice = log_user_in(ALICE);
	pass_seconds(2);
	faults.name_service_down = true;
	kill_agent();
	start_agent(NULL);
	assert_opens(alice, ALL);
	pass_seconds(2);
	assert_opens(alice, ALL);

	reload_agent(NO_LOGINS "[user bob] Exempt=yes");
	faults.name_service_down = false;
	pass_seconds(62);
	assert_opens(alice, "");
	assert_opens(log_user_in(BOB), ALL);
}

SCENARIO(vendors_none_lifts_isolation_and_says_so)
{
	boot_with_gpus(false, false);
	start("[gpus] Isolate=yes");
	reload_agent("[gpus] Isolate=yes Vendors=none");
	assert_true(has_warning("NOT ENFORCED while"));
	assert_nothing_installed();
}

SCENARIO(denying_users_needs_systemd)
{
	boot_with_gpus(false, false);
	start(NO_LOGINS);
	assert_true(has_warning("Gpus=no is NOT ENFORCED"));
	assert_nothing_installed();
	reload_agent("");
	assert_false(has_warning("Gpus=no"));
}

/* What it lasts through. */

static struct sim_process *shell;
static struct sim_command *with, *without;
static char own[sizeof(ALL)];

static void start_work(void)
{
	with = run(ALICE, "name=with gpus=1", .parent = shell);
	without = run(ALICE, "name=without", .parent = shell);
}

static void set_scene(bool v1, const char *settings)
{
	boot_with_gpus(v1, true);
	shell = log_user_in(ALICE);
	start(settings);
	start_work();
	snprintf(own, sizeof(own), "%s", gpus_of("with"));
}

static void assert_in_force(void)
{
	assert_opens(shell, "");
	assert_opens(with->process, own);
	assert_opens(without->process, "");
}

static void assert_lifted(void)
{
	assert_opens(shell, ALL);
	assert_opens(with->process, ALL);
	assert_opens(without->process, ALL);
	assert_nothing_installed();
}

SCENARIO(holds_while_the_agent_is_away_and_is_lifted_by_a_stop)
{
	for_each_hierarchy(v1)
	{
		set_scene(v1, ISOLATE NO_LOGINS);
		kill_agent();
		reload_systemd();
		assert_in_force();
		assert_opens(log_user_in(BOB), "");
		start_agent(NULL);
		assert_in_force();
		stop_agent_for_handover();
		assert_in_force();
		restore_without_agent();
		assert_lifted();
		start_agent(NULL);
		assert_in_force();
		assert_true(stop_agent());
		assert_lifted();
	}
}

SCENARIO(settings_switch_it_on_and_off)
{
	for_each_hierarchy(v1)
	{
		set_scene(v1, "");
		assert_lifted();
		reload_agent(ISOLATE NO_LOGINS);
		assert_in_force();
		reload_agent(ISOLATE);
		assert_opens(shell, ALL);
		assert_opens(with->process, own);
		reload_agent(NO_LOGINS);
		assert_opens(shell, "");
		assert_opens(with->process, ALL);
		reload_agent("");
		assert_lifted();
		reload_agent(ISOLATE NO_LOGINS);
		kill_agent();
		start_agent("");
		assert_lifted();
	}
}

/* Only a reading says that such a device is a GPU's, as with AMD's and Intel's. */
SCENARIO(device_outside_nvidias_range_is_denied_and_given_back)
{
	for_each_hierarchy(v1)
	{
		boot_with_gpus(v1, true);
		sim_gpus[1].minor = 300;
		shell = log_user_in(ALICE);
		start(ISOLATE NO_LOGINS);
		assert_opens(shell, "");
		assert_opens(run(ALICE, "name=all gpus=3", .parent = shell)->process, "0 1 2");
		assert_opens(run(ALICE, "name=none", .parent = shell)->process, "");
		gpu_faults.hangs_at = "read";
		kill_agent();
		start(NULL);
		assert_opens(shell, "");
		kill_agent();
		restore_without_agent();
		assert_opens(shell, ALL);
	}
}

SCENARIO(someone_elses_removal_is_repaired)
{
	set_scene(false, ISOLATE NO_LOGINS);
	detach_device_program();
	pass_seconds(1);
	assert_in_force();
	empty_device_rules();
	pass_seconds(60);
	assert_in_force();
	assert_int_equal(trace_count("isolates the GPUs; putting it back"), 2);

	set_scene(true, ISOLATE NO_LOGINS);
	remove_cgroup(CGROUPS "/devices/user.slice/ballast-gpus");
	write_file(CGROUPS "/devices/user.slice/devices.allow", "c 195:0 rw");
	move_process(with->process, CGROUPS "/devices/user.slice");
	move_process(without->process, CGROUPS "/devices");
	move_process(shell, CGROUPS "/devices/user.slice");
	pass_seconds(1);
	assert_opens(shell, "");
	assert_opens(with->process, own);
	pass_seconds(60);
	assert_in_force();
	write_file(V1_PLACES "/2/devices.allow", "a");
	write_file(V1_PLACES "/3/devices.allow", "a");
	write_file(CGROUPS "/devices/user.slice/devices.allow", "c 195:253 rw");
	pass_seconds(10);
	assert_in_force();
}

/* v1 writes a denial for each of NVIDIA's 254 numbers, and one of those is like the next. */
static unsigned next_effect(unsigned nth, size_t writes_before)
{
	size_t place = (trace_count("/devices.") - writes_before) % NVIDIA_GPU_MINORS;

	return nth + (place == 4 ? NVIDIA_GPU_MINORS - 6 : 1);
}

SCENARIO(no_crash_lets_a_command_run_unisolated)
{
	for_each_hierarchy(v1)
	{
		for (unsigned nth = 1, next;; nth = next) {
			size_t writes;

			boot_with_gpus(v1, true);
			shell = log_user_in(ALICE);
			start(ISOLATE NO_LOGINS);
			writes = trace_count("/devices.");
			crash_before_effect(nth);
			with = run(ALICE, "name=with gpus=1", .parent = shell);
			next = next_effect(nth, writes);
			if (agent_is_running()) {
				assert_true(nth > 10);
				break;
			}
			if (with->cgroup)
				assert_int_equal(strlen(opened_by(with->process)), 1);
			start_agent(NULL);
			if (with->cgroup)
				assert_int_equal(strlen(opened_by(with->process)), 1);
			pass_seconds(3);
			assert_non_null(with->cgroup);
			assert_opens(with->process, gpus_of("with"));
		}
	}
}

/* In turn, the next agent finishes the change, or ballast restore undoes it. */
static void crash_throughout_reload(const char *from, const char *to, void (*verify)(void))
{
	for (int kind = 0; kind < 4; kind++) {
		for (unsigned nth = 1, next;; nth = next) {
			size_t writes;

			set_scene(kind & 1, from);
			writes = trace_count("/devices.");
			crash_before_effect(nth);
			reload_agent(to);
			next = next_effect(nth, writes);
			if (agent_is_running()) {
				assert_true(nth > 2);
				break;
			}
			if (kind & 2)
				restore_without_agent();
			else
				start(NULL);
			(kind & 2 ? assert_lifted : verify)();
		}
	}
}

SCENARIO(crash_while_it_is_switched_on)
{
	crash_throughout_reload("", ISOLATE NO_LOGINS, assert_in_force);
}

SCENARIO(crash_while_it_is_switched_off)
{
	crash_throughout_reload(ISOLATE NO_LOGINS, "", assert_lifted);
}

SCENARIO(crash_during_a_takeover_opens_no_gap)
{
	for (unsigned nth = 1;; nth++) {
		set_scene(false, ISOLATE NO_LOGINS);
		stop_agent_for_handover();
		crash_after_effect(nth);
		try_start_agent(NULL);
		assert_in_force();
		if (agent_is_running()) {
			assert_true(nth > 2);
			break;
		}
	}
}

/* What it costs. */

SCENARIO(nothing_is_loaded_unless_it_is_needed)
{
	boot(.systemd = true);
	start(ISOLATE NO_LOGINS);
	run(ALICE, "name=no-gpus");
	assert_int_equal(device_programs_loaded(), 0);

	boot_with_gpus(false, true);
	start("");
	run(ALICE, "name=both-off gpus=1");
	stop_agent();
	start_observer(ISOLATE NO_LOGINS);
	log_user_in(ALICE);
	pass_seconds(3);
	assert_int_equal(device_programs_loaded(), 0);
}

SCENARIO(quiet_node_gets_no_writes)
{
	unsigned written;

	set_scene(false, ISOLATE NO_LOGINS);
	pass_seconds(1);
	written = device_rules_written();
	pass_seconds(130);
	assert_int_equal(device_rules_written(), written);
	assert_int_equal(device_programs_loaded(), 1);
}

SCENARIO(full_map_is_replaced_by_a_larger)
{
	set_scene(false, ISOLATE NO_LOGINS);
	fill_device_rules();
	assert_opens(run(ROOT, "name=last")->process, "");
	assert_in_force();
	assert_int_equal(device_programs_loaded(), 2);
}

SCENARIO(followed_cgroup_has_its_jobs_gpus_and_no_others)
{
	struct sim_process *child;

	boot_with_gpus(false, false);
	start("FollowProcesses=yes\n" ISOLATE);
	child = spawn(ALICE, "payload", .parent = run(ALICE, "name=job gpus=1")->process);
	make_cgroup(CGROUPS "/libpod-1.scope");
	move_process(child, CGROUPS "/libpod-1.scope");
	assert_opens(child, gpus_of("job"));
	pass_seconds(3);
	assert_opens(child, gpus_of("job"));
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
