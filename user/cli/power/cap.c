// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/power/power.h"
#include "config/power_settings.h"

#define TIMEOUT_NS (10 * NS_PER_SEC)
#define POLL_US 100000

static bool is_over_cap(const json_t *power)
{
	return json_get_real(power, "watts") > json_get_real(power, "cap_watts");
}

/* The cap is set either way. This waits only to be able to say how it went. */
static int await_outcome(struct client *client, json_t **power, struct error *error)
{
	AUTO_JSON json_t *request = request_new("power");
	uint64_t deadline_ns = monotonic_ns() + TIMEOUT_NS;
	int r = 0;

	while (r == 0 && is_over_cap(*power) && json_get_bool(*power, "reachable") &&
	       monotonic_ns() < deadline_ns) {
		usleep(POLL_US);
		json_decref(TAKE_PTR(*power));
		r = client_call(client, request, power, error);
	}
	return r;
}

static int run_power_cap(const struct arguments *arguments)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = request_new("power_cap"), *power = NULL;
	struct error error;
	double watts;
	int r;

	if (power_parse_cap(arguments->operands[0], &watts, &error) < 0)
		return usage_error(arguments, "%s, or off", error.text);
	json_put_limit(request, "watts", watts);
	r = client_call(&client, request, &power, &error);
	if (r == 0 && !option_given(arguments, "no-wait"))
		r = await_outcome(&client, &power, &error);
	if (r < 0)
		return report_failure(r, &error);
	if (option_given(arguments, "json"))
		print_json(power);
	else
		print_power(power);
	if (!json_get_bool(power, "reachable") && !isnan(json_get_real(power, "floor_watts")))
		log_warning("the cap is set, but unreachable: this node cannot go below about %s",
			    format_watts(json_get_real(power, "floor_watts")).text);
	return EXIT_SUCCESS;
}

const struct command power_cap_command = {
	.name = "power cap",
	.operands = "WATTS|off",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Keep the node under a power cap, slowing the lowest priorities first",
	.details = "For root only. The cap outlasts the agent and a reboot, and replaces PowerCap= "
		   "until\n"
		   "that is next changed. The command waits up to 10 s to see the cap met.",
	.example = "ballast power cap 450",
	.options = { { "no-wait", NULL, "return as soon as the cap is set" }, OPTION_JSON },
	.run = run_power_cap,
};
