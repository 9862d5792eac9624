# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# A real kubelet with static pods on containerd, under each cgroup driver.
# guest: systemd kernels=6.12 matrix
# guest: plain kernels=6.1 matrix
# make: docker kubelet

load helpers
load containers

# shellcheck disable=SC2034 # the watchdog reads it
TEST_SECONDS=240

teardown() {
	clean_up_containers
}

@test "pods are jobs with their containers as steps, shed by class, and frozen only if that is safe" {
	start_agent_with_meter '[containers]' Enforce=yes
	start_kubelet
	add_pod spare '{}' hold 40M ready "$WORK/spare" await "$WORK/go" burn 1000s
	add_pod sure '{limits: {cpu: 500m, memory: 100Mi}}' ready "$WORK/sure" sleep forever
	wait_for -t 120 test -s "$WORK/spare" -a -s "$WORK/sure" || fail "$(tail "$WORK/kubelet.log")"
	assert_equal "$(job_field lab/spare-node1 source labels.qos_class priority | xargs)" 'pod BestEffort -2'
	assert_equal "$(job_field lab/sure-node1 labels.qos_class priority | xargs)" 'Guaranteed 0'
	assert_between "$(job_field lab/spare-node1 '.steps[name=main].anon_peak_bytes')" '38 << 20' '55 << 20'
	job_has lab/spare-node1 '.steps[name=sandbox].state' running
	assert_contains "$(ballast metrics)" 'namespace="lab",pod="spare-node1",qos_class="BestEffort"'
	spare=$(job_field lab/spare-node1 cgroup)

	touch "$WORK/go"
	ballast power cap 50
	wait_for has_quota "$spare" 30 30
	ballast power cap off
	wait_for has_no_quota "$spare"
	has_quota "$(job_field lab/sure-node1 cgroup)" 50 50

	run -1 ballast suspend lab/spare-node1
	assert_contains "$output" FreezePods
	reload_agent '[containers]' 'Enforce=yes FreezePods=lab/spare-*' '[queue default]' 'Grace=0 MinRunTime=0'
	wait_for job_has lab/spare-node1 queue default
	start_job urgent --cpus 2 -- hold 1M
	kernel_has "$spare" frozen 1

	rm "$WORK/pods/spare.yaml"
	wait_for -t 90 job_has lab/spare-node1 state completed
	wait_for output_matches lab/spare-node1 ballast history
}

@test "a container that ctr starts goes by its own id" {
	start_agent
	start_containerd
	ctr run --rm --rootfs "$ROOTFS" cache /bin/workload hold 30M sleep 100ms # a peak must last a tick
	wait_for job_has cache state completed
	job_has cache labels.runtime containerd
	assert_between "$(job_field cache anon_peak_bytes)" '28 << 20' '45 << 20'
}
