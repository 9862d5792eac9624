// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* logind.conf and its drop-ins, read as logind reads them. */

#include "config/logind.h"
#include "support/testing.h"

#define MAIN_FILE "./etc/systemd/logind.conf"
#define DROP_IN(directory, name) "./" directory "/systemd/logind.conf.d/" name
#define EVERYONE "every user but root"

static void assert_kills(const char *expected)
{
	AUTO_JSON json_t *settings = logind_read_files(".");
	AUTO_FREE char *whom = logind_whom_it_kills(settings);

	assert_string_equal(whom ?: "nobody", expected);
}

static void lines_are_read_in_systemds_syntax(void **state)
{
	static const char *const cases[][2] = {
		{ "[Login]\n#KillUserProcesses=yes\n; KillUserProcesses=yes\n", "nobody" },
		{ "[Login]\nKillUserProcesses=yes", EVERYONE },
		{ "\xef\xbb\xbf[Login]\r\n\t KillUserProcesses = On \r\n", EVERYONE },
		{ "[Login]\nKillUserProcesses=1\nKillUserProcesses=perhaps\n", EVERYONE },
		{ "[Login]\nKillUserProcesses=1\nKillUserProcesses=false\n", "nobody" },
		{ "KillUserProcesses=yes\n[Other]\nKillUserProcesses=yes\n", "nobody" },
		{ "[Login]\nkilluserprocesses=yes\n", "nobody" },
		{ "[Login]\nKillUserProcesses=y\nKillExcludeUsers=a \\\r\n#x\r\n \"b\"\n",
		  "every user but a, b" },
		{ "[Login]\nKillUserProcesses=no\nKillOnlyUsers=a root\nKillOnlyUsers=b\n",
		  "a, b" },
		{ "[Login]\nKillOnlyUsers=a\nKillOnlyUsers=\n", "nobody" },
		{ "[Login]\nKillUserProcesses=yes\nKillOnlyUsers=a\nKillExcludeUsers=a\n",
		  "nobody" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		put_file(MAIN_FILE, "%s", cases[i][0]);
		assert_kills(cases[i][1]);
	}
}

static void drop_ins_apply_by_name_and_hide_each_other(void **state)
{
	assert_kills("nobody");
	put_file("./usr/lib/systemd/logind.conf", "[Login]\nKillUserProcesses=yes\n");
	assert_kills(EVERYONE);
	put_file(MAIN_FILE, "[Login]\n");
	assert_kills("nobody");
	put_file(DROP_IN("usr/lib", "9.conf"), "[Login]\nKillUserProcesses=yes\n");
	put_file(DROP_IN("etc", "10.conf"), "[Login]\nKillUserProcesses=no\n");
	put_file(DROP_IN("etc", "z.conf.bak"), "[Login]\nKillUserProcesses=no\n");
	put_file(DROP_IN("etc", ".hidden.conf"), "[Login]\nKillOnlyUsers=a\n");
	assert_kills(EVERYONE);
	put_file(DROP_IN("run", "9.conf"), "[Login]\nKillOnlyUsers=b\n");
	assert_kills("b");
	assert_int_equal(symlink("/dev/null", DROP_IN("etc", "9.conf")), 0);
	assert_kills("nobody");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(lines_are_read_in_systemds_syntax),
		scratch_test(drop_ins_apply_by_name_and_hide_each_other),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
