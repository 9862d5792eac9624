// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/jobs/options.h"

#include "base/client.h"
#include "base/cpumask.h"
#include "base/job_name.h"
#include "base/log.h"
#include "protocol.h"

bool put_job_options(const struct arguments *arguments, json_t *request)
{
	const char *name = option_text(arguments, "name");
	uint64_t mem_bytes = 0, time_ns = 0;
	int64_t priority = 0;
	struct error error;
	double cpus = 0;

	if (!option_size(arguments, "mem", &mem_bytes) ||
	    !option_number(arguments, "cpus", 0, CPUS_LIMIT, &cpus) ||
	    !option_duration(arguments, "time", &time_ns) ||
	    !option_integer(arguments, "priority", -PRIORITY_LIMIT, PRIORITY_LIMIT, &priority))
		return false;
	if (name && job_name_check(name, &error) < 0) {
		log_error("--name: %s", error.text);
		return false;
	}
	if (option_given(arguments, "mem"))
		json_put_u64(request, "mem_bytes", mem_bytes);
	if (option_given(arguments, "cpus"))
		json_put_limit(request, "cpus", cpus);
	if (option_given(arguments, "time"))
		json_put_u64(request, "time_ns", time_ns == NO_VALUE ? 0 : time_ns);
	if (option_given(arguments, "priority"))
		json_put_int(request, "priority", priority);
	if (name)
		json_put_text(request, "name", name);
	return true;
}

static void put_target(json_t *request, const char *reference)
{
	AUTO_FREE char *job = xstrdup(reference);
	uint64_t step;

	if (job_reference_split_step(job, &step))
		json_put_u64(request, "step", step);
	json_put_text(request, "job", job);
}

int change_job(const struct arguments *arguments, json_t *request, json_t **ret)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *owned = request;
	struct error error;
	int r;

	put_target(owned, arguments->operands[0]);
	r = client_call(&client, owned, ret, &error);
	if (r < 0)
		return report_failure(r, &error);
	if (option_given(arguments, "json"))
		print_json(*ret);
	return EXIT_SUCCESS;
}

int change_job_state(const struct arguments *arguments, const char *op, const char *expected)
{
	AUTO_JSON json_t *record = NULL;
	int status = change_job(arguments, request_new(op), &record);
	const char *state = json_get_text(record, "state") ?: "unknown";

	if (status != EXIT_SUCCESS || !expected || streq(state, expected))
		return status;
	log_error("%s is %s: %s", arguments->operands[0], state,
		  json_get_text(record, "reason") ?: "see ballast show");
	return EXIT_FAILURE;
}
