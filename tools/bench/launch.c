// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* In the guest: `ballast run -- true` against systemd-run, or without systemd against srun. */

#include "apply/systemd.h"
#include "bench.h"

static void compare(struct bench *bench, const char *title, double target)
{
	char *const systemd_run[] = { "systemd-run", "--scope", "true", NULL };
	char *const srun[] = { "srun", "true", NULL };
	char *const *peer = dbus_systemd.is_running() ? systemd_run : srun;
	AUTO_FREE char *peer_name = xasprintf("%s, ms", peer[0]);
	AUTO_FREE char *ratio_name = xasprintf("ballast run / %s", peer[0]);
	struct samples peer_ms = {}, our_ms = {}, ratios = {};

	/* The first round only fills the caches. */
	for (unsigned round = 0; round <= bench->rounds; round++) {
		double peer_ns, our_ns;

		wait_until_idle();
		peer_ns = run_program(peer);
		wait_until_idle();
		our_ns = run_ballast(bench, "run", "true");
		if (round == 0)
			continue;
		samples_add(&peer_ms, peer_ns / 1e6);
		samples_add(&our_ms, our_ns / 1e6);
		samples_add(&ratios, our_ns / peer_ns);
	}
	heading(bench, "Running true as a job, %s", title);
	report(bench, peer_name, &peer_ms, NO_TARGET);
	report(bench, "ballast run, ms", &our_ms, NO_TARGET);
	report(bench, ratio_name, &ratios, target);
}

/* systemd turns the cpu and cpuset controllers on for a node's first job, and off after its last.
 */
void bench_launch(struct bench *bench)
{
	AUTO_FREE char *ballast = xasprintf("%s/ballast", bench->build_directory);
	pid_t agent = start_enforcer(bench), other;

	compare(bench, "on an empty node", dbus_systemd.is_running() ? 0.9 : 1);
	if (dbus_systemd.is_running()) {
		other = start_program((char *[]){ ballast, "run", "sleep", "infinity", NULL });
		compare(bench, "beside another", 1);
		stop_program(other);
	}
	stop_program(agent);
}
