/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Under systemd, each user's slice is a job, held to the limits of [users]. */

#include "agent/agent.h"

/* After the stored jobs are adopted. */
void logins_open(struct agent *agent);
void logins_close(struct logins *logins);

/* After the settings have changed. */
void logins_reload(struct agent *agent);
