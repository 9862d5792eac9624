/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Makes blocks of the agent's lines (lines.h), and stores them. */

#include "recording/archive.h"
#include "recording/tally.h"

struct writer {
	struct archive archive;
	bool is_private;
	struct tally *tally;

	/* The frame that is being put together. */
	json_t *processes;
	struct bytes jobs;

	/* Events wait for the next frame, or until there are many. */
	struct bytes events;
	uint64_t event_count;
	double least_time, most_time;

	bool failing;
	struct error trouble;
	uint64_t frames, frames_lost, events_lost;
};

void writer_open(struct writer *writer, struct archive archive, bool is_private);

/* Writes the events that wait. */
void writer_close(struct writer *writer);

void writer_add_event(struct writer *writer, const char *text);
void writer_take_survey(struct writer *writer, int fd, bool partial);
void writer_add_job(struct writer *writer, const char *text);
void writer_finish_frame(struct writer *writer, const char *text);
