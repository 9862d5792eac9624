// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/admin/doctor_checks.h"
#include "command/view.h"

static void gather_facts(struct doctor *doctor)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = request_new("status");
	struct machine machine;

	if (machine_read(&machine, &doctor->settings_error) == 0)
		settings_load(doctor->config_path, &machine, &doctor->settings,
			      &doctor->settings_error);
	doctor->agent_is_absent =
		client_call(&client, request, &doctor->status, &doctor->agent_error) == -ENOTCONN;
}

static size_t count_findings(const json_t *findings, enum verdict verdict)
{
	const json_t *finding;
	size_t i, count = 0;

	json_array_foreach(findings, i, finding)
		count += streq(field_text(finding, "result"), verdict_names[verdict]);
	return count;
}

static void print_findings(const json_t *findings)
{
	const json_t *finding;
	size_t i;

	json_array_foreach(findings, i, finding) {
		int column = printf("%-8s %-12s ", field_text(finding, "result"),
				    field_text(finding, "check"));

		print_wrapped(column, field_text(finding, "message"));
		if (json_get_text(finding, "remedy"))
			print_wrapped(printf("%*s", column, "remedy: "),
				      field_text(finding, "remedy"));
	}
	printf("\n%zu ok, %zu with a warning, %zu failed\n", count_findings(findings, VERDICT_OK),
	       count_findings(findings, VERDICT_WARNING), count_findings(findings, VERDICT_FAILED));
}

static void doctor_free(struct doctor *doctor)
{
	settings_free(doctor->settings);
	json_decref(doctor->status);
	json_decref(doctor->findings);
}

static int run_doctor(const struct arguments *arguments)
{
	CLEANUP(doctor_free) struct doctor doctor = { .findings = json_array() };

	doctor.config_path = option_text(arguments, "config");
	gather_facts(&doctor);
	for (const struct check *check = checks; check->name; check++) {
		doctor.check = check->name;
		if (doctor.settings || !check->needs_settings)
			check->run(&doctor);
	}
	if (option_given(arguments, "json"))
		print_json(doctor.findings);
	else
		print_findings(doctor.findings);
	return count_findings(doctor.findings, VERDICT_FAILED) ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Say what works on this node, and how to fix the rest",
	.details =
		"It needs no agent and no privileges, and changes nothing. It exits 1 if a check\n"
		"fails, and 0 if there are only warnings.",
	.example = "ballast doctor --config new.conf",
	.options = { { "config", "FILE",
		       "the settings to check (default " DEFAULT_CONFIG_PATH ")" },
		     OPTION_JSON },
	.run = run_doctor,
};
