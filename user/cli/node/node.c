// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <math.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "apply/cgroup.h"
#include "base/clock.h"
#include "cli/jobs/record.h"
#include "cli/node/gpu_helper.h"
#include "cli/node/gpus.h"
#include "command/view.h"
#include "measure/inventory.h"

#define TEMPORARY_DIRECTORY "/tmp"

static void add_identity(json_t *report)
{
	struct utsname names;
	AUTO_FREE char *os = NULL;

	uname(&names);
	names.nodename[strcspn(names.nodename, ".")] = '\0';
	os = xasprintf("%s %s %s", names.sysname, names.release, names.version);
	json_put_text(report, "name", names.nodename);
	json_put_real(report, "time", (double)realtime_ns() / NS_PER_SEC);
	json_put_text(report, "arch", getenv("SLURM_ARCH") ?: names.machine);
	json_put_text(report, "os", getenv("SLURM_OS") ?: os);
}

static void add_capacity_and_load(json_t *report)
{
	struct statvfs disk;
	struct sysinfo system;
	json_t *averages = json_array();

	sysinfo(&system);
	for (size_t i = 0; i < ARRAY_SIZE(system.loads); i++) {
		double average = ldexp((double)system.loads[i], -SI_LOAD_SHIFT);

		json_array_append_new(averages, json_real(round(average * 100) / 100));
	}
	json_put_u64(report, "real_memory_bytes", (uint64_t)system.totalram * system.mem_unit);
	json_put_u64(report, "tmp_disk_bytes",
		     statvfs(TEMPORARY_DIRECTORY, &disk) == 0 ? disk.f_blocks * disk.f_frsize :
								NO_VALUE);
	json_put_int(report, "uptime_seconds", system.uptime);
	json_object_set_new(report, "load_average", averages);
}

/* NULL if there is no agent or it will not say: the rest of the report is still worth having. */
static json_t *ask(struct client *client, const char *op, const char *job)
{
	AUTO_JSON json_t *request = request_new(op);
	json_t *result = NULL;
	struct error error;

	if (job)
		json_put_text(request, "job", job);
	client_call(client, request, &result, &error);
	return result;
}

static void copy_field(json_t *to, const char *to_key, const json_t *from, const char *from_key)
{
	json_object_set(to, to_key, json_object_get(from, from_key) ?: json_null());
}

/* The kernel has the last word, not the agent's record. */
static bool is_alive(const json_t *record)
{
	const char *cgroup = json_get_text(record, "cgroup");

	return cgroup && cgroup_is_populated(cgroup);
}

static json_t *describe_live_job(struct client *client, const json_t *job)
{
	AUTO_JSON json_t *detail = ask(client, "show", field_count(job, "id").text);
	AUTO_JSON json_t *slurm_steps = json_array();
	json_t *entry = json_object(), *steps = json_array();
	const json_t *step;
	size_t i;

	json_array_foreach(json_object_get(detail, "steps"), i, step)
		if (is_alive(step))
			json_array_append(steps, json_object_get(step, "step"));
	json_array_foreach(json_object_get(detail, "steps"), i, step)
		if (is_alive(step) && field_is_set(step, "slurm_step_id"))
			json_array_append(slurm_steps, json_object_get(step, "slurm_step_id"));
	copy_field(entry, "id", job, "id");
	if (field_is_set(job, "slurm_job_id")) {
		json_put_text(entry, "job_reference", job_label(job).text);
		json_object_set(entry, "slurm_steps", slurm_steps);
	}
	copy_field(entry, "name", job, "name");
	copy_field(entry, "state", job, "state");
	json_object_set_new(entry, "steps", steps);
	return entry;
}

/* An agent that knows of GPUs is believed, since its settings may leave some alone. */
static void add_gpus(json_t *report, const json_t *status)
{
	json_t *gpus = json_incref(json_object_get(status, "gpus"));
	struct error trouble = {};

	json_object_set_new(
		report, "gpus",
		gpus ?: gpus_read_once(gpu_vendors_present(), GPU_PATIENCE_NS, &trouble));
	json_put_text(report, "gpu_trouble", *trouble.text ? trouble.text : NULL);
}

static void add_agent_facts(json_t *report)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *status = ask(&client, "status", NULL);
	AUTO_JSON json_t *power = ask(&client, "power", NULL);
	AUTO_JSON json_t *jobs = ask(&client, "jobs", NULL);
	json_t *alive = jobs ? json_array() : json_null();
	const json_t *job;
	size_t i;

	json_array_foreach(jobs, i, job)
		if (is_alive(job))
			json_array_append_new(alive, describe_live_job(&client, job));
	copy_field(report, "cpu_utilization", status, "load");
	copy_field(report, "config_hash", status, "config_hash");
	copy_field(report, "agent_start_time", status, "start_time");
	copy_field(report, "energy_joules", power, "energy_joules");
	json_object_set_new(report, "jobs", alive);
	add_gpus(report, status);
}

static void print_resource(const char *label, const json_t *resource)
{
	print_field(label, "%s %s (%s) at %s, driver %s", field_text(resource, "name"),
		    field_text(resource, "vendor"), field_text(resource, "device"),
		    field_text(resource, "address"), field_text(resource, "driver"));
}

static void print_gpu(const char *label, const json_t *gpu)
{
	AUTO_FREE char *explanation = explain_gpu(gpu);
	AUTO_FREE char *energy = xasprintf(", %s", field_energy(gpu, "energy_joules").text);

	print_field(label, "%s: %s at %s, %s", field_count(gpu, "index").text,
		    field_text(gpu, "name"), field_text(gpu, "pci"), field_text(gpu, "uuid"));
	print_field("", "   use %s, memory %s of %s, power %s%s",
		    field_percent(gpu, "utilization").text, field_size(gpu, "memory_bytes").text,
		    field_size(gpu, "memory_total_bytes").text,
		    format_watts(json_get_real(gpu, "watts")).text,
		    field_is_set(gpu, "energy_joules") ? energy : "");
	if (explanation)
		print_field("", "   %s", explanation);
}

static void print_interconnect(const char *label, const json_t *port)
{
	double rate_gbps = json_get_real(port, "rate_gbps");
	AUTO_FREE char *up = isnan(rate_gbps) ? xstrdup("up") : xasprintf("%g Gb/s", rate_gbps);

	print_field(label, "%s, %s, %s", field_text(port, "name"), field_text(port, "type"),
		    json_get_bool(port, "up") ? up : "down");
}

static void print_live_job(const char *label, const json_t *job)
{
	AUTO_FREE char *steps =
		json_dumps(json_object_get(job, "slurm_steps") ?: json_object_get(job, "steps"), 0);

	print_field(label, "%s, %s, %s, steps %s", field_job(job, "id").text,
		    field_text(job, "name"), field_text(job, "state"), steps);
}

static void print_list(const char *label, const json_t *list,
		       void (*print)(const char *label, const json_t *item))
{
	const json_t *item;
	size_t i;

	if (!json_array_size(list))
		print_field(label, "%s", json_is_array(list) ? "none" : "-");
	json_array_foreach(list, i, item)
		print(i ? "" : label, item);
}

static void print_report(const json_t *report)
{
	const json_t *averages = json_object_get(report, "load_average");

	print_field("Node", "%s, at %s, up %s", field_text(report, "name"),
		    field_date(report, "time").text, field_seconds(report, "uptime_seconds").text);
	print_field("System", "%s, %s", field_text(report, "arch"), field_text(report, "os"));
	print_field("CPUs", "%s: boards %s, sockets %s, cores a socket %s, threads a core %s",
		    field_count(report, "cpus").text, field_count(report, "boards").text,
		    field_count(report, "sockets").text, field_count(report, "cores").text,
		    field_count(report, "threads").text);
	print_field("Load", "%s busy; averages %.2f %.2f %.2f",
		    field_percent(report, "cpu_utilization").text,
		    json_real_value(json_array_get(averages, 0)),
		    json_real_value(json_array_get(averages, 1)),
		    json_real_value(json_array_get(averages, 2)));
	print_field("Memory", "%s", field_size(report, "real_memory_bytes").text);
	print_field("Disk", "%s in " TEMPORARY_DIRECTORY,
		    field_size(report, "tmp_disk_bytes").text);
	print_list("Resources", json_object_get(report, "gres"), print_resource);
	if (json_array_size(json_object_get(report, "gpus")))
		print_list("GPUs", json_object_get(report, "gpus"), print_gpu);
	if (field_is_set(report, "gpu_trouble"))
		print_field("Warning", "%s", field_text(report, "gpu_trouble"));
	print_list("Network", json_object_get(report, "interconnects"), print_interconnect);
	if (isnan(json_get_real(report, "agent_start_time")))
		print_field("Agent", "not running, so load, energy and jobs are unknown");
	else
		print_field("Agent", "started %s, settings %s",
			    field_date(report, "agent_start_time").text,
			    field_text(report, "config_hash"));
	if (!isnan(json_get_real(report, "energy_joules")))
		print_field("Energy", "%.0f J", json_get_real(report, "energy_joules"));
	print_list("Jobs", json_object_get(report, "jobs"), print_live_job);
}

static int run_node(const struct arguments *arguments)
{
	AUTO_JSON json_t *report = json_object();
	struct error error;
	int r;

	add_identity(report);
	r = inventory_add_topology(report, "", &error);
	if (r < 0)
		return report_failure(r, &error);
	add_capacity_and_load(report);
	json_object_set_new(report, "gres", inventory_resources(""));
	json_object_set_new(report, "interconnects", inventory_interconnects(""));
	add_agent_facts(report);
	if (option_given(arguments, "json"))
		print_json(report);
	else
		print_report(report);
	return EXIT_SUCCESS;
}

const struct command node_command = {
	.name = "node",
	.summary = "Report the hardware, the load and the jobs that are alive",
	.details =
		"This is what a scheduler needs to know of a node. With no agent, what only it\n"
		"knows is null. SLURM_ARCH and SLURM_OS replace the architecture and the system.",
	.example = "ballast node --json",
	.options = { OPTION_JSON },
	.run = run_node,
};
