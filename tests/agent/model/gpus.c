// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Jobs with GPUs, and a driver that fails. The promises are held against the GPUs themselves. */

#include "agent/node/gpus.h"
#include "agent/model/model.h"
#include "agent/node/devices.h"
#include "gpu_rules.h"

#define ALL_GPUS ((1U << MODEL_GPUS) - 1)
#define FACTORY_LIMIT_MW 400000
#define CHECKPOINTS_PER_JOB 12

#define for_each_gpu(each, model) \
	for (unsigned each = 0; (model)->weights[PART_GPUS] && each < MODEL_GPUS; each++)

#define for_each_user(each, model)                              \
	for (struct model_gpu_user *each = (model)->gpus.users; \
	     each < (model)->gpus.users + (model)->gpus.user_count; each++)

void model_add_gpus(struct model *model)
{
	add_gpus(MODEL_GPUS);
	/* An administrator's own limit, which lasts until a reboot. */
	if (one_in(model, 2))
		sim_gpus[0].limit_mw = 350000;
	for_each_gpu(gpu, model)
		model->gpus.original_mw[gpu] = sim_gpus[gpu].limit_mw;
}

void model_reset_gpus(struct model *model)
{
	model->gpus.logins_are_denied = false;
	for_each_gpu(gpu, model)
		model->gpus.original_mw[gpu] = FACTORY_LIMIT_MW;
}

unsigned model_pick_gpus(struct model *model)
{
	int64_t weight = model->weights[PART_GPUS];

	return weight > 1 || (weight && one_in(model, 2)) ? pick(model, 1, MODEL_USER_GPUS) : 0;
}

static struct model_gpu_user *user_of(struct model *model, const struct sim_process *process)
{
	for_each_user(user, model) if (user->process == process) return user;
	return NULL;
}

void model_open_gpus(struct model *model, struct model_gpu_user user, const char *variables)
{
	if (!model->weights[PART_GPUS] || !is_alive(user.process) || !sim_can_run(user.process) ||
	    user_of(model, user.process))
		return;
	for_each_gpu(gpu, model) {
		if (!strstr(variables ?: "", sim_gpus[gpu].uuid))
			continue;
		user.gpus |= 1U << gpu;
		use_gpu(user.process, gpu, pick(model, 1, MODEL_GPU_MIB), 1);
	}
	ARRAY_APPEND(model->gpus.users, model->gpus.user_count, user);
}

void model_break_driver(struct model *model)
{
	const char *call =
		ONE_OF(model, "read", "lock", "checkpoint", "restore", "unlock", "set_limits");

	/* Only a failure after the lock can do damage. */
	model->gpus.may_be_damaged |=
		!streq(call, "read") && !streq(call, "lock") && !streq(call, "set_limits");
	gpu_faults = (struct sim_gpu_faults){};
	*(one_in(model, 2) ? &gpu_faults.hangs_at : &gpu_faults.crashes_at) = call;
	sim_trace(">", "the driver %s at %s", gpu_faults.hangs_at ? "hangs" : "crashes", call);
}

void model_lose_gpu(struct model *model)
{
	struct sim_gpu *gpu = &sim_gpus[pick(model, 0, MODEL_GPUS - 1)];

	gpu->lost = true;
	sim_trace(">", "%s falls off the bus", gpu->uuid);
}

static bool driver_works(const struct model *model)
{
	for_each_gpu(gpu, model)
		if (sim_gpus[gpu].lost)
			return false;
	return !gpu_faults.hangs_at && !gpu_faults.crashes_at;
}

void model_mend_driver(struct model *model)
{
	if (driver_works(model))
		return;
	sim_trace(">", "the driver and the GPUs work again");
	gpu_faults = (struct sim_gpu_faults){};
	for_each_gpu(gpu, model)
		sim_gpus[gpu].lost = false;
}

bool model_can_finish(const struct model *model, const struct sim_process *process)
{
	return is_alive(process) && sim_can_run(process) &&
		(streq(cuda_state(process), "running") || model->gpus.may_be_damaged);
}

uint64_t model_mib_of_checkpoint(struct model *model, const struct sim_process *process)
{
	const struct model_gpu_user *user = user_of(model, process);
	/* After a stop has restored it, the next agent lowers them only when its turn comes. */
	bool is_raised = user &&
		(!streq(cuda_state(process), "running") || model->gpus.may_be_damaged ||
		 user->restored_by_stop);

	return is_raised ? user->wanted * MODEL_GPU_MIB : 0;
}

bool model_is_thawed_for_checkpoint(const struct model *model, uint64_t job)
{
	const json_t *record;
	size_t i;

	json_array_foreach(model->jobs, i, record)
		if (json_get_u64(record, "id") == job)
			return json_array_size(json_object_get(record, "gpus")) > 0 &&
				skip_prefix(json_get_text(record, "reason") ?: "", "preempted");
	return false;
}

static bool is_checkpointed(const struct model_gpu_user *user)
{
	return streq(cuda_state(user->process), "checkpointed");
}

void model_before_gpu_stop(struct model *model)
{
	model->gpus.are_isolated = model->gpus.logins_are_denied = false;
	for_each_user(user, model) user->restored_by_stop |=
		!streq(cuda_state(user->process), "running");
}

const char *no_gpu_given_twice(struct model *model)
{
	unsigned taken = 0, of_alice = 0;

	for_each_user(user, model)
	{
		if ((unsigned)__builtin_popcount(user->gpus) != user->wanted)
			return sim_text("%s asked for %u GPUs, and was given %d",
					user->process->name, user->wanted,
					__builtin_popcount(user->gpus));
		if (!is_alive(user->process) || is_checkpointed(user) || user->restored_by_stop)
			continue;
		if (user->gpus & taken)
			return sim_text("%s shares a GPU", user->process->name);
		taken |= user->gpus;
		of_alice += user->process->uid == ALICE && user->is_bounded ? user->wanted : 0;
	}
	if (of_alice > MODEL_USER_GPUS && !model->gpus.may_be_damaged)
		return sim_text("alice has %u GPUs, which is over MaxUserGpus", of_alice);
	return NULL;
}

static unsigned gpus_open_to(const struct model *model, const struct sim_process *process)
{
	unsigned gpus = 0;

	for_each_gpu(gpu, model)
		gpus |= (unsigned)may_open(process, NVIDIA_GPU_MAJOR, sim_gpus[gpu].minor) << gpu;
	return gpus;
}

static bool has_login(const struct model *model)
{
	return model->weights[PART_GPUS] && model->shell && is_alive(model->shell);
}

const char *isolation_has_no_gap(struct model *model)
{
	for_each_user(user, model) if (model->gpus.are_isolated && is_alive(user->process) &&
				       gpus_open_to(model, user->process) &
					       ~user->gpus) return sim_text("%s can open a GPU "
									    "that is not its own",
									    user->process->name);
	if (model->gpus.logins_are_denied && has_login(model) && gpus_open_to(model, model->shell))
		return "a login can open a GPU";
	return NULL;
}

static const char *check_access(struct model *model, bool isolates, bool denies_logins)
{
	for_each_user(user, model)
	{
		bool is_confined = isolates || (denies_logins && !user->wanted);
		unsigned open = gpus_open_to(model, user->process);

		if (is_alive(user->process) && open != (is_confined ? user->gpus : ALL_GPUS))
			return sim_text("%s has the GPUs %#x, and can open %#x",
					user->process->name, user->gpus, open);
	}
	if (has_login(model) && gpus_open_to(model, model->shell) != (denies_logins ? 0 : ALL_GPUS))
		return sim_text("a login can open the GPUs %#x", gpus_open_to(model, model->shell));
	return NULL;
}

/* Once this has held, it must go on holding while the agent is dead too. */
const char *gpu_access_follows_settings(struct model *model)
{
	const char *wrong;

	if (!driver_works(model))
		return NULL;
	wrong = check_access(model, model->settings.isolates, model->settings.denies_logins);
	model->gpus.are_isolated = !wrong && model->settings.isolates;
	model->gpus.logins_are_denied = !wrong && model->settings.denies_logins;
	return wrong;
}

const char *no_gpu_limit_raised(struct model *model)
{
	for_each_gpu(gpu, model)
		if (sim_gpus[gpu].limit_mw > model->gpus.original_mw[gpu])
			return sim_text("GPU %u is above its own limit", gpu);
	return NULL;
}

static const char *find_limited_gpu(const struct model *model)
{
	for_each_gpu(gpu, model)
		if (sim_gpus[gpu].limit_mw != model->gpus.original_mw[gpu])
			return sim_text("GPU %u is limited to %" PRIu64 " mW", gpu,
					sim_gpus[gpu].limit_mw);
	return NULL;
}

const char *no_gpu_left_limited(struct model *model)
{
	const char *limited = driver_works(model) ? find_limited_gpu(model) : NULL;

	return limited && !(model->settings.limits_gpus && model_has_cap()) ? limited : NULL;
}

bool model_gpus_can_be_restored(const struct model *model)
{
	return driver_works(model);
}

const char *find_gpu_changed(struct model *model)
{
	if (has_device_program())
		return "the device program is attached";
	for_each_user(
		user,
		model) if (is_alive(user->process) &&
			   !streq(cuda_state(user->process), "running") && driver_works(model) &&
			   !model->gpus.may_be_damaged) return sim_text("%s is %s",
									user->process->name,
									cuda_state(user->process));
	return check_access(model, false, false)	  ?:
		driver_works(model) && !model->was_member ? find_limited_gpu(model) :
							    NULL;
}

const char *checkpoints_do_no_harm(struct model *model)
{
	if (!model->gpus.may_be_damaged && trace_count("may be damaged"))
		return "a job is damaged, though the driver has not failed";
	if (trace_count("is checkpointed") > CHECKPOINTS_PER_JOB * model->gpus.user_count)
		return "jobs are checkpointed again and again";
	return NULL;
}
