/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* When to sample, decide and apply. Each file here turns that cycle for one concern. */

#include "agent/control/lifecycle.h"
#include "agent/control/scheduler.h"
#include "agent/enforce/enforce.h"
#include "agent/jobs/store.h"

/* jobs.c. The second frees the jobs. */
int jobs_open(struct agent *agent, struct error *error);
void jobs_close(struct agent *agent);

/* Puts a new job among the live ones; or starts to supervise one that is already there. */
void job_add(struct agent *agent, struct job *job);
void job_supervise(struct agent *agent, struct job *job);

/* Notices what has happened to the jobs behind the agent's back. */
void jobs_tick(struct agent *agent);

/* Follows the step's command and client, whose pidfds are set. */
int step_follow(struct agent *agent, struct step *step);

/* idle.c. Before a tick, a few idle jobs get their turn; after it, busy ones may become idle. */
void idle_jobs_review(struct agent *agent);
void idle_jobs_find(struct agent *agent);

/* adoption.c carries on with the jobs of an earlier agent, which may have died at any point. */
void jobs_adopt(struct agent *agent);

/* scheduler.c */
void scheduler_open(struct agent *agent);
void scheduler_close(struct agent *agent);
void scheduler_reload(struct agent *agent);
void scheduler_tick(struct agent *agent);

/* A round now, or when the loop next turns. */
void scheduler_run(struct agent *agent);
void scheduler_wake(struct agent *agent);

/* frequency.c writes nothing before the loop runs, so that a cap's ceilings survive a handover. */
void frequency_open(struct agent *agent);
void frequency_close(struct agent *agent);
void frequency_tick(struct agent *agent);

/* Follows CPU hot-plug. `afresh`, as after a reload, it also starts the governor again. */
void frequency_follow_cpus(struct agent *agent, bool afresh);

/* Writes what has changed, or on a big node begins to. Returns how many policies could not be
 * written. */
size_t frequency_commit(struct agent *agent);
void frequency_cpus_changed(struct agent *agent);

/*
 * For a job whose cgroup is new and empty: its CPUs and its frequency are in place on return. After
 * -EINPROGRESS, it is launched again when they are.
 */
int frequency_place_job(struct agent *agent, struct job *job, struct error *error);

/* For a calibration, which NO_VALUE ends. Returns as frequency_commit(). */
size_t frequency_force(struct agent *agent, uint64_t khz);

/* power.c. The limits of an earlier agent stay in force. */
void power_open(struct agent *agent);
void power_close(struct agent *agent);
void power_reload(struct agent *agent, double share_watts);
void power_tick(struct agent *agent);

/* After a cap has changed, `share_watts` being the cluster's or 0: acts on it at once. */
void power_take_cap(struct agent *agent, double share_watts, const char *who);
void power_end_calibration(struct agent *agent);
void power_follow_gpus(struct agent *agent); /* after each reading of them */

/* Before a stop or a handover: no write to a GPU is under way after it, and the loop starts none.
 */
void power_stop(struct agent *agent);

/* Leaves limits that hold the cap with no agent. Returns whether they include quotas. */
bool power_leave_unattended(struct agent *agent);

/* power_store.c: what outlives the agent. See docs/internals/formats.md. */
void power_load(struct agent *agent);
int power_save_cap(struct agent *agent, double commanded_watts, struct error *error);
void power_save_shedding(struct agent *agent);
