/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What a helper reads from the agent: lines, some of which come with a descriptor. */

#include "base/util.h"

/* All zero is an empty one. */
struct helper_input {
	char *data;
	size_t size;
	/* A read ends at a passed descriptor, so no more than two can be ahead of their lines. */
	int passed_fds[2];
	size_t passed_count;
};

/* One read of standard input, and a call for each whole line. Returns false at the end. */
bool helper_input_read(struct helper_input *input, void (*take_line)(char *line, void *owner),
		       void *owner);

/* For a line that comes with a descriptor. -1 if there is none. */
int helper_input_take_fd(struct helper_input *input);

void helper_input_clear(struct helper_input *input);
