/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Requests that change a live job. Each replies once the kernel has done it. */

#include "agent/server.h"

int handle_update(struct call *call);
int handle_suspend(struct call *call);
int handle_resume(struct call *call);
int handle_cancel(struct call *call);
