/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The power keys of ballast.conf. See docs/reference/power.md. */

#include "policy/power/admission.h"

struct layout;

struct power_settings {
	double cap_watts; /* PowerCap; 0: none */
	double reserved_watts; /* PowerReserved */
	double other_watts; /* OtherWatts */
	char *meter; /* PowerMeter */
	uint64_t meter_timeout_ns; /* PowerMeterTimeout */
	uint64_t interval_ns; /* PowerInterval */
	double floor_cpus; /* PowerFloorCpus */
	bool freeze; /* PowerFreeze */
	bool probe; /* PowerProbe */
	bool backstop; /* PowerBackstop */
	enum power_strategy strategy; /* PowerStrategy */
	char *layout_path; /* PowerLayout; NULL: none */
	struct power_node *layout; /* this node's entry there, in one allocation */
};

/* These fill in a double. A cap may be off, INFINITE or UNLIMITED, which give 0. */
int power_parse_cap(const char *text, void *ret_watts, struct error *error);
int power_parse_watts(const char *text, void *ret_watts, struct error *error);

int power_check_meter(const struct power_settings *settings, struct error *error);

/* Takes the entry with the node's name, in full or up to its first dot; or the only one. */
int power_take_entry(struct power_settings *settings, const struct layout *layout, const char *node,
		     struct error *error);
