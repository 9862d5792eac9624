# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The same scripts go through a real sbatch and through ballast submit, and must leave the same files.
# guest: plain kernels=6.1
# shellcheck disable=SC2016 # the scripts expand their own variables

load helpers
load slurm

# What Slurm sets and ballast does not. docs/reference/slurm-scripts.md has the same list.
ONLY_SLURMS=':SLURM_(NODE_ALIASES|PRIO_PROCESS|TOPOLOGY_ADDR.*|WORKING_CLUSTER|EXPORT_ENV|GET_USER_ENV|OPEN_MODE)='
# Slurm writes this to a job's output when emulation makes its own clean-up slow.
SLOW_CLEAN_UP=':slurmstepd-NODE: error: Timeout waiting for .* to become empty'

setup_file() {
	start_slurm
	start_agent '[queue bare]'
}

teardown_file() {
	stop_agent
	stop_slurm
}

setup() {
	install -d -o alice "$WORK"/{slurm,ballast}{,/there}
}

teardown() {
	show_agent_log
	show_slurm_errors
	rm -rf "$WORK"/{slurm,ballast}
}

# write_script NAME: from standard input.
write_script() {
	{ printf '%s\n' '#!/bin/bash' '#SBATCH -p bare' && cat; } | tee "$WORK/slurm/$1" >"$WORK/ballast/$1"
}

# queue ARGUMENT...: to $SIDE, as alice. Prints the id.
queue() {
	local command=(sbatch)

	[[ $SIDE == slurm ]] || command=(ballast submit)
	(cd "$WORK/$SIDE" && umask 027 && as_user alice "${command[@]}" --parsable "$@")
}

all_jobs_are_over() {
	no_slurm_job_is_left && output_is '[]' ballast jobs --json
}

# files_of SIDE: each one's name, mode and lines, less what must differ: the place, the node and ids.
files_of() {
	(cd "$WORK/$1" && find . -type f ! -name '*.sh' -printf '%p %m %u\n' -exec grep -H '' {} \;) |
		sed -E "s|$WORK/$1|HERE|g; s/\<(n3|node1)\>/NODE/g; s/(slurm|id)-[0-9]+/\1-ID/g
			s/(JOB_?ID|TASK_PID|CLUSTER_NAME)=.+/\1=SOME/" | grep -vE "$ONLY_SLURMS|$SLOW_CLEAN_UP" | sort -s -t: -k1,1
}

# leave_the_same_files FUNCTION: it queues jobs. $FILES is what they leave.
leave_the_same_files() {
	for SIDE in slurm ballast; do
		"$1"
	done
	wait_for -t 100 all_jobs_are_over
	FILES=$(files_of ballast)
	files_of slurm >"$WORK/slurm/files.sh"
	diff "$WORK/slurm/files.sh" - <<<"$FILES"
}

queue_ordinary_scripts() {
	echo earlier | as_user alice tee "$WORK/$SIDE/kept.log" >"$WORK/$SIDE/in.sh"
	KEPT=old queue threads.sh 'an argument'
	queue tasks.sh
	queue -J typed -c 1 -o kept.log --open-mode=append -i in.sh threads.sh
}

@test "scripts get the same variables, arguments, streams and file names" {
	write_script threads.sh <<-'END'
		#SBATCH --job-name="two words" -c2 # a comment
		#SBATCH --mem 200M -t 5 --mail-type=END
		#SBATCH --export=ALL,KEPT=new

		env | grep -E '^(SLURMD?_|KEPT=)' | sort
		echo "$PWD $# $*" >&2
		cat
		#SBATCH --output=too-late
	END
	write_script tasks.sh <<-'END'
		#SBATCH -N1 --ntasks-per-node=2 --mem-per-cpu=100 --chdir=there
		#SBATCH -o id-%j.%x.%u.%N.%%.out -eid-%4J.%s.%a.%n.%2t.err
		env | grep -E '^SLURMD?_' | sort
		scontrol show hostnames "$SLURM_JOB_NODELIST" >&2
		srun -l bash -c 'echo "$PWD $SLURM_PROCID $SLURM_LOCALID $SLURM_NTASKS"' | sort
		srun -n 1 -o step-%t.out bash -c 'echo alone; exit 3' 2>/dev/null || echo "status $?"
	END
	leave_the_same_files queue_ordinary_scripts
	assert_contains "$FILES" './slurm-ID.out:SLURM_CPUS_PER_TASK=2'
	assert_contains "$FILES" './kept.log:SLURM_JOB_NAME=typed'
	assert_contains "$FILES" './there/id-ID.tasks.sh.alice.NODE.%.out:1: HERE/there 1 1 2'
}

queue_a_pipeline() {
	local first failing

	first=$(queue array.sh)
	failing=$(queue -d "afterok:$first" step.sh failing 1)
	queue -d "afternotok:$failing" step.sh rescue 0
}

@test "an array and its dependents run in the same order" {
	write_script array.sh <<-'END'
		#SBATCH --array=1-3:2%1 --mem=100
		env | grep ^SLURM_ARRAY | sort
		echo "task $SLURM_ARRAY_TASK_ID" >>order
	END
	write_script step.sh <<-'END'
		#SBATCH -o /dev/null --mem=100
		echo "$1" >>order
		exit "$2"
	END
	leave_the_same_files queue_a_pipeline
	file_is "$WORK/ballast/order" $'task 1\ntask 3\nfailing\nrescue'
	assert_contains "$FILES" './slurm-ID_3.out:SLURM_ARRAY_TASK_STEP=2'
}

@test "a job keeps nothing of the job that submitted it, and Slurm's commands act on ballast's jobs" {
	write_script outer.sh <<-'END'
		#SBATCH -n 1 --array=5 -o outer.out
		doomed=$(sbatch --parsable --begin=tomorrow --wrap true)
		scancel "$doomed"
		scontrol show job "$doomed"
		sbatch -o inner.out -- bash -c 'type -P srun; env | grep "^SLURM"'
	END
	SIDE=ballast queue outer.sh
	wait_for all_jobs_are_over
	output_matches cancelled cat "$WORK/ballast/outer.out"
	file_is "$WORK/ballast/inner.out" $'/usr/bin/srun\n'"SLURM_CONF=$SLURM_CONF"
}

@test "a directive that only the agent can judge is refused with its place too" {
	write_script backwards.sh <<<'#SBATCH --array=5-1'
	SIDE=ballast run -2 queue backwards.sh
	assert_contains "$output" 'backwards.sh:3: --array: "5-1"'
}
