// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <math.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/address.h"
#include "base/client.h"
#include "base/moment.h"
#include "history/readers.h"
#include "policy/advice.h"
#include "support/testing.h"

static void a_series_keeps_totals_and_peaks_however_long(void **state)
{
	for (uint64_t seed = 1; seed <= 30; seed++) {
		struct random random = { seed };
		struct series series = {}, copy;
		struct sample sample = { .energy_mj = -1,
					 .bytes[LEVEL_SWAP] = -1,
					 .peak_bytes = { 0, -1, -1 } };
		uint8_t encoded[SERIES_ENCODED_LIMIT_BYTES];
		int64_t count = random_between(&random, 200, 20000), highest_kib = 0;
		size_t size;

		for (int64_t i = 0; i < count; i++) {
			sample.at_ms += random_between(&random, 990, 1010);
			sample.cpu_ns += random_between(&random, 0, 4 * NS_PER_SEC);
			sample.bytes[LEVEL_ANON] = random_between(&random, 0, GIB);
			sample.peak_bytes[LEVEL_ANON] =
				MAX(sample.peak_bytes[LEVEL_ANON], 2 * sample.bytes[LEVEL_ANON]);
			series_add(&series, &sample);
		}
		assert_in_range(series.count, SERIES_POINTS_LIMIT / 2, SERIES_POINTS_LIMIT);
		for (size_t i = 0; i < series.count; i++)
			highest_kib =
				MAX(highest_kib, series.points[i][POINT_LEVELS_KIB + LEVEL_ANON]);
		assert_int_equal(highest_kib, sample.peak_bytes[LEVEL_ANON] / KIB);
		assert_int_equal(series.points[series.count - 1][POINT_CPU_US],
				 sample.cpu_ns / 1000);

		size = series_encode(&series, encoded);
		assert_in_range(size, 1, 2 * KIB);
		assert_int_equal(series_decode(encoded, size, &copy), 0);
		assert_int_equal(copy.count, series.count);
		assert_memory_equal(copy.points, series.points,
				    copy.count * sizeof(copy.points[0]));
		for (size_t cut = 0; cut < size; cut += 7)
			assert_int_equal(series_decode(encoded, cut, &copy), -EBADMSG);
	}
}

static void a_series_gives_rates_and_survives_a_clock_step(void **state)
{
	struct series series = {};
	AUTO_JSON json_t *points = NULL;

	series_add(
		&series,
		&(struct sample){ 1000, NS_PER_SEC, -1, { MIB, MIB, -1 }, { -1, -1, -1 }, 0, 0 });
	series_add(&series,
		   &(struct sample){ 3000, 6 * NS_PER_SEC, -1, { MIB }, { -1, -1, -1 }, 0, 0 });
	series_add(&series,
		   &(struct sample){ 500, 7 * NS_PER_SEC, -1, { GIB }, { -1, -1, -1 }, 0, 0 });
	points = series_to_json(&series);
	assert_int_equal(json_array_size(points), 2);
	assert_near(json_get_real(json_array_get(points, 1), "cpu_load"), 3, 1e-6);
	assert_int_equal(json_get_u64(json_array_get(points, 1), "anon_bytes"), GIB);
	assert_true(json_is_null(json_object_get(json_array_get(points, 0), "watts")));
	assert_true(json_is_null(json_object_get(json_array_get(points, 0), "swap_bytes")));
}

/* Two points, as the first release stored them. */
static const uint8_t first_release_series[] = { 1,    0,    2,	  0xd0, 0x0f, 0x80, 0x89, 0x7a,
						1,    0x80, 0x10, 0x80, 0x10, 1,    0xd0, 0x0f,
						0x80, 0x89, 0x7a, 0,	0,    0,    0 };

static void gpus_are_an_addition_to_the_stored_series(void **state)
{
	uint8_t encoded[SERIES_ENCODED_LIMIT_BYTES];
	AUTO_JSON json_t *before = NULL, *after = NULL;
	struct series series, copy;
	size_t size = sizeof(first_release_series);

	assert_int_equal(series_decode(first_release_series, size, &series), 0);
	before = series_to_json(&series);
	assert_near(json_get_real(json_array_get(before, 1), "cpu_load"), 1, 1e-6);
	assert_int_equal(json_get_u64(json_array_get(before, 1), "anon_bytes"), MIB);
	assert_null(json_object_get(json_array_get(before, 1), "gpu_utilization"));
	assert_int_equal(series_encode(&series, encoded), size);

	series_add_gpus(&series, &(struct gpu_sample){ 500, 2000, GIB });
	size = series_encode(&series, encoded);
	assert_memory_equal(encoded, first_release_series, sizeof(first_release_series));
	assert_int_equal(series_decode(encoded, size - 1, &copy), -EBADMSG);
	assert_int_equal(series_decode(encoded, size, &copy), 0);
	after = series_to_json(&copy);
	assert_true(json_is_null(json_object_get(json_array_get(after, 0), "gpu_utilization")));
	assert_near(json_get_real(json_array_get(after, 1), "gpu_utilization"), 0.25, 1e-6);
	assert_int_equal(json_get_u64(json_array_get(after, 1), "gpu_memory_bytes"), GIB);
}

static void a_gap_in_measuring_gpus_is_not_idleness(void **state)
{
	AUTO_JSON json_t *points = NULL;
	struct series series = {};
	int64_t measured_ms = 0;
	size_t gaps = 0;

	for (int64_t second = 1; second <= 5000; second++) {
		measured_ms += second > 1000 && second <= 2000 ? 0 : 1000;
		series_add(&series, &(struct sample){ .at_ms = second * 1000 });
		series_add_gpus(&series,
				&(struct gpu_sample){ measured_ms * 3 / 4, measured_ms, -1 });
	}
	points = series_to_json(&series);
	for (size_t i = 0; i < series.count; i++) {
		double share = json_get_real(json_array_get(points, i), "gpu_utilization");

		gaps += isnan(share);
		assert_true(isnan(share) || share == 0.75);
	}
	assert_in_range(gaps, series.count / 5 - 2, series.count / 5 + 1);
}

static uint64_t advised_mib(uint64_t requested_mib, uint64_t peak_mib, uint64_t swap_mib, bool oom)
{
	const struct memory_use use = { .requested_bytes = requested_mib * MIB,
					.limit_bytes = NO_VALUE,
					.anon_peak_bytes = peak_mib * MIB,
					.swap_peak_bytes = swap_mib * MIB,
					.ran_out = oom };
	struct memory_advice advice = advise_memory(&use);

	return advice.basis == ADVICE_NONE ? 0 : advice.bytes / MIB;
}

static void memory_advice_covers_the_peak(void **state)
{
	assert_int_equal(advised_mib(4096, 1, 0, false), 32);
	assert_int_equal(advised_mib(4096, 200, 0, false), 256);
	assert_int_equal(advised_mib(200, 200, 200, false), 512);
	assert_int_equal(advised_mib(64, 63, 0, true), 128);
	assert_int_equal(advised_mib(4096, 63, 0, true), 0);
	for (uint64_t mib = 32; mib < 2000000; mib += mib / 37 + 1)
		assert_in_range(advised_mib(1, mib, 0, false), mib * 6 / 5, mib * 3 / 2 + 1);
}

static void memory_advice_covers_huge_pages(void **state)
{
	struct memory_use use = { 64 * MIB, NO_VALUE, 3 * MIB, 0, .hugetlb_peak_bytes = 256 * MIB };

	assert_int_equal(advise_memory(&use).bytes, 320 * MIB);
	use.anon_peak_bytes = 63 * MIB;
	use.ran_out = true;
	assert_int_equal(advise_memory(&use).bytes, 384 * MIB);
}

static double advised_cpus(double requested, double throttled, double first, double second)
{
	const struct load_span spans[] = { { 990, first }, { 10, second } };

	return advise_cpus(&(struct cpu_use){ requested, 1000, throttled, spans, 2, false }).cpus;
}

static void cpu_advice_follows_the_work(void **state)
{
	assert_true(advised_cpus(16, 0, 2.05, 16) == 2); /* a burst that does little of it */
	assert_true(advised_cpus(16, 0, 0, 7.5) == 8); /* mostly suspended */
	assert_true(advised_cpus(NAN, 0, 0, 0) == 1);
	assert_true(advised_cpus(0.5, 0, 0.2, 0.2) == 0.5);
	assert_true(advised_cpus(0.5, 480, 0.5, 0.5) == 1);
	assert_true(advised_cpus(2, 900, 2, 2) == 4);
	assert_true(advised_cpus(8, 900, 1, 1) == 1); /* throttled by a power cap */
	assert_true(isnan(advised_cpus(2, 0, NAN, NAN)));
}

static void advice_does_not_cut_what_a_job_was_kept_from_using(void **state)
{
	struct cpu_use cpus = { 8, 1000, 0, &(struct load_span){ 1000, 1.5 }, 1, .starved = true };
	struct memory_use memory = { GIB, GIB, 20 * MIB, 0, .stalled = true };

	assert_true(advise_cpus(&cpus).cpus == 8);
	cpus.requested_cpus = NAN;
	assert_true(advise_cpus(&cpus).cpus == 2);
	assert_int_equal(advise_memory(&memory).bytes, 2 * GIB);
	memory.anon_peak_bytes = GIB;
	memory.swap_peak_bytes = 4 * GIB;
	assert_int_equal(advise_memory(&memory).bytes, 6 * GIB);
}

static void moments_are_read_as_people_type_them(void **state)
{
	static const struct {
		const char *text;
		int64_t seconds; /* -1: refused */
	} cases[] = {
		{ "90m", 1774859400 },
		{ "Today", 1774821600 },
		{ "yesterday", 1774738800 }, /* a day of 23 hours */
		{ "2026-03-01", 1772319600 },
		{ "2026-07-01 12:30", 1782901800 },
		{ "@17", 17 },
		{ "2026-03-01T12:00:05Z", 1772366405 },
		{ "", -1 },
		{ "2026", -1 },
		{ "26-03-01", -1 },
		{ "2026-02-30", -1 },
		{ "2026-03-01 25:00", -1 },
		{ "UNLIMITED", -1 },
	};

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error error;
		double seconds;
		int r = parse_moment(cases[i].text, 1774864800, &seconds, &error);

		assert_int_equal(r < 0 ? -1 : (int64_t)seconds, cases[i].seconds);
	}
}

static void coming_moments_count_from_their_base(void **state)
{
	const time_t now = 1774864800, base = now + 3600; /* 12:00 and 13:00 */
	struct error error;
	time_t moment;

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
	assert_int_equal(parse_coming_moment("+2h", now, base, &moment, &error), 0);
	assert_int_equal(moment - base, 7200);
	assert_int_equal(parse_coming_moment("12:30", now, base, &moment, &error), 0);
	assert_int_equal(moment - now, 86400 + 1800);
	assert_int_equal(parse_coming_moment("2027-02-30T12:00", now, base, &moment, &error),
			 -EINVAL);
	assert_int_equal(parse_coming_moment("2040-01-01 12:00", now, base, &moment, &error),
			 -EINVAL);
	assert_contains(error.text, "over ten years");
}

static void addresses_are_numeric_and_have_a_port(void **state)
{
	static const char *const bad[] = { "9753",   "127.0.0.1", "node1:9753", "::1:9753",
					   "[:9753", ":0",	  ":65536",	"" };
	union address address;
	struct error error;

	assert_int_equal(parse_address("localhost:9753", &address, &error), 0);
	assert_int_equal(address.v4.sin_addr.s_addr, htonl(INADDR_LOOPBACK));
	assert_int_equal(parse_address("[::1]:80", &address, &error), 0);
	assert_true(IN6_IS_ADDR_LOOPBACK(&address.v6.sin6_addr));
	assert_int_equal(address.v6.sin6_port, htons(80));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(parse_address(bad[i], &address, &error), -EINVAL);
}

static void record_jobs(struct recorder *recorder, int first, int count)
{
	for (int id = first; id < first + count; id++) {
		AUTO_FREE char *job =
			xasprintf("{\"id\":%d,\"uid\":%d,\"end_time\":%d,\"reason\":\"%01000d\"}",
				  id, id % 2, id, 0);

		recorder_add_job(recorder, job);
	}
	recorder_write(recorder);
}

/* Returns the client's end. */
static struct client ask(struct readers *readers, int uid, const char *request)
{
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	readers_serve(readers,
		      json_pack("{s:i, s:o}", "uid", uid, "request", json_loads(request, 0, NULL)),
		      ends[1], NULL);
	return (struct client){ .fd = ends[0] };
}

/* Reads to the end. Returns how many jobs there were, all that user's, or the refusal. */
static int count_jobs(struct client client, int uid)
{
	struct error error;
	int count = 0, r;

	do {
		AUTO_JSON json_t *message = NULL;

		r = client_receive(&client, &message, &error);
		if (json_object_get(message, "job")) {
			assert_int_equal(json_get_int(json_object_get(message, "job"), "uid"), uid);
			count++;
		}
		count = r < 0 && r != -ENOTCONN ? r : count;
	} while (r != -ENOTCONN);
	client_close(&client);
	return count;
}

static struct client ask_as_person(struct readers *readers, uid_t uid, const char *request)
{
	struct client client = CLIENT_UNCONNECTED;
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	readers_serve(readers,
		      json_pack("{s:o, s:i, s:I, s:b}", "request", json_loads(request, 0, NULL),
				"uid", uid, "person", (json_int_t)1 << 40, "sees_all", true),
		      ends[1], NULL);
	client.fd = ends[0];
	return client;
}

static void clients_that_do_not_read_hold_up_nobody(void **state)
{
	static const char all[] = "{\"op\":\"history\"}";
	struct recorder recorder = { .path = "history.db", .retention.bytes = GIB };
	struct readers *readers = readers_new(recorder.path);
	struct client idle[16];

	record_jobs(&recorder, 1, 1500);
	for (size_t i = 0; i < ARRAY_SIZE(idle); i++)
		idle[i] = ask(readers, 1, all);
	assert_int_equal(count_jobs(ask(readers, 1, all), 1), -EBUSY);
	record_jobs(&recorder, 2000, 1);
	assert_false(recorder.failing);
	assert_int_equal(count_jobs(ask(readers, 0, all), 0), 751);
	for (size_t i = 0; i < ARRAY_SIZE(idle); i++)
		assert_int_equal(count_jobs(idle[i], 1), 750);

	/* Subordinate uids share their owner's limit. */
	signal(SIGPIPE, SIG_IGN); /* as the helper does */
	for (size_t i = 0; i < ARRAY_SIZE(idle); i++)
		idle[i] = ask_as_person(readers, 100000 + i, all);
	assert_int_equal(count_jobs(ask_as_person(readers, 165535, all), 1), -EBUSY);
	assert_int_equal(count_jobs(ask(readers, 0, all), 0), 751);
	for (size_t i = 0; i < ARRAY_SIZE(idle); i++)
		client_close(&idle[i]);

	/* Nothing in a request widens what its sender sees. */
	assert_int_equal(
		count_jobs(ask(readers, 1,
			       "{\"op\":\"history\",\"uid\":0,\"sees_all\":true,\"only_uid\":0}"),
			   1),
		0);
	assert_int_equal(count_jobs(ask(readers, 1, "{\"op\":\"history\",\"since\":\"x\"}"), 1),
			 -EINVAL);
	readers_free(readers);
	recorder_close(&recorder);
}

/* The first line of the answer to a message as the agent sends it. */
static json_t *first_answer(struct readers *readers, const char *message)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	json_t *answer = NULL;
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	readers_serve(readers, json_loads(message, 0, NULL), ends[1], NULL);
	client.fd = ends[0];
	client_receive(&client, &answer, &(struct error){});
	while (client_read_line(&client, &(char *){ NULL }, &(struct error){}) == 0)
		continue;
	return answer;
}

static void tasks_are_found_and_commands_hidden(void **state)
{
	static const struct {
		const char *message, *request, *path, *expected;
	} cases[] = {
		{ "\"uid\":2", "\"show\",\"job\":\"5_30\"", "result.directory", "/a" },
		{ "\"uid\":2", "\"show\",\"job\":\"5_31\"", "result.directory", "/b" },
		{ "\"uid\":1,\"hides_commands\":true", "\"show\",\"job\":\"7\"", "result.directory",
		  "/a" },
		{ "\"uid\":2,\"hides_commands\":true", "\"show\",\"job\":\"7\"", "result.directory",
		  NULL },
		{ "\"uid\":1,\"hides_commands\":true", "\"history\"", "job.directory", "/a" },
		{ "\"uid\":2,\"hides_commands\":true", "\"history\"", "job.directory", NULL },
		{ "\"uid\":2,\"outline\":{\"name\":\"x\"}", "\"show\",\"job\":\"7\"", "result.name",
		  "task" },
		{ "\"uid\":2,\"outline\":{\"name\":\"x\"}", "\"show\",\"job\":\"6\"", "result.name",
		  "x" },
	};
	struct recorder recorder = { .path = "history.db", .retention.bytes = GIB };
	struct readers *readers = readers_new(recorder.path);

	recorder_add_job(&recorder,
			 "{\"id\":7,\"uid\":1,\"end_time\":1,\"name\":\"task\","
			 "\"array_job_id\":5,\"array_task_id\":30,\"directory\":\"/a\"}");
	recorder_add_job(
		&recorder,
		"{\"id\":9,\"uid\":1,\"end_time\":2,\"name\":\"5_31\",\"directory\":\"/b\"}");
	recorder_write(&recorder);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *message =
			xasprintf("{%s,\"sees_all\":true,\"request\":{\"op\":%s}}",
				  cases[i].message, cases[i].request);
		AUTO_JSON json_t *answer = first_answer(readers, message);
		const json_t *value = json_at(answer, cases[i].path);

		if (cases[i].expected)
			assert_string_equal(json_string_value(value) ?: "", cases[i].expected);
		else
			assert_true(json_is_null(value));
	}
	readers_free(readers);
	recorder_close(&recorder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_series_keeps_totals_and_peaks_however_long),
		cmocka_unit_test(a_series_gives_rates_and_survives_a_clock_step),
		cmocka_unit_test(gpus_are_an_addition_to_the_stored_series),
		cmocka_unit_test(a_gap_in_measuring_gpus_is_not_idleness),
		cmocka_unit_test(memory_advice_covers_the_peak),
		cmocka_unit_test(memory_advice_covers_huge_pages),
		cmocka_unit_test(cpu_advice_follows_the_work),
		cmocka_unit_test(advice_does_not_cut_what_a_job_was_kept_from_using),
		cmocka_unit_test(moments_are_read_as_people_type_them),
		cmocka_unit_test(coming_moments_count_from_their_base),
		cmocka_unit_test(addresses_are_numeric_and_have_a_port),
		scratch_test(clients_that_do_not_read_hold_up_nobody),
		scratch_test(tasks_are_found_and_commands_hidden),
	};

	return cmocka_run_group_tests_name("history", tests, NULL, NULL);
}
