/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "base/json.h"

/* An array of words as one printable line, which bash reads back as them. The caller frees it. */
char *shell_words(const json_t *words);
