// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <time.h>

#include "base/moment.h"
#include "base/units.h"
#include "cluster/orders.h"

#define RESERVATIONS_LIMIT 1000

struct wish {
	const char *center;
	int64_t mw;
	time_t start, end;
};

static int parse_time(const char *option, const char *text, time_t base, time_t *ret,
		      struct error *error)
{
	int r = parse_coming_moment(text, time(NULL), base, ret, error);

	if (r < 0)
		error_prefix(error, "--%s: ", option);
	return r;
}

static int add_reservation(struct session *session, void *context, struct error *error)
{
	struct cluster_state *state = &session->state;
	json_t *list = orders_part(state, "reservations"), *item;
	int64_t id = json_get_int(state->orders, "last_reservation") + 1;
	const struct wish *wish = context;
	size_t center;

	if (site_named_center(&state->site, wish->center, &center, error) < 0)
		return -EINVAL;
	if (!json_is_number(json_object_get(orders_part(state, "budgets"),
					    state->site.center_names[center])))
		return error_set(
			error, -EINVAL,
			"%s has no budget to reserve from; set one with ballast cluster cap",
			wish->center ?: "the cluster");
	if (json_array_size(list) >= RESERVATIONS_LIMIT)
		return error_set(error, -EINVAL,
				 "there are %d reservations already, which is the limit",
				 RESERVATIONS_LIMIT);
	item = json_object();
	json_put_int(item, "id", id);
	json_put_text(item, "center", state->site.center_names[center]);
	json_put_mw(item, "watts", wish->mw);
	json_put_int(item, "start_time", wish->start);
	json_put_int(item, "end_time", wish->end);
	json_array_append_new(list, item);
	json_put_int(state->orders, "last_reservation", id);
	return 0;
}

static int run_reserve(const struct arguments *arguments)
{
	struct wish wish = { .center = option_text(arguments, "center") };
	const char *from = option_text(arguments, "from"), *to = option_text(arguments, "to");
	struct error error;

	if (!to)
		return usage_error(arguments, "cluster reserve needs --to TIME");
	if (parse_budget(arguments->operands[0], &wish.mw, &error) < 0 || wish.mw == NO_BUDGET)
		return usage_error(arguments, "\"%.64s\" is not watts to reserve, such as 20kW",
				   arguments->operands[0]);
	/* The present minute still counts as today's. */
	if (parse_time("from", from ?: "now", time(NULL) - (from && *from != '+' ? 59 : 0),
		       &wish.start, &error) < 0 ||
	    parse_time("to", to, wish.start, &wish.end, &error) < 0)
		return report_failure(-EINVAL, &error);
	if (wish.end <= MAX(wish.start, time(NULL)))
		return usage_error(arguments, "--to must be in the future, and after --from");
	return orders_change(arguments, add_reservation, &wish);
}

const struct command reserve_command = {
	.name = "cluster reserve",
	.operands = "WATTS",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Take watts out of a budget for a time",
	.details = "Nodes are lowered ReservationLead before it starts. A TIME is local: 17:00 (the next\n"
		   "one), 2030-07-01T17:00, now, or +2h, which for --to counts from the start.",
	.example = "sudo ballast cluster reserve 20kW --from 17:00 --to 19:00",
	.options = {
		{ "from", "TIME", "its start (default: now)" },
		{ "to", "TIME", "its end" },
		OPTION_CENTER, OPTION_WAIT, OPTION_CONFIG, OPTION_JSON,
	},
	.run = run_reserve,
};

static int remove_reservation(struct session *session, void *context, struct error *error)
{
	json_t *list = orders_part(&session->state, "reservations"), *item;
	int64_t id = *(const int64_t *)context;
	size_t i;

	json_array_foreach(list, i, item)
		if (json_get_int(item, "id") == id)
			return json_array_remove(list, i);
	return error_set(error, -EINVAL,
			 "there is no reservation %" PRId64 "; ballast cluster status lists them",
			 id);
}

static int run_unreserve(const struct arguments *arguments)
{
	struct error error;
	int64_t id;

	if (parse_integer(arguments->operands[0], 1, INT64_MAX, &id, &error) < 0)
		return report_failure(-EINVAL, &error);
	return orders_change(arguments, remove_reservation, &id);
}

const struct command unreserve_command = {
	.name = "cluster unreserve",
	.operands = "ID",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Remove a reservation",
	.example = "sudo ballast cluster unreserve 3",
	.options = { OPTION_WAIT, OPTION_CONFIG, OPTION_JSON },
	.run = run_unreserve,
};
