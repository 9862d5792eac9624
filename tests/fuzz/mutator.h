/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Most changes of a byte only break JSON, and then test jansson. A target that calls
 * mutator_add_keys() has half of its inputs changed by whole values, fields and lines instead.
 */

/* Keys, with spaces between them, for the fields that are inserted. */
void mutator_add_keys(const char *list);
