// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast-gpu: keeps the vendors' libraries, which can hang or crash, out of the agent's process.
 */

#include "base/bytes.h"
#include "base/file.h"
#include "base/helper.h"
#include "base/log.h"
#include "base/process.h"
#include "base/units.h"
#include "gpu/confine.h"
#include "gpu/control.h"
#include "gpu/look.h"
#include "gpu/watch.h"

#define DEFAULT_TIMEOUT_NS (30 * NS_PER_SEC)
#define REQUEST_LIMIT_BYTES (4 * MIB)

static const char help[] =
	"Usage: ballast-gpu [--json] [--timeout TIME]\n"
	"       ballast-gpu watch VENDORS\n"
	"       ballast-gpu control\n\n"
	"Prints the GPUs as ballast sees them, for comparing with nvidia-smi or the like. It "
	"needs\n"
	"no agent and no privileges, and changes nothing. It exits 1 if a driver cannot be read.\n"
	"ballastd starts the other two forms, to measure GPUs and to limit and checkpoint them.\n\n"
	"Options:\n"
	"  --json          print JSON\n"
	"  --timeout TIME  give up on a driver that hangs after this long (default: 30s)\n\n"
	"Example:\n"
	"  ballast-gpu; nvidia-smi\n";

/* Returns 0 at the end of the input. *ret is NULL if the line is not JSON. */
static int next_request(struct bytes *input, json_t **ret)
{
	const char *end;

	while (!(end = bytes_find_newline(input))) {
		ssize_t n = read(STDIN_FILENO, bytes_reserve(input, 64 * KIB), 64 * KIB);

		if (n < 0 && errno == EINTR)
			continue;
		if (n <= 0)
			return 0;
		input->end += n;
		if (bytes_size(input) > REQUEST_LIMIT_BYTES)
			return -EMSGSIZE;
	}
	*ret = json_loadb(bytes_front(input), end - bytes_front(input), 0, NULL);
	bytes_consume(input, end - bytes_front(input) + 1);
	return 1;
}

static json_t *watch_answer(struct watch *watch, const json_t *request)
{
	if (streq(json_get_text(request, "op") ?: "", "read"))
		return watch_read(watch, json_get_bool(request, "brief"));
	return json_pack("{s:s, s:[], s:b}", "trouble", "the only request is {\"op\":\"read\"}",
			 "gpus", "exiting", false);
}

/* `watch` is NULL for control. */
static int answer_requests(struct watch *watch, int output)
{
	CLEANUP(bytes_clear) struct bytes input = {};

	for (;;) {
		AUTO_JSON json_t *request = NULL, *reply = NULL;
		AUTO_FREE char *line = NULL;
		int r = next_request(&input, &request);

		if (r < 0)
			log_error("a request is longer than %s",
				  format_size(REQUEST_LIMIT_BYTES).text);
		if (r <= 0)
			return r < 0 ? EXIT_USAGE : EXIT_SUCCESS;
		reply = watch ? watch_answer(watch, request) : control_answer(request);
		line = json_line(reply);
		if (write_all(output, line, strlen(line)) < 0 || json_get_bool(reply, "exiting"))
			return EXIT_FAILURE;
	}
}

static int serve(struct watch *watch)
{
	struct error error;
	int output, status;

	helper_begin();
	occupy_standard_descriptors();
	output = take_standard_output();
	/* In this order, since a thread keeps the capabilities that it starts with. */
	if ((watch ? confine_to_reading(watch->vendors, &error) : confine_to_control(&error)) < 0 ||
	    end_with_reader(output, &error) < 0) {
		log_error("%s", error.text);
		return EXIT_FAILURE;
	}
	status = answer_requests(watch, output);
	if (status == EXIT_FAILURE)
		_exit(status); /* before a library that is in trouble can hang in its own exit */
	if (watch)
		watch_end(watch);
	else
		control_end();
	return status;
}

static int look(char **argv)
{
	uint64_t timeout_ns = DEFAULT_TIMEOUT_NS;
	bool as_json = false;
	struct error error;

	for (char **word = argv + 1; *word; word++) {
		const char *time = skip_prefix(*word, "--timeout=");

		if (streq(*word, "--json")) {
			as_json = true;
			continue;
		}
		if (streq(*word, "--timeout"))
			time = word[1] ? *++word : "";
		if (!time && (streq(*word, "--help") || streq(*word, "--version")))
			return helper_usage(word - 1, help);
		if (!time) {
			log_error("\"%.64s\" is not an option; see ballast-gpu --help", *word);
			return EXIT_USAGE;
		}
		if (parse_duration(time, &timeout_ns, &error) < 0) {
			log_error("--timeout: %s", error.text);
			return EXIT_USAGE;
		}
	}
	return look_at_gpus(as_json, MIN(timeout_ns, DURATION_LIMIT_NS));
}

int main(int argc, char **argv)
{
	struct watch watch = {};
	struct error error;

	if (argc < 2 || (!streq(argv[1], "control") && !streq(argv[1], "watch")))
		return look(argv);
	if (argc != (streq(argv[1], "watch") ? 3 : 2))
		return helper_usage(argv, help);
	if (argc == 3 && gpu_vendors_parse(argv[2], &watch.vendors, &error) < 0) {
		log_error("%s", error.text);
		return EXIT_USAGE;
	}
	return serve(argc == 3 ? &watch : NULL);
}
