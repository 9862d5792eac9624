// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/kept.h"

#define KEPT_PER_USER 4096
#define KEPT_LIMIT 16384

struct entry {
	uint64_t id, end_seconds;
	uint32_t tasks, uid, bytes;
};

struct kept {
	char *directory;
	struct entry *entries; /* by id */
	size_t count;
	uint64_t oldest_seconds; /* no entry ended before it */
};

static char *entry_path(const struct kept *kept, const struct entry *entry)
{
	return xasprintf("%s/%" PRIu64 "-%u-%u-%" PRIu64 "-%u.kept", kept->directory, entry->id,
			 entry->tasks, entry->uid, entry->end_seconds, entry->bytes);
}

static void insert(struct kept *kept, struct entry entry)
{
	size_t i = kept->count++;

	kept->entries = xreallocarray(kept->entries, kept->count, sizeof(entry));
	for (; i > 0 && kept->entries[i - 1].id > entry.id; i--)
		kept->entries[i] = kept->entries[i - 1];
	kept->entries[i] = entry;
	kept->oldest_seconds = MIN(kept->oldest_seconds, entry.end_seconds);
}

static uint64_t take_number(char **text)
{
	*text += **text == '-';
	return strtoull(*text, text, 10) & (INT64_MAX >> 1);
}

struct kept *kept_open(const char *directory, const struct path_list *files)
{
	struct kept *kept = xcalloc(1, sizeof(*kept));

	kept->directory = xstrdup(directory);
	kept->oldest_seconds = NO_VALUE;
	for (size_t i = 0; i < files->count; i++) {
		char *name = basename(files->paths[i]);
		AUTO_FREE char *path = NULL;
		struct entry entry;

		entry.id = take_number(&name);
		entry.tasks = take_number(&name);
		entry.uid = take_number(&name);
		entry.end_seconds = take_number(&name);
		entry.bytes = take_number(&name);
		path = entry_path(kept, &entry);
		if (streq(path, files->paths[i]))
			insert(kept, entry);
	}
	return kept;
}

void kept_close(struct kept *kept)
{
	free(kept->directory);
	free(kept->entries);
	free(kept);
}

/* Returns whether the secrets are gone. */
static bool delete_files(const struct kept *kept, const struct entry *entry)
{
	AUTO_FREE char *payload = payload_path(kept->directory, entry->id);
	AUTO_FREE char *path = entry_path(kept, entry);
	int r = host.files->unlink(payload);

	if (r < 0 && r != -ENOENT)
		return false;
	host.files->unlink(path);
	return true;
}

/* Deletes the oldest of that user's, or with NO_VALUE of all, if they are past a limit. */
static bool trim(struct kept *kept, uint64_t uid, uint64_t most, uint64_t most_bytes)
{
	struct entry *oldest = NULL, *end = kept->entries + kept->count;
	uint64_t count = 0, bytes = 0;

	for (struct entry *entry = kept->entries; entry < end; entry++) {
		if (uid != NO_VALUE && entry->uid != uid)
			continue;
		count++;
		bytes += entry->bytes;
		oldest = oldest && oldest->end_seconds <= entry->end_seconds ? oldest : entry;
	}
	if (!oldest || (count <= most && bytes <= most_bytes) || !delete_files(kept, oldest))
		return false;
	memmove(oldest, oldest + 1, (end - oldest - 1) * sizeof(*oldest));
	kept->count--;
	return true;
}

void kept_add(struct kept *kept, const char *path, const struct submission *submission)
{
	const struct entry entry = { submission_id(submission), realtime_ns() / NS_PER_SEC,
				     submission->array.tasks, submission->credentials.uid,
				     submission->payload_bytes };
	AUTO_FREE char *new_path = entry_path(kept, &entry);

	/* Even if it keeps its name, so that its payload is deleted in time. */
	host.files->rename(path, new_path);
	insert(kept, entry);
	while (trim(kept, entry.uid, KEPT_PER_USER, STORED_BYTES_PER_USER) ||
	       trim(kept, NO_VALUE, KEPT_LIMIT, NO_VALUE))
		continue;
}

void kept_expire(struct kept *kept, uint64_t retention_ns)
{
	/* With no retention, not even a clock that was set back keeps one. */
	uint64_t until_seconds = retention_ns ?
		subtract_or_zero(realtime_ns(), retention_ns) / NS_PER_SEC :
		NO_VALUE;
	size_t left = 0;

	if (kept->oldest_seconds >= until_seconds)
		return;
	kept->oldest_seconds = NO_VALUE;
	for (size_t i = 0; i < kept->count; i++) {
		const struct entry *entry = &kept->entries[i];

		if (entry->end_seconds < until_seconds && delete_files(kept, entry))
			continue;
		kept->oldest_seconds = MIN(kept->oldest_seconds, entry->end_seconds);
		kept->entries[left++] = *entry;
	}
	kept->count = left;
}

static int compare_to_entry(const void *key, const void *element)
{
	const struct entry *entry = element;
	uint64_t id = *(const uint64_t *)key;

	return id < entry->id ? -1 : id > entry->id + entry->tasks;
}

static const struct entry *find_entry(const struct kept *kept, uint64_t id)
{
	return kept->count ?
		bsearch(&id, kept->entries, kept->count, sizeof(struct entry), compare_to_entry) :
		NULL;
}

char *kept_find(const struct kept *kept, uint64_t id, uint64_t *ret_own_id)
{
	const struct entry *entry = find_entry(kept, id);

	if (!entry)
		return NULL;
	*ret_own_id = entry->id;
	return entry_path(kept, entry);
}

bool kept_has(const struct kept *kept, uint64_t id)
{
	return find_entry(kept, id);
}

uint64_t kept_last_id(const struct kept *kept)
{
	const struct entry *last = kept->count ? &kept->entries[kept->count - 1] : NULL;

	return last ? last->id + last->tasks : 0;
}
