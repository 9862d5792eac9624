// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/scenario.h"

#include <fnmatch.h>

#define LINES_SHOWN_AT_FAILURE 30

struct scenario {
	const char *name;
	void (*play)(void);
};

static struct scenario *scenarios;
static size_t scenario_count;
static void (*after_each)(const char *name);
static bool played_through;

void scenario_add(const char *name, void (*play)(void))
{
	ARRAY_APPEND(scenarios, scenario_count, (struct scenario){ name, play });
}

static void play(void **state)
{
	const struct scenario *scenario = *state;

	played_through = false;
	scenario->play();
	if (blocking_call())
		fail_msg("the event loop was held up by %s", blocking_call());
	played_through = true;
	if (after_each)
		after_each(scenario->name);
}

static int clear_up(void **state)
{
	bool shows_all = getenv("BALLAST_TRACE");
	AUTO_FREE char *trace = trace_text(shows_all ? SIZE_MAX : LINES_SHOWN_AT_FAILURE);

	if (shows_all || !played_through)
		fputs(trace, stderr);
	sim_remove();
	return 0;
}

int scenarios_run(int argc, char **argv, void (*then)(const char *name))
{
	AUTO_FREE struct CMUnitTest *tests = NULL;
	size_t count = 0;

	after_each = then;
	for (size_t i = 0; i < scenario_count; i++)
		if (argc < 2 || fnmatch(argv[1], scenarios[i].name, 0) == 0)
			ARRAY_APPEND(tests, count,
				     (struct CMUnitTest){ scenarios[i].name, play, NULL, clear_up,
							  &scenarios[i] });
	if (count == 0) {
		fprintf(stderr, "no scenario matches\n");
		return EXIT_FAILURE;
	}
	return _cmocka_run_group_tests(program_invocation_short_name, tests, count, NULL, NULL) > 0;
}
