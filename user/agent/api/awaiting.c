// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* When the replies that are held back are due. */

#include "agent/api/server.h"
#include "agent/jobs/spool.h"

/* The end of a submitted job is told once it is on disk, or a power cut could undo a cancel. */
void server_answer_awaiting(struct agent *agent, struct job *job)
{
	bool over = group_is_over(&job->group);

	for_each_listener(connection, agent) {
		struct awaited *awaited = &connection->awaited;
		const struct submission *submission;

		if (awaited->id != job->id || (awaited->until_over && !over))
			continue;
		submission =
			over && job->batch.submitted ? submission_find(agent->jobs, job->id) : NULL;
		if (submission)
			awaited->serial = submission->serial;
		else
			connection_answer_awaited(connection);
	}
}

/* A change holds even if it could not be saved, and the status then warns of that. */
void server_answer_submission(struct agent *agent, const struct submission *submission, bool saved)
{
	for_each_listener(connection, agent) {
		const struct awaited *awaited = &connection->awaited;

		if (awaited->serial != NO_VALUE && submission_has_id(submission, awaited->id) &&
		    (!saved || submission->saved_serial >= awaited->serial) &&
		    (!awaited->until_over ||
		     (submission_progress(submission, awaited->id).over &&
		      !spool_end_is_unsaved(agent, awaited->id))))
			connection_answer_awaited(connection);
	}
}

void server_refuse_submission(struct agent *agent, const struct submission *submission, int r,
			      const char *text)
{
	for_each_listener(connection, agent) {
		if (connection->awaited.id != submission_id(submission))
			continue;
		connection_refuse(connection, r, text);
		connection_end_awaiting(connection);
	}
}
