// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/core/handovers.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/replies.h"

#define REQUESTS_LIMIT 256
#define REQUESTS_PER_PERSON 32
#define SILENCE_LIMIT_NS (10 * NS_PER_SEC)

struct handover {
	STAILQ_ENTRY(handover) link;
	char *line;
	int fd;
	uint64_t person;
};

void handovers_init(struct handovers *handovers)
{
	*handovers = (struct handovers){};
	STAILQ_INIT(&handovers->queue);
	STAILQ_INIT(&handovers->untaken);
}

static uint64_t count_waiting(const struct handovers *handovers)
{
	return handovers->queued + subtract_or_zero(handovers->sent, handovers->taken);
}

static unsigned count_of(const struct handover_list *list, uint64_t person)
{
	const struct handover *handover;
	unsigned count = 0;

	STAILQ_FOREACH(handover, list, link)
	count += handover->person == person;
	return count;
}

static void refuse(int fd, const char *code, const char *text)
{
	AUTO_FREE char *line = xasprintf("{\"error\":\"%s\",\"code\":\"%s\"}\n", text, code);

	send(fd, line, strlen(line), MSG_NOSIGNAL | MSG_DONTWAIT);
	close(fd);
}

void handovers_add(struct handovers *handovers, const char *kind, const json_t *message, int fd)
{
	uint64_t person = message_person(message);
	AUTO_FREE char *text = NULL;
	struct handover *handover;

	if (person != 0 &&
	    count_of(&handovers->queue, person) + count_of(&handovers->untaken, person) >=
		    REQUESTS_PER_PERSON) {
		text = xasprintf("you have %d requests waiting for the helper, which is the limit; "
				 "let some finish",
				 REQUESTS_PER_PERSON);
		refuse(fd, "busy", text);
		return;
	}
	text = json_line(message);
	handover = xcalloc(1, sizeof(*handover));
	if (!count_waiting(handovers))
		handovers->silent_since_ns = monotonic_ns();
	*handover = (struct handover){ .line = xasprintf("%s%s", kind, text),
				       .fd = fd,
				       .person = person };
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
		struct handover *handover = take_first(handovers);

		handovers->sent++;
		STAILQ_INSERT_TAIL(&handovers->untaken, handover, link);
		helper_send(helper, TAKE_PTR(handover->line), take_fd(&handover->fd));
	}
}

static void mark_taken(struct handovers *handovers, uint64_t taken)
{
	for (; handovers->taken < MIN(taken, handovers->sent); handovers->taken++) {
		struct handover *handover = STAILQ_FIRST(&handovers->untaken);

		STAILQ_REMOVE_HEAD(&handovers->untaken, link);
		free(handover);
	}
}

void handovers_take_report(struct handovers *handovers, const json_t *report)
{
	mark_taken(handovers, json_get_int(report, "requests"));
	handovers->silent_since_ns = monotonic_ns();
}

void handovers_forget_helper(struct handovers *handovers)
{
	mark_taken(handovers, handovers->sent);
	handovers->sent = handovers->taken = 0;
}

void handovers_refuse(struct handovers *handovers, const char *topic)
{
	AUTO_FREE char *refusal = xasprintf("%s is not running; ballast status says why", topic);

	while (handovers->queued) {
		AUTO_FREE struct handover *handover = take_first(handovers);

		refuse(handover->fd, "failed", refusal);
		free(handover->line);
	}
}

bool handovers_are_stuck(const struct handovers *handovers)
{
	uint64_t waiting = count_waiting(handovers);

	return waiting >= REQUESTS_LIMIT ||
		(waiting && monotonic_ns() - handovers->silent_since_ns > SILENCE_LIMIT_NS);
}
