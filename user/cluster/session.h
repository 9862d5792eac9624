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
	char *node; /* this machine's name */
	struct gateway gateway;
	struct login logins[ROLE_COUNT];
	struct login *login; /* the one that a command uses */
	struct cluster_state state;
};

/*
 * Reads the settings and the layout. A NULL node is named after the host. After a failure too,
 * session_close() frees what there is.
 */
int session_load(struct session *session, const char *path, const char *node, struct error *error);

/* Read passwords before this, so that one can be kept from the account that root becomes. */
int session_give_up_root(const struct session *session, struct error *error);
int session_open_gateway(struct session *session, struct error *error);

/* All of those, for a command. For ROLE_READER any role's password will do, since all can read. */
int session_open(struct session *session, const struct arguments *arguments, enum cluster_role role,
		 struct error *error);
void session_close(struct session *session);
#define AUTO_SESSION CLEANUP(session_close)

/* Reads etcd and follows its orders, with the reservations in effect now or within that time. */
int session_refresh(struct session *session, uint64_t ahead_ns, struct error *error);

/* Logs the text unless it is what *last says already. NULL is the end of the trouble. */
void log_trouble(char **last, const char *text);
