// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* How a job of Slurm's ended: as the node saw it, and then as the controller says. */

#include "agent/sources/slurm.h"
#include "base/process.h"

#define NOT_SAID "Slurm has not said how it ended"

static const struct final_state {
	const char *word;
	enum job_state nearest;
	const char *reason;
} final_states[] = {
	{ "COMPLETED", STATE_COMPLETED, NULL },
	{ "FAILED", STATE_FAILED, "failed in Slurm" },
	{ "OUT_OF_MEMORY", STATE_OOM, "ran out of memory in Slurm" },
	{ "TIMEOUT", STATE_TIMEOUT, "reached its time limit in Slurm" },
	{ "DEADLINE", STATE_TIMEOUT, "reached its deadline in Slurm" },
	{ "CANCELLED", STATE_CANCELLED, "was cancelled in Slurm" },
	{ "REVOKED", STATE_CANCELLED, "was left to another cluster by Slurm" },
	{ "PREEMPTED", STATE_PREEMPTED, "was preempted by Slurm" },
	{ SLURM_REQUEUED, STATE_PREEMPTED, "was put back in Slurm's queue" },
	{ "NODE_FAIL", STATE_FAILED, "was ended by Slurm, because one of its nodes failed" },
	{ "BOOT_FAIL", STATE_FAILED, "was ended by Slurm, because one of its nodes did not boot" },
};

static const struct final_state *final_state_named(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(final_states); i++)
		if (streq(final_states[i].word, word))
			return &final_states[i];
	return NULL;
}

bool slurm_state_is_final(const char *word)
{
	return final_state_named(word) != NULL;
}

void slurm_note_unknown_end(struct group *group)
{
	if (group->step == WHOLE_JOB)
		group_set_reason(group, "%s%s" NOT_SAID, group->reason ?: "",
				 group->reason ? "; " : "");
	else if (!group->reason && group->exit_code == NO_VALUE)
		group_set_reason(group, "ended with an exit status that is unknown");
}

/* The reason from before slurm_note_unknown_end(), or NULL. */
static char *take_nodes_reason(struct group *group)
{
	AUTO_FREE char *reason = TAKE_PTR(group->reason);
	size_t length = subtract_or_zero(strlen(reason ?: ""), strlen("; " NOT_SAID));

	return length ? xasprintf("%.*s", (int)length, reason) : NULL;
}

void slurm_take_final_state(struct agent *agent, struct job *job, const char *word, uint64_t status)
{
	const struct final_state *final = final_state_named(word);
	struct group *group = &job->group;
	AUTO_FREE char *seen = take_nodes_reason(group);
	enum job_state guess = group->state;
	bool by_exit = streq(word, "COMPLETED") || streq(word, "FAILED");

	/* Slurm does not see a kill at a ceiling that is not its own. */
	if (guess != STATE_OOM || !streq(word, "FAILED"))
		group->state = final->nearest;
	if (by_exit && group->exit_code == NO_VALUE && status <= UINT16_MAX)
		group->exit_code = exit_code_of((int)status);
	if (final->reason && seen && group->state == guess && (by_exit || guess == STATE_OOM))
		group_set_reason(group, "%s", seen);
	else if (final->reason)
		group_set_reason(group, "%s%s%s", final->reason, seen ? "; here it " : "",
				 seen ?: "");
	REPLACE_PTR(slurm_facts(job)->state, xstrdup(word));
	event_record(agent,
		     (struct event){ "slurm_state", group, false, "state",
				     json_text(job_state_names[guess]),
				     json_text(job_state_names[group->state]) },
		     "%s ended as %s, says Slurm", group_label(group).text, word);
}
