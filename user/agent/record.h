/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Jobs and steps as clients see them. docs/protocol.md lists the fields. */

#include "agent/agent.h"

json_t *job_record(struct job *job);
json_t *step_record(struct step *step);
