/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "base/error.h"
#include "base/json.h"

/*
 * Copies a history that may be in use, as of one moment, with the caller's own rights. `running`
 * has the usage entries of the jobs that are not over. `to` is replaced whole or not at all,
 * and not once `client_fd` has been hung up on.
 */
int backup_make(const char *from, const char *to, const json_t *running, int client_fd,
		int64_t *ret_jobs, struct error *error);
