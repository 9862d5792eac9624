/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Every command, in the order of `ballast --help`. COMMAND(name) is name_command.
 * main.c includes this list twice: to declare them and to table them.
 */

HEADING("Running jobs")
COMMAND(run)
COMMAND(logs)
COMMAND(submit)
COMMAND(wait)
COMMAND(rerun)
COMMAND(update)
COMMAND(suspend)
COMMAND(resume)
COMMAND(cancel)

HEADING("Looking at the node")
COMMAND(status)
COMMAND(jobs)
COMMAND(show)
COMMAND(gpus)
COMMAND(users)
COMMAND(tasks)
COMMAND(top)
COMMAND(events)
COMMAND(metrics)
COMMAND(load)
COMMAND(node)

HEADING("Looking back")
COMMAND(history)
COMMAND(report)
COMMAND(usage)

HEADING("Power")
COMMAND(power)
COMMAND(power_cap)
COMMAND(power_calibrate)
COMMAND(cluster)

HEADING("Planning, with no agent and no privileges")
COMMAND(plan_preempt)
COMMAND(plan_memory)
COMMAND(plan_freq)
COMMAND(plan_power)
COMMAND(plan_cluster)

HEADING("Looking after the agent")
COMMAND(doctor)
COMMAND(reload)
COMMAND(forgive)
COMMAND(restore)
