/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The planner's snapshot as JSON. See docs/reference/planner.md, "The snapshot file". */

#include "base/error.h"
#include "base/json.h"
#include "policy/preempt/planner.h"

#define SNAPSHOT_LIMIT_BYTES (512 * MIB)
#define SNAPSHOT_PARTITIONS_LIMIT 1000
#define SNAPSHOT_PLANS_LIMIT 4000000 /* queues and apps, times partitions */

struct container_mark {
	const struct container *container;
	uint64_t mark_ns;
};

struct snapshot_file {
	struct snapshot snapshot;
	json_t *document; /* names are looked up here, by index */
	uint64_t now_ns;
	uint64_t *waits_ns; /* before a kill, by queue */
	struct container_mark *marks; /* in the order of the file */
	size_t mark_count;
};

#define AUTO_SNAPSHOT_FILE CLEANUP(snapshot_file_free)

/* "-" is standard input. *ret, which starts as zero, needs freeing after a failure too. */
int snapshot_file_load(const char *path, struct snapshot_file *ret, struct error *error);
int snapshot_file_parse(const char *text, size_t size, struct snapshot_file *ret,
			struct error *error);
int snapshot_file_take(json_t *document, struct snapshot_file *ret, struct error *error);
void snapshot_file_free(struct snapshot_file *file);

const char *snapshot_resource_name(const struct snapshot_file *file, size_t resource);
const char *snapshot_partition_name(const struct snapshot_file *file, size_t partition);
const char *snapshot_queue_name(const struct snapshot_file *file, const struct app_queue *queue);
const char *snapshot_user_name(const struct snapshot_file *file, const struct app_queue *queue,
			       const struct app *app);
