// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/delay.h"

const char *const delay_keys[DELAY_KINDS] = {
	[DELAY_CPU_QUOTA] = "cpu_quota_seconds",
	[DELAY_SHARED_QUOTA] = "shared_quota_seconds",
	[DELAY_POWER_FREQUENCY] = "power_frequency_seconds",
	[DELAY_POWER_QUOTA] = "power_quota_seconds",
	[DELAY_POWER_GPU] = "power_gpu_seconds",
	[DELAY_POWER_FREEZE] = "power_freeze_seconds",
	[DELAY_OWNER] = "owner_seconds",
	[DELAY_ADMINISTRATOR] = "administrator_seconds",
	[DELAY_PREEMPTION] = "preemption_seconds",
	[DELAY_GUARD] = "guard_seconds",
	[DELAY_MEMORY] = "memory_seconds",
	[DELAY_IO] = "io_seconds",
	[DELAY_CROWDING] = "crowding_seconds",
	[DELAY_FULL_NODE] = "full_node_seconds",
};
