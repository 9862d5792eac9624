/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What follows from each reading of the GPUs. */

#include "agent/loop/checkpoints.h"
#include "agent/sample/gpu_reader.h"

void gpus_follow_reading(struct agent *agent);
