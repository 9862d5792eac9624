/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * What a cgroup's path means to the container runtimes and the kubelet. No I/O. Each path is from
 * the top of the tree, with no slash in front: "" or "system.slice/docker-ID.scope".
 */

#include "policy/containers.h"

#define CONTAINER_ID_SIZE 77 /* containerd's are the longest */

enum container_place {
	CONTAINER_ELSEWHERE,
	CONTAINER_ABOVE, /* containers or pods may appear under it */
	CONTAINER_ALONE,
	CONTAINER_POD,
	CONTAINER_IN_POD,
};

enum container_runtime {
	RUNTIME_UNKNOWN,
	RUNTIME_DOCKER,
	RUNTIME_PODMAN,
	RUNTIME_CONTAINERD,
	RUNTIME_CRIO,
	RUNTIMES,
};

extern const char *const runtime_names[RUNTIMES]; /* the first is NULL */

struct container_path {
	enum container_place place;
	enum container_runtime runtime;
	enum qos_class qos; /* of a pod */
	uint64_t uid; /* in whose own tree it is, where any name can be made up; or NO_VALUE */
	char id[CONTAINER_ID_SIZE]; /* of the container, or the pod's UID. Fit to be a file's name
				     */
};

struct container_path container_path_parse(const char *path);

/* The user whose user@UID.service it is in or is, or NO_VALUE. ret_length is of the path to that.
 */
uint64_t user_tree_parse(const char *path, size_t *ret_length);
