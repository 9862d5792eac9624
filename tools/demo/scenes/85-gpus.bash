# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
scene 'Two users share two GPUs. They are stand-ins for the tests, not hardware'
# shellcheck source=tests/system/gpus.bash
. /ballast/tests/system/gpus.bash

# as USER COMMAND...
as() {
	setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"
}

# Only the job of the lower priority pays.
gpu_cap_has_settled() {
	local limits

	limits=$(printf '%s\n' "$(gpu_limit 0)" "$(gpu_limit 1)" | sort -n)
	[[ $limits == 1[4-9]?$'\n'300 ]] && ballast power --json | json watts | grep -E '^5[0-6]'
}

agent=$(ballast status --json | json .pid)
kill "$agent"
wait "$agent"
add_gpus 2
echo 'Entity=any Type=Node IdleWatts=100 MaxWatts=104 DownWatts=0 PowerSaveWatts=0' >/run/layout
cat >/etc/ballast/ballast.conf <<-'END'
	PowerMeter=model  PowerLayout=/run/layout  SampleInterval=500ms
	[gpus]
	Isolate=yes  Power=yes
	[queue default]
	GpuCheckpoint=yes  MaxUserPriority=10  Grace=0  MinRunTime=0
END
type_in 'cat /etc/ballast/ballast.conf'
type_in 'ballastd 2>/run/ballastd.log &'
wait_until ballast gpus
type_in 'as alice ballast run --name train --gpus 1 --mem 64M -- gpu-load --memory 200M --watts 280 &'
wait_until job_shows train gpu_memory_bytes '^[1-9]'
type_in 'as bob ballast run --name tune --gpus 1 --priority 5 -- gpu-load --watts 280 &'
wait_until job_shows tune gpu_memory_bytes '^[1-9]'
say 'Both are taken, so the next job waits. One that asks for none can open none.'
type_in 'as alice ballast submit --name sweep --gpus 1 --priority -1 --output /dev/null -- gpu-load'
type_in 'ballast gpus'
type_in 'ballast jobs'
type_in 'as bob ballast run -- cat /dev/nvidia0' 1
say 'One cap covers CPUs and GPUs, and the lower priority pays.'
type_in 'ballast power cap 570 --no-wait >/dev/null'
wait_until gpu_cap_has_settled
type_in 'ballast power'
type_in 'ballast power cap off >/dev/null'
say 'An urgent job takes the GPU of train, whose GPU memory waits in host memory.'
type_in 'as bob ballast run --name deadline --gpus 1 --priority 10 -- gpu-load --work 1s'
wait_until job_shows train gpu_checkpoint null
job_shows train state running
job_shows train gpu_damaged false
type_in 'ballast cancel sweep; ballast cancel tune; ballast cancel train'
