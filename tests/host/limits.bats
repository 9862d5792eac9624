# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Each input is accepted at its limit, and refused past it, under a cap on memory and CPU time.
# shellcheck disable=SC2016 # single quotes hold commands for later

load helpers
load limits

CHECK='ballastd --check --config input'
POWER='ballast plan power --layout input'

@test "settings, cgroup.conf and their includes" {
	size_limit settings 4 'the limit is 4M' 'echo MaxJobs=9' "$CHECK"
	size_limit cgroup.conf 4 'the limit is 4M' : 'ballast plan memory --mem 1G --cgroup-conf input'
	echo 'Include input' >outer
	ln -s /dev/zero input
	refuses 'an endless include' 'ballastd --check --config outer' 'included files and all'
	rm input
	: >empty
	count_limit includes 10000 200000 'more than 10000 files' 'each "Include empty\n"' "$CHECK"
	count_limit 'nested includes' 16 100 'more than 16 deep' \
		'for ((i = 1; i < n; i++)); do echo "Include f$((i + 1))" >f$i; done; : >f$n; echo Include f1' "$CHECK"
	count_limit sections 10000 100000 'more than 10000 [qos NAME]' 'each "[qos q%d]\n"' "$CHECK"
	count_limit 'a section name' 64 1000000 'up to 64' 'echo "[queue $(letters $n)]"' "$CHECK"
	count_limit 'a watched path' 1024 1000000 'longer than 1024' \
		'echo "[watch w] Path=$(letters $n)"' "$CHECK"
}

@test "layouts, hostlists, scenarios and snapshots" {
	count_limit 'frequency steps' 256 100000 256 \
		'flat_layout 1; echo -n "Entity=n1 Enclosed=c"; each " Cpufreq%d=%d000"; echo
		echo -n "Entity=c Type=Core IdleCoreWatts=1 MaxCoreWatts=2"; each " Cpufreq%dWatts=1"' "$POWER"
	count_limit 'a node name' 255 100000 'longer than 255' 'echo "Root=$(letters $n)"; echo "Entity=$(letters $n) $NODE"' "$POWER"
	flat_layout 9 >layout
	refuses 'a vast hostlist' 'ballast plan power --layout layout --busy "n[1-999999][1-999999]"' \
		'the limit is 100000000'
	refuses 'a vast layout' 'flat_layout 50000000 | ballast plan power --layout /dev/stdin' 'the limit is 1000000'
	echo Budget=1kW >scenario
	count_limit 'nested centers' 16 5000 'more than 16 centers deep' \
		'echo "Root=c1"; echo "Entity=c[1-$n] Type=Center"; echo "Entity=c$((n + 1)) $NODE"
		paste <(each "Entity=c%d\n") <(seq -f Enclosed=c%g 2 $((n + 1)))' \
		'ballast plan cluster --layout input scenario'
	refuses 'a scenario of vast lists' \
		'echo "Nodes=n[1-9999999],n[1-9] Floor=1" | ballast plan cluster --layout layout /dev/stdin' \
		'more than 10000000 names'
	echo 'Nodes=n[1-3],n2,n[1-4] Demand=10' >>scenario
	assert_equal "$(ballast plan cluster --json --layout layout scenario | grep -o '"wanted_watts": *110' | wc -l)" 4
	count_limit partitions 1000 50000 'at most 1000' \
		'echo "{\"resources\":[\"memory\",\"vcores\"],\"settings\":{},\"queues\":[],\"partitions\":["
		each "{\"name\":\"%d\",\"total\":[1,1]}\n" | paste -sd,; echo "]}"' 'ballast plan preempt input'
	count_limit 'nested JSON' 2047 1000000 'maximum parsing depth' \
		'echo -n "{\"resources\":[\"memory\",\"vcores\"],\"settings\":{},\"queues\":[],\"partitions\":[],\"x\":"
		each "["; each "]"; echo "}"' 'ballast plan preempt input'
}

@test "job scripts, environments and commands" {
	size_limit 'a script' 4 'the limit for a script' 'echo "#!/bin/sh"' 'ballast submit ./input'
	refuses 'endless standard input' 'yes | ballast submit' 'the limit for a script'
	count_limit directives 1000 100000 'may have 1000 directives' \
		'echo "#!/bin/sh"; each "#SBATCH --mem=%dM\n"' 'ballast submit input'
	count_limit 'a directive' 32768 3000000 'may be 32K long' \
		'echo "#!/bin/sh"; echo "#SBATCH --comment=$(letters $((n - 11)))"' 'ballast submit input'
	count_limit 'an environment, in 64 KiB' 15 25 'the environment takes' 'each "V%d=$(letters 65536)\n"' \
		'env -i BALLAST_RUN_DIR=run $(<input) "$(command -v ballast)" submit -- /bin/true'
	count_limit 'a command, in 64 KiB' 15 25 'the command takes' 'each "$(letters 65536)\n"' \
		'ballast submit -- true $(<input)'
}

@test "values on the command line" {
	count_limit --mem 1024 99999999999999 1P 'echo ${n}T' 'ballast submit --mem "$(<input)" -- true'
	count_limit --time 3650 99999999999999 'the longest time, 3650d' 'echo ${n}d' 'ballast submit --time "$(<input)" -- true'
	count_limit --cpus 4096 99999999999999 4096 'echo $n' 'ballast submit --cpus "$(<input)" -- true'
	count_limit --gpus 64 99999999999999 64 'echo $n' 'ballast submit --gpus "$(<input)" -- true'
	count_limit --tasks-max 4194304 99999999999999 4194304 'echo $n' \
		'ballast submit --tasks-max "$(<input)" -- true'
	count_limit --priority 1000000000 99999999999999 1000000000 'echo $n' \
		'ballast submit --priority "$(<input)" -- true'
	count_limit --name 256 100000 256 'letters $n' 'ballast submit --name "$(<input)" -- true'
}

@test "history files and recordings" {
	local endless

	ballast-history record history.db 0 1000000000 </dev/null >/dev/null
	count_limit 'a name pattern' 1024 50000 'limit of 1024' 'letters $n' \
		'ballast history --database history.db --name "$(<input)"'
	refuses 'many histories' 'ballast usage --database $(n=50000 each "%d ")' '4096 files at most'
	mkfifo fifo
	truncate -s 1T vast
	for endless in /dev/zero fifo; do
		refuses "history at $endless" "ballast history --database $endless" 'not a regular file'
		refuses "a recording at $endless" "ballast events --recording $endless" 'not a regular file'
	done
	refuses 'a vast history' 'ballast history --database vast' 'not a database'
	refuses 'a vast recording' 'ballast events --recording vast' 'larger than 1G'
}
