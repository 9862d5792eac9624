// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The report goes to strangers. Text that can name a user, a job or the host is never let in. */
#include "base/paths.h"
#include "cli/admin/findings.h"
#include "cli/probe/parts.h"
#include "protocol.h"

#define HIDDEN "PATH"
#define HIDDEN_UUID "UUID"

void gather_facts_without_names(struct doctor *doctor)
{
	json_t *warnings, *power, *meter;
	size_t count, i;

	doctor->names_no_user = true;
	gather_facts(doctor);
	review_clear(&doctor->review);
	if (!doctor->settings)
		diagnose_mistake(
			&doctor->review.diagnostics, NULL,
			"the settings have a mistake, which ballast doctor without --probe "
			"shows");
	warnings = json_object_get(doctor->status, "warnings");
	count = json_array_size(warnings);
	json_array_clear(warnings);
	if (count)
		json_array_append_new(
			warnings,
			json_sprintf("it has %zu warning%s, left out for the names that a warning "
				     "can hold: see ballast status",
				     count, count == 1 ? "" : "s"));
	power = json_object_get(doctor->status, "power");
	if (json_get_text(power, "trouble"))
		json_put_text(power, "trouble", "see ballast power");
	/* The agent's file of watts need not be the one in the settings that were read here. */
	json_array_foreach(json_object_get(power, "meters"), i, meter)
		if (strchr(json_get_text(meter, "reason") ?: "", '/'))
			json_put_text(meter, "reason", "see ballast power");
}

static void replace_all(char **text, const char *old, const char *new)
{
	size_t from = 0;

	for (const char *at; old && strlen(old) > 1 && (at = strstr(*text + from, old));) {
		from = at - *text + strlen(new);
		REPLACE_PTR(*text,
			    xasprintf("%.*s%s%s", (int)(at - *text), *text, new, at + strlen(old)));
	}
}

/* The kernel's paths and ballast's own. Cgroups are named after users and jobs. */
static bool is_public(const char *path, size_t length)
{
	static const char *const roots[] = { "/sys/", "/proc/", RUN_DIRECTORY, STATE_DIRECTORY,
					     DEFAULT_CONFIG_PATH };
	const char *cgroup = skip_prefix(path, "/sys/fs/cgroup/");

	if (cgroup)
		return !memchr(cgroup, '/', path + length - cgroup);
	for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
		if (skip_prefix(path, roots[i]))
			return true;
	return false;
}

static char *without_other_paths(const char *text)
{
	char *result = NULL;
	size_t size;
	FILE *out = text_stream(&result, &size);

	for (const char *at = text; *at;) {
		bool is_path = *at == '/' && (at == text || strchr(" =(\"", at[-1]));
		size_t length = is_path ? strcspn(at, " ") : 1;

		while (length > 1 && strchr(":;,)\"", at[length - 1]))
			length--;
		if (is_path && !is_public(at, length))
			fputs(HIDDEN, out);
		else
			fwrite(at, 1, length, out);
		at += length;
	}
	fclose(out);
	return result;
}

static void hide_in_field(const struct doctor *doctor, json_t *finding, const char *key)
{
	const struct power_settings *power = doctor->settings ? &doctor->settings->power : NULL;
	/* These may be relative, or hold spaces. */
	const char *const chosen[] = { doctor->config_path,
				       power && *power->meter == '/' ? power->meter : NULL,
				       power ? power->layout_path : NULL,
				       secure_getenv(RUN_DIRECTORY_VARIABLE) };
	AUTO_FREE char *text = NULL;

	if (!json_get_text(finding, key))
		return;
	text = xstrdup(json_get_text(finding, key));
	for (size_t i = 0; i < ARRAY_SIZE(chosen); i++)
		replace_all(&text, chosen[i], HIDDEN);
	for (size_t i = 0; i < json_array_size(doctor->gpus); i++)
		replace_all(&text, json_get_text(json_array_get(doctor->gpus, i), "uuid"),
			    HIDDEN_UUID);
	REPLACE_PTR(text, without_other_paths(text));
	json_put_text(finding, key, text);
}

void hide_paths(const struct doctor *doctor, size_t first)
{
	for (size_t i = first; i < json_array_size(doctor->findings); i++) {
		hide_in_field(doctor, json_array_get(doctor->findings, i), "message");
		hide_in_field(doctor, json_array_get(doctor->findings, i), "remedy");
	}
}
