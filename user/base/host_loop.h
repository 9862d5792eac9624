/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The part of the seam (base/host.h) by which the machine wakes the event loop. */

#include <sys/inotify.h>
#include <systemd/sd-event.h>

#include "base/host.h"

struct host_loop {
	/* Has the timer fire once at a monotonic time; 0 is at once. */
	void (*set_timer)(sd_event_source *timer, uint64_t when_ns);
	typeof(sd_event_add_inotify) *watch;
	/* For watches that are read at leisure. These fail as libc's do. */
	typeof(inotify_init1) *inotify_open;
	typeof(inotify_add_watch) *inotify_add;
	typeof(inotify_rm_watch) *inotify_remove;
	ssize_t (*inotify_read)(int fd, void *buffer, size_t size);
	/* A detached thread, which takes no signal. */
	int (*start_thread)(void *(*function)(void *), void *argument);
};

extern const struct host_loop linux_loop;
