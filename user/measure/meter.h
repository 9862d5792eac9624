/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Where the node's watts come from. See docs/reference/meters.md. */

#include "base/file.h"
#include "measure/rapl_zones.h"

#define SYSFS_ROOT "/sys"
#define METER_NAME_BYTES 64
#define METER_MODEL_NAME "the layout"

enum meter_source {
	METER_NONE,
	METER_FILE,
	METER_ACPI,
	METER_RAPL,
	METER_MODEL, /* the caller works it out from the layout */
};

struct meter {
	enum meter_source source;
	char name[METER_NAME_BYTES]; /* for people, unique on the node, with no user's text */
	bool whole_node;
	struct path_list files; /* of watts, or ACPI's attributes: their sum is the reading */
	bool parts_may_be_off; /* so one of those files may say 0 W, as an empty bay does */
	uint64_t interval_ns; /* it claims to have nothing new to say sooner */
	uint64_t interval_read_ns;
	uint64_t stamp, stamp_ns; /* Cray's time of the reading, and when that last moved */
	double first_watts; /* when it was listed; NAN if it gave none */
	struct rapl_zones rapl;
};

struct meter_list {
	struct meter *meters;
	size_t count;
};

struct meter_options {
	const char *sysfs_root;
	const char *choice; /* PowerMeter: auto, acpi, rapl, model, none or an absolute path */
	bool has_layout;
};

/*
 * The meters of that choice, the widest first, with those that fail just now. Under auto that is
 * every one of the node's. The error says why none works, in case none does.
 */
struct meter_list meter_list(const struct meter_options *options, struct error *error);
void meter_list_remove(struct meter_list *list, size_t index);
void meter_list_free(struct meter_list *list);

/* Appends RAPL and the model, where there are such, by which a named whole-node meter is judged. */
void meter_list_add_witnesses(struct meter_list *list, const struct meter_options *options);

/* Whether it gave a reading when it was listed, or needs none to count. */
bool meter_opened(const struct meter *meter);

/* The first of the list that opened. -ENODEV leaves a METER_NONE. */
int meter_open(const struct meter_options *options, struct meter *ret, struct error *error);
void meter_close(struct meter *meter);

/* For a thread to read. Not of RAPL. */
struct meter meter_copy(const struct meter *meter);

/* NULL for METER_NONE. */
const char *meter_source_name(enum meter_source source);
const char *meter_scope(const struct meter *meter); /* node or cpu */

/*
 * Any but the model. One with `files` may take long to answer, and fails if it is older than
 * max_age_ns. RAPL gives the mean since the last call. No reading is ever 0 W: that, or an absurd
 * one, is -ERANGE. Threads may each read a meter of their own.
 */
int meter_read(struct meter *meter, uint64_t max_age_ns, double *ret_watts, struct error *error);
