// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast-gpu on made-up trees of sysfs and /proc: AMD, Intel, and what NVIDIA's module publishes.
 */

#include "base/file.h"
#include "gpu/control.h"
#include "gpu/drm_scan.h"
#include "gpu/nvidia.h"
#include "gpu/watch.h"
#include "support/testing.h"

#define AMD_A "0000:0a:00.0"
#define AMD_B "0000:c1:00.0"
#define ARC "0000:19:00.0"
#define DEVICES "sys/bus/pci/devices/"
#define KFD "sys/class/kfd/kfd/"

static struct host real_host;
static struct host_files files;
static struct watch watch;
static json_t *reply;
static uint64_t clock_ns;
static unsigned calls, crowd_size; /* the crowd has pids from 1000, and 20 descriptors each */
static const char *failing_path; /* any path that has this text */
static int failure, write_failure;

/* The scratch directory is the root. */
static int enter(const char *path)
{
	calls++;
	return failing_path && strstr(path, failing_path) ? failure : 0;
}

static int read_here(const char *path, size_t limit_bytes, char **ret, size_t *ret_size)
{
	return enter(path) ?: linux_files.read(path + 1, limit_bytes, ret, ret_size);
}

static int write_here(const char *path, const char *text)
{
	return enter(path) ?: write_failure ?: linux_files.write(path + 1, text);
}

static int stat_here(const char *path, struct stat *ret)
{
	return enter(path) ?: linux_files.stat(path + 1, ret);
}

static int read_link_here(const char *path, char *buffer, size_t size)
{
	return enter(path) ?: linux_files.read_link(path + 1, buffer, size);
}

static int list_here(const char *path, void (*found)(const char *, bool, void *), void *list)
{
	bool is_top = streq(path, "/proc");
	int r = enter(path) ?: linux_files.list(path + 1, found, list);
	unsigned extra = is_top					  ? crowd_size :
		r == -ENOENT && crowd_size && strstr(path, "/fd") ? 20 :
								    0;

	for (unsigned i = 0; i < extra; i++) {
		char name[16];

		snprintf(name, sizeof(name), "%u", is_top ? 1000 + i : i);
		found(name, is_top, list);
	}
	return extra ? 0 : r;
}

static uint64_t made_up_clock(clockid_t clock)
{
	return clock_ns;
}

static int set_up(void **state)
{
	int r = scratch_setup(state);

	real_host = host;
	files = linux_files;
	files.read = read_here;
	files.write = write_here;
	files.stat = stat_here;
	files.read_link = read_link_here;
	files.list = list_here;
	host.files = &files;
	host.clock_ns = made_up_clock;
	watch = (struct watch){ .vendors = 1U << VENDOR_AMD | 1U << VENDOR_INTEL };
	crowd_size = 0;
	failing_path = NULL;
	write_failure = 0;
	return r;
}

static int tear_down(void **state)
{
	watch_end(&watch);
	control_end();
	json_decref(TAKE_PTR(reply));
	host = real_host;
	return scratch_teardown(state);
}

#define gpu_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static const char *at(const char *format, ...) PRINTF_LIKE(1);
static const char *at(const char *format, ...)
{
	static char paths[4][256];
	static unsigned turn;
	AUTO_FREE char *path = format_arguments(format);

	turn = (turn + 1) % ARRAY_SIZE(paths);
	snprintf(paths[turn], sizeof(paths[turn]), "%s", path);
	return paths[turn];
}

static void put(const char *path, const char *text)
{
	host.files = &linux_files;
	put_file(path, "%s\n", text);
	host.files = &files;
}

static void put_link(const char *path, const char *target)
{
	unlink(path);
	put(path, "");
	assert_int_equal(unlink(path), 0);
	assert_int_equal(symlink(target, path), 0);
}

static void set(const char *pci, const char *name, const char *text)
{
	put(at(DEVICES "%s/%s", pci, name), text);
}

static void add_card(const char *pci, const char *driver, int number, bool has_sensors)
{
	put(at(DEVICES "%s/drm/renderD%d/dev", pci, 128 + number), at("226:%d", 128 + number));
	put(at(DEVICES "%s/drm/card%d/dev", pci, number), at("226:%d", number));
	put_link(at(DEVICES "%s/driver", pci), at("../../drivers/%s", driver));
	put_link(at("sys/class/drm/renderD%d/device", 128 + number),
		 at("../../../bus/pci/devices/%s", pci));
	set(pci, "device", "0x56a0");
	set(pci, "power/runtime_status", "active");
	if (has_sensors)
		set(pci, "hwmon/hwmon3/name", driver);
}

static void add_amd(const char *pci, int number)
{
	add_card(pci, "amdgpu", number, true);
	set(pci, "gpu_busy_percent", "42");
	set(pci, "mem_info_vram_total", "68702699520");
	set(pci, "mem_info_vram_used", "1073741824");
	set(pci, "hwmon/hwmon3/power1_average", "187000000");
	set(pci, "hwmon/hwmon3/power1_cap", "300000000");
	set(pci, "hwmon/hwmon3/power1_cap_min", "0");
	set(pci, "hwmon/hwmon3/power1_cap_max", "320000000");
}

static void add_to_rocm(int node, int gpu_id, int render_minor)
{
	put(at(KFD "topology/nodes/%d/gpu_id", node), at("%d", gpu_id));
	put(at(KFD "topology/nodes/%d/properties", node),
	    at("simd_count 4\ndrm_render_minor %d", render_minor));
}

static void hold(int pid, int fd, const char *node, const char *fdinfo)
{
	put(at("proc/%d/fdinfo/%d", pid, fd), fdinfo);
	put_link(at("proc/%d/fd/%d", pid, fd), at("/dev/dri/%s", node));
}

static void hold_i915(int pid, int fd, int client, uint64_t compute_ms)
{
	hold(pid, fd, "renderD128",
	     at("pos:\t0\ndrm-driver:\ti915\ndrm-client-id:\t%d\ndrm-pdev:\t" ARC "\n"
		"drm-total-system0:\t900 MiB\ndrm-total-local0:\t200 MiB\n"
		"drm-resident-local0:\t102400 KiB\ndrm-engine-compute:\t%" PRIu64 " ns",
		client, compute_ms * NS_PER_MS));
}

static void read_a_second_later(void)
{
	clock_ns += NS_PER_SEC;
	calls = 0;
	json_decref(reply);
	reply = watch_read(&watch, false);
}

static size_t gpu_count(void)
{
	return json_array_size(json_object_get(reply, "gpus"));
}

static const json_t *gpu(size_t index)
{
	assert_in_range(index + 1, 1, gpu_count());
	return json_array_get(json_object_get(reply, "gpus"), index);
}

static size_t process_count(size_t index)
{
	assert_true(json_is_array(json_object_get(gpu(index), "processes")));
	return json_array_size(json_object_get(gpu(index), "processes"));
}

static const json_t *process(size_t index, size_t place)
{
	assert_in_range(place + 1, 1, process_count(index));
	return json_array_get(json_object_get(gpu(index), "processes"), place);
}

/* Each field of the object that `expected` writes, with ' for ". */
#define assert_has(object, expected) check_fields(object, expected, __LINE__)
static void check_fields(const json_t *object, const char *expected, int line)
{
	AUTO_FREE char *text = xasprintf("{%s}", expected);
	AUTO_JSON json_t *fields = NULL;
	const char *key;
	json_t *value;

	for (char *quote; (quote = strchr(text, '\''));)
		*quote = '"';
	fields = json_loads(text, 0, NULL);
	assert_non_null(fields);
	json_object_foreach(fields, key, value)
		if (!json_equal(json_object_get(object, key), value))
			fail_msg("line %d: %s is wrong in %s", line, key, json_line(object));
}

static const json_t *set_limit(const char *uuid, int mw)
{
	AUTO_JSON json_t *request =
		json_pack("{s:s, s:{s:i}}", "op", "set_limits", "limits_mw", uuid, mw);

	json_decref(reply);
	reply = control_answer(request);
	return reply;
}

static void an_amd_gpu_is_described_and_measured(void **state)
{
	struct gpu_reading parsed;
	struct error error;

	add_amd(AMD_A, 1);
	set(AMD_A, "product_name", "Instinct MI210");
	set(AMD_A, "unique_id", "0a1b2c3d4e5f6071");
	set(AMD_A, "local_cpulist", "0-7,16-23");
	read_a_second_later();
	assert_has(reply, "'trouble':null, 'exiting':false");
	assert_has(
		gpu(0),
		"'uuid':'AMD-" AMD_A "', 'name':'Instinct MI210', 'vendor':'amd', 'index':0,"
		"'selector':'GPU-0a1b2c3d4e5f6071', 'cpus':'0-7,16-23', 'lost':false, 'note':null,"
		"'devices':[[226,129],[226,1]], 'utilization':0.42, 'watts':187.0,"
		"'memory_bytes':1073741824, 'memory_total_bytes':68702699520, 'energy_mj':null,"
		"'limit_mw':300000, 'least_limit_mw':160000, 'most_limit_mw':320000,"
		"'processes':[]");
	assert_int_equal(gpu_reading_from_json(gpu(0), &parsed, &error), 0);
	gpu_reading_clear(&parsed);

	unlink(DEVICES AMD_A "/hwmon/hwmon3/power1_average");
	set(AMD_A, "hwmon/hwmon3/power1_input", "90500000");
	set(AMD_A, "gpu_busy_percent", "65535");
	set(AMD_A, "current_compute_partition", "CPX");
	read_a_second_later();
	assert_has(gpu(0), "'watts':90.5, 'utilization':null, 'mig':true");
}

static void gpus_are_in_pci_order_without_the_integrated(void **state)
{
	add_card("0000:00:02.0", "i915", 0, false);
	add_amd("0000:05:00.0", 1);
	set("0000:05:00.0", "hwmon/hwmon3/in1_label", "vddnb");
	add_amd(AMD_B, 2);
	add_card(ARC, "xe", 3, true);
	add_amd(AMD_A, 4);
	add_card("0000:02:00.0", "nouveau", 5, true);
	add_to_rocm(0, 0, 0);
	add_to_rocm(1, 111, 129);
	add_to_rocm(2, 222, 130);
	add_to_rocm(10, 333, 132);
	read_a_second_later();
	assert_int_equal(gpu_count(), 3);
	assert_has(gpu(0), "'pci':'" AMD_A "', 'index':0, 'selector':'2'");
	assert_has(gpu(1),
		   "'uuid':'INTEL-" ARC "', 'index':1, 'selector':'0', 'name':'Intel GPU 0x56a0'");
	assert_has(gpu(2), "'pci':'" AMD_B "', 'index':2, 'selector':'1'");

	watch_end(&watch);
	watch = (struct watch){ .vendors = 1U << VENDOR_INTEL };
	read_a_second_later();
	assert_int_equal(gpu_count(), 1);
}

static void a_gpu_that_resets_or_leaves_is_lost_until_it_is_back(void **state)
{
	add_amd(AMD_A, 0);
	add_amd(AMD_B, 1);
	failing_path = AMD_A "/gpu_busy_percent";
	failure = -EPERM;
	read_a_second_later();
	assert_has(gpu(0), "'lost':true, 'watts':null, 'memory_bytes':null, 'processes':null");
	assert_has(gpu(1), "'lost':false");

	failing_path = NULL;
	assert_int_equal(rename("sys/class/drm/renderD129", "away"), 0);
	read_a_second_later();
	assert_has(gpu(0), "'lost':false, 'note':null");
	assert_has(gpu(1), "'lost':true, 'uuid':'AMD-" AMD_B "'");

	assert_int_equal(rename("away", "sys/class/drm/renderD129"), 0);
	read_a_second_later();
	assert_has(gpu(1), "'lost':false, 'watts':187.0");
	assert_int_equal(rename(DEVICES AMD_B "/hwmon/hwmon3", DEVICES AMD_B "/hwmon/hwmon9"), 0);
	read_a_second_later();
	assert_has(gpu(1), "'watts':187.0");
}

static void a_sleeping_gpu_is_idle_and_is_not_woken(void **state)
{
	add_amd(AMD_A, 0);
	read_a_second_later();
	set(AMD_A, "power/runtime_status", "suspended");
	set(AMD_A, "hwmon/hwmon3/power1_cap", "1000000");
	read_a_second_later();
	assert_has(gpu(0), "'utilization':0.0, 'watts':0.0, 'limit_mw':300000, 'lost':false");
}

static void a_gpu_that_refuses_is_lost_unless_it_is_falling_asleep_or_waking(void **state)
{
	add_amd(AMD_A, 0);
	failing_path = "gpu_busy_percent";
	failure = -EBUSY;
	read_a_second_later();
	assert_has(gpu(0), "'lost':true");

	failure = -EPERM;
	for (int i = 0; i < 2; i++) {
		set(AMD_A, "power/runtime_status", i ? "resuming" : "suspending");
		read_a_second_later();
		assert_has(gpu(0), "'lost':false, 'watts':0.0");
	}
}

static int fall_asleep_at_a_sensor(const char *path, size_t limit_bytes, char **ret,
				   size_t *ret_size)
{
	if (!strstr(path, "gpu_busy_percent"))
		return read_here(path, limit_bytes, ret, ret_size);
	set(AMD_A, "power/runtime_status", "suspending");
	return -EPERM;
}

static void a_gpu_that_falls_asleep_during_a_reading_is_not_lost(void **state)
{
	add_amd(AMD_A, 0);
	files.read = fall_asleep_at_a_sensor;
	read_a_second_later();
	assert_has(gpu(0), "'lost':false, 'utilization':null");
}

static void the_range_of_a_gpu_found_asleep_is_read_when_it_wakes(void **state)
{
	add_amd(AMD_A, 0);
	set(AMD_A, "power/runtime_status", "suspended");
	failing_path = "power1_cap_m";
	failure = -EPERM;
	read_a_second_later();
	assert_has(gpu(0), "'most_limit_mw':null");

	set(AMD_A, "power/runtime_status", "active");
	set(AMD_A, "hwmon/hwmon3/power1_cap_min", "200000000");
	failing_path = "power1_cap_min";
	read_a_second_later();
	assert_has(gpu(0), "'least_limit_mw':null");
	failing_path = NULL;
	read_a_second_later();
	assert_has(gpu(0), "'least_limit_mw':200000, 'most_limit_mw':320000");
}

static void an_integrated_gpu_is_no_sign_of_its_vendor(void **state)
{
	add_card("0000:00:02.0", "i915", 0, false);
	add_amd(AMD_A, 1);
	set(AMD_A, "hwmon/hwmon3/in1_label", "vddnb");
	assert_int_equal(gpu_vendors_present(), 0);
	add_card(ARC, "xe", 2, true);
	assert_int_equal(gpu_vendors_present(), 1U << VENDOR_INTEL);
	add_amd(AMD_B, 3);
	assert_int_equal(gpu_vendors_present(), 1U << VENDOR_INTEL | 1U << VENDOR_AMD);
}

static void a_limit_that_is_refused_but_already_set_is_no_failure(void **state)
{
	add_amd(AMD_A, 0);
	for (int i = 0; i < 2; i++) {
		write_failure = i ? -EINVAL : -EIO;
		assert_has(set_limit("AMD-" AMD_A, 200000), "'code':'failed'");
		assert_has(set_limit("AMD-" AMD_A, 300000), "'error':null, 'failed':{}");
	}
}

static unsigned count_none(unsigned *count)
{
	*count = 0;
	return NVML_OK;
}

/* -ENODEV is what makes not_found. */
static void an_nvidia_gpu_that_only_the_library_leaves_out_is_not_absent(void **state)
{
	struct error error;

	nvml.nvmlDeviceGetCount_v2 = count_none;
	assert_int_equal(nvidia_backend.set_limit("GPU-1234", 200000, &error), -ENODEV);
	put("proc/driver/nvidia/gpus/0000:0f:00.0/information", "GPU UUID: \t GPU-1234");
	assert_int_equal(nvidia_backend.set_limit("GPU-1234", 200000, &error), -EIO);
	assert_contains(error.text, "cgroup");
	assert_int_equal(nvidia_backend.set_limit("GPU-5678", 200000, &error), -ENODEV);
	put("proc/driver/nvidia/gpus/0000:4e:00.0/information", "GPU UUID: \t GPU-?-?");
	assert_int_equal(nvidia_backend.set_limit("GPU-5678", 200000, &error), -EIO);
	nvml.nvmlDeviceGetCount_v2 = NULL;
}

static void a_shared_client_counts_once_and_a_fallen_counter_not_twice(void **state)
{
	static const struct {
		uint64_t busy_ms;
		double utilization;
	} steps[] = { { 5600, 0.6 }, { 5300, 0 }, { 5700, 0.1 }, { 9000, 1 } };

	add_card(ARC, "i915", 0, true);
	hold_i915(50, 3, 7, 5000);
	hold_i915(50, 4, 7, 5000);
	hold_i915(51, 3, 7, 5000);
	hold_i915(50, 5, 8, 0);
	read_a_second_later();
	assert_int_equal(process_count(0), 1);
	assert_has(process(0, 0), "'pid':50, 'memory_bytes':209715200, 'utilization':null");
	assert_has(gpu(0), "'memory_bytes':209715200, 'utilization':null");
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		hold_i915(50, 3, 7, steps[i].busy_ms);
		hold_i915(50, 4, 7, steps[i].busy_ms);
		hold_i915(51, 3, 7, steps[i].busy_ms);
		read_a_second_later();
		assert_near(json_get_real(process(0, 0), "utilization"), steps[i].utilization,
			    1e-6);
	}
	assert_has(gpu(0), "'utilization':1.0");

	for (int fd = 3; fd <= 5; fd++)
		put_link(at("proc/50/fd/%d", fd), "/etc/passwd");
	read_a_second_later();
	assert_has(process(0, 0), "'pid':51, 'memory_bytes':104857600");
}

static void xe_is_measured_in_cycles_and_by_its_energy(void **state)
{
	add_card(ARC, "xe", 0, true);
	set(ARC, "tile0/physical_vram_size_bytes", "0x400000000");
	set(ARC, "hwmon/hwmon3/power2_max", "190000000");
	set(ARC, "hwmon/hwmon3/power2_rated_max", "200000000");
	for (int i = 1; i <= 2; i++) {
		set(ARC, "hwmon/hwmon3/energy2_input", at("%d", i * 120000000));
		hold(60, 9, "renderD200",
		     at("drm-client-id:\t3\ndrm-pdev:\t" ARC "\ndrm-total-gtt:\t192 KiB\n"
			"drm-total-vram0:\t16 MiB\ndrm-cycles-ccs:\t%d\ndrm-total-cycles-ccs:\t%d\n"
			"drm-engine-capacity-ccs:\t4",
			i * 3000, i * 1000));
		read_a_second_later();
	}
	assert_has(process(0, 0),
		   "'memory_bytes':16777216, 'utilization':0.75, 'graphics_only':false");
	assert_has(gpu(0),
		   "'watts':120.0, 'energy_mj':240000, 'memory_total_bytes':17179869184,"
		   "'limit_mw':190000, 'least_limit_mw':100000, 'most_limit_mw':200000");

	set(ARC, "hwmon/hwmon3/energy2_input", "5");
	set(ARC, "hwmon/hwmon3/power2_max", "0");
	read_a_second_later();
	assert_has(gpu(0), "'watts':null, 'limit_mw':null");
}

static void an_intel_gpu_is_idle_only_if_it_slept(void **state)
{
	add_card(ARC, "i915", 0, true);
	set(ARC, "drm/card0/power/rc6_residency_ms", "1000");
	read_a_second_later();
	set(ARC, "drm/card0/power/rc6_residency_ms", "1010");
	read_a_second_later();
	assert_has(gpu(0), "'utilization':null, 'processes':[]");
	set(ARC, "drm/card0/power/rc6_residency_ms", "2000");
	read_a_second_later();
	assert_has(gpu(0), "'utilization':0.0");
}

static void rocm_and_graphics_are_told_apart(void **state)
{
	add_amd(AMD_A, 0);
	add_amd(AMD_B, 1);
	add_to_rocm(1, 111, 128);
	add_to_rocm(2, 222, 129);
	hold(70, 5, "card0",
	     "drm-pdev:\t" AMD_A "\ndrm-client-id:\t1\ndrm-memory-vram:\t65536 KiB\n"
	     "drm-engine-gfx:\t5 ns");
	hold(71, 5, "renderD128",
	     "drm-pdev:\t" AMD_A "\ndrm-client-id:\t2\ndrm-memory-vram:\t8192 KiB");
	hold(71, 6, "renderD129",
	     "drm-pdev:\t" AMD_B "\ndrm-client-id:\t2\ndrm-memory-vram:\t12 KiB");
	put(KFD "proc/71/vram_111", "1000000000");
	put(KFD "proc/71/vram_222", "0");
	read_a_second_later();
	read_a_second_later();
	assert_has(process(0, 0), "'pid':70, 'graphics_only':true, 'utilization':0.0");
	assert_has(
		process(0, 1),
		"'pid':71, 'graphics_only':false, 'memory_bytes':1000000000, 'utilization':null");
	assert_int_equal(process_count(1), 0);
}

static void what_cannot_be_seen_of_processes_is_said(void **state)
{
	add_amd(AMD_A, 0);
	hold(80, 3, "renderD128", "pos:\t0\nflags:\t02100002");
	hold(81, 3, "renderD128", "pos:\t0");
	failing_path = "/proc/81/fd";
	failure = -EACCES;
	read_a_second_later();
	assert_has(gpu(0),
		   "'processes':[{'pid':80, 'memory_bytes':null, 'utilization':null,"
		   "'graphics_only':false}]");
	assert_contains(json_get_text(gpu(0), "note"), "this kernel does not say");
	assert_contains(json_get_text(gpu(0), "note"), "only root");
}

static void a_list_of_processes_that_is_cut_says_so(void **state)
{
	add_amd(AMD_A, 0);
	add_to_rocm(1, 111, 128);
	for (int pid = 1; pid <= GPU_PROCESSES_LIMIT + 2; pid++)
		put(at(KFD "proc/%d/vram_111", pid), "1000000000");
	read_a_second_later();
	assert_int_equal(process_count(0), GPU_PROCESSES_LIMIT);
	assert_has(gpu(0), "'note':'only its first 256 processes are listed'");
}

/* Returns how many it took. None may cost more than a few thousand calls. */
static unsigned read_until_there_are(size_t count)
{
	unsigned readings = 0;

	while (process_count(0) < count && ++readings < 1000) {
		read_a_second_later();
		assert_in_range(calls, 1, 2 * SCAN_DESCRIPTORS_PER_READING + 100);
	}
	return readings;
}

static void among_ten_thousand_processes_a_reading_is_cheap_and_misses_none(void **state)
{
	add_card(ARC, "i915", 0, true);
	crowd_size = 10000;
	hold_i915(900, 3, 1, 0);
	put_link("proc/19999/fd/0", "/dev/null");
	read_a_second_later();
	assert_int_equal(process_count(0), 1);

	hold_i915(20000, 3, 2, 0);
	assert_in_range(read_until_there_are(2), 1, 10);

	put_link("proc/20001/fd/0", "/dev/null");
	for (int i = 0; i < 15; i++)
		read_a_second_later();
	hold_i915(20001, 3, 3, 0);
	assert_in_range(read_until_there_are(3), 1, 16);

	hold_i915(19999, 3, 4, 0);
	assert_in_range(read_until_there_are(4), 200, 280);
}

static void limits_are_written_in_microwatts(void **state)
{
	add_amd(AMD_A, 0);
	add_card(ARC, "i915", 1, true);
	add_card("0000:20:00.0", "xe", 2, true);
	set(ARC, "hwmon/hwmon3/power1_max", "190000000");
	assert_has(set_limit("AMD-" AMD_A, 200000), "'error':null");
	assert_has(set_limit("INTEL-" ARC, 95500), "'error':null");
	assert_attribute("/" DEVICES AMD_A "/hwmon/hwmon3", "power1_cap", "200000000");
	assert_attribute("/" DEVICES ARC "/hwmon/hwmon3", "power1_max", "95500000");

	assert_has(set_limit("AMD-" AMD_B, 200000), "'code':'not_found'");
	assert_has(set_limit("INTEL-0000:20:00.0", 200000), "'code':'failed'");
	failing_path = "power1_cap";
	failure = -EINVAL;
	assert_contains(json_get_text(set_limit("AMD-" AMD_A, 900000), "error"),
			"900 W is outside its range of 160 W to 320 W");
	failure = -ENODEV;
	assert_has(set_limit("AMD-" AMD_A, 200000), "'code':'failed'");
}

static void a_refused_nvidia_gpu_is_named_from_proc_if_the_lists_line_up(void **state)
{
	struct gpu_reading gpus[3], *pointers[] = { &gpus[0], &gpus[1], &gpus[2] };

	for (size_t i = 0; i < ARRAY_SIZE(gpus); i++)
		gpus[i] = gpu_reading_new(VENDOR_NVIDIA);
	put("proc/driver/nvidia/gpus/0000:0f:00.0/information",
	    "Model: \t\t Tesla T4\nGPU UUID: \t GPU-1234\nDevice Minor: \t 2");
	put("proc/driver/nvidia/gpus/0000:4e:00.0/information", "GPU UUID: \t GPU-?-?");
	put("proc/driver/nvidia/gpus/0000:47:00.0/information", "GPU UUID: \t GPU-5678");
	gpus[1].uuid = xstrdup("GPU-5678");
	reading_place(&gpus[1], "0000:4e:00.0");
	nvidia_identify_from_proc(pointers, 3);
	assert_null(gpus[0].uuid);

	reading_place(&gpus[1], "0000:47:00.0");
	nvidia_identify_from_proc(pointers, 2);
	assert_null(gpus[0].uuid);
	nvidia_identify_from_proc(pointers, 3);
	assert_string_equal(gpus[0].uuid ?: "", "GPU-1234");
	assert_string_equal(gpus[0].name ?: "", "Tesla T4");
	assert_int_equal(gpus[0].devices[0].minor, 2);
	assert_null(gpus[2].uuid);
	assert_string_equal(gpus[2].pci ?: "", "0000:4e:00.0");
	for (size_t i = 0; i < ARRAY_SIZE(gpus); i++)
		gpu_reading_clear(&gpus[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		gpu_test(an_amd_gpu_is_described_and_measured),
		gpu_test(gpus_are_in_pci_order_without_the_integrated),
		gpu_test(a_gpu_that_resets_or_leaves_is_lost_until_it_is_back),
		gpu_test(a_sleeping_gpu_is_idle_and_is_not_woken),
		gpu_test(a_gpu_that_refuses_is_lost_unless_it_is_falling_asleep_or_waking),
		gpu_test(a_gpu_that_falls_asleep_during_a_reading_is_not_lost),
		gpu_test(the_range_of_a_gpu_found_asleep_is_read_when_it_wakes),
		gpu_test(an_integrated_gpu_is_no_sign_of_its_vendor),
		gpu_test(a_limit_that_is_refused_but_already_set_is_no_failure),
		gpu_test(an_nvidia_gpu_that_only_the_library_leaves_out_is_not_absent),
		gpu_test(a_shared_client_counts_once_and_a_fallen_counter_not_twice),
		gpu_test(xe_is_measured_in_cycles_and_by_its_energy),
		gpu_test(an_intel_gpu_is_idle_only_if_it_slept),
		gpu_test(rocm_and_graphics_are_told_apart),
		gpu_test(what_cannot_be_seen_of_processes_is_said),
		gpu_test(a_list_of_processes_that_is_cut_says_so),
		gpu_test(among_ten_thousand_processes_a_reading_is_cheap_and_misses_none),
		gpu_test(limits_are_written_in_microwatts),
		gpu_test(a_refused_nvidia_gpu_is_named_from_proc_if_the_lists_line_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
