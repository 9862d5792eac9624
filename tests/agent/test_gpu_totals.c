// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* GPUs in the totals, and in the summary that Slurm's plugin prints. */

#include <math.h>

#include "agent/node/gpus.h"
#include "agent/scenario.h"

/* NAN if it is unknown. A uid of NO_VALUE is everyone. */
static double total(const char *source, uint64_t uid, const char *field)
{
	const json_t *tally;
	size_t i;

	json_array_foreach(json_object_get(look("totals"), uid == NO_VALUE ? "sources" : "users"),
			   i, tally)
		if (streq(json_get_text(tally, "source"), source) &&
		    json_get_u64(tally, "uid") == uid)
			return json_get_real(tally, field);
	fail();
	return NAN;
}

SCENARIO(totals_count_each_jobs_gpus_once_and_from_the_agents_start)
{
	struct sim_command *job;

	boot();
	add_gpus(3);
	start_agent("");
	pass_seconds(1);
	assert_true(isnan(total("run", NO_VALUE, "gpu_energy_joules")));
	job = run(ALICE, "gpus=2");
	use_gpu(job->process, 0, 1024, 1);
	use_gpu(run(BOB, "gpus=1")->process, 2, 512, 1);
	pass_seconds(100);
	assert_near(total("run", NO_VALUE, "gpu_memory_bytes"), 1536 * MIB, 1);
	finish(job, 0);
	assert_near(total("run", ALICE, "gpu_seconds"), 200, 2);
	assert_near(total("run", ALICE, "gpu_busy_seconds"), 100, 2);
	assert_near(total("run", ALICE, "gpu_energy_joules"), 45000, 900);
	assert_near(total("run", NO_VALUE, "gpu_seconds"), 300, 3);
	assert_near(total("run", NO_VALUE, "gpu_memory_bytes"), 512 * MIB, 1);

	kill_agent();
	start_agent("");
	pass_seconds(10);
	assert_near(total("run", NO_VALUE, "gpu_seconds"), 10, 2);
	/* The first reading after a gap stands for three samples. */
	assert_near(total("run", NO_VALUE, "gpu_busy_seconds"), 3 + 9, 0.5);
	assert_near(total("run", NO_VALUE, "gpu_energy_joules"), 4000, 800);
	sim_gpus[2].lost = true;
	pass_seconds(2);
	assert_true(isnan(total("run", NO_VALUE, "gpu_memory_bytes")));
}

SCENARIO(slurms_summary_has_the_gpus_of_a_job_that_had_any)
{
	boot();
	add_gpus(1);
	start_agent("");
	use_gpu(start_slurm_step(7, "batch", ALICE), 0, 2048, 0.5);
	start_slurm_step(8, "batch", BOB);
	pass_seconds(10);
	assert_contains(
		json_get_text(ask(ROOT, "slurm_end job_id=7 step=batch status=0"), "summary"),
		"; the job's 1 GPU: 50% busy, peak memory 2G, energy 2");
	assert_null(strstr(
		json_get_text(ask(ROOT, "slurm_end job_id=8 step=batch status=0"), "summary"),
		"GPU"));
}

int main(int argc, char **argv)
{
	trace_events();
	return scenarios_run(argc, argv, NULL);
}
