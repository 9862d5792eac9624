// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finds the executables that ExemptPrograms names. See docs/reference/logins.md. */

#include <libgen.h>

#include "measure/program_time.h"

#define DEPTH_LIMIT 4 /* cc1 is at 3 */
#define ENTRIES_LIMIT 100000

static const char *const search_path[] = { "/usr/local/sbin", "/usr/local/bin", "/usr/sbin",
					   "/usr/bin",	      "/sbin",		"/bin" };
static const char *const helper_directories[] = { "lib", "lib64", "libexec" };

struct search {
	struct path_list *files;
	struct {
		dev_t device;
		ino_t inode;
	} ids[PROGRAM_FILES_LIMIT];
	size_t entries;
	bool overflowed;
};

/* NULL if it is a program that only root can change, and otherwise why not. */
static const char *add_file(struct search *search, const char *path)
{
	size_t count = search->files->count;
	struct stat status;
	char start[2] = {};

	if (host.files->stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
	    !(status.st_mode & 0111))
		return "is not an executable file";
	if (status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH))
		return "must belong to root, and be writable by nobody else";
	if (host.files->peek(path, &status, start, 2) == 2 && memcmp(start, "#!", 2) == 0)
		return "is a script, which runs as its interpreter; name the programs that it "
		       "starts";
	for (size_t i = 0; i < count; i++)
		if (search->ids[i].device == status.st_dev && search->ids[i].inode == status.st_ino)
			return NULL;
	search->overflowed |= count == PROGRAM_FILES_LIMIT;
	if (search->overflowed)
		return NULL;
	search->ids[count].device = status.st_dev;
	search->ids[count].inode = status.st_ino;
	ARRAY_APPEND(search->files->paths, search->files->count, xstrdup(path));
	return NULL;
}

/* Links are not followed: one may lead to a shell or an interpreter. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_LIMIT */
static int add_directory(struct search *search, const char *directory, unsigned depth)
{
	AUTO_PATH_LIST struct path_list entries = {};
	int r = list_matching(directory, "*", &entries);
	char target[2];

	for (size_t i = 0; i < entries.count && !search->overflowed; i++) {
		const char *path = entries.paths[i];

		search->overflowed = ++search->entries > ENTRIES_LIMIT;
		if (host.files->read_link(path, target, sizeof(target)) < 0 &&
		    add_file(search, path) && depth < DEPTH_LIMIT)
			add_directory(search, path, depth + 1);
	}
	return r;
}

/* PREFIX/bin/NAME keeps the programs that do its work in PREFIX/lib/NAME or PREFIX/libexec/NAME. */
static const char *add_program(struct search *search, const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);
	const char *name = strrchr(path, '/') + 1, *prefix = dirname(dirname(copy));
	const char *refusal = add_file(search, path);

	for (size_t i = 0; !refusal && i < ARRAY_SIZE(helper_directories); i++) {
		AUTO_FREE char *directory = xasprintf("%s/%s/%s", streq(prefix, "/") ? "" : prefix,
						      helper_directories[i], name);

		add_directory(search, directory, 1);
	}
	return refusal;
}

static const char *add_item(struct search *search, const char *item)
{
	const char *refusal = "is not installed in /usr/bin or beside it; give its full path";

	if (*item == '/')
		return add_directory(search, item, 1) == 0 ? NULL : add_program(search, item);
	if (strchr(item, '/'))
		return "is neither a name nor a full path";
	for (size_t i = 0; i < ARRAY_SIZE(search_path); i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", search_path[i], item);
		const char *outcome = path_exists(path) ? add_program(search, path) : refusal;

		refusal = refusal ? outcome : NULL;
	}
	return refusal;
}

int program_files_find(const char *list, struct path_list *ret, struct error *error)
{
	AUTO_FREE struct search *search = xcalloc(1, sizeof(*search));
	AUTO_FREE char *items = xstrdup(list);
	char *state = NULL;
	int r = 0;

	search->files = ret;
	for (char *item = strtok_r(items, ", \t", &state); item;
	     item = strtok_r(NULL, ", \t", &state)) {
		const char *refusal = add_item(search, item);

		if (search->overflowed)
			return error_set(error, -ENOENT,
					 "%.200s takes the list past %d programs or %d files", item,
					 PROGRAM_FILES_LIMIT, ENTRIES_LIMIT);
		if (refusal)
			r = error_set(error, -ENOENT, "%.200s %s", item, refusal);
	}
	return r;
}
