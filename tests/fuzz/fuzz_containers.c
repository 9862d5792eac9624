// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A cgroup's path on the first line, and after it a runtime's file, which is also a Path=. */

#include "agent/node/node.h"
#include "fuzz/fuzz.h"
#include "measure/container_names.h"

#define USERS_TREE "user.slice/user-1000.slice/user@1000.service/"
#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void check_path(const char *text)
{
	AUTO_FREE char *planted = xasprintf(USERS_TREE "%s", text), *parent = xstrdup(text);
	struct container_path path = container_path_parse(text);
	struct container_path users = container_path_parse(planted);
	char *slash = strrchr(parent, '/');

	check(users.uid == 1000 && users.place <= CONTAINER_ALONE);
	check((path.place > CONTAINER_ABOVE) == (*path.id != '\0'));
	check(*path.id != '.' && !strpbrk(path.id, "/*?[\\"));
	if (path.place == CONTAINER_ELSEWHERE || !slash || !slash[1])
		return;
	*slash = '\0';
	check(container_path_parse(parent).place ==
	      (path.place == CONTAINER_IN_POD ? CONTAINER_POD : CONTAINER_ABOVE));
}

static void check_pattern(const char *text, const char *path)
{
	AUTO_FREE char *pattern = xstrdup(text), *again = NULL;
	struct error error;

	if (!accepted(&error, watch_path_settle(pattern, &error)))
		return;
	again = xstrdup(pattern);
	check(watch_path_settle(again, &error) == 0 && streq(again, pattern));
	check(strchr(pattern, '[') || watch_path_match(pattern, pattern) == WATCH_MATCH);
	check(watch_path_match(pattern, path) != WATCH_MATCH || *path);
}

static void check_names(const char *contents, size_t size)
{
	static const char *const files[] = {
		"/var/lib/docker/containers/" ID "/config.v2.json",
		"/podman/vfs-containers/containers.json",
		"/run/containerd/io.containerd.runtime.v2.task/k8s.io/" ID "/config.json",
		"/run/containers/storage/vfs-containers/" ID "/userdata/config.json",
	};
	const struct name_sources sources = { NULL, "/podman", "yes" };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		write_bytes(files[i], contents, size);
	for (enum container_runtime runtime = 0; runtime < RUNTIMES; runtime++) {
		struct container_path path = { CONTAINER_IN_POD, runtime, 0, NO_VALUE, ID };
		AUTO_JSON json_t *labels = container_read_labels(&sources, &path), *users = NULL;
		const char *key;
		json_t *value;

		check(json_object_size(labels) <= 34);
		json_object_foreach(labels, key, value)
			check(json_is_string(value) && json_string_length(value) <= 3 * 256 &&
			      (strchr(key, '.') || streq(key, "container") || streq(key, "image")));
		path.uid = 1000;
		users = container_read_labels(&sources, &path);
		check(json_object_size(users) == 0);
	}
}

void fuzz_one(char *text, size_t size)
{
	char *rest = strchrnul(text, '\n');

	if (*rest)
		*rest++ = '\0';
	check_path(text);
	check_pattern(rest, text);
	check_names(rest, size - (rest - text));
}
