// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/container_path.h"

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define WORD DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.-"
#define SLICES "{slices}/"

const char *const runtime_names[RUNTIMES] = { NULL, "docker", "podman", "containerd", "cri-o" };

/*
 * {slices} is any number of systemd's slices, or none. A name may start with a *, and may have one
 * of `ids` in it. The first row that matches counts.
 */
struct layout {
	const char *pattern;
	enum container_runtime runtime;
	enum container_place place;
	enum qos_class qos;
};

static const struct id_kind {
	const char *token, *characters;
	size_t shortest, longest;
} ids[] = {
	{ "{id}", HEX, 64, 64 },
	{ "{pod}", HEX "-_", 32, 36 }, /* a static pod's has no dashes */
	{ "{name}", WORD, 1, CONTAINER_ID_SIZE - 1 },
};

#define ALONE(name) .runtime = RUNTIME_##name, .place = CONTAINER_ALONE
#define IN_POD(name) .runtime = RUNTIME_##name, .place = CONTAINER_IN_POD
#define POD(class) .place = CONTAINER_POD, .qos = QOS_##class

static const struct layout roots_layouts[] = {
	/* The systemd driver. */
	{ SLICES "*kubepods-pod{pod}.slice", POD(GUARANTEED) },
	{ SLICES "*kubepods-burstable-pod{pod}.slice", POD(BURSTABLE) },
	{ SLICES "*kubepods-besteffort-pod{pod}.slice", POD(BEST_EFFORT) },
	{ SLICES "docker-{id}.scope", ALONE(DOCKER) },
	{ SLICES "libpod-{id}.scope", ALONE(PODMAN) },
	{ "system.slice/*.service/libpod-payload-{id}", ALONE(PODMAN) },
	{ SLICES "nerdctl-{id}.scope", ALONE(CONTAINERD) },
	{ SLICES "cri-containerd-{id}.scope", ALONE(CONTAINERD) },
	{ SLICES "crio-{id}.scope", ALONE(CRIO) },

	/* The cgroupfs driver. */
	{ "kubepods/pod{pod}", POD(GUARANTEED) },
	{ "kubepods/burstable/pod{pod}", POD(BURSTABLE) },
	{ "kubepods/besteffort/pod{pod}", POD(BEST_EFFORT) },
	{ "docker/{id}", ALONE(DOCKER) },
	{ "libpod_parent/libpod-{id}", ALONE(PODMAN) },
	{ "libpod_parent/{id}/libpod-{id}", ALONE(PODMAN) },
	{ "default/{name}", ALONE(CONTAINERD) },
	{ "k8s.io/{name}", ALONE(CONTAINERD) },
	{ "crio-{id}", ALONE(CRIO) },
	{},
};

/* From a pod's cgroup. */
static const struct layout pods_layouts[] = {
	{ "cri-containerd-{id}.scope", IN_POD(CONTAINERD) },
	{ "crio-{id}.scope", IN_POD(CRIO) },
	{ "docker-{id}.scope", IN_POD(DOCKER) },
	{ "crio-{id}", IN_POD(CRIO) },
	{ "{id}", IN_POD(UNKNOWN) },
	{},
};

/* From user@UID.service. */
static const struct layout users_layouts[] = {
	{ "user.slice/libpod-{id}.scope", ALONE(PODMAN) },
	{ "user.slice/user-libpod_pod_{id}.slice/libpod-{id}.scope", ALONE(PODMAN) },
	{ "app.slice/*.service/libpod-payload-{id}", ALONE(PODMAN) },
	{ "user.slice/docker-{id}.scope", ALONE(DOCKER) },
	{ "user.slice/nerdctl-{id}.scope", ALONE(CONTAINERD) },
	{},
};

static const char *next_name(const char *path)
{
	const char *end = strchrnul(path, '/');

	return end + (*end == '/');
}

static bool id_matches(const char *pattern, const char *name, char *ret_id)
{
	for (const struct id_kind *kind = ids; kind < ids + ARRAY_SIZE(ids); kind++) {
		const char *suffix = skip_prefix(pattern, kind->token);
		size_t length = suffix ? subtract_or_zero(strlen(name), strlen(suffix)) : 0;

		if (length < kind->shortest || length > kind->longest || *name == '.' ||
		    strspn(name, kind->characters) < length || !streq(name + length, suffix))
			continue;
		snprintf(ret_id, CONTAINER_ID_SIZE, "%.*s", (int)length, name);
		return true;
	}
	return false;
}

static bool name_matches(const char *pattern, const char *name, char *ret_id)
{
	if (*pattern == '*') {
		for (; *name; name++)
			if (name_matches(pattern + 1, name, ret_id))
				return true;
		return false;
	}
	while (*pattern && *pattern != '{' && *pattern == *name)
		pattern++, name++;
	return *pattern == '{' ? id_matches(pattern, name, ret_id) : !*pattern && !*name;
}

static bool first_names_match(const char *pattern, const char *path, char *ret_id)
{
	char wanted[NAME_MAX + 1], name[NAME_MAX + 1];
	size_t length = strcspn(path, "/");

	if (length > NAME_MAX)
		return false;
	*(char *)mempcpy(wanted, pattern, strcspn(pattern, "/")) = '\0';
	*(char *)mempcpy(name, path, length) = '\0';
	return name_matches(wanted, name, ret_id);
}

/* Returns what follows the match, or NULL. Sets *is_above if the path ends before the pattern. */
static const char *match(const char *pattern, const char *path, char *ret_id, bool *is_above)
{
	for (; *pattern && *path; path = next_name(path)) {
		const char *after_slices = skip_prefix(pattern, SLICES);
		const char *rest =
			after_slices ? match(after_slices, path, ret_id, is_above) : NULL;

		if (rest)
			return rest;
		if (!first_names_match(after_slices ? "*.slice" : pattern, path, ret_id))
			return NULL;
		if (!after_slices)
			pattern = next_name(pattern);
	}
	*is_above |= *pattern != '\0';
	return *pattern ? NULL : path;
}

/* Returns what follows the container or the pod. */
static const char *find_layout(const struct layout *layouts, const char *path,
			       struct container_path *result)
{
	bool is_above = false;

	for (const struct layout *layout = layouts; layout->pattern; layout++) {
		const char *rest = match(layout->pattern, path, result->id, &is_above);

		if (!rest)
			continue;
		result->place = layout->place;
		result->runtime = layout->runtime;
		result->qos = layout->qos;
		return rest;
	}
	result->place = is_above ? CONTAINER_ABOVE : CONTAINER_ELSEWHERE;
	*result->id = '\0';
	return "";
}

uint64_t user_tree_parse(const char *path, size_t *ret_length)
{
	const char *digits = skip_prefix(path, "user.slice/user-");
	uint64_t uid = digits && strspn(digits, DIGITS) ? strtoull(digits, NULL, 10) : NO_VALUE;
	const char *rest;
	char tree[64];

	if (uid >= UINT32_MAX)
		return NO_VALUE;
	*ret_length = snprintf(tree, sizeof(tree), "user.slice/user-%u.slice/user@%u.service",
			       (unsigned)uid, (unsigned)uid);
	rest = skip_prefix(path, tree);
	return rest && (!*rest || *rest == '/') ? uid : NO_VALUE;
}

struct container_path container_path_parse(const char *path)
{
	size_t length = 0;
	struct container_path result = { .uid = user_tree_parse(path, &length) };
	const char *rest = result.uid == NO_VALUE ?
		find_layout(roots_layouts, path, &result) :
		find_layout(users_layouts, next_name(path + length), &result);

	if (result.place == CONTAINER_POD && *rest)
		rest = find_layout(pods_layouts, rest, &result);
	if (*rest)
		return (struct container_path){ CONTAINER_ELSEWHERE, .uid = result.uid };
	/* A dash would start another level of slices, so the systemd driver writes none. */
	for (char *c = result.id; result.place == CONTAINER_POD && *c; c++)
		*c = (char)(*c == '_' ? '-' : *c);
	return result;
}
