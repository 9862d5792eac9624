// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A client that says what the real one never would.
 *   talk send TEXT [PID]     sends the line as it is, with a pidfd of PID, and prints one reply;
 *                            the PID "ended" is a child that is gone
 *   talk hold TEXT           the same, and then sleeps with the connection open
 *   talk crowd COUNT TEXT    opens that many connections, sends the text on each, and sleeps
 *   talk crowds COUNT TEXT   the same, each as another user
 *   talk linger TEXT         sends the text and a socket that takes an hour to close, and sleeps
 */

#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/client.h"
#include "base/log.h"
#include "base/process.h"

#define FIRST_SUBUID 100000

/* As root, each connection can be another user's, as it can for whoever has a range of subuids. */
static int crowd(long count, const char *text, bool as_many_users, struct error *error)
{
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ count + 16, count + 16 });
	for (long i = 0; i < count; i++) {
		struct client client = CLIENT_UNCONNECTED;
		int r = as_many_users && seteuid(FIRST_SUBUID + i) < 0 ?
			error_errno(error, -errno, "cannot change user") :
			client_connect(&client, error);

		if (r < 0)
			return r;
		if (as_many_users && seteuid(0) < 0)
			return error_errno(error, -errno, "cannot become root again");
		send(client.fd, text, strlen(text), MSG_NOSIGNAL);
	}
	puts("connected");
	fflush(stdout);
	return pause();
}

/* Its peer never reads, so whoever closes it last waits for an hour. */
static int lingering_socket(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM, 0);
	static const char filler[64 * KIB];

	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, 1) < 0 ||
	    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }) <
		    0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 3600 },
		       sizeof(struct linger)) < 0)
		return -errno;
	while (send(fd, filler, sizeof(filler), MSG_DONTWAIT) > 0)
		continue;
	return fd;
}

/* The text goes first, so that the agent may drop the connection with the socket still unread. */
static int pass_lingering_socket(const char *text, struct error *error)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	int fd = lingering_socket();
	int r = fd < 0 ? error_errno(error, fd, "cannot make a socket") :
			 client_connect(&client, error);

	if (r < 0)
		return r;
	send(client.fd, text, strlen(text), MSG_NOSIGNAL);
	if (send_with_fd(client.fd, " ", 1, fd, 0) < 0)
		return error_errno(error, -errno, "cannot pass the socket");
	close(fd);
	client_close(&client);
	puts("passed");
	fflush(stdout);
	return pause();
}

static int open_named_process(const char *pid)
{
	pid_t child;
	int pidfd;

	if (!streq(pid, "ended"))
		return process_open((pid_t)strtol(pid, NULL, 10));
	child = fork();
	if (child == 0)
		_exit(0);
	pidfd = process_open(child);
	waitpid(child, NULL, 0);
	return pidfd;
}

static int send_request(const char *text, const char *pid, bool stays, struct error *error)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = json_loads(text, 0, NULL);
	AUTO_FREE char *line = xasprintf("%s\n", text);
	char *reply = NULL;
	int r = client_connect(&client, error);

	if (r == 0 && pid)
		r = client_send(&client, request, open_named_process(pid), error);
	else if (r == 0)
		send(client.fd, line, strlen(line), MSG_NOSIGNAL);
	r = r ?: client_read_line(&client, &reply, error);
	if (r == 0)
		puts(reply);
	if (r == 0 && stays && fflush(stdout) == 0)
		pause();
	return r;
}

int main(int argc, char **argv)
{
	struct error error = { "usage: see the top of talk.c" };
	int r = -EINVAL;

	if (argc == 4 && (streq(argv[1], "crowd") || streq(argv[1], "crowds")))
		r = crowd(strtol(argv[2], NULL, 10), argv[3], streq(argv[1], "crowds"), &error);
	else if (argc == 3 && streq(argv[1], "linger"))
		r = pass_lingering_socket(argv[2], &error);
	else if (argc >= 3 && streq(argv[1], "send"))
		r = send_request(argv[2], argv[3], false, &error);
	else if (argc == 3 && streq(argv[1], "hold"))
		r = send_request(argv[2], NULL, true, &error);
	if (r < 0)
		log_error("%s", error.text);
	return r < 0;
}
