# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The real Docker, under each cgroup driver.
# guest: systemd kernels=6.12 matrix
# guest: plain kernels=6.12 matrix
# guest: plain cgroup=v1 kernels=6.1 matrix
# make: docker

load helpers
load containers

teardown() {
	clean_up_containers
}

@test "Docker's containers are named and measured, through a restart and an OOM kill" {
	start_docker
	start_agent
	as_user alice "${DOCKER_RUN[@]}" --detach --name web --label com.docker.compose.project=shop \
		--label password=x -v "$WORK:$WORK" "$IMAGE" workload hold 50M ready "$WORK/ready" sleep forever
	wait_for test -s "$WORK/ready"
	assert_equal "$(job_field web user labels.runtime labels.image | xargs)" "root docker $IMAGE"
	assert_contains "$(job_field web labels)" shop
	output_lacks password ballast show --json web
	first=$(job_field web id)

	kill_agent
	docker restart --time 0 web
	start_agent
	wait_for job_has "$first" state completed
	assert_between "$(job_field "$first" anon_peak_bytes)" '48 << 20' '65 << 20'
	wait_for job_has web state running

	swapoff /dev/vda # in the root cgroup, dockerd takes the kernel to have no swap limits
	run -137 "${DOCKER_RUN[@]}" --rm --name hog --memory 40m "$IMAGE" workload hold 100M
	wait_for job_has hog state oom
	assert_contains "$(job_field hog reason)" 'at a limit of 40M'
}

@test "docker update and docker pause stand" {
	start_docker
	start_agent_with_meter '[containers]' Enforce=yes
	"${DOCKER_RUN[@]}" --detach --name web --cpus 0.9 "$IMAGE" workload burn 1000s
	cgroup=$(job_field web cgroup)
	ballast power cap 50
	wait_for has_quota "$cgroup" 30 30
	docker update --cpus 0.7 web
	wait_for agent_logged 'something else has set the CPU quota'
	ballast power cap off
	wait_for has_quota "$cgroup" 70 70

	ballast suspend web
	kernel_has "$cgroup" frozen 1
	run -1 docker pause web
	ballast resume web
	docker pause web
	ballast suspend web
	ballast resume web
	restart_agent
	stop_agent
	kernel_has "$cgroup" frozen 1
	docker unpause web
	docker exec web true

	start_agent
	ballast suspend web
	docker stop --time 1 web
	wait_for job_has web state completed
}

@test "a job that calls on Docker's daemon is told that its container is outside" {
	start_docker
	start_agent FollowProcesses=yes
	run -0 as_user alice ballast run --name job -- "${DOCKER_RUN[@]}" "$IMAGE" workload hold 50M
	assert_contains "$output" 'the Docker daemon, which runs outside it'
	job_has job 'outside_daemons[0]' docker
	assert_contains "$(ballast report job)" 'it handed work to docker'
}
