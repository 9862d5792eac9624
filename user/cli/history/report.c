// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/history/report.h"

#include "base/job_name.h"
#include "base/log.h"
#include "cli/history/history.h"
#include "cli/history/html.h"
#include "cli/jobs/record.h"

static void write_page(const void *report, FILE *out)
{
	report_write_html(report, out);
}

/* Whoever knows a job by Slurm's number is likely to type that alone. */
static void explain_bare_number(const char *reference, const json_t *job)
{
	if (job_reference_is_id(reference) && field_is_set(job, "slurm_job_id") &&
	    !streq(reference, field_count(job, "slurm_job_id").text))
		log_info("%s is ballast's id for %s; for Slurm's job %s, write slurm-%s", reference,
			 job_label(job).text, reference, reference);
}

static int run_report(const struct arguments *arguments)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = request_new("report"), *job = NULL;
	CLEANUP(report_clear) struct report report = {};
	const char *html = option_text(arguments, "html");
	struct error error;
	int r;

	json_put_text(request, "job", arguments->operands[0]);
	r = history_connect(arguments, &client, &error);
	r = r ?: client_call(&client, request, &job, &error);
	if (r < 0)
		return report_failure(r, &error);
	report_build(job, &report);
	if (option_given(arguments, "json"))
		print_json(job);
	else if (!html)
		report_print(&report);
	fflush(stdout);
	if (!option_given(arguments, "json"))
		explain_bare_number(arguments->operands[0], job);
	return html ? html_save(html, write_page, &report) : EXIT_SUCCESS;
}

const struct command report_command = {
	.name = "report",
	.operands = "JOB",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Show a job's use, what held it back, and what to ask for next time",
	.details = "JOB is an id, or a name, which means the newest job that has it, finished or not.",
	.example = "ballast report make --html make.html",
	.options = {
		{ "html", "FILE", "write the report as one self-contained page" },
		OPTION_DATABASE,
		OPTION_JSON,
	},
	.run = run_report,
};
