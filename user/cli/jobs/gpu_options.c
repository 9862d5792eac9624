// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/jobs/gpu_options.h"

#include "base/client.h"
#include "base/log.h"
#include "config/sbatch.h"

static bool is_quiet(const struct arguments *arguments)
{
	return streq(arguments->command->name, "submit") && option_given(arguments, "quiet");
}

bool option_gpus(const struct arguments *arguments, const char *name, int64_t *count)
{
	const char *text = option_text(arguments, name);
	struct sbatch_gpus gpus;
	struct error error;

	if (!text)
		return true;
	if ((streq(name, "gres") ? sbatch_parse_gres : sbatch_parse_gpus)(text, &gpus, &error) < 0)
		return option_report(arguments, name, "%s", error.text);
	if (gpus.typed && !is_quiet(arguments))
		option_report(arguments, name,
			      "the type in \"%.64s\" is ignored: the job may get any GPU here",
			      text);
	*count = gpus.count;
	return true;
}

bool put_agreeing_gpus(const struct arguments *arguments, const char *name, json_t *request)
{
	int64_t count = -1;

	if (!option_gpus(arguments, name, &count))
		return false;
	if (count < 0)
		return true;
	if (json_object_get(request, "gpus") && json_get_int(request, "gpus") != count)
		return option_report(arguments, name,
				     "this asks for %" PRId64
				     " GPUs, and another option for %" PRId64,
				     count, json_get_int(request, "gpus"));
	json_put_int(request, "gpus", count);
	return true;
}

bool put_gpu_options(const struct arguments *arguments, json_t *request)
{
	return put_agreeing_gpus(arguments, "gpus", request) &&
		put_agreeing_gpus(arguments, "gres", request);
}

/* An agent ignores a field that it does not know, but refuses a request that it does not. */
bool agent_would_allocate_gpus(const json_t *request)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *question = request_new("gpus"), *answer = NULL;
	struct error error;

	if (!json_get_int(request, "gpus") ||
	    client_call(&client, question, &answer, &error) != -EINVAL)
		return true;
	log_error("the running agent is of an earlier release, and would start the job without "
		  "its GPUs; ballastd must be restarted");
	return false;
}
