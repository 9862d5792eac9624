// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Names as Active Directory gives them, wherever the settings take one. */

#include "base/host.h"
#include "config/settings.h"
#include "support/testing.h"

/* An account's id is its place here. Groups start with @. */
static const char *const accounts[] = { "root",	   "alice",	    "bob",	  "LAB\\carol",
					"ann lee", "@domain users", "@lab",	  "@lab bob",
					"o'brien", "al \"x\" #1",   "@LAB\\hpc a" };

static int find_id(const char *name, bool is_group, uint64_t *ret)
{
	for (*ret = 0; *ret < ARRAY_SIZE(accounts); ++*ret)
		if ((*accounts[*ret] == '@') == is_group && streq(accounts[*ret] + is_group, name))
			return 0;
	return -ENOENT;
}

static struct settings *load(const char *text, struct error *error)
{
	static const struct host_accounts directory = { .find_id = find_id };
	struct settings *settings = NULL;

	host.accounts = &directory;
	put_file("a.conf", "%s\n", text);
	settings_load("a.conf", &(struct machine){ .memory_bytes = GIB }, &settings, error);
	return settings;
}

/* The expectation has the section's name, the queue's ids and weights, or the error. */
static void assert_means(const char *text, const char *expected)
{
	struct error error;
	AUTO_SETTINGS struct settings *settings = load(text, &error);
	const struct queue_settings *queue = settings ? settings->queues : NULL;
	AUTO_FREE char *meaning = NULL;
	size_t size;
	FILE *out = text_stream(&meaning, &size);

	if (!settings)
		fputs(error.text, out);
	else if (settings->users.user_count + settings->users.group_count)
		fputs((settings->users.users ?: settings->users.groups)->name, out);
	for (size_t i = 0; queue && i < queue->member_count; i++)
		fprintf(out, "%s%" PRIu64 ";", queue->members[i].is_group ? "@" : "",
			queue->members[i].id);
	for (size_t i = 0; queue && i < queue->rules.weight_count; i++)
		fprintf(out, "%" PRIu64 ":%g;", queue->rules.weights[i].uid,
			queue->rules.weights[i].weight);
	fclose(out);
	assert_string_equal(meaning, expected);
}

static void sections_take_any_account(void **state)
{
	assert_means("[user LAB\\carol] Mem=1G", "LAB\\carol");
	assert_means("[group \"domain users\"]\r\nMem=1G", "domain users");
	assert_means("[ group  \"LAB\\hpc [a]\" ] # text", "LAB\\hpc [a]");
	assert_means("[user o'brien]", "o'brien");
	assert_means("[user \"al \"\"x\"\" #1\"]", "al \"x\" #1");
	assert_means("[user LAB+j\xc3\xbcrgen]", "LAB+j\xc3\xbcrgen");
}

static void bad_sections_are_refused(void **state)
{
	assert_means("[group domain users]",
		     "a.conf:1: write a section as [KIND] or [KIND NAME], and quote a name that "
		     "has spaces");
	assert_means("[group \"domain users]",
		     "a.conf:1: the quote before domain users] is never closed");
	assert_means("[user \"\"]",
		     "a.conf:1: an account's name has 1 to 255 bytes of printable UTF-8");
	assert_means("[user a\x1b]",
		     "a.conf:1: an account's name has 1 to 255 bytes of printable UTF-8");
	assert_means("[queue \"a b\"]",
		     "a.conf:1: \"a b\" is not a name: use up to 64 letters, digits and _-.@$");
}

static void lists_take_any_account(void **state)
{
	assert_means("[queue default] Users=\"@domain users\"", "@5;");
	assert_means("[queue default] Users=\"ann lee , @LAB\\hpc a,LAB\\carol,o'brien\"",
		     "4;@10;3;8;");
	assert_means("[queue default] Users=\"al \"\"x\"\" #1\"", "9;");
	assert_means("[queue default] Weights=\"ann lee:2, LAB\\carol:3 bob:0.5\"",
		     "4:2;3:3;2:0.5;");
}

static void spaces_still_separate_names(void **state)
{
	assert_means("[queue default] Users=\"alice bob\t@lab 77\"", "1;2;@6;77;");
	assert_means("[queue default] Users=\"alice gone\"", "1;");
	assert_means("[queue default] Users=\"@lab bob\"", "@6;2;");
	assert_means("[queue default] Weights=\"alice:2 bob:3\"", "1:2;2:3;");
	assert_means("[queue default] Weights=\"alice,bob:3\"",
		     "a.conf:1: Weights: \"alice\" is not USER:WEIGHT, as in alice:2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(sections_take_any_account),
		scratch_test(bad_sections_are_refused),
		scratch_test(lists_take_any_account),
		scratch_test(spaces_still_separate_names),
	};

	return cmocka_run_group_tests_name("account names", tests, NULL, NULL);
}
