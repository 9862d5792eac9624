// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Watches on directories. Each is a deferred source of the real loop, enabled while it has events.
 */

#include <sys/eventfd.h>
#include <sys/inotify.h>

#include "agent/node/parts.h"

struct change {
	STAILQ_ENTRY(change) link;
	struct inotify_event event; /* last, since its name follows it */
};

struct watch {
	LIST_ENTRY(watch) link;
	const struct sim_file *directory;
	uint32_t mask;
	sd_event_source *source;
	sd_event_inotify_handler_t handler;
	void *context;
	STAILQ_HEAD(, change) changes;
};

static LIST_HEAD(, watch) watches;

static struct change *take_change(struct watch *watch)
{
	struct change *change = STAILQ_FIRST(&watch->changes);

	STAILQ_REMOVE_HEAD(&watch->changes, link);
	return change;
}

static int deliver(sd_event_source *source, void *context)
{
	struct watch *watch = context;
	AUTO_FREE struct change *change = take_change(watch);

	if (STAILQ_EMPTY(&watch->changes))
		sd_event_source_set_enabled(source, SD_EVENT_OFF);
	return watch->handler(source, &change->event, watch->context);
}

static void free_watch(void *context)
{
	struct watch *watch = context;

	while (!STAILQ_EMPTY(&watch->changes))
		free(take_change(watch));
	LIST_REMOVE(watch, link);
	free(watch);
}

int sim_add_inotify(sd_event *loop, sd_event_source **ret, const char *path, uint32_t mask,
		    sd_event_inotify_handler_t handler, void *context)
{
	const struct sim_file *directory = sim_find(path);
	struct watch *watch;

	if (!directory || faults.no_inotify)
		return directory ? -ENOSPC : -ENOENT;
	watch = xcalloc(1, sizeof(*watch));
	*watch = (struct watch){
		.directory = directory, .mask = mask, .handler = handler, .context = context
	};
	STAILQ_INIT(&watch->changes);
	LIST_INSERT_HEAD(&watches, watch, link);
	if (sd_event_add_defer(loop, &watch->source, deliver, watch) < 0)
		sim_fail("cannot add a source to the loop");
	sd_event_source_set_enabled(watch->source, SD_EVENT_OFF);
	sd_event_source_set_destroy_callback(watch->source, free_watch);
	*ret = watch->source;
	return 0;
}

/* The watches that the agent reads for itself. It has one such descriptor, and waits for writes. */
static struct plain_watch {
	const struct sim_file *directory;
	int number;
	bool written;
} * plain;
static size_t plain_count;
static int last_number;

int sim_inotify_open(int flags)
{
	free(TAKE_PTR(plain));
	plain_count = 0;
	return eventfd(0, EFD_CLOEXEC);
}

int sim_inotify_add(int fd, const char *path, uint32_t mask)
{
	const struct sim_file *directory = sim_find(path);

	if (!directory || faults.no_inotify)
		return -1;
	for (size_t i = 0; i < plain_count; i++)
		if (plain[i].directory == directory)
			return plain[i].number;
	ARRAY_APPEND(plain, plain_count, (struct plain_watch){ directory, ++last_number, false });
	return last_number;
}

int sim_inotify_remove(int fd, int number)
{
	for (size_t i = 0; i < plain_count; i++)
		if (plain[i].number == number)
			plain[i] = plain[--plain_count];
	return 0;
}

ssize_t sim_inotify_read(int fd, void *buffer, size_t size)
{
	struct inotify_event *events = buffer;
	size_t count = 0;

	for (size_t i = 0; i < plain_count && count < size / sizeof(*events); i++) {
		if (plain[i].written)
			events[count++] =
				(struct inotify_event){ .wd = plain[i].number, .mask = IN_MODIFY };
		plain[i].written = false;
	}
	return (ssize_t)(count * sizeof(*events));
}

size_t watched_directories(void)
{
	const struct watch *watch;
	size_t count = plain_count;

	LIST_FOREACH(watch, &watches, link)
		count++;
	return count;
}

void sim_notify(const struct sim_file *directory, uint32_t mask, const char *name)
{
	struct watch *watch;

	for (size_t i = 0; i < plain_count; i++)
		plain[i].written |= plain[i].directory == directory && mask & IN_MODIFY;
	LIST_FOREACH(watch, &watches, link) {
		struct change *change;

		if (watch->directory != directory || !(watch->mask & mask & IN_ALL_EVENTS))
			continue;
		change = xcalloc(1, sizeof(*change) + strlen(name) + 1);
		change->event.mask = mask;
		change->event.len = strlen(name) + 1;
		memcpy(change->event.name, name, change->event.len);
		STAILQ_INSERT_TAIL(&watch->changes, change, link);
		sd_event_source_set_enabled(watch->source, SD_EVENT_ON);
	}
}
