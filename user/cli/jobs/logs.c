// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/helper.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/jobs/log_file.h"
#include "cli/jobs/waiter.h"
#include "command/view.h"

#define FOLLOW_INTERVAL_MS 200
#define START_INTERVAL_MS 500
#define LAUNCH_SECONDS 3 /* by then a job has surely opened its files */
#define NO_GROUP 65534

struct logs {
	struct log_file output, errors;
	bool follows, has_headers;
	bool failed;
	uint64_t unstarted; /* tasks that ended so */
};

static void logs_clear(struct logs *logs)
{
	log_file_clear(&logs->output);
	log_file_clear(&logs->errors);
}

/* For good, so that no path of that user's choosing is ever opened with root's rights. */
static int become_user(uid_t uid, struct error *error)
{
	const struct passwd *account = getpwuid(uid);
	gid_t gid = account ? account->pw_gid : NO_GROUP;

	if ((account ? initgroups(account->pw_name, gid) : setgroups(0, NULL)) < 0 ||
	    setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
		return error_errno(error, -errno, "cannot become uid %u to read its files", uid);
	return helper_drop_privileges(uid, gid, error);
}

static int prepare(struct logs *logs, const json_t *job, struct error *error)
{
	uint64_t uid = json_get_u64(job, "uid");

	if (!json_get_bool(job, "submitted"))
		return error_set(
			error, -ENOENT,
			"job %s has no output file, since ballast submit did not make it%s",
			job_label(job).text,
			streq(field_text(job, "source"), "run") ?
				": ballast run leaves the output where its caller's goes" :
				"");
	if (uid == geteuid())
		return 0;
	if (geteuid() != 0 || uid >= UINT32_MAX)
		return error_set(
			error, -EPERM,
			"job %s belongs to %s; only that user and root can read its output",
			job_label(job).text, field_text(job, "user"));
	logs->output.escapes = logs->errors.escapes = true;
	return become_user(uid, error);
}

static void print_header(struct log_file *file, const json_t *job)
{
	AUTO_FREE char *path = text_printable(file->path);

	log_file_end_line(file);
	fprintf(file->out, "==> %s: %s <==\n", job_label(job).text, path);
	fflush(file->out);
}

/* Tasks that share a file get one header, and the file is not repeated. */
static void select_files(struct logs *logs, const json_t *job)
{
	if (log_file_select(&logs->output, json_get_text(job, "output")) && logs->output.path &&
	    logs->has_headers)
		print_header(&logs->output, job);
	log_file_select(&logs->errors, json_get_text(job, "error_output"));
}

/* Just after its start, a job has yet to make its file, or to empty an earlier job's. */
static bool is_unopened(const struct log_file *file, const json_t *job)
{
	double start = json_get_real(job, "start_time");
	struct stat status;

	if (job_is_over(job) || file->fd >= 0 || !file->path)
		return false;
	if (stat(file->path, &status) < 0)
		return errno == ENOENT;
	return (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / NS_PER_SEC <
		start &&
		(double)realtime_ns() / NS_PER_SEC < start + LAUNCH_SECONDS;
}

/* A file that cannot be read is reported once, and the other is still copied. */
static void copy_files(struct logs *logs, const json_t *job)
{
	struct log_file *files[] = { &logs->output, &logs->errors };
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		if (is_unopened(files[i], job) ||
		    log_file_copy(files[i], !logs->follows || job_is_over(job), &error) == 0)
			continue;
		log_error("%s", error.text);
		log_file_clear(files[i]);
		logs->failed = true;
	}
}

/* A power cut can take a job's start time with its figures. */
static bool has_started(const json_t *job)
{
	return field_is_set(job, "start_time") || json_get_bool(job, "incomplete");
}

static int await_start(struct waiter *waiter, struct error *error)
{
	int r = 0;

	while (r == 0 && !has_started(waiter->job)) {
		r = waiter_wait(waiter, START_INTERVAL_MS, error);
		if (r == 0)
			waiter_refresh(waiter);
	}
	return r;
}

/* The last copy comes after the news of the end, so no line is lost. */
static int copy_until_end(struct logs *logs, struct waiter *waiter, struct error *error)
{
	int r = 0;

	select_files(logs, waiter->job);
	copy_files(logs, waiter->job);
	while (r == 0 && logs->follows && (logs->output.path || logs->errors.path)) {
		r = waiter_wait(waiter, FOLLOW_INTERVAL_MS, error);
		copy_files(logs, waiter->job);
	}
	return r;
}

/* A job that never started has no output, though an earlier one may have left a file there. */
static int print_job_logs(struct logs *logs, json_t *job, struct error *error)
{
	AUTO_WAITER struct waiter waiter = WAITER_FOR(job);
	int r = 0;

	if (!has_started(job) && job_wait_reason(job) && !logs->has_headers)
		log_info("job %s has not started: it %s", job_label(job).text,
			 job_wait_reason(job));
	if (logs->follows)
		r = await_start(&waiter, error);
	if (r >= 0 && has_started(waiter.job))
		r = copy_until_end(logs, &waiter, error);
	if (logs->has_headers || isatty(STDOUT_FILENO)) {
		log_file_end_line(&logs->output);
		log_file_end_line(&logs->errors);
	}
	/* A cancelled array can have thousands that never started. */
	if (logs->has_headers && !has_started(waiter.job))
		logs->unstarted += job_is_over(waiter.job);
	else
		explain_job_end(waiter.job);
	return r;
}

/* Its tasks' ids follow its own. History may have dropped some. */
static int print_array_logs(struct logs *logs, const json_t *job, struct error *error)
{
	const json_t *array = json_object_get(job, "array");
	int64_t count = json_get_int(array, "tasks"), waiting = json_get_int(array, "waiting");
	int64_t left = logs->follows ? count : count - waiting;

	logs->has_headers = true;
	for (int64_t i = 1; i <= count && left > 0 && !ferror(stdout); i++) {
		AUTO_FREE char *id = xasprintf("%" PRIu64, json_get_u64(job, "id") + i);
		AUTO_JSON json_t *task = NULL;
		int r;

		do
			r = find_job_patiently(id, &task, error);
		while (r == -ENOTCONN && logs->follows);
		if (r == 0 && json_get_int(task, "array_job_id") == json_get_int(job, "id"))
			r = print_job_logs(logs, task, error);
		if (r < 0 && r != -ENOENT)
			return r;
		left -= !streq(field_text(task, "state"), "waiting");
	}
	if (logs->unstarted)
		log_info("%" PRIu64 " of the tasks of array %s ended without starting",
			 logs->unstarted, job_label(job).text);
	if (waiting && !logs->follows)
		log_info("array %s has tasks that have not started: %s", job_label(job).text,
			 field_text(array, "waiting_indexes"));
	return 0;
}

static int run_logs(const struct arguments *arguments)
{
	CLEANUP(logs_clear)
	struct logs logs = { .output = LOG_FILE_TO(stdout),
			     .errors = LOG_FILE_TO(stderr),
			     .follows = option_given(arguments, "follow") };
	AUTO_JSON json_t *job = NULL;
	struct error error;
	int r = find_job_patiently(arguments->operands[0], &job, &error);

	if (r == 0)
		r = prepare(&logs, job, &error);
	if (r == 0)
		r = job_is_array(job) ? print_array_logs(&logs, job, &error) :
					print_job_logs(&logs, job, &error);
	if (r < 0)
		return report_failure(r, &error);
	return logs.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command logs_command = {
	.name = "logs",
	.operands = "JOB",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Print a submitted job's output",
	.details = "Its --error file goes to standard error, as does the reason if it did not "
		   "complete.\n"
		   "An array gives its tasks' output in order, under headers, and 12_5 gives one "
		   "task's.\n"
		   "Only its user and root can read it. Root reads as that user, and sees control\n"
		   "characters as \\xNN.",
	.example = "ballast logs train --follow",
	.options = { { "follow", NULL,
		       "wait for it to start, and keep printing until it is over" } },
	.run = run_logs,
};
