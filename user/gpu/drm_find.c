// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finds AMD's and Intel's GPUs in sysfs, and reads what never changes. */

#include "base/drm_card.h"
#include "base/file.h"
#include "gpu/drm.h"

#define CLASS_DIRECTORY "/sys/class/drm"

/* The path of the first of the names, which end with NULL, that the directory has. */
static char *first_file(const char *directory, const char *const *names)
{
	for (; directory && *names; names++) {
		AUTO_FREE char *path = xasprintf("%s/%s", directory, *names);

		if (path_exists(path))
			return TAKE_PTR(path);
	}
	return NULL;
}

#define FIRST_FILE(directory, ...) first_file(directory, (const char *const[]){ __VA_ARGS__, NULL })

static char *add_node(struct drm_gpu *gpu, const char *pattern)
{
	AUTO_FREE char *parent = xasprintf("%s/drm", gpu->directory), *numbers = NULL;
	AUTO_PATH_LIST struct path_list list = {};
	struct gpu_reading *reading = &gpu->reading;
	struct gpu_device *device = &reading->devices[reading->device_count];
	char *rest;

	list_matching(parent, pattern, &list);
	if (!list.count || attribute_read(list.paths[0], "dev", &numbers) < 0)
		return NULL;
	device->major = strtoul(numbers, &rest, 10);
	device->minor = strtoul(rest + (*rest == ':'), NULL, 10);
	reading->device_count++;
	return xstrdup(basename(list.paths[0]));
}

static char *find_name(const struct drm_gpu *gpu)
{
	AUTO_FREE char *name = NULL, *id = NULL;

	if (attribute_read(gpu->directory, "product_name", &name) == 0 && *name)
		return TAKE_PTR(name);
	attribute_read(gpu->directory, "device", &id);
	return xasprintf("%s GPU%s%.16s", gpu->reading.vendor == VENDOR_AMD ? "AMD" : "Intel",
			 id ? " " : "", id ?: "");
}

static uint64_t find_memory_size(const struct drm_gpu *gpu)
{
	AUTO_FREE char *text = NULL,
		       *path = FIRST_FILE(gpu->directory, "mem_info_vram_total",
					  "tile0/physical_vram_size_bytes");

	return path && file_read(path, KIB, &text, NULL) == 0 ?
		strtoull(text, NULL, 0) ?: NO_VALUE :
		NO_VALUE;
}

/* Intel gives no lower bound, and some of AMD's give 0, which means "the default" when written. */
void drm_read_limit_range(struct drm_gpu *gpu)
{
	uint64_t least_uw = 0, most_uw = 0;

	if (!gpu->limit_file)
		return;
	if (gpu->reading.vendor == VENDOR_AMD) {
		int r = attribute_read_u64(gpu->hwmon, "power1_cap_min", &least_uw);

		if (!drm_is_refusal(r))
			attribute_read_u64(gpu->hwmon, "power1_cap_max", &most_uw);
	} else {
		attribute_read_u64(gpu->hwmon,
				   streq(basename(gpu->limit_file), "power1_max") ?
					   "power1_rated_max" :
					   "power2_rated_max",
				   &most_uw);
	}
	if (most_uw == 0)
		return;
	gpu->reading.most_limit_mw = most_uw / 1000;
	gpu->reading.least_limit_mw = (least_uw ?: most_uw / 2) / 1000;
}

/* Returns its number among ROCm's GPUs, which include the integrated; NO_VALUE if it is not one. */
static uint64_t find_in_kfd(struct drm_gpu *gpu)
{
	AUTO_PATH_LIST struct path_list nodes = {};
	uint64_t number = 0;

	list_matching(KFD_DIRECTORY "/topology/nodes", "*", &nodes);
	for (size_t i = 0; i < nodes.count; i++) {
		uint64_t id = 0, minor = NO_VALUE;

		if (attribute_read_u64(nodes.paths[i], "gpu_id", &id) < 0 || id == 0)
			continue;
		attribute_read_field(nodes.paths[i], "properties", "drm_render_minor", &minor);
		if (minor == gpu->reading.devices[0].minor) {
			gpu->kfd_id = id;
			return number;
		}
		number++;
	}
	return NO_VALUE;
}

static char *amd_selector(struct drm_gpu *gpu)
{
	uint64_t number = find_in_kfd(gpu);
	AUTO_FREE char *text = NULL;
	uint64_t id = attribute_read(gpu->directory, "unique_id", &text) < 0 ?
		0 :
		strtoull(text, NULL, 16);

	if (id)
		return xasprintf("GPU-%016" PRIx64, id);
	return number == NO_VALUE ? NULL : xasprintf("%" PRIu64, number);
}

static void describe(struct drm_gpu *gpu, const char *pci)
{
	struct gpu_reading *reading = &gpu->reading;
	AUTO_FREE char *i915_idle = NULL;

	/* Not every GPU has a serial number, and one that has may not give it during a reset. */
	reading->uuid =
		xasprintf("%s%s", reading->vendor == VENDOR_AMD ? AMD_PREFIX : INTEL_PREFIX, pci);
	reading_place(reading, pci);
	gpu->render = add_node(gpu, "renderD*");
	gpu->card = add_node(gpu, "card*");
	gpu->is_present = gpu->render;
	reading->name = find_name(gpu);
	reading->memory_total_bytes = find_memory_size(gpu);
	reading->selector = reading->vendor == VENDOR_AMD ? amd_selector(gpu) : NULL;
	gpu->limit_file = reading->vendor == VENDOR_AMD ?
		FIRST_FILE(gpu->hwmon, "power1_cap") :
		FIRST_FILE(gpu->hwmon, "power1_max", "power2_max");
	drm_read_limit_range(gpu);
	gpu->energy_file = FIRST_FILE(gpu->hwmon, "energy1_input", "energy2_input");
	i915_idle = xasprintf("drm/%s/power/rc6_residency_ms", gpu->card ?: "none");
	gpu->idle_file =
		FIRST_FILE(gpu->directory, "tile0/gt0/gtidle/idle_residency_ms", i915_idle);
	gpu->last_limit_mw = NO_VALUE;
}

static void clear_gpu(struct drm_gpu *gpu)
{
	char *const texts[] = { gpu->directory,	 gpu->render,	   gpu->card,	  gpu->hwmon,
				gpu->limit_file, gpu->energy_file, gpu->idle_file };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		free(texts[i]);
	gpu_reading_clear(&gpu->reading);
}

static void add_gpu(struct drm_gpus *gpus, const char *node, unsigned vendors)
{
	CLEANUP(drm_card_clear) struct drm_card card = {};
	struct drm_gpu gpu = {};

	if (!drm_card_find(node, &card) || !(vendors & 1U << card.vendor))
		return;
	gpu.reading = gpu_reading_new(card.vendor);
	gpu.directory = TAKE_PTR(card.directory);
	gpu.hwmon = TAKE_PTR(card.hwmon);
	describe(&gpu, card.pci);
	for_each_drm_gpu(known, gpus)
		if (streq(known->reading.pci, card.pci)) {
			clear_gpu(known);
			*known = gpu;
			return;
		}
	ARRAY_APPEND(gpus->list, gpus->count, gpu);
}

static int compare_addresses(const void *left, const void *right)
{
	const struct drm_gpu *a = left, *b = right;

	return strcmp(a->reading.pci, b->reading.pci);
}

/* The runtimes count only those that are there. */
static void number_the_rest(struct drm_gpus *gpus)
{
	unsigned counts[VENDOR_COUNT] = {};

	for_each_drm_gpu(gpu, gpus) {
		if (!gpu->is_present)
			continue;
		if (!gpu->reading.selector)
			gpu->reading.selector = xasprintf("%u", counts[gpu->reading.vendor]);
		counts[gpu->reading.vendor]++;
	}
}

/* A driver that is loaded again has other numbers for its sensors, though not for its nodes. */
static bool sensors_have_moved(const struct drm_gpus *gpus)
{
	for_each_drm_gpu(gpu, gpus)
		if (gpu->is_present && gpu->hwmon && !path_exists(gpu->hwmon))
			return true;
	return false;
}

void drm_find_gpus(struct drm_gpus *gpus, unsigned vendors)
{
	AUTO_PATH_LIST struct path_list nodes = {};
	AUTO_FREE char *names = xstrdup("");

	list_matching(CLASS_DIRECTORY, "renderD*", &nodes);
	for (size_t i = 0; i < nodes.count; i++)
		REPLACE_PTR(names, xasprintf("%s %s", names, basename(nodes.paths[i])));
	if (gpus->nodes && streq(gpus->nodes, names) && !sensors_have_moved(gpus))
		return;
	REPLACE_PTR(gpus->nodes, TAKE_PTR(names));
	for_each_drm_gpu(gpu, gpus)
		gpu->is_present = false;
	for (size_t i = 0; i < nodes.count; i++)
		add_gpu(gpus, nodes.paths[i], vendors);
	if (gpus->count)
		qsort(gpus->list, gpus->count, sizeof(*gpus->list), compare_addresses);
	number_the_rest(gpus);
}

void drm_forget_gpus(struct drm_gpus *gpus)
{
	for_each_drm_gpu(gpu, gpus)
		clear_gpu(gpu);
	free(gpus->list);
	free(gpus->nodes);
	*gpus = (struct drm_gpus){};
}
