// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/user_names.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>

#include "agent/loop_ops.h"
#include "base/clock.h"

#define PATIENCE_NS (500 * NS_PER_MS)

struct entry {
	struct entry *next;
	uid_t uid;
	char number[12];
	char *name; /* the thread's, until `answered` */
	sem_t wake;
	atomic_bool answered;
};

struct user_names {
	struct entry *entries;
};

struct user_names *user_names_new(void)
{
	return xcalloc(1, sizeof(struct user_names));
}

void user_names_free(struct user_names *names)
{
	while (names && names->entries) {
		struct entry *entry = names->entries;

		names->entries = entry->next;
		if (entry->answered) {
			free(entry->name);
			free(entry);
		}
	}
	free(names);
}

static void *look_up(void *argument)
{
	struct entry *entry = argument;

	entry->name = host.accounts->user_name(entry->uid);
	entry->answered = true;
	sem_post(&entry->wake);
	return NULL;
}

static struct entry *add_entry(struct user_names *names, uid_t uid, bool wait)
{
	struct entry *entry = xcalloc(1, sizeof(*entry));
	uint64_t deadline_ns = monotonic_ns() + PATIENCE_NS;
	const struct timespec deadline = { (time_t)(deadline_ns / NS_PER_SEC),
					   (long)(deadline_ns % NS_PER_SEC) };

	entry->next = names->entries;
	entry->uid = uid;
	snprintf(entry->number, sizeof(entry->number), "%u", uid);
	sem_init(&entry->wake, 0, 0);
	names->entries = entry;
	if (host.loop->start_thread(look_up, entry) < 0)
		entry->answered = true;
	else if (wait)
		sem_clockwait(&entry->wake, CLOCK_MONOTONIC, &deadline);
	return entry;
}

const char *user_name(struct user_names *names, uid_t uid)
{
	struct entry *entry = names->entries;
	bool directory_is_slow = false;

	for (; entry && entry->uid != uid; entry = entry->next)
		directory_is_slow |= !entry->answered;
	if (!entry)
		entry = add_entry(names, uid, !directory_is_slow);
	return entry->answered && entry->name ? entry->name : entry->number;
}
