/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The requests of ballast run: a new job or step, and finding it again. */

#include "agent/server.h"

int handle_run(struct call *call);
int handle_attach(struct call *call);

/* The user has pressed Ctrl-C or Ctrl-Z, which a frozen command cannot act on. */
int handle_interrupt(struct call *call);
