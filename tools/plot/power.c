// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The real controller on one simulated node, as SVG on standard output. */
#include "sim/power_node.h"

#define INTERVALS 120
#define JOBS 3
#define LEFT 64
#define WIDTH 660
#define INK "#333"

enum series {
	WATTS,
	CAP,
	GHZ, /* one for each job */
	CPUS = GHZ + JOBS,
	SERIES = CPUS + JOBS
};

struct panel {
	const char *title;
	double top, height;
	double low, high, tick;
};

/* What changes, and when. A cap of 0 is none. */
static const struct scene {
	int start;
	double cap_watts;
	bool urgent_job_runs;
	const char *caption;
} scenes[] = {
	{ 0, 0, false, "no cap" },
	{ 12, 450, false, "cap 450" },
	{ 36, 450, true, "priority 2 arrives" },
	{ 62, 300, true, "cap 300" },
	{ 84, 300, false, "priority 2 ends" },
	{ 106, 0, false, "cap off" },
};

static const char *const colours[JOBS] = { "#e69f00", "#009e73", "#0072b2" };

static void build_node(struct sim_node *node)
{
	*node = (struct sim_node){
		.random = { 1 },
		.step_count = 19,
		.rest_watts = 140,
		.cpus_per_policy = 1,
		.pools = { { .policy_count = 16 }, { .policy_count = 16 }, { .policy_count = 16 } },
		.pool_count = JOBS,
		.jobs = { { 0, 0, 16, 1.1, 16 }, { 1, 1, 16, 0.9, 16 }, { 2, 2, 16, 1, 0 } },
		.job_count = JOBS,
		.meter_noise = 0.02,
		.meter_lag = 1,
	};
	for (size_t i = 0; i < node->step_count; i++) {
		node->table_khz[i] = 1200000 + 100000 * i;
		node->busy_watts[i] = 1.5 + 10.5 * pow((double)node->table_khz[i] / 3e6, 2.6);
	}
	sim_node_prepare(node, 0);
	sim_node_run_interval(node);
}

static void simulate(double values[SERIES][INTERVALS])
{
	AUTO_FREE struct sim_node *node = xcalloc(1, sizeof(*node));
	struct sim_ballast ballast = { 0 };
	const struct scene *scene = scenes;

	build_node(node);
	for (int now = 0; now < INTERVALS; now++) {
		if (scene + 1 < scenes + ARRAY_SIZE(scenes) && scene[1].start == now)
			scene++;
		sim_ballast_steer(&ballast, node, scene->cap_watts);
		node->jobs[JOBS - 1].demand_cpus = scene->urgent_job_runs ? 16 : 0;
		sim_node_run_interval(node);
		values[WATTS][now] = node->watts;
		values[CAP][now] = scene->cap_watts > 0 ? scene->cap_watts : NAN;
		for (size_t job = 0; job < JOBS; job++) {
			double cpus = node->seen_jobs[job].busy_cpus;

			values[GHZ + job][now] = cpus > 0 ? 3 * node->job_work[job] / cpus : NAN;
			values[CPUS + job][now] = cpus > 0 ? cpus : NAN;
		}
	}
	power_controller_free(&ballast.controller);
}

static double x_of(int interval)
{
	return LEFT + (double)interval * WIDTH / INTERVALS;
}

static double y_of(const struct panel *panel, double value)
{
	return panel->top + panel->height * (panel->high - value) / (panel->high - panel->low);
}

static void draw_text(double x, double y, const char *anchor, const char *colour, const char *text)
{
	printf("<text x='%.0f' y='%.0f' text-anchor='%s' fill='%s'>%s</text>\n", x, y, anchor,
	       colour, text);
}

static void draw_panel(const struct panel *panel)
{
	draw_text(8, panel->top - 12, "start", INK, panel->title);
	for (int i = 0; panel->low + i * panel->tick <= panel->high + 1e-9; i++) {
		double value = panel->low + i * panel->tick;
		AUTO_FREE char *label = xasprintf("%g", value);

		printf("<path d='M%d %.1fh%d' stroke='#e4e4e4'/>\n", LEFT, y_of(panel, value),
		       WIDTH);
		draw_text(LEFT - 8, y_of(panel, value) + 4, "end", INK, label);
	}
	for (size_t i = 1; i < ARRAY_SIZE(scenes); i++)
		printf("<path d='M%.1f %.0fv%.0f' stroke='#bbb' stroke-dasharray='2 3'/>\n",
		       x_of(scenes[i].start), panel->top, panel->height);
}

/* A step for each interval. `shift` keeps lines that coincide apart. */
static void draw_series(const struct panel *panel, const double *values, const char *colour,
			double shift)
{
	printf("<path fill='none' stroke-width='1.8' stroke='%s' d='", colour);
	for (int i = 0; i < INTERVALS; i++) {
		if (isnan(values[i]))
			continue;
		if (i == 0 || isnan(values[i - 1]))
			printf("M%.1f ", x_of(i));
		else
			putchar('V');
		printf("%.1fH%.1f", y_of(panel, values[i]) + shift, x_of(i + 1));
	}
	printf("'/>\n");
}

static void draw_jobs(const struct panel *panel, double (*values)[INTERVALS])
{
	draw_panel(panel);
	for (int job = 0; job < JOBS; job++) {
		AUTO_FREE char *label = xasprintf("priority %d", job);

		draw_series(panel, values[job], colours[job], 2 * (1 - job));
		draw_text(LEFT + WIDTH + 10, panel->top + 16 * (JOBS - job), "start", colours[job],
			  label);
	}
}

int main(void)
{
	static const struct panel watts = { "Watts", 48, 180, 100, 600, 100 };
	static const struct panel ghz = { "Mean GHz of each job's CPUs", 272, 100, 1.2, 3, 0.6 };
	static const struct panel cpus = { "CPUs that each job gets", 416, 64, 0, 16, 8 };
	double values[SERIES][INTERVALS];

	simulate(values);
	printf("<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 810 526' "
	       "font-family='sans-serif' font-size='12'>\n"
	       "<title>Watts, cap and frequencies of a simulated node</title>\n"
	       "<rect width='810' height='526' fill='white'/>\n");
	for (size_t i = 0; i < ARRAY_SIZE(scenes); i++)
		draw_text(x_of(scenes[i].start), 18, "start", INK, scenes[i].caption);
	draw_panel(&watts);
	draw_series(&watts, values[CAP], "#d55e00", 0);
	draw_series(&watts, values[WATTS], INK, 0);
	draw_text(LEFT + WIDTH + 10, watts.top + 16, "start", INK, "true draw");
	draw_text(LEFT + WIDTH + 10, watts.top + 32, "start", "#d55e00", "cap");
	draw_jobs(&ghz, &values[GHZ]);
	draw_jobs(&cpus, &values[CPUS]);
	for (int i = 0; i <= INTERVALS; i += 20) {
		AUTO_FREE char *label = xasprintf("%d", i);

		draw_text(x_of(i), 498, "middle", INK, label);
	}
	draw_text(x_of(INTERVALS / 2), 516, "middle", INK, "meter readings (simulated)");
	printf("</svg>\n");
	return EXIT_SUCCESS;
}
