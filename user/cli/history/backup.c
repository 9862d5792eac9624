// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast history --backup. The agent opens no path that a user names, so a helper of ours does. */

#include "base/clock.h"
#include "cli/history/history.h"
#include "command/view.h"
#include "history/usage_entry.h"
#include "protocol.h"

static json_t *running_entries(struct client *client)
{
	AUTO_JSON json_t *request = request_new("jobs"), *jobs = NULL;
	double now_seconds = (double)realtime_ns() / NS_PER_SEC;
	json_t *entries = json_array(), *job;
	struct error error;
	size_t i;

	client_call(client, request, &jobs, &error);
	json_array_foreach(jobs, i, job)
		if (!json_object_get(job, "array"))
			json_array_append_new(entries, usage_entry(job, now_seconds));
	return entries;
}

/* The answer comes only once the jobs that have ended are in the file. With no agent it is NULL. */
static json_t *ask_where_history_is(struct client *client)
{
	AUTO_JSON json_t *request = request_new("history");
	json_t *result = NULL;
	struct error error;

	json_put_int(request, "until", 0);
	client_call(client, request, &result, &error);
	return result;
}

static int check_options(const struct arguments *arguments)
{
	for (const struct command_option *option = arguments->command->options; option->name;
	     option++)
		if (option_given(arguments, option->name) && !streq(option->name, "backup") &&
		    !streq(option->name, "database") && !streq(option->name, "json"))
			return usage_error(arguments,
					   "--backup copies every job, so it takes no --%s",
					   option->name);
	if (!*option_text(arguments, "backup"))
		return usage_error(arguments, "--backup needs a file's name");
	return 0;
}

int run_backup(const struct arguments *arguments)
{
	const char *paths[] = { option_text(arguments, "database"),
				option_text(arguments, "backup") };
	AUTO_CLIENT struct client agent = CLIENT_UNCONNECTED, helper = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = json_object(), *running = NULL, *history = NULL, *result = NULL;
	struct error error;
	int r = check_options(arguments);

	if (r != 0)
		return r;
	if (!paths[0] && geteuid() != 0)
		return report_failure(error_set(&error, -EPERM,
						"only root may copy the node's history; ballast "
						"history --csv gives the jobs that you may see"),
				      &error);
	if (!paths[0]) {
		running = running_entries(&agent);
		history = ask_where_history_is(&agent);
		paths[0] = json_get_text(history, "file") ?: STATE_DIRECTORY "/" HISTORY_FILE;
	}
	if (history)
		json_object_set(request, "running", running);
	r = history_start_helper("copy", paths, ARRAY_SIZE(paths), &helper, &error) ?:
		client_call(&helper, request, &result, &error);
	if (r < 0)
		return report_failure(r, &error);
	if (option_given(arguments, "json"))
		print_json(result);
	else
		print_field("Copied", "%s finished jobs and %s running to %s",
			    field_count(result, "jobs").text, field_count(result, "running").text,
			    paths[1]);
	history_print_warnings(history);
	return EXIT_SUCCESS;
}
