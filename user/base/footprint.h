/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* For the programs that run for as long as the node does. */

/* Gives back free heap, and the pages of code. The kernel maps back those that are used again. */
void release_unused_memory(void);

/* Reads in and locks the program, and the libraries whose file names begin so. The list ends with
 * NULL. */
int lock_code(const char *const *libraries);
