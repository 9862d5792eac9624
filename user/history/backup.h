/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "base/error.h"
#include "base/json.h"

/*
 * Copies a history that may be in use, as of one moment, with the caller's own rights. `running`
 * has the usage entries of the jobs that are not over. `to` is replaced whole or not at all.
 */
int backup_make(const char *from, const char *to, const json_t *running, int64_t *ret_jobs,
		struct error *error);
