// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * What other programs write: squeue's and nvidia-smi's output, a GPU driver's files, a meter's
 * file, a password file, and logind's and Slurm's configuration. Each parser is given the whole
 * input.
 */

#include "agent/node/parts.h"
#include "cluster/password.h"
#include "config/logind.h"
#include "config/slurm_conf.h"
#include "fuzz/fuzz.h"
#include "gpu/drm_client.h"
#include "gpu/nvidia.h"
#include "measure/meter_file.h"

/* These two keep their parsers private, and starting a program for each input would be slow. */
#include "cli/probe/nvidia_smi.c" /* NOLINT(bugprone-suspicious-include) */
#include "slurm/squeue.c" /* NOLINT(bugprone-suspicious-include) */

#define LOGIND_CONF "/etc/systemd/logind.conf"

/* Short marks stand for the secret ones, so that a mutation can make them. */
static void try_squeue(char *text, size_t size)
{
	static const struct marks marks = { "|", "|.\n" };
	AUTO_JSON json_t *wanted = json_pack("[i, i]", 7, 8), *rows = json_array();
	AUTO_FCLOSE FILE *in = fmemopen(text, MAX(size, 1), "r");
	const json_t *row;
	size_t i;

	read_rows(in, &marks, wanted, rows);
	check(json_array_size(rows) + json_array_size(wanted) == 2);
	json_array_foreach(rows, i, row) {
		check(json_get_u64(row, "job_id") == 7 || json_get_u64(row, "job_id") == 8);
		check(json_get_u64(row, "uid") != NO_VALUE &&
		      json_object_size(row) == ARRAY_SIZE(columns));
		check(strlen(json_get_text(row, "name") ?: "") <= 3 * JOB_NAME_LIMIT_BYTES);
	}
}

/* The findings are for strangers, so they repeat none of its text. */
static void try_nvidia_smi(const char *text)
{
	struct gpu_reading gpu = { "GPU-secret", .vendor = VENDOR_NVIDIA, .memory_total_bytes = GIB,
				   .limit_mw = 300000 };
	const struct gpu_readings readings = { .list = &gpu, .count = 1 };
	AUTO_JSON json_t *findings = json_array(), *measurements = json_object();
	AUTO_FREE char *lines = xstrdup(text), *said = NULL;

	compare(&(struct probe){ &(struct doctor){ .findings = findings },
				 .measurements = measurements },
		lines, &readings, &readings);
	said = json_line(findings);
	check(json_array_size(findings) > 0 && !strstr(said, "GPU-"));
	check(!json_get_bool(measurements, "nvidia_smi_agrees") ||
	      (strstr(text, gpu.uuid) && json_array_size(findings) == 1));
}

/* The text after %% is the next reading. */
static void try_fdinfo(const char *text)
{
	struct drm_client before, now;
	double utilization;

	drm_client_parse(text, &before);
	drm_client_parse(strstr(text, "%%") ?: text, &now);
	check(before.engine_count <= DRM_ENGINES_LIMIT && strlen(before.pci) < sizeof(before.pci));
	check(before.memory_bytes == NO_VALUE || strstr(text, "vram") || strstr(text, "local"));
	check(!drm_client_has_drawn(&before) || before.engine_count > 0);
	utilization = drm_client_utilization(&now, &before, NS_PER_SEC);
	check(utilization >= 0 && utilization <= 1);
	check(drm_client_utilization(&before, &before, NS_PER_SEC) == 0);
}

static void try_nvidia_information(const char *text, size_t size)
{
	CLEANUP(gpu_reading_clear) struct gpu_reading reading = gpu_reading_new(VENDOR_NVIDIA);

	write_bytes("/proc/driver/nvidia/gpus/0000:01:00.0/information", text, size);
	nvidia_identify_from_proc((struct gpu_reading *[]){ &reading }, 1);
	check(!reading.uuid ||
	      (skip_prefix(reading.uuid, "GPU-") && nvidia_proc_may_have(reading.uuid, 1)));
}

static void try_meter_file(const char *text, size_t size)
{
	struct file_reading reading;
	struct error error;

	write_bytes("/run/watts", text, size);
	if (accepted(&error, meter_file_read("/run/watts", NS_PER_SEC, &reading, &error)))
		check(reading.watts > 0 && reading.watts <= WATTS_LIMIT);
	if (accepted(&error, meter_attribute_read("/run/watts", &reading, &error)))
		check(reading.watts > 0 && reading.watts <= WATTS_LIMIT);
}

static void try_password(const char *text, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("password", MFD_CLOEXEC);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd), *password = NULL;
	struct error error;

	check(fchmod(fd, 0600) == 0 && write(fd, text, size) == (ssize_t)size);
	if (accepted(&error, password_read(path, &password, &error)))
		check(*password && strstr(text, password) && !strpbrk(password, "\r\n"));
}

static json_t *read_logind_conf(void)
{
	write_file(LOGIND_CONF, read_file("a"));
	write_file(LOGIND_CONF ".d/b.conf", read_file("b"));
	return logind_read_files("");
}

static void try_logind(const char *text, size_t size)
{
	AUTO_JSON json_t *settings = NULL, *resaved = NULL;
	AUTO_FREE char *victims = NULL;

	fuzz_write_files(text, size);
	settings = read_logind_conf();
	victims = logind_whom_it_kills(settings);
	check(json_object_size(settings) <= 4 && (!victims || json_object_size(settings) > 0));
	fuzz_write_files_with_crlf(text, size);
	resaved = read_logind_conf();
	check(json_equal(settings, resaved));
}

static void try_slurm_conf(const char *text, size_t size)
{
	AUTO_SLURM_CONF struct slurm_conf conf = {}, resaved = {};

	fuzz_write_files(text, size);
	slurm_conf_read("a", &conf);
	fuzz_write_files_with_crlf(text, size);
	slurm_conf_read("a", &resaved);
	check(conf.count == resaved.count);
	for (size_t i = 0; i < conf.count; i++) {
		const struct slurm_entry *entry = &conf.entries[i];

		check(strcasecmp(entry->key, "NodeName") != 0 && strchr(entry->place, ':'));
		check(slurm_conf_find(&conf, entry->key) >= entry);
		check(streq(entry->value, resaved.entries[i].value));
	}
}

static void try_plugstack(const char *text, size_t size)
{
	AUTO_PLUGSTACK struct plugstack stack = {};

	/* Its includes go through glob(), which would search this machine's own files. */
	if (memmem(text, size, "include", 7) && (memchr(text, '/', size) || strpbrk(text, "*?[")))
		return;
	fuzz_write_files(text, size);
	plugstack_read("a", &stack);
	for (size_t i = 0; i < stack.count; i++)
		check(stack.lines[i].word_count >= 2 &&
		      strcasestr(stack.lines[i].words[1], "ballast"));
}

void fuzz_one(char *text, size_t size)
{
	try_squeue(text, size);
	try_nvidia_smi(text);
	try_fdinfo(text);
	try_nvidia_information(text, size);
	try_meter_file(text, size);
	try_password(text, size);
	try_logind(text, size);
	try_slurm_conf(text, size);
	try_plugstack(text, size);
}
