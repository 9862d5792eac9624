/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Reads the settings, and puts them in force. */

#include "agent/loop/loop.h"
#include "agent/loop/meters.h"
#include "config/review.h"

/* With all that it takes the name service or a meter to find out, which can be slow. */
struct loaded_settings {
	const char *path;
	json_t *queues_to_keep;
	char *meter_basis;
	struct review review;

	struct settings *settings;
	uint64_t cluster_account;
	struct opened_meters meters;
};

int settings_read(void *data, struct error *error); /* into a struct loaded_settings */
void loaded_settings_clear(struct loaded_settings *loaded);

/* Once agent->settings are those. */
void settings_put_in_force(struct agent *agent, struct loaded_settings *loaded);

/* Deals with a reload that is stuck. */
void reload_tick(struct agent *agent);

/* Fails the one that is under way, and any that was to follow it. */
void reload_give_up(struct agent *agent);

/* None takes effect after this. */
void reload_stop(struct agent *agent);
