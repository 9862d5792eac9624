/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

/* What a program on the PATH prints, or NULL if it cannot be run. The caller frees it. */
char *program_output(char *const *words);
