/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Functions return a negative errno. Those whose failure a person must read also fill this in. */

#include "base/util.h"

#include <stdarg.h>

struct error {
	char text[768]; /* the cause and the remedy; it may hold users' text, unescaped */
};

void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Puts a place, such as "FILE:LINE: ", in front of the message. */
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Sets the message and gives r, a negative errno. A macro, so that analysers see the value. */
#define error_set(error, r, ...)                  \
	({                                        \
		int code_ = (r);                  \
		error_format(error, __VA_ARGS__); \
		code_;                            \
	})

/* The same, with ": " and the errno's description at the end. */
#define error_errno(error, r, ...)                             \
	({                                                     \
		int code_ = (r);                               \
		error_format(error, ": %s", strerror(-code_)); \
		error_prefix(error, __VA_ARGS__);              \
		code_;                                         \
	})

/* In a function whose arguments are `format, ...`: what they print, which the caller frees. */
#define format_arguments(format)                        \
	({                                              \
		va_list arguments_;                     \
		char *text_;                            \
		va_start(arguments_, format);           \
		text_ = xvasprintf(format, arguments_); \
		va_end(arguments_);                     \
		text_;                                  \
	})
