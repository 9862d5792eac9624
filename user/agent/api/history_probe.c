// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/api/history_probe.h"

#include <sys/socket.h>

#include "agent/report/report.h"

#define PATIENCE_NS (3 * NS_PER_SEC)
#define READ_BYTES (64 * KIB)

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct history_probe *probe = context;
	struct bytes *reply = &probe->reply;
	ssize_t n = recv(fd, bytes_reserve(reply, READ_BYTES), READ_BYTES, MSG_DONTWAIT);
	AUTO_JSON json_t *message = NULL;

	if (n < 0 && errno == EAGAIN)
		return 0;
	reply->end += MAX(n, 0);
	if (n > 0 && !bytes_find_newline(reply))
		return 0;
	message = json_loadb(bytes_front(reply), bytes_size(reply), 0, NULL);
	probe->result = json_incref(json_object_get(message, "result"));
	probe->answered = true;
	probe->agent->notify->answered(probe->agent);
	return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

struct history_probe *history_probe_start(struct agent *agent, const json_t *message)
{
	struct history_probe *probe = xcalloc(1, sizeof(*probe));
	int ends[2];

	*probe = (struct history_probe){ agent, .fd = -1 };
	if (history_check(agent->history, &(struct error){}) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return probe;
	probe->fd = ends[0];
	if (sd_event_add_io(agent->loop, &probe->source, probe->fd, EPOLLIN, on_readable, probe) >=
	    0)
		probe->due_ns = monotonic_ns() + PATIENCE_NS;
	history_hand_over(agent->history, message, ends[1]);
	return probe;
}

void history_probe_free(struct history_probe **pointer)
{
	AUTO_FREE struct history_probe *probe = TAKE_PTR(*pointer);

	if (!probe)
		return;
	sd_event_source_disable_unref(probe->source);
	close_and_reset(&probe->fd);
	bytes_clear(&probe->reply);
	json_decref(probe->result);
}
