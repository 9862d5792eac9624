/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A JSON object with a version in the state directory, which the agent could do without. */

#include "agent/core/state.h"

/* NULL if there is none. One that is damaged or of another version is set aside, and that is said.
 */
json_t *state_file_read(const struct agent *agent, const char *name, int version);

/* Takes over the object; NULL removes the file. A failure is a warning until a write succeeds. */
bool state_file_write(struct agent *agent, const char *name, int version, json_t *object);
