// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/spool.h"

#include "agent/core/work.h"
#include "agent/jobs/kept.h"
#include "agent/jobs/store.h"
#include "base/json_file.h"
#include "base/units.h"
#include "protocol.h"

/* Payloads wait in locked memory until they are written. */
#define UNWRITTEN_BYTES_LIMIT (64 * MIB)
#define UNWRITTEN_BYTES_PER_USER (32 * MIB)

struct spool {
	char *directory;
	struct boot_id boot;
	struct kept *kept;
	bool failing; /* some submission's last write */
};

struct write {
	char *directory, *path, *text;
	uint64_t serial;
	struct path_list ended; /* the files of the jobs whose ends it adds */
	char *payload_path; /* of a new submission, with one of these two */
	char *payload, *original_path;
};

static char *state_path(const struct spool *spool, uint64_t id)
{
	return xasprintf("%s/%" PRIu64 ".json", spool->directory, id);
}

char *spool_payload_path(const struct agent *agent, uint64_t submission)
{
	return payload_path(agent->spool->directory, submission);
}

char *spool_script_path(const struct agent *agent, uint64_t job)
{
	return xasprintf("%s/scripts/%" PRIu64, agent->options.state_directory, job);
}

static void free_write(void *data)
{
	struct write *write = data;

	free(write->directory);
	free(write->path);
	free(write->text);
	path_list_free(&write->ended);
	free(write->payload_path);
	free(write->payload);
	free(write->original_path);
	free(write);
}

static int write_files(void *data, struct error *error)
{
	struct write *write = data;
	int r = write->payload_path ? make_directories(write->directory, 0700) : 0;

	if (r == 0 && write->original_path) {
		r = file_read(write->original_path, PAYLOAD_LIMIT_BYTES, &write->payload, NULL);
		if (r < 0)
			return error_errno(error, r, "cannot read %s", write->original_path);
	}
	if (r == 0 && write->payload_path)
		r = file_replace(write->payload_path, write->payload, 0600, SURVIVES_POWER_LOSS);
	/* One that the disk would not take has had its warning, and its mark still counts. */
	for (size_t i = 0; i < write->ended.count; i++)
		host.files->sync(write->ended.paths[i]);
	r = r ?: file_replace(write->path, write->text, 0600, SURVIVES_POWER_LOSS);
	if (r < 0 && write->payload_path) {
		host.files->unlink(write->path);
		host.files->unlink(write->payload_path);
	}
	return r < 0 ? error_errno(error, r, "cannot write in %s", write->directory) : 0;
}

static void forget(struct agent *agent, struct submission *submission)
{
	TAILQ_REMOVE(&agent->jobs->submissions, submission, link);
	submission_free(&submission);
}

/* If that fails, the next agent finds it over and tries again. */
static void retire(struct agent *agent, struct submission *submission)
{
	AUTO_FREE char *path = state_path(agent->spool, submission_id(submission));

	kept_add(agent->spool->kept, path, submission);
	forget(agent, submission);
	kept_expire(agent->spool->kept, agent->settings->rerun_retention_ns);
}

static void start_write(struct agent *agent, struct submission *submission, struct write *write);

static void on_written(struct agent *agent, void *owner, void *data, int r,
		       const struct error *error)
{
	struct submission *submission = owner;
	const struct write *write = data;

	if (r == 0)
		submission->saved_serial = write->serial;
	if (r == 0 && write->ended.count) {
		submission->unsaved_end_count -= write->ended.count;
		memmove(submission->unsaved_ends, submission->unsaved_ends + write->ended.count,
			submission->unsaved_end_count * sizeof(uint64_t));
	}
	if (r < 0 && submission->accepted) {
		agent->spool->failing = true;
		agent_warn(agent, "spool", "submitted jobs cannot start: %s", error->text);
	}
	agent->notify->submission_saved(agent, submission, r < 0 ? error : NULL);
	if (!submission->accepted)
		forget(agent, submission);
	else if (r == 0 && !submission->write && submission->saved_serial < submission->serial)
		start_write(agent, submission, xcalloc(1, sizeof(*write)));
	else if (r == 0 && !submission->write && submission_is_over(submission))
		retire(agent, submission);
}

static void start_write(struct agent *agent, struct submission *submission, struct write *write)
{
	static const struct work_steps steps = { LANE_SPOOL, write_files, on_written, free_write };
	AUTO_JSON json_t *stored = submission_to_stored(submission);

	write->directory = xstrdup(agent->spool->directory);
	write->path = state_path(agent->spool, submission_id(submission));
	write->text = json_line(stored);
	write->serial = submission->serial;
	for (size_t i = 0; i < submission->unsaved_end_count; i++)
		ARRAY_APPEND(write->ended.paths, write->ended.count,
			     store_job_path(agent, submission->unsaved_ends[i]));
	work_start(agent, &submission->write, &steps, submission, write);
}

void spool_save(struct agent *agent, struct submission *submission)
{
	struct group *whole = &submission->model->group;

	if (submission_is_over(submission) && whole->end_time_ns == NO_VALUE) {
		whole->end_time_ns = realtime_ns();
		submission->dependencies.count = submission->dependencies.any = 0;
	}
	submission->serial++;
	if (!submission->write)
		start_write(agent, submission, xcalloc(1, sizeof(struct write)));
}

void spool_mark_end(struct submission *submission, const struct job *job)
{
	uint64_t position = task_position(submission, job->id);

	marks_set(&submission->marks, position, mark_of(job->group.state, job->group.exit_code));
	ARRAY_APPEND(submission->unsaved_ends, submission->unsaved_end_count, job->id);
}

bool spool_end_is_unsaved(const struct agent *agent, uint64_t id)
{
	const struct submission *submission = submission_find(agent->jobs, id);

	if (!submission || agent->spool->failing)
		return false;
	if (submission_is_array_of_id(submission, id))
		return submission_is_over(submission) &&
			submission->saved_serial < submission->serial;
	for (size_t i = 0; i < submission->unsaved_end_count; i++)
		if (submission->unsaved_ends[i] == id)
			return true;
	return false;
}

static uint64_t bytes_in_use(const struct agent *agent, uint64_t uid, bool only_unwritten)
{
	uint64_t bytes = 0;

	for_each_submission(submission, agent->jobs)
		if ((uid == NO_VALUE || uid == submission->model->uid) &&
		    !(only_unwritten && submission->accepted))
			bytes += submission->payload_bytes;
	return bytes;
}

int spool_check_room(const struct agent *agent, uint64_t uid, uint64_t bytes, struct error *error)
{
	if (uid != 0 && bytes_in_use(agent, uid, false) + bytes > STORED_BYTES_PER_USER)
		return error_set(
			error, -EDQUOT,
			"the scripts and environments of your jobs would take more than %s, "
			"which is the limit; an array stores only one of each",
			format_size(STORED_BYTES_PER_USER).text);
	if (uid != 0 ? bytes_in_use(agent, uid, true) + bytes > UNWRITTEN_BYTES_PER_USER ||
			    bytes_in_use(agent, NO_VALUE, true) + bytes > UNWRITTEN_BYTES_LIMIT :
		       bytes_in_use(agent, 0, true) + bytes > UNWRITTEN_BYTES_LIMIT)
		return error_set(error, -EBUSY, "the disk under %s does not keep up; try again",
				 agent->options.state_directory);
	return 0;
}

void spool_add(struct agent *agent, struct submission *submission, char *payload, uint64_t original)
{
	struct write *write = xcalloc(1, sizeof(*write));

	TAILQ_INSERT_TAIL(&agent->jobs->submissions, submission, link);
	write->payload_path = spool_payload_path(agent, submission_id(submission));
	write->payload = payload;
	write->original_path = payload ? NULL : spool_payload_path(agent, original);
	start_write(agent, submission, write);
}

void spool_tick(struct agent *agent)
{
	struct spool *spool = agent->spool;
	bool unsaved = false;

	if (!spool)
		return;
	kept_expire(spool->kept, agent->settings->rerun_retention_ns);
	if (!spool->failing)
		return;
	for_each_submission(submission, agent->jobs) {
		if (submission->saved_serial == submission->serial)
			continue;
		unsaved = true;
		spool_save(agent, submission);
	}
	spool->failing = unsaved;
	if (!unsaved)
		agent_clear_warning(agent, "spool");
}

static int read_submission(const struct agent *agent, const char *path, uint64_t id,
			   struct submission **ret, struct error *error)
{
	AUTO_JSON json_t *stored = json_read_file(path);
	int r = submission_from_stored(stored, agent->sources, &agent->spool->boot, ret, error);

	if (r != 0 || submission_id(*ret) == id)
		return r;
	submission_free(ret);
	return error_set(error, -EBADMSG, "it holds another job");
}

struct submission *spool_read_kept(const struct agent *agent, uint64_t id)
{
	uint64_t own_id = 0;
	AUTO_FREE char *path = agent->spool ? kept_find(agent->spool->kept, id, &own_id) : NULL;
	struct submission *submission = NULL;
	struct error unused;

	if (path && read_submission(agent, path, own_id, &submission, &unused) == 0 &&
	    !submission_has_id(submission, id))
		submission_free(&submission);
	return submission;
}

/* The files come by id. */
static int load_submission(struct agent *agent, const char *path, uint64_t id, struct error *error)
{
	AUTO_SUBMISSION struct submission *submission = NULL;
	struct job_index *index = agent->jobs;
	const struct submission *last = TAILQ_LAST(&index->submissions, submission_list);
	int r = read_submission(agent, path, id, &submission, error);

	if (r == 0 && last && submission_has_id(last, id))
		r = error_set(error, -EBADMSG, "its id is another's");
	if (r == -EPROTONOSUPPORT)
		return error_set(error, r, "%s: %s", path, error->text);
	if (r != 0) {
		store_set_aside(agent, path, error);
		return 0;
	}
	index->last_id = MAX(index->last_id, id + submission->array.tasks);
	TAILQ_INSERT_TAIL(&index->submissions, submission, link);
	submission = NULL;
	return 0;
}

/* A crash may have left a payload, with its secrets, that nothing would ever delete. */
static void remove_strays(struct agent *agent, const struct path_list *files)
{
	AUTO_FREE char *scripts = xasprintf("%s/scripts", agent->options.state_directory);
	AUTO_PATH_LIST struct path_list copies = {};

	for (size_t i = 0; i < files->count; i++) {
		char *ending;
		uint64_t id = strtoull(basename(files->paths[i]), &ending, 10);

		if (strstr(ending, ".new") ||
		    (streq(ending, PAYLOAD_ENDING) && !kept_has(agent->spool->kept, id) &&
		     !submission_find(agent->jobs, id)))
			host.files->unlink(files->paths[i]);
	}
	list_matching(scripts, "[0-9]*", &copies);
	for (size_t i = 0; i < copies.count; i++) {
		const struct job *job =
			job_find_id(agent->jobs, strtoull(basename(copies.paths[i]), NULL, 10));

		if (!job || group_is_over(&job->group) || job->of_earlier_boot)
			host.files->unlink(copies.paths[i]);
	}
}

int spool_open(struct agent *agent, const struct boot_id *boot, struct error *error)
{
	struct spool *spool = agent->spool = xcalloc(1, sizeof(*spool));
	AUTO_PATH_LIST struct path_list files = {};
	int r;

	spool->directory = xasprintf("%s/submissions", agent->options.state_directory);
	spool->boot = *boot;
	r = list_matching(spool->directory, "[0-9]*", &files);
	spool->kept = kept_open(spool->directory, &files);
	if (r < 0 && r != -ENOENT)
		return error_errno(error, r, "cannot read %s", spool->directory);
	agent->jobs->last_id = MAX(agent->jobs->last_id, kept_last_id(spool->kept));
	r = 0;
	for (size_t i = 0; r == 0 && i < files.count; i++) {
		char *ending;
		uint64_t id = strtoull(basename(files.paths[i]), &ending, 10);

		if (streq(ending, ".json"))
			r = load_submission(agent, files.paths[i], id, error);
	}
	if (r == 0)
		remove_strays(agent, &files);
	return r;
}

void spool_close(struct agent *agent)
{
	struct spool *spool = TAKE_PTR(agent->spool);

	if (!spool)
		return;
	for (struct submission *each = TAILQ_FIRST(&agent->jobs->submissions), *next; each;
	     each = next) {
		next = TAILQ_NEXT(each, link);
		forget(agent, each);
	}
	kept_close(spool->kept);
	free(spool->directory);
	free(spool);
}
