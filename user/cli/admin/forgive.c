// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <pwd.h>

#include "command/view.h"

static void print_outcome(const json_t *result)
{
	puts(json_get_bool(result, "forgiven") ?
		     "Forgiven: no penalty is left, and the whole burst is back." :
		     "There was nothing to forgive.");
}

static int run_forgive(const struct arguments *arguments)
{
	const char *user = arguments->operands[0];
	const struct passwd *account = getpwnam(user);
	int64_t uid = account ? account->pw_uid : 0;
	struct error error;
	json_t *request;

	if (!account && parse_integer(user, 0, UINT32_MAX - 1, &uid, &error) < 0)
		return usage_error(arguments, "there is no user \"%.64s\"", user);
	request = request_new("forgive");
	json_put_int(request, "uid", uid);
	return view_request(arguments, request, print_outcome);
}

const struct command forgive_command = {
	.name = "forgive",
	.operands = "USER",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Lift a user's CPU penalty",
	.details =
		"For root. USER is a name or a uid. Their earlier penalties no longer count, and "
		"they\nget their whole burst back.",
	.example = "sudo ballast forgive alice",
	.options = { OPTION_JSON },
	.run = run_forgive,
};
