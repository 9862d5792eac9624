/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A file that holds one password. No message quotes its contents. */

#include "base/error.h"

#define PASSWORD_FILE_LIMIT_BYTES 4096

/*
 * A BOM, and white space around the password, are no part of it. -EINVAL if the file is unfit, or
 * else the errno of opening or reading it. The caller frees *ret.
 */
int password_read(const char *path, char **ret, struct error *error);

/* Writes a random one, which only the file's owner can read. */
int password_make(const char *path, char **ret, struct error *error);
