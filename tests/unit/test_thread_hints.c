// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/thread_hints.h"
#include "support/testing.h"

static const char *value_of(const char *name)
{
	return getenv(name) ?: "unset";
}

static int empty_environment(void **state)
{
	return clearenv();
}

static void the_users_values_win(void **state)
{
	setenv("GOMAXPROCS", "7", 1);
	setenv("GOTO_NUM_THREADS", "5", 1);
	thread_hints_export(2, NULL);
	assert_string_equal(value_of("GOMAXPROCS"), "7");
	assert_string_equal(value_of("OPENBLAS_NUM_THREADS"), "unset");
	assert_string_equal(value_of("OMP_NUM_THREADS"), "2");
	assert_string_equal(value_of("MKL_NUM_THREADS"), "2");
}

static void libraries_still_fall_back_on_the_users_openmp_value(void **state)
{
	setenv("OMP_NUM_THREADS", "1", 1);
	thread_hints_export(4, NULL);
	assert_string_equal(value_of("OMP_NUM_THREADS"), "1");
	assert_string_equal(value_of("OPENBLAS_NUM_THREADS"), "unset");
	assert_string_equal(value_of("MKL_NUM_THREADS"), "unset");
	assert_string_equal(value_of("GOMAXPROCS"), "4");
}

static void and_on_the_one_that_a_script_is_about_to_set(void **state)
{
	thread_hints_export(4, "#!/bin/sh\nexport OMP_NUM_THREADS=1\n");
	assert_string_equal(value_of("OMP_NUM_THREADS"), "4");
	assert_string_equal(value_of("OPENBLAS_NUM_THREADS"), "unset");
	assert_string_equal(value_of("GOMAXPROCS"), "4");
}

static void inherited_hints_are_not_the_users(void **state)
{
	setenv("RAYON_NUM_THREADS", "8", 1);
	thread_hints_export(8, NULL);
	setenv("GOMAXPROCS", "3", 1);
	thread_hints_export(2, NULL);
	assert_string_equal(value_of("OMP_NUM_THREADS"), "2");
	assert_string_equal(value_of("OPENBLAS_NUM_THREADS"), "2");
	assert_string_equal(value_of("RAYON_NUM_THREADS"), "8");
	assert_string_equal(value_of("GOMAXPROCS"), "3");
}

static void a_job_without_hints_inherits_none(void **state)
{
	thread_hints_export(8, NULL);
	thread_hints_export(0, NULL);
	assert_null(environ[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(the_users_values_win, empty_environment),
		cmocka_unit_test_setup(libraries_still_fall_back_on_the_users_openmp_value,
				       empty_environment),
		cmocka_unit_test_setup(and_on_the_one_that_a_script_is_about_to_set,
				       empty_environment),
		cmocka_unit_test_setup(inherited_hints_are_not_the_users, empty_environment),
		cmocka_unit_test_setup(a_job_without_hints_inherits_none, empty_environment),
	};

	keep_output_format();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
