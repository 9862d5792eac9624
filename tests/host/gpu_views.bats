# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What the commands make of GPUs. The agent's answers and the history's jobs are made up.
# tests/system/gpu_views.bats has a real agent.

load helpers
load ../system/terminal

export LC_ALL=C.UTF-8

setup() {
	set_up
	cp "$ROOT"/tests/host/answers/* .
	echo '[]' >tasks.json
	background replay-agent . >/dev/null
	wait_for ballast status --json
}

teardown() {
	terminal kill-server 2>/dev/null || true
	clean_up
}

# gpu INDEX STATE [FIELDS]: a later field wins.
gpu() {
	printf '{"index":%d,"uuid":"GPU-%d","name":"H100","state":"%s","memory_total_bytes":85899345920%s}' \
		"$1" "$1" "$2" "${3:+,$3}"
}

busy_gpu() {
	gpu "$1" allocated '"job":43,"user":"alice","utilization":0.5,"memory_bytes":10737418240,"watts":300'
}

# node_has GPU...
node_has() {
	local IFS=,

	echo "[$*]" >gpus.json
	sed '$d' "$ROOT/tests/host/answers/status.json" >next.json
	echo ",\"gpus\":[$*]}" >>next.json
	mv next.json status.json
}

node_has_busy_gpus() {
	local gpus=() i

	for ((i = 0; i < $1; i++)); do
		gpus+=("$(busy_gpu $i)")
	done
	node_has "${gpus[@]}"
}

# finished ID FIELDS: the agent's line for a job that ran 100 s.
finished() {
	printf 'job {"id":%d,"name":"fit","user":"alice","uid":2001,"state":"completed","source":"run",' "$1"
	printf '"submit_time":1000,"start_time":1000,"end_time":%d,"elapsed_seconds":100,' $((1100 + $1))
	printf '"cpu_ns":100000000000,"steps":[],"events":[],%s}\n' "${2//[$'\n\t']/}"
}

FOUR_GPUS='"request":{"gpus":4},"gpus":["a","b","c","d"],"gpus_used":["b"],"gpu_seconds":400,
	"gpu_utilization":0.2,"gpu_memory_peak_bytes":32212254720,"gpu_energy_joules":52000,"gpu_incomplete":false'

record() {
	ballast-history record history.db 0 1000000000 >reports
}

@test "gpus lists each one, names the strays, and says why a figure is missing" {
	node_has "$(busy_gpu 0)" \
		"$(gpu 1 stray '"name":"\u001b[2J","processes":[{"pid":5,"stray":false},
			{"pid":77,"comm":"a\nb\u001b[2J","user":"bob","job":9,"memory_bytes":2147483648,"stray":true},
			{"pid":78,"stray":true}, {"user":"bob","stray":true}, {"pid":null,"comm":null,"user":null,"stray":true}]')" \
		"$(gpu 2 lost '"note":"it has fallen off the bus"')" "$(gpu 3 unknown '"note":"no answer"')" \
		"$(gpu 4 mig '"note":"its use cannot be measured"')"
	run -0 ballast gpus
	assert_lacks "$output" $'\e'
	assert_matches "${lines[1]}" '^ +0 +H100 +allocated +43 +alice +50% +10G +80G +300 W +- +- +GPU-0$'
	assert_matches "${lines[3]}" '^ +2 +H100 +lost +- +- +- +- +80G +- '
	assert_equal "$(printf '%s\n' "${lines[@]:6}")" "$(
		cat <<-'END'
			GPU 1 is used outside any allocation by pid 77 (a\x0ab\x1b[2J) of bob, in job 9, with 2G
			GPU 1 is used outside any allocation by pid 78
			GPU 1 is used outside any allocation by a process of bob
			GPU 1 is used outside any allocation by a process of another user
			GPU 2 is lost, and is given to no job: it has fallen off the bus
			GPU 3 has no figures now: no answer
			GPU 4 is divided by MIG: its use cannot be measured
		END
	)"
	assert_equal "$(ballast gpus --json | json '.[1].processes[1].comm')" $'a\nb\e[2J'

	run -0 ballast status
	assert_contains "$output" 'GPUs       5: 1 allocated, 1 stray, 1 mig, 1 lost, 1 unknown; 50% busy; 10G of 80G; over 300 W'
	assert_contains "$output" '56G, 0 CPUs and 1 GPU for new jobs'
	run -0 ballast node
	assert_lacks "$output" $'\e'
	assert_matches "$output" 'GPUs +0: H100 at -, GPU-0. +use 50%, memory 10G of 80G, power 300 W'
	assert_contains "$output" 'GPU 2 is lost'
}

@test "where there is no GPU, no view has a word of them" {
	node_has
	echo '[{"id":1,"state":"running","start_time":1,"gpus":[],"gpu_incomplete":false}]' >jobs.json
	json '.[0]' <jobs.json >show.json
	sed -i 's/"gpu_/"other_/g' totals.json
	output_matches '^The agent sees no GPU' ballast gpus
	output_is '[]' ballast gpus --json
	finished 1 '"gpus":[],"gpus_used":null' | record
	for words in status jobs 'show 1' metrics 'history --database history.db' 'report --database history.db 1'; do
		# shellcheck disable=SC2086 # they are words
		run -0 ballast $words
		assert_lacks "${output,,}" gpu
	done
	open_terminal 160 40 'ballast top'
	wait_for screen_shows 'sort \(CPU\)'
	output_lacks GPU terminal capture-pane -p
	press s s
	wait_for screen_shows 'sort \(id\)'
}

@test "jobs and show give a job's GPUs, its checkpoint and its possible damage" {
	run -0 ballast jobs
	assert_matches "${lines[0]}" 'SWAP +GPUS +GPU-USE +GPU-MEM +GPU-PEAK +GPU-ENERGY$'
	assert_matches "${lines[1]}" ' 1 +90% +30G +31G +41.0 kJ$'
	assert_matches "${lines[2]}" ' - +- +- +- +-$'

	json '.[0]' <jobs.json | sed 's/}$/,"gpu_checkpoint":"saved","gpu_damaged":true,"gpu_incomplete":true}/' >show.json
	run -0 ballast show 43
	assert_contains "$output" '--cpus 2 --gpus 1'
	assert_matches "$output" 'GPUs +GPU-aaaa. +use +90% now, 75% on average, over 1m40s of GPU time. +memory +30G, peak 31G. +energy +41.0 kJ; 412.5 W now'
	assert_matches "$output" 'could not be measured all the time.*Checkpoint saved: its GPU memory is in RAM.*Warning .*may have damaged it'
}

@test "top has a line for each GPU, a cell where there are more, and a character where there are many" {
	node_has_busy_gpus 4
	open_terminal 80 24 'ballast top --interval 100ms'
	wait_for screen_shows ' 3 +H100 +allocated +43 +alice +50% +10G +80G +300 W.*GPU-USE.* 90%'
	node_has_busy_gpus 8
	wait_for screen_shows 'GPU 6 +50% +10G +300 W +job 43 +GPU 7 +50% '
	node_has_busy_gpus 64
	wait_for screen_shows 'GPU +(55555555 ){7}55555555.*GPU-USE'
	press s s
	wait_for screen_shows 'sort \(GPU\)'
}

@test "metrics have each GPU and its strays, nothing that is unknown, and no job where those are private" {
	run -0 ballast metrics
	assert_contains "$output" $'\nballast_gpu_power_watts{gpu="0",uuid="GPU-aaaa"} 412.5\n'
	assert_contains "$output" $'\nballast_gpu_stray_processes{gpu="0",uuid="GPU-aaaa"} 0\n'
	assert_contains "$output" $'\nballast_gpu_job_id{gpu="0",uuid="GPU-aaaa"} 43\n'
	assert_contains "$output" 'name="\"x\"\\x0a\\x1b[2J\\"'
	assert_equal "$(grep 'GPU-bbbb' <<<"$output" | cut -d'{' -f1 | xargs)" \
		'ballast_gpu_info ballast_gpu_memory_bytes ballast_gpu_memory_total_bytes'
	assert_matches "$output" 'ballast_job_gpu_utilization_ratio\{job_id="43"[^'$'\n'']* 0.9'
	output_lacks gpu grep 'job_id="44"' <<<"$output"

	sed -i 's/"stray": false/"stray": true/' gpus.json
	sed -i 's/"private_data": false/"private_data": true/' status.json
	run -0 ballast metrics
	assert_contains "$output" $'\nballast_gpu_stray_processes{gpu="0",uuid="GPU-aaaa"} 1\n'
	assert_lacks "$output" job_id
	assert_lacks "$output" alice
}

@test "history gains columns with the first job that had GPUs, and its CSV has them after the first release's" {
	{ finished 1 '"gpus":[]' && finished 2 "$FOUR_GPUS" && finished 3 "$FOUR_GPUS,\"gpu_incomplete\":true"; } | record
	run -0 ballast history --database history.db
	assert_matches "${lines[0]}" ' ENERGY +GPUS +GPU-USE +GPU-PEAK +GPU-ENERGY$'
	assert_matches "${lines[1]}" '^ 1 +fit +alice +completed .* 1m40s( +-){8}$'
	assert_matches "${lines[2]}" ' 4 +20% +30G +52.0 kJ$'
	assert_matches "${lines[3]}" ' 52.0 kJ\+$'
	assert_contains "${lines[4]}" '+ at least'
	run -0 ballast history --database history.db --csv
	assert_matches "${lines[0]}" ',hugetlb_peak_bytes,request_gpus,gpus,gpus_used,gpu_seconds,gpu_utilization,gpu_memory_peak_bytes,gpu_energy_joules,gpu_incomplete,gpu_damaged,'
	assert_matches "${lines[2]}" ',4,4,1,400,0.2,32212254720,52000,false,,{6}(,|$)'
}

@test "a report has the GPUs' figures and plots, and says that too many were asked for" {
	local second

	{
		for second in {1..99}; do
			echo "sample 1 ${second}000 ${second}000000000 -1 0 0 0 0 0 0"
			echo "gpus 1 $((second > 20 ? (second - 20) * 1000 : 0)) $((second * 4000)) $((30 << 30))"
		done
		finished 1 "$FOUR_GPUS"
	} | record
	run -0 ballast report --database history.db 1
	assert_contains "$output" $'GPUs       4, for 6m40s of GPU time: 20% busy on average\nGPU memory peak 30G\nGPU energy 52.0 kJ, or 520 W on average'
	assert_matches "$output" $'GPU use +█ the mean of its GPUs\n +100% ┤.*│ {13}(█){5}.*GPU memory +█ on all'
	assert_contains "$output" '--cpus 1 --gpus 1'
	assert_contains "$output" 'GPUs     it asked for 4 GPUs, more than it used: 1 GPU did any work'
	assert_equal "$(ballast report --database history.db 1 --json |
		json .suggested.gpus .efficiency.gpu '.series[0].gpu_utilization' '.series[50].gpu_utilization' | xargs)" '1 0.2 0.0 0.25'
	ballast report --database history.db 1 --html page.html
	assert_matches "$(<page.html)" '<p>GPUs: it asked for 4 GPUs, more than.*<h2>GPU use</h2>.*until 50s: 25%'
}

@test "advice on GPUs comes only from whole figures, and never for a login" {
	{
		finished 1 "$FOUR_GPUS"',"gpus_used":null,"gpu_utilization":null'
		finished 2 "$FOUR_GPUS"',"gpu_incomplete":true'
		finished 3 "$FOUR_GPUS"',"elapsed_seconds":1.5'
		finished 4 "$FOUR_GPUS"',"request":{},"source":"user"'
		finished 5 "$FOUR_GPUS"',"request":{},"source":"slurm"'
		finished 6 "$FOUR_GPUS"',"gpus_used":[]'
		finished 7 "$FOUR_GPUS"',"gpus_used":["a","b","c","d"],"gpu_damaged":true'
		finished 8 "$FOUR_GPUS"',"request":{}'
	} | record
	advice() { ballast report --database history.db --json "$1" | json .suggested.gpus .suggested.gpus_reason; }
	for id in 1 2 3; do
		output_is $'null\ntoo little of their use was measured to tell' advice $id
		output_lacks --gpus ballast report --database history.db $id
	done
	output_is $'null\nnull' advice 4
	output_matches '^1.it asked for 4 GPUs, more' advice 5
	output_matches '^0.*none did any work' advice 6
	output_is $'4\nit used each GPU that it asked for' advice 7
	output_matches '^1.it asked for 0 GPUs, fewer' advice 8
	output_matches 'their use was not measured' ballast report --database history.db 1
	output_matches 'Warning +saving or restoring' ballast report --database history.db 7
}
