// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The live cap on many seeded nodes, beside two baselines and an oracle. Everything is judged on
 * true watts, not the meter's. docs/internals/figures.md gives the method, and the variables read
 * here.
 */
#include "sim/power_rivals.h"

#define NODES 500
#define HARD_NODES 60 /* of each kind; every other one has a governor */
#define GPU_NODES 30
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
	double lawful_work;
};

/* One seed's history, which each contender goes through on its own copy of the node. */
struct trial {
	struct random script;
	struct sim_node nodes[CONTENDERS + 1]; /* the last has no cap */
	struct sim_ballast ballast;
	bool running[SIM_JOBS_LIMIT];
	double loads[SIM_JOBS_LIMIT]; /* of each job's size */
	double cap_watts;

	struct score scores[CONTENDERS];
	double oracle_work[ARRAY_SIZE(ratios)];
	double lawful_work;
};

struct summary {
	size_t runs, settled, steady;
	double worst_mean;
	double work[ARRAY_SIZE(ratios)]; /* sums of each run's share of the oracle's */
	double least_work;
	double lawful_work, least_lawful_work; /* the same, of the lawful oracle's */
};

/* A kind of node, and the least that ballast must reach on it, in percent. */
struct kind {
	const char *name;
	bool governed;
	enum sim_hardship hardships;
	double settled, work, least_work, lawful_work, least_lawful_work;
};

static const struct kind kinds[] = {
	{ "plain", false, 0, 98.8, 96.5, 75, 97.8, 85 },
	{ "under a governor", true, 0, 98, 96, 64, 97.8, 85 },
	{ "Intel's turbo", false, SIM_INTEL_TURBO, 95, 95, 80, 97, 80 },
	{ "AMD's boost", false, SIM_AMD_BOOST, 95, 95, 70, 97, 80 },
	{ "shared cores", false, SIM_SHARED_CORES, 95, 94, 70, 95, 80 },
	{ "a model 30% wrong", false, SIM_WRONG_MODEL, 95, 95, 70, 97, 85 },
	{ "a slow meter", false, SIM_SLOW_METER, 95, 95, 70, 97, 85 },
	{ "4 GPUs, a meter of the node", false, SIM_4_GPUS, 95, 97, 85, 97, 85 },
	{ "8 GPUs, a meter of the node", false, SIM_8_GPUS, 95, 97, 85, 97, 85 },
	{ "4 GPUs, a meter of the CPUs", false, SIM_4_GPUS | SIM_CPU_METER, 95, 97, 85, 97, 85 },
	{ "8 GPUs, a meter of the CPUs", false, SIM_8_GPUS | SIM_CPU_METER, 95, 97, 85, 97, 85 },
};

static void set_demand(struct trial *trial, double jitter)
{
	for (size_t i = 0; i < trial->nodes[0].job_count; i++) {
		double load = trial->loads[i] * (1 + random_real(&trial->script, -jitter, jitter));

		for (size_t c = 0; c <= CONTENDERS; c++)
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
	for (size_t c = 0; c <= CONTENDERS; c++)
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

/*
 * The oracle also gains by what a cap must not do: slowing an urgent job for many lesser ones, and
 * throttling or outrunning the governor on a node that is under its cap anyway. This one does not.
 */
static void score_lawful_work(struct trial *trial, double strict_work)
{
	const struct sim_node *uncapped = &trial->nodes[CONTENDERS];
	double best = uncapped->watts <= trial->cap_watts ? sim_weighted_work(uncapped, ratios[0]) :
							    strict_work;

	trial->lawful_work += best;
	for (size_t c = 0; c < CONTENDERS; c++)
		trial->scores[c].lawful_work +=
			MIN(sim_weighted_work(&trial->nodes[c], ratios[0]), best);
}

static void score_watts(struct score *score, const struct sim_node *node, const double *over,
			size_t count)
{
	size_t averaging = subtract_or_zero(node->meter_window, 1);

	for (size_t i = node->meter_lag + averaging + SETTLE_READINGS - 1; i < count; i++)
		score->settled &= over[i] <= 1.02;
	for (size_t i = STEADY_AFTER + averaging; i + MEAN_INTERVALS <= count; i++) {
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
	double strict_work = judged ? sim_strict_oracle_work(node, trial->cap_watts, ratios[0]) : 0;

	for (size_t r = 0; judged && r < ARRAY_SIZE(ratios); r++)
		oracle_work[r] = sim_oracle_work(node, trial->cap_watts, ratios[r]);
	for (size_t i = 0; i < intervals; i++) {
		run_interval(trial);
		if (!judged)
			continue;
		for (size_t c = 0; c < CONTENDERS; c++)
			over[c][i] = trial->nodes[c].watts / trial->cap_watts;
		score_work(trial, oracle_work);
		score_lawful_work(trial, strict_work);
	}
	for (size_t c = 0; judged && c < CONTENDERS; c++)
		score_watts(&trial->scores[c], node, over[c], intervals);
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

static void run_trial(struct trial *trial, uint64_t seed, const struct kind *kind)
{
	bool governed = kind->hardships ? seed % 2 : kind->governed;

	*trial = (struct trial){ .script = { ~seed } };
	for (size_t c = 0; c <= CONTENDERS; c++) {
		sim_node_draw(&trial->nodes[c], seed, kind->hardships);
		trial->nodes[c].noise_is_normal = getenv("BALLAST_SIM_NORMAL_NOISE");
		trial->nodes[c].packs_load = trial->nodes[c].has_governor = governed;
		trial->nodes[c].stray_odds = governed ? STRAY_ODDS : 0;
	}
	for (size_t c = 0; c < CONTENDERS; c++)
		trial->scores[c].settled = true;
	step_load(trial, 100);
	for (size_t c = 0; c <= CONTENDERS; c++)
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
	double lawful = trial->lawful_work > 0 ? score->lawful_work / trial->lawful_work : 1;

	summary->least_work = summary->runs ? MIN(summary->least_work, work) : work;
	summary->least_lawful_work =
		summary->runs ? MIN(summary->least_lawful_work, lawful) : lawful;
	summary->lawful_work += lawful;
	summary->runs++;
	summary->settled += score->settled;
	summary->steady += score->worst_mean <= 1.01;
	summary->worst_mean = MAX(summary->worst_mean, score->worst_mean);
	for (size_t r = 0; r < ARRAY_SIZE(ratios); r++)
		summary->work[r] += share_of_oracle(trial, contender, r);
}

static void print_summaries(const struct summary *summaries)
{
	static const char *const names[] = { "ballast", "uniform frequency", "admission alone" };

	printf("%-18s %8s %8s %11s %8s %8s %8s %10s %8s %10s\n", "", "settled", "steady",
	       "worst mean", "work x4", "work x2", "work x10", "worst run", "lawful", "worst run");
	for (size_t c = 0; c < CONTENDERS; c++) {
		const struct summary *summary = &summaries[c];
		double each = 100 / (double)summary->runs;

		printf("%-18s %7.1f%% %7.1f%% %+10.2f%% %7.1f%% %7.1f%% %7.1f%% %9.1f%% %7.1f%% "
		       "%9.1f%%\n",
		       names[c], each * (double)summary->settled, each * (double)summary->steady,
		       100 * (summary->worst_mean - 1), each * summary->work[0],
		       each * summary->work[1], each * summary->work[2], 100 * summary->least_work,
		       each * summary->lawful_work, 100 * summary->least_lawful_work);
	}
}

static uint64_t number_from(const char *variable, uint64_t fallback)
{
	return strtoull(getenv(variable) ?: "0", NULL, 10) ?: fallback;
}

#define assert_percent(share, least)                                                        \
	do {                                                                                \
		if (!(100 * (share) >= (least)))                                            \
			fail_msg("%s is %.2f%%, under %g%%", #share, 100 * (share), least); \
	} while (0)

static void the_cap_holds_and_wastes_little(void **state)
{
	const struct kind *kind = *state;
	struct summary summaries[CONTENDERS] = { 0 }, *ballast = &summaries[BALLAST];
	AUTO_FREE struct trial *trial = xcalloc(1, sizeof(*trial));
	uint64_t hard_nodes = kind->hardships & (SIM_4_GPUS | SIM_8_GPUS) ? GPU_NODES : HARD_NODES;
	uint64_t nodes = number_from("BALLAST_SIM_NODES", kind->hardships ? hard_nodes : NODES);
	uint64_t first = number_from("BALLAST_SIM_SEED", 1);
	double runs = (double)nodes;

	for (uint64_t seed = first; seed < first + nodes; seed++) {
		run_trial(trial, seed, kind);
		for (size_t c = 0; c < CONTENDERS; c++)
			summarise(&summaries[c], trial, c);
	}
	print_summaries(summaries);
	assert_percent((double)ballast->settled / runs, kind->settled);
	assert_int_equal(ballast->steady, nodes);
	assert_percent(ballast->work[0] / runs, kind->work);
	assert_percent(ballast->least_work, kind->least_work);
	assert_percent(ballast->lawful_work / runs, kind->lawful_work);
	assert_percent(ballast->least_lawful_work, kind->least_lawful_work);
	assert_true(ballast->work[0] > summaries[UNIFORM].work[0]);
	assert_true(ballast->work[0] > summaries[ADMISSION].work[0]);
}

int main(int argc, char **argv)
{
	struct CMUnitTest tests[ARRAY_SIZE(kinds)];

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		tests[i] = (struct CMUnitTest){ .name = kinds[i].name,
						.test_func = the_cap_holds_and_wastes_little,
						.initial_state = (void *)&kinds[i] };
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
