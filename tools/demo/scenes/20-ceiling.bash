# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
scene 'A job is held at its ceiling'
say 'It asks for 64 MiB and takes 100. The settings let the rest go to swap.'
type_in 'ballast run --name hungry --mem 64M -- workload hold 100M ready full sleep forever &'
wait_until test -s full
type_in 'ballast jobs'
type_in "cat $(ballast show --json hungry | json cgroup)/memory.{max,current}"
