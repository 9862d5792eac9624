# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# awk -f ledger.awk FS=, HISTORY.csv FS=' ' LEDGER, once every job is over. The ledger has, in order:
#   asked NAME TASKS CODE OPTION...   a submit is about to be sent; its command exits with CODE
#   submitted ID NAME                 the submit printed that id
#   ran ID MEMORY QUOTA               the job itself, with the limits that the kernel had for it
#   ended ID STATUS                   ballast wait returned
#   cancelling ID, cancelled ID       before a cancel, and after its success
#   container NAME                    the agent has found it
#   recorded ID FIGURES               ballast history has shown these first columns
#   boot                              the power was cut before this line

function wrong(what) {
	print what
	failures++
}

# Task N of an array has the array's id plus N.
function first_task(id) { return id + (tasks[name_of[id]] > 0) }
function last_task(id) { return id + tasks[name_of[id]] }

function check_task(id, name,    needs) {
	if (!(id in state))
		return wrong("job " id " (" name ") was acknowledged, and has no record")
	if (recorded_name[id] != name)
		return wrong("job " id " is " name ", but is recorded as " recorded_name[id])
	needs = dependency[name]
	if (needs && runs[id] && state[needs] != "completed")
		wrong("job " id " ran, although job " needs " is " state[needs])
	if (runs[id] > 1 && !requeue[name])
		wrong("job " id " ran twice")
	if (id in cancelled && state[id] != "cancelled" && !runs[id])
		wrong("job " id " was cancelled, but is recorded as " state[id])
	if (state[id] == "cancelled") {
		if (!(id in cancelling) && !(needs && state[needs] != "completed"))
			wrong("job " id " was cancelled without cause")
	} else if (id in lost) {
		if (requeue[name] || id in ended || !boots)
			wrong("job " id " (" name ") is recorded as lost to a reboot")
		lost_count++
	} else if (!runs[id] || exit_code[id] != code[name] || (state[id] == "completed") != !code[name]) {
		wrong("job " id " (" name ") ran " runs[id] + 0 " times, and is " state[id] " with " exit_code[id])
	}
}

FNR == NR {
	if (FNR == 1) {
		for (i = 1; i <= NF; i++)
			column[$i] = i
		next
	}
	id = $column["id"]
	if (id in state)
		wrong("job " id " is recorded twice")
	state[id] = $column["state"]
	exit_code[id] = $column["exit_code"]
	recorded_name[id] = $column["name"]
	records[$column["name"]]++
	line[id] = $0
	if (/was lost when the node restarted/)
		lost[id]
	next
}

$1 == "boot" { boots++ }
$1 == "cancelling" { cancelling[$2] }
$1 == "cancelled" { cancelled[$2]; over[$2] }
$1 == "container" { containers[$2] }

$1 == "asked" {
	tasks[$2] = $3
	code[$2] = $4
	requeue[$2] = / --requeue/
	if (match($0, /afterok:[0-9]+/))
		dependency[$2] = substr($0, RSTART + 8, RLENGTH - 8)
}

$1 == "submitted" {
	if ($2 in name_of)
		wrong("id " $2 " was given out twice")
	name_of[$2] = $3
}

$1 == "ran" {
	if ($2 in over)
		wrong("job " $2 " ran after it was known to be over")
	if (runs[$2]++ && last_boot[$2] == boots)
		wrong("job " $2 " ran twice in one boot")
	last_boot[$2] = boots
	if ($3 != 8 * 1048576 || $4 == "max" || $4 > 25000)
		wrong("job " $2 " started under " $3 " and " $4)
}

$1 == "ended" {
	for (id = first_task($2); id <= last_task($2); id++) {
		over[id]
		ended[id]
		if ($3 != (state[id] == "cancelled" ? 125 : exit_code[id]))
			wrong("job " id " was seen to end with " $3 ", but is " state[id] " with " exit_code[id])
	}
}

$1 == "recorded" {
	over[$2]
	if (index(line[$2], $3) != 1)
		wrong("history had " $3 ", and now has \"" substr(line[$2], 1, length($3)) "\"")
	if (!seen[$2]++)
		seen_count++
}

END {
	for (job in name_of) {
		for (id = first_task(job); id <= last_task(job); id++) {
			check_task(id, name_of[job])
			task_count++
		}
	}
	# A submit that got no answer may still have been accepted, but only once.
	for (name in tasks)
		if (records[name] > (tasks[name] ? tasks[name] : 1))
			wrong(name " has " records[name] " records")
	for (id in runs)
		if (runs[id] && !(id in state))
			wrong("job " id " ran, and has no record")
	for (name in containers) {
		container_count++
		if (records[name] > 1 || (!records[name] && !boots))
			wrong(name " has " records[name] + 0 " records")
	}
	# Eight tasks fill the node, and one cut can take no more.
	if (lost_count > 8 * boots)
		wrong(lost_count " jobs were lost to " boots " cuts")
	printf "%d submitted jobs and tasks, %d containers", task_count, container_count
	if (boots)
		printf ", %d records seen before a cut; %d jobs were running at a cut", seen_count, lost_count
	print ""
	exit failures > 0
}
