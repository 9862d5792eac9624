// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/bytes.h"

char *bytes_reserve(struct bytes *buffer, size_t size)
{
	if (buffer->data && buffer->start > 0 && buffer->end + size > buffer->capacity) {
		memmove(buffer->data, buffer->data + buffer->start, bytes_size(buffer));
		buffer->end -= buffer->start;
		buffer->start = 0;
	}
	if (!buffer->data || buffer->end + size > buffer->capacity) {
		buffer->capacity = MAX(buffer->capacity * 2, buffer->end + size);
		buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
	}
	return buffer->data + buffer->end;
}

void bytes_append(struct bytes *buffer, const void *data, size_t size)
{
	memcpy(bytes_reserve(buffer, size), data, size);
	buffer->end += size;
}

void bytes_consume(struct bytes *buffer, size_t size)
{
	buffer->start += size;
	if (bytes_size(buffer) == 0)
		buffer->start = buffer->end = 0;
}

char *bytes_find_newline(const struct bytes *buffer)
{
	return buffer->data ? memchr(buffer->data + buffer->start, '\n', bytes_size(buffer)) : NULL;
}

void bytes_clear(struct bytes *buffer)
{
	free(buffer->data);
	*buffer = (struct bytes){};
}
