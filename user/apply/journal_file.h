/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One copy of the journal, in the format of docs/internals/formats.md. */

#include "apply/journal_entries.h"
#include "base/clock.h"
#include "base/error.h"

/* Nothing is synced: a power loss, which could lose a record, resets what the records describe. */
struct journal_file {
	char *path;
	struct boot_id boot;
	bool read_only;
	int fd; /* -1 unless the file is known to hold this boot's entries */
	size_t size_bytes, records;
};

enum journal_sign {
	ENTRY_MADE = '+',
	ENTRY_DROPPED = '-',
};

/* Adds its entries to `entries`. Returns whether it was written in this boot, or a negative errno.
 */
int journal_file_load(struct journal_file *file, struct journal_entries *entries,
		      struct error *error);

/* After a failure of either, the file says what it said before. */
int journal_file_append(struct journal_file *file, enum journal_sign sign,
			const struct journal_entry *entry);
int journal_file_rewrite(struct journal_file *file, const struct journal_entries *entries);
