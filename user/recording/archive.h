/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Writes the recording's files, and keeps them within their age, their size and the free space. */

#include "base/error.h"
#include "recording/block.h"

struct archive {
	const char *directory;
	uint64_t keep_seconds; /* 0: for ever */
	uint64_t max_bytes;

	int lock_fd;
	uint64_t bytes; /* of all the files, in whole blocks of the disk */
	int fd; /* of the newest; -1: the next block begins another */
	uint64_t file_bytes, file_began_ns;
	uint64_t opened_ns;
	time_t last_written; /* before it was opened */
};

/* Waits until no other helper has it. What goes wrong shows when there is a block. */
struct archive archive_open(const char *directory, uint64_t keep_seconds, uint64_t max_bytes);
void archive_close(struct archive *archive);

/* Whole blocks: all are on the disk when it returns, or none. -E2BIG if they could never fit. */
int archive_append(struct archive *archive, const struct bytes *blocks, struct error *error);
