// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "support/testing.h"

#include "config/settings.h"
#include "measure/slurm_path.h"
#include "policy/slurm_pace.h"
#include "policy/slurm_run.h"

#define SCOPE "/system.slice/slurmstepd.scope"

static void assert_path(const char *text, enum slurm_place place, const char *job, uint64_t job_id,
			const char *step)
{
	struct slurm_path path = slurm_path_parse(text);

	if (path.place != place)
		fail_msg("%s is at place %d, not %d", text, path.place, place);
	assert_int_equal(path.job_length, strlen(job));
	assert_int_equal(path.job_id, job_id);
	assert_string_equal(path.step, step);
}

static void jobs_and_steps_are_found_in_each_scope(void **state)
{
	static const char *const scopes[] = {
		SCOPE,
		"/system.slice/n1_slurmstepd.scope",
		"/n1_slurmstepd.scope",
		"/hpc.slice/hpc-jobs.slice/gpu_07_slurmstepd.scope",
	};
	static const char *const steps[] = { "0",	    "4294967290", "batch",	   "extern",
					     "interactive", "0+1",	  "4294967290+127" };
	static const struct {
		const char *name;
		uint64_t id;
	} jobs[] = { { "job_7", 7 },
		     { "job_4294967295", UINT32_MAX },
		     { "s5K1KKYAYG5D00", NO_VALUE } };

	for (size_t i = 0; i < ARRAY_SIZE(scopes) * ARRAY_SIZE(jobs) * ARRAY_SIZE(steps); i++) {
		const char *scope = scopes[i % ARRAY_SIZE(scopes)],
			   *step = steps[i % ARRAY_SIZE(steps)];
		uint64_t id = jobs[i % ARRAY_SIZE(jobs)].id;
		AUTO_FREE char *job = xasprintf("%s/%s", scope, jobs[i % ARRAY_SIZE(jobs)].name);
		AUTO_FREE char *holder = xasprintf("%s/step_%s", job, step);
		AUTO_FREE char *tasks = xasprintf("%s/user", holder);

		assert_path(scope, SLURM_ABOVE, "", NO_VALUE, "");
		assert_path(job, SLURM_JOB, job, id, "");
		assert_path(holder, SLURM_ABOVE, job, id, step);
		assert_path(tasks, SLURM_STEP, job, id, step);
		assert_false(slurm_path_parse(tasks).is_v1);
		assert_int_equal(slurm_path_parse(tasks).uid, NO_VALUE);
	}
}

static void v1_paths_name_the_user(void **state)
{
	struct slurm_path path = slurm_path_parse("/freezer/slurm_n1/uid_2001/job_9/step_batch");

	assert_true(path.is_v1);
	assert_int_equal(path.uid, 2001);
	assert_path("/memory/slurm/uid_0", SLURM_ABOVE, "", NO_VALUE, "");
	assert_path("/memory/slurm/uid_0/job_9", SLURM_JOB, "/memory/slurm/uid_0/job_9", 9, "");
	assert_path("/memory/slurm/uid_0/job_9/step_3", SLURM_STEP, "/memory/slurm/uid_0/job_9", 9,
		    "3");
}

static void other_cgroups_are_not_slurms(void **state)
{
	static const char *const paths[] = {
		SCOPE "/system",
		SCOPE "/job_",
		SCOPE "/job_7x",
		SCOPE "/job_07",
		SCOPE "/job_-7",
		SCOPE "/job_4294967296",
		SCOPE "/job_99999999999999999999999",
		SCOPE "/s5K1KKYAYG5D0",
		SCOPE "/s5K1KKYAYG5D000",
		SCOPE "/s5K1KKYAYG5D0U",
		SCOPE "/job_7/step_other",
		SCOPE "/job_7/step_0/slurm",
		SCOPE "/job_7/step_0/user/task_0",
		SCOPE "/job_7/step_0/user/task_0/slurmstepd.scope/job_8",
		"/system.slice/myslurmstepd.scope/job_7",
		"/system.slice/job_7",
		"/system.slice/docker-1.scope/slurmstepd.scope/job_7",
		"/user.slice/user-1000.slice/slurmstepd.scope/job_7",
		"/ballast/7",
		"/cpuset/slurm/uid_0/job_7",
		"/memory/slurm/system",
		"/memory/slurm/job_7",
		"/memory/slurm/uid_0/s5K1KKYAYG5D00",
		"/memory/slurm/uid_0/job_7/step_0/task_0",
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		assert_path(paths[i], SLURM_ELSEWHERE, "", NO_VALUE, "");
}

static void all_that_slurm_owns_is_inside(void **state)
{
	assert_true(slurm_path_is_inside(SCOPE "/job_7/step_0/user/task_0"));
	assert_true(slurm_path_is_inside("/n1_slurmstepd.scope/a_later_layout"));
	assert_true(slurm_path_is_inside("/freezer/slurm_n1/uid_5/job_7/step_0"));
	assert_false(slurm_path_is_inside("/system.slice/slurmd.service"));
	assert_false(slurm_path_is_inside(""));
}

static void a_title_gives_the_job_id(void **state)
{
	assert_int_equal(slurm_title_job_id("slurmstepd: [4242.batch]"), 4242);
	assert_int_equal(slurm_title_job_id("slurmstepd: [7.extern stepmgr]"), 7);
	assert_int_equal(slurm_title_job_id("slurmstepd: [.0]"), NO_VALUE);
	assert_int_equal(slurm_title_job_id("/usr/sbin/slurmstepd"), NO_VALUE);
}

static void references_round_trip(void **state)
{
	static const char *const texts[] = { "slurm-1", "slurm-4242_0", "slurm-4242.0",
					     "slurm-4242_7.batch",
					     "slurm-4294967295_4294967295.4294967295+4294967295" };
	struct slurm_reference found;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		assert_true(job_reference_is_slurm(texts[i], &found));
		assert_string_equal(slurm_label(found.id, found.id, found.array_index,
						*found.step ? found.step : NULL)
					    .text,
				    texts[i]);
	}
	assert_true(job_reference_is_slurm("slurm-12+1.extern", &found));
	assert_int_equal(found.id, 12);
	assert_int_equal(found.het_offset, 1);
	assert_int_equal(found.array_index, NO_VALUE);
}

static void other_texts_are_names(void **state)
{
	static const char *const texts[] = {
		"4242",	      "slurm-",		 "slurm-07",	"slurm-4294967296", "slurm-7x",
		"slurm-7_",   "slurm-7_1_2",	 "slurm-7_1+2", "slurm-7.",	    "slurm-7.out",
		"slurm-7.0+", "slurm-7.batch+1", "slurm-7.0.1", "Slurm-7",	    "slurm-7 ",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (job_reference_is_slurm(texts[i], &(struct slurm_reference){}))
			fail_msg("%s is taken for Slurm's", texts[i]);
}

static void the_nodes_of_a_job_ask_at_most_twenty_times_a_second(void **state)
{
	unsigned in_second[64] = {};

	for (int node = 0; node < 1000; node++)
		in_second[slurm_first_delay_ns(true, 1000, (node + 0.5) / 1000) / NS_PER_SEC]++;
	for (size_t i = 0; i < ARRAY_SIZE(in_second); i++)
		assert_in_range(in_second[i], 0, 20);
}

static void no_wait_outlasts_the_controllers_memory(void **state)
{
	const uint64_t min_job_age_ns = 300 * NS_PER_SEC;

	assert_true(slurm_repeat_delay_ns(UINT32_MAX, UINT32_MAX, 1) +
			    slurm_pause_ns(SLURM_QUESTIONS_AT_ONCE, 600 * NS_PER_SEC, 0, 1) <
		    min_job_age_ns);
	assert_int_equal(slurm_pause_ns(1, 0, UINT32_MAX, 1), 120 * NS_PER_SEC);
	assert_int_equal(slurm_pause_ns(1, 0, UINT32_MAX, 0), 60 * NS_PER_SEC);
}

static void a_slow_controller_is_asked_less(void **state)
{
	assert_int_equal(slurm_pause_ns(5, NS_PER_MS, 0, 0), 10 * NS_PER_SEC);
	assert_int_equal(slurm_pause_ns(5, 8 * NS_PER_SEC, 0, 0), 32 * NS_PER_SEC);
}

static void runs_are_told_apart(void **state)
{
	static const struct {
		struct slurm_run seen, told;
		const char *state;
		enum slurm_match match;
	} cases[] = {
		{ { 5, 1, 1000 }, { 5, 1, 1200 }, "FAILED", SLURM_SAME_RUN },
		{ { 5, 1, 1000 }, { 5, 2, 1000 }, "COMPLETING", SLURM_LATER_RUN },
		{ { 5, 1, 1000 }, { 5, 0, 1000 }, "FAILED", SLURM_OTHER_JOB },
		{ { 5, 0, 1000 }, { 5, 0, 9000 }, "FAILED", SLURM_OTHER_JOB },
		{ { 5, 0, 1000 }, { 6, 0, 1000 }, "FAILED", SLURM_OTHER_JOB },
		{ { NO_VALUE, NO_VALUE, 1000 }, { 6, 3, 1002 }, "FAILED", SLURM_SAME_RUN },
		{ { 5, NO_VALUE, 1000 }, { 5, 1, 1130 }, "RUNNING", SLURM_LATER_RUN },
		{ { 5, NO_VALUE, 1000 }, { 5, 1, NO_VALUE }, "PENDING", SLURM_LATER_RUN },
		{ { 5, NO_VALUE, 1000 }, { 5, 1, NO_VALUE }, "REQUEUE_HOLD", SLURM_LATER_RUN },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (slurm_run_match(&cases[i].seen, &cases[i].told, cases[i].state) !=
		    cases[i].match)
			fail_msg("case %zu", i);
}

static int load(const char *text, struct settings **ret, struct error *error)
{
	put_file("b.conf", "%s", text);
	return settings_load("b.conf", &(struct machine){ .memory_bytes = GIB }, ret, error);
}

static unsigned enforced_by(const char *text)
{
	AUTO_SETTINGS struct settings *settings = NULL;
	struct error error;

	assert_int_equal(load(text, &settings, &error), 0);
	return settings->slurm.enforce;
}

static void enforce_is_a_set(void **state)
{
	struct settings *settings = NULL;
	struct error error;

	assert_int_equal(enforced_by(""), 0);
	assert_int_equal(enforced_by("[slurm]\nEnforce=no"), 0);
	assert_int_equal(enforced_by("[slurm]\nEnforce=Suspend,MEMORY"),
			 CONTROL_SUSPEND | CONTROL_MEMORY);
	assert_int_equal(enforced_by("[slurm]\nEnforce=power"), CONTROL_POWER);
	assert_int_equal(enforced_by("[slurm]\nEnforce=yes"),
			 CONTROL_MEMORY | CONTROL_FREQUENCY | CONTROL_POWER | CONTROL_SUSPEND);
	assert_int_equal(load("[slurm]\nEnforce=memory,cpu", &settings, &error), -EINVAL);
	assert_contains(error.text, "b.conf:2: Enforce: \"memory,cpu\"");
}

static void qos_comes_before_partition(void **state)
{
	AUTO_SETTINGS struct settings *settings = NULL;
	struct error error;

	assert_int_equal(load("[slurm]\nPriority=1\n[partition long]\nPriority=-5\n"
			      "[qos urgent]\nPriority=9\n",
			      &settings, &error),
			 0);
	assert_int_equal(settings_slurm_priority(settings, "long", "urgent"), 9);
	assert_int_equal(settings_slurm_priority(settings, "long", "normal"), -5);
	assert_int_equal(settings_slurm_priority(settings, "urgent", NULL), 1);
	assert_int_equal(settings_slurm_priority(settings, NULL, NULL), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(jobs_and_steps_are_found_in_each_scope),
		cmocka_unit_test(v1_paths_name_the_user),
		cmocka_unit_test(other_cgroups_are_not_slurms),
		cmocka_unit_test(all_that_slurm_owns_is_inside),
		cmocka_unit_test(a_title_gives_the_job_id),
		cmocka_unit_test(references_round_trip),
		cmocka_unit_test(other_texts_are_names),
		cmocka_unit_test(the_nodes_of_a_job_ask_at_most_twenty_times_a_second),
		cmocka_unit_test(no_wait_outlasts_the_controllers_memory),
		cmocka_unit_test(a_slow_controller_is_asked_less),
		cmocka_unit_test(runs_are_told_apart),
		scratch_test(enforce_is_a_set),
		scratch_test(qos_comes_before_partition),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
