/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the agent writes to ballast-recording. Both come from one build, so this has no version. */

#include "base/util.h"
#include "protocol.h"
#include "survey_maps.h"

#define RECORDING_HELPER "ballast-recording"
#define RECORDING_DIRECTORY "recording" /* in the state directory */
#define OWN_RECORDING STATE_DIRECTORY "/" RECORDING_DIRECTORY

/* An event, as the socket gives it. */
#define RECORDING_EVENT_LINE "event "

/* Before a survey, one for each entry of `ended_sums`. */
#define RECORDING_ENDED_LINE "ended "

void ended_line_print(FILE *out, const struct survey_row *row);
struct survey_row ended_line_parse(char *text); /* from after the line's first word */

/*
 * With a descriptor that gives a survey_row for each living process. It ends in 1 if the survey is
 * partial. The first that a helper gets only tells it where each process stands.
 */
#define RECORDING_SURVEY_LINE "survey "

/* After a survey, one for each job, in JSON as a frame has it. */
#define RECORDING_JOB_LINE "use "

/* Then the rest of the frame, in JSON. */
#define RECORDING_FRAME_LINE "frame "

/* JSON, sent with the client's connection: its `request`, its `uid`, and whether it `sees_all`. */
#define RECORDING_REQUEST_LINE "request "
