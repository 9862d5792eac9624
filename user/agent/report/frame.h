/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A frame of the recording: the node and its jobs over one interval.
 * See docs/reference/recording.md. */

#include "agent/core/state.h"

/* The totals at the start of an interval, and what has been seen since. */
struct interval;

struct interval *interval_begin(struct agent *agent);
struct interval *interval_free(struct interval *interval); /* returns NULL */

void interval_note_tick(struct interval *interval, struct agent *agent);
void interval_note_finished_job(struct interval *interval, const struct job *job);
uint64_t interval_age_ns(const struct interval *interval);

/* Its jobs are described one at a time, so that thousands neither stall the loop nor take memory.
 */
struct frame;

/* Ends the interval, and puts the next in its place. The jobs have just been sampled. */
struct frame *frame_take(struct agent *agent, struct interval **interval);
struct frame *frame_free(struct frame *frame); /* returns NULL */

/* NULL after the last. */
json_t *frame_next_job(struct frame *frame, struct agent *agent);

/* All but its jobs and processes. */
const json_t *frame_rest(const struct frame *frame);
