// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One person cannot keep others from the agent, however many uids they have.
 * See docs/reference/safety.md. */

#include <fcntl.h>
#include <sys/eventfd.h>

#include "agent/node/parts.h"
#include "agent/scenario.h"
#include "base/client.h"
#include "base/process.h"
#include "base/spawn_gate.h"

/* alice's lie in two ranges. */
#define SUBUIDS "alice:100000:500\nbob:165536:65536\n# comment\n\nalice:100500:65036\n"
#define ALICES(n) (100000 + (n))
#define BOBS(n) (165536 + (n))
#define FREEIPAS(n) (0x80000000U + (n))

static void start_with_subuids(const char *subuids)
{
	raise_descriptor_limit(8192);
	boot();
	write_file("/etc/subuid", subuids);
	start_agent("");
	pass_seconds(1);
}

static struct sim_connection *send_as(uid_t uid, const char *words, int fd)
{
	AUTO_JSON json_t *request = sim_parse_request(words);
	struct sim_connection *connection = connect_as(uid);

	sim_send(connection, request, fd);
	return connection;
}

static size_t count_descriptors(void)
{
	AUTO_CLOSEDIR DIR *directory = opendir("/proc/self/fd");
	size_t count = 0;

	while (readdir(directory))
		count++;
	return count;
}

static int follow_as_many(uid_t first, uid_t step)
{
	int count = 0;

	while (count < 70 && ask_on(connect_as(first + count * step), "events follow"))
		count++;
	return count;
}

SCENARIO(subordinate_uids_count_as_one_more_user)
{
	start_with_subuids(SUBUIDS);
	assert_int_equal(follow_as_many(ALICES(0), 1000), 64);
	assert_contains(last_refusal(), "follow the events on 64 connections");
	assert_int_equal(follow_as_many(ALICE, 0), 64);
	assert_int_equal(follow_as_many(BOBS(0), 1), 64);
	assert_int_equal(follow_as_many(FREEIPAS(0), 1), 64);
	assert_int_equal(follow_as_many(FREEIPAS(65536), 1), 64);
	assert_int_equal(follow_as_many(ROOT, 0), 70);
}

SCENARIO(uids_of_accounts_and_of_container_managers_count_apart)
{
	start_with_subuids("root:100000:65536\nlxd:1000000:1000000000\ncarol:2000:65536\n");
	assert_int_equal(follow_as_many(100000, 1), 70);
	assert_int_equal(follow_as_many(1000000, 1), 70);
	assert_int_equal(follow_as_many(3000, 1), 64);
	assert_int_not_equal(submit(ALICE, ""), 0);
	assert_int_equal(follow_as_many(ALICE, 0), 64);
}

SCENARIO(new_range_counts_without_a_reload)
{
	start_with_subuids("");
	assert_int_equal(follow_as_many(ALICES(0), 1), 70);
	write_file("/etc/subuid", SUBUIDS);
	pass_seconds(1);
	assert_int_equal(follow_as_many(ALICES(100), 1), 64);
}

SCENARIO(subordinate_uids_share_1024_connections)
{
	start_with_subuids(SUBUIDS);
	for (int i = 0; i < 1024; i++) {
		connect_as(ALICES(i));
		sim_agent_turn();
	}
	assert_refused(ask(ALICES(5000), "status"), "1024 connections");
	assert_non_null(ask(BOBS(0), "status"));
}

SCENARIO(subordinate_uids_share_1024_jobs_and_submit_none)
{
	start_with_subuids("");
	for (int i = 0; i < 1024; i++)
		assert_int_not_equal(submit(ALICES(i % 4), "begin_time=8e9"), 0);
	/* Only now, since they could not have submitted, and that many runs would take seconds. */
	write_file("/etc/subuid", SUBUIDS);
	pass_seconds(1);
	assert_contains(run(ALICES(9), "")->refusal, "1024 jobs and steps");
	assert_null(run(BOBS(0), "")->refusal);
	assert_int_equal(submit(BOBS(0), ""), 0);
	assert_contains(last_refusal(), "subordinate uid");
}

SCENARIO(subordinate_uids_do_not_grow_the_totals_for_ever)
{
	start_with_subuids(SUBUIDS);
	for (int i = 0; i < 260; i++)
		finish(run(ALICES(i), ""), 0);
	finish(run(BOB, ""), 0);
	assert_int_equal(json_array_size(json_object_get(look("totals"), "users")), 256 + 1);
	assert_int_equal(json_integer_value(json_at(
				 json_array_get(json_object_get(look("totals"), "sources"), 0),
				 "finished.completed")),
			 261);
}

SCENARIO(descriptors_that_stall_stop_only_their_sender)
{
	AUTO_CLOSE int other = eventfd(0, EFD_CLOEXEC);
	size_t before;

	start_with_subuids(SUBUIDS);
	run(BOB, "");
	ask(ALICES(0), "status");
	before = count_descriptors();
	faults.thread_delay_ns = 10 * NS_PER_SEC;
	for (int i = 0; i < 600; i++) {
		struct sim_connection *connection = send_as(ALICES(i), "status", other);

		sim_settle();
		assert_true(connection->fd < 0);
	}
	assert_int_equal(most_threads(), 1);
	assert_in_range(count_descriptors(), before, before + 3);
	faults.thread_delay_ns = 0;
	assert_contains(run(ALICES(0), "")->refusal, "passed earlier");
	assert_non_null(ask(ALICES(0), "status"));
	pass_seconds(10);
	assert_int_equal(count_descriptors(), before);
	assert_non_null(run(ALICES(0), "")->cgroup);
}

SCENARIO(others_start_jobs_while_descriptors_stall)
{
	AUTO_CLOSE int other = eventfd(0, EFD_CLOEXEC);

	start_with_subuids(SUBUIDS);
	faults.thread_delay_ns = 10 * NS_PER_SEC;
	for (int i = 0; i < 300; i++) {
		send_as(ALICES(i), "status", other);
		sim_settle();
	}
	faults.thread_delay_ns = 0;
	assert_non_null(run(BOB, "")->cgroup);
	assert_non_null(run(BOBS(0), "")->cgroup);
	assert_non_null(run(ALICE, "")->cgroup);
}

/* The pipe's other end tells whether anything still holds the one that was passed. */
SCENARIO(descriptor_is_never_closed_on_the_event_loop)
{
	int ends[2];
	char byte;

	start_with_subuids("");
	assert_int_equal(pipe2(ends, O_NONBLOCK | O_CLOEXEC), 0);
	faults.no_threads = true;
	send_as(ALICE, "status", ends[1]);
	close(ends[1]);
	pass_seconds(3);
	assert_int_equal(read(ends[0], &byte, 1), -1);
	faults.no_threads = false;
	pass_seconds(2);
	assert_int_equal(read(ends[0], &byte, 1), 0);
	close(ends[0]);
}

/* The agent's ends of its connections, as a process that it is starting would have them. */
static void copy_sockets(int *copies, size_t *count)
{
	for (int fd = 3; fd < 200; fd++) {
		struct ucred peer;

		if (sim_sockets.peer(fd, &peer) == 0 && peer.uid == ALICE)
			copies[(*count)++] = fcntl(fd, F_DUPFD_CLOEXEC, 200);
	}
}

SCENARIO(copy_of_a_connection_is_not_left_holding_its_descriptors)
{
	AUTO_JSON json_t *request = sim_parse_request("status");
	struct sim_connection *connections[2];
	int ends[2], copies[200];
	size_t count = 0;

	start_with_subuids("");
	assert_int_equal(pipe2(ends, O_NONBLOCK | O_CLOEXEC), 0);
	for (size_t i = 0; i < ARRAY_SIZE(connections); i++)
		connections[i] = connect_as(ALICE);
	sim_settle();
	copy_sockets(copies, &count);
	assert_int_equal(count, ARRAY_SIZE(connections));
	for (size_t i = 0; i < ARRAY_SIZE(connections); i++)
		sim_send(connections[i], request, ends[1]);
	close(ends[1]);
	sim_settle();
	assert_int_equal(read(ends[0], &(char){ 0 }, 1), 0);
	close(ends[0]);
	while (count)
		close(copies[--count]);
}

SCENARIO(no_descriptor_is_taken_while_a_process_is_being_started)
{
	AUTO_CLOSE int other = eventfd(0, EFD_CLOEXEC);
	struct sim_connection *connection;

	start_with_subuids("");
	assert_int_equal(spawn_gate_enter(), 0);
	connection = send_as(ALICE, "status", other);
	for (int turn = 0; turn < 100; turn++)
		sim_agent_turn();
	assert_int_equal(recv(connection->fd, &(char){ 0 }, 1, MSG_PEEK), -1);
	spawn_gate_leave();
	sim_settle();
	assert_contains(last_refusal(), "no other descriptor");
	assert_int_equal(spawn_gate_enter(), 0);
	spawn_gate_leave();
}

static int replies;

static void count_reply(struct sim_connection *connection, json_t *message)
{
	replies++;
}

SCENARIO(many_connections_get_no_more_turns_than_one)
{
	AUTO_JSON json_t *request = sim_parse_request("cpus");
	struct sim_connection *crowd[300], *bobs;
	int place_of_bobs = 0;
	char byte;

	start_with_subuids("");
	ask(ALICE, "status");
	ask(BOB, "status");
	bobs = connect_as(BOB);
	for (size_t i = 0; i < ARRAY_SIZE(crowd); i++) {
		crowd[i] = connect_as(ALICE);
		crowd[i]->heard = count_reply;
	}
	sim_settle();
	for (size_t i = 0; i < ARRAY_SIZE(crowd); i++)
		sim_send(crowd[i], request, -1);
	sim_agent_turn(); /* so that all of those came first */
	sim_send(bobs, request, -1);
	while (recv(bobs->fd, &byte, 1, MSG_PEEK) < 0)
		assert_true(sim_agent_turn());
	for (size_t i = 0; i < ARRAY_SIZE(crowd); i++)
		place_of_bobs += recv(crowd[i]->fd, &byte, 1, MSG_PEEK) > 0;
	assert_in_range(place_of_bobs, 0, 1);
	sim_settle();
	assert_int_equal(replies, ARRAY_SIZE(crowd));
}

SCENARIO(one_person_cannot_fill_the_queue_for_history)
{
	struct sim_connection *bobs;

	start_with_subuids(SUBUIDS);
	faults.history_hangs = true;
	for (int i = 0; i < 300; i++) {
		send_as(ALICES(i), "history", -1);
		sim_settle();
	}
	assert_refused(ask(ALICES(0), "usage"), "32 requests waiting");
	bobs = send_as(BOB, "history", -1);
	sim_settle();
	assert_true(bobs->fd >= 0);
	faults.history_hangs = false;
	assert_non_null(json_at(ask(BOB, "history"), "handed_to_history"));
	assert_true(json_get_u64(json_at(ask(ALICES(0), "history"), "handed_to_history"),
				 "person") > UINT32_MAX);
}

/* Past the simulated client, whose trace would hold every byte. */
static bool send_parts(struct sim_connection *connection, size_t bytes)
{
	AUTO_FREE char *line =
		xasprintf("{\"op\":\"submit_part\",\"payload\":\"%0*d\"}\n", 32 * (int)KIB, 0);

	for (size_t sent = 0; sent < bytes && connection->fd >= 0; sent += 32 * KIB) {
		send(connection->fd, line, strlen(line), MSG_NOSIGNAL);
		sim_settle();
	}
	return connection->fd >= 0 && !*last_refusal();
}

/* Each is 64,000 bytes of a request that never ends. */
static void hoard(uid_t uid, struct sim_connection **held, size_t count)
{
	static const char unfinished[64000] = "{";

	for (size_t i = 0; i < count; i++) {
		held[i] = connect_as(uid);
		send(held[i]->fd, unfinished, sizeof(unfinished), MSG_NOSIGNAL);
	}
	sim_settle();
}

SCENARIO(whoever_holds_most_memory_gives_way)
{
	static struct sim_connection *held[2048];
	int open = 0;

	start_with_subuids(SUBUIDS);
	hoard(ALICE, held, 1024);
	hoard(ALICES(0), held + 1024, 1024);
	assert_true(send_parts(connect_as(BOB), 4 * MIB));
	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		open += held[i]->fd >= 0;
	/* 128 MiB, less bob's. */
	assert_in_range(open, 2029, 2031);
}

SCENARIO(one_users_unwritten_submissions_leave_room_for_others)
{
	AUTO_JSON json_t *request = sim_parse_request("submit directory=/home payload=x");
	struct sim_process *client;

	start_with_subuids("");
	client = spawn(ALICE, "submit");
	ask(ALICE, "status");
	faults.thread_delay_ns = 20 * NS_PER_SEC;
	for (int i = 0; i < 3; i++) {
		struct sim_connection *connection = sim_connect(client, ALICE);

		send_parts(connection, 11 * MIB);
		connection->heard = count_reply;
		replies = 0;
		sim_send(connection, request, -1);
		sim_settle();
		assert_int_equal(replies, i == 2);
	}
	faults.thread_delay_ns = 0;
	assert_int_not_equal(submit(BOB, ""), 0);
}

static unsigned lookups;

static char *count_lookup(uid_t uid)
{
	lookups++;
	return sim_accounts.user_name(uid);
}

SCENARIO(subordinate_uids_do_not_flood_the_name_service)
{
	struct host_accounts counting = sim_accounts;

	start_with_subuids(SUBUIDS);
	counting.user_name = count_lookup;
	host.accounts = &counting;
	faults.thread_delay_ns = 10 * NS_PER_SEC;
	for (int i = 0; i < 200; i++) {
		send_as(ALICES(i), "cpus", -1);
		sim_settle();
	}
	pass_seconds(10);
	host.accounts = &sim_accounts;
	assert_int_equal(lookups, 32);
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
