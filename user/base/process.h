/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Other processes, held by pidfd so that a reused pid is never mistaken for them. */

#include <sys/resource.h>
#include <sys/types.h>

#include "base/host.h"
#include "base/util.h"

struct process_facts {
	pid_t parent;
	pid_t group, session; /* only from thread_read() */
	uint64_t start_ticks; /* with the pid, unique until the node restarts */
	uid_t real_uid, effective_uid, saved_uid;
};

int process_read(pid_t pid, struct process_facts *ret);

/* The same but for the uids, at a cost that does not grow with its process's threads. */
int thread_read(pid_t tid, struct process_facts *ret);

/* Returns a pidfd. */
static inline int process_open(pid_t pid)
{
	return host.processes->open(pid);
}

/* The same, for a process known from earlier; -ESRCH if another has its pid now. */
int process_reopen(pid_t pid, uint64_t start_ticks);

/* -EBADF if it is not a pidfd, -ESRCH if the process is gone. */
static inline pid_t process_pid(int pidfd)
{
	return host.processes->pid(pidfd);
}

/* Signal 0 succeeds for as long as the pid is that process's own, even as a zombie. */
static inline int process_signal(int pidfd, int number)
{
	return host.processes->signal(pidfd, number);
}

bool process_has_exited(int pidfd);

/* A status from wait(), as a shell reports it. */
int exit_code_of(int status);

/* By a signal such as Ctrl-Z's. */
bool process_is_stopped(pid_t pid);

/* Whether the signal has been sent and not yet acted on, as with a frozen process. */
bool process_has_pending(pid_t pid, int number);
uint64_t process_pending_signals(pid_t pid); /* all of them: signal 1 is bit 0 */

/* fork(), and the child gets that signal when this thread ends. */
pid_t fork_tied(int death_signal);

/* So that none of ours takes the place of a closed one. A program that we run finds it closed. */
void occupy_standard_descriptors(void);

/* This process's own: to its hard limit, or to `least` if that is more and it may. */
void raise_descriptor_limit(rlim_t least);
