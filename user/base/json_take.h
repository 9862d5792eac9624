/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The fields of a request. Each leaves *value alone if the field is absent or null. */

#include "base/error.h"
#include "base/json.h"

int json_take_integer(const json_t *request, const char *key, int64_t min, int64_t max,
		      int64_t *value, struct error *error);
int json_take_amount(const json_t *request, const char *key, uint64_t max, uint64_t *value,
		     struct error *error);
int json_take_number(const json_t *request, const char *key, double min, double max, double *value,
		     struct error *error);
int json_take_text(const json_t *request, const char *key, size_t limit_bytes, const char **value,
		   struct error *error);
