// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "recording/cursor.h"

#include <fcntl.h>

#include "base/units.h"

#define SEARCH_BYTES (16 * KIB)
#define FILE_LIMIT_BYTES GIB /* the agent's end at 16 MiB */

int cursor_open(struct cursor *cursor, const char *path, struct error *error)
{
	struct stat status;
	int r = stat(path, &status) < 0 ? -errno : 0;

	*cursor = (struct cursor){ .place = PLACE_START, .open_file = SIZE_MAX, .fd = -1 };
	if (r == 0 && !S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
		return error_set(error, -EINVAL, "%s is not a regular file or a directory", path);
	if (r == 0 && S_ISREG(status.st_mode) && (uint64_t)status.st_size > FILE_LIMIT_BYTES)
		return error_set(error, -EINVAL,
				 "%s is larger than %s, the limit for one file of a recording",
				 path, format_size(FILE_LIMIT_BYTES).text);
	if (r == 0 && S_ISDIR(status.st_mode))
		r = list_matching(path, RECORDING_FILE_PATTERN, &cursor->files);
	else if (r == 0)
		ARRAY_APPEND(cursor->files.paths, cursor->files.count, xstrdup(path));
	if (r == 0 && cursor->files.count && access(cursor->files.paths[0], R_OK) < 0 &&
	    errno == EACCES)
		r = -EACCES;
	return r < 0 ? error_errno(error, r, "cannot read %s", path) : 0;
}

void cursor_close(struct cursor *cursor)
{
	close_and_reset(&cursor->fd);
	free(cursor->blocks);
	path_list_free(&cursor->files);
}

static bool has_whole_block(int fd, const char *header, int64_t offset, struct block *ret)
{
	char trailer[BLOCK_TRAILER_BYTES];

	return block_read_header(header, ret) &&
		pread(fd, trailer, sizeof(trailer),
		      offset + block_bytes(ret) - BLOCK_TRAILER_BYTES) == sizeof(trailer) &&
		memcmp(trailer, header + BLOCK_HEADER_BYTES - sizeof(trailer), sizeof(trailer)) ==
		0;
}

/* The first from that offset on. Returns where it is, or the file's size. */
static int64_t search_block(int fd, int64_t from, int64_t size, struct block *ret)
{
	char piece[SEARCH_BYTES];

	for (; from + BLOCK_HEADER_BYTES <= size; from += SEARCH_BYTES - BLOCK_HEADER_BYTES + 1) {
		ssize_t n = pread(fd, piece, sizeof(piece), from);

		for (ssize_t i = 0; i + BLOCK_HEADER_BYTES <= n; i++)
			if (piece[i] == BLOCK_MAGIC[0] &&
			    has_whole_block(fd, piece + i, from + i, ret))
				return from + i;
	}
	return size;
}

static void index_blocks(struct cursor *cursor, int64_t size)
{
	int64_t offset = 0;

	while (offset < size) {
		char header[BLOCK_HEADER_BYTES];
		struct block block;

		if (pread(cursor->fd, header, sizeof(header), offset) != sizeof(header) ||
		    !has_whole_block(cursor->fd, header, offset, &block)) {
			offset = search_block(cursor->fd, offset + 1, size, &block);
			/* A torn end is what a crash leaves, and what a write under way shows. */
			cursor->met_damage |= offset < size;
		}
		if (offset >= size)
			return;
		if (block.version == BLOCK_VERSION)
			ARRAY_APPEND(cursor->blocks, cursor->block_count,
				     (struct stored_block){ block, offset });
		else
			cursor->met_newer = true;
		offset += block_bytes(&block);
	}
}

/* One that has just been removed for its age has no blocks. */
static void open_file(struct cursor *cursor, size_t file)
{
	struct stat status;

	if (file == cursor->open_file)
		return;
	close_and_reset(&cursor->fd);
	free(TAKE_PTR(cursor->blocks));
	cursor->block_count = 0;
	cursor->open_file = file;
	cursor->fd = open(cursor->files.paths[file], O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (cursor->fd < 0 || fstat(cursor->fd, &status) < 0 || !S_ISREG(status.st_mode))
		return;
	cursor->met_damage |= (uint64_t)status.st_size > FILE_LIMIT_BYTES;
	index_blocks(cursor, MIN(status.st_size, (off_t)FILE_LIMIT_BYTES));
}

/* How many blocks of the open file start before that offset. */
static size_t count_before(const struct cursor *cursor, int64_t offset)
{
	return LOWER_BOUND(i, cursor->block_count, cursor->blocks[i].offset < offset);
}

bool cursor_step(struct cursor *cursor, int direction)
{
	struct place from = cursor->place;

	if (direction < 0)
		from.file = MIN(from.file, cursor->files.count - 1);
	for (; from.file < cursor->files.count; from.file += direction) {
		size_t next;

		open_file(cursor, from.file);
		next = direction < 0 ? count_before(cursor, from.offset) - 1 :
				       count_before(cursor, from.offset + 1);
		if (next < cursor->block_count) {
			cursor->place = (struct place){ from.file, cursor->blocks[next].offset };
			cursor->block = cursor->blocks[next].block;
			return true;
		}
		from.offset = direction < 0 ? PLACE_END.offset : PLACE_START.offset;
	}
	return false;
}

char *cursor_text(struct cursor *cursor)
{
	size_t size = cursor->block.packed_bytes;
	AUTO_FREE char *packed = xmalloc(size + 1);
	char *text = NULL;

	open_file(cursor, cursor->place.file);
	if (pread(cursor->fd, packed, size, cursor->place.offset + BLOCK_HEADER_BYTES) ==
	    (ssize_t)size)
		text = block_unpack(&cursor->block, packed);
	cursor->met_damage |= !text;
	return text;
}

char *cursor_name_place(const struct cursor *cursor)
{
	return xasprintf("%" PRId64 "@%s", cursor->place.offset,
			 basename(cursor->files.paths[cursor->place.file]));
}

bool cursor_find_place(const struct cursor *cursor, const char *name, struct place *ret)
{
	char *rest;

	ret->offset = strtoll(name, &rest, 10);
	if (*rest != '@' || ret->offset < 0 || ret->offset > (int64_t)FILE_LIMIT_BYTES)
		return false;
	for (ret->file = 0; ret->file < cursor->files.count; ret->file++)
		if (streq(basename(cursor->files.paths[ret->file]), rest + 1))
			return true;
	return false;
}
