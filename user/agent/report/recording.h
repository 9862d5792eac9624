/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Feeds ballast-recording with frames and events. See docs/reference/recording.md. */

#include "agent/core/state.h"

void recording_open(struct agent *agent);
void recording_reload(struct agent *agent);
void recording_tick(struct agent *agent);
void recording_job_finished(struct agent *agent, const struct job *job);

/* Records the interval so far, and the last events. The jobs have just been sampled. */
void recording_stop(struct agent *agent);
void recording_close(struct agent *agent);

json_t *recording_status(const struct agent *agent);

/* Whether it can take a client now. If so, it answers the request on that socket, and closes it. */
int recording_check(const struct agent *agent, struct error *error);
void recording_hand_over(struct agent *agent, const json_t *message, int fd);
