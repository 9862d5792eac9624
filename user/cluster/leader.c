// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/leader.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "cluster/records.h"
#include "policy/cluster/ledger.h"

#define LEADER_LEASE_NS (5 * NS_PER_SEC)
#define SHORTEST_ROUND_NS (200 * NS_PER_MS)
#define LONGEST_ROUND_NS NS_PER_SEC /* reservations begin and end with no write */
#define STUCK_AFTER_NS (10 * NS_PER_SEC)

int leader_campaign(struct leader *leader, struct error *error)
{
	struct login *login = leader->login;
	struct etcd_transaction transaction;
	json_t *record;
	int r;

	leader->lease = (struct etcd_lease){ .life_ns = LEADER_LEASE_NS };
	r = etcd_keep_lease(login, &leader->lease, error);
	if (r < 0)
		return r;
	record = record_new();
	json_put_text(record, "node", leader->node);
	transaction = etcd_begin(login);
	etcd_require(&transaction, LEADER_KEY, ETCD_CREATED, 0);
	etcd_put(&transaction, LEADER_KEY, record, leader->lease.id);
	r = etcd_commit(&transaction, &leader->term, error);
	if (r == 0)
		log_info("leading, in term %" PRId64, leader->term);
	return r == -ESTALE ? 0 : r;
}

void leader_resign(struct leader *leader)
{
	if (leader->term) {
		log_info("no longer leading");
		etcd_drop_lease(leader->login, &leader->lease);
	}
	gateway_stop(&leader->session->gateway, &leader->watch);
	free(leader->awaited_ns);
	free(leader->trouble);
	*leader = (struct leader){ .session = leader->session,
				   .login = leader->login,
				   .node = leader->node };
}

/*
 * etcd refuses the write if another has been elected, if the orders have changed, or if an earlier
 * write of ours, given up for lost, has landed after all.
 */
static int store_batch(struct leader *leader, const size_t *nodes, size_t count,
		       struct error *error)
{
	struct cluster_state *state = &leader->session->state;
	struct etcd_transaction transaction = etcd_begin(leader->login);

	etcd_require(&transaction, LEADER_KEY, ETCD_CREATED, leader->term);
	etcd_require(&transaction, ORDERS_KEY, ETCD_MODIFIED, state->orders_modified);
	etcd_require(&transaction, LEDGER_KEY, ETCD_MODIFIED, state->ledger_modified);
	etcd_put(&transaction, LEDGER_KEY, record_new(), 0);
	for (const size_t *node = nodes; node < nodes + count; node++) {
		AUTO_FREE char *key = xasprintf(GRANT_KEYS "%s", state->site.node_names[*node]);

		etcd_put(&transaction, key, entry_record(&state->site.cluster.nodes[*node].entry),
			 0);
	}
	return etcd_commit(&transaction, &state->ledger_modified, error);
}

static int store_changes(struct leader *leader, const struct ledger_entry *before,
			 struct error *error)
{
	const struct cluster *cluster = &leader->session->state.site.cluster;
	AUTO_FREE size_t *changed = xcalloc(cluster->node_count, sizeof(*changed));
	size_t count = ledger_list_changes(cluster, before, changed);
	int r = 0;

	for (size_t done = 0, batch; r == 0 && done < count; done += batch) {
		batch = MIN(count - done, ETCD_OPERATIONS_LIMIT - 1);
		r = etcd_keep_lease(leader->login, &leader->lease, error) ?:
			store_batch(leader, changed + done, batch, error);
	}
	return r;
}

static void mark_stuck(struct leader *leader)
{
	const struct site *site = &leader->session->state.site;
	size_t count = site->cluster.node_count;

	leader->awaited_ns = xreallocarray(leader->awaited_ns, count, sizeof(uint64_t));
	while (leader->awaited_count < count)
		leader->awaited_ns[leader->awaited_count++] = 0;
	for (size_t i = 0; i < count; i++) {
		struct cluster_node *node = &site->cluster.nodes[i];
		uint64_t *since_ns = &leader->awaited_ns[i];
		bool was_stuck = node->stuck;

		if (!node->reporting || !ledger_awaits(&node->entry))
			*since_ns = 0;
		else if (*since_ns == 0)
			*since_ns = leader->round_ns;
		node->stuck = *since_ns && leader->round_ns - *since_ns > STUCK_AFTER_NS;
		if (node->stuck && !was_stuck)
			log_warning("%s has not come down to %s, so others make room for its %s",
				    site->node_names[i], format_mw(node->entry.grant_mw).text,
				    format_mw(node->entry.charge_mw).text);
	}
}

static void log_pending(struct leader *leader)
{
	const struct cluster *cluster = &leader->session->state.site.cluster;
	const struct cluster_center *whole = &cluster->centers[WHOLE_CLUSTER];
	AUTO_FREE int64_t *charged = cluster_sums(cluster, node_charge);
	bool pending = charged[WHOLE_CLUSTER] > center_limit(whole);

	if (whole->budget_mw == BUDGET_UNSET || pending == leader->pending)
		return;
	leader->pending = pending;
	log_info("the budget is %s: nodes are charged %s", pending ? "pending" : "confirmed",
		 format_mw(charged[WHOLE_CLUSTER]).text);
}

static int run_round(struct leader *leader, struct error *error)
{
	struct cluster_state *state = &leader->session->state;
	struct cluster *cluster = &state->site.cluster;
	AUTO_FREE struct ledger_entry *before = NULL;
	int r = state_follow_orders(state, leader->session->settings->reservation_lead_ns, error);

	log_trouble(&leader->trouble, r < 0 ? error->text : NULL);
	leader->round_ns = monotonic_ns();
	state->changed = false;
	mark_stuck(leader);
	before = xcalloc(cluster->node_count, sizeof(*before));
	for (size_t i = 0; i < cluster->node_count; i++)
		before[i] = cluster->nodes[i].entry;
	ledger_advance(cluster);
	r = store_changes(leader, before, error);
	if (r == 0)
		log_pending(leader);
	return r;
}

static int keep_state_current(struct leader *leader, struct error *error)
{
	struct login *login = leader->login;
	struct cluster_state *state = &leader->session->state;
	int r;

	if (etcd_deliver(login, &leader->watch, state_take, state))
		return 0;
	r = state_read(state, login, error);
	if (r < 0)
		return r;
	if (state->leader_created != leader->term)
		etcd_drop_lease(login, &leader->lease);
	else
		etcd_watch(login, &leader->watch, (struct etcd_keys){ ORDERS_KEY, ETCD_LAST_KEY },
			   state->revision);
	return 0;
}

static uint64_t next_round_ns(const struct leader *leader)
{
	bool news = leader->session->state.changed || leader->watch.size > 0;

	return leader->round_ns + (news ? SHORTEST_ROUND_NS : LONGEST_ROUND_NS);
}

int leader_work(struct leader *leader, uint64_t *next_ns, struct error *error)
{
	struct login *login = leader->login;
	int r = etcd_keep_lease(login, &leader->lease, error) ?: keep_state_current(leader, error);

	if (r == 0 && leader->lease.id && monotonic_ns() >= next_round_ns(leader))
		r = run_round(leader, error);
	/* Our copy of the ledger may now differ from etcd's. */
	if (r < 0)
		gateway_stop(login->gateway, &leader->watch);
	if (!leader->lease.id)
		leader_resign(leader);
	else
		*next_ns =
			earlier(*next_ns, earlier(next_round_ns(leader), leader->lease.renewal_ns));
	return r == -ESTALE ? 0 : r;
}
