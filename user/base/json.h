/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* jansson, with our conventions: any bytes become valid text, and what is unknown is null. */

#include <jansson.h>

#include "base/util.h"

#define AUTO_JSON CLEANUP(json_decrefp)

/* For every json_dump*(): 0.1 is written as 0.1. */
#define JSON_DIGITS JSON_REAL_PRECISION(15)

/* NULL, NO_VALUE and NAN are written as null. */
void json_put_text(json_t *object, const char *key, const char *text);
void json_put_u64(json_t *object, const char *key, uint64_t value);
void json_put_int(json_t *object, const char *key, int64_t value);
void json_put_real(json_t *object, const char *key, double value); /* to six decimals */
void json_put_limit(json_t *object, const char *key, double value); /* only 0 rounds to 0 */
void json_put_time(json_t *object, const char *key, uint64_t ns); /* as seconds, to the ms */
void json_put_mw(json_t *object, const char *key, int64_t mw); /* as watts */
void json_put_bool(json_t *object, const char *key, bool value);
json_t *json_add_object(json_t *array); /* an empty one, which the array owns */
void json_add_text(json_t *array, const char *format, ...) PRINTF_LIKE(2);
json_t *json_text(const char *text);

/* A field that is absent, null or of another type reads as NULL, NO_VALUE, 0, NAN or false. */
const char *json_get_text(const json_t *object, const char *key);
uint64_t json_get_u64(const json_t *object, const char *key);
int64_t json_get_int(const json_t *object, const char *key);
double json_get_real(const json_t *object, const char *key);
bool json_get_bool(const json_t *object, const char *key);

/* Whether the array, which may be NULL, has that text. */
bool json_list_has(const json_t *list, const char *text);

/* The field at a path such as "limits.swap_max", or NULL. "" is the value itself. */
json_t *json_at(const json_t *value, const char *path);

/* One line, with its newline. The caller frees it. */
char *json_line(const json_t *value);
