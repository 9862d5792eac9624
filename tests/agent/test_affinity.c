// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Jobs that pin themselves keep their pins while other jobs take CPUs and give them back. */

#include "agent/node/cpus.h"
#include "agent/node/parts.h"
#include "agent/scenario.h"
#include "base/host.h"

/* Of one job on four CPUs. A job that wants CPUs of its own gets them from 3 down. */
static struct sim_process *loose, *on_0, *on_3, *on_2_and_3, *on_0_to_2;
static struct sim_command *own;
static unsigned kind;

static struct sim_process *spawn_on(const char *list, struct sim_process *parent)
{
	struct sim_process *process = spawn(ALICE, list, .parent = parent);

	taskset(process, list);
	return process;
}

static void start_pinned_job(void)
{
	boot(.cpus = 4, .v1 = kind & 1, .systemd = kind & 2);
	use_driver(.release = kind & 4 ? "6.12.0" : "6.1.0-50-amd64");
	start_agent("");
	loose = run(ALICE, "name=mpi")->process;
	on_0 = spawn_on("0", loose);
	on_3 = spawn_on("3", run(ALICE, "name=step job=mpi")->process);
	on_2_and_3 = spawn_on("2-3", loose);
	on_0_to_2 = spawn_on("0-2", loose);
}

static void take_cpu_3(void)
{
	own = run(BOB, "name=own cpus=1 cpu_freq=low");
}

static void assert_affinities(const char *expected)
{
	AUTO_FREE char *all =
		xasprintf("%s %s %s %s %s", affinity_of(loose), affinity_of(on_0),
			  affinity_of(on_3), affinity_of(on_2_and_3), affinity_of(on_0_to_2));

	assert_string_equal(all, expected);
}

#define AS_AT_FIRST "0-3 0 3 2-3 0-2"
#define WITHOUT_3 "0-2 0 0-2 2 0-2"

/* On v2 and v1, with and without systemd, and last where the kernel does it all. */
#define for_each_kind for (kind = 0; kind <= 4; kind++)

SCENARIO(pins_outlast_jobs_with_cpus_of_their_own)
{
	for_each_kind
	{
		struct sim_command *second;

		start_pinned_job();
		take_cpu_3();
		assert_affinities(WITHOUT_3);
		second = run(BOB, "name=second cpus=1 cpu_freq=low");
		assert_affinities("0-1 0 0-1 0-1 0-1");
		finish(own, 0);
		assert_affinities("0-1,3 0 3 3 0-1");
		ask(BOB, "suspend job=second");
		assert_affinities(AS_AT_FIRST);
		ask(BOB, "resume job=second");
		finish(second, 0);
		assert_affinities(AS_AT_FIRST);
		assert_int_equal(trace_count(" pin ") == 0, kind == 4);
	}
}

SCENARIO(pins_come_back_after_a_handover_a_crash_a_stop_or_a_restore)
{
	for_each_kind
	{
		for (int how = 0; how < 4; how++) {
			start_pinned_job();
			take_cpu_3();
			if (how == 0)
				stop_agent_for_handover();
			else if (how == 1)
				assert_true(stop_agent());
			else
				kill_agent();
			if (how == 3)
				restore_without_agent();
			assert_affinities(how % 2 ? AS_AT_FIRST : WITHOUT_3);
			start_agent(NULL);
			pass_seconds(2);
			assert_affinities(WITHOUT_3);
			finish(own, 0);
			assert_affinities(AS_AT_FIRST);
		}
	}
}

SCENARIO(child_has_its_parents_pin_and_a_new_pin_replaces_the_old)
{
	for_each_kind
	{
		struct sim_process *freed, *child, *grandchild;

		start_pinned_job();
		freed = spawn_on("0-3", on_3);
		take_cpu_3();
		child = spawn(ALICE, "child", .parent = on_3);
		grandchild = spawn(ALICE, "grandchild", .parent = child);
		taskset(on_0, "1");
		taskset(on_2_and_3, "0-3");
		finish(own, 0);
		assert_affinities("0-3 1 3 0-3 0-2");
		assert_string_equal(affinity_of(child), "3");
		assert_string_equal(affinity_of(grandchild), "3");
		assert_string_equal(affinity_of(freed), "0-3");
	}
}

SCENARIO(pins_survive_a_crash_at_any_point)
{
	for (kind = 0; kind < 2; kind++) {
		for (unsigned nth = 1;; nth++) {
			start_pinned_job();
			crash_before_effect(nth);
			take_cpu_3();
			if (own->cgroup)
				finish(own, 0);
			if (agent_is_running()) {
				assert_true(nth > 20);
				break;
			}
			if (nth % 2) {
				restore_without_agent();
				assert_affinities(AS_AT_FIRST);
			}
			start_agent(NULL);
			pass_seconds(3);
			if (is_alive(own->process))
				finish(own, 0);
			assert_affinities(AS_AT_FIRST);
		}
	}
}

static const struct host_files *uncounted;
static unsigned process_reads, thread_reads; /* of on_3's files in /proc */

static int count_read(const char *path, size_t limit_bytes, char **ret, size_t *ret_size)
{
	AUTO_FREE char *dir = xasprintf("/proc/%d/", on_3->pid);
	const char *name = skip_prefix(path, dir);

	if (name && skip_prefix(name, "task/"))
		thread_reads++;
	else if (name)
		process_reads++;
	return uncounted->read(path, limit_bytes, ret, ret_size);
}

/* For a process's own stat, the kernel adds up all its threads. */
SCENARIO(change_of_a_cpuset_reads_one_file_for_each_pinned_thread)
{
	static struct host_files counting;

	kind = 0;
	start_pinned_job();
	on_3 = spawn_on("3", loose);
	uncounted = host.files;
	counting = *uncounted;
	counting.read = count_read;
	host.files = &counting;
	take_cpu_3();
	finish(own, 0);
	host.files = uncounted;
	assert_affinities(AS_AT_FIRST);
	assert_int_equal(process_reads, 0);
	assert_int_equal(thread_reads, 2);
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
