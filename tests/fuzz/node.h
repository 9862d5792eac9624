/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A made-up node, on which the code under test runs. rules.mk renames each libc call that could
 * reach the real one, such as open() to node_open(); one that has no stand-in here fails to link.
 */

#include <sys/socket.h>

#include "base/util.h"

#define NODE_BOOT_ID "00000000-0000-0000-0000-000000000000"

/* A client's children have the pids that follow its own. */
#define NODE_CLIENT_PID(index) (((index) + 1) * 100000)

struct node {
	uint64_t now_ns; /* it stands still, and only timers that are due by then fire */
	struct ucred peer; /* of the next connection to be accepted */
	pid_t child; /* whom a pidfd that is looked at stands for */
};

extern struct node node;

/* Forgets every file that was written, and sets the clock back. */
void node_reset(void);
void node_put_file(const char *path, const char *contents, size_t size);

/* Root, alice, and a user with no name. */
uid_t node_client_uid(unsigned index);
