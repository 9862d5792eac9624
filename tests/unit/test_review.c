// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One reading names every mistake, once, and nothing that only follows from another. */
#include "support/testing.h"

#include <fnmatch.h>

#include "base/host.h"
#include "config/review.h"

#define NODE_LINE "Type=Node DownWatts=5 PowerSaveWatts=10 IdleWatts=60 MaxWatts=180"

static struct machine machine = { .memory_bytes = 64 * GIB, .name = "desk" };

static int find_id(const char *name, bool is_group, uint64_t *ret)
{
	*ret = 10;
	return streq(name, is_group ? "wheel" : "alice") ? 0 : -ENOENT;
}

static int read_with_accounts(const char *path, size_t limit_bytes, char **ret, size_t *ret_size)
{
	if (!streq(path, "/etc/group") && !streq(path, "/etc/passwd"))
		return linux_files.read(path, limit_bytes, ret, ret_size);
	*ret = xstrdup(streq(path, "/etc/group") ? "root:x:0:\nwheel:x:10:\n" : "alice:x:10:\n");
	return 0;
}

/* Each line of the result is a mistake, or with "warning " before it a warning. */
static char *reviewed(enum review_purpose purpose, const char *text)
{
	AUTO_REVIEW struct review review = { .purpose = purpose };
	AUTO_SETTINGS struct settings *settings = NULL;
	char *result = NULL;
	size_t size;
	FILE *out = text_stream(&result, &size);

	put_file("ballast.conf", "%s", text);
	settings = settings_review("ballast.conf", &machine, &review);
	assert_true(!settings == (review.diagnostics.mistakes > 0));
	for (size_t i = 0; i < review.diagnostics.count; i++) {
		AUTO_FREE char *line = diagnostic_line(&review.diagnostics.of[i]);

		fprintf(out, "%s%s\n", review.diagnostics.of[i].is_warning ? "warning " : "",
			skip_prefix(line, "ballast.conf") ?: line);
	}
	fclose(out);
	return result;
}

/* Each expected line is a shell pattern, and there are no others. */
static void assert_review(enum review_purpose purpose, const char *text,
			  const char *const *expected)
{
	AUTO_FREE char *result = reviewed(purpose, text), *lines = xstrdup(result);
	char *rest = lines;

	for (; *expected; expected++)
		if (!*rest || fnmatch(*expected, strsep(&rest, "\n"), FNM_NOESCAPE) != 0)
			fail_msg("expected %s in its place among\n%s", *expected, result);
	assert_string_equal(rest, "");
}

#define assert_told(text, ...) \
	assert_review(REVIEW_ANY_NODE, text, (const char *const[]){ __VA_ARGS__, NULL })
#define assert_told_on_node(text, ...) \
	assert_review(REVIEW_TO_RUN, text, (const char *const[]){ __VA_ARGS__, NULL })

static void every_mistake_of_a_line_and_of_a_file_is_named(void **state)
{
	assert_told("Goverour=load Performance=0 \\\n KillWait=soon\n"
		    "this line lacks its hash mark\n"
		    "PowerCap= MaxJobs=0 =3 MaxTasks=1\n"
		    "Hook=\"unclosed\n"
		    "[queue a] Pin=2 Weights=alice,alice:x",
		    ":1: unknown key \"Goverour\"; the nearest known key is Governor",
		    ":1: Performance: 0 is not between*", ":2: KillWait: *",
		    ":3: \"this\" is not Key=Value*", ":4: PowerCap has no value",
		    ":4: there is no key before*", ":4: MaxJobs: *", ":4: MaxTasks: *",
		    ":5: the quote before*", ":6: Pin: *", ":6: Weights: \"alice\" is not*",
		    ":6: Weights: alice: *");
}

static void mistakes_in_other_files_have_their_own_places(void **state)
{
	put_file("conf.d/a.conf", "\nHistroy=no");
	put_file("conf.d/b.conf", "[guard]\nEnforce=maybe");
	put_file("cgroup.conf", "ConstrainCore=yes\nAllowedRAMSpace=lots");
	put_file("layout",
		 "Entity=a Type=Nod\nEntity=b " NODE_LINE " MaxWats=1 DownWatts=x\n"
		 "Entity=c[1-3] Type=Node\nEntity=d " NODE_LINE " IdleWatts=200\n");
	assert_told(
		"Include conf.d/*.conf\nInclude absent\nCgroupConf=cgroup.conf PowerLayout=layout",
		"conf.d/a.conf:2: *is History", "conf.d/b.conf:2: Enforce: *",
		":2: cannot read absent: No such file*", "cgroup.conf:1: *is ConstrainCores",
		"cgroup.conf:2: AllowedRAMSpace: *", "layout:1: Type=Nod *did you mean Node?",
		"layout:2: *did you mean MaxWatts?", "layout:2: DownWatts: *",
		"layout:3: c1 has no DownWatts", "layout:4: d has IdleWatts above MaxWatts");
	put_file("layout",
		 "Entity=a " NODE_LINE "\nEntity=r Type=Center Enclosed=b\n"
		 "Entity=s Type=Center Enclosed=a\nEntity=t Type=Center Enclosed=a");
	assert_told("PowerLayout=layout", "layout:2: *b*", "layout:4: a is enclosed twice*");
	assert_told("\nPowerLayout=absent", ":2: PowerLayout: cannot read absent*");
}

static void mistakes_between_keys_have_lines_too(void **state)
{
	assert_told("RealMemory=4G\nSystemReserve=4G\nPowerMeter=model\n[watch w]\n"
		    "[queue a] Guarantee=60\n[queue b] Guarantee=60\n[queue c] Guarantee=60",
		    ":2: SystemReserve=4G leaves jobs nothing of RealMemory=4G*",
		    ":3: PowerMeter: model needs PowerLayout=", ":4: ?watch w? needs a Path",
		    ":6: Guarantee: * come to 180% *");
}

static void one_mistake_brings_no_others(void **state)
{
	assert_told("[queu a]\nMaxTime=1h Pin=yes", ":1: unknown section*");
	assert_told("[queue a\nMaxTime=1h\nPin=2", ":1: the section*", ":3: Pin: *");
	assert_told("[queue a/b]\nMaxTime=1h\nMaxTim=1h", ":1: *not a name*", ":3: *is MaxTime");
	assert_told("[queue]\nMaxTime=1h\n[slurm x]\nEnforce=memory", ":1: write*", ":3: write*");
	assert_told("[nonsense]\nEnforce=memory MaxTime=1h", ":1: *the sections are *");
	assert_told("[]\nMaxJobs=5", ":1: write a section*");
	assert_told("[watch w]\nPth=a.slice", ":2: *is Path");
	assert_told("PowerMeter=model PowerLayot=x", ":1: *is PowerLayout");
	assert_told("[queue a] Guarantee=x\n[queue b] Guarantee=50", ":1: Guarantee: *");
	assert_told_on_node("RealMemory=1TT SystemReserve=100G", ":1: RealMemory: *");
}

static void a_likely_spelling_is_offered_and_no_other(void **state)
{
	static const char *const cases[][2] = {
		{ "[queu a]", "[queue NAME]" },
		{ "[usres]", "[users]" },
		{ "[groups wheel]", "[group NAME]" },
		{ "[gpu]", "[gpus]" },
		{ "Governor=laod", "load" },
		{ "History=yse", "yes" },
		{ "History=on", "yes" },
		{ "History=off", "no" },
		{ "PowerCap=fof", "off" },
		{ "PowerMeter=rpal", "rapl" },
		{ "[queue a] Action=suspnd", "suspend" },
		{ "[queue a] MaxTime=unlimted", "UNLIMITED" },
		{ "[slurm] Enforce=mem,power,suspned", "memory,power,suspend" },
		{ "[slurm] Enforce=\"memory, power\"", "memory,power" },
		{ "[gpus] Vendors=nvidai", "nvidia" },
		{ "[queue defualt]", "[queue default]" },
		{ "[queue Default]", "[queue default]" },
		{ "[group whel]", "wheel" },
		{ "[user alcie]", "alice" },
		{ "[queue a] Users=@weel", "wheel" },
		{ "Inlcude x", "Include" },
		{ "Governor=on", NULL },
		{ "Governor=fast", NULL },
		{ "KillWait=unlimted", NULL },
		{ "[containers] Enforce=memory", NULL },
		{ "[group research]", NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *result = reviewed(REVIEW_ANY_NODE, cases[i][0]);
		AUTO_FREE char *hint = xasprintf("; did you mean %s?\n", cases[i][1] ?: "");

		assert_contains(result, ":1: ");
		if (cases[i][1])
			assert_contains(result, hint);
		else
			assert_null(strstr(result, "did you mean"));
	}
	assert_told("MaxTim=1h", ":1: *is MaxTime, which belongs under ?queue NAME?");
	assert_told("Mem=1G", ":1: Mem belongs under ?users? or ?user NAME? or ?group NAME?");
	assert_told("Include=x", ":1: write Include PATH*");
	put_file("x", "Governor=load");
	assert_told("[users]\nInclude x", "x:1: *above the first section, and the Include*?users?");
}

static void what_no_node_can_do_is_refused(void **state)
{
	assert_told_on_node("MetricsListen=:80", ":1: MetricsListen: *port 80*above 1023*");
	assert_told_on_node("MetricsListen=127.0.0.1:1023", ":1: MetricsListen: *port 1023*");
	assert_told_on_node("MetricsListen=[::1]:1024", NULL);
	assert_told_on_node("Hook=/bin/true HookUser=root\nMetricsListen=:9753 MetricsUser=root",
			    ":1: HookUser: root is*", ":2: MetricsUser: root is*");
	put_file("layout", "Entity=a");
	assert_told("[cluster]\nEndpoints=me:secret@etcd1:2379\nLayout=layout",
		    ":2: Endpoints: \"etcd1:2379\" is not a URL*", "layout:1: a has no Type*");
}

static void a_low_port_is_taken_where_the_kernel_opens_it(void **state)
{
	machine.open_low_ports = 1024 - 80;
	assert_told_on_node("MetricsListen=:80", NULL);
	assert_told_on_node("MetricsListen=:79", ":1: MetricsListen: *port 79*");
	assert_told("MetricsListen=:80", "warning :1: MetricsListen: *ip_unprivileged_port_start*");
	machine.open_low_ports = 0;
}

static void facts_of_the_checking_machine_are_warnings(void **state)
{
	put_file("layout", "Entity=n[1-500] " NODE_LINE);
	put_file("notify", "#!/bin/sh");
	assert_told("SystemReserve=100G\nPowerLayout=layout\nCgroupConf=absent\nHook=notify\n"
		    "MetricsTextfile=absent/x.prom\nHookUser=hooks\n[group hpc]\n[group wheel]",
		    "warning :1: *this machine's 64G*", "warning :2: *no node named desk*",
		    "warning :3: CgroupConf: there is no absent*",
		    "warning :4: Hook: notify is not an executable file",
		    "warning :5: *no absent/ on*", "warning :6: there is no user \"hooks\"*",
		    "warning :7: there is no group \"hpc\"*");
	assert_told_on_node("SystemReserve=100G\nPowerLayout=layout\n[group hpc]",
			    ":1: *this machine's 64G*", ":2: *no node named desk*",
			    "warning :3: there is no group \"hpc\"*");
}

static void keys_that_undo_each_other_are_warnings(void **state)
{
	assert_told("RealMemory=8G PowerCap=300\nPowerReserved=300\n[cluster] SafeShare=100\n"
		    "[queue a] IdleGpuEnd=1h\nIdleGpuWarn=2h\nDefaultMem=9G",
		    "warning :2: PowerReserved leaves*", "warning :3: there is no Endpoints=*",
		    "warning :5: IdleGpuWarn *", "warning :6: DefaultMem=9G is more than the 8G*");
}

static void a_retention_without_its_unit_is_a_warning(void **state)
{
	assert_told("HistoryRetention=730\nRecordingRetention=30",
		    "warning :1: HistoryRetention deletes * 12m10s;*",
		    "warning :2: RecordingRetention deletes * 30s;*");
	assert_told("HistoryRetention=UNLIMITED RecordingRetention=1h", NULL);
}

static void a_drop_in_that_nothing_includes_is_a_warning(void **state)
{
	put_file("conf.d/site.conf", "# nothing yet");
	assert_told("Include ./conf.d/*.conf", NULL);
	assert_told("", "warning conf.d/site.conf is not read; put \"Include conf.d/*.conf\" *");
}

static void garbage_gives_a_bounded_report(void **state)
{
	static const char *const pieces[] = { "x\n", "y=1 ", "[", "MaxJobs=5 ", "Include x*\n" };

	put_file("x", "Include x*");
	for (size_t i = 0; i < ARRAY_SIZE(pieces); i++) {
		AUTO_FREE char *text = xcalloc(MIB + 1, 1), *result = NULL;
		size_t lines = 0;

		for (size_t at = 0; at < MIB; at++)
			text[at] = pieces[i][at % strlen(pieces[i])];
		result = reviewed(REVIEW_ANY_NODE, text);
		for (const char *at = result; (at = strchr(at, '\n')); at++)
			lines++;
		assert_in_range(lines, 1, DIAGNOSTICS_LIMIT + 2);
		assert_in_range(strlen(result), 1, 32 * KIB);
		if (lines > 1)
			assert_contains(result, "there are more than 200");
	}
}

static void a_list_past_its_limit_is_refused_before_any_name_is_looked_up(void **state)
{
	AUTO_FREE char *text = xcalloc(MIB, 1);
	char *end = stpcpy(text, "[queue a] Users=x");

	for (int i = 0; i < 50000; i++)
		end = stpcpy(end, ",x");
	assert_told(text, ":1: the list has more than 50000 words");
}

static void one_message_holds_as_many_mistakes_as_fit(void **state)
{
	struct settings *settings = NULL;
	struct error error;

	put_file("a", "Pim=1\nMaxJobs=0");
	assert_int_equal(settings_load("a", &machine, &settings, &error), -EINVAL);
	assert_contains(error.text, "a:1: ");
	assert_contains(error.text, ". a:2: ");
	put_file("a", "%s", "x\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\n");
	assert_int_equal(settings_load("a", &machine, &settings, &error), -EINVAL);
	assert_contains(error.text,
			"a:12: \"x\" is not Key=Value; quote a value that has spaces. And 8 more");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(every_mistake_of_a_line_and_of_a_file_is_named),
		scratch_test(mistakes_in_other_files_have_their_own_places),
		scratch_test(mistakes_between_keys_have_lines_too),
		scratch_test(one_mistake_brings_no_others),
		scratch_test(a_likely_spelling_is_offered_and_no_other),
		scratch_test(what_no_node_can_do_is_refused),
		scratch_test(a_low_port_is_taken_where_the_kernel_opens_it),
		scratch_test(facts_of_the_checking_machine_are_warnings),
		scratch_test(keys_that_undo_each_other_are_warnings),
		scratch_test(a_retention_without_its_unit_is_a_warning),
		scratch_test(a_drop_in_that_nothing_includes_is_a_warning),
		scratch_test(garbage_gives_a_bounded_report),
		scratch_test(a_list_past_its_limit_is_refused_before_any_name_is_looked_up),
		scratch_test(one_message_holds_as_many_mistakes_as_fit),
	};
	static const struct host_accounts accounts = { .find_id = find_id };
	static struct host_files files;

	files = linux_files;
	files.read = read_with_accounts;
	host.files = &files;
	host.accounts = &accounts;
	return cmocka_run_group_tests_name("review", tests, NULL, NULL);
}
