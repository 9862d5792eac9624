// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/cgroup_memory.h"

#include "apply/cgroup_tree.h"
#include "base/file.h"

/* v1 shows no limit as the largest multiple of a page. */
#define V1_UNLIMITED_FROM (UINT64_C(1) << 62)

#define RECLAIM_IDLE_ROUNDS 20
#define RECLAIM_PAUSE_NS (20 * NS_PER_MS)

static int read_file_of(const char *cgroup, enum limit kind, uint64_t *ret_bytes)
{
	int r = attribute_read_u64(cgroup, limit_file(kind), ret_bytes);

	if (r == 0 && *ret_bytes >= V1_UNLIMITED_FROM)
		*ret_bytes = NO_VALUE;
	return r;
}

static int write_file_of(const char *cgroup, enum limit kind, uint64_t bytes)
{
	if (bytes == NO_VALUE)
		return attribute_write(cgroup, limit_file(kind), cgroups_are_v1() ? "-1" : "max");
	return attribute_write(cgroup, limit_file(kind), "%" PRIu64, bytes);
}

uint64_t ceiling_file_value(struct limit_values ceilings, enum limit kind)
{
	if (kind != LIMIT_SWAP || !cgroups_are_v1())
		return ceilings.of[kind];
	if (ceilings.of[LIMIT_MEMORY] == NO_VALUE || ceilings.of[LIMIT_SWAP] == NO_VALUE)
		return NO_VALUE;
	return ceilings.of[LIMIT_MEMORY] + ceilings.of[LIMIT_SWAP];
}

int cgroup_read_ceiling(const char *cgroup, enum limit kind, uint64_t *ret_bytes)
{
	uint64_t limit = 0;
	int r = read_file_of(cgroup, kind, ret_bytes);

	if (r < 0 || kind != LIMIT_SWAP || !cgroups_are_v1() || *ret_bytes == NO_VALUE)
		return r;
	r = read_file_of(cgroup, LIMIT_MEMORY, &limit);
	*ret_bytes = subtract_or_zero(*ret_bytes, limit);
	return r;
}

int cgroup_check_ceiling(const char *cgroup, struct limit_values written, enum limit kind,
			 uint64_t *ret_bytes)
{
	uint64_t found = 0;
	int r = read_file_of(cgroup, kind, &found);

	if (r < 0 || found / getpagesize() == ceiling_file_value(written, kind) / getpagesize())
		return r;
	return cgroup_read_ceiling(cgroup, kind, ret_bytes) ?: 1;
}

uint64_t cgroup_use_bytes(const char *cgroup)
{
	uint64_t used = 0;

	attribute_read_u64(cgroup, cgroups_are_v1() ? "memory.usage_in_bytes" : "memory.current",
			   &used);
	return used;
}

static uint64_t use_above(const char *cgroup, uint64_t bytes)
{
	return subtract_or_zero(cgroup_use_bytes(cgroup), bytes);
}

int cgroup_read_locked(const char *cgroup, uint64_t *ret_bytes)
{
	return attribute_read_field(cgroup, "memory.stat",
				    cgroups_are_v1() ? "total_unevictable" : "unevictable",
				    ret_bytes);
}

/* v1 reclaims for a lower limit, and refuses it if that fails. */
enum limit reclaim_limit(void)
{
	return cgroups_are_v1() ? LIMIT_MEMORY : LIMIT_HIGH;
}

void cgroup_reclaim(const char *cgroup, uint64_t target_bytes)
{
	enum limit lowered = reclaim_limit();
	uint64_t excess = use_above(cgroup, target_bytes), before;

	if (!excess || attribute_write(cgroup, "memory.reclaim", "%" PRIu64, excess) != -ENOENT)
		return;
	/* On v1, and before Linux 5.19, the only way to ask is to lower a ceiling for a moment. */
	if (read_file_of(cgroup, lowered, &before) < 0)
		return;
	write_file_of(cgroup, lowered, target_bytes);
	write_file_of(cgroup, lowered, before);
}

/*
 * A page on its way to swap still counts as in use. Asked for everything at once, the kernel would
 * send more and more until the swap ceiling is reached, and then never drop the first.
 */
static void reclaim_gently(const char *cgroup, uint64_t target_bytes)
{
	uint64_t used = cgroup_use_bytes(cgroup), step_bytes = MAX(used / 64, MIB);

	for (int idle = 0; used > target_bytes && idle < RECLAIM_IDLE_ROUNDS;) {
		uint64_t before = used;

		cgroup_reclaim(cgroup, MAX(subtract_or_zero(used, step_bytes), target_bytes));
		used = cgroup_use_bytes(cgroup);
		if (used + step_bytes / 2 > before && used > target_bytes) {
			host.wait(-1, RECLAIM_PAUSE_NS);
			idle++;
		}
	}
}

static bool may_lower_to(const char *cgroup, uint64_t bytes, enum lowering lowering)
{
	if (lowering == LOWER_BY_FORCE || (lowering == LOWER_BY_RECLAIM && cgroups_are_v1()))
		return true;
	/* Aim a little lower, or a job that keeps reading files would never be found to fit. */
	if (lowering == LOWER_BY_RECLAIM && use_above(cgroup, bytes))
		reclaim_gently(cgroup, bytes - bytes / 16);
	return !use_above(cgroup, bytes);
}

static int write_one(const char *cgroup, enum limit kind, uint64_t bytes, struct error *error)
{
	int r = write_file_of(cgroup, kind, bytes);

	if (r == -EBUSY)
		return -EAGAIN;
	return r < 0 ? error_errno(error, r, "cannot write %s/%s", cgroup, limit_file(kind)) : 0;
}

/* memsw may never be below the limit, so it is raised before and lowered after. */
static int write_v1_limits(const char *cgroup, struct limit_values wanted, struct error *error)
{
	uint64_t memsw = ceiling_file_value(wanted, LIMIT_SWAP), present = NO_VALUE,
		 limit = NO_VALUE;
	int r = 0;

	read_file_of(cgroup, LIMIT_SWAP, &present);
	read_file_of(cgroup, LIMIT_MEMORY, &limit);
	if (memsw > present)
		r = write_one(cgroup, LIMIT_SWAP, memsw, error);
	r = r ?: write_one(cgroup, LIMIT_MEMORY, wanted.of[LIMIT_MEMORY], error);
	if (r < 0 || memsw >= present)
		return r;
	r = write_one(cgroup, LIMIT_SWAP, memsw, error);
	/* The lower limit has only pushed the excess into swap, where it may not be. */
	if (r < 0)
		write_file_of(cgroup, LIMIT_MEMORY, limit);
	return r;
}

int cgroup_write_ceilings(const char *cgroup, struct limit_values wanted,
			  struct limit_values *written, enum lowering lowering, struct error *error)
{
	for (enum limit kind = 0; kind < CEILING_COUNT; kind++) {
		bool both_v1_limits = kind != LIMIT_HIGH && cgroups_are_v1();
		uint64_t bytes = wanted.of[kind];
		bool gives_room =
			kind == LIMIT_SWAP && !both_v1_limits && bytes > written->of[LIMIT_SWAP];
		int r;

		if (bytes == written->of[kind])
			continue;
		if (!gives_room && wanted.of[LIMIT_MEMORY] < written->of[LIMIT_MEMORY] &&
		    !may_lower_to(cgroup, wanted.of[LIMIT_MEMORY], lowering))
			return -EAGAIN;
		r = both_v1_limits ? write_v1_limits(cgroup, wanted, error) :
				     write_one(cgroup, kind, bytes, error);
		if (r < 0)
			return r;
		written->of[kind] = bytes;
		if (both_v1_limits)
			written->of[LIMIT_MEMORY] = wanted.of[LIMIT_MEMORY];
	}
	return 0;
}

int cgroup_set_swappiness(const char *cgroup, uint64_t swappiness, struct error *error)
{
	int r = 0;

	if (swappiness != NO_VALUE && cgroups_are_v1())
		r = attribute_write(cgroup, "memory.swappiness", "%" PRIu64, swappiness);
	return r < 0 ? error_errno(error, r, "cannot write %s/memory.swappiness", cgroup) : 0;
}

int cgroup_read_memory_wait(const char *cgroup, uint64_t *ret_ns)
{
	AUTO_FREE char *pressure = NULL;
	int r = attribute_read(cgroup, "memory.pressure", &pressure);
	uint64_t ns = pressure_total_ns(pressure, "some");

	if (r < 0)
		return r;
	if (ns == NO_VALUE)
		return -EBADMSG;
	*ret_ns = ns;
	return 0;
}

const char *cgroup_memory_limit_file(const char *cgroup)
{
	static const enum limit kinds[] = { LIMIT_MEMORY, LIMIT_HIGH, LIMIT_SWAP };
	uint64_t bytes;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (read_file_of(cgroup, kinds[i], &bytes) == 0 && bytes != NO_VALUE)
			return limit_file(kinds[i]);
	return NULL;
}

bool cgroup_accounts_swap(const char *any_v2_cgroup)
{
	const char *cgroup = cgroups_are_v1() ? cgroup_top() : any_v2_cgroup;
	uint64_t unused;

	return cgroup_read_ceiling(cgroup, LIMIT_SWAP, &unused) == 0 ||
		cgroup_read_ceiling(cgroup, LIMIT_MEMORY, &unused) < 0;
}
