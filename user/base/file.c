// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/file.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdarg.h>

/* cgroup.procs of a very large job is the longest attribute. */
#define ATTRIBUTE_LIMIT_BYTES (64 * MIB)
#define BLANK_LIMIT_BYTES (64 * MIB)

int attribute_read(const char *dir, const char *name, char **ret)
{
	AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
	size_t size = 0;
	int r = file_read(path, ATTRIBUTE_LIMIT_BYTES, ret, &size);

	if (r < 0)
		return r;
	while (size > 0 && isspace((unsigned char)(*ret)[size - 1]))
		(*ret)[--size] = '\0';
	return 0;
}

static int leading_u64(const char *text, uint64_t *ret)
{
	if (!isdigit((unsigned char)*text))
		return -EBADMSG;
	*ret = strtoull(text, NULL, 10);
	return 0;
}

int attribute_read_u64(const char *dir, const char *name, uint64_t *ret)
{
	AUTO_FREE char *text = NULL;
	int r = attribute_read(dir, name, &text);

	if (r < 0)
		return r;
	if (streq(text, "max")) {
		*ret = NO_VALUE;
		return 0;
	}
	return leading_u64(text, ret);
}

int attribute_read_cpus(const char *dir, const char *name, struct cpumask *ret)
{
	AUTO_FREE char *text = NULL;
	int r = attribute_read(dir, name, &text);

	return r < 0 ? r : cpumask_parse(text, ret);
}

int text_field(const char *text, const char *key, uint64_t *ret)
{
	static const char separators[] = ": \t";

	for (const char *line = text; *line; line += *line == '\n') {
		const char *rest = skip_prefix(line, key);

		if (rest && strspn(rest, separators) > 0)
			return leading_u64(rest + strspn(rest, separators), ret);
		line = strchrnul(line, '\n');
	}
	return -ENODATA;
}

uint64_t pressure_total_ns(const char *text, const char *kind)
{
	const char *line = text ? strstr(text, kind) : NULL;
	const char *total = line ? strstr(line, "total=") : NULL;

	return total ? strtoull(total + strlen("total="), NULL, 10) * NS_PER_US : NO_VALUE;
}

int attribute_read_field(const char *dir, const char *name, const char *key, uint64_t *ret)
{
	AUTO_FREE char *text = NULL;
	int r = attribute_read(dir, name, &text);

	return text ? text_field(text, key, ret) : r;
}

int attribute_write(const char *dir, const char *name, const char *format, ...)
{
	AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
	char value[16 * KIB];
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(value, sizeof(value), format, arguments);
	va_end(arguments);
	if (length < 0 || (size_t)length + 1 >= sizeof(value))
		return -E2BIG;
	memcpy(value + length, "\n", sizeof("\n"));
	return host.files->write(path, value);
}

int make_directories(const char *path, mode_t mode)
{
	AUTO_FREE char *prefix = xasprintf("%s/", path);
	int r = host.files->mkdir(path, mode);

	if (r == 0 || r == -EEXIST)
		return 0;
	for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		r = host.files->mkdir(prefix, slash[1] ? 0755 : mode);
		if (r < 0 && r != -EEXIST)
			return r;
		*slash = '/';
	}
	return 0;
}

bool path_exists(const char *path)
{
	return host.files->stat(path, &(struct stat){}) == 0;
}

bool file_is_blank(const char *path)
{
	AUTO_FREE char *text = NULL;
	size_t size = 0;

	if (file_read(path, BLANK_LIMIT_BYTES, &text, &size) < 0)
		return false;
	while (size && !text[size - 1])
		size--;
	return size == 0;
}

struct listing {
	const char *dir, *pattern;
	struct path_list *list;
};

static void add_path(const char *name, bool is_directory, void *context)
{
	const struct listing *listing = context;

	if (listing->pattern ? fnmatch(listing->pattern, name, 0) == 0 : is_directory)
		ARRAY_APPEND(listing->list->paths, listing->list->count,
			     xasprintf("%s/%s", listing->dir, name));
}

static int compare_paths(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

int list_matching(const char *dir, const char *pattern, struct path_list *list)
{
	size_t first = list->count;
	int r = host.files->list(dir, add_path, &(struct listing){ dir, pattern, list });

	if (list->count > first)
		qsort(list->paths + first, list->count - first, sizeof(char *), compare_paths);
	return r;
}

void path_list_free(struct path_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->paths[i]);
	free(list->paths);
}
