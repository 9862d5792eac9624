// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One user's login, and its record. */

#include "agent/sources/login.h"

/* The record has what is in force, and not what is wanted. */
void login_show_limits(struct agent *agent, struct slice *slice)
{
	struct login *login = (struct login *)((char *)slice - offsetof(struct login, slice));
	AUTO_FREE char *description = describe_user_limits(&login->limits);
	AUTO_FREE char *pending = slice_describe_pending(slice);
	const struct limit_values *written = &slice->group.limits.written;
	bool enforced = logins_are_enforced(agent) && !slice->group.limits.failing;
	struct limits *limits;

	if (!login->job)
		return;
	limits = &login->job->group.limits;
	limits->ceilings.memory_max = limits->written.of[LIMIT_MEMORY] = written->of[LIMIT_MEMORY];
	limits->ceilings.memory_high = written->of[LIMIT_HIGH];
	limits->ceilings.swap_max = written->of[LIMIT_SWAP];
	limits->pending = slice->group.limits.pending;
	REPLACE_PTR(limits->basis,
		    xasprintf("%s%s%s by [users]%s", pending ?: "", pending ? "; " : "",
			      description		   ?:
				      login->limits.exempt ? "exempt" :
							     "none",
			      description && !enforced ? ", not enforced" : ""));
}

static struct login *find_login(const struct logins *logins, uint64_t uid)
{
	struct login *login;

	LIST_FOREACH(login, &logins->list, link)
		if (login->identity.uid == uid)
			break;
	return login;
}

void login_attach(struct logins *logins, struct job *job)
{
	struct login *login = find_login(logins, job->uid);

	if (!login) {
		login = xcalloc(1, sizeof(*login));
		login->identity.uid = job->uid;
		slice_init(&login->slice, job->group.cgroup);
		login->slice.on_written = login_show_limits;
		LIST_INSERT_HEAD(&logins->list, login, link);
	}
	login->job = job;
	login->slice.job = job->id;
	login->empty_since_ns = login->looks = 0;
	session_of(job)->inode = cgroup_inode(job->group.cgroup);
	for (enum user_limit kind = 0; kind < USER_LIMITS; kind++)
		login->counts[kind] = NO_VALUE;
	if (session_of(job)->told_oom_kills == NO_VALUE)
		session_of(job)->told_oom_kills = known_bytes(job->group.usage.oom_kills);
}

/* The kernel's count of a slice that has outlasted a logout includes the record before. */
static void leave_out_earlier_login(struct agent *agent, struct job *job)
{
	const struct job *earlier;

	TAILQ_FOREACH_REVERSE(earlier, &agent->jobs->finished, job_list, link) {
		if (earlier->source == job->source && !earlier->of_earlier_boot &&
		    session_of(job)->inode &&
		    session_of(earlier)->inode == session_of(job)->inode) {
			usage_continue_from(&job->group, &earlier->group);
			return;
		}
	}
}

/* The name may come after the session does. */
void login_name_after_user(struct agent *agent, struct job *job)
{
	REPLACE_PTR(job->group.name, job_name_for(owner_name(agent->node, job).text));
}

int login_begin(struct agent *agent, struct logins *logins, const char *cgroup, uid_t uid,
		struct error *error)
{
	struct job *job;
	int r = job_from_cgroup(agent, logins->source, cgroup, uid, logins->all_seen, &job, error);

	if (r < 0)
		return r;
	login_name_after_user(agent, job);
	login_attach(logins, job);
	leave_out_earlier_login(agent, job);
	nesting_take_in_finished(agent->jobs, job, session_of(job)->inode);
	return 0;
}

struct login *login_for_cron(struct agent *agent, struct logins *logins, uid_t uid)
{
	AUTO_FREE char *cgroup = xasprintf("%s/user-%u.slice", logins->everyone.group.cgroup, uid);
	struct login *login;
	struct error error;

	if (!job_with_cgroup(agent->jobs, cgroup)) {
		if (login_begin(agent, logins, cgroup, uid, &error) < 0)
			agent_warn(agent, "logins", "a user's cron jobs are not measured: %s",
				   error.text);
		else
			timer_set(logins->timer, 0);
	}
	login = find_login(logins, uid);
	return login && login->job ? login : NULL;
}

void login_follow_slice(struct agent *agent, struct login *login)
{
	struct job *job = login->job;
	uint64_t inode = cgroup_inode(job->group.cgroup);

	if (inode == session_of(job)->inode || (inode && usage_move_watch(agent, &job->group) < 0))
		return;
	session_of(job)->inode = inode;
	job_mark_unsaved(job);
}
