# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Jobs outlive the agent, and what it changed can be put back.
# guest: cgroup=v1 kernels=6.1
# guest: plain matrix
# guest: cgroup=v1 kernels=5.10 matrix
# guest: cgroup=hybrid kernels=6.1 matrix
# guest: systemd kernels=6.12 matrix
# guest: plain sanitized kernels=6.1 matrix

load helpers

@test "after kill -9, jobs are adopted with nothing uncounted" {
	start_agent
	start_job -u alice worker --mem 64M -- 'then' await "$WORK/go" burn 500ms ready "$WORK/burnt" \
		await "$WORK/end" exit 4
	worker=$!
	start_job sleeper -- hold 1M
	start_job brief -- 'then' await "$WORK/go" exit 5
	brief=$!
	ballast suspend sleeper
	cgroup=$(job_field worker cgroup)

	kill_agent
	: >"$WORK/go"
	wait "$brief" || status=$?
	assert_equal "$status" 5
	wait_for test -s "$WORK/burnt"
	lift_limit "$cgroup" memory.swap.max
	lift_limit "$cgroup" memory.max
	start_agent

	assert_between "$(job_field worker cpu_ns)" 500000000 3000000000
	job_has worker incomplete false
	wait_for kernel_has "$cgroup" memory.max $((64 << 20))
	assert_equal "$(job_field brief state exit_code | xargs)" 'failed 5'
	job_has sleeper state suspended
	ballast resume sleeper
	kernel_has "$(job_field sleeper cgroup)" frozen 0

	ballast suspend worker
	wait_for grep -q 'is suspended' "$WORK/worker.out"
	ballast resume worker
	: >"$WORK/end"
	wait "$worker" || status=$?
	assert_equal "$status $(job_field worker exit_code)" '4 4'
	ballast run --name next -- true
	assert_between "$(job_field next id)" "$(job_field brief id) + 1" 1000
}

@test "a handover keeps freezes and quotas; a stop or restore lifts them, and ceilings stay" {
	start_agent
	start_job held --mem 64M --cpus 0.5 -- hold 1M
	cgroup=$(job_field held cgroup)
	settings() { kernel_values "$cgroup" frozen cpu.max memory.max; }
	ballast suspend held
	end_agent USR2 0
	assert_equal "$(settings)" "1 50000 100000 $((64 << 20))"
	start_agent
	stop_agent
	assert_equal "$(settings)" "0 max 100000 $((64 << 20))"

	start_agent
	job_has held state running
	ballast suspend held
	assert_equal "$(settings)" "1 50000 100000 $((64 << 20))"
	run -1 ballast restore
	kill_agent
	ballast restore
	assert_equal "$(settings)" "0 max 100000 $((64 << 20))"
	start_agent
	job_has held state running
}

@test "records survive a damaged neighbour and a restart of the node, and ids are never reused" {
	start_agent
	ballast run --name first -- true
	ballast run --name second -- true
	start_job lost -- hold 1M
	second=/var/lib/ballast/jobs/$(job_field second id).json lost=$(job_field lost id)
	kill_agent
	truncate -s 40 "$second"
	sed -i 's/"boot_id":"[^"]*"/"boot_id":"earlier"/' /var/lib/ballast/{ids,jobs/"$lost"}.json
	start_agent
	job_has first state completed
	wait_for job_has lost reason 'was lost when the node restarted'
	# Its cgroup's name may be anyone's after a restart.
	is_alive "$(<"$WORK/lost.pid")"
	[[ -s $second.damaged ]]
	ballast run --name later -- true
	assert_between "$(job_field later id)" "$lost + 1" 1000
	assert_contains "$(ballast events)" '(first) is over'
}

@test "an agent whose state was deleted leaves the jobs from before alone" {
	start_agent
	start_job roots -- hold 1M
	start_job -u alice alices -- hold 1M
	last=$(job_field alices id)
	stop_agent
	rm -r /var/lib/ballast /run/ballast
	start_agent
	ballast run --name new -- true
	assert_between "$(job_field new id)" "$last + 1" 1000
	is_alive "$(<"$WORK/roots.pid")"
	is_alive "$(<"$WORK/alices.pid")"
}

@test "the agent is locked in memory, safe from the OOM killer, and alone" {
	start_agent
	file_is "/proc/$AGENT_PID/oom_score_adj" -1000
	# AddressSanitizer turns mlockall() into nothing.
	grep -q libasan "/proc/$AGENT_PID/maps" || grep -q 'VmLck:.*[1-9]' "/proc/$AGENT_PID/status"
	run -1 ballastd
	assert_contains "$output" 'already running'
	[[ -e /sys/fs/bpf/ballast/tasks ]]
	ballast run -- true
}

@test "--observe changes nothing, and leaves nothing" {
	start_agent --observe
	run -125 ballast run -- true
	assert_contains "$output" 'only observes'
	[[ ! -e /sys/fs/cgroup/ballast && ! -e /sys/fs/cgroup/memory/ballast ]]
	[[ ! -e /sys/fs/bpf/ballast && ! -e /var/lib/ballast ]]
	stop_agent
	output_lacks ballast ls /sys/fs/bpf
}
