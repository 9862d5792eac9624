// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/drm_card.h"

#include "base/file.h"

/* The last part of where DIRECTORY/NAME leads, or NULL. */
static char *link_name(const char *directory, const char *name)
{
	AUTO_FREE char *link = xasprintf("%s/%s", directory, name);
	char target[PATH_MAX];

	return host.files->read_link(link, target, sizeof(target)) < 0 ? NULL :
									 xstrdup(basename(target));
}

static bool attribute_is(const char *directory, const char *name, const char *expected)
{
	AUTO_FREE char *text = NULL;

	return directory && attribute_read(directory, name, &text) == 0 && streq(text, expected);
}

/* i915 has one more for each of its tiles. */
static char *find_hwmon(const char *directory, const char *driver)
{
	AUTO_FREE char *parent = xasprintf("%s/hwmon", directory);
	AUTO_PATH_LIST struct path_list list = {};

	list_matching(parent, "hwmon*", &list);
	for (size_t i = 0; i < list.count; i++)
		if (attribute_is(list.paths[i], "name", driver))
			return xstrdup(list.paths[i]);
	return NULL;
}

/*
 * Only AMD's small APUs have a northbridge voltage. Intel's integrated GPU is always at this
 * address, and has no sensors of its own.
 */
static bool is_integrated(enum gpu_vendor vendor, const char *pci, const char *hwmon)
{
	return vendor == VENDOR_AMD ? attribute_is(hwmon, "in1_label", "vddnb") :
				      skip_prefix(pci, "0000:00:02.") && !hwmon;
}

bool drm_card_find(const char *node, struct drm_card *ret)
{
	AUTO_FREE char *driver = link_name(node, "device/driver");

	*ret = (struct drm_card){ .pci = link_name(node, "device") };
	if (!ret->pci || !driver ||
	    !(streq(driver, "amdgpu") || streq(driver, "i915") || streq(driver, "xe")))
		return false;
	ret->vendor = streq(driver, "amdgpu") ? VENDOR_AMD : VENDOR_INTEL;
	ret->directory = xasprintf("/sys/bus/pci/devices/%s", ret->pci);
	ret->hwmon = find_hwmon(ret->directory, driver);
	return !is_integrated(ret->vendor, ret->pci, ret->hwmon);
}

void drm_card_clear(struct drm_card *card)
{
	free(TAKE_PTR(card->pci));
	free(TAKE_PTR(card->directory));
	free(TAKE_PTR(card->hwmon));
}
