# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The guard, with a leak in a login. Under systemd the agent is in its packaged unit.
# guest: systemd kernels=6.12
# guest: systemd kernels=5.10,backports matrix
# guest: cgroup=v1 kernels=5.10 append=psi=0 matrix

load helpers
load service
load guard

# The leak wants more than there is. Sets $shell, $editor, $leak and $login.
start_leak() {
	leave_memory 300
	log_in alice "$(hog_command editor 30M) & until grep -qs full $WORK/editor.log; do sleep 0.1; done
		$(hog_command leak --rate 60M 330M); echo \$? >$WORK/status"
	shell=$(<"$WORK/alice.shell") editor=$(pid_of editor) leak=$(pid_of leak)
	login=$(place_of "$shell")
}

reload() {
	printf '%s\n' "$@" | tee /etc/ballast/ballast.conf >"$AGENT_CONFIG"
	kill -HUP "$AGENT_PID"
}

@test "a leak is frozen and paged out beside its shell and editor, and later finishes in its login" {
	users=('[users]' "Enforce=$(has_systemd && echo yes || echo no) Mem=1G")
	mkdir -p /etc/ballast
	start_service "${users[@]}" '[guard]' "$GUARD ResumeAfter=1h"
	start_leak
	wait_for is_frozen "$leak"
	wait_for is_in_swap "$leak" 150
	runs_in "$shell" "$login"
	runs_in "$editor" "$login"
	wait_for has_event guard_page_out "alice's leak"
	output_matches "alice's leak \(pid $leak\) is frozen" ballast status
	output_matches $'\nballast_guard_frozen 1\n' ballast metrics
	if has_systemd; then
		slice=/sys/fs/cgroup/user.slice/user-2001.slice
		assert_equal "$(place_of "$leak")" "$slice/ballast-guard-$leak"
		assert_between "$(<"$login/memory.swap.current")" '150 << 20' '400 << 20'
		assert_between "$(<"$login/memory.current")" '20 << 20' '90 << 20'
		assert_between "$(status_mib "$editor" RssAnon)" 25 35
		file_is "$login/memory.high" max
		wait_for file_is $slice/memory.swap.max 0
		output_lacks '"repair"' ballast events --json
	fi

	return_memory
	reload "${users[@]}" '[guard]' "$GUARD ResumeAfter=1s"
	wait_for runs_in "$leak" "$login"
	wait_for has_no_guard_cgroups
	: >"$WORK/stop"
	wait_for file_is "$WORK/status" 0
	wait_for has_reached editor 'done'
	output_lacks Stopped cat "$WORK/alice.out" "$WORK/status"
}

@test "without swap a leak is frozen, and killed only after KillAfter, by the guard and not the kernel" {
	swapoff /dev/vda
	kills=$(vmstat_count oom_kill)
	mkdir -p /etc/ballast
	start_service '[guard]' "$GUARD KillAfter=1h"
	start_leak
	wait_for is_frozen "$leak"
	wait_for has_event guard_freeze 'swap cannot take it'
	is_alive "$leak"
	reload '[guard]' "$GUARD KillAfter=1s"
	wait_for file_is "$WORK/status" 137
	runs_in "$shell" "$login"
	runs_in "$editor" "$login"
	assert_equal "$(vmstat_count oom_kill)" "$kills"
	wait_for has_no_guard_cgroups
}
