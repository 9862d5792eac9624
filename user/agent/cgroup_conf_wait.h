/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Waits for a CgroupConf that is not there yet, as on a configless node before slurmd starts. */

#include "agent/core/state.h"

/* Of the settings in force. It asks for a reload whenever that file has come, or changed. */
void cgroup_conf_wait_begin(struct agent *agent);
void cgroup_conf_wait_end(struct agent *agent);
