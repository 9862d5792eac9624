/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Moves through the recording's blocks in the order that they were written, past any damage. */

#include "base/file.h"
#include "recording/block.h"

/* Between two steps: on a block, or with PLACE_START or PLACE_END before or after them all. */
struct place {
	size_t file;
	int64_t offset;
};

#define PLACE_START ((struct place){ 0, -1 })
#define PLACE_END ((struct place){ SIZE_MAX, INT64_MAX / 2 })

struct stored_block {
	struct block block;
	int64_t offset;
};

struct cursor {
	struct path_list files;
	struct place place;
	struct block block; /* that it is on */
	bool met_damage, met_newer; /* a block of another version */

	/* The file that was last looked into. */
	size_t open_file;
	int fd;
	struct stored_block *blocks;
	size_t block_count;
};

#define AUTO_CURSOR CLEANUP(cursor_close)

/* On a directory of files, or on one. It is at the start, and must be closed in any case. */
int cursor_open(struct cursor *cursor, const char *path, struct error *error);
void cursor_close(struct cursor *cursor);

/* To the next block that way, 1 or -1. Without one it stays, and returns false. */
bool cursor_step(struct cursor *cursor, int direction);

/* Of the block that it is on; NULL if that is damaged. The caller frees it. */
char *cursor_text(struct cursor *cursor);

/* A place as a client may keep it. The second fails once its file has gone. */
char *cursor_name_place(const struct cursor *cursor);
bool cursor_find_place(const struct cursor *cursor, const char *name, struct place *ret);
