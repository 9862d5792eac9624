// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/client.h"

#include <sys/socket.h>

#include "base/paths.h"
#include "base/text.h"
#include "protocol.h"

#define ANSWER_TIMEOUT_SECONDS 60
#define LINE_LIMIT_BYTES (512 * MIB) /* `jobs` is one line, and MaxJobs can be 65,536 */
#define READ_CHUNK_BYTES (64 * KIB)
#define PAYLOAD_PART_BYTES (30 * KIB) /* escaping can double it */

static const struct {
	const char *code;
	int r;
} refusals[] = {
	{ "invalid", -EINVAL },	  { "invalid", -ERANGE }, { "denied", -EPERM },
	{ "not_found", -ENOENT }, { "busy", -EBUSY },	  { "observing", -EROFS },
};

const char *refusal_code(int r)
{
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++)
		if (refusals[i].r == r)
			return refusals[i].code;
	return "failed";
}

static int refusal_errno(const char *code)
{
	for (size_t i = 0; code && i < ARRAY_SIZE(refusals); i++)
		if (streq(refusals[i].code, code))
			return refusals[i].r;
	return -EIO;
}

static int connect_to(const char *name)
{
	const struct timeval timeout = { .tv_sec = ANSWER_TIMEOUT_SECONDS };
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	AUTO_FREE char *path = run_path(name);
	struct sockaddr_un address;
	int r = fd < 0 ? -errno : socket_address(path, &address);

	if (r < 0)
		return r;
	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	return take_fd(&fd);
}

int client_connect(struct client *client, struct error *error)
{
	AUTO_FREE char *path = run_path(AGENT_SOCKET);
	int fd = connect_to(AGENT_SOCKET);

	if (fd == -ENOENT || fd == -ECONNREFUSED)
		fd = connect_to(OBSERVER_SOCKET);
	if (fd == -ENOENT || fd == -ECONNREFUSED)
		return error_set(
			error, -ENOTCONN,
			"the agent is not running (nothing answers at %s); start ballastd as root",
			path);
	if (fd < 0)
		return error_errno(error, fd, "cannot reach the agent at %s", path);
	client_close(client);
	client->fd = fd;
	return 0;
}

void client_close(struct client *client)
{
	close_and_reset(&client->fd);
	bytes_clear(&client->received);
}

json_t *request_new(const char *op)
{
	return json_pack("{s:i, s:s}", "version", PROTOCOL_VERSION, "op", op);
}

ssize_t send_with_fd(int socket_fd, const char *data, size_t size, int fd, int flags)
{
	char control[CMSG_SPACE(sizeof(fd))] __attribute__((aligned(sizeof(size_t)))) = {};
	struct msghdr message = { .msg_iov = &(struct iovec){ (char *)data, size },
				  .msg_iovlen = 1 };

	if (fd >= 0) {
		struct cmsghdr *header = (struct cmsghdr *)control;

		message.msg_control = control;
		message.msg_controllen = sizeof(control);
		*header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(fd)),
					    .cmsg_level = SOL_SOCKET,
					    .cmsg_type = SCM_RIGHTS };
		memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket_fd, &message, flags | MSG_NOSIGNAL));
}

int client_send(struct client *client, const json_t *request, int fd, struct error *error)
{
	AUTO_FREE char *line = json_line(request);

	if (strlen(line) > REQUEST_LIMIT_BYTES)
		return error_set(error, -EINVAL, "the request is longer than the limit of %d bytes",
				 REQUEST_LIMIT_BYTES);
	/* An agent that refuses the connection says why before it closes: the reader finds that. */
	if (send_with_fd(client->fd, line, strlen(line), fd, 0) < 0 && errno != EPIPE)
		return error_errno(error, -errno, "cannot write to the agent");
	return 0;
}

bool client_has_line(const struct client *client)
{
	return bytes_find_newline(&client->received) != NULL;
}

static int read_more(struct client *client, struct error *error)
{
	struct bytes *received = &client->received;
	char *room = bytes_reserve(received, READ_CHUNK_BYTES);
	ssize_t n = TEMP_FAILURE_RETRY(read(client->fd, room, received->capacity - received->end));

	if (n < 0 && errno == EAGAIN)
		return error_set(error, -ETIMEDOUT, "the agent has not answered in %d seconds",
				 ANSWER_TIMEOUT_SECONDS);
	if (n <= 0)
		return error_set(error, -ENOTCONN, "the agent closed the connection");
	received->end += n;
	return 0;
}

int client_read_line(struct client *client, char **ret, struct error *error)
{
	struct bytes *received = &client->received;
	char *newline = bytes_find_newline(received);

	while (!newline) {
		size_t searched = bytes_size(received);
		int r = read_more(client, error);

		if (r < 0)
			return r;
		newline = memchr(bytes_front(received) + searched, '\n',
				 bytes_size(received) - searched);
		if (!newline && bytes_size(received) >= LINE_LIMIT_BYTES)
			return error_set(error, -EBADMSG,
					 "a line of the agent's answer is longer than the limit of "
					 "%" PRIu64 " MiB",
					 LINE_LIMIT_BYTES / MIB);
	}
	*newline = '\0';
	*ret = bytes_front(&client->received);
	bytes_consume(&client->received, newline + 1 - *ret);
	return 0;
}

int client_parse(const char *line, json_t **ret, struct error *error)
{
	AUTO_JSON json_t *message = json_loads(line, 0, NULL);

	if (!json_is_object(message))
		return error_set(error, -EBADMSG, "the agent's answer is not JSON");
	if (json_get_text(message, "error"))
		return error_set(error, refusal_errno(json_get_text(message, "code")), "%s",
				 json_get_text(message, "error"));
	*ret = TAKE_PTR(message);
	return 0;
}

int client_receive(struct client *client, json_t **ret, struct error *error)
{
	char *line = NULL;
	int r = client_read_line(client, &line, error);

	return r < 0 ? r : client_parse(line, ret, error);
}

int client_call(struct client *client, const json_t *request, json_t **ret, struct error *error)
{
	AUTO_JSON json_t *reply = NULL;
	int r = client->fd < 0 ? client_connect(client, error) : 0;

	if (r == 0)
		r = client_send(client, request, -1, error);
	if (r == 0)
		r = client_receive(client, &reply, error);
	if (r == 0)
		*ret = json_incref(json_object_get(reply, "result"));
	return r;
}

int client_submit(struct client *client, json_t *request, const char *payload, json_t **ret,
		  struct error *error)
{
	AUTO_FREE char *rest_of_request = json_line(request);
	size_t left = strlen(payload);

	while (left && strlen(rest_of_request) + 2 * left + KIB > REQUEST_LIMIT_BYTES) {
		AUTO_JSON json_t *part = request_new("submit_part"), *result = NULL;
		size_t size = MIN(left, PAYLOAD_PART_BYTES);
		int r;

		while ((payload[size] & 0xc0) == 0x80) /* inside a character */
			size--;
		json_object_set_new(part, "payload", json_stringn(payload, size));
		r = client_call(client, part, &result, error);
		if (r < 0)
			return r;
		payload += size;
		left -= size;
	}
	json_put_text(request, "payload", payload);
	return client_call(client, request, ret, error);
}

void request_put_command(json_t *request, char *const *command, const char *directory)
{
	AUTO_FREE char *shown = directory ? text_valid_utf8(directory) : NULL;
	size_t left = SHOWN_COMMAND_LIMIT_BYTES - sizeof("...");
	json_t *words = json_array();

	for (; *command && left && json_array_size(words) < SHOWN_WORDS_LIMIT - 2; command++) {
		AUTO_FREE char *word = text_valid_utf8(*command);
		size_t size = MIN(strlen(word), left - 1);

		while ((word[size] & 0xc0) == 0x80)
			size--;
		json_array_append_new(words, json_stringn(word, size));
		left -= size + 1;
		if (word[size])
			break;
	}
	if (*command)
		json_array_append_new(words, json_string("..."));
	json_object_set_new(request, "command", words);
	json_put_text(request, "directory", shown && strlen(shown) < PATH_MAX ? shown : NULL);
}
