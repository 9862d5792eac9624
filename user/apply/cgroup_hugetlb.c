// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/cgroup_hugetlb.h"

#include "apply/cgroup.h"
#include "base/file.h"

#define CONTROLLER "hugetlb"

/*
 * Such as hugetlb.2MB.max, and hugetlb.2MB.rsvd.max. The second makes mmap() fail, which a program
 * can handle; the first alone would give it SIGBUS later.
 */
static int list_limit_files(const char *cgroup, struct path_list *files)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, CONTROLLER);

	list_matching(dir, cgroups_are_v1() ? "hugetlb.*.limit_in_bytes" : "hugetlb.*.max", files);
	return files->count ? 0 : -ENOENT;
}

static uint64_t page_bytes_of(const char *file)
{
	char *unit;
	uint64_t count = strtoull(file + strlen("hugetlb."), &unit, 10);

	return MAX(count, 1) << (*unit == 'G' ? 30 : *unit == 'M' ? 20 : 10);
}

/* systemd does not know this controller, so it neither passes it down nor takes it away. */
static int pass_controller_down(const char *cgroup, struct error *error)
{
	for (const char *end = cgroup + strlen(CGROUP_ROOT); end; end = strchr(end + 1, '/')) {
		AUTO_FREE char *level = xasprintf("%.*s", (int)(end - cgroup), cgroup);
		int r = cgroup_file_lists(level, "cgroup.subtree_control", CONTROLLER) ?
			0 :
			attribute_write(level, "cgroup.subtree_control", "+" CONTROLLER);

		if (r < 0)
			return error_errno(error, r, "cannot enable " CONTROLLER " in %s", level);
	}
	return 0;
}

/* Processes join it as they are moved in, so it comes too late for those already there. */
static int create_v1_sibling(const char *cgroup, struct error *error)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, CONTROLLER);
	int r;

	if (path_exists(dir))
		return 0;
	if (cgroup_is_populated(cgroup))
		return error_set(error, -EBUSY,
				 "on cgroup v1, huge pages are limited only from a job's start");
	r = make_directories(dir, 0755);
	return r < 0 ? error_errno(error, r, "cannot create the cgroup %s", dir) : 0;
}

int cgroup_write_hugetlb_limit(const char *cgroup, uint64_t bytes, struct error *error)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, CONTROLLER);
	AUTO_PATH_LIST struct path_list files = {};
	bool v1 = cgroups_are_v1();
	int r = 0;

	if (bytes != NO_VALUE)
		r = v1 ? create_v1_sibling(cgroup, error) : pass_controller_down(cgroup, error);
	if (r < 0)
		return r;
	list_limit_files(cgroup, &files);
	for (size_t i = 0; i < files.count; i++) {
		const char *file = basename(files.paths[i]);

		r = bytes == NO_VALUE ? attribute_write(dir, file, v1 ? "-1" : "max") :
					attribute_write(dir, file, "%" PRIu64, bytes);
		if (r == -EBUSY)
			return error_set(error, r,
					 "it holds more huge pages than its new limit, which is "
					 "pending until it frees them");
		if (r < 0)
			return error_errno(error, r, "cannot write %s", files.paths[i]);
	}
	return 0;
}

int cgroup_check_hugetlb_limit(const char *cgroup, uint64_t written, uint64_t *ret)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, CONTROLLER);
	AUTO_PATH_LIST struct path_list files = {};
	int r = list_limit_files(cgroup, &files);

	for (size_t i = 0; r == 0 && i < files.count; i++) {
		const char *file = basename(files.paths[i]);

		r = attribute_read_u64(dir, file, ret);
		if (r == 0 && *ret > INT64_MAX / 2)
			*ret = NO_VALUE;
		if (r == 0 && *ret != written && *ret != written - written % page_bytes_of(file))
			return 1;
	}
	return r;
}
