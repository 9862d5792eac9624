// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/power_settings.h"

#include "base/units.h"
#include "config/layout.h"
#include "config/spelling.h"

int power_parse_watts(const char *text, void *ret_watts, struct error *error)
{
	return parse_watts(text, ret_watts, error);
}

int power_parse_cap(const char *text, void *ret_watts, struct error *error)
{
	bool none = strcasecmp(text, "off") == 0 || means_unlimited(text);

	return parse_watts(none ? "0" : text, ret_watts, error);
}

int power_check_meter(const struct power_settings *settings, struct error *error)
{
	static const char *const kinds[] = { "auto", "acpi", "rapl", "model", "none", NULL };

	for (const char *const *kind = kinds; *kind; kind++)
		if (strcasecmp(settings->meter, *kind) == 0 || *settings->meter == '/')
			return 0;
	error_format(error, "\"%.64s\" is not auto, acpi, rapl, model, none or an absolute path",
		     settings->meter);
	error_suggest(error, spelling_likely_among(settings->meter, kinds));
	return -EINVAL;
}

static const struct power_node *find_entry(const struct layout *layout, const char *name)
{
	for (size_t i = 0; i < layout->model.node_count; i++)
		if (streq(layout_name(layout, &layout->nodes[i]).text, name))
			return &layout->model.nodes[i];
	return NULL;
}

static struct power_node *copy_entry(const struct power_node *entry)
{
	size_t count = entry->step_count;
	struct power_node *copy = xcalloc(1, sizeof(*copy) + 2 * count * sizeof(uint64_t));

	*copy = *entry;
	copy->step_khz = (uint64_t *)(copy + 1);
	copy->step_mw = (int64_t *)copy->step_khz + count;
	for (size_t i = 0; i < count; i++) {
		copy->step_khz[i] = entry->step_khz[i];
		copy->step_mw[i] = entry->step_mw[i];
	}
	return copy;
}

int power_take_entry(struct power_settings *settings, const struct layout *layout, const char *node,
		     struct error *error)
{
	AUTO_FREE char *short_name = xasprintf("%.*s", (int)strcspn(node, "."), node);
	const struct power_node *entry;

	entry = layout->model.node_count == 1 ? layout->model.nodes :
		find_entry(layout, node)      ?:
						find_entry(layout, short_name);
	if (!entry)
		return error_set(error, -EINVAL,
				 "%s has no node named %s; ballast power calibrate writes an entry",
				 settings->layout_path, short_name);
	settings->layout = copy_entry(entry);
	return 0;
}
