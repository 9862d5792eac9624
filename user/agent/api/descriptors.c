// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/api/descriptors.h"

#include <sys/socket.h>

#include "agent/core/work.h"
#include "base/interrupter.h"
#include "base/process.h"

/* A thread that closes what one user passed. Until it is done, that user can pass nothing more. */
struct closer {
	struct work *work; /* NULL: the slot is free */
	uid_t uid;
};

struct descriptors {
	struct agent *agent;
	/* The kernel drops unread descriptors inside our calls; a signal ends the wait. */
	timer_t interrupter;
	struct closer closers[CLOSING_THREADS];
};

/* The kernel fits two into the room that is asked for one. */
struct unwanted {
	int fds[2];
};

int descriptors_open(struct agent *agent, struct descriptors **ret)
{
	timer_t interrupter;
	int r = interrupter_new(&interrupter);

	if (r < 0)
		return r;
	*ret = xcalloc(1, sizeof(**ret));
	**ret = (struct descriptors){ .agent = agent, .interrupter = interrupter };
	return 0;
}

void descriptors_close(struct descriptors *descriptors)
{
	for (size_t i = 0; i < CLOSING_THREADS; i++)
		work_abandon(&descriptors->closers[i].work);
	timer_delete(descriptors->interrupter);
	free(descriptors);
}

static int close_unwanted(void *data, struct error *error)
{
	struct unwanted *unwanted = data;

	for (size_t i = 0; i < ARRAY_SIZE(unwanted->fds); i++) {
		setsockopt(unwanted->fds[i], SOL_SOCKET, SO_LINGER, &(struct linger){},
			   sizeof(struct linger));
		close_and_reset(&unwanted->fds[i]);
	}
	return 0;
}

static struct closer *free_closer(struct descriptors *descriptors, uid_t uid)
{
	struct closer *found = NULL;

	/* The first is kept for root. */
	for (size_t i = uid == 0 ? 0 : 1; i < CLOSING_THREADS; i++) {
		struct closer *closer = &descriptors->closers[i];

		if (closer->work && closer->uid == uid)
			return NULL;
		found = closer->work ? found : closer;
	}
	return found;
}

static void sort_out(struct descriptors *descriptors, struct closer *closer,
		     const struct cmsghdr *header, int *pidfd)
{
	static const struct work_steps steps = { LANE_CLOSE, close_unwanted, NULL, free };
	struct unwanted passed = { { -1, -1 } };

	memcpy(passed.fds, CMSG_DATA(header),
	       MIN(header->cmsg_len - CMSG_LEN(0), sizeof(passed.fds)));
	if (process_signal(passed.fds[0], 0) != -EBADF) {
		close_and_reset(pidfd);
		*pidfd = take_fd(&passed.fds[0]);
	}
	if (passed.fds[0] >= 0 || passed.fds[1] >= 0)
		work_start(descriptors->agent, &closer->work, &steps, NULL,
			   memcpy(xcalloc(1, sizeof(passed)), &passed, sizeof(passed)));
}

ssize_t descriptors_receive(struct descriptors *descriptors, int fd, uid_t sender, void *data,
			    size_t size, int *pidfd)
{
	char control[CMSG_SPACE(sizeof(int))] __attribute__((aligned(sizeof(size_t))));
	struct closer *closer = free_closer(descriptors, sender);
	struct msghdr message = { .msg_iov = &(struct iovec){ data, size },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = closer ? sizeof(control) : 0 };
	const struct cmsghdr *header;
	ssize_t n;

	interrupt_waits(descriptors->interrupter, true);
	n = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
	interrupt_waits(descriptors->interrupter, false);
	header = n > 0 ? CMSG_FIRSTHDR(&message) : NULL;
	if (closer && header && header->cmsg_type == SCM_RIGHTS) {
		closer->uid = sender;
		sort_out(descriptors, closer, header, pidfd);
	}
	return n;
}

void descriptors_stop_input(const struct descriptors *descriptors, int fd)
{
	char dropped[4 * KIB];

	shutdown(fd, SHUT_RD);
	interrupt_waits(descriptors->interrupter, true);
	while (recv(fd, dropped, sizeof(dropped), MSG_DONTWAIT) > 0)
		continue;
	interrupt_waits(descriptors->interrupter, false);
}

void descriptors_close_socket(const struct descriptors *descriptors, int *fd)
{
	interrupt_waits(descriptors->interrupter, true);
	close_and_reset(fd);
	interrupt_waits(descriptors->interrupter, false);
}
