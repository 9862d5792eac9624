// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/admin/findings.h"
#include "cli/admin/probe.h"
#include "cli/node/gpu_helper.h"
#include "command/view.h"

static void doctor_free(struct doctor *doctor)
{
	settings_free(doctor->settings);
	review_clear(&doctor->review);
	json_decref(doctor->status);
	json_decref(doctor->gpus);
	json_decref(doctor->findings);
}

static int run_doctor(const struct arguments *arguments)
{
	CLEANUP(doctor_free) struct doctor doctor = { .findings = json_array() };

	doctor.gpu_patience_ns = GPU_PATIENCE_NS;
	doctor.config_path = option_text(arguments, "config");
	if (option_given(arguments, "probe"))
		return run_probe(arguments, &doctor);
	if (option_given(arguments, "step"))
		return usage_error(arguments, "--step goes with --probe");
	gather_facts(&doctor);
	run_checks(&doctor, NULL);
	if (option_given(arguments, "json")) {
		print_json(doctor.findings);
	} else {
		print_findings(doctor.findings, 0);
		print_totals(doctor.findings);
	}
	return findings_exit_status(doctor.findings);
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Say what works on this node, and how to fix the rest",
	.details =
		"It needs no agent and no privileges, and changes nothing. It exits 1 if a check\n"
		"fails, and 0 if there are only warnings.\n\n"
		"With --probe, as root on an idle node, it also runs a short job under a ceiling, "
		"and\n"
		"steps the load and the frequency to see what follows. That takes under a minute, "
		"and\n"
		"everything is put back. The report names no user, job or host. GPUs are only "
		"read,\n"
		"which any user may do at any time.",
	.example = "ballast doctor --probe --json >report.json",
	.options = { { "config", "FILE",
		       "the settings to check (default " DEFAULT_CONFIG_PATH ")" },
		     { "probe", NULL, "also try the ceilings, the frequency and the meters" },
		     { "step", "TIME",
		       "the longest that the probe waits for a meter or a GPU (default 12s)" },
		     OPTION_JSON },
	.run = run_doctor,
};
