// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "support/testing.h"

#include "config/settings.h"

static const struct machine machine = { .memory_bytes = 64 * GIB, .hides_pids = true };

static struct settings *load(const char *text)
{
	struct settings *settings = NULL;
	struct error error;

	put_file("etc/b.conf", "%s", text);
	if (settings_load("etc/b.conf", &machine, &settings, &error) < 0)
		fail_msg("%s", error.text);
	return settings;
}

static void assert_refused(const char *text, const char *expected)
{
	struct settings *settings = NULL;
	struct error error;
	int r;

	put_file("b.conf", "%s", text);
	r = settings_load("b.conf", &machine, &settings, &error);
	assert_true(r == -EINVAL || r == -ERANGE);
	assert_null(settings);
	assert_contains(error.text, expected);
}

static void an_empty_file_means_defaults(void **state)
{
	AUTO_SETTINGS struct settings *settings = load("");

	assert_int_equal(settings->real_mib, 65536);
	assert_true(settings->memory.constrain_ram && settings->memory.constrain_swap);
	assert_int_equal(settings->memory.swappiness, NO_VALUE);
	assert_int_equal(settings->kill_wait_ns, 10 * NS_PER_SEC);
	assert_int_equal(settings->sample_interval_ns, NS_PER_SEC);
	assert_int_equal(settings->governor.mode, GOVERNOR_OFF);
	assert_true(settings->private_data);
	assert_int_equal(settings_find_queue(settings, DEFAULT_QUEUE)->max_time_ns, NO_VALUE);
}

static void keys_reach_their_fields_and_the_last_wins(void **state)
{
	AUTO_SETTINGS struct settings *settings =
		load("realmemory=32G SystemReserve=2G PrivateData=no Governor=LOAD\n"
		     "AllowedSwapSpace=12.5% Performance=1 Performance=75\n"
		     "[queue gpu]\nMaxUserPriority=-5\n[Queue default] MaxTime=2h\n"
		     "[queue gpu]\nDefaultMem=512\n");
	const struct queue_settings *gpu = settings_find_queue(settings, "gpu");

	assert_int_equal(settings->real_mib, 30720);
	assert_false(settings->private_data);
	assert_int_equal(settings->governor.mode, GOVERNOR_LOAD);
	assert_int_equal(settings->governor.performance, 75);
	assert_true(settings->memory.allowed_swap_percent == 12.5);
	assert_int_equal(settings->queue_count, 2);
	assert_int_equal(gpu->max_user_priority, -5);
	assert_int_equal(gpu->default_mem_bytes, 512 * MIB);
	assert_int_equal(gpu->max_time_ns, NO_VALUE);
	assert_int_equal(settings->queues[0].max_time_ns, 7200 * NS_PER_SEC);
	assert_null(settings_find_queue(settings, "cpu"));
}

static void a_bad_setting_gives_file_line_and_remedy(void **state)
{
	assert_refused("\nKillWait=1 \\\nRealMemroy=1G",
		       "b.conf:3: unknown key \"RealMemroy\"; the nearest known key is RealMemory");
	assert_refused("maxtime=1h", "b.conf:1: MaxTime belongs under [queue NAME]");
	assert_refused("[queue a]\nGovernor=load", "b.conf:2: Governor belongs above the first");
	assert_refused("[queu a]", "b.conf:1: unknown section [queu]; did you mean [queue NAME]?");
	assert_refused("[nonsense]", "unknown section [nonsense]; the sections are [queue NAME]");
	assert_refused("[queue]", "write this section as [queue NAME]");
	assert_refused("[queue a/b]", "\"a/b\" is not a name");
	assert_refused("Governor=fast", "b.conf:1: Governor: \"fast\" is not one of off, load");
	assert_refused("Performance=0", "Performance: 0 is not between 1 and 100");
	assert_refused("GovernorInterval=1ms", "1ms is below the least, 10ms");
	assert_refused("SampleInterval=UNLIMITED", "UNLIMITED is above the most");
	assert_refused("MaxRAMPercent=-1", "-1 is not between 0 and");
	assert_refused("RealMemory=0", "b.conf:1: RealMemory: 0 is below the least, 1M");
	assert_refused("\nSystemReserve=64G", "b.conf:2: SystemReserve=64G leaves jobs nothing");
	assert_refused("CgroupConf=.", "b.conf:1: CgroupConf: cannot read .");
	put_file("c.conf", "\nConstrainCore=yes");
	assert_refused(
		"CgroupConf=c.conf",
		"c.conf:2: unknown key \"ConstrainCore\"; the nearest known key is ConstrainCores");
	put_file("c.conf", "Governor=load");
	assert_refused("CgroupConf=c.conf", "c.conf:1: unknown key \"Governor\"");
}

static void cgroup_conf_has_slurms_defaults_and_yields_to_ballast_conf(void **state)
{
	AUTO_SETTINGS struct settings *settings = NULL;

	put_file("etc/cgroup.conf",
		 "CgroupPlugin=autodetect\nConstrainRAMSpace=no\nMaxRAMPercent=90\nMinRAMSpace=64");
	settings = load("MaxRAMPercent=80 CgroupConf=cgroup.conf ConstrainRAMSpace=yes");
	assert_true(settings->memory.constrain_ram);
	assert_false(settings->memory.constrain_swap);
	assert_true(settings->memory.max_ram_percent == 80);
	assert_int_equal(settings->memory.min_ram_bytes, 64 * MIB);
}

static uint64_t hash_of(const char *text)
{
	AUTO_SETTINGS struct settings *settings = load(text);

	return settings->hash;
}

static void the_hash_follows_values_and_not_their_spelling(void **state)
{
	assert_int_equal(hash_of(""), hash_of("killwait = 10000ms # as it is\n[queue default]"));
	assert_int_equal(hash_of("[queue a]\n[queue b]"), hash_of("[queue b]\n[queue a]"));
	assert_int_not_equal(hash_of(""), hash_of("KillWait=11"));
	assert_int_not_equal(hash_of("[queue a]"), hash_of("[queue b]"));
	assert_int_not_equal(hash_of("[queue a]"), hash_of("[queue a] AllowProtect=yes"));
}

static void real_cgroup_conf_files_load(void **state)
{
	static const struct {
		const char *name;
		uint64_t memory_max, swap_max;
	} sites[] = {
		{ "slurm/schedmd-26.05.cgroup.conf", 16 * GIB, 0 },
		{ "slurm/shine-cluster.cgroup.conf", 6871947673, 0 },
		{ "slurm/picluster-legacy.cgroup.conf", 16 * GIB, NO_VALUE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(sites); i++) {
		AUTO_FREE char *path = outside_case(sites[i].name);
		struct memory_rules rules;
		struct error error;

		if (!path)
			skip();
		assert_int_equal(settings_load_memory_rules(path, &rules, &error), 0);
		assert_int_equal(ceilings_compute(&rules, 16384, 0).memory_max,
				 sites[i].memory_max);
		assert_int_equal(ceilings_compute(&rules, 16384, 0).swap_max, sites[i].swap_max);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(an_empty_file_means_defaults),
		scratch_test(keys_reach_their_fields_and_the_last_wins),
		scratch_test(a_bad_setting_gives_file_line_and_remedy),
		scratch_test(cgroup_conf_has_slurms_defaults_and_yields_to_ballast_conf),
		scratch_test(the_hash_follows_values_and_not_their_spelling),
		cmocka_unit_test(real_cgroup_conf_files_load),
	};

	return cmocka_run_group_tests_name("settings", tests, NULL, NULL);
}
