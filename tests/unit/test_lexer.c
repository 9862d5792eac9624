// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "support/testing.h"

#include "config/lexer.h"

/* Writes each line as "[section name] LINE:key=value ...;", and refuses the key Bad. */
static int transcribe(struct config_line *line, void *context, struct error *error)
{
	FILE *out = context;

	if (line->section)
		fprintf(out, "[%s %s]", line->section, line->section_name ?: "-");
	for (size_t i = 0; i < line->pair_count; i++) {
		const struct config_pair *pair = &line->pairs[i];

		if (streq(pair->key, "Bad"))
			return error_set(error, -ERANGE, "refused");
		fprintf(out, "%s%u:%s=%s", i ? " " : "", pair->line, pair->key, pair->value);
	}
	fputc(';', out);
	return 0;
}

/* The expectation is the transcript, or the error. */
static void assert_reads_as(const char *text, const char *expected)
{
	AUTO_FREE char *transcript = NULL;
	struct error error;
	size_t size;
	FILE *out = open_memstream(&transcript, &size);
	int r;

	put_file("etc/a", "%s", text);
	r = config_read("etc/a", 4 * KIB, transcribe, out, &error);
	fclose(out);
	assert_string_equal(r < 0 ? error.text : transcript, expected);
}

static void pairs_follow_slurms_syntax(void **state)
{
	assert_reads_as("", "");
	assert_reads_as("A=1 b = 2\tC= 3 D =x=y", "1:A=1 1:b=2 1:C=3 1:D=x=y;");
	assert_reads_as("# A=1 \\\n\n B=2# \"\nC=a\\#b\n", "3:B=2;4:C=a#b;");
	assert_reads_as("A=\"x # y\" B=\"\" C= \"p=q\"", "1:A=x # y 1:B= 1:C=p=q;");
	assert_reads_as("A=1 \\ # more\n B=n[1-\\\n3] \\\nC=3\nD=4\\",
			"1:A=1 2:B=n[1-3] 4:C=3;5:D=4;");
	assert_reads_as("Include=1 Included=2", "1:Include=1 1:Included=2;");
}

static void files_read_as_editors_save_them(void **state)
{
	assert_reads_as("\xef\xbb\xbf"
			"A=1 \\\r\nB=2\r\n\r\nC=3\rD=4\xc2\xa0\r",
			"1:A=1 2:B=2;4:C=3;5:D=4;");
}

static void sections_last_until_the_next(void **state)
{
	assert_reads_as("A=1\n[ queue gpu ]\nB=2\n[slurm] C=3\n",
			"1:A=1;[queue gpu];[queue gpu]3:B=2;[slurm -]4:C=3;");
}

static void errors_give_file_and_line(void **state)
{
	assert_reads_as("\nA=1 \\\n B",
			"etc/a:3: \"B\" is not Key=Value; quote a value that has spaces");
	assert_reads_as("A=", "etc/a:1: A has no value");
	assert_reads_as("A= B=2", "etc/a:1: A has no value");
	assert_reads_as("=2", "etc/a:1: there is no key before \"=\"");
	assert_reads_as("A=\"x\nB=1", "etc/a:1: the quote before x is never closed");
	assert_reads_as("[queue", "etc/a:1: the section [queue lacks its \"]\"");
	assert_reads_as("[]", "etc/a:1: write a section as [KIND] or [KIND NAME]");
	assert_reads_as("\n\nBad=1", "etc/a:3: refused");
}

static void includes_are_relative_and_keep_their_sections_to_themselves(void **state)
{
	put_file("etc/d/b", "B=2\n[slurm]\ninclude \"c c\"\n");
	put_file("etc/d/c c", "C=3");
	assert_reads_as("[users]\nInclude d/b\nA=1",
			"[users -];[users -]1:B=2;[slurm -];[slurm -]1:C=3;[users -]3:A=1;");
	put_file("etc/d/c c", "\nBad=3");
	assert_reads_as("Include d/b", "etc/d/c c:2: refused");
	assert_reads_as("\nInclude x", "etc/a:2: cannot read etc/x: No such file or directory");
}

static void includes_are_bounded(void **state)
{
	put_file("etc/b", "Include ./a");
	assert_reads_as("Include b", "etc/b:1: etc/./a ends up including itself");
	for (int i = 1; i <= INCLUDE_DEPTH_LIMIT; i++) {
		AUTO_FREE char *path = xasprintf("etc/%d", i);

		put_file(path, "Include %d", i + 1);
	}
	assert_reads_as("Include 1", "etc/16:1: Include is nested more than 16 deep");
	put_file("etc/b", "%3000s", "");
	assert_reads_as("Include b\nInclude b",
			"etc/a:2: etc/b is too large: the limit is 4K, included files and all");
	put_file("etc/b", "A%c=%c", 0, 0);
	assert_reads_as("Include b", "etc/a:1: etc/b has NUL bytes; save it as plain UTF-8 text");
}

static void wildcards_include_in_order_and_pass_over_leftovers(void **state)
{
	static const char *const leftovers[] = { "a.conf~",	   "a.conf.dpkg-old",
						 "a.conf.rpmsave", ".#a.conf",
						 "#a.conf#",	   ".a.conf.swp",
						 "folder.conf/a" };

	put_file("etc/d/9.conf", "[users]\nB=9");
	put_file("etc/d/10.conf", "B=10");
	put_file("etc/d/a.conf", "B=a");
	put_file("etc/d/Z.conf", "B=Z");
	for (size_t i = 0; i < ARRAY_SIZE(leftovers); i++) {
		AUTO_FREE char *path = xasprintf("etc/d/%s", leftovers[i]);

		put_file(path, "Bad=1");
	}
	assert_int_equal(mkfifo("etc/d/pipe.conf", 0600), 0);
	assert_reads_as("Include d/*.conf\nA=1",
			"1:B=10;[users -];[users -]2:B=9;1:B=Z;1:B=a;2:A=1;");
	assert_reads_as("Include d/*", "1:B=10;[users -];[users -]2:B=9;1:B=Z;1:B=a;");
	assert_reads_as("Include ?/[Za].conf", "1:B=Z;1:B=a;");
	assert_reads_as("Include */a.conf", "1:B=a;");
	assert_reads_as("Include d/*.none\nInclude none/*\nA=1", "3:A=1;");
	assert_int_equal(symlink("gone", "etc/d/link.conf"), 0);
	assert_reads_as("Include d/l*.conf",
			"etc/a:1: cannot read etc/d/link.conf: No such file or directory");
}

static void a_file_or_folder_may_have_a_wildcard_in_its_name(void **state)
{
	put_file("etc/[x]/b", "Include *.conf");
	put_file("etc/[x]/c.conf", "C=1");
	assert_reads_as("Include [x]/b", "1:C=1;");
}

static void wildcards_are_bounded(void **state)
{
	char lines[16 * 200 + 1] = "";

	assert_reads_as("Include *", "etc/a:1: etc/a ends up including itself");
	for (int i = 0; i < 99; i++) {
		AUTO_FREE char *path = xasprintf("etc/d/%d", i);

		put_file(path, "%s", "");
	}
	for (char *end = lines; end < lines + 100 * strlen("Include d/*\n");)
		end = stpcpy(end, "Include d/*\n");
	assert_reads_as(lines, "");
	snprintf(strchr(lines, 0), 100, "Include d/*\nBad=1");
	assert_reads_as(lines, "etc/a:101: more than 10000 files are included");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(pairs_follow_slurms_syntax),
		scratch_test(files_read_as_editors_save_them),
		scratch_test(sections_last_until_the_next),
		scratch_test(errors_give_file_and_line),
		scratch_test(includes_are_relative_and_keep_their_sections_to_themselves),
		scratch_test(includes_are_bounded),
		scratch_test(wildcards_include_in_order_and_pass_over_leftovers),
		scratch_test(a_file_or_folder_may_have_a_wildcard_in_its_name),
		scratch_test(wildcards_are_bounded),
	};

	return cmocka_run_group_tests_name("lexer", tests, NULL, NULL);
}
