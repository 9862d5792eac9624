/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Gives each event to ballast-hook, which runs the site's Hook for it. See docs/reference/hook.md.
 */

#include "agent/core/state.h"

void hook_reload(struct agent *agent);
void hook_close(struct agent *agent);

/* An event's line, with its newline. It never waits. */
void hook_send(struct agent *agent, const char *line);

/* null without a Hook. */
json_t *hook_status(const struct agent *agent);
