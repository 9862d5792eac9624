// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Keeps each GPU in its place from one reading to the next, and from one agent to the next. */

#include <math.h>

#include "agent/sample/gpu_reader.h"
#include "base/json_file.h"
#include "base/paths.h"

#define TABLE_FILE "gpus.json"
#define TABLE_VERSION 1
#define MOST_WATTS 100000 /* a counter that seems to say more has been reset, or has wrapped */

static struct gpu *place_for(struct gpu_table *table, const struct gpu_reading *reading)
{
	struct gpu *gpu = gpu_find(table, reading->uuid);

	/* One that is too far gone to give its UUID. */
	for (size_t i = 0; !reading->uuid && !gpu && i < table->count; i++)
		if (reading->pci && streq(table->list[i].reading.pci ?: "", reading->pci))
			gpu = &table->list[i];
	if (gpu || !reading->uuid || table->count == GPUS_LIMIT)
		return gpu;
	ARRAY_APPEND(table->list, table->count,
		     (struct gpu){ gpu_reading_new(reading->vendor), .counter_mj = NO_VALUE,
				   .seconds = NAN, .joules = NAN, .total_joules = NAN });
	return &table->list[table->count - 1];
}

static void forget_figures(struct gpu *gpu)
{
	gpu_reading_forget_figures(&gpu->reading);
	free(TAKE_PTR(gpu->owners));
}

/* A lost GPU no longer says what it is, so that stays as it was. */
static void take_reading(const struct node_snapshot *node, struct gpu *gpu,
			 struct gpu_reading *reading)
{
	struct gpu_reading old = gpu->reading;

	gpu->fresh = true;
	if (reading->lost && old.uuid) {
		gpu->reading.lost = true;
		REPLACE_PTR(gpu->reading.note, TAKE_PTR(reading->note));
	} else {
		REPLACE_PTR(gpu->owners,
			    sample_gpu_owners(node, reading, gpu->owners, old.process_count));
		gpu->reading = *reading;
		*reading = old;
	}
}

/* The counter also covers a time in which no reading came. */
static void end_interval(struct gpu *gpu, uint64_t now)
{
	uint64_t counter_mj = gpu->reading.energy_mj;
	double seconds = (double)(now - gpu->read_ns) / NS_PER_SEC;
	double joules = ((double)counter_mj - (double)gpu->counter_mj) / 1000;

	if (counter_mj == NO_VALUE || gpu->counter_mj == NO_VALUE || joules < 0 ||
	    joules > MOST_WATTS * fmax(seconds, 1))
		joules = gpu->missed ? NAN : gpu->reading.watts * seconds;
	gpu->seconds = gpu->read_ns ? seconds : NAN;
	gpu->joules = gpu->read_ns ? joules : NAN;
	if (!isnan(gpu->joules))
		gpu->total_joules = fmax(gpu->total_joules, 0) + gpu->joules;
	gpu->counter_mj = counter_mj;
	gpu->read_ns = now;
	gpu->missed = false;
}

static bool is_same_hardware(const struct gpu_reading *a, const struct gpu_reading *b)
{
	return a->uuid && a->mig == b->mig && a->device_count == b->device_count &&
		memcmp(a->devices, b->devices, sizeof(a->devices)) == 0;
}

static bool take_readings(struct node_snapshot *node, const json_t *readings)
{
	struct gpu_table *table = &node->gpus;
	bool changed = false;

	for (size_t i = 0; i < json_array_size(readings); i++) {
		CLEANUP(gpu_reading_clear) struct gpu_reading reading = {};
		const json_t *entry = json_array_get(readings, i);
		bool is_brief = json_get_bool(entry, "brief");
		struct gpu *gpu = NULL;
		struct error error;

		if (gpu_reading_from_json(entry, &reading, &error) == 0)
			gpu = is_brief ? gpu_find(table, reading.uuid) : place_for(table, &reading);
		if (gpu && is_brief)
			gpu_reading_copy_facts(&reading, &gpu->reading);
		if (gpu && !gpu->fresh) {
			changed |= !reading.lost && !is_same_hardware(&gpu->reading, &reading);
			take_reading(node, gpu, &reading);
		} else if (!gpu) {
			table->nameless++;
		}
	}
	return changed;
}

/* Only when Vendors= no longer has its vendor. */
static bool drop_unwanted(struct gpu_table *table)
{
	size_t kept = 0, before = table->count;

	for (struct gpu *gpu = table->list; gpu && gpu < table->list + before; gpu++) {
		if (table->vendors & 1U << gpu->reading.vendor) {
			table->list[kept++] = *gpu;
			continue;
		}
		gpu_reading_clear(&gpu->reading);
		free(gpu->owners);
	}
	table->count = kept;
	return kept < before;
}

bool gpu_table_update(struct node_snapshot *node, const json_t *readings)
{
	struct gpu_table *table = &node->gpus;
	bool changed;

	table->nameless = 0;
	for_each_gpu(gpu, node)
		gpu->fresh = false;
	changed = take_readings(node, readings);
	for_each_gpu(gpu, node) {
		if (!gpu_is_up(gpu)) {
			forget_figures(gpu);
			gpu->seconds = gpu->joules = NAN;
			gpu->missed = true;
		} else if (table->ends_interval) {
			end_interval(gpu, node->now_ns);
		}
	}
	return drop_unwanted(table) || changed;
}

void gpu_table_free(struct gpu_table *table)
{
	table->vendors = 0;
	drop_unwanted(table);
	free(table->list);
	free(table->trouble);
	*table = (struct gpu_table){};
}

void gpu_table_save(const struct node_snapshot *node, bool handing_over)
{
	AUTO_JSON json_t *stored = json_pack("{s:i, s:[]}", "version", TABLE_VERSION, "gpus");
	AUTO_FREE char *path = run_path(TABLE_FILE);

	if (node->observing || (handing_over && node->gpus.count == 0))
		return;
	for_each_gpu(gpu, node) {
		struct gpu_reading facts = gpu->reading;
		json_t *entry;

		facts.processes = NULL;
		gpu_reading_forget_figures(&facts);
		facts.energy_mj = handing_over ? gpu->counter_mj : NO_VALUE;
		entry = gpu_reading_to_json(&facts);
		json_put_u64(entry, "read_ns", handing_over ? gpu->read_ns : 0);
		json_array_append_new(json_object_get(stored, "gpus"), entry);
	}
	/* If this fails, the next agent knows the GPUs only once its helper has answered. */
	json_write_file(path, stored, 0600, SURVIVES_CRASH);
}

void gpu_table_load(struct node_snapshot *node)
{
	AUTO_FREE char *path = run_path(TABLE_FILE);
	AUTO_JSON json_t *stored =
		node->observing ? NULL : json_read_versioned(path, TABLE_VERSION);
	const json_t *list = json_object_get(stored, "gpus");

	take_readings(node, list);
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *entry = json_array_get(list, i);
		struct gpu *gpu = gpu_find(&node->gpus, json_get_text(entry, "uuid"));

		if (!gpu)
			continue;
		gpu->counter_mj = gpu->reading.energy_mj;
		gpu->read_ns = MIN((uint64_t)json_get_int(entry, "read_ns"), monotonic_ns());
		gpu->fresh = false;
		gpu->missed = true;
		forget_figures(gpu);
	}
	/* The counters are good for one agent only, or their energy would be charged twice. */
	if (node->gpus.count > 0)
		gpu_table_save(node, false);
}
