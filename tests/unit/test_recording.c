// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast-recording's parts, on real files and a made-up clock. */

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/file.h"
#include "recording/lines.h"
#include "recording/playback.h"
#include "recording/writer.h"
#include "support/testing.h"

#define ALICE 2001
#define BOB 2002
#define DAY 86400
#define T0 1000000 /* the time of the first frame's start */

static uint64_t monotonic_seconds;
static int64_t real_seconds;

static uint64_t made_up_clock(clockid_t clock)
{
	return (clock == CLOCK_REALTIME ? (uint64_t)real_seconds : monotonic_seconds) * NS_PER_SEC;
}

static void pass(uint64_t seconds)
{
	monotonic_seconds += seconds;
	real_seconds += (int64_t)seconds;
}

static int set_up(void **state)
{
	monotonic_seconds = 100;
	real_seconds = T0;
	return scratch_setup(state);
}

#define AUTO_WRITER CLEANUP(writer_close)

static struct writer start(uint64_t keep_seconds, uint64_t max_bytes, bool is_private)
{
	struct writer writer;

	writer_open(&writer, archive_open("rec", keep_seconds, max_bytes), is_private);
	return writer;
}

static struct path_list files(void)
{
	struct path_list list = {};

	list_matching("rec", "*.rec", &list);
	return list;
}

/* The file's time follows the made-up clock. */
static void add_frame(struct writer *writer, int number, int seconds)
{
	AUTO_FREE char *text = xasprintf(
		"{\"n\":%d,\"start_time\":%" PRId64 ",\"end_time\":%" PRId64
		",\"status\":{\"gpus\":[{\"job\":7,\"user\":\"bob\",\"uid\":2002,\"watts\":9}]}}",
		number, real_seconds, real_seconds + seconds);

	pass(seconds);
	writer_finish_frame(writer, text);
	futimens(writer->archive.fd,
		 (struct timespec[]){ { real_seconds, 0 }, { real_seconds, 0 } });
}

static void add_frames(struct writer *writer, int first, int last)
{
	for (int number = first; number <= last; number++)
		add_frame(writer, number, 60);
}

static void add_event(struct writer *writer, const char *type, int uid)
{
	AUTO_FREE char *owner = uid < 0 ? xstrdup("null") : xasprintf("%d", uid);
	AUTO_FREE char *text = xasprintf("{\"time\":%" PRId64 ",\"type\":\"%s\",\"uid\":%s}",
					 real_seconds + 1, type, owner);

	writer_add_event(writer, text);
}

static void add_noise(struct writer *writer, size_t bytes)
{
	static struct random random = { 1 };
	AUTO_FREE char *text = xcalloc(bytes + 1, 1);

	for (size_t i = 0; i < bytes; i++)
		text[i] = (char)random_between(&random, 'a', 'z');
	text[0] = text[bytes - 1] = '"';
	writer_add_job(writer, text);
}

static json_t *answer; /* the last line */
static char *types; /* of the events in it or before it */

static json_t *ask_as(uint64_t uid, bool sees_all, json_t *request)
{
	AUTO_FCLOSE FILE *output = fdopen(memfd_create("answer", 0), "r");
	AUTO_FREE char *line = NULL;
	json_t *event;
	size_t size = 0, i;

	playback_answer(&(struct playback){ "rec", request, uid, sees_all, .fd = fileno(output) });
	json_decref(request);
	rewind(output);
	REPLACE_PTR(types, xstrdup(""));
	while (getline(&line, &size, output) > 0) {
		json_decref(answer);
		answer = json_loads(line, 0, NULL);
		event = json_at(answer, "event.type");
		if (event)
			REPLACE_PTR(types, xasprintf("%s%s ", types, json_string_value(event)));
	}
	json_array_foreach(json_at(answer, "result.events"), i, event)
		REPLACE_PTR(types, xasprintf("%s%s ", types, json_get_text(event, "type")));
	return json_object_get(answer, "result");
}

static json_t *request_at(double seconds, int direction)
{
	return json_pack("{s:s, s:f, s:i}", "op", "recorded_frame", "at", T0 + seconds, "steps",
			 direction);
}

static json_t *request_events(void)
{
	return json_pack("{s:s}", "op", "recorded_events");
}

static int64_t frame_at(double seconds, int direction)
{
	return json_get_int(ask_as(0, true, request_at(seconds, direction)), "n");
}

static int64_t frame_from(const char *place, int steps)
{
	return json_get_int(ask_as(0, true,
				   json_pack("{s:s, s:s, s:i}", "op", "recorded_frame", "place",
					     place, "steps", steps)),
			    "n");
}

static int64_t step(int steps)
{
	return frame_from(json_string_value(json_at(answer, "result.place")), steps);
}

/* The frames' numbers, by stepping from the first to the last. */
static void assert_frames(const char *expected)
{
	AUTO_FREE char *found = xstrdup("");

	for (int64_t last = 0, n = frame_from("first", 0); n != last; last = n, n = step(1))
		REPLACE_PTR(found, xasprintf("%s%s%" PRId64, found, last ? " " : "", n));
	assert_string_equal(found, expected);
}

static void time_finds_the_frame_that_covers_it_or_the_edge_of_a_gap(void **state)
{
	for (int run = 0; run < 2; run++) {
		AUTO_WRITER struct writer writer = start(0, GIB, false);

		add_frames(&writer, 1 + 3 * run, 3 + 3 * run);
		pass(820);
	}
	assert_int_equal(frame_at(60, -1), 1);
	assert_int_equal(frame_at(60.5, -1), 2);
	assert_int_equal(frame_at(-500, -1), 1);
	assert_true(json_is_null(json_at(answer, "result.previous_end_time")));
	assert_int_equal(frame_at(900, -1), 3);
	assert_near(json_number_value(json_at(answer, "result.next_start_time")), T0 + 1000, 0);
	assert_int_equal(frame_at(200, 1), 4);
	assert_near(json_number_value(json_at(answer, "result.previous_end_time")), T0 + 180, 0);
	assert_int_equal(step(-2), 2);
	assert_int_equal(step(-100), 1);
	assert_int_equal(frame_at(1500, 1), 6);
	assert_int_equal(frame_at(1e9, 1), 6);
	assert_int_equal(frame_from("last", 0), 6);
	assert_frames("1 2 3 4 5 6");
}

static void clock_that_is_set_back_loses_no_frame(void **state)
{
	AUTO_WRITER struct writer writer = start(0, GIB, false);

	add_frames(&writer, 1, 4);
	real_seconds -= 180;
	add_frames(&writer, 5, 6);
	assert_int_equal(frame_at(30, -1), 1);
	assert_int_equal(frame_at(90, -1), 5);
	assert_int_equal(frame_at(200, -1), 4);
	assert_frames("1 2 3 4 5 6");
}

static void put_bytes(const char *path, const char *first, size_t size, const char *rest,
		      size_t rest_size)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_TRUNC);

	assert_int_equal(write_all(fd, first, size) ?: write_all(fd, rest, rest_size), 0);
}

static void damage_at_any_byte_costs_only_its_frame(void **state)
{
	AUTO_WRITER struct writer writer = start(0, GIB, false);
	AUTO_PATH_LIST struct path_list list = {};
	AUTO_FREE char *sound = NULL;
	size_t from, to, size;

	add_frames(&writer, 1, 1);
	from = writer.archive.file_bytes;
	add_frames(&writer, 2, 2);
	to = writer.archive.file_bytes;
	add_frames(&writer, 3, 4);
	list = files();
	assert_int_equal(file_read(list.paths[0], MIB, &sound, &size), 0);
	for (size_t at = from; at < to; at++) {
		sound[at] ^= 0x10;
		put_bytes(list.paths[0], sound, size, "", 0);
		sound[at] ^= 0x10;
		assert_frames("1 3 4");
		assert_int_equal(frame_at(90, -1), 1);
		assert_near(json_number_value(json_at(answer, "result.next_start_time")), T0 + 120,
			    0);

		put_bytes(list.paths[0], sound, at, sound + to, size - to);
		assert_frames("1 3 4");

		/* As a power cut leaves it: short, or at its full length with zeros. */
		put_bytes(list.paths[0], sound, at, "", 0);
		assert_frames("1");
		assert_int_equal(truncate(list.paths[0], (off_t)size * 100), 0);
		assert_frames("1");
	}
}

static void newer_version_is_named(void **state)
{
	/* An empty block of version 2. */
	static const char newer[BLOCK_HEADER_BYTES + BLOCK_TRAILER_BYTES] = {
		'\x89', 'B',	'L',	'R',	2,	1,	[36] = '\x49',
		'\x8a', '\x0c', '\xe0', '\x49', '\x8a', '\x0c', '\xe0'
	};

	put_file("rec/1.rec", "not a recording\n");
	assert_null(ask_as(0, true, request_at(0, -1)));
	assert_contains(json_get_text(answer, "error"), "has no frame");
	put_bytes("rec/1.rec", newer, sizeof(newer), "", 0);
	assert_null(ask_as(0, true, request_at(0, -1)));
	assert_contains(json_get_text(answer, "error"), "newer ballast");
}

static void frame_has_its_own_events_and_the_last_those_after_it(void **state)
{
	struct writer writer = start(0, GIB, false);
	AUTO_JSON json_t *last = NULL;
	json_t *request = request_events();

	real_seconds -= DAY;
	add_event(&writer, "old", -1);
	real_seconds += DAY;
	add_event(&writer, "one", -1);
	add_frames(&writer, 1, 2);
	add_event(&writer, "three", ALICE);
	add_frames(&writer, 3, 3);
	add_event(&writer, "after", -1);
	writer_close(&writer);
	frame_at(30, -1);
	assert_string_equal(types, "one ");
	step(1);
	assert_string_equal(types, "");
	step(1);
	assert_string_equal(types, "three after ");
	ask_as(0, true, request_events());
	assert_string_equal(types, "old one three after ");
	json_put_int(request, "since", T0 + 1);
	json_put_int(request, "until", T0 + 181);
	ask_as(0, true, request);
	assert_string_equal(types, "one three ");
	last = playback_last_event("rec");
	assert_string_equal(json_get_text(last, "type"), "after");
}

static void survey(struct writer *writer, const struct survey_row *rows, size_t count)
{
	AUTO_CLOSE int fd = memfd_create("survey", 0);

	assert_int_equal(write_all(fd, rows, count * sizeof(*rows)), 0);
	lseek(fd, 0, SEEK_SET);
	writer_take_survey(writer, fd, false);
}

static void record_two_users(bool is_private, int number)
{
	AUTO_WRITER struct writer writer = start(0, GIB, is_private);
	const struct survey_row rows[] = { { 10, ALICE, .comm = "hers" },
					   { 11, BOB, .comm = "secret" } };

	survey(&writer, rows, 2);
	pass(1);
	survey(&writer, rows, 2);
	add_event(&writer, "node", -1);
	add_event(&writer, "hers", ALICE);
	add_event(&writer, "secret", BOB);
	writer_add_job(&writer, "{\"id\":6,\"uid\":2001,\"name\":\"hers\"}");
	writer_add_job(&writer, "{\"id\":7,\"uid\":2002,\"name\":\"secret\"}");
	add_frame(&writer, number, 59);
}

static bool frame_shows_bob(uint64_t uid, bool sees_all, double seconds)
{
	const json_t *frame = ask_as(uid, sees_all, request_at(seconds, -1));
	AUTO_FREE char *text = json_line(frame);
	bool shows = strstr(text, "secret") || strstr(text, "bob") || strstr(text, "2002") ||
		strstr(text, "\"job\":7");

	assert_int_equal(json_array_size(json_object_get(frame, "jobs")), shows ? 2 : 1);
	assert_int_equal(json_array_size(json_object_get(frame, "processes")), shows ? 2 : 1);
	assert_string_equal(types, shows ? "node hers secret " : "node hers ");
	assert_contains(text, "\"watts\":9");
	return shows;
}

static void user_sees_what_is_public_both_then_and_now(void **state)
{
	struct stat status;

	record_two_users(false, 1);
	record_two_users(true, 2);
	assert_true(frame_shows_bob(ALICE, true, 30));
	assert_false(frame_shows_bob(ALICE, false, 30));
	assert_false(frame_shows_bob(ALICE, true, 90));
	assert_true(frame_shows_bob(0, true, 90));
	ask_as(ALICE, true, request_events());
	assert_string_equal(types, "node hers secret node hers ");
	ask_as(ALICE, false, request_events());
	assert_string_equal(types, "node hers node hers ");
	assert_int_equal(stat("rec", &status), 0);
	assert_int_equal(status.st_mode & 0777, 0700);
}

static uint64_t bytes_on_disk(void)
{
	AUTO_PATH_LIST struct path_list list = files();
	struct stat status;
	uint64_t sum = 0;

	for (size_t i = 0; i < list.count; i++)
		if (stat(list.paths[i], &status) == 0)
			sum += roundup(status.st_size, 4096);
	return sum;
}

static void size_limit_is_never_passed_and_the_oldest_go(void **state)
{
	AUTO_WRITER struct writer writer = start(0, MIB, false);

	for (int number = 1; number <= 60; number++) {
		add_noise(&writer, 50000);
		add_frames(&writer, number, number);
		assert_in_range(bytes_on_disk(), number > 40 ? MIB * 3 / 4 : 0, MIB);
		assert_int_equal(writer.archive.bytes, bytes_on_disk());
	}
	assert_int_equal(frame_from("last", 0), 60);
	assert_in_range(frame_from("first", 0), 25, 35);
}

static void retention_keeps_that_long_and_little_more(void **state)
{
	AUTO_WRITER struct writer writer = start(DAY, GIB, false);

	for (int hour = 1; hour <= 50; hour++)
		add_frame(&writer, hour, 3600);
	assert_in_range(frame_from("first", 0), 50 - 24 - 6, 50 - 24);
}

static void clock_that_jumps_years_ahead_does_not_erase_the_past(void **state)
{
	AUTO_WRITER struct writer writer = start(28 * DAY, GIB, false);

	for (int quarter = 1; quarter <= 40; quarter++) {
		writer_close(&writer);
		real_seconds += quarter == 40 ? INT64_C(3650) * DAY : 0;
		writer = start(28 * DAY, GIB, false);
		add_frame(&writer, quarter, DAY / 4);
	}
	assert_int_equal(frame_from("first", 0), 1);
}

static void failed_write_leaves_no_trace_and_its_events_wait(void **state)
{
	AUTO_WRITER struct writer writer = start(0, GIB, false);
	struct rlimit usual;

	add_frames(&writer, 1, 1);
	getrlimit(RLIMIT_FSIZE, &usual);
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE,
		  &(struct rlimit){ writer.archive.file_bytes + 150, usual.rlim_max });
	add_event(&writer, "meanwhile", -1);
	add_frames(&writer, 2, 3);
	setrlimit(RLIMIT_FSIZE, &usual);
	assert_true(writer.failing);
	assert_contains(writer.trouble.text, "cannot write in rec: File too large");
	add_frames(&writer, 4, 4);
	assert_false(writer.failing);
	assert_int_equal(writer.frames_lost, 2);
	assert_frames("1 4");
	assert_false(json_get_bool(ask_as(0, true, request_events()), "damaged"));
	assert_string_equal(types, "meanwhile ");
}

static void files_that_are_deleted_under_it_are_begun_again(void **state)
{
	AUTO_WRITER struct writer writer = start(0, GIB, false);
	AUTO_PATH_LIST struct path_list list = {};

	add_frames(&writer, 1, 1);
	list = files();
	assert_int_equal(unlink(list.paths[0]) ?: rmdir("rec"), 0);
	add_frames(&writer, 2, 2);
	assert_frames("2");
}

static const json_t *process_named(const json_t *result, const char *comm, bool ended)
{
	const json_t *process;
	size_t i;

	json_array_foreach(json_object_get(result, "processes"), i, process)
		if (streq(json_get_text(process, "comm"), comm) &&
		    ended == (json_get_int(process, "ended") > 0))
			return process;
	return NULL;
}

static double seconds_of(const json_t *result, const char *comm, bool ended)
{
	return json_get_real(process_named(result, comm, ended), "cpu_seconds");
}

#define ROW(name, seconds, ...)                                                       \
	&(struct survey_row)                                                          \
	{                                                                             \
		.count = 1, .cpu_ns = (seconds)*NS_PER_SEC, .comm = name, __VA_ARGS__ \
	}

static void each_cpu_second_counts_once_in_its_interval(void **state)
{
	struct tally *tally = tally_new();
	AUTO_JSON json_t *first = NULL;
	AUTO_JSON json_t *second = NULL;

	tally_add_ended(tally, ROW("before", 5));
	tally_add_living(tally, ROW("sh", 1000, .pid = 10, .start_ns = 1));
	tally_add_living(tally, ROW("idle", 500, .pid = 11, .start_ns = 1));
	tally_add_living(tally, ROW("lost", 700, .pid = 12, .start_ns = 1));
	assert_null(tally_finish(tally, 100 * NS_PER_SEC));

	/* One has called exec and ended, and one was already ending in the first survey. */
	tally_add_ended(tally, ROW("cc1", 1003, .pid = 10));
	tally_add_ended(tally, ROW("dying", 9000, .pid = 13));
	tally_add_ended(
		tally,
		&(struct survey_row){ .count = 6000, .cpu_ns = 12 * NS_PER_SEC, .comm = "cc1" });
	tally_add_living(tally, ROW("reused", 2, .pid = 12, .start_ns = 2));
	tally_add_living(tally, ROW("cc1", 4, .pid = 10, .start_ns = 2));
	first = tally_finish(tally, 110 * NS_PER_SEC);
	assert_null(process_named(first, "before", true));
	assert_false(seconds_of(first, "dying", true) > 0);
	assert_near(seconds_of(first, "cc1", true), 15, 0);
	assert_near(json_get_real(process_named(first, "cc1", true), "cpu_load"), 1.5, 0);
	assert_int_equal(json_get_int(process_named(first, "cc1", true), "ended"), 6001);
	assert_near(seconds_of(first, "cc1", false), 4, 0);
	assert_near(seconds_of(first, "reused", false), 2, 0);

	tally_add_living(tally, ROW("idle", 507, .pid = 11, .start_ns = 1));
	second = tally_finish(tally, 120 * NS_PER_SEC);
	assert_near(seconds_of(second, "idle", false), 7, 0);
	tally_free(tally);
}

static void crowd_hides_neither_the_large_nor_a_quiet_job_nor_its_own_sum(void **state)
{
	struct tally *tally = tally_new();
	AUTO_JSON json_t *result = NULL;

	tally_finish(tally, 0);
	for (uint32_t pid = 100; pid < 1100; pid++)
		tally_add_living(tally, ROW("busy", 10, .pid = pid, .start_ns = 1));
	tally_add_living(tally, ROW("large", 0, .pid = 1, .rss_bytes = GIB));
	tally_add_living(tally, ROW("in job", 0, .pid = 2, .job = 7));
	tally_add_living(tally, ROW("alone", 0, .pid = 3, .uid = BOB));
	tally_add_ended(tally, ROW("short", 1));
	result = tally_finish(tally, 10 * NS_PER_SEC);
	assert_int_equal(json_array_size(json_object_get(result, "processes")), TALLY_BUSIEST + 4);
	assert_non_null(process_named(result, "large", false));
	assert_non_null(process_named(result, "in job", false));
	assert_non_null(process_named(result, "alone", false));
	assert_non_null(process_named(result, "short", true));
	assert_near(json_get_real(result, "other_cpu_load"), 1000 - TALLY_BUSIEST, 0);
	tally_free(tally);
}

static void any_name_survives_the_agents_line(void **state)
{
	const struct survey_row row = {
		1, 2, 3, 4, .cpu_ns = 5, .rss_bytes = 6, .comm = "a \n\xff\"frame {} x"
	};
	AUTO_FREE char *line = NULL;
	struct survey_row read;
	size_t size;
	FILE *out = text_stream(&line, &size);

	ended_line_print(out, &row);
	fclose(out);
	assert_ptr_equal(strchr(line, '\n'), line + size - 1);
	read = ended_line_parse(line + strlen(RECORDING_ENDED_LINE));
	assert_memory_equal(&read, &row, sizeof(row));
}

#define recording_test(test) cmocka_unit_test_setup_teardown(test, set_up, scratch_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		recording_test(time_finds_the_frame_that_covers_it_or_the_edge_of_a_gap),
		recording_test(clock_that_is_set_back_loses_no_frame),
		recording_test(damage_at_any_byte_costs_only_its_frame),
		recording_test(newer_version_is_named),
		recording_test(frame_has_its_own_events_and_the_last_those_after_it),
		recording_test(user_sees_what_is_public_both_then_and_now),
		recording_test(size_limit_is_never_passed_and_the_oldest_go),
		recording_test(retention_keeps_that_long_and_little_more),
		recording_test(clock_that_jumps_years_ahead_does_not_erase_the_past),
		recording_test(failed_write_leaves_no_trace_and_its_events_wait),
		recording_test(files_that_are_deleted_under_it_are_begun_again),
		cmocka_unit_test(each_cpu_second_counts_once_in_its_interval),
		cmocka_unit_test(crowd_hides_neither_the_large_nor_a_quiet_job_nor_its_own_sum),
		cmocka_unit_test(any_name_survives_the_agents_line),
	};

	host.clock_ns = made_up_clock;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
