/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The process that ballast run forks. To the shell, the two of them behave as the command alone. */

#include <signal.h>

#include "base/error.h"

struct child {
	pid_t pid;
	int pidfd;
	int gate; /* it waits on this before it runs the command */
	int signal_fd;
	sigset_t ignored; /* by whoever started us, as nohup does */
	bool exited;
	int status;
	bool stop_was_asked; /* Ctrl-Z, not yet acted on */
	bool interrupted_from_terminal;
};

/* What the command learns from its environment. */
struct child_facts {
	uint64_t job, step;
	uint64_t threads; /* to hint at; 0: none */
	bool keep_runtimes;
	char gpu_variables[16 * KIB]; /* as JSON */
};

/* Forks, and from then on takes our own signals through signal_fd. */
int child_fork(struct child *child, char **command, struct error *error);

/* Lets it run the command. */
void child_release(struct child *child, const struct child_facts *facts);

/* Ends a child that was never released. */
void child_kill(struct child *child);

/*
 * Reads one signal, and passes it on or follows the child's change of state. Returns its number,
 * or 0 if it is to be ignored.
 */
int child_handle_signal(struct child *child);

/* Stops this process, so that the shell gets its terminal back. */
void child_stop_with(struct child *child, int number);

/* Ends this process as the command ended. It returns only with an exit status. */
int child_mirror_exit(const struct child *child);
