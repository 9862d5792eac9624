// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/gpu.h"

#include <math.h>

#include "base/drm_card.h"
#include "base/file.h"

#define READING(member) .offset = offsetof(struct gpu_reading, member)
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:"
#define GPU_WATTS_LIMIT 100000
#define GPU_MEMORY_LIMIT_BYTES (1024 * 1024 * GIB)

const char *const gpu_vendor_names[] = { "nvidia", "amd", "intel", NULL };

static const struct field fields[] = {
	{ "uuid", NULL, FIELD_TEXT, READING(uuid) },
	{ "name", NULL, FIELD_TEXT, READING(name) },
	{ "pci", NULL, FIELD_TEXT, READING(pci) },
	{ "vendor", NULL, FIELD_CHOICE, READING(vendor), .names = gpu_vendor_names },
	{ "index", NULL, FIELD_AMOUNT, READING(index) },
	{ "selector", NULL, FIELD_TEXT, READING(selector) },
	{ "cpus", NULL, FIELD_TEXT, READING(cpus) },
	{ "lost", NULL, FIELD_FLAG, READING(lost) },
	{ "mig", NULL, FIELD_FLAG, READING(mig) },
	{ "note", NULL, FIELD_TEXT, READING(note) },
	{ "memory_total_bytes", NULL, FIELD_AMOUNT, READING(memory_total_bytes) },
	{ "memory_bytes", NULL, FIELD_AMOUNT, READING(memory_bytes) },
	{ "utilization", NULL, FIELD_REAL, READING(utilization) },
	{ "watts", NULL, FIELD_REAL, READING(watts) },
	{ "energy_mj", NULL, FIELD_AMOUNT, READING(energy_mj) },
	{ "limit_mw", NULL, FIELD_AMOUNT, READING(limit_mw) },
	{ "least_limit_mw", NULL, FIELD_AMOUNT, READING(least_limit_mw) },
	{ "most_limit_mw", NULL, FIELD_AMOUNT, READING(most_limit_mw) },
	{},
};

void gpu_reading_forget_figures(struct gpu_reading *reading)
{
	reading->memory_bytes = reading->energy_mj = reading->limit_mw = NO_VALUE;
	reading->utilization = reading->watts = NAN;
	reading->processes_known = false;
	reading->process_count = 0;
	free(TAKE_PTR(reading->processes));
}

struct gpu_reading gpu_reading_new(enum gpu_vendor vendor)
{
	struct gpu_reading reading = { .vendor = vendor,
				       .index = NO_VALUE,
				       .memory_total_bytes = NO_VALUE,
				       .least_limit_mw = NO_VALUE,
				       .most_limit_mw = NO_VALUE };

	gpu_reading_forget_figures(&reading);
	return reading;
}

void gpu_reading_clear(struct gpu_reading *reading)
{
	fields_free(fields, reading);
	free(reading->processes);
	*reading = gpu_reading_new(reading->vendor);
}

json_t *gpu_reading_to_json(const struct gpu_reading *reading)
{
	json_t *object = json_object(), *devices = json_array();
	json_t *processes = reading->processes_known ? json_array() : json_null();

	for (const struct field *field = fields; field->type; field++)
		field_put(object, field, (const char *)reading + field->offset, false);
	for (size_t i = 0; i < reading->device_count; i++)
		json_array_append_new(devices,
				      json_pack("[II]", (json_int_t)reading->devices[i].major,
						(json_int_t)reading->devices[i].minor));
	for (size_t i = 0; reading->processes_known && i < reading->process_count; i++) {
		const struct gpu_process *process = &reading->processes[i];
		json_t *entry = json_add_object(processes);

		json_put_u64(entry, "pid", process->pid);
		json_put_u64(entry, "memory_bytes", process->memory_bytes);
		json_put_real(entry, "utilization", process->utilization);
		json_put_bool(entry, "graphics_only", process->graphics_only);
	}
	json_object_set_new(object, "devices", devices);
	json_object_set_new(object, "processes", processes);
	return object;
}

static uint64_t amount_up_to(uint64_t amount, uint64_t limit)
{
	return amount <= limit ? amount : NO_VALUE;
}

static double real_up_to(double value, double limit)
{
	return value >= 0 && value <= limit ? value : NAN;
}

static void get_devices(const json_t *list, struct gpu_reading *reading)
{
	for (size_t i = 0; i < MIN(json_array_size(list), GPU_DEVICES_LIMIT); i++) {
		int major, minor;

		if (json_unpack(json_array_get(list, i), "[ii]", &major, &minor) == 0 &&
		    major > 0 && minor >= 0)
			reading->devices[reading->device_count++] =
				(struct gpu_device){ major, minor };
	}
}

static void get_processes(const json_t *list, struct gpu_reading *reading)
{
	reading->processes_known = json_is_array(list);
	for (size_t i = 0; i < MIN(json_array_size(list), GPU_PROCESSES_LIMIT); i++) {
		const json_t *entry = json_array_get(list, i);
		struct gpu_process process = {
			json_get_u64(entry, "pid"),
			amount_up_to(json_get_u64(entry, "memory_bytes"), GPU_MEMORY_LIMIT_BYTES),
			real_up_to(json_get_real(entry, "utilization"), 1),
			json_get_bool(entry, "graphics_only"),
		};

		if (process.pid > 0 && process.pid <= INT_MAX)
			ARRAY_APPEND(reading->processes, reading->process_count, process);
	}
}

/* These go into paths, lists with commas and the environment. */
static bool is_plain_name(const char *text)
{
	return !text ||
		(*text && strlen(text) < GPU_UUID_LIMIT_BYTES &&
		 !text[strspn(text, NAME_CHARACTERS)]);
}

int gpu_reading_from_json(const json_t *object, struct gpu_reading *ret, struct error *error)
{
	uint64_t *const limits_mw[] = { &ret->limit_mw, &ret->least_limit_mw, &ret->most_limit_mw };
	int r = 0;

	*ret = gpu_reading_new(VENDOR_NVIDIA);
	for (const struct field *field = fields; r == 0 && field->type; field++)
		r = field_get(object, field, (char *)ret + field->offset, error);
	if (r < 0)
		return r;
	if ((!ret->uuid && !ret->lost) || !is_plain_name(ret->uuid) ||
	    !is_plain_name(ret->selector))
		return error_set(error, -EBADMSG, "it has no usable UUID");
	ret->memory_total_bytes = amount_up_to(ret->memory_total_bytes, GPU_MEMORY_LIMIT_BYTES);
	ret->memory_bytes = amount_up_to(ret->memory_bytes, GPU_MEMORY_LIMIT_BYTES);
	ret->utilization = real_up_to(ret->utilization, 1);
	ret->watts = real_up_to(ret->watts, GPU_WATTS_LIMIT);
	for (size_t i = 0; i < ARRAY_SIZE(limits_mw); i++)
		*limits_mw[i] = amount_up_to(*limits_mw[i], GPU_WATTS_LIMIT * UINT64_C(1000));
	get_devices(json_object_get(object, "devices"), ret);
	get_processes(json_object_get(object, "processes"), ret);
	return 0;
}

static unsigned vendor_of_render_node(const char *node)
{
	CLEANUP(drm_card_clear) struct drm_card card = {};

	return drm_card_find(node, &card) ? 1U << card.vendor : 0;
}

unsigned gpu_vendors_present(void)
{
	AUTO_PATH_LIST struct path_list nodes = {};
	unsigned vendors = 0;

	if (path_exists("/proc/driver/nvidia") || path_exists("/dev/nvidiactl") ||
	    path_exists("/dev/nvidia0"))
		vendors |= 1U << VENDOR_NVIDIA;
	list_matching("/sys/class/drm", "renderD*", &nodes);
	for (size_t i = 0; i < nodes.count; i++)
		vendors |= vendor_of_render_node(nodes.paths[i]);
	return vendors;
}

int gpu_vendors_parse(const char *text, unsigned *ret, struct error *error)
{
	AUTO_FREE char *list = xstrdup(text);
	unsigned vendors = 0;

	for (char *rest = strcasecmp(text, "none") == 0 ? NULL : list, *word;
	     (word = strsep(&rest, ","));) {
		enum gpu_vendor vendor = 0;

		while (vendor < VENDOR_COUNT && strcasecmp(word, gpu_vendor_names[vendor]) != 0)
			vendor++;
		if (vendor == VENDOR_COUNT)
			return error_set(error, -EINVAL,
					 "\"%.64s\" is not none, or a list with no spaces such as "
					 "nvidia,amd,intel",
					 text);
		vendors |= 1U << vendor;
	}
	*ret = vendors;
	return 0;
}

char *gpu_vendors_format(unsigned vendors)
{
	char *text = NULL;

	for (enum gpu_vendor vendor = 0; vendor < VENDOR_COUNT; vendor++)
		if (vendors & 1U << vendor)
			REPLACE_PTR(text,
				    xasprintf("%s%s%s", text ?: "", text ? "," : "",
					      gpu_vendor_names[vendor]));
	return text ?: xstrdup("none");
}
