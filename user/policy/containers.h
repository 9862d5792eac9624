/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The rules for containers, pods and watched cgroups. See docs/reference/containers.md. */

#include "base/error.h"
#include "base/util.h"

enum qos_class {
	QOS_GUARANTEED,
	QOS_BURSTABLE,
	QOS_BEST_EFFORT,
	QOS_CLASSES,
};

extern const char *const qos_class_names[QOS_CLASSES]; /* as Kubernetes writes them */

/* [container NAME] */
struct container_rule {
	char *name;
	int64_t priority; /* Priority */
};

/* [containers]. Each text is a list for list_matches(). */
struct container_rules {
	unsigned enforce; /* Enforce: enum control */
	int64_t priority, rootless_priority; /* Priority, RootlessPriority */
	int64_t pod_priorities[QOS_CLASSES]; /* GuaranteedPriority and the like */
	char *freeze_pods; /* FreezePods */
	char *exempt; /* Exempt */
	char *labels; /* Labels */
	char *docker_root, *podman_root; /* DockerRoot, PodmanRoot */
	struct container_rule *named;
	size_t named_count;
};

/* [watch NAME] */
struct watch_rule {
	char *name;
	char *path; /* Path */
	int64_t priority; /* Priority */
	unsigned enforce; /* Enforce: enum control */
};

/*
 * The list is yes, no, or shell patterns between commas; NULL is no. Only yes matches a NULL name,
 * which is one that is not known.
 */
bool list_matches(const char *list, const char *name);

/* One of root's whose name is not known might be any that Exempt= names. */
bool container_is_exempt(const struct container_rules *rules, const char *name);
int64_t container_priority(const struct container_rules *rules, const char *name);

/* Cuts a Path= down to a pattern from the top of the cgroup tree, with no slash at either end. */
int watch_path_settle(char *path, struct error *error);

enum watch_match {
	WATCH_ELSEWHERE,
	WATCH_ABOVE, /* a match may appear under it */
	WATCH_MATCH,
};

enum watch_match watch_path_match(const char *pattern, const char *path);

/* How long the agent keeps its hands off a file that its owner insists on. */
#define YIELD_NS (600 * NS_PER_SEC)

struct overwrites {
	uint64_t first_ns;
	unsigned count;
};

/* A reload of systemd or an update is soon over. Returns whether this is more than that. */
bool overwrites_add(struct overwrites *overwrites, uint64_t now);
