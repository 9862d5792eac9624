# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The node's recording under the packaged unit: who may see it, and what it survives.
# guest: systemd kernels=6.1 matrix

load helpers
load recording
load service

STATE=/var/lib/ballast

teardown() {
	remove_service
	! mountpoint -q $STATE || umount --lazy $STATE
	clean_up
}

recording_works() {
	assert_equal "$(ballast status --json | json .recording.working)" "$1"
}

@test "users see only their own, and root sees all even while the agent is dead" {
	start_service RecordingInterval=2s PrivateData=yes
	start_job -u alice hers -- name her-program
	start_job -u bob secret -- name secret-program
	await_frame
	run -0 as_user alice ballast top --at now
	assert_matches "$output" 'hers +alice.*her-program +alice'
	assert_lacks "$output" secret
	run -0 as_user alice ballast events --since 1h
	assert_contains "$output" hers
	assert_lacks "$output" secret
	run -1 as_user alice ballast top --recording $STATE/recording
	assert_contains "$output" 'Permission denied'
	assert_equal "$(stat -c '%U %a' $STATE/recording/*)" 'root 600'

	look_back() {
		assert_matches "$(ballast top --at now)" 'secret +bob.*secret-program +bob'
		assert_contains "$(ballast events --user bob --type start)" secret
		run -1 as_user alice ballast top --at now
		assert_contains "$output" 'the agent is not running'
		rm $STATE/events.jsonl
	}
	while_agent_is_dead look_back
	output_lacks 'secret) of bob starts' ballast events
	assert_equal "$(ballast events --user bob --type start | grep -c secret)" 1
}

@test "it leaves the end of the disk to others, says so, and resumes by itself" {
	mkdir -p $STATE
	mount -t tmpfs -o size=20M,mode=755 state $STATE
	start_service RecordingInterval=1s
	await_frame
	free=$(df --output=avail -k $STATE | tail -n 1)
	fallocate -l $((free - 900))K $STATE/filler
	wait_for recording_works false
	assert_matches "$(ballast status)" 'Recording +NOT WORKING.*nearly full'
	assert_contains "$(ballast metrics)" $'\nballast_recording_working 0'
	size=$(cat $STATE/recording/* | wc -c)
	ballast run --name meanwhile -- true
	wait_for output_matches meanwhile ballast history
	assert_equal "$(cat $STATE/recording/* | wc -c)" "$size"

	run -1 cp /dev/zero $STATE/rest
	run -137 ballast run --mem 32M -- workload hold 100M
	rm $STATE/filler $STATE/rest
	wait_for recording_works true
	output_lacks 'recording:' ballast status
	assert_contains "$(ballast events --recording $STATE/recording)" meanwhile

	# An old file goes where that is enough.
	old=$STATE/recording/00000000-old.rec
	fallocate -l 2M $old
	touch -d '3 days ago' $old
	free=$(df --output=avail -k $STATE | tail -n 1)
	fallocate -l $((free - 900))K $STATE/filler
	wait_for test ! -e $old
	await_frame
	recording_works true
}

@test "more names than the kernel's sums hold make a frame partial" {
	start_service RecordingInterval=1h
	wait_for has_begun_recording
	# shellcheck disable=SC2046 # four words for each
	workload $(seq -f 'name n%g storm 1' 4200)
	install_service RecordingInterval=1m
	start_unit restart
	wait_for output_matches 'could not be counted, so their figures are partial' ballast top --at now
}
