/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the fuzz targets share. See docs/internals/fuzzing.md. */

#include "base/error.h"

/* Each target defines this. The text is its own copy of the input, with a NUL added. */
void fuzz_one(char *text, size_t size);

/* Runs once, if the target defines it. */
void fuzz_setup(void) __attribute__((weak));

/* A real directory, for what cannot be made up: SQLite's file. */
extern const char *fuzz_scratch;

void fuzz_fail(const char *file, int line, const char *property) __attribute__((noreturn));
#define check(property) ((property) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #property))

/*
 * Whether a call that takes the error succeeded. Either it did, or it gave a negative errno and a
 * message.
 */
bool fuzz_accepted(int r, const struct error *error);
#define accepted(error, call) ((error)->text[0] = '\0', fuzz_accepted(call, error))

/* Writes the files "a", "b" and "c", whose contents a line of %% parts in the input. */
void fuzz_write_files(const char *text, size_t size);

/* The same files as another system would save them: with a BOM, and CRLF. */
void fuzz_write_files_with_crlf(const char *text, size_t size);

/* Whether they have a long hostlist. A layout of a million names takes many seconds here. */
bool fuzz_files_are_huge(void);

/* Whether the message starts with the name of one of those files. */
bool fuzz_names_a_file(const struct error *error);
