// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/check.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "config/review.h"

/* In a compiler's form, which editors can follow. */
static void print_diagnostic(const struct diagnostic *diagnostic)
{
	AUTO_FREE char *place = text_printable(diagnostic->place ?: program_invocation_short_name);
	AUTO_FREE char *text = text_printable(diagnostic->text);

	fprintf(stderr, "%s: %s%s\n", place, diagnostic->is_warning ? "warning: " : "", text);
}

int check_settings_file(const char *path)
{
	AUTO_REVIEW struct review review = { .purpose = REVIEW_ANY_NODE };
	AUTO_FREE char *name = text_printable(path ?: DEFAULT_CONFIG_PATH);
	AUTO_SETTINGS struct settings *settings = NULL;
	struct machine machine;
	struct error error;

	if (machine_read(&machine, &error) < 0) {
		log_error("%s", error.text);
		return EXIT_FAILURE;
	}
	settings = settings_review(path, &machine, &review);
	for (size_t i = 0; i < review.diagnostics.count; i++)
		print_diagnostic(&review.diagnostics.of[i]);
	if (!settings)
		return EXIT_USAGE;
	if (path || path_exists(DEFAULT_CONFIG_PATH))
		printf("%s has no mistakes.\n", name);
	else
		printf("There is no %s, so the defaults apply.\n", name);
	return EXIT_SUCCESS;
}
