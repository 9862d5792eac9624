// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/sample/meters.h"

#include <math.h>

#include "agent/core/work.h"
#include "base/clock.h"

struct request {
	struct node_meters copy;
	uint64_t max_age_ns;
	void (*done)(struct agent *agent);
};

struct node_meters node_meters_open(const struct settings *settings)
{
	struct meter_options options = { SYSFS_ROOT, settings->power.meter,
					 settings->power.layout != NULL };
	struct node_meters meters = {};
	bool any = false;

	meters.list = meter_list(&options, &meters.trouble);
	for (size_t i = 0; i < meters.list.count; i++)
		any |= meter_opened(&meters.list.meters[i]);
	if (any)
		meter_list_add_witnesses(&meters.list, &options);
	else
		meter_list_free(&meters.list);
	meters.readings = xcalloc(meters.list.count, sizeof(*meters.readings));
	for (size_t i = 0; i < meters.list.count; i++)
		meters.readings[i].watts = NAN;
	return meters;
}

void node_meters_add_absent(struct node_meters *meters, const char *name, bool whole_node)
{
	struct meter absent = { METER_ACPI, .whole_node = whole_node, .first_watts = NAN };
	size_t count = meters->list.count;

	snprintf(absent.name, sizeof(absent.name), "%s", name);
	ARRAY_APPEND(meters->list.meters, meters->list.count, absent);
	memmove(meters->list.meters + 1, meters->list.meters, count * sizeof(absent));
	meters->list.meters[0] = absent;
	meters->readings = xreallocarray(meters->readings, count + 1, sizeof(*meters->readings));
	meters->readings[count] = meters->readings[0];
	error_format(&meters->readings[0].trouble,
		     "it is gone; load its driver and reload, or accept the change by naming "
		     "another in PowerMeter=");
}

void node_meters_close(struct node_meters *meters)
{
	meter_list_free(&meters->list);
	free(TAKE_PTR(meters->readings));
}

static bool is_file(const struct node_meters *meters, size_t index)
{
	return meters->list.meters[index].files.count > 0;
}

static void take_reading(struct node_meters *meters, size_t index, uint64_t max_age_ns)
{
	struct meter_reading *reading = &meters->readings[index];

	reading->watts = NAN;
	reading->absurd = meter_read(&meters->list.meters[index], max_age_ns, &reading->watts,
				     &reading->trouble) == -ERANGE;
}

static void read_files(struct node_meters *meters, uint64_t max_age_ns)
{
	for (size_t i = 0; i < meters->list.count; i++)
		if (is_file(meters, i))
			take_reading(meters, i, max_age_ns);
}

void sample_meter_files_now(struct agent *agent, struct node_meters *meters)
{
	read_files(meters, agent->settings->power.meter_timeout_ns);
}

void sample_meter_counters(struct node_meters *meters)
{
	for (size_t i = 0; i < meters->list.count; i++)
		if (meters->list.meters[i].source == METER_RAPL)
			take_reading(meters, i, 0);
}

void sample_meter_wraps(struct node_meters *meters)
{
	for (size_t i = 0; i < meters->list.count; i++)
		rapl_keep_up(&meters->list.meters[i].rapl, monotonic_ns());
}

static int run_request(void *data, struct error *error)
{
	struct request *request = data;

	read_files(&request->copy, request->max_age_ns);
	return 0;
}

static void on_answer(struct agent *agent, void *owner, void *data, int r,
		      const struct error *error)
{
	struct node_meters *meters = owner;
	struct request *request = data;

	for (size_t i = 0; i < meters->list.count; i++) {
		struct meter before = meters->list.meters[i];

		if (!is_file(meters, i))
			continue;
		meters->list.meters[i] = request->copy.list.meters[i];
		request->copy.list.meters[i] = before;
		meters->readings[i] = r < 0 ? (struct meter_reading){ NAN, false, *error } :
					      request->copy.readings[i];
	}
	request->done(agent);
}

static void free_request(void *data)
{
	node_meters_close(&((struct request *)data)->copy);
	free(data);
}

static bool await_answer(struct agent *agent, struct node_meters *meters)
{
	if (monotonic_ns() - meters->asked_ns <= agent->settings->power.meter_timeout_ns)
		return true;
	for (size_t i = 0; i < meters->list.count; i++)
		if (is_file(meters, i))
			meters->readings[i] =
				(struct meter_reading){ NAN, false, { "it does not answer" } };
	return false;
}

bool sample_meter_files(struct agent *agent, struct node_meters *meters,
			void (*done)(struct agent *agent))
{
	static const struct work_steps steps = { LANE_OTHER, run_request, on_answer, free_request };
	size_t count = meters->list.count;
	struct request *request;
	bool any = false;

	for (size_t i = 0; i < count; i++)
		any |= is_file(meters, i);
	if (!any)
		return false;
	if (agent->meter_reading)
		return await_answer(agent, meters);
	request = xcalloc(1, sizeof(*request));
	request->max_age_ns = agent->settings->power.meter_timeout_ns;
	request->done = done;
	request->copy.readings = xcalloc(count, sizeof(*meters->readings));
	for (size_t i = 0; i < count; i++)
		ARRAY_APPEND(request->copy.list.meters, request->copy.list.count,
			     meter_copy(&meters->list.meters[i]));
	meters->asked_ns = monotonic_ns();
	work_start(agent, &agent->meter_reading, &steps, meters, request);
	return true;
}
