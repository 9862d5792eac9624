/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A live round's numbers, in words. The caller frees each result. */

#include "agent/tenants.h"

/* "waits for 2 CPUs, with 1 free; it is number 3 in line". */
char *explain_wait(const struct tenancy *tenancy, size_t index);

/* "for job 9 (urgent) of bob, which needs …": for whom a victim makes room, and why it must. */
char *explain_displacement(const struct tenancy *tenancy, size_t index);
