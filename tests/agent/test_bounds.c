// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the agent keeps is bounded, whatever its clients and helpers do.
 * See docs/reference/safety.md. */

#include <sys/eventfd.h>
#include <sys/resource.h>

#include "agent/node/parts.h"
#include "agent/scenario.h"
#include "protocol.h"

static void run_quick_jobs(int count)
{
	for (int i = 0; i < count; i++)
		finish(run(ALICE, ""), 0);
}

static size_t jobs_kept(void)
{
	return json_array_size(look("jobs all"));
}

SCENARIO(silent_connection_is_closed_but_not_a_jobs)
{
	struct sim_connection *idle, *follower;
	struct sim_command *job;

	boot();
	start_agent("");
	idle = connect_as(ALICE);
	follower = connect_as(ALICE);
	ask_on(follower, "events follow");
	job = run(ALICE, "name=quiet");
	pass_seconds(29);
	assert_true(idle->fd >= 0);
	pass_seconds(2);
	assert_true(idle->fd < 0 && follower->fd >= 0);
	assert_int_equal(trace_count("quiet may start"), 1);
	assert_null(job->record);
}

SCENARIO(user_has_1024_connections_at_most)
{
	struct sim_connection *last = NULL;
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	assert_true(setrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur > 2100);
	boot();
	start_agent("");
	for (int i = 0; i < 1024; i++) {
		last = connect_as(ALICE);
		sim_settle();
	}
	assert_refused(ask(ALICE, "status"), "1024 connections");
	assert_non_null(ask(BOB, "status"));
	hang_up(last);
	assert_non_null(ask(ALICE, "status"));
}

SCENARIO(request_that_is_too_long_ends_its_connection)
{
	struct sim_connection *connection;

	boot();
	start_agent("");
	connection = connect_as(ALICE);
	assert_refused(ask_on(connection, "show job=%0*d", REQUEST_LIMIT_BYTES, 1), "64 KiB");
	assert_true(connection->fd < 0);
}

static char *letters(int count)
{
	return memset(xcalloc(count + 1, 1), 'x', count);
}

static char *number(int count)
{
	return xasprintf("%d", count);
}

static char *from_one_to(int count)
{
	return xasprintf("1-%d", count);
}

static char *dependencies(int count)
{
	char *text = xcalloc(sizeof("afterany") + 2 * (size_t)count, 1);

	for (char *end = stpcpy(text, "afterany"); count > 0; count--)
		end = stpcpy(end, ":1");
	return text;
}

/* 0-1,3-4,6-7 and so on, which written out would be too long. */
static char *ranges(int count)
{
	return xasprintf("0-%d:3,1-%d:3", 3 * count - 1, 3 * count - 1);
}

SCENARIO(each_field_of_a_submission_is_taken_at_its_limit_and_refused_past_it)
{
	static const struct {
		const char *key;
		char *(*make)(int count);
		int limit, far;
		const char *cause;
	} fields[] = {
		{ "name", letters, 256, 60000, "256" },
		{ "directory", letters, PATH_MAX, 60000, "4096" },
		{ "error_output", letters, PATH_MAX, 60000, "4096" },
		{ "array", from_one_to, 100000, 999999999, "the limit is 100000" },
		{ "array", number, 999999999, INT_MAX, "999999999" },
		{ "array", ranges, 4096, 50000, "the limit is 4096" },
		{ "dependency", dependencies, 1024, 8000, "depend on 1024 others" },
	};

	boot();
	start_agent("");
	submit(ALICE, "begin_time=8e9");
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		const int counts[] = { fields[i].limit, fields[i].limit + 1, fields[i].far };

		for (size_t j = 0; j < ARRAY_SIZE(counts); j++) {
			AUTO_FREE char *value = fields[i].make(counts[j]);
			uint64_t id = submit(
				ALICE, sim_text("begin_time=8e9 %s=%s", fields[i].key, value));

			assert_contains(last_refusal(), j ? fields[i].cause : "");
			if (j == 0)
				assert_string_equal(last_refusal(), "");
			assert_int_equal(id == 0, j > 0);
		}
	}
}

SCENARIO(descriptor_that_is_no_pidfd_starts_no_job)
{
	AUTO_JSON json_t *request = sim_parse_request("run");
	AUTO_CLOSE int other = eventfd(0, EFD_CLOEXEC);

	boot();
	start_agent("");
	sim_send(connect_as(ALICE), request, other);
	sim_settle();
	assert_contains(last_refusal(), "needs a pidfd");
	assert_int_equal(jobs_kept(), 0);
	assert_non_null(run(ALICE, "")->cgroup);
}

SCENARIO(finished_jobs_are_forgotten_once_history_has_them)
{
	boot();
	start_agent("");
	run_quick_jobs(250);
	pass_seconds(1);
	run_quick_jobs(1);
	assert_in_range(jobs_kept(), 200, 201);
	assert_file(STATE_DIRECTORY "/jobs/1.json", "absent");
	pass_seconds(1);
	assert_int_equal(json_array_size(history_records()), 251);
	assert_int_equal(sim_pinned_groups(), 0);
}

SCENARIO(finished_jobs_wait_for_a_history_that_cannot_write)
{
	boot();
	faults.history_disk_full = true;
	start_agent("");
	run_quick_jobs(250);
	pass_seconds(1);
	assert_int_equal(jobs_kept(), 250);
	assert_false(json_is_true(json_at(look("status"), "history.working")));
	faults.history_disk_full = false;
	send_signal(helper_process("ballast-history"), SIGKILL);
	pass_seconds(3);
	assert_int_equal(json_array_size(history_records()), 250);
}

SCENARIO(history_that_hangs_holds_up_no_job)
{
	AUTO_JSON json_t *request = sim_parse_request("history");

	boot();
	start_agent("");
	pass_seconds(1);
	faults.history_hangs = true;
	sim_send(connect_as(ALICE), request, -1);
	run_quick_jobs(3);
	pass_seconds(11);
	assert_refused(ask(ALICE, "history"), "does not keep up");
	faults.history_hangs = false;
	pass_seconds(1);
	assert_int_equal(json_array_size(history_records()), 3);
}

SCENARIO(job_keeps_its_last_hundred_steps)
{
	boot();
	start_agent("");
	run(ALICE, "name=script");
	for (int i = 0; i < 110; i++)
		finish(run(ALICE, "job=script"), 0);
	assert_int_equal(json_array_size(json_object_get(look("show job=script"), "steps")),
			 1 + 100);
}

SCENARIO(job_is_limited_and_ended_with_no_thread_to_be_had)
{
	boot();
	start_agent("");
	run(ALICE, "name=bomb mem=200M", .on_sigterm = IGNORES_SIGTERM);
	faults.no_threads = true;
	ask(ROOT, "update job=bomb mem=100M");
	assert_file(JOB_CGROUP(1) "/memory.max", "104857600");
	ask(ROOT, "cancel job=bomb");
	assert_job("bomb", "state", "cancelled");
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
