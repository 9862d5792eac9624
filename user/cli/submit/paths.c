// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/submit/paths.h"

#include <libgen.h>
#include <pwd.h>
#include <sys/stat.h>

#include "base/output_name.h"
#include "cli/submit/surroundings.h"

#define SEARCH_WITHOUT_PATH "/bin:/usr/bin" /* execvp()'s */

static int usable(const char *path, bool as_directory, int mode)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return -errno;
	if (S_ISDIR(status.st_mode) != as_directory)
		return as_directory ? -ENOTDIR : -EISDIR;
	return access(path, mode) < 0 ? -errno : 0;
}

/* The same facts for the next job and task, to see which part of a name depends on them. */
static struct output_facts next_facts(struct output_facts facts)
{
	facts.job++;
	if (facts.array_job != NO_VALUE) {
		facts.array_job++;
		facts.array_task++;
	}
	return facts;
}

bool tasks_share_file(const char *pattern)
{
	struct output_facts facts = { .name = "", .user = "", .node = "" };
	AUTO_FREE char *first = output_name(pattern, "/", &facts), *second = NULL;

	facts.job = facts.array_task = 1;
	second = output_name(pattern, "/", &facts);
	return streq(first, second) && !skip_prefix(first, "/dev/");
}

static int check_file(const char *pattern, const char *directory, const struct output_facts *facts,
		      bool is_input, struct error *error)
{
	const struct output_facts next = next_facts(*facts);
	AUTO_FREE char *path = output_name(pattern, directory, facts);
	AUTO_FREE char *other = output_name(pattern, directory, &next);
	bool known = streq(path, other);
	int r = known ? usable(path, false, is_input ? R_OK : W_OK) : -ENOENT;
	const char *parent;

	if (strlen(path) >= PATH_MAX || strlen(strrchr(path, '/') + 1) > NAME_MAX)
		return error_set(error, -ENAMETOOLONG, "the name %.64s... is too long", pattern);
	if (r == 0 || (is_input && !known))
		return 0;
	if (is_input || r != -ENOENT)
		return error_errno(error, r, "the job cannot %s %s", is_input ? "read" : "write",
				   path);
	if (path[strlen(path) - 1] == '/')
		return error_set(error, -EISDIR, "%s names a directory, not a file", pattern);
	parent = dirname(path);
	r = streq(parent, dirname(other)) ? usable(parent, true, W_OK | X_OK) : 0;
	if (r == -ENOENT)
		return error_set(error, r,
				 "the job cannot write %s: there is no directory %s; make it first",
				 pattern, parent);
	return r < 0 ? error_errno(error, r, "the job cannot write %s in %s", pattern, parent) : 0;
}

static int runnable(const struct payload *payload, const char *path)
{
	AUTO_FREE char *absolute = xasprintf("%s/%s", *path == '/' ? "" : payload->directory, path);

	return usable(absolute, false, X_OK);
}

static int check_command(const struct payload *payload, struct error *error)
{
	AUTO_FREE char *search = xstrdup(job_variable(payload, "PATH") ?: SEARCH_WITHOUT_PATH);
	const char *command = payload->command[0];
	int r;

	if (strchr(command, '/')) {
		r = runnable(payload, command);
		return r < 0 ? error_errno(error, r, "the job cannot run %s", command) : 0;
	}
	for (char *rest = search; rest;) {
		const char *directory = strsep(&rest, ":");
		AUTO_FREE char *path = xasprintf("%s/%s", *directory ? directory : ".", command);

		if (runnable(payload, path) == 0)
			return 0;
	}
	if (runnable(payload, command) == 0)
		return error_set(error, -ENOENT, "%s is not on the job's PATH; did you mean ./%s?",
				 command, command);
	return error_set(error, -ENOENT,
			 "\"%.256s\" is neither a script here nor a command on the job's PATH%s",
			 command,
			 strchr(command, ' ') ? "; for a shell's command line, use --wrap" : "");
}

static int check_interpreter(const struct payload *payload, struct error *error)
{
	const char *start = payload->script + 2 + strspn(payload->script + 2, " \t");
	AUTO_FREE char *path = xasprintf("%.*s", (int)strcspn(start, " \t\n"), start);
	int r = *path ? runnable(payload, path) : -ENOENT;

	if (r < 0)
		return error_errno(error, r, "%s: cannot run its interpreter, \"%.256s\"",
				   payload->command[0], path);
	return 0;
}

/* The name service can be slow, and is asked only if a pattern needs it. */
static const char *user_for(const char *const *patterns, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (patterns[i] && strstr(patterns[i], "%u")) {
			const struct passwd *account = getpwuid(getuid());

			return account ? account->pw_name : "";
		}
	}
	return "";
}

int check_paths(const struct payload *payload, const char *name, bool is_array, struct error *error)
{
	const char *const patterns[] = { payload->input, payload->output, payload->error_output };
	char node[HOST_NAME_MAX + 1] = {};
	const struct output_facts facts = { .array_job = is_array ? 0 : NO_VALUE,
					    .name = name,
					    .user = user_for(patterns, ARRAY_SIZE(patterns)),
					    .node = node };
	int r = usable(payload->directory, true, X_OK);

	if (r < 0)
		return error_errno(error, r, "the job cannot work in %s", payload->directory);
	gethostname(node, sizeof(node) - 1);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(patterns); i++)
		if (patterns[i])
			r = check_file(patterns[i], payload->directory, &facts, i == 0, error);
	if (r < 0)
		return r;
	return payload->script ? check_interpreter(payload, error) : check_command(payload, error);
}
