/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A helper is a program that the agent starts, to keep a library or a wait out of its own process.
 * It reads the agent's lines on standard input, ends when that does, and reports on standard
 * output.
 */

#include <sys/types.h>

#include "base/error.h"
#include "base/json.h"

/* Looks beside this program, and then in ../libexec/ballast. The caller frees *ret in any case. */
int helper_find(const char *name, char **ret, struct error *error);

/*
 * Starts the helper argv[0] in a session of its own. Returns a socket to its standard input and
 * output. It waits for the disk.
 */
int helper_spawn(char *const *argv, pid_t *ret_pid, struct error *error);

/* First in a helper: sheds the agent's descriptors and its exemption from the OOM killer. */
void helper_begin(void);

/* Root becomes that user, which may be root; anyone else stays. No capability is left or gained. */
int helper_drop_privileges(uid_t uid, gid_t gid, struct error *error);

/* One line to the agent. Takes over the object. */
void helper_report(json_t *report);

/* What the agent shows as a warning, until the next report; NULL if all is well. */
void helper_report_trouble(const char *text);

/* For arguments that it does not take: answers --help and --version. Returns the exit status. */
int helper_usage(char *const *argv, const char *help);
