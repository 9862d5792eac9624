// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <signal.h>

#include "base/client.h"
#include "base/job_name.h"
#include "base/log.h"
#include "base/process.h"
#include "base/signal_name.h"
#include "cli/jobs/options.h"
#include "cli/run/supervise.h"
#include "policy/frequency_request.h"

static void put_text_option(const struct arguments *arguments, const char *name, json_t *request,
			    const char *key)
{
	if (option_given(arguments, name))
		json_put_text(request, key, option_text(arguments, name));
}

static bool put_warn_signal(const struct arguments *arguments, json_t *request)
{
	const char *text = option_text(arguments, "warn-signal");
	const char *name = text && strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;

	for (int number = 1; text && number <= SIGRTMAX; number++) {
		AUTO_FREE char *digits = xasprintf("%d", number);

		if (streq(name, digits) || strcasecmp(name, signal_name(number) ?: digits) == 0) {
			json_put_int(request, "warn_signal", number);
			return true;
		}
	}
	if (text)
		log_error("--warn-signal: \"%.64s\" is not a signal, such as USR1", text);
	return !text;
}

static bool build_request(const struct arguments *arguments, json_t *request)
{
	const char *cpu_freq = option_text(arguments, "cpu-freq");
	AUTO_FREE char *name = job_name_for(basename(arguments->operands[0]));
	AUTO_FREE char *directory = getcwd(NULL, 0);
	struct frequency_request parsed;
	struct error error;

	if (cpu_freq && frequency_request_parse(cpu_freq, &parsed, &error) < 0) {
		log_error("--cpu-freq: %s", error.text);
		return false;
	}
	json_put_text(request, "name", name);
	request_put_command(request, arguments->operands, directory);
	put_text_option(arguments, "cpu-freq", request, "cpu_freq");
	put_text_option(arguments, "queue", request, "queue");
	put_text_option(arguments, "job", request, "job");
	json_put_bool(request, "protect", option_given(arguments, "protect"));
	json_put_bool(request, "no_wait", option_given(arguments, "no-wait"));
	return put_warn_signal(arguments, request) && put_job_options(arguments, request);
}

static int run(const struct arguments *arguments)
{
	const char *report_path = option_text(arguments, "report");
	AUTO_JSON json_t *request = request_new("run");
	AUTO_FCLOSE FILE *report = NULL;

	if (!build_request(arguments, request))
		return EXIT_USAGE;
	occupy_standard_descriptors();
	/* Opened first, so that a bad path costs no hours of work. */
	if (report_path && !(report = fopen(report_path, "we"))) {
		log_errno(-errno, "--report: cannot write %s", report_path);
		return EXIT_RUN_FAILED;
	}
	return supervise_command(request, arguments->operands, report);
}

const struct command run_command = {
	.name = "run",
	.operands = "-- COMMAND...",
	.min_operands = 1,
	.runs_program = true,
	.summary = "Run a command as a job, within limits",
	.details = "The command runs as you, with your terminal, environment and signals. Inside a job, or\n"
		   "with --job, it becomes a step of that job. The exit status is the command's (128 + the\n"
		   "signal if it was killed), 125 if ballast itself fails, or 75 if --no-wait would have to wait.",
	.example = "ballast run --mem 200M --time 10m -- make",
	.options = {
		JOB_REQUEST_OPTIONS,
		{ "cpu-freq", "FREQ", "P1[-P2][:GOVERNOR], such as low, 2.4GHz or medium-high" },
		{ "queue", "QUEUE", "a [queue] of ballast.conf" },
		{ "job", "JOB", "run as a step of this job" },
		{ "protect", NULL, "never preempt it; needs root or AllowProtect" },
		{ "warn-signal", "SIGNAL", "send the command this when it is warned of preemption" },
{ "no-wait", NULL, "give up if it cannot start at once" },
		{ "report", "FILE", "write the final job record there, as JSON" },
	},
	.run = run,
};
