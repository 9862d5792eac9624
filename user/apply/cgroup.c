// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/cgroup.h"

#include <linux/magic.h>
#include <math.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/process.h"

#define QUOTA_PERIOD_US 100000
#define SMALLEST_QUOTA_US 1000 /* the kernel's */

static bool is_filesystem(const char *path, unsigned long magic)
{
	struct statfs filesystem;

	return statfs(path, &filesystem) == 0 && (unsigned long)filesystem.f_type == magic;
}

int cgroup_detect_mode(enum cgroup_mode *ret, struct error *error)
{
	if (is_filesystem(CGROUP_ROOT, CGROUP2_SUPER_MAGIC))
		*ret = CGROUP_V2;
	else if (is_filesystem(CGROUP_ROOT "/unified", CGROUP2_SUPER_MAGIC))
		*ret = CGROUP_HYBRID;
	else if (is_filesystem(CGROUP_ROOT, TMPFS_MAGIC))
		*ret = CGROUP_V1;
	else
		return error_set(error, -ENOENT,
				 "no cgroups are mounted; run: mount -t cgroup2 none " CGROUP_ROOT);
	return 0;
}

const char *cgroup_mode_name(enum cgroup_mode mode)
{
	return mode == CGROUP_V2 ? "v2" : mode == CGROUP_V1 ? "v1" : "hybrid";
}

static bool lists_word(const char *cgroup, const char *name, const char *word)
{
	AUTO_FREE char *list = NULL;
	char *rest;

	if (attribute_read(cgroup, name, &list) < 0)
		return false;
	for (char *item = strtok_r(list, " ", &rest); item; item = strtok_r(NULL, " ", &rest))
		if (streq(item, word))
			return true;
	return false;
}

bool cgroup_has_controller(const char *cgroup, const char *controller)
{
	return lists_word(cgroup, "cgroup.controllers", controller);
}

int cgroup_create(const char *cgroup, struct error *error)
{
	if (mkdir(cgroup, 0755) < 0 && errno != EEXIST)
		return error_errno(error, -errno, "cannot create the cgroup %s", cgroup);
	return 0;
}

int cgroup_share_controllers(const char *cgroup, struct error *error)
{
	static const char *const controllers[] = { "memory", "cpu", "cpuset" };
	char change[sizeof("+memory +cpu +cpuset ")] = "";
	char *end = change;
	int r;

	for (size_t i = 0; i < ARRAY_SIZE(controllers); i++)
		if (cgroup_has_controller(cgroup, controllers[i]) &&
		    !lists_word(cgroup, "cgroup.subtree_control", controllers[i]))
			end += sprintf(end, "+%s ", controllers[i]);
	/* One write, since each makes the kernel wait for every CPU. */
	r = end > change ? attribute_write(cgroup, "cgroup.subtree_control", "%s", change) : 0;
	if (r < 0)
		return error_errno(error, r, "cannot write %sto %s/cgroup.subtree_control", change,
				   cgroup);
	return 0;
}

/* Visits the deepest first, and adds up what the visits return. */
static int visit_tree(const char *cgroup, int (*visit)(const char *cgroup, int argument),
		      int argument)
{
	AUTO_CLOSEDIR DIR *dir = opendir(cgroup);
	const struct dirent *entry;
	int sum = 0;

	if (!dir)
		return 0;
	while ((entry = readdir(dir))) {
		AUTO_FREE char *child = NULL;

		if (entry->d_type != DT_DIR || streq(entry->d_name, ".") ||
		    streq(entry->d_name, ".."))
			continue;
		child = xasprintf("%s/%s", cgroup, entry->d_name);
		sum += visit_tree(child, visit, argument);
	}
	return sum + visit(cgroup, argument);
}

static int count_failed_removal(const char *cgroup, int unused)
{
	return rmdir(cgroup) < 0 && errno != ENOENT;
}

int cgroup_remove(const char *cgroup)
{
	return visit_tree(cgroup, count_failed_removal, 0) > 0 ? -EBUSY : 0;
}

bool cgroup_is_within(const char *cgroup, const char *ancestor)
{
	const char *rest = skip_prefix(cgroup, ancestor);

	return rest && (*rest == '\0' || *rest == '/');
}

int cgroup_of_process(pid_t pid, char **ret)
{
	AUTO_FREE char *dir = xasprintf("/proc/%d", pid);
	AUTO_FREE char *list = NULL;
	const char *path;
	int r = attribute_read(dir, "cgroup", &list);

	if (r < 0)
		return r;
	/* The unified hierarchy's line is the last. */
	path = skip_prefix(strrchr(list, '\n') ? strrchr(list, '\n') + 1 : list, "0::");
	if (!path)
		return -ENODATA;
	*ret = xasprintf(CGROUP_ROOT "%s", streq(path, "/") ? "" : path);
	return 0;
}

int cgroup_move(const char *cgroup, int pidfd, struct error *error)
{
	pid_t pid = process_pid(pidfd);
	int r = pid < 0 ? pid : attribute_write(cgroup, "cgroup.procs", "%d", pid);

	/*
	 * The kernel moves by pid. If ours was reaped in between, its pid may have been a
	 * stranger's by then, who must not share the job's fate.
	 */
	if (r == 0 && process_signal(pidfd, 0) < 0) {
		AUTO_FREE char *place = NULL;

		if (cgroup_of_process(pid, &place) == 0 && streq(place, cgroup))
			attribute_write(CGROUP_ROOT, "cgroup.procs", "%d", pid);
		r = -ESRCH;
	}
	return r < 0 ? error_errno(error, r, "cannot move the command into %s", cgroup) : 0;
}

static bool event_is_set(const char *cgroup, const char *event)
{
	uint64_t value = 0;

	return attribute_read_field(cgroup, "cgroup.events", event, &value) == 0 && value;
}

bool cgroup_is_populated(const char *cgroup)
{
	return event_is_set(cgroup, "populated");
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
		AUTO_FREE char *place = NULL;

		/* The pid may have changed hands since the list was read. */
		if (pid == 1 || pid == getpid() || pidfd < 0 ||
		    cgroup_of_process(pid, &place) < 0 || !streq(place, cgroup))
			continue;
		count += process_signal(pidfd, number) == 0;
	}
	return count;
}

unsigned cgroup_signal(const char *cgroup, int number)
{
	return visit_tree(cgroup, signal_members, number);
}

void cgroup_kill(const char *cgroup)
{
	if (attribute_write(cgroup, "cgroup.kill", "1") == 0)
		return;
	/* Before Linux 5.14. Frozen tasks cannot fork, but they can die. */
	attribute_write(cgroup, "cgroup.freeze", "1");
	cgroup_signal(cgroup, SIGKILL);
}

int cgroup_set_freeze(struct journal *journal, const char *cgroup, bool freeze, struct error *error)
{
	int r = freeze ? journal_remember(journal, cgroup, "cgroup.freeze", error) : 0;

	if (r < 0)
		return r;
	r = attribute_write(cgroup, "cgroup.freeze", "%d", freeze);
	return r < 0 ? error_errno(error, r, "cannot write %s/cgroup.freeze", cgroup) : 0;
}

bool cgroup_is_told_to_freeze(const char *cgroup)
{
	uint64_t value = 0;

	return attribute_read_u64(cgroup, "cgroup.freeze", &value) == 0 && value;
}

bool cgroup_is_frozen(const char *cgroup)
{
	return event_is_set(cgroup, "frozen");
}

uint64_t cgroup_quota_for(double cpus)
{
	return cpus > 0 ? (uint64_t)MAX(llround(cpus * QUOTA_PERIOD_US), SMALLEST_QUOTA_US) :
			  NO_VALUE;
}

int cgroup_set_quota(struct journal *journal, const char *cgroup, uint64_t quota_us,
		     struct error *error)
{
	int r = journal_remember(journal, cgroup, "cpu.max", error);

	if (r < 0)
		return r;
	if (quota_us == NO_VALUE)
		r = attribute_write(cgroup, "cpu.max", "max %d", QUOTA_PERIOD_US);
	else
		r = attribute_write(cgroup, "cpu.max", "%" PRIu64 " %d", quota_us, QUOTA_PERIOD_US);
	return r < 0 ? error_errno(error, r, "cannot write %s/cpu.max", cgroup) : 0;
}

int cgroup_read_quota(const char *cgroup, uint64_t *ret_us)
{
	AUTO_FREE char *text = NULL;
	uint64_t quota_us, period_us;
	char *rest;
	int r = attribute_read(cgroup, "cpu.max", &text);

	if (r < 0)
		return r;
	quota_us = strtoull(text, &rest, 10);
	period_us = strtoull(rest, NULL, 10);
	*ret_us = period_us ? quota_us * QUOTA_PERIOD_US / period_us : NO_VALUE;
	return 0;
}

int cgroup_read_throttled(const char *cgroup, uint64_t *ret_ns)
{
	uint64_t us = 0;
	int r = attribute_read_field(cgroup, "cpu.stat", "throttled_usec", &us);

	if (r == 0)
		*ret_ns = us * NS_PER_US;
	return r;
}

char *cgroup_find_limit_left(const char *from, const char *to)
{
	static const char *const limits[] = { "memory.max", "memory.high", "memory.swap.max",
					      "cpu.max", "cpuset.cpus" };
	AUTO_FREE char *level = xstrdup(from);

	for (; *level && !cgroup_is_within(to, level); *strrchr(level, '/') = '\0') {
		for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
			AUTO_FREE char *value = NULL;

			if (attribute_read(level, limits[i], &value) == 0 && *value &&
			    !skip_prefix(value, "max"))
				return xasprintf("%s/%s", level, limits[i]);
		}
	}
	return NULL;
}
