/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Limits that hold a cap with nobody steering: whatever load comes, by what the estimator knows. */

#include "policy/power/control.h"

/* Frequency and GPUs' limits first, then quotas. Nothing is frozen. Returns the watts at worst. */
double power_plan_unattended(const struct power_estimator *estimator,
			     const struct power_rules *rules, const struct power_snapshot *snapshot,
			     struct power_plan *ret);
