// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the commands that look back share: their options, and whom they ask. */

#include <math.h>
#include <pwd.h>

#include "base/helper.h"
#include "base/job_name.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/history/history.h"
#include "command/period.h"
#include "history/lines.h"

int history_start_helper(const char *verb, const char *const *paths, size_t count,
			 struct client *client, struct error *error)
{
	AUTO_FREE const char **argv = xcalloc(count + 3, sizeof(char *));
	pid_t pid;

	argv[0] = HISTORY_HELPER;
	argv[1] = verb;
	memcpy(argv + 2, paths, count * sizeof(char *));
	client->fd = helper_spawn((char *const *)argv, &pid, error);
	return MIN(client->fd, 0);
}

int history_connect(const struct arguments *arguments, struct client *client, struct error *error)
{
	const char *path = option_text(arguments, "database");

	return path ? history_start_helper("read", &path, 1, client, error) :
		      client_connect(client, error);
}

/* By name and by number, so that neither a deleted account nor a renamed one hides its jobs. */
static void put_user(json_t *request, const char *user)
{
	const struct passwd *account = getpwnam(user);

	json_put_text(request, "user", user);
	if (account)
		json_put_u64(request, "uid", account->pw_uid);
	else if (job_reference_is_id(user))
		json_put_u64(request, "uid", strtoull(user, NULL, 10));
}

static int put_limit(json_t *request, const char *text, int64_t limit, struct error *error)
{
	if (text && strcasecmp(text, "all") == 0)
		return 0;
	if (text && parse_integer(text, 1, INT32_MAX, &limit, error) < 0)
		return error_set(error, -EINVAL,
				 "--limit: \"%.64s\" is not a number from 1, or all", text);
	if (limit)
		json_put_int(request, "limit", limit);
	return 0;
}

int history_put_filters(json_t *request, const struct arguments *arguments, int64_t default_limit,
			struct error *error)
{
	struct period period;
	int r = option_period(arguments, &period, error);

	if (r < 0)
		return r;
	if (!isnan(period.since))
		json_put_real(request, "since", period.since);
	if (!isnan(period.until))
		json_put_real(request, "until", period.until);
	if (option_given(arguments, "user"))
		put_user(request, option_text(arguments, "user"));
	return put_limit(request, option_text(arguments, "limit"), default_limit, error);
}

void history_print_warnings(const json_t *result)
{
	const json_t *warnings = json_object_get(result, "warnings");

	fflush(stdout);
	if (json_get_text(result, "warning"))
		log_warning("the latest jobs are missing: %s", json_get_text(result, "warning"));
	for (size_t i = 0; i < json_array_size(warnings); i++)
		log_warning("%s", json_string_value(json_array_get(warnings, i)) ?: "");
}
