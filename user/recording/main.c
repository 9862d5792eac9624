// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast-recording: the agent's helper that writes and reads the node's recording. */

#include <sys/stat.h>

#include "base/helper.h"
#include "base/helper_input.h"
#include "base/log.h"
#include "base/replies.h"
#include "protocol.h"
#include "recording/lines.h"
#include "recording/playback.h"
#include "recording/writer.h"

static const char help[] =
	"Usage: " RECORDING_HELPER " record DIRECTORY KEEP_SECONDS MAX_BYTES private|public\n"
	"       " RECORDING_HELPER " read PATH\n\n"
	"ballastd and ballast start this program. See ballast top --help.\n";

struct service {
	struct writer writer;
	struct replies *replies;
	struct helper_input input;
	uint64_t requests; /* taken so far */
};

static json_t *report_of(const struct service *service)
{
	const struct writer *writer = &service->writer;
	json_t *report = json_object();

	json_put_text(report, "trouble", writer->failing ? writer->trouble.text : NULL);
	json_put_u64(report, "requests", service->requests);
	json_put_u64(report, "frames", writer->frames);
	json_put_u64(report, "frames_lost", writer->frames_lost);
	json_put_u64(report, "events_lost", writer->events_lost);
	json_put_u64(report, "bytes", writer->archive.bytes);
	return report;
}

static void answer(json_t *message, int fd, void *directory)
{
	playback_answer(&(struct playback){ .path = directory,
					    .request = json_object_get(message, "request"),
					    .uid = json_get_u64(message, "uid"),
					    .sees_all = json_get_bool(message, "sees_all"),
					    .may_be_absent = true,
					    .fd = fd });
}

static void take_request(struct service *service, const char *text)
{
	AUTO_JSON json_t *message = json_loads(text, 0, NULL);
	AUTO_CLOSE int fd = helper_input_take_fd(&service->input);

	service->requests++;
	if (message && fd >= 0)
		replies_start(service->replies, TAKE_PTR(message), take_fd(&fd));
	helper_report(report_of(service));
}

static void take_survey(struct service *service, const char *text)
{
	AUTO_CLOSE int fd = helper_input_take_fd(&service->input);

	writer_take_survey(&service->writer, fd, streq(text, "1"));
}

static void take_ended(struct service *service, char *text)
{
	struct survey_row row = ended_line_parse(text);

	tally_add_ended(service->writer.tally, &row);
}

static void take_line(char *line, void *owner)
{
	struct service *service = owner;
	char *text = strchrnul(line, ' ');

	text += *text == ' ';
	if (skip_prefix(line, RECORDING_EVENT_LINE)) {
		writer_add_event(&service->writer, text);
	} else if (skip_prefix(line, RECORDING_ENDED_LINE)) {
		take_ended(service, text);
	} else if (skip_prefix(line, RECORDING_SURVEY_LINE)) {
		take_survey(service, text);
	} else if (skip_prefix(line, RECORDING_JOB_LINE)) {
		writer_add_job(&service->writer, text);
	} else if (skip_prefix(line, RECORDING_FRAME_LINE)) {
		writer_finish_frame(&service->writer, text);
		helper_report(report_of(service));
	} else if (skip_prefix(line, RECORDING_REQUEST_LINE)) {
		take_request(service, text);
	}
}

static int record(char *directory, uint64_t keep_seconds, uint64_t max_bytes, bool is_private)
{
	struct service service = {};
	struct error error;
	json_t *greeting;

	helper_begin();
	umask(077);
	if (helper_drop_privileges(0, 0, &error) < 0) {
		helper_report_trouble(error.text);
		return EXIT_FAILURE;
	}
	writer_open(&service.writer, archive_open(directory, keep_seconds, max_bytes), is_private);
	service.replies = replies_new("the recording", answer, directory);
	/* The agent goes on from there with the events that it has. */
	greeting = report_of(&service);
	json_object_set_new(greeting, "last_event", playback_last_event(directory) ?: json_null());
	helper_report(greeting);
	while (helper_input_read(&service.input, take_line, &service))
		continue;
	writer_close(&service.writer);
	if (service.writer.failing)
		log_error("recording: %s", service.writer.trouble.text);
	replies_free(service.replies);
	helper_input_clear(&service.input);
	return service.writer.failing ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Requests, with the caller's own rights to the files. */
static int read_files(const char *path)
{
	char line[REQUEST_LIMIT_BYTES + 1];
	int r = 0;

	while (fgets(line, sizeof(line), stdin)) {
		AUTO_JSON json_t *request = json_loads(line, 0, NULL);

		r = playback_answer(&(struct playback){ path, request, .fd = STDOUT_FILENO });
	}
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	if (argc == 6 && streq(argv[1], "record"))
		return record(argv[2], strtoull(argv[3], NULL, 10), strtoull(argv[4], NULL, 10),
			      !streq(argv[5], "public"));
	if (argc == 3 && streq(argv[1], "read"))
		return read_files(argv[2]);
	return helper_usage(argv, help);
}
