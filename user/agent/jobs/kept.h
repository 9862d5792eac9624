/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The submissions that are over, and kept for ballast rerun. All that is needed to find and expire
 * one is in its file's name, so that the agent starts without reading thousands.
 */

#include "agent/jobs/submission.h"
#include "base/file.h"

#define PAYLOAD_ENDING ".payload"
#define STORED_BYTES_PER_USER (256 * MIB) /* of live submissions, and again of kept ones */

struct kept;

static inline char *payload_path(const char *directory, uint64_t id)
{
	return xasprintf("%s/%" PRIu64 PAYLOAD_ENDING, directory, id);
}

/* `files` are those of the directory, by id. */
struct kept *kept_open(const char *directory, const struct path_list *files);
void kept_close(struct kept *kept);

/* Renames the submission's file. Past a limit, its user's oldest are deleted. */
void kept_add(struct kept *kept, const char *path, const struct submission *submission);
void kept_expire(struct kept *kept, uint64_t retention_ns);

/* The file of the one that has that id, or a task with it; or NULL. The caller frees it. */
char *kept_find(const struct kept *kept, uint64_t id, uint64_t *ret_own_id);
bool kept_has(const struct kept *kept, uint64_t id);
uint64_t kept_last_id(const struct kept *kept);
