/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Works out what each process has used between two surveys, and picks those that are recorded. */

#include "base/json.h"
#include "survey_maps.h"

/* What is recorded, besides the busiest process of each job and of each user. */
#define TALLY_BUSIEST 25
#define TALLY_LARGEST 15
#define TALLY_ENDED 15 /* names, by their CPU time */

struct tally;

struct tally *tally_new(void);
void tally_free(struct tally *tally);

/* A survey: what has ended, then what lives, then the time at which it was taken. */
void tally_add_ended(struct tally *tally, const struct survey_row *row);
void tally_add_living(struct tally *tally, const struct survey_row *row);

/*
 * Returns a frame's `processes` and `other_cpu_load`, in an object; or for the first survey, which
 * must have every process, NULL.
 */
json_t *tally_finish(struct tally *tally, uint64_t now_ns);
