// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/enforce/isolation_parts.h"
#include "agent/jobs/events.h"
#include "apply/journal.h"

/* Room for more than there are. With none left, a program with a larger map takes over. */
#define SPARE_RULES 1024

struct job_cgroup {
	uint64_t job, id;
};

static void rules_clear(struct gpu_rules *rules)
{
	free(rules->list);
	*rules = (struct gpu_rules){};
}

static void add_rule(struct gpu_rules *rules, enum gpu_rule_kind kind, uint64_t subject,
		     uint64_t value)
{
	ARRAY_APPEND(rules->list, rules->count, (struct gpu_rule){ { kind, subject }, value });
}

static int compare_rules(const void *left, const void *right)
{
	const struct gpu_rule *a = left, *b = right;

	return COMPARE(a->key.kind, b->key.kind) ?: COMPARE(a->key.subject, b->key.subject);
}

/* Only those that are new are read. */
static void follow_cgroups(struct filter_state *state, const struct gpu_access *access,
			   uint64_t launching, bool all)
{
	struct job_cgroup *cgroups = xcalloc(access->job_count + 1, sizeof(*cgroups));

	for (size_t i = 0, old = 0; i < access->job_count; i++) {
		uint64_t job = access->jobs[i].id, id = 0;

		while (old < state->cgroup_count && state->cgroups[old].job < job)
			old++;
		if (!all && job != launching && old < state->cgroup_count &&
		    state->cgroups[old].job == job)
			id = state->cgroups[old].id;
		cgroups[i] = (struct job_cgroup){ job,
						  access->jobs[i].inode ?:
							  id		?:
							  cgroup_inode(access->jobs[i].cgroup) };
	}
	REPLACE_PTR(state->cgroups, cgroups);
	state->cgroup_count = access->job_count;
}

static struct gpu_rules rules_for(const struct gpu_access *access, const struct job_cgroup *cgroups)
{
	struct gpu_rules rules = {};

	for (size_t i = 0; i < access->exempt_count; i++)
		add_rule(&rules, RULE_EXEMPT, access->exempt_uids[i], 0);
	for (size_t i = 0; i < access->job_count; i++)
		if (cgroups[i].id)
			add_rule(&rules, RULE_JOB, cgroups[i].id, access->jobs[i].gpus);
	for (size_t i = 0; i < access->device_count; i++)
		add_rule(&rules, RULE_DEVICE,
			 gpu_device_number(access->devices[i].major, access->devices[i].minor),
			 access->devices[i].gpu);
	if (access->denies_users)
		add_rule(&rules, RULE_USERS, 0, access->least_uid);
	if (rules.count)
		qsort(rules.list, rules.count, sizeof(*rules.list), compare_rules);
	return rules;
}

/* Both lists are in order, so *next only moves on. */
static const struct gpu_rule *seek(const struct gpu_rules *rules, const struct gpu_rule *like,
				   size_t *next)
{
	while (*next < rules->count && compare_rules(&rules->list[*next], like) < 0)
		++*next;
	if (*next < rules->count && compare_rules(&rules->list[*next], like) == 0)
		return &rules->list[*next];
	return NULL;
}

static int write_changes(struct filter_state *state, const struct gpu_rules *wanted)
{
	int r = 0;

	for (size_t i = 0, next = 0; r == 0 && i < wanted->count; i++) {
		const struct gpu_rule *old = seek(&state->rules, &wanted->list[i], &next);

		if (!old || old->value != wanted->list[i].value)
			r = host.device_filter->set(state->filter, &wanted->list[i]);
	}
	for (size_t i = 0, next = 0; r == 0 && i < state->rules.count; i++)
		if (!seek(wanted, &state->rules.list[i], &next))
			r = host.device_filter->remove(state->filter, &state->rules.list[i]);
	return r;
}

static int install(struct agent *agent, struct filter_state *state, const struct gpu_rules *rules,
		   struct error *error)
{
	struct device_filter *filter = NULL;
	int r = journal_remember_value(agent->journal, JOURNAL_ACCESS_FILTER, JOURNAL_ACCESS_VALUE, "", error) ?:
		host.device_filter->install(rules, 2 * rules->count + SPARE_RULES,
					    agent->node->cgroup_mode == CGROUP_HYBRID, &filter,
					    error);

	/* The one before stays in force if this has failed, with rules that are no longer known. */
	state->is_stale = r < 0;
	if (r < 0)
		return r;
	host.device_filter->close(state->filter);
	state->filter = filter;
	return 0;
}

static bool was_tampered_with(struct agent *agent, const struct filter_state *state, bool audit)
{
	if (host.device_filter->is_intact(state->filter, audit ? &state->rules : NULL))
		return false;
	event_record(agent, (struct event){ .type = "repair" },
		     "something else removed or changed the device program that isolates the GPUs; "
		     "putting it back");
	return true;
}

int filter_follow(struct agent *agent, struct filter_state *state, const struct gpu_access *access,
		  uint64_t launching, bool audit, struct error *error)
{
	struct gpu_rules wanted;
	int r = 0;

	follow_cgroups(state, access, launching, audit);
	wanted = rules_for(access, state->cgroups);
	if (!state->filter || state->is_stale || was_tampered_with(agent, state, audit) ||
	    write_changes(state, &wanted) < 0)
		r = install(agent, state, &wanted, error);
	rules_clear(&state->rules);
	state->rules = wanted;
	return r;
}

void filter_clear(struct filter_state *state)
{
	if (state->filter)
		host.device_filter->close(state->filter);
	rules_clear(&state->rules);
	free(state->cgroups);
	*state = (struct filter_state){};
}

int filter_lift(struct agent *agent, struct filter_state *state, struct error *error)
{
	int r = host.device_filter->lift(error);

	filter_clear(state);
	if (r == 0)
		journal_forget(agent->journal, JOURNAL_ACCESS_FILTER);
	return r;
}
