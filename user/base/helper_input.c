// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/helper_input.h"

#include <sys/socket.h>

#define READ_CHUNK_BYTES (256 * KIB)

static void take_lines(struct helper_input *input, void (*take_line)(char *line, void *owner),
		       void *owner)
{
	char *line = input->data, *end = line + input->size, *newline;

	for (; (newline = memchr(line, '\n', end - line)); line = newline + 1) {
		*newline = '\0';
		take_line(line, owner);
	}
	input->size = end - line;
	memmove(input->data, line, input->size);
}

bool helper_input_read(struct helper_input *input, void (*take_line)(char *line, void *owner),
		       void *owner)
{
	char control[CMSG_SPACE(sizeof(int))] __attribute__((aligned(sizeof(size_t)))) = {};
	struct iovec room = { .iov_len = READ_CHUNK_BYTES };
	struct msghdr message = { .msg_iov = &room,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	const struct cmsghdr *header = (struct cmsghdr *)control;
	ssize_t n;

	input->data = xreallocarray(input->data, input->size + room.iov_len, 1);
	room.iov_base = input->data + input->size;
	n = recvmsg(STDIN_FILENO, &message, MSG_CMSG_CLOEXEC);
	if (n < 0 && errno == ENOTSOCK)
		n = read(STDIN_FILENO, room.iov_base, room.iov_len);
	/* Without its descriptor, a request would be answered to the next one's client. */
	if (n <= 0 || (message.msg_flags & MSG_CTRUNC))
		return false;
	if (header->cmsg_type == SCM_RIGHTS) {
		if (input->passed_count == ARRAY_SIZE(input->passed_fds))
			return false;
		memcpy(&input->passed_fds[input->passed_count++], CMSG_DATA(header), sizeof(int));
	}
	input->size += n;
	take_lines(input, take_line, owner);
	return true;
}

int helper_input_take_fd(struct helper_input *input)
{
	int fd = input->passed_fds[0];

	if (input->passed_count == 0)
		return -1;
	input->passed_fds[0] = input->passed_fds[1];
	input->passed_count--;
	return fd;
}

void helper_input_clear(struct helper_input *input)
{
	free(input->data);
	*input = (struct helper_input){};
}
