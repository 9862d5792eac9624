# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
scene 'A power cap slows the least important job first'

# runs_at CPU KHZ
runs_at() {
	(($(<"/sys/devices/system/cpu/cpu$1/cpufreq/scaling_cur_freq") == $2))
}

cap_has_settled() {
	runs_at 1 3000000 && ballast power --json | json watts | grep -E '^1(16|26)'
}

type_in 'ballast run --name batch --priority 0 -- taskset -c 0 workload burn forever &'
type_in 'ballast run --name urgent --priority 9 -- taskset -c 1 workload burn forever &'
wait_until job_shows batch state running
wait_until job_shows urgent state running
wait_until runs_at 0 3000000
wait_until runs_at 1 3000000
say 'Both CPUs are at 3 GHz, and the meter says 160 W.'
type_in 'ballast power cap 130 --no-wait >/dev/null'
wait_until cap_has_settled
type_in 'ballast power'
say 'Only the CPU of batch is slower. Each job has its joules.'
type_in 'ballast cancel batch; ballast cancel urgent'
type_in 'ballast power cap off >/dev/null'
