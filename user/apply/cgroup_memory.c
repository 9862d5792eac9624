// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/cgroup_memory.h"

#include "base/file.h"

const char *ceiling_file(enum ceiling_kind kind)
{
	static const char *const files[CEILING_KINDS] = {
		[CEILING_SWAP] = "memory.swap.max",
		[CEILING_MAX] = "memory.max",
		[CEILING_HIGH] = "memory.high",
	};

	return files[kind];
}

uint64_t *ceiling_value(struct ceilings *ceilings, enum ceiling_kind kind)
{
	if (kind == CEILING_SWAP)
		return &ceilings->swap_max;
	return kind == CEILING_MAX ? &ceilings->memory_max : &ceilings->memory_high;
}

bool ceiling_is_held(uint64_t wanted_bytes, uint64_t found_bytes)
{
	return wanted_bytes / getpagesize() == found_bytes / getpagesize();
}

int cgroup_read_ceiling(const char *cgroup, enum ceiling_kind kind, uint64_t *ret_bytes)
{
	return attribute_read_u64(cgroup, ceiling_file(kind), ret_bytes);
}

static int write_ceiling(const char *cgroup, enum ceiling_kind kind, uint64_t bytes)
{
	if (bytes == NO_VALUE)
		return attribute_write(cgroup, ceiling_file(kind), "max");
	return attribute_write(cgroup, ceiling_file(kind), "%" PRIu64, bytes);
}

static uint64_t use_above(const char *cgroup, uint64_t bytes)
{
	uint64_t used = 0;

	attribute_read_u64(cgroup, "memory.current", &used);
	return subtract_or_zero(used, bytes);
}

void cgroup_reclaim(const char *cgroup, uint64_t target_bytes)
{
	uint64_t excess = use_above(cgroup, target_bytes), high;

	if (!excess || attribute_write(cgroup, "memory.reclaim", "%" PRIu64, excess) != -ENOENT)
		return;
	/* Before Linux 5.19, the only way to ask is to lower memory.high for a moment. */
	if (cgroup_read_ceiling(cgroup, CEILING_HIGH, &high) < 0)
		return;
	write_ceiling(cgroup, CEILING_HIGH, target_bytes);
	write_ceiling(cgroup, CEILING_HIGH, high);
}

static bool may_lower_to(const char *cgroup, uint64_t bytes, enum lowering lowering)
{
	/* Aim a little lower, or a job that keeps reading files would never be found to fit. */
	if (lowering == LOWER_BY_RECLAIM && use_above(cgroup, bytes))
		cgroup_reclaim(cgroup, bytes - bytes / 16);
	return lowering == LOWER_BY_FORCE || !use_above(cgroup, bytes);
}

int cgroup_write_ceilings(const char *cgroup, struct ceilings wanted, struct ceilings *written,
			  enum lowering lowering, struct error *error)
{
	for (enum ceiling_kind kind = 0; kind < CEILING_KINDS; kind++) {
		uint64_t bytes = *ceiling_value(&wanted, kind);
		uint64_t *present = ceiling_value(written, kind);
		int r;

		if (bytes == *present)
			continue;
		if (kind == CEILING_MAX && bytes < *present &&
		    !may_lower_to(cgroup, bytes, lowering))
			return -EAGAIN;
		r = write_ceiling(cgroup, kind, bytes);
		if (r < 0)
			return error_errno(error, r, "cannot write %s/%s", cgroup,
					   ceiling_file(kind));
		*present = bytes;
	}
	return 0;
}

int cgroup_read_memory_wait(const char *cgroup, uint64_t *ret_ns)
{
	AUTO_FREE char *pressure = NULL;
	const char *total;
	int r = attribute_read(cgroup, "memory.pressure", &pressure);

	if (r < 0)
		return r;
	total = strstr(pressure, "total=");
	if (!total)
		return -EBADMSG;
	*ret_ns = strtoull(total + strlen("total="), NULL, 10) * NS_PER_US;
	return 0;
}
