/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What every command of ballast-cluster starts with: settings, layout, and the way to etcd. */

#include "cluster/state.h"
#include "command/command.h"

#define OPTION_CONFIG                                                          \
	{                                                                      \
		"config", "FILE", "settings (default " DEFAULT_CONFIG_PATH ")" \
	}

struct session {
	struct settings *all_settings;
	const struct cluster_settings *settings;
	const char *layout_path;
	struct gateway gateway;
	struct cluster_state state;
};

/* Gives up root first. After a failure too, session_close() frees what there is. */
int session_open(struct session *session, const struct arguments *arguments, struct error *error);
void session_close(struct session *session);
#define AUTO_SESSION CLEANUP(session_close)

/* Reads etcd and follows its orders, with the reservations in effect now or within that time. */
int session_refresh(struct session *session, uint64_t ahead_ns, struct error *error);

/* Logs the text unless it is what *last says already. NULL is the end of the trouble. */
void log_trouble(char **last, const char *text);
