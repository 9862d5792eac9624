// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The journal: any file is read, and loses nothing when it is added to. Nothing is restored. */

#include "agent/node/node.h"
#include "apply/journal.h"
#include "base/file.h"
#include "fuzz/fuzz.h"

#define JOURNAL "journal"
#define OUR_DIR "/added\tby % the target"

static void check_untouched(const char *text, size_t size)
{
	AUTO_FREE char *contents = NULL;
	size_t now;

	check(file_read(JOURNAL, MIB, &contents, &now) == 0);
	check(now == size && memcmp(contents, text, size) == 0);
}

static size_t count_entries(void)
{
	struct error error;
	size_t count;

	check(journal_count(JOURNAL, NULL, &count, &error) == 0);
	return count;
}

void fuzz_one(char *text, size_t size)
{
	/* The last line of the input also serves as a name and a value, to try the escapes. */
	const char *value = strrchr(text, '\n') ?: text;
	struct journal *journal = NULL;
	struct error error;
	size_t count = 0;
	bool readable;

	write_bytes(JOURNAL, text, size);
	readable = accepted(&error, journal_count(JOURNAL, NULL, &count, &error));
	check_untouched(text, size);
	if (!accepted(&error, journal_open(JOURNAL, NULL, &journal, &error))) {
		check(!readable);
		check_untouched(text, size);
		return;
	}
	check(count_entries() == count);
	count += !journal_original(journal, OUR_DIR, value);
	journal_drop(journal, OUR_DIR, value);
	check(journal_remember_value(journal, OUR_DIR, value, value, &error) == 0);
	journal_close(journal);
	check(count_entries() == count);

	check(journal_open(JOURNAL, NULL, &journal, &error) == 0);
	check(streq(journal_original(journal, OUR_DIR, value) ?: "lost", value));
	journal_forget(journal, "");
	journal_close(journal);
	check(count_entries() == 0);
}
