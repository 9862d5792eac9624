// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "support/testing.h"

#include <ftw.h>
#include <libgen.h>

#include "base/file.h"

/* SplitMix64. */
uint64_t random_next(struct random *random)
{
	uint64_t value = random->state += 0x9e3779b97f4a7c15;

	value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
	value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
	return value ^ (value >> 31);
}

int64_t random_between(struct random *random, int64_t low, int64_t high)
{
	return low + (int64_t)(random_next(random) % (uint64_t)(high - low + 1));
}

double random_real(struct random *random, double low, double high)
{
	return low + (high - low) * (double)(random_next(random) >> 11) / 0x1p53;
}

int scratch_setup(void **state)
{
	char *path = xasprintf("%s/ballast-test-XXXXXX", getenv("TMPDIR") ?: "/tmp");

	*state = path;
	return mkdtemp(path) ? chdir(path) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

int scratch_teardown(void **state)
{
	AUTO_FREE char *path = *state;

	return chdir("/") ?: nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void put_file(const char *path, const char *format, ...)
{
	AUTO_FREE char *copy = xstrdup(path);
	AUTO_FCLOSE FILE *file = NULL;
	va_list arguments;

	assert_int_equal(make_directories(dirname(copy), 0755), 0);
	file = fopen(path, "we");
	assert_non_null(file);
	va_start(arguments, format);
	vfprintf(file, format, arguments);
	va_end(arguments);
}

char *outside_case(const char *name)
{
	const char *cases = getenv("BALLAST_CASES");

	return cases && *cases ? xasprintf("%s/%s", cases, name) : NULL;
}

void assert_attribute(const char *dir, const char *name, const char *expected)
{
	AUTO_FREE char *text = NULL;

	if (attribute_read(dir, name, &text) < 0 || !streq(text, expected))
		fail_msg("%s/%s is \"%s\", not \"%s\"", dir, name, text ?: "unreadable", expected);
}

void keep_output_format(void)
{
	if (streq(getenv("CMOCKA_MESSAGE_OUTPUT") ?: "", "TAP"))
		cmocka_set_message_output(CM_OUTPUT_TAP);
}
