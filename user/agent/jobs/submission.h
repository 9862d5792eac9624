/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * What one ballast submit has queued: a job, or an array of tasks. A task becomes a job only when
 * its turn is near, so a long array is as cheap as a short one. A single job has its submission's
 * id, and an array's tasks have the ids after it.
 */

#include "agent/jobs/index.h"
#include "agent/jobs/marks.h"
#include "base/credentials.h"
#include "policy/array.h"
#include "policy/backoff.h"
#include "policy/dependency.h"

#define SUBMISSION_FORMAT_VERSION 1
#define STEPS_PER_USER 1024

struct submission {
	TAILQ_ENTRY(submission) link;
	struct job *model; /* what each of its jobs starts as. It is not in the index */
	struct credentials credentials;
	struct array array; /* with no tasks for a single job */
	struct marks marks;
	struct dependencies dependencies;
	uint64_t payload_bytes;

	struct job_list jobs; /* the live ones, by id */
	uint64_t next_position; /* each task before it has had its job, or needs none */
	char *waits_for; /* what keeps its tasks out of the rounds, or NULL */
	uint64_t wanted_offers; /* how many of them the next round should see */
	bool can_offer_more;
	struct backoff retry; /* after a start that failed through no fault of the job's */
	char *start_failure;

	bool accepted; /* it is on disk, and its id may be told */
	bool no_wait;
	uint64_t serial, saved_serial; /* count its changes */
	uint64_t *unsaved_ends; /* the ids of jobs whose ends are not yet on disk, oldest first */
	size_t unsaved_end_count;
	struct work *write;
};

#define for_each_submission(each, index)                                         \
	for (struct submission *each = TAILQ_FIRST(&(index)->submissions); each; \
	     each = TAILQ_NEXT(each, link))

#define for_each_task(each, submission)                                 \
	for (struct job *each = TAILQ_FIRST(&(submission)->jobs); each; \
	     each = TAILQ_NEXT(each, batch.link))

/* Takes over the model, whose id may come later. */
struct submission *submission_new(struct job *model);
void submission_free(struct submission **pointer);
#define AUTO_SUBMISSION CLEANUP(submission_free)

static inline uint64_t submission_id(const struct submission *submission)
{
	return submission->model->id;
}

static inline bool submission_is_array(const struct submission *submission)
{
	return submission->array.tasks > 0;
}

static inline uint64_t task_id(const struct submission *submission, uint64_t position)
{
	return submission_id(submission) + submission_is_array(submission) + position;
}

static inline uint64_t task_position(const struct submission *submission, uint64_t id)
{
	return id - task_id(submission, 0);
}

/* Whether the id is its own or a task's. */
static inline bool submission_has_id(const struct submission *submission, uint64_t id)
{
	return id - submission_id(submission) <= submission->array.tasks;
}

/* The same, and it names the whole of an array. */
static inline bool submission_is_array_of_id(const struct submission *submission, uint64_t id)
{
	return submission && submission_is_array(submission) && submission_id(submission) == id;
}

static inline bool submission_is_over(const struct submission *submission)
{
	return submission->marks.waiting + submission->marks.running == 0 &&
		TAILQ_EMPTY(&submission->jobs);
}

/* A waiting task that is a job only so that rounds can see it. Its array stands for it. */
static inline bool job_is_offer(const struct job *job)
{
	return job->batch.submission && job->batch.array_task_id != NO_VALUE &&
		!job->batch.singled_out && !job->group.cgroup;
}

/* Among the live ones that have been accepted. */
struct submission *submission_find(const struct job_index *index, uint64_t id);

/* A new waiting job for that task, which is in no list yet. */
struct job *submission_make_job(const struct submission *submission, uint64_t position,
				const struct boot_id *boot);
void submission_attach(struct submission *submission, struct job *job);
void submission_detach(struct job *job);

/* Gives the job's files the names that they would have if it started now. */
void submission_name_files(const struct submission *submission, struct job *job, const char *user,
			   const char *node);

static inline struct progress job_progress(const struct job *job)
{
	return (struct progress){ job->group.state != STATE_WAITING, group_is_over(&job->group),
				  job->group.state > STATE_COMPLETED };
}

/* Of the whole array, or of one task by its mark. */
struct progress submission_progress(const struct submission *submission, uint64_t id);

/* Keeps a waiting job out of the rounds. */
void job_defer(struct job *job, const char *reason);

/* The jobs that count against MaxJobs: all, or with a uid other than NO_VALUE that user's. */
uint64_t jobs_counted(const struct job_index *index, uint64_t uid, bool with_offers);

/* submission_format.c. See docs/internals/formats.md. */
json_t *submission_to_stored(const struct submission *submission);

/* -EPROTONOSUPPORT for a newer version, and -EBADMSG for what is no submission. */
int submission_from_stored(const json_t *stored, const struct job_source *const *sources,
			   const struct boot_id *boot, struct submission **ret,
			   struct error *error);
