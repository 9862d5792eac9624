// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* How doctor --probe judges what it has measured. */

#include "policy/probe_verdicts.h"
#include "support/testing.h"

#define GHZ 1000000

#define assert_verdict(expression, expected, part)             \
	do {                                                   \
		const struct probe_verdict got = (expression); \
                                                               \
		assert_contains(got.message.text, part);       \
		assert_int_equal(got.result, expected);        \
	} while (0)

/* From 100 W, at 5 s and after a lag, a ramp by `change`; read ten times a second. */
struct ramp {
	double change, lag_seconds, rise_seconds, noise, end_seconds;
	uint64_t seed;
};

static struct step_response respond(struct ramp ramp)
{
	struct random random = { ramp.seed + 1 };
	struct reading list[200];
	struct readings readings = { list, 0 };

	for (double at; (at = 0.1 * (double)readings.count + 0.05) < ramp.end_seconds;) {
		double part = (at - 5 - ramp.lag_seconds) / fmax(ramp.rise_seconds, 1e-9);

		list[readings.count++] =
			(struct reading){ at,
					  100 + ramp.change * CLAMP(part, 0, 1) +
						  random_real(&random, -ramp.noise, ramp.noise) };
	}
	return step_response(&readings, (struct step_times){ 0, 5, ramp.end_seconds, 0.5 });
}

static void a_response_is_timed_to_nine_tenths_of_the_way(void **state)
{
	struct step_response up = respond((struct ramp){ 80, 2, 4, .end_seconds = 15 });
	struct step_response down = respond((struct ramp){ -40, .end_seconds = 7 });

	assert_near(up.before, 100, 1e-9);
	assert_near(up.after, 180, 1e-9);
	assert_near(up.seconds, 2 + 3.6, 0.1);
	assert_true(up.direction == 1 && up.steady);
	assert_near(down.seconds, 0.05, 1e-9);
	assert_true(down.direction == -1 && down.steady);
}

static void a_reading_that_lags_or_is_on_its_way_is_not_steady(void **state)
{
	struct step_response lagging = respond((struct ramp){ 80, 2, 4, .end_seconds = 6.9 });
	struct step_response rising = respond((struct ramp){ 80, 2, 4, .end_seconds = 9 });

	assert_true(lagging.direction == 0 && !lagging.steady && isnan(lagging.seconds));
	assert_true(rising.direction == 1 && !rising.steady);
}

static void noise_is_seldom_a_move_and_never_hides_one(void **state)
{
	unsigned moves = 0;

	for (uint64_t seed = 0; seed < 1000; seed++) {
		moves += respond((struct ramp){ 0, 0, 0, 10, 8, seed }).direction != 0;
		assert_int_equal(respond((struct ramp){ 50, 0, 0, 10, 8, seed }).direction, 1);
	}
	assert_in_range(moves, 0, 20);
	assert_int_equal(respond((struct ramp){ 1.9, .end_seconds = 8 }).direction, 0);
}

/* A reader that loses its CPU in mid-read gets one mean too high, then one too low. */
static void a_stalled_reader_changes_no_level(void **state)
{
	struct reading list[80];

	for (size_t stall = 68; stall + 1 < ARRAY_SIZE(list); stall++) {
		struct step_response response;

		for (size_t i = 0; i < ARRAY_SIZE(list); i++)
			list[i] = (struct reading){ 0.1 * (double)i + 0.05, i < 50 ? 30 : 116 };
		list[stall].value += 45;
		list[stall + 1].value -= 45;
		response = step_response(&(struct readings){ list, ARRAY_SIZE(list) },
					 (struct step_times){ 0, 5, 8, 0.5 });
		assert_true(response.direction == 1 && response.steady);
		assert_near(response.after, 116, 0);
	}
}

static void a_level_is_never_taken_from_before_its_phase(void **state)
{
	struct readings readings = { (struct reading[]){ { 1, 100 }, { 7, 200 } }, 1 };
	struct step_times times = { 0, 5, 10, 0.5 };

	assert_true(isnan(step_response(&readings, times).after));
	assert_int_equal(step_response(&readings, times).direction, 0);
	readings.count = 2;
	assert_near(step_response(&readings, times).after, 200, 0);
}

static void one_busy_process_is_too_much_on_any_node(void **state)
{
	assert_true(node_is_idle((struct node_load){ 2, 0.3, 0.2 }));
	assert_false(node_is_idle((struct node_load){ 2, 0.9, 0.5 }));
	assert_true(node_is_idle((struct node_load){ 512, 2, 0.3 }));
	assert_false(node_is_idle((struct node_load){ 512, 1, 1 }));
	assert_false(node_is_idle((struct node_load){ 512, 20, 0.3 }));
}

static void the_kernel_must_have_the_ceiling_to_within_a_page(void **state)
{
	struct job_measurement job = { 256 * MIB + 5000, 256 * MIB, 64 * KIB,
				       .start_seconds = 0.012 };

	assert_verdict(judge_ceiling(&job), PROBE_OK, "started in 12ms");
	job.page_bytes = 4 * KIB;
	assert_verdict(judge_ceiling(&job), PROBE_FAILED, "the kernel had 256M");
	job.kernel_ceiling_bytes = NO_VALUE;
	assert_verdict(judge_ceiling(&job), PROBE_FAILED, "the kernel had none");
	job.ceiling_bytes = NO_VALUE;
	assert_verdict(judge_ceiling(&job), PROBE_WARNING, "skipped");
}

static void the_peak_must_be_within_a_tenth(void **state)
{
	struct job_measurement job = { .spike_bytes = 100 * MIB, .peak_bytes = 91 * MIB };

	assert_verdict(judge_peak(&job), PROBE_OK, "91M (-9.0%)");
	job.incomplete = true;
	assert_verdict(judge_peak(&job), PROBE_WARNING, "incomplete");
	job.peak_bytes = 89 * MIB;
	assert_verdict(judge_peak(&job), PROBE_FAILED, "89M");
	job.peak_bytes = 111 * MIB;
	assert_verdict(judge_peak(&job), PROBE_FAILED, "111M");
	job.peak_bytes = NO_VALUE;
	assert_verdict(judge_peak(&job), PROBE_FAILED, "no peak");
}

/* 512 policies of 1 to 4 GHz that reach 3 GHz with all cores busy; `last` is one of them. */
static struct frequency_measurement node_with(struct policy_measurement last)
{
	struct policy_measurement policies[512];

	for (size_t i = 0; i < ARRAY_SIZE(policies); i++)
		policies[i] = (struct policy_measurement){ 4 * GHZ, GHZ, 3 * GHZ, GHZ, 4 * GHZ };
	if (last.high_khz)
		policies[511] = last;
	return sum_up_policies(policies, ARRAY_SIZE(policies));
}

static struct probe_verdict judge_node_with(uint64_t read_high, uint64_t read_low, uint64_t limit)
{
	struct frequency_measurement node =
		node_with((struct policy_measurement){ 4 * GHZ, GHZ, read_high, read_low, limit });

	node.seconds = 0.02;
	return judge_frequency(&node);
}

static void one_odd_policy_in_512_is_found(void **state)
{
	assert_verdict(
		judge_node_with(3 * GHZ, GHZ, 4 * GHZ), PROBE_OK,
		"asked for 4GHz and then 1GHz, the CPUs read 3GHz and then 1GHz, within 20ms");
	assert_verdict(judge_node_with(3 * GHZ, 3 * GHZ, 4 * GHZ), PROBE_FAILED,
		       "1 of 512 policies did not move");
	assert_verdict(judge_node_with(GHZ, 3 * GHZ, 4 * GHZ), PROBE_FAILED, "did not move");
	assert_verdict(judge_node_with(3 * GHZ, 2 * GHZ, 4 * GHZ), PROBE_WARNING, "well above");
	assert_verdict(judge_node_with(2 * GHZ, GHZ, 2 * GHZ), PROBE_WARNING, "limited");
	assert_verdict(judge_node_with(3 * GHZ, NO_VALUE, 4 * GHZ), PROBE_WARNING,
		       "give no frequency: asked for 4GHz and then 1GHz, the CPUs read 3GHz");
}

static void a_node_with_nothing_to_step_is_skipped(void **state)
{
	struct policy_measurement fixed = { GHZ, GHZ, GHZ, NO_VALUE, GHZ };
	struct frequency_measurement none = sum_up_policies(&fixed, 0);
	struct frequency_measurement one = sum_up_policies(&fixed, 1);

	assert_verdict(judge_frequency(&none), PROBE_WARNING, "skipped: there is no cpufreq");
	assert_verdict(judge_frequency(&one), PROBE_WARNING, "skipped: the driver offers one");
	assert_verdict(judge_work(&one), PROBE_WARNING, "skipped");
	assert_false(frequency_fell(&none) || frequency_fell(&one));
}

static void work_must_fall_with_the_frequency_that_was_read(void **state)
{
	struct frequency_measurement node = node_with((struct policy_measurement){});

	node.high_work = 900;
	node.low_work = 310;
	assert_verdict(judge_work(&node), PROBE_OK, "went to 34%, and should go to 33%");
	node.low_work = 850;
	assert_verdict(judge_work(&node), PROBE_FAILED, "did not really slow down");
	node.is_virtual = true;
	assert_verdict(judge_work(&node), PROBE_WARNING, "virtual machine");
}

static void work_shows_a_step_that_the_reading_does_not(void **state)
{
	struct policy_measurement stuck = { 4 * GHZ, GHZ, 2 * GHZ, 2 * GHZ, 4 * GHZ };
	struct frequency_measurement node = sum_up_policies(&stuck, 1);

	node.high_work = node.low_work = 900;
	assert_false(frequency_fell(&node));
	assert_verdict(judge_work(&node), PROBE_FAILED, "should go to 25%");
	node.low_work = 300;
	assert_true(frequency_fell(&node));
	node.is_virtual = true;
	assert_false(frequency_fell(&node));
}

static void a_load_under_a_quota_is_a_warning(void **state)
{
	assert_verdict(judge_load(0.99, 512), PROBE_OK, "99% of 512 CPUs");
	assert_verdict(judge_load(0.5, 2), PROBE_WARNING, "too little");
}

static const struct step_response unmoved = { 200, 200, .seconds = NAN };
static const struct step_response unknown = { NAN, NAN, .seconds = NAN };
static const struct meter_measurement sound = {
	.name = "acpi",
	.interval_seconds = 1,
	.step_seconds = 12,
	.readings = 50,
	.load_rose = true,
	.frequency_fell = true,
	.load = { 200, 700, 1, 2.5, true },
	.frequency = { 700, 400, -1, 3, true },
};

static void a_meter_must_follow_both_steps(void **state)
{
	struct meter_measurement meter = sound;

	assert_verdict(judge_meter(&meter), PROBE_OK,
		       "acpi: 200 W to 700 W in 2.5s under load; 700 W to 400 W in 3s at the low");
	meter.frequency.steady = false;
	assert_verdict(judge_meter(&meter), PROBE_WARNING, "still moving after 12s");
	meter.frequency.direction = 1;
	assert_verdict(judge_meter(&meter), PROBE_WARNING, "did not follow the frequency");
	meter.load = unmoved;
	assert_verdict(judge_meter(&meter), PROBE_WARNING, "did not follow either");
	meter.frequency = sound.frequency;
	assert_verdict(judge_meter(&meter), PROBE_WARNING, "did not follow the load");
	meter.frequency = unmoved;
	assert_verdict(judge_meter(&meter), PROBE_FAILED, "acpi is stuck");
}

static void a_meter_is_not_blamed_for_a_step_that_did_not_happen(void **state)
{
	struct meter_measurement meter = sound;

	meter.frequency = unknown;
	meter.frequency_fell = false;
	assert_verdict(judge_meter(&meter), PROBE_OK, "under load");
	meter.load = unmoved;
	assert_verdict(judge_meter(&meter), PROBE_FAILED, "stuck");
	meter.load_rose = false;
	assert_verdict(judge_meter(&meter), PROBE_WARNING, "skipped");
}

static void a_slow_meter_is_skipped_and_a_failing_one_is_not(void **state)
{
	struct meter_measurement meter = sound;

	meter.failures = 2;
	meter.trouble = "it says 0 W";
	assert_verdict(judge_meter(&meter), PROBE_WARNING, "2 of 52 readings failed: it says 0 W");
	meter.frequency = unknown;
	assert_verdict(judge_meter(&meter), PROBE_FAILED, "cannot be read: it says 0 W");
	meter.failures = 0;
	assert_verdict(judge_meter(&meter), PROBE_WARNING, "to answer");
	meter.load = meter.frequency = unmoved;
	meter.answer_seconds = 7;
	assert_verdict(judge_meter(&meter), PROBE_WARNING, "skipped: acpi takes 7s");
	meter.interval_seconds = 300;
	assert_verdict(judge_meter(&meter), PROBE_WARNING, "over 5m00s, so it needs steps of 10m");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_response_is_timed_to_nine_tenths_of_the_way),
		cmocka_unit_test(a_reading_that_lags_or_is_on_its_way_is_not_steady),
		cmocka_unit_test(noise_is_seldom_a_move_and_never_hides_one),
		cmocka_unit_test(a_stalled_reader_changes_no_level),
		cmocka_unit_test(a_level_is_never_taken_from_before_its_phase),
		cmocka_unit_test(one_busy_process_is_too_much_on_any_node),
		cmocka_unit_test(the_kernel_must_have_the_ceiling_to_within_a_page),
		cmocka_unit_test(the_peak_must_be_within_a_tenth),
		cmocka_unit_test(one_odd_policy_in_512_is_found),
		cmocka_unit_test(a_node_with_nothing_to_step_is_skipped),
		cmocka_unit_test(work_must_fall_with_the_frequency_that_was_read),
		cmocka_unit_test(work_shows_a_step_that_the_reading_does_not),
		cmocka_unit_test(a_load_under_a_quota_is_a_warning),
		cmocka_unit_test(a_meter_must_follow_both_steps),
		cmocka_unit_test(a_meter_is_not_blamed_for_a_step_that_did_not_happen),
		cmocka_unit_test(a_slow_meter_is_skipped_and_a_failing_one_is_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
