// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The live cap on many seeded nodes, beside two baselines and an oracle. Everything is judged on
 * true watts, not the meter's. docs/figures.md gives the method, and the variables read here.
 */
#include "sim/power_rivals.h"

#define NODES 500
#define WARM_UP_INTERVALS 5
#define PHASES 6
#define PHASE_INTERVALS 30
#define BURST_INTERVALS 8
#define SETTLE_READINGS 3
#define STEADY_AFTER 8 /* intervals from a step */
#define MEAN_INTERVALS 10
#define LOAD_JITTER 0.02
#define STRAY_ODDS 0.1

/* How much more one priority's work is worth than the next lower's. The first is the target's. */
static const double ratios[] = { 4, 2, 10 };

enum contender {
	BALLAST,
	UNIFORM,
	ADMISSION,
	CONTENDERS
};

struct score {
	bool settled; /* after every step */
	double worst_mean; /* over the cap, as a ratio to it */
	double work[ARRAY_SIZE(ratios)];
};

/* One seed's history, which each contender goes through on its own copy of the node. */
struct trial {
	struct random script;
	struct sim_node nodes[CONTENDERS];
	struct sim_ballast ballast;
	bool running[SIM_JOBS_LIMIT];
	double loads[SIM_JOBS_LIMIT]; /* of each job's size */
	double cap_watts;

	struct score scores[CONTENDERS];
	double oracle_work[ARRAY_SIZE(ratios)];
};

struct summary {
	size_t runs, settled, steady;
	double worst_mean;
	double work[ARRAY_SIZE(ratios)]; /* sums of each run's share of the oracle's */
	double least_work;
	size_t near_oracle;
};

static void set_demand(struct trial *trial, double jitter)
{
	for (size_t i = 0; i < trial->nodes[0].job_count; i++) {
		double load = trial->loads[i] * (1 + random_real(&trial->script, -jitter, jitter));

		for (size_t c = 0; c < CONTENDERS; c++)
			trial->nodes[c].jobs[i].demand_cpus =
				MIN(load, 1) * trial->nodes[c].jobs[i].size_cpus;
	}
}

static void step_load(struct trial *trial, int percent_of_jobs)
{
	for (size_t i = 0; i < trial->nodes[0].job_count; i++) {
		double kind = random_real(&trial->script, 0, 1);
		double partial = random_real(&trial->script, 0.2, 0.9);

		if (random_between(&trial->script, 1, 100) <= percent_of_jobs)
			trial->loads[i] = kind < 0.2 ? 0 : kind < 0.5 ? partial : 2;
	}
	set_demand(trial, 0);
}

/* From a tenth of the way above the floor to a little more than the node wants. */
static void step_cap(struct trial *trial)
{
	double floor_watts = sim_node_floor_watts(&trial->nodes[0]);
	double range_watts = sim_node_free_watts(&trial->nodes[0]) - floor_watts;

	trial->cap_watts = floor_watts + range_watts * random_real(&trial->script, 0.1, 1.1);
}

static void run_interval(struct trial *trial)
{
	sim_ballast_steer(&trial->ballast, &trial->nodes[BALLAST], trial->cap_watts);
	sim_uniform_steer(&trial->nodes[UNIFORM], trial->cap_watts);
	set_demand(trial, LOAD_JITTER);
	sim_admission_steer(&trial->nodes[ADMISSION], trial->cap_watts, trial->running);
	for (size_t c = 0; c < CONTENDERS; c++)
		sim_node_run_interval(&trial->nodes[c]);
}

/* Work done by breaking the cap earns nothing. */
static void score_work(struct trial *trial, const double *oracle_work)
{
	for (size_t r = 0; r < ARRAY_SIZE(ratios); r++) {
		trial->oracle_work[r] += oracle_work[r];
		for (size_t c = 0; c < CONTENDERS; c++)
			trial->scores[c].work[r] +=
				MIN(sim_weighted_work(&trial->nodes[c], ratios[r]), oracle_work[r]);
	}
}

static void score_watts(struct score *score, const double *over, size_t first, size_t count)
{
	for (size_t i = first; i < count; i++)
		score->settled &= over[i] <= 1.02;
	for (size_t i = STEADY_AFTER; i + MEAN_INTERVALS <= count; i++) {
		double sum = 0;

		for (size_t j = i; j < i + MEAN_INTERVALS; j++)
			sum += over[j];
		score->worst_mean = MAX(score->worst_mean, sum / MEAN_INTERVALS);
	}
}

/* Holds the load and the cap for a while. Stretches with a cap out of reach are not judged. */
static void hold(struct trial *trial, size_t intervals)
{
	const struct sim_node *node = &trial->nodes[BALLAST];
	bool judged = trial->cap_watts >= sim_node_floor_watts(node);
	double over[CONTENDERS][PHASE_INTERVALS], oracle_work[ARRAY_SIZE(ratios)];

	for (size_t r = 0; judged && r < ARRAY_SIZE(ratios); r++)
		oracle_work[r] = sim_oracle_work(node, trial->cap_watts, ratios[r]);
	for (size_t i = 0; i < intervals; i++) {
		run_interval(trial);
		for (size_t c = 0; judged && c < CONTENDERS; c++)
			over[c][i] = trial->nodes[c].watts / trial->cap_watts;
		if (judged)
			score_work(trial, oracle_work);
	}
	for (size_t c = 0; judged && c < CONTENDERS; c++)
		score_watts(&trial->scores[c], over[c], node->meter_lag + SETTLE_READINGS - 1,
			    intervals);
}

static void run_bursts(struct trial *trial)
{
	size_t job = random_between(&trial->script, 0, (int64_t)trial->nodes[0].job_count - 1);

	for (int edge = 0; edge < 4; edge++) {
		trial->loads[job] = trial->loads[job] > 0 ? 0 : 2;
		set_demand(trial, 0);
		hold(trial, random_between(&trial->script, 1, BURST_INTERVALS));
	}
}

static void run_trial(struct trial *trial, uint64_t seed, bool governed)
{
	*trial = (struct trial){ .script = { ~seed } };
	for (size_t c = 0; c < CONTENDERS; c++) {
		sim_node_draw(&trial->nodes[c], seed);
		trial->nodes[c].noise_is_normal = getenv("BALLAST_SIM_NORMAL_NOISE");
		trial->nodes[c].packs_load = trial->nodes[c].has_governor = governed;
		trial->nodes[c].stray_odds = governed ? STRAY_ODDS : 0;
		trial->scores[c].settled = true;
	}
	step_load(trial, 100);
	for (size_t c = 0; c < CONTENDERS; c++)
		sim_node_run_interval(&trial->nodes[c]);
	hold(trial, WARM_UP_INTERVALS);
	for (int phase = 0; phase < PHASES; phase++) {
		if (phase % 2 == 0)
			step_cap(trial);
		else
			step_load(trial, 50);
		hold(trial, PHASE_INTERVALS);
		if (phase == PHASES / 2)
			run_bursts(trial);
	}
	power_controller_free(&trial->ballast.controller);
}

static double share_of_oracle(const struct trial *trial, enum contender contender, size_t ratio)
{
	double best = trial->oracle_work[ratio];

	return best > 0 ? trial->scores[contender].work[ratio] / best : 1;
}

static void summarise(struct summary *summary, const struct trial *trial, enum contender contender)
{
	const struct score *score = &trial->scores[contender];
	double work = share_of_oracle(trial, contender, 0);

	summary->least_work = summary->runs++ ? MIN(summary->least_work, work) : work;
	summary->near_oracle += work >= 0.95;
	summary->settled += score->settled;
	summary->steady += score->worst_mean <= 1.01;
	summary->worst_mean = MAX(summary->worst_mean, score->worst_mean);
	for (size_t r = 0; r < ARRAY_SIZE(ratios); r++)
		summary->work[r] += share_of_oracle(trial, contender, r);
}

static void print_summaries(const struct summary *summaries)
{
	static const char *const names[] = { "ballast", "uniform frequency", "admission alone" };

	printf("%-18s %8s %8s %11s %8s %8s %8s %9s %10s\n", "", "settled", "steady", "worst mean",
	       "work x4", "work x2", "work x10", "runs>=95%", "worst run");
	for (size_t c = 0; c < CONTENDERS; c++) {
		const struct summary *summary = &summaries[c];
		double each = 100 / (double)summary->runs;

		printf("%-18s %7.1f%% %7.1f%% %+10.2f%% %7.1f%% %7.1f%% %7.1f%% %8.1f%% %9.1f%%\n",
		       names[c], each * (double)summary->settled, each * (double)summary->steady,
		       100 * (summary->worst_mean - 1), each * summary->work[0],
		       each * summary->work[1], each * summary->work[2],
		       each * (double)summary->near_oracle, 100 * summary->least_work);
	}
}

static int run_all(void **state, bool governed)
{
	struct summary *summaries = xcalloc(CONTENDERS, sizeof(*summaries));
	AUTO_FREE struct trial *trial = xcalloc(1, sizeof(*trial));
	uint64_t nodes = strtoull(getenv("BALLAST_SIM_NODES") ?: "0", NULL, 10) ?: NODES;

	for (uint64_t seed = 1; seed <= nodes; seed++) {
		run_trial(trial, seed, governed);
		for (size_t c = 0; c < CONTENDERS; c++)
			summarise(&summaries[c], trial, c);
	}
	print_summaries(summaries);
	*state = summaries;
	return 0;
}

static int run_at_ceilings(void **state)
{
	return run_all(state, false);
}

static int run_under_a_governor(void **state)
{
	return run_all(state, true);
}

static int free_all(void **state)
{
	free(*state);
	return 0;
}

static void steps_settle_within_three_readings(void **state)
{
	const struct summary *ballast = *state;

	assert_true(100 * ballast->settled >= 95 * ballast->runs);
}

static void the_steady_mean_is_never_a_percent_over(void **state)
{
	const struct summary *ballast = *state;

	assert_int_equal(ballast->steady, ballast->runs);
}

static void work_is_near_the_oracles_and_above_the_baselines(void **state)
{
	const struct summary *summaries = *state;

	assert_true(summaries[BALLAST].work[0] >= 0.95 * (double)summaries[BALLAST].runs);
	assert_true(summaries[BALLAST].work[0] > summaries[UNIFORM].work[0]);
	assert_true(summaries[BALLAST].work[0] > summaries[ADMISSION].work[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(steps_settle_within_three_readings),
		cmocka_unit_test(the_steady_mean_is_never_a_percent_over),
		cmocka_unit_test(work_is_near_the_oracles_and_above_the_baselines),
	};

	return cmocka_run_group_tests(tests, run_at_ceilings, free_all) +
		cmocka_run_group_tests(tests, run_under_a_governor, free_all);
}
