// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/util.h"

static void *or_exit(void *allocation)
{
	if (!allocation) {
		fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
		_exit(EXIT_FAILURE);
	}
	return allocation;
}

void *xmalloc(size_t size)
{
	return or_exit(malloc(size ?: 1));
}

void *xcalloc(size_t count, size_t size)
{
	return or_exit(calloc(count ?: 1, size));
}

void *xreallocarray(void *array, size_t count, size_t size)
{
	return or_exit(reallocarray(array, count ?: 1, size));
}

char *xstrdup(const char *text)
{
	return or_exit(strdup(text));
}

char *xvasprintf(const char *format, va_list arguments)
{
	char *text;

	return or_exit(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = xvasprintf(format, arguments);
	va_end(arguments);
	return text;
}

FILE *text_stream(char **ret_text, size_t *ret_size)
{
	return or_exit(open_memstream(ret_text, ret_size));
}

void *array_grow(void *array, size_t count, size_t size)
{
	/* The capacity is the next power of two, so it need not be stored. */
	bool full = (count & (count - 1)) == 0;

	return full ? xreallocarray(array, count * 2, size) : array;
}
