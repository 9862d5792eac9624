// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* systemd's syntax, which is not ballast.conf's: a mistake is passed over, as logind does. */

#include "config/logind.h"

#include <ctype.h>

#include "base/file.h"

#define FILE_LIMIT_BYTES MIB

/* A file hides those of its name in later directories. */
static const char *const directories[] = { "/etc", "/run", "/usr/local/lib", "/usr/lib" };

static char *trim(char *text)
{
	for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]); end--)
		end[-1] = '\0';
	return text + strspn(text, " \t");
}

static void set_flag(json_t *settings, const char *key, const char *value)
{
	static const char *const words[] = { "0",     "1",    "no", "yes", "n",	  "y",
					     "false", "true", "f",  "t",   "off", "on" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcasecmp(value, words[i]) == 0)
			json_put_bool(settings, key, i % 2);
}

/* Each line adds to the list, and an empty one clears it. */
static void add_names(json_t *settings, const char *key, char *value)
{
	if (!*value || !json_object_get(settings, key))
		json_object_set_new(settings, key, json_array());
	for (const char *name; (name = strsep(&value, " \t\"'"));)
		if (*name)
			json_array_append_new(json_object_get(settings, key), json_text(name));
}

static void read_line(json_t *settings, char *line, bool *in_login)
{
	char *value = trim(line);
	const char *key = trim(strsep(&value, "="));

	if (*key == '[')
		*in_login = streq(key, "[Login]");
	else if (!*in_login || !value)
		return;
	else if (streq(key, "KillUserProcesses") || streq(key, "RemoveIPC"))
		set_flag(settings, key, trim(value));
	else if (streq(key, "KillOnlyUsers") || streq(key, "KillExcludeUsers"))
		add_names(settings, key, trim(value));
}

static int read_one_file(json_t *settings, const char *path)
{
	AUTO_FREE char *text = NULL, *joined = NULL;
	size_t size = 0, used = 0;
	int r = file_read(path, FILE_LIMIT_BYTES, &text, &size);
	bool in_login = false;

	if (r < 0)
		return r;
	joined = xcalloc(size + 1, 1);
	for (char *rest = text + (skip_prefix(text, "\xef\xbb\xbf") ? 3 : 0), *line; rest;) {
		size_t length = strcspn(rest, "\r\n");

		if (rest[length] == '\r' && rest[length + 1] == '\n')
			rest[length] = ' ';
		line = trim(strsep(&rest, "\r\n"));
		if (*line == '#' || *line == ';')
			continue;
		used = stpcpy(joined + used, line) - joined;
		if (*line && line[strlen(line) - 1] == '\\') {
			joined[used - 1] = ' ';
			continue;
		}
		read_line(settings, joined, &in_login);
		*joined = '\0';
		used = 0;
	}
	read_line(settings, joined, &in_login);
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(basename(*(char *const *)a), basename(*(char *const *)b));
}

static bool is_hidden(const struct path_list *found, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (compare_names(&found->paths[i], &found->paths[index]) == 0)
			return true;
	return *basename(found->paths[index]) == '.';
}

json_t *logind_read_files(const char *root)
{
	AUTO_PATH_LIST struct path_list found = {};
	AUTO_FREE char **drop_ins = NULL;
	json_t *settings = json_object();
	bool has_main_file = false;
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
		AUTO_FREE char *path = xasprintf("%s%s/systemd/logind.conf", root, directories[i]);
		AUTO_FREE char *directory = xasprintf("%s.d", path);

		has_main_file = has_main_file || read_one_file(settings, path) != -ENOENT;
		list_matching(directory, "*.conf", &found);
	}
	for (size_t i = 0; i < found.count; i++)
		if (!is_hidden(&found, i))
			ARRAY_APPEND(drop_ins, count, found.paths[i]);
	if (count)
		qsort(drop_ins, count, sizeof(*drop_ins), compare_names);
	for (size_t i = 0; i < count; i++)
		read_one_file(settings, drop_ins[i]);
	return settings;
}

static bool is_listed(const json_t *names, const json_t *wanted)
{
	const json_t *name;
	size_t i;

	json_array_foreach(names, i, name)
		if (json_equal(name, wanted))
			return true;
	return false;
}

/* NULL if none is left. */
static char *join_names(const json_t *names, const json_t *except)
{
	const json_t *name;
	char *text = NULL;
	size_t i;

	json_array_foreach(names, i, name)
		if (json_is_string(name) && !is_listed(except, name))
			REPLACE_PTR(text,
				    xasprintf("%s%s%s", text ?: "", text ? ", " : "",
					      json_string_value(name)));
	return text;
}

char *logind_whom_it_kills(const json_t *settings)
{
	const json_t *only = json_object_get(settings, "KillOnlyUsers");
	const json_t *excluded = json_object_get(settings, "KillExcludeUsers");
	AUTO_JSON json_t *just_root = json_pack("[s]", "root");
	AUTO_FREE char *spared = NULL;

	excluded = json_array_size(excluded) ? excluded : just_root;
	/* That list counts whatever KillUserProcesses says. */
	if (json_array_size(only))
		return join_names(only, excluded);
	spared = join_names(excluded, NULL);
	return json_get_bool(settings, "KillUserProcesses") ?
		xasprintf("every user but %s", spared ?: "root") :
		NULL;
}
