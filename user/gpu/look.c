// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "gpu/look.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "base/table.h"
#include "base/text.h"
#include "base/units.h"
#include "gpu/confine.h"
#include "gpu/watch.h"

/* Some figures are the difference of two readings. */
#define INTERVAL_NS (500 * NS_PER_MS)

static int send_reading(int fd)
{
	unsigned present = gpu_vendors_present();
	struct watch watch = { .vendors = present | 1U << VENDOR_NVIDIA,
			       .optional_vendors = ~present };
	AUTO_JSON json_t *reply = NULL;
	AUTO_FREE char *line = NULL;
	struct error error;

	close(take_standard_output());
	if (confine_to_reading(watch.vendors, &error) < 0) {
		log_error("%s", error.text);
		return EXIT_FAILURE;
	}
	reply = watch_read(&watch, false);
	if (json_array_size(json_object_get(reply, "gpus"))) {
		host.wait(-1, INTERVAL_NS);
		json_decref(reply);
		reply = watch_read(&watch, false);
	}
	line = json_line(reply);
	return write_all(fd, line, strlen(line)) < 0;
}

static json_t *failure(const char *format, ...) PRINTF_LIKE(1);
static json_t *failure(const char *format, ...)
{
	AUTO_FREE char *text = format_arguments(format);

	return json_pack("{s:s, s:[], s:b}", "trouble", text, "gpus", "exiting", true);
}

static json_t *await_reading(int fd, pid_t child, uint64_t timeout_ns)
{
	CLEANUP(bytes_clear) struct bytes input = {};
	uint64_t deadline_ns = monotonic_ns() + timeout_ns;
	int status = 0;

	while (!bytes_find_newline(&input)) {
		ssize_t n;

		if (!host.wait(fd, subtract_or_zero(deadline_ns, monotonic_ns())))
			return failure("the driver gave no answer in %s; see dmesg, and whether "
				       "nvidia-smi hangs too, or allow more time with --timeout",
				       format_duration(timeout_ns).text);
		n = read(fd, bytes_reserve(&input, 64 * KIB), 64 * KIB);
		if (n <= 0) {
			waitpid(child, &status, 0);
			return failure(
				"the process that asked the driver ended without an answer (%s)",
				WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
		}
		input.end += n;
	}
	return json_loadb(bytes_front(&input), bytes_size(&input), 0, NULL);
}

/* In a child, which may be left behind in a driver that not even SIGKILL gets it out of. */
static json_t *take_reading(uint64_t timeout_ns)
{
	json_t *reply;
	int ends[2];
	pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork_tied(SIGKILL);

	if (child < 0)
		return failure("cannot start a process: %s", strerror(errno));
	if (child == 0)
		_exit(send_reading(ends[1]));
	close(ends[1]);
	reply = await_reading(ends[0], child, timeout_ns);
	close(ends[0]);
	return reply;
}

static void add_percent(struct table *table, double share)
{
	if (isnan(share))
		table_add_text(table, NULL);
	else
		table_add(table, "%.0f%%", 100 * share);
}

/* As nvidia-smi gives it. */
static void add_mib(struct table *table, uint64_t bytes)
{
	if (bytes == NO_VALUE)
		table_add_text(table, NULL);
	else
		table_add(table, "%" PRIu64 "MiB", round_up_to_mib(bytes));
}

static struct short_text format_limit(uint64_t mw)
{
	return format_watts(mw == NO_VALUE ? NAN : mw / 1e3);
}

static void add_identity(struct table *table, const struct gpu_reading *gpu)
{
	AUTO_FREE char *devices = NULL;

	for (size_t i = 0; i < gpu->device_count; i++)
		REPLACE_PTR(devices,
			    xasprintf("%s%s%u:%u", devices ?: "", i ? "," : "",
				      gpu->devices[i].major, gpu->devices[i].minor));
	table_add(table, "%" PRIu64, gpu->index);
	table_add_text(table, gpu->name);
	table_add_text(table, gpu->uuid);
	table_add_text(table, gpu->pci);
	table_add_text(table, devices);
	table_add_text(table, gpu->cpus);
}

static void add_figures(struct table *table, const struct gpu_reading *gpu)
{
	table_add(table, "%" PRIu64, gpu->index);
	add_percent(table, gpu->utilization);
	add_mib(table, gpu->memory_bytes);
	add_mib(table, gpu->memory_total_bytes);
	table_add_text(table, format_watts(gpu->watts).text);
	table_add_text(table, format_limit(gpu->limit_mw).text);
	table_add_text(table, format_limit(gpu->least_limit_mw).text);
	table_add_text(table, format_limit(gpu->most_limit_mw).text);
	table_add_text(table,
		       gpu->energy_mj == NO_VALUE ? NULL :
						    format_joules(gpu->energy_mj / 1e3).text);
}

static void add_processes(struct table *table, const struct gpu_reading *gpu)
{
	for (size_t i = 0; i < gpu->process_count; i++) {
		const struct gpu_process *process = &gpu->processes[i];
		AUTO_FREE char *directory = xasprintf("/proc/%" PRIu64, process->pid), *comm = NULL;

		attribute_read(directory, "comm", &comm);
		table_add(table, "%" PRIu64, gpu->index);
		table_add(table, "%" PRIu64, process->pid);
		table_add_text(table, process->graphics_only ? "graphics" : "compute");
		add_percent(table, process->utilization);
		add_mib(table, process->memory_bytes);
		table_add_text(table, comm);
	}
}

#define LEFT(name)              \
	{                       \
		.title = (name) \
	}
#define RIGHT(name)                            \
	{                                      \
		.title = (name), .right = true \
	}

static void print_gpus(const json_t *gpus)
{
	static const struct table_column identity_columns[] = {
		RIGHT("GPU"), LEFT("NAME"), LEFT("UUID"), LEFT("PCI"), LEFT("DEVICE"), LEFT("CPUS"), {},
	}, figure_columns[] = {
		RIGHT("GPU"), RIGHT("BUSY"), RIGHT("MEMORY"), RIGHT("TOTAL"), RIGHT("POWER"),
		RIGHT("LIMIT"), RIGHT("LEAST"), RIGHT("MOST"), RIGHT("ENERGY"), {},
	}, process_columns[] = {
		RIGHT("GPU"), RIGHT("PID"), LEFT("TYPE"), RIGHT("BUSY"), RIGHT("MEMORY"), LEFT("NAME"), {},
	};
	AUTO_TABLE struct table identities = { .columns = identity_columns },
				figures = { .columns = figure_columns },
				processes = { .columns = process_columns };
	AUTO_FREE char *notes = xstrdup("");
	json_t *object;
	size_t i;

	json_array_foreach(gpus, i, object) {
		CLEANUP(gpu_reading_clear) struct gpu_reading gpu;
		AUTO_FREE char *note = NULL;
		struct error error;
		bool is_usable = gpu_reading_from_json(object, &gpu, &error) == 0;

		add_identity(&identities, &gpu);
		add_figures(&figures, &gpu);
		add_processes(&processes, &gpu);
		if (is_usable && !gpu.note)
			continue;
		note = text_printable(is_usable ? gpu.note : error.text);
		REPLACE_PTR(notes,
			    xasprintf("%sGPU %" PRIu64 "%s: %s\n", notes, gpu.index,
				      gpu.lost ? " is lost" : "", note));
	}
	table_print(&identities, stdout);
	putchar('\n');
	table_print(&figures, stdout);
	if (processes.cell_count) {
		putchar('\n');
		table_print(&processes, stdout);
	}
	if (*notes)
		printf("\n%s", notes);
}

int look_at_gpus(bool as_json, uint64_t timeout_ns)
{
	AUTO_JSON json_t *reply = take_reading(timeout_ns) ?: failure("the answer was not JSON");
	const char *trouble = json_get_text(reply, "trouble");
	const json_t *gpus = json_object_get(reply, "gpus");

	if (as_json) {
		json_dumpf(reply, stdout, JSON_INDENT(2) | JSON_DIGITS);
		putchar('\n');
	} else if (json_array_size(gpus)) {
		print_gpus(gpus);
	} else if (!trouble) {
		puts("No GPU was found. Integrated GPUs are left out.");
	}
	if (fflush(stdout) != 0 || ferror(stdout)) {
		log_errno(-errno, "cannot write its output");
		return EXIT_FAILURE;
	}
	if (trouble)
		log_error("%s", trouble);
	return trouble ? EXIT_FAILURE : EXIT_SUCCESS;
}
