// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The facts about this node that the settings' defaults depend on. */

#include <mntent.h>
#include <netinet/in.h>

#include "base/file.h"
#include "base/meminfo.h"
#include "config/settings.h"

static bool proc_hides_pids(void)
{
	AUTO_FREE char *text = NULL;
	AUTO_FCLOSE FILE *mounts = NULL;
	const struct mntent *mount;
	bool hides = false;

	if (attribute_read("/proc/self", "mounts", &text) == 0)
		mounts = fmemopen(text, strlen(text), "r");
	/* The last mount on /proc is the one in view, and the kernel lists hidepid only when on. */
	while (mounts && (mount = getmntent(mounts)))
		if (streq(mount->mnt_dir, "/proc"))
			hides = hasmntopt(mount, "hidepid") != NULL;
	return hides;
}

int machine_read(struct machine *ret, struct error *error)
{
	uint64_t total_bytes = meminfo_read().total_bytes, first_open_port = IPPORT_RESERVED;

	if (total_bytes == 0)
		return error_set(error, -ENODATA, "cannot read MemTotal in /proc/meminfo");
	*ret = (struct machine){ .memory_bytes = total_bytes, .hides_pids = proc_hides_pids() };
	attribute_read_u64("/proc/sys/net/ipv4", "ip_unprivileged_port_start", &first_open_port);
	ret->open_low_ports = subtract_or_zero(IPPORT_RESERVED, first_open_port);
	host.name(ret->name, sizeof(ret->name));
	return 0;
}
