# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
scene 'The frequency follows the load'

# trace_until KHZ: a line for each frequency that the kernel reports for CPU 1.
trace_until() {
	local khz=0 shown=0 start=$SECONDS bar

	until ((khz == $1)); do
		((SECONDS - start < 30)) || { echo "demo: CPU 1 stays at $khz kHz" >&2 && exit 1; }
		read -r khz </sys/devices/system/cpu/cpu1/cpufreq/scaling_cur_freq
		if ((khz != shown)); then
			printf -v bar '%*s' $((khz / 75000)) ''
			printf '  CPU 1  %d MHz  %s\n' $((khz / 1000)) "${bar// /█}"
		fi
		shown=$khz
		pause 0.05
	done
}

say 'Idle, it runs at its lowest step.'
trace_until 1200000
type_in 'ballast run --name busy -- taskset -c 1 workload burn forever &'
trace_until 3000000
wait_until job_shows busy state running
linger 1
printf '\n'
say 'The job ends, and it steps down again.'
type_in 'ballast cancel busy'
trace_until 1200000
