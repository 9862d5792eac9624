// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/api/handlers.h"

#define LISTINGS_PER_USER 16
#define PIECE_BYTES (32 * KIB)

static void finish(struct connection *connection, int r)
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
			json_pack("{s:b}", "incomplete", health.failed_inserts != 0));
}

static bool write_rows(struct connection *connection, void *reader)
{
	uint64_t monotonic_zero_ns = realtime_ns() - monotonic_ns();
	char piece[PIECE_BYTES], *end = piece;
	const struct task_row *row;
	int r = 1;

	while (end + TASK_LINE_BYTES <= piece + sizeof(piece) &&
	       (r = host.probes->task_reader_next(reader, &row)) > 0) {
		struct task task = task_of_row(row, monotonic_zero_ns);

		if (connection_may_see(connection, row->uid))
			end = task_write_line(end, &task);
	}
	connection_write(connection, piece, end - piece);
	if (r <= 0)
		finish(connection, r);
	return r > 0;
}

static void close_reader(void *reader)
{
	host.probes->task_reader_close(reader);
}

/* Each holds buffers here and in the kernel for as long as its client does not read. */
static unsigned listings_under_way(const struct call *call)
{
	unsigned count = 0;

	for_each_connection(connection, call->agent)
		count += connection->uid == call->uid && connection->stream.state &&
			connection->stream.write_more == write_rows;
	return count;
}

int handle_tasks(struct call *call)
{
	enum task_listing listing = json_get_bool(call->request, "exited") ? LIST_EXITED :
		json_get_bool(call->request, "threads")			   ? LIST_THREADS :
									     LIST_PROCESSES;
	const json_t *named = json_object_get(call->request, "job");
	struct task_reader *reader;
	struct job *job = NULL;
	int r = named && !json_is_null(named) ? call_visible_job(call, &job) : 0;

	if (r < 0)
		return r;
	if (call->uid != 0 && listings_under_way(call) >= LISTINGS_PER_USER)
		return error_set(
			&call->error, -EBUSY,
			"you have %d listings of tasks under way, which is the limit; try again",
			LISTINGS_PER_USER);
	r = host.probes->task_reader_open(call->agent->probes, listing, job ? job->id : 0, &reader);
	if (r < 0)
		return error_errno(&call->error, r, "cannot list the tasks");
	call->connection->stream = (struct stream){ write_rows, close_reader, reader };
	return CALL_ANSWERED;
}
