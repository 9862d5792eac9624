// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's helpers, and what they all hold: in memory, and in the kernel. */

#include <fcntl.h>

#include "base/file.h"
#include "bench.h"

/* In an entry of /proc/PID/pagemap. */
#define PAGE_IS_PRESENT (1ULL << 63)
#define PAGE_NUMBER_MASK ((1ULL << 55) - 1)

struct family family_of(pid_t agent)
{
	struct family family = { .members = { { agent, "the agent" } }, .count = 1 };
	AUTO_CLOSEDIR DIR *dir = opendir("/proc");

	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		AUTO_FREE char *path = xasprintf("/proc/%s/stat", entry->d_name), *text = NULL;
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		struct family_member *member = &family.members[family.count];

		/* After the name come the state and the parent. */
		if (!pid || file_read(path, MIB, &text, NULL) < 0 || !strrchr(text, ')') ||
		    strtol(strrchr(text, ')') + strlen(") S "), NULL, 10) != agent)
			continue;
		if (family.count++ == FAMILY_LIMIT)
			die("the agent has %d helpers or more", FAMILY_LIMIT);
		REPLACE_PTR(path, xasprintf("/proc/%d/exe", pid));
		REPLACE_PTR(text, realpath(path, NULL));
		member->pid = pid;
		snprintf(member->name, sizeof(member->name), "%s", text ? basename(text) : "?");
	}
	return family;
}

pid_t family_find(const struct family *family, const char *name)
{
	for (size_t i = 0; i < family->count; i++)
		if (streq(family->members[i].name, name))
			return family->members[i].pid;
	die("%s does not run", name);
}

double family_cpu_ns(const struct family *family)
{
	double sum = 0;

	for (size_t i = 0; i < family->count; i++)
		sum += process_cpu_ns(family->members[i].pid);
	return sum;
}

double proportional_mib(pid_t pid)
{
	AUTO_FREE char *directory = xasprintf("/proc/%d", pid);
	uint64_t kib;

	if (attribute_read_field(directory, "smaps_rollup", "Pss", &kib) < 0)
		die("cannot read %s/smaps_rollup", directory);
	return (double)kib / 1024;
}

struct page_list {
	uint64_t *numbers;
	size_t count;
};

static void list_resident_pages(pid_t pid, struct page_list *list)
{
	AUTO_FREE char *maps_path = xasprintf("/proc/%d/maps", pid), *line = NULL;
	AUTO_FREE char *pagemap_path = xasprintf("/proc/%d/pagemap", pid);
	AUTO_CLOSE int pagemap = open(pagemap_path, O_RDONLY | O_CLOEXEC);
	AUTO_FCLOSE FILE *maps = fopen(maps_path, "re");
	size_t size = 0;

	if (!maps || pagemap < 0)
		die("cannot read %s: %s", pagemap_path, strerror(errno));
	while (getline(&line, &size, maps) > 0) {
		char *dash;
		uint64_t first = strtoull(line, &dash, 16) / getpagesize();
		uint64_t count = strtoull(dash + 1, NULL, 16) / getpagesize() - first;
		AUTO_FREE uint64_t *entries = xcalloc(count, sizeof(*entries));

		/* The kernel's own page for system calls has no entry. */
		if (pread(pagemap, entries, count * sizeof(*entries),
			  (off_t)(first * sizeof(*entries))) <= 0)
			continue;
		for (uint64_t i = 0; i < count; i++)
			if (entries[i] & PAGE_IS_PRESENT)
				ARRAY_APPEND(list->numbers, list->count,
					     entries[i] & PAGE_NUMBER_MASK);
	}
}

double family_distinct_mib(const struct family *family)
{
	struct page_list list = {};
	size_t distinct = 0;

	for (size_t i = 0; i < family->count; i++)
		list_resident_pages(family->members[i].pid, &list);
	if (list.count)
		qsort(list.numbers, list.count, sizeof(*list.numbers), compare_u64);
	for (size_t i = 0; i < list.count; i++)
		distinct += i == 0 || list.numbers[i] != list.numbers[i - 1];
	free(list.numbers);
	if (distinct < 2)
		die("the kernel hides the numbers of pages from us");
	return (double)distinct * getpagesize() / MIB;
}

double bpf_objects_sum(pid_t pid, const char *kind, const char *field)
{
	AUTO_FREE char *directory = xasprintf("/proc/%d/fdinfo", pid);
	AUTO_CLOSEDIR DIR *dir = opendir(directory);
	double sum = 0;

	if (!dir)
		die("process %d has gone", pid);
	for (const struct dirent *entry; (entry = readdir(dir));) {
		AUTO_FREE char *text = NULL;
		uint64_t value;

		if (attribute_read(directory, entry->d_name, &text) == 0 &&
		    text_field(text, kind, &value) == 0 && text_field(text, field, &value) == 0)
			sum += (double)value;
	}
	return sum;
}
