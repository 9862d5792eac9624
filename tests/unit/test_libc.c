// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What stands in for functions that older releases of glibc lack. */
#include <semaphore.h>
#include <signal.h>

#include "base/host_loop.h"
#include "base/random.h"
#include "base/signal_name.h"
#include "support/testing.h"

static void every_ordinary_signal_has_its_name(void **state)
{
	for (int number = 1; number <= SIGSYS; number++)
		assert_non_null(signal_name(number));
	assert_string_equal(signal_name(SIGUSR1), "USR1");
	assert_string_equal(signal_name(SIGIO), "POLL");
	assert_null(signal_name(0));
	assert_null(signal_name(-1));
	assert_null(signal_name(SIGRTMIN));
}

static void random_numbers_fill_their_range(void **state)
{
	unsigned int seen = 0;

	for (int i = 0; i < 1000; i++)
		seen |= 1U << random_below(5);
	assert_int_equal(seen, 0x1f);
	assert_int_equal(random_below(0), 0);
}

static sigset_t mask_of_thread;
static sem_t mask_is_read;

static void *read_mask(void *unused)
{
	pthread_sigmask(SIG_BLOCK, NULL, &mask_of_thread);
	sem_post(&mask_is_read);
	return NULL;
}

static void a_new_thread_blocks_signals_and_its_starter_does_not(void **state)
{
	sigset_t own;

	sem_init(&mask_is_read, 0, 0);
	assert_int_equal(linux_loop.start_thread(read_mask, NULL), 0);
	sem_wait(&mask_is_read);
	pthread_sigmask(SIG_BLOCK, NULL, &own);
	assert_true(sigismember(&mask_of_thread, SIGTERM));
	assert_false(sigismember(&mask_of_thread, SIGSEGV));
	assert_false(sigismember(&own, SIGTERM));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_ordinary_signal_has_its_name),
		cmocka_unit_test(random_numbers_fill_their_range),
		cmocka_unit_test(a_new_thread_blocks_signals_and_its_starter_does_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
