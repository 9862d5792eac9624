// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/meminfo.h"

#include "base/file.h"

static uint64_t field_bytes(const char *text, const char *key)
{
	uint64_t kib = 0;

	text_field(text ?: "", key, &kib);
	return kib * KIB;
}

struct meminfo meminfo_read(void)
{
	AUTO_FREE char *text = NULL;

	attribute_read("/proc", "meminfo", &text);
	return (struct meminfo){
		.total_bytes = field_bytes(text, "MemTotal"),
		.available_bytes = field_bytes(text, "MemAvailable"),
		.swap_total_bytes = field_bytes(text, "SwapTotal"),
		.swap_free_bytes = field_bytes(text, "SwapFree"),
		.swap_cached_bytes = field_bytes(text, "SwapCached"),
		.anon_bytes = field_bytes(text, "AnonPages"),
		.shmem_bytes = field_bytes(text, "Shmem"),
		.hugetlb_bytes = field_bytes(text, "Hugetlb"),
	};
}
