// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the guard can do on this node. */

#include "apply/cgroup_tree.h"
#include "base/file.h"
#include "base/host_pressure.h"
#include "base/meminfo.h"
#include "base/units.h"
#include "cli/admin/doctor_checks.h"
#include "policy/guard/trouble.h"

/* Either would kill the culprit at about the time that the guard freezes it. */
static void check_killers(struct doctor *doctor)
{
	static const char *const units[] = { "earlyoom", "systemd-oomd" };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		AUTO_FREE char *cgroup =
			xasprintf("%s/system.slice/%s.service", cgroup_top(), units[i]);
		AUTO_FREE char *remedy = xasprintf("systemctl disable --now %s", units[i]);

		if (path_exists(cgroup))
			doctor_warn(doctor, remedy,
				    "%s runs too, and may kill what the guard would save",
				    units[i]);
	}
}

void check_guard(struct doctor *doctor)
{
	const struct guard_settings *settings = &doctor->settings->guard;
	const struct meminfo memory = meminfo_read();
	uint64_t reserve_bytes = guard_reserve_bytes(settings->reserve_bytes,
						     memory.total_bytes - memory.hugetlb_bytes);
	AUTO_FREE char *figures = NULL;
	bool has_psi = file_read(MEMORY_PRESSURE_FILE, KIB, &figures, NULL) == 0;

	if (!settings->enforce) {
		doctor_ok(doctor, "not enforced: it says what it would do");
		return;
	}
	if (cgroups_are_v1() && !cgroup_has_controller(CGROUP_ROOT, "freezer"))
		doctor_fail(doctor, "mount it at " CGROUP_ROOT "/freezer",
			    "there is no freezer hierarchy, so the guard can do nothing");
	else
		doctor_ok(doctor, "keeps %s available, by %s%s", format_size(reserve_bytes).text,
			  has_psi ? "PSI and reclaim" : "reclaim alone, since PSI is off",
			  cgroups_are_v1() ? "; on cgroup v1 it freezes without holding first" :
					     "");
	if (settings->reserve_bytes > reserve_bytes)
		doctor_warn(doctor, "lower Reserve", "Reserve is cut to a quarter of the memory");
	if (memory.swap_total_bytes < 2 * reserve_bytes)
		doctor_warn(doctor, "add swap",
			    "with %s%s swap, a culprit can only wait, frozen, or be killed",
			    memory.swap_total_bytes ? format_size(memory.swap_total_bytes).text :
						      "no",
			    memory.swap_total_bytes ? " of" : "");
	check_killers(doctor);
}
