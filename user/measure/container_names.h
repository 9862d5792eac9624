/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * What the runtimes' and the kubelet's files say of a container or a pod. Only files that nobody
 * but root can write are read. They are on disk, so these can block.
 */

#include "base/json.h"
#include "measure/container_path.h"

/* A copy of what the settings say, which a thread can keep. */
struct name_sources {
	char *docker_root; /* NULL: as in Docker's daemon.json */
	char *podman_root;
	char *labels; /* which of the container's own are wanted, for list_matches() */
};

struct name_sources name_sources_copy(const struct container_rules *rules);
void name_sources_clear(struct name_sources *sources);

/* Returns its labels, with `container` and `image` if they were found. */
json_t *container_read_labels(const struct name_sources *sources,
			      const struct container_path *path);

/* Likewise, with `namespace` and `pod`. */
json_t *pod_read_labels(const char *uid);
