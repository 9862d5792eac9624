// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast-restore: what `ballast restore` runs. */

#include "apply/device_filter.h"
#include "apply/journal.h"
#include "apply/systemd.h"
#include "base/log.h"
#include "base/paths.h"
#include "base/text.h"
#include "command/restore.h"
#include "measure/probes.h"
#include "protocol.h"
#include "version.h"

struct restoration {
	json_t *restored, *failed;
	bool as_json;
};

static void report_attribute(const char *path, const char *from, const char *to,
			     const char *failure, void *context)
{
	struct restoration *restoration = context;
	AUTO_FREE char *line =
		xasprintf("%s: %s -> %s", path, *from ? from : "(empty)", *to ? to : "(empty)");
	AUTO_FREE char *printable = text_printable(line);
	json_t *item = json_object();

	json_put_text(item, "path", path);
	json_put_text(item, "from", from);
	json_put_text(item, "to", to);
	json_array_append_new(failure ? restoration->failed : restoration->restored, item);
	if (failure) {
		json_put_text(item, "error", failure);
		log_error("cannot put %s back to \"%s\": %s", path, to, failure);
	} else if (!restoration->as_json) {
		puts(printable);
	}
}

/* Left if doctor --probe was killed together with the agent that it had started. */
static size_t restore_after_probe(struct restoration *restoration)
{
	AUTO_FREE char *path = run_path(PROBE_DIRECTORY "/" JOURNAL_FILE);
	struct journal *journal;
	struct error error;
	size_t failures;

	if (access(path, F_OK) < 0)
		return 0;
	if (journal_open(path, NULL, &journal, &error) < 0) {
		log_error("%s", error.text);
		return 1;
	}
	failures = journal_restore(journal, NULL, report_attribute, restoration);
	journal_close(journal);
	return failures;
}

static int restore_journal(const char *state_directory, const struct arguments *arguments,
			   struct error *error)
{
	AUTO_JOURNAL_PATHS struct journal_paths paths = journal_paths_in(state_directory);
	bool as_json = option_given(arguments, "json");
	struct restoration restoration = { json_array(), json_array(), as_json };
	AUTO_JSON json_t *outcome =
		json_pack("{soso}", "restored", restoration.restored, "failed", restoration.failed);
	struct journal *journal;
	size_t failures;
	int r = journal_open(paths.file, paths.mirror, &journal, error);

	if (r < 0)
		return r;
	failures = journal_restore(journal, NULL, report_attribute, &restoration);
	if (option_given(arguments, "user-ceilings"))
		failures += journal_restore(journal, JOURNAL_SLICE_CEILINGS, report_attribute,
					    &restoration);
	journal_close(journal);
	failures += restore_after_probe(&restoration);
	if (as_json)
		print_json(outcome);
	else if (failures == 0 && json_array_size(restoration.restored) == 0)
		puts("Nothing needed putting back.");
	if (failures > 0)
		return error_set(
			error, -EIO,
			"%zu of the values could not be put back, and stay in %s; mend the "
			"cause, such as an offline CPU or a full GPU, and run this again",
			failures, paths.file);
	return 0;
}

static int unpin(struct error *error)
{
	AUTO_CLOSE int observer_lock = run_lock(OBSERVER_LOCK);
	int r = probes_unpin(PIN_DIRECTORY, error);

	/* The journal may have been lost. */
	r = r ?: host.device_filter->lift(error);
	/* An observer that was killed leaves its pins too. */
	return r < 0 || observer_lock < 0 ? r : probes_unpin(OBSERVER_PIN_DIRECTORY, error);
}

static int restore(const struct arguments *arguments)
{
	const char *state_directory = option_text(arguments, "state-dir");
	AUTO_CLOSE int lock = run_lock(AGENT_LOCK);
	int status = EXIT_SUCCESS, r;
	struct error error;

	if (state_directory && access(state_directory, F_OK) < 0 && errno == ENOENT)
		return usage_error(arguments, "--state-dir: there is no %s", state_directory);
	if (lock == -EWOULDBLOCK)
		log_error("the agent is running; stop it instead, which puts everything back");
	else if (lock < 0)
		log_error("cannot take the agent's lock: %s; run this as root", strerror(-lock));
	if (lock < 0)
		return EXIT_FAILURE;
	r = restore_journal(state_directory ?: STATE_DIRECTORY, arguments, &error);
	if (r < 0)
		status = report_failure(r, &error);
	r = option_given(arguments, "unpin") ? unpin(&error) : 0;
	return r < 0 ? report_failure(r, &error) : status;
}

int main(int argc, char **argv)
{
	static const struct command command = RESTORE_COMMAND(restore);

	host.systemd = &dbus_systemd;
	host.device_filter = &bpf_device_filter;
	if (argc == 2 && streq(argv[1], "--version"))
		return puts("ballast-restore " BALLAST_VERSION) < 0;
	return finish_output(command_main(&command, argc, argv));
}
