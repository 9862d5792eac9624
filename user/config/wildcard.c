// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/wildcard.h"

#include <fnmatch.h>

struct matching {
	const char *folder, *pattern;
	struct path_list *matches;
};

/* What editors and package managers leave beside a file. */
static bool is_leftover(const char *name)
{
	static const char *const patterns[] = { "*~",	   "#*#",      "*.bak",	    "*.dpkg-*",
						"*.ucf-*", "*.rpmnew", "*.rpmorig", "*.rpmsave" };

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	return false;
}

static void add_if_matching(const char *name, bool is_directory, void *context)
{
	const struct matching *matching = context;

	if (fnmatch(matching->pattern, name, FNM_PERIOD) == 0 && !is_leftover(name))
		ARRAY_APPEND(matching->matches->paths, matching->matches->count,
			     xasprintf("%s%s", matching->folder, name));
}

/* Replaces each folder in the list by what matches inside it. */
static int descend(struct path_list *list, const char *pattern, bool may_be_absent, size_t *budget,
		   struct error *error)
{
	AUTO_PATH_LIST struct path_list folders = *list;

	*list = (struct path_list){};
	for (size_t i = 0; i < folders.count; i++) {
		const char *folder = folders.paths[i];
		int r = host.files->list(*folder ? folder : ".", add_if_matching,
					 &(struct matching){ folder, pattern, list });

		if (list->count + i >= *budget)
			return -E2BIG;
		if (r < 0 && !(may_be_absent && (r == -ENOENT || r == -ENOTDIR)))
			return error_errno(error, r, "cannot list %s", *folder ? folder : ".");
	}
	*budget -= folders.count + list->count;
	return 0;
}

static void append_to_each(struct path_list *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		REPLACE_PTR(list->paths[i], xasprintf("%s%s", list->paths[i], text));
}

/* A link to nothing is kept, so that the reader says so. A pipe would make it wait. */
static bool is_worth_reading(const char *path)
{
	struct stat status;
	int r = host.files->stat(path, &status);
	char target[2];

	if (r == -ENOENT || r == -ENOTDIR)
		return host.files->read_link(path, target, sizeof(target)) == 0;
	return r < 0 || S_ISREG(status.st_mode);
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

int wildcard_expand(const char *base, const char *pattern, size_t *budget, struct path_list *ret,
		    struct error *error)
{
	AUTO_PATH_LIST struct path_list found = {};
	AUTO_FREE char *copy = xstrdup(pattern);
	bool past_wildcard = false;

	if (strlen(pattern) >= PATH_MAX)
		return error_set(error, -ENAMETOOLONG, "the pattern is longer than %d bytes",
				 PATH_MAX - 1);
	ARRAY_APPEND(found.paths, found.count, xstrdup(base));
	for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
		if (has_wildcard(part)) {
			int r = descend(&found, part, past_wildcard, budget, error);

			if (r < 0)
				return r;
			past_wildcard = true;
		} else {
			append_to_each(&found, part);
		}
		if (rest)
			append_to_each(&found, "/");
	}
	for (size_t i = 0; i < found.count; i++)
		if (is_worth_reading(found.paths[i]))
			ARRAY_APPEND(ret->paths, ret->count, TAKE_PTR(found.paths[i]));
	if (ret->count)
		qsort(ret->paths, ret->count, sizeof(char *), compare_paths);
	return 0;
}
