// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/inventory.h"

#include <glob.h>
#include <limits.h>
#include <math.h>
#include <net/if_arp.h>

#include "base/cpumask.h"
#include "base/file.h"

#define PCI_CLASS_DISPLAY 0x03
#define PCI_CLASS_ACCELERATOR 0x12

/* A display controller of any other vendor is a server's console, which no job asks for. */
static const struct {
	unsigned long id;
	const char *name;
} gpu_vendors[] = { { 0x10de, "nvidia" }, { 0x1002, "amd" }, { 0x8086, "intel" } };

/* The online CPUs that share a core or a socket with this one. With no topology, it is alone. */
static struct cpumask read_siblings(const char *dir, unsigned cpu, const char *list,
				    const struct cpumask *online)
{
	AUTO_FREE char *name = xasprintf("cpu%u/topology/%s", cpu, list);
	struct cpumask listed = {}, siblings = {};

	attribute_read_cpus(dir, name, &listed);
	cpumask_set(&siblings, cpu);
	for_each_cpu(sibling, &listed)
		if (cpumask_has(online, sibling))
			cpumask_set(&siblings, sibling);
	return siblings;
}

int inventory_add_topology(json_t *report, const char *root, struct error *error)
{
	AUTO_FREE char *dir = xasprintf("%s/sys/devices/system/cpu", root);
	unsigned sockets = 0, cores = 0, threads = 0;
	struct cpumask online = {};
	int r = attribute_read_cpus(dir, "online", &online);

	if (r < 0)
		return error_errno(error, r, "cannot read %s/online", dir);
	for_each_cpu(cpu, &online) {
		struct cpumask socket = read_siblings(dir, cpu, "core_siblings_list", &online);
		struct cpumask core = read_siblings(dir, cpu, "thread_siblings_list", &online);

		sockets += cpumask_next(&socket, 0) == cpu;
		cores += cpumask_next(&core, 0) == cpu;
		threads = MAX(threads, cpumask_count(&core));
	}
	json_put_u64(report, "boards", 1); /* the kernel knows of no others */
	json_put_u64(report, "sockets", sockets);
	json_put_u64(report, "cores", sockets ? cores / sockets : 0);
	json_put_u64(report, "threads", threads);
	json_put_u64(report, "cpus", cpumask_count(&online));
	return 0;
}

/* Appends what `describe` makes of each match, in the order of their names. */
static void add_each(json_t *array, const char *root, const char *pattern,
		     json_t *(*describe)(const char *dir))
{
	AUTO_FREE char *rooted = xasprintf("%s%s", root, pattern);
	glob_t matches;

	if (glob(rooted, 0, NULL, &matches) != 0)
		return;
	for (size_t i = 0; i < matches.gl_pathc; i++)
		json_array_append_new(array, describe(matches.gl_pathv[i]));
	globfree(&matches);
}

/* Decimal or 0x hexadecimal, ignoring what follows. NAN if there is none. */
static double read_number(const char *dir, const char *name)
{
	AUTO_FREE char *text = NULL;
	char *end;
	double value;

	if (attribute_read(dir, name, &text) < 0)
		return NAN;
	value = strtod(text, &end);
	return end == text || value < 0 ? NAN : value;
}

static unsigned long read_pci_id(const char *dir, const char *name)
{
	return (unsigned long)fmax(read_number(dir, name), 0);
}

static json_t *describe_pci_device(const char *dir)
{
	unsigned long class = read_pci_id(dir, "class") >> 16, vendor = read_pci_id(dir, "vendor");
	AUTO_FREE char *link = xasprintf("%s/driver", dir);
	AUTO_FREE char *id = NULL;
	const char *vendor_name = NULL;
	char driver[PATH_MAX] = "";
	json_t *resource;

	for (size_t i = 0; i < ARRAY_SIZE(gpu_vendors); i++)
		if (gpu_vendors[i].id == vendor)
			vendor_name = gpu_vendors[i].name;
	if (class != PCI_CLASS_ACCELERATOR && !(class == PCI_CLASS_DISPLAY && vendor_name))
		return NULL;
	id = xasprintf("%04lx:%04lx", vendor, read_pci_id(dir, "device"));
	resource = json_object();
	json_put_text(resource, "name", class == PCI_CLASS_DISPLAY ? "gpu" : "accelerator");
	json_put_text(resource, "vendor", vendor_name);
	json_put_text(resource, "device", id);
	json_put_text(resource, "address", basename(dir));
	json_put_text(resource, "driver",
		      readlink(link, driver, sizeof(driver) - 1) > 0 ? basename(driver) : NULL);
	return resource;
}

json_t *inventory_resources(const char *root)
{
	json_t *resources = json_array();

	add_each(resources, root, "/sys/bus/pci/devices/*", describe_pci_device);
	return resources;
}

static bool attribute_has(const char *dir, const char *name, const char *part)
{
	AUTO_FREE char *text = NULL;

	return attribute_read(dir, name, &text) == 0 && strstr(text, part);
}

static json_t *new_interconnect(const char *name, const char *type, bool up, double rate_gbps)
{
	json_t *interconnect = json_object();

	json_put_text(interconnect, "name", name);
	json_put_text(interconnect, "type", type);
	json_put_bool(interconnect, "up", up);
	json_put_real(interconnect, "rate_gbps", up ? rate_gbps : NAN);
	return interconnect;
}

/* The directory is DEVICE/ports/N. */
static json_t *describe_rdma_port(const char *dir)
{
	AUTO_FREE char *device =
		xasprintf("%.*s", (int)(basename(dir) - dir - strlen("/ports/")), dir);
	AUTO_FREE char *name = xasprintf("%s:%s", basename(device), basename(dir));

	return new_interconnect(
		name, attribute_has(dir, "link_layer", "Ethernet") ? "roce" : "infiniband",
		attribute_has(dir, "state", "ACTIVE"), read_number(dir, "rate"));
}

/* Loopback, bridges and the like have no device; IP over InfiniBand is listed as its port. */
static json_t *describe_network_device(const char *dir)
{
	AUTO_FREE char *device = xasprintf("%s/device", dir);

	if (access(device, F_OK) < 0 || read_number(dir, "type") != ARPHRD_ETHER)
		return NULL;
	return new_interconnect(basename(dir), "ethernet", attribute_has(dir, "operstate", "up"),
				read_number(dir, "speed") / 1000);
}

json_t *inventory_interconnects(const char *root)
{
	json_t *interconnects = json_array();

	add_each(interconnects, root, "/sys/class/infiniband/*/ports/*", describe_rdma_port);
	add_each(interconnects, root, "/sys/class/net/*", describe_network_device);
	return interconnects;
}
