# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What a submitted job gets and does not get, and what it outlives. Under systemd, with the packaged unit.
# guest: plain kernels=5.10
# guest: systemd kernels=backports
# guest: plain matrix
# guest: systemd kernels=5.10,6.12 matrix
# guest: plain cgroup=v1 kernels=6.1 matrix
# guest: systemd cgroup=hybrid kernels=5.10 matrix
# guest: plain sanitized kernels=6.1 matrix
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load helpers
load service

setup_file() {
	start_service
}

setup() {
	cd /home/alice || return
}

teardown() {
	rm -rf /home/alice/* /home/bob/*
	clean_up
}

teardown_file() {
	remove_service
	clean_up
}

# submit OPTION...: as alice. The id is in $job.
submit() {
	job=$(as_user alice ballast submit --parsable "$@")
}

# ends_as STATE EXIT_CODE
ends_as() {
	local record

	record=$(ballast wait --json "$job") || true
	assert_equal "$(json state exit_code <<<"$record" | xargs)" "$1 $2"
}

@test "a job gets its submitter's directory, environment, umask, groups and limits" {
	mkdir -m 777 'a b'
	job=$(cd 'a b' && umask 027 && ulimit -S -n 100 && ulimit -H -n 500 && ulimit -c 7 &&
		ODD=$'\xff\n=' nice -n 5 taskset -c 1 setpriv --reuid alice --regid alice --groups 4001,4002 \
			ballast submit --parsable --mem 64M -- bash -c 'pwd; umask; ulimit -Sn; ulimit -Hn; ulimit -Hc
		printf "%q\n" "$ODD" "$1"; id -G; nice; grep Cpus_allowed_list /proc/self/status; echo $BALLAST_JOB_ID >&2' - $'\xfe')
	ends_as completed 0
	assert_equal "$(<"a b/ballast-$job.out")" "$(printf '%s\n' '/home/alice/a b' 0027 100 500 7 \
		"\$'\\377\\n='" "\$'\\376'" '2001 4001 4002' 5 $'Cpus_allowed_list:\t1' "$job")"
	assert_equal "$(stat -c '%U %a' "a b/ballast-$job.out")" 'alice 640'
}

@test "a job has nothing of root's or of the agent's sandbox" {
	install -m 4755 /usr/bin/id /usr/local/bin/id-as-root
	submit --mem 64M -- sh -c "id-as-root -u || /usr/local/bin/id-as-root -u; exec workload ready $WORK/pid sleep forever"
	wait_for test -s "$WORK/pid"
	rm /usr/local/bin/id-as-root
	proc=/proc/$(<"$WORK/pid")
	assert_equal "$(tail -n 1 "ballast-$job.out")" 0
	assert_equal "$(grep -E '^(Uid|Gid|Groups|Sig(Blk|Ign)|Cap(Inh|Prm|Eff|Amb)|NoNewPrivs|Seccomp|VmLck):' "$proc/status" |
		tr -d 0 | xargs)" 'Uid: 21 21 21 21 Gid: 21 21 21 21 Groups: VmLck: kB SigBlk: SigIgn: CapInh: CapPrm: CapEff: CapAmb: NoNewPrivs: Seccomp:'
	assert_equal "$(grep CapBnd "$proc/status")" "$(grep CapBnd /proc/1/status)"
	file_is "$proc/oom_score_adj" 0
	run -1 as_user alice sh -c "echo -1 | tee $proc/oom_score_adj"
	assert_equal "$(readlink "$proc/ns/mnt")" "$(readlink /proc/1/ns/mnt)"
	assert_equal "$(readlink "$proc"/fd/* | xargs)" "/dev/null $PWD/ballast-$job.out $PWD/ballast-$job.out"
	assert_equal "$(cut -d ' ' -f 4 "$proc/stat")" 1
	assert_equal "$(kernel_values "$(job_field "$job" cgroup)" memory.max)" $((64 << 20))
	assert_contains "$(<"$proc/cgroup")" "$(has_systemd && echo "user-2001.slice/ballast-$job.service/job" || echo "ballast/$job")/step_0"
	ballast cancel "$job"
	is_gone "$(<"$WORK/pid")"
}

@test "output goes only where its user could write it" {
	echo secret >"$WORK/roots"
	as_user bob sh -c 'echo thesis >/home/bob/thesis'
	submit --begin +1h -- true
	gate=$job
	# Each path is harmless when it is submitted.
	for target in "$WORK/roots" /home/bob/thesis /etc/made-by-a-job; do
		submit --dependency "afterany:$gate" --output "out-${target##*/}" -- echo overwritten
		as_user alice ln -s "$target" "out-${target##*/}"
		jobs+=("$job")
	done
	ballast cancel "$gate"
	for job in "${jobs[@]}"; do
		ends_as failed 125
		job_has "$job" reason 'could not be started: cannot open its output file: Permission denied'
	done
	file_is "$WORK/roots" secret
	file_is /home/bob/thesis thesis
	[[ ! -e /etc/made-by-a-job ]]
}

@test "a job's environment acts only on the job, and reaches no log, event or other user" {
	cp /bin/true "$WORK/no-library.so"
	submit --begin +1h -- true
	gate=$job
	job=$(as_user alice env TOKEN=hunter2 LD_PRELOAD="$WORK/no-library.so" LD_DEBUG=files \
		LD_DEBUG_OUTPUT="$WORK/loaded" ballast submit --parsable --dependency "afterany:$gate" -- printenv TOKEN)
	rm "$WORK"/loaded.*
	assert_equal "$(grep -rl hunter2 /var/lib/ballast /run/ballast | xargs stat -c '%n %U %a')" \
		"/var/lib/ballast/submissions/$job.payload root 600"
	ballast cancel "$gate"
	ends_as completed 0
	assert_contains "$(<"ballast-$job.out")" hunter2
	assert_equal "$(stat -c %U "$WORK"/loaded.*)" alice
	output_lacks ballast-launch cat "$WORK"/loaded.*
	output_lacks hunter2 ballast events --json
	output_lacks hunter2 ballast show --json "$job"
	output_lacks hunter2 ballast metrics
	if has_systemd; then output_lacks hunter2 journalctl --no-pager; else output_lacks hunter2 cat "$AGENT_LOG"; fi
	run -1 as_user bob ballast rerun "$job"
	assert_contains "$output" 'belongs to alice'
}

@test "a script runs as it was when it was submitted, from a copy that only its user can read" {
	printf '#!/bin/sh -e\necho "$0 $1"\nworkload ready %s await %s\n' "$PWD/pid" "$PWD/go" >job.sh
	head -c 3000000 /dev/zero | tr '\0' '#' >>job.sh
	submit --begin +1h -- true
	gate=$job
	submit --dependency "afterany:$gate" --output out job.sh argument
	echo 'exit 9' >job.sh
	ballast cancel "$gate"
	wait_for test -s pid
	file_is out "/var/lib/ballast/scripts/$job argument"
	run -1 as_user bob cat "/var/lib/ballast/scripts/$job"
	run -1 as_user alice chmod u+w "/var/lib/ballast/scripts/$job"
	: >go
	ends_as completed 0
	[[ ! -e /var/lib/ballast/scripts/$job ]]
}

@test "a vanished directory or command, or a deleted user, fails the job with its reason" {
	echo 'carol:*:2003:2003::/:/bin/sh' >>/etc/passwd
	mkdir -m 777 gone
	cp /bin/true program
	submit --begin +1h -- true
	gate=$job
	submit --dependency "afterany:$gate" --chdir gone -- true
	no_directory=$job
	submit --dependency "afterany:$gate" -- ./program
	no_command=$job
	no_user=$(setpriv --reuid 2003 --regid 2003 --clear-groups ballast submit --parsable \
		--dependency "afterany:$gate" --output /dev/null -- touch "$WORK/ran")
	rm -r gone program
	sed -i /^carol:/d /etc/passwd
	ballast cancel "$gate"

	job=$no_directory ends_as failed 125
	job_has "$no_directory" reason 'could not be started: cannot enter its directory: No such file or directory'
	job=$no_command ends_as failed 127
	assert_contains "$(<"ballast-$no_command.out")" 'cannot run ./program: No such file'
	job=$no_user ends_as failed 125
	job_has "$no_user" reason "could not be started: its user's account has been deleted"
	[[ ! -e $WORK/ran ]]
}

@test "submit is no way out of a container, a sandbox or a loss of privileges" {
	run -1 as_user alice unshare --user --map-root-user ballast submit -- true
	assert_contains "$output" 'you are in a container or a chroot'
	run -1 unshare --pid --fork ballast submit -- true
	assert_contains "$output" 'you are in a container or a chroot'
	run -1 unshare --mount ballast submit -- true
	assert_contains "$output" 'you are in a sandbox'
	job=$(setpriv --no-new-privs --bounding-set -all,+dac_override ballast submit --parsable -- grep -E 'NoNewPrivs|CapEff' /proc/self/status)
	ends_as completed 0
	assert_equal "$(xargs <"ballast-$job.out")" 'CapEff: 0000000000000002 NoNewPrivs: 1'
}

@test "an array runs each task once, within its limit, and then what depends on it" {
	local array

	submit --array 1-7:2%1 --output tasks -- sh -c 'mkdir lock && echo $BALLAST_ARRAY_TASK_ID >>done && rmdir lock'
	array=$job
	submit --dependency "afterok:$job" -- cat 'done'
	ends_as completed 0
	assert_equal "$(xargs <"ballast-$job.out")" '1 3 5 7'
	assert_matches "$(ballast history)" "${array}_5 +sh +[a-z]+ +completed"
	assert_contains "$(ballast report "${array}_5")" " ${array}_5, sh, of "
}
