// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Holds what the agent decides and emits in each scenario of recorded/ to what it did before. */

#include "agent/scenario.h"
#include "base/host.h"

#define RECORDINGS "tests/agent/recorded"
#define LINES_SHOWN 6

static void show_lines(char sign, const char *text)
{
	for (int i = 0; i < LINES_SHOWN && *text; i++) {
		int length = (int)strcspn(text, "\n");

		print_error("%c%.*s\n", sign, length, text);
		text += length + (text[length] == '\n');
	}
}

static void compare(const char *path, const char *recorded, const char *trace)
{
	size_t line_start = 0, line = 1;

	if (streq(recorded, trace))
		return;
	for (size_t i = 0; recorded[i] == trace[i]; i++) {
		line_start = trace[i] == '\n' ? i + 1 : line_start;
		line += trace[i] == '\n';
	}
	show_lines('-', recorded + line_start);
	show_lines('+', trace + line_start);
	fail_msg("%s:%zu differs; if that is meant, run make record and read git diff", path, line);
}

/* The recordings are real files, so these calls go past the seam. */
static void check_recording(const char *name)
{
	AUTO_FREE char *path = xasprintf(RECORDINGS "/%s.txt", name);
	AUTO_FREE char *trace = trace_text(SIZE_MAX), *recorded = NULL;

	if (getenv("BALLAST_RECORD"))
		assert_int_equal(linux_files.replace(path, trace, 0644, SURVIVES_CRASH), 0);
	if (linux_files.read(path, MIB, &recorded, NULL) < 0)
		fail_msg("there is no %s here; make record writes it", path);
	else
		compare(path, recorded, trace);
}

int main(int argc, char **argv)
{
	trace_events();
	return scenarios_run(argc, argv, check_recording);
}
