// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "launch/become.h"

#include <grp.h>
#include <linux/capability.h>
#include <linux/keyctl.h>
#include <pwd.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define IOPRIO_OF_PROCESS 1

/* An agent that is started by hand has whatever root's shell had. */
static void reset_scheduling(int nice)
{
	cpu_set_t all[CPUS_LIMIT / CPU_SETSIZE + 1];

	memset(all, 0xff, sizeof(all));
	sched_setaffinity(0, sizeof(all), all);
	sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){});
	syscall(SYS_ioprio_set, IOPRIO_OF_PROCESS, 0, 0);
	setpriority(PRIO_PROCESS, 0, nice);
	personality(PER_LINUX);
}

static int take_hard_limits(const struct inheritance *inherited)
{
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		rlim_t hard = inherited->limits[resource].rlim_max;
		struct rlimit own;

		/* One that cannot be raised so far, as after a change of fs.nr_open, stays lower.
		 */
		if (setrlimit(resource, &(struct rlimit){ hard, hard }) < 0 &&
		    (getrlimit(resource, &own) < 0 || own.rlim_max > hard))
			return -errno;
	}
	return 0;
}

static int take_capability_bound(uint64_t bound)
{
	for (int each = 0; each < (int)sizeof(bound) * CHAR_BIT; each++)
		if (!(bound >> each & 1) && prctl(PR_CAPBSET_DROP, each, 0, 0, 0) < 0)
			return errno == EINVAL ? 0 : -errno; /* past the kernel's last */
	return 0;
}

/* Inheritable and ambient ones outlast a change of user. */
static int drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	return syscall(SYS_capset, &header, none) < 0 ? -errno : 0;
}

int become_user(const struct credentials *credentials)
{
	uid_t uid = credentials->uid;
	gid_t gid = credentials->gid;
	int r = take_hard_limits(&credentials->inherited) ?:
		take_capability_bound(credentials->inherited.capability_bound);

	if (r < 0)
		return r;
	reset_scheduling(credentials->inherited.nice);
	/* Or the job would possess root's keys. Made now, it is not charged to the user's quota. */
	if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) < 0 && errno != ENOSYS &&
	    errno != EPERM)
		return -errno;
	if (setgroups(credentials->group_count, credentials->groups) < 0 ||
	    setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0 ||
	    (credentials->inherited.no_new_privileges &&
	     prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0))
		return -errno;
	syscall(SYS_keyctl, KEYCTL_LINK, KEY_SPEC_USER_KEYRING, KEY_SPEC_SESSION_KEYRING);
	return uid == 0 ? 0 : drop_capabilities();
}

int check_account(const struct credentials *credentials)
{
	struct passwd entry, *account = NULL;
	char strings[16 * KIB];
	int r = credentials->account ?
		getpwuid_r(credentials->uid, &entry, strings, sizeof(strings), &account) :
		EAGAIN;

	/* A directory server that is down has deleted nobody. */
	if (r != 0 && r != ENOENT)
		return 0;
	return account && streq(account->pw_name, credentials->account) ? 0 : -ENOENT;
}

void take_soft_limits(const struct credentials *credentials)
{
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit = credentials->inherited.limits[resource];
		rlim_t soft = limit.rlim_cur;

		if (soft == limit.rlim_max || getrlimit(resource, &limit) < 0)
			continue;
		limit.rlim_cur = MIN(soft, limit.rlim_max);
		setrlimit(resource, &limit);
	}
}
