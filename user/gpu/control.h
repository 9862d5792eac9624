/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Answers the requests that change something: power limits, and the steps of a checkpoint. */

#include "base/json.h"

/* The request is NULL if its line was not JSON. */
json_t *control_answer(const json_t *request);
void control_end(void);
