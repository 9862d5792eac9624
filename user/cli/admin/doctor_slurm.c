// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Slurm's side of the set-up, and whether ballast.conf agrees with it. See docs/reference/slurm.md.
 */

#include "cli/admin/doctor_slurm.h"

#include "apply/cgroup_tree.h"
#include "base/file.h"
#include "config/lexer.h"
#include "config/spelling.h"

#define SLURMS_KILL_WAIT_SECONDS 30
#define SLURMS_MIN_JOB_AGE_SECONDS 300
#define NO_TIMEOUT_SECONDS 65534 /* and above */
#define SQUEUE_FOLDERS "/usr/local/bin:/usr/bin:/bin" /* as in ballast-slurm */
#define MISSING_PARTITIONS_LIMIT 20

static int64_t seconds_of(const struct slurm_entry *entry, int64_t otherwise)
{
	struct error ignored;
	int64_t seconds;

	return entry && parse_integer(entry->value, 0, INT32_MAX, &seconds, &ignored) == 0 ?
		seconds :
		otherwise;
}

static bool expects_slurm(const struct settings *settings)
{
	return settings->slurm.enforce || settings->slurm.ask_controller ||
		settings->partition_count || settings->qos_count;
}

/* Returns whether every file was read, so that a key which is not there was not given. */
static bool tell_unread_files(struct doctor *doctor, const struct slurm_conf *conf)
{
	bool whole = !diagnostics_are_full(&conf->diagnostics);

	for (size_t i = 0; i < conf->diagnostics.count; i++) {
		AUTO_FREE char *line = diagnostic_line(&conf->diagnostics.of[i]);

		if (!conf->diagnostics.of[i].is_unread_file)
			continue;
		doctor_warn(doctor, NULL, "%s", line);
		whole = false;
	}
	return whole;
}

static void check_tracking(struct doctor *doctor, const struct slurm_setup *slurm)
{
	const struct slurm_entry *type = slurm_conf_find(&slurm->conf, "ProctrackType");

	if (type &&
	    strcasecmp(skip_prefix(type->value, "proctrack/") ?: type->value, "cgroup") != 0)
		doctor_fail(doctor,
			    "set ProctrackType=proctrack/cgroup, and restart Slurm's daemons",
			    "%s: with ProctrackType=%.64s, jobs need not have the cgroups by which "
			    "the agent finds them",
			    type->place, type->value);
	else
		doctor_ok(doctor, "%s keeps jobs in cgroups", slurm->install.conf_path);
}

static void check_cgroup_keys(struct doctor *doctor, const char *path)
{
	const struct slurm_entry *mount, *plugin;
	AUTO_SLURM_CONF struct slurm_conf conf;
	const char *rest;

	slurm_conf_read(path, &conf);
	mount = slurm_conf_find(&conf, "CgroupMountpoint");
	plugin = slurm_conf_find(&conf, "CgroupPlugin");
	rest = mount ? skip_prefix(mount->value, CGROUP_ROOT) : NULL;
	if (mount && (!rest || rest[strspn(rest, "/")]))
		doctor_fail(doctor, "remove that line",
			    "%s: the agent looks for jobs only under " CGROUP_ROOT, mount->place);
	if (plugin && strcasecmp(plugin->value, "disabled") == 0)
		doctor_fail(doctor, "set CgroupPlugin=autodetect",
			    "%s: Slurm makes no cgroups, so the agent finds no jobs",
			    plugin->place);
}

/* Not the Constrain keys, since Enforce=memory is for what Slurm does not constrain. */
static const char *differing_key(const struct memory_rules *ours, const struct memory_rules *slurms)
{
	if (ours->allowed_ram_percent != slurms->allowed_ram_percent)
		return "AllowedRAMSpace";
	if (ours->allowed_swap_percent != slurms->allowed_swap_percent)
		return "AllowedSwapSpace";
	if (ours->max_ram_percent != slurms->max_ram_percent)
		return "MaxRAMPercent";
	if (ours->max_swap_percent != slurms->max_swap_percent)
		return "MaxSwapPercent";
	return ours->min_ram_bytes != slurms->min_ram_bytes ? "MinRAMSpace" : NULL;
}

static void check_memory_rules(struct doctor *doctor, const char *path)
{
	const struct settings *settings = doctor->settings;
	const char *named = settings->cgroup_conf, *key = NULL;
	AUTO_FREE char *remedy = xasprintf("set CgroupConf=%s", path);
	bool enforces = settings->slurm.enforce & CONTROL_MEMORY;
	struct memory_rules slurms;
	struct error ignored; /* Slurm may know keys that we do not */

	if (settings_load_memory_rules(path, &slurms, &ignored) == 0)
		key = differing_key(&settings->memory, &slurms);
	if (named && doctor->review.lacks_cgroup_conf)
		doctor_fail(doctor, remedy, "CgroupConf names %s, but Slurm's file is %s", named,
			    path);
	else if (named && !is_same_file(named, path))
		doctor_warn(doctor, remedy, "CgroupConf names %s, but Slurm reads %s%s%s", named,
			    path, key ? ", which has another " : "", key ?: "");
	else if (!named && enforces && key)
		doctor_warn(
			doctor, remedy,
			"Enforce=memory works out Slurm's ceilings with another %s than that of %s",
			key, path);
	if (enforces && !settings->memory.constrain_ram && !settings->memory.constrain_swap)
		doctor_warn(doctor, "set ConstrainRAMSpace=yes in ballast.conf",
			    "Enforce=memory sets no ceiling, since neither RAM nor swap is "
			    "constrained");
}

static void check_cgroup_conf(struct doctor *doctor, const struct slurm_setup *slurm)
{
	AUTO_FREE char *path = config_path_beside(slurm->install.conf_path, "cgroup.conf");

	if (path_exists(path)) {
		check_cgroup_keys(doctor, path);
		check_memory_rules(doctor, path);
	} else if (doctor->review.lacks_cgroup_conf) {
		doctor_warn(doctor, "remove CgroupConf",
			    "CgroupConf waits for a file, and Slurm has no %s", path);
	}
}

static void check_kill_wait(struct doctor *doctor, const struct slurm_setup *slurm)
{
	const struct slurm_settings *settings = &doctor->settings->slurm;
	int64_t seconds =
		seconds_of(slurm_conf_find(&slurm->conf, "KillWait"), SLURMS_KILL_WAIT_SECONDS);
	AUTO_FREE char *remedy = xasprintf("set KillWait=%" PRId64 " under [slurm]", seconds);

	if ((settings->enforce & CONTROL_SUSPEND) && settings->kill_wait_ns < seconds * NS_PER_SEC)
		doctor_warn(doctor, remedy,
			    "Slurm gives a job %" PRId64 "s to end, and a suspended one is frozen "
			    "again after %s",
			    seconds, format_duration(settings->kill_wait_ns).text);
}

static bool has_partition(const struct slurm_conf *conf, const char *name,
			  struct spelling *spelling)
{
	for (size_t i = 0; i < conf->count; i++) {
		const struct slurm_entry *entry = &conf->entries[i];

		if (strcasecmp(entry->key, "PartitionName") != 0 ||
		    strcasecmp(entry->value, "DEFAULT") == 0)
			continue;
		if (streq(entry->value, name))
			return true;
		spelling_consider(spelling, entry->value);
	}
	return false;
}

static void check_partitions(struct doctor *doctor, const struct slurm_setup *slurm)
{
	size_t missing = 0;

	for (size_t i = 0;
	     i < doctor->settings->partition_count && missing < MISSING_PARTITIONS_LIMIT; i++) {
		const char *name = doctor->settings->partitions[i].name;
		struct spelling spelling = { .given = name };
		struct error error;

		if (has_partition(&slurm->conf, name, &spelling))
			continue;
		missing++;
		error_format(&error, "[partition %s] is not in %s", name, slurm->install.conf_path);
		error_suggest(&error, spelling_likely(&spelling));
		doctor_warn(doctor, NULL, "%s", error.text);
	}
}

/* SlurmctldHost=NAME(ADDRESS), once for each controller. */
static bool is_controller(const struct slurm_conf *conf)
{
	char name[HOST_NAME_MAX + 1] = "";

	host.name(name, sizeof(name));
	name[strcspn(name, ".")] = '\0';
	for (size_t i = 0; i < conf->count; i++) {
		const char *rest = skip_prefix(conf->entries[i].value, name);

		if (strcasecmp(conf->entries[i].key, "SlurmctldHost") == 0 && rest &&
		    strchr("(.", *rest))
			return true;
	}
	return false;
}

static void check_prolog(struct doctor *doctor, const struct slurm_conf *conf,
			 const struct slurm_entry *prolog)
{
	/* Newer releases have a key for prologs alone. */
	const struct slurm_entry *timeout = slurm_conf_find(conf, "PrologTimeout") ?:
		slurm_conf_find(conf, "PrologEpilogTimeout");

	if (is_controller(conf) && access(prolog->value, X_OK) < 0 && errno == ENOENT)
		doctor_fail(doctor,
			    "it is in libexec/ballast, under the prefix of the installation",
			    "%s: there is no %s, so Slurm requeues every job", prolog->place,
			    prolog->value);
	if (seconds_of(timeout, NO_TIMEOUT_SECONDS) < NO_TIMEOUT_SECONDS)
		doctor_warn(doctor, "remove it, or make it longer than any wait for power",
			    "%s: %s=%s requeues or ends a job that wait-for-power holds for longer",
			    timeout->place, timeout->key, timeout->value);
}

static void check_prologs(struct doctor *doctor, const struct slurm_conf *conf)
{
	for (size_t i = 0; i < conf->count; i++) {
		if (strcasecmp(conf->entries[i].key, "PrologSlurmctld") == 0 &&
		    strstr(conf->entries[i].value, "wait-for-power")) {
			check_prolog(doctor, conf, &conf->entries[i]);
			return;
		}
	}
}

/* The agent has neither this shell's PATH nor its SLURM_CONF. It says itself if squeue fails. */
static void check_asking(struct doctor *doctor, const struct slurm_setup *slurm)
{
	const struct slurm_settings *settings = &doctor->settings->slurm;
	const struct slurm_entry *age = slurm_conf_find(&slurm->conf, "MinJobAge");
	int64_t age_seconds = seconds_of(age, SLURMS_MIN_JOB_AGE_SECONDS);
	AUTO_FREE char *squeue = settings->squeue ? xstrdup(settings->squeue) :
						    find_in_folders(SQUEUE_FOLDERS, "squeue");
	AUTO_FREE char *remedy =
		xasprintf("set SlurmConf=%s under [slurm]", slurm->install.conf_path);

	if (!squeue || access(squeue, X_OK) < 0)
		doctor_fail(doctor, "install Slurm's commands, or set Squeue= under [slurm]",
			    "AskController needs squeue, and cannot run %s",
			    squeue ?: "one from " SQUEUE_FOLDERS);
	else if (settings->slurm_conf && !path_exists(settings->slurm_conf))
		doctor_fail(doctor,
			    streq(settings->slurm_conf, slurm->install.conf_path) ? NULL : remedy,
			    "AskController needs SlurmConf=%s, which is not there",
			    settings->slurm_conf);
	else if (!settings->slurm_conf && !slurm->install.conf_is_usual)
		doctor_warn(doctor, remedy, "AskController's squeue may not find %s",
			    slurm->install.conf_path);
	else
		doctor_ok(doctor, "AskController runs %s", squeue);
	if (age_seconds > 0 && age_seconds < SLURMS_MIN_JOB_AGE_SECONDS)
		doctor_warn(
			doctor, "set MinJobAge=300",
			"%s: with MinJobAge=%s, the controller may forget a job before this node "
			"has asked how it ended",
			age->place, age->value);
}

static void slurm_setup_clear(struct slurm_setup *slurm)
{
	slurm_install_clear(&slurm->install);
	slurm_conf_clear(&slurm->conf);
}

void check_slurm(struct doctor *doctor)
{
	CLEANUP(slurm_setup_clear) struct slurm_setup slurm = {};
	bool whole;

	/* The probe's report is about the hardware, and goes to strangers. */
	if (doctor->names_no_user)
		return;
	slurm_install_find(doctor->settings->slurm.slurm_conf, &slurm.install);
	if (!slurm.install.conf_path) {
		if (expects_slurm(doctor->settings))
			doctor_warn(
				doctor, "start slurmd, or run doctor with SLURM_CONF set",
				"the settings are for Slurm, but no slurm.conf is found to check");
		return;
	}
	slurm_conf_read(slurm.install.conf_path, &slurm.conf);
	whole = tell_unread_files(doctor, &slurm.conf);
	if (doctor->settings->slurm.ask_controller)
		check_asking(doctor, &slurm);
	if (!whole && !slurm.conf.count)
		return;
	check_tracking(doctor, &slurm);
	check_slurm_plugin(doctor, &slurm);
	check_cgroup_conf(doctor, &slurm);
	check_prologs(doctor, &slurm.conf);
	if (whole) {
		check_kill_wait(doctor, &slurm);
		check_partitions(doctor, &slurm);
	}
}
