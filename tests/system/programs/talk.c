// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A client that says what the real one never would.
 *   talk send TEXT [PID]   sends the line as it is, with a pidfd of PID, and prints one reply
 *   talk hold TEXT         the same, and then sleeps with the connection open
 *   talk crowd COUNT       opens that many connections, sends half a request on each, and sleeps
 */

#include <sys/resource.h>
#include <sys/socket.h>

#include "base/client.h"
#include "base/log.h"
#include "base/process.h"

static int crowd(long count, struct error *error)
{
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ count + 16, count + 16 });
	for (long i = 0; i < count; i++) {
		struct client client = CLIENT_UNCONNECTED;
		int r = client_connect(&client, error);

		if (r < 0)
			return r;
		send(client.fd, "{\"op\":", strlen("{\"op\":"), MSG_NOSIGNAL);
	}
	puts("connected");
	fflush(stdout);
	return pause();
}

static int send_request(const char *text, const char *pid, bool stays, struct error *error)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = json_loads(text, 0, NULL);
	AUTO_FREE char *line = xasprintf("%s\n", text);
	char *reply = NULL;
	int r = client_connect(&client, error);

	if (r == 0 && pid)
		r = client_send(&client, request, process_open((pid_t)strtol(pid, NULL, 10)),
				error);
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
	struct error error = { "usage: talk send TEXT [PID] | talk hold TEXT | talk crowd COUNT" };
	int r = -EINVAL;

	if (argc == 3 && streq(argv[1], "crowd"))
		r = crowd(strtol(argv[2], NULL, 10), &error);
	else if (argc >= 3 && streq(argv[1], "send"))
		r = send_request(argv[2], argv[3], false, &error);
	else if (argc == 3 && streq(argv[1], "hold"))
		r = send_request(argv[2], NULL, true, &error);
	if (r < 0)
		log_error("%s", error.text);
	return r < 0;
}
