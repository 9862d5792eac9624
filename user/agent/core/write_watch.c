// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/core/write_watch.h"

#include "base/host_loop.h"

#define READ_BYTES 4096

void write_watches_open(struct write_watches *set)
{
	*set = (struct write_watches){ .fd = host.loop->inotify_open(IN_NONBLOCK | IN_CLOEXEC) };
}

void write_watches_close(struct write_watches *set)
{
	for (size_t i = 0; i < set->count; i++)
		*set->list[i] = (struct write_watch){};
	free(set->list);
	close_and_reset(&set->fd);
}

static size_t first_with(const struct write_watches *set, int number)
{
	return LOWER_BOUND(i, set->count, set->list[i]->number < number);
}

static bool is_at(const struct write_watches *set, size_t i, int number)
{
	return i < set->count && set->list[i]->number == number;
}

void write_watch_start(struct write_watches *set, struct write_watch *watch, const char *directory)
{
	int number = host.loop->inotify_add(set->fd, directory, IN_MODIFY);
	size_t at = first_with(set, number);

	if (number < 0)
		return;
	*watch = (struct write_watch){ set, number };
	ARRAY_APPEND(set->list, set->count, watch);
	memmove(&set->list[at + 1], &set->list[at], (set->count - 1 - at) * sizeof(void *));
	set->list[at] = watch;
}

void write_watch_stop(struct write_watch *watch)
{
	struct write_watches *set = TAKE_PTR(watch->set);
	size_t first, at;

	if (!set)
		return;
	for (first = at = first_with(set, watch->number); set->list[at] != watch;)
		at++;
	memmove(&set->list[at], &set->list[at + 1], (--set->count - at) * sizeof(void *));
	if (!is_at(set, first, watch->number))
		host.loop->inotify_remove(set->fd, watch->number);
}

void write_watches_read(struct write_watches *set, void (*written)(struct write_watch *watch))
{
	_Alignas(struct inotify_event) char buffer[READ_BYTES];
	const struct inotify_event *event;
	ssize_t size;

	while (set->count &&
	       (size = host.loop->inotify_read(set->fd, buffer, sizeof(buffer))) > 0) {
		for (char *next = buffer; next < buffer + size;
		     next += sizeof(*event) + event->len) {
			event = (const struct inotify_event *)next;
			for (size_t i = 0; event->mask & IN_Q_OVERFLOW && i < set->count; i++)
				written(set->list[i]);
			for (size_t i = first_with(set, event->wd); is_at(set, i, event->wd); i++)
				written(set->list[i]);
		}
	}
}
