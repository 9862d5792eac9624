/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Bytes that are added at one end and taken from the other. All zero is an empty one. */

#include "base/util.h"

struct bytes {
	char *data;
	size_t start, end, capacity;
};

static inline size_t bytes_size(const struct bytes *buffer)
{
	return buffer->end - buffer->start;
}

/* The next byte to be taken. */
static inline char *bytes_front(const struct bytes *buffer)
{
	return buffer->data ? buffer->data + buffer->start : NULL;
}

/* Returns room for at least that many bytes. The caller adds to `end` what it writes there. */
char *bytes_reserve(struct bytes *buffer, size_t size);

void bytes_append(struct bytes *buffer, const void *data, size_t size);

/* The bytes that are taken stay readable until more are added, and the memory is kept for those. */
void bytes_consume(struct bytes *buffer, size_t size);

/* The end of the first line, or NULL. */
char *bytes_find_newline(const struct bytes *buffer);

/* Frees the memory, and leaves it empty. */
void bytes_clear(struct bytes *buffer);
