/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A request of the agent's own to history, whose answer a client's request is parked for. */

#include "agent/core/state.h"
#include "base/bytes.h"

struct history_probe {
	struct agent *agent;
	uint64_t due_ns; /* after which it is not waited for */
	bool answered;
	json_t *result; /* NULL: it was refused */

	int fd;
	sd_event_source *source;
	struct bytes reply;
};

/* The message is as for history_hand_over(). The answer has parked requests tried again. */
struct history_probe *history_probe_start(struct agent *agent, const json_t *message);
void history_probe_free(struct history_probe **pointer);
