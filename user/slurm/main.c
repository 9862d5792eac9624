// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast-slurm: the agent's helper that asks slurmctld about jobs. See docs/reference/slurm.md. */

#include <pwd.h>

#include "base/helper.h"
#include "slurm/squeue.h"

static const char help[] =
	"Usage: ballast-slurm USER SQUEUE SLURM_CONF\n"
	"\n"
	"ballastd starts this for AskController=yes. As USER and with no capabilities, it runs\n"
	"squeue for each job that the agent names on standard input, and answers on standard\n"
	"output. SQUEUE and SLURM_CONF may be empty, for the usual ones.\n";

static int become(const char *user, struct error *error)
{
	const struct passwd *account = getpwnam(user);

	if (!account)
		return error_set(error, -ENOENT, "there is no user %s to run squeue as", user);
	return helper_drop_privileges(account->pw_uid, account->pw_gid, error);
}

/* It stops at the first failure, so that a controller in trouble gets no more. */
static json_t *answer(const json_t *request, const char *program, const char *slurm_conf)
{
	json_t *rows = json_array();
	const json_t *question;
	struct error error;
	size_t answered;
	int r = 0;

	json_array_foreach(json_object_get(request, "questions"), answered, question) {
		r = squeue_ask(program, slurm_conf, json_get_u64(question, "id"),
			       json_object_get(question, "jobs"), rows, &error);
		if (r < 0)
			break;
	}
	return json_pack("{s:o, s:I, s:o}", "jobs", rows, "answered", (json_int_t)answered,
			 "trouble", json_text(r < 0 ? error.text : NULL));
}

int main(int argc, char **argv)
{
	AUTO_FREE char *line = NULL;
	struct error error;
	size_t size = 0;

	if (argc != 4)
		return helper_usage(argv, help);
	helper_begin();
	if (become(argv[1], &error) < 0) {
		helper_report_trouble(error.text);
		return EXIT_FAILURE;
	}
	while (getline(&line, &size, stdin) > 0) {
		AUTO_JSON json_t *request = json_loads(line, 0, NULL);

		helper_report(answer(request, *argv[2] ? argv[2] : "squeue", argv[3]));
	}
	return EXIT_SUCCESS;
}
