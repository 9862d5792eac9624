// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A second opinion on NVIDIA's GPUs. Its text can name a GPU, so only its numbers are repeated. */
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/units.h"
#include "cli/probe/parts.h"

#define OUTPUT_LIMIT_BYTES (64 * KIB)
#define USED_MEMORY_TOLERANCE 0.01 /* of the total */

static int start(pid_t *ret_pid)
{
	static char *const words[] = { "nvidia-smi",
				       "--query-gpu=uuid,index,memory.total,memory.used,power."
				       "limit,power.min_limit,power.max_limit",
				       "--format=csv,noheader,nounits", NULL };
	posix_spawn_file_actions_t files;
	int ends[2], r;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	r = posix_spawnp(ret_pid, words[0], &files, NULL, words, environ);
	posix_spawn_file_actions_destroy(&files);
	close(ends[1]);
	if (r != 0)
		close(ends[0]);
	return r == 0 ? ends[0] : -r;
}

/* It can hang as the helper can, so it is killed and not waited for. */
static int query(uint64_t patience_ns, char *ret)
{
	uint64_t deadline_ns = monotonic_ns() + patience_ns;
	pid_t pid = 0;
	AUTO_CLOSE int fd = start(&pid);
	size_t size = 0;
	ssize_t n = 1;

	if (fd < 0)
		return fd;
	while (n > 0 && size < OUTPUT_LIMIT_BYTES &&
	       host.wait(fd, subtract_or_zero(deadline_ns, monotonic_ns()))) {
		n = read(fd, ret + size, OUTPUT_LIMIT_BYTES - size);
		size += MAX(n, 0);
	}
	ret[size] = '\0';
	if (n > 0)
		kill(pid, SIGKILL);
	return n > 0 ? -ETIMEDOUT : 0;
}

/* NAN for [N/A] and the like. */
static double next_number(char **line)
{
	const char *cell = strsep(line, ",") ?: "", *rest;
	long double value;

	rest = scan_decimal(cell + strspn(cell, " "), &value);
	return rest && !*rest ? (double)value : NAN;
}

static double in_units(uint64_t amount, double unit)
{
	return amount == NO_VALUE ? NAN : (double)amount / unit;
}

/* A figure may move, so ours from before it ran and from after are both allowed, and any between.
 */
static bool compare_line(struct doctor *doctor, char *line, const struct gpu_reading *before,
			 const struct gpu_reading *after)
{
	const struct {
		const char *what, *unit;
		double before, after, tolerance;
	} figures[] = {
		{ "index", "", in_units(before->index, 1), in_units(after->index, 1), 0 },
		{ "total memory", " MiB", in_units(before->memory_total_bytes, MIB),
		  in_units(after->memory_total_bytes, MIB), 1 },
		{ "memory in use", " MiB", in_units(before->memory_bytes, MIB),
		  in_units(after->memory_bytes, MIB),
		  fmax(USED_MEMORY_TOLERANCE * in_units(after->memory_total_bytes, MIB), 1) },
		{ "power limit", " W", in_units(before->limit_mw, 1000),
		  in_units(after->limit_mw, 1000), 0.01 },
		{ "lowest power limit", " W", in_units(before->least_limit_mw, 1000),
		  in_units(after->least_limit_mw, 1000), 0.01 },
		{ "highest power limit", " W", in_units(before->most_limit_mw, 1000),
		  in_units(after->most_limit_mw, 1000), 0.01 },
	};
	bool agrees = true;

	for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
		double theirs = next_number(&line), ours = figures[i].after;
		AUTO_FREE char *shown = isnan(ours) ? xstrdup("unknown") :
						      xasprintf("%.10g%s", ours, figures[i].unit);

		if (isnan(theirs) ||
		    (theirs >= fmin(figures[i].before, ours) - figures[i].tolerance &&
		     theirs <= fmax(figures[i].before, ours) + figures[i].tolerance))
			continue;
		doctor_fail(doctor, "if it says so again, report a bug with this output",
			    "GPU %" PRIu64 ": its %s is %.10g%s to nvidia-smi, and %s to ballast",
			    after->index, figures[i].what, theirs, figures[i].unit, shown);
		agrees = false;
	}
	return agrees;
}

static size_t count_nvidia(const struct gpu_readings *readings)
{
	size_t count = 0;

	for (size_t i = 0; i < readings->count; i++)
		count += readings->list[i].vendor == VENDOR_NVIDIA && !readings->list[i].lost;
	return count;
}

static void compare(struct probe *probe, char *lines, const struct gpu_readings *before,
		    const struct gpu_readings *after)
{
	size_t listed = 0, matched = 0, ours = count_nvidia(after);
	bool agrees = true;

	for (char *line; (line = strsep(&lines, "\n"));) {
		const char *uuid = strsep(&line, ",");
		const struct gpu_reading *gpu = gpu_readings_find(after, uuid);

		if (!skip_prefix(uuid, "GPU-") || (gpu && gpu->lost))
			continue;
		listed++;
		matched += gpu != NULL;
		if (gpu)
			agrees &= compare_line(probe->doctor, line,
					       gpu_readings_find(before, uuid) ?: gpu, gpu);
	}
	if (!listed) {
		doctor_warn(probe->doctor, "run it alone to see why", "skipped: it lists no GPU");
		return;
	}
	if (matched != listed || matched != ours)
		doctor_fail(probe->doctor, "compare nvidia-smi -L with ballast gpus",
			    "it lists %zu UUIDs and ballast %zu, of which %zu are the same", listed,
			    ours, matched);
	else if (agrees)
		doctor_ok(probe->doctor, "it agrees on each GPU's UUID, memory and power limits");
	json_put_bool(probe->measurements, "nvidia_smi_agrees",
		      agrees && matched == listed && matched == ours);
}

void compare_with_nvidia_smi(struct probe *probe, struct gpu_helper *helper)
{
	CLEANUP(gpu_readings_clear) struct gpu_readings before = {}, after = {};
	AUTO_FREE char *lines = xmalloc(OUTPUT_LIMIT_BYTES + 1);
	struct doctor *doctor = probe->doctor;
	int r;

	if (helper->channel.fd >= 0)
		gpu_helper_read(helper, &before);
	if (!count_nvidia(&before))
		return;
	doctor->check = "nvidia-smi";
	r = query(helper->patience_ns, lines);
	if (r == 0)
		gpu_helper_read(helper, &after);
	if (r == -ENOENT || r == -EACCES) /* the second for any directory that is closed to us */
		doctor_ok(doctor, "it is not on the PATH, so nothing is compared with it");
	else if (r == -ETIMEDOUT)
		doctor_warn(doctor, "give it longer with --step",
			    "skipped: it did not finish in %s",
			    format_duration(helper->patience_ns).text);
	else if (r < 0)
		doctor_warn(doctor, NULL, "skipped: it cannot be run: %s", strerror(-r));
	else if (!after.count)
		doctor_warn(doctor, NULL, "skipped: %s", after.trouble.text);
	else
		compare(probe, lines, &before, &after);
}
