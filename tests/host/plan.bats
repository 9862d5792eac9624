# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# ballast plan, on large files, on doubtful ones, and with little memory.

load helpers

# snapshot APPS PARTITIONS: each app is another user's, and holds a container or asks for one.
snapshot() {
	awk -v apps="$1" -v partitions="$2" 'BEGIN {
		printf "{\"resources\":[\"memory\",\"vcores\"],\"settings\":{},\"partitions\":["
		for (p = 0; p < partitions; p++)
			printf "%s{\"name\":\"p%d\",\"total\":[102400,100]}", p ? "," : "", p
		printf "],\"queues\":[{\"name\":\"q\",\"ordering\":\"fifo\",\"preemption_disabled\":false,"
		printf "\"user_limit\":{\"percent\":1},\"partitions\":{"
		for (p = 0; p < partitions; p++)
			printf "%s\"p%d\":{\"guaranteed\":[102400,100],\"used\":[102400,100],\"pending\":[1024,1],%s}",
				p ? "," : "", p, "\"inter_queue_target\":[0,0],\"user_limits\":{\"u0\":[1024,1]}"
		printf "},\"apps\":["
		for (a = 0; a < apps; a++) {
			printf "%s{\"id\":%d,\"user\":\"u%d\",\"priority\":%d,", a ? "," : "", a, a, a % 3
			printf "\"pending\":{\"p%d\":[1024,1]},\"containers\":[", a % partitions
			printf "{\"id\":1,\"size\":[4096,4],\"priority\":0,\"partition\":\"p%d\",", a % partitions
			printf "\"am\":false,\"selected\":false}]}"
		}
		print "]}]}"
	}'
}

# within KIB COMMAND...
within() (
	ulimit -v "$1" && exec "${@:2}"
)

needs_plain_build() {
	[[ ${BALLAST_BUILD:-} != *sanitize ]] || skip "ASan cannot start under ulimit -v"
}

# From the least memory in which ballast starts, up to enough, the answer is whole or there is none.
says_when_memory_runs_out() {
	local kib=2048 failures=0

	"$@" >expected
	until within $kib ballast --version &>/dev/null; do
		kib=$((kib + 256))
	done
	while :; do
		within $kib "$@" >got 2>errors && break
		assert_equal "$? $(<errors)" '1 ballast: out of memory'
		kib=$((kib + 256)) failures=$((failures + 1))
	done
	cmp expected got
	assert_between $failures 2 1000
}

@test "the memory for plan preempt follows the file's size, not apps times partitions" {
	needs_plain_build
	snapshot 1500 300 >large.json
	within $((64 << 10)) ballast plan preempt --json large.json >plan.json
	assert_equal "$(json 'victims|length' <plan.json)" 1500
}

@test "plan preempt says when memory runs out" {
	needs_plain_build
	snapshot 1000 10 >snapshot.json
	says_when_memory_runs_out ballast plan preempt --json snapshot.json
	says_when_memory_runs_out ballast plan preempt snapshot.json
}

@test "plan power and plan cluster say when memory runs out" {
	needs_plain_build
	echo 'Entity=n[1-40000] Type=Node IdleWatts=100 MaxWatts=300 DownWatts=5 PowerSaveWatts=9' >large.conf
	says_when_memory_runs_out ballast plan power --json --layout large.conf
	echo 'Entity=n[1-2000] Type=Node IdleWatts=100 MaxWatts=300 DownWatts=5 PowerSaveWatts=9' >layout.conf
	echo 'Budget=500kW' >scenario.conf
	says_when_memory_runs_out ballast plan cluster --json --layout layout.conf scenario.conf
	says_when_memory_runs_out ballast plan cluster --layout layout.conf scenario.conf
}

# scenario_is_refused MESSAGE LINE...
scenario_is_refused() {
	printf '%s\n' Budget=4500 "${@:2}" >scenario.conf
	run -2 ballast plan cluster --layout "$ROOT/docs/examples/racks.conf" scenario.conf
	assert_contains "$output" "scenario.conf:2: $1"
}

@test "a scenario's statement that is split over two lines, or shares one, is refused" {
	scenario_is_refused 'Center= needs Budget= or Reserved= on the same line' Center=rack1 Budget=2200
	scenario_is_refused 'Priority= needs Demand= on the same line' 'Nodes=n01 Priority=10' 'Nodes=n01 Demand=90'
	scenario_is_refused 'nodes is given twice' 'Nodes=n01 Demand=90 nodes=n02 State=down'
}

@test "plan preempt takes a file or --live, and the options of --live only with it" {
	local snapshot=$ROOT/docs/examples/snapshot.json

	run -2 ballast plan preempt
	assert_contains "$output" "either FILE or --live"
	run -2 ballast plan preempt --live "$snapshot"
	assert_contains "$output" "either FILE or --live"
	run -2 ballast plan preempt --snapshot "$snapshot"
	assert_contains "$output" "--snapshot needs --live"
	run -2 ballast plan preempt --queue lab "$snapshot"
	assert_contains "$output" "--queue needs --live"
}

@test "a queue with settings of its own is planned by them" {
	local snapshot=$ROOT/docs/examples/snapshot.json

	output_matches '2048,1 +4$' ballast plan preempt "$snapshot"
	sed 's/"ordering"/"settings": {"total_preemption_per_round": 0}, &/' "$snapshot" >own.json
	output_matches 'A round of its own may take 0,0' ballast plan preempt own.json
	assert_equal "$(ballast plan preempt --json own.json | json '.victims.1|length')" 0
}
