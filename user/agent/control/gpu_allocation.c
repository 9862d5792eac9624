// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Gives GPUs to jobs, and describes them to a round. */

#include "agent/control/gpus.h"
#include "agent/control/own_cpus.h"
#include "apply/gpu_control.h"
#include "base/units.h"

unsigned gpus_capacity(const struct node_snapshot *node)
{
	unsigned count = 0;

	for_each_gpu(gpu, node)
		count += !gpu->reading.mig;
	return count;
}

int gpus_check_user_limit(const struct node_snapshot *node, const struct job *job, uint64_t gpus,
			  struct error *error)
{
	const struct queue_settings *queue = queue_of(node->settings, job);

	if (gpus == 0 || job->uid == 0 || gpus <= queue->rules.max_user_gpus)
		return 0;
	return error_set(error, -EPERM,
			 "queue %s allows a user at most --gpus %" PRIu64 " (MaxUserGpus)",
			 queue->name, queue->rules.max_user_gpus);
}

int gpus_check_request(const struct node_snapshot *node, const struct job *job, struct error *error)
{
	const struct gpu_table *table = &node->gpus;
	uint64_t wanted = job->group.request.gpus;
	unsigned capacity = gpus_capacity(node);
	bool unsure =
		table->vendors && table->count == 0 && (table->reports == 0 || table->trouble);

	if (wanted <= capacity || unsure)
		return 0;
	if (table->count == 0)
		return error_set(error, -ENOSPC,
				 "--gpus %" PRIu64 " can never fit: this node has no GPU", wanted);
	return error_set(error, -ENOSPC,
			 "--gpus %" PRIu64 " can never fit: this node has %u%s; ask for fewer",
			 wanted, capacity,
			 capacity < table->count ? " besides those under MIG" : "");
}

/* Those of a checkpointed job's that are free, if it waits only for jobs to leave the others. */
static gpu_set gpus_kept_for(const struct node_snapshot *node, struct gpu_claims claims,
			     const struct job *job)
{
	gpu_set own = gpus_named(node, job->gpus.allocated);

	if (job->gpus.checkpoint.state != CHECKPOINT_SAVED || job_is_held_by_a_person(job) ||
	    own & ~(free_gpus(claims) | (claims.held & claims.usable)))
		return 0;
	return own & free_gpus(claims);
}

/* Returns how many the round takes it to hold. */
static int64_t describe_holder(const struct node_snapshot *node, struct gpu_claims claims,
			       struct sched_job *entry, struct job *job)
{
	const struct gpu_checkpoint *checkpoint = &job->gpus.checkpoint;
	gpu_set good = gpus_named(node, job->gpus.allocated) & claims.usable & ~claims.strayed;
	int64_t *asked = &entry->asked.of[RESOURCE_GPU];
	AUTO_JSON json_t *processes = NULL;
	struct error unused;

	entry->checkpointed = job_is_checkpointed(job) && checkpoint->state <= CHECKPOINT_SAVED;
	if (!job_holds_gpus(node, job)) {
		*asked = entry->phase == PHASE_DYING ?
			0 :
			MAX(*asked - gpu_set_count(gpus_not_left(node, job)), 0);
		entry->gated |= !checkpoint_can_return(node, job, &unused);
		entry->kept_gpus = gpu_set_count(gpus_kept_for(node, claims, job));
		return 0;
	}
	/* Until it is back, and a reading shows that, it is neither checkpointed again nor killed.
	 */
	if (checkpoint->state > CHECKPOINT_SAVED ||
	    (!job_is_checkpointed(job) && node->gpus.reports < checkpoint->awaited_reports))
		good = 0;
	entry->unusable_gpus = MAX(*asked - gpu_set_count(good), 0);
	if (entry->checkpointed)
		entry->measured.of[RESOURCE_MEMORY] =
			MAX(entry->measured.of[RESOURCE_MEMORY],
			    (int64_t)(checkpoint->anon_after_bytes / MIB));
	else if (job_may_checkpoint(node, job))
		processes = checkpoint_processes(node, job, &unused);
	entry->may_checkpoint = processes != NULL;
	entry->checkpoint_mib = (int64_t)round_up_to_mib(gpu_checkpoint_bytes(processes));
	entry->room_mib = (int64_t)(checkpoint->room_bytes / MIB);
	return *asked;
}

void gpus_enter_round(const struct node_snapshot *node, struct live_node *live, struct step **steps)
{
	struct gpu_claims claims = gpu_claims(node);
	int64_t *withheld = &live->withheld.of[RESOURCE_GPU];

	*withheld = live->capacity.of[RESOURCE_GPU] - gpu_set_count(free_gpus(claims));
	for (size_t i = 0; i < live->job_count; i++)
		if (live->jobs[i].asked.of[RESOURCE_GPU] > 0 &&
		    live->jobs[i].phase != PHASE_WAITING)
			*withheld -=
				describe_holder(node, claims, &live->jobs[i], steps[i]->group.job);
}

bool gpus_are_free(const struct node_snapshot *node, const struct job *job,
		   struct error *ret_reason)
{
	uint64_t wanted = job->group.request.gpus;

	if (job->gpus.checkpoint.state == CHECKPOINT_SAVED)
		return checkpoint_can_return(node, job, ret_reason);
	if (wanted == 0 || job->group.cgroup ||
	    gpu_set_count(free_gpus(gpu_claims(node))) >= wanted)
		return true;
	error_format(ret_reason, "waits for %" PRIu64 " GPU%s", wanted, wanted == 1 ? "" : "s");
	return false;
}

static unsigned numa_node_of(const struct node_snapshot *node, const struct gpu *gpu)
{
	size_t first = 0;

	while (!streq(node->gpus.list[first].reading.cpus ?: "", gpu->reading.cpus ?: ""))
		first++;
	return first;
}

static gpu_set choose(const struct node_snapshot *node, const struct job *job)
{
	struct cpumask cpus = job->own_cpus ? own_cpus(job) : *(job->allowed_cpus ?: &node->online);
	struct gpu_claims claims = gpu_claims(node);
	struct gpu_candidate candidates[GPUS_LIMIT];
	gpu_set kept = 0;

	for_each_job(other, node)
		kept |= job_is_checkpointed(other) ? gpus_kept_for(node, claims, other) : 0;
	for_each_gpu(gpu, node) {
		struct cpumask near = {};

		cpumask_parse(gpu->reading.cpus ?: "", &near);
		candidates[gpu - node->gpus.list] = (struct gpu_candidate){
			.free = free_gpus(claims) & gpu_bit(node, gpu),
			.avoided = !!(claims.awaited & gpu_bit(node, gpu)) +
				!!(kept & gpu_bit(node, gpu)),
			.near = cpumask_intersects(&near, &cpus),
			.vendor = gpu->reading.vendor,
			.numa_node = numa_node_of(node, gpu),
		};
	}
	return gpus_choose(candidates, node->gpus.count, job->group.request.gpus);
}

void gpus_reserve(const struct node_snapshot *node, struct job *job, struct actions *actions)
{
	AUTO_FREE char *list = NULL;
	gpu_set chosen;

	if (job->group.request.gpus == 0 || job->group.cgroup)
		return;
	chosen = choose(node, job);
	json_decref(job->gpus.allocated);
	job->gpus.allocated = gpu_uuids(node, chosen);
	job->gpus.since_ns = job->gpus.accounted_ns = node->now_ns;
	for_each_gpu(gpu, node)
		if (chosen & gpu_bit(node, gpu))
			REPLACE_PTR(list,
				    xasprintf("%s%s%" PRIu64, list ?: "", list ? ", " : "",
					      gpu->reading.index));
	act_event(actions,
		  (struct event){ "gpu_allocate", &job->group, false, "gpus", json_null(),
				  gpu_uuids(node, chosen) },
		  "%s gets GPU%s %s", group_label(&job->group).text,
		  gpu_set_count(chosen) == 1 ? "" : "s", list ?: "");
}

static void put_stray(FILE *out, const struct node_snapshot *node, const struct gpu *gpu)
{
	for (size_t i = 0; i < gpu->reading.process_count; i++) {
		const struct gpu_owner *owner = &gpu->owners[i];

		if (gpu_process_is_stray(node, gpu, i) && !node->settings->private_data &&
		    !node->settings->hides_pids && owner->uid != NO_VALUE) {
			fprintf(out, "process %" PRIu64 " (%s) of %s", owner->pid, owner->comm,
				user_name(node->user_names, owner->uid).text);
			return;
		}
	}
	fputs("a process", out);
}

void gpus_put_obstacles(FILE *out, const struct node_snapshot *node)
{
	struct gpu_claims claims = gpu_claims(node);
	bool unknown = node->gpus.count == 0;

	for_each_gpu(gpu, node) {
		const struct job *holder = gpu_holder(node, gpu);

		if (gpu_is_lost(&node->gpus, gpu)) {
			fprintf(out, "; GPU %" PRIu64 " is lost", gpu->reading.index);
		} else if (!gpu_is_up(gpu)) {
			unknown = true;
		} else if (holder && holder->source->manager) {
			fprintf(out, "; GPU %" PRIu64 " is %s's", gpu->reading.index,
				holder->source->manager);
		} else if (claims.strayed & claims.usable & gpu_bit(node, gpu)) {
			fprintf(out, "; GPU %" PRIu64 " is used outside any allocation by ",
				gpu->reading.index);
			put_stray(out, node, gpu);
		}
	}
	if (unknown)
		fputs("; the GPUs cannot be read just now: see ballast gpus", out);
}

static void append_word(json_t *variables, const char *name, const char *word)
{
	const char *before = json_get_text(variables, name) ?: "";
	AUTO_FREE char *list = xasprintf("%s%s%s", before, *before ? "," : "", word);

	json_put_text(variables, name, list);
}

json_t *gpu_variables(const struct node_snapshot *node, const struct job *job)
{
	static const char *const names[VENDOR_COUNT] = { "CUDA_VISIBLE_DEVICES",
							 "ROCR_VISIBLE_DEVICES",
							 "ZE_AFFINITY_MASK" };
	gpu_set own = gpus_named(node, job->gpus.allocated);
	unsigned counts[VENDOR_COUNT] = {};
	json_t *variables;

	if (!own && !(node->settings->gpus.isolate && node->gpus.vendors))
		return NULL;
	variables = json_pack("{s:s, s:s}", "BALLAST_GPUS", "", names[VENDOR_NVIDIA], "");
	for_each_gpu(gpu, node) {
		const struct gpu_reading *reading = &gpu->reading;
		const char *selector = reading->selector ?: reading->uuid;
		AUTO_FREE char *place = xasprintf("%u", counts[reading->vendor]);

		if (!(own & gpu_bit(node, gpu)))
			continue;
		/* A runtime numbers only the GPUs that it can open. */
		if (node->settings->gpus.isolate && !selector[strspn(selector, "0123456789")])
			selector = place;
		counts[reading->vendor]++;
		append_word(variables, names[reading->vendor], selector);
		append_word(variables, "BALLAST_GPUS", reading->uuid);
	}
	/* ROCm would apply these on top of its own. */
	if (counts[VENDOR_AMD] && !counts[VENDOR_NVIDIA]) {
		json_put_text(variables, names[VENDOR_NVIDIA], NULL);
		json_put_text(variables, "HIP_VISIBLE_DEVICES", NULL);
	}
	return variables;
}
