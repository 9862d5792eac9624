// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/cgroup.h"

#include <libgen.h>
#include <signal.h>
#include <sys/stat.h>

#include "apply/affinity.h"
#include "apply/cgroup_memory.h"
#include "base/file.h"
#include "base/process.h"

#define REFILL_PASSES 4

/* Memory comes last, because that is the hierarchy in which a process counts as having arrived. */
static const char *const v1_controllers[] = { "cpuset",	 "hugetlb", "cpu", "pids",
					      "freezer", "memory",  NULL };
static const char *const v2_controllers[] = { "memory", NULL };

/* One controller for each hierarchy that a cgroup of ours is in. */
static const char *const *hierarchies(void)
{
	return cgroups_are_v1() ? v1_controllers : v2_controllers;
}

static bool is_mounted(const char *controller)
{
	return !cgroups_are_v1() || cgroup_has_controller(CGROUP_ROOT, controller);
}

/*
 * Only jobs get a sibling in these v1 hierarchies, and their steps use it. A cpuset cannot shrink
 * below its children's, and few jobs have a limit on huge pages.
 */
static bool is_for_jobs_only(const char *controller)
{
	return streq(controller, "cpuset") || streq(controller, "hugetlb");
}

int cgroup_create(const char *cgroup, struct error *error)
{
	for (const char *const *controller = hierarchies(); *controller; controller++) {
		AUTO_FREE char *sibling = cgroup_sibling(cgroup, *controller);
		int r;

		if (is_for_jobs_only(*controller) || !is_mounted(*controller))
			continue;
		r = make_directories(sibling, 0755);
		if (r < 0)
			return error_errno(error, r, "cannot create the cgroup %s", sibling);
	}
	return 0;
}

static int share_v1(const char *cgroup, struct error *error)
{
	uint64_t nested = 1;
	int r = 0;

	/* Before Linux 5.11, a v1 ceiling need not cover the cgroups under it. */
	if (attribute_read_u64(cgroup, "memory.use_hierarchy", &nested) == 0 && !nested &&
	    !streq(cgroup, cgroup_top()))
		r = attribute_write(cgroup, "memory.use_hierarchy", "1");
	if (r < 0)
		return error_errno(error, r, "cannot write %s/memory.use_hierarchy", cgroup);
	return is_mounted("cpuset") ? cgroup_create_v1_cpuset(cgroup, error) : 0;
}

int cgroup_share_controllers(const char *cgroup, struct error *error)
{
	static const char *const controllers[] = { "memory", "cpu", "cpuset", "hugetlb", "pids" };
	char change[sizeof("+memory +cpu +cpuset +hugetlb +pids ")] = "";
	AUTO_FREE char *pins = NULL, *available = NULL, *shared = NULL;
	char *end = change;
	int r;

	if (cgroups_are_v1())
		return share_v1(cgroup, error);
	attribute_read(cgroup, "cgroup.controllers", &available);
	attribute_read(cgroup, "cgroup.subtree_control", &shared);
	for (size_t i = 0; i < ARRAY_SIZE(controllers); i++)
		if (words_include(available, controllers[i]) &&
		    !words_include(shared, controllers[i]))
			end += sprintf(end, "+%s ", controllers[i]);
	/* A new cpuset above a thread can undo its pin, as a change to one does. */
	if (strstr(change, "+cpuset"))
		pins = affinity_save(cgroup, NULL);
	/* One write, since each makes the kernel wait for every CPU. */
	r = end > change ? attribute_write(cgroup, "cgroup.subtree_control", "%s", change) : 0;
	free(affinity_restore(cgroup, pins));
	if (r < 0)
		return error_errno(error, r, "cannot write %sto %s/cgroup.subtree_control", change,
				   cgroup);
	return 0;
}

static int remove_directory(const char *cgroup, int unused)
{
	return host.files->rmdir(cgroup);
}

void cgroup_remove(struct journal *journal, const char *cgroup)
{
	for (const char *const *controller = hierarchies(); *controller; controller++) {
		AUTO_FREE char *sibling = cgroup_sibling(cgroup, *controller);

		cgroup_visit(sibling, remove_directory, 0);
		journal_forget(journal, sibling);
	}
}

void cgroup_remove_our_siblings(const char *cgroup)
{
	static const char *const controllers[] = { "cpuset", "hugetlb", "freezer" };

	for (size_t i = 0; cgroups_are_v1() && i < ARRAY_SIZE(controllers); i++) {
		AUTO_FREE char *sibling = cgroup_sibling(cgroup, controllers[i]);

		cgroup_visit(sibling, remove_directory, 0);
	}
}

static int join(const char *cgroup, const char *controller, pid_t pid)
{
	AUTO_FREE char *sibling = cgroup_sibling(cgroup, controller);
	bool uses_parents = is_for_jobs_only(controller) && !path_exists(sibling);

	if (uses_parents && !path_exists(dirname(sibling)))
		return 0;
	return attribute_write(sibling, "cgroup.procs", "%d", pid);
}

static int join_all(const char *cgroup, pid_t pid)
{
	int r = 0;

	for (const char *const *controller = hierarchies(); r == 0 && *controller; controller++)
		if (is_mounted(*controller))
			r = join(cgroup, *controller, pid);
	return r;
}

static bool is_member(const char *cgroup, pid_t pid)
{
	AUTO_FREE char *place = NULL;

	return cgroup_of_process(pid, "memory", &place) == 0 && streq(place, cgroup);
}

static void leave_joined(const char *cgroup, pid_t pid)
{
	for (const char *const *controller = hierarchies(); *controller; controller++) {
		AUTO_FREE char *sibling = cgroup_sibling(cgroup, *controller), *place = NULL;

		if (cgroup_of_process(pid, *controller, &place) == 0 &&
		    (streq(place, sibling) ||
		     (is_for_jobs_only(*controller) && streq(place, dirname(sibling)))))
			join(cgroup_top(), *controller, pid);
	}
}

int cgroup_move(const char *cgroup, int pidfd, struct error *error)
{
	pid_t pid = process_pid(pidfd);
	int r = pid < 0 ? pid : join_all(cgroup, pid);

	/* Half moved, it would keep the cgroups that it has joined from being removed. */
	if (r < 0 && pid > 0 && cgroups_are_v1())
		leave_joined(cgroup, pid);
	/*
	 * The kernel moves by pid. If ours was reaped in between, its pid may have been a
	 * stranger's by then, who must not share the job's fate.
	 */
	if (r == 0 && process_signal(pidfd, 0) < 0) {
		if (is_member(cgroup, pid))
			join_all(cgroup_top(), pid);
		r = -ESRCH;
	}
	return r < 0 ? error_errno(error, r, "cannot move the command into %s", cgroup) : 0;
}

static bool event_is_set(const char *cgroup, const char *event)
{
	uint64_t value = 0;

	return attribute_read_field(cgroup, "cgroup.events", event, &value) == 0 && value;
}

static int has_tasks(const char *cgroup, int unused)
{
	uint64_t first;

	return attribute_read_u64(cgroup, "tasks", &first) == 0;
}

bool cgroup_is_populated(const char *cgroup)
{
	return cgroups_are_v1() ? cgroup_visit(cgroup, has_tasks, 0) > 0 :
				  event_is_set(cgroup, "populated");
}

/* Returns how many it has moved. */
static int rejoin_cpuset(const char *cgroup, int job_length)
{
	AUTO_FREE char *job = xasprintf("%.*s", job_length, cgroup), *members = NULL;
	AUTO_FREE char *cpuset = cgroup_sibling(job, "cpuset");
	int count = 0;
	pid_t pid;

	if (attribute_read(cgroup, "cgroup.procs", &members) < 0)
		return 0;
	for (char *next = members; (pid = (pid_t)strtol(next, &next, 10)) > 0;) {
		AUTO_FREE char *place = NULL;

		if (cgroup_of_process(pid, "cpuset", &place) == 0 && !streq(place, cpuset) &&
		    is_member(cgroup, pid))
			count += attribute_write(cpuset, "cgroup.procs", "%d", pid) == 0;
	}
	return count;
}

void cgroup_refill_v1_cpuset(const char *cgroup)
{
	AUTO_FREE char *cpuset = cgroup_sibling(cgroup, "cpuset");

	if (!cgroups_are_v1() || has_tasks(cpuset, 0))
		return;
	/* Again, for the children of those that had not been moved yet. */
	for (int pass = 0; pass < REFILL_PASSES; pass++)
		if (cgroup_visit(cgroup, rejoin_cpuset, (int)strlen(cgroup)) == 0)
			return;
}

static int signal_members(const char *cgroup, int number)
{
	AUTO_FREE char *members = NULL;
	int count = 0;
	pid_t pid;

	if (attribute_read(cgroup, "cgroup.procs", &members) < 0)
		return 0;
	for (char *next = members; (pid = (pid_t)strtol(next, &next, 10)) > 0;) {
		AUTO_CLOSE int pidfd = process_open(pid);

		/* The pid may have changed hands since the list was read. */
		if (pid != 1 && pid != getpid() && pidfd >= 0 && is_member(cgroup, pid))
			count += process_signal(pidfd, number) == 0;
	}
	return count;
}

unsigned cgroup_signal(const char *cgroup, int number)
{
	return cgroup_visit(cgroup, signal_members, number);
}

static const struct freezer {
	const char *file, *frozen, *thawed;
	const char *own_state; /* whatever its ancestors' is */
} v1_freezer = { "freezer.state", "FROZEN", "THAWED", "freezer.self_freezing" },
  v2_freezer = { "cgroup.freeze", "1", "0", "cgroup.freeze" };

static const struct freezer *freezer(void)
{
	return cgroups_are_v1() ? &v1_freezer : &v2_freezer;
}

static int write_freeze(const char *cgroup, bool freeze)
{
	AUTO_FREE char *sibling = cgroup_sibling(cgroup, "freezer");

	return attribute_write(sibling, freezer()->file, "%s",
			       freeze ? freezer()->frozen : freezer()->thawed);
}

/* A frozen task cannot die on v1, so one that an ancestor keeps frozen has to leave. */
static int leave_freezer(const char *cgroup, int unused)
{
	AUTO_FREE char *root = cgroup_sibling(cgroup_top(), "freezer");
	AUTO_FREE char *members = NULL;
	pid_t pid;

	if (attribute_read(cgroup, "cgroup.procs", &members) < 0)
		return 0;
	for (char *next = members; (pid = (pid_t)strtol(next, &next, 10)) > 0;)
		attribute_write(root, "cgroup.procs", "%d", pid);
	return 0;
}

void cgroup_kill(const char *cgroup)
{
	if (attribute_write(cgroup, "cgroup.kill", "1") == 0)
		return;
	/* On v1, and before Linux 5.14. Frozen tasks cannot fork, and on v1 cannot die either. */
	write_freeze(cgroup, true);
	cgroup_signal(cgroup, SIGKILL);
	write_freeze(cgroup, false);
	if (cgroups_are_v1() && cgroup_is_frozen(cgroup))
		cgroup_visit(cgroup, leave_freezer, 0);
}

int cgroup_set_freeze(struct journal *journal, const char *cgroup, bool freeze, struct error *error)
{
	AUTO_FREE char *sibling = cgroup_sibling(cgroup, "freezer");
	const char *original =
		cgroup_is_told_to_freeze(cgroup) ? freezer()->frozen : freezer()->thawed;
	int r = freeze ?
		journal_remember_value(journal, sibling, freezer()->file, original, error) :
		0;

	if (r < 0)
		return r;
	r = write_freeze(cgroup, freeze);
	return r < 0 ? error_errno(error, r, "cannot write %s/%s", sibling, freezer()->file) : 0;
}

bool cgroup_is_told_to_freeze(const char *cgroup)
{
	AUTO_FREE char *sibling = cgroup_sibling(cgroup, "freezer");
	uint64_t value = 0;

	return attribute_read_u64(sibling, freezer()->own_state, &value) == 0 && value;
}

bool cgroup_is_frozen(const char *cgroup)
{
	AUTO_FREE char *sibling = cgroup_sibling(cgroup, "freezer");

	return cgroups_are_v1() ? cgroup_file_lists(sibling, v1_freezer.file, v1_freezer.frozen) :
				  event_is_set(cgroup, "frozen");
}

char *cgroup_find_limit_left(pid_t pid, const char *to)
{
	static const struct {
		const char *controller;
		const char *(*limiting_file)(const char *cgroup);
	} kinds[] = {
		{ "memory", cgroup_memory_limit_file },
		{ "cpu", cgroup_quota_limit_file },
		{ "cpuset", cgroup_cpuset_limit_file },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		AUTO_FREE char *destination = cgroup_sibling(to, kinds[i].controller);
		AUTO_FREE char *level = NULL;

		if (cgroup_of_process(pid, kinds[i].controller, &level) < 0)
			continue;
		for (; *level && !cgroup_is_within(destination, level);
		     *strrchr(level, '/') = '\0') {
			const char *file = kinds[i].limiting_file(level);

			if (file)
				return xasprintf("%s/%s", level, file);
		}
	}
	return NULL;
}
