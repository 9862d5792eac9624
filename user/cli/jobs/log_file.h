/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Copies a job's output file as it grows. Its path and its bytes are whatever a user chose. */

#include <sys/types.h>

#include "base/error.h"

struct log_file {
	FILE *out;
	bool escapes; /* whatever would act on a terminal */
	char *path; /* NULL: there is nothing to copy */
	int fd;
	off_t copied_bytes;
	bool inside_line;
};

#define LOG_FILE_TO(stream)               \
	{                                 \
		.out = (stream), .fd = -1 \
	}

void log_file_clear(struct log_file *file);

/* Turns to that path, unless it is there already. Returns whether it did. */
bool log_file_select(struct log_file *file, const char *path);

/* Copies what is new. Unless it is the last time, half a character waits for its other half. */
int log_file_copy(struct log_file *file, bool last, struct error *error);

/* So that what is printed next starts a line. */
void log_file_end_line(struct log_file *file);
