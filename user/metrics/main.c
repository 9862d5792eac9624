// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast-metrics: the agent's helper that publishes metrics. It is a client like any other. */

#include <libgen.h>
#include <poll.h>
#include <pwd.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/helper.h"
#include "metrics/exposition.h"
#include "metrics/http.h"

static const char help[] = "Usage: ballast-metrics http jobs|totals ADDRESS USER\n"
			   "       ballast-metrics textfile jobs|totals FILE MILLISECONDS\n\n"
			   "ballastd starts this program. See ballast metrics --help.\n";

/* The agent sends nothing, so anything to read is the end. */
static bool agent_lets_go(int timeout_ms)
{
	return poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, timeout_ms) > 0;
}

static int become(const char *user, struct error *error)
{
	const struct passwd *account = *user ? getpwnam(user) :
		getpwnam("ballast")	     ?:
					       getpwnam("nobody");

	if (!account || account->pw_uid == 0 || account->pw_gid == 0)
		return error_set(error, -EINVAL,
				 "%s is %s; set MetricsUser to an unprivileged account",
				 *user ? user : "nobody", account ? "privileged" : "no user here");
	return helper_drop_privileges(account->pw_uid, account->pw_gid, error);
}

static int serve_http(bool with_jobs, const char *address, const char *user, struct error *error)
{
	struct http_server *server = NULL;
	int r = become(user, error) ?: http_start(address, with_jobs, &server, error);

	if (r < 0)
		return r;
	helper_report_trouble(NULL);
	while (!agent_lets_go(-1))
		;
	http_stop(server);
	return 0;
}

/* Root would follow whatever links the directory's owner had put there. */
static int become_owner_of_directory(const char *path, struct error *error)
{
	AUTO_FREE char *copy = xstrdup(path);
	const char *directory = dirname(copy);
	struct stat status;

	if (stat(directory, &status) < 0)
		return error_errno(error, -errno, "cannot write in %s", directory);
	return helper_drop_privileges(status.st_uid, status.st_gid, error);
}

/* Returns whether the agent answered. */
static bool write_once(bool with_jobs, const char *path)
{
	AUTO_FREE char *text = NULL;
	struct error error;
	bool answered = metrics_collect(with_jobs, &text, &error) == 0;
	int r = file_replace(path, text, 0644, SURVIVES_CRASH);

	if (r < 0)
		error_format(&error, "cannot write %s: %s", path, strerror(-r));
	helper_report_trouble(r < 0 ? error.text : NULL);
	return answered;
}

static int keep_textfile(bool with_jobs, const char *path, int interval_ms, struct error *error)
{
	int r = become_owner_of_directory(path, error);

	if (r < 0)
		return r;
	do
		write_once(with_jobs, path);
	while (!agent_lets_go(interval_ms));
	/* Either the agent is gone, which the file now says, or it no longer wants the file. */
	if (write_once(false, path))
		unlink(path);
	return 0;
}

int main(int argc, char **argv)
{
	bool with_jobs = argc == 5 && streq(argv[2], "jobs");
	struct error error;
	int r;

	if (argc != 5 || (!streq(argv[1], "http") && !streq(argv[1], "textfile")))
		return helper_usage(argv, help);
	helper_begin();
	if (streq(argv[1], "http"))
		r = serve_http(with_jobs, argv[3], argv[4], &error);
	else
		r = keep_textfile(with_jobs, argv[3], (int)strtol(argv[4], NULL, 10), &error);
	if (r < 0)
		helper_report_trouble(error.text);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
