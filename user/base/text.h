/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Users' text, such as job and process names, made safe to show. The caller frees each result. */

#include <stddef.h>

/* Writes control characters, direction overrides and bytes that are not UTF-8 as \xNN. */
char *text_printable(const char *text);

/* Replaces each byte that is not UTF-8 by U+FFFD, and keeps everything else. */
char *text_valid_utf8(const char *text);

/* Loads the user's character set, once. Most commands never need it, and start sooner without. */
void text_use_locale(void);

/* The terminal columns that printable text takes. */
size_t text_width(const char *printable);

/* How many of its bytes fit into that many columns, without splitting a character. */
size_t text_bytes_fitting(const char *printable, size_t columns);

/* Edits, ignoring case, that turn one word into the other: for "did you mean". */
size_t text_distance(const char *a, const char *b);
