// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/helper.h"
#include "base/host.h"

#define FDINFO_LIMIT_BYTES (64 << 10)
#define STATUS_LIMIT_BYTES MIB /* it lists the groups */
#define ID_IS_PIDFD 3 /* P_PIDFD, which glibc names only from 2.36 */

static int open_pidfd(pid_t pid)
{
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

	return pidfd < 0 ? -errno : pidfd;
}

static pid_t pid_of(int pidfd)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fdinfo/%d", pidfd);
	AUTO_FREE char *info = NULL;
	int r = linux_files.read(path, FDINFO_LIMIT_BYTES, &info, NULL);
	const char *line = r < 0 ? NULL : strstr(info, "\nPid:");
	long pid;

	if (!line)
		return r < 0 && r != -ENOENT ? -ESRCH : -EBADF;
	pid = strtol(line + strlen("\nPid:"), NULL, 10);
	return pid > 0 ? (pid_t)pid : -ESRCH;
}

static int send_signal(int pidfd, int number)
{
	return syscall(SYS_pidfd_send_signal, pidfd, number, NULL, 0) < 0 ? -errno : 0;
}

static int read_affinity(pid_t tid, struct cpumask *ret)
{
	return sched_getaffinity(tid, sizeof(*ret), (cpu_set_t *)ret) < 0 ? -errno : 0;
}

static int set_affinity(pid_t tid, const struct cpumask *cpus)
{
	return sched_setaffinity(tid, sizeof(*cpus), (const cpu_set_t *)cpus) < 0 ? -errno : 0;
}

/* Of two entries under /proc. Returns 0 also if the kernel has no such entry for the first. */
static int differ(const char *ours, pid_t pid, const char *name)
{
	AUTO_FREE char *our_path = xasprintf("/proc/%s/%s", ours, name);
	AUTO_FREE char *their_path = xasprintf("/proc/%d/%s", pid, name);
	struct stat our, their;

	if (stat(our_path, &our) < 0)
		return errno == ENOENT ? 0 : -errno;
	if (stat(their_path, &their) < 0)
		return -errno;
	return our.st_dev != their.st_dev || our.st_ino != their.st_ino;
}

static int read_status(pid_t pid, char **ret)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/status", pid);

	return linux_files.read(path, STATUS_LIMIT_BYTES, ret, NULL);
}

static uint64_t status_bits(const char *status, const char *key)
{
	const char *line = strstr(status, key);

	return line ? strtoull(line + strlen(key), NULL, 16) : 0;
}

static int check_surroundings(pid_t pid, const char *status)
{
	/* The root comes last: in a user namespace it could be a FUSE server that never answers. */
	static const char *const names[] = { "ns/user", "ns/pid", "ns/net", "root" };
	AUTO_FREE char *inits = NULL;
	int r = 0;

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(names); i++)
		r = differ("self", pid, names[i]);
	if (r != 0)
		return r > 0 ? -EXDEV : r;
	r = read_status(1, &inits);
	if (r != 0)
		return r;
	if (status_bits(status, "\nSeccomp:") > status_bits(inits, "\nSeccomp:"))
		return 1;
	r = differ("1", pid, "ns/mnt");
	return r > 0 ? differ("self", pid, "ns/mnt") : r;
}

static int read_inheritance(pid_t pid, struct inheritance *ret)
{
	AUTO_FREE char *status = NULL;
	int r = read_status(pid, &status);

	if (r != 0)
		return r;
	ret->no_new_privileges = status_bits(status, "\nNoNewPrivs:");
	ret->capability_bound = status_bits(status, "\nCapBnd:") & INT64_MAX;
	ret->nice = getpriority(PRIO_PROCESS, pid);
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		if (prlimit(pid, resource, NULL, &ret->limits[resource]) < 0)
			return -errno;
	return check_surroundings(pid, status);
}

static int spawn_detached(char *const *argv, struct error *error)
{
	pid_t pid = 0;
	AUTO_CLOSE int fd = helper_spawn(argv, &pid, error);
	int status = 0;

	if (fd < 0)
		return fd;
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	return status ? error_set(error, -EAGAIN, "%s cannot fork", argv[0]) : 0;
}

static int spawn_helper(char *const *argv, int *ret_pidfd, struct error *error)
{
	pid_t pid = 0;
	AUTO_CLOSE int fd = helper_spawn(argv, &pid, error);

	if (fd < 0)
		return fd;
	*ret_pidfd = open_pidfd(pid);
	if (*ret_pidfd >= 0)
		return take_fd(&fd);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	return error_errno(error, *ret_pidfd, "cannot follow %s", argv[0]);
}

static int reap_helper(int pidfd)
{
	siginfo_t end = {};

	waitid(ID_IS_PIDFD, pidfd, &end, WEXITED | WNOHANG);
	return end.si_status + (end.si_pid && end.si_code != CLD_EXITED ? 128 : 0);
}

/* One that is stopped or full is passed over. */
static unsigned write_terminals(uid_t uid, const char *text)
{
	CLEANUP(globfree) glob_t terminals = {};
	unsigned count = 0;

	glob("/dev/{pts/,tty}[0-9]*", GLOB_BRACE | GLOB_NOSORT, NULL, &terminals);
	for (size_t i = 0; i < terminals.gl_pathc; i++) {
		AUTO_CLOSE int fd = -1;
		struct stat status;

		if (lstat(terminals.gl_pathv[i], &status) < 0 || status.st_uid != uid ||
		    !S_ISCHR(status.st_mode))
			continue;
		fd = open(terminals.gl_pathv[i],
			  O_WRONLY | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW | O_CLOEXEC);
		count += fd >= 0 && write(fd, text, strlen(text)) > 0;
	}
	return count;
}

const struct host_processes linux_processes = {
	.open = open_pidfd,
	.pid = pid_of,
	.signal = send_signal,
	.affinity = read_affinity,
	.set_affinity = set_affinity,
	.inheritance = read_inheritance,
	.spawn_detached = spawn_detached,
	.spawn_helper = spawn_helper,
	.reap_helper = reap_helper,
	.write_terminals = write_terminals,
};
