// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/accounts.h"

#include "base/file.h"
#include "config/spelling.h"

#define ACCOUNT_FILE_LIMIT_BYTES (256 * KIB)

/* Among the local accounts only: a directory server's list can be endless, or forbidden. */
static void suggest_account(const char *name, bool is_group, struct error *error)
{
	struct spelling spelling = { .given = name };
	AUTO_FREE char *text = NULL;

	file_read(is_group ? "/etc/group" : "/etc/passwd", ACCOUNT_FILE_LIMIT_BYTES, &text, NULL);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *known = strsep(&line, ":");

		if (line && !streq(known, name))
			spelling_consider(&spelling, known);
	}
	error_suggest(error, spelling_likely(&spelling));
}

void account_warn_unknown(struct diagnostics *diagnostics, const char *place, const char *name,
			  bool is_group, const char *consequence)
{
	struct error error;

	error_format(&error, "there is no %s \"%.64s\" on this machine, so %s",
		     is_group ? "group" : "user", name, consequence);
	if (diagnostics->warnings < DIAGNOSTICS_LIMIT)
		suggest_account(name, is_group, &error);
	diagnose_warning(diagnostics, place, "%s", error.text);
}
