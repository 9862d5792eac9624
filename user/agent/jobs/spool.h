/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Submissions on disk. Unlike a job's file, a submission's is synced, on a worker: it is what keeps
 * a job from being lost or run twice when the power fails. See docs/internals/formats.md.
 */

#include "agent/jobs/submission.h"

/* Reads what earlier agents left into the index. After store_open(). */
int spool_open(struct agent *agent, const struct boot_id *boot, struct error *error);
void spool_close(struct agent *agent);

/* Tries failed writes again, and deletes what has been kept for long enough. */
void spool_tick(struct agent *agent);

/* Whether the user may store that much more. */
int spool_check_room(const struct agent *agent, uint64_t uid, uint64_t bytes, struct error *error);

/*
 * Takes over a new submission and its payload; without one, it gets a copy of submission
 * `original`'s. submission_saved follows. If that has a failure, the submission is then freed.
 */
void spool_add(struct agent *agent, struct submission *submission, char *payload,
	       uint64_t original);

/*
 * After any change to it. submission_saved follows. Once one that is over has been saved, it leaves
 * the index and is only kept for rerun.
 */
void spool_save(struct agent *agent, struct submission *submission);

/* Marks the end of one of its jobs. The next save syncs that job's file, which is its record. */
void spool_mark_end(struct submission *submission, const struct job *job);

/*
 * Whether a power cut could still undo the end of that job or array. Until it cannot, neither a
 * client, nor history, nor a dependent job learns of the end. A disk that fails holds nobody up.
 */
bool spool_end_is_unsaved(const struct agent *agent, uint64_t id);

/* The kept one that has that id, or a task with it, read afresh; or NULL. The caller frees it. */
struct submission *spool_read_kept(const struct agent *agent, uint64_t id);

/* The caller frees each. */
char *spool_payload_path(const struct agent *agent, uint64_t submission);
char *spool_script_path(const struct agent *agent, uint64_t job);
