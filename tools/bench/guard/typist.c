// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * typist RESULT FILE...: stands for someone at an editor. Twenty times a second it uses a twentieth
 * of its 8 MiB of heap and of those files, and takes 64 KiB of new memory. RESULT always holds the
 * longest time, in milliseconds, from when a key was due until that was done. Each long one is
 * also printed, with what might explain it.
 */

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "base/util.h"

#define KEYS_PER_SECOND 20
#define HEAP_BYTES (8 * MIB)
#define NEW_BYTES (64 * KIB)
#define LONG_STALL_NS (50 * NS_PER_MS)
#define REGIONS_LIMIT 16

struct region {
	volatile char *start;
	size_t bytes;
};

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

/* With no path, new memory. */
static struct region map(const char *path, size_t bytes)
{
	AUTO_CLOSE int fd = path ? open(path, O_RDONLY) : -1;
	struct stat status = { .st_size = (off_t)bytes };
	void *start = MAP_FAILED;

	if (!path || fstat(fd, &status) == 0)
		start = mmap(NULL, status.st_size, path ? PROT_READ : PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | (path ? 0 : MAP_ANONYMOUS | MAP_POPULATE), fd, 0);
	if (start != MAP_FAILED)
		return (struct region){ start, status.st_size };
	perror(path ?: "typist");
	exit(EXIT_FAILURE);
}

static void press_key(const struct region *regions, size_t count, unsigned key)
{
	size_t page_bytes = getpagesize();

	for (const struct region *region = regions; region < regions + count; region++)
		for (size_t offset = key % KEYS_PER_SECOND * page_bytes; offset < region->bytes;
		     offset += KEYS_PER_SECOND * page_bytes)
			(void)region->start[offset];
	munmap((void *)map(NULL, NEW_BYTES).start, NEW_BYTES);
}

static void print_stall(uint64_t took_ns, uint64_t late_ns, long faults)
{
	char moment[32];

	strftime(moment, sizeof(moment), "%F %T", gmtime(&(time_t){ time(NULL) }));
	dprintf(STDOUT_FILENO,
		"%s stall of %" PRIu64 " ms: woke %" PRIu64 " ms late, %ld major faults\n", moment,
		took_ns / NS_PER_MS, late_ns / NS_PER_MS, faults);
}

static long major_faults(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_majflt;
}

int main(int argc, char **argv)
{
	struct region regions[REGIONS_LIMIT] = { map(NULL, HEAP_BYTES) };
	uint64_t longest_ns = 0;
	size_t count = 1;
	int result;

	if (argc < 2 || argc > REGIONS_LIMIT)
		return EXIT_USAGE;
	for (int i = 2; i < argc; i++)
		regions[count++] = map(argv[i], 0);
	for (unsigned key = 0; key < 2 * KEYS_PER_SECOND; key++)
		press_key(regions, count, key);
	result = open(argv[1], O_WRONLY | O_CREAT, 0644);
	if (result < 0)
		return EXIT_FAILURE;
	for (unsigned key = 0;; key++) {
		uint64_t due_ns = now_ns() + NS_PER_SEC / KEYS_PER_SECOND, late_ns, took_ns;
		long faults = major_faults();

		usleep(1000000 / KEYS_PER_SECOND);
		late_ns = subtract_or_zero(now_ns(), due_ns);
		press_key(regions, count, key);
		took_ns = subtract_or_zero(now_ns(), due_ns);
		if (took_ns >= LONG_STALL_NS)
			print_stall(took_ns, late_ns, major_faults() - faults);
		if (took_ns > longest_ns && lseek(result, 0, SEEK_SET) == 0)
			dprintf(result, "%" PRIu64 "\n", (longest_ns = took_ns) / NS_PER_MS);
	}
}
