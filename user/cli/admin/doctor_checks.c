// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/admin/doctor_checks.h"

#include <glob.h>
#include <linux/magic.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

#include "apply/cgroup.h"
#include "apply/cpufreq.h"
#include "base/file.h"
#include "base/meminfo.h"
#include "base/paths.h"
#include "command/view.h"
#include "measure/kernel_support.h"
#include "measure/meter.h"
#include "protocol.h"

#define BPF_FILESYSTEM "/sys/fs/bpf"

static void check_kernel(struct doctor *doctor)
{
	struct utsname names;
	struct error error;

	uname(&names);
	if (kernel_check_version(&error) < 0 || kernel_check_lockdown(&error) < 0)
		doctor_fail(doctor, NULL, "%s", error.text);
	else
		doctor_ok(doctor, "Linux %s", names.release);
}

static void check_btf(struct doctor *doctor)
{
	struct error error;

	if (kernel_check_btf(&error) < 0)
		doctor_fail(doctor, NULL, "%s", error.text);
	else
		doctor_ok(doctor, "the kernel describes its types");
}

static void check_bpffs(struct doctor *doctor)
{
	struct statfs filesystem;

	if (statfs(BPF_FILESYSTEM, &filesystem) == 0 && filesystem.f_type == BPF_FS_MAGIC)
		doctor_ok(doctor, "mounted on " BPF_FILESYSTEM);
	else
		doctor_fail(doctor, "mount -t bpf bpf " BPF_FILESYSTEM,
			    "no BPF filesystem is mounted, so counting cannot outlive the agent");
}

static void check_cgroups(struct doctor *doctor)
{
	enum cgroup_mode mode;
	struct error error;

	if (cgroup_detect_mode(&mode, &error) < 0)
		doctor_fail(doctor, NULL, "%s", error.text);
	else if (mode == CGROUP_V2 || cgroup_has_controller(CGROUP_ROOT, "memory"))
		doctor_ok(doctor, "%s", cgroup_mode_name(mode));
	else
		doctor_fail(doctor, "boot with systemd.unified_cgroup_hierarchy=1",
			    "%s with no memory hierarchy: the agent can only --observe",
			    cgroup_mode_name(mode));
}

static const char *config_path(const struct doctor *doctor)
{
	return doctor->config_path ?: DEFAULT_CONFIG_PATH;
}

/* The remedy follows the last mistake. */
static void tell_diagnostics(struct doctor *doctor, enum verdict verdict, const char *remedy)
{
	const struct diagnostics *diagnostics = &doctor->review.diagnostics;
	size_t left = MIN(diagnostics->mistakes, (size_t)DIAGNOSTICS_LIMIT + 1);

	for (size_t i = 0; i < diagnostics->count; i++) {
		AUTO_FREE char *line = diagnostic_line(&diagnostics->of[i]);

		if (diagnostics->of[i].is_warning == (verdict == VERDICT_WARNING))
			doctor_find(doctor, verdict, remedy && --left == 0 ? remedy : NULL, "%s",
				    line);
	}
}

static void check_settings(struct doctor *doctor)
{
	if (!doctor->settings)
		tell_diagnostics(
			doctor, VERDICT_FAILED,
			"correct that, and run doctor again for the checks that need them");
	else if (access(config_path(doctor), F_OK) < 0)
		doctor_ok(doctor, "the defaults, since there is no %s", config_path(doctor));
	else
		doctor_ok(doctor, "%s is valid", config_path(doctor));
	tell_diagnostics(doctor, VERDICT_WARNING, NULL);
}

static void check_controllers(struct doctor *doctor)
{
	const struct memory_rules *rules = &doctor->settings->memory;
	bool memory = cgroup_has_controller(CGROUP_ROOT, "memory");
	bool cpu = cgroup_has_controller(CGROUP_ROOT, "cpu");

	if (!memory && access(CGROUP_ROOT "/cgroup.controllers", F_OK) < 0)
		return; /* a finding already */
	if (!memory)
		doctor_find(doctor,
			    rules->constrain_ram || rules->constrain_swap ? VERDICT_FAILED :
									    VERDICT_WARNING,
			    "boot without cgroup_disable=memory, or unmount its v1 hierarchy",
			    "the memory controller is not enabled, so memory ceilings are NOT "
			    "ENFORCED");
	if (!cpu)
		doctor_warn(doctor, "boot without cgroup_disable=cpu, or unmount its v1 hierarchy",
			    "the cpu controller is not enabled, so --cpus is NOT ENFORCED");
	if (memory && cpu)
		doctor_ok(doctor, "memory and cpu are there");
}

static bool anything_matches(const char *pattern)
{
	glob_t matches;

	if (glob(pattern, GLOB_NOSORT, NULL, &matches) != 0)
		return false;
	globfree(&matches);
	return true;
}

/* The root cgroup has no such files. With no other to look at, the boot options must tell. */
static bool swap_is_accounted(void)
{
	if (anything_matches(CGROUP_ROOT "/*/memory.max"))
		return anything_matches(CGROUP_ROOT "/*/memory.swap.max");
	return !kernel_was_booted_with("swapaccount=0");
}

static void check_swap(struct doctor *doctor)
{
	const struct memory_rules *rules = &doctor->settings->memory;
	uint64_t swap_bytes = meminfo_read().swap_total_bytes;

	if (swap_bytes == 0)
		doctor_ok(doctor, "the node has none");
	else if (rules->constrain_swap && !swap_is_accounted())
		doctor_fail(doctor, "boot with swapaccount=1",
			    "the kernel does not account swap, so swap ceilings are NOT ENFORCED");
	else if (rules->constrain_ram && !rules->constrain_swap)
		doctor_warn(doctor, "set ConstrainSwapSpace=yes",
			    "jobs can escape into swap: RAM is constrained, and %s of swap is not",
			    format_size(swap_bytes).text);
	else
		doctor_ok(doctor, "%s, %s", format_size(swap_bytes).text,
			  rules->constrain_swap ? "constrained" : "as unconstrained as RAM");
}

/* cgroup v1 has no pressure figures to turn on. */
static void check_pressure(struct doctor *doctor)
{
	struct error error;

	if (access(CGROUP_ROOT "/cgroup.controllers", F_OK) < 0)
		return;
	if (kernel_check_pressure(&error) < 0)
		doctor_warn(doctor, NULL, "%s", error.text);
	else
		doctor_ok(doctor, "the kernel says how long jobs wait for memory");
}

static void describe_driver(struct doctor *doctor, const struct cpufreq_policy *policy)
{
	AUTO_FREE char *driver = NULL;

	attribute_read(policy->dir, "scaling_driver", &driver);
	doctor_ok(doctor, "%s, %zu steps from %s to %s, governor %s", driver ?: "a driver",
		  policy->count, format_khz(policy->table_khz[0]).text,
		  format_khz(policy->table_khz[policy->count - 1]).text, policy->held.governor);
}

/* The first policy that is online speaks for all. */
static void check_cpufreq(struct doctor *doctor)
{
	bool governed = doctor->settings && doctor->settings->governor.mode != GOVERNOR_OFF;
	enum verdict verdict = governed ? VERDICT_FAILED : VERDICT_WARNING;
	struct cpumask numbers = {};
	struct error error;

	cpufreq_list(CPU_SYSFS_ROOT, &numbers);
	for_each_cpu(number, &numbers) {
		CLEANUP(cpufreq_free) struct cpufreq_policy policy = {};

		if (cpufreq_read(CPU_SYSFS_ROOT, number, &policy, &error) < 0) {
			doctor_find(doctor, verdict, "look for the driver's complaint in dmesg",
				    "%s", error.text);
			return;
		}
		if (policy.count) {
			describe_driver(doctor, &policy);
			return;
		}
	}
	doctor_find(doctor, verdict,
		    "let the firmware give P-states to the system, and load acpi-cpufreq or a "
		    "pstate driver; most virtual machines have none",
		    "there is no driver, so Governor= and --cpu-freq have no effect");
}

static void check_frequency_writers(struct doctor *doctor)
{
	static const struct {
		const char *comm, *unit;
	} writers[] = {
		{ "tuned", "tuned" },
		{ "thermald", "thermald" },
		{ "power-profiles-", "power-profiles-daemon" },
		{ "auto-cpufreq", "auto-cpufreq" },
		{ "cpufreqd", "cpufreqd" },
	};
	AUTO_CLOSEDIR DIR *processes = opendir("/proc");
	unsigned found = 0;

	for (const struct dirent *entry; processes && (entry = readdir(processes));) {
		AUTO_FREE char *name = xasprintf("%s/comm", entry->d_name);
		AUTO_FREE char *comm = NULL;

		if (attribute_read("/proc", name, &comm) < 0)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(writers); i++)
			found |= (unsigned)streq(comm, writers[i].comm) << i;
	}
	for (size_t i = 0; i < ARRAY_SIZE(writers); i++) {
		AUTO_FREE char *remedy = xasprintf(
			"if ballast is to set them: systemctl disable --now %s", writers[i].unit);

		if (found >> i & 1)
			doctor_warn(doctor, remedy, "%s is running, and also sets CPU frequencies",
				    writers[i].unit);
	}
	if (!found && access("/proc/1/comm", R_OK) < 0)
		doctor_warn(doctor, "run doctor as root", "other users' processes are hidden");
	else if (!found)
		doctor_ok(doctor, "no known daemon competes for the frequencies");
}

/* A meter is judged over time, so only a running agent has verdicts. */
static void check_verdicts(struct doctor *doctor, const json_t *power)
{
	const json_t *meter;
	size_t i;

	json_array_foreach(json_object_get(power, "meters"), i, meter) {
		bool ok = json_get_bool(meter, "ok");

		if (json_get_text(meter, "fault"))
			doctor_find(doctor, ok ? VERDICT_OK : VERDICT_WARNING,
				    ok ? NULL :
					 "ballast power says what steers; ballast doctor --probe "
					 "tests each meter",
				    "%s, %s: %s", field_text(meter, "name"),
				    field_text(meter, "fault"), field_text(meter, "reason"));
	}
}

/* RAPL's counters are root's alone, so a running agent is believed over our own look. */
static void check_power(struct doctor *doctor)
{
	const struct power_settings *settings = &doctor->settings->power;
	const json_t *power = json_object_get(doctor->status, "power");
	struct meter_options options = { SYSFS_ROOT, settings->meter, settings->layout != NULL };
	bool capped = settings->cap_watts > 0 || json_get_real(power, "cap_watts") > 0;
	const char *source = json_get_text(power, "source"), *scope = json_get_text(power, "scope");
	const char *trouble = json_get_text(power, "trouble");
	CLEANUP(meter_close) struct meter meter;
	struct error error;
	double watts;
	int r = meter_open(&options, &meter, &error);

	if (meter.source == METER_FILE)
		r = meter_read(&meter, settings->meter_timeout_ns, &watts, &error);
	if (source)
		r = trouble ? error_set(&error, -EIO, "%s", trouble) : 0;
	scope = scope ?: meter_scope(&meter);
	source = source ?: meter_source_name(meter.source);
	if (r < 0 && capped)
		doctor_fail(doctor, NULL, "PowerCap cannot be kept: %s", error.text);
	else if (r < 0 && strcasecmp(settings->meter, "none") == 0)
		doctor_ok(doctor, "%s", error.text);
	else if (r < 0)
		doctor_warn(doctor,
			    geteuid() && !trouble ? "only root can read RAPL; run doctor as root" :
						    NULL,
			    "watts and energy are unknown: %s", error.text);
	else if (streq(scope, "cpu") && capped && settings->other_watts == 0)
		doctor_warn(doctor, "set OtherWatts= to what the rest of the node draws",
			    "%s, so the cap covers only those",
			    streq(source, "rapl") ? "RAPL sees only CPUs and memory" :
						    "the meters see only the sockets");
	else if (streq(source, "model"))
		doctor_ok(doctor, "watts are modelled from the layout, not measured");
	else if (!json_get_text(power, "meter_note"))
		doctor_ok(doctor, "the %s meter works", source);
	check_verdicts(doctor, power);
}

static void check_journal(struct doctor *doctor)
{
	AUTO_JOURNAL_PATHS struct journal_paths paths = journal_paths_in(STATE_DIRECTORY);
	struct error error;
	size_t count = 0;
	int r;

	if (streq(field_text(doctor->status, "mode"), "enforce")) {
		doctor_ok(doctor, "in use by the agent");
		return;
	}
	r = journal_count(paths.file, paths.mirror, &count, &error);
	if (r == -EACCES)
		doctor_warn(doctor, "run doctor as root",
			    "only root can tell whether %s was left by a crash", paths.file);
	else if (r < 0)
		doctor_fail(doctor, NULL, "%s", error.text);
	else if (count)
		doctor_fail(
			doctor, "start ballastd to carry on, or run ballast restore to undo them",
			"an agent ended without undoing its changes: %zu in %s", count, paths.file);
	else
		doctor_ok(doctor, "nothing is left to undo");
}

static void check_agent(struct doctor *doctor)
{
	const json_t *warning;
	size_t i;

	if (doctor->agent_is_absent)
		doctor_warn(doctor, "start ballastd as root", "not running");
	else if (!doctor->status)
		doctor_fail(doctor, "look at its log, and restart it", "%s",
			    doctor->agent_error.text);
	else
		doctor_ok(doctor, "pid %s, in mode %s", field_count(doctor->status, "pid").text,
			  field_text(doctor->status, "mode"));
	json_array_foreach(json_object_get(doctor->status, "warnings"), i, warning)
		doctor_warn(doctor, NULL, "%s", json_string_value(warning) ?: "-");
}

const struct check checks[] = {
	{ "kernel", .run = check_kernel },
	{ "btf", .run = check_btf },
	{ "bpffs", .run = check_bpffs },
	{ "cgroups", .run = check_cgroups },
	{ "settings", .run = check_settings },
	{ "controllers", .run = check_controllers, .needs_settings = true },
	{ "swap", .run = check_swap, .needs_settings = true },
	{ "pressure", .run = check_pressure },
	{ "guard", .run = check_guard, .needs_settings = true },
	{ "cpufreq", .run = check_cpufreq },
	{ "writers", .run = check_frequency_writers },
	{ "power", .run = check_power, .needs_settings = true },
	{ "gpus", .run = check_gpus },
	{ "slurm", .run = check_slurm, .needs_settings = true },
	{ "logind", .run = check_logind },
	{ "journal", .run = check_journal },
	{ "agent", .run = check_agent },
	{},
};
