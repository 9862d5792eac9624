// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/node/gpu_helper.h"

#include <math.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/helper.h"
#include "base/units.h"

static int start(struct gpu_helper *helper, struct error *error)
{
	const struct timeval patience = { (time_t)(helper->patience_ns / NS_PER_SEC),
					  (long)(helper->patience_ns % NS_PER_SEC / NS_PER_US) };
	AUTO_FREE char *vendors = gpu_vendors_format(helper->vendors);
	char *const argv[] = { GPU_HELPER, "watch", vendors, NULL };
	int fd = helper_spawn(argv, &helper->pid, error);

	if (fd < 0)
		return fd;
	helper->channel.fd = fd;
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	return 0;
}

/* It is not waited for, since a driver can keep it in the kernel for good. */
void gpu_helper_stop(struct gpu_helper *helper)
{
	if (helper->channel.fd >= 0)
		kill(helper->pid, SIGKILL);
	client_close(&helper->channel);
}

static int ask(struct gpu_helper *helper, json_t **ret, struct error *error)
{
	AUTO_JSON json_t *request = json_pack("{s:s}", "op", "read");
	int r = helper->channel.fd < 0 ? start(helper, error) : 0;

	if (r < 0)
		return r;
	r = client_send(&helper->channel, request, -1, error) ?:
		client_receive(&helper->channel, ret, error);
	if (r == 0)
		return 0;
	gpu_helper_stop(helper);
	if (r == -ETIMEDOUT)
		return error_set(error, r,
				 GPU_HELPER " gave no answer in %s, so a driver may hang; look for "
					    "its complaint in dmesg",
				 format_duration(helper->patience_ns).text);
	return error_set(error, r, GPU_HELPER " ended without an answer; run it alone to see why");
}

void gpu_helper_read(struct gpu_helper *helper, struct gpu_readings *ret)
{
	AUTO_JSON json_t *reply = NULL;
	const json_t *gpus;

	*ret = (struct gpu_readings){};
	if (ask(helper, &reply, &ret->trouble) < 0)
		return;
	error_format(&ret->trouble, "%s", json_get_text(reply, "trouble") ?: "");
	gpus = json_object_get(reply, "gpus");
	for (size_t i = 0; i < MIN(json_array_size(gpus), GPUS_LIMIT); i++) {
		struct gpu_reading reading;
		struct error error;

		if (gpu_reading_from_json(json_array_get(gpus, i), &reading, &error) == 0) {
			ARRAY_APPEND(ret->list, ret->count, reading);
		} else {
			gpu_reading_clear(&reading);
			error_format(&ret->trouble, "a GPU is left out: %s", error.text);
		}
	}
}

void gpu_readings_clear(struct gpu_readings *readings)
{
	for (size_t i = 0; i < readings->count; i++)
		gpu_reading_clear(&readings->list[i]);
	free(TAKE_PTR(readings->list));
	readings->count = 0;
}

const struct gpu_reading *gpu_readings_find(const struct gpu_readings *readings, const char *uuid)
{
	for (size_t i = 0; uuid && i < readings->count; i++)
		if (readings->list[i].uuid && streq(readings->list[i].uuid, uuid))
			return &readings->list[i];
	return NULL;
}

static void put_watts(json_t *gpu, const char *key, uint64_t mw)
{
	json_put_real(gpu, key, mw == NO_VALUE ? NAN : (double)mw / 1000);
}

static void describe(json_t *gpu, const struct gpu_reading *reading)
{
	json_put_u64(gpu, "index", reading->index);
	json_put_text(gpu, "uuid", reading->uuid);
	json_put_text(gpu, "name", reading->name);
	json_put_text(gpu, "vendor", gpu_vendor_names[reading->vendor]);
	json_put_u64(gpu, "memory_bytes", reading->memory_bytes);
	json_put_u64(gpu, "memory_total_bytes", reading->memory_total_bytes);
	json_put_real(gpu, "utilization", reading->utilization);
	json_put_real(gpu, "watts", reading->watts);
	json_put_text(gpu, "job", NULL);
	json_put_text(gpu, "user", NULL);
	json_put_text(gpu, "pci", reading->pci);
	json_put_text(gpu, "cpus", reading->cpus);
	json_put_text(gpu, "state", reading->lost ? "lost" : reading->mig ? "mig" : NULL);
	json_put_text(gpu, "note", reading->note);
	json_put_bool(gpu, "mig", reading->mig);
	json_put_text(gpu, "energy_joules", NULL);
	put_watts(gpu, "limit_watts", reading->limit_mw);
	put_watts(gpu, "least_limit_watts", reading->least_limit_mw);
	put_watts(gpu, "most_limit_watts", reading->most_limit_mw);
}

json_t *gpus_read_once(unsigned vendors, uint64_t patience_ns, struct error *ret_trouble)
{
	CLEANUP(gpu_helper_stop) struct gpu_helper helper = GPU_HELPER_FOR(vendors, patience_ns);
	CLEANUP(gpu_readings_clear) struct gpu_readings readings = {};
	json_t *gpus = json_array();

	if (vendors)
		gpu_helper_read(&helper, &readings);
	for (size_t i = 0; i < readings.count; i++)
		describe(json_add_object(gpus), &readings.list[i]);
	*ret_trouble = readings.trouble;
	return gpus;
}
