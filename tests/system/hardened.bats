# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# A kernel as RHEL and Secure Boot leave it. Lockdown cannot be undone, so this has its own boot.
# guest: plain append=psi=0 append=lockdown=integrity kernels=6.1
# guest: plain append=psi=0 append=lockdown=integrity kernels=5.10,backports matrix

load helpers
load doctor

@test "doctor and the log say that PSI is off, and jobs are still measured and limited" {
	run -0 as_user alice ballast doctor --json
	assert_matches "$(finding pressure)" '^warning.*stalls.*psi=1'
	assert_matches "$(finding kernel)" '^ok'
	start_agent
	wait_for agent_logged psi=1
	run -137 ballast run --name killed --mem 32M -- workload hold 100M
	assert_between "$(job_field killed anon_peak_bytes)" '28 << 20' '32 << 20'
}

@test "doctor and the agent name lockdown=confidentiality" {
	mount -t securityfs securityfs /sys/kernel/security
	echo confidentiality >/sys/kernel/security/lockdown
	run -1 as_user alice ballast doctor --json
	assert_matches "$(finding kernel)" '^failed.*lockdown=confidentiality.*lockdown=integrity'
	run -1 ballastd
	assert_matches "$output" 'lockdown=confidentiality.*lockdown=integrity'
}
