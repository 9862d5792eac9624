/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* For the other parts of the made-up node. Scenarios use cpus.h. */

#include "agent/node/parts.h"

uint64_t sim_affinity(const struct sim_process *process); /* as bits */
int sim_set_affinity(pid_t tid, const struct cpumask *cpus);
void sim_inherit_affinity(const struct sim_process *child, const struct sim_process *parent);
void sim_cpuset_changed(const struct sim_cgroup *cgroup);
void sim_affinity_clear(void);
