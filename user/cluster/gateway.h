/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* HTTP to etcd's JSON gateway: calls, which wait, and streams, which arrive meanwhile. */

#include <curl/curl.h>

#include "base/json.h"
#include "config/settings.h"

#define PATIENT_TIMEOUT_NS (5 * NS_PER_SEC)

/* One POST, and what has come of its answer. */
struct transfer {
	CURL *handle; /* NULL: not under way */
	char *received;
	size_t size;
	CURLcode outcome;
	long status;
	bool new_connection, handshake_done;
	struct curl_slist *headers;
	char reason[CURL_ERROR_SIZE];
};

struct gateway {
	const struct cluster_settings *settings;
	CURLM *multi;
	CURLSH *tls_sessions; /* which spare etcd most of a handshake */
	char **endpoints;
	size_t endpoint_count, current;
	uint64_t timeout_ns; /* of a call */
	bool persistent; /* a call that fails is repeated on the other endpoints */
};

/* The seed picks the first endpoint, which spreads the nodes over them. */
int gateway_open(struct gateway *gateway, const struct cluster_settings *settings, uint64_t seed,
		 struct error *error);
void gateway_close(struct gateway *gateway);

struct gateway_request {
	const char *path; /* after /v3/ */
	const json_t *body;
	const char *token; /* NULL: none */
};

/*
 * These are etcd's refusals, after which nothing has changed:
 *   -EKEYEXPIRED   the token is missing or no longer good
 *   -EKEYREJECTED  the user or the password is wrong
 *   -EACCES        the user lacks a permission
 *   -ENOTSUP       authentication is off
 * After -ETIMEDOUT or -ECOMM the request may yet take effect, and the endpoint changes.
 */
int gateway_call(struct gateway *gateway, struct gateway_request request, json_t **ret,
		 struct error *error);

/* The transfer must stay where it is until it is stopped. */
void gateway_stream(struct gateway *gateway, struct transfer *transfer,
		    struct gateway_request request);
void gateway_stop(struct gateway *gateway, struct transfer *transfer);

static inline bool transfer_has_message(const struct transfer *transfer)
{
	return transfer->size > 0 && memchr(transfer->received, '\n', transfer->size);
}

/* The stream's next whole message, or NULL. One that is not JSON is given as null. */
json_t *transfer_take(struct transfer *transfer);

/* Until a stream has news, the descriptor is readable, or the time is up. */
void gateway_wait(struct gateway *gateway, int fd, uint64_t timeout_ns);
