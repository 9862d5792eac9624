// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/meter_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"

#define BLANKS " \t\r\n"
#define FILE_LIMIT_BYTES 255
#define WORD_LIMIT 4
#define NODE_WATTS_LIMIT 1e6 /* firmware that does not know answers 0xffffffff mW */

/* Whoever can write the file can slow every job, or lift the cap. */
static int check_file(const struct stat *status, size_t size, uint64_t max_age_ns,
		      struct error *error)
{
	int64_t age_ns;

	if (!S_ISREG(status->st_mode))
		return error_set(error, -EINVAL, "it is not a regular file");
	if ((status->st_uid != 0 && status->st_uid != geteuid()) ||
	    status->st_mode & (S_IWGRP | S_IWOTH))
		return error_set(error, -EPERM, "root must own it, and nobody else may write it");
	/* sysfs makes the text as it is read, and its sizes and dates mean nothing. */
	if (status->st_blocks == 0 && (size_t)status->st_size != size)
		return 0;
	age_ns = (int64_t)(realtime_ns() - status->st_mtim.tv_sec * NS_PER_SEC -
			   status->st_mtim.tv_nsec);
	if ((uint64_t)llabs(age_ns) > max_age_ns)
		return error_set(error, -ESTALE,
				 "it is stale: nothing has written it within PowerMeterTimeout, %s",
				 format_duration(max_age_ns).text);
	return 0;
}

/* Among any blanks: a number, perhaps its unit, and after that perhaps Cray's time. */
static int parse_reading(char *text, struct file_reading *ret, struct error *error)
{
	char *words[WORD_LIMIT + 1], *rest = NULL;
	size_t count = 0;
	int64_t stamp = 0;

	text += strspn(text, "\xef\xbb\xbf");
	while (count < ARRAY_SIZE(words) &&
	       (words[count] = strtok_r(count ? NULL : text, BLANKS, &rest)))
		count++;
	if (count == WORD_LIMIT && strcasecmp(words[3], "us") == 0 &&
	    parse_integer(words[2], 0, INT64_MAX, &stamp, error) == 0)
		count = 2;
	if (count == 2 && (strcasecmp(words[1], "W") == 0 || strcasecmp(words[1], "Watts") == 0))
		count = 1;
	if (count != 1)
		return error_set(error, -EINVAL, "it must hold one number of watts");
	ret->stamp = (uint64_t)stamp;
	return parse_watts(words[0], &ret->watts, error);
}

/* A max_age_ns of NO_VALUE is for the kernel's own attribute. */
static int read_number(const char *path, uint64_t max_age_ns, struct file_reading *ret,
		       struct error *error)
{
	char text[FILE_LIMIT_BYTES + 2] = "";
	struct stat status;
	ssize_t size = host.files->peek(path, &status, text, sizeof(text) - 1);
	int r;

	if (size < 0)
		return error_errno(error, (int)size, "cannot open or read it");
	r = max_age_ns == NO_VALUE ? 0 : check_file(&status, (size_t)size, max_age_ns, error);
	if (r < 0)
		return r;
	if (size > FILE_LIMIT_BYTES)
		return error_set(error, -EFBIG, "it is longer than %d bytes", FILE_LIMIT_BYTES);
	return parse_reading(text, ret, error);
}

static int read_watts(const char *path, uint64_t max_age_ns, double units_per_watt,
		      struct file_reading *ret, struct error *error)
{
	struct file_reading reading = {};
	int r = read_number(path, max_age_ns, &reading, error);

	reading.watts /= units_per_watt;
	if (r == 0)
		*ret = reading;
	if (r == 0 && (reading.watts == 0 || reading.watts > NODE_WATTS_LIMIT))
		r = error_set(error, -ERANGE, "it says %g W, which no running node draws",
			      reading.watts);
	if (r < 0)
		error_prefix(error, "%s: ", path);
	return r;
}

int meter_file_read(const char *path, uint64_t max_age_ns, struct file_reading *ret,
		    struct error *error)
{
	return read_watts(path, MIN(max_age_ns, NO_VALUE - 1), 1, ret, error);
}

int meter_attribute_read(const char *path, struct file_reading *ret, struct error *error)
{
	return read_watts(path, NO_VALUE, 1e6, ret, error);
}
