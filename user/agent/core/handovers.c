// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/core/handovers.h"

#include <sys/socket.h>

#include "base/clock.h"

#define REQUESTS_LIMIT 256
#define SILENCE_LIMIT_NS (10 * NS_PER_SEC)

struct handover {
	STAILQ_ENTRY(handover) link;
	char *line;
	int fd;
};

void handovers_init(struct handovers *handovers)
{
	*handovers = (struct handovers){};
	STAILQ_INIT(&handovers->queue);
}

static uint64_t count_waiting(const struct handovers *handovers)
{
	return handovers->queued + subtract_or_zero(handovers->sent, handovers->taken);
}

void handovers_add(struct handovers *handovers, const char *kind, const json_t *message, int fd)
{
	struct handover *handover = xcalloc(1, sizeof(*handover));
	AUTO_FREE char *text = json_line(message);

	if (!count_waiting(handovers))
		handovers->silent_since_ns = monotonic_ns();
	*handover = (struct handover){ .line = xasprintf("%s%s", kind, text), .fd = fd };
	STAILQ_INSERT_TAIL(&handovers->queue, handover, link);
	handovers->queued++;
}

static struct handover *take_first(struct handovers *handovers)
{
	struct handover *handover = STAILQ_FIRST(&handovers->queue);

	STAILQ_REMOVE_HEAD(&handovers->queue, link);
	handovers->queued--;
	return handover;
}

void handovers_send(struct handovers *handovers, struct helper *helper)
{
	while (handovers->queued && helper_can_send(helper)) {
		AUTO_FREE struct handover *handover = take_first(handovers);

		handovers->sent++;
		helper_send(helper, handover->line, handover->fd);
	}
}

void handovers_take_report(struct handovers *handovers, const json_t *report)
{
	handovers->taken = json_get_int(report, "requests");
	handovers->silent_since_ns = monotonic_ns();
}

void handovers_forget_helper(struct handovers *handovers)
{
	handovers->sent = handovers->taken = 0;
}

void handovers_refuse(struct handovers *handovers, const char *topic)
{
	AUTO_FREE char *refusal = xasprintf(
		"{\"error\":\"%s is not running; ballast status says why\",\"code\":\"failed\"}\n",
		topic);

	while (handovers->queued) {
		AUTO_FREE struct handover *handover = take_first(handovers);

		send(handover->fd, refusal, strlen(refusal), MSG_NOSIGNAL | MSG_DONTWAIT);
		close(handover->fd);
		free(handover->line);
	}
}

bool handovers_are_stuck(const struct handovers *handovers)
{
	uint64_t waiting = count_waiting(handovers);

	return waiting >= REQUESTS_LIMIT ||
		(waiting && monotonic_ns() - handovers->silent_since_ns > SILENCE_LIMIT_NS);
}
