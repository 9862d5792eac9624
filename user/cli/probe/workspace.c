// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "apply/cgroup.h"
#include "apply/scope.h"
#include "base/file.h"
#include "base/paths.h"
#include "cli/probe/parts.h"
#include "measure/probes.h"
#include "protocol.h"

#define BPF_FILESYSTEM "/sys/fs/bpf"
#define REMOVAL_TRIES 100
#define REMOVAL_PAUSE_US 20000

static void journal_close_on_exit(struct journal **journal)
{
	journal_close(*journal);
}

/* An agent that stops does this itself. One that was killed has not. */
static int restore_journal(const char *directory, struct journal **ret, struct error *error)
{
	AUTO_JOURNAL_PATHS struct journal_paths paths = journal_paths_in(directory);
	int r = journal_open(paths.file, NULL, ret, error);
	size_t failures = r < 0 ? 0 : journal_restore(*ret, NULL, NULL, NULL);

	if (failures)
		return error_set(error, -EIO,
				 "%zu of the probe's changes cannot be put back; ballast restore "
				 "says why, and tries again",
				 failures);
	return r;
}

/* -EWOULDBLOCK while any process of a probe lives. */
static int lock(const char *directory)
{
	AUTO_CLOSE int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);

	return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 ? -errno : take_fd(&fd);
}

void check_for_killed_probe(struct doctor *doctor)
{
	AUTO_FREE char *directory = run_path(PROBE_DIRECTORY);
	AUTO_JOURNAL_PATHS struct journal_paths paths = journal_paths_in(directory);
	AUTO_CLOSE int fd = lock(directory);
	struct error error;
	size_t count = 0;

	if (fd >= 0 && journal_count(paths.file, NULL, &count, &error) == 0 && count)
		doctor_fail(doctor, "with no agent running: ballast restore --unpin",
			    "a probe was killed with its agent, and left %zu changes", count);
}

static dev_t device_of(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status.st_dev : 0;
}

static int remove_inside(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return place->level > 0 ? remove(path) : 0;
}

static void empty_directory(const char *directory)
{
	nftw(directory, remove_inside, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static int lock_directory(struct workspace *workspace, struct error *error)
{
	CLEANUP(journal_close_on_exit) struct journal *journal = NULL;
	AUTO_CLOSE int fd = -1;
	int r;

	workspace->made_run_directory = !path_exists(workspace->run_directory);
	r = make_directories(workspace->run_directory, 0755) ?:
		make_directories(workspace->directory, 0700);
	if (r < 0)
		return error_errno(error, r, "cannot create %s", workspace->directory);
	fd = lock(workspace->directory);
	if (fd == -EWOULDBLOCK)
		return error_set(error, -EBUSY, "another probe is running");
	if (fd < 0)
		return error_errno(error, fd, "cannot lock %s", workspace->directory);
	r = restore_journal(workspace->directory, &journal, error);
	if (r < 0)
		return r;
	empty_directory(workspace->directory);
	workspace->lock = take_fd(&fd);
	return 0;
}

/* Our agent would adopt what an earlier one has left, and take it away when it stops. */
static int check_nothing_is_left(struct error *error)
{
	AUTO_JOURNAL_PATHS struct journal_paths paths = journal_paths_in(STATE_DIRECTORY);
	size_t count = 0;
	int r = journal_count(paths.file, paths.mirror, &count, error);

	if (r == 0 && (count || path_exists(PIN_DIRECTORY)))
		return error_set(error, -EBUSY,
				 "an earlier agent has left its changes or its programs in place; "
				 "start ballastd first, or run ballast restore --unpin");
	return r;
}

/* With the agent's lock, no other starts while ours has the pins and the cgroups. */
static int make_way_for_agent(struct workspace *workspace, struct error *error)
{
	AUTO_FREE char *slice = scope_system_slice();
	bool had_lock = path_exists(workspace->agent_lock_path);
	int r = workspace->agent_lock = run_lock(AGENT_LOCK);

	if (r == -EWOULDBLOCK)
		return error_set(error, -EBUSY, "an agent is starting or stopping; try again");
	if (r < 0)
		return error_errno(error, r, "cannot take the agent's lock");
	workspace->made_agent_lock = !had_lock;
	r = check_nothing_is_left(error);
	if (r < 0)
		return r;
	workspace->is_for_agent = true;
	workspace->pins_device = device_of(BPF_FILESYSTEM);
	workspace->had_slice = path_exists(slice);
	attribute_read(CGROUP_ROOT, "cgroup.subtree_control", &workspace->shared_controllers);
	return 0;
}

int workspace_open(struct workspace *workspace, bool own_agent, struct error *error)
{
	*workspace = (struct workspace){ run_path(PROBE_DIRECTORY), run_path(""),
					 run_path(AGENT_LOCK), .lock = -1, .agent_lock = -1 };
	umask(022);
	return lock_directory(workspace, error) ?:
		own_agent			? make_way_for_agent(workspace, error) :
						  0;
}

/* A process that was killed takes a moment to leave. */
static int remove_cgroup(struct journal *journal, const char *cgroup, struct error *error)
{
	for (int tries = 0; tries < REMOVAL_TRIES; tries++) {
		cgroup_remove(journal, cgroup);
		if (!path_exists(cgroup))
			return 0;
		usleep(REMOVAL_PAUSE_US);
	}
	return error_set(error, -EBUSY, "cannot remove %s", cgroup);
}

/* systemd keeps a slice after its last scope. */
static void stop_slice(const char *slice)
{
	char *const words[] = { "systemctl", "--quiet", "stop", basename(slice), NULL };
	pid_t pid;

	if (posix_spawnp(&pid, words[0], NULL, NULL, words, environ) == 0)
		waitpid(pid, NULL, 0);
}

static void unshare_controllers(const char *shared_before)
{
	AUTO_FREE char *before = xasprintf(" %s ", shared_before), *now = NULL;

	attribute_read(CGROUP_ROOT, "cgroup.subtree_control", &now);
	for (char *rest = now, *controller; (controller = strsep(&rest, " "));) {
		AUTO_FREE char *word = xasprintf(" %s ", controller);

		/* The kernel refuses if some other cgroup has come to need it. */
		if (*controller && !strstr(before, word))
			attribute_write(CGROUP_ROOT, "cgroup.subtree_control", "-%s", controller);
	}
}

static int remove_cgroups(const struct workspace *workspace, struct journal *journal,
			  struct error *error)
{
	AUTO_FREE char *parent = xasprintf("%s/ballast", cgroup_top());
	AUTO_FREE char *slice = scope_system_slice();
	int r;

	if (path_exists(SYSTEMD_MARK)) {
		if (workspace->had_slice || !path_exists(slice))
			return 0;
		stop_slice(slice);
		return remove_cgroup(journal, slice, error);
	}
	r = remove_cgroup(journal, parent, error);
	if (workspace->shared_controllers)
		unshare_controllers(workspace->shared_controllers);
	return r;
}

static int remove_pins_of_agent(const struct workspace *workspace, struct error *error)
{
	int r = probes_unpin(PIN_DIRECTORY, error);

	/* An agent mounts one where there is none. */
	if (device_of(BPF_FILESYSTEM) != workspace->pins_device)
		umount(BPF_FILESYSTEM);
	return r;
}

int workspace_close(struct workspace *workspace, struct error *error)
{
	CLEANUP(journal_close_on_exit) struct journal *journal = NULL;
	bool restored = true;
	int r = 0;

	if (workspace->lock < 0)
		return 0;
	if (workspace->is_for_agent && path_exists(workspace->directory)) {
		r = restore_journal(workspace->directory, &journal, error);
		restored = r == 0;
		r = remove_pins_of_agent(workspace, error) ?: r;
		r = (journal ? remove_cgroups(workspace, journal, error) : 0) ?: r;
	}
	if (restored) {
		empty_directory(workspace->directory);
		rmdir(workspace->directory);
	}
	if (workspace->made_agent_lock)
		unlink(workspace->agent_lock_path);
	if (workspace->made_run_directory)
		rmdir(workspace->run_directory);
	return r;
}

void workspace_free(struct workspace *workspace)
{
	close_and_reset(&workspace->lock);
	close_and_reset(&workspace->agent_lock);
	free(workspace->directory);
	free(workspace->run_directory);
	free(workspace->agent_lock_path);
	free(workspace->shared_controllers);
}
