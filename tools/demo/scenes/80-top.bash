# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
scene 'All of it, live'
type_in 'ballast run --name solver --mem 200M -- workload fork 1 hold 60M burn forever &'
wait_until job_shows solver state running
if [[ -t 1 ]]; then
	type_in 'ballast top --time 6s'
fi
type_in 'ballast cancel solver'
type_in 'ballast jobs --all'
