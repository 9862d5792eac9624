// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Hostlists, layouts, the five figures and admission. */
#include "config/layout.h"
#include "policy/power/admission.h"
#include "support/testing.h"

#define PLAIN_NODE "Type=Node IdleWatts=100 MaxWatts=300 DownWatts=20 PowerSaveWatts=10"
#define TABLED_NODE "Type=Node DownWatts=3 PowerSaveWatts=5 "

/* a0 and a1 draw 20 to 100 W on four cores; b draws 20 to 80 W on two. */
static const char mixed_layout[] =
	"Root=top\n"
	"Entity=top Type=Center MaxSumWatts=1 Enclosed=a[0-1],b\n"
	"Entity=a[0-1] " TABLED_NODE "IdleWatts=0 MaxWatts=0 CoresCount=99 LastCore=1 \\\n"
	"  Cpufreq1=1000000 Cpufreq2=2000000 Cpufreq3=3000000 Enclosed=ac[0-7]\n"
	"Entity=a1 CurrentPower=50\n"
	"Entity=b " TABLED_NODE "Cpufreq1=1500000 Cpufreq2=2500000 Enclosed=bc[0-1]\n"
	"Entity=ac[0-7] Type=Core IdleCoreWatts=5 MaxCoreWatts=25 \\\n"
	"  Cpufreq1Watts=8 Cpufreq2Watts=14 Cpufreq3Watts=24\n"
	"Entity=bc[0-1] Type=Core IdleCoreWatts=10 MaxCoreWatts=40 \\\n"
	"  Cpufreq1Watts=20 Cpufreq2Watts=35.5\n";

static int print_run(const struct name_run *run, void *context, struct error *error)
{
	for (uint64_t i = 0; i < run->count; i++)
		fprintf(context, "%s ", name_format(run->pattern, run->first + i).text);
	return 0;
}

static void hostlists_expand_as_slurms_do(void **state)
{
	static const char *const cases[][2] = {
		{ "login", "login " },
		{ "n[01-03,20],gpu3", "n01 n02 n03 n20 gpu3 " },
		{ "n[8-11]", "n8 n9 n10 n11 " },
		{ "n[098-100]", "n098 n099 n100 " },
		{ "r[1-2]n[0,5]x", "r1n0x r1n5x r2n0x r2n5x " },
		{ "n1[8-10]", "n18 n19 n110 " },
		{ "n[1-2]0,[1-2][3-4]", "n10 n20 13 14 23 24 " },
		{ "n12345678901234567890[8-9]", "n123456789012345678908 n123456789012345678909 " },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char names[256] = "";
		FILE *out = fmemopen(names, sizeof(names), "w");
		struct error error;

		assert_int_equal(hostlist_walk(cases[i][0], print_run, out, &error), 0);
		fclose(out);
		assert_string_equal(names, cases[i][1]);
	}
}

static void bad_hostlists_are_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "", "empty" },
		{ "a,,b", "empty" },
		{ "n[1-3", "write one like" },
		{ "n[]", "write one like" },
		{ "n[1-[2]]", "write one like" },
		{ "n[a-c]", "write one like" },
		{ "n1]", "has no \"[\"" },
		{ "n[3-1]", "backward" },
		{ "a b", "commas" },
		{ "n[0-99999999999]", "too many names" },
		{ "n[0-99999999999999999999]", "up to 18 digits" },
		{ "a[0-65535]b[0-65535]c[0-65535]d[0-65535]", "too many names" },
		{ "n[0-9999999]x1", "too many names" },
	};
	AUTO_FREE char *long_name = xasprintf("%0255d[1-2]", 1);
	struct error error;
	uint64_t count;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(hostlist_count(cases[i][0], &count, &error), -EINVAL);
		assert_contains(error.text, cases[i][1]);
	}
	assert_int_equal(hostlist_count(long_name, &count, &error), -EINVAL);
	assert_contains(error.text, "longer than 255");
}

static struct layout *load_file(const char *path)
{
	struct layout *layout = NULL;
	struct error error;

	if (layout_load(path, &layout, &error) < 0)
		fail_msg("%s", error.text);
	return layout;
}

static struct layout *load(const char *text)
{
	put_file("layout", "%s", text);
	return load_file("layout");
}

static void set_state(struct power_node *node, void *context)
{
	node->state = *(enum node_state *)context;
}

static void mark(struct layout *layout, const char *hostlist, enum node_state state)
{
	struct error error;

	assert_int_equal(layout_walk_nodes(layout, hostlist, set_state, &state, &error), 0);
}

static void select_node(struct power_node *node, void *context)
{
	node->selected = true;
}

static void assert_figures(const struct layout *layout, int64_t min, int64_t max,
			   int64_t adjusted_max, int64_t current)
{
	struct power_figures figures = power_model_figures(&layout->model);

	assert_int_equal(figures.min_mw, min * MW_PER_WATT);
	assert_int_equal(figures.max_mw, max * MW_PER_WATT);
	assert_int_equal(figures.adjusted_max_mw, adjusted_max * MW_PER_WATT);
	assert_int_equal(figures.current_mw, current * MW_PER_WATT);
}

struct job {
	const char *nodes;
	double cap, reserved, cpus;
	const char *frequency;
	enum power_strategy strategy;
};

/* The answer in a line: "576 W at 2000 of 2000 MHz", "30030 W power_not_available". */
static void assert_answer(struct layout *layout, struct job job, const char *expected)
{
	struct frequency_request frequency;
	struct power_request request = { watts_to_mw(job.cap), watts_to_mw(job.reserved), job.cpus,
					 job.frequency ? &frequency : NULL, job.strategy };
	struct power_admission answer;
	AUTO_FREE char *speed = NULL, *line = NULL;
	struct error error;
	size_t node;

	for (size_t i = 0; i < layout->model.node_count; i++)
		layout->model.nodes[i].selected = false;
	assert_int_equal(layout_walk_nodes(layout, job.nodes, select_node, NULL, &error), 0);
	assert_int_equal(frequency_request_parse(job.frequency ?: "low", &frequency, &error), 0);
	if (power_admit(&layout->model, &request, &answer, &node, &error) < 0) {
		line = xasprintf("%s: %s", layout_name(layout, &layout->nodes[node]).text,
				 error.text);
		assert_contains(line, expected);
		return;
	}
	speed = xasprintf(" at %" PRIu64 " of %" PRIu64 " MHz", answer.khz / 1000,
			  answer.uniform_khz / 1000);
	line = xasprintf("%g W%s%s%s", mw_to_watts(answer.projected_mw),
			 answer.khz == NO_VALUE ? "" : speed, answer.admit ? "" : " ",
			 answer.reason ?: "");
	assert_string_equal(line, expected);
}

static void each_state_counts_its_own_watts(void **state)
{
	AUTO_LAYOUT struct layout *layout = load("Entity=n[1-4] CurrentPower=150 " PLAIN_NODE);

	assert_false(layout->model.has_frequencies);
	assert_figures(layout, 40, 1200, 1200, 400);
	mark(layout, "n2", NODE_BUSY);
	mark(layout, "n3", NODE_DOWN);
	mark(layout, "n4", NODE_SLEEPING);
	assert_figures(layout, 40, 1200, 630, 430);
}

static void a_default_layout_admits_whole_nodes(void **state)
{
	AUTO_LAYOUT struct layout *layout = load("Entity=n[1-4] " PLAIN_NODE);

	assert_answer(layout, (struct job){ "n[1-2]", .cap = 800, .cpus = 1 }, "800 W");
	assert_answer(layout, (struct job){ "n[1-2]", .cap = 799 }, "800 W power_not_available");
	assert_answer(layout, (struct job){ "n[1-2]", .cap = 800, .reserved = 1 },
		      "800 W power_reserved");
	assert_answer(layout, (struct job){ "n[1-4]", .reserved = 5000 }, "1200 W");
	assert_answer(layout, (struct job){ "n1", .cap = 600, .frequency = "low" }, "600 W");
	mark(layout, "n3", NODE_DOWN);
	assert_answer(layout, (struct job){ .nodes = "n[1-4]" }, "n3: it is down");
}

static void nodes_take_their_watts_from_their_cores(void **state)
{
	AUTO_LAYOUT struct layout *layout = load(mixed_layout);

	assert_true(layout->model.has_frequencies);
	assert_int_equal(layout->model.nodes[0].cores, 4);
	assert_string_equal(layout_name(layout, &layout->centers[layout->nodes[2].center]).text,
			    "top");
	assert_figures(layout, 9, 280, 280, 60);
	/* a1's power is known; a0's is not, and must not count as 0. */
	mark(layout, "a[0-1]", NODE_BUSY);
	assert_figures(layout, 9, 280, 280, 170);
	assert_near(power_node_core_watts(&layout->model.nodes[0], 2500000), 14, 1e-6);
}

static void a_projection_adds_cores_to_the_base(void **state)
{
	AUTO_LAYOUT struct layout *layout = load(mixed_layout);

	assert_answer(layout, (struct job){ "a1", .cpus = 1 }, "80 W");
	assert_answer(layout, (struct job){ .nodes = "a1,b" }, "200 W");
	assert_answer(layout, (struct job){ "b", .cpus = 3 }, "b: it has 2 cores");
	mark(layout, "a1", NODE_BUSY);
	assert_answer(layout, (struct job){ "a1", .cpus = 2 }, "130 W");
	assert_answer(layout, (struct job){ "a1", .cpus = 4 }, "140 W");
	mark(layout, "a1", NODE_SLEEPING);
	assert_answer(layout, (struct job){ "a1", .cpus = 1 }, "80 W");
}

static void strategies_choose_inside_the_range(void **state)
{
	AUTO_LAYOUT struct layout *layout = load(mixed_layout);
	struct job job = { "a1", .cap = 190, .frequency = "low-high" };

	/* All loaded at 2 GHz, which b rounds up: 56 + 56 + 71 W. */
	assert_answer(layout, job, "96 W at 2000 of 2000 MHz");
	job.strategy = STRATEGY_GREEDY;
	assert_answer(layout, job, "136 W at 3000 of 2000 MHz");
	job.cap = 95;
	assert_answer(layout, job, "72 W at 1000 of 1000 MHz");
	job.frequency = "medium-high";
	assert_answer(layout, job, "96 W at 2000 of 2000 MHz power_not_available");
	job = (struct job){ "a1", .cap = 190, .reserved = 120, .frequency = "low-high" };
	assert_answer(layout, job, "72 W at 1000 of 1000 MHz power_reserved");
	job = (struct job){ "a1", .frequency = "2.5GHz-medium" };
	assert_answer(layout, job, "a1: ");
}

static void busy_nodes_lower_the_uniform_frequency(void **state)
{
	AUTO_LAYOUT struct layout *layout = load(mixed_layout);

	mark(layout, "a0", NODE_BUSY);
	assert_answer(layout, (struct job){ "a1", .cap = 190, .frequency = "low-high" },
		      "152 W at 1000 of 1000 MHz");
}

static void each_selected_node_uses_its_own_table(void **state)
{
	AUTO_LAYOUT struct layout *layout = load(mixed_layout);
	struct job job = { "a0,b", .cap = 120, .frequency = "low-high", STRATEGY_GREEDY };

	assert_answer(layout, job, "116 W at 1500 of 1000 MHz");
	job = (struct job){ "a0,b", .frequency = "low" };
	assert_answer(layout, job, "92 W at 1500 of 1500 MHz");
}

static void one_name_may_be_written_in_many_ways(void **state)
{
	AUTO_LAYOUT struct layout *layout = load("\xef\xbb\xbf"
						 "entity=n1[0-2],n[8-9],n08 " PLAIN_NODE "\r\n"
						 "ENTITY=n[9-10] maxwatts=400\r\n");
	struct error error;

	assert_figures(layout, 60, 2000, 2000, 600);
	mark(layout, "n[08],n[1]1", NODE_DOWN);
	assert_figures(layout, 60, 2000, 1440, 440);
	assert_int_equal(layout_walk_nodes(layout, "n[08-09]", select_node, NULL, &error), -EINVAL);
	assert_contains(error.text, "unknown entity n09");
}

static void large_layouts_sum_in_64_bits(void **state)
{
	AUTO_LAYOUT struct layout *layout =
		load("Entity=n[1-100000] " TABLED_NODE "Enclosed=c[1-6400000]\n"
		     "Entity=c[1-6400000] Type=Core IdleCoreWatts=1 MaxCoreWatts=1000\n");

	assert_figures(layout, 300000, 6400000000, 6400000000, 6400000);
}

static void faults_are_named_with_their_line(void **state)
{
	static const char *const cases[][2] = {
		{ "", "layout has no entity of Type=Node" },
		{ "\nEntity=n Type=Node IdleWatts=1 DownWatts=1 PowerSaveWatts=1",
		  "layout:2: n has no MaxWatts" },
		{ "Entity=n Type=Node IdleWatts=1 MaxWatts=1", "layout:1: n has no DownWatts" },
		{ "Entity=n " PLAIN_NODE " \\\nMaxWatts=", "layout:2: MaxWatts has no value" },
		{ "Entity=n " PLAIN_NODE " MaxWatts=-1", "layout:1: MaxWatts: -1 is not between" },
		{ "Entity=n " PLAIN_NODE " MaxWatts=99", "layout:1: n has IdleWatts above" },
		{ "Entity=n IdleWats=1", "layout:1: unknown key IdleWats; did you mean IdleWatts" },
		{ "Entity=n Type=Rack", "layout:1: Type=Rack is not" },
		{ "Entity=n IdleWatts=1", "layout:1: n has no Type" },
		{ "Entity=n Type=Core IdleWatts=1", "n is a Core, and IdleWatts is for a Node" },
		{ "Entity=n " PLAIN_NODE "\nEntity=n Type=Core", "layout:2: n is a Core here" },
		{ "Entity=n " PLAIN_NODE "\nMaxWatts=3", "layout:2: this line has no Entity=" },
		{ "Root=top\nEntity=n " PLAIN_NODE, "layout:1: unknown entity top" },
		{ "Entity=n[1-2] " PLAIN_NODE "\nEntity=top Type=Center Enclosed=n[1-3]",
		  "layout:2: unknown entity n3" },
		{ "Entity=a Type=Center Enclosed=b\nEntity=b Type=Center Enclosed=a",
		  "layout:2: a ends up enclosing itself: a cycle" },
		{ "Entity=a Type=Center Enclosed=a", "layout:1: a ends up enclosing itself" },
		{ "Entity=n " PLAIN_NODE " Enclosed=n", "layout:1: n is a Node, which a Node" },
		{ "Entity=n " PLAIN_NODE "\nEntity=a,b Type=Center Enclosed=n,n",
		  "layout:2: n is enclosed twice" },
		{ "Entity=n[100-399] " PLAIN_NODE
		  "\nEntity=a Type=Center Enclosed=n[230-399],n[110-231]",
		  "layout:2: n230 is enclosed twice" },
		{ "Entity=n " PLAIN_NODE "\nEntity=a,b Type=Center Enclosed=n",
		  "layout:2: 1 enclosed entities cannot be shared equally among 2" },
		{ "\n\nEntity=n[0-99999999999] " PLAIN_NODE, "layout:3: hostlist" },
		{ "Entity=n[1000000-9999999] " PLAIN_NODE, "layout:1: n1000000 starts too many" },
		{ "Entity=n " TABLED_NODE "Cpufreq1=1 NumFreqChoices=2", "n has no Cpufreq2" },
		{ "Entity=n " TABLED_NODE "Cpufreq1=2 Cpufreq2=1", "list the slowest first" },
		{ "Entity=n " TABLED_NODE "Cpufreq0=1", "numbered from 1" },
		{ "Entity=n " TABLED_NODE "Cpufreq1=1", "n has frequencies, but encloses no" },
		{ "Entity=n " TABLED_NODE "Cpufreq1=1 Enclosed=c\n"
		  "Entity=c Type=Core IdleCoreWatts=1 MaxCoreWatts=2",
		  "layout:1: c (layout:2) has no Cpufreq1Watts" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct layout *layout = NULL;
		struct error error;

		put_file("layout", "%s\n", cases[i][0]);
		assert_int_equal(layout_load("layout", &layout, &error), -EINVAL);
		assert_contains(error.text, cases[i][1]);
	}
}

static void slurms_own_examples_give_the_known_answers(void **state)
{
	AUTO_FREE char *plain_path = outside_case("slurm/power.conf");
	AUTO_FREE char *tabled_path = outside_case("slurm/power_cpufreq.conf");
	AUTO_LAYOUT struct layout *plain = NULL, *tabled = NULL;
	struct job job = { "virtual2", .cap = 1000, .frequency = "low-high" };

	if (!plain_path) {
		skip();
		return;
	}
	plain = load_file(plain_path);
	assert_figures(plain, 2400, 61600, 61600, 20600);
	assert_answer(plain, (struct job){ "nodes[0-44]", .cap = 30000 }, "29825 W");
	assert_answer(plain, (struct job){ "nodes[0-45]", .cap = 30000 },
		      "30030 W power_not_available");
	tabled = load_file(tabled_path);
	assert_figures(tabled, 8, 1280, 1280, 448);
	assert_answer(tabled, job, "576 W at 2000 of 2000 MHz");
	job.strategy = STRATEGY_GREEDY;
	assert_answer(tabled, job, "640 W at 2600 of 2000 MHz");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hostlists_expand_as_slurms_do),
		cmocka_unit_test(bad_hostlists_are_refused),
		scratch_test(each_state_counts_its_own_watts),
		scratch_test(a_default_layout_admits_whole_nodes),
		scratch_test(nodes_take_their_watts_from_their_cores),
		scratch_test(a_projection_adds_cores_to_the_base),
		scratch_test(strategies_choose_inside_the_range),
		scratch_test(busy_nodes_lower_the_uniform_frequency),
		scratch_test(each_selected_node_uses_its_own_table),
		scratch_test(one_name_may_be_written_in_many_ways),
		scratch_test(large_layouts_sum_in_64_bits),
		scratch_test(faults_are_named_with_their_line),
		cmocka_unit_test(slurms_own_examples_give_the_known_answers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
