# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The limits that take seconds, or hundreds of MiB, to reach. tests/host/limits.bats has the others.
# shellcheck disable=SC2016,SC2034 # single quotes hold commands for later, which run under the caps

load ../host/helpers
load ../host/limits

MEMORY_CAP_MIB=1024 CPU_CAP_SECONDS=30

@test "the largest layouts, scenarios and snapshots" {
	flat_layout 9 >layout
	size_limit 'a layout' 256 'the limit is 256M' 'cat layout' 'ballast plan power --layout input'
	size_limit 'a scenario' 64 'the limit is 64M' 'echo Budget=9kW' 'ballast plan cluster --layout layout input'
	size_limit 'a snapshot' 512 'at most 512 MiB' 'cat "$ROOT/docs/examples/snapshot.json"' 'ballast plan preempt input'
}

@test "the most nodes, names and accounts" {
	count_limit nodes 1000000 90000000 'the limit is 1000000' 'flat_layout $n' 'ballast plan power --layout input'
	flat_layout 1000 >layout
	count_limit 'lines that name 1,000 nodes' 10000 2000000 'more than 10000000 names' \
		'echo Budget=900kW; each "Nodes=n[1-1000] Floor=101\n"' 'ballast plan cluster --layout layout input'
	count_limit 'accounts in a list' 50000 700000 'more than 50000 words' \
		'echo -n "[queue q] Users=root"; n=$((n - 1)) each ,root' 'ballastd --check --config input'
}

@test "an endless answer from a helper" {
	mkdir bin
	cp "$(command -v ballast)" bin
	printf '%s\n' '#!/bin/sh' 'exec /bin/cat /dev/zero' >bin/ballast-history
	chmod +x bin/ballast-history
	MEMORY_CAP_MIB=2048 refuses 'an endless line' 'bin/ballast history --database bin/ballast' 'limit of 512 MiB'
}
