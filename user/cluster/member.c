// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/member.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/log.h"
#include "cluster/records.h"
#include "policy/cluster/ledger.h"

#define ASK_INTERVAL_NS NS_PER_SEC
#define CONFIRMING_INTERVAL_NS (250 * NS_PER_MS)
#define REFRESH_INTERVAL_NS (300 * NS_PER_SEC)
#define AGENT_RESTART_NS (5 * NS_PER_SEC)
#define DRAW_PRECISION_PERCENT 5
#define AGENT_TIMEOUT_SECONDS 2

static void take_entry(const struct etcd_record *record, void *context)
{
	*(struct ledger_entry *)context = entry_parse(record->value);
}

int member_listen(struct member *member, struct error *error)
{
	struct login *login = member->login;
	AUTO_FREE char *key = xasprintf(GRANT_KEYS "%s", member->node);
	struct etcd_keys keys = { .first = key };
	struct ledger_entry entry = {};
	int64_t revision;
	int r = member->denied && member->lease.id ? 0 :
						     etcd_keep_lease(login, &member->lease, error);

	member->owns_report &= r != -ESTALE;
	if (r < 0 || etcd_deliver(login, &member->watch, take_entry, &member->entry))
		return r;
	r = etcd_read(login, keys, take_entry, &entry, &revision, error);
	if (r < 0)
		return r;
	member->entry = entry;
	etcd_watch(login, &member->watch, keys, revision);
	return 0;
}

static int connect_to_agent(struct client *agent, struct error *error)
{
	const struct timeval timeout = { .tv_sec = AGENT_TIMEOUT_SECONDS };
	int r = agent->fd < 0 ? client_connect(agent, error) : 1;

	/* An agent that hangs must not hold up the leader's work. */
	if (r == 0 && setsockopt(agent->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0)
		return error_errno(error, -errno, "cannot set a timeout");
	return MIN(r, 0);
}

static int call_agent(struct member *member, struct node_report *ret, struct error *error)
{
	AUTO_JSON json_t *request = request_new("grant"), *answer = NULL;
	int r;

	if (member->granted)
		json_put_mw(request, "watts", member->entry.grant_mw);
	r = connect_to_agent(&member->agent, error) ?:
		client_call(&member->agent, request, &answer, error);
	if (r == -ETIMEDOUT)
		return error_set(error, r, "the agent does not answer");
	if (r == 0 && !report_parse(answer, ret))
		return error_set(error, -EAGAIN,
				 "the agent does not know its floor and maximum yet");
	return r;
}

static void ask_agent(struct member *member)
{
	struct node_report report = {};
	int r = call_agent(member, &report, &member->problem);

	if (r < 0 && r != -EAGAIN)
		client_close(&member->agent);
	/* The last report stands while the agent restarts, so that it keeps its grant. */
	if (r == -ENOTCONN && member->answered &&
	    member->asked_ns - member->answered_ns < AGENT_RESTART_NS)
		return;
	log_trouble(&member->trouble, r < 0 ? member->problem.text : NULL);
	member->answered = r == 0;
	member->answered_ns = member->asked_ns;
	member->refuses = r == -EINVAL;
	if (member->leaving) {
		report.floor_mw = report.max_mw = 0;
		report.level_count = 0;
	}
	report.serial = member->entry.serial;
	member->report = report;
}

static uint64_t next_ask_ns(const struct member *member)
{
	bool confirming = member->answered && ledger_awaits(&member->entry);

	return member->asked_ns + (confirming ? CONFIRMING_INTERVAL_NS : ASK_INTERVAL_NS);
}

void member_ask_agent(struct member *member, bool in_touch, uint64_t *next_ns)
{
	bool granted = in_touch && member->owns_report && member->entry.serial;

	if (granted != member->granted || member->entry.serial != member->asked_serial ||
	    monotonic_ns() >= next_ask_ns(member)) {
		if (granted != member->granted)
			log_info(granted ? "following the leader's grants" :
					   "out of touch, so the node falls to its safe share");
		member->granted = granted;
		member->asked_serial = member->entry.serial;
		member->asked_ns = monotonic_ns();
		ask_agent(member);
	}
	*next_ns = earlier(*next_ns,
			   earlier(next_ask_ns(member), member->lease.renewal_ns ?: NO_VALUE));
}

static bool demand_differs(const struct node_report *a, const struct node_report *b)
{
	int64_t a_mw = a->floor_mw, b_mw = b->floor_mw;

	if (a->level_count != b->level_count || differs_notably(a_mw, b_mw) ||
	    differs_notably(a->max_mw, b->max_mw))
		return true;
	for (size_t i = 0; i < a->level_count; i++) {
		a_mw += a->demand[i].mw;
		b_mw += b->demand[i].mw;
		if (a->demand[i].priority != b->demand[i].priority || differs_notably(a_mw, b_mw))
			return true;
	}
	return false;
}

static bool report_is_due(const struct member *member)
{
	const struct node_report *now = &member->report, *sent = &member->sent_report;
	uint64_t age_ns = monotonic_ns() - member->sent_ns;

	if (member->sent_ns == 0 || age_ns > REFRESH_INTERVAL_NS ||
	    member->answered != !member->sent_problem)
		return true;
	if (!member->answered)
		return !streq(member->sent_problem, member->problem.text);
	if (now->serial != sent->serial || now->cap_mw != sent->cap_mw ||
	    now->safe_mw != sent->safe_mw ||
	    (now->draw_mw == UNKNOWN_DRAW) != (sent->draw_mw == UNKNOWN_DRAW) ||
	    demand_differs(now, sent))
		return true;
	/* The draw never stops changing, and is urgent only as proof that a lower cap holds. */
	if (ledger_awaits(&member->entry))
		return now->draw_mw != sent->draw_mw;
	return llabs(now->draw_mw - sent->draw_mw) * 100 >
		DRAW_PRECISION_PERCENT * llabs(sent->draw_mw) &&
		age_ns > member->lease.life_ns / 3;
}

static json_t *current_record(const struct member *member)
{
	json_t *record;

	if (member->answered)
		return report_record(&member->report);
	record = record_new();
	json_put_text(record, "problem", member->problem.text);
	json_put_bool(record, "refuses", member->refuses);
	return record;
}

static int write_report(struct member *member, int64_t expected_lease, struct error *error)
{
	struct etcd_transaction transaction = etcd_begin(member->login);
	AUTO_FREE char *key = xasprintf(REPORT_KEYS "%s", member->node);

	etcd_require(&transaction, key, ETCD_LEASE, expected_lease);
	etcd_put(&transaction, key, current_record(member), member->lease.id);
	return etcd_commit(&transaction, NULL, error);
}

int member_report(struct member *member, struct error *error)
{
	int r;

	if (!report_is_due(member))
		return 0;
	r = write_report(member, member->lease.id, error);
	if (r == -ESTALE)
		r = write_report(member, 0, error);
	if (r == -ESTALE) {
		member->owns_report = false;
		return error_set(
			error, -EBUSY,
			"another ballast-cluster reports as %s, or did less than NodeTimeout ago",
			member->node);
	}
	if (r < 0)
		return r;
	member->owns_report = true;
	member->sent_ns = monotonic_ns();
	member->sent_report = member->report;
	free(member->sent_problem);
	member->sent_problem = member->answered ? NULL : xstrdup(member->problem.text);
	return 0;
}

void member_doubt(struct member *member)
{
	member->sent_ns = 0;
	member->lease.renewal_ns = 0;
}

void member_close(struct member *member)
{
	client_close(&member->agent);
	gateway_stop(&member->session->gateway, &member->watch);
	etcd_drop_lease(member->login, &member->lease);
	free(member->trouble);
	free(member->sent_problem);
}
