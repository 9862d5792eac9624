// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/log.h"
#include "command/view.h"

static void print_outcome(const json_t *result)
{
	const json_t *line;
	size_t i;

	json_array_foreach(json_object_get(result, "warnings"), i, line)
		log_warning("%s", json_string_value(line) ?: "-");
	json_array_foreach(json_object_get(result, "mistakes"), i, line)
		log_error("%s", json_string_value(line) ?: "-");
	if (json_get_bool(result, "reloaded"))
		puts("The new settings are in force.");
	else
		log_error("the new settings are refused, and the old ones stay");
}

static int run_reload(const struct arguments *arguments)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = request_new("reload"), *result = NULL;
	struct error error;
	int r = client_call(&client, request, &result, &error);

	/* The request has no fields, so it can only be new to the agent. */
	if (r == -EINVAL)
		r = error_set(&error, -EIO,
			      "nothing was reloaded, because the running agent is of an older "
			      "release; run systemctl restart ballastd, which keeps its jobs, or "
			      "send it SIGHUP and read its log");
	if (r < 0)
		return report_failure(r, &error);
	if (option_given(arguments, "json"))
		print_json(result);
	else
		print_outcome(result);
	return json_get_bool(result, "reloaded") ? EXIT_SUCCESS : EXIT_USAGE;
}

const struct command reload_command = {
	.name = "reload",
	.summary = "Have the agent read its settings again, and say how that went",
	.details =
		"For root; systemctl reload ballastd runs it. It returns once the new settings are "
		"in\nforce. If they have mistakes, it names them all and exits 2, and the old "
		"settings\nstay. To check a file without applying it, use ballastd --check.",
	.example = "sudo ballast reload",
	.options = { OPTION_JSON },
	.run = run_reload,
};
