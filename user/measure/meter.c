// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/meter.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"

#define BLANKS " \t\r\n"
#define FILE_LIMIT_BYTES 255
#define NODE_WATTS_LIMIT 1e6 /* firmware that does not know answers 0xffffffff mW */

const char *meter_source_name(enum meter_source source)
{
	static const char *const names[] = { NULL, "file", "acpi", "rapl", "model" };

	return names[source];
}

const char *meter_scope(enum meter_source source)
{
	if (source == METER_NONE)
		return NULL;
	return source == METER_RAPL ? "cpu" : "node";
}

/* Whoever can write the file can slow every job, or lift the cap. */
static int check_file(const struct stat *status, uint64_t max_age_ns, struct error *error)
{
	int64_t age_ns;

	if (!S_ISREG(status->st_mode))
		return error_set(error, -EINVAL, "it is not a regular file");
	if ((status->st_uid != 0 && status->st_uid != geteuid()) ||
	    status->st_mode & (S_IWGRP | S_IWOTH))
		return error_set(error, -EPERM, "root must own it, and nobody else may write it");
	age_ns = (int64_t)(realtime_ns() - status->st_mtim.tv_sec * NS_PER_SEC -
			   status->st_mtim.tv_nsec);
	if ((uint64_t)llabs(age_ns) > max_age_ns)
		return error_set(error, -ESTALE,
				 "it is stale: nothing has written it within PowerMeterTimeout, %s",
				 format_duration(max_age_ns).text);
	return 0;
}

/* A number, perhaps with a unit after it, among any blanks. */
static int parse_reading(char *text, double *ret_watts, struct error *error)
{
	char *rest = NULL, *number = strtok_r(text + strspn(text, "\xef\xbb\xbf"), BLANKS, &rest);
	const char *unit = number ? strtok_r(NULL, BLANKS, &rest) : NULL;
	bool plain = !unit || strcasecmp(unit, "W") == 0 || strcasecmp(unit, "Watts") == 0;

	if (!number || !plain || (unit && strtok_r(NULL, BLANKS, &rest)))
		return error_set(error, -EINVAL, "it must hold one number of watts");
	return parse_watts(number, ret_watts, error);
}

static int read_gauge(enum meter_source source, const char *path, uint64_t max_age_ns,
		      double *ret_watts, struct error *error)
{
	char text[FILE_LIMIT_BYTES + 2] = "";
	struct stat status;
	ssize_t size = host.files->peek(path, &status, text, sizeof(text) - 1);
	int r;

	if (size < 0)
		return error_errno(error, (int)size, "cannot open or read it");
	r = source == METER_FILE ? check_file(&status, max_age_ns, error) : 0;
	if (r < 0)
		return r;
	if (size > FILE_LIMIT_BYTES)
		return error_set(error, -EFBIG, "it is longer than %d bytes", FILE_LIMIT_BYTES);
	return parse_reading(text, ret_watts, error);
}

int meter_read_gauge(enum meter_source source, const char *path, uint64_t max_age_ns,
		     double *ret_watts, struct error *error)
{
	double watts = 0;
	int r = read_gauge(source, path, max_age_ns, &watts, error);

	if (source == METER_ACPI)
		watts /= 1e6;
	if (r == 0 && (watts == 0 || watts > NODE_WATTS_LIMIT))
		r = error_set(error, -ERANGE, "it says %g W, which no running node draws", watts);
	if (r < 0)
		error_prefix(error, "%s: ", path);
	else
		*ret_watts = watts;
	return r;
}

/* GPUs have a power1_average too, so the name decides. */
static int try_acpi(const char *dir, struct meter *ret, struct error *error)
{
	AUTO_FREE char *name = NULL, *path = xasprintf("%s/power1_average", dir);
	uint64_t interval_ms = 0;
	double watts;

	if (attribute_read(dir, "name", &name) < 0 || !streq(name, "power_meter") ||
	    !path_exists(path) || meter_read_gauge(METER_ACPI, path, 0, &watts, error) < 0)
		return -ENODEV;
	attribute_read_u64(dir, "power1_average_interval", &interval_ms);
	*ret = (struct meter){ METER_ACPI, TAKE_PTR(path), .interval_ns = interval_ms * NS_PER_MS };
	return 0;
}

static int open_acpi(const struct meter_options *options, struct meter *ret, struct error *error)
{
	AUTO_FREE char *class = xasprintf("%s/class/hwmon", options->sysfs_root);
	AUTO_PATH_LIST struct path_list dirs = {};

	error_format(error, "there is no ACPI power meter; try modprobe acpi_power_meter");
	list_matching(class, "hwmon*", &dirs);
	for (size_t i = 0; i < dirs.count; i++) {
		AUTO_FREE char *older = xasprintf("%s/device", dirs.paths[i]);

		if (try_acpi(dirs.paths[i], ret, error) == 0 || try_acpi(older, ret, error) == 0)
			return 0;
	}
	return -ENODEV;
}

static int open_rapl(const struct meter_options *options, struct meter *ret, struct error *error)
{
	struct rapl_zones zones = rapl_find(options->sysfs_root, RAPL_WHOLE);
	double watts;

	if (zones.count == 0)
		return error_set(error, -ENODEV, "there is no RAPL; try modprobe intel_rapl_msr");
	if (rapl_read(&zones, monotonic_ns(), &watts, error) != -EAGAIN) {
		rapl_free(&zones);
		return -ENODEV;
	}
	*ret = (struct meter){ METER_RAPL, .rapl = zones };
	return 0;
}

static int open_model(const struct meter_options *options, struct meter *ret, struct error *error)
{
	if (!options->has_layout)
		return error_set(error, -ENODEV, "PowerMeter=model needs PowerLayout=");
	ret->source = METER_MODEL;
	return 0;
}

int meter_open(const struct meter_options *options, struct meter *ret, struct error *error)
{
	static const struct {
		enum meter_source source;
		int (*open)(const struct meter_options *, struct meter *, struct error *);
	} kinds[] = { { METER_ACPI, open_acpi },
		      { METER_RAPL, open_rapl },
		      { METER_MODEL, open_model } };

	*ret = (struct meter){ .source = METER_NONE };
	if (*options->choice == '/') {
		*ret = (struct meter){ METER_FILE, .path = xstrdup(options->choice) };
		return 0;
	}
	if (strcasecmp(options->choice, "none") == 0)
		return error_set(error, -ENODEV, "PowerMeter=none turns metering off");
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (strcasecmp(options->choice, meter_source_name(kinds[i].source)) == 0)
			return kinds[i].open(options, ret, error);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (kinds[i].open(options, ret, error) == 0)
			return 0;
	return error_set(error, -ENODEV,
			 "this node has no working power meter; load acpi_power_meter or "
			 "intel_rapl_msr, or set PowerMeter=FILE or PowerLayout=");
}

void meter_close(struct meter *meter)
{
	free(meter->path);
	rapl_free(&meter->rapl);
	*meter = (struct meter){ .source = METER_NONE };
}
