// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/sample/sample.h"
#include "base/json_file.h"
#include "base/paths.h"

#define FILE_NAME "leftovers.json"
#define FORMAT_VERSION 1

void leftovers_save(const struct node_snapshot *node)
{
	json_t *list = json_array();
	AUTO_JSON json_t *stored = json_pack("{s:i, s:s, s:o}", "version", FORMAT_VERSION,
					     "boot_id", node->boot_id.text, "jobs", list);
	AUTO_FREE char *path = run_path(FILE_NAME);

	for (size_t i = 0; i < node->leftover_count; i++) {
		const struct leftover *leftover = &node->leftovers[i];
		json_t *entry = json_add_object(list);

		json_put_u64(entry, "id", leftover->job);
		json_put_u64(entry, "uid", leftover->uid);
		json_put_text(entry, "name", leftover->name);
		json_put_text(entry, "cgroup", leftover->cgroup);
		json_put_int(entry, "memcg", (int64_t)leftover->memcg.address);
		json_put_u64(entry, "serial", leftover->memcg.serial);
		json_put_u64(entry, "outer_serial", leftover->outer_serial);
		json_put_u64(entry, "bytes", leftover->bytes);
		json_put_u64(entry, "heir_serial", leftover->counted_serial);
		json_put_u64(entry, "unnamed_bytes", leftover->unnamed_bytes);
		json_put_bool(entry, "estimated", leftover->estimated);
	}
	if (!node->observing)
		json_write_file(path, stored, 0600, SURVIVES_CRASH);
}

void leftovers_load(struct node_snapshot *node)
{
	AUTO_FREE char *path = run_path(FILE_NAME);
	AUTO_JSON json_t *stored =
		node->observing ? NULL : json_read_versioned(path, FORMAT_VERSION);
	const json_t *entry;
	size_t i;

	if (!streq(json_get_text(stored, "boot_id") ?: "", node->boot_id.text))
		return;
	json_array_foreach(json_object_get(stored, "jobs"), i, entry) {
		const struct leftover leftover = {
			.job = json_get_u64(entry, "id"),
			.uid = json_get_u64(entry, "uid"),
			.name = xstrdup(json_get_text(entry, "name") ?: ""),
			.cgroup = xstrdup(json_get_text(entry, "cgroup") ?: ""),
			.memcg = { json_get_int(entry, "memcg"), json_get_u64(entry, "serial") },
			.outer_serial = json_get_u64(entry, "outer_serial"),
			.bytes = known_bytes(json_get_u64(entry, "bytes")),
			.tree_bytes = known_bytes(json_get_u64(entry, "bytes")),
			.counted_serial = json_get_u64(entry, "heir_serial"),
			.unnamed_bytes = known_bytes(json_get_u64(entry, "unnamed_bytes")),
			.estimated = json_get_bool(entry, "estimated"),
		};

		ARRAY_APPEND(node->leftovers, node->leftover_count, leftover);
	}
	node->leftovers_due_ns = node->leftover_count ? monotonic_ns() : 0;
}
