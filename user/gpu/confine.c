// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "gpu/confine.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/gpu.h"

/* NVIDIA's library has been seen to map memory for every descriptor that the limit allows. */
#define DESCRIPTORS_LIMIT 4096
#define GUARD_STACK_BYTES (256 * KIB)
#define BIT(capability) (1U << (capability))

static struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };

static uint32_t held_capabilities(void)
{
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {};

	syscall(SYS_capget, &header, held);
	return held[0].permitted;
}

/* To look at other users' descriptors. The agent's unit has only the wider of the two for files. */
static uint32_t inspection(void)
{
	return BIT(CAP_SYS_PTRACE) |
		((held_capabilities() & BIT(CAP_DAC_READ_SEARCH)) ?: BIT(CAP_DAC_OVERRIDE));
}

/* The uid stays, since device nodes may be root's alone. */
static int confine(uint32_t wanted, struct error *error)
{
	uint32_t kept = wanted & held_capabilities();
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { { kept, kept, 0 } };
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_max > DESCRIPTORS_LIMIT)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ DESCRIPTORS_LIMIT, DESCRIPTORS_LIMIT });
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capset, &header, sets) < 0)
		return error_errno(error, -errno, "cannot give up its capabilities");
	return 0;
}

int confine_to_reading(unsigned vendors, struct error *error)
{
	return confine(vendors & ~(1U << VENDOR_NVIDIA) ? inspection() : 0, error);
}

/* NVIDIA's driver takes CAP_SYS_ADMIN for root. A checkpoint reaches into another user's process.
 */
int confine_to_control(struct error *error)
{
	return confine(BIT(CAP_SYS_ADMIN) | BIT(CAP_SYS_PTRACE) | BIT(CAP_DAC_OVERRIDE), error);
}

int take_standard_output(void)
{
	int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	dup2(STDERR_FILENO, STDOUT_FILENO);
	return fd;
}

static void *guard(void *watched)
{
	while (poll(watched, 1, -1) <= 0)
		;
	_exit(EXIT_SUCCESS);
}

/* PR_SET_PDEATHSIG would fire when the agent's worker thread that started us ends. */
int end_with_reader(int fd, struct error *error)
{
	static struct pollfd watched;
	pthread_attr_t attributes;
	pthread_t thread;
	int r;

	watched.fd = fd; /* with no events: only a hang-up or an error */
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, GUARD_STACK_BYTES);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	r = pthread_create(&thread, &attributes, guard, &watched);
	pthread_attr_destroy(&attributes);
	return r ? error_errno(error, -r, "cannot start a thread") : 0;
}
