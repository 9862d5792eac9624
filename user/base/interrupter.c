// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/interrupter.h"

#include <signal.h>

#define INTERRUPT_AFTER_NS (2 * NS_PER_MS)

static void do_nothing(int number)
{
}

int interrupter_new(timer_t *ret)
{
	const struct sigaction action = { .sa_handler = do_nothing, .sa_flags = SA_RESTART };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN };

	event._sigev_un._tid = gettid(); /* sigev_notify_thread_id, which glibc lacks */
	if (sigaction(SIGRTMIN, &action, NULL) < 0 ||
	    timer_create(CLOCK_MONOTONIC, &event, ret) < 0)
		return -errno;
	return 0;
}

void interrupt_waits(timer_t interrupter, bool on)
{
	struct timespec interval = { .tv_nsec = on ? INTERRUPT_AFTER_NS : 0 };
	int saved = errno;

	timer_settime(interrupter, 0, &(struct itimerspec){ interval, interval }, NULL);
	errno = saved;
}
