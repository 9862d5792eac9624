// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/gateway.h"

#include "cluster/remedy.h"
#include "config/endpoints.h"

#define PROBE_SECONDS 10L
#define ANSWER_LIMIT_BYTES (64 * MIB)

static int check_readable(const char *key, const char *path, struct error *error)
{
	if (!path || access(path, R_OK) == 0)
		return 0;
	error_errno(error, -errno, "%s: user %u cannot read %s", key, getuid(), path);
	return -EINVAL;
}

int gateway_open(struct gateway *gateway, const struct cluster_settings *settings, uint64_t seed,
		 struct error *error)
{
	*gateway = (struct gateway){ .settings = settings, .timeout_ns = PATIENT_TIMEOUT_NS };
	if (endpoints_parse(settings, &gateway->endpoints, &gateway->endpoint_count, error) < 0)
		return -EINVAL;
	if (check_readable("CAFile", settings->ca_file, error) < 0 ||
	    check_readable("CertFile", settings->cert_file, error) < 0 ||
	    check_readable("KeyFile", settings->key_file, error) < 0)
		return -EINVAL;
	gateway->current = seed % gateway->endpoint_count;
	gateway->multi = curl_multi_init();
	gateway->tls_sessions = curl_share_init();
	if (!gateway->multi || !gateway->tls_sessions)
		return error_set(error, -ENOMEM, "cannot start libcurl");
	curl_share_setopt(gateway->tls_sessions, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
	return 0;
}

void gateway_close(struct gateway *gateway)
{
	for (size_t i = 0; i < gateway->endpoint_count; i++)
		free(gateway->endpoints[i]);
	free(gateway->endpoints);
	curl_multi_cleanup(gateway->multi);
	curl_share_cleanup(gateway->tls_sessions);
}

static size_t receive(char *data, size_t one, size_t size, void *context)
{
	struct transfer *transfer = context;

	if (transfer->size + size > ANSWER_LIMIT_BYTES)
		return 0;
	transfer->received = xreallocarray(transfer->received, transfer->size + size + 1, 1);
	memcpy(transfer->received + transfer->size, data, size);
	transfer->size += size;
	transfer->received[transfer->size] = '\0';
	return size;
}

static void set_credentials(CURL *handle, const struct cluster_settings *settings)
{
	if (settings->ca_file) {
		curl_easy_setopt(handle, CURLOPT_CAINFO, settings->ca_file);
		curl_easy_setopt(handle, CURLOPT_CAPATH, NULL); /* and no other authority */
	}
	curl_easy_setopt(handle, CURLOPT_SSLCERT, settings->cert_file);
	curl_easy_setopt(handle, CURLOPT_SSLKEY, settings->key_file);
	curl_easy_setopt(handle, CURLOPT_KEYPASSWD, ""); /* or OpenSSL would ask at every call */
}

static void start(struct gateway *gateway, struct transfer *transfer,
		  struct gateway_request request, long timeout_ms)
{
	AUTO_FREE char *url =
		xasprintf("%s/v3/%s", gateway->endpoints[gateway->current], request.path);
	AUTO_FREE char *text = json_line(request.body);
	CURL *handle = curl_easy_init();

	*transfer = (struct transfer){ .handle = handle, .outcome = CURLE_FAILED_INIT };
	if (!handle)
		return;
	if (request.token) {
		AUTO_FREE char *header = xasprintf("Authorization: %s", request.token);

		transfer->headers = curl_slist_append(NULL, header);
		curl_easy_setopt(handle, CURLOPT_HTTPHEADER, transfer->headers);
	}
	curl_easy_setopt(handle, CURLOPT_URL, url);
	curl_easy_setopt(handle, CURLOPT_COPYPOSTFIELDS, text);
	curl_easy_setopt(handle, CURLOPT_PROXY, ""); /* whatever the environment says */
	/* etcd takes HTTP/2 for gRPC. */
	curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, timeout_ms);
	curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, (long)(PATIENT_TIMEOUT_NS / NS_PER_MS));
	curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(handle, CURLOPT_TCP_KEEPIDLE, PROBE_SECONDS);
	curl_easy_setopt(handle, CURLOPT_TCP_KEEPINTVL, PROBE_SECONDS);
	curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
	curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(handle, CURLOPT_PRIVATE, transfer);
	curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->reason);
	curl_easy_setopt(handle, CURLOPT_SHARE, gateway->tls_sessions);
	set_credentials(handle, gateway->settings);
	curl_multi_add_handle(gateway->multi, handle);
}

static void finish(struct gateway *gateway, struct transfer *transfer)
{
	curl_off_t handshake_us = 0;
	long connections = 0;

	if (!transfer->handle)
		return;
	curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &transfer->status);
	curl_easy_getinfo(transfer->handle, CURLINFO_NUM_CONNECTS, &connections);
	curl_easy_getinfo(transfer->handle, CURLINFO_APPCONNECT_TIME_T, &handshake_us);
	transfer->new_connection = connections > 0;
	transfer->handshake_done = handshake_us > 0;
	curl_multi_remove_handle(gateway->multi, transfer->handle);
	curl_easy_cleanup(TAKE_PTR(transfer->handle));
	curl_slist_free_all(TAKE_PTR(transfer->headers));
}

void gateway_wait(struct gateway *gateway, int fd, uint64_t timeout_ns)
{
	struct curl_waitfd other = { .fd = fd, .events = CURL_WAIT_POLLIN };
	const CURLMsg *message;
	int count;

	curl_multi_poll(gateway->multi, &other, fd >= 0, (int)howmany(timeout_ns, NS_PER_MS), NULL);
	curl_multi_perform(gateway->multi, &count);
	while ((message = curl_multi_info_read(gateway->multi, &count))) {
		struct transfer *transfer;

		curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, (char **)&transfer);
		transfer->outcome = message->data.result;
		finish(gateway, transfer);
	}
}

/* Where etcd puts it depends on its version, and on whether the answer is a stream. */
static const char *refusal_in(const json_t *answer)
{
	const json_t *inner = json_object_get(answer, "error");

	if (!inner)
		return json_get_text(answer, "message");
	return json_string_value(inner) ?: json_get_text(inner, "message") ?: "?";
}

static int refusal_code(const char *refusal)
{
	static const struct {
		const char *words;
		int code;
	} codes[] = {
		{ "user name is empty", -EKEYEXPIRED },
		{ "invalid auth token", -EKEYEXPIRED },
		/* Any change to a user or a role outdates every JWT. */
		{ "revision of auth store is old", -EKEYEXPIRED },
		{ "revision in header is old", -EKEYEXPIRED },
		{ "authentication failed", -EKEYREJECTED },
		{ "permission denied", -EACCES },
		{ "authentication is not enabled", -ENOTSUP },
	};

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		if (strstr(refusal, codes[i].words))
			return codes[i].code;
	return -ECOMM;
}

static int judge(const struct transfer *transfer, const json_t *answer,
		 struct gateway_request request, struct error *error)
{
	const char *refusal = refusal_in(answer);
	const char *password = json_get_text(request.body, "password");
	const char *text = transfer->received ?: "";

	if (transfer->outcome != CURLE_OK)
		return error_set(
			error, transfer->outcome == CURLE_OPERATION_TIMEDOUT ? -ETIMEDOUT : -ECOMM,
			"%s",
			*transfer->reason ? transfer->reason :
					    curl_easy_strerror(transfer->outcome));
	if (refusal)
		return error_set(error, refusal_code(refusal), "%.300s", refusal);
	if (transfer->status == 200 && json_is_object(answer))
		return 0;
	/* What answers in etcd's place may quote the request. */
	if (password && strstr(text, "password"))
		return error_set(error, -ECOMM, "HTTP status %ld", transfer->status);
	return error_set(error, -ECOMM, "HTTP status %ld: %.*s", transfer->status,
			 (int)MIN(strcspn(text, "\r\n"), 200), text);
}

static bool is_refusal(int r)
{
	return r < 0 && r != -ECOMM && r != -ETIMEDOUT;
}

static int call_once(struct gateway *gateway, struct gateway_request request, json_t **ret,
		     bool *ret_connected, struct error *error)
{
	AUTO_FREE char *endpoint = url_without_password(gateway->endpoints[gateway->current]);
	AUTO_JSON json_t *answer = NULL;
	struct transfer transfer;
	const char *remedy;
	int r;

	start(gateway, &transfer, request, (long)(gateway->timeout_ns / NS_PER_MS));
	while (transfer.handle)
		gateway_wait(gateway, -1, NS_PER_SEC);
	answer = json_loadb(transfer.received ?: "", transfer.size, JSON_DISABLE_EOF_CHECK, NULL);
	r = judge(&transfer, answer, request, error);
	free(TAKE_PTR(transfer.received));
	*ret_connected = transfer.new_connection || transfer.status;
	if (r == 0)
		*ret = TAKE_PTR(answer);
	if (r == 0 || is_refusal(r))
		return r;
	remedy = remedy_for(gateway->settings, endpoint, &transfer, error->text);
	gateway->current = (gateway->current + 1) % gateway->endpoint_count;
	return error_set(error, r, "etcd at %s: %s%s%s", endpoint, error->text, remedy ? "; " : "",
			 remedy ?: "");
}

int gateway_call(struct gateway *gateway, struct gateway_request request, json_t **ret,
		 struct error *error)
{
	size_t attempts = gateway->persistent ? gateway->endpoint_count : 1;
	bool connected, ever_connected = false;
	struct error latest;
	int r;

	*ret = NULL;
	do {
		r = call_once(gateway, request, ret, &connected, &latest);
		/* A member that is down must not hide what is wrong with the others. */
		if (r < 0 && (connected || !ever_connected))
			*error = latest;
		ever_connected |= connected;
	} while (r < 0 && !is_refusal(r) && --attempts > 0);
	return r;
}

void gateway_stream(struct gateway *gateway, struct transfer *transfer,
		    struct gateway_request request)
{
	gateway_stop(gateway, transfer);
	start(gateway, transfer, request, 0);
}

void gateway_stop(struct gateway *gateway, struct transfer *transfer)
{
	finish(gateway, transfer);
	free(transfer->received);
	*transfer = (struct transfer){};
}

json_t *transfer_take(struct transfer *transfer)
{
	char *end = transfer->size ? memchr(transfer->received, '\n', transfer->size) : NULL;
	json_t *message;

	if (!end)
		return NULL;
	message = json_loadb(transfer->received, end - transfer->received, 0, NULL);
	transfer->size -= end + 1 - transfer->received;
	memmove(transfer->received, end + 1, transfer->size);
	return message ?: json_null();
}
