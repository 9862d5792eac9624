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

enum {
	FACT, /* seldom changes, so a brief reading leaves it out */
	IN_EVERY_READING,
};

static const struct field fields[] = {
	{ "uuid", NULL, FIELD_TEXT, IN_EVERY_READING, READING(uuid) },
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
	{ "memory_bytes", NULL, FIELD_AMOUNT, IN_EVERY_READING, READING(memory_bytes) },
	{ "utilization", NULL, FIELD_REAL, IN_EVERY_READING, READING(utilization) },
	{ "watts", NULL, FIELD_REAL, IN_EVERY_READING, READING(watts) },
	{ "energy_mj", NULL, FIELD_AMOUNT, IN_EVERY_READING, READING(energy_mj) },
	{ "limit_mw", NULL, FIELD_AMOUNT, IN_EVERY_READING, READING(limit_mw) },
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

void gpu_reading_copy_facts(struct gpu_reading *to, const struct gpu_reading *from)
{
	for (const struct field *field = fields; field->type; field++) {
		void *member = (char *)to + field->offset;
		const void *source = (const char *)from + field->offset;
		char **text = member;

		if (field->holder != FACT)
			continue;
		if (field->type == FIELD_TEXT)
			free(*text);
		memcpy(member, source, field_member_size(field));
		if (field->type == FIELD_TEXT && *text)
			*text = xstrdup(*text);
	}
	memcpy(to->devices, from->devices, sizeof(to->devices));
	to->device_count = from->device_count;
}

static bool has_same_facts(const struct gpu_reading *a, const struct gpu_reading *b)
{
	bool same = a->device_count == b->device_count &&
		memcmp(a->devices, b->devices, a->device_count * sizeof(*a->devices)) == 0;

	for (const struct field *field = fields; same && field->type; field++) {
		const void *x = (const char *)a + field->offset,
			   *y = (const char *)b + field->offset;

		if (field->type == FIELD_TEXT)
			same = streq(*(char *const *)x ?: "", *(char *const *)y ?: "");
		else if (field->holder == FACT)
			same = memcmp(x, y, field_member_size(field)) == 0;
	}
	return same;
}

static json_t *devices_to_json(const struct gpu_reading *reading)
{
	json_t *devices = json_array();

	for (size_t i = 0; i < reading->device_count; i++)
		json_array_append_new(devices,
				      json_pack("[II]", (json_int_t)reading->devices[i].major,
						(json_int_t)reading->devices[i].minor));
	return devices;
}

static json_t *reading_to_json(const struct gpu_reading *reading, bool is_brief)
{
	json_t *object = json_object();
	json_t *processes = reading->processes_known ? json_array() : json_null();

	for (const struct field *field = fields; field->type; field++)
		if (!is_brief || field->holder != FACT)
			field_put(object, field, (const char *)reading + field->offset, false);
	for (size_t i = 0; reading->processes_known && i < reading->process_count; i++) {
		const struct gpu_process *process = &reading->processes[i];
		json_t *entry = json_add_object(processes);

		json_put_u64(entry, "pid", process->pid);
		json_put_u64(entry, "memory_bytes", process->memory_bytes);
		json_put_real(entry, "utilization", process->utilization);
		json_put_bool(entry, "graphics_only", process->graphics_only);
	}
	if (is_brief)
		json_put_bool(object, "brief", true);
	else
		json_object_set_new(object, "devices", devices_to_json(reading));
	json_object_set_new(object, "processes", processes);
	return object;
}

json_t *gpu_reading_to_json(const struct gpu_reading *reading)
{
	return reading_to_json(reading, false);
}

void gpu_reply_add(json_t *gpus, const struct gpu_reading *reading, struct gpu_facts_sent *sent)
{
	struct gpu_reading *last = &sent->list[json_array_size(gpus)];
	bool is_brief;

	if (json_array_size(gpus) == GPUS_LIMIT)
		return;
	is_brief = last->uuid && !reading->lost && has_same_facts(reading, last);
	json_array_append_new(gpus, reading_to_json(reading, is_brief));
	if (is_brief)
		return;
	gpu_reading_copy_facts(last, reading);
	REPLACE_PTR(last->uuid, reading->uuid ? xstrdup(reading->uuid) : NULL);
}

void gpu_facts_sent_trim(struct gpu_facts_sent *sent, size_t count)
{
	for (size_t i = count; i < sent->count; i++)
		gpu_reading_clear(&sent->list[i]);
	sent->count = count;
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
