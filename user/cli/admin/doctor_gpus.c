// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The GPUs, and the settings for them that cannot do what they say. */

#include "apply/cgroup.h"
#include "base/file.h"
#include "cli/admin/doctor_checks.h"
#include "cli/node/gpu_helper.h"
#include "cli/node/gpus.h"
#include "command/view.h"
#include "measure/inventory.h"

#define V2_REMEDY "boot with systemd.unified_cgroup_hierarchy=1"

unsigned doctor_gpu_vendors(const struct doctor *doctor)
{
	unsigned vendors = doctor->settings ? doctor->settings->gpus.vendors : VENDORS_AUTO;

	return vendors == VENDORS_AUTO ? gpu_vendors_present() : vendors;
}

/* A GPU that is kept for virtual machines is meant to be unseen. */
static void check_missing_driver(struct doctor *doctor)
{
	AUTO_JSON json_t *devices = inventory_resources("");
	const json_t *device;
	size_t i;

	json_array_foreach(devices, i, device) {
		const char *driver = json_get_text(device, "driver") ?: "none";

		if (streq(field_text(device, "name"), "gpu") &&
		    streq(field_text(device, "vendor"), "nvidia") && !streq(driver, "nvidia") &&
		    !streq(driver, "vfio-pci"))
			doctor_warn(doctor,
				    "load NVIDIA's driver, and reload the agent; or set Vendors= "
				    "under [gpus]",
				    "the NVIDIA GPU at %s cannot be used: its driver is %s",
				    field_text(device, "address"), driver);
	}
}

static void check_gpu(struct doctor *doctor, const json_t *gpu)
{
	const char *state = field_text(gpu, "state");
	AUTO_FREE char *text = explain_gpu(gpu);

	if (streq(state, "lost"))
		doctor_warn(doctor,
			    strstr(text, "dmesg") ? NULL :
						    "look for the driver's complaint in dmesg",
			    "%s", text);
	else if (streq(state, "unknown"))
		doctor_warn(doctor, "run " GPU_HELPER " alone, to see what its driver says", "%s",
			    text);
	else if (streq(state, "stray"))
		doctor_warn(doctor, "ballast gpus names the process",
			    "GPU %s is in use outside any allocation, so no job is given it",
			    field_count(gpu, "index").text);
	else if (text)
		doctor_ok(doctor, "%s", text);
}

/* "4 NVIDIA H100, 1 Intel Arc". */
static char *list_models(const json_t *gpus)
{
	AUTO_JSON json_t *counts = json_object();
	const json_t *gpu, *count;
	const char *name;
	char *text = NULL;
	size_t i;

	json_array_foreach(gpus, i, gpu) {
		name = json_get_text(gpu, "name") ?: "of no known model";
		json_put_int(counts, name, json_get_int(counts, name) + 1);
	}
	json_object_foreach(counts, name, count)
		REPLACE_PTR(text,
			    xasprintf("%s%s%lld %s", text ?: "", text ? ", " : "",
				      json_integer_value(count), name));
	return text;
}

/* The agent is believed over our own look, which isolation or a file's mode may narrow. */
static void check_devices(struct doctor *doctor)
{
	const json_t *gpu;
	AUTO_FREE char *models = NULL;
	struct error trouble = {};
	size_t i;

	doctor->gpus = json_array_size(json_object_get(doctor->status, "gpus")) ?
		json_incref(json_object_get(doctor->status, "gpus")) :
		gpus_read_once(doctor_gpu_vendors(doctor), doctor->gpu_patience_ns, &trouble);
	models = list_models(doctor->gpus);
	if (models)
		doctor_ok(doctor, "%s", models);
	if (*trouble.text)
		doctor_warn(doctor, NULL, "%s", trouble.text);
	else if (!models && doctor_gpu_vendors(doctor))
		doctor_warn(doctor,
			    "run doctor as root; if there is none, set Vendors=none under [gpus]",
			    "no driver shows a GPU");
	json_array_foreach(doctor->gpus, i, gpu)
		check_gpu(doctor, gpu);
	if (!doctor->settings || doctor->settings->gpus.vendors == VENDORS_AUTO)
		check_missing_driver(doctor);
	else if (!doctor->settings->gpus.vendors && gpu_vendors_present())
		doctor_ok(doctor, "they are left alone, as Vendors=none says");
}

static void check_isolation(struct doctor *doctor)
{
	const struct settings *settings = doctor->settings;
	bool systemd = path_exists("/run/systemd/system");
	bool guards_users = !settings->users.gpus && systemd;
	enum cgroup_mode mode;
	struct error error;

	if (!settings->users.gpus && !systemd)
		doctor_warn(
			doctor, "keep users off the GPUs by the modes of their device files",
			"[users] Gpus=no is NOT ENFORCED: without systemd, users have no slices");
	if (guards_users && !settings->gpus.isolate)
		doctor_warn(doctor, "set Isolate=yes under [gpus]",
			    "under [users] Gpus=no alone, a job that asks for one GPU can open "
			    "them all");
	if ((!settings->gpus.isolate && !guards_users) || cgroup_detect_mode(&mode, &error) < 0 ||
	    mode != CGROUP_V1)
		return;
	if (!cgroup_has_controller(CGROUP_ROOT, "devices"))
		doctor_fail(doctor, V2_REMEDY,
			    "cgroup v1 has no devices hierarchy, so the isolation of GPUs is NOT "
			    "ENFORCED");
	else if (systemd)
		doctor_warn(doctor, V2_REMEDY,
			    "on cgroup v1 the isolation of GPUs cannot be combined with a unit's "
			    "DevicePolicy%s",
			    guards_users ?
				    ", and root's logins are refused too while the agent is down" :
				    "");
}

static void check_gpu_settings(struct doctor *doctor)
{
	const struct settings *settings = doctor->settings;

	if (settings->gpus.power && settings->power.other_watts > 0)
		doctor_warn(doctor, "lower OtherWatts to what the node draws without CPUs and GPUs",
			    "[gpus] Power=yes counts the GPUs' watts, so if OtherWatts=%g includes "
			    "them they count twice",
			    settings->power.other_watts);
	check_isolation(doctor);
	for (size_t i = 0; i < settings->queue_count; i++) {
		AUTO_FREE char *queue = xasprintf("queue %s", settings->queues[i].name);

		if (settings->queues[i].gpu_checkpoint)
			doctor_warn(
				doctor, "try it on jobs that can be run again first",
				"GpuCheckpoint=yes, in %s, is experimental: it has not met a real "
				"GPU, and a failure can damage the job",
				doctor->names_no_user ? "a queue" : queue);
	}
}

void check_gpus(struct doctor *doctor)
{
	check_devices(doctor);
	if (doctor->settings)
		check_gpu_settings(doctor);
}
