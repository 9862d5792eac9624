/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What systemd-logind does to a user's processes and shared memory at a logout. */

#include "base/json.h"

/*
 * Those of KillUserProcesses, KillOnlyUsers, KillExcludeUsers and RemoveIPC that logind.conf and
 * its drop-ins set, as booleans and arrays of names. `root` is "" but in tests.
 */
json_t *logind_read_files(const char *root);

/* Whose sessions those settings end, as "every user but root" or "alice, bob"; or NULL. */
char *logind_whom_it_kills(const json_t *settings);
