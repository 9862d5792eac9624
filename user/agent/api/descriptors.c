// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/api/descriptors.h"

#include <sys/queue.h>
#include <sys/socket.h>

#include "agent/core/work.h"
#include "base/client.h"
#include "base/interrupter.h"
#include "base/process.h"
#include "base/spawn_gate.h"

enum kind {
	UNWANTED, /* a descriptor that a client passed */
	CONNECTION, /* a socket with such descriptors unread in it */
	BIN,
};

struct closing {
	enum kind kind;
	int fd;
};

/* Closes what one person passed. Until it is done, that person can pass nothing more. */
struct closer {
	LIST_ENTRY(closer) link;
	struct descriptors *descriptors;
	uint64_t person;
	struct work *work;
	int unwanted_fd; /* the number that the spawn gate knows; -1: none */
	/*
	 * A socket pair whose queue holds the sockets that wait to be closed, so that any number of
	 * them costs us two descriptors. Each holds one of the person's own descriptors in flight,
	 * and the kernel limits those.
	 */
	int bin[2];
};

struct descriptors {
	struct agent *agent;
	timer_t interrupter; /* ends a lingering close that no thread could take */
	LIST_HEAD(, closer) closers;
	size_t closer_count;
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

/* What came with one read, which had room for one descriptor or for none. */
struct arrival {
	ssize_t size; /* or a negative errno */
	int passed; /* -1: none was taken */
	bool has_more; /* descriptors than were taken */
};

static struct arrival receive(int fd, void *data, size_t size, bool takes_descriptor, int flags)
{
	char control[CMSG_SPACE(sizeof(int))] __attribute__((aligned(sizeof(size_t))));
	struct msghdr message = { .msg_iov = &(struct iovec){ data, size },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = takes_descriptor ? CMSG_LEN(sizeof(int)) : 0 };
	ssize_t n = recvmsg(fd, &message, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	const struct cmsghdr *header = n > 0 ? CMSG_FIRSTHDR(&message) : NULL;
	struct arrival arrival = { n < 0 ? -errno : n, -1,
				   n > 0 && message.msg_flags & MSG_CTRUNC };

	if (header && header->cmsg_type == SCM_RIGHTS)
		memcpy(&arrival.passed, CMSG_DATA(header), sizeof(arrival.passed));
	return arrival;
}

/* Emptied first: a process that is being started has a copy, and may be the last to close it. */
static void close_connection(int fd)
{
	char dropped[4 * KIB];
	ssize_t n;

	do
		n = receive(fd, dropped, sizeof(dropped), false, 0).size;
	while (n > 0 || n == -ECONNRESET);
	close(fd);
}

static void close_bin(int bin)
{
	while (bin >= 0) {
		struct arrival item;
		int inner = -1;
		char kind;

		while ((item = receive(bin, &kind, 1, true, 0)).size > 0)
			if (kind == BIN)
				inner = item.passed;
			else if (item.passed >= 0)
				close_connection(item.passed);
		close(bin);
		bin = inner;
	}
}

static int close_on_thread(void *data, struct error *error)
{
	const struct closing *closing = data;

	if (closing->kind == BIN) {
		close_bin(closing->fd);
	} else if (closing->kind == CONNECTION) {
		close_connection(closing->fd);
	} else {
		setsockopt(closing->fd, SOL_SOCKET, SO_LINGER, &(struct linger){},
			   sizeof(struct linger));
		close(closing->fd);
	}
	return 0;
}

static void closer_free(struct closer *closer)
{
	work_abandon(&closer->work);
	spawn_gate_forget(closer->unwanted_fd);
	LIST_REMOVE(closer, link);
	closer->descriptors->closer_count--;
	free(closer);
}

/* A bin is left to the exit, where nothing lingers. */
void descriptors_close(struct descriptors *descriptors)
{
	for (struct closer *closer = LIST_FIRST(&descriptors->closers), *next; closer;
	     closer = next) {
		next = LIST_NEXT(closer, link);
		closer_free(closer);
	}
	timer_delete(descriptors->interrupter);
	free(descriptors);
}

static void start_closing(struct closer *closer, enum kind kind, int fd);

static void on_closed(struct agent *agent, void *owner, void *data, int r,
		      const struct error *error)
{
	struct closer *closer = owner;

	spawn_gate_forget(take_fd(&closer->unwanted_fd));
	close_and_reset(&closer->bin[1]);
	if (closer->bin[0] >= 0)
		start_closing(closer, BIN, take_fd(&closer->bin[0]));
	else
		closer_free(closer);
}

static void start_closing(struct closer *closer, enum kind kind, int fd)
{
	static const struct work_steps steps = { LANE_CLOSE, close_on_thread, on_closed, free };
	struct closing *closing = xmalloc(sizeof(*closing));

	*closing = (struct closing){ kind, fd };
	work_start(closer->descriptors->agent, &closer->work, &steps, closer, closing);
}

static struct closer *find_closer(const struct descriptors *descriptors, uint64_t person)
{
	struct closer *closer;

	LIST_FOREACH(closer, &descriptors->closers, link)
		if (closer->person == person)
			break;
	return closer;
}

static struct closer *closer_new(struct descriptors *descriptors, uint64_t person)
{
	struct closer *closer = xcalloc(1, sizeof(*closer));

	*closer = (struct closer){
		.descriptors = descriptors, .person = person, .unwanted_fd = -1, .bin = { -1, -1 }
	};
	LIST_INSERT_HEAD(&descriptors->closers, closer, link);
	descriptors->closer_count++;
	return closer;
}

static bool put_in(const int bin[2], enum kind kind, int fd)
{
	return bin[1] >= 0 && send_with_fd(bin[1], &(char){ (char)kind }, 1, fd, 0) == 1;
}

/* A full bin goes inside the next one. */
static bool add_to_bin(struct closer *closer, int fd)
{
	int next[2];

	if (put_in(closer->bin, CONNECTION, fd))
		return true;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, next) < 0)
		return false;
	if (closer->bin[0] >= 0 && !put_in(next, BIN, closer->bin[0])) {
		close(next[0]);
		close(next[1]);
		return false;
	}
	close_and_reset(&closer->bin[0]);
	close_and_reset(&closer->bin[1]);
	memcpy(closer->bin, next, sizeof(next));
	return put_in(closer->bin, CONNECTION, fd);
}

/* What we take we must close, which needs a thread. The last one is kept for root. */
static bool may_take_descriptor(const struct descriptors *descriptors, uint64_t person)
{
	return !find_closer(descriptors, person) &&
		(person == 0 || descriptors->closer_count < CLOSING_THREADS - 1);
}

static int take_pidfd(struct descriptors *descriptors, int fd, uint64_t person, void *data,
		      size_t size, int *pidfd)
{
	struct arrival peek;
	bool is_unwanted;

	if (!may_take_descriptor(descriptors, person))
		return -EBUSY;
	if (!spawn_gate_shut())
		return -EAGAIN;
	peek = receive(fd, data, size, true, MSG_PEEK);
	is_unwanted = peek.passed >= 0 && process_signal(peek.passed, 0) == -EBADF;
	spawn_gate_open(is_unwanted ? peek.passed : -1);
	if (is_unwanted) {
		struct closer *closer = closer_new(descriptors, person);

		closer->unwanted_fd = peek.passed;
		start_closing(closer, UNWANTED, peek.passed);
		return -EBADF;
	}
	close_and_reset(pidfd);
	*pidfd = peek.passed;
	return peek.has_more ? -EBADF : (int)MIN(peek.size, 0);
}

/* It peeks first, since a plain read would drop the descriptors for which it has no room. */
ssize_t descriptors_receive(struct descriptors *descriptors, int fd, uint64_t person, void *data,
			    size_t size, int *pidfd)
{
	struct arrival peek = receive(fd, data, size, false, MSG_PEEK);
	int r = peek.has_more ? take_pidfd(descriptors, fd, person, data, size, pidfd) : 0;
	ssize_t n;

	if (r < 0 || peek.size <= 0)
		return r ?: peek.size;
	n = recv(fd, data, peek.size, MSG_DONTWAIT);
	return n < 0 ? -errno : n;
}

int descriptors_stop_input(struct descriptors *descriptors, int fd, uint64_t person)
{
	AUTO_CLOSE int pidfd = -1;
	char dropped[16 * KIB];
	ssize_t n;

	shutdown(fd, SHUT_RD);
	do
		n = descriptors_receive(descriptors, fd, person, dropped, sizeof(dropped), &pidfd);
	while (n > 0 || n == -ECONNRESET); /* that error comes once, and hides what is unread */
	return (int)n;
}

static void close_with_interrupts(const struct descriptors *descriptors, int *fd)
{
	interrupt_waits(descriptors->interrupter, true);
	close_and_reset(fd);
	interrupt_waits(descriptors->interrupter, false);
}

void descriptors_close_socket(struct descriptors *descriptors, int *fd, uint64_t person)
{
	struct closer *closer;

	if (*fd < 0 || descriptors_stop_input(descriptors, *fd, person) == 0) {
		close_and_reset(fd);
		return;
	}
	shutdown(*fd, SHUT_WR);
	closer = find_closer(descriptors, person);
	if (!closer)
		start_closing(closer_new(descriptors, person), CONNECTION, take_fd(fd));
	else if (add_to_bin(closer, *fd))
		close_and_reset(fd);
	else
		close_with_interrupts(descriptors, fd);
}

void descriptors_close_listener(const struct descriptors *descriptors, int *fd)
{
	close_with_interrupts(descriptors, fd);
}
