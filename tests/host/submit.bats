# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What ballast submit asks of the agent, and the stand-in for srun.
# tests/system/sbatch.bats has a real agent, beside a real Slurm.
# shellcheck disable=SC2016,SC2154 # the scripts expand their own variables; run sets $stderr

load helpers

SRUN=$ROOT/packaging/slurm-stand-ins/srun

setup() {
	set_up
	WORK=$(pwd -P)
	mkdir agent
	cp "$ROOT/tests/host/answers/status.json" agent
	echo '{"id":7,"state":"waiting"}' >agent/submit.json
	touch agent/submit{,_part}.requests
	background replay-agent agent >/dev/null
	wait_for ballast status --json
}

# write_script LINE...
write_script() {
	printf '%s\n' '#!/bin/sh' "$@" >job.sh
}

# asked PATH...: of the last submission, on one line.
asked() {
	local values

	values=$(tail -n 1 agent/submit.requests | json "$@") && echo "${values//$'\n'/ }"
}

payload() {
	local values

	values=$(asked .payload | json "$@") && echo "${values//$'\n'/ }"
}

# refused MESSAGE WORD...
refused() {
	run -2 ballast submit "${@:2}"
	assert_contains "$output" "$1"
	[[ ! -s agent/submit.requests ]]
}

@test "a command is submitted with its surroundings, and with no CPUs unless it asks" {
	mkdir there
	umask 027
	SECRET=$'a\nb' run -0 ballast submit -D there -- echo 'a b' --mem
	assert_equal "$output" 'Submitted batch job 7'
	assert_equal "$(asked .name .directory .output .command)" "echo $WORK/there ballast-%j.out [\"echo\",\"a b\",\"--mem\"]"
	assert_equal "$(payload .umask .script .submit_directory .affinity)" '23 null null null'
	assert_contains "$(payload .environment)" '"SECRET=a\nb"'
	output_lacks '"cpus"' cat agent/submit.requests
	output_is 7 ballast submit --parsable -a 1-9%2 -d afterok:3 -c 0.5 --requeue -b now+1hour true
	assert_equal "$(asked .output .array .dependency .cpus .requeue)" 'ballast-%A_%a.out 1-9%2 afterok:3 0.5 true'
	assert_between "$(asked .begin_time)" "$EPOCHSECONDS + 3570" "$EPOCHSECONDS + 3600"
	assert_equal "$(ballast submit --json --wrap 'a | b' | json .state)" waiting
	assert_equal "$(payload .script .submit_directory)" "#!/bin/sh a | b  $WORK"
}

@test "a narrowed affinity goes with the job" {
	local own

	own=$(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)
	[[ $own == *[,-]* ]] || skip 'there is one CPU'
	taskset -c "${own%%[,-]*}" ballast submit true
	assert_equal "$(payload .affinity)" "${own%%[,-]*}"
}

@test "the command line wins over #BALLAST, and that over #SBATCH, also in another spelling" {
	write_script '#BALLAST -J ours --priority 3' '#SBATCH -J theirs -t 30 -n 2 -c 3 --mem-per-cpu=1G --nice' \
		'#SBATCH -N 1-4 --requeue -e e --open-mode=append'
	ballast submit job.sh one --two
	assert_equal "$(asked .name .priority .time_ns .cpus .mem_bytes .output .error_output .requeue)" \
		"ours 3 1800000000000 6.0 $((6 << 30)) slurm-%j.out e true"
	assert_equal "$(payload .command .append .slurm_tasks .slurm_cpus_per_task)" '["job.sh","one","--two"] true 2 3'
	ballast submit -J typed --nice 5 -c 1 --mem 1G --no-requeue -t 10s job.sh
	assert_equal "$(asked .name .priority .time_ns .cpus .mem_bytes .requeue)" \
		"typed -5 10000000000 2.0 $((1 << 30)) false"
	ballast submit --cpus 5 job.sh
	assert_equal "$(asked .cpus)" 5.0
	write_script '#SBATCH -N 2'
	ballast submit -N 1 - <job.sh
	assert_equal "$(asked .name .cpus)" 'script 1.0'
}

@test "GPUs are asked for in any of Slurm's ways, and only when they are given" {
	local line

	ballast submit true
	output_lacks gpus cat agent/submit.requests
	for line in '--gres=gpu|1 1.0' '--gres=gpu:2|2 1.0' '--gres=gres/gpu:3|3 1.0' '--gres=none|0 1.0' \
		'--gres=gpu:2080ti|1 1.0' '--gres=gpu:a:1,gpu:b:2|3 1.0' '-G4|4 1.0' '--gpus=0|0 1.0' \
		'--gpus-per-node=v100:2|2 1.0' '--gpus-per-task=2 -n 3|6 3.0' '--gpus-per-task=2|2 1.0' \
		'-G 4 --gpus-per-task=1 -c 2|4 8.0' '--gres=gpu:4 -G 4 --gpus-per-task=1 -n 2|4 2.0' \
		'-G 2 --cpus-per-gpu=3|2 6.0'; do
		write_script "#SBATCH ${line%|*}"
		ballast submit job.sh
		assert_equal "$line: $(asked .gpus .cpus)" "$line: ${line#*|}"
	done

	write_script '#SBATCH --gres=gpu:a100:4 --gpus-per-task=2 --mem-per-gpu=3G --gpu-bind=closest'
	run -0 ballast submit job.sh
	assert_equal "$(grep -c 'job.sh:2: --gres: the type in "gpu:a100:4" is ignored' <<<"$output")" 1
	assert_contains "$output" 'job.sh:2: --gpu-bind is ignored'
	assert_equal "$(asked .gpus .mem_bytes) $(payload .slurm_tasks)" "4 $((12 << 30)) 2"
	output_is '' ballast submit --quiet job.sh
	assert_contains "$(payload .environment)" '"BALLAST_GPUS_PER_TASK=2"'
	BALLAST_GPUS_PER_TASK=2 ballast submit --gpus 1 --mem 1G job.sh
	output_lacks GPUS_PER_TASK payload .environment
	assert_equal "$(asked .gpus .mem_bytes)" "1 $((1 << 30))"
}

@test "GPUs are not asked of an agent that would ignore them" {
	echo 'the agent knows no request "gpus"' >agent/gpus.invalid
	refused 'of an earlier release, and would start the job without its GPUs' --gpus 1 true
	run -2 ballast run --gres gpu:1 true
	assert_contains "$output" 'of an earlier release'
	ballast submit --gpus 0 true
}

@test "the whole node, and a partition, are what the agent says they are" {
	write_script '#SBATCH --exclusive --mem=0 -p gpu,default'
	output_is 'Submitted batch job 7' ballast submit job.sh
	assert_equal "$(asked .cpus .mem_bytes .queue)" "2.0 $((60 << 30)) default"
	sed -i 's/"outside": {/&"limits_jobs": true, /' agent/status.json
	run -0 ballast submit -p gpu job.sh
	assert_contains "$output" '-p: no queue is called gpu'
	assert_equal "$(asked .mem_bytes)" $((54 << 30))
}

@test "what is ignored gets a note, and only the id goes to standard output" {
	write_script '#SBATCH --mail-type=END --parsable' '#SBATCH -a 1-2 -o all.out' true '#SBATCH -c 8'
	run -0 --separate-stderr ballast submit job.sh
	assert_equal "$output" 7
	assert_contains "$stderr" 'job.sh:2: --mail-type is ignored: ballast sends no mail'
	assert_contains "$stderr" 'job.sh:5: directives after the first command are ignored'
	assert_contains "$stderr" "job.sh:3: --output: each task will overwrite the others' output"
	run -0 ballast submit --quiet job.sh
	assert_equal "$output" 7
	chmod +x job.sh
	run -0 ballast submit -- ./job.sh
	assert_contains "$output" './job.sh:2: directives are ignored in a command'
}

@test "a bad directive is refused with its place" {
	local line

	for line in '#SBATCH -N 2|--nodes: 2 nodes cannot be honoured' '#SBATCH --hold|--hold cannot be honoured' \
		'#SBATCH --gres=gpu:1,shard:2|--gres: shard cannot be honoured: a job gets whole GPUs' \
		'#SBATCH --gres=nvme:1|--gres: "nvme" cannot be honoured' '#SBATCH --gres=gpu:|--gres: ""' \
		'#SBATCH -G 65|--gpus: 65 is not between 0 and 64' '#SBATCH -G a:40,b:40|--gpus: a job may have 64' \
		'#BALLAST --gpus 0.5|--gpus: "0.5"' '#BALLAST --gpus all|--gpus: "all"' '#SBATCH --gres=gpu:-1|--gres: -1' \
		'#SBATCH -G 2 --gres=gpu|--gres: this asks for 1 GPUs, and another option for 2' \
		'#SBATCH -G 2 -n 3 --gpus-per-task=1|--gpus-per-task: the tasks need 3 GPUs, and the job can have 2' \
		'#SBATCH -n 65 --gpus-per-task=1|--gpus-per-task: the tasks need 65 GPUs, and the job can have 64' \
		'#SBATCH --cpus-per-gpu=2|--cpus-per-gpu: the job asks for no GPU' \
		'#SBATCH --mem-per-gpu=2G|--mem-per-gpu: the job asks for no GPU' \
		'#SBATCH -G 2 --mem-per-gpu=1P|--mem-per-gpu: the total is above' \
		'#SBATCH -G 1 -c 2 --cpus-per-gpu=2|--cpus-per-gpu: give either this or --cpus-per-task' \
		'#SBATCH -n 4 --ntasks-per-node=2|--ntasks-per-node: 4 tasks at 2 to a node cannot' \
		'#SBATCH -w elsewhere|--nodelist: elsewhere cannot be honoured' '#SBATCH --mem=lots|--mem: "lots"' \
		'#SBATCH --mem=1G --mem-per-cpu=1G|--mem-per-cpu: give either this or --mem' \
		'#SBATCH --begin=soon|--begin: "soon"' '#BALLAST --time 30|--time: 30 needs a unit' \
		'#BALLAST --memory 1G|unknown option --memory; did you mean --mem?' '#BALLAST x|"x" is not an option' \
		'#BALLAST --help|unknown option --help' '#BALLAST --wrap x|--wrap: it is for the command line' \
		$'#SBATCH --open-mode=\e[2J|--open-mode: "\\x1b[2J"'; do
		write_script '' "${line%|*}"
		refused "ballast: job.sh:3: ${line#*|}" job.sh
	done
}

@test "what would fail in the night is refused now, unless an earlier job may mend it" {
	write_script '#SBATCH -o logs/%x-%j.out'
	refused "there is no directory $WORK/logs; make it first" job.sh
	refused "cannot write $WORK/agent: Is a directory" -e agent true
	refused "cannot read $WORK/in: No such file" -i in true
	refused "cannot work in $WORK/none: No such file" -D none true
	refused 'cannot run ./job.sh: Permission denied' -- ./job.sh
	refused '"jbo.sh" is neither a script here nor a command' jbo.sh
	refused 'for a shell'\''s command line, use --wrap' -- 'ls | wc'
	refused '"ls" is neither' --export=PATH=/none ls
	refused 'cannot read the script ./none.sh' ./none.sh
	refused '/dev/zero is over 4M' /dev/zero
	refused 'cannot run its interpreter, "/bin/bsh"' - <<<'#!/bin/bsh'
	refused '--job: a step ends with its job' --job 1 true
	refused '--report: this needs --wait' --report r true
	refused 'submit needs a script' </dev/null
	run -0 ballast submit -d afterok:1 -- ./built-later
	assert_contains "$output" 'unless an earlier job changes this, the job cannot run ./built-later'
	ballast submit -a 1-2 -o 'run%a/log' -i 'in%a' true
}

@test "--export chooses the environment" {
	export KEPT=1 DROPPED=2 HOME=/home/me
	ballast submit --export='KEPT,NEW="a,b",UNSET' true
	assert_contains "$(payload .environment)" '["PATH=/usr/local/bin:/usr/bin:/bin","HOME=/home/me",'
	assert_contains "$(payload .environment)" '"KEPT=1","NEW=a,b"]'
	output_lacks DROPPED payload .environment
	ballast submit --export=ALL,KEPT=3 true
	assert_matches "$(payload .environment)" '"DROPPED=2"'
	assert_matches "$(payload .environment)" '"KEPT=3"'
	output_lacks KEPT=1 payload .environment
}

@test "a long script arrives whole" {
	echo '{}' >agent/submit_part.json
	write_script "# $(printf 'é"%.0s' {1..40000})" 'echo end'
	ballast submit job.sh
	[[ -s agent/submit_part.requests ]]
	cat agent/submit{_part,}.requests | json .payload | tr -d '\n' | json .script | iconv -f UTF-8 -t LATIN1 >arrived
	assert_equal "$(<arrived)" "$(<job.sh)"
}

@test "--wait exits as the job did, and reports it" {
	echo '{"id":7,"name":"x","state":"failed","exit_code":3}' | tee agent/show.json >agent/wait.json
	run -3 --separate-stderr ballast submit --wait --json --report report.json true
	assert_equal "$(json .state <<<"$output")" failed
	assert_equal "$(json .exit_code <report.json)" 3
}

@test "after a lost answer nothing is sent again" {
	# The agent waits at this pipe, once it has the request.
	rm agent/submit.json
	mkfifo agent/submit.json
	background ballast submit true 2>said
	wait_for test -s agent/submit.requests
	kill "${STARTED[0]}"
	wait_for grep -q 'may or may not have been queued' said
	wait "${STARTED[1]}" || status=$?
	assert_equal "$status" 1
}

@test "srun starts the job's tasks, and exits with the highest status" {
	export SLURM_JOB_ID=7 SLURM_NTASKS=3
	run -2 "$SRUN" --cpu-bind cores -K1 --exclusive -c2 sh -c 'echo $SLURM_PROCID/$SLURM_NTASKS/$SLURM_CPUS_PER_TASK; exit $SLURM_PROCID'
	assert_equal "$(sort <<<"$output" | xargs)" '0/3/2 1/3/2 2/3/2'
	output_is '0: in' "$SRUN" -ln1 -N 1 cat <<<in
	echo old >7-01.out
	"$SRUN" --ntasks=2 -o %j-%2t.out printenv SLURM_LOCALID
	file_is 7-01.out 1
	run -1 "$SRUN" -N2 true
	assert_contains "$output" '--nodes 2 cannot be honoured'
	run -1 "$SRUN" --jobid=7 true
	assert_contains "$output" '--jobid cannot be honoured'
	run -127 "$SRUN" no-such-program
}

@test "srun takes the options for GPUs, and gives each task its own" {
	local each=(sh -c 'echo $SLURM_PROCID=$CUDA_VISIBLE_DEVICES$ROCR_VISIBLE_DEVICES')

	export CUDA_VISIBLE_DEVICES=a,b,c,d
	output_is 0=a,b,c,d "$SRUN" --gres=gpu:a100:4 -G2 --gpus-per-node v100:1 --gpu-bind=closest --cpus-per-gpu=2 \
		--mem-per-gpu 1G --gres-flags=enforce-binding "${each[@]}"
	assert_equal "$("$SRUN" -n2 --gpus-per-task=2 "${each[@]}" | sort | xargs)" '0=a,b 1=c,d'
	assert_equal "$(CUDA_VISIBLE_DEVICES='' ROCR_VISIBLE_DEVICES=x,y BALLAST_GPUS_PER_TASK=1 "$SRUN" -n2 "${each[@]}" | sort | xargs)" '0=x 1=y'
	printf '%s\n' '#!/bin/sh' 'shift 2; PMI_RANK=1 exec "$@"' >mpirun
	chmod +x mpirun
	PATH=$WORK:$PATH output_is 1=c,d "$SRUN" --mpi=pmix -n2 --gpus-per-task=2 "${each[@]}"
	run -1 "$SRUN" -n3 --gpus-per-task=2 true
	assert_contains "$output" '--gpus-per-task 2 needs 6 GPUs, and the job has 4'
	CUDA_VISIBLE_DEVICES='' run -1 "$SRUN" --gres=gpu true
	assert_contains "$output" 'needs 1 GPUs, and the job has 0'
	run -1 "$SRUN" --gres=shard:1 true
	assert_contains "$output" '--gres shard:1 cannot be honoured'
}

@test "srun passes a signal on, and waits for its tasks" {
	background "$SRUN" -n2 sh -c 'trap "kill \$!; exit 4" USR1; sleep 60 & touch ready$SLURM_PROCID; wait'
	wait_for test -e ready0 -a -e ready1
	kill -USR1 "${STARTED[1]}"
	wait "${STARTED[1]}" || status=$?
	assert_equal "$status" 4
}
