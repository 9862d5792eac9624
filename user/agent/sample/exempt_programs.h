/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* How much CPU time ExemptPrograms have used in each user's slice. */

#include "agent/core/state.h"

struct exempt_programs;

/* Makes *slot follow the settings; it is NULL while they name no program. */
void exempt_programs_reload(struct agent *agent, struct exempt_programs **slot);
void exempt_programs_close(struct exempt_programs **slot);

/* A count that only grows, by the inode of the slice's cgroup. NO_VALUE while it is unknown. */
uint64_t exempt_programs_read_ns(const struct exempt_programs *programs, uint64_t slice);
