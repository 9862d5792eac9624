/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A new process gets a copy of every descriptor, and closes it at exec. If one is a client's, that
 * takes as long as the client likes. So no process is started while such a descriptor is open.
 */

#include <stdbool.h>

/* Around the start of a process. The first waits for the gate; -EAGAIN after 2 s. */
int spawn_gate_enter(void);
void spawn_gate_leave(void);

/*
 * Around the receipt of a descriptor. The first never waits, and fails while a process is being
 * started. The gate stays shut until `unwanted_fd`, if that is not -1, begins to be closed.
 */
bool spawn_gate_shut(void);
void spawn_gate_open(int unwanted_fd);

/* Once that descriptor has been closed. */
void spawn_gate_forget(int unwanted_fd);
