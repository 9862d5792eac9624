// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "launch/environment.h"
#include "support/testing.h"

static const struct launch_facts plain_facts = {
	.of = { 7, NO_VALUE, NO_VALUE, "fit", "alice", "n1" }, .queue = "default"
};

/* Sets the environment as for a job that was submitted from a task of another. */
static void launch(const struct slurm_request *slurm, struct launch_facts facts)
{
	static char *const inherited[] = { "SLURM_ARRAY_TASK_ID=3",
					   "SLURM_STEP_ID=0",
					   "SLURMD_NODENAME=far",
					   "SLURM_CONF=/c",
					   "BALLAST_ARRAY_TASK_ID=3",
					   "I_MPI_PIN=on",
					   NULL };
	static char *variables[ARRAY_SIZE(inherited)];
	struct payload payload = { .environment = variables,
				   .directory = "/work",
				   .submit_directory = slurm ? "/home" : NULL,
				   .slurm = slurm ? *slurm : (struct slurm_request){} };

	memcpy(variables, inherited, sizeof(inherited));
	environment_set(&payload, &facts);
}

#define assert_variable(name, value) assert_string_equal(getenv(name) ?: "unset", value)

static void a_plain_job_shows_no_sign_of_slurm(void **state)
{
	launch(NULL, plain_facts);
	assert_variable("BALLAST_JOB_ID", "7");
	assert_variable("BALLAST_ARRAY_TASK_ID", "unset");
	assert_variable("SLURM_CONF", "/c");
	for (char **variable = environ; *variable; variable++)
		if (skip_prefix(*variable, "SLURM"))
			assert_string_equal(*variable, "SLURM_CONF=/c");
}

static void every_task_of_an_array_knows_its_index(void **state)
{
	struct launch_facts facts = plain_facts;

	facts.of.array_job = 5;
	facts.of.array_task = 0;
	launch(NULL, facts);
	assert_variable("SLURM_ARRAY_TASK_ID", "0");
	assert_variable("SLURM_JOB_ID", "unset");
}

static void only_what_was_asked_for_is_set(void **state)
{
	struct launch_facts facts = plain_facts;

	facts.cpus = 1;
	launch(&(struct slurm_request){ .cpus = 1 }, facts);
	assert_variable("SLURM_SUBMIT_DIR", "/home");
	assert_variable("SLURM_TASKS_PER_NODE", "1");
	assert_variable("SLURM_NTASKS", "unset");
	assert_variable("SLURM_CPUS_PER_TASK", "unset");
	assert_variable("SLURM_STEP_ID", "unset");
	assert_variable("I_MPI_PIN", "on");
}

static void tasks_share_the_cpus_also_after_an_update(void **state)
{
	const struct slurm_request asked = { .tasks = 2, .cpus_per_task = 3, .cpus = 6 };
	struct launch_facts facts = plain_facts;

	facts.cpus = 6;
	facts.threads = 6;
	launch(&asked, facts);
	assert_variable("SLURM_CPUS_PER_TASK", "3");
	assert_variable("OMP_NUM_THREADS", "3");
	facts.cpus = 10;
	facts.requeues = 1;
	launch(&asked, facts);
	assert_variable("SLURM_CPUS_PER_TASK", "5");
	assert_variable("SLURM_RESTART_COUNT", "1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_plain_job_shows_no_sign_of_slurm),
		cmocka_unit_test(every_task_of_an_array_knows_its_index),
		cmocka_unit_test(only_what_was_asked_for_is_set),
		cmocka_unit_test(tasks_share_the_cpus_also_after_an_update),
	};

	keep_output_format();
	return cmocka_run_group_tests_name("a job's environment", tests, NULL, NULL);
}
