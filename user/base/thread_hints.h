/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The variables that tell programs how many threads to start. */

#include <stdint.h>

/*
 * Sets them in this process's environment, except for those that the user has set or that would
 * override one of those. Hints inherited from another job are dropped, also if `threads` is 0.
 * `script` is the text that is about to run, or NULL: nothing overrides a variable that it names.
 */
void thread_hints_export(uint64_t threads, const char *script);
