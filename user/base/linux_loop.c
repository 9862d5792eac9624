// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/host_loop.h"

#include <pthread.h>
#include <signal.h>

#define STACK_BYTES (512 * KIB)

static void set_timer(sd_event_source *timer, uint64_t when_ns)
{
	sd_event_source_set_time(timer, howmany(when_ns, NS_PER_US));
	sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static int start_thread(void *(*function)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t blocked, before;
	int r;

	/* A signal here would fail a call with EINTR. The sanitizers report a crash on SIGSEGV. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_sigmask(SIG_BLOCK, &blocked, &before); /* for the thread to inherit */
	r = pthread_create(&thread, &attributes, function, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return -r;
}

const struct host_loop linux_loop = {
	.set_timer = set_timer,
	.watch = sd_event_add_inotify,
	.inotify_open = inotify_init1,
	.inotify_add = inotify_add_watch,
	.inotify_remove = inotify_rm_watch,
	.inotify_read = read,
	.start_thread = start_thread,
};
