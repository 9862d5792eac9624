// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/orders.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "cluster/records.h"
#include "cluster/status.h"

#define ATTEMPTS 20
#define POLL_INTERVAL_US 250000

static void drop_past_reservations(struct cluster_state *state)
{
	json_t *list = orders_part(state, "reservations");
	int64_t now = (int64_t)(realtime_ns() / NS_PER_SEC);

	for (size_t i = json_array_size(list); i-- > 0;)
		if (json_get_int(json_array_get(list, i), "end_time") <= now)
			json_array_remove(list, i);
}

static int check_budgets(const struct site *site, const int64_t *rooms_before, struct error *error)
{
	AUTO_FREE int64_t *rooms = cluster_rooms(&site->cluster, node_least_charge);

	for (size_t i = 0; i < site->cluster.center_count; i++)
		if (rooms[i] < 0 && rooms[i] < rooms_before[i] &&
		    site_check_budget(site, i, error) < 0)
			return -EINVAL;
	return 0;
}

static int try_change(struct session *session, orders_edit *edit, void *context,
		      struct error *error)
{
	struct cluster_state *state = &session->state;
	AUTO_FREE int64_t *rooms_before = NULL;
	struct etcd_transaction transaction;
	int r = session_refresh(session, DURATION_LIMIT_NS, error);

	/* Orders that cannot be followed may be what this edit mends. */
	if (r < 0 && (r != -EINVAL || !record_is_known(state->orders)))
		return r;
	rooms_before = cluster_rooms(&state->site.cluster, node_least_charge);
	if (state->site.cluster.centers[WHOLE_CLUSTER].budget_mw == BUDGET_UNSET)
		rooms_before[WHOLE_CLUSTER] = 0;
	drop_past_reservations(state);
	if (edit(session, context, error) < 0)
		return -EINVAL;
	if (state_follow_orders(state, DURATION_LIMIT_NS, error) < 0 && r == 0)
		return -EINVAL;
	if (check_budgets(&state->site, rooms_before, error) < 0)
		return -EINVAL;
	transaction = etcd_begin(session->login);
	etcd_require(&transaction, ORDERS_KEY, ETCD_MODIFIED, state->orders_modified);
	etcd_put(&transaction, ORDERS_KEY, json_incref(state->orders), 0);
	/* A write that timed out may have landed, so it is not repeated. */
	session->gateway.persistent = false;
	r = etcd_commit(&transaction, NULL, error);
	session->gateway.persistent = true;
	if (r == -ECOMM)
		error_format(error, "%s; see ballast cluster status for whether it took effect",
			     error->text);
	return r;
}

static bool is_pending(const struct cluster *cluster)
{
	AUTO_FREE int64_t *rooms = cluster_rooms(cluster, node_charge);

	for (size_t i = 0; i < cluster->center_count; i++)
		if (rooms[i] < 0 && cluster->centers[i].budget_mw != BUDGET_UNSET)
			return true;
	return false;
}

static int await_confirmation(struct session *session, uint64_t wait_ns, struct error *error)
{
	uint64_t start_ns = monotonic_ns();

	for (;;) {
		int r = session_refresh(session, 0, error);

		if (r == 0 && (wait_ns == 0 || !is_pending(&session->state.site.cluster)))
			return 0;
		if (monotonic_ns() - start_ns >= wait_ns)
			return r ?:
				   error_set(error, -ETIMEDOUT,
					     "it is stored, but still pending; ballast cluster "
						"status shows which nodes are silent or lowering");
		usleep(POLL_INTERVAL_US);
	}
}

int orders_change(const struct arguments *arguments, orders_edit *edit, void *context)
{
	AUTO_SESSION struct session session = {};
	uint64_t wait_ns = 0;
	struct error error;
	int r, attempts = ATTEMPTS;

	if (!option_duration(arguments, "wait", &wait_ns))
		return EXIT_USAGE;
	r = session_open(&session, arguments, ROLE_ADMIN, &error);
	if (r < 0)
		return report_failure(r, &error);
	do
		r = try_change(&session, edit, context, &error);
	while (r == -ESTALE && --attempts > 0);
	if (r == 0)
		r = await_confirmation(&session, wait_ns, &error);
	if (r < 0)
		return report_failure(r, &error);
	show_cluster(&session.state, false, option_given(arguments, "json"));
	return EXIT_SUCCESS;
}
