/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Under systemd, only what lies inside a delegated unit is ours, so each job gets a scope. */

#include <sys/types.h>

#include "base/error.h"

/* The cgroup of the slice in which this caller's jobs belong. The caller frees it. */
char *scope_slice_for(uid_t uid, const char *caller_cgroup);
char *scope_system_slice(void);
