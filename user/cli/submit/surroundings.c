// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/submit/surroundings.h"

#include <sched.h>
#include <sys/stat.h>

#include "base/cpumask.h"
#include "base/json.h"
#include "base/log.h"
#include "config/sbatch.h"
#include "protocol.h"

#define PER_TASK_VARIABLE "BALLAST_GPUS_PER_TASK"
#define LOGIN_PATH "PATH=/usr/local/bin:/usr/bin:/bin"

struct variables {
	char **items;
	size_t count;
	json_t *indexes; /* from a name to its first item */
};

/* Where the name in "NAME" or "NAME=VALUE" is in the list; `count` if it is not. */
static size_t find_variable(char *const *items, size_t count, const char *text)
{
	size_t length = strcspn(text, "="), i = 0;

	while (i < count && (strncmp(items[i], text, length) != 0 || items[i][length] != '='))
		i++;
	return i;
}

const char *job_variable(const struct payload *payload, const char *name)
{
	for (char *const *item = payload->environment; *item; item++)
		if (find_variable(item, 1, name) == 0)
			return strchr(*item, '=') + 1;
	return NULL;
}

/* Takes over the item. One that the environment has twice is kept twice. */
static void add_variable(struct variables *variables, char *item, bool replaces)
{
	AUTO_FREE char *name = xasprintf("%.*s", (int)strcspn(item, "="), item);
	const json_t *index = json_object_get(variables->indexes, name);
	size_t place = index ? (size_t)json_integer_value(index) : variables->count;

	if (place < variables->count && replaces) {
		REPLACE_PTR(variables->items[place], item);
		return;
	}
	if (!index && strchr(item, '='))
		json_object_set_new_nocheck(variables->indexes, name,
					    json_integer((json_int_t)variables->count));
	ARRAY_APPEND(variables->items, variables->count, item);
}

/* Sets NAME=VALUE, or passes NAME on if it is set here. */
static void export_variable(struct variables *variables, const char *text)
{
	if (strchr(text, '='))
		add_variable(variables, xstrdup(text), true);
	else if (getenv(text))
		add_variable(variables, xasprintf("%s=%s", text, getenv(text)), true);
}

/* Cuts the list at the next comma that is not in quotes, which it removes. */
static char *next_item(char **list)
{
	char *item = *list, *in = item, *out = item, quote = '\0';

	for (; *in && (quote || *in != ','); in++) {
		if (*in == quote)
			quote = '\0';
		else if (!quote && (*in == '"' || *in == '\'') && strchr(in + 1, *in))
			quote = *in;
		else
			*out++ = *in;
	}
	*list = *in ? in + 1 : NULL;
	*out = '\0';
	return item;
}

/* For the stand-in for srun. The submitter's own would be about another job. */
static void export_gpus_per_task(const struct arguments *arguments, struct variables *variables)
{
	const char *text = option_text(arguments, "gpus-per-task");
	size_t index = find_variable(variables->items, variables->count, PER_TASK_VARIABLE);
	struct sbatch_gpus gpus;
	struct error error;

	if (index < variables->count) {
		free(variables->items[index]);
		variables->items[index] = variables->items[--variables->count];
	}
	if (text && sbatch_parse_gpus(text, &gpus, &error) == 0)
		ARRAY_APPEND(variables->items, variables->count,
			     xasprintf(PER_TASK_VARIABLE "=%" PRId64, gpus.count));
}

static bool capture_environment(const struct arguments *arguments, struct payload *payload)
{
	/* Without ALL, Slurm gives a login's environment. */
	static const char *const of_a_login[] = {
		LOGIN_PATH, "HOME", "USER", "LOGNAME", "SHELL", "LANG", RUN_DIRECTORY_VARIABLE
	};
	AUTO_FREE char *list = xstrdup(option_text(arguments, "export") ?: "ALL");
	AUTO_JSON json_t *indexes = json_object(), *named_indexes = json_object();
	struct variables variables = { .indexes = indexes }, named = { .indexes = named_indexes };
	bool all = false, none = false, good = true;

	for (char *rest = list; rest;) {
		const char *item = next_item(&rest);

		if (strcasecmp(item, "ALL") == 0)
			all = true;
		else if (strcasecmp(item, "NONE") == 0 || strcasecmp(item, "NIL") == 0)
			none = true;
		else if (*item == '=')
			good = option_report(arguments, "export", "\"%.64s\" has no name", item);
		else
			export_variable(&named, item);
	}
	if (all && none)
		good = option_report(arguments, "export", "give either ALL or NONE");
	for (char **item = environ; all && item && *item; item++)
		add_variable(&variables, xstrdup(*item), false);
	for (size_t i = 0; !all && i < ARRAY_SIZE(of_a_login); i++)
		export_variable(&variables, of_a_login[i]);
	for (size_t i = 0; i < named.count; i++) {
		export_variable(&variables, named.items[i]);
		free(named.items[i]);
	}
	free(named.items);
	export_gpus_per_task(arguments, &variables);
	ARRAY_APPEND(variables.items, variables.count, NULL);
	payload->environment = variables.items;
	return good;
}

/*
 * Only what taskset has narrowed. A cpuset around the submitter, such as a pinned job's, is not
 * passed on: the kernel shows it when asked for every CPU.
 */
static char *narrowed_affinity(void)
{
	struct cpumask own = {}, widest;
	bool known;

	memset(&widest, 0xff, sizeof(widest));
	if (sched_getaffinity(0, sizeof(own), (cpu_set_t *)&own) < 0 ||
	    cpumask_count(&own) >= sysconf(_SC_NPROCESSORS_ONLN) ||
	    sched_setaffinity(0, sizeof(widest), (cpu_set_t *)&widest) < 0)
		return NULL;
	known = sched_getaffinity(0, sizeof(widest), (cpu_set_t *)&widest) == 0;
	sched_setaffinity(0, sizeof(own), (cpu_set_t *)&own);
	return known && !cpumask_equal(&own, &widest) ? cpumask_format(&own) : NULL;
}

static bool capture_directory(const struct arguments *arguments, struct payload *payload)
{
	const char *wanted = option_text(arguments, "chdir") ?: ".";
	AUTO_FREE char *here = getcwd(NULL, 0);

	if (!*wanted)
		return option_report(arguments, "chdir", "the name is empty");
	if (!here && *wanted != '/') {
		log_errno(-errno, "cannot find the current directory");
		return false;
	}
	/* One that does not exist is left for the check of paths: an earlier job may make it. */
	payload->directory = realpath(wanted, NULL) ?:
		*wanted == '/'			    ? xstrdup(wanted) :
						      xasprintf("%s/%s", here, wanted);
	return true;
}

bool capture_surroundings(const struct arguments *arguments, struct payload *payload)
{
	payload->umask = umask(0);
	umask(payload->umask);
	payload->affinity = narrowed_affinity();
	return capture_environment(arguments, payload) && capture_directory(arguments, payload);
}
