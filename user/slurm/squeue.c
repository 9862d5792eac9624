// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "slurm/squeue.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/process.h"
#include "protocol.h"

#define USUAL_PATH "/usr/local/bin:/usr/bin:/bin"
#define ROW_LIMIT_BYTES (64 * KIB) /* Slurm takes no name of over 1,024 bytes */
#define COMPLAINT_BYTES 512
#define NO_SUCH_JOB "Invalid job id specified"
#define EXIT_NOT_RUN 127

static const struct column {
	const char *field, *key; /* squeue's word, and ours */
	enum {
		NEEDED_NUMBER,
		NUMBER,
		STATUS,
		TEXT
	} kind;
} columns[] = {
	{ "JobID", "job_id", NEEDED_NUMBER },
	{ "UserID", "uid", NEEDED_NUMBER },
	{ "RestartCnt", "restart_count", NEEDED_NUMBER },
	{ "State", "state", TEXT },
	{ "StartTime", "start_time", NUMBER },
	{ "exit_code", "status", STATUS },
	{ "NumNodes", "nodes", NUMBER },
	{ "ArrayJobID", "array_job_id", NUMBER },
	{ "ArrayTaskID", "array_task_id", NUMBER },
	{ "HetJobID", "het_job_id", NUMBER },
	{ "HetJobOffset", "het_job_offset", NUMBER },
	{ "Partition", "partition", TEXT },
	{ "QOS", "qos", TEXT },
	{ "Account", "account", TEXT },
	{ "Cluster", "cluster", TEXT },
	{ "Name", "name", TEXT },
};

/*
 * squeue prints a user's text as it is, newlines too. So each field ends in a mark that is new for
 * each run, and that goes in the environment, which other users cannot read.
 */
struct marks {
	char field[sizeof("|0123456789abcdef0123456789abcdef|")];
	char row[sizeof("|0123456789abcdef0123456789abcdef|.\n")];
};

static int make_marks(struct marks *ret)
{
	uint64_t secret[2];

	if (getrandom(secret, sizeof(secret), 0) != sizeof(secret))
		return -errno;
	snprintf(ret->field, sizeof(ret->field), "|%016" PRIx64 "%016" PRIx64 "|", secret[0],
		 secret[1]);
	snprintf(ret->row, sizeof(ret->row), "%.33s.|\n", ret->field);
	return 0;
}

static char *format_with(const struct marks *marks)
{
	char *format = NULL;

	for (size_t i = 0; i + 1 < ARRAY_SIZE(columns); i++)
		REPLACE_PTR(format,
			    xasprintf("%s%s:0%s,", format ?: "", columns[i].field, marks->field));
	REPLACE_PTR(format,
		    xasprintf("%s%s:0%.*s", format, columns[ARRAY_SIZE(columns) - 1].field,
			      (int)strlen(marks->row) - 1, marks->row));
	return format;
}

/*
 * With one id, squeue asks for that job alone; with two, for the cluster's whole queue. --local
 * saves a question about the federation, and --array keeps a requeued task from being merged away.
 */
static _Noreturn void become_squeue(const char *program, const char *slurm_conf, uint64_t id,
				    const struct marks *marks, pid_t parent)
{
	AUTO_FREE char *jobs = xasprintf("--jobs=%" PRIu64, id), *format = format_with(marks);

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(EXIT_NOT_RUN);
	setenv("PATH", USUAL_PATH, 1);
	setenv("SQUEUE_FORMAT2", format, 1);
	setenv("SLURM_TIME_FORMAT", "%s", 1);
	if (*slurm_conf)
		setenv("SLURM_CONF", slurm_conf, 1);
	execlp(program, program, jobs, "--local", "--array", "--states=all", "--noheader",
	       "--noconvert", NULL);
	dprintf(STDERR_FILENO, "cannot run %s (%s); set Squeue= under [slurm]", program,
		strerror(errno));
	_exit(EXIT_NOT_RUN);
}

/* Anything else, such as N/A, is NO_VALUE. */
static uint64_t number_in(const char *text, const char *ending)
{
	char *rest = NULL;
	uint64_t number = isdigit((unsigned char)*text) ? strtoull(text, &rest, 10) : NO_VALUE;

	return number <= INT64_MAX && *rest == *ending ? number : NO_VALUE;
}

/* Older releases print what wait() gives, and newer ones CODE:SIGNAL. */
static uint64_t status_in(const char *text)
{
	uint64_t code = number_in(text, ":");
	uint64_t signal = code == NO_VALUE ? NO_VALUE : number_in(strchr(text, ':') + 1, "");

	if (code > UINT8_MAX || signal > INT8_MAX)
		return number_in(text, "");
	return signal ?: code << 8;
}

static bool put_field(json_t *row, const struct column *column, char *text)
{
	uint64_t number = column->kind == STATUS ? status_in(text) : number_in(text, "");

	text[strnlen(text, JOB_NAME_LIMIT_BYTES)] = '\0';
	if (column->kind == TEXT)
		json_put_text(row, column->key, *text && !streq(text, "(null)") ? text : NULL);
	else
		json_put_u64(row, column->key, number);
	return column->kind != NEEDED_NUMBER || number != NO_VALUE;
}

/* NULL if it is not what was asked for. */
static json_t *parse_row(char *text, const struct marks *marks)
{
	AUTO_JSON json_t *row = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		char *end = strstr(text, i + 1 < ARRAY_SIZE(columns) ? marks->field : marks->row);

		if (!end)
			return NULL;
		*end = '\0';
		if (!put_field(row, &columns[i], text))
			return NULL;
		text = end + strlen(marks->field);
	}
	return TAKE_PTR(row);
}

/* Takes it off the list, since the waiting tasks of an array all have one id. */
static bool take_wanted(json_t *wanted, const json_t *row)
{
	size_t before = json_array_size(wanted);

	for (size_t i = before; i-- > 0;)
		if (json_equal(json_array_get(wanted, i), json_object_get(row, "job_id")))
			json_array_remove(wanted, i);
	return json_array_size(wanted) < before;
}

/* Returns false at anything that is not a row. */
static bool read_rows(FILE *in, const struct marks *marks, json_t *wanted, json_t *rows)
{
	AUTO_FREE char *text = xcalloc(ROW_LIMIT_BYTES, 1);
	size_t length = 0, mark_length = strlen(marks->row);

	while (length + 1 < ROW_LIMIT_BYTES &&
	       fgets(text + length, (int)(ROW_LIMIT_BYTES - length), in)) {
		AUTO_JSON json_t *row = NULL;

		length += strlen(text + length);
		if (length < mark_length || !streq(text + length - mark_length, marks->row))
			continue;
		row = parse_row(text, marks);
		if (!row)
			return false;
		if (take_wanted(wanted, row))
			json_array_append(rows, row);
		length = 0;
	}
	return length == 0;
}

static int judge_end(const char *program, int status, bool understood, int complaints_fd,
		     struct error *error)
{
	char complaint[COMPLAINT_BYTES] = "";
	off_t size = lseek(complaints_fd, 0, SEEK_END);
	const char *last;
	ssize_t length;

	if (!understood)
		return error_set(error, -EBADMSG,
				 "%s does not print the fields that it is asked for; "
				 "set Squeue= under [slurm] to Slurm's own",
				 program);
	if (status == 0)
		return 0;
	length = pread(complaints_fd, complaint, sizeof(complaint) - 1,
		       MAX(size - (off_t)sizeof(complaint) + 1, 0));
	while (length > 0 && complaint[length - 1] == '\n')
		complaint[--length] = '\0';
	if (strstr(complaint, NO_SUCH_JOB))
		return 0;
	last = strrchr(complaint, '\n') ? strrchr(complaint, '\n') + 1 : complaint;
	if (exit_code_of(status) == EXIT_NOT_RUN && *last)
		return error_set(error, -ENOENT, "%s", last);
	return error_set(error, -EIO, "%s ended with status %d%s%s", program, exit_code_of(status),
			 *last ? ": " : "", last);
}

int squeue_ask(const char *program, const char *slurm_conf, uint64_t id, const json_t *wanted,
	       json_t *rows, struct error *error)
{
	AUTO_CLOSE int complaints_fd = memfd_create("squeue", MFD_CLOEXEC);
	AUTO_JSON json_t *lacking = json_copy((json_t *)wanted);
	pid_t parent = getpid(), child;
	int ends[2], status = 0;
	struct marks marks;
	bool understood;
	FILE *in;

	if (complaints_fd < 0 || make_marks(&marks) < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(error, -errno, "cannot run %s", program);
	child = fork();
	if (child == 0) {
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
		dup2(ends[1], STDOUT_FILENO);
		dup2(complaints_fd, STDERR_FILENO);
		become_squeue(program, slurm_conf, id, &marks, parent);
	}
	status = -errno;
	close(ends[1]);
	if (child < 0) {
		close(ends[0]);
		return error_errno(error, status, "cannot run %s", program);
	}
	in = fdopen(ends[0], "r");
	if (!in)
		abort();
	understood = read_rows(in, &marks, lacking, rows);
	if (!understood)
		kill(child, SIGKILL);
	fclose(in);
	waitpid(child, &status, 0);
	return judge_end(program, status, understood, complaints_fd, error);
}
