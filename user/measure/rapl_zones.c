// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/rapl_zones.h"

#include <math.h>

#include "base/file.h"

#define LIKELY_ZONE_WATTS 500.0 /* what a zone is taken to be able to draw, until it draws more */
#define IMPOSSIBLE_ZONE_WATTS 20000.0

/* Cores and uncore are left out: their package counts them. */
static bool read_zone(const char *dir, struct rapl_zone *ret)
{
	AUTO_FREE char *name = NULL;

	*ret = (struct rapl_zone){ .range_uj = NO_VALUE, .last_uj = NO_VALUE, .watts = NAN };
	if (attribute_read(dir, "name", &name) < 0)
		return false;
	if (skip_prefix(name, "package"))
		ret->kind = RAPL_PACKAGE;
	else if (streq(name, "dram"))
		ret->kind = RAPL_DRAM;
	else if (skip_prefix(name, "psys"))
		ret->kind = RAPL_PSYS;
	else
		return false;
	if (attribute_read_u64(dir, "max_energy_range_uj", &ret->range_uj) < 0 || !ret->range_uj)
		ret->range_uj = NO_VALUE;
	return true;
}

static struct rapl_zones find_zones(const char *sysfs_root, const char *interface, unsigned kinds)
{
	AUTO_FREE char *class = xasprintf("%s/class/powercap", sysfs_root);
	AUTO_FREE char *pattern = xasprintf("%s:*", interface);
	AUTO_PATH_LIST struct path_list dirs = {};
	struct rapl_zones found = { 0 };

	list_matching(class, pattern, &dirs);
	for (size_t i = 0; i < dirs.count; i++) {
		struct rapl_zone zone;

		if (!read_zone(dirs.paths[i], &zone) || !(kinds & 1U << zone.kind))
			continue;
		zone.dir = xstrdup(dirs.paths[i]);
		ARRAY_APPEND(found.zones, found.count, zone);
		if (zone.kind == RAPL_PSYS)
			break; /* another would be the same platform again */
	}
	return found;
}

struct rapl_zones rapl_find(const char *sysfs_root, enum rapl_selection selection)
{
	unsigned parts = 1U << RAPL_PACKAGE | (selection == RAPL_WHOLE ? 1U << RAPL_DRAM : 0);
	struct rapl_zones found = { 0 };

	if (selection == RAPL_WHOLE)
		found = find_zones(sysfs_root, "intel-rapl", 1U << RAPL_PSYS);
	if (found.count == 0)
		found = find_zones(sysfs_root, "intel-rapl", parts);
	/* The same packages, seen another way: of use only alone. */
	return found.count > 0 ? found : find_zones(sysfs_root, "intel-rapl-mmio", parts);
}

void rapl_free(struct rapl_zones *zones)
{
	for (size_t i = 0; i < zones->count; i++)
		free(zones->zones[i].dir);
	free(zones->zones);
	*zones = (struct rapl_zones){ 0 };
}

/* Returns why the step from the last count cannot be trusted, or NULL. */
static const char *take_step(struct rapl_zone *zone, uint64_t count_uj, uint64_t now_ns)
{
	double seconds = (double)(now_ns - zone->last_ns) / NS_PER_SEC;
	double most_uj = MAX(LIKELY_ZONE_WATTS, 2 * zone->peak_watts) * seconds * 1e6;
	uint64_t step_uj = count_uj - zone->last_uj;
	double watts;

	if (zone->last_uj == NO_VALUE || seconds == 0)
		return "has been read only once";
	if (zone->range_uj != NO_VALUE && most_uj >= (double)zone->range_uj)
		return "was last read so long ago that it may have wrapped unseen";
	if (count_uj < zone->last_uj) {
		if (zone->range_uj == NO_VALUE)
			return "stepped back, and its range is unknown";
		step_uj += zone->range_uj;
	}
	watts = (double)step_uj / 1e6 / seconds;
	if (watts > IMPOSSIBLE_ZONE_WATTS)
		return "was reset";
	zone->watts = watts;
	zone->peak_watts = MAX(zone->peak_watts, watts);
	return NULL;
}

static int read_counter(struct rapl_zone *zone, uint64_t now_ns, struct error *error)
{
	uint64_t count_uj;
	const char *doubt;
	int r = attribute_read_u64(zone->dir, "energy_uj", &count_uj);

	zone->watts = NAN;
	if (r < 0)
		return error_errno(error, r, "cannot read %s/energy_uj", zone->dir);
	/* Some boards leave dram unwired, but a package or a platform never draws nothing. */
	if (count_uj == zone->last_uj && zone->kind != RAPL_DRAM)
		return error_set(error, -EAGAIN, "the counter of %s stands still", zone->dir);
	doubt = take_step(zone, count_uj, now_ns);
	zone->last_uj = count_uj;
	zone->last_ns = now_ns;
	return doubt ? error_set(error, -EAGAIN, "the counter of %s %s", zone->dir, doubt) : 0;
}

int rapl_read(struct rapl_zones *zones, uint64_t now_ns, double *ret_watts, struct error *error)
{
	double watts = 0;
	int r = 0;

	/* Every zone is read whatever fails, so that the next sample has a start. */
	for (size_t i = 0; i < zones->count; i++) {
		r = read_counter(&zones->zones[i], now_ns, error) ?: r;
		watts += zones->zones[i].watts;
	}
	if (r == 0 && watts == 0)
		return error_set(error, -EAGAIN, "RAPL counts no energy");
	if (r == 0)
		*ret_watts = watts;
	return r;
}
