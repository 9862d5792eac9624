/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What probes.c and lineage.c share. */

#include "agent/node/parts.h"

struct watch {
	TAILQ_ENTRY(watch) link;
	struct group_id id;
	struct sim_cgroup *cgroup;
	const struct sim_process *leader;
	uint64_t processes_before, oom_kills_before;
	uint64_t read_before_bytes, written_before_bytes;
	bool late, adopted, changed;
	uint64_t swept[12]; /* its figures at the last search for changes */

	struct group_id host; /* of a followed cgroup */
	unsigned flags, clients;
	uid_t cron_uid;
	bool has_outside;
	uint64_t outside_cpu_ns, peak_bytes, loose_peak_bytes;
};

TAILQ_HEAD(watch_list, watch);
extern struct watch_list sim_watches;

#define for_each_watch(each) \
	for (struct watch *each = TAILQ_FIRST(&sim_watches); each; each = TAILQ_NEXT(each, link))

struct watch *sim_find_watch(struct group_id id);
struct watch *sim_watch_by_cgroup(const struct sim_process *process);
void sim_tell_of_loose(void);

/* The step or job that it counts toward. */
struct watch *sim_watch_of(const struct sim_process *process);
void sim_regroup_all(void);
void sim_add_outside(struct watch *watch, struct usage *usage);
void sim_lineage_clear(void);

typeof(probes_set_following) sim_set_following;
typeof(probes_list_loose) sim_list_loose;
typeof(probes_watch_cron) sim_watch_cron;
typeof(probes_take_cron) sim_take_cron;
typeof(probes_name_client) sim_name_client;
