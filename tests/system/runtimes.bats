# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Real runtimes in a job: the ranks of MPI with no Slurm running, and the threads of OpenBLAS, Java and Go.
# guest: plain kernels=6.1 matrix

load helpers

# shellcheck disable=SC2034 # cleanup.bash reads it
TEST_SECONDS=300

# runs_ranks NAME: with that implementation's mpicc and mpirun.
runs_ranks() {
	start_agent
	cd "$WORK" || return
	printf '#!/bin/sh\nexec mpirun.%s "$@"\n' "$1" | install /dev/stdin mpirun
	"mpicc.$1" -D_GNU_SOURCE -x c -o hello - <<-'END'
		#include <mpi.h>
		#include <sched.h>
		#include <stdio.h>
		#include <stdlib.h>
		int main(int argc, char **argv)
		{
			int rank, size;
			cpu_set_t cpus;

			MPI_Init(&argc, &argv);
			MPI_Comm_rank(MPI_COMM_WORLD, &rank);
			MPI_Comm_size(MPI_COMM_WORLD, &size);
			sched_getaffinity(0, sizeof(cpus), &cpus);
			printf("%s %d/%d on %d CPUs, %s thread\n", argv[1], rank, size, CPU_COUNT(&cpus),
			       getenv("OMP_NUM_THREADS"));
			return MPI_Finalize();
		}
	END
	cat >job.sh <<-'END'
		#!/bin/bash -e
		#SBATCH -n 2 -o out
		mpirun ./hello mpirun
		srun ./hello srun
		./hello alone
	END
	PATH=$WORK:$PATH TMPDIR=$WORK as_user alice ballast submit --wait job.sh || fail "$(<out)"
	assert_equal "$(grep ' CPUs' out | sort)" \
		"$(printf '%s on 2 CPUs, 1 thread\n' 'alone 0/1' {mpirun,srun}\ {0,1}/2)"
}

# Prints how many threads OpenBLAS, Java and Go would start.
make_counter() {
	cc -x c -o openblas - -l:libopenblas.so.0 <<<'int openblas_get_num_threads(void); int main(void) { return openblas_get_num_threads(); }'
	install /dev/stdin count <<-'END'
		#!/bin/sh
		./openblas
		echo $?
		java -XshowSettings:system -version 2>&1 | sed -n 's/.*Effective CPU Count: //p'
		# gofmt stands for any Go program. It waits for its input until its scheduler has reported.
		trace=$(mktemp -p .)
		until grep -q idleprocs "$trace"; do :; done | GODEBUG=schedtrace=10 gofmt 2>"$trace"
		sed -En '1s/.*gomaxprocs=([0-9]+).*/\1/p' "$trace"
	END
}

@test "OpenBLAS, Java and Go see the CPUs of their job" {
	start_agent
	cd "$WORK" || return
	make_counter
	output_is $'2\n2\n2' as_user alice ballast run -- ./count
	output_is $'1\n1\n1' as_user alice ballast run --cpus 1 -- ./count
	as_user alice ballast submit --wait --cpus 1 --output out -- ./count
	file_is out $'1\n1\n1'
}

@test "Open MPI starts one rank for each task, and binds none" {
	runs_ranks openmpi
}

@test "MPICH does too" {
	runs_ranks mpich
}
