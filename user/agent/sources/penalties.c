// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/notices.h"
#include "agent/sources/login.h"
#include "apply/cgroup_cpu.h"

#define SAVE_INTERVAL_NS (10 * NS_PER_SEC) /* what a crash can lose; a penalty is saved at once */

static const struct fair_use_rules *rules_of(const struct agent *agent)
{
	return &agent->settings->users.fair_use;
}

static struct account *find_account(const struct penalties *penalties, uint64_t uid)
{
	struct account *account;

	LIST_FOREACH(account, &penalties->accounts, link)
		if (account->uid == uid)
			break;
	return account;
}

static void account_free(struct account *account)
{
	if (account->login)
		account->login->account = NULL;
	LIST_REMOVE(account, link);
	free(account);
}

static void forget_all(struct penalties *penalties)
{
	for (struct account *account = LIST_FIRST(&penalties->accounts), *next; account;
	     account = next) {
		next = LIST_NEXT(account, link);
		account_free(account);
	}
}

void penalties_log_out(struct login *login)
{
	if (login->account)
		TAKE_PTR(login->account)->login = NULL;
}

/* It is kept for a user with no terminal, since the notice of the penalty was too. */
static void report_penalty_end(struct agent *agent, const struct account *account,
			       double limit_cpus)
{
	struct event event = { .type = "penalty_end",
			       .group = account->login ? &account->login->job->group : NULL };
	AUTO_FREE char *limit = limit_cpus > 0 ?
		xasprintf(", and your limit is %s again", format_cpus(limit_cpus).text) :
		NULL;
	AUTO_FREE char *notice =
		xasprintf("your penalty on %s is over%s", agent->node->name, limit ?: "");

	event_record_for(agent, account->uid, event,
			 xasprintf("%s has no penalty any more",
				   user_name(agent->user_names, account->uid).text));
	user_notify(agent, account->uid, notice);
}

/* Leaves nothing against the user. `limit_cpus` is their quota from now on, or 0 if none is known.
 */
static void clear_account(struct agent *agent, const struct penalties *penalties,
			  struct account *account, double limit_cpus)
{
	bool had_penalty = account->use.penalty_left_ns > 0;

	account->use = (struct fair_use){};
	if (had_penalty && account->login)
		group_clear_reason(&account->login->job->group);
	if (had_penalty && penalties->enforced)
		report_penalty_end(agent, account, limit_cpus);
}

double penalties_quota(struct agent *agent, struct penalties *penalties, struct login *login)
{
	double limit_cpus = (double)login->limits.millicpus / 1000;
	struct account *account = login->account;

	if (!fair_use_is_on(rules_of(agent)))
		return limit_cpus;
	account = account ?: find_account(penalties, login->job->uid);
	if (!account) {
		account = xcalloc(1, sizeof(*account));
		account->uid = login->job->uid;
		LIST_INSERT_HEAD(&penalties->accounts, account, link);
	}
	login->account = account;
	account->login = login;
	account->limit_cpus = limit_cpus;
	if (login->limits.exempt && !fair_use_is_clean(&account->use)) {
		clear_account(agent, penalties, account, 0);
		penalties_save(agent, penalties);
	}
	return fair_use_quota(rules_of(agent), &account->use, limit_cpus);
}

uint64_t penalties_time_ns(const struct penalties *penalties, uint64_t from_now_ns)
{
	return boot_time_ns() + penalties->tick_ns + from_now_ns;
}

char *penalty_describe(const struct agent *agent, const struct penalties *penalties,
		       const struct account *account)
{
	const struct fair_use_rules *rules = rules_of(agent);
	const struct penalty_tier *tier = account ? fair_use_penalty(rules, &account->use) : NULL;

	if (!tier || account->limit_cpus == 0)
		return NULL;
	return xasprintf(
		"limited to %s (%" PRIu64 "%% of %s) until %s, as a penalty for running at "
		"the limit for %s",
		format_cpus(fair_use_quota(rules, &account->use, account->limit_cpus)).text,
		tier->percent, format_cpus(account->limit_cpus).text,
		/* To the next minute, so that it is over by then. */
		format_moment(penalties_time_ns(penalties,
						account->use.penalty_left_ns + 59 * NS_PER_SEC))
			.text,
		format_duration(rules->penalty_after_ns).text);
}

/* What was not enforced is only ever logged, and as that. */
static PRINTF_LIKE(4) void record(struct agent *agent, const struct account *account,
				  const char *type, const char *format, ...)
{
	AUTO_FREE char *text = format_arguments(format);
	struct event event = { .type = logins_are_enforced(agent) ? type : "would_limit",
			       .group = account->login ? &account->login->job->group : NULL };

	event_record_for(agent, account->uid, event,
			 xasprintf("%s %s", user_name(agent->user_names, account->uid).text, text));
}

static void report_burst_spent(struct agent *agent, struct account *account)
{
	struct short_text burst = format_duration(rules_of(agent)->burst_ns);
	struct short_text limit = format_cpus(account->limit_cpus);
	AUTO_FREE char *notice =
		xasprintf("you have used your %s at full speed on %s, and are limited to %s until "
			  "you have used less than that for a while",
			  burst.text, agent->node->name, limit.text);
	bool enforced = logins_are_enforced(agent);

	record(agent, account, "burst", "has used up the burst of %s, and %s limited to %s",
	       burst.text, enforced ? "is" : "would be", limit.text);
	if (!enforced || !account->login)
		return;
	user_tell(account->uid, notice);
	account->login->quiet_until_ns[USER_CPUS] = monotonic_ns() + NOTICE_QUIET_NS;
}

static void report_penalty_near(struct agent *agent, const struct account *account)
{
	const struct fair_use_rules *rules = rules_of(agent);
	const struct penalty_tier *tier = fair_use_next_penalty(rules, &account->use);
	AUTO_FREE char *prospect = xasprintf(
		"been at the limit of %s for %s; after %s more, it is cut to %" PRIu64 "%% for %s",
		format_cpus(account->limit_cpus).text, format_duration(account->use.busy_ns).text,
		format_duration(rules->penalty_after_ns - account->use.busy_ns).text, tier->percent,
		format_duration(tier->duration_ns).text);
	AUTO_FREE char *notice = xasprintf("on %s you have %s", agent->node->name, prospect);

	record(agent, account, "penalty_warning", "has %s", prospect);
	user_tell(account->uid, notice);
}

static void report_penalty(struct agent *agent, const struct penalties *penalties,
			   const struct account *account)
{
	AUTO_FREE char *penalty = penalty_describe(agent, penalties, account);
	AUTO_FREE char *notice = xasprintf("on %s you are %s", agent->node->name, penalty);

	record(agent, account, "penalty", "%s %s", penalties->enforced ? "is" : "would be",
	       penalty);
	if (penalties->enforced)
		user_notify(agent, account->uid, notice);
}

static void report(struct agent *agent, const struct penalties *penalties, struct account *account,
		   unsigned changes)
{
	if (changes & BURST_SPENT)
		report_burst_spent(agent, account);
	if (changes & PENALTY_BEGAN)
		report_penalty(agent, penalties, account);
	if (changes & PENALTY_ENDED && account->login)
		group_clear_reason(&account->login->job->group);
	if (!penalties->enforced)
		return;
	if (changes & PENALTY_NEAR)
		report_penalty_near(agent, account);
	if (changes & PENALTY_ENDED)
		report_penalty_end(agent, account, account->limit_cpus);
	if (changes & STRIKE_FORGIVEN)
		record(agent, account, "forgive",
		       "has had a penalty forgiven with time; %" PRIu64 " still count",
		       account->use.strikes);
}

/* The tick has just read the slice's CPU time, so the two counts are of one moment. */
static struct fair_use_sample take_sample(const struct penalties *penalties,
					  struct account *account, uint64_t interval_ns)
{
	const struct job *job = account->login ? account->login->job : NULL;
	struct fair_use_sample sample = { interval_ns, account->limit_cpus, 0, 0 };
	uint64_t cpu_ns, exempt_ns;
	bool by_slice;

	if (!job || job->group.usage.cpu_ns == NO_VALUE)
		return sample;
	/* What cron runs outside the slice is counted, but no limit is earned by it. */
	by_slice = job->group.usage.has_outside;
	cpu_ns = by_slice ? 0 : job->group.usage.cpu_ns;
	if (by_slice)
		cgroup_read_cpu_time(job->group.cgroup, &cpu_ns);
	exempt_ns = exempt_programs_read_ns(penalties->exempt, session_of(job)->inode);
	if (account->job == job->id && account->by_slice == by_slice) {
		sample.used_cpus =
			(double)subtract_or_zero(cpu_ns, account->cpu_ns) / (double)interval_ns;
		/* What may have been exempt is not held against anyone. */
		sample.exempt_cpus = exempt_ns == NO_VALUE || exempt_ns < account->exempt_ns ?
			sample.used_cpus :
			(double)(exempt_ns - account->exempt_ns) / (double)interval_ns;
	}
	account->job = job->id;
	account->by_slice = by_slice;
	account->cpu_ns = cpu_ns;
	account->exempt_ns = exempt_ns;
	return sample;
}

void penalties_tick(struct agent *agent, struct logins *logins)
{
	struct penalties *penalties = &logins->penalties;
	uint64_t now = monotonic_ns(), interval_ns = now - penalties->tick_ns;
	unsigned all_changes = 0;

	if (interval_ns == 0)
		return;
	penalties->tick_ns = now;
	for (struct account *account = LIST_FIRST(&penalties->accounts), *next; account;
	     account = next) {
		struct fair_use_sample sample = take_sample(penalties, account, interval_ns);
		bool was_clean = fair_use_is_clean(&account->use);
		unsigned changes = fair_use_advance(rules_of(agent), &account->use, &sample);

		next = LIST_NEXT(account, link);
		report(agent, penalties, account, changes);
		all_changes |= changes;
		/* What only runs down is worked out again from the file's age. */
		penalties->unsaved |=
			fair_use_is_clean(&account->use) ? !was_clean : sample.used_cpus > 0;
		if (!account->login && fair_use_is_clean(&account->use))
			account_free(account);
	}
	if (all_changes || (penalties->unsaved && now >= penalties->saved_ns + SAVE_INTERVAL_NS))
		penalties_save(agent, penalties);
	if (all_changes)
		timer_set(logins->timer, 0);
}

bool penalties_forgive(struct agent *agent, struct logins *logins, uint64_t uid)
{
	struct account *account = find_account(&logins->penalties, uid);

	if (!account || fair_use_is_clean(&account->use))
		return false;
	record(agent, account, "forgive", "is forgiven by an administrator");
	clear_account(agent, &logins->penalties, account, account->limit_cpus);
	penalties_save(agent, &logins->penalties);
	timer_set(logins->timer, 0);
	return true;
}

static bool anyone_has_quota(const struct user_rules *rules)
{
	bool found = rules->defaults.millicpus;

	for (size_t i = 0; i < rules->user_count + rules->group_count; i++) {
		const struct user_override *each = i < rules->user_count ?
			&rules->users[i] :
			&rules->groups[i - rules->user_count];

		found |= each->limits.millicpus && each->limits.millicpus != NO_VALUE;
	}
	return found;
}

/* The time without an agent counts as idle. */
void penalties_open(struct agent *agent, struct penalties *penalties)
{
	const struct fair_use_sample away = { .interval_ns = penalties_load(agent, penalties) };
	struct account *account;
	unsigned all_changes = 0;

	penalties->tick_ns = monotonic_ns();
	LIST_FOREACH(account, &penalties->accounts, link) {
		unsigned changes = fair_use_advance(rules_of(agent), &account->use, &away) &
			(PENALTY_ENDED | STRIKE_FORGIVEN);

		report(agent, penalties, account, changes);
		all_changes |= changes;
	}
	if (all_changes)
		penalties_save(agent, penalties);
}

void penalties_reload(struct agent *agent, struct logins *logins)
{
	struct penalties *penalties = &logins->penalties;
	bool is_on = fair_use_is_on(rules_of(agent));
	bool starts_afresh = !is_on || penalties->enforced != logins_are_enforced(agent);

	/* Nobody serves a penalty from a trial, of which they were never warned. */
	if (starts_afresh && !LIST_EMPTY(&penalties->accounts)) {
		for (struct account *each = LIST_FIRST(&penalties->accounts); each;
		     each = LIST_NEXT(each, link))
			clear_account(agent, penalties, each, 0);
		forget_all(penalties);
		penalties_save(agent, penalties);
	}
	penalties->enforced = logins_are_enforced(agent);
	if (is_on && !anyone_has_quota(&agent->settings->users))
		agent_warn(agent, "penalties", "Burst and Penalties do nothing without Cpus");
	else
		agent_clear_warning(agent, "penalties");
	exempt_programs_reload(agent, &penalties->exempt);
}

void penalties_close(struct agent *agent, struct penalties *penalties)
{
	if (penalties->unsaved)
		penalties_save(agent, penalties);
	forget_all(penalties);
	exempt_programs_close(&penalties->exempt);
}
