/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Where the node's watts come from. See docs/power.md. */

#include "measure/rapl_zones.h"

#define SYSFS_ROOT "/sys"

enum meter_source {
	METER_NONE,
	METER_FILE,
	METER_ACPI,
	METER_RAPL,
	METER_MODEL, /* the caller works it out from the layout */
};

struct meter {
	enum meter_source source;
	char *path; /* of the file, or of the ACPI meter's attribute */
	uint64_t interval_ns; /* it has nothing new to say sooner */
	struct rapl_zones rapl;
};

struct meter_options {
	const char *sysfs_root;
	const char *choice; /* PowerMeter: auto, acpi, rapl, model, none or an absolute path */
	bool has_layout;
};

/* auto takes the first that works of acpi, rapl and model. -ENODEV leaves a METER_NONE. */
int meter_open(const struct meter_options *options, struct meter *ret, struct error *error);
void meter_close(struct meter *meter);

/* NULL for METER_NONE. */
const char *meter_source_name(enum meter_source source);
const char *meter_scope(enum meter_source source); /* node or cpu */

/*
 * A file or the ACPI meter, which may take long to answer and needs no state. A file older than
 * max_age_ns has failed. Neither ever gives 0 W.
 */
int meter_read_gauge(enum meter_source source, const char *path, uint64_t max_age_ns,
		     double *ret_watts, struct error *error);
