/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A client can pass any descriptor, and letting go of one can take as long as the client likes: a
 * socket lingers, and a file of the client's own FUSE server is flushed or written back. So the
 * event loop lets go of pidfds only. A socket that holds anything else is closed on a thread, and
 * each person has one such thread at most. `person` is as person_of() gives it.
 */

#include <stdint.h>
#include <sys/types.h>

struct agent;
struct descriptors;

int descriptors_open(struct agent *agent, struct descriptors **ret);
void descriptors_close(struct descriptors *descriptors);

/*
 * As recv(), but returns a negative errno. A pidfd that comes with the data replaces *pidfd. The
 * data stays unread after -EBADF, for any other descriptor, and after -EBUSY, for a descriptor from
 * a person whose earlier one is still closing.
 */
ssize_t descriptors_receive(struct descriptors *descriptors, int fd, uint64_t person, void *data,
			    size_t size, int *pidfd);

/* Nothing more can be sent to the socket, and what was sent is dropped. Fails as above. */
int descriptors_stop_input(struct descriptors *descriptors, int fd, uint64_t person);

/* Closes a client's socket, which may hold unread descriptors. */
void descriptors_close_socket(struct descriptors *descriptors, int *fd, uint64_t person);

/* The same for the listener, with the connections that were never accepted. */
void descriptors_close_listener(const struct descriptors *descriptors, int *fd);
