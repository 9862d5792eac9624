// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "fuzz/agent.h"

const char *fuzz_start_agent(void)
{
	return try_start_agent(sim_text(
		"History=no Recording=no MaxJobs=%d\n"
		"[queue default] MaxUserPriority=%d Grace=0 MinRunTime=0\n"
		"[queue gpu] Users=alice Guarantee=25 MaxTime=1h Action=kill AllowProtect=yes\n"
		"[slurm] Enforce=yes\n"
		"[cluster] SafeShare=300 User=alice\n",
		FUZZ_MAX_JOBS, FUZZ_MAX_USER_PRIORITY));
}
