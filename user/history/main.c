// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast-history: the agent's helper that owns the database. */

#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/helper.h"
#include "base/helper_input.h"
#include "base/log.h"
#include "base/process.h"
#include "history/backup.h"
#include "history/lines.h"
#include "history/query.h"
#include "history/readers.h"
#include "history/usage_entry.h"
#include "protocol.h"

static const char help[] = "Usage: " HISTORY_HELPER " record FILE KEEP_SECONDS MAX_BYTES\n"
			   "       " HISTORY_HELPER " read FILE...\n"
			   "       " HISTORY_HELPER " copy FILE COPY\n\n"
			   "ballastd and ballast start this program. See ballast history --help.\n";

struct service {
	struct recorder recorder;
	struct readers *readers;
	uint64_t jobs, requests; /* taken so far */
	struct helper_input input;
};

static void report(struct service *service)
{
	struct recorder *recorder = &service->recorder;
	AUTO_FREE char *set_aside = TAKE_PTR(recorder->set_aside);
	json_t *status = json_object();

	json_put_text(status, "trouble", recorder->failing ? recorder->trouble.text : NULL);
	json_put_text(status, "set_aside", set_aside);
	json_put_bool(status, "send_again", recorder->began_afresh);
	json_put_u64(status, "requests", service->requests);
	json_put_u64(status, "jobs_done", service->jobs - recorder->unwritten_count);
	json_put_u64(status, "unwritten", recorder->unwritten_count);
	json_put_u64(status, "lost", recorder->lost);
	json_put_u64(status, "bytes",
		     recorder->database ? database_size_bytes(recorder->database) : NO_VALUE);
	recorder->began_afresh = false;
	helper_report(status);
}

static void take_sample(struct service *service, char *text)
{
	struct sample sample;
	uint64_t id = sample_line_parse(text, &sample);

	recorder_sample(&service->recorder, id, &sample);
}

static void take_gpu_sample(struct service *service, char *text)
{
	struct gpu_sample sample;
	uint64_t id = gpu_line_parse(text, &sample);

	recorder_sample_gpus(&service->recorder, id, &sample);
}

static void take_inner_cpu(struct service *service, char *text)
{
	uint64_t id = strtoull(text, &text, 10);

	recorder_sample_inner_cpu(&service->recorder, id, strtoll(text, NULL, 10));
}

static void take_job(struct service *service, const char *text)
{
	service->jobs++;
	recorder_add_job(&service->recorder, text);
}

static void take_request(struct service *service, const char *text)
{
	struct recorder *recorder = &service->recorder;
	AUTO_JSON json_t *message = json_loads(text, 0, NULL);
	AUTO_CLOSE int fd = helper_input_take_fd(&service->input);
	json_t *known = json_object_get(message, "known");

	service->requests++;
	/* Whoever asks has every job that ended before. */
	recorder_write(recorder);
	if (known)
		json_object_set_new(known, "series", recorder_series(recorder, known));
	/* A request that is nested to the parser's limit is past it inside the agent's message. */
	if (message && fd >= 0)
		readers_serve(service->readers, TAKE_PTR(message), take_fd(&fd),
			      recorder->failing ? recorder->trouble.text : NULL);
	report(service);
}

static void take_line(char *line, void *service)
{
	if (skip_prefix(line, SAMPLE_LINE))
		take_sample(service, line + strlen(SAMPLE_LINE));
	else if (skip_prefix(line, GPU_LINE))
		take_gpu_sample(service, line + strlen(GPU_LINE));
	else if (skip_prefix(line, INNER_LINE))
		take_inner_cpu(service, line + strlen(INNER_LINE));
	else if (skip_prefix(line, JOB_LINE))
		take_job(service, line + strlen(JOB_LINE));
	else if (skip_prefix(line, REQUEST_LINE))
		take_request(service, line + strlen(REQUEST_LINE));
}

static void serve(struct service *service)
{
	struct recorder *recorder = &service->recorder;
	struct pollfd sources[] = { { STDIN_FILENO, POLLIN, 0 },
				    { readers_alarm_fd(service->readers), POLLIN, 0 } };

	do {
		if (sources[1].revents && readers_found_damage(service->readers)) {
			error_format(&recorder->damage, "a query could not read it");
			recorder->damaged = true;
			recorder->due_ns = 0;
		}
		if (monotonic_ns() >= recorder->due_ns) {
			recorder_write(recorder);
			report(service);
		}
		poll(sources, ARRAY_SIZE(sources),
		     (int)howmany(subtract_or_zero(recorder->due_ns, monotonic_ns()), NS_PER_MS));
	} while (!sources[0].revents || helper_input_read(&service->input, take_line, service));
}

static int record(const char *path, struct retention retention)
{
	struct service service = { .recorder = { path, retention } };
	struct error error;

	helper_begin();
	umask(077);
	if (helper_drop_privileges(0, 0, &error) < 0) {
		helper_report_trouble(error.text);
		return EXIT_FAILURE;
	}
	service.readers = readers_new(path);
	serve(&service);
	recorder_close(&service.recorder);
	if (service.recorder.failing)
		log_error("%s", service.recorder.trouble.text);
	readers_free(service.readers);
	helper_input_clear(&service.input);
	return service.recorder.failing ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* These two take one request, and have the caller's own rights to the files. */
static int read_files(const char *const *paths, size_t count)
{
	char line[REQUEST_LIMIT_BYTES + 1];
	AUTO_JSON json_t *request =
		json_loads(fgets(line, sizeof(line), stdin) ?: "", JSON_DECODE_ANY, NULL);
	const struct query query = { paths[0],
				     request,
				     .only_uid = NO_VALUE,
				     .fd = STDOUT_FILENO,
				     .copies = paths,
				     .copy_count = count };

	raise_descriptor_limit(4 * HISTORY_FILES_LIMIT);
	return query_answer(&query) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int copy_file(const char *from, const char *to)
{
	AUTO_JSON json_t *request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL);
	const json_t *running = json_object_get(request, "running");
	struct error error;
	int64_t jobs = 0;
	int r;

	signal(SIGXFSZ, SIG_IGN); /* so that the failure is told, and the partial copy removed */
	r = backup_make(from, to, running, STDOUT_FILENO, &jobs, &error);
	if (r < 0)
		query_refuse(STDOUT_FILENO, r, error.text);
	else
		printf("{\"result\":{\"jobs\":%" PRId64 ",\"running\":%zu}}\n", jobs,
		       json_array_size(running));
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	if (argc == 5 && streq(argv[1], "record"))
		return record(argv[2],
			      (struct retention){ strtoull(argv[3], NULL, 10),
						  strtoull(argv[4], NULL, 10) });
	if (argc >= 3 && streq(argv[1], "read"))
		return read_files((const char *const *)argv + 2, argc - 2);
	if (argc == 4 && streq(argv[1], "copy"))
		return copy_file(argv[2], argv[3]);
	return helper_usage(argv, help);
}
