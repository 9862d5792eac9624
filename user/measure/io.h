/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Bytes and waiting, for the other files behind probes.h. */

#include "measure/probes.h"

struct ballast_bpf;

/* Before loading, and after `jobs` has its size. The second follows a change of that. */
void io_size_maps(struct ballast_bpf *bpf, const struct probes_options *options);
void io_size_group_maps(struct ballast_bpf *bpf);

/* Squares the I/O maps with the groups that were adopted. */
void io_adopt(struct probes *probes);

/* Changes nothing the second time. What cannot be set up leaves its figures unknown. */
void io_watch(struct probes *probes, uint64_t number, const char *cgroup);
void io_unwatch(struct probes *probes, uint64_t number);
void io_release(struct probes *probes, uint64_t number); /* before it gets another cgroup */

/* Of the group that was scanned last. */
struct io_usage io_found(const struct probes *probes);

/* The kprobes on file systems for which the kernel's own count is wrong. */
struct file_call_probes;

void file_calls_size_map(struct ballast_bpf *bpf);
void file_calls_open(struct probes *probes, const struct ballast_bpf *skeleton);

/* To those that have appeared since the last call. */
void file_calls_attach(struct probes *probes);

/* The kprobes stay for as long as the maps are pinned. */
void file_calls_close(struct file_call_probes *calls);
