// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/core/subuids.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "config/values.h"

#define FILE_LIMIT_BYTES (16 * MIB)
#define CHECK_INTERVAL_NS NS_PER_SEC
/* A longer range is a container manager's, and its uids are many people's. */
#define RANGE_LIMIT (UINT64_C(1) << 24)
/* FreeIPA keeps its ranges out of the file. It gives each person one block from here on. */
#define DIRECTORY_FIRST_UID (UINT64_C(1) << 31)
#define DIRECTORY_BLOCK 65536
#define FIRST_OWNER (UINT64_C(1) << 32)

struct subuid_range {
	uint64_t first, end, owner;
};

/* OWNER:FIRST:COUNT. Other lines give nobody any uids. */
static void add_line(struct subuids *subuids, char *line)
{
	const char *owner = strsep(&line, ":"), *first_text = strsep(&line, ":");
	uint64_t first = line ? strtoull(first_text, NULL, 0) : 0;
	uint64_t count = line ? strtoull(line, NULL, 0) : 0;

	if (first == 0 || first > UINT32_MAX || count == 0 || count > RANGE_LIMIT ||
	    *owner == '#' || streq(owner, "root") || streq(owner, "0"))
		return;
	ARRAY_APPEND(subuids->ranges, subuids->count,
		     (struct subuid_range){ first, first + count,
					    (text_hash(owner, 1) >> 1) | FIRST_OWNER });
}

static void parse(struct subuids *subuids, char *text)
{
	uint64_t end = 0;

	for (char *line; (line = strsep(&text, "\n"));)
		add_line(subuids, line);
	if (subuids->count)
		qsort(subuids->ranges, subuids->count, sizeof(*subuids->ranges), compare_u64);
	for (size_t i = 0; i < subuids->count; i++) {
		struct subuid_range *range = &subuids->ranges[i];

		range->first = MAX(range->first, end);
		end = range->end = MAX(range->end, end);
	}
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_size == b->st_size &&
		a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

void subuids_refresh(struct subuids *subuids)
{
	uint64_t now = monotonic_ns();
	AUTO_FREE char *text = NULL;
	struct stat status = {};

	if (now < subuids->next_check_ns)
		return;
	subuids->next_check_ns = now + CHECK_INTERVAL_NS;
	host.files->stat(SUBUID_FILE, &status);
	if (is_same_file(&status, &subuids->status))
		return;
	if (S_ISREG(status.st_mode)) {
		int r = file_read(SUBUID_FILE, FILE_LIMIT_BYTES, &text, NULL);

		if (r == -EFBIG)
			log_warning(SUBUID_FILE " is larger than the limit of %s, so subordinate "
						"uids count as separate users",
				    format_size(FILE_LIMIT_BYTES).text);
		else if (r < 0)
			return;
	}
	subuids->status = status;
	subuids_clear(subuids);
	parse(subuids, text);
}

void subuids_clear(struct subuids *subuids)
{
	free(TAKE_PTR(subuids->ranges));
	subuids->count = 0;
}

uint64_t subuids_owner(const struct subuids *subuids, uid_t uid)
{
	size_t i = LOWER_BOUND(each, subuids->count, subuids->ranges[each].end <= uid);

	if (i < subuids->count && subuids->ranges[i].first <= uid)
		return subuids->ranges[i].owner;
	return uid >= DIRECTORY_FIRST_UID ? FIRST_OWNER + uid / DIRECTORY_BLOCK : 0;
}
