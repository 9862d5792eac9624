// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Drives measure/probes.h where the agent cannot easily be led. It needs a guest with cgroup v2. */

#include <signal.h>
#include <sys/wait.h>
#include <time.h>

#include "base/file.h"
#include "measure/internal.h"
#include "support/testing.h"

#define TOP "/sys/fs/cgroup"
#define MAX_GROUPS 8
#define ROUND_TRIPS 1000
#define BURN_NS (3 * NS_PER_MS) /* less than a CPU keeps pending */

static int open_probes(void **state)
{
	const struct probes_options options = { .max_tasks = 1024, .max_groups = MAX_GROUPS };
	struct error error;

	return probes_open(&options, (struct probes **)state, &error);
}

static int close_probes(void **state)
{
	probes_close(*state);
	return 0;
}

static struct group_id job(uint64_t id)
{
	return (struct group_id){ id, WHOLE_JOB };
}

static int watch(struct probes *probes, struct group_id id, const char *cgroup, pid_t leader)
{
	struct error error;

	assert_int_equal(make_directories(cgroup, 0755), 0);
	return probes_watch(probes, id, cgroup, leader, false, &error);
}

static struct usage usage_of(struct probes *probes, struct group_id id)
{
	struct usage usage;

	assert_int_equal(probes_sample(probes, ALL_JOBS), 0);
	assert_int_equal(probes_read_group(probes, id, &usage), 0);
	return usage;
}

static uint64_t own_cpu_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return used.tv_sec * NS_PER_SEC + used.tv_nsec;
}

static void wait_until_stopped(pid_t child)
{
	assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
}

static _Noreturn void compute_when_continued(void)
{
	for (;;) {
		raise(SIGSTOP);
		for (uint64_t start_ns = own_cpu_ns(); own_cpu_ns() - start_ns < BURN_NS;)
			continue;
	}
}

static pid_t stopped_child(void)
{
	pid_t child = fork();

	if (child == 0)
		compute_when_continued();
	wait_until_stopped(child);
	return child;
}

static void let_compute(pid_t child)
{
	kill(child, SIGCONT);
	wait_until_stopped(child);
}

static void end_child(pid_t child)
{
	kill(child, SIGKILL);
	assert_int_equal(waitpid(child, NULL, 0), child);
}

static void a_dropped_step_leaves_its_tasks_and_time_to_its_job(void **state)
{
	const struct group_id step = { 1, 0 };
	struct probes *probes = *state;
	pid_t child = stopped_child();
	struct usage usage;

	assert_int_equal(watch(probes, job(1), TOP "/job", 0), 0);
	assert_int_equal(watch(probes, step, TOP "/job/step", 0), 0);
	assert_int_equal(attribute_write(TOP "/job/step", "cgroup.procs", "%d", child), 0);
	let_compute(child);
	probes_unwatch(probes, step);
	assert_int_equal(probes_read_group(probes, step, &usage), -ENOENT);
	let_compute(child);
	assert_int_equal(usage_of(probes, job(1)).tasks, 1);
	end_child(child);

	usage = usage_of(probes, job(1));
	assert_true(usage.cpu_ns >= 2 * BURN_NS);
	assert_int_equal(usage.processes, 1);
	assert_int_equal(usage.tasks, 0);
	probes_unwatch(probes, job(1));
}

static _Noreturn void move_to_and_fro(pid_t child)
{
	for (int i = 0; i < 2 * ROUND_TRIPS; i++)
		if (attribute_write(i % 2 ? TOP "/moves/fro" : TOP "/moves/to", "cgroup.procs",
				    "%d", child) < 0)
			_exit(EXIT_FAILURE);
	_exit(EXIT_SUCCESS);
}

/* The agent regroups the tasks of a cgroup as it starts to watch it, while others fill it. */
static void a_task_that_is_regrouped_as_it_moves_counts_once(void **state)
{
	const struct group_id to = { 3, 0 }, fro = { 3, 1 };
	struct probes *probes = *state;
	pid_t child = stopped_child(), mover;
	int status;

	assert_int_equal(watch(probes, job(3), TOP "/moves", 0), 0);
	assert_int_equal(watch(probes, to, TOP "/moves/to", 0), 0);
	assert_int_equal(watch(probes, fro, TOP "/moves/fro", 0), 0);
	mover = fork();
	if (mover == 0)
		move_to_and_fro(child);
	while (waitpid(mover, &status, WNOHANG) == 0)
		assert_int_equal(run_request(probes, regroup, child), 0);
	assert_int_equal(status, 0);

	assert_int_equal(usage_of(probes, job(3)).processes, 1);
	assert_int_equal(usage_of(probes, job(3)).tasks, 1);
	assert_int_equal(usage_of(probes, to).tasks, 0);
	assert_int_equal(usage_of(probes, fro).tasks, 1);
	end_child(child);
	probes_unwatch(probes, to);
	probes_unwatch(probes, fro);
	probes_unwatch(probes, job(3));
}

static void count_event(struct group_id id, void *count)
{
	++*(uint64_t *)count;
}

static void a_full_event_queue_is_counted_and_loses_no_exit_status(void **state)
{
	const uint64_t exits = getpagesize() / 16 + 10;
	struct probes *probes = *state;
	struct probes_health health;
	uint64_t delivered = 0;

	for (uint64_t i = 0; i < exits; i++) {
		pid_t leader = stopped_child();

		probes_unwatch(probes, job(2));
		assert_int_equal(watch(probes, job(2), TOP "/led", leader), 0);
		end_child(leader);
		assert_int_equal(usage_of(probes, job(2)).leader_status, SIGKILL);
	}
	probes_drain_events(probes, count_event, &delivered);
	probes_read_health(probes, &health);
	assert_true(health.lost_events > 0);
	assert_int_equal(delivered + health.lost_events, exits);
	probes_unwatch(probes, job(2));
}

static void what_cannot_be_watched_is_refused(void **state)
{
	char path[64] = TOP, *end = path + strlen(path);
	struct probes *probes = *state;
	uint64_t id = 1;

	assert_int_equal(watch(probes, job(0), TOP "/a", 0), -ERANGE);
	assert_int_equal(watch(probes, job(1), "/run", 0), -EINVAL);
	for (; id <= GROUP_DEPTH_LIMIT; id++) {
		end = stpcpy(end, "/a");
		assert_int_equal(watch(probes, job(id), path, 0), 0);
	}
	assert_int_equal(watch(probes, job(id), path, 0), -EEXIST);
	stpcpy(end, "/a");
	assert_int_equal(watch(probes, job(id), path, 0), -ELOOP);
	assert_int_equal(watch(probes, job(id++), TOP "/b", 0), 0);
	assert_int_equal(watch(probes, job(id++), TOP "/c", 0), 0);
	assert_int_equal(watch(probes, job(id), TOP "/d", 0), -ENOSPC);
	probes_unwatch(probes, job(1));
	assert_int_equal(watch(probes, job(id), TOP "/d", 0), 0);
}

static void note_changed(uint64_t id, void *set)
{
	*(uint64_t *)set |= 1ULL << id;
}

/* A bit for each job. */
static uint64_t changed_jobs(struct probes *probes)
{
	uint64_t set = 0;

	probes_find_changed(probes, note_changed, &set);
	return set;
}

/* Without pressure figures, which come late and would hide a miss of anything else. */
static void watch_for_changes(struct probes *probes, uint64_t id, const char *cgroup)
{
	assert_int_equal(watch(probes, job(id), cgroup, 0), 0);
	attribute_write(cgroup, "cgroup.pressure", "0");
}

static void a_sweep_finds_the_jobs_that_ran_or_lost_memory(void **state)
{
	AUTO_FREE char *megabyte = xasprintf("%*s", (int)MIB, "");
	struct probes *probes = *state;
	pid_t child = stopped_child(), writer;

	assert_int_equal(attribute_write(TOP, "cgroup.subtree_control", "+memory"), 0);
	watch_for_changes(probes, 21, TOP "/outer");
	watch_for_changes(probes, 22, TOP "/outer/inner");
	watch_for_changes(probes, 23, TOP "/writer");
	watch_for_changes(probes, 24, TOP "/still");
	assert_int_equal(attribute_write(TOP "/outer/inner", "cgroup.procs", "%d", child), 0);
	writer = fork();
	if (writer == 0)
		_exit(attribute_write(TOP "/writer", "cgroup.procs", "0") ||
		      file_replace("/dev/shm/swept", megabyte, 0600, SURVIVES_CRASH));
	assert_int_equal(waitpid(writer, NULL, 0), writer);
	assert_int_equal(changed_jobs(probes) >> 21, 0xf);
	while (changed_jobs(probes))
		continue;

	let_compute(child);
	assert_int_equal(changed_jobs(probes) >> 21 & 0xb, 0x3);
	assert_int_equal(unlink("/dev/shm/swept"), 0);
	assert_int_equal(changed_jobs(probes) >> 21 & 0xc, 0x4);
	end_child(child);
	for (uint64_t id = 24; id >= 21; id--)
		probes_unwatch(probes, job(id));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_dropped_step_leaves_its_tasks_and_time_to_its_job),
		cmocka_unit_test(a_task_that_is_regrouped_as_it_moves_counts_once),
		cmocka_unit_test(a_full_event_queue_is_counted_and_loses_no_exit_status),
		cmocka_unit_test(a_sweep_finds_the_jobs_that_ran_or_lost_memory),
		cmocka_unit_test(what_cannot_be_watched_is_refused),
	};

	if (access("/run/guest", F_OK) < 0) {
		fputs("this makes cgroups: run it with tools/system-test pins\n", stderr);
		return EXIT_FAILURE;
	}
	return cmocka_run_group_tests(tests, open_probes, close_probes);
}
