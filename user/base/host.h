/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The one seam between the agent and the machine. A test fills it with a made-up node, and the
 * whole agent then runs in-process. Each call returns a negative errno when it fails.
 */

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>

#include "base/cpumask.h"
#include "base/error.h"

enum durability {
	SURVIVES_CRASH, /* of the process */
	SURVIVES_POWER_LOSS,
};

struct host_files {
	/* Adds a NUL. -EFBIG past the limit. ret_size may be NULL. */
	int (*read)(const char *path, size_t limit_bytes, char **ret, size_t *ret_size);
	/* The status and first bytes of one file, with no wait for a pipe. Returns how many. */
	ssize_t (*peek)(const char *path, struct stat *ret_status, char *buffer, size_t size);
	/* One write to a file that must exist, as sysfs and cgroupfs want it. */
	int (*write)(const char *path, const char *text);
	/* A reader sees the old contents or the new, never a part. */
	int (*replace)(const char *path, const char *text, mode_t mode, enum durability durability);
	/* What it holds now, and its name, will survive a power loss. */
	int (*sync)(const char *path);
	/* Cuts the file to that size, and returns a descriptor for append(). */
	int (*open_log)(const char *path, size_t size_bytes);
	int (*append)(int fd, const char *text);
	int (*rename)(const char *from, const char *to);
	int (*unlink)(const char *path);
	int (*mkdir)(const char *path, mode_t mode);
	int (*rmdir)(const char *path);
	int (*stat)(const char *path, struct stat *ret);
	/* What a symbolic link says, with a NUL, and cut to fit. */
	int (*read_link)(const char *path, char *buffer, size_t size);
	/* In any order, and without "." and "..". */
	int (*list)(const char *path,
		    void (*found)(const char *name, bool is_directory, void *list), void *list);
	/* The magic number of the file system, as statfs() gives it. */
	long (*filesystem)(const char *path);
	/* Returns a descriptor that holds the lock; -EWOULDBLOCK if another does. */
	int (*lock)(const char *path);
};

/* What a process would pass on to a child, and only root could undo. */
struct inheritance {
	struct rlimit limits[RLIM_NLIMITS];
	int nice;
	bool no_new_privileges;
	uint64_t capability_bound; /* the bounding set */
};

struct host_processes {
	/* Returns a pidfd, which becomes readable when the process exits. */
	int (*open)(pid_t pid);
	/* -EBADF if it is not a pidfd, -ESRCH if the process is gone. */
	pid_t (*pid)(int pidfd);
	/* Signal 0 succeeds for as long as the pid is that process's own, even as a zombie. */
	int (*signal)(int pidfd, int number);
	int (*affinity)(pid_t tid, struct cpumask *ret);
	int (*set_affinity)(pid_t tid, const struct cpumask *cpus);
	/*
	 * -EXDEV if it has another root directory, or other users, pids or network, than we have.
	 * Returns 1 if it is sandboxed: it has mounts of its own, or a seccomp filter, and PID 1
	 * has not.
	 */
	int (*inheritance)(pid_t pid, struct inheritance *ret);
	/* Starts a helper that forks, and waits for the parent to exit. */
	int (*spawn_detached)(char *const *argv, struct error *error);
	/* As helper_spawn() in helper.h. */
	int (*spawn_helper)(char *const *argv, int *ret_pidfd, struct error *error);
	/* Collects a helper that has ended, and returns its exit code. */
	int (*reap_helper)(int pidfd);
	/* Returns on how many of the user's terminals the text could be written at once. */
	unsigned (*write_terminals)(uid_t uid, const char *text);
};

/* A directory server can take long to answer any of these, so not on the event loop. */
struct host_accounts {
	/* NULL if there is no answer. The caller frees it. */
	char *(*user_name)(uid_t uid);
	/* The names of the user's groups. Returns how many; the caller frees them and the array. */
	size_t (*user_groups)(uid_t uid, char ***ret);
	int (*find_id)(const char *name, bool is_group, uint64_t *ret);
};

struct host_sockets {
	/* Returns a socket that every user can connect to. A file in its way is removed. */
	int (*listen)(const char *path);
	int (*peer)(int fd, struct ucred *ret);
	/* Its supplementary groups. Returns how many; the caller frees the array. */
	size_t (*peer_groups)(int fd, gid_t **ret);
};

struct host {
	uint64_t (*clock_ns)(clockid_t clock);
	/* Whether the descriptor became readable in that time. With -1 this sleeps. */
	bool (*wait)(int fd, uint64_t timeout_ns);
	void (*log)(int priority, const char *line);
	void (*name)(char *ret, size_t size);
	const struct host_files *files;
	const struct host_processes *processes;
	const struct host_accounts *accounts;
	const struct host_sockets *sockets;

	/* These need libraries that most programs do not load, so main() sets the ones it uses. */
	const struct host_loop *loop; /* base/host_loop.h */
	const struct host_probes *probes; /* measure/probes.h */
	const struct host_systemd *systemd; /* apply/systemd.h */
	const struct host_device_filter *device_filter; /* apply/device_filter.h */
	const struct host_program_time *program_time; /* measure/program_time.h */
	const struct host_pressure *pressure; /* base/host_pressure.h */
};

extern struct host host;

extern const struct host_files linux_files;
extern const struct host_processes linux_processes;
extern const struct host_accounts linux_accounts;
extern const struct host_sockets linux_sockets;
