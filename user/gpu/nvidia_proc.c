// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What NVIDIA's kernel module says of a GPU that the library will not open. */

#include "base/file.h"
#include "gpu/nvidia.h"

#define GPUS_DIRECTORY "/proc/driver/nvidia/gpus"

static char *value_of(const char *text, const char *key)
{
	const char *value = strstr(text, key);

	if (!value)
		return NULL;
	value += strlen(key);
	value += strspn(value, " \t");
	return xasprintf("%.*s", (int)strcspn(value, "\n"), value);
}

/* It has question marks until the GPU has been started once. */
static char *uuid_in(const char *text)
{
	AUTO_FREE char *uuid = value_of(text, "GPU UUID:");

	return uuid && skip_prefix(uuid, "GPU-") && !strchr(uuid, '?') ? TAKE_PTR(uuid) : NULL;
}

static void identify(const char *directory, struct gpu_reading *reading)
{
	AUTO_FREE char *text = NULL, *uuid = NULL;
	uint64_t minor;

	reading_place(reading, basename(directory));
	if (attribute_read(directory, "information", &text) < 0)
		return;
	REPLACE_PTR(reading->name, value_of(text, "Model:"));
	if (text_field(text, "Device Minor", &minor) == 0) {
		reading->devices[0] = (struct gpu_device){ NVIDIA_MAJOR, minor };
		reading->device_count = 1;
	}
	uuid = uuid_in(text);
	if (uuid) {
		REPLACE_PTR(reading->selector, xstrdup(uuid));
		reading->uuid = TAKE_PTR(uuid);
	}
}

/* Indexes follow the PCI addresses. If the two lists do not line up, nothing is guessed. */
void nvidia_identify_from_proc(struct gpu_reading *const *readings, size_t count)
{
	AUTO_PATH_LIST struct path_list list = {};
	AUTO_FREE char **sorted = xcalloc(count + 1, sizeof(*sorted));

	if (list_matching(GPUS_DIRECTORY, "*:*", &list) < 0 || list.count != count)
		return;
	/* They are hexadecimal, which the listing's own order gets wrong. */
	for (size_t i = 0; i < count; i++) {
		size_t place = 0;

		for (size_t j = 0; j < count; j++)
			place += strcmp(list.paths[j], list.paths[i]) < 0;
		sorted[place] = list.paths[i];
		if (readings[place]->pci && !streq(readings[place]->pci, basename(list.paths[i])))
			return;
	}
	for (size_t i = 0; i < count; i++)
		if (!readings[i]->uuid)
			identify(sorted[i], readings[i]);
}

bool nvidia_proc_may_have(const char *uuid, size_t library_count)
{
	AUTO_PATH_LIST struct path_list list = {};

	list_matching(GPUS_DIRECTORY, "*:*", &list);
	for (size_t i = 0; i < list.count; i++) {
		AUTO_FREE char *text = NULL, *listed = NULL;

		if (attribute_read(list.paths[i], "information", &text) == 0)
			listed = uuid_in(text);
		if (listed ? streq(listed, uuid) : list.count > library_count)
			return true;
	}
	return false;
}
