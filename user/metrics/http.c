// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "metrics/http.h"

#include <microhttpd.h>

#include "base/address.h"
#include "base/clock.h"
#include "metrics/exposition.h"

/* However often the network asks, the agent is asked only so often. */
#define FRESH_NS NS_PER_SEC
#define CONNECTIONS_LIMIT 256
#define CONNECTIONS_PER_ADDRESS 32
#define IDLE_SECONDS 10

struct http_server {
	struct MHD_Daemon *daemon;
	bool with_jobs;
	struct MHD_Response *metrics;
	uint64_t collected_ns;
};

static struct MHD_Response *response_new(char *text, const char *type)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE);

	if (!response)
		abort();
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	return response;
}

static enum MHD_Result say(struct MHD_Connection *connection, unsigned status, const char *text)
{
	struct MHD_Response *response = response_new(xstrdup(text), "text/plain");
	enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return result;
}

static void refresh(struct http_server *server)
{
	struct error error;
	char *text;

	if (server->metrics && monotonic_ns() - server->collected_ns < FRESH_NS)
		return;
	if (server->metrics)
		MHD_destroy_response(server->metrics);
	metrics_collect(server->with_jobs, &text, &error);
	server->metrics = response_new(text, "text/plain; version=0.0.4; charset=utf-8");
	server->collected_ns = monotonic_ns();
}

/* NOLINTNEXTLINE(readability-function-size): the parameters are the library's */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
			      const char *method, const char *version, const char *body,
			      size_t *body_size, void **request_context)
{
	struct http_server *server = context;

	if (!streq(method, "GET") && !streq(method, "HEAD"))
		return say(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
	if (!streq(url, "/metrics"))
		return say(connection, streq(url, "/") ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND,
			   "ballast's metrics are at /metrics.\n");
	refresh(server);
	return MHD_queue_response(connection, MHD_HTTP_OK, server->metrics);
}

static int listen_on(const union address *address)
{
	AUTO_CLOSE int fd =
		socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
	if (bind(fd, &address->any, sizeof(*address)) < 0 || listen(fd, SOMAXCONN) < 0)
		return -errno;
	return take_fd(&fd);
}

int http_start(const char *text, bool with_jobs, struct http_server **ret, struct error *error)
{
	AUTO_FREE struct http_server *server = xcalloc(1, sizeof(*server));
	union address address;
	int fd = parse_address(text, &address, error);

	if (fd < 0)
		return fd;
	fd = listen_on(&address);
	/* "Every address", on a node without IPv6. */
	if (fd == -EAFNOSUPPORT && text[0] == ':')
		fd = listen_on(&(union address){
			.v4 = { .sin_family = AF_INET, .sin_port = address.v6.sin6_port } });
	if (fd < 0)
		return error_errno(error, fd,
				   "cannot listen on %s; it needs a free port above 1023", text);
	server->with_jobs = with_jobs;
	server->daemon = MHD_start_daemon(
		MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, server,
		MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_LIMIT,
		MHD_OPTION_PER_IP_CONNECTION_LIMIT, CONNECTIONS_PER_ADDRESS,
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
	if (!server->daemon)
		return error_errno(error, -(errno ?: EIO), "cannot serve HTTP on %s", text);
	*ret = TAKE_PTR(server);
	return 0;
}

void http_stop(struct http_server *server)
{
	MHD_stop_daemon(server->daemon);
	if (server->metrics)
		MHD_destroy_response(server->metrics);
	free(server);
}
