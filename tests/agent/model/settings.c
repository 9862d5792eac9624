// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A random ballast.conf for the parts that the node has. */

#include "agent/model/model.h"

static const char *yes_or_no(bool value)
{
	return value ? "yes" : "no";
}

static bool mostly(struct model *model, enum model_part part)
{
	return model->weights[part] && !one_in(model, 4);
}

static void pick_switches(struct model *model)
{
	struct model_settings *settings = &model->settings;

	settings->is_member = !model->is_ending && one_in(model, 6);
	settings->isolates = mostly(model, PART_GPUS);
	settings->denies_logins = mostly(model, PART_GPUS) && sim.machine.systemd;
	settings->limits_gpus = mostly(model, PART_GPUS);
	settings->throttles_containers = mostly(model, PART_CONTAINERS);
	settings->suspends_containers = mostly(model, PART_CONTAINERS);
	settings->guards = mostly(model, PART_GUARD);
	settings->records = mostly(model, PART_RECORDING);
	model->was_member |= settings->is_member;
	model->gpus.are_isolated &= settings->isolates;
	model->gpus.logins_are_denied &= settings->denies_logins;
}

static void print_queues(struct model *model, FILE *out)
{
	fprintf(out, "[queue default] MaxUserPriority=%d DefaultMem=%dM Grace=%s MinRunTime=0",
		MODEL_MAX_PRIORITY, MODEL_DEFAULT_MIB, ONE_OF(model, "0", "0", "500ms"));
	if (model->weights[PART_GPUS]) {
		const char *way = ONE_OF(model, "", "", "", "Action=auto", "Victims=planner");

		model->queue_may_kill |= streq(way, "Action=auto");
		fprintf(out, " GpuCheckpoint=yes MaxUserGpus=%d %s", MODEL_USER_GPUS, way);
	}
	fputs(one_in(model, 4) ? "\n" : "\n[queue batch] Action=kill Grace=0 MinRunTime=0\n", out);
}

static void print_containers(struct model *model, FILE *out)
{
	static const char *const ways[2][2] = { { "no", "suspend" }, { "power", "power,suspend" } };
	const char *way =
		ways[model->settings.throttles_containers][model->settings.suspends_containers];
	int priority = ONE_OF(model, -1, 0, 3);

	fprintf(out, "[containers] Enforce=%s Priority=%d FreezePods=yes\n", way, priority);
	fprintf(out, "[watch backup] Path=other.slice/*.service Priority=-5 Enforce=%s\n", way);
}

const char *model_pick_settings(struct model *model)
{
	const struct model_settings *settings = &model->settings;
	char *text = NULL;
	size_t size;
	FILE *out = text_stream(&text, &size);

	pick_switches(model);
	fprintf(out, "KillWait=1s Recording=%s RecordingInterval=1s %s\n",
		yes_or_no(settings->records),
		ONE_OF(model, "", "", "Governor=load GovernorInterval=500ms", "PowerFreeze=yes",
		       "RealMemory=1200M", "AllowedRAMSpace=120"));
	print_queues(model, out);
	/* With Mem, a user has no swap, and the guard must raise that limit to page out. */
	fprintf(out, "[users] Gpus=%s %s\n", yes_or_no(!settings->denies_logins),
		one_in(model, settings->guards ? 2 : 6) ?
			"Enforce=yes Mem=2G" :
			ONE_OF(model, "", "", "Enforce=yes Cpus=3 Tasks=500"));
	if (model->weights[PART_GPUS])
		fprintf(out, "[gpus] Isolate=%s Power=%s\n", yes_or_no(settings->isolates),
			yes_or_no(settings->limits_gpus));
	if (model->weights[PART_CONTAINERS])
		print_containers(model, out);
	if (model->weights[PART_GUARD])
		fprintf(out, "[guard] Enforce=%s Reserve=%dM ResumeAfter=1s KillAfter=%s\n",
			yes_or_no(settings->guards), MODEL_RESERVE_MIB,
			model->guard_may_kill ? "2s" : "UNLIMITED");
	if (settings->is_member)
		fprintf(out, "[cluster] SafeShare=%d\n", model->weights[PART_GPUS] ? 700 : 200);
	fclose(out);
	return sim_keep(text);
}
