/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* All that is wrong with a file and those that it names, so that one reading tells everything. */

#include <sys/stat.h>

#include "base/error.h"

#define DIAGNOSTICS_LIMIT 200 /* of mistakes, and of warnings */

struct diagnostic {
	char *place; /* FILE:LINE; NULL if the text names a file as a whole */
	char *text; /* it may hold the file's own text, unescaped */
	bool is_warning;
	bool is_unread_file;
};

struct file_identity {
	dev_t device;
	ino_t inode;
};

struct diagnostics {
	struct diagnostic *of; /* each file's in the order of its lines */
	size_t count;
	size_t mistakes, warnings; /* with those past the limit, which are not kept */
	struct file_identity *files; /* that have been read */
	size_t file_count;
};

void diagnostics_clear(struct diagnostics *diagnostics);
#define AUTO_DIAGNOSTICS CLEANUP(diagnostics_clear)

/* Returns the new entry, or NULL past the limit. */
struct diagnostic *diagnostics_add(struct diagnostics *diagnostics, bool is_warning,
				   const char *place, const char *format, ...) PRINTF_LIKE(4);

#define diagnose_mistake(diagnostics, ...) diagnostics_add(diagnostics, false, __VA_ARGS__)
#define diagnose_warning(diagnostics, ...) diagnostics_add(diagnostics, true, __VA_ARGS__)

/* There is no use in reading on. */
static inline bool diagnostics_are_full(const struct diagnostics *diagnostics)
{
	return diagnostics->mistakes > DIAGNOSTICS_LIMIT;
}

bool diagnostics_have_read(const struct diagnostics *diagnostics, const struct stat *file);

/* "FILE:LINE: text". The caller frees it. */
char *diagnostic_line(const struct diagnostic *diagnostic);

void diagnostics_log_warnings(const struct diagnostics *diagnostics);

/* Puts as many of the mistakes as fit into one message, and returns -EINVAL; or 0 with none. */
int diagnostics_to_error(const struct diagnostics *diagnostics, struct error *error);
