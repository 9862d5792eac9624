// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Pages in tmpfs stay charged to the memory cgroup of whoever wrote them, so no file is looked at.
 */

#include "agent/sample/sample.h"
#include "base/json_file.h"
#include "base/paths.h"
#include "policy/outside.h"

#define FILE_NAME "leftovers.json"
#define FORMAT_VERSION 1
#define LEFTOVERS_LIMIT 256

static void drop(struct node_snapshot *node, size_t index)
{
	free(node->leftovers[index].name);
	node->leftovers[index] = node->leftovers[--node->leftover_count];
}

static bool matters(const struct node_snapshot *node, uint64_t bytes)
{
	return leftover_matters(bytes, cpumask_count(&node->online));
}

/* A user's slice can be empty for a moment, and then be a job again. */
static bool is_in_use_again(const struct node_snapshot *node, const struct leftover *leftover)
{
	for_each_job(job, node)
		if (job->id != leftover->job &&
		    job->group.usage.memcg.serial == leftover->memcg.serial)
			return true;
	return false;
}

static uint64_t own_bytes(const struct node_snapshot *node, const struct leftover *outer)
{
	uint64_t bytes = outer->tree_bytes;

	for (size_t i = 0; i < node->leftover_count; i++)
		if (node->leftovers[i].outer_serial == outer->memcg.serial)
			bytes = subtract_or_zero(bytes, node->leftovers[i].tree_bytes);
	return bytes;
}

static int compare_sizes(const void *a, const void *b)
{
	const struct leftover *first = a, *second = b;

	return COMPARE(second->bytes, first->bytes) ?: COMPARE(first->job, second->job);
}

void sample_leftovers(struct agent *agent)
{
	struct node_snapshot *node = agent->node;

	for (size_t i = node->leftover_count; i-- > 0;) {
		struct leftover *leftover = &node->leftovers[i];

		host.probes->read_shared(agent->probes, leftover->memcg, &leftover->tree_bytes);
		if (is_in_use_again(node, leftover))
			drop(node, i);
	}
	for (size_t i = 0; i < node->leftover_count; i++)
		node->leftovers[i].bytes = own_bytes(node, &node->leftovers[i]);
	for (size_t i = node->leftover_count; i-- > 0;)
		if (!matters(node, node->leftovers[i].bytes))
			drop(node, i);
	if (node->leftover_count)
		qsort(node->leftovers, node->leftover_count, sizeof(*node->leftovers),
		      compare_sizes);
}

/* Only what is added need be saved: the next agent finds out for itself what has gone. */
static void save(const struct node_snapshot *node)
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
		json_put_int(entry, "memcg", (int64_t)leftover->memcg.address);
		json_put_u64(entry, "serial", leftover->memcg.serial);
		json_put_u64(entry, "outer_serial", leftover->outer_serial);
	}
	json_write_file(path, stored, 0600, SURVIVES_CRASH);
}

void sample_leftovers_open(struct agent *agent)
{
	struct node_snapshot *node = agent->node;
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
			.memcg = { json_get_int(entry, "memcg"), json_get_u64(entry, "serial") },
			.outer_serial = json_get_u64(entry, "outer_serial"),
		};

		ARRAY_APPEND(node->leftovers, node->leftover_count, leftover);
	}
}

void sample_leftovers_close(struct node_snapshot *node)
{
	while (node->leftover_count)
		drop(node, 0);
	free(node->leftovers);
}

static uint64_t serial_around(const struct node_snapshot *node, const struct job *job)
{
	const struct job *nearest = NULL;

	for_each_job(outer, node)
		if (outer->source->holds_jobs && job_is_inside(job, outer) &&
		    (!nearest || job_is_inside(outer, nearest)))
			nearest = outer;
	return nearest ? nearest->group.usage.memcg.serial : 0;
}

void sample_leftover_of(struct agent *agent, struct job *job)
{
	struct node_snapshot *node = agent->node;
	struct leftover leftover = { .job = job->id,
				     .uid = job->uid,
				     .memcg = job->group.usage.memcg };

	if (!leftover.memcg.address ||
	    host.probes->read_shared(agent->probes, leftover.memcg, &leftover.tree_bytes) < 0 ||
	    !matters(node, leftover.tree_bytes))
		return;
	sample_leftovers(agent);
	leftover.bytes = own_bytes(node, &leftover);
	if (!matters(node, leftover.bytes))
		return;
	job->tmpfs_left_bytes = leftover.bytes;
	/* The last agent may have died between this and the job's end. */
	for (size_t i = node->leftover_count; i-- > 0;)
		if (node->leftovers[i].job == job->id)
			drop(node, i);
	if (node->leftover_count >= LEFTOVERS_LIMIT) {
		if (leftover.bytes <= node->leftovers[node->leftover_count - 1].bytes)
			return;
		drop(node, node->leftover_count - 1);
	}
	leftover.name = xstrdup(job->group.name);
	leftover.outer_serial = serial_around(node, job);
	ARRAY_APPEND(node->leftovers, node->leftover_count, leftover);
	if (!node->observing)
		save(node);
}
