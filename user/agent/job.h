/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Jobs and their steps. Every job is this one struct, whatever its source. */

#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "agent/standing.h"
#include "base/job_name.h"
#include "measure/probes.h"
#include "policy/ceilings.h"

struct agent;

/* source.h says what each allows. */
enum job_source {
	SOURCE_RUN,
	SOURCE_WATCH,
	SOURCE_SLURM,
	SOURCE_USER,
};

enum job_state {
	STATE_WAITING,
	STATE_RUNNING,
	STATE_SUSPENDED,
	STATE_COMPLETED, /* this and what follows is final */
	STATE_FAILED,
	STATE_OOM,
	STATE_TIMEOUT,
	STATE_PREEMPTED,
	STATE_CANCELLED,
};

extern const char *const job_source_names[]; /* each ends with NULL */
extern const char *const job_state_names[];

/* Who wants a group frozen. It runs again when nobody does. */
enum hold {
	HOLD_OWNER = 1 << 0,
	HOLD_ADMINISTRATOR = 1 << 1,
	HOLD_PREEMPTION = 1 << 2,
	HOLD_POWER = 1 << 3,
};

/* Of a finished job. */
enum history_state {
	HISTORY_LACKS,
	HISTORY_MAY_HAVE, /* from an earlier helper; it is sent again to be sure */
	HISTORY_SENT,
};

struct request {
	uint64_t mem_bytes; /* whole MiB; 0: none */
	double cpus; /* 0: none */
	uint64_t time_ns; /* NO_VALUE: none */
	char *cpu_freq; /* as typed; NULL: none */
};

#define NO_CEILINGS ((struct ceilings){ NO_VALUE, NO_VALUE, NO_VALUE, NO_VALUE })

static inline bool same_ceilings(struct ceilings a, struct ceilings b)
{
	return a.memory_max == b.memory_max && a.memory_high == b.memory_high &&
		a.swap_max == b.swap_max;
}

/* After changing a field of the first part, call limits_apply(). */
struct limits {
	struct ceilings ceilings; /* by the rule */
	uint64_t extra_swap_bytes; /* lent on top of the swap ceiling */
	double power_quota_cpus; /* 0: none */
	bool has_own_cpus; /* so --cpus is no quota */
	bool high_lifted; /* after a stall */
	bool force; /* the next lowering may kill */

	char *basis; /* which numbers gave the ceilings */
	struct ceilings managers; /* what the source's manager has written, which stands */
	struct ceilings written;
	uint64_t written_quota_us;
	bool pending; /* a lowered ceiling waits for use to fall */
	bool failing; /* the last write failed, and the user knows */
	struct work *work; /* a write under way */
	sd_event_source *watch; /* for writes to the cgroup */
	bool trusted; /* nothing has written to the cgroup since its files were read */
	uint64_t next_reclaim_ns;
	uint64_t stalled_since_ns; /* 0: not stalled */
	uint64_t memory_wait_ns;
};

/* What a job and a step have in common: a cgroup, with a request, limits and a life. */
struct group {
	struct job *job;
	uint32_t step; /* WHOLE_JOB for the job's own group */
	char *name;
	char *cgroup; /* NULL until it is launched */
	struct request request;
	struct limits limits;

	enum job_state state;
	char *reason;
	uint64_t exit_code; /* NO_VALUE until known */
	uint64_t reported_status; /* as wait() gives it: from its manager, or once it is over */
	uint64_t submit_time_ns, start_time_ns, end_time_ns; /* real time; NO_VALUE until then */
	uint64_t ran_ns; /* before running_since_ns */
	uint64_t running_since_ns; /* when it last started or resumed */

	uint64_t holds; /* enum hold */
	bool frozen; /* as the kernel confirmed */
	uint64_t freeze_began_ns; /* 0 unless a freeze is under way */
	uint64_t suspensions;

	enum job_state verdict; /* the final state that the agent chose, or STATE_WAITING */
	uint64_t ending_since_ns, kill_at_ns; /* 0 unless it has been told to end */
	bool asked_to_leave; /* with SIGTERM */

	struct usage usage;
	double cpu_load; /* in CPUs, over the last tick; NAN before the first */
	uint64_t tick_cpu_ns, tick_ns; /* where that interval ended */
	uint64_t throttled_ns;
};

struct process {
	uint64_t pid, start_ticks;
	int pidfd; /* negative once it is known to have exited */
	sd_event_source *exit_source;
};

struct step {
	struct group group;
	TAILQ_ENTRY(step) link;
	bool protect;
	bool no_wait;
	bool oom_reported;
	bool seemed_loose; /* at the last tick */
	struct standing standing;
	struct process leader; /* becomes the command */
	struct process client; /* its parent, ballast run */
	struct work *launch; /* while it is being placed */
	struct connection *connection;
	char *unsent_notice; /* the latest, while the client is away */
};

/* Kept by the power_*.c files. */
struct job_power {
	double busy_cpus, watts; /* over the meter's last interval */
	uint64_t seen_cpu_ns; /* at its end */
	uint64_t charged_cpu_ns; /* how much of the job's CPU time its energy covers */
	double joules_per_cpu_second;
	struct cpumask *affinity; /* of all its threads; NULL: unknown */
	uint64_t next_affinity_reading;

	double booked_watts; /* at admission */
	uint64_t booked_until_reading;
	uint64_t admitted_khz;
	double admitted_cap_watts;

	double announced_quota_cpus;
	uint64_t announced_ns;
};

/* What is known of a job of Slurm's. */
struct slurm_facts {
	uint64_t job_id; /* NO_VALUE: unknown */
	uint64_t nodes; /* 0: unknown */
	char *partition, *qos; /* NULL: unknown */
	char *cpus; /* the list that it runs on; NULL: any */
	bool is_v1;
	bool sets_frequency; /* through slurmstepd, for --cpu-freq */
	uint64_t spared_until_ns; /* 0 unless it was thawed to handle a SIGTERM */
	uint64_t spared_holds; /* that come back then */
};

struct job {
	struct group group;
	struct agent *agent;
	TAILQ_ENTRY(job) link;
	uint64_t id;
	char *boot_id;
	enum job_source source;
	uint64_t uid;
	bool owner_unknown; /* and until it is known, uid is root's */
	char *queue;
	int64_t priority;
	char *parent_cgroup; /* where it lives, or will */
	bool limited_by_administrator; /* so its owner may only lower what it asks for */
	char *own_cpus; /* the list that it has to itself, for --cpu-freq; NULL: none */
	char *written_cpuset; /* NULL: not by this agent */
	double energy_joules; /* NAN: unknown */
	bool energy_modelled; /* some of it came from a model, not a meter */
	struct job_power power;
	struct slurm_facts slurm;

	/* Step 0 is the command of a launched job, which ends with it. Other jobs have no step 0.
	 */
	TAILQ_HEAD(step_list, step) steps;
	uint64_t next_step;
	sd_event_source *timer;
	bool unsaved;
	bool spilled; /* its latest file is in the run directory */
	int64_t boot_time_ns; /* by the clock that its real times follow */
	enum history_state history;
	uint64_t counted_cpu_ns, counted_energy_mj; /* in the totals */
};

TAILQ_HEAD(job_list, job);

/* Waiting, running and suspended jobs, by id. Nothing leaves the list during a call into a module.
 */
#define for_each_job(each, agent) \
	for (struct job *each = TAILQ_FIRST(&(agent)->jobs); each; each = TAILQ_NEXT(each, link))

/* Finished steps too. */
#define for_each_step(each, job) \
	for (struct step *each = TAILQ_FIRST(&(job)->steps); each; each = TAILQ_NEXT(each, link))

/* A group that belongs to no job, such as the parent of all jobs, has a NULL job. */
void group_init(struct group *group, struct job *job, uint32_t step);
void group_clear(struct group *group);

/* Not yet in any list. */
struct job *job_new(struct agent *agent, uint64_t id, enum job_source source);
void job_free(struct job *job);
struct step *step_new(struct job *job, uint32_t number);
void step_free(struct step *step);
void process_release(struct process *process);

/* By id or name, finished or not. Of several with the name, the newest. */
struct job *job_find(struct agent *agent, const char *reference);
struct job *job_find_id(struct agent *agent, uint64_t id);
struct step *job_find_step(struct job *job, uint64_t number);

/* The step of a launched job, not yet over, in whose cgroup the given one lies. */
struct step *step_holding(struct agent *agent, const char *cgroup);

static inline struct step *job_main_step(struct job *job)
{
	struct step *first = TAILQ_FIRST(&job->steps);

	return first && first->group.step == 0 ? first : NULL;
}

static inline bool group_is_over(const struct group *group)
{
	return group->state >= STATE_COMPLETED;
}

/* Running or suspended. */
static inline bool group_is_active(const struct group *group)
{
	return group->state == STATE_RUNNING || group->state == STATE_SUSPENDED;
}

/* Still waiting, but admitted: it holds its resources and will run in a moment. */
static inline bool group_is_launching(const struct group *group)
{
	return group->state == STATE_WAITING && group->cgroup;
}

static inline bool group_is_ending(const struct group *group)
{
	return group->kill_at_ns && !group_is_over(group);
}

static inline struct group_id group_id(const struct group *group)
{
	return (struct group_id){ group->job->id, group->step };
}

static inline uint64_t known_bytes(uint64_t bytes)
{
	return bytes == NO_VALUE ? 0 : bytes;
}

static inline bool usage_has_oom(const struct usage *usage)
{
	return usage->oom_kills && usage->oom_kills != NO_VALUE;
}

bool job_is_of_this_boot(const struct job *job);

#define CLOCK_STEP_NS ((int64_t)NS_PER_SEC) /* anything less is let pass */

/* After a step of the clock, moves a live job's times with it, so that they stay in order. */
void job_follow_clock(struct job *job);

/* Keeps the clock of running time, and has the job saved. */
void group_set_state(struct group *group, enum job_state state, uint64_t now);
void group_set_reason(struct group *group, const char *format, ...) PRINTF_LIKE(2);
void group_clear_reason(struct group *group);

/* Time running, without waits and suspensions. */
uint64_t group_elapsed_ns(const struct group *group, uint64_t now);

/* "job 7 (make)" or "step 7.1 (cc)", for messages. The main step goes by its job's label. */
struct label {
	char text[112];
};

struct label group_label(const struct group *group);
