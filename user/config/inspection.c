// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* For --check and doctor: what a running agent or ballast-cluster would only find out later. */

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "config/accounts.h"
#include "config/endpoints.h"
#include "config/layout.h"
#include "config/reading.h"

#define SHORT_RETENTION_NS (3600 * NS_PER_SEC)

/* Files and accounts differ between machines, so none of these is a mistake. */
static bool is_there(const struct reading *reading, const char *kind, const char *key,
		     const char *path, struct stat *ret)
{
	const char *place = reading_place(reading, kind, NULL, key);
	int r = place && path ? host.files->stat(path, ret) : -EINVAL;

	if (r == -ENOENT || r == -ENOTDIR)
		diagnose_warning(reading->diagnostics, place, "%s: there is no %s on this machine",
				 key, path);
	return r == 0;
}

static void look_for_user(const struct reading *reading, const char *kind, const char *key,
			  const char *name, const char *consequence)
{
	const char *place = reading_place(reading, kind, NULL, key);

	if (place && *name && host.accounts->find_id(name, false, &(uint64_t){ 0 }) < 0)
		account_warn_unknown(reading->diagnostics, place, name, false, consequence);
}

static void inspect_helpers(const struct reading *reading)
{
	const struct settings *settings = reading->settings;
	const char *textfile = settings->metrics.textfile, *meter = settings->power.meter;
	const char *slash = textfile ? strrchr(textfile, '/') : NULL;
	AUTO_FREE char *folder =
		slash ? xasprintf("%.*s", (int)(slash + 1 - textfile), textfile) : NULL;
	struct stat status;

	if (is_there(reading, "", "Hook", settings->hook.program, &status) &&
	    (!S_ISREG(status.st_mode) || !(status.st_mode & 0111)))
		diagnose_warning(reading->diagnostics, node_place(reading, "Hook"),
				 "Hook: %s is not an executable file", settings->hook.program);
	is_there(reading, "", "MetricsTextfile", folder, &status);
	is_there(reading, "", "PowerMeter", *meter == '/' ? meter : NULL, &status);
	look_for_user(reading, "", "HookUser", settings->hook.user, "the hook cannot run");
	look_for_user(reading, "", "MetricsUser", settings->metrics.user,
		      "metrics cannot be served");
}

static void inspect_cluster(const struct reading *reading)
{
	const struct cluster_settings *cluster = &reading->settings->cluster;
	const char *member_at = reading_place(reading, "cluster", NULL, "SafeShare");
	const char *power_layout = reading->settings->power.layout_path;
	AUTO_PATH_LIST struct path_list urls = {};
	struct stat status;
	struct error error;

	if (cluster->endpoints && endpoints_parse(cluster, &urls.paths, &urls.count, &error) < 0)
		diagnose_mistake(reading->diagnostics,
				 reading_place(reading, "cluster", NULL, "Endpoints"), "%s",
				 error.text);
	if (is_there(reading, "cluster", "Layout", cluster->layout, &status) &&
	    !streq(cluster->layout, power_layout ?: ""))
		layout_free(layout_read(cluster->layout,
					reading_place(reading, "cluster", NULL, "Layout"), "Layout",
					reading->diagnostics));
	if (member_at && (!cluster->endpoints || !(cluster->layout ?: power_layout)))
		diagnose_warning(reading->diagnostics, member_at,
				 "there is no %s=, so the node stays at its SafeShare",
				 cluster->endpoints ? "Layout" : "Endpoints");
	is_there(reading, "cluster", "CAFile", cluster->ca_file, &status);
	is_there(reading, "cluster", "CertFile", cluster->cert_file, &status);
	is_there(reading, "cluster", "KeyFile", cluster->key_file, &status);
	look_for_user(reading, "cluster", "User", cluster->user, "the node stays at its SafeShare");
}

static void inspect_power(const struct reading *reading)
{
	const struct power_settings *power = &reading->settings->power;
	bool reserved = power->reserved_watts >= power->other_watts;
	const char *key = reserved ? "PowerReserved" : "OtherWatts";

	if (power->cap_watts > 0 &&
	    MAX(power->reserved_watts, power->other_watts) >= power->cap_watts)
		diagnose_warning(reading->diagnostics, node_place(reading, key),
				 "%s leaves jobs nothing of a PowerCap of %s", key,
				 format_watts(power->cap_watts).text);
}

/* Whoever means days and gives no unit loses the past at the next reload. */
static void inspect_retention(const struct reading *reading, const char *key, uint64_t ns)
{
	if (ns < SHORT_RETENTION_NS)
		diagnose_warning(reading->diagnostics, node_place(reading, key),
				 "%s deletes all that is older than %s; write days as in 30d", key,
				 format_duration(ns).text);
}

static void inspect_queue(const struct reading *reading, const struct queue_settings *queue)
{
	uint64_t real_bytes = reading->settings->real_mib * MIB;

	if (queue->idle_gpu_warn_ns != NO_VALUE &&
	    queue->idle_gpu_warn_ns >= queue->idle_gpu_end_ns)
		diagnose_warning(
			reading->diagnostics,
			reading_place(reading, "queue", queue->name, "IdleGpuWarn"),
			"IdleGpuWarn is no shorter than IdleGpuEnd, so a job is ended before "
			"its owner can act");
	if (real_bytes && queue->default_mem_bytes > real_bytes)
		diagnose_warning(reading->diagnostics,
				 reading_place(reading, "queue", queue->name, "DefaultMem"),
				 "DefaultMem=%s is more than the %s that jobs can have%s",
				 format_size(queue->default_mem_bytes).text,
				 format_size(real_bytes).text,
				 node_place(reading, "RealMemory") ? "" : " on this machine");
}

void reading_inspect(struct reading *reading)
{
	inspect_helpers(reading);
	inspect_power(reading);
	inspect_cluster(reading);
	inspect_retention(reading, "HistoryRetention", reading->settings->history.retention_ns);
	inspect_retention(reading, "RecordingRetention", reading->settings->recording.retention_ns);
	for (size_t i = 0; i < reading->settings->queue_count; i++)
		inspect_queue(reading, &reading->settings->queues[i]);
}
