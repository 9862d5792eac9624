// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/gpu_access.h"

#include "apply/gpu_access_v1.h"

void gpu_access_clear(struct gpu_access *access)
{
	for (size_t i = 0; access->owns_cgroups && i < access->job_count; i++)
		free((char *)access->jobs[i].cgroup);
	free(access->jobs);
	free(access->devices);
	free(access->exempt_uids);
	*access = (struct gpu_access){};
}

void gpu_access_detach(struct gpu_access *access)
{
	for (size_t i = 0; i < access->job_count; i++)
		access->jobs[i].cgroup = xstrdup(access->jobs[i].cgroup);
	access->owns_cgroups = true;
}

int gpu_access_restore(const char *dir, const char *original, struct error *error)
{
	if (streq(dir, JOURNAL_ACCESS_LOGINS))
		return v1_devices_allow_logins(original, error);
	if (streq(dir, JOURNAL_ACCESS_PLACES))
		return v1_devices_release_all(error);
	if (!host.device_filter)
		return error_set(error, -EOPNOTSUPP, "run ballast restore");
	return host.device_filter->lift(error);
}
