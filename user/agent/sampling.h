/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Reads the BPF maps into the jobs and the CPUs' loads. */

#include "agent/agent.h"

/* Loads or adopts the BPF programs. */
int sampling_open(struct agent *agent, struct error *error);

/* Pins outlast the agent only if they are kept. */
void sampling_close(struct agent *agent, bool keep_pins);

/* Once an interval: every figure, and the rates over that interval. */
void sample_tick(struct agent *agent, uint64_t now);

/* Between ticks: the totals, and no rates. */
void sample_jobs(struct agent *agent);
void sample_job(struct job *job);

/* Watches a group that an earlier agent started. */
void usage_adopt(struct group *group, pid_t leader);

/* A group that is over holds nothing; its totals and peaks stay. */
void usage_close(struct group *group);
