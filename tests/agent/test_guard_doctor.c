// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What doctor says of the guard, on the made-up node. */

#include "agent/node/parts.h"
#include "agent/scenario.h"
#include "base/host_pressure.h"
#include "cli/admin/doctor_checks.h"

static const char *doctors_findings(struct guard_settings guard)
{
	struct settings settings = { .guard = guard };
	AUTO_JSON json_t *findings = json_array();
	const char *text = "";
	json_t *finding;
	size_t i;

	check_guard(&(struct doctor){ .settings = &settings, .findings = findings });
	json_array_foreach(findings, i, finding)
		text = sim_text("%s%s: %s (%s)\n", text, json_get_text(finding, "result"),
				json_get_text(finding, "message"),
				json_get_text(finding, "remedy") ?: "");
	return text;
}

SCENARIO(doctor_warns_of_little_swap_a_large_reserve_and_other_killers)
{
	struct guard_settings guard = { .enforce = true, .reserve_bytes = 200 * MIB };

	boot(.systemd = true);
	assert_string_equal(doctors_findings(guard),
			    "ok: keeps 200M available, by reclaim alone, since PSI is off ()\n");
	sim_put(MEMORY_PRESSURE_FILE, "some total=0\n");
	assert_string_equal(doctors_findings(guard),
			    "ok: keeps 200M available, by PSI and reclaim ()\n");

	boot(.systemd = true, .swap_mib = 100);
	guard.reserve_bytes = GIB;
	start_container("system.slice/earlyoom.service", ROOT, .mib = 1);
	assert_contains(doctors_findings(guard), "keeps 512M available");
	assert_contains(doctors_findings(guard), "warning: Reserve is cut to a quarter");
	assert_contains(doctors_findings(guard), "warning: with 100M of swap");
	assert_contains(doctors_findings(guard), "(systemctl disable --now earlyoom)");
	assert_null(strstr(doctors_findings(guard), "oomd"));
	start_container("system.slice/systemd-oomd.service", ROOT, .mib = 1);
	assert_contains(doctors_findings(guard), "warning: systemd-oomd runs too");
	guard.enforce = false;
	assert_string_equal(doctors_findings(guard),
			    "ok: not enforced: it says what it would do ()\n");

	boot(.v1 = true);
	guard.enforce = true;
	assert_contains(doctors_findings(guard), "on cgroup v1 it freezes without holding first");
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
