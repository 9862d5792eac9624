/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Runs ballast-metrics as the settings ask: once for HTTP, and once for a textfile. */

#include "agent/agent.h"

/* At the start too. */
void metrics_reload(struct agent *agent);
void metrics_close(struct agent *agent);
