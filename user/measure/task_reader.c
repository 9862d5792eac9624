// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Reads rows from a task iterator, or from the map of processes that have ended. */

#include "measure/internal.h"

#define BATCH_ROWS 256

struct task_reader {
	struct probes *probes;
	uint64_t group;
	int iterator_fd; /* -1 for LIST_EXITED */
	uint32_t exits_cursor;
	bool started, ended;
	size_t taken_bytes, filled_bytes; /* of `rows`; a read may end inside a row */
	struct task_row rows[BATCH_ROWS];
};

int task_reader_open(struct probes *probes, enum task_listing listing, uint64_t job,
		     struct task_reader **ret)
{
	const struct loaded_bpf *bpf = probes->bpf;
	int fd = -1;

	if (listing != LIST_EXITED) {
		fd = bpf_iter_create(bpf_link__fd(listing == LIST_THREADS ?
							  bpf->links.list_threads :
							  bpf->links.list_processes));
		if (fd < 0)
			return fd;
	}
	*ret = xcalloc(1, sizeof(**ret));
	(*ret)->probes = probes;
	(*ret)->group = group_id_number((struct group_id){ job, WHOLE_JOB });
	(*ret)->iterator_fd = fd;
	return 0;
}

void task_reader_close(struct task_reader *reader)
{
	if (reader)
		close_and_reset(&reader->iterator_fd);
	free(reader);
}

static int fill_from_iterator(struct task_reader *reader)
{
	char *buffer = (char *)reader->rows;
	ssize_t size;

	reader->filled_bytes -= reader->taken_bytes;
	memmove(buffer, buffer + reader->taken_bytes, reader->filled_bytes);
	reader->taken_bytes = 0;
	size = read(reader->iterator_fd, buffer + reader->filled_bytes,
		    sizeof(reader->rows) - reader->filled_bytes);
	if (size < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : -errno;
	reader->filled_bytes += size;
	reader->ended = size == 0;
	return 0;
}

static int fill_from_exits(struct task_reader *reader)
{
	uint32_t pids[BATCH_ROWS], count = BATCH_ROWS;
	int r = bpf_map_lookup_batch(map_fd(reader->probes->bpf, exits),
				     reader->started ? &reader->exits_cursor : NULL,
				     &reader->exits_cursor, pids, reader->rows, &count, NULL);

	if (r < 0 && r != -ENOENT)
		return r;
	reader->started = true;
	reader->ended = r == -ENOENT;
	reader->taken_bytes = 0;
	reader->filled_bytes = count * sizeof(reader->rows[0]);
	return 0;
}

/* A row's own step may be over and forgotten, so the search starts from its job. */
static bool is_wanted(const struct task_reader *reader, const struct task_row *row)
{
	uint64_t number = group_id_number((struct group_id){ row->group.job, WHOLE_JOB });

	while (reader->group && number != reader->group) {
		const struct watched_group *group = group_find(reader->probes, number);

		if (!group)
			return false;
		number = group->parent;
	}
	return true;
}

int task_reader_next(struct task_reader *reader, const struct task_row **ret)
{
	for (;;) {
		int r;

		while (reader->filled_bytes - reader->taken_bytes >= sizeof(**ret)) {
			*ret = &reader->rows[reader->taken_bytes / sizeof(**ret)];
			reader->taken_bytes += sizeof(**ret);
			if (is_wanted(reader, *ret))
				return 1;
		}
		if (reader->ended)
			return 0;
		r = reader->iterator_fd < 0 ? fill_from_exits(reader) : fill_from_iterator(reader);
		if (r < 0)
			return r;
	}
}
