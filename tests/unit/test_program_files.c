// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which files ExemptPrograms stands for. */

#include "measure/program_time.h"
#include "support/testing.h"

/* Whoever runs the test, root has all but the files named "mine". */
static int stat_as_root(const char *path, struct stat *ret)
{
	int r = linux_files.stat(path, ret);

	ret->st_uid = strstr(path, "/mine") ? 2001 : 0;
	return r;
}

static void put_program(const char *path, const char *text, mode_t mode)
{
	put_file(path, "%s", text);
	assert_int_equal(chmod(path, mode), 0);
}

/* The item is in the scratch directory. The expectation has the files' names, or the error. */
static void assert_finds(const char *directory, const char *item, const char *expected)
{
	AUTO_FREE char *list = xasprintf("%s/%s", directory, item), *names = xstrdup("");
	AUTO_PATH_LIST struct path_list found = {};
	struct host_files files = linux_files;
	struct error error;
	int r;

	files.stat = stat_as_root;
	host.files = &files;
	r = program_files_find(list, &found, &error);
	host.files = &linux_files;
	for (size_t i = 0; i < found.count; i++)
		REPLACE_PTR(names, xasprintf("%s%s ", names, basename(found.paths[i])));
	assert_string_equal(r < 0 ? error.text + strlen(list) + 1 : names, expected);
	assert_true(r == 0 || found.count == 0);
}

static void a_program_brings_its_own_helpers(void **state)
{
	put_program("bin/gcc-12", "ELF", 0755);
	assert_int_equal(symlink("gcc-12", "bin/gcc"), 0);
	put_program("bin/python", "ELF", 0755);
	put_program("lib/gcc/x86_64-linux-gnu/12/cc1", "ELF", 0755);
	put_program("lib/gcc/x86_64-linux-gnu/12/libgcc.a", "ar", 0644);
	put_program("lib/gcc/mine", "ELF", 0755);
	assert_int_equal(symlink("../../bin/python", "lib/gcc/python"), 0);
	assert_int_equal(symlink("../../bin", "lib/gcc/bin"), 0);
	put_program("libexec/gcc/lto1", "ELF", 0755);
	assert_finds(*state, "bin/gcc", "gcc cc1 lto1 ");
	assert_finds(*state, "bin", "gcc-12 python ");
}

static void what_a_user_could_change_is_refused(void **state)
{
	put_program("mine", "ELF", 0755);
	put_program("open", "ELF", 0775);
	put_program("script", "#!/bin/sh", 0755);
	assert_finds(*state, "mine", "must belong to root, and be writable by nobody else");
	assert_finds(*state, "open", "must belong to root, and be writable by nobody else");
	assert_finds(
		*state, "script",
		"is a script, which runs as its interpreter; name the programs that it starts");
	assert_finds(*state, "absent", "is not an executable file");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_program_brings_its_own_helpers),
		scratch_test(what_a_user_could_change_is_refused),
	};

	return cmocka_run_group_tests_name("program files", tests, NULL, NULL);
}
