// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Whether Slurm loads spank_ballast.so. It passes over an optional plugin without a word. */

#include <libgen.h>

#include "base/file.h"
#include "cli/admin/doctor_slurm.h"
#include "config/lexer.h"

#define PLUGIN_LIMIT_BYTES (16 * MIB)
#define TIMEOUT_LIMIT_MS 10000
#define UNIX_ENDINGS "save the file with Unix line endings"
#define REBUILD "build it with this Slurm's headers, install it, and restart slurmd"

/* A bare name is looked for in PluginDir, whose default is compiled into Slurm. */
static char *find_plugin(const struct slurm_setup *slurm, const char *name)
{
	const struct slurm_entry *folders = slurm_conf_find(&slurm->conf, "PluginDir");
	AUTO_FREE char *slurmd = xstrdup(slurm->install.slurmd ?: "/usr/sbin/slurmd");
	const char *prefix = dirname(dirname(slurmd));
	AUTO_FREE char *usual = xasprintf("%s/lib*/slurm:%s/lib/*/slurm-wlm", prefix, prefix);

	if (*name == '/')
		return xstrdup(name);
	return find_in_folders(folders ? folders->value : usual, name) ?:
		xasprintf("%s/%s", folders ? folders->value : "PluginDir", name);
}

static void check_options(struct doctor *doctor, const struct plugstack_line *line)
{
	for (size_t i = 2; i < line->word_count; i++) {
		const char *option = line->words[i], *ms = skip_prefix(option, "timeout_ms=");
		struct error ignored;

		if (!streq(option, "summary") &&
		    !(ms && parse_integer(ms, 0, TIMEOUT_LIMIT_MS, &(int64_t){ 0 }, &ignored) == 0))
			doctor_warn(doctor,
				    strchr(option, '\r') ?
					    UNIX_ENDINGS :
					    "its options are summary and timeout_ms=0 to 10000",
				    "%s: the plugin passes over \"%.64s\"", line->place, option);
	}
}

static bool has_contents(const char *path, const char *image, size_t size)
{
	AUTO_FREE char *other = NULL;
	size_t other_size = 0;

	return file_read(path, size, &other, &other_size) == 0 && other_size == size &&
		memcmp(image, other, size) == 0;
}

static void check_file(struct doctor *doctor, const struct slurm_setup *slurm,
		       const struct plugstack_line *line, const char *own)
{
	bool required = streq(line->words[0], "required");
	const char *outcome = required ? "Slurm cannot start jobs" : "Slurm passes over it";
	AUTO_FREE char *path = find_plugin(slurm, line->words[1]), *image = NULL;
	AUTO_FREE char *use_own = own ? xasprintf("write %s there, and restart slurmd", own) : NULL;
	struct short_text release = slurmd_release(slurm->install.slurmd), built_for;
	size_t size = 0;
	int r = file_read(path, PLUGIN_LIMIT_BYTES, &image, &size);
	bool is_own = r == 0 && own && has_contents(own, image, size);
	const char *remedy = own && !is_own ? use_own : REBUILD;

	built_for = plugin_release(image, size);
	if (r == -EACCES)
		doctor_warn(doctor, "run doctor as root", "%s: cannot read %s", line->place, path);
	else if (r < 0 && !required && !slurm->install.slurmd)
		doctor_ok(doctor, "the plugin is not here, and nor is slurmd, which needs it");
	else if (r < 0)
		doctor_fail(doctor, remedy, "%s: cannot read %s (%s), so %s", line->place, path,
			    strerror(-r), outcome);
	else if (!*built_for.text)
		doctor_fail(doctor, remedy, "%s: %s is not a plugin, so %s", line->place, path,
			    outcome);
	else if (*release.text && !streq(release.text, built_for.text))
		doctor_fail(doctor, remedy, "%s: %s is built for Slurm %s and slurmd is %s, so %s",
			    line->place, path, built_for.text, release.text, outcome);
	else if (own && !is_own)
		doctor_warn(
			doctor, use_own,
			"%s: %s is not the plugin that came with this ballast, and may be older",
			line->place, path);
	else
		doctor_ok(doctor, "%s loads %s, which is built for Slurm %s%s", line->place, path,
			  built_for.text, *release.text ? "" : "; no slurmd tells its release");
}

static void check_line(struct doctor *doctor, const struct slurm_setup *slurm,
		       const struct plugstack_line *line, const char *own)
{
	if (!streq(line->words[0], "optional") && !streq(line->words[0], "required")) {
		doctor_fail(doctor, "begin it with optional, in small letters",
			    "%s: Slurm passes over a line that begins with \"%.64s\"", line->place,
			    line->words[0]);
	} else if (strchr(line->words[1], '\r')) {
		doctor_fail(doctor, UNIX_ENDINGS,
			    "%s: Slurm takes the carriage return for a part of the path",
			    line->place);
	} else {
		check_file(doctor, slurm, line, own);
		check_options(doctor, line);
	}
}

static void tell_absence(struct doctor *doctor, const char *stack, const char *own)
{
	AUTO_FREE char *remedy = own ?
		xasprintf("add \"optional %s\" to it, and restart slurmd", own) :
		xstrdup("build " PLUGIN_NAME " where Slurm's headers are, and add it there");

	if ((doctor->settings->slurm.enforce & CONTROL_SUSPEND) &&
	    !doctor->settings->slurm.ask_controller)
		doctor_fail(doctor, remedy,
			    "%s does not load " PLUGIN_NAME
			    ", and Enforce=suspend needs it or AskController=yes to know that a "
			    "job has only this node",
			    stack);
	else
		doctor_warn(doctor, remedy,
			    "%s does not load " PLUGIN_NAME ", so jobs are measured without their "
			    "exact allocation or their steps' exit status",
			    stack);
}

void check_slurm_plugin(struct doctor *doctor, const struct slurm_setup *slurm)
{
	const struct slurm_entry *named = slurm_conf_find(&slurm->conf, "PlugStackConfig");
	AUTO_FREE char *path = config_path_beside(slurm->install.conf_path,
						  named ? named->value : "plugstack.conf");
	AUTO_FREE char *own = own_plugin_path();
	AUTO_PLUGSTACK struct plugstack stack;

	plugstack_read(path, &stack);
	for (size_t i = 0; i < stack.diagnostics.count; i++)
		doctor_warn(doctor, NULL, "%s", stack.diagnostics.of[i].text);
	if (stack.count)
		check_line(doctor, slurm, &stack.lines[0], own);
	else if (slurm->install.slurmd && !stack.diagnostics.count)
		tell_absence(doctor, path, own);
	if (stack.count > 1)
		doctor_warn(doctor, "keep one line", "%s names the plugin again, after %s",
			    stack.lines[1].place, stack.lines[0].place);
}
