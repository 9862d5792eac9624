# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# hugetlb pages. Only the plain guest's jobs have the controller without ConstrainHugePages.
# guest: systemd kernels=backports
# guest: plain cgroup=v1 kernels=6.1 matrix
# guest: plain matrix
# guest: systemd cgroup=hybrid kernels=5.10 matrix

load helpers
load figures

setup() {
	echo 160 >/proc/sys/vm/nr_hugepages
	file_is /proc/sys/vm/nr_hugepages 160
}

teardown() {
	clean_up && echo 0 >/proc/sys/vm/nr_hugepages
}

# limit_file JOB [rsvd.]
limit_file() {
	local cgroup

	cgroup=$(job_field "$1" cgroup)
	if is_v1; then
		echo "${cgroup/\/memory\///hugetlb/}/hugetlb.2MB.${2:-}limit_in_bytes"
	else
		echo "$cgroup/hugetlb.2MB.${2:-}max"
	fi
}

is_lifted() {
	assert_matches "$(<"$1")" '^(max|[0-9]{19})$'
}

@test "huge pages are counted apart and once, outlast the agent, and are in the advice" {
	start_agent SampleInterval=1m
	start_job -u alice big --mem 64M -- huge 256M free all huge 20M burn 100ms
	restart_agent
	assert_near "$(job_field big hugetlb_peak_bytes)" '256 << 20' 3
	assert_equal "$(job_field big hugetlb_bytes hugetlb_summed limits.hugetlb_max)" \
		$((20 << 20))$'\nfalse\nnull'
	assert_between "$(job_field big anon_peak_bytes)" 0 '8 << 20'
	output_matches 'Huge pages +20M, peak 25.M' ballast show big
	ballast cancel big
	wait_for output_matches 'Huge pages +peak 25.M.*--mem 320M' ballast report big

	ballast run --name shared -- workload share-huge 100M fork 3 touch 100ms meet 4 spawn true
	assert_equal "$(job_field shared hugetlb_peak_bytes)" $((100 << 20))
	ballast run --name serial -- sh -c 'for _ in 1 2 3; do workload huge 40M burn 100ms; done'
	assert_equal "$(job_field serial hugetlb_peak_bytes hugetlb_summed)" $((40 << 20))$'\nfalse'
}

@test "huge pages still count when the controller comes after them" {
	has_systemd && ! is_v1 || skip "only under systemd does a job start without it"
	# An earlier test may have passed it down.
	find /sys/fs/cgroup -depth -name cgroup.subtree_control -printf '%d %p\n' | sort -rn |
		while read -r _ file; do echo -hugetlb >"$file"; done
	start_agent
	start_job late --mem 200M -- huge 100M burn 100ms 'then' await "$WORK/go" huge 50M burn 300ms
	reload_agent ConstrainHugePages=yes
	wait_for file_is "$(limit_file late)" $((200 << 20))
	: >"$WORK/go"
	wait_for job_has late hugetlb_peak_bytes $((150 << 20))
	file_is "$(job_field late cgroup)/hugetlb.2MB.current" $((50 << 20))
}

@test "ConstrainHugePages holds a job to its request, through a change, a repair and a restart" {
	local limit

	start_agent ConstrainHugePages=yes
	run -120 ballast run --mem 64M -- workload huge 256M
	assert_contains "$output" 'Cannot allocate memory'

	start_job -u alice fits --mem 65M -- huge 60M
	limit=$(limit_file fits)
	file_is "$limit" $((64 << 20))
	file_is "$(limit_file fits rsvd.)" $((64 << 20))
	ballast update fits --mem 100M
	wait_for file_is "$limit" $((100 << 20))
	! has_systemd || systemctl daemon-reload
	echo $((200 << 20)) >"$limit"
	wait_for file_is "$limit" $((100 << 20))
	assert_equal "$(ballast events --json | grep -c '"repair"')" 1

	stop_agent
	file_is "$limit" $((100 << 20))
	start_agent ConstrainHugePages=no
	wait_for is_lifted "$limit"
}
