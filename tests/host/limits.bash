# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Checks the limits of docs/reference/limits.md. tests/host/limits.bats has the table of the quick
# ones, and tests/platforms/limits.bats of the slow ones. What the agent itself reads is in
# tests/agent/test_bounds.c and tests/system/limits.bats.
# shellcheck disable=SC2154 # run sets $output and $status

NODE='Type=Node IdleWatts=100 MaxWatts=400 DownWatts=9 PowerSaveWatts=5'
MEMORY_CAP_MIB=256 CPU_CAP_SECONDS=5

setup() {
	set_up
	echo '{"id":1}' | tee status.json submit.json >submit_part.json
	background replay-agent . >/dev/null
	wait_for ballast status --json
}

# each FORMAT: prints it for 1 to $n, with that number for every %d.
each() {
	awk -v n="$n" -v f="$1" 'BEGIN { for (i = 1; i <= n; i++) printf f, i, i, i }'
}

# letters COUNT
letters() {
	head -c "$1" /dev/zero | tr '\0' x
}

# flat_layout NODES
flat_layout() {
	printf '%s\n' Root=all "Entity=all Type=Center Enclosed=n[1-$1]" "Entity=n[1-$1] $NODE"
}

capped() {
	(ulimit -v $((MEMORY_CAP_MIB * 1024)) -t "$CPU_CAP_SECONDS" && eval "$1")
}

# accepts WHAT COMMAND
accepts() {
	run capped "$2 >/dev/null"
	((status == 0)) || fail "$1 is refused with $status: ${output:0:300}"
}

# refuses WHAT COMMAND CAUSE: with an ordinary exit, and not by a signal for passing a cap.
refuses() {
	run capped "$2"
	[[ $status == [12] && $output == *"$3"* ]] || fail "$1 gives $status, and not \"$3\": ${output:0:300}"
}

# count_limit NAME LIMIT FAR CAUSE MAKE COMMAND: MAKE prints an input of $n things, for the file `input`.
count_limit() {
	local n

	for n in "$2" $(($2 + 1)) "$3"; do
		eval "$5" >input || return
		if ((n == $2)); then
			accepts "$1 of $n" "$6"
		else
			refuses "$1 of $n" "$6" "$4"
		fi || return
	done
}

# size_limit NAME MIB CAUSE START COMMAND: START prints a good input, which is filled up with blanks.
size_limit() {
	local endless

	rm -f input
	eval "$4" >start || return
	{ cat start && yes "$(printf '%999s' '')"; } | head -c "$2M" >input
	accepts "$1 of $2 MiB" "$5" || return
	echo >>input
	refuses "$1 of one byte more" "$5" "$3" || return
	truncate -s 1T input
	MEMORY_CAP_MIB=128 refuses "$1 of 1 TiB" "$5" "$3" || return
	for endless in /dev/zero /dev/stdin; do
		ln -sf $endless input
		refuses "$1 at $endless" "yes '#' | $5" "$3" || return
	done
	rm input
}
