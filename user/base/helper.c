// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/helper.h"

#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "version.h"

void helper_begin(void)
{
	syscall(__NR_close_range, STDERR_FILENO + 1, ~0U, 0); /* glibc 2.31 has no name for it */
	attribute_write("/proc/self", "oom_score_adj", "0");
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN); /* a write that fails is reported, and tried again */
}

int helper_drop_privileges(uid_t uid, gid_t gid, struct error *error)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	if (geteuid() == 0 && uid != 0 &&
	    (setgroups(0, NULL) < 0 || setresgid(gid, gid, gid) < 0 ||
	     setresuid(uid, uid, uid) < 0))
		return error_errno(error, -errno,
				   "cannot become uid %u, which takes CAP_SETUID and CAP_SETGID",
				   uid);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capset, &header, none) < 0)
		return error_errno(error, -errno, "cannot give up its capabilities");
	return 0;
}

void helper_report(json_t *report)
{
	AUTO_FREE char *line = json_line(report);

	json_decref(report);
	write_all(STDOUT_FILENO, line, strlen(line));
}

void helper_report_trouble(const char *text)
{
	helper_report(json_pack("{s:o}", "trouble", json_text(text)));
}

int helper_usage(char *const *argv, const char *help)
{
	bool asks_version = argv[1] && streq(argv[1], "--version");
	bool asks_help = argv[1] && streq(argv[1], "--help");

	if (asks_version)
		printf("%s " BALLAST_VERSION "\n", program_invocation_short_name);
	else
		fputs(help, asks_help ? stdout : stderr);
	return asks_version || asks_help ? EXIT_SUCCESS : EXIT_USAGE;
}
