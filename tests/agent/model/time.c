// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What goes on as time passes, whether the agent is there or not. */

#include <math.h>

#include "agent/model/model.h"

#define WATCH_SECONDS 0.2

static void open_gpus(struct model *model)
{
	for_each_command(job, model) {
		struct model_gpu_user user = { job->run->process, job->gpus,
					       .is_bounded = !job->in_batch_queue };

		if (job->job == job)
			model_open_gpus(model, user, job->run->gpu_variables);
	}
	model_open_gpus_of_tasks(model);
}

/* These ask nothing of the agent, and give it no time. */
static void watch(struct model *model)
{
	model_require(model, "no GPU is given twice", no_gpu_given_twice(model));
	model_require(model, "GPU isolation has no gap", isolation_has_no_gap(model));
	model_require(model, "no GPU's limit is raised", no_gpu_limit_raised(model));
	model_require(model, "the runtime always wins", runtime_always_wins(model));
	model_require(model, "the guard spares bystanders", guard_spares_bystanders(model));
	model_require(model, "no frame is recorded twice", no_frame_recorded_twice(model));
}

void model_pass(struct model *model, double seconds)
{
	do {
		double step = seconds >= MODEL_LEAK_STEP_SECONDS && model_grow_leaks(model) ?
			MODEL_LEAK_STEP_SECONDS :
			fmin(seconds, WATCH_SECONDS);

		pass_seconds(step);
		seconds -= step;
		open_gpus(model);
		watch(model);
	} while (seconds > 0 && !model->broken);
}
