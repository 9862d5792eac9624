/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The files that an Include's pattern means. Unlike glob(), this goes through `host`. */

#include "base/file.h"

static inline bool has_wildcard(const char *text)
{
	return strpbrk(text, "*?[") != NULL;
}

/*
 * Gives the files that match, in the order of their bytes. `base` is "" or ends with a slash, and
 * is no part of the pattern. Each folder that is listed and each match uses up one of *budget.
 *
 * -ENOENT if the folder before the first wildcard is not there; -E2BIG when the budget runs out.
 */
int wildcard_expand(const char *base, const char *pattern, size_t *budget, struct path_list *ret,
		    struct error *error);
