// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The recording's reader. An input is tried as a file between two sound frames, which it must not
 * cost; and, since no mutation gets past a checksum, as the text of a frame and of events.
 */

#include <fcntl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "fuzz/fuzz.h"
#include "recording/block.h"
#include "recording/lines.h"
#include "recording/playback.h"
#include "recording/tally.h"

#define VIEWER 2001
#define FAR_MS INT64_C(200000000000000) /* no seed has it */

static void add_block(struct bytes *file, enum block_kind kind, int64_t start_ms, const char *text,
		      size_t size)
{
	const struct block block = {
		.kind = kind, .is_private = true, .start_ms = start_ms, .end_ms = start_ms + 1000
	};

	check(block_pack(block, text, size, file) == 0);
}

/* Every line of the answer, of which the last is a result or a refusal. */
static json_t *ask(const struct bytes *file, json_t *request)
{
	AUTO_CLOSE int input = memfd_create("recording", 0);
	AUTO_FCLOSE FILE *output = fdopen(memfd_create("answer", 0), "r");
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", input), *line = NULL;
	json_t *lines = json_array(), *last = NULL;
	size_t size = 0;

	check(write(input, bytes_front(file), bytes_size(file)) == (ssize_t)bytes_size(file));
	json_decref(playback_last_event(path));
	playback_answer(&(struct playback){ path, request, VIEWER, .sees_all = true,
					    .fd = fileno(output) });
	json_decref(request);
	rewind(output);
	while (getline(&line, &size, output) > 0) {
		last = json_loads(line, 0, NULL);
		json_array_append_new(lines, last);
	}
	check(json_object_get(last, "result") || json_get_text(last, "error") || !last);
	return lines;
}

static json_t *frame_request(int64_t ms)
{
	return json_pack("{s:s, s:f}", "op", "recorded_frame", "at", (double)ms / 1000);
}

static void try_as_damage(const char *text, size_t size)
{
	CLEANUP(bytes_clear) struct bytes file = {};

	add_block(&file, BLOCK_FRAME, FAR_MS, "{\"n\":1}", 7);
	bytes_append(&file, text, size);
	add_block(&file, BLOCK_FRAME, FAR_MS + 1000, "{\"n\":2}", 7);
	for (int n = 1; n <= 2; n++) {
		AUTO_JSON json_t *lines = ask(&file, frame_request(FAR_MS + n * INT64_C(1000)));

		check(json_integer_value(json_at(json_array_get(lines, 0), "result.n")) == n);
	}
	json_decref(ask(&file, json_pack("{s:s}", "op", "recorded_events")));
}

static void check_owners(const json_t *list, bool nodes_too)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		uint64_t uid = json_get_u64(json_array_get(list, i), "uid");

		check(uid == VIEWER || (nodes_too && uid == NO_VALUE));
	}
}

static void try_as_contents(const char *text, size_t size)
{
	CLEANUP(bytes_clear) struct bytes file = {};
	AUTO_JSON json_t *lines = NULL;
	const json_t *frame;

	add_block(&file, BLOCK_EVENTS, 0, text, size);
	add_block(&file, BLOCK_FRAME, 0, text, size);
	lines = ask(&file, frame_request(500));
	frame = json_object_get(json_array_get(lines, 0), "result");
	check_owners(json_object_get(frame, "jobs"), false);
	check_owners(json_object_get(frame, "processes"), false);
	check_owners(json_object_get(frame, "events"), true);
	json_decref(ask(&file, json_loadb(text, size, 0, NULL)));
}

/* Each line stands for a process, which has ended if its number is odd. Any name is fit for JSON.
 */
static void try_as_survey(const char *text)
{
	AUTO_FREE char *copy = xstrdup(text), *written = NULL;
	struct tally *tally = tally_new();
	AUTO_JSON json_t *frame = NULL;
	size_t count = 0;

	tally_finish(tally, 0);
	for (char *rest = copy, *line; (line = strsep(&rest, "\n")); count++) {
		struct survey_row row = ended_line_parse(line);

		(count % 2 ? tally_add_ended : tally_add_living)(tally, &row);
	}
	frame = tally_finish(tally, NS_PER_SEC);
	tally_free(tally);
	written = json_line(frame);
	check(json_array_size(json_object_get(frame, "processes")) <= count);
	check(json_get_real(frame, "other_cpu_load") >= 0 && strchr(written, '\n')[1] == '\0');
}

void fuzz_one(char *text, size_t size)
{
	host.files = &linux_files;
	try_as_damage(text, size);
	try_as_contents(text, size);
	try_as_survey(text);
}
