// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/sbatch.h"

#include <getopt.h>

#include "base/gpu.h"
#include "base/job_name.h"
#include "base/text.h"
#include "base/units.h"

#define FIRST_CODE 256 /* getopt_long() returns this plus the row for a long option */
#define DEFAULT_NICE "100"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

#define FLAG no_argument
#define VALUE required_argument
#define MAYBE optional_argument

#define ONE_NODE "a job here has one node"
#define NO_ACCOUNTS "there are no accounts here"
#define NO_CHOICE "there is one node to choose from"
#define NO_LAYOUT "ballast does not place tasks; --pin gives a job whole cores"
#define NO_EFFECT "it has no effect here"

/* A row that has none of the last three asks for what happens anyway. */
static const struct row {
	const char *name;
	char letter;
	int has_value;
	const char *means, *ignored, *refused;
} rows[] = {
	{ "array", 'a', VALUE, .means = "array" },
	{ "begin", 'b', VALUE, .means = "begin" },
	{ "chdir", 'D', VALUE, .means = "chdir" },
	{ "workdir", 0, VALUE, .means = "chdir" },
	{ "cpu-freq", 0, VALUE, .means = "cpu-freq" },
	{ "cpus-per-gpu", 0, VALUE, .means = "cpus-per-gpu" },
	{ "cpus-per-task", 'c', VALUE, .means = "cpus-per-task" },
	{ "dependency", 'd', VALUE, .means = "dependency" },
	{ "error", 'e', VALUE, .means = "error" },
	{ "exclusive", 0, MAYBE, .means = "exclusive" },
	{ "export", 0, VALUE, .means = "export" },
	{ "gpus", 'G', VALUE, .means = "gpus" },
	{ "gpus-per-node", 0, VALUE, .means = "gpus-per-node" },
	{ "gpus-per-task", 0, VALUE, .means = "gpus-per-task" },
	{ "gres", 0, VALUE, .means = "gres" },
	{ "input", 'i', VALUE, .means = "input" },
	{ "job-name", 'J', VALUE, .means = "name" },
	{ "mem", 0, VALUE, .means = "mem" },
	{ "mem-per-cpu", 0, VALUE, .means = "mem-per-cpu" },
	{ "mem-per-gpu", 0, VALUE, .means = "mem-per-gpu" },
	{ "mincpus", 0, VALUE, .means = "mincpus" },
	{ "nice", 0, MAYBE, .means = "nice" },
	{ "no-requeue", 0, FLAG, .means = "no-requeue" },
	{ "nodelist", 'w', VALUE, .means = "nodelist" },
	{ "nodes", 'N', VALUE, .means = "nodes" },
	{ "ntasks", 'n', VALUE, .means = "ntasks" },
	{ "ntasks-per-node", 0, VALUE, .means = "ntasks-per-node" },
	{ "tasks-per-node", 0, VALUE, .means = "ntasks-per-node" },
	{ "open-mode", 0, VALUE, .means = "open-mode" },
	{ "output", 'o', VALUE, .means = "output" },
	{ "overcommit", 'O', FLAG, .means = "overcommit" },
	{ "parsable", 0, FLAG, .means = "parsable" },
	{ "partition", 'p', VALUE, .means = "partition" },
	{ "quiet", 'Q', FLAG, .means = "quiet" },
	{ "requeue", 0, FLAG, .means = "requeue" },
	{ "time", 't', VALUE, .means = "time" },
	{ "wait", 'W', FLAG, .means = "wait" },

	{ .name = "contiguous" },
	{ .name = "ignore-pbs" },
	{ .name = "use-min-nodes" },
	{ .name = "wait-all-nodes", .has_value = VALUE },

	{ "mail-type", 0, VALUE, .ignored = "ballast sends no mail" },
	{ "mail-user", 0, VALUE, .ignored = "ballast sends no mail" },
	{ "account", 'A', VALUE, .ignored = NO_ACCOUNTS },
	{ "wckey", 0, VALUE, .ignored = NO_ACCOUNTS },
	{ "qos", 'q', VALUE, .ignored = "a job's queue sets its rules" },
	{ "priority", 0, VALUE, .ignored = "Slurm's scale does not carry over; use --nice" },
	{ "licenses", 'L', VALUE, .ignored = "licenses are not counted here" },
	{ "reservation", 0, VALUE, .ignored = "there are no reservations here" },
	{ "time-min", 0, VALUE, .ignored = "a job gets all of its --time" },
	{ "oversubscribe", 's', FLAG, .ignored = "a job's CPUs are granted to it alone" },
	{ "get-user-env", 0, MAYBE, .ignored = "for a login's environment, use #!/bin/bash -l" },
	{ "propagate", 0, MAYBE, .ignored = "a job gets all your resource limits" },
	{ "kill-on-invalid-dep", 0, VALUE, .ignored = "such a job is always ended" },
	{ "batch", 0, VALUE, .ignored = NO_CHOICE },
	{ "cluster-constraint", 0, VALUE, .ignored = NO_CHOICE },
	{ "clusters", 'M', VALUE, .ignored = NO_CHOICE },
	{ "cluster", 0, VALUE, .ignored = NO_CHOICE },
	{ "constraint", 'C', VALUE, .ignored = NO_CHOICE },
	{ "cores-per-socket", 0, VALUE, .ignored = NO_CHOICE },
	{ "exclude", 'x', VALUE, .ignored = NO_CHOICE },
	{ "extra-node-info", 'B', VALUE, .ignored = NO_CHOICE },
	{ "prefer", 0, VALUE, .ignored = NO_CHOICE },
	{ "segment", 0, VALUE, .ignored = NO_CHOICE },
	{ "sockets-per-node", 0, VALUE, .ignored = NO_CHOICE },
	{ "spread-job", 0, FLAG, .ignored = NO_CHOICE },
	{ "switches", 0, VALUE, .ignored = NO_CHOICE },
	{ "tmp", 0, VALUE, .ignored = NO_CHOICE },
	{ "core-spec", 'S', VALUE, .ignored = NO_LAYOUT },
	{ "distribution", 'm', VALUE, .ignored = NO_LAYOUT },
	{ "gpu-bind", 0, VALUE, .ignored = "srun --gpus-per-task shares out a job's GPUs" },
	{ "gpu-freq", 0, VALUE, .ignored = "ballast does not set a GPU's clocks" },
	{ "hint", 0, VALUE, .ignored = NO_LAYOUT },
	{ "mem-bind", 0, VALUE, .ignored = NO_LAYOUT },
	{ "ntasks-per-core", 0, VALUE, .ignored = NO_LAYOUT },
	{ "ntasks-per-socket", 0, VALUE, .ignored = NO_LAYOUT },
	{ "thread-spec", 0, VALUE, .ignored = NO_LAYOUT },
	{ "threads-per-core", 0, VALUE, .ignored = NO_LAYOUT },
	{ "tres-bind", 0, VALUE, .ignored = NO_LAYOUT },
	{ "acctg-freq", 0, VALUE, .ignored = NO_EFFECT },
	{ "comment", 0, VALUE, .ignored = NO_EFFECT },
	{ "delay-boot", 0, VALUE, .ignored = NO_EFFECT },
	{ "extra", 0, VALUE, .ignored = NO_EFFECT },
	{ "gres-flags", 0, VALUE, .ignored = NO_EFFECT },
	{ "mcs-label", 0, VALUE, .ignored = NO_EFFECT },
	{ "network", 0, VALUE, .ignored = NO_EFFECT },
	{ "no-kill", 'k', MAYBE, .ignored = NO_EFFECT },
	{ "oom-kill-step", 0, MAYBE, .ignored = NO_EFFECT },
	{ "power", 0, VALUE, .ignored = NO_EFFECT },
	{ "profile", 0, VALUE, .ignored = NO_EFFECT },
	{ "resv-ports", 0, MAYBE, .ignored = NO_EFFECT },
	{ "stepmgr", 0, FLAG, .ignored = NO_EFFECT },
	{ "verbose", 'v', FLAG, .ignored = NO_EFFECT },

	{ "gpus-per-socket", 0, VALUE, .refused = "use --gpus for the job's total" },
	{ "ntasks-per-gpu", 0, VALUE, .refused = "give --ntasks and --gpus" },
	{ "tres-per-task", 0, VALUE, .refused = "use --cpus-per-task and --gpus-per-task" },
	{ "nodefile", 'F', VALUE, .refused = ONE_NODE },
	{ "bb", 0, VALUE, .refused = "there are no burst buffers here" },
	{ "bbf", 0, VALUE, .refused = "there are no burst buffers here" },
	{ "container", 0, VALUE, .refused = "start the container from the script" },
	{ "container-id", 0, VALUE, .refused = "start the container from the script" },
	{ "deadline", 0, VALUE, .refused = "a job waits for as long as it takes" },
	{ "export-file", 0, VALUE, .refused = "use --export, or read the file in the script" },
	{ "gid", 0, VALUE, .refused = "a job has its submitter's groups" },
	{ "uid", 0, VALUE, .refused = "a job runs as its submitter" },
	{ "hold", 'H', FLAG, .refused = "use --begin or --dependency to start a job later" },
	{ "reboot", 0, FLAG, .refused = "ballast never reboots the node" },
	{ "signal", 0, VALUE,
	  .refused = "no signal comes before the time limit; at the limit the job gets SIGTERM" },
	{ "test-only", 0, FLAG, .refused = "start times are not estimated" },
	{ "wrap", 0, VALUE, .refused = "it is for the command line" },
	{ "help", 'h', FLAG, .refused = "it is for the command line" },
	{ "usage", 0, FLAG, .refused = "it is for the command line" },
	{ "version", 'V', FLAG, .refused = "it is for the command line" },
};

static const struct row *row_for(int code)
{
	if (code >= FIRST_CODE)
		return &rows[code - FIRST_CODE];
	for (size_t i = 0; code && i < ARRAY_SIZE(rows); i++)
		if (rows[i].letter == code)
			return &rows[i];
	return NULL;
}

static void list_rows(struct option *names, char *letters)
{
	letters = stpcpy(letters, "+:");
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		names[i] = (struct option){ rows[i].name, rows[i].has_value, NULL,
					    FIRST_CODE + (int)i };
		if (rows[i].letter)
			letters +=
				sprintf(letters, "%c%.*s", rows[i].letter, rows[i].has_value, "::");
	}
}

static int refuse_word(const char *word, struct error *error)
{
	const char *name = skip_prefix(word, "--") ?: "";
	AUTO_FREE char *typed = xasprintf("%.*s", (int)MIN(strcspn(name, "="), 64), name);
	const char *begun[2] = {}, *near = NULL;

	if (streq(word, ":") || strcasecmp(word, "hetjob") == 0 || strcasecmp(word, "packjob") == 0)
		return error_set(error, -EINVAL, "a heterogeneous job (%s) cannot be honoured: %s",
				 word, ONE_NODE);
	if (*word != '-')
		return error_set(error, -EINVAL, "\"%.64s\" is not an option; %s", word,
				 *word & 0x80 ?
					 "use plain hyphens and spaces" :
					 "quote a value that has spaces, and put none around =");
	for (size_t i = 0; *typed && i < ARRAY_SIZE(rows); i++) {
		if (skip_prefix(rows[i].name, typed))
			begun[begun[0] != NULL] = rows[i].name;
		else if (text_distance(typed, rows[i].name) <= (near ? 1 : 2))
			near = rows[i].name;
	}
	if (begun[1])
		return error_set(error, -EINVAL, "--%s could be --%s or --%s; write it in full",
				 typed, begun[0], begun[1]);
	if (near)
		return error_set(error, -EINVAL, "sbatch has no option --%s; did you mean --%s?",
				 typed, near);
	return error_set(error, -EINVAL, "sbatch has no option %.64s", word);
}

/* Where sbatch reads a value otherwise than ballast submit does. */
static void translate_value(struct sbatch_setting *setting, const char *value)
{
	if (streq(setting->option, "time") && streq(value, "-1")) {
		setting->value = xstrdup("UNLIMITED");
	} else if (streq(setting->option, "time") && is_bare_number(value)) {
		setting->value = xasprintf("%sm", value);
	} else if (streq(setting->option, "nice") && !*value) {
		setting->value = xstrdup(DEFAULT_NICE);
	} else if (streq(setting->option, "name") && (is_bare_number(value) || streq(value, "0"))) {
		setting->value = job_name_for(value);
		setting->note = "a number would be taken for an id, so \"job\" goes before it";
	} else {
		setting->value = xstrdup(value);
	}
}

static int add_setting(struct sbatch_settings *settings, const struct row *row, const char *value,
		       struct error *error)
{
	struct sbatch_setting setting = { row->name, row->means, NULL, row->ignored };

	if (row->refused)
		return error_set(error, -EINVAL, "--%s cannot be honoured: %s", row->name,
				 row->refused);
	if (row->means)
		translate_value(&setting, value);
	ARRAY_APPEND(settings->items, settings->count, setting);
	return 0;
}

static int read_options(const struct directive *directive, struct sbatch_settings *settings,
			struct error *error)
{
	struct option names[ARRAY_SIZE(rows) + 1] = {};
	char letters[3 * ARRAY_SIZE(rows)];
	int r = 0;

	list_rows(names, letters);
	opterr = optind = 0;
	while (r == 0 && (size_t)MAX(optind, 1) < directive->word_count) {
		const char *word = directive->words[MAX(optind, 1)];
		int code = getopt_long((int)directive->word_count, directive->words, letters, names,
				       NULL);

		if (row_for(code))
			r = add_setting(settings, row_for(code), optarg ?: "", error);
		else if (code > 0 && row_for(optopt))
			r = error_set(error, -EINVAL, "--%s %s value", row_for(optopt)->name,
				      code == ':' ? "needs a" : "takes no");
		else
			r = refuse_word(word, error);
	}
	return r;
}

int sbatch_translate(const struct directive *directive, struct sbatch_settings *settings,
		     struct error *error)
{
	int r = read_options(directive, settings, error);

	if (r < 0)
		error_prefix(error, "%s: ", directive->place);
	return r;
}

void sbatch_settings_clear(struct sbatch_settings *settings)
{
	for (size_t i = 0; i < settings->count; i++)
		free(settings->items[i].value);
	free(settings->items);
	*settings = (struct sbatch_settings){};
}

/* `item` is [TYPE:]N, or where the count may be left out also TYPE or nothing. */
static int add_gpus(const char *item, bool needs_count, struct sbatch_gpus *sum,
		    struct error *error)
{
	const char *colon = strchr(item, ':');
	/* A type may start with a digit, as 2080ti does. */
	bool only_type = !colon && !needs_count && strpbrk(item, LETTERS);
	int64_t count = 1;

	if (!only_type && parse_integer(colon ? colon + 1 : item, 0, GPUS_LIMIT, &count, error) < 0)
		return -EINVAL;
	sum->typed |= colon || only_type;
	sum->count += count;
	if (sum->count > GPUS_LIMIT)
		return error_set(error, -EINVAL, "a job may have %d GPUs", GPUS_LIMIT);
	return 0;
}

int sbatch_parse_gpus(const char *text, struct sbatch_gpus *ret, struct error *error)
{
	AUTO_FREE char *items = xstrdup(text);
	int r = 0;

	*ret = (struct sbatch_gpus){};
	for (char *rest = items; rest && r == 0;)
		r = add_gpus(strsep(&rest, ","), true, ret, error);
	return r;
}

int sbatch_parse_gres(const char *text, struct sbatch_gpus *ret, struct error *error)
{
	AUTO_FREE char *items = xstrdup(text);
	int r = 0;

	*ret = (struct sbatch_gpus){};
	for (char *rest = strcasecmp(text, "none") == 0 ? NULL : items; rest && r == 0;) {
		char *item = strsep(&rest, ",");
		const char *name;

		if (skip_prefix(item, "gres/") || skip_prefix(item, "gres:"))
			item += strlen("gres/");
		name = strsep(&item, ":");
		if (streq(name, "shard") || streq(name, "mps"))
			return error_set(
				error, -EINVAL,
				"%s cannot be honoured: a job gets whole GPUs, as in gpu:1", name);
		if (!streq(name, "gpu"))
			return error_set(
				error, -EINVAL,
				"\"%.64s\" cannot be honoured: the only such resource here "
				"is gpu, as in gpu:2",
				name);
		r = add_gpus(item ?: "1", false, ret, error);
	}
	return r;
}
