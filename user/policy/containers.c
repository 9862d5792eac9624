// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/containers.h"

#include <fnmatch.h>

#include "base/units.h"

#define OVERWRITES_LIMIT 3
#define WATCH_PATH_LIMIT_BYTES 1024

const char *const qos_class_names[QOS_CLASSES] = { "Guaranteed", "Burstable", "BestEffort" };

bool list_matches(const char *list, const char *name)
{
	AUTO_FREE char *patterns = xstrdup(list ?: "no");
	struct error unused;
	bool all;

	if (parse_boolean(patterns, &all, &unused) == 0)
		return all;
	for (char *rest = patterns, *pattern; name && (pattern = strsep(&rest, ", "));)
		if (*pattern && fnmatch(pattern, name, 0) == 0)
			return true;
	return false;
}

bool container_is_exempt(const struct container_rules *rules, const char *name)
{
	struct error unused;
	bool all;

	if (name || !rules->exempt)
		return list_matches(rules->exempt, name);
	return parse_boolean(rules->exempt, &all, &unused) == 0 ? all : *rules->exempt != '\0';
}

int64_t container_priority(const struct container_rules *rules, const char *name)
{
	for (size_t i = 0; name && i < rules->named_count; i++)
		if (streq(rules->named[i].name, name))
			return rules->named[i].priority;
	return rules->priority;
}

int watch_path_settle(char *path, struct error *error)
{
	AUTO_FREE char *names = xasprintf("%s/", path);
	const char *from_top = skip_prefix(names, "/sys/fs/cgroup/memory/") ?:
		skip_prefix(names, "/sys/fs/cgroup/");
	char *end = path;

	if (strlen(path) > WATCH_PATH_LIMIT_BYTES)
		return error_set(error, -EINVAL, "it is longer than %d bytes",
				 WATCH_PATH_LIMIT_BYTES);
	for (char *rest = (char *)from_top ?: names, *name; (name = strsep(&rest, "/"));) {
		if (!*name)
			continue;
		if (streq(name, ".") || streq(name, ".."))
			return error_set(error, -EINVAL, "write it without \"%s\"", name);
		if (strstr(name, "**"))
			return error_set(error, -EINVAL,
					 "** is not a pattern here; write a * for each level");
		if (end > path)
			*end++ = '/';
		end = stpcpy(end, name);
	}
	if (end == path)
		return error_set(error, -EINVAL,
				 "name a cgroup, such as system.slice/backup-*.service");
	return 0;
}

/* systemd's names have backslashes in them, so those escape nothing. */
enum watch_match watch_path_match(const char *pattern, const char *path)
{
	AUTO_FREE char *head = xstrdup(pattern);
	char *end = strchrnul(head, '/');
	bool has_more;

	if (!*path)
		return WATCH_ABOVE;
	for (const char *slash = strchr(path, '/'); slash && *end; slash = strchr(slash + 1, '/'))
		end = strchrnul(end + 1, '/');
	has_more = *end;
	*end = '\0';
	if (fnmatch(head, path, FNM_PATHNAME | FNM_NOESCAPE) != 0)
		return WATCH_ELSEWHERE;
	return has_more ? WATCH_ABOVE : WATCH_MATCH;
}

bool overwrites_add(struct overwrites *overwrites, uint64_t now)
{
	if (overwrites->count == 0 || now >= overwrites->first_ns + YIELD_NS)
		*overwrites = (struct overwrites){ .first_ns = now };
	return ++overwrites->count >= OVERWRITES_LIMIT;
}
