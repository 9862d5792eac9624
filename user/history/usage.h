/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Answers a client's `usage`. See docs/reference/usage.md. */

#include "base/error.h"
#include "history/query.h"

/* Sends the rows, and gives the result that ends them. */
int usage_answer(const struct query *query, json_t **ret, struct error *error);
