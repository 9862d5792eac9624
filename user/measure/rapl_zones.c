// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/rapl_zones.h"

#include <math.h>

#include "base/file.h"

#define LIKELY_ZONE_WATTS 500.0 /* what a zone is taken to be able to draw, until it draws more */
#define IMPOSSIBLE_ZONE_WATTS 20000.0
#define KEEP_UP_SHARE 0.25 /* of its range: a counter that may have gone so far is read again */
#define MIRROR_SLACK_UJ UINT64_C(1000000) /* a few updates of a counter */

/* intel-rapl:0:1 is in intel-rapl:0. */
static char *parent_name(const char *dir)
{
	AUTO_FREE char *parent = xasprintf("%.*s", (int)(strrchr(dir, ':') - dir), dir);
	char *name;

	return attribute_read(parent, "name", &name) < 0 ? xstrdup("") : name;
}

/* Cores and uncore are left out: their package counts them. */
static bool read_zone(const char *dir, unsigned kinds, struct rapl_zone *ret)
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
	if (!(kinds & 1U << ret->kind))
		return false;
	ret->dir = xstrdup(dir);
	ret->package = ret->kind == RAPL_DRAM ? parent_name(dir) : TAKE_PTR(name);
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

		if (!read_zone(dirs.paths[i], kinds, &zone))
			continue;
		ARRAY_APPEND(found.zones, found.count, zone);
		if (zone.kind == RAPL_PSYS)
			break; /* another would be the same platform again */
	}
	return found;
}

static bool are_dies_of_one_package(const struct rapl_zone *a, const struct rapl_zone *b)
{
	const char *die = strstr(a->package, "-die-");

	return a->kind == b->kind && die &&
		strncmp(a->package, b->package, die - a->package + strlen("-die-")) == 0;
}

static uint64_t counted_uj(uint64_t from_uj, uint64_t to_uj, uint64_t range_uj)
{
	return to_uj - from_uj + (to_uj < from_uj && range_uj != NO_VALUE ? range_uj : 0);
}

/*
 * A mirror's count lies between the other's just before and just after, however long the reads
 * take. Returns 1 if it does, 0 if not, and a negative errno if the counts say nothing.
 */
static int shows_same_count(const struct rapl_zone *other, const struct rapl_zone *zone)
{
	uint64_t before_uj = 0, count_uj = 0, after_uj = 0, range_uj = other->range_uj;
	int r = attribute_read_u64(other->dir, "energy_uj", &before_uj) ?:
		attribute_read_u64(zone->dir, "energy_uj", &count_uj)	?:
		attribute_read_u64(other->dir, "energy_uj", &after_uj);

	if (r < 0)
		return r;
	if (count_uj == 0 && after_uj == 0)
		return -ENODATA;
	return counted_uj(count_uj, before_uj, range_uj) <= MIRROR_SLACK_UJ ||
		counted_uj(before_uj, count_uj, range_uj) <=
		counted_uj(before_uj, after_uj, range_uj) + MIRROR_SLACK_UJ;
}

/* Soon after boot two counters can agree by chance. Once seen apart, they are two for good. */
static void check_mirror(struct rapl_zones *zones, struct rapl_zone *zone)
{
	for (; &zones->zones[zone->original] < zone; zone->original++) {
		const struct rapl_zone *other = &zones->zones[zone->original];
		int r = are_dies_of_one_package(other, zone) ? shows_same_count(other, zone) : 0;

		if (r >= 0)
			zone->is_mirror = r;
		if (r != 0)
			return;
	}
}

static void find_mirrors(struct rapl_zones *zones)
{
	zones->doubled[0] = '\0';
	for (size_t i = 0; i < zones->count; i++) {
		struct rapl_zone *zone = &zones->zones[i];

		check_mirror(zones, zone);
		if (zone->is_mirror && !zones->doubled[0])
			snprintf(zones->doubled, sizeof(zones->doubled),
				 "%s mirrors the %scounter of %s, and is not added", zone->package,
				 zone->kind == RAPL_DRAM ? "dram " : "",
				 zones->zones[zone->original].package);
	}
}

const char *rapl_doubled(const struct rapl_zones *zones)
{
	return zones->doubled[0] ? zones->doubled : NULL;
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
	if (found.count == 0)
		found = find_zones(sysfs_root, "intel-rapl-mmio", parts);
	find_mirrors(&found);
	return found;
}

void rapl_free(struct rapl_zones *zones)
{
	for (size_t i = 0; i < zones->count; i++) {
		free(zones->zones[i].dir);
		free(zones->zones[i].package);
	}
	free(zones->zones);
	*zones = (struct rapl_zones){ 0 };
}

static double seconds_unread(const struct rapl_zone *zone, uint64_t now_ns)
{
	return (double)(now_ns - zone->last_ns) / NS_PER_SEC;
}

static bool may_have_counted(const struct rapl_zone *zone, double share, uint64_t now_ns)
{
	double most_watts = MAX(LIKELY_ZONE_WATTS, 2 * zone->peak_watts);

	return zone->range_uj != NO_VALUE &&
		most_watts * seconds_unread(zone, now_ns) * 1e6 >= share * (double)zone->range_uj;
}

/* Adds the step from the last count to the interval. Returns why it cannot be trusted, or NULL. */
static const char *take_step(struct rapl_zone *zone, uint64_t count_uj, uint64_t now_ns)
{
	double seconds = seconds_unread(zone, now_ns);
	double step_uj = (double)counted_uj(zone->last_uj, count_uj, zone->range_uj);

	if (zone->last_uj == NO_VALUE || zone->carried_seconds + seconds == 0)
		return "has been read only once";
	if (may_have_counted(zone, 1, now_ns))
		return "was last read so long ago that it may have wrapped unseen";
	if (count_uj < zone->last_uj && zone->range_uj == NO_VALUE)
		return "stepped back, and its range is unknown";
	/* Just after keeping up, a single update of the counter would look like that. */
	if (step_uj / 1e6 > IMPOSSIBLE_ZONE_WATTS * MAX(seconds, MIN(zone->carried_seconds, 0.1)))
		return "was reset";
	zone->carried_uj += step_uj;
	zone->carried_seconds += seconds;
	return NULL;
}

/* What is wrong with a counter is left for the next rapl_read() to find. */
void rapl_keep_up(struct rapl_zones *zones, uint64_t now_ns)
{
	for (size_t i = 0; i < zones->count; i++) {
		struct rapl_zone *zone = &zones->zones[i];
		uint64_t count_uj;

		if (may_have_counted(zone, KEEP_UP_SHARE, now_ns) &&
		    attribute_read_u64(zone->dir, "energy_uj", &count_uj) == 0 &&
		    (count_uj != zone->last_uj || zone->kind == RAPL_DRAM) &&
		    !take_step(zone, count_uj, now_ns)) {
			zone->last_uj = count_uj;
			zone->last_ns = now_ns;
		}
	}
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
	if (count_uj == zone->last_uj && zone->carried_uj == 0 && zone->kind != RAPL_DRAM)
		return error_set(error, -EAGAIN, "the counter of %s stands still", zone->dir);
	doubt = take_step(zone, count_uj, now_ns);
	if (!doubt) {
		zone->watts = zone->carried_uj / 1e6 / zone->carried_seconds;
		zone->peak_watts = MAX(zone->peak_watts, zone->watts);
	}
	zone->carried_uj = zone->carried_seconds = 0;
	zone->last_uj = count_uj;
	zone->last_ns = now_ns;
	return doubt ? error_set(error, -EAGAIN, "the counter of %s %s", zone->dir, doubt) : 0;
}

int rapl_read(struct rapl_zones *zones, uint64_t now_ns, double *ret_watts, struct error *error)
{
	double watts = 0;
	int r = 0;

	/* Every zone is read whatever fails, so that the next sample has a start. */
	for (size_t i = 0; i < zones->count; i++)
		r = read_counter(&zones->zones[i], now_ns, error) ?: r;
	find_mirrors(zones);
	for (size_t i = 0; i < zones->count; i++)
		if (!zones->zones[i].is_mirror)
			watts += zones->zones[i].watts;
	if (r == 0 && watts == 0)
		return error_set(error, -EAGAIN, "RAPL counts no energy");
	if (r == 0)
		*ret_watts = watts;
	return r;
}
