/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The `tasks` request. Its rows go out a batch at a time, between the loop's other work. */

#include "agent/server.h"

int handle_tasks(struct call *call);
