/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Moves a frozen victim's memory to swap, on a ceiling that is lent until its pages return. */

#include "agent/agent.h"

/* Starts to push up to that much, if it can yet. Call again each round while more is wanted. */
void push_to_swap(struct step *step, int64_t wanted_mib);

/* Once a tick: takes back as much of a running job's loan as it no longer uses. */
void recall_swap_loan(struct job *job);

/* For a step that an earlier agent may have been pushing when it died. */
void push_adopt(struct step *step);
