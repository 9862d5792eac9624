// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a bug report needs to know of the node. */
#include <sys/utsname.h>

#include "apply/cgroup_tree.h"
#include "base/file.h"
#include "base/meminfo.h"
#include "cli/probe/parts.h"
#include "command/view.h"
#include "measure/inventory.h"
#include "version.h"

#define DMI "/sys/class/dmi/id"

/* Its value in the first CPU's part of /proc/cpuinfo, or NULL. The whole can be megabytes. */
static char *cpuinfo_value(const char *key)
{
	AUTO_FCLOSE FILE *file = fopen("/proc/cpuinfo", "re");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	while (file && getline(&line, &size, file) > 1) {
		const char *rest = skip_prefix(line, key);

		line[strcspn(line, "\n")] = '\0';
		rest = rest ? skip_prefix(rest + strspn(rest, " \t"), ": ") : NULL;
		if (rest)
			return xstrdup(rest);
	}
	return NULL;
}

/* arm64 has no name for it, only numbers. */
static char *cpu_model(void)
{
	AUTO_FREE char *implementer = cpuinfo_value("CPU implementer");
	AUTO_FREE char *part = cpuinfo_value("CPU part");

	return implementer && part ? xasprintf("implementer %s, part %s", implementer, part) :
				     cpuinfo_value("model name");
}

static bool is_virtual(void)
{
	AUTO_FREE char *flags = cpuinfo_value("flags"), *vendor = NULL;

	return (flags && strstr(flags, " hypervisor")) ||
		(attribute_read(DMI, "sys_vendor", &vendor) == 0 && streq(vendor, "QEMU"));
}

static void put_attribute(json_t *object, const char *key, const char *dir, const char *name)
{
	AUTO_FREE char *text = NULL;

	if (dir)
		attribute_read(dir, name, &text);
	json_put_text(object, key, text);
}

static json_t *describe_cpus(void)
{
	AUTO_FREE char *model = cpu_model();
	json_t *cpu = json_object();
	struct cpumask nodes = {};
	struct error error;

	json_put_text(cpu, "model", model);
	inventory_add_topology(cpu, "", &error);
	json_object_del(cpu, "boards");
	attribute_read_cpus("/sys/devices/system/node", "online", &nodes);
	json_put_u64(cpu, "numa_nodes", cpumask_count(&nodes) ?: 1);
	return cpu;
}

static struct policies read_policies(void)
{
	struct policies policies = {};
	struct cpumask numbers;
	struct error error;

	cpufreq_list(CPU_SYSFS_ROOT, &numbers);
	policies.list = xcalloc(cpumask_count(&numbers) + 1, sizeof(*policies.list));
	policies.numbers = xcalloc(cpumask_count(&numbers) + 1, sizeof(*policies.numbers));
	for_each_cpu(number, &numbers) {
		struct cpufreq_policy *policy = &policies.list[policies.count];

		if (cpufreq_read(CPU_SYSFS_ROOT, number, policy, &error) == 0 && policy->count)
			policies.numbers[policies.count++] = number;
		else
			cpufreq_free(policy);
	}
	return policies;
}

void policies_free(struct policies *policies)
{
	for (size_t i = 0; i < policies->count; i++)
		cpufreq_free(&policies->list[i]);
	free(policies->list);
	free(policies->numbers);
}

static json_t *describe_agent(const json_t *status)
{
	json_t *agent = status ? json_object() : json_null();

	if (status) {
		json_put_text(agent, "version", json_get_text(status, "version"));
		json_put_text(agent, "mode", json_get_text(status, "mode"));
		json_put_text(agent, "meter", json_string_value(json_at(status, "power.source")));
	}
	return agent;
}

void facts_add(json_t *report, struct probe *probe)
{
	json_t *machine = json_object();
	enum cgroup_mode mode;
	struct utsname names;
	struct error error;

	probe->policies = read_policies();
	probe->is_virtual = is_virtual();
	attribute_read_cpus(CPU_SYSFS_ROOT, "online", &probe->cpus);
	uname(&names);
	json_put_text(report, "version", BALLAST_VERSION);
	json_put_text(report, "kernel", names.release);
	json_put_text(report, "architecture", names.machine);
	json_put_int(report, "page_bytes", sysconf(_SC_PAGESIZE));
	json_put_u64(report, "memory_bytes", meminfo_read().total_bytes);
	put_attribute(machine, "vendor", DMI, "sys_vendor");
	put_attribute(machine, "product", DMI, "product_name");
	put_attribute(machine, "firmware", DMI, "bios_version");
	json_put_bool(machine, "virtual", probe->is_virtual);
	json_object_set_new(report, "machine", machine);
	json_object_set_new(report, "cpu", describe_cpus());
	json_put_text(report, "cgroup",
		      cgroup_detect_mode(&mode, &error) == 0 ? cgroup_mode_name(mode) : NULL);
	json_put_bool(report, "systemd", path_exists(SYSTEMD_MARK));
	put_attribute(report, "driver", probe->policies.list[0].dir, "scaling_driver");
	json_object_set_new(report, "meters", meters_find(probe));
	json_object_set_new(report, "agent", describe_agent(probe->doctor->status));
}

void facts_print(const json_t *report)
{
	const json_t *machine = json_object_get(report, "machine");
	const json_t *cpu = json_object_get(report, "cpu");

	print_field("ballast", "%s", field_text(report, "version"));
	print_field("Kernel", "%s on %s, %s pages, cgroup %s%s", field_text(report, "kernel"),
		    field_text(report, "architecture"), field_size(report, "page_bytes").text,
		    field_text(report, "cgroup"),
		    json_get_bool(report, "systemd") ? ", systemd" : "");
	print_field("Machine", "%s %s%s, firmware %s, %s of memory", field_text(machine, "vendor"),
		    field_text(machine, "product"),
		    json_get_bool(machine, "virtual") ? " (virtual)" : "",
		    field_text(machine, "firmware"), field_size(report, "memory_bytes").text);
	print_field("CPU", "%s", field_text(cpu, "model"));
	print_field("", "CPUs %s, sockets %s, cores a socket %s, threads a core %s, NUMA nodes %s",
		    field_count(cpu, "cpus").text, field_count(cpu, "sockets").text,
		    field_count(cpu, "cores").text, field_count(cpu, "threads").text,
		    field_count(cpu, "numa_nodes").text);
	putchar('\n');
}
