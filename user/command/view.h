/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the commands that show the agent's answers share. */

#include "base/client.h"
#include "base/table.h"
#include "base/units.h"
#include "command/command.h"

/* Takes over the request, and prints its result: as JSON under --json. Returns the exit status. */
int view_request(const struct arguments *arguments, json_t *request,
		 void (*print)(const json_t *result));

/* "Label      text". The text may hold users' text, and wraps on a terminal. */
void print_field(const char *label, const char *format, ...) PRINTF_LIKE(2);

/* The same on one line, however long, for what may be pasted. */
void print_unbroken_field(const char *label, const char *text);

/* A line that wraps on a terminal, with the rest indented. */
void print_hanging(const char *text);

/* The offset of the last space at which a line of that width can end, or else the whole length. */
size_t line_break(const char *printable, size_t width);

/* Prints text from that column on, and ends the line. The cursor must be there already. */
void print_wrapped(size_t column, const char *text);

void print_event(const json_t *event);

bool field_is_set(const json_t *record, const char *key); /* neither null nor absent */

/* A field of a record. One that is null or absent gives "-". */
const char *field_text(const json_t *record, const char *key);
struct short_text field_count(const json_t *record, const char *key);
struct short_text field_job(const json_t *record, const char *key); /* or its job_reference */
struct short_text field_size(const json_t *record, const char *key);
struct short_text field_seconds(const json_t *record, const char *key); /* as a duration */
struct short_text field_date(const json_t *record, const char *key); /* in local time */
struct short_text field_percent(const json_t *record, const char *key); /* 0.5 is 50% */
struct short_text field_real(const json_t *record, const char *key); /* to two decimals */
struct short_text field_energy(const json_t *record, const char *key);
