# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# A real shutdown under systemd, and a second boot with the state that the first one left.
# shellcheck disable=SC2016 # single quotes hold commands for the guest

load userlands

# boot COMMANDS: they run in /home/alice, beside the packaged unit, and `submit` is hers.
boot() {
	"$ROOT/tools/guest/run" --kernel 6.12 --systemd --out "$BATS_TEST_TMPDIR" 'set -e
		. /ballast/tests/system/service.bash
		submit() { setpriv --reuid alice --regid alice --clear-groups ballast submit --cpus 1 "$@"; }
		install_service
		cd /home/alice
		'"$1"
}

@test "after a shutdown, waiting jobs run, and those that ran are lost or requeued" {
	# The unit that saves the state stops after every ordinary service, and before $OUT is unmounted.
	boot 'systemctl start ballastd
		submit --name lost -- sh -c "echo lost >>ran; exec sleep 999"
		submit --name again --requeue -- sh -c "echo again >>ran; test -e second-boot || exec sleep 999"
		submit --name waiting --array 1-2 -- sh -c "echo waiting >>ran"
		until [[ -f ran && $(wc -l <ran) == 2 ]]; do sleep 0.1; done
		systemd-run --remain-after-exit -p DefaultDependencies=no -p Before="sysinit.target shutdown.target" \
			-p After=run-guest-out.mount -p Conflicts=shutdown.target -p ExecStop="/bin/sh -c \"tar -cf $OUT/disk.tar /var/lib/ballast /home/alice;
				echo 0 >$OUT/.status; echo o >/proc/sysrq-trigger\"" true
		systemctl poweroff
		sleep 100
		false'

	run -0 boot 'tar -C / -xf $OUT/disk.tar
		: >second-boot
		systemctl start ballastd
		ballast wait again waiting
		sort ran | xargs
		ballast show --json lost | json state reason'
	assert_contains "$output" $'again again lost waiting waiting\nfailed\nwas lost when the node restarted'
}
