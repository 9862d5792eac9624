// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/meter.h"

#include <math.h>

#include "base/clock.h"
#include "base/units.h"
#include "measure/meter_acpi.h"
#include "measure/meter_file.h"

#define CRAY_FILE "/cray/pm_counters/power"
#define INTERVAL_CHECK_NS (5 * NS_PER_SEC) /* each is a call to the board's controller */

const char *meter_source_name(enum meter_source source)
{
	static const char *const names[] = { NULL, "file", "acpi", "rapl", "model" };

	return names[source];
}

const char *meter_scope(const struct meter *meter)
{
	if (meter->source == METER_NONE)
		return NULL;
	return meter->whole_node ? "node" : "cpu";
}

/* The time is by the blade controller's clock, so only its moving counts. */
static int read_file_of_watts(struct meter *meter, uint64_t max_age_ns, double *ret_watts,
			      struct error *error)
{
	const char *path = meter->files.paths[0];
	struct file_reading reading;
	int r = meter_file_read(path, max_age_ns, &reading, error);

	if (r < 0)
		return r;
	if (reading.stamp == 0 || reading.stamp != meter->stamp)
		meter->stamp_ns = monotonic_ns();
	else if (monotonic_ns() - meter->stamp_ns > max_age_ns)
		return error_set(
			error, -ESTALE,
			"%s: it is stale: its time has not moved within PowerMeterTimeout, %s",
			path, format_duration(max_age_ns).text);
	meter->stamp = reading.stamp;
	*ret_watts = reading.watts;
	return 0;
}

static int read_acpi(struct meter *meter, double *ret_watts, struct error *error)
{
	int r = meter_acpi_read(meter, ret_watts, error);

	if (r < 0)
		return r;
	if (monotonic_ns() - meter->interval_read_ns >= INTERVAL_CHECK_NS) {
		meter->interval_ns = meter_acpi_interval_ns(meter);
		meter->interval_read_ns = monotonic_ns();
	}
	return 0;
}

int meter_read(struct meter *meter, uint64_t max_age_ns, double *ret_watts, struct error *error)
{
	switch (meter->source) {
	case METER_FILE:
		return read_file_of_watts(meter, max_age_ns, ret_watts, error);
	case METER_ACPI:
		return read_acpi(meter, ret_watts, error);
	case METER_RAPL:
		return rapl_read(&meter->rapl, monotonic_ns(), ret_watts, error);
	default:
		return error_set(error, -ENODEV, "%s is no meter that can be read", meter->name);
	}
}

static void add_file(struct meter_list *list, const char *name, const char *path)
{
	struct meter meter = { METER_FILE, .whole_node = true, .first_watts = NAN };

	snprintf(meter.name, sizeof(meter.name), "%s", name);
	ARRAY_APPEND(meter.files.paths, meter.files.count, xstrdup(path));
	ARRAY_APPEND(list->meters, list->count, meter);
}

static void list_cray(const struct meter_options *options, struct meter_list *list)
{
	AUTO_FREE char *path = xasprintf("%s" CRAY_FILE, options->sysfs_root);
	struct file_reading reading;
	struct error ignored;

	if (meter_file_read(path, NO_VALUE, &reading, &ignored) == 0)
		add_file(list, "Cray's pm_counters", path);
}

static void list_rapl(const struct meter_options *options, struct meter_list *list,
		      struct error *error)
{
	struct meter meter = { METER_RAPL, "RAPL", .first_watts = NAN,
			       .rapl = rapl_find(options->sysfs_root, RAPL_WHOLE) };
	double watts;

	if (meter.rapl.count == 0)
		error_format(error, "there is no RAPL; try modprobe intel_rapl_msr");
	else if (meter_read(&meter, 0, &watts, error) != -EAGAIN)
		meter_close(&meter);
	else
		ARRAY_APPEND(list->meters, list->count, meter);
}

static void list_model(const struct meter_options *options, struct meter_list *list,
		       struct error *error)
{
	struct meter meter = { METER_MODEL, METER_MODEL_NAME, .whole_node = true,
			       .first_watts = NAN };

	if (options->has_layout)
		ARRAY_APPEND(list->meters, list->count, meter);
	else
		error_format(error, "PowerMeter=model needs PowerLayout=");
}

struct meter_list meter_list(const struct meter_options *options, struct error *error)
{
	const char *choice = options->choice;
	bool all = strcasecmp(choice, "auto") == 0;
	struct meter_list list = {};

	error_format(error, "PowerMeter=none turns metering off");
	if (*choice == '/')
		add_file(&list, "a file of watts", choice);
	if (all)
		list_cray(options, &list);
	if (all || strcasecmp(choice, "acpi") == 0)
		meter_acpi_list(options->sysfs_root, &list, error);
	if (all || strcasecmp(choice, "rapl") == 0)
		list_rapl(options, &list, error);
	if (all || strcasecmp(choice, "model") == 0)
		list_model(options, &list, error);
	if (all)
		error_format(error,
			     "this node has no working power meter; load acpi_power_meter or "
			     "intel_rapl_msr, or set PowerMeter=FILE or PowerLayout=");
	return list;
}

void meter_list_add_witnesses(struct meter_list *list, const struct meter_options *options)
{
	enum meter_source last = list->count ? list->meters[list->count - 1].source : METER_NONE;
	struct error ignored;

	if (strcasecmp(options->choice, "auto") == 0 || last == METER_NONE || last == METER_MODEL)
		return;
	if (last != METER_RAPL)
		list_rapl(options, list, &ignored);
	list_model(options, list, &ignored);
}

void meter_list_remove(struct meter_list *list, size_t index)
{
	meter_close(&list->meters[index]);
	list->count--;
	memmove(&list->meters[index], &list->meters[index + 1],
		(list->count - index) * sizeof(*list->meters));
}

void meter_list_free(struct meter_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		meter_close(&list->meters[i]);
	free(list->meters);
	*list = (struct meter_list){};
}

bool meter_opened(const struct meter *meter)
{
	return meter->source != METER_ACPI || !isnan(meter->first_watts);
}

int meter_open(const struct meter_options *options, struct meter *ret, struct error *error)
{
	CLEANUP(meter_list_free) struct meter_list list = meter_list(options, error);

	*ret = (struct meter){ .source = METER_NONE };
	for (size_t i = 0; i < list.count; i++) {
		if (!meter_opened(&list.meters[i]))
			continue;
		*ret = list.meters[i];
		list.meters[i] = (struct meter){ .source = METER_NONE };
		return 0;
	}
	return -ENODEV;
}

struct meter meter_copy(const struct meter *meter)
{
	struct meter copy = *meter;

	copy.files = (struct path_list){};
	copy.rapl = (struct rapl_zones){};
	for (size_t i = 0; i < meter->files.count; i++)
		ARRAY_APPEND(copy.files.paths, copy.files.count, xstrdup(meter->files.paths[i]));
	return copy;
}

void meter_close(struct meter *meter)
{
	path_list_free(&meter->files);
	rapl_free(&meter->rapl);
	*meter = (struct meter){ .source = METER_NONE };
}
