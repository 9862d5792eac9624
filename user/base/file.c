// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/file.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>

/* cgroup.procs of a very large job is the longest attribute. */
#define ATTRIBUTE_LIMIT_BYTES (64 * MIB)

int file_read(const char *path, size_t limit_bytes, char **ret, size_t *ret_size)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	size_t size = 0, capacity = 4096;
	AUTO_FREE char *contents = NULL;

	if (fd < 0)
		return -errno;
	contents = xreallocarray(NULL, capacity + 1, 1);
	for (;;) {
		ssize_t n = read(fd, contents + size, capacity - size);

		if (n < 0 && errno == EINTR)
			continue;
		if (n < 0)
			return -errno;
		if (n == 0)
			break;
		size += n;
		if (size > limit_bytes)
			return -EFBIG;
		if (size == capacity) {
			capacity = MIN(capacity * 2, limit_bytes + 1);
			contents = xreallocarray(contents, capacity + 1, 1);
		}
	}
	contents[size] = '\0';
	*ret = TAKE_PTR(contents);
	if (ret_size)
		*ret_size = size;
	return 0;
}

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

int attribute_read_field(const char *dir, const char *name, const char *key, uint64_t *ret)
{
	AUTO_FREE char *text = NULL;
	int r = attribute_read(dir, name, &text);

	return text ? text_field(text, key, ret) : r;
}

int attribute_write(const char *dir, const char *name, const char *format, ...)
{
	AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY);
	char value[16 * KIB];
	va_list arguments;
	int length;

	if (fd < 0)
		return -errno;
	va_start(arguments, format);
	length = vsnprintf(value, sizeof(value), format, arguments);
	va_end(arguments);
	if (length < 0 || (size_t)length >= sizeof(value))
		return -E2BIG;
	value[length++] = '\n';
	return write(fd, value, length) < 0 ? -errno : 0;
}

int write_all(int fd, const void *data, size_t size)
{
	const char *next = data;

	while (size > 0) {
		ssize_t n = write(fd, next, size);

		if (n < 0 && errno == EINTR)
			continue;
		if (n < 0)
			return -errno;
		next += n;
		size -= n;
	}
	return 0;
}

int file_replace(const char *path, const char *contents, mode_t mode, enum durability durability)
{
	AUTO_FREE char *draft = xasprintf("%s.new", path);
	AUTO_CLOSE int fd =
		open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, mode);
	int r;

	if (fd < 0)
		return -errno;
	r = write_all(fd, contents, strlen(contents));
	if (r == 0 && durability == SURVIVES_POWER_LOSS && fsync(fd) < 0)
		r = -errno;
	if (r == 0 && rename(draft, path) < 0)
		r = -errno;
	if (r < 0)
		unlink(draft);
	return r;
}

int make_directories(const char *path, mode_t mode)
{
	AUTO_FREE char *prefix = xasprintf("%s/", path);

	if (mkdir(path, mode) == 0 || errno == EEXIST)
		return 0;
	for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (mkdir(prefix, slash[1] ? 0755 : mode) < 0 && errno != EEXIST)
			return -errno;
		*slash = '/';
	}
	return 0;
}
