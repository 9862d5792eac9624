/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A table is the frequencies that a set of CPUs can run at: in kHz, ascending, and never empty. */

#include "base/util.h"

/* Makes a table of a list in any order, dropping repeats. Returns its new length. */
size_t frequency_table_sort(uint64_t *khz, size_t count);

/* For a driver that lists none: steps of 100 MHz from the least, and the most. The caller frees it.
 */
size_t frequency_table_derive(uint64_t min_khz, uint64_t max_khz, uint64_t **ret);

/* The index of the fastest entry that is not above `khz`, or failing that of the slowest. */
size_t frequency_table_floor(const uint64_t *table_khz, size_t count, uint64_t khz);
