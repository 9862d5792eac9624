/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A connection to the agent. See docs/reference/protocol.md. */

#include "base/bytes.h"
#include "base/error.h"
#include "base/json.h"

struct client {
	int fd;
	struct bytes received;
};

#define CLIENT_UNCONNECTED \
	{                  \
		.fd = -1   \
	}
#define AUTO_CLIENT CLEANUP(client_close)

/* To the enforcing agent, or failing that to an observing one. -ENOTCONN if neither runs. */
int client_connect(struct client *client, struct error *error);
void client_close(struct client *client);

/* A new request, to which the caller adds its fields. */
json_t *request_new(const char *op);

/* Passes `fd` along unless it is -1. */
int client_send(struct client *client, const json_t *request, int fd, struct error *error);

/* send(), likewise. */
ssize_t send_with_fd(int socket_fd, const char *data, size_t size, int fd, int flags);

/* Waits for the next line, which is valid until the next call. -ENOTCONN when the agent is gone. */
int client_read_line(struct client *client, char **ret, struct error *error);

/* Whether client_read_line() would return without reading; poll() cannot tell. */
bool client_has_line(const struct client *client);

/* Waits for the next message. A refusal comes back as an error: -EINVAL, -EPERM, -ENOENT or -EIO.
 */
int client_receive(struct client *client, json_t **ret, struct error *error);

/* The same, for a line that is already read. */
int client_parse(const char *line, json_t **ret, struct error *error);

/* Sends the request, connecting first if need be, and gives the reply's result. */
int client_call(struct client *client, const json_t *request, json_t **ret, struct error *error);

/* client_call() for a `submit`, with that payload in as many parts as it takes. */
int client_submit(struct client *client, json_t *request, const char *payload, json_t **ret,
		  struct error *error);

/* Puts as much of the command into the request as a record keeps, and the directory. */
void request_put_command(json_t *request, char *const *command, const char *directory);

/* The protocol's name for a negative errno. */
const char *refusal_code(int r);
