// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "recording/writer.h"

#include <math.h>

#include "base/clock.h"

#define EVENTS_PER_BLOCK 256
#define WAITING_EVENTS_LIMIT_BYTES (4 * MIB) /* while the disk takes none */
#define SURVEY_BATCH_ROWS 256

void writer_open(struct writer *writer, struct archive archive, bool is_private)
{
	*writer = (struct writer){ .archive = archive,
				   .is_private = is_private,
				   .tally = tally_new(),
				   .least_time = NAN,
				   .most_time = NAN };
}

static int pack(const struct writer *writer, enum block_kind kind, double start, double end,
		const struct bytes *text, struct bytes *out)
{
	const struct block block = { .kind = kind,
				     .is_private = writer->is_private,
				     .start_ms = llround(start * 1000),
				     .end_ms = llround(end * 1000) };

	return block_pack(block, bytes_front(text), bytes_size(text), out);
}

/* The events that wait, and then the frame if there is one, in one write. */
static void store(struct writer *writer, const struct bytes *frame, double start, double end)
{
	CLEANUP(bytes_clear) struct bytes blocks = {};
	int r = 0;

	if (writer->event_count)
		r = pack(writer, BLOCK_EVENTS, writer->least_time, writer->most_time,
			 &writer->events, &blocks);
	if (r == 0 && frame)
		r = pack(writer, BLOCK_FRAME, start, end, frame, &blocks);
	r = r < 0 ? error_errno(&writer->trouble, r, "cannot pack a frame") :
		    archive_append(&writer->archive, &blocks, &writer->trouble);
	writer->failing = r < 0;
	/* Events that are too many for RecordingMaxSize would keep every frame out. */
	if (r < 0 && r != -E2BIG)
		return;
	writer->events_lost += r < 0 ? writer->event_count : 0;
	bytes_clear(&writer->events);
	writer->event_count = 0;
	writer->least_time = writer->most_time = NAN;
}

void writer_close(struct writer *writer)
{
	if (writer->event_count)
		store(writer, NULL, 0, 0);
	archive_close(&writer->archive);
	tally_free(writer->tally);
	json_decref(writer->processes);
	bytes_clear(&writer->jobs);
	bytes_clear(&writer->events);
}

void writer_add_event(struct writer *writer, const char *text)
{
	AUTO_JSON json_t *event = json_loads(text, 0, NULL);
	double time = json_get_real(event, "time");

	if (isnan(time) || bytes_size(&writer->events) > WAITING_EVENTS_LIMIT_BYTES) {
		writer->events_lost++;
		return;
	}
	bytes_append(&writer->events, text, strlen(text));
	bytes_append(&writer->events, "\n", 1);
	writer->least_time = fmin(writer->least_time, time);
	writer->most_time = fmax(writer->most_time, time);
	if (++writer->event_count >= EVENTS_PER_BLOCK && !writer->failing)
		store(writer, NULL, 0, 0);
}

/* The kernel's walk happens here, in these reads. Returns whether it came to its end. */
static bool read_survey(struct tally *tally, int fd)
{
	struct survey_row rows[SURVEY_BATCH_ROWS];
	size_t filled = 0;
	ssize_t n;

	while ((n = read(fd, (char *)rows + filled, sizeof(rows) - filled)) != 0) {
		size_t whole;

		if (n < 0 && errno != EAGAIN && errno != EINTR)
			return false;
		filled += MAX(n, 0);
		whole = filled / sizeof(*rows);
		for (size_t i = 0; i < whole; i++)
			tally_add_living(tally, &rows[i]);
		filled %= sizeof(*rows);
		memmove(rows, rows + whole, filled);
	}
	return true;
}

void writer_take_survey(struct writer *writer, int fd, bool partial)
{
	uint64_t now = monotonic_ns();

	partial |= !read_survey(writer->tally, fd);
	json_decref(writer->processes);
	writer->processes = tally_finish(writer->tally, now);
	json_put_bool(writer->processes, "processes_partial", partial);
}

void writer_add_job(struct writer *writer, const char *text)
{
	if (bytes_size(&writer->jobs))
		bytes_append(&writer->jobs, ",", 1);
	bytes_append(&writer->jobs, text, strlen(text));
}

/* The jobs are most of a frame, and go in as they came. */
void writer_finish_frame(struct writer *writer, const char *text)
{
	AUTO_JSON json_t *frame = json_loads(text, 0, NULL);
	AUTO_JSON json_t *processes = TAKE_PTR(writer->processes) ?:
		json_pack("{s:[], s:b}", "processes", "processes_partial", true);
	double start = json_get_real(frame, "start_time"), end = json_get_real(frame, "end_time");
	CLEANUP(bytes_clear) struct bytes whole = {};
	AUTO_FREE char *rest = NULL;

	writer->frames++;
	if (start <= end) {
		json_object_update(frame, processes);
		rest = json_line(frame);
		bytes_append(&whole, "{\"jobs\":[", strlen("{\"jobs\":["));
		if (bytes_size(&writer->jobs))
			bytes_append(&whole, bytes_front(&writer->jobs), bytes_size(&writer->jobs));
		bytes_append(&whole, "],", 2);
		bytes_append(&whole, rest + 1, strlen(rest + 1));
		store(writer, &whole, start, end);
	}
	writer->frames_lost += !rest || writer->failing;
	bytes_clear(&writer->jobs);
}
