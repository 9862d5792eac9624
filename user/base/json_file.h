/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A file that holds one JSON value. */

#include "base/file.h"
#include "base/json.h"

/* NULL if the file is missing or not JSON. */
json_t *json_read_file(const char *path);

/* Also NULL if its `version` is another. */
json_t *json_read_versioned(const char *path, int version);
int json_write_file(const char *path, const json_t *value, mode_t mode, enum durability durability);
