// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/sources/login_status.h"

#include "agent/sources/login.h"

static struct logins *logins_of(const struct agent *agent)
{
	size_t i = 0;

	while (agent->sources[i] != &login_source)
		i++;
	return agent->source_states[i];
}

static json_t *total_status(const struct slice *slice)
{
	const struct limits *limits = &slice->group.limits;
	AUTO_FREE char *reason = slice_describe_pending(slice);
	json_t *object = json_object();

	json_put_u64(object, "memory_max", limits->written.of[LIMIT_MEMORY]);
	json_put_u64(object, "memory_high", limits->written.of[LIMIT_HIGH]);
	json_put_bool(object, "pending", limits->pending);
	json_put_text(object, "reason", reason);
	return object;
}

static void put_account(json_t *user, const struct agent *agent, const struct penalties *penalties,
			const struct account *account)
{
	const struct fair_use_rules *rules = &agent->settings->users.fair_use;
	const struct fair_use *use = &account->use;
	AUTO_FREE char *penalty = penalty_describe(agent, penalties, account);
	double quota_cpus = fair_use_quota(rules, use, account->limit_cpus);

	json_put_text(user, "user", user_name(agent->user_names, account->uid).text);
	json_put_u64(user, "uid", account->uid);
	json_put_real(user, "limit_cpus", account->limit_cpus);
	json_put_real(user, "quota_cpus", quota_cpus > 0 ? quota_cpus : NAN);
	json_put_time(user, "burst_left_seconds",
		      !rules->burst_ns ? NO_VALUE :
			      quota_cpus > 0 ?
					 0 :
					 subtract_or_zero(rules->burst_ns, use->burst_used_ns));
	json_put_text(user, "penalty", penalty);
	json_put_time(user, "penalty_end_time",
		      penalty ? penalties_time_ns(penalties, use->penalty_left_ns) : NO_VALUE);
	json_put_u64(user, "strikes", use->strikes);
	json_put_time(user, "forgiven_time",
		      use->strikes ?
			      penalties_time_ns(penalties, fair_use_forgiven_in_ns(rules, use)) :
			      NO_VALUE);
}

static void put_accounts(json_t *object, struct agent *agent, const struct penalties *penalties,
			 uint64_t only_uid)
{
	json_t *users = json_array();
	const struct account *account;
	uint64_t penalized = 0;

	LIST_FOREACH(account, &penalties->accounts, link) {
		if (account->limit_cpus == 0)
			continue;
		penalized += account->use.penalty_left_ns > 0;
		if (only_uid != NO_VALUE && only_uid != account->uid)
			continue;
		user_name_fetch(agent, account->uid);
		put_account(json_add_object(users), agent, penalties, account);
	}
	json_put_u64(object, "penalties", penalized);
	json_object_set_new(object, "users", users);
}

int logins_forgive(struct agent *agent, uint64_t uid, struct error *error)
{
	struct logins *logins = logins_of(agent);

	if (!logins)
		return error_set(error, -EOPNOTSUPP, "penalties need systemd as PID 1");
	return penalties_forgive(agent, logins, uid);
}

json_t *logins_status(struct agent *agent, uint64_t only_uid)
{
	const struct logins *logins = logins_of(agent);
	const struct login *login;
	uint64_t pending;
	json_t *object;

	/* The alert rules want their counters on every node. */
	if (!logins)
		return json_pack("{s:n, s:i, s:i, s:b, s:i, s:[]}", "total", "limits_pending", 0,
				 "oom_kills", 0, "enforced", false, "penalties", 0, "users");
	pending = logins->everyone.group.limits.pending;
	LIST_FOREACH(login, &logins->list, link)
		pending += login->job && login->slice.group.limits.pending;
	object = json_pack("{s:o}", "total", total_status(&logins->everyone));
	json_put_u64(object, "limits_pending", pending);
	json_put_u64(object, "oom_kills", logins->oom_kills);
	json_put_bool(object, "enforced", logins_are_enforced(agent));
	put_accounts(object, agent, &logins->penalties, only_uid);
	return object;
}
