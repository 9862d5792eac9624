// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast-hook: the agent's helper that runs the site's Hook for each event.
 * See docs/reference/hook.md. */

#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/helper.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "hook/run.h"

#define SEARCH_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static const char help[] = "Usage: ballast-hook service|child PROGRAM USER MILLISECONDS\n"
			   "       ballast-hook serve\n\n"
			   "ballastd starts this program, for Hook in ballast.conf.\n";

/* In the environment, since systemd would expand a $ in an argument. */
static const char *const setting_names[] = { "HOOK_PROGRAM", "HOOK_USER", "HOOK_MILLISECONDS" };

struct variables {
	char *list[8];
	size_t count;
};

static void variables_clear(struct variables *variables)
{
	while (variables->count)
		free(variables->list[--variables->count]);
}

static void add_variable(struct variables *variables, const char *name, const char *value)
{
	variables->list[variables->count++] = xasprintf("%s=%s", name, value ?: "");
}

static struct pollfd agents_end(void)
{
	return (struct pollfd){ STDIN_FILENO, POLLRDHUP, 0 };
}

/* With its groups, and without no_new_privs: sendmail is set-user-ID or set-group-ID. */
static int become(const char *user, struct error *error)
{
	const struct passwd *account = *user ? getpwnam(user) :
		getpwnam("ballast-hook")     ?:
					       getpwnam("nobody");
	uid_t uid = account ? account->pw_uid : 0;
	gid_t gid = account ? account->pw_gid : 0;

	if (uid == 0 || gid == 0)
		return error_set(error, -EINVAL,
				 "%s is %s; set HookUser to an unprivileged account",
				 *user ? user : "nobody", account ? "privileged" : "no user here");
	setenv("HOME", account->pw_dir, true);
	setenv("USER", account->pw_name, true);
	if (chdir("/") < 0 || initgroups(getenv("USER"), gid) < 0 || setresgid(gid, gid, gid) < 0 ||
	    setresuid(uid, uid, uid) < 0)
		return error_errno(error, -errno, "cannot become %s", getenv("USER"));
	return 0;
}

static int run_for_event(const char *program, const char *line, uint64_t limit_ns)
{
	AUTO_JSON json_t *event = json_loads(line, 0, NULL);
	CLEANUP(variables_clear) struct variables environment = {};
	AUTO_FREE char *message = text_printable(json_get_text(event, "message") ?: "");
	uint64_t uid = json_get_u64(event, "uid");
	const struct passwd *owner = uid == NO_VALUE ? NULL : getpwuid(uid);
	struct error error;
	int r;

	add_variable(&environment, "BALLAST_USER", owner ? owner->pw_name : NULL);
	add_variable(&environment, "BALLAST_EVENT", json_get_text(event, "type"));
	add_variable(&environment, "BALLAST_MESSAGE", message);
	add_variable(&environment, "PATH", SEARCH_PATH);
	add_variable(&environment, "HOME", getenv("HOME"));
	add_variable(&environment, "USER", getenv("USER"));
	add_variable(&environment, "LOGNAME", getenv("USER"));
	r = hook_run(program, line, environment.list, limit_ns, &error);
	helper_report(json_pack("{s:b, s:o}", "ran", true, "trouble",
				json_text(r < 0 ? error.text : NULL)));
	return r;
}

/* Once the agent has let go, all that is still queued shares one time limit. */
static int run_for_each_event(const char *program, uint64_t limit_ns)
{
	uint64_t last_ns = NO_VALUE, dropped = 0;
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	for (ssize_t n; (n = getline(&line, &size, stdin)) > 0;) {
		struct pollfd end = agents_end();
		uint64_t now = monotonic_ns();

		if (last_ns == NO_VALUE && poll(&end, 1, 0) > 0)
			last_ns = now + limit_ns;
		if (now >= last_ns || line[n - 1] != '\n')
			dropped++;
		else if (run_for_event(program, line, MIN(limit_ns, last_ns - now)) == -EBUSY)
			return EXIT_FAILURE; /* the end of a service kills what we cannot */
	}
	if (dropped)
		log_warning("%" PRIu64
			    " events were dropped, since the agent stopped or Hook changed",
			    dropped);
	return EXIT_SUCCESS;
}

static int serve(const char *program, const char *user, const char *milliseconds)
{
	struct error error;

	if (become(user, &error) < 0 || hook_adopt_orphans(&error) < 0) {
		helper_report_trouble(error.text);
		return EXIT_FAILURE;
	}
	return run_for_each_event(program, strtoull(milliseconds, NULL, 10) * NS_PER_MS);
}

/* The agent's sandbox would keep a hook from sending mail, so it gets a service of its own. */
static int serve_as_service(char *const *settings)
{
	AUTO_FREE char *unit = xasprintf("--unit=ballastd-hook-%d", getpid()), *self = NULL;
	CLEANUP(variables_clear) struct variables variables = {};
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(setting_names); i++)
		add_variable(&variables, setting_names[i], settings[i]);
	if (helper_find("ballast-hook", &self, &error) == 0) {
		execlp("systemd-run", "systemd-run", "--quiet", "--pipe", "--collect", unit,
		       "--description=ballast: runs the hook for each event",
		       "--property=OOMPolicy=continue", "--property=TimeoutStopSec=5s", "-E",
		       variables.list[0], "-E", variables.list[1], "-E", variables.list[2], self,
		       "serve", NULL);
		error_format(&error, "cannot run systemd-run: %s", strerror(errno));
	}
	helper_report_trouble(error.text);
	return EXIT_FAILURE;
}

/* The agent waits for this process at its stop, and so must not have to wait for a hook. */
static int stand_in_for(pid_t server)
{
	AUTO_CLOSE int pidfd = server > 0 ? process_open(server) : -1;
	struct pollfd ends[] = { agents_end(), { pidfd, POLLIN, 0 } };
	int status = 0;

	if (pidfd < 0)
		return EXIT_FAILURE;
	TEMP_FAILURE_RETRY(poll(ends, ARRAY_SIZE(ends), -1));
	waitpid(server, &status, WNOHANG);
	return exit_code_of(status);
}

int main(int argc, char **argv)
{
	const char *settings[ARRAY_SIZE(setting_names)];
	AUTO_FREE char *directory = getcwd(NULL, 0), *program = NULL;
	bool has_settings = true;
	pid_t server;

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		has_settings &= (settings[i] = getenv(setting_names[i])) != NULL;
	if (argc == 2 && streq(argv[1], "serve") && has_settings) {
		helper_begin();
		return serve(settings[0], settings[1], settings[2]);
	}
	if (argc != 5 || (!streq(argv[1], "service") && !streq(argv[1], "child")))
		return helper_usage(argv, help);
	helper_begin();
	/* The hook runs in /, and the settings may have been given by a relative path. */
	if (*argv[2] != '/')
		argv[2] = program = xasprintf("%s/%s", directory ?: "", argv[2]);
	server = fork();
	if (server != 0)
		return stand_in_for(server);
	return streq(argv[1], "service") ? serve_as_service(argv + 2) :
					   serve(argv[2], argv[3], argv[4]);
}
