// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Watches on directories. Each is a deferred source of the real loop, enabled while it has events.
 */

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

size_t watched_directories(void)
{
	const struct watch *watch;
	size_t count = 0;

	LIST_FOREACH(watch, &watches, link)
		count++;
	return count;
}

void sim_notify(const struct sim_file *directory, uint32_t mask, const char *name)
{
	struct watch *watch;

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
