// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/jobs/waiter.h"

#include <poll.h>

#include "base/clock.h"
#include "base/log.h"
#include "command/view.h"

#define RECONNECT_INTERVAL_MS 200
#define RESTART_PATIENCE_NS (3 * NS_PER_SEC)

void waiter_clear(struct waiter *waiter)
{
	client_close(&waiter->client);
	json_decref(waiter->job);
}

int find_job_patiently(const char *reference, json_t **ret, struct error *error)
{
	uint64_t deadline_ns = monotonic_ns() + RESTART_PATIENCE_NS;
	int r;

	while ((r = job_call("show", reference, ret, error)) == -ENOTCONN &&
	       monotonic_ns() < deadline_ns)
		poll(NULL, 0, RECONNECT_INTERVAL_MS);
	return r;
}

/* By its id, since a newer job can take its name. */
static int ask(struct waiter *waiter, struct error *error)
{
	AUTO_JSON json_t *request = job_request_new("wait", field_count(waiter->job, "id").text);

	if (client_connect(&waiter->client, error) < 0 ||
	    client_send(&waiter->client, request, -1, error) < 0)
		return -ENOTCONN;
	return 0;
}

/* poll() does the waiting, since a read gives up after a minute. */
static int receive(struct waiter *waiter, int timeout_ms, struct error *error)
{
	struct pollfd source = { .fd = waiter->client.fd, .events = POLLIN };
	AUTO_JSON json_t *reply = NULL;
	int r;

	if (poll(&source, 1, timeout_ms) <= 0)
		return 0;
	r = client_receive(&waiter->client, &reply, error);
	if (r < 0)
		return r;
	client_close(&waiter->client);
	if (!json_get_text(json_object_get(reply, "result"), "state"))
		return error_set(error, -EBADMSG, "the agent's answer is not a job's record");
	json_decref(waiter->job);
	waiter->job = json_incref(json_object_get(reply, "result"));
	return job_is_over(waiter->job);
}

/* An observer answers while the agent is away, and knows nothing of its jobs. */
static bool is_passing(const struct waiter *waiter, int r)
{
	return r == -ENOTCONN || r == -ETIMEDOUT || r == -EBUSY ||
		(r == -EROFS && waiter->agent_went);
}

int waiter_wait(struct waiter *waiter, int timeout_ms, struct error *error)
{
	int r;

	if (job_is_over(waiter->job))
		return 1;
	r = waiter->client.fd < 0 ? ask(waiter, error) : 0;
	if (r == 0)
		r = receive(waiter, timeout_ms, error);
	if (!is_passing(waiter, r))
		return r;
	client_close(&waiter->client);
	if (r == -ENOTCONN && !waiter->agent_went) {
		log_info("the agent has gone; waiting for it to come back");
		waiter->agent_went = true;
	}
	poll(NULL, 0, RECONNECT_INTERVAL_MS);
	return 0;
}

void waiter_refresh(struct waiter *waiter)
{
	AUTO_JSON json_t *job = NULL;
	struct error ignored;

	job_call("show", field_count(waiter->job, "id").text, &job, &ignored);
	/* An observer's job of that number is another. */
	if (!json_get_bool(job, "submitted"))
		return;
	json_decref(waiter->job);
	waiter->job = TAKE_PTR(job);
}
