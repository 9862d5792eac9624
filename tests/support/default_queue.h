/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "policy/preempt/queue_rules.h"

/* What an empty [queue] section gives. */
struct queue_rules queue_rules_default(void);
