// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/admin/findings.h"

#include "cli/probe/parts.h"
#include "command/view.h"

void gather_facts(struct doctor *doctor)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = request_new("status");
	struct machine machine;
	struct error error;

	doctor->review.purpose = REVIEW_THIS_NODE;
	if (machine_read(&machine, &error) < 0)
		diagnose_mistake(&doctor->review.diagnostics, NULL, "%s", error.text);
	else
		doctor->settings = settings_review(doctor->config_path, &machine, &doctor->review);
	doctor->agent_is_absent =
		client_call(&client, request, &doctor->status, &doctor->agent_error) == -ENOTCONN;
}

void run_checks(struct doctor *doctor, const char *left_out)
{
	for (const struct check *check = checks; check->name; check++) {
		doctor->check = check->name;
		if ((doctor->settings || !check->needs_settings) &&
		    !streq(check->name, left_out ?: ""))
			check->run(doctor);
	}
	doctor->check = "journal";
	check_for_killed_probe(doctor);
}

static size_t count_findings(const json_t *findings, enum verdict verdict)
{
	const json_t *finding;
	size_t i, count = 0;

	json_array_foreach(findings, i, finding)
		count += streq(field_text(finding, "result"), verdict_names[verdict]);
	return count;
}

void print_findings(const json_t *findings, size_t first)
{
	for (size_t i = first; i < json_array_size(findings); i++) {
		const json_t *finding = json_array_get(findings, i);
		int column = printf("%-8s %-12s ", field_text(finding, "result"),
				    field_text(finding, "check"));

		print_wrapped(column, field_text(finding, "message"));
		if (json_get_text(finding, "remedy"))
			print_wrapped(printf("%*s", column, "remedy: "),
				      field_text(finding, "remedy"));
	}
}

void print_totals(const json_t *findings)
{
	printf("\n%zu ok, %zu with a warning, %zu failed\n", count_findings(findings, VERDICT_OK),
	       count_findings(findings, VERDICT_WARNING), count_findings(findings, VERDICT_FAILED));
}

int findings_exit_status(const json_t *findings)
{
	return count_findings(findings, VERDICT_FAILED) ? EXIT_FAILURE : EXIT_SUCCESS;
}
