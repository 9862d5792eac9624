// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/records.h"

#include "base/units.h"

json_t *record_new(void)
{
	return json_pack("{si}", "version", RECORD_VERSION);
}

bool record_is_known(const json_t *record)
{
	return json_get_int(record, "version") == RECORD_VERSION;
}

int64_t record_get_mw(const json_t *record, const char *key, double limit_watts)
{
	double watts = json_get_real(record, key);

	return watts >= 0 && watts <= limit_watts ? watts_to_mw(watts) : -1;
}

static int64_t get_mw(const json_t *record, const char *key)
{
	return record_get_mw(record, key, SHARE_WATTS_LIMIT);
}

/* A negative one could not be written back, and is as good as none. */
static uint64_t get_serial(const json_t *record)
{
	return MAX(json_get_int(record, "serial"), 0);
}

bool report_parse(const json_t *record, struct node_report *ret)
{
	const json_t *level;
	size_t i;

	*ret = (struct node_report){
		.serial = get_serial(record),
		.cap_mw = get_mw(record, "cap_watts"),
		.safe_mw = get_mw(record, "safe_watts"),
		.floor_mw = get_mw(record, "floor_watts"),
		.max_mw = get_mw(record, "max_watts"),
		.draw_mw = get_mw(record, "watts"),
	};
	json_array_foreach(json_object_get(record, "demand"), i, level) {
		int64_t priority = json_get_int(level, "priority");

		report_add_demand(
			ret,
			(struct demand_level){ (int32_t)CLAMP(priority, INT32_MIN, INT32_MAX),
					       get_mw(level, "watts") });
	}
	return ret->cap_mw > 0 && ret->safe_mw > 0 && ret->floor_mw >= 0 && ret->max_mw >= 0;
}

json_t *report_record(const struct node_report *report)
{
	json_t *record = record_new(), *levels = json_array();

	json_put_u64(record, "serial", report->serial);
	json_put_mw(record, "cap_watts", report->cap_mw);
	json_put_mw(record, "safe_watts", report->safe_mw);
	json_put_mw(record, "floor_watts", report->floor_mw);
	json_put_mw(record, "max_watts", report->max_mw);
	if (report->draw_mw != UNKNOWN_DRAW)
		json_put_mw(record, "watts", report->draw_mw);
	for (size_t i = 0; i < report->level_count; i++) {
		json_t *level = json_pack("{si}", "priority", report->demand[i].priority);

		json_put_mw(level, "watts", report->demand[i].mw);
		json_array_append_new(levels, level);
	}
	json_object_set_new(record, "demand", levels);
	return record;
}

struct ledger_entry entry_parse(const json_t *record)
{
	struct ledger_entry entry = {
		.serial = get_serial(record),
		.grant_mw = get_mw(record, "grant_watts"),
		.charge_mw = get_mw(record, "charged_watts"),
		.safe_mw = get_mw(record, "safe_watts"),
	};

	if (!record_is_known(record) || entry.grant_mw <= 0 || entry.safe_mw <= 0 ||
	    entry.charge_mw < entry.grant_mw)
		return (struct ledger_entry){};
	return entry;
}

json_t *entry_record(const struct ledger_entry *entry)
{
	json_t *record = record_new();

	json_put_u64(record, "serial", entry->serial);
	json_put_mw(record, "grant_watts", entry->grant_mw);
	json_put_mw(record, "charged_watts", entry->charge_mw);
	json_put_mw(record, "safe_watts", entry->safe_mw);
	return record;
}
