// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/client.h"
#include "base/job_name.h"
#include "base/log.h"
#include "base/moment.h"
#include "base/process.h"
#include "cli/jobs/options.h"
#include "cli/jobs/wait.h"
#include "cli/submit/paths.h"
#include "cli/submit/resources.h"
#include "cli/submit/script.h"
#include "cli/submit/surroundings.h"

struct submission {
	struct arguments arguments; /* with the script's */
	struct submitted_script script;
	struct payload payload;
	struct client client;
	json_t *request;
};

static void submission_clear(struct submission *submission)
{
	script_clear(&submission->script);
	payload_clear(&submission->payload);
	client_close(&submission->client);
	json_decref(submission->request);
}

static void set_command(struct submission *submission)
{
	const struct arguments *arguments = &submission->arguments;
	const struct submitted_script *script = &submission->script;
	struct payload *payload = &submission->payload;
	AUTO_FREE char *name = job_name_for(basename(script->name ?: arguments->operands[0]));
	char *wrapped[] = { "sh", "-c", (char *)option_text(arguments, "wrap"), NULL };

	payload->command = xcalloc(arguments->operand_count + 2, sizeof(char *));
	payload->command[0] = xstrdup(script->name ?: arguments->operands[0]);
	for (int i = 1; i < arguments->operand_count; i++)
		payload->command[i] = xstrdup(arguments->operands[i]);
	if (script->name)
		payload->script = xstrdup(script->parsed.text);
	json_put_text(submission->request, "name", name);
	request_put_command(submission->request, wrapped[2] ? wrapped : payload->command,
			    payload->directory);
}

/* A job that shows no sign of Slurm is spared the variables, by which libraries would detect one.
 */
static bool expects_slurm(const struct submission *submission)
{
	const struct payload *payload = &submission->payload;

	for (char **word = payload->command; *word; word++)
		if (strstr(*word, "SLURM_"))
			return true;
	return submission->script.parsed.for_slurm || payload->slurm.tasks ||
		option_given(&submission->arguments, "wrap") ||
		strstr(payload->script ?: "", "SLURM_");
}

static bool copy_file_option(const struct arguments *arguments, const char *name, char **ret)
{
	const char *pattern = option_text(arguments, name);

	if (pattern && !*pattern)
		return option_report(arguments, name, "the name is empty");
	if (pattern)
		*ret = xstrdup(strcasecmp(pattern, "none") == 0 ? "/dev/null" : pattern);
	return true;
}

static bool set_files(struct submission *submission)
{
	const struct arguments *arguments = &submission->arguments;
	const char *mode = option_text(arguments, "open-mode") ?: "truncate";
	struct payload *payload = &submission->payload;

	if (!*mode || (!skip_prefix("append", mode) && !skip_prefix("truncate", mode)))
		return option_report(arguments, "open-mode",
				     "\"%.64s\" is neither append nor truncate", mode);
	payload->append = *mode == 'a';
	if (!copy_file_option(arguments, "output", &payload->output) ||
	    !copy_file_option(arguments, "error", &payload->error_output) ||
	    !copy_file_option(arguments, "input", &payload->input))
		return false;
	if (!payload->output)
		payload->output = xasprintf(
			"%s-%s.out", submission->script.parsed.for_slurm ? "slurm" : "ballast",
			option_given(arguments, "array") ? "%A_%a" : "%j");
	if (payload->error_output && streq(payload->error_output, payload->output))
		free(TAKE_PTR(payload->error_output));
	json_put_text(submission->request, "output", payload->output);
	if (payload->error_output)
		json_put_text(submission->request, "error_output", payload->error_output);
	if (strpbrk(option_text(arguments, "array") ?: "", ",-") &&
	    !option_given(arguments, "quiet") && !payload->append &&
	    tasks_share_file(payload->output))
		option_report(arguments, "output",
			      "each task will overwrite the others' output; put %%a in the name");
	return true;
}

static bool put_schedule(const struct arguments *arguments, json_t *request)
{
	const char *begin = option_text(arguments, "begin");
	time_t now = time(NULL), moment;
	struct error error;

	put_text_option(arguments, "array", request, "array");
	/* A script that makes a chain passes an empty one for the first job. */
	if (*(option_text(arguments, "dependency") ?: ""))
		put_text_option(arguments, "dependency", request, "dependency");
	json_put_bool(request, "requeue", option_given(arguments, "requeue"));
	if (!begin)
		return true;
	if (parse_coming_moment(begin, now, now, &moment, &error) < 0)
		return option_report(arguments, "begin", "%s", error.text);
	if (moment > now)
		json_put_int(request, "begin_time", moment);
	else if (moment < now && !option_given(arguments, "quiet"))
		option_report(arguments, "begin", "%s has passed, so the job may start at once",
			      begin);
	return true;
}

static bool options_make_sense(const struct arguments *arguments)
{
	if (option_given(arguments, "job"))
		return option_report(
			arguments, "job",
			"a step ends with its job, and cannot wait in the queue; use ballast "
			"run --job, or --dependency");
	if (option_given(arguments, "report") && !option_given(arguments, "wait"))
		return option_report(arguments, "report",
				     "this needs --wait; or use ballast show --json later");
	return true;
}

static int check_job_paths(const struct submission *submission)
{
	const struct arguments *arguments = &submission->arguments;
	struct error error;

	if (check_paths(&submission->payload, json_get_text(submission->request, "name"),
			option_given(arguments, "array"), &error) == 0)
		return EXIT_SUCCESS;
	if (!json_object_get(submission->request, "dependency"))
		return report_failure(-EINVAL, &error);
	if (!option_given(arguments, "quiet"))
		log_info("unless an earlier job changes this, %s", error.text);
	return EXIT_SUCCESS;
}

static int prepare(struct submission *submission)
{
	const struct arguments *arguments = &submission->arguments;
	AUTO_JSON json_t *question = request_new("status"), *node = NULL;
	struct payload *payload = &submission->payload;
	bool for_slurm = submission->script.parsed.for_slurm;
	struct error error;
	int r;

	if (!options_make_sense(arguments) || !capture_surroundings(arguments, payload))
		return EXIT_USAGE;
	set_command(submission);
	if (resources_depend_on_node(arguments, for_slurm) &&
	    (r = client_call(&submission->client, question, &node, &error)) < 0)
		return report_failure(r, &error);
	if (!put_resources(arguments, for_slurm, node, submission->request, &payload->slurm) ||
	    !put_schedule(arguments, submission->request) || !set_files(submission))
		return EXIT_USAGE;
	if (expects_slurm(submission))
		payload->submit_directory = getcwd(NULL, 0) ?: xstrdup(payload->directory);
	return check_job_paths(submission);
}

/* The agent's refusal starts with the option, which may have come from a line of the script. */
static void add_place(const struct arguments *arguments, struct error *error)
{
	const char *name = skip_prefix(error->text, "--");

	for (size_t i = 0; name && arguments->command->options[i].name; i++) {
		const char *rest = skip_prefix(name, arguments->command->options[i].name);
		const struct given_option *given = &arguments->given[i];

		if (rest && strchr(": ", *rest) && given->value && given->place) {
			error_prefix(error, "%s: ", given->place);
			return;
		}
	}
}

static int send_submission(struct submission *submission, json_t **ret_record)
{
	AUTO_FREE char *payload = NULL;
	struct error error;
	int r = payload_encode(&submission->payload, &payload, &error);

	if (r < 0)
		return report_failure(-EINVAL, &error);
	if (submission->client.fd < 0 && (r = client_connect(&submission->client, &error)) < 0)
		return report_failure(r, &error);
	r = client_submit(&submission->client, submission->request, payload, ret_record, &error);
	client_close(&submission->client);
	if (r == -ENOTCONN || r == -ETIMEDOUT || r == -EBADMSG) {
		/* To send it again could run it twice. */
		log_error("%s, so the job may or may not have been queued; look at ballast jobs "
			  "--all "
			  "before you submit it again",
			  error.text);
		return EXIT_FAILURE;
	}
	if (r == -EBUSY && option_given(&submission->arguments, "no-wait")) {
		log_error("%s", error.text);
		return EXIT_WOULD_WAIT;
	}
	if (r == 0)
		return EXIT_SUCCESS;
	add_place(&submission->arguments, &error);
	return report_failure(r, &error);
}

static void announce(const struct arguments *arguments, const json_t *record, const char *id)
{
	const char *output = json_get_text(record, "output");

	if (option_given(arguments, "json")) {
		if (!option_given(arguments, "wait"))
			print_json(record);
	} else if (option_given(arguments, "parsable")) {
		puts(id);
	} else if (!option_given(arguments, "quiet")) {
		/* Scripts take the fourth word of sbatch's answer. */
		printf("Submitted batch job %s\n", id);
		if (output && isatty(STDOUT_FILENO))
			log_info("its output goes to %s", output);
	}
	fflush(stdout);
}

static int wait_and_report(const struct arguments *arguments, char *id, FILE *report)
{
	AUTO_JSON json_t *record = NULL;
	int status = wait_for_jobs((char *[]){ id, NULL }, &record);
	int r = record && report ? write_json(report, record) : 0;

	if (record && option_given(arguments, "json"))
		print_json(record);
	if (r < 0)
		log_errno(r, "--report: cannot write %s", option_text(arguments, "report"));
	return r < 0 && status == EXIT_SUCCESS ? EXIT_RUN_FAILED : status;
}

static int submit(const struct arguments *typed)
{
	CLEANUP(submission_clear)
	struct submission submission = { .arguments = *typed,
					 .client = CLIENT_UNCONNECTED,
					 .request = request_new("submit") };
	const struct arguments *arguments = &submission.arguments;
	AUTO_JSON json_t *record = NULL;
	AUTO_FCLOSE FILE *report = NULL;
	AUTO_FREE char *id = NULL;
	int status;

	occupy_standard_descriptors();
	status = script_load(&submission.arguments, &submission.script) ?: prepare(&submission);
	if (status != EXIT_SUCCESS)
		return status;
	if (option_given(arguments, "report") &&
	    !(report = fopen(option_text(arguments, "report"), "we"))) {
		option_report(arguments, "report", "cannot write %s: %m",
			      option_text(arguments, "report"));
		return EXIT_FAILURE;
	}
	status = send_submission(&submission, &record);
	if (status != EXIT_SUCCESS)
		return status;
	id = xasprintf("%" PRIu64, json_get_u64(record, "id"));
	announce(arguments, record, id);
	return option_given(arguments, "wait") ? wait_and_report(arguments, id, report) :
						 EXIT_SUCCESS;
}

const struct command submit_command = {
	.name = "submit",
	.operands = "(SCRIPT [ARGUMENT...] | -- COMMAND...)",
	.runs_program = true,
	.summary = "Queue a job that runs without you",
	.details = "The job gets your directory, environment and umask, and its output goes to a file. A script\n"
		   "is copied now, and its #BALLAST and #SBATCH lines give options; the command line wins. In a\n"
		   "file's name, %j is the job's id, %x its name, %u you, %A an array's id and %a its task.",
	.example = "ballast submit --cpus 4 --mem 8G --time 2h --array 1-20%4 sweep.sh",
	.options = {
		JOB_LIMIT_OPTIONS,
		JOB_START_OPTIONS,
		{ "output", "FILE", "for its output; by default ballast-%j.out, or Slurm's name" },
		{ "error", "FILE", "for its standard error; by default the same file" },
		{ "input", "FILE", "its standard input; by default empty" },
		{ "open-mode", "MODE", "append to those files, or truncate them as by default" },
		{ "chdir", "DIR", "run it there" },
		{ "export", "LIST", "its environment: ALL, NONE, NAME or NAME=VALUE, with commas" },
		{ "array", "INDEXES", "one task for each, as in 1-99:2%8 for every second, 8 at a time" },
		{ "dependency", "LIST", "after, afterok, afternotok or afterany, with :ID; or singleton" },
		{ "begin", "WHEN", "not before then, such as 22:00, +2h or tomorrow" },
		{ "requeue", NULL, "run it again if the node reboots under it" },
		{ "no-requeue", NULL, "do not, whatever the script says" },
		{ "ntasks", "N", "how many copies srun or mpirun is to start" },
		{ "cpus-per-task", "N", "CPUs for each of them, in place of --cpus" },
		{ "exclusive", NULL, "all the node's CPUs" },
		{ "partition", "NAME", "the queue of that name, if there is one" },
		{ "nice", "N", "the same as --priority -N" },
		{ "wrap", "TEXT", "submit this line for sh, in place of a script" },
		{ "wait", NULL, "wait until it is over, and exit as it did" },
		{ "report", "FILE", "with --wait, write the final job record there, as JSON" },
		{ "parsable", NULL, "print only its id" },
		{ "quiet", NULL, "print only errors" },
		OPTION_JSON,
		/* So that the command line can override any directive that is honoured. */
		{ "cpus-per-gpu", "N", NULL },
		{ "gpus-per-node", "N", NULL },
		{ "gpus-per-task", "N", NULL },
		{ "mem-per-gpu", "SIZE", NULL },
		{ "mincpus", "N", NULL },
		{ "nodelist", "NODE", NULL },
		{ "nodes", "N", NULL },
		{ "ntasks-per-node", "N", NULL },
		{ "overcommit", NULL, NULL },
		{ "job", "JOB", NULL }, /* refused, with the reason */
	},
	.aliases = {
		{ "a", "array" }, { "b", "begin" }, { "c", "cpus-per-task" }, { "d", "dependency" },
		{ "D", "chdir" }, { "e", "error" }, { "G", "gpus" }, { "i", "input" }, { "J", "name" },
		{ "job-name", "name" }, { "n", "ntasks" }, { "N", "nodes" }, { "o", "output" },
		{ "O", "overcommit" }, { "p", "partition" }, { "Q", "quiet" }, { "t", "time" },
		{ "w", "nodelist" }, { "W", "wait" },
	},
	.run = submit,
};
