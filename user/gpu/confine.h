/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What this process does to itself before a vendor's library runs in it. */

#include "base/error.h"

/* Each also lowers the limit on descriptors, and forbids gaining privileges. */
int confine_to_reading(unsigned vendors, struct error *error);
int confine_to_control(struct error *error);

/* Returns a descriptor for what was standard output. A library's prints go to standard error. */
int take_standard_output(void);

/* Ends the process, wherever it hangs, once nobody can read that descriptor's other end. */
int end_with_reader(int fd, struct error *error);
