/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
#include "agent/jobs/job.h"

/*
 * What a frame has of a job's record, less what is null or false, and with nothing that hidepid
 * would hide. The whole record takes several times as long to make.
 */
json_t *brief_record(const struct agent *agent, const struct job *job);
