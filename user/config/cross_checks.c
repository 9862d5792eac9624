// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What can be judged only once every line is read. */

#include <arpa/inet.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/units.h"
#include "config/accounts.h"
#include "config/layout.h"
#include "config/queues.h"
#include "config/reading.h"
#include "config/spelling.h"

#define LOOKUP_PATIENCE_NS (3 * NS_PER_SEC)

/* The machine that checks a file need not be like those that will run it. */
static bool is_only_a_warning(const struct reading *reading)
{
	return reading->purpose == REVIEW_ANY_NODE;
}

static void settle_real_memory(const struct reading *reading)
{
	struct settings *settings = reading->settings;
	uint64_t real_bytes = settings->real_memory_bytes;
	const char *given_at = node_place(reading, "RealMemory");

	settings->real_mib = subtract_or_zero(real_bytes, settings->system_reserve_bytes) / MIB;
	if (settings->real_mib == 0 && !reading_is_spoiled(reading, "", NULL, "RealMemory"))
		diagnostics_add(reading->diagnostics, !given_at && is_only_a_warning(reading),
				node_place(reading, "SystemReserve"),
				"SystemReserve=%s leaves jobs nothing of %s%s; lower it",
				format_size(settings->system_reserve_bytes).text,
				given_at ? "RealMemory=" : "this machine's ",
				format_size(real_bytes).text);
	if (real_bytes > reading->machine->memory_bytes)
		diagnose_warning(reading->diagnostics, given_at,
				 "RealMemory=%s is more than this machine's %s",
				 format_size(real_bytes).text,
				 format_size(reading->machine->memory_bytes).text);
}

static void settle_power(const struct reading *reading)
{
	struct power_settings *power = &reading->settings->power;
	const char *layout_at = node_place(reading, "PowerLayout");
	AUTO_LAYOUT struct layout *layout = NULL;
	struct error error;

	if (power_check_meter(power, &error) < 0)
		diagnose_mistake(reading->diagnostics, node_place(reading, "PowerMeter"),
				 "PowerMeter: %s", error.text);
	if (strcasecmp(power->meter, "model") == 0 && !power->layout_path &&
	    !reading_is_spoiled(reading, "", NULL, "PowerLayout"))
		diagnose_mistake(reading->diagnostics, node_place(reading, "PowerMeter"),
				 "PowerMeter: model needs PowerLayout=");
	if (power->layout_path)
		layout = layout_read(power->layout_path, layout_at, "PowerLayout",
				     reading->diagnostics);
	if (layout && power_take_entry(power, layout, reading->machine->name, &error) < 0)
		diagnostics_add(reading->diagnostics, is_only_a_warning(reading), layout_at,
				"PowerLayout: %s", error.text);
}

static void settle_watches(const struct reading *reading)
{
	for (size_t i = 0; i < reading->settings->watch_count; i++) {
		struct watch_rule *watch = &reading->settings->watches[i];
		struct error error;

		if (watch->path && watch_path_settle(watch->path, &error) < 0)
			diagnose_mistake(reading->diagnostics,
					 reading_place(reading, "watch", watch->name, "Path"),
					 "Path: %s", error.text);
		if (!watch->path && !reading_is_spoiled(reading, "watch", watch->name, "Path"))
			diagnose_mistake(reading->diagnostics,
					 reading_place(reading, "watch", watch->name, HEADING),
					 "[watch %s] needs a Path", watch->name);
	}
}

static void refuse_root(const struct reading *reading, const char *key, const char *user)
{
	if (user && streq(user, "root"))
		diagnose_mistake(reading->diagnostics, node_place(reading, key),
				 "%s: root is privileged; name an unprivileged account", key);
}

/* The helpers give up root before they do anything. */
static void check_helpers(const struct reading *reading)
{
	const struct settings *settings = reading->settings;
	union address address;
	struct error error;
	unsigned port;

	if (settings->hook.program)
		refuse_root(reading, "HookUser", settings->hook.user);
	if (parse_address(settings->metrics.listen, &address, &error) < 0)
		return;
	refuse_root(reading, "MetricsUser", settings->metrics.user);
	/* The port is at the same offset in both families. */
	port = ntohs(address.v4.sin_port);
	if (port + reading->machine->open_low_ports < IPPORT_RESERVED)
		diagnose_mistake(
			reading->diagnostics, node_place(reading, "MetricsListen"),
			"MetricsListen: only root may listen on port %u, and the server is "
			"never root; use one above 1023, such as 9753",
			port);
	else if (port < IPPORT_RESERVED && is_only_a_warning(reading))
		diagnose_warning(reading->diagnostics, node_place(reading, "MetricsListen"),
				 "MetricsListen: a node refuses port %u unless its "
				 "net.ipv4.ip_unprivileged_port_start is as low",
				 port);
}

/* Only for a warning's sake, so a slow directory server is not waited for. */
static void check_accounts(const struct reading *reading, const char *kind, uint64_t until_ns)
{
	const struct section *section = section_find(kind);
	bool is_group = streq(kind, "group");

	for (size_t i = 0; i < holder_count(reading->settings, section); i++) {
		const char *name = holder_name(holder_at(reading->settings, section, i));

		if (monotonic_ns() < until_ns &&
		    host.accounts->find_id(name, is_group, &(uint64_t){ 0 }) < 0)
			account_warn_unknown(reading->diagnostics,
					     reading_place(reading, kind, name, HEADING), name,
					     is_group, "this section applies to nobody");
	}
}

/* Any name makes a queue, so a misspelt one would quietly leave the default as it is. */
static void check_queue_names(const struct reading *reading)
{
	for (size_t i = 1; i < reading->settings->queue_count; i++) {
		const char *name = reading->settings->queues[i].name;

		if (strlen(name) <= strlen(DEFAULT_QUEUE) &&
		    !json_object_size(
			    json_object_get(reading->settings->queue_keys, DEFAULT_QUEUE)) &&
		    spelling_likely_among(name, (const char *const[]){ DEFAULT_QUEUE, NULL }))
			diagnose_warning(
				reading->diagnostics,
				reading_place(reading, "queue", name, HEADING),
				"[queue %s] is a new queue; did you mean [queue " DEFAULT_QUEUE
				"]?",
				name);
	}
}

void reading_cross_check(struct reading *reading)
{
	uint64_t until_ns;

	settle_real_memory(reading);
	settle_power(reading);
	settle_watches(reading);
	check_helpers(reading);
	check_queue_names(reading);
	queues_settle(reading->settings, reading->places, reading->diagnostics);
	until_ns = monotonic_ns() + LOOKUP_PATIENCE_NS;
	check_accounts(reading, "group", until_ns);
	check_accounts(reading, "user", until_ns);
}
