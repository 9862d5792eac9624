/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Changes the machine, and keeps it changed. A decision gets here through actions.h. */

#include "agent/jobs/events.h"
#include "agent/jobs/limits.h"
#include "agent/sample/sample.h"
#include "apply/cgroup_memory.h"
#include "apply/cpufreq_write.h"
#include "policy/power/control.h"

/* reconciler.c keeps each group's limits at what group_limits() gives, in cgroups and slices. */
void reconciler_open(struct agent *agent);
void reconciler_close(struct agent *agent);
void reconciler_tick(struct agent *agent);

/* Whether the rounds have nothing to do for the group until something writes to its cgroup. */
bool limits_are_at_rest(const struct agent *agent, const struct group *group);

/* Starts whatever writes are needed, for a job in its steps too. The caller records the event. */
void limits_apply(struct agent *agent, struct group *group);

/* The same, after working out the job's ceilings again. */
void limits_refresh(struct agent *agent, struct job *job);

/* For a group of an earlier agent's, and for one that has ended. */
void limits_adopt(struct agent *agent, struct group *group);
void limits_forget(struct group *group);

/* cgroup_limits.c is the reconciler's way to a cgroup. */
void cgroup_limits_read_outer(const struct agent *agent, struct job *job);
struct limit_values cgroup_limits_wanted(const struct agent *agent, const struct group *group);
void cgroup_limits_write(struct agent *agent, struct group *group);

/* A write of ceilings, as work for LANE_MEMORY. It updates `written`. */
struct ceilings_write {
	struct limit_values wanted, written;
	enum lowering lowering;
	char path[];
};

int write_ceilings(void *data, struct error *error);

/* For a new cgroup, where a write cannot block: all are in place on return. */
int cgroup_limits_install(struct agent *agent, struct group *group, struct error *error);

/*
 * Reads the ceilings of a group that has a manager. What that has written is taken as a new
 * allocation, and stands in place of the rule's value. Returns whether anything has changed.
 */
bool limits_follow_manager(struct agent *agent, struct group *group);

/* all_jobs.c finds what the kernel can enforce, and bounds all jobs together. */
int all_jobs_open(struct agent *agent, struct error *error);
void all_jobs_reload(struct agent *agent);

/* Before a job starts: an empty cgroup is easily tidied away, and their common parent is one. */
int all_jobs_prepare(struct agent *agent, struct error *error);

/*
 * freezer.c. A group is frozen while anything holds it, and shown so once the kernel confirms it.
 * The reason is what the user reads. A freeze that does not complete in time drops every hold.
 */
void group_hold(struct agent *agent, struct group *group, enum hold hold, const char *format, ...)
	PRINTF_LIKE(4);

/* Takes a set of holds. `why` goes into the event, if this thaws the group. */
void group_release(struct agent *agent, struct group *group, uint64_t holds, const char *why);
void freezer_confirm(struct agent *agent, struct group *group);

/* Thaws a held job while a step of its checkpoint is under way, and freezes it afterwards. */
void freezer_follow_checkpoint(struct agent *agent, struct job *job);

/* For a held group: notes that someone else has thawed it, or freezes the tasks that are new. */
void freezer_reconcile(struct agent *agent, struct group *group, bool adopting);

/*
 * terminate.c. Ends a step, or a job with all its steps: SIGTERM now and SIGKILL after the grace.
 * `verdict` is its final state. A group that is already ending keeps its first verdict.
 */
void group_terminate(struct agent *agent, struct group *group, enum job_state verdict,
		     uint64_t grace_ns, const char *format, ...) PRINTF_LIKE(5);

/* The same for one that is over by itself: its command has exited, or its cgroup has gone. */
void group_clear_out(struct agent *agent, struct group *group, uint64_t grace_ns);

/* Says once that the kernel has refused the group a task. */
void limits_report_refusals(struct agent *agent, struct group *group);

/* Signals and thaws a group that is ending, once. Returns how many processes that reached. */
unsigned group_send_sigterm(struct agent *agent, struct group *group);

/* launch.c sets up an admitted step's cgroups, limits and counting, and moves its process in. */
void launch_step(struct agent *agent, struct step *step);

/* Removes the cgroups of a group that is over. */
void launch_undo(struct agent *agent, const struct group *group);

/* The parent cgroup of a job from a caller in that cgroup, RunOutside aside. The caller frees it.
 */
char *launch_parent_for(const struct agent *agent, uid_t uid, const char *caller_cgroup);
void launch_set_parent(const struct agent *agent, struct job *job, const char *caller_cgroup);

/* stale_scopes.c. After a failed launch: the unit's cgroup is removed soon, if it stays empty. */
void stale_scopes_note(struct agent *agent, const struct job *job);
void stale_scopes_remove(struct agent *agent);

/* launcher.c. Whether a submitted job has its process and may be placed. If not, it sees to that.
 */
bool launcher_is_ready(struct agent *agent, struct step *step);

/* Before that: the job waits again, and is tried ever more rarely. */
void launcher_give_up(struct agent *agent, struct step *step, const char *why);

/* swap_out.c moves some of a frozen step's memory to swap. */
void swap_out(struct agent *agent, struct step *step, uint64_t bytes);

/* For a cgroup, or NULL, that an earlier agent may have been swapping out when it died. */
void swap_out_adopt(struct agent *agent, const char *cgroup);

/* cpus.c. The error of a policy that has only gone offline is none. */
int policy_write(struct agent *agent, size_t index, const struct frequency_setting *setting,
		 struct error *error);
int cpuset_write(struct agent *agent, struct job *job, const char *list, struct error *error);

/* Has a pinned job's cpuset written again if the kernel's differs. */
void cpuset_check(struct agent *agent, const struct group *group);

/* Puts the policy right if it has to. Returns whether another program had changed it. */
bool policy_audit(struct agent *agent, size_t index, struct cpufreq_repair *ret);

/* backstop.c sets RAPL limits just above the cap, which hold between readings and after a crash. */
void backstop_open(struct agent *agent);
void backstop_close(struct agent *agent);
void backstop_follow(struct agent *agent, const struct power_verdict *verdict, double cap_watts,
		     double node_watts);
void backstop_keep_up(struct agent *agent); /* with its counters, each tick under a cap */
void backstop_clear(struct agent *agent);
double backstop_watts(const struct agent *agent);
