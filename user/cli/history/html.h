/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the pages share. A page has no script and loads nothing. */

#include "base/util.h"

/* The style sheet, the title and the heading. */
void html_begin(FILE *out, const char *title, const char *more_style);

/* Returns the exit status, having said what failed. */
int html_save(const char *path, void (*write_page)(const void *subject, FILE *out),
	      const void *subject);

/* Both escape all that they are given, but for the tag, which may have attributes. */
void html_text(FILE *out, const char *text);
void html_element(FILE *out, const char *tag, const char *format, ...) PRINTF_LIKE(3);
