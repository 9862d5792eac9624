// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* On made-up sysfs trees. */

#include "measure/inventory.h"
#include "support/testing.h"

#define CPU_DIRECTORY "sys/devices/system/cpu"

static void assert_json(json_t *value, const char *expected)
{
	AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);

	for (char *quote = text; (quote = strchr(quote, '"'));)
		*quote = '\'';
	assert_string_equal(text, expected);
	json_decref(value);
}

static json_t *topology(void)
{
	json_t *report = json_object();
	struct error error;

	assert_int_equal(inventory_add_topology(report, ".", &error), 0);
	return report;
}

/* Numbered as on x86: every core's first thread, and then every core's second. */
static void put_two_sockets_of_four_cores(void)
{
	for (int cpu = 0; cpu < 16; cpu++) {
		AUTO_FREE char *core =
			xasprintf(CPU_DIRECTORY "/cpu%d/topology/thread_siblings_list", cpu);
		AUTO_FREE char *socket =
			xasprintf(CPU_DIRECTORY "/cpu%d/topology/core_siblings_list", cpu);

		put_file(core, "%d,%d\n", cpu % 8, cpu % 8 + 8);
		put_file(socket, "%s\n", cpu % 8 < 4 ? "0-3,8-11" : "4-7,12-15");
	}
}

static void counts_sockets_cores_and_threads_that_are_online(void **state)
{
	put_two_sockets_of_four_cores();
	put_file(CPU_DIRECTORY "/online", "0-15\n");
	assert_json(topology(), "{'boards':1,'sockets':2,'cores':4,'threads':2,'cpus':16}");
	put_file(CPU_DIRECTORY "/online", "8-15\n");
	assert_json(topology(), "{'boards':1,'sockets':2,'cores':4,'threads':1,'cpus':8}");
}

static void names_the_file_it_cannot_read(void **state)
{
	struct error error;

	assert_int_equal(inventory_add_topology(NULL, ".", &error), -ENOENT);
	assert_contains(error.text, CPU_DIRECTORY "/online");
}

/* The attributes are names and values in turn, ending with NULL. */
static void put_device(const char *dir, const char *const *attributes)
{
	for (; *attributes; attributes += 2) {
		AUTO_FREE char *path = xasprintf("sys/%s/%s", dir, attributes[0]);

		put_file(path, "%s\n", attributes[1]);
	}
}

#define DEVICE(dir, ...) put_device(dir, (const char *const[]){ __VA_ARGS__, NULL })

static void finds_gpus_but_not_the_console(void **state)
{
	DEVICE("bus/pci/devices/03:00.0", "class", "0x030000", "vendor", "0x1a03");
	DEVICE("bus/pci/devices/17:00.0", "class", "0x030200", "vendor", "0x10de", "device",
	       "0x20b0");
	DEVICE("bus/pci/devices/17:00.1", "class", "0x040300", "vendor", "0x10de");
	assert_int_equal(symlink("../../drivers/nvidia", "sys/bus/pci/devices/17:00.0/driver"), 0);
	assert_json(inventory_resources("."),
		    "[{'name':'gpu','vendor':'nvidia','device':'10de:20b0',"
		    "'address':'17:00.0','driver':'nvidia'}]");
}

static void finds_each_physical_port_once(void **state)
{
	DEVICE("class/infiniband/mlx5_0/ports/1", "state", "4: ACTIVE", "rate",
	       "200 Gb/sec (4X HDR)", "link_layer", "InfiniBand");
	DEVICE("class/net/ib0", "device/vendor", "0x15b3", "type", "32");
	DEVICE("class/net/br0", "type", "1", "operstate", "up");
	DEVICE("class/net/eno1", "device/vendor", "0x8086", "type", "1", "operstate", "down",
	       "speed", "-1");
	assert_json(inventory_interconnects("."),
		    "[{'name':'mlx5_0:1','type':'infiniband','up':true,'rate_gbps':200.0},"
		    "{'name':'eno1','type':'ethernet','up':false,'rate_gbps':null}]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(counts_sockets_cores_and_threads_that_are_online),
		scratch_test(names_the_file_it_cannot_read),
		scratch_test(finds_gpus_but_not_the_console),
		scratch_test(finds_each_physical_port_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
