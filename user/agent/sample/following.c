// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/sample/following.h"

#include "apply/cgroup.h"
#include "apply/process_tree.h"
#include "base/file.h"
#include "base/process.h"
#include "policy/following.h"

/* A runtime makes two or three. More is not one container's tree, and too slow to read here. */
#define FOLLOWED_TREE_LIMIT 64

struct loose_list sample_loose(struct agent *agent)
{
	struct loose_list loose = {};

	loose.count = host.probes->list_loose(agent->probes, &loose.list);
	return loose;
}

static const struct loose *find_pid(const struct loose_list *loose, pid_t pid)
{
	for (size_t i = 0; i < loose->count; i++)
		if (loose->list[i].pid == pid)
			return &loose->list[i];
	return NULL;
}

size_t loose_open(struct agent *agent,
		  bool (*picks)(const struct loose *process, const void *context),
		  const void *context, int **ret_pidfds)
{
	AUTO_LOOSE struct loose_list before = sample_loose(agent), after = {};
	AUTO_FREE int *pidfds = xcalloc(before.count + 1, sizeof(int));
	size_t count = 0;

	for (size_t i = 0; i < before.count; i++) {
		pid_t pid = before.list[i].pid;

		pidfds[i] =
			pid != getpid() && picks(&before.list[i], context) ? process_open(pid) : -1;
	}
	after = sample_loose(agent);
	for (size_t i = 0; i < before.count; i++) {
		const struct loose *process =
			pidfds[i] < 0 ? NULL : find_pid(&after, before.list[i].pid);

		if (process && picks(process, context))
			pidfds[count++] = pidfds[i];
		else if (pidfds[i] >= 0)
			close(pidfds[i]);
	}
	*ret_pidfds = TAKE_PTR(pidfds);
	return count;
}

/* The members are read first: one that is born in between is then on the list as well. */
bool cgroup_has_only(struct agent *agent, const char *cgroup, const struct job *job)
{
	AUTO_PATH_LIST struct path_list tree = {};
	AUTO_LOOSE struct loose_list loose = {};
	AUTO_FREE pid_t *pids = NULL;
	size_t count = 0;

	ARRAY_APPEND(tree.paths, tree.count, xstrdup(cgroup));
	for (size_t i = 0; i < tree.count; i++) {
		AUTO_FREE pid_t *members = NULL;
		size_t member_count;

		list_subdirectories(tree.paths[i], &tree);
		if (tree.count > FOLLOWED_TREE_LIMIT)
			return false;
		member_count = cgroup_processes(tree.paths[i], &members);
		for (size_t j = 0; j < member_count; j++)
			ARRAY_APPEND(pids, count, members[j]);
	}
	loose = sample_loose(agent);
	for (size_t i = 0; i < count; i++) {
		const struct loose *process = find_pid(&loose, pids[i]);

		if (process ? !loose_is_of(process, &job->group) : cgroup_holds(cgroup, pids[i]))
			return false;
	}
	return count > 0;
}

bool cgroup_is_about_to_be_followed(struct agent *agent, const char *cgroup)
{
	AUTO_LOOSE struct loose_list loose = sample_loose(agent);

	for (size_t i = 0; i < loose.count; i++) {
		const struct job *job = job_find_id(agent->jobs, loose.list[i].group.job);

		if (job && job->source->follows && cgroup_holds(cgroup, loose.list[i].pid))
			return cgroup_has_only(agent, cgroup, job);
	}
	return false;
}

void sample_followed(struct agent *agent, struct job *job)
{
	for_each_followed(followed, job)
		host.probes->read_group(agent->probes, followed_group_id(job->id, followed->number),
					&followed->usage);
}

void sample_followed_loads(struct job *job)
{
	for_each_followed(followed, job) {
		followed->cpu_load =
			(double)subtract_or_zero(followed->usage.cpu_ns, followed->tick_cpu_ns) /
			(double)job->group.rates.interval_ns;
		followed->tick_cpu_ns = followed->usage.cpu_ns;
	}
}

bool followed_is_shared(const struct followed_cgroup *followed)
{
	const struct step *step = step_of(followed->host);

	return serves_other_containers(followed->cgroup, followed->usage.anon_bytes) &&
		!(step && step->leader.pid &&
		  cgroup_holds(followed->cgroup, (pid_t)step->leader.pid));
}

bool sample_outside_populated(struct agent *agent, const struct group *group)
{
	AUTO_LOOSE struct loose_list loose = sample_loose(agent);

	for (size_t i = 0; i < loose.count; i++)
		if (loose_is_of(&loose.list[i], group))
			return true;
	for_each_followed(followed, group->job)
		if (followed_is_of(followed, group) && cgroup_is_populated(followed->cgroup) &&
		    !followed_is_shared(followed))
			return true;
	return false;
}

static void find_daemons(struct agent *agent, enum task_listing listing, const struct job *job,
			 unsigned *inside, unsigned *outside)
{
	struct task_reader *reader;
	const struct task_row *row;

	if (host.probes->task_reader_open(agent->probes, listing, 0, &reader) < 0)
		return;
	while (host.probes->task_reader_next(reader, &row) > 0) {
		for (unsigned i = 0; i < DAEMON_KINDS; i++) {
			if (strncmp(row->comm, daemon_kinds[i].comm, COMM_SIZE) != 0)
				continue;
			if (row->group.job == job->id)
				*inside |= 1U << i;
			else if (!row->exit_ns &&
				 (!daemon_kinds[i].is_users_own || row->uid == job->uid))
				*outside |= 1U << i;
		}
	}
	host.probes->task_reader_close(reader);
}

unsigned sample_outside_daemons(struct agent *agent, const struct job *job, unsigned kinds)
{
	unsigned inside = 0, outside = 0;

	find_daemons(agent, LIST_PROCESSES, job, &inside, &outside);
	if (kinds & outside & ~inside)
		find_daemons(agent, LIST_EXITED, job, &inside, &outside);
	return kinds & outside & ~inside;
}
