// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/meter_acpi.h"

#include <math.h>

#include "measure/meter_file.h"

#define ATTRIBUTE "/power1_average"
#define INTERVAL_LIMIT_MS (3600 * UINT64_C(1000))
#define WHOLE_SHARE 0.75 /* of the highest meter: one that reads less measures a part */
#define CREDIBLE_NODE_WATTS 30000

/* A socket's meters lie one inside another, as in "Module Power Socket 0" on Grace Hopper. */
enum level {
	LEVEL_NONE, /* not a socket's */
	LEVEL_RAIL, /* CPU, SysIO, DRAM: side by side */
	LEVEL_SOCKET, /* Grace, Total: the rails, memory and regulators */
	LEVEL_MODULE, /* that and the GPUs */
};

struct device {
	char *path;
	char *label; /* power1_oem_info */
	char *measures; /* the devices that its _PMD names */
	double watts; /* NAN if it gave none; it may be 0 */
	enum level level;
	unsigned long socket;
	bool used;
};

struct devices {
	struct device *at;
	size_t count;
};

static void devices_free(struct devices *devices)
{
	for (size_t i = 0; i < devices->count; i++) {
		free(devices->at[i].path);
		free(devices->at[i].label);
		free(devices->at[i].measures);
	}
	free(devices->at);
}

static void classify(struct device *device)
{
	static const char *const rails[] = { "CPU", "SysIO", "SoC ", "DRAM" };
	const char *number = strcasestr(device->label, "socket");

	if (!number)
		return;
	device->socket = strtoul(number + strcspn(number, "0123456789"), NULL, 10);
	device->level = strcasestr(device->label, "Module") ? LEVEL_MODULE : LEVEL_SOCKET;
	for (size_t i = 0; i < ARRAY_SIZE(rails); i++)
		if (strcasestr(device->label, rails[i]))
			device->level = LEVEL_RAIL;
}

/* The links stay with the ACPI device, wherever a kernel puts the attributes. */
static char *measured_devices(const char *hwmon)
{
	static const char *const places[] = { "device/measures", "device/firmware_node/measures" };
	AUTO_PATH_LIST struct path_list links = {};
	char *names = xstrdup("");

	for (size_t i = 0; i < ARRAY_SIZE(places) && links.count == 0; i++) {
		AUTO_FREE char *dir = xasprintf("%s/%s", hwmon, places[i]);

		list_matching(dir, "*", &links);
	}
	for (size_t i = 0; i < links.count; i++)
		REPLACE_PTR(names, xasprintf("%s%s", names, strrchr(links.paths[i], '/')));
	return names;
}

/* GPUs have a power1_average too, so the name decides. */
static bool add_device(const char *hwmon, const char *dir, struct devices *devices,
		       struct error *error)
{
	AUTO_FREE char *name = NULL, *path = xasprintf("%s" ATTRIBUTE, dir);
	struct file_reading reading = { .watts = NAN };
	struct device device = {};

	if (attribute_read(dir, "name", &name) < 0)
		attribute_read(hwmon, "name", &name);
	if (!name || !streq(name, "power_meter") || !path_exists(path))
		return false;
	if (meter_attribute_read(path, &reading, error) < 0 && reading.watts != 0)
		reading.watts = NAN;
	device = (struct device){ TAKE_PTR(path), NULL, measured_devices(hwmon),
				  .watts = reading.watts };
	if (attribute_read(dir, "power1_oem_info", &device.label) < 0)
		device.label = xstrdup("");
	classify(&device);
	ARRAY_APPEND(devices->at, devices->count, device);
	return true;
}

static void add_part(struct meter *meter, const struct device *device)
{
	ARRAY_APPEND(meter->files.paths, meter->files.count, xstrdup(device->path));
	meter->first_watts += device->watts == 0 && !meter->parts_may_be_off ? NAN : device->watts;
}

static bool is_twin(const struct device *a, const struct device *b)
{
	return streq(a->label, b->label) && streq(a->measures, b->measures);
}

/* As "PSU 1" and "PSU 2" are. One that measures the whole system bus is no part of a smaller. */
static bool is_sibling(const struct device *a, const struct device *b)
{
	const char *left = a->label, *right = b->label;

	for (;; left++, right++) {
		left += strspn(left, "0123456789");
		right += strspn(right, "0123456789");
		if (*left != *right || !*left)
			break;
	}
	return *left == *right && a->level == b->level &&
		!strstr(a->measures, "LNXSYBUS") == !strstr(b->measures, "LNXSYBUS");
}

/* A twin measures the same thing again, and so begins a sum of its own. */
static bool is_next_part(const struct devices *devices, size_t first, size_t index)
{
	for (size_t i = first; i < index; i++)
		if (is_twin(&devices->at[i], &devices->at[index]))
			return false;
	return !devices->at[index].used && is_sibling(&devices->at[first], &devices->at[index]);
}

/* The first device with its siblings, whatever they read just now. */
static struct meter sum_of_siblings(struct devices *devices, size_t first)
{
	const struct device *eldest = &devices->at[first];
	struct meter meter = { .source = METER_ACPI, .parts_may_be_off = true };

	meter.whole_node = !strcasestr(eldest->label, "CPU") &&
		!strstr(eldest->measures, "LNXCPU") && !strstr(eldest->measures, "ACPI0007");
	for (size_t i = first; i < devices->count; i++) {
		if (!is_next_part(devices, first, i))
			continue;
		add_part(&meter, &devices->at[i]);
		devices->at[i].used = true;
	}
	meter.first_watts = meter.first_watts ?: NAN;
	return meter;
}

/* Of two meters of one socket, whether the first is taken in place of the second. */
static bool replaces(const struct device *a, const struct device *b)
{
	if (a->level == LEVEL_RAIL && b->level == LEVEL_RAIL && !streq(a->label, b->label))
		return false;
	if (a->level != b->level)
		return a->level > b->level;
	if (isnan(a->watts) != isnan(b->watts))
		return isnan(b->watts);
	return a->watts > b->watts || (!(a->watts < b->watts) && a < b);
}

static bool is_replaced(const struct devices *devices, const struct device *device, enum level top)
{
	for (const struct device *other = devices->at; other < devices->at + devices->count;
	     other++)
		if (other->level != LEVEL_NONE && other->level <= top &&
		    other->socket == device->socket && replaces(other, device))
			return true;
	return false;
}

static bool has_level(const struct devices *devices, enum level level)
{
	for (size_t i = 0; i < devices->count; i++)
		if (devices->at[i].level == level)
			return true;
	return false;
}

/* Of each socket, the widest meter at up to that level. Returns whether their sum works. */
static bool add_sum_of_sockets(const struct devices *devices, enum level top,
			       struct meter_list *list)
{
	static const char *const names[] = { NULL, "rail", "socket", "module" };
	struct meter meter = { .source = METER_ACPI, .parts_may_be_off = top == LEVEL_RAIL };

	if (!has_level(devices, top))
		return false;
	for (size_t i = 0; i < devices->count; i++) {
		const struct device *device = &devices->at[i];

		if (device->level != LEVEL_NONE && device->level <= top &&
		    !is_replaced(devices, device, top))
			add_part(&meter, device);
	}
	meter.first_watts = meter.first_watts ?: NAN;
	snprintf(meter.name, sizeof(meter.name), "the sum of the ACPI %s meters", names[top]);
	ARRAY_APPEND(list->meters, list->count, meter);
	return !isnan(meter.first_watts);
}

/* A part never reads more than its whole. */
static bool is_wider(const struct meter *a, const struct meter *b)
{
	if (a->whole_node != b->whole_node)
		return a->whole_node;
	return a->first_watts > 1.1 * b->first_watts;
}

static bool names_a_part(const char *label)
{
	static const char *const parts[] = { "fan", "memory", "DIMM",	"DRAM",
					     "GPU", "disk",   "storage" };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (strcasestr(label, parts[i]))
			return !strcasestr(label, "CPU");
	return false;
}

/* A part's meter follows neither the node nor its CPUs, so it can neither steer nor judge. */
static void drop_parts(struct meter_list *list, size_t first)
{
	double most_watts = 0;
	size_t kept = first;

	for (size_t i = first; i < list->count; i++)
		if (list->meters[i].whole_node && list->meters[i].first_watts < CREDIBLE_NODE_WATTS)
			most_watts = MAX(most_watts, list->meters[i].first_watts);
	for (size_t i = first; i < list->count; i++) {
		struct meter *meter = &list->meters[i];

		if (meter->whole_node && meter->first_watts < WHOLE_SHARE * most_watts)
			path_list_free(&meter->files);
		else
			list->meters[kept++] = *meter;
	}
	list->count = kept;
}

static void add_other_sums(struct devices *devices, struct meter_list *list)
{
	size_t first = list->count;

	for (size_t i = 0; i < devices->count; i++) {
		struct meter meter;
		size_t place = list->count;

		if (devices->at[i].used || devices->at[i].level != LEVEL_NONE ||
		    names_a_part(devices->at[i].label))
			continue;
		meter = sum_of_siblings(devices, i);
		snprintf(meter.name, sizeof(meter.name), "%s",
			 meter.files.count > 1 ? "the sum of the ACPI power meters" :
						 "the ACPI power meter");
		if (place > first)
			snprintf(meter.name, sizeof(meter.name), "ACPI power meter %zu",
				 place - first + 1);
		ARRAY_APPEND(list->meters, list->count, meter);
		for (; place > first && is_wider(&meter, &list->meters[place - 1]); place--)
			list->meters[place] = list->meters[place - 1];
		list->meters[place] = meter;
	}
	drop_parts(list, first);
}

void meter_acpi_list(const char *sysfs_root, struct meter_list *list, struct error *error)
{
	AUTO_FREE char *class = xasprintf("%s/class/hwmon", sysfs_root);
	CLEANUP(devices_free) struct devices devices = {};
	AUTO_PATH_LIST struct path_list dirs = {};
	size_t first = list->count;

	error_format(error, "there is no ACPI power meter; try modprobe acpi_power_meter");
	list_matching(class, "hwmon*", &dirs);
	for (size_t i = 0; i < dirs.count; i++) {
		AUTO_FREE char *older = xasprintf("%s/device", dirs.paths[i]);

		if (!add_device(dirs.paths[i], dirs.paths[i], &devices, error))
			add_device(dirs.paths[i], older, &devices, error);
	}
	add_other_sums(&devices, list);
	add_sum_of_sockets(&devices, LEVEL_MODULE, list);
	if (!add_sum_of_sockets(&devices, LEVEL_SOCKET, list))
		add_sum_of_sockets(&devices, LEVEL_RAIL, list);
	for (size_t i = first; i < list->count; i++)
		list->meters[i].interval_ns = meter_acpi_interval_ns(&list->meters[i]);
}

int meter_acpi_read(const struct meter *meter, double *ret_watts, struct error *error)
{
	double watts = 0;

	for (size_t i = 0; i < meter->files.count; i++) {
		struct file_reading reading = { .watts = NAN };
		int r = meter_attribute_read(meter->files.paths[i], &reading, error);

		if (r < 0 && !(meter->parts_may_be_off && reading.watts == 0))
			return r;
		watts += reading.watts;
	}
	if (watts == 0)
		return -ERANGE; /* the last part has said why */
	*ret_watts = watts;
	return 0;
}

uint64_t meter_acpi_interval_ns(const struct meter *meter)
{
	uint64_t longest_ms = 0;

	for (size_t i = 0; i < meter->files.count; i++) {
		const char *path = meter->files.paths[i];
		AUTO_FREE char *dir =
			xasprintf("%.*s", (int)(strlen(path) - strlen(ATTRIBUTE)), path);
		uint64_t interval_ms = 0;

		/* Firmware that does not know answers 0xffffffff. */
		if (attribute_read_u64(dir, "power1_average_interval", &interval_ms) == 0 &&
		    interval_ms <= INTERVAL_LIMIT_MS)
			longest_ms = MAX(longest_ms, interval_ms);
	}
	return longest_ms * NS_PER_MS;
}
