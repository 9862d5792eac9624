// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "fuzz/node.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <grp.h>
#include <linux/magic.h>
#include <pwd.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <systemd/sd-event.h>

#include "base/file.h"
#include "fuzz/fuzz.h"

/* Their callers have libc's prototypes. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define FILES_LIMIT 512
#define CGROUP "/sys/fs/cgroup*/"
#define CPU "/sys/devices/system/cpu/"
#define POLICY CPU "cpufreq/policy0/"

struct node node;

static struct file {
	char *path;
	int fd;
} files[FILES_LIMIT];
static size_t file_count;

/* What the kernel's files hold until they are written to. */
static const char *const kernel_files[][2] = {
	{ "/proc/sys/kernel/random/boot_id", NODE_BOOT_ID },
	{ "/proc/meminfo",
	  "MemTotal: 8388608 kB\nMemAvailable: 8000000 kB\nSwapTotal: 4194304 kB\n"
	  "SwapFree: 4194304 kB" },
	{ "/proc/[0-9]*/cgroup", "0::/" },
	{ CGROUP "cgroup.controllers", "cpuset cpu memory" },
	{ CGROUP "cgroup.subtree_control", "cpuset cpu memory" },
	{ CGROUP "cgroup.procs", "" },
	{ CGROUP "cgroup.freeze", "0" },
	{ CGROUP "cpu.max", "max 100000" },
	{ CGROUP "cpuset.cpus", "" },
	{ CGROUP "memory.current", "0" },
	{ CGROUP "memory.high", "max" },
	{ CGROUP "memory.*max", "max" },
	{ CPU "online", "0-3" },
	{ POLICY "*_cpus", "0 1 2 3" },
	{ POLICY "scaling_available_frequencies", "1000000 2000000 3000000" },
	{ POLICY "scaling_available_governors", "ondemand performance userspace" },
	{ POLICY "scaling_governor", "ondemand" },
	{ POLICY "*_min_freq", "1000000" },
	{ POLICY "*_freq", "3000000" },
	{ POLICY "scaling_setspeed", "3000000" },
	{ "/watts", "200" },
};

static int fail_with(int number)
{
	errno = number;
	return -1;
}

static struct file *find_file(const char *path)
{
	for (size_t i = 0; i < file_count; i++)
		if (streq(files[i].path, path))
			return &files[i];
	return NULL;
}

static int file_holding(const char *contents, size_t size)
{
	int fd = memfd_create("made up", MFD_CLOEXEC);

	check(fd >= 0 && pwrite(fd, contents, size, 0) == (ssize_t)size);
	return fd;
}

int node_unlink(const char *path)
{
	struct file *file = find_file(path);

	if (!file)
		return fail_with(ENOENT);
	free(file->path);
	close(file->fd);
	*file = files[--file_count];
	return 0;
}

void node_put_file(const char *path, const char *contents, size_t size)
{
	node_unlink(path);
	if (file_count < FILES_LIMIT)
		files[file_count++] = (struct file){ xstrdup(path), file_holding(contents, size) };
}

void node_reset(void)
{
	while (file_count)
		node_unlink(files[0].path);
	node = (struct node){ .now_ns = 1000 * NS_PER_SEC };
}

uid_t node_client_uid(unsigned index)
{
	return index ? 2000 + index : 0;
}

/* Every cgroup is empty, and freezes at once. */
static char *cgroup_events(const char *path)
{
	AUTO_FREE char *cgroup = xasprintf("%.*s", (int)(strrchr(path, '/') - path), path);
	uint64_t frozen = 0;

	attribute_read_u64(cgroup, "cgroup.freeze", &frozen);
	return xasprintf("populated 0\nfrozen %" PRIu64, frozen);
}

static char *process_file(const char *path)
{
	long client = strtol(path + strlen("/proc/"), NULL, 10) / NODE_CLIENT_PID(0) - 1;
	uid_t uid = node_client_uid(client);

	if (strstr(path, "status"))
		return xasprintf("Name: x\nUid: %u %u %u", uid, uid, uid);
	return xasprintf("0 (x) S %ld", NODE_CLIENT_PID(client));
}

static char *kernel_file(const char *path)
{
	if (fnmatch(CGROUP "cgroup.events", path, 0) == 0)
		return cgroup_events(path);
	if (fnmatch("/proc/[0-9]*/stat*", path, 0) == 0)
		return process_file(path);
	if (skip_prefix(path, "/proc/self/fdinfo/"))
		return streq(basename(path), "-1") ? NULL : xasprintf("Pid: %d", node.child);
	for (size_t i = 0; i < ARRAY_SIZE(kernel_files); i++)
		if (fnmatch(kernel_files[i][0], path, 0) == 0)
			return xstrdup(kernel_files[i][1]);
	return NULL;
}

int node_open(const char *path, int flags, ...)
{
	AUTO_FREE char *contents = find_file(path) || *path != '/' ? NULL : kernel_file(path);
	const struct file *file;
	char link[32];

	if (contents && (flags & O_ACCMODE) == O_RDONLY)
		return file_holding(contents, strlen(contents));
	if (!find_file(path) && !contents && !(flags & O_CREAT))
		return fail_with(ENOENT);
	if (!find_file(path))
		node_put_file(path, "", 0);
	file = find_file(path);
	if (!file)
		return fail_with(ENOSPC);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", file->fd);
	return open(link, flags & (O_ACCMODE | O_APPEND | O_TRUNC | O_CLOEXEC));
}

int node_stat(const char *path, struct stat *ret)
{
	AUTO_CLOSE int fd = node_open(path, O_RDONLY);

	return fd < 0 ? -1 : fstat(fd, ret);
}

int node_access(const char *path, int mode)
{
	return node_stat(path, &(struct stat){});
}

int node_rename(const char *from, const char *to)
{
	struct file *file;

	node_unlink(to);
	file = find_file(from);
	if (!file)
		return fail_with(ENOENT);
	free(file->path);
	file->path = xstrdup(to);
	return 0;
}

/* Only this directory can be listed. */
DIR *node_opendir(const char *path)
{
	AUTO_FREE char *policy = xasprintf("%s/policy0", fuzz_scratch);

	errno = ENOENT;
	if (!streq(path, CPU "cpufreq"))
		return NULL;
	mkdir(policy, 0700);
	return opendir(fuzz_scratch);
}

int node_bind(int fd, const struct sockaddr *address, socklen_t size)
{
	const char *path = ((const struct sockaddr_un *)address)->sun_path;

	check(address->sa_family == AF_UNIX && skip_prefix(path, fuzz_scratch));
	unlink(path);
	return bind(fd, address, size);
}

int node_getsockopt(int fd, int level, int name, void *ret, socklen_t *size)
{
	if (name != SO_PEERCRED)
		return fail_with(ENOPROTOOPT);
	*(struct ucred *)ret = node.peer;
	return 0;
}

int node_statfs(const char *path, struct statfs *ret)
{
	ret->f_type = CGROUP2_SUPER_MAGIC;
	return 0;
}

/* A pidfd is an eventfd that never fires, so no process ever ends. */
long node_syscall(long number, ...)
{
	check(number == SYS_pidfd_open || number == SYS_pidfd_send_signal);
	return number == SYS_pidfd_open ? eventfd(0, EFD_CLOEXEC) : 0;
}

long node_sysconf(int name)
{
	return name == _SC_PHYS_PAGES ? (long)(8 * GIB / getpagesize()) : 4;
}

int node_clock_gettime(clockid_t clock, struct timespec *ret)
{
	*ret = (struct timespec){ .tv_sec = (time_t)(node.now_ns / NS_PER_SEC) };
	return 0;
}

int node_sd_event_source_set_time(sd_event_source *timer, uint64_t usec)
{
	return sd_event_source_set_time(timer, usec <= node.now_ns / NS_PER_US ? 0 : UINT64_MAX);
}

int node_getpwnam_r(const char *name, struct passwd *entry, char *strings, size_t size,
		    struct passwd **ret)
{
	*entry = (struct passwd){ .pw_uid = 2001, .pw_gid = 100 };
	*ret = streq(name, "alice") ? entry : NULL;
	return 0;
}

int node_getgrnam_r(const char *name, struct group *entry, char *strings, size_t size,
		    struct group **ret)
{
	*entry = (struct group){ .gr_gid = 100 };
	*ret = streq(name, "staff") ? entry : NULL;
	return 0;
}

int node_glob(const char *pattern, int flags, void *on_error, glob_t *ret)
{
	*ret = (glob_t){};
	return GLOB_NOMATCH;
}

/* Calls that do nothing and give one result. With no threads, the agent does its work in line. */
#define ALWAYS(name, result)   \
	long node_##name(void) \
	{                      \
		return result; \
	}

ALWAYS(chmod, 0)
ALWAYS(connect, fail_with(ENOENT))
ALWAYS(inotify_add_watch, fail_with(ENOENT))
ALWAYS(inotify_init1, fail_with(ENOSYS))
ALWAYS(kill, fail_with(ESRCH))
ALWAYS(lstat, fail_with(ENOENT))
ALWAYS(mkdir, 0)
ALWAYS(posix_spawn, ENOENT)
ALWAYS(pthread_create, EAGAIN)
ALWAYS(readlink, fail_with(ENOENT))
ALWAYS(rmdir, 0)
ALWAYS(sched_getaffinity, fail_with(ESRCH))
ALWAYS(sd_booted, 0)
ALWAYS(sd_bus_open_system, -ENOENT)
ALWAYS(sd_event_add_inotify, -ENOENT)
ALWAYS(sd_event_add_signal, 0)
ALWAYS(setmntent, 0)
ALWAYS(sigaction, 0)
ALWAYS(sigprocmask, 0)
ALWAYS(timer_create, 0)
ALWAYS(timer_delete, 0)
ALWAYS(timer_settime, 0)
ALWAYS(usleep, 0)
