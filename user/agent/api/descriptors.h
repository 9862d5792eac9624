/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A client can pass any descriptor, and letting go of one can take as long as the client likes: a
 * socket lingers, and a file of the client's own FUSE server is flushed. These never wait for that.
 */

#include <sys/types.h>

struct agent;
struct descriptors;

int descriptors_open(struct agent *agent, struct descriptors **ret);
void descriptors_close(struct descriptors *descriptors);

/* As recv(). A pidfd that comes with the data replaces *pidfd; any other descriptor is closed. */
ssize_t descriptors_receive(struct descriptors *descriptors, int fd, uid_t sender, void *data,
			    size_t size, int *pidfd);

/* Nothing more can be sent to the socket, and what was sent is dropped. */
void descriptors_stop_input(const struct descriptors *descriptors, int fd);

/* Closes a socket that may hold unread descriptors. */
void descriptors_close_socket(const struct descriptors *descriptors, int *fd);
