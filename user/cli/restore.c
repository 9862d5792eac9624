// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/journal.h"
#include "apply/systemd.h"
#include "base/log.h"
#include "base/paths.h"
#include "base/text.h"
#include "command/command.h"
#include "measure/probes.h"
#include "protocol.h"

struct restoration {
	json_t *restored, *failed;
	bool as_json;
};

static void report_attribute(const char *path, const char *from, const char *to, int r,
			     void *context)
{
	struct restoration *restoration = context;
	AUTO_FREE char *line =
		xasprintf("%s: %s -> %s", path, *from ? from : "(empty)", *to ? to : "(empty)");
	AUTO_FREE char *printable = text_printable(line);
	json_t *item = json_object();

	json_put_text(item, "path", path);
	json_put_text(item, "from", from);
	json_put_text(item, "to", to);
	json_array_append_new(r < 0 ? restoration->failed : restoration->restored, item);
	if (r < 0) {
		json_put_text(item, "error", strerror(-r));
		log_errno(r, "cannot put \"%s\" back in %s", to, path);
	} else if (!restoration->as_json) {
		puts(printable);
	}
}

static int restore_journal(const char *state_directory, const struct arguments *arguments,
			   struct error *error)
{
	AUTO_FREE char *path = xasprintf("%s/" JOURNAL_FILE, state_directory);
	AUTO_FREE char *mirror = run_path(JOURNAL_MIRROR_FILE);
	bool as_json = option_given(arguments, "json");
	struct restoration restoration = { json_array(), json_array(), as_json };
	AUTO_JSON json_t *outcome =
		json_pack("{soso}", "restored", restoration.restored, "failed", restoration.failed);
	struct journal *journal;
	size_t failures;
	int r = journal_open(path, mirror, &journal, error);

	if (r < 0)
		return r;
	failures = journal_restore(journal, NULL, report_attribute, &restoration);
	if (option_given(arguments, "user-ceilings"))
		failures += journal_restore(journal, JOURNAL_SLICE_CEILINGS, report_attribute,
					    &restoration);
	journal_close(journal);
	if (as_json)
		print_json(outcome);
	else if (failures == 0 && json_array_size(restoration.restored) == 0)
		puts("Nothing needed putting back.");
	if (failures > 0)
		return error_set(
			error, -EIO,
			"%zu of the values could not be put back, and stay in %s; mend the "
			"cause, such as an offline CPU, and run this again",
			failures, path);
	return 0;
}

static int unpin(struct error *error)
{
	AUTO_CLOSE int observer_lock = run_lock(OBSERVER_LOCK);
	int r = probes_unpin(PIN_DIRECTORY, error);

	/* An observer that was killed leaves its pins too. */
	return r < 0 || observer_lock < 0 ? r : probes_unpin(OBSERVER_PIN_DIRECTORY, error);
}

static const struct host_systemd through_busctl = { .set_properties = slice_set_properties };

static int restore(const struct arguments *arguments)
{
	const char *state_directory = option_text(arguments, "state-dir");
	AUTO_CLOSE int lock = run_lock(AGENT_LOCK);
	int status = EXIT_SUCCESS, r;
	struct error error;

	host.systemd = &through_busctl;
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

const struct command restore_command = {
	.name = "restore",
	.summary = "Put back what an agent changed, after it crashed",
	.details = "Frequencies, power limits, quotas and CPU sets return to their original values, and\n"
		   "frozen jobs thaw. Memory ceilings stay, and jobs run on. It needs root, and refuses\n"
		   "while the agent runs.",
	.example = "sudo ballast restore",
	.options = {
		{ "unpin", NULL, "also remove the BPF pins, which ends all counting" },
		{ "user-ceilings", NULL, "also lift the memory ceilings of [users]" },
		{ "state-dir", "DIR", "the agent's data (default " STATE_DIRECTORY ")" },
		OPTION_JSON,
	},
	.run = restore,
};
