// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/units.h"
#include "command/command.h"
#include "policy/frequency_request.h"
#include "policy/frequency_table.h"
#include "policy/governor.h"

static int parse_load(const char *text, uint64_t *ret, struct error *error)
{
	return parse_integer(text, 0, 100, (int64_t *)ret, error);
}

/* Returns the length of the comma-separated list, or 0 after saying what is wrong. */
static size_t option_list(const struct arguments *arguments, const char *name,
			  int (*parse)(const char *, uint64_t *, struct error *), uint64_t **ret)
{
	AUTO_FREE char *copy = xstrdup(option_text(arguments, name) ?: "");
	char *rest = NULL;
	size_t count = 0;

	for (char *item = strtok_r(copy, ", \t\r\n", &rest); item;
	     item = strtok_r(NULL, ", \t\r\n", &rest)) {
		struct error error;
		uint64_t value;

		if (parse(item, &value, &error) < 0) {
			usage_error(arguments, "--%s: %s", name, error.text);
			return 0;
		}
		ARRAY_APPEND(*ret, count, value);
	}
	if (count == 0)
		usage_error(arguments, "give --%s, with its values separated by commas", name);
	return count;
}

static void print_thresholds(struct governor_thresholds thresholds, const uint64_t *table,
			     size_t count)
{
	printf("Fastest at once when the load rises by more than %d points.\n", thresholds.jump);
	printf("One step faster above %d%%.\n", thresholds.up);
	for (size_t i = count - 1; i > 0; i--)
		printf("From %s to %s below %d%%.\n", format_khz(table[i]).text,
		       format_khz(table[i - 1]).text, governor_demotion(thresholds, table, i));
	printf("\nLOAD  FREQUENCY\n");
}

static int plan_freq(const struct arguments *arguments)
{
	AUTO_FREE uint64_t *table = NULL;
	AUTO_FREE uint64_t *loads = NULL;
	size_t count = option_list(arguments, "table", frequency_parse_khz, &table);
	size_t load_count = count ? option_list(arguments, "loads", parse_load, &loads) : 0;
	bool as_json = option_given(arguments, "json");
	AUTO_JSON json_t *plan = json_pack("{s[]}", "khz");
	int64_t performance = DEFAULT_PERFORMANCE;
	struct governor_thresholds thresholds;
	struct governor_state state;

	if (load_count == 0 || !option_integer(arguments, "performance", 1, 100, &performance))
		return EXIT_USAGE;
	count = frequency_table_sort(table, count);
	thresholds = governor_thresholds(performance, NO_VALUE, NO_VALUE);
	state = governor_start(count);
	if (!as_json)
		print_thresholds(thresholds, table, count);
	for (size_t i = 0; i < load_count; i++) {
		state = governor_step(state, thresholds, table, count, (int)loads[i]);
		json_array_append_new(json_object_get(plan, "khz"),
				      json_integer((json_int_t)table[state.index]));
		if (!as_json)
			printf("%3" PRIu64 "%%  %s\n", loads[i],
			       format_khz(table[state.index]).text);
	}
	json_put_int(plan, "up", thresholds.up);
	json_put_int(plan, "jump", thresholds.jump);
	if (as_json)
		print_json(plan);
	return EXIT_SUCCESS;
}

const struct command plan_freq_command = {
	.name = "plan freq",
	.summary = "Show the frequency that the load governor would choose after each load",
	.example = "ballast plan freq --table 1.2GHz,2GHz,2.6GHz --loads 50,40,40,85,85,10,95",
	.options = {
		{ "table", "KHZ,...", "the CPU's frequencies, in any order" },
		{ "loads", "PCT,...", "the load in each interval, from 0 to 100" },
		{ "performance", "P", "from 1, to save power, to 100, for speed (default 50)" },
		OPTION_JSON,
	},
	.run = plan_freq,
};
