// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/delay_split.h"
#include "policy/slowdown.h"
#include "support/testing.h"

#define SECONDS(count) ((uint64_t)((count)*NS_PER_SEC))

/* assert_split(sample, [DELAY_IO] = 50): in percent of the interval, and the rest are 0. */
#define assert_split(sample, ...) \
	check_split(&(sample), (const double[DELAY_KINDS]){ __VA_ARGS__ }, __LINE__)

static void check_split(const struct delay_sample *sample, const double *percent, int line)
{
	struct delays delays = delays_of_interval(sample, SECONDS(100));

	for (enum delay delay = 0; delay < DELAY_KINDS; delay++)
		if (fabs((double)delays.ns[delay] / NS_PER_SEC - percent[delay]) > 0.01)
			fail_msg("line %d: %s is %g%%", line, delay_keys[delay],
				 (double)delays.ns[delay] / NS_PER_SEC);
}

/* On a node with four CPUs and pressure figures, of which others use two. */
static struct delay_sample measured(double load, double cpu_wait, double off_cpu)
{
	struct delay_sample sample = PLAIN_DELAY_SAMPLE;

	sample.load = load;
	sample.cpu_wait = cpu_wait;
	sample.off_cpu = off_cpu;
	sample.memory_wait = sample.io_wait = 0;
	sample.cpus = 4;
	sample.others_load = 2;
	return sample;
}

static void throttling_is_in_the_jobs_time_and_is_no_crowding(void **state)
{
	struct delay_sample sample = measured(1, 1, 0.75);

	sample.throttled = 3;
	assert_split(sample, [DELAY_CPU_QUOTA] = 75);
	sample.quota_is_caps = true;
	assert_split(sample, [DELAY_POWER_QUOTA] = 75);

	sample = measured(0.1, 0.1, 1); /* it sleeps between bursts */
	sample.throttled = 0.1;
	assert_split(sample, [DELAY_CPU_QUOTA] = 10);
}

static void only_a_wait_for_others_is_crowding(void **state)
{
	struct delay_sample sample = measured(0.5, 0.5, 1);

	assert_split(sample, [DELAY_CROWDING] = 50);
	sample.others_load = 0; /* then it is a quota that nobody has seen */
	assert_split(sample, 0);
	sample = measured(2, 1, 0); /* its own threads */
	assert_split(sample, 0);
	sample = measured(2, 1, 0.5);
	assert_split(sample, [DELAY_CROWDING] = 50);
	sample.quota_cpus = 2; /* it got what it asked for */
	assert_split(sample, 0);

	sample = measured(3, 1, NAN);
	sample.others_load = 1;
	assert_split(sample, [DELAY_CROWDING] = 25);
	sample.others_load = NAN;
	assert_split(sample, 0);
}

static void threads_that_fill_the_cpus_they_were_given_are_at_their_limit(void **state)
{
	struct delay_sample sample = measured(4, 1, 0);

	assert_split(sample, 0);
	sample.is_confined = true;
	assert_split(sample, [DELAY_CPU_QUOTA] = 100);
	sample.load = 1; /* it has pinned them all to one */
	assert_split(sample, 0);
}

static void a_quota_around_a_job_takes_its_wait(void **state)
{
	struct delay_sample sample = measured(0.25, 0.75, 1);

	sample.shared_quota_cpus = 0.5;
	assert_split(sample, [DELAY_CROWDING] = 75);
	sample.shared_throttled = NAN;
	assert_split(sample, 0);
	sample.shared_throttled = 1.5;
	assert_split(sample, [DELAY_SHARED_QUOTA] = 75);
	sample.cpu_wait = NAN;
	assert_split(sample, [DELAY_SHARED_QUOTA] = 75);
	sample.load = 0;
	assert_split(sample, 0);
}

static void paging_is_taken_off_the_wait_for_io(void **state)
{
	struct delay_sample sample = measured(0.1, 0, NAN);

	sample.io_wait = 0.8;
	assert_split(sample, [DELAY_IO] = 80);
	sample.memory_wait = 0.3;
	assert_split(sample, [DELAY_IO] = 50, [DELAY_MEMORY] = 30);
	sample.swap_in = 1.2;
	assert_split(sample, [DELAY_MEMORY] = 80);
	sample.memory_wait = 7; /* as of a cgroup with a past */
	assert_split(sample, [DELAY_MEMORY] = 100);
}

static void the_cap_counts_only_work_and_each_second_once(void **state)
{
	struct delay_sample sample = measured(0.02, 0, NAN);

	sample.slowed = 1;
	assert_split(sample, 0);
	sample.load = 0.4;
	assert_split(sample, [DELAY_POWER_FREQUENCY] = 40);
	sample.throttled = 0.6;
	assert_split(sample, [DELAY_POWER_FREQUENCY] = 100, [DELAY_CPU_QUOTA] = 60);
	sample.quota_is_caps = true;
	sample.gpu_limited = 0.3;
	assert_split(sample, [DELAY_POWER_QUOTA] = 60, [DELAY_POWER_GPU] = 30,
		     [DELAY_POWER_FREQUENCY] = 10);

	assert_near(slowed_share(1, 1, 0), 1, 0);
	assert_near(slowed_share(2, 1, 1), 0.5, 0);
	assert_near(slowed_share(1, 0.2, 1), 0, 0);
	assert_near(slowed_share(1, 0, 0.5), 0, 0);
}

static struct job_course course_of(double seconds)
{
	return (struct job_course){ .ran_ns = SECONDS(seconds),
				    .cpu_ns = SECONDS(seconds),
				    .capped_khz = NO_VALUE,
				    .uncapped_khz = NO_VALUE,
				    .memory_peak_bytes = GIB,
				    .memory_limit_bytes = NO_VALUE };
}

static void each_cause_has_its_threshold(void **state)
{
	static const struct {
		enum delay delay;
		enum slow_cause cause;
		double percent;
	} cases[] = {
		{ DELAY_CPU_QUOTA, SLOW_CPU_QUOTA, 10 },
		{ DELAY_SHARED_QUOTA, SLOW_SHARED_QUOTA, 10 },
		{ DELAY_POWER_FREQUENCY, SLOW_POWER_CAP, 5 },
		{ DELAY_POWER_QUOTA, SLOW_POWER_CAP, 5 },
		{ DELAY_POWER_GPU, SLOW_POWER_CAP, 5 },
		{ DELAY_POWER_FREEZE, SLOW_POWER_CAP, 5 },
		{ DELAY_OWNER, SLOW_SUSPENSION, 1 },
		{ DELAY_ADMINISTRATOR, SLOW_SUSPENSION, 1 },
		{ DELAY_PREEMPTION, SLOW_SUSPENSION, 1 },
		{ DELAY_GUARD, SLOW_SUSPENSION, 1 },
		{ DELAY_MEMORY, SLOW_MEMORY, 10 },
		{ DELAY_IO, SLOW_IO, 10 },
		{ DELAY_CROWDING, SLOW_CROWDED_NODE, 10 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct job_course course = course_of(1000);
		uint64_t *ns = &course.delays.ns[cases[i].delay];
		AUTO_FREE char *details = NULL, *advice = NULL;
		struct slowdowns found;

		*ns = SECONDS(10 * cases[i].percent - 0.1);
		assert_int_equal(judge_slowdowns(&course).count, 0);
		*ns = SECONDS(10 * cases[i].percent + 0.1);
		found = judge_slowdowns(&course);
		assert_int_equal(found.count, 1);
		assert_int_equal(found.list[0].cause, cases[i].cause);
		assert_non_null(details = slowdown_details(&course, &found.list[0]));
		assert_non_null(advice = slowdown_advice(&course, &found.list[0]));
		course.kind = JOB_OF_LOGIN;
		assert_null(slowdown_advice(&course, &found.list[0]));

		course.ran_ns = *ns = SECONDS(0.9);
		assert_int_equal(judge_slowdowns(&course).count,
				 cases[i].cause == SLOW_CPU_QUOTA ||
					 cases[i].cause == SLOW_SUSPENSION);
		course.ran_ns = *ns = SECONDS(0.4);
		assert_int_equal(judge_slowdowns(&course).count, 0);
		*ns = NO_VALUE;
		assert_int_equal(judge_slowdowns(&course).count, 0);
	}
}

static void the_costliest_cause_comes_first(void **state)
{
	struct job_course course = course_of(100);

	course.delays.ns[DELAY_POWER_FREQUENCY] = SECONDS(100);
	course.delays.ns[DELAY_IO] = SECONDS(30);
	course.uncapped_khz = 3000000;
	course.capped_khz = 1200000;
	assert_int_equal(judge_slowdowns(&course).list[0].cause, SLOW_POWER_CAP);
	course.capped_khz = 2700000;
	assert_int_equal(judge_slowdowns(&course).list[0].cause, SLOW_IO);
	assert_int_equal(judge_slowdowns(&course).list[1].cause, SLOW_POWER_CAP);
}

static void assert_says(char *(*say)(const struct job_course *, const struct slowdown *),
			const struct job_course *course, const char *part)
{
	struct slowdowns found = judge_slowdowns(course);
	AUTO_FREE char *text = NULL;

	assert_int_equal(found.count, 1);
	text = say(course, &found.list[0]);
	assert_contains(text, part);
}

static void the_words_fit_the_job(void **state)
{
	struct job_course course = course_of(100);

	course.suspended_ns = course.delays.ns[DELAY_POWER_FREEZE] = SECONDS(50);
	course.delays.ns[DELAY_POWER_FREQUENCY] = SECONDS(20);
	course.capped_khz = 2400000;
	course.uncapped_khz = 2401000;
	assert_says(slowdown_details, &course, "at 2.4GHz, without turbo, for 20s, frozen for 50s");
	course.kind = JOB_OF_SLURM;
	assert_says(slowdown_advice, &course, "partition or QOS");

	course = course_of(100);
	course.delays.ns[DELAY_MEMORY] = SECONDS(50);
	assert_says(slowdown_advice, &course, "when more memory is free");
	course.memory_limit_bytes = GIB;
	assert_says(slowdown_advice, &course, "--mem");

	course = course_of(100);
	course.suspended_ns = SECONDS(50);
	assert_says(slowdown_advice, &course, "its events");
	course.delays.ns[DELAY_OWNER] = SECONDS(10);
	course.delays.ns[DELAY_GUARD] = SECONDS(40);
	assert_says(slowdown_advice, &course, "short of memory");
}

static void what_was_not_measured_is_mentioned_only_with_a_sign_of_it(void **state)
{
	struct job_course course = course_of(100);

	course.io_bytes = course.swap_peak_bytes = GIB;
	course.cpu_ns = 0;
	assert_int_equal(suspected_causes(&course), 0);
	course.delays.ns[DELAY_MEMORY] = course.delays.ns[DELAY_IO] = NO_VALUE;
	assert_int_equal(suspected_causes(&course), 1 << SLOW_MEMORY | 1 << SLOW_IO);
	course.cpu_ns = SECONDS(90);
	assert_int_equal(suspected_causes(&course), 1 << SLOW_MEMORY);
	course.swap_peak_bytes = 10 * MIB;
	assert_null(describe_suspicions(&course));
	course.cpu_ns = 0;
	course.io_bytes = 10 * MIB;
	course.swap_peak_bytes = 0;
	assert_null(describe_suspicions(&course));
	course.delays.ns[DELAY_FULL_NODE] = SECONDS(50);
	assert_int_equal(suspected_causes(&course), 1 << SLOW_CROWDED_NODE);
	assert_int_equal(judge_slowdowns(&course).count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(throttling_is_in_the_jobs_time_and_is_no_crowding),
		cmocka_unit_test(only_a_wait_for_others_is_crowding),
		cmocka_unit_test(threads_that_fill_the_cpus_they_were_given_are_at_their_limit),
		cmocka_unit_test(a_quota_around_a_job_takes_its_wait),
		cmocka_unit_test(paging_is_taken_off_the_wait_for_io),
		cmocka_unit_test(the_cap_counts_only_work_and_each_second_once),
		cmocka_unit_test(each_cause_has_its_threshold),
		cmocka_unit_test(the_costliest_cause_comes_first),
		cmocka_unit_test(the_words_fit_the_job),
		cmocka_unit_test(what_was_not_measured_is_mentioned_only_with_a_sign_of_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
