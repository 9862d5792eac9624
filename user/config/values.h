/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The kinds of value that a setting can have, and how each is read into its field. */

#include "base/error.h"

enum value_kind {
	VALUE_BOOLEAN, /* bool */
	VALUE_INTEGER, /* int64_t */
	VALUE_COUNT, /* uint64_t */
	VALUE_NUMBER, /* double */
	VALUE_PERCENT, /* float, as in Slurm; a % sign and UNLIMITED are accepted */
	VALUE_SIZE, /* uint64_t bytes */
	VALUE_DURATION, /* uint64_t ns; without a max, UNLIMITED gives NO_VALUE */
	VALUE_CHOICE, /* an enum: the index of one of `words` */
	VALUE_TEXT, /* char * */
	VALUE_PATH, /* char *, relative to the folder of the file that gives it */
	VALUE_CUSTOM, /* read by `parse`, into a field that holds no pointer */
};

struct key {
	const char *name;
	size_t offset, size; /* of its field in the section's struct */
	enum value_kind kind;
	const char *fallback; /* the default, as a file would give it; NULL: 0, or NO_VALUE for a
				 count */
	double min, max; /* in the field's unit; a max of 0 is the kind's own limit */
	const char *const *words; /* ends with NULL */
	int (*parse)(const char *text, void *field, struct error *error);
	bool in_cgroup_conf;
};

/* `holder` is the section's struct, and `file` the path of the file that gives the text. */
int value_parse(const struct key *key, const char *text, const char *file, void *holder,
		struct error *error);

/* Whether value_parse() would take it. */
int value_check(const struct key *key, const char *text, struct error *error);

/* For a text that it would not: a like one that it would, or NULL. The caller frees it. */
char *value_likely_spelling(const struct key *key, const char *text);

void value_set_default(const struct key *key, void *holder);
void value_free(const struct key *key, void *holder);

/* Each mixes more into a running hash. */
uint64_t value_hash(const struct key *key, const void *holder, uint64_t hash);
uint64_t text_hash(const char *text, uint64_t hash);
