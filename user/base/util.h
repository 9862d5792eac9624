/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Constants, allocation and scope-based cleanup that every file uses. */

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b))) /* as qsort() wants it */
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS (1000 * NS_PER_US)
#define NS_PER_SEC (1000 * NS_PER_MS)

#define EXIT_USAGE 2 /* bad usage or bad input */
#define EXIT_RUN_FAILED 125 /* ballast itself, not a job's command */
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

/* A figure that was not measured, or a limit that is not set. It is null in JSON. */
#define NO_VALUE UINT64_MAX

/* These end the process when memory runs out: the agent is built to be restarted at any point. */
void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *array, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list arguments)
	__attribute__((format(printf, 1, 0), returns_nonnull));

/* open_memstream(). */
FILE *text_stream(char **ret_text, size_t *ret_size) __attribute__((returns_nonnull));

/* Makes room for one more item in an array that only ever grew this way. */
void *array_grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

#define ARRAY_APPEND(array, count, ...)                                       \
	do {                                                                  \
		(array) = array_grow(array, count, sizeof(typeof(*(array)))); \
		(array)[count] = __VA_ARGS__;                                 \
		(count)++;                                                    \
	} while (0)

/* A binary search: the first index below `count` for which `is_before` is false, or `count`. */
#define LOWER_BOUND(index, count, is_before)               \
	({                                                 \
		size_t low_ = 0, high_ = (count);          \
		while (low_ < high_) {                     \
			size_t index = (low_ + high_) / 2; \
			if (is_before)                     \
				low_ = (index) + 1;        \
			else                               \
				high_ = (index);           \
		}                                          \
		low_;                                      \
	})

static inline int compare_u64(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return COMPARE(a, b);
}

static inline void free_on_exit(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_and_reset(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline void fclose_on_exit(FILE **file)
{
	if (*file)
		fclose(*file);
}

static inline void closedir_on_exit(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_on_exit)
#define AUTO_CLOSE CLEANUP(close_and_reset)
#define AUTO_FCLOSE CLEANUP(fclose_on_exit)
#define AUTO_CLOSEDIR CLEANUP(closedir_on_exit)

/* Moves ownership out of a variable that has a cleanup. */
#define TAKE_PTR(pointer)                           \
	({                                          \
		typeof(pointer) taken_ = (pointer); \
		(pointer) = NULL;                   \
		taken_;                             \
	})

/* Frees what the pointer held, once the new value has been worked out. */
#define REPLACE_PTR(pointer, value)         \
	({                                  \
		__auto_type new_ = (value); \
		free(pointer);              \
		(pointer) = new_;           \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline uint64_t subtract_or_zero(uint64_t from, uint64_t amount)
{
	return from > amount ? from - amount : 0;
}

static inline bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* The rest of the text after the prefix, or NULL if it does not start so. */
static inline const char *skip_prefix(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}
