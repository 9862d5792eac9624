/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Where jobs come from. To add a source, see docs/internals/code.md. */

#include "agent/loop/loop.h"

extern const struct job_source run_source, watch_source, slurm_source, login_source;
extern const struct job_source container_source, pod_source;
extern const struct job_source *const job_sources[]; /* ends with NULL */

/* After the stored jobs are adopted. */
int sources_open(struct agent *agent, struct error *error);
void sources_close(struct agent *agent);
void sources_reload(struct agent *agent);
void sources_tick(struct agent *agent);
void sources_process_loose(struct agent *agent);

/* watcher.c tells the sources of the cgroups that come and go, by inotify. */
void watcher_open(struct agent *agent);
void watcher_close(struct agent *agent);
void watcher_tick(struct agent *agent);
void watcher_search_again(struct agent *agent); /* the whole tree, at the next tick */

/* found.c makes a running job of a cgroup that exists. For `on_time`, see probes_watch(). */
int job_from_cgroup(struct agent *agent, const struct job_source *source, const char *cgroup,
		    uid_t uid, bool on_time, struct job **ret, struct error *error);
int step_from_cgroup(struct agent *agent, struct job *job, const char *cgroup, const char *name,
		     struct step **ret, struct error *error);

/* The path from cgroup_top(), with no slash in front. NULL if it is not in that tree. */
const char *cgroup_from_top(const char *cgroup);

/* Whether it has few enough cgroups inside for the event loop to walk them. */
bool cgroup_is_small(const char *cgroup);
