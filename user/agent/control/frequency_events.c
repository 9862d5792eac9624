// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Says why frequencies change, in few enough events that a person can read them. */

#include "agent/control/frequency.h"
#include "base/units.h"

/* Policies that go from one state to another together. */
struct change {
	struct cpumask cpus;
	struct frequency_decision from, to;
	char *from_text, *to_text;
};

static char *name_cpus(const struct cpumask *cpus)
{
	AUTO_FREE char *list = cpumask_format(cpus);

	return xasprintf("CPU%s %s", cpumask_count(cpus) > 1 ? "s" : "", list);
}

static char *subject(const struct node_snapshot *node, const struct cpumask *cpus)
{
	AUTO_FREE char *name = name_cpus(cpus);

	return xasprintf("%s %s", node->observing ? "would set" : "set", name);
}

static bool has_new_decider(const struct policy_control *control)
{
	return control->inherited || !frequency_same_decider(&control->announced, &control->wanted);
}

static bool has_changed(const struct policy_control *control, const struct cpufreq_policy *kernel)
{
	return kernel->count > 0 && !kernel->in_doubt && has_new_decider(control);
}

static struct change take_change(struct policy_control *policy, const struct cpu_policy *seen)
{
	const struct cpufreq_policy *kernel = &seen->kernel;
	AUTO_FREE char *wanted =
		frequency_decision_format(&policy->wanted, kernel->table_khz, kernel->count);
	struct change change = { .cpus = kernel->cpus,
				 .from = policy->announced,
				 .to = policy->wanted };

	change.from_text = policy->inherited ?
		xstrdup("the last agent's setting") :
		frequency_decision_format(&policy->announced, kernel->table_khz, kernel->count);
	change.to_text = policy->ceiling_khz < policy->wanted.setting.max_khz ?
		xasprintf("%s, held to %s by the power cap", wanted,
			  format_khz(seen->applied.max_khz).text) :
		xstrdup(wanted);
	policy->announced = policy->wanted;
	policy->inherited = false;
	return change;
}

static char *reason_for(const struct node_snapshot *node, const struct change *change,
			const struct job *job)
{
	struct governor_thresholds thresholds = thresholds_of(&node->settings->governor);

	if (change->to.decider == DECIDED_BY_FORCE)
		return xstrdup("a calibration is under way");
	if (job && change->to.job)
		return xasprintf("%s asks for --cpu-freq %s, at priority %" PRId64,
				 group_label(&job->group).text, job->group.request.cpu_freq,
				 job->priority);
	if (job)
		return xasprintf("%s no longer runs there", group_label(&job->group).text);
	if (change->to.decider == DECIDED_BY_GOVERNOR)
		return xasprintf("Governor=load, with UpThreshold=%d and JumpThreshold=%d",
				 thresholds.up, thresholds.jump);
	if (node->settings->governor.mode == GOVERNOR_LOAD)
		return xstrdup("a job there has its frequency left to Slurm");
	return xstrdup("Governor=off, and no job asks for a frequency");
}

static void announce_change(const struct node_snapshot *node, const struct change *change,
			    struct actions *actions)
{
	struct job *job = job_find_id(node->jobs, change->to.job ?: change->from.job);
	AUTO_FREE char *cpus = subject(node, &change->cpus);
	AUTO_FREE char *reason = reason_for(node, change, job);

	act_event(actions,
		  (struct event){ .type = "frequency",
				  .group = job ? &job->group : NULL,
				  .what = "frequency",
				  .from = json_text(change->from_text),
				  .to = json_text(change->to_text) },
		  "%s from %s to %s: %s", cpus, change->from_text, change->to_text, reason);
}

static bool merge(struct change *into, const struct change *change)
{
	if (into->from.job != change->from.job || into->to.job != change->to.job ||
	    !streq(into->from_text, change->from_text) || !streq(into->to_text, change->to_text))
		return false;
	cpumask_add(&into->cpus, &change->cpus);
	free(change->from_text);
	free(change->to_text);
	return true;
}

void frequency_announce_decisions(struct frequency *frequency, const struct node_snapshot *node,
				  struct actions *actions)
{
	AUTO_FREE struct change *changes = NULL;
	size_t count = 0;

	for (size_t i = 0; i < frequency->count; i++)
		if (frequency->policies[i].deferred && has_new_decider(&frequency->policies[i]))
			return;
	for (size_t i = 0; i < frequency->count; i++) {
		struct policy_control *policy = &frequency->policies[i];
		struct change change;
		size_t like = 0;

		if (!has_changed(policy, &node->policies[i].kernel))
			continue;
		change = take_change(policy, &node->policies[i]);
		while (like < count && !merge(&changes[like], &change))
			like++;
		if (like == count)
			ARRAY_APPEND(changes, count, change);
	}
	for (size_t i = 0; i < count; i++) {
		announce_change(node, &changes[i], actions);
		free(changes[i].from_text);
		free(changes[i].to_text);
	}
}

static void announce_step(struct frequency *frequency, const struct node_snapshot *node,
			  size_t index, struct actions *actions)
{
	const struct policy_control *control = &frequency->policies[index];
	const struct cpu_policy *policy = &node->policies[index];
	uint64_t from_khz =
		MIN(policy->kernel.table_khz[control->before.index], control->ceiling_khz);
	AUTO_FREE char *cpus = subject(node, &policy->kernel.cpus);
	AUTO_FREE char *reason = governor_explain(control->before, control->governor,
						  thresholds_of(&node->settings->governor),
						  policy->kernel.table_khz);
	AUTO_FREE char *skipped = backoff_take_skipped(&frequency->step_events, "steps");

	act_event(actions,
		  (struct event){ .type = "governor",
				  .what = "khz",
				  .from = event_value(from_khz),
				  .to = event_value(policy->applied.max_khz) },
		  "%s from %s to %s: %s%s", cpus, format_khz(from_khz).text,
		  format_khz(policy->applied.max_khz).text, reason, skipped);
}

void frequency_announce_steps(struct frequency *frequency, const struct node_snapshot *node,
			      struct actions *actions)
{
	for (size_t i = 0; i < frequency->count; i++) {
		struct policy_control *control = &frequency->policies[i];

		if (node->policies[i].failed)
			control->governor.index = control->before.index;
		else if (control->wanted.follows_load &&
			 node->policies[i].applied.max_khz != control->before_khz &&
			 backoff_is_due(&frequency->step_events, node->now_ns))
			announce_step(frequency, node, i, actions);
	}
}

void frequency_announce_repair(struct frequency *frequency, const struct node_snapshot *node,
			       size_t index, const struct cpufreq_repair *repair,
			       struct actions *actions)
{
	const struct cpu_policy *policy = &node->policies[index];
	AUTO_FREE char *cpus = subject(node, &policy->kernel.cpus);
	AUTO_FREE char *from = cpufreq_attributes_format(&repair->found);
	AUTO_FREE char *to = cpufreq_attributes_format(&repair->mended);
	AUTO_FREE char *skipped = NULL;

	if (!backoff_is_due(&frequency->repair_events, node->now_ns))
		return;
	skipped = backoff_take_skipped(&frequency->repair_events, "repairs");
	act_event(actions,
		  (struct event){ .type = "repair",
				  .what = "frequency",
				  .from = json_text(from),
				  .to = json_text(to) },
		  "%s from %s back to %s: another program had changed it (see ballast doctor)%s",
		  cpus, from, to, skipped);
}

void frequency_announce_limit(struct frequency *frequency, const struct node_snapshot *node,
			      size_t index, struct actions *actions)
{
	const struct cpufreq_policy *kernel = &node->policies[index].kernel;
	struct policy_control *control = &frequency->policies[index];
	uint64_t from_khz = control->announced_limit_khz ?: NO_VALUE, to_khz = kernel->limit_khz;
	bool is_new = to_khz != control->seen_limit_khz && to_khz != from_khz;
	AUTO_FREE char *cpus = NULL, *skipped = NULL;

	control->seen_limit_khz = to_khz;
	/* The end of a limit that was told is always told. */
	if (!is_new ||
	    (to_khz != NO_VALUE && !backoff_is_due(&frequency->limit_events, node->now_ns)))
		return;
	control->announced_limit_khz = to_khz;
	cpus = name_cpus(&kernel->cpus);
	skipped = backoff_take_skipped(&frequency->limit_events, "limits");
	act_event(actions,
		  (struct event){ .type = "frequency",
				  .what = "limit_khz",
				  .from = event_value(from_khz),
				  .to = event_value(to_khz) },
		  "%s %s %sheld to %s by firmware or a thermal limit%s", cpus,
		  cpumask_count(&kernel->cpus) > 1 ? "are" : "is",
		  to_khz == NO_VALUE ? "no longer " : "",
		  format_khz(to_khz == NO_VALUE ? from_khz : to_khz).text, skipped);
}

/* Of that policy, and of the later ones whose top has moved alike. */
static void announce_top(struct frequency *frequency, const struct node_snapshot *node,
			 size_t first, struct actions *actions)
{
	uint64_t from_khz = frequency->policies[first].announced_top_khz;
	uint64_t to_khz = cpufreq_top_khz(&node->policies[first].kernel);
	AUTO_FREE char *name = NULL;
	struct cpumask cpus = {};

	for (size_t i = first; i < frequency->count; i++) {
		const struct cpufreq_policy *kernel = &node->policies[i].kernel;

		if (kernel->count > 0 && frequency->policies[i].announced_top_khz == from_khz &&
		    cpufreq_top_khz(kernel) == to_khz) {
			cpumask_add(&cpus, &kernel->cpus);
			frequency->policies[i].announced_top_khz = to_khz;
		}
	}
	name = name_cpus(&cpus);
	if (from_khz)
		act_event(actions,
			  (struct event){ .type = "frequency",
					  .what = "top_khz",
					  .from = event_value(from_khz),
					  .to = event_value(to_khz) },
			  "the top frequency of %s is now %s, not %s: turbo has been switched %s",
			  name, format_khz(to_khz).text, format_khz(from_khz).text,
			  to_khz > from_khz ? "on" : "off");
}

void frequency_announce_tops(struct frequency *frequency, const struct node_snapshot *node,
			     struct actions *actions)
{
	for (size_t i = 0; i < frequency->count; i++)
		if (policy_is_online(&node->policies[i]) &&
		    cpufreq_top_khz(&node->policies[i].kernel) !=
			    frequency->policies[i].announced_top_khz)
			announce_top(frequency, node, i, actions);
}
