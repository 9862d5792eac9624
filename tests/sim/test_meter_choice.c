// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The meters' judge on random servers, whose jobs differ in watts, come in bursts and use GPUs. */
#include "policy/power/meter_choice.h"
#include "support/testing.h"

#define SERVERS 200
#define HOURS 4
#define HOUR 3600
#define LATEST 3 /* seconds by which the board's meter may trail */

struct server {
	struct random random;
	double board_watts, cpu_watts, gpu_watts, supply_loss; /* at rest; at most; at most */
	double noise, step_watts;
	int64_t delay, hold;
	bool governed; /* idle CPUs slow down */

	int64_t now, job_ends;
	double load, speed, intensity, gpu_share, burstiness;
	double recent_watts[LATEST + 1], shown_watts;
	bool dead;

	struct judged_meter meters[2];
	struct meter_panel panel;
};

static double one_of(struct random *random, double a, double b, double c)
{
	return (double[]){ a, b, c }[random_between(random, 0, 2)];
}

static void build(struct server *server, uint64_t seed, bool has_rapl)
{
	struct random *random = &server->random;

	*server = (struct server){ .random = { seed } };
	server->board_watts = random_real(random, 60, 400);
	server->cpu_watts = random_real(random, 150, 700);
	server->gpu_watts = one_of(random, 0, 0, random_real(random, 200, 2000));
	server->supply_loss = random_real(random, 1.03, 1.35);
	server->noise = one_of(random, 0, 0.005, 0.02);
	server->step_watts = one_of(random, 1, 1, 14);
	server->delay = random_between(random, 0, LATEST - 1);
	server->hold = random_between(random, 1, 2);
	server->governed = random_between(random, 0, 1);
	server->meters[0] = (struct judged_meter){ .whole_node = true, .has_worked = true };
	server->meters[1] = (struct judged_meter){ .has_worked = true };
	server->panel = (struct meter_panel){ server->meters, .count = 1 + has_rapl };
}

static void start_job(struct server *server)
{
	struct random *random = &server->random;

	server->job_ends =
		server->now + random_between(random, 2, (int64_t)one_of(random, 20, 200, 900));
	server->load = one_of(random, 0, 1, random_real(random, 0, 1));
	server->speed = one_of(random, 1, 1, random_real(random, 0.4, 1));
	server->intensity = random_real(random, 0.6, 1);
	server->gpu_share = one_of(random, 0, 1, random_real(random, 0, 1));
	server->burstiness = one_of(random, 0, 0.02, 0.5);
}

/* Returns the true watts. */
static double pass_second(struct server *server)
{
	struct random *random = &server->random;
	double load, square, package_watts, watts;

	if (server->now >= server->job_ends)
		start_job(server);
	load = server->load * (1 - server->burstiness * random_real(random, 0, 1));
	square = server->speed * server->speed;
	package_watts = server->cpu_watts * (0.15 + 0.85 * load * square * server->intensity);
	watts = server->supply_loss *
		(server->board_watts + package_watts + server->gpu_watts * server->gpu_share);
	for (int64_t i = LATEST; i >= 0; i--)
		server->recent_watts[i] =
			i > 0 && server->now > 0 ? server->recent_watts[i - 1] : watts;
	if (!server->dead && server->now % server->hold == 0)
		server->shown_watts = server->step_watts *
			round(server->recent_watts[server->delay] / server->step_watts *
			      (1 + server->noise * random_real(random, -1, 1)));
	server->meters[0].watts = server->shown_watts;
	server->meters[1].watts = package_watts * (1 + random_real(random, -0.002, 0.002));
	meter_panel_observe(&server->panel,
			    (struct meter_witness){
				    load * square,
				    server->governed ? load * square + 0.16 * (1 - load) : square,
				    NAN, true },
			    1, 1);
	server->now++;
	return watts;
}

/* A new job may draw just what the last did, at another load. That looks like a dead meter. */
static void honest_meters_are_trusted(void **state)
{
	unsigned coincidences = 0, doubted_seconds = 0;
	struct server server;

	for (uint64_t seed = 0; seed < SERVERS; seed++) {
		build(&server, seed, seed % 4);
		while (server.now < HOURS * HOUR) {
			enum meter_fault before = server.meters[0].fault;

			pass_second(&server);
			doubted_seconds += server.panel.choice.watts != server.shown_watts;
			assert_int_equal(server.meters[1].fault, METER_SOUND);
			if (server.meters[0].fault <= before)
				continue;
			if (server.meters[0].fault != METER_STUCK)
				fail_msg("seed %" PRIu64 " is called %s", seed,
					 meter_fault_name(server.meters[0].fault));
			coincidences++;
		}
	}
	print_message("%u false alarms in %d node-hours; %u s not taken at the meter's word\n",
		      coincidences, HOURS * SERVERS, doubted_seconds);
	assert_in_range(coincidences, 0, HOURS * SERVERS / 200);
	assert_in_range(doubted_seconds, 0, SERVERS * HOURS * HOUR / 1000);
}

/* Full load after rest, or rest after it. */
static void swing(struct server *server, double load, int64_t seconds)
{
	server->job_ends = INT64_MAX;
	server->load = load;
	server->speed = server->intensity = 1;
	server->burstiness = 0.02;
	for (int64_t i = 0; i < seconds; i++)
		pass_second(server);
}

static void a_dead_meter_is_noticed_and_rapl_covers_for_it(void **state)
{
	double worst_error = 0, worst_learned = 0;
	struct server server;

	for (uint64_t seed = 0; seed < SERVERS; seed++) {
		double watts;

		build(&server, seed, seed % 4);
		while (server.now < HOUR)
			pass_second(&server);
		swing(&server, 0, 60);
		server.dead = true;
		swing(&server, 1, 12);
		if (server.meters[0].fault != METER_STUCK)
			fail_msg("seed %" PRIu64 " goes unnoticed", seed);
		watts = pass_second(&server);
		if (server.panel.count == 1) {
			assert_true(isnan(server.panel.choice.watts));
			assert_false(server.panel.choice.may_loosen);
			continue;
		}
		assert_true(server.panel.choice.modelled);
		if (server.meters[0].judge.steps.honest_steps > 0)
			worst_learned = MAX(worst_learned, 1 - server.panel.choice.watts / watts);
		worst_error = MAX(worst_error, 1 - server.panel.choice.watts / watts);
	}
	print_message("RAPL with the difference read at most %.1f%% too little; %.1f%% where a "
		      "step had shown the loss\n",
		      100 * worst_error, 100 * worst_learned);
	assert_true(worst_learned < 0.05);
	/* Where GPUs spoiled every step, the supply's loss is unknown. */
	assert_true(worst_error < 0.1);
}

/* Two busy CPUs under a cap, one of which is slowed after the second reading. */
static bool seems_to_have_missed_step(double second_watts)
{
	const struct meter_witness before = { 0.4, 0.4, NAN, true },
				   after = { 0.26, 0.26, NAN, true };
	struct meter_repeats repeats = {};

	meter_repeats_observe(&repeats, 96, 1, before);
	meter_repeats_observe(&repeats, second_watts, 1, before);
	for (int reading = 0; reading < 20; reading++)
		meter_repeats_observe(&repeats, second_watts, 1, after);
	return repeats.run.moved;
}

static void a_meter_that_shows_a_step_before_the_clock_does_is_not_stuck(void **state)
{
	assert_false(seems_to_have_missed_step(82));
	assert_true(seems_to_have_missed_step(95));
	assert_true(seems_to_have_missed_step(110));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(honest_meters_are_trusted),
		cmocka_unit_test(a_meter_that_shows_a_step_before_the_clock_does_is_not_stuck),
		cmocka_unit_test(a_dead_meter_is_noticed_and_rapl_covers_for_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
