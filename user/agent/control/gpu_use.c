// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Charges each reading of the GPUs to the jobs, and notices those that leave theirs idle. */

#include <math.h>

#include "agent/control/gpus.h"
#include "base/units.h"

/* A crash loses no more of a job's figures than this. */
#define SAVE_INTERVAL_NS (60 * NS_PER_SEC)

/* A reading says nothing of the use longer ago than this many samples. */
#define SAMPLES_COVERED 3

/* One job's GPUs together. NAN and NO_VALUE spread from any of them. */
struct tally {
	struct gpu_users use;
	double watts, joules;
	gpu_set used;
	bool all_idle; /* those that it holds */
	bool incomplete;
	bool lacks_sensor; /* so it has no energy at all, rather than too little */
};

/* Returns whether that added any. */
static bool note_gpus(const struct node_snapshot *node, json_t **uuids, gpu_set set)
{
	json_t *more = gpu_uuids(node, set & ~gpus_named(node, *uuids));

	if (!more)
		return false;
	if (*uuids)
		json_array_extend(*uuids, more);
	json_decref(*uuids ? more : NULL);
	*uuids = *uuids ?: more;
	return true;
}

/* Returns the processes of others on the GPU, and the job's own through `own`. */
static struct gpu_users split_processes(const struct node_snapshot *node, const struct gpu *gpu,
					const struct job *job, struct gpu_users *own)
{
	const struct gpu_reading *reading = &gpu->reading;
	struct gpu_users others = {};

	*own = reading->processes_known ? (struct gpu_users){} :
					  (struct gpu_users){ 0, NAN, NO_VALUE };
	for (size_t i = 0; i < reading->process_count; i++) {
		const struct gpu_process *process = &reading->processes[i];

		if (gpu_process_is_negligible(process->graphics_only, process->memory_bytes,
					      reading->memory_total_bytes) &&
		    !(gpu->owners[i].job == job->id && job->gpus.allocated))
			continue;
		gpu_users_add(gpu->owners[i].job == job->id ? own : &others, process->utilization,
			      process->memory_bytes);
	}
	return others;
}

static void add_gpu(struct tally *tally, const struct node_snapshot *node, const struct gpu *gpu,
		    const struct job *job, bool holds)
{
	const struct gpu_reading *reading = &gpu->reading;
	struct gpu_users own, others = split_processes(node, gpu, job, &own);
	struct gpu_users device = { 1, reading->utilization, reading->memory_bytes };
	struct gpu_portion portion = gpu_portion_of(device, own, others);
	double its_seconds = (double)(node->now_ns - job->gpus.since_ns) / NS_PER_SEC;

	if (!holds && own.count == 0) {
		tally->incomplete |= !gpu_is_up(gpu) && job->gpus.memory_bytes != 0 &&
			gpus_named(node, job->gpus.opened) & gpu_bit(node, gpu) &&
			!job->gpus.allocated;
		return;
	}
	/* Under MIG the watts are the whole card's, of which a job has a slice. */
	if (reading->mig)
		portion.power_share = NAN;
	gpu_users_add(&tally->use, portion.utilization, portion.memory_bytes);
	tally->watts += portion.power_share * reading->watts;
	tally->joules += portion.power_share * gpu->joules * fmin(its_seconds / gpu->seconds, 1);
	tally->lacks_sensor |= isnan(reading->watts) && reading->energy_mj == NO_VALUE;
	/* A daemon outside the job, such as Docker's, may be doing its work. */
	tally->used |= portion.utilization > 0 || (holds && reading->utilization > 0) ?
		gpu_bit(node, gpu) :
		0;
	tally->all_idle &= gpu_is_idle(portion.utilization) && gpu_is_idle(reading->utilization);
}

static void add_up(double *total, double amount)
{
	if (!isnan(amount))
		*total = fmax(*total, 0) + amount;
}

static void follow_idleness(const struct node_snapshot *node, struct job *job, bool idle,
			    uint64_t interval_ns, struct actions *actions)
{
	const struct queue_settings *queue = queue_of(node->settings, job);
	bool ends = job_permits(job, CONTROL_END) && queue->idle_gpu_end_ns != NO_VALUE;
	const char *gpus = json_array_size(job->gpus.allocated) == 1 ? "GPU" : "GPUs";
	struct job_gpus *use = &job->gpus;
	AUTO_FREE char *threat = NULL;

	if (!idle || job->group.state != STATE_RUNNING || job->group.holds ||
	    job_is_checkpointed(job) || group_is_ending(&job->group)) {
		job->unsaved |= use->idle_warned;
		use->idle_ns = 0;
		use->idle_warned = false;
		return;
	}
	use->idle_ns += interval_ns;
	if (ends && use->idle_ns >= queue->idle_gpu_end_ns) {
		act_with_text(actions,
			      (struct action){ DO_TERMINATE,
					       { &job->group },
					       .verdict = STATE_CANCELLED,
					       .grace_ns = node->settings->kill_wait_ns },
			      "was ended, because it left its %s idle for %s (IdleGpuEnd)", gpus,
			      format_duration(queue->idle_gpu_end_ns).text);
		act_with_text(actions, (struct action){ DO_TELL_OWNER, .group = &job->group },
			      "%s is ended, because it left its %s idle for %s",
			      group_label(&job->group).text, gpus,
			      format_duration(queue->idle_gpu_end_ns).text);
		return;
	}
	if (use->idle_warned || use->idle_ns < queue->idle_gpu_warn_ns)
		return;
	use->idle_warned = job->unsaved = true;
	threat = xasprintf("%s has left its %s idle for %s%s%s", group_label(&job->group).text,
			   gpus, format_duration(queue->idle_gpu_warn_ns).text,
			   ends ? ", and will be ended if that lasts another " : "",
			   ends ? format_duration(queue->idle_gpu_end_ns - use->idle_ns).text : "");
	act_event(actions, (struct event){ "gpu_idle", &job->group, .tell = true }, "%s", threat);
	act_with_text(actions, (struct action){ DO_TELL_OWNER, .group = &job->group }, "%s",
		      threat);
}

static void account_job(const struct node_snapshot *node, struct job *job, struct actions *actions)
{
	struct job_gpus *use = &job->gpus;
	gpu_set held = job_holds_gpus(node, job) && !use->allocation_unsure ?
		gpus_named(node, use->allocated) :
		0;
	uint64_t interval_ns = subtract_or_zero(node->now_ns, use->accounted_ns);
	uint64_t covered_ns = MIN(
		interval_ns, SAMPLES_COVERED * MAX(node->settings->sample_interval_ns, NS_PER_SEC));
	struct tally tally = { .all_idle = held != 0 };
	double count;

	for_each_gpu(gpu, node)
		add_gpu(&tally, node, gpu, job, held & gpu_bit(node, gpu));
	count = (double)tally.use.count;
	use->load = tally.incomplete ? NAN : tally.use.utilization / fmax(count, 1);
	use->watts = tally.incomplete ? NAN : tally.watts;
	use->memory_bytes = tally.incomplete ? NO_VALUE : tally.use.memory_bytes;
	if (use->memory_bytes != NO_VALUE)
		use->memory_peak_bytes =
			MAX(known_bytes(use->memory_peak_bytes), use->memory_bytes);
	add_up(&use->seconds, count * (double)interval_ns / NS_PER_SEC);
	add_up(&use->energy_joules, count > 0 ? tally.joules : NAN);
	if (!isnan(use->load)) {
		use->measured_seconds += count * (double)covered_ns / NS_PER_SEC;
		use->busy_seconds += count * use->load * (double)covered_ns / NS_PER_SEC;
	}
	use->incomplete |= isnan(use->load) ||
		(isnan(tally.joules) && !(tally.lacks_sensor && isnan(use->energy_joules))) ||
		use->memory_bytes == NO_VALUE || covered_ns < interval_ns || use->allocation_unsure;
	job->unsaved |= note_gpus(node, &use->used, tally.used) ||
		node->now_ns / SAVE_INTERVAL_NS != use->accounted_ns / SAVE_INTERVAL_NS;
	use->accounted_ns = node->now_ns;
	/* What it did while the agent was away is unknown. */
	follow_idleness(node, job, tally.all_idle && covered_ns == interval_ns, interval_ns,
			actions);
}

/* A job with no allocation is charged from the reading before its first process was seen. */
static void note_processes(const struct node_snapshot *node, const struct gpu *gpu)
{
	for (size_t i = 0; i < gpu->reading.process_count; i++) {
		const struct gpu_process *process = &gpu->reading.processes[i];
		struct job *job = job_find_id(node->jobs, gpu->owners[i].job);
		uint64_t since_ns;

		if (!job || !group_is_active(&job->group) ||
		    gpu_process_is_negligible(process->graphics_only, process->memory_bytes,
					      gpu->reading.memory_total_bytes))
			continue;
		job_mark_busy(job);
		job->unsaved |= note_gpus(node, &job->gpus.opened, gpu_bit(node, gpu));
		since_ns = MIN(group_elapsed_ns(&job->group, node->now_ns),
			       node->settings->sample_interval_ns);
		if (!job->gpus.accounted_ns)
			job->gpus.since_ns = job->gpus.accounted_ns = node->now_ns - since_ns;
	}
}

void gpus_account(const struct node_snapshot *node, struct actions *actions)
{
	for_each_gpu(gpu, node)
		note_processes(node, gpu);
	for_each_busy_job(job, node)
		if (job->gpus.accounted_ns && group_is_active(&job->group))
			account_job(node, job, actions);
}

void gpus_close_job(const struct node_snapshot *node, struct job *job)
{
	struct job_gpus *use = &job->gpus;
	uint64_t rest_ns = subtract_or_zero(node->now_ns, use->accounted_ns);
	double seconds = (double)rest_ns / NS_PER_SEC;

	/* When it ended is unknown if that was while the agent was away. */
	if (use->accounted_ns && (job->of_earlier_boot || node->gpus.reports == 0)) {
		use->incomplete = true;
	} else if (job_holds_gpus(node, job) && !use->allocation_unsure) {
		add_up(&use->seconds, seconds * (double)json_array_size(use->allocated));
		add_up(&use->energy_joules, seconds * use->watts);
	}
	use->load = use->watts = NAN;
	use->memory_bytes = NO_VALUE;
}
