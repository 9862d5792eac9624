// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Removing pins. It calls nothing in libbpf, so that `ballast` need not load that. */

#include <linux/magic.h>
#include <sys/vfs.h>

#include "measure/internal.h"

bool is_bpf_file_system(const char *path)
{
	struct statfs system;

	return statfs(path, &system) == 0 && system.f_type == BPF_FS_MAGIC;
}

int remove_pins(const char *directory, bool (*keep)(const char *name, const void *context),
		const void *context)
{
	AUTO_CLOSEDIR DIR *dir = opendir(directory);

	if (!dir)
		return errno == ENOENT ? 0 : -errno;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		if (entry->d_type == DT_DIR || (keep && keep(entry->d_name, context)))
			continue;
		if (unlinkat(dirfd(dir), entry->d_name, 0) < 0)
			return -errno;
	}
	return 0;
}

static int remove_directory(const char *directory)
{
	int r = remove_pins(directory, NULL, NULL);

	if (r == 0 && rmdir(directory) < 0 && errno != ENOENT)
		return -errno;
	return r;
}

int probes_unpin(const char *pin_directory, struct error *error)
{
	AUTO_FREE char *links = xasprintf("%s/" LINKS_DIRECTORY, pin_directory);
	int r;

	if (!is_bpf_file_system(pin_directory))
		return 0;
	r = remove_directory(links);
	if (r == 0)
		r = remove_directory(pin_directory);
	return r < 0 ? error_errno(error, r, "cannot remove %s", pin_directory) : 0;
}
