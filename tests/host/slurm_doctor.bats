# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What doctor makes of Slurm's files, in a made-up installation whose slurmd is a script.
# tests/system/slurm_setup.bats has the real Slurm.

load helpers

# The plugins are linked as the packages' are, which keeps them from loading outside Slurm.
setup_file() {
	local release

	for release in 170b04 190501; do
		echo "void slurm_error(void); const unsigned plugin_version = 0x$release; void f(void) { slurm_error(); }" |
			cc -shared -fPIC -s -Wl,-z,now -x c -o "$BATS_FILE_TMPDIR/$release.so" -
	done
}

setup() {
	set_up
	WORK=$(realpath "$WORK")
	PLUGIN=$WORK/usr/lib64/ballast/spank_ballast.so
	install -D -t usr/bin "$(command -v ballast)"
	install -D "$BATS_FILE_TMPDIR/170b04.so" "$PLUGIN"
	install -D <(printf '%s\n' '#!/bin/sh' 'echo slurm 23.11.10') slurm/sbin/slurmd
	write slurm/etc/slurm.conf ClusterName=lab
	write slurm/etc/plugstack.conf "optional $PLUGIN summary"
	write ballast.conf
}

# write FILE [LINE]...
write() {
	install -D -m 644 <(printf '%s\n' "${@:2}") "$1"
}

# Leaves one line for each finding about Slurm in $output.
diagnose() {
	run env SLURM_CONF="${CONF:-$WORK/slurm/etc/slurm.conf}" PATH="$WORK/slurm/sbin" usr/bin/ballast doctor --config ballast.conf
	output=$(awk '/^[a-z]/ { mine = $2 == "slurm"; if (mine) printf "\n" } mine { $1 = $1; printf "%s ", $0 }' <<<"${output//$WORK\//}")
}

# finds REGEX...: those are the findings other than ok, in order.
finds() {
	local found

	diagnose
	assert_matches "$output" '(ok|warning|failed) slurm'
	mapfile -t found < <(grep -E '^(warning|failed)' <<<"$output")
	((${#found[@]} == $#)) || fail "not $# findings: $output"
	for ((i = 1; i <= $#; i++)); do
		assert_matches "${found[i - 1]}" "${!i}"
	done
}

@test "a sound set-up passes, through the includes of both files" {
	write slurm/etc/slurm.conf 'clustername = lab # a comment' 'Include %c.conf' Prolog=
	write slurm/etc/lab.conf ProctrackType=proctrack/cgroup PlugStackConfig="$WORK/spank/stack" \
		'NodeName=n[1-500] CPUs=4' 'PartitionName=main Nodes=n[1-500]'
	write spank/stack '# optional /gone/spank_ballast.so' 'include stack.d/*.conf'
	write spank/stack.d/ballast.conf "required $PLUGIN summary timeout_ms=500"
	write ballast.conf '[slurm] Enforce=yes' '[partition main]'
	finds
	assert_contains "$output" 'spank/stack.d/ballast.conf:1 loads usr/lib64/ballast/spank_ballast.so, which is built for Slurm 23.11 '
}

@test "a path that is right for another kind of installation is named, with the right one" {
	local place

	write slurm/etc/plugstack.conf '' "optional $WORK/gone/spank_ballast.so"
	for place in lib/ballast lib/aarch64-linux-gnu/ballast lib64/ballast; do
		rm -r usr/lib*
		install -D "$BATS_FILE_TMPDIR/170b04.so" usr/$place/spank_ballast.so
		finds "^failed .*plugstack.conf:2: cannot read gone/.*passes over it remedy: write usr/$place/spank_ballast.so there"
	done
}

@test "a plugin for another release, an old copy and a file that is no plugin are each found" {
	install -D "$BATS_FILE_TMPDIR/190501.so" old/spank_ballast.so
	write slurm/etc/plugstack.conf "required $WORK/old/spank_ballast.so"
	finds '^failed .*built for Slurm 25.05 and slurmd is 23.11, so Slurm cannot start jobs remedy: write usr/lib64'
	cat "$PLUGIN" - <<<older >old/spank_ballast.so
	finds '^warning .*not the plugin that came with this ballast'
	head -c 5000 "$PLUGIN" >old/spank_ballast.so
	finds '^failed .*is not a plugin'
	cp "$BATS_FILE_TMPDIR/190501.so" "$PLUGIN"
	write slurm/etc/plugstack.conf "optional $PLUGIN"
	finds "^failed .*25.05 .*remedy: build it with this Slurm's headers"
}

@test "a bare name is looked for in PluginDir" {
	write slurm/etc/plugstack.conf 'optional spank_ballast.so'
	finds '^failed .*cannot read PluginDir/spank_ballast.so'
	install -D -t slurm/lib/slurm "$PLUGIN"
	finds
	write slurm/etc/slurm.conf "PluginDir=/nowhere:$WORK/usr/lib64/ballast"
	rm -r slurm/lib
	finds
}

@test "lines that Slurm reads otherwise than they look are named" {
	write slurm/etc/plugstack.conf "Optional $PLUGIN"
	finds '^failed .*begins with "Optional"'
	write slurm/etc/plugstack.conf "optional $PLUGIN"$'\r'
	finds '^failed .*carriage return'
	write slurm/etc/plugstack.conf "optional $PLUGIN sumary" "optional $PLUGIN"
	finds '^warning .*passes over "sumary"' '^warning .*plugstack.conf:2 names the plugin again'
	write slurm/etc/plugstack.conf 'include plugstack.conf'
	finds '^warning .*including itself'
}

@test "no plugin is a warning, and fails what needs it" {
	rm slurm/etc/plugstack.conf
	finds '^warning .*does not load .*add "optional usr/lib64/ballast/spank_ballast.so"'
	write ballast.conf '[slurm] Enforce=suspend'
	finds '^failed .*Enforce=suspend'
	write ballast.conf '[slurm] Enforce=suspend AskController=yes'
	finds '^warning .*does not load '
}

@test "a Slurm that keeps jobs where the agent does not look fails" {
	write slurm/etc/slurm.conf '' ProctrackType=proctrack/linuxproc
	write slurm/etc/cgroup.conf CgroupMountpoint=/cgroup CgroupPlugin=disabled
	finds '^failed .*slurm.conf:2: with ProctrackType' '^failed .*cgroup.conf:1: ' '^failed .*cgroup.conf:2: '
}

@test "CgroupConf is compared with the file that Slurm reads" {
	write slurm/etc/cgroup.conf ConstrainRAMSpace=yes AllowedSwapSpace=50 CgroupMountpoint=/sys/fs/cgroup/
	finds
	write ballast.conf '[slurm] Enforce=memory'
	finds '^warning .*another AllowedSwapSpace.*set CgroupConf=slurm/etc/cgroup.conf'
	write ballast.conf CgroupConf=slurm/etc/cgroup.conf '[slurm] Enforce=memory'
	finds
	write ballast.conf CgroupConf=copy.conf '[slurm] Enforce=memory'
	finds "^failed .*Slurm's file is slurm/etc/cgroup.conf"
	write copy.conf
	finds '^warning .*Slurm reads slurm/etc/cgroup.conf, which has another AllowedSwapSpace' '^warning .*sets no ceiling'
}

@test "times and names that disagree with slurm.conf are warnings" {
	write slurm/etc/slurm.conf KillWait=120 PrologEpilogTimeout=600 'PartitionName=scavenge Nodes=ALL'
	write ballast.conf '[slurm] Enforce=suspend' '[partition scavange]'
	finds '^warning .*set KillWait=120' '^warning .*did you mean scavenge\?'
	echo 'Include absent.conf' >>slurm/etc/slurm.conf
	finds '^warning .*slurm.conf:4: cannot read'
	CONF=$WORK/absent finds '^warning .*cannot read absent'
}

@test "wait-for-power needs to be there on the controller, and to have time" {
	write slurm/etc/slurm.conf "PrologSlurmctld=$WORK/wait-for-power" SlurmctldHost=elsewhere
	finds
	printf '%s\n' "SlurmctldHost=${HOSTNAME%%.*}(10.0.0.1)" PrologEpilogTimeout=600 >>slurm/etc/slurm.conf
	finds '^failed .*slurm.conf:1: there is no wait-for-power' '^warning .*slurm.conf:4: PrologEpilogTimeout=600 requeues'
}

@test "AskController needs squeue, a slurm.conf that it finds, and a controller that remembers" {
	write ballast.conf '[slurm] AskController=yes Squeue=slurm/bin/squeue'
	finds '^failed .*cannot run slurm/bin/squeue'
	install -D slurm/sbin/slurmd slurm/bin/squeue
	finds
	write site/slurm.conf MinJobAge=10 PlugStackConfig="$WORK/slurm/etc/plugstack.conf"
	CONF=$WORK/site/slurm.conf finds '^warning .*set SlurmConf=site/slurm.conf' '^warning .*MinJobAge=10'
}
