// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <malloc.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/file.h"
#include "base/footprint.h"
#include "base/host_pressure.h"
#include "base/process.h"

/* glibc 2.31 has neither. The number is the same on every architecture that we build for. */
#define ADVICE_PAGE_OUT 21
#define SYSCALL_PROCESS_MADVISE 440

#define STEP_BYTES (16 * MIB)
#define LONGEST_STEP_BYTES GIB
#define SPARE_HEAP_BYTES MIB
#define SPARE_CHUNK_BYTES (32 * KIB)

static int open_trigger(uint64_t stall_ns, uint64_t window_ns)
{
	AUTO_CLOSE int fd = open(MEMORY_PRESSURE_FILE, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	AUTO_FREE char *trigger =
		xasprintf("some %" PRIu64 " %" PRIu64, stall_ns / NS_PER_US, window_ns / NS_PER_US);

	/* The kernel overwrites the last byte with a NUL. */
	if (fd < 0 || write(fd, trigger, strlen(trigger) + 1) < 0)
		return -errno;
	return take_fd(&fd);
}

static uint64_t resident_bytes(const char *dir)
{
	uint64_t kib = 0;

	attribute_read_field(dir, "status", "VmRSS", &kib);
	return kib * KIB;
}

struct page_out {
	int pidfd;
	const char *dir;
	uint64_t resident_bytes, target_bytes;
};

/* The steps lengthen where nothing is resident, since a mapping can reserve terabytes. */
static int page_out_range(struct page_out *work, uintptr_t start, uintptr_t end)
{
	uint64_t step_bytes = STEP_BYTES;

	while (start < end && work->resident_bytes > work->target_bytes) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		struct iovec range = { (void *)start, MIN(end - start, step_bytes) };
		uint64_t before = work->resident_bytes;

		/* Locked memory and huge pages give EINVAL, and a range that has gone ENOMEM. */
		if (syscall(SYSCALL_PROCESS_MADVISE, work->pidfd, &range, 1, ADVICE_PAGE_OUT, 0) <
		    0)
			return errno == EINVAL || errno == ENOMEM ? 0 : -errno;
		start += range.iov_len;
		work->resident_bytes = resident_bytes(work->dir);
		step_bytes = work->resident_bytes < before ?
			STEP_BYTES :
			MIN(2 * step_bytes, LONGEST_STEP_BYTES);
	}
	return 0;
}

static int64_t page_out(int pidfd, uint64_t bytes)
{
	AUTO_FREE char *dir = xasprintf("/proc/%d", process_pid(pidfd));
	AUTO_FREE char *path = xasprintf("%s/maps", dir), *line = NULL;
	AUTO_FCLOSE FILE *maps = fopen(path, "re");
	uint64_t before = resident_bytes(dir);
	struct page_out work = { pidfd, dir, before, subtract_or_zero(before, bytes) };
	size_t size = 0;
	int r = maps ? 0 : -ESRCH;

	/* Only what is writable: the rest is programs and libraries, which others use too. */
	while (r == 0 && work.resident_bytes > work.target_bytes &&
	       getline(&line, &size, maps) > 0) {
		char *rest;
		uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);

		if (skip_prefix(rest, " rw"))
			r = page_out_range(&work, start, end);
	}
	return r ?: (int64_t)subtract_or_zero(before, work.resident_bytes);
}

/* The rest is locked as it is touched. These libraries load others, which the guard never calls. */
static int lock_memory(void)
{
	static const char *const libraries[] = { "ld-",	  "libbpf.",	 "libc.",
						 "libc-", "libjansson.", "libm.",
						 "libm-", "libsystemd.", NULL };
	void *spare[SPARE_HEAP_BYTES / SPARE_CHUNK_BYTES];

	mallopt(M_TRIM_THRESHOLD, 2 * SPARE_HEAP_BYTES);
	for (size_t i = 0; i < ARRAY_SIZE(spare); i++) {
		spare[i] = xmalloc(SPARE_CHUNK_BYTES);
		explicit_bzero(spare[i], SPARE_CHUNK_BYTES);
	}
	for (size_t i = 0; i < ARRAY_SIZE(spare); i++)
		free(spare[i]);
	return lock_code(libraries);
}

const struct host_pressure linux_pressure = {
	.open_trigger = open_trigger,
	.page_out = page_out,
	.lock_memory = lock_memory,
};
