// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/scope.h"

#include "apply/cgroup_tree.h"

#define FIRST_PERSON_UID 1000

char *scope_system_slice(void)
{
	return xasprintf("%s/ballast.slice", cgroup_top());
}

char *scope_slice_for(uid_t uid, const char *caller_cgroup)
{
	const char *top = cgroup_top();
	const char *slice = skip_prefix(skip_prefix(caller_cgroup, top) ?: "", "/user.slice/");

	/* After su or sudo, the caller is still under the limits of whoever logged in. */
	if (slice && skip_prefix(slice, "user-"))
		return xasprintf("%s/user.slice/%.*s", top, (int)strcspn(slice, "/"), slice);
	if (uid >= FIRST_PERSON_UID)
		return xasprintf("%s/user.slice/user-%u.slice", top, uid);
	return scope_system_slice();
}
