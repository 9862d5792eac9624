// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * replay-agent DIRECTORY: answers each request with the file OP-JOB.json there, or else OP.json,
 * and logs its op. With neither file, it has no such job. A FIFO holds the answer back. The
 * file OP.invalid holds the text of a refusal, and OP.lines what is sent before the answer.
 */

#include <sys/socket.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/json.h"
#include "base/paths.h"
#include "protocol.h"

/* Adds it to the file OP.requests, if a test has made that. */
static void keep_request(const char *directory, const char *op, const char *line)
{
	AUTO_FREE char *path = xasprintf("%s/%s.requests", directory, op);
	AUTO_FCLOSE FILE *file = path_exists(path) ? fopen(path, "ae") : NULL;

	if (file)
		fputs(line, file);
}

static void send_lines(int fd, const char *directory, const char *op)
{
	AUTO_FREE char *path = xasprintf("%s/%s.lines", directory, op), *lines = NULL;

	if (file_read(path, MIB, &lines, NULL) == 0)
		send(fd, lines, strlen(lines), MSG_NOSIGNAL);
}

static void answer(int fd, const char *directory, const char *line)
{
	AUTO_JSON json_t *request = json_loads(line, 0, NULL);
	const char *op = json_get_text(request, "op") ?: "";
	AUTO_FREE char *own =
		xasprintf("%s/%s-%s.json", directory, op, json_get_text(request, "job") ?: "");
	AUTO_FREE char *path = xasprintf("%s/%s.json", directory, op), *text = NULL;
	AUTO_FREE char *invalid = xasprintf("%s/%s.invalid", directory, op), *refusal = NULL;
	AUTO_JSON json_t *reply = NULL;
	json_t *result;

	keep_request(directory, op, line);
	dprintf(STDOUT_FILENO, "%s\n", op);
	result = json_load_file(path_exists(own) ? own : path, 0, NULL);
	if (result)
		reply = json_pack("{s:o}", "result", result);
	else if (file_read(invalid, KIB, &refusal, &(size_t){ 0 }) == 0)
		reply = json_pack("{s:s, s:s}", "error", refusal, "code", "invalid");
	else
		reply = json_pack("{s:s, s:s}", "error", "there is no such job", "code",
				  "not_found");
	send_lines(fd, directory, op);
	text = json_line(reply);
	send(fd, text, strlen(text), MSG_NOSIGNAL);
}

int main(int argc, char **argv)
{
	AUTO_FREE char *directory = run_path(""), *path = run_path(AGENT_SOCKET);
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);
	char line[REQUEST_LIMIT_BYTES];
	struct sockaddr_un address;

	umask(0);
	if (argc != 2 || make_directories(directory, 0755) < 0 ||
	    socket_address(path, &address) < 0 ||
	    bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, 8) < 0) {
		perror("replay-agent DIRECTORY");
		return EXIT_FAILURE;
	}
	for (;;) {
		AUTO_FCLOSE FILE *client = fdopen(accept(listener, NULL, NULL), "r");

		while (client && fgets(line, sizeof(line), client))
			answer(fileno(client), argv[1], line);
	}
}
