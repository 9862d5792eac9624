/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Whole small files. Each returns 0 or a negative errno. */

#include "base/cpumask.h"
#include "base/host.h"

/* Adds a NUL. -EFBIG past the limit. ret_size may be NULL. */
static inline int file_read(const char *path, size_t limit_bytes, char **ret, size_t *ret_size)
{
	return host.files->read(path, limit_bytes, ret, ret_size);
}

/* For one of the kernel's that is read all the time, since opening is most of that. Before any
 * thread. */
void file_keep_open(const char *path);

/* An attribute of sysfs, cgroupfs or /proc, as DIR/NAME, without its final newline. */
int attribute_read(const char *dir, const char *name, char **ret);

/* "max" gives NO_VALUE. */
int attribute_read_u64(const char *dir, const char *name, uint64_t *ret);

/* A list of CPUs, such as "online". */
int attribute_read_cpus(const char *dir, const char *name, struct cpumask *ret);

/* The number after KEY in a file of "KEY VALUE" or "KEY: VALUE" lines; -ENODATA without one. */
int attribute_read_field(const char *dir, const char *name, const char *key, uint64_t *ret);

/* One write to an attribute that must exist. */
int attribute_write(const char *dir, const char *name, const char *format, ...) PRINTF_LIKE(3);

/* As attribute_read_field(), on text that is already read. */
int text_field(const char *text, const char *key, uint64_t *ret);

/* Of the "some" or "full" line in a pressure file's text, which may be NULL; or NO_VALUE. */
uint64_t pressure_total_ns(const char *text, const char *kind);

/* A reader sees the old contents or the new, never a part. */
static inline int file_replace(const char *path, const char *contents, mode_t mode,
			       enum durability durability)
{
	return host.files->replace(path, contents, mode, durability);
}

int write_all(int fd, const void *data, size_t size);

/* Makes the directory and its missing parents. One that exists is no error. */
int make_directories(const char *path, mode_t mode);

bool path_exists(const char *path);

/* Empty, or zeros: what a power cut can leave of a file that was replaced but not synced. */
bool file_is_blank(const char *path);

struct path_list {
	char **paths;
	size_t count;
};

void path_list_free(struct path_list *list);
#define AUTO_PATH_LIST CLEANUP(path_list_free)

/* Appends the paths of the entries that match a shell pattern, with their numbers in order. */
int list_matching(const char *dir, const char *pattern, struct path_list *list);

/* The same for all its subdirectories. */
static inline int list_subdirectories(const char *dir, struct path_list *list)
{
	return list_matching(dir, NULL, list);
}
