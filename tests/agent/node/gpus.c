// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/node/gpus.h"

#include <math.h>

#include "agent/node/parts.h"
#include "base/gpu.h"

#define IDLE_WATTS 50
#define MOST_MW 400000
#define LEAST_MW 100000
#define NS_PER_TICK (10 * NS_PER_MS)

enum cuda_state {
	RUNNING,
	LOCKED,
	CHECKPOINTED
};

struct sim_gpu sim_gpus[SIM_GPUS_LIMIT];
struct sim_gpu_faults gpu_faults;

static struct {
	unsigned count, boots;
	uint64_t followed_ns;
	double watts[SIM_GPUS_LIMIT]; /* since then */
	struct use {
		struct sim_process *process;
		unsigned gpu;
		uint64_t mib;
		double utilization;
		bool graphics_only, left;
		enum cuda_state state;
	} * uses;
	size_t use_count;
	struct gpu_facts_sent sent;
} gpus;

static bool is_on(const struct use *use, unsigned gpu)
{
	return use->gpu == gpu && !use->left && !use->process->exited && use->state != CHECKPOINTED;
}

static double utilization_by(const struct use *use)
{
	return use->state == RUNNING && sim_can_run(use->process) ? use->utilization : 0;
}

static double utilization_of(unsigned gpu)
{
	double sum = 0;

	for (size_t i = 0; i < gpus.use_count; i++)
		sum += is_on(&gpus.uses[i], gpu) ? utilization_by(&gpus.uses[i]) : 0;
	return fmin(sum, 1);
}

uint64_t gpu_memory_mib(unsigned gpu)
{
	uint64_t mib = sim_gpus[gpu].unlisted_mib;

	for (size_t i = 0; i < gpus.use_count; i++)
		mib += is_on(&gpus.uses[i], gpu) ? gpus.uses[i].mib : 0;
	return mib;
}

double gpu_watts(unsigned gpu)
{
	return fmin(IDLE_WATTS + (MOST_MW / 1000.0 - IDLE_WATTS) * utilization_of(gpu),
		    (double)sim_gpus[gpu].limit_mw / 1000);
}

double sim_gpu_watts(void)
{
	double watts = 0;

	for (unsigned gpu = 0; gpu < gpus.count; gpu++)
		watts += gpu_watts(gpu);
	return watts;
}

void sim_gpus_follow_time(void)
{
	for (unsigned gpu = 0; gpu < gpus.count; gpu++) {
		sim_gpus[gpu].joules +=
			gpus.watts[gpu] * (double)(sim.elapsed_ns - gpus.followed_ns) / NS_PER_SEC;
		if (gpus.boots != sim.boots) {
			sim_gpus[gpu].joules = 0;
			sim_gpus[gpu].limit_mw = MOST_MW;
		}
		gpus.watts[gpu] = gpu_watts(gpu);
	}
	gpus.followed_ns = sim.elapsed_ns;
	gpus.boots = sim.boots;
}

void add_gpus(unsigned count)
{
	gpus.count = count;
	for (unsigned gpu = 0; gpu < count; gpu++)
		sim_gpus[gpu] = (struct sim_gpu){ sim_text("GPU-%c", 'a' + gpu), (gpu + 1) % count,
						  .limit_mw = MOST_MW };
	sim_put("/dev/nvidiactl", "");
	sim_gpus_follow_time();
}

static struct use *use_of(struct sim_process *process, unsigned gpu)
{
	for (size_t i = 0; i < gpus.use_count; i++)
		if (gpus.uses[i].process == process && gpus.uses[i].gpu == gpu)
			return &gpus.uses[i];
	ARRAY_APPEND(gpus.uses, gpus.use_count, (struct use){ process, .gpu = gpu });
	return &gpus.uses[gpus.use_count - 1];
}

void use_gpu(struct sim_process *process, unsigned gpu, uint64_t mib, double utilization)
{
	struct use *use = use_of(process, gpu);

	sim_trace(">", "%s has %" PRIu64 "M of GPU %u, and a load of %g there", process->name, mib,
		  gpu, utilization);
	use->mib = mib;
	use->utilization = utilization;
	use->left = false;
	sim_gpus_follow_time();
}

void leave_gpu(struct sim_process *process, unsigned gpu)
{
	use_of(process, gpu)->left = true;
	sim_gpus_follow_time();
}

void draw_on_gpu(struct sim_process *process, unsigned gpu, uint64_t mib)
{
	use_gpu(process, gpu, mib, 0);
	use_of(process, gpu)->graphics_only = true;
}

const char *cuda_state(const struct sim_process *process)
{
	static const char *const names[] = { "running", "locked", "checkpointed" };

	for (size_t i = 0; i < gpus.use_count; i++)
		if (gpus.uses[i].process == process)
			return names[gpus.uses[i].state];
	return names[RUNNING];
}

static void read_figures(unsigned index, struct gpu_reading *reading)
{
	const struct sim_gpu *gpu = &sim_gpus[index];
	bool has_utilization = !gpu->no_utilization && !gpu->mig;

	reading->memory_total_bytes = SIM_GPU_MIB * MIB;
	reading->memory_bytes = gpu_memory_mib(index) * MIB;
	reading->utilization = has_utilization ? utilization_of(index) : NAN;
	reading->watts = gpu->no_watts ? NAN : gpu_watts(index);
	reading->energy_mj = gpu->no_counter ? NO_VALUE : (uint64_t)llround(gpu->joules * 1000);
	reading->limit_mw = gpu->limit_mw;
	reading->least_limit_mw = LEAST_MW;
	reading->most_limit_mw = MOST_MW;
	reading->processes_known = !gpu->no_processes;
	for (const struct use *use = gpus.uses; use && use < gpus.uses + gpus.use_count; use++)
		if (is_on(use, index))
			ARRAY_APPEND(
				reading->processes, reading->process_count,
				(struct gpu_process){ use->process->pid, use->mib * MIB,
						      has_utilization ? utilization_by(use) : NAN,
						      use->graphics_only });
}

static void read_gpu(unsigned index, json_t *list)
{
	const struct sim_gpu *gpu = &sim_gpus[index];
	unsigned half = MAX(sim.machine.cpus / 2, 1), first = 2 * index >= gpus.count ? half : 0;
	CLEANUP(gpu_reading_clear)
	struct gpu_reading reading = gpu_reading_new(gpu->is_amd ? VENDOR_AMD : VENDOR_NVIDIA);

	reading.index = index;
	reading.pci = xasprintf("0000:%02x:00.0", index + 1);
	reading.lost = gpu->lost;
	if (gpu->lost) {
		reading.note = xstrdup("it has fallen off the bus");
		gpu_reply_add(list, &reading, &gpus.sent);
		return;
	}
	reading.uuid = xstrdup(gpu->uuid);
	reading.selector = gpu->is_amd ? xasprintf("%u", index) : xstrdup(gpu->uuid);
	reading.name = xstrdup("Made-up GPU");
	reading.cpus = xasprintf("%u-%u", first, first + half - 1);
	reading.devices[reading.device_count++] = (struct gpu_device){ NVIDIA_MAJOR, gpu->minor };
	reading.mig = gpu->mig;
	reading.note = gpu->mig ? xstrdup("under MIG, its use cannot be measured") : NULL;
	read_figures(index, &reading);
	gpu_reply_add(list, &reading, &gpus.sent);
}

static json_t *read_gpus(bool may_be_brief, bool *ret_exits)
{
	json_t *reply = json_pack("{s:s?, s:[], s:b}", "trouble", gpu_faults.trouble, "gpus",
				  "exiting", gpu_faults.trouble != NULL);
	json_t *list = json_object_get(reply, "gpus");

	*ret_exits = gpu_faults.trouble;
	if (!may_be_brief)
		gpu_facts_sent_trim(&gpus.sent, 0);
	for (unsigned index = 0; index < gpus.count && !gpu_faults.trouble; index++)
		read_gpu(index, list);
	gpu_facts_sent_trim(&gpus.sent, json_array_size(list));
	return reply;
}

static json_t *failure(const char *code, const char *text)
{
	return json_pack("{s:s?, s:s?}", "error", text, "code", code);
}

static json_t *set_limits(const json_t *limits)
{
	json_t *failed = json_object(), *value, *reply;
	const char *uuid, *code = NULL;

	json_object_foreach((json_t *)limits, uuid, value) {
		struct sim_gpu *gpu = sim_gpus;
		uint64_t mw = json_integer_value(value);

		while (gpu < sim_gpus + gpus.count && !streq(gpu->uuid, uuid))
			gpu++;
		if (gpu == sim_gpus + gpus.count || gpu->lost || gpu->refuses_limits ||
		    mw < LEAST_MW || mw > MOST_MW) {
			code = gpu == sim_gpus + gpus.count ? "not_found" : "failed";
			json_put_text(failed, uuid, "the driver refuses");
			continue;
		}
		sim_trace("gpu", "%s is limited to %g W", uuid, (double)mw / 1000);
		gpu->limit_mw = mw;
	}
	reply = failure(code, code ? "the driver refuses" : NULL);
	json_object_set_new(reply, "failed", failed);
	return reply;
}

static bool is_named(const struct use *use, const json_t *processes)
{
	for (size_t i = 0; i < json_array_size(processes); i++)
		if (json_get_int(json_array_get(processes, i), "pid") == use->process->pid &&
		    json_get_u64(json_array_get(processes, i), "start_ticks") ==
			    use->process->start_ns / NS_PER_TICK)
			return !use->process->exited && !use->left;
	return false;
}

static json_t *change_states(const char *op, const json_t *processes)
{
	bool restores = streq(op, "restore"), copies = streq(op, "checkpoint");
	enum cuda_state from = restores ? CHECKPOINTED : streq(op, "lock") ? RUNNING : LOCKED;
	enum cuda_state to = copies ? CHECKPOINTED : streq(op, "unlock") ? RUNNING : LOCKED;
	uint64_t needed_mib[SIM_GPUS_LIMIT] = {};

	for (const struct use *use = gpus.uses; use && use < gpus.uses + gpus.use_count; use++) {
		if (!is_named(use, processes) || use->state != from)
			continue;
		if (use->process == gpu_faults.unsupported)
			return failure("refused", "it uses managed memory");
		needed_mib[use->gpu] += use->mib;
		if (restores && gpu_memory_mib(use->gpu) + needed_mib[use->gpu] > SIM_GPU_MIB)
			return failure("busy", "the GPU lacks the free memory");
		/* A thread inside it does the work. */
		if (is_frozen(use->process))
			return NULL;
	}
	for (struct use *use = gpus.uses; use && use < gpus.uses + gpus.use_count; use++) {
		if (!is_named(use, processes) || use->state != from)
			continue;
		use->state = to;
		use->process->work.mib += copies ? use->mib : restores ? -use->mib : 0;
		sim_trace("gpu", "%s: %s is %s", op, use->process->name, cuda_state(use->process));
	}
	sim_allocate();
	return failure(NULL, NULL);
}

json_t *sim_gpu_answer(const json_t *request, bool *ret_exits)
{
	const char *op = json_get_text(request, "op");
	json_t *reply;

	*ret_exits = streq(op, gpu_faults.crashes_at ?: "");
	if (*ret_exits || streq(op, gpu_faults.hangs_at ?: ""))
		return NULL;
	if (streq(op, "read"))
		return read_gpus(json_get_bool(request, "brief"), ret_exits);
	if (gpu_faults.trouble || streq(op, gpu_faults.fails_at ?: ""))
		return failure(streq(op, "lock")				  ? "refused" :
				       gpu_faults.trouble && streq(op, "restore") ? "busy" :
										    "failed",
			       gpu_faults.trouble ?: "the operation is not supported");
	reply = streq(op, "set_limits") ? set_limits(json_object_get(request, "limits_mw")) :
					  change_states(op, json_object_get(request, "processes"));
	sim_gpus_follow_time();
	return reply;
}

void sim_gpus_clear(void)
{
	free(gpus.uses);
	gpu_facts_sent_trim(&gpus.sent, 0);
	memset(&gpus, 0, sizeof(gpus));
	gpu_faults = (struct sim_gpu_faults){};
}
