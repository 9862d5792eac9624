// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/footprint.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "base/util.h"

struct segments {
	const char *const *libraries; /* NULL: all */
	struct iovec *list;
	size_t count;
};

static bool is_among(const char *path, const char *const *libraries)
{
	for (; *libraries && *path; libraries++)
		if (skip_prefix(basename(path), *libraries))
			return true;
	return !*path; /* the program itself */
}

/* Whole pages only, since a writable segment may share the first or the last. */
static int add_read_only(struct dl_phdr_info *object, size_t size, void *context)
{
	struct segments *segments = context;
	size_t page = getpagesize();

	if (segments->libraries && !is_among(object->dlpi_name, segments->libraries))
		return 0;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *header = &object->dlpi_phdr[i];
		uintptr_t start = roundup(object->dlpi_addr + header->p_vaddr, page);
		uintptr_t end =
			(object->dlpi_addr + header->p_vaddr + header->p_memsz) / page * page;

		if (header->p_type == PT_LOAD && !(header->p_flags & PF_W) && end > start)
			/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
			ARRAY_APPEND(segments->list, segments->count,
				     (struct iovec){ (void *)start, end - start });
	}
	return 0;
}

void release_unused_memory(void)
{
	struct segments segments = {};

	malloc_trim(0);
	dl_iterate_phdr(add_read_only, &segments);
	for (size_t i = 0; i < segments.count; i++)
		madvise(segments.list[i].iov_base, segments.list[i].iov_len, MADV_DONTNEED);
	free(segments.list);
}

int lock_code(const char *const *libraries)
{
	struct segments segments = { .libraries = libraries };
	int r = 0;

	dl_iterate_phdr(add_read_only, &segments);
	for (size_t i = 0; r == 0 && i < segments.count; i++)
		r = mlock(segments.list[i].iov_base, segments.list[i].iov_len) < 0 ? -errno : 0;
	free(segments.list);
	return r;
}
