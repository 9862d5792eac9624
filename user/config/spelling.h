/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Which known word a misspelt one was meant to be. */

#include "base/error.h"

struct spelling {
	const char *given;
	const char *nearest; /* of the words considered so far; not a copy */
	size_t distance;
};

/* The first of equals stays the nearest. */
void spelling_consider(struct spelling *spelling, const char *known);

/* The nearest word, or NULL if it is too far off to suggest. */
const char *spelling_likely(const struct spelling *spelling);

/* The same, of a list that ends with NULL. */
const char *spelling_likely_among(const char *given, const char *const *words);

/* Ends the message with "; did you mean WORD?", unless that is NULL. */
void error_suggest(struct error *error, const char *word);
