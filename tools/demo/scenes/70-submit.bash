# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
scene 'Submit work, leave, and read its output later'
cat >square.sh <<-'END'
	#!/bin/bash
	#BALLAST --name square --cpus 1
	workload await /run/square.go
	echo $((BALLAST_ARRAY_TASK_ID ** 2))
END
type_in 'cat square.sh'
type_in 'ballast submit --array 1-4 square.sh'
array=$(ballast show --json square | json .array_job_id)
type_in "ballast submit --name after --dependency afterok:$array -- echo all four are done"
wait_until job_shows "${array}_2" .state running
type_in 'ballast jobs'
say 'No terminal holds these jobs, and those that wait have no process.'
: >/run/square.go
type_in 'ballast logs --follow after'
type_in "ballast logs $array"
