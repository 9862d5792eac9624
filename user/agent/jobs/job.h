/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Jobs and their steps. Every job is this one struct, whatever its source. */

#include <sys/queue.h>

#include "agent/core/timer.h"
#include "agent/core/write_watch.h"
#include "base/job_name.h"
#include "measure/probes.h"
#include "policy/delay.h"
#include "policy/limits.h"
#include "policy/oom.h"
#include "policy/preempt/live.h"
#include "policy/request.h"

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

extern const char *const job_state_names[]; /* ends with NULL */

#define STEP_CGROUP_PREFIX "step_"

/* Who wants a group frozen. It runs again when nobody does. */
enum hold {
	HOLD_OWNER = 1 << 0,
	HOLD_ADMINISTRATOR = 1 << 1,
	HOLD_PREEMPTION = 1 << 2,
	HOLD_POWER = 1 << 3,
	HOLD_GUARD = 1 << 4,
};

/* Of a finished job. */
enum history_state {
	HISTORY_LACKS,
	HISTORY_MAY_HAVE, /* from an earlier helper; it is sent again to be sure */
	HISTORY_SENT,
};

/* What is wanted comes first. After changing any of that, call limits_apply(). */
struct limits {
	struct ceilings ceilings; /* by the rule */
	char *basis; /* which numbers gave them */
	uint64_t hugetlb_bytes; /* the most of each size of huge page; 0: no limit */
	struct limit_values given; /* by the source's manager, or to a group that is no job's */
	uint64_t extra_swap_bytes; /* for a time, on top of the swap ceiling */
	double power_quota_cpus; /* 0: none */
	bool has_own_cpus; /* for --cpu-freq, so --cpus is no quota */
	bool high_lifted; /* after a stall */
	bool force; /* the next lowering may kill */
	uint64_t own_quota_us; /* what its followed cgroups leave of a job's quota; 0: all */
	uint64_t bound_bytes; /* on heap and swap in all its cgroups together; 0: not yet set */

	struct limit_values written;
	bool pending; /* a lowered ceiling waits for use to fall */
	bool failing; /* the last write failed, and the user knows */
	bool tasks_refused; /* --tasks-max was reached, and the user knows */
	struct work *work; /* a write under way */
	bool swapping_out; /* which is what that work does */
	uint64_t retry_ns; /* for a write or a reclaim that did not succeed */
	struct write_watch watch; /* of its cgroup */
	bool trusted; /* nothing has written to the cgroup since its files were read */
	uint32_t sweep; /* of the reconciler's, in which they were last read regardless */
};

/* What the sampler knows of a group besides its usage. */
struct rates {
	uint64_t tick_ns, interval_ns; /* where the last interval ended, and its length */
	uint64_t tick_cpu_ns;
	uint64_t memory_wait_ns, interval_memory_wait_ns; /* read only near memory.high */
	/* Added to the maps' counts, when those did not begin with the group's. */
	int64_t cpu_offset_ns, processes_offset, oom_kills_offset;
	int64_t io_offsets[IO_FIGURES];
	uint64_t counted_throttled_ns; /* in its job's delays */
};

/* What a job and a step have in common: a cgroup, with a request, limits and a life. */
struct group {
	struct job *job; /* NULL for the parent of all jobs, and for a slice */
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
	uint64_t ending_since_ns, kill_at_ns; /* 0 unless it is being terminated */
	bool sigterm_sent;
	uint64_t stalled_since_ns; /* 0: not stalled */
	enum oom_cause oom_cause; /* of its latest out-of-memory kill */
	uint64_t oom_limit_bytes; /* that was reached then; 0: none is known */

	struct usage usage;
	struct rates rates;
	double cpu_load; /* in CPUs, over the last tick; NAN before the first */
	uint64_t throttled_ns;
};

struct process {
	uint64_t pid, start_ticks;
	int pidfd; /* negative once it is known to have exited */
	int exits_fd; /* the epoll set that has the pidfd; 0: none */
};

/* What the sampler last saw of a step's processes. */
struct step_sample {
	bool command_exited, client_exited;
	bool populated; /* read only while it is ending */
	bool stopped; /* while it waits, as by Ctrl-Z */
	uint64_t stopped_read_ns;
	unsigned ticks_outside; /* on end, for which its command has not been in its cgroup */
	uint64_t locked_bytes, locked_read_ns;
	unsigned gpu_looks; /* at its environment, for the GPUs that its manager gave it */
};

/* What the scheduler keeps about a step. */
struct schedule {
	struct sched_notes notes;
	uint64_t since_ns; /* when it arrived, was admitted or was preempted; 0: not yet seen */
	uint64_t warn_signal; /* 0: none */
	bool preempted; /* until the scheduler resumes it, whoever thaws it meanwhile */
	uint64_t preempted_by; /* the job that it last gave way to; 0: none */
	bool freezing; /* so if its hold goes, the freeze has failed */
	uint64_t unfreezable_until_ns;
	double smooth_cpus;
	uint64_t smoothed_ns;

	bool swap_out_announced;
	uint64_t anon_before_swap_out_bytes;
	int64_t resident_mib; /* as the latest round took it */
	uint64_t swap_out_stalled_ns; /* since when that has freed nothing; 0: it has */
	uint64_t unswappable_until_ns;

	size_t place; /* in the queue; 0: not in it */
	char *waits_for;
	size_t told_place;
	uint64_t told_ns;
};

struct step {
	struct group group;
	TAILQ_ENTRY(step) link;
	bool protect;
	bool no_wait;
	bool oom_reported;
	struct step_sample seen;
	struct schedule schedule;
	struct process leader; /* becomes the command */
	struct process client; /* its parent, ballast run */
	struct work *launch; /* while it is being placed */
	struct systemd_call *scope_call; /* before that */
	struct connection *connection;
	char *unsent_notice; /* the latest, while the client is away */
};

/* What the power cap keeps about a job. */
struct job_power {
	double busy_cpus, watts; /* over the meter's last interval */
	uint64_t seen_cpu_ns; /* at its end */
	uint64_t charged_cpu_ns; /* how much of the job's CPU time its energy covers */
	uint64_t charged_ns; /* the end of the last interval that it was charged for; 0: none */
	double charged_gpu_joules; /* likewise of gpus.energy_joules */
	double joules_per_cpu_second;
	uint64_t next_affinity_reading;

	double booked_watts; /* at admission */
	uint64_t booked_until_reading;
	uint64_t admitted_khz;
	double admitted_cap_watts;

	double announced_quota_cpus;
	uint64_t announced_ns;
};

/* How far a victim's GPU memory is on its way out or back. */
enum checkpoint_state {
	CHECKPOINT_NONE,
	CHECKPOINT_LOCKING,
	CHECKPOINT_SAVING,
	CHECKPOINT_SAVED,
	CHECKPOINT_RESTORING,
	CHECKPOINT_UNLOCKING,
};

struct gpu_checkpoint {
	enum checkpoint_state state;
	json_t *processes; /* as ballast-gpu takes them */
	uint64_t bytes; /* of GPU memory, by which the job's ceilings are raised */
	uint64_t refused_until_ns;
	bool damaged; /* a step failed after the copy had begun */
	bool was_preempted; /* before this checkpoint, so it stays frozen if that is refused */
	bool turned_back;

	/* The rest is not stored. */
	uint64_t room_bytes; /* under the ceilings around the job */
	uint64_t anon_after_bytes; /* what it will have in host memory */
	uint64_t awaited_reports; /* of the GPUs: until then, no reading shows the last step */
	uint64_t due_ns; /* when a wait between two steps is over */
	unsigned tries;
	bool locked, never_locked, was_put_off;
};

/* A figure that was never measured is NAN or NO_VALUE. */
struct job_gpus {
	json_t *allocated; /* UUIDs, by the agent or by the job's manager; NULL: none */
	bool allocation_pending; /* its manager's is still being looked for */
	bool allocation_unsure; /* it names each GPU that might be the job's */
	json_t *opened, *used; /* on which it has had a process, and has done any work */

	uint64_t since_ns,
		accounted_ns; /* when it got them, and what its figures reach to; 0: never */
	double load; /* over the last reading: the mean of its GPUs, from 0 to 1 */
	double watts;
	uint64_t memory_bytes, memory_peak_bytes;
	double energy_joules;
	double seconds; /* summed over its GPUs */
	double measured_seconds, busy_seconds; /* of those: with their use known, and in use */
	bool incomplete;

	uint64_t idle_ns; /* on end, for which all its GPUs are known to have been idle */
	bool idle_warned;
	struct gpu_checkpoint checkpoint;
};

#define NO_GPUS                                                                     \
	{                                                                           \
		.load = NAN, .watts = NAN, .memory_bytes = NO_VALUE,                \
		.memory_peak_bytes = NO_VALUE, .energy_joules = NAN, .seconds = NAN \
	}

/* A cgroup elsewhere that only a job's processes have moved to. */
struct followed_cgroup {
	LIST_ENTRY(followed_cgroup) link;
	struct group *host; /* the step that they came from, or the job */
	uint32_t number;
	char *cgroup;
	uint64_t inode;
	struct usage usage;
	uint64_t tick_cpu_ns;
	double cpu_load;
	struct limit_values written; /* as the kernel gave them back */
	struct work *work;
	bool failing; /* a limit could not be written, and the user knows */
};

/* What a job has outside its own cgroup. See docs/reference/following.md. */
struct job_following {
	LIST_HEAD(, followed_cgroup) cgroups;
	uint64_t next_number;
	json_t *paths; /* of those cgroups, and of the latest that have gone; NULL: none */
	json_t *daemons; /* that it has handed work to; NULL: none */
	bool memory_summed; /* part of its memory is a sum over processes */
	unsigned clients_seen, clients_judged;
	bool told, told_excess;
	uint64_t loose_since_ns; /* 0 unless a process awaits its cgroup's adoption */
	uint64_t looks, looked_ns; /* at its loose processes */
	struct work *returning; /* moves processes back */
};

/* How its CPU time counts once, though a login's includes that of the jobs inside it. */
struct job_nesting {
	uint64_t inner_cpu_ns; /* of all those; NO_VALUE: an earlier release has not kept it */
	uint64_t finished_cpu_ns; /* of those that are over */
	int64_t idle_cpu_ns; /* of those that are idle */

	/* Once it is over itself. */
	uint64_t outer_job; /* that it was inside; 0: none */
	uint64_t outer_finished_cpu_ns; /* that job's, with this one */
	uint64_t slice_inode; /* with no outer job: of the slice, where a login may yet be found */
};

enum counted_total {
	COUNTED_RAN_NS,
	COUNTED_CPU_NS,
	COUNTED_CPU_WAIT_NS,
	COUNTED_MEMORY_WAIT_NS,
	COUNTED_IO_WAIT_NS,
	COUNTED_TOTALS,
};

/* What has held a job back. See jobs/delays.h. */
struct job_delays {
	struct delays total;
	uint64_t capped_mhz_ms, uncapped_mhz_ms; /* sums over its time at a lowered frequency */
	uint64_t counted[COUNTED_TOTALS]; /* how much of the job's own totals that covers */
	uint64_t holds_counted_ns; /* the same for suspensions; 0: it has had none */
	uint64_t capped_by; /* at the last count: a bit for each enum delay of the power cap's */
	uint64_t save_due_ns; /* 0: its file lacks nothing of note */
	bool incomplete; /* it began under a release that kept no such account */
	struct delay_clues *clues; /* NULL until it has waited noticeably */
};

/* What a job has if ballast submit made it. */
struct job_batch {
	bool submitted; /* so it has no client, and no process until it is admitted */
	bool deferred; /* by its dependency, its time or its array's limit: no round sees it */
	uint64_t array_job_id, array_task_id; /* NO_VALUE outside an array */
	char *output, *error_output;
	char *dependency; /* as it was given */
	uint64_t begin_time_ns; /* real time; NO_VALUE: any */
	bool requeue;
	uint64_t requeues;
	bool singled_out; /* a task that was updated apart from its array */

	struct submission *submission; /* while it is alive; NULL if that file was lost */
	TAILQ_ENTRY(job) link; /* among its submission's */
	uint64_t launcher_due_ns; /* by when the one that was started must report; 0: none was */
	uint64_t claim_serial; /* of the submission's change that records its start; 0: none yet */
	bool has_launcher; /* both are in order, and it is placed like any other job */
};

/* What a job adds to the index's sums while it is idle. */
struct idle_share {
	int64_t cpu_ns, anon_bytes;
	int32_t held_mib, held_milli_cpus, resident_mib;
	bool is_scheduled, is_overcommitted;
};

/* See jobs/idle.h. */
struct job_idle {
	struct job_index *index; /* that it is in */
	TAILQ_ENTRY(job) link; /* among the busy jobs, or the idle */
	uint64_t since_ns; /* the last tick that visited it; 0: it is busy */
	uint64_t changed_ns; /* when its figures were last found to have changed */
	uint64_t
		missed_until_ns; /* the last tick that it missed, until its figures are next read */
	struct job *outer;
	struct idle_share share;
};

struct job {
	struct group group;
	TAILQ_ENTRY(job) link;
	uint64_t id;
	char *boot_id;
	int64_t boot_time_ns; /* by the clock that its real times follow */
	bool of_earlier_boot;
	const struct job_source *source;
	void *source_data;
	unsigned permitted; /* enum control, as job_update_permissions() found */
	uint64_t uid;
	bool owner_unknown; /* and until it is known, uid is root's */
	char *queue;
	int64_t priority;
	json_t *command; /* its first words, as the client gave them; NULL: unknown */
	char *directory;
	json_t *labels; /* an object of texts; NULL: none */
	struct job_batch batch;
	char *parent_cgroup; /* where it lives, or will */
	uint64_t outer_quota_us; /* on v1, the lowest further out; 0: not read */
	bool limited_by_administrator; /* so its owner may only lower what it asks for */

	char *own_cpus; /* the list that it has to itself, for --pin or --cpu-freq; NULL: none */
	char *managers_cpus; /* the list that its manager gave it; NULL: any */
	char *written_cpuset; /* NULL: not by this agent */
	struct cpumask *allowed_cpus; /* by the cpusets above it; read only for own_cpus */
	struct cpumask *affinity; /* of all its threads; read only under a power cap */
	double energy_joules; /* NAN: unknown */
	bool energy_modelled; /* some of it came from a model, not a meter */
	struct job_power power;
	struct job_gpus gpus;
	struct job_following following;
	struct job_delays delays;
	struct job_nesting nesting;
	struct job_idle idle;
	uint64_t most_mem_bytes; /* the largest request that could run, for advice; 0: unknown */
	uint64_t tmpfs_left_bytes; /* at its end; 0: too little to matter */

	/* Step 0 is the command of a launched job, which ends with it. Other jobs have none. */
	TAILQ_HEAD(step_list, step) steps;
	uint64_t next_step;
	struct timer *timer; /* while it is alive */
	bool unsaved;
	bool spilled; /* its latest file is in the run directory */
	enum history_state history;
	bool awaits_final_state; /* it is over, and its manager is being asked how it ended */
	uint64_t counted_cpu_ns, counted_energy_mj; /* in the totals */
	uint64_t counted_gpu_ms, counted_gpu_busy_ms, counted_gpu_mj;
	uint64_t counted_io[IO_FIGURES];
};

/* Finished steps too. */
#define for_each_step(each, job) \
	for (struct step *each = TAILQ_FIRST(&(job)->steps); each; each = TAILQ_NEXT(each, link))

/* The job's own group, and then each step's. */
#define for_each_group(each, job) \
	for (struct group *each = &(job)->group; each; each = next_group(each))

#define for_each_followed(each, job)                                                     \
	for (struct followed_cgroup *each = LIST_FIRST(&(job)->following.cgroups); each; \
	     each = LIST_NEXT(each, link))

static inline bool followed_is_of(const struct followed_cgroup *followed, const struct group *group)
{
	return group->step == WHOLE_JOB || followed->host == group;
}

void followed_free(struct followed_cgroup *followed);

void group_init(struct group *group, struct job *job, uint32_t step);
void group_clear(struct group *group);

/* Not yet in the index. */
struct job *job_new(uint64_t id, const struct job_source *source, const struct boot_id *boot);
void job_free(struct job *job);

/* A new waiting job with that id, which asks for the same as a launched one. */
struct job *job_copy_request(const struct job *job, uint64_t id, const struct boot_id *boot);
struct step *step_new(struct job *job, uint32_t number);
void step_free(struct step *step);
void process_release(struct process *process);

/* Has the job looked at, and saved if it has changed, when the loop next turns. */
void job_wake(struct job *job);

struct step *job_find_step(const struct job *job, uint64_t number);

static inline struct group *next_group(const struct group *group)
{
	struct step *next = group->step == WHOLE_JOB ? TAILQ_FIRST(&group->job->steps) :
						       TAILQ_NEXT((const struct step *)group, link);

	return next ? &next->group : NULL;
}

/* Who speaks for whom: the job for its command's step, and that step for the job. */
static inline struct group *step_or_job(struct step *step)
{
	return step->group.step == 0 ? &step->group.job->group : &step->group;
}

static inline struct step *step_of(const struct group *group)
{
	return job_find_step(group->job, group->step == WHOLE_JOB ? 0 : group->step);
}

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

/* Active, and not about to end. */
static inline bool group_is_live(const struct group *group)
{
	return group_is_active(group) && !group_is_ending(group);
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

static inline uint64_t group_held_bytes(const struct group *group)
{
	return known_bytes(group->usage.anon_bytes) + known_bytes(group->usage.swap_bytes);
}

/* The kernel keeps each cgroup under its ceiling, but nothing keeps their sum. */
static inline bool group_exceeds_bound(const struct group *group)
{
	return group_is_live(group) && group->usage.has_outside && group->limits.bound_bytes &&
		group_held_bytes(group) > group->limits.bound_bytes;
}

/* The command of a submitted job, which has no ballast run beside it. */
static inline bool step_is_detached(const struct step *step)
{
	return step->group.step == 0 && step->group.job->batch.submitted;
}

static inline bool step_lacks_process(const struct step *step)
{
	return step_is_detached(step) && !step->leader.pid && !group_is_active(&step->group);
}

static inline bool step_is_preempted(const struct step *step)
{
	return group_is_active(&step->group) &&
		((step->group.holds | step->group.job->group.holds) & HOLD_PREEMPTION);
}

/* A thread of the job's own does the work, so it must not be frozen, whoever holds it. */
static inline bool checkpoint_is_under_way(const struct job *job)
{
	return job->gpus.checkpoint.state != CHECKPOINT_NONE &&
		job->gpus.checkpoint.state != CHECKPOINT_SAVED;
}

static inline bool step_awaits_admission(const struct step *step)
{
	return step->group.state == STATE_WAITING && !step->group.cgroup &&
		!group_is_ending(&step->group) && !step->group.job->batch.deferred;
}

#define CLOCK_STEP_NS ((int64_t)NS_PER_SEC) /* anything less is let pass */

/* After a step of the clock, moves a live job's times with it, so that they stay in order. */
void job_follow_clock(struct job *job);

/* Keeps the clock of running time, and has the job saved. */
void group_set_state(struct group *group, enum job_state state, uint64_t now);
void group_set_reason(struct group *group, const char *format, ...) PRINTF_LIKE(2);
void group_clear_reason(struct group *group);

/* Time running, without waits and suspensions. */
static inline uint64_t group_elapsed_ns(const struct group *group, uint64_t now)
{
	bool running = group->state == STATE_RUNNING;

	return group->ran_ns + (running ? subtract_or_zero(now, group->running_since_ns) : 0);
}

/*
 * "job 7 (make)", "job 7_2 (make)", "step 7.1 (cc)" or "job slurm-4242", for messages. The main
 * step goes by its job's label.
 */
struct label {
	char text[112];
};

struct label group_label(const struct group *group);

/* What a command takes for it: "7", "7_2", "7.1" or "slurm-4242.0". */
struct label group_reference(const struct group *group);

/* Adds `job_reference` to what gives a job's id, if messages call that job otherwise. */
void json_put_job_reference(json_t *object, const struct job *job);
