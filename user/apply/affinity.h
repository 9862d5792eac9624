/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Before Linux 6.2, a change to a cpuset gives each of its threads the whole new set, whatever it
 * was pinned to. These do what later kernels do: a thread gets those CPUs of its pin that are in
 * the set, or the whole set while none is, and has its pin back when the set allows.
 *
 * What has to be known from one change to the next is a text, the record.
 * See docs/internals/formats.md.
 */

#include "base/util.h"

/*
 * Call it before the change, with the last record or NULL. Returns the record for the change, or
 * NULL if no thread in or under the cgroup needs one. The caller frees it.
 */
char *affinity_save(const char *cpuset_dir, const char *record);

/*
 * Straight after the change, whether or not it succeeded, with what affinity_save() returned.
 * Returns the record to keep, in the same way.
 */
char *affinity_restore(const char *cpuset_dir, const char *record);
