# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What a report says held a job back, on made-up records. tests/system/slow_jobs.bats has real causes.

load helpers

# job ID FIELDS: the agent's line for a job that ran for 100 s. A later field wins.
job() {
	printf 'job {"id":%d,"name":"j","user":"alice","uid":2001,"source":"run","state":"completed","submit_time":1772360000,
		"start_time":1772366300,"end_time":1772366400,"elapsed_seconds":100,"cpu_ns":100000000000,
		"anon_peak_bytes":104857600,"steps":[],"events":[],%s}' "$1" "$2" | tr -d '\n\t'
	echo
}

record() {
	ballast-history record history.db 0 1000000000 >reports
}

report() {
	ballast report --database history.db "$@"
}

# causes ID: on one line, with their seconds.
causes() {
	local report count

	report=$(report "$1" --json) && count=$(json '.slowed_by|length' <<<"$report") || return
	((count)) || { echo none && return; }
	json '.slowed_by[].cause' '.slowed_by[].seconds' <<<"$report" | paste -sd ' '
}

@test "a life at a low frequency is named in the text, the page, JSON and CSV" {
	job 1 '"request":{"cpus":1},"power_capped_seconds":98,"held_back":{"power_frequency_seconds":98,
		"capped_khz":1200000,"uncapped_khz":3000000,"io_seconds":20,"memory_seconds":1}' | record
	output_matches '100% of the 1 requested.*Slowed by  the power cap for 1m38s \(98% of its time\): at 1.2GHz instead of 3GHz for 1m38s.  advice +the cap .*--priority.*Slowed by  I/O for 20s' \
		report 1
	assert_equal "$(causes 1)" 'power_cap io 98.0 20.0'
	report 1 --html page.html
	assert_matches "$(<page.html)" '<h2>What held it back</h2>.*the power cap for 1m38s.*Advice: the cap'
	run -0 ballast history --database history.db --csv
	assert_equal "$(awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; next }
		{ print $at["power_capped_seconds"], $at["held_back_capped_khz"], $at["held_back_io_seconds"] }' <<<"$output")" '98 1200000 20'
}

@test "nothing is said of a job that slept, after a long wait in the queue" {
	job 1 '"cpu_ns":1000000,"held_back":{"io_seconds":0.4,"memory_seconds":0,"crowding_seconds":0.1}' | record
	assert_equal "$(causes 1)" none
	run -0 report 1
	[[ ! $output =~ Slowed|Not\ known ]]
	report 1 --html page.html
	output_lacks 'held it back' cat page.html
}

@test "the advice does not cut what the job was kept from using" {
	{
		job 1 '"request":{"cpus":4},"throttled_seconds":300,"held_back":{"cpu_quota_seconds":0,"power_quota_seconds":75}'
		job 2 '"request":{"cpus":4},"held_back":{"cpu_quota_seconds":0,"power_frequency_seconds":100}'
		job 3 '"request":{"mem_bytes":1073741824},"limits":{"memory_max":1073741824},"memory_peak_bytes":1073741824,
			"held_back":{"memory_seconds":60}'
		job 4 '"request":{"cpus":4},"held_back":{"crowding_seconds":75}'
		job 5 '"request":{"cpus":4},"held_back":{"shared_quota_seconds":75}'
		job 6 '"request":{"mem_bytes":1073741824},"limits":{"memory_max":1073741824},"memory_peak_bytes":104857600,
			"held_back":{"memory_seconds":60}'
	} | record
	output_matches 'Next time +--mem 128M --cpus 4' report 1
	output_matches 'Next time +--mem 128M --cpus 1' report 2
	output_matches 'it filled its limit of 1G.*Next time +--mem 2G' report 3
	output_matches 'Next time +--mem 128M --cpus 4' report 4
	output_matches 'Next time +--mem 128M --cpus 4' report 5
	output_matches 'was short of memory.*Next time +--mem 128M' report 6
}

@test "the words fit who runs the job, and whose limit it was" {
	{
		job 1 '"held_back":{"crowding_seconds":50}'
		job 2 '"source":"slurm","held_back":{"crowding_seconds":50}'
		job 3 '"source":"container","held_back":{"crowding_seconds":50}'
		job 4 '"own_cpus":"2-3","held_back":{"crowding_seconds":50}'
		job 5 '"request":{"cpus":4},"steps":[{"request":{"cpus":4}}],"held_back":{"cpu_quota_seconds":50}'
		job 6 '"request":{"cpus":4},"steps":[{"request":{"cpus":1}}],"held_back":{"cpu_quota_seconds":50}'
	} | record
	output_matches 'advice .*--pin' report 1
	output_matches 'advice .*--exclusive' report 2
	output_matches 'advice .*CPU weight' report 3
	output_matches 'advice .*processes outside jobs' report 4
	output_matches 'it wanted more than the 4 CPUs' report 5
	output_matches 'it, or a step that asked for fewer CPUs, wanted more' report 6
}

@test "the time in which a node was down is no suspension" {
	{
		job 1 '"elapsed_seconds":10'
		job 2 '"elapsed_seconds":10,"suspensions":1,"held_back":{"owner_seconds":5}'
	} | record
	assert_equal "$(causes 1) $(causes 2)" 'none suspension 5.0'
}

@test "a record of the first release gets what its totals can tell" {
	{
		job 1 '"request":{"cpus":1},"throttled_seconds":300'
		job 2 '"throttled_seconds":100'
		job 3 '"request":{"cpus":4},"throttled_seconds":300'
		job 4 '"elapsed_seconds":60,"cpu_ns":0,"suspensions":2'
		job 5 '"cpu_ns":0,"throttled_seconds":0,"suspensions":0'
		job 6 '"cpu_ns":0,"cpu_wait_seconds":90,"memory_wait_seconds":50,"io_wait_seconds":55'
		job 7 '"cpu_ns":0,"swap_peak_bytes":1073741824'
		job 8 '"start_time":null,"elapsed_seconds":0,"state":"cancelled"'
	} | record
	assert_equal "$(for id in {1..8}; do causes "$id"; done)" \
		"$(printf '%s\n' 'cpu_quota 75.0' 'power_cap 50.0' none 'suspension 40.0' none 'memory 50.0' none none)"
	output_matches 'Not known +it was throttled for 1m15s, but .* whether by its own' report 3
	output_lacks 'Not known' report 5
	output_matches 'Not known +it may have waited for swap' report 7
}

@test "a login's report names its limit, and gives no advice" {
	job 1 '"source":"user","state":"failed","oom_kills":1,"oom_cause":"job","held_back":{"cpu_quota_seconds":50}' | record
	run -0 report 1
	assert_contains "$output" 'Slowed by  its own CPU limit for 50s'
	[[ ! $output =~ advice|Next\ time|--mem|need\ more ]]
	assert_equal "$(report 1 --json | json .suggested.{mem_bytes,cpus} '.slowed_by[0].advice')" $'null\nnull\nnull'
	report 1 --html page.html
	[[ ! $(<page.html) =~ Advice|Next\ time ]]
}
