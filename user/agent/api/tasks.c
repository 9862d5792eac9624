// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/api/handlers.h"

#define LISTINGS_PER_USER 16
#define PIECE_BYTES (32 * KIB)

struct listing {
	struct task_reader *reader;
	uint64_t step; /* the only one that is wanted; NO_VALUE: any */
	json_t *references; /* by "JOB.STEP", for those of the rows that go by another name */
};

static void note_reference(struct agent *agent, struct listing *listing, const struct task *task)
{
	const struct job *job = task->job == NO_VALUE ? NULL : job_find_id(agent->jobs, task->job);
	const struct step *step;

	if (!job || !job->source->reference)
		return;
	step = job_find_step(job, task->step);
	listing->references = listing->references ?: json_object();
	json_put_text(listing->references, task_place(task).text,
		      group_reference(step ? &step->group : &job->group).text);
}

static void finish(struct connection *connection, const struct listing *listing, int r)
{
	struct probes_health health;
	struct error error;

	if (r < 0) {
		connection_refuse(connection, error_errno(&error, r, "cannot list the tasks"),
				  error.text);
		return;
	}
	host.probes->read_health(connection->agent->probes, &health);
	connection_send(connection, "result",
			json_pack("{s:b, s:O*}", "incomplete", health.failed_inserts != 0,
				  "references", listing->references));
}

static bool write_rows(struct connection *connection, void *state)
{
	struct listing *listing = state;
	uint64_t monotonic_zero_ns = realtime_ns() - monotonic_ns();
	char piece[PIECE_BYTES], *end = piece;
	const struct task_row *row;
	int r = 1;

	while (end + TASK_LINE_BYTES <= piece + sizeof(piece) &&
	       (r = host.probes->task_reader_next(listing->reader, &row)) > 0) {
		struct task task = task_of_row(row, monotonic_zero_ns);

		if (!connection_may_see(connection, row->uid) ||
		    (listing->step != NO_VALUE && task.step != listing->step))
			continue;
		end = task_write_line(end, &task);
		note_reference(connection->agent, listing, &task);
	}
	connection_write(connection, piece, end - piece);
	if (r <= 0)
		finish(connection, listing, r);
	return r > 0;
}

static void close_listing(void *state)
{
	AUTO_FREE struct listing *listing = state;

	host.probes->task_reader_close(listing->reader);
	json_decref(listing->references);
}

/* Each holds buffers here and in the kernel for as long as its client does not read. */
static bool is_listing(const struct connection *connection)
{
	return connection->stream.state && connection->stream.write_more == write_rows;
}

int handle_tasks(struct call *call)
{
	enum task_listing kind = json_get_bool(call->request, "exited") ? LIST_EXITED :
		json_get_bool(call->request, "threads")			? LIST_THREADS :
									  LIST_PROCESSES;
	const json_t *named = json_object_get(call->request, "job");
	struct listing listing = { .step = NO_VALUE };
	struct job *job = NULL;
	int r = named && !json_is_null(named) ? call_visible_job(call, &job) : 0;

	if (job)
		r = call_slurm_step(call, job, false, &listing.step);
	if (r < 0)
		return r;
	if (connections_counted(call->connection, is_listing) >= LISTINGS_PER_USER)
		return error_set(
			&call->error, -EBUSY,
			"you have %d listings of tasks under way, which is the limit; try again",
			LISTINGS_PER_USER);
	r = host.probes->task_reader_open(call->agent->probes, kind, job ? job->id : 0,
					  &listing.reader);
	if (r < 0)
		return error_errno(&call->error, r, "cannot list the tasks");
	call->connection->stream =
		(struct stream){ write_rows, close_listing,
				 memcpy(xcalloc(1, sizeof(listing)), &listing, sizeof(listing)) };
	return CALL_ANSWERED;
}
