/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Where jobs come from. To add a source, see docs/code.md. */

#include "agent/loop/loop.h"

extern const struct job_source run_source, watch_source, slurm_source, login_source;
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

/* watch.c makes a running job of a cgroup that exists. For `on_time`, see probes_watch(). */
int job_from_cgroup(struct agent *agent, const struct job_source *source, const char *cgroup,
		    uid_t uid, bool on_time, struct job **ret, struct error *error);
