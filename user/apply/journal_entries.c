// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/journal_entries.h"

#include <search.h>
#include <sys/queue.h>

/* It exists while it has entries or children. The root's path is "". */
struct journal_directory {
	char *path;
	struct journal_entry *entries;
	struct journal_directory *parent;
	LIST_HEAD(, journal_directory) children;
	LIST_ENTRY(journal_directory) siblings;
};

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct journal_directory *)a)->path,
		      ((const struct journal_directory *)b)->path);
}

static struct journal_directory *find_directory(const struct journal_entries *entries,
						const char *path)
{
	struct journal_directory wanted = { .path = (char *)path };
	struct journal_directory **found = tfind(&wanted, &entries->index, compare_paths);

	return found ? *found : NULL;
}

/* Makes the directory and its missing parents, from the bottom up. */
static struct journal_directory *make_directory(struct journal_entries *entries, const char *dir)
{
	AUTO_FREE char *path = xstrdup(dir);
	struct journal_directory *child = NULL;

	for (;;) {
		struct journal_directory *directory = find_directory(entries, path);
		bool existed = directory != NULL;

		if (!existed) {
			directory = xcalloc(1, sizeof(*directory));
			directory->path = xstrdup(path);
			if (!tsearch(directory, &entries->index, compare_paths))
				abort();
		}
		if (child) {
			child->parent = directory;
			LIST_INSERT_HEAD(&directory->children, child, siblings);
		}
		if (existed || !*path)
			return find_directory(entries, dir);
		child = directory;
		*(strrchr(path, '/') ?: path) = '\0';
	}
}

static void prune(struct journal_entries *entries, struct journal_directory *directory)
{
	while (directory && !directory->entries && LIST_EMPTY(&directory->children)) {
		struct journal_directory *parent = directory->parent;

		if (parent)
			LIST_REMOVE(directory, siblings);
		tdelete(directory, &entries->index, compare_paths);
		free(directory->path);
		free(directory);
		directory = parent;
	}
}

struct journal_entry *journal_entries_find(const struct journal_entries *entries, const char *dir,
					   const char *name)
{
	const struct journal_directory *directory = find_directory(entries, dir);
	struct journal_entry *entry = directory ? directory->entries : NULL;

	while (entry && !streq(entry->name, name))
		entry = entry->next;
	return entry;
}

struct journal_entry *journal_entries_put(struct journal_entries *entries, const char *dir,
					  const char *name, const char *original)
{
	struct journal_entry *entry = journal_entries_find(entries, dir, name);

	if (!entry) {
		entry = xcalloc(1, sizeof(*entry));
		entry->directory = make_directory(entries, dir);
		entry->dir = entry->directory->path;
		entry->name = xstrdup(name);
		entry->next = entry->directory->entries;
		entry->directory->entries = entry;
		entries->count++;
	}
	free(entry->original);
	entry->original = xstrdup(original);
	return entry;
}

void journal_entries_drop(struct journal_entries *entries, struct journal_entry *entry)
{
	struct journal_entry **link = &entry->directory->entries;

	while (*link != entry)
		link = &(*link)->next;
	*link = entry->next;
	entries->count--;
	prune(entries, entry->directory);
	free(entry->name);
	free(entry->original);
	free(entry);
}

/* The directory after this one in a depth-first walk below `top`. */
static struct journal_directory *walk_on(struct journal_directory *directory,
					 const struct journal_directory *top)
{
	if (!LIST_EMPTY(&directory->children))
		return LIST_FIRST(&directory->children);
	while (directory != top && !LIST_NEXT(directory, siblings))
		directory = directory->parent;
	return directory == top ? NULL : LIST_NEXT(directory, siblings);
}

size_t journal_entries_list(const struct journal_entries *entries, const char *dir,
			    struct journal_entry ***ret)
{
	struct journal_directory *top = find_directory(entries, dir ?: "");
	struct journal_entry **list = NULL;
	size_t count = 0;

	for (struct journal_directory *at = top; at; at = walk_on(at, top))
		for (struct journal_entry *entry = at->entries; entry; entry = entry->next)
			ARRAY_APPEND(list, count, entry);
	*ret = list;
	return count;
}
