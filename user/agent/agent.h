/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* ballastd, for whoever runs its loop: main(), or a test. docs/internals/code.md has its shape. */

#include "agent/core/state.h"

enum stop_kind {
	STOP_AND_RESTORE,
	STOP_FOR_HANDOVER, /* to the next agent: everything stays as it is */
};

/* After a failure too, agent_close() frees what there is. */
int agent_open(struct agent *agent, const struct agent_options *options, struct error *error);

/* Once it is open. The caller then runs agent->loop, and reloads or stops it between turns. */
void agent_start(struct agent *agent);

/* The settings are read beside the loop, and take effect on a later turn. */
void agent_reload(struct agent *agent);

/* Returns false if something could not be put back. */
bool agent_stop(struct agent *agent, enum stop_kind kind);
void agent_close(struct agent *agent);
