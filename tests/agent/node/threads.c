// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's threads, each run from start to end on ours: at once, or late if a test says so. */

#include "agent/node/parts.h"

struct thread {
	STAILQ_ENTRY(thread) link;
	void *(*function)(void *);
	void *argument;
	uint64_t due_ns;
};

static STAILQ_HEAD(, thread) late = STAILQ_HEAD_INITIALIZER(late);
static size_t running, alive, most_alive;
static const char *first_blocking_call;

static void run_thread(void *(*function)(void *), void *argument)
{
	running++;
	function(argument);
	running--;
	alive--;
}

int sim_start_thread(void *(*function)(void *), void *argument)
{
	struct thread *thread;

	if (faults.no_threads)
		return -EAGAIN;
	alive++;
	most_alive = MAX(most_alive, alive);
	if (!faults.thread_delay_ns) {
		run_thread(function, argument);
		return 0;
	}
	thread = xcalloc(1, sizeof(*thread));
	*thread = (struct thread){ .function = function,
				   .argument = argument,
				   .due_ns = sim.now_ns + faults.thread_delay_ns };
	STAILQ_INSERT_TAIL(&late, thread, link);
	return 0;
}

uint64_t sim_next_thread_ns(void)
{
	return STAILQ_EMPTY(&late) ? NO_VALUE : STAILQ_FIRST(&late)->due_ns;
}

bool sim_run_threads(uint64_t due_by_ns)
{
	bool any = false;

	while (!STAILQ_EMPTY(&late) && STAILQ_FIRST(&late)->due_ns <= due_by_ns) {
		AUTO_FREE struct thread *thread = STAILQ_FIRST(&late);

		STAILQ_REMOVE_HEAD(&late, link);
		run_thread(thread->function, thread->argument);
		any = true;
	}
	return any;
}

bool sim_on_thread(void)
{
	return running > 0;
}

size_t most_threads(void)
{
	return most_alive;
}

/* An agent may wait while it starts or stops, and when it can have no thread. */
void sim_may_block(const char *call)
{
	if (agent_is_running() && !sim_on_thread() && !faults.no_threads && !first_blocking_call)
		first_blocking_call = call;
}

const char *blocking_call(void)
{
	return first_blocking_call;
}

void sim_threads_clear(void)
{
	running = alive = most_alive = 0;
	first_blocking_call = NULL;
}
