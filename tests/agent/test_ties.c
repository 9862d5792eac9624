// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Jobs that wait for each other through a pipe or a file lock. See docs/reference/preemption.md. */

#include "agent/node/parts.h"
#include "agent/scenario.h"

/* 0: not a pipe. */
static void plumb(const struct sim_process *process, int input, int output)
{
	const int pipes[] = { input, output };

	for (int fd = 0; fd < 2; fd++)
		sim_put(sim_text("/proc/%d/fd/%d", process->pid, fd),
			pipes[fd] ? sim_text("pipe:[%d]", pipes[fd]) : "/dev/pts/0");
}

static size_t count_blocked(const char *job)
{
	const json_t *event;
	size_t i, count = 0;

	json_array_foreach(json_object_get(look("show job=%s", job), "events"), i, event)
		count += streq(json_get_text(event, "type"), "blocked");
	return count;
}

SCENARIO(stage_that_waits_for_another_is_told_once_whichever_writes)
{
	for (int first_writes = 0; first_writes < 2; first_writes++) {
		struct sim_command *first, *second;

		boot();
		start_agent("");
		first = run(ALICE, "name=first cpus=2");
		second = run(ALICE, "name=second cpus=1");
		plumb(first_writes ? first->process : second->process, 0, 71);
		plumb(first_writes ? second->process : first->process, 71, 0);
		pass_seconds(4);
		assert_contains(
			second->notice,
			"shares a pipeline with job 1 (first) of alice, which holds 2 CPUs");
		pass_seconds(100);
		assert_int_equal(count_blocked("second"), 1);
	}
}

SCENARIO(pipeline_is_followed_through_stages_that_are_no_jobs)
{
	struct sim_process *shell, *sort, *uniq;
	struct sim_command *last;

	boot();
	start_agent("");
	shell = spawn(ALICE, "sh");
	plumb(run(ALICE, "name=first cpus=2", .parent = shell)->process, 0, 71);
	plumb(sort = spawn(ALICE, "sort", .parent = shell), 71, 72);
	plumb(uniq = spawn(ALICE, "uniq", .parent = shell), 72, 73);
	last = run(ALICE, "name=last cpus=1", .parent = shell);
	plumb(last->process, 73, 0);
	sim_put(sim_text("/proc/%d/task/%d/children", shell->pid, shell->pid),
		sim_text("%d %d ", sort->pid, uniq->pid));
	pass_seconds(4);
	assert_contains(last->notice, "shares a pipeline with job 1 (first)");
}

SCENARIO(victim_in_its_claimants_pipeline_is_told)
{
	struct sim_command *low;

	boot();
	start_agent("PrivateData=yes\n" EAGER_QUEUE);
	low = run(ALICE, "name=low cpus=2");
	plumb(low->process, 0, 71);
	plumb(run(ROOT, "name=urgent cpus=1 priority=1")->process, 71, 0);
	pass_seconds(4);
	assert_contains(low->notice, "shares a pipeline with job 2, which holds what it needs");
}

SCENARIO(pipes_that_hold_nobody_up_are_not_mentioned)
{
	boot();
	start_agent("");
	plumb(run(ALICE, "name=logs-too cpus=2")->process, 70, 71);
	plumb(run(ALICE, "name=holds-nothing")->process, 0, 72);
	plumb(run(ALICE, "name=logs cpus=1")->process, 70, 71);
	plumb(run(ALICE, "name=reads cpus=1")->process, 72, 0);
	pass_seconds(30);
	assert_int_equal(count_blocked("logs") + count_blocked("reads"), 0);
}

/* Each lock is a line of /proc/locks, with a bar in place of its pid. */
static bool is_told_of_lock(const char *held, const char *wanted, bool taker_has_exited)
{
	struct sim_command *low, *urgent;
	const char *kind = sim_text("%.*s", (int)strcspn(held, "|"), held), *line;

	low = run(ALICE, "name=low cpus=2");
	urgent = run(BOB, "name=urgent cpus=1 priority=1");
	pass_seconds(60);
	line = sim_text("1: %s %d %s\n", kind, taker_has_exited ? 4242 : low->process->pid,
			strchr(held, '|') + 1);
	if (taker_has_exited)
		sim_put(sim_text("/proc/%d/fdinfo/9", low->process->pid),
			sim_text("pos:\t0\nlock:\t%s", line));
	sim_put("/proc/locks",
		sim_text("%s1: -> %.*s %d %s\n", line, (int)strcspn(wanted, "|"), wanted,
			 urgent->process->pid, strchr(wanted, '|') + 1));
	pass_seconds(17);
	if (count_blocked("urgent") == 0)
		return false;
	assert_contains(urgent->notice,
			"file lock that job 1 (low) of alice holds; that job is sus");
	assert_contains(low->notice, "holds a file lock on which job 2 (urgent) of bob is blocked");
	pass_seconds(60);
	assert_int_equal(count_blocked("urgent"), 1);
	return true;
}

SCENARIO(job_blocked_on_its_victims_lock_is_told_and_no_other)
{
	static const struct {
		const char *held, *wanted;
		bool taker_has_exited, told;
	} cases[] = {
		{ "FLOCK ADVISORY WRITE|0:1a:5 0 EOF", "FLOCK ADVISORY READ|0:1a:5 0 EOF", false,
		  true },
		{ "FLOCK ADVISORY READ|0:1a:5 0 EOF", "FLOCK ADVISORY WRITE|0:1a:5 0 EOF", true,
		  true },
		{ "OFDLCK ADVISORY WRITE|0:1a:5 5 9", "POSIX ADVISORY WRITE|0:1a:5 9 EOF", true,
		  true },
		{ "POSIX ADVISORY WRITE|0:1a:5 5 9", "POSIX ADVISORY WRITE|0:1a:5 10 EOF", false,
		  false },
		{ "POSIX ADVISORY READ|0:1a:5 0 EOF", "POSIX ADVISORY READ|0:1a:5 0 EOF", false,
		  false },
		{ "FLOCK ADVISORY WRITE|0:1a:5 0 EOF", "POSIX ADVISORY WRITE|0:1a:5 0 EOF", true,
		  false },
		{ "FLOCK ADVISORY WRITE|0:1a:5 0 EOF", "FLOCK ADVISORY WRITE|0:1a:6 0 EOF", true,
		  false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		boot();
		start_agent(EAGER_QUEUE);
		assert_int_equal(
			is_told_of_lock(cases[i].held, cases[i].wanted, cases[i].taker_has_exited),
			cases[i].told);
	}
}

static size_t lock_reads;

static int read_and_count(const char *path, size_t limit_bytes, char **ret, size_t *ret_size)
{
	lock_reads += streq(path, "/proc/locks");
	return sim_files.read(path, limit_bytes, ret, ret_size);
}

SCENARIO(search_is_rare_and_only_made_while_a_job_cannot_run)
{
	static struct host_files counting;

	boot();
	counting = sim_files;
	counting.read = read_and_count;
	host.files = &counting;
	start_agent("");
	run(ALICE, "name=first cpus=1");
	run(ALICE, "name=second cpus=1");
	pass_seconds(60);
	assert_int_equal(lock_reads, 0);
	ask(ALICE, "suspend job=second");
	pass_seconds(300);
	assert_in_range(lock_reads, 15, 25);
	ask(ALICE, "resume job=second");
	lock_reads = 0;
	pass_seconds(60);
	assert_int_equal(lock_reads, 0);
	host.files = &sim_files;
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
