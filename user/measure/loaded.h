/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * What is needed of the BPF object once it is loaded, under the skeleton's names. libbpf's own
 * object keeps a megabyte of instructions and line numbers, so that is closed.
 */

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "measure/probes.h"

#include "ballast.skel.h"

/* Each of the skeleton's `maps`, `progs` and `links` is a struct of pointers. */
#define SKELETON_PART(part) typeof(((struct ballast_bpf *)0)->part)
#define SKELETON_COUNT(part) (sizeof(SKELETON_PART(part)) / sizeof(void *))
#define SKELETON_INDEX(part, name) (offsetof(SKELETON_PART(part), name) / sizeof(void *))

struct loaded_bpf {
	int map_fds[SKELETON_COUNT(maps)];
	uint32_t map_entries[SKELETON_COUNT(maps)];
	int program_fds[SKELETON_COUNT(progs)];
	bool is_hook[SKELETON_COUNT(progs)];
	SKELETON_PART(links) links;
	struct ballast_bpf__bss *bss;
};

#define map_fd(bpf, name) ((bpf)->map_fds[SKELETON_INDEX(maps, name)])
#define map_entries(bpf, name) ((bpf)->map_entries[SKELETON_INDEX(maps, name)])
#define program_fd(bpf, name) ((bpf)->program_fds[SKELETON_INDEX(progs, name)])

/* Whether it is one of bpf/hooks.h's. */
bool program_is_hook(const struct bpf_program *program);

/* The caller closes it even after a failure. */
int loaded_bpf_open(const struct ballast_bpf *skeleton, struct loaded_bpf **ret);

/* Takes the links over, and destroys the rest of the skeleton. `bpf` may be NULL. */
void loaded_bpf_absorb(struct loaded_bpf *bpf, struct ballast_bpf *skeleton);
void loaded_bpf_close(struct loaded_bpf *bpf);
