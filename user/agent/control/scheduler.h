/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Who starts, who waits and who is preempted. See docs/reference/preemption.md. */

#include "agent/control/gpus.h"
#include "agent/control/power.h"
#include "agent/jobs/queues.h"
#include "agent/sample/ties.h"

/* The node's figures that move while memory is on its way to swap. */
struct memory_outlook {
	int64_t machine_mib, outside_mib, swap_free_mib;
};

struct scheduler {
	struct power *power;
	struct memory_outlook outlook;
	struct ties ties;
	gpu_set free_gpus; /* at the last reading */
	uint64_t explained_ns; /* when every waiter's reason was last made */
	unsigned steady_cpus; /* that were online, if the last round found that only an event can
				 matter */
};

/* With none of it, no round is needed. */
struct pending_work {
	bool contested; /* somebody waits for capacity, or has been asked for it */
	bool overcommitted; /* a job of a measured queue runs */
	bool swapping_out;
	bool has_queue; /* an earlier round has left somebody waiting */
	size_t jobs;
};

/* The snapshot as user/policy/preempt wants it. */
struct round {
	struct live_node node;
	struct step **steps; /* of each of its jobs; NULL for a foreign one */
	struct live_summary summary;
	bool has_own_cpus; /* some job in it has or wants CPUs of its own */
};

/* scheduler.c. Before a round: follows freezes, and admits each step that needs no capacity. */
struct pending_work scheduler_survey(struct scheduler *scheduler, const struct node_snapshot *node,
				     struct actions *actions);

/* Returns when the next round is due. A step that still waits has its reason set. */
uint64_t scheduler_decide(struct scheduler *scheduler, const struct node_snapshot *node,
			  const struct pending_work *pending, struct actions *actions);

/* The same, at a cost that the idle jobs do not add to; or NO_VALUE, and then it has done nothing.
 */
uint64_t scheduler_decide_for_busy(struct scheduler *scheduler, const struct node_snapshot *node,
				   const struct pending_work *pending, struct actions *actions);

/* Once a tick. */
void scheduler_follow_job(struct job *job, struct actions *actions);

/* Whether the node could ever give a job or step this request. */
int scheduler_check_request(const struct node_snapshot *node, const struct group *group,
			    const struct request *request, struct error *error);
/* Growing takes only what is free: an update is no way around the queue. */
int scheduler_check_growth(struct scheduler *scheduler, const struct node_snapshot *node,
			   const struct group *group, const struct request *request, bool imposed,
			   struct error *error);

/* Ends each waiting step that the present settings leave no way to run. */
void scheduler_drop_impossible(const struct node_snapshot *node, struct actions *actions);

/* round.c. It sets the orders but follows none. ret_queue_use, unless NULL, is by queue. */
void round_run(const struct scheduler *scheduler, const struct node_snapshot *node,
	       struct memory_outlook outlook, struct amount *ret_queue_use, struct round *ret);

/* The same with the idle jobs as one sum. False if that will not do, since they may have a part. */
bool round_run_for_busy(const struct scheduler *scheduler, const struct node_snapshot *node,
			bool overcommitted, struct round *ret);
struct idle_share round_idle_share(const struct node_snapshot *node, struct job *job);
void round_free(struct round *round);
#define AUTO_ROUND CLEANUP(round_free)

/* Whether the power cap has the watts for the step's job. If not, it says what it "waits for …". */
bool step_has_watts(const struct power *power, const struct node_snapshot *node, struct step *step,
		    struct error *ret_reason);

/* The same, inverted, for what no count shows, such as whole cores. */
bool step_is_gated(const struct node_snapshot *node, struct step *step, struct error *ret_reason);

/* The command of a job that has yet to start, and that nobody has stopped. */
static inline bool step_is_plain_waiter(const struct step *step)
{
	return step->group.step == 0 && !step->group.cgroup && !step->seen.stopped;
}

/* It gives up what it has only as a whole, through its command. */
static inline bool job_is_preempted_whole(const struct job *job)
{
	return wants_own_cpus(job) || job_is_checkpointed(job) || job->source->is_external;
}

/* Whether two such commands would get the same answers from the two functions above. */
bool steps_ask_alike(const struct step *a, const struct step *b);

/* What the planner is given of a queue in a round now, or would be under Victims=planner. */
void round_planner_input(const struct scheduler *scheduler, const struct node_snapshot *node,
			 size_t queue, struct snapshot *ret);

/* amounts.c: how much there is of each resource, and how much a job asks for and uses. */
struct memory_outlook memory_outlook(const struct node_snapshot *node);
uint64_t reachable_own_bytes(const struct node_snapshot *node, const struct job *job);
struct amount node_capacity(const struct node_snapshot *node); /* watts aside */
struct amount admitted_amount(const struct node_snapshot *node, const struct request *request);
struct amount measured_amount(uint64_t anon_bytes, double cpus);

/* orders.c turns a round's orders into actions, and tells each job's owner. */
void orders_follow(struct scheduler *scheduler, const struct node_snapshot *node,
		   const struct round *round, struct actions *actions);
void admit_step(struct scheduler *scheduler, const struct node_snapshot *node, struct step *step,
		struct actions *actions);

/* ties.c, after a search that found some. */
void scheduler_tell_ties(struct scheduler *scheduler, const struct node_snapshot *node,
			 struct actions *actions);

/* swap.c. Call it in each round for as long as more of a frozen step is to go to swap. */
void swap_out_step(const struct node_snapshot *node, struct step *step, int64_t wanted_mib,
		   struct actions *actions);

/* Takes back as much of a job's temporary swap limit as it no longer uses. */
void shrink_extra_swap(struct job *job, struct actions *actions);
