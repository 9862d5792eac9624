// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "fuzz/agent.h"

#include "apply/systemd.h"
#include "fuzz/fuzz.h"
#include "fuzz/node.h"
#include "protocol.h"

#define TURNS_LIMIT 100000

void fuzz_agent_open(struct agent *agent)
{
	const struct agent_options options = { .config_path = "conf",
					       .state_directory = fuzz_scratch };
	AUTO_FREE char *settings = xasprintf(
		"History=no MaxJobs=%d PowerMeter=/watts\n"
		"[queue default] MaxUserPriority=%d Grace=0 MinRunTime=0\n"
		"[queue gpu] Users=alice Guarantee=25 MaxTime=1h Action=kill AllowProtect=yes\n"
		"[slurm] Enforce=yes\n"
		"[cluster] SafeShare=300 User=alice\n",
		FUZZ_MAX_JOBS, FUZZ_MAX_USER_PRIORITY);
	struct error error;

	host.loop = &linux_loop;
	host.probes = &bpf_probes;
	host.systemd = &dbus_systemd;
	setenv(RUN_DIRECTORY_VARIABLE, fuzz_scratch, 1);
	node_put_file(options.config_path, settings, strlen(settings));
	if (agent_open(agent, &options, &error) < 0)
		fuzz_fail(__FILE__, __LINE__, error.text);
}

void fuzz_agent_settle(struct agent *agent)
{
	for (int turns = 0; sd_event_run(agent->loop, 0) > 0; turns++)
		check(turns < TURNS_LIMIT);
}

void fuzz_agent_tick(struct agent *agent)
{
	node.now_ns += NS_PER_SEC;
	timer_set(agent->tick_timer, 0);
	fuzz_agent_settle(agent);
}
