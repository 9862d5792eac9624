// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/jobs/options.h"

#include <math.h>
#include <signal.h>

#include "base/client.h"
#include "base/cpumask.h"
#include "base/job_name.h"
#include "base/log.h"
#include "base/signal_name.h"
#include "base/units.h"
#include "cli/jobs/gpu_options.h"
#include "policy/frequency_request.h"
#include "protocol.h"

/* A bare number is minutes to Slurm, and seconds in the --time of run and update. */
static bool option_time_limit(const struct arguments *arguments, uint64_t *ns)
{
	const struct given_option *given = &arguments->given[option_index(arguments, "time")];

	if (given->value && is_bare_number(given->value) &&
	    (streq(given->spelling, "t") || streq(arguments->command->name, "submit")))
		return option_report(
			arguments, "time",
			"%.32s needs a unit: write %.32sm for minutes, as Slurm reads it, or "
			"%.32ss for seconds",
			given->value, given->value, given->value);
	return option_duration(arguments, "time", ns);
}

bool put_limit_options(const struct arguments *arguments, json_t *request)
{
	const char *name = option_text(arguments, "name");
	uint64_t mem_bytes = 0, time_ns = 0;
	int64_t priority = 0, tasks_max = 0;
	struct error error;
	double cpus = 0;

	if (!option_size(arguments, "mem", &mem_bytes) ||
	    !option_number(arguments, "cpus", 0, CPUS_LIMIT, &cpus) ||
	    !option_time_limit(arguments, &time_ns) ||
	    !option_integer(arguments, "tasks-max", 0, TASKS_LIMIT, &tasks_max) ||
	    !option_integer(arguments, "priority", -PRIORITY_LIMIT, PRIORITY_LIMIT, &priority))
		return false;
	if (name && job_name_check(name, &error) < 0)
		return option_report(arguments, "name", "%s", error.text);
	if (option_given(arguments, "mem"))
		json_put_u64(request, "mem_bytes", mem_bytes);
	if (option_given(arguments, "cpus"))
		json_put_limit(request, "cpus", cpus);
	if (option_given(arguments, "time"))
		json_put_u64(request, "time_ns", time_ns == NO_VALUE ? 0 : time_ns);
	if (option_given(arguments, "tasks-max"))
		json_put_u64(request, "tasks_max", tasks_max);
	if (option_given(arguments, "priority"))
		json_put_int(request, "priority", priority);
	if (name)
		json_put_text(request, "name", name);
	return true;
}

void put_text_option(const struct arguments *arguments, const char *name, json_t *request,
		     const char *key)
{
	if (option_given(arguments, name))
		json_put_text(request, key, option_text(arguments, name));
}

static bool put_warn_signal(const struct arguments *arguments, json_t *request)
{
	const char *text = option_text(arguments, "warn-signal");
	const char *name = text && strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;

	for (int number = 1; text && number <= SIGRTMAX; number++) {
		AUTO_FREE char *digits = xasprintf("%d", number);

		if (streq(name, digits) || strcasecmp(name, signal_name(number) ?: digits) == 0) {
			json_put_int(request, "warn_signal", number);
			return true;
		}
	}
	return !text ||
		option_report(arguments, "warn-signal", "\"%.64s\" is not a signal, such as USR1",
			      text);
}

static bool put_mem_per_cpu(const struct arguments *arguments, json_t *request)
{
	double cpus = json_number_value(json_object_get(request, "cpus")) ?: 1;
	uint64_t bytes = 0;

	if (!option_given(arguments, "mem-per-cpu"))
		return true;
	if (option_given(arguments, "mem"))
		return option_report(arguments, "mem-per-cpu", "give either this or --mem");
	if (!option_size(arguments, "mem-per-cpu", &bytes))
		return false;
	if ((double)bytes * cpus > SIZE_LIMIT_BYTES)
		return option_report(arguments, "mem-per-cpu",
				     "%g CPUs' worth is above the largest size, 1P", cpus);
	json_put_u64(request, "mem_bytes", (uint64_t)ceil((double)bytes * cpus));
	return true;
}

bool put_start_options(const struct arguments *arguments, json_t *request)
{
	const char *cpu_freq = option_text(arguments, "cpu-freq");
	struct frequency_request parsed;
	struct error error;

	if (cpu_freq && frequency_request_parse(cpu_freq, &parsed, &error) < 0)
		return option_report(arguments, "cpu-freq", "%s", error.text);
	/* For submit, the CPUs depend on the GPUs, so it has read them already. */
	if (!json_object_get(request, "gpus") && !put_gpu_options(arguments, request))
		return false;
	put_text_option(arguments, "cpu-freq", request, "cpu_freq");
	put_text_option(arguments, "queue", request, "queue");
	json_put_bool(request, "pin", option_given(arguments, "pin"));
	json_put_bool(request, "protect", option_given(arguments, "protect"));
	json_put_bool(request, "no_wait", option_given(arguments, "no-wait"));
	return put_warn_signal(arguments, request) && put_mem_per_cpu(arguments, request) &&
		agent_would_allocate_gpus(request);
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
