/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The agent's answers, in Prometheus's text format. */

#include "base/error.h"
#include "base/json.h"

/*
 * Asks the agent. *ret is always set, to "ballast_up 0" on a failure. Under PrivateData it names no
 * user and no job, whoever asks.
 */
int metrics_collect(bool with_jobs, char **ret, struct error *error);
