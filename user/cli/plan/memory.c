// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/units.h"
#include "command/command.h"
#include "config/settings.h"

static void print_ceiling(const char *name, uint64_t bytes)
{
	if (bytes == NO_VALUE)
		printf("%-17s untouched\n", name);
	else
		printf("%-17s %-9s %" PRIu64 " bytes\n", name, format_size(bytes).text, bytes);
}

static void print_plan(const struct memory_rules *rules, uint64_t real_mib, uint64_t request_mib,
		       bool as_json)
{
	struct ceilings ceilings = ceilings_compute(rules, real_mib, request_mib);
	AUTO_FREE char *reason = ceilings_explain(rules, real_mib, request_mib);
	AUTO_JSON json_t *plan = json_object();

	if (!as_json) {
		print_ceiling("memory.max", ceilings.memory_max);
		print_ceiling("memory.high", ceilings.memory_high);
		print_ceiling("memory.swap.max", ceilings.swap_max);
		print_ceiling("memsw (cgroup v1)", ceilings.memsw);
		printf("\nWhy: %s.\n", reason);
		return;
	}
	json_put_u64(plan, "memory_max", ceilings.memory_max);
	json_put_u64(plan, "memory_high", ceilings.memory_high);
	json_put_u64(plan, "swap_max", ceilings.swap_max);
	json_put_u64(plan, "memsw", ceilings.memsw);
	json_put_text(plan, "reason", reason);
	print_json(plan);
}

static int plan_memory(const struct arguments *arguments)
{
	uint64_t request_bytes = NO_VALUE;
	struct machine machine = { .memory_bytes = NO_VALUE };
	struct memory_rules rules;
	struct error error;
	int r;

	if (!option_size(arguments, "mem", &request_bytes) ||
	    !option_size(arguments, "real-memory", &machine.memory_bytes))
		return EXIT_USAGE;
	if (request_bytes == NO_VALUE)
		return usage_error(arguments, "give --mem, or --mem 0 for a job with no request");
	if (machine.memory_bytes < MIB)
		return usage_error(arguments, "--real-memory must be at least 1M");
	r = settings_load_memory_rules(option_text(arguments, "cgroup-conf"), &rules, &error);
	if (r == 0 && machine.memory_bytes == NO_VALUE)
		r = machine_read(&machine, &error);
	if (r < 0)
		return report_failure(r, &error);
	print_plan(&rules, machine.memory_bytes / MIB, round_up_to_mib(request_bytes),
		   option_given(arguments, "json"));
	return EXIT_SUCCESS;
}

const struct command plan_memory_command = {
	.name = "plan memory",
	.summary = "Show the memory and swap ceilings that a job would get",
	.details = "Figures are before the kernel rounds them down to a page.",
	.example = "ballast plan memory --cgroup-conf /etc/slurm/cgroup.conf --mem 4G",
	.options = {
		{ "mem", "SIZE", "the job's request; 0 for none" },
		{ "real-memory", "SIZE", "the node's memory (default: this machine's)" },
		{ "cgroup-conf", "FILE", "Slurm's rules (default: RAM and swap both constrained)" },
		OPTION_JSON,
	},
	.run = plan_memory,
};
