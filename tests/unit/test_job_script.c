// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/moment.h"
#include "base/output_name.h"
#include "base/payload.h"
#include "base/units.h"
#include "config/sbatch.h"
#include "support/testing.h"

#define SH "#!/bin/sh\n"

/* Each line's place and what it sets, then the script's note; or the error. */
static char *describe(const char *bytes, size_t size)
{
	CLEANUP(sbatch_settings_clear) struct sbatch_settings settings = {};
	CLEANUP(job_script_clear) struct job_script script = {};
	struct error error;
	char *text = NULL;
	int r = job_script_parse("s", bytes, size, &script, &error);
	FILE *out = text_stream(&text, &size);

	for (size_t i = 0; r == 0 && i < script.directive_count; i++) {
		const struct directive *line = &script.directives[i];
		size_t next = settings.count;

		fprintf(out, "%s%s", i ? " " : "", line->place);
		for (char **word = line->words + 1; !line->for_slurm && *word; word++)
			fprintf(out, " [%s]", *word);
		r = line->for_slurm ? sbatch_translate(line, &settings, &error) : 0;
		for (; next < settings.count; next++)
			fprintf(out, " %s=%s%s", settings.items[next].option ?: "",
				settings.items[next].value ?: settings.items[next].name,
				settings.items[next].note ? "*" : "");
	}
	if (script.note)
		fprintf(out, "(%s)", script.note);
	fclose(out);
	if (r < 0)
		REPLACE_PTR(text, xstrdup(error.text));
	return text;
}

#define assert_reads_as(script, expected)                                \
	do {                                                             \
		AUTO_FREE char *read = describe(script, strlen(script)); \
		assert_string_equal(read, expected);                     \
	} while (0)

static void directives_end_at_the_first_command(void **state)
{
	assert_reads_as(
		SH "\n # why\n#SBATCH -c 2\n##SBATCH -c 3\n# SBATCH -c 4\n#BALLAST --pin\nls\n",
		"s:4 cpus-per-task=2 s:7 [--pin]");
	assert_reads_as(SH "set -e\n#SBATCH -N 2 '\n#SBATCH -N 3\n",
			"(s:3: directives after the first command are ignored)");
	assert_reads_as(SH " #SBATCH -c 2\n#SBATCH--mem=1G",
			"s:3 mem=1G(s:2: a directive that is indented is ignored)");
	assert_reads_as(SH "#PBS -l nodes=2\n#BALLASTS are heavy\n",
			"(s:2: #PBS and #BSUB lines are ignored)");
}

static void words_are_split_as_sbatch_does(void **state)
{
	assert_reads_as(SH "#BALLAST a\\ b \"c 'd\"e '#' f\\#g \"\"\t$HOME h#i j",
			"s:2 [a b] [c 'de] [#] [f#g] [] [$HOME] [h]");
	assert_reads_as(SH "#SBATCH -J 'x", "s:2: a ' is not closed");
	assert_reads_as(SH "#SBATCH -J x \\\n -c 2",
			"s:2: a backslash does not continue a directive; start another");
}

static void options_take_every_form_that_sbatch_takes(void **state)
{
	assert_reads_as(
		SH "#SBATCH -oa.out -e b --mem 1G --mem-per-c=2G --job=x -QWa1-3 # -c 9",
		"s:2 output=a.out error=b mem=1G mem-per-cpu=2G name=x quiet= wait= array=1-3");
	assert_reads_as(SH
			"#SBATCH -t 30 -t 1:30 -t -1 -t 0 --nice --nice=-5 --exclusive=user -J 7",
			"s:2 time=30m time=1:30 time=UNLIMITED time=0 nice=100 nice=-5 "
			"exclusive=user name=job7*");
	assert_reads_as(SH "#SBATCH --mail-type END -A lab -k --contiguous",
			"s:2 =mail-type* =account* =no-kill* =contiguous");
}

static void mistakes_and_what_cannot_be_honoured_are_named(void **state)
{
	static const char *const cases[][2] = {
		{ "--gpus-per-socket=1", "--gpus-per-socket cannot be honoured" },
		{ "--ntasks-per-gpu 2", "--ntasks-per-gpu cannot be honoured" },
		{ "-H", "--hold cannot be honoured" },
		{ "hetjob", "heterogeneous job (hetjob)" },
		{ "-n 1 : -n 2", "heterogeneous job (:)" },
		{ "--mem", "--mem needs a value" },
		{ "-c", "--cpus-per-task needs a value" },
		{ "--requeue=1", "--requeue takes no value" },
		{ "--mail=x", "--mail could be --mail-type or --mail-user" },
		{ "--ntask-per-node=2", "did you mean --ntasks-per-node?" },
		{ "-Z", "sbatch has no option -Z" },
		{ "-- x", "sbatch has no option --" },
		{ "-J my job", "\"job\" is not an option; quote" },
		{ "\xe2\x80\x93-mem=1G", "use plain hyphens" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *script = xasprintf(SH "\n#SBATCH %s\n", cases[i][0]);
		AUTO_FREE char *read = describe(script, strlen(script));

		assert_contains(read, "s:3: ");
		assert_contains(read, cases[i][1]);
	}
}

static void scripts_read_and_run_however_they_were_saved(void **state)
{
	static const char *const copies[] = {
		"\xef\xbb\xbf#!/bin/sh\r\n#SBATCH -J x\r\n\r\nls\r\n",
		"#!/bin/sh\n#SBATCH -J x\r\r\n\nls\r\n",
		"#!/bin/sh\r#SBATCH -J x\r\rls\r",
		"\n \r\n#!/bin/sh\n#SBATCH -J x\n\nls\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(copies); i++) {
		CLEANUP(job_script_clear) struct job_script script = {};
		struct error error;

		assert_int_equal(
			job_script_parse("s", copies[i], strlen(copies[i]), &script, &error), 0);
		assert_string_equal(script.text, SH "#SBATCH -J x\n\nls\n");
		assert_string_equal(script.directives[0].words[2], "x");
		assert_string_equal(script.directives[0].place, i == 3 ? "s:4" : "s:2");
	}
}

static void what_is_no_script_or_too_much_is_refused(void **state)
{
	AUTO_FREE char *wide = describe("\xff\xfe#\0!\0", 6), *many = xstrdup(SH);
	AUTO_FREE char *long_line = xasprintf(SH "#SBATCH%*s", (int)DIRECTIVE_LIMIT_BYTES + 1, "");

	assert_contains(wide, "UTF-16");
	assert_reads_as(" \n", "s is empty");
	assert_reads_as("ls\n",
			"s:1: a script starts with #! and its interpreter, as in #!/bin/bash");
	assert_reads_as(long_line, "s:2: a directive may be 32K long");
	for (int i = 0; i <= DIRECTIVES_LIMIT; i++)
		REPLACE_PTR(many, xasprintf("%s#SBATCH\n", many));
	assert_reads_as(many, "s:1002: a script may have 1000 directives");
}

static void times_take_slurms_forms_and_several_units(void **state)
{
	static const struct {
		const char *text;
		int64_t seconds;
	} cases[] = {
		{ "30", 30 },	      { "90:05", 5405 },
		{ "01:30:00", 5400 }, { "2-3", 183600 },
		{ "1-0:05", 86700 },  { "1-02:03:04", 93784 },
		{ "1h30m", 5400 },    { "1d2H3min4s", 93784 },
		{ "1h30", -1 },	      { "30m1h", -1 },
		{ "1m1m", -1 },	      { "1:2:3:4", -1 },
		{ "1:", -1 },	      { ":1", -1 },
		{ "1-", -1 },	      { "-1", -1 },
		{ "1.5:00", -1 },     { "1:2-3", -1 },
		{ "3651-0", -1 },     { "", -1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error error;
		uint64_t ns;
		int r = parse_duration(cases[i].text, &ns, &error);

		if ((r < 0 ? -1 : (int64_t)(ns / NS_PER_SEC)) != cases[i].seconds)
			fail_msg("\"%s\" is misread", cases[i].text);
	}
}

static void a_beginning_takes_slurms_forms(void **state)
{
	static const char *const cases[][2] = {
		{ "now+60", "03-31 12:01" },
		{ "now+1hour", "03-31 13:00" },
		{ "NOW + 2 weeks", "04-14 12:00" },
		{ "now+90minutes", "03-31 13:30" },
		{ "+1h30m", "03-31 13:30" },
		{ "16:00", "03-31 16:00" },
		{ "11:59:59", "04-01 11:59" },
		{ "5pm", "03-31 17:00" },
		{ "12:30 AM", "04-01 00:30" },
		{ "midnight", "04-01 00:00" },
		{ "teatime", "03-31 16:00" },
		{ "tomorrow", "04-01 00:00" },
		{ "tomorrow 16:00", "04-01 16:00" },
		{ "today", "03-31 00:00" },
		{ "2026-12-20", "12-20 00:00" },
		{ "2026-12-20T12:34:00", "12-20 12:34" },
		{ "12/20/26-12:34", "12-20 12:34" },
		{ "122026", "12-20 00:00" },
		{ "2h", "refused" },
		{ "1600", "refused" },
		{ "now+", "refused" },
		{ "now+1fortnight", "refused" },
		{ "24:00", "refused" },
		{ "02/30/27", "refused" },
		{ "tomorrows", "refused" },
		{ "now+600weeks", "refused" },
	};
	const time_t now = 1774951200; /* 2026-03-31 12:00 */

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char shown[32] = "refused";
		struct error error;
		time_t moment;

		if (parse_coming_moment(cases[i][0], now, now, &moment, &error) == 0)
			strftime(shown, sizeof(shown), "%m-%d %R", localtime(&moment));
		if (!streq(shown, cases[i][1]))
			fail_msg("\"%s\" gives %s", cases[i][0], shown);
	}
}

static void file_names_take_slurms_patterns(void **state)
{
	static const char *const cases[][2] = {
		{ "%x-%j.%u", "/d%j/n%a-9.me" },  { "/%A_%3a.%b", "/7_012.2" },
		{ "%N%n%t%s", "/d%j/n100batch" }, { "%%j%z%4", "/d%j/%j%z%4" },
		{ "a\\%j%a", "/d%j/a%j%a" },
	};
	const struct output_facts facts = { 9, 7, 12, "n%a", "me", "n1.lab" };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *path = output_name(cases[i][0], "/d%j", &facts);

		assert_string_equal(path, cases[i][1]);
	}
}

static void a_payload_keeps_every_byte(void **state)
{
	const struct payload sent = { .command = (char *[]){ "a\xff", "", NULL },
				      .environment = (char *[]){ "A=\n\x80é", NULL },
				      .directory = "/d",
				      .output = "o",
				      .submit_directory = "/s",
				      .slurm = { 1, 2, 3, 4, GIB * 5 } };
	CLEANUP(payload_clear) struct payload read = {};
	AUTO_FREE char *text = NULL;
	struct error error;

	assert_int_equal(payload_encode(&sent, &text, &error), 0);
	assert_int_equal(payload_decode(text, &read, &error), 0);
	assert_string_equal(read.command[0], sent.command[0]);
	assert_string_equal(read.command[1], "");
	assert_string_equal(read.environment[0], sent.environment[0]);
	assert_string_equal(read.submit_directory, "/s");
	assert_memory_equal(&read.slurm, &sent.slurm, sizeof(sent.slurm));
	assert_null(read.script);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(directives_end_at_the_first_command),
		cmocka_unit_test(words_are_split_as_sbatch_does),
		cmocka_unit_test(options_take_every_form_that_sbatch_takes),
		cmocka_unit_test(mistakes_and_what_cannot_be_honoured_are_named),
		cmocka_unit_test(scripts_read_and_run_however_they_were_saved),
		cmocka_unit_test(what_is_no_script_or_too_much_is_refused),
		cmocka_unit_test(times_take_slurms_forms_and_several_units),
		cmocka_unit_test(a_beginning_takes_slurms_forms),
		cmocka_unit_test(file_names_take_slurms_patterns),
		cmocka_unit_test(a_payload_keeps_every_byte),
	};

	return cmocka_run_group_tests_name("job scripts", tests, NULL, NULL);
}
