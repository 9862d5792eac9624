// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/kernel_support.h"

#include <sys/utsname.h>

#include "base/file.h"

#define OLDEST_KERNEL "5.10"
#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* RHEL 8 has BTF and much of a later BPF, but its cgroups are not laid out as we read them. */
int kernel_check_version(struct error *error)
{
	struct utsname names;

	uname(&names);
	if (strverscmp(names.release, OLDEST_KERNEL) >= 0)
		return 0;
	return error_set(
		error, -EOPNOTSUPP,
		"Linux %s is too old, whatever has been backported to it; boot Linux " OLDEST_KERNEL
		" or later, as in RHEL 9, Ubuntu 22.04 or Debian 11",
		names.release);
}

int kernel_check_btf(struct error *error)
{
	if (path_exists(KERNEL_BTF))
		return 0;
	return error_set(error, -EOPNOTSUPP,
			 "there is no " KERNEL_BTF ", so the BPF programs cannot load; "
			 "boot a kernel built with CONFIG_DEBUG_INFO_BTF=y");
}

bool kernel_was_booted_with(const char *option)
{
	AUTO_FREE char *options = NULL;

	return attribute_read("/proc", "cmdline", &options) == 0 && strstr(options, option);
}

/* The file is there only where securityfs is mounted. */
int kernel_check_lockdown(struct error *error)
{
	AUTO_FREE char *modes = NULL;

	if (attribute_read("/sys/kernel/security", "lockdown", &modes) == 0 ?
		    !strstr(modes, "[confidentiality]") :
		    !kernel_was_booted_with("lockdown=confidentiality"))
		return 0;
	return error_set(
		error, -EOPNOTSUPP,
		"the kernel is in lockdown=confidentiality, where BPF programs may not read "
		"its memory; boot with lockdown=integrity");
}

int kernel_check_pressure(struct error *error)
{
	AUTO_FREE char *figures = NULL;

	if (attribute_read("/sys/fs/cgroup", "memory.pressure", &figures) == 0)
		return 0;
	return error_set(error, -EOPNOTSUPP,
			 "the kernel's pressure figures (PSI) are off, so a job that stalls just "
			 "under memory.high is not noticed; boot with psi=1%s",
			 kernel_was_booted_with("cgroup_disable=pressure") ?
				 " and without cgroup_disable=pressure" :
				 "");
}
