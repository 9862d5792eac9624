/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the live cap is measured against. None of it shares code with the controller. */

#include "sim/power_node.h"

/* Work at one priority is worth `ratio` times as much as at the one below. */
double sim_weighted_work(const struct sim_node *node, double ratio);

/*
 * The most weighted work that any frequencies and quotas could get from the present demand under
 * the cap. The oracle knows the true model and the demand, keeps no order of priority, and may
 * share an interval between two frequencies, so no controller can beat it.
 */
double sim_oracle_work(const struct sim_node *node, double cap_watts, double ratio);

/* The same, for an oracle that gives no priority anything until those above it have all they want.
 */
double sim_strict_oracle_work(const struct sim_node *node, double cap_watts, double ratio);

/* One frequency for all CPUs: a step down when over the cap, a step up when well under it. */
void sim_uniform_steer(struct sim_node *node, double cap_watts);

/* Slurm's: a job starts if the table has room for it, and is never slowed. */
void sim_admission_steer(struct sim_node *node, double cap_watts, bool *running);
