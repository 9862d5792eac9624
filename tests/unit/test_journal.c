// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "support/testing.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "apply/journal.h"
#include "base/clock.h"
#include "base/file.h"

#define JOURNAL "state/journal"

/* Closing writes nothing, so this is also what follows a kill -9. */
static struct journal *reopen(struct journal *journal)
{
	struct error error;

	journal_close(journal);
	assert_int_equal(journal_open(JOURNAL, NULL, &journal, &error), 0);
	return journal;
}

static void change(struct journal *journal, const char *dir, const char *name, const char *from,
		   const char *to)
{
	AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
	struct error error;

	put_file(path, "%s\n", from);
	assert_int_equal(journal_remember(journal, dir, name, &error), 0);
	put_file(path, "%s\n", to);
}

static void note(const char *path, const char *from, const char *to, const char *failure,
		 void *context)
{
	struct error *notes = context;

	error_format(notes, "%s%s %s>%s%s;", notes->text, path, from, to, failure ? " failed" : "");
}

static void assert_restores(struct journal *journal, const char *dir, size_t failures,
			    const char *expected)
{
	struct error notes = {};

	assert_int_equal(journal_restore(journal, dir, note, &notes), failures);
	assert_string_equal(notes.text, expected);
}

static size_t journal_size(void)
{
	struct stat status;

	assert_int_equal(stat(JOURNAL, &status), 0);
	return status.st_size;
}

static void the_first_original_outlives_restarts(void **state)
{
	struct journal *journal = reopen(NULL);

	change(journal, "p", "khz", "2600", "1200");
	change(journal, "a\tb%41\\", "cpuset.cpus", "", "1");
	journal = reopen(journal);
	change(journal, "p", "khz", "1200", "2000");
	journal = reopen(journal);
	assert_restores(journal, NULL, 0, "a\tb%41\\/cpuset.cpus 1>;p/khz 2000>2600;");
	assert_attribute("p", "khz", "2600");
	assert_attribute("a\tb%41\\", "cpuset.cpus", "");
	journal = reopen(journal);
	assert_restores(journal, NULL, 0, "");
	journal_close(journal);
}

static void one_failure_of_four_stops_no_other(void **state)
{
	struct journal *journal = reopen(NULL);

	for (const char *name = "abcd"; *name; name++)
		change(journal, "p", (char[]){ *name, '\0' }, "1", "2");
	assert_int_equal(unlink("p/b") ?: mkdir("p/b", 0755), 0);
	assert_restores(journal, NULL, 1, "p/a 2>1;p/c 2>1;p/d 2>1;p/b unknown>1 failed;");
	assert_int_equal(rmdir("p/b"), 0);
	put_file("p/b", "2");
	journal = reopen(journal);
	assert_restores(journal, NULL, 0, "p/b 2>1;");
	journal_close(journal);
}

static void limits_come_back_before_what_depends_on_them(void **state)
{
	struct journal *journal = reopen(NULL);

	change(journal, "z", "enabled", "0", "1");
	change(journal, "p", "scaling_setspeed", "2", "1");
	change(journal, "p", "scaling_governor", "userspace", "ondemand");
	change(journal, "z", "limit_uw", "9", "5");
	change(journal, "p", "scaling_max_freq", "3", "1");
	assert_restores(
		journal, NULL, 0,
		"p/scaling_max_freq 1>3;z/limit_uw 5>9;p/scaling_governor ondemand>userspace;"
		"p/scaling_setspeed 1>2;z/enabled 1>0;");
	journal_close(journal);
}

static void a_directory_takes_only_what_is_under_it(void **state)
{
	struct journal *journal = reopen(NULL);

	change(journal, "jobs/1", "f", "0", "1");
	change(journal, "jobs/1/step", "f", "0", "1");
	change(journal, "jobs/10", "f", "0", "1");
	change(journal, "jobs/2/step", "f", "0", "1");
	change(journal, "jobs/3", "f", "0", "1");
	assert_restores(journal, "jobs/1", 0, "jobs/1/f 1>0;jobs/1/step/f 1>0;");
	journal_forget(journal, "jobs/2");
	assert_int_equal(unlink("jobs/3/f") ?: rmdir("jobs/3"), 0);
	journal = reopen(journal);
	assert_restores(journal, NULL, 0, "jobs/10/f 1>0;");
	assert_null(journal_original(journal, "jobs/3", "f"));
	journal_close(journal);
}

static void a_journal_cut_anywhere_keeps_its_whole_records(void **state)
{
	struct journal *journal = reopen(NULL);
	AUTO_FREE char *text = NULL;
	size_t first_end, size;

	change(journal, "p", "a", "1000", "1");
	first_end = journal_size();
	change(journal, "p", "b", "2000", "1");
	assert_int_equal(file_read(JOURNAL, MIB, &text, &size), 0);
	for (size_t cut = 0; cut < size; cut++) {
		put_file(JOURNAL, "%.*s", (int)cut, text);
		journal = reopen(journal);
		change(journal, "p", "c", "3000", "1");
		journal = reopen(journal);
		assert_string_equal(journal_original(journal, "p", "a") ?: "",
				    cut < first_end ? "" : "1000");
		assert_null(journal_original(journal, "p", "b"));
		assert_string_equal(journal_original(journal, "p", "c"), "3000");
	}
	journal_close(journal);
}

static void other_boots_versions_and_files_are_told_apart(void **state)
{
	struct journal *journal = NULL;
	struct boot_id boot;
	struct error error;

	assert_int_equal(boot_id_read(&boot), 0);
	put_file("p/a", "2");
	put_file(JOURNAL, "ballast-journal 2 %s\n", boot.text);
	assert_int_equal(journal_open(JOURNAL, NULL, &journal, &error), -EPROTONOSUPPORT);
	assert_contains(error.text, "has format 2");
	put_file(JOURNAL, "ballast-journal 1 an-earlier-boot\n+\tp\ta\t1\n");
	journal = reopen(journal);
	assert_restores(journal, NULL, 0, "");
	put_file(JOURNAL, "ballast-journal 1 %s\nnoise\n+\tp\ta\t1\n", boot.text);
	journal = reopen(journal);
	assert_restores(journal, NULL, 0, "p/a 2>1;");
	put_file(JOURNAL, "a letter\n");
	journal_close(reopen(journal));
	assert_attribute("state", "journal.damaged", "a letter");
}

static void a_record_that_does_not_fit_is_refused_whole(void **state)
{
	struct journal *journal = reopen(NULL);
	struct rlimit usual, full;
	struct error error;
	int r;

	change(journal, "p", "a", "1", "2");
	put_file("p/b", "1");
	getrlimit(RLIMIT_FSIZE, &usual);
	full = (struct rlimit){ journal_size() + 3, usual.rlim_max };
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &full);
	r = journal_remember(journal, "p", "b", &error);
	setrlimit(RLIMIT_FSIZE, &usual);
	assert_int_equal(r, -EFBIG);
	assert_null(journal_original(journal, "p", "b"));
	change(journal, "p", "c", "1", "2");
	journal = reopen(journal);
	assert_restores(journal, NULL, 0, "p/a 2>1;p/c 2>1;");
	journal_close(journal);
}

static struct journal *reopen_mirrored(struct journal *journal)
{
	struct error error;

	journal_close(journal);
	assert_int_equal(journal_open(JOURNAL, "run/journal", &journal, &error), 0);
	return journal;
}

static void either_copy_is_enough_and_a_stale_one_is_not_believed(void **state)
{
	/* A directory in the way of its draft keeps a copy from being written. */
	static const char *const blockers[] = { JOURNAL ".new", "run/journal.new" };
	struct journal *journal = reopen_mirrored(NULL);

	for (size_t i = 0; i < ARRAY_SIZE(blockers); i++) {
		change(journal, "p", "a", "1", "2");
		assert_int_equal(mkdir(blockers[i], 0700), 0);
		journal = reopen_mirrored(journal);
		journal_drop(journal, "p", "a");
		change(journal, "p", "b", "1", "2");
		journal = reopen_mirrored(journal);
		assert_restores(journal, NULL, 0, "p/b 2>1;");
		assert_int_equal(rmdir(blockers[i]), 0);
		journal = reopen_mirrored(journal);
	}
	change(journal, "p", "c", "1", "2");
	assert_int_equal(truncate(JOURNAL, 60), 0);
	journal = reopen_mirrored(journal);
	assert_int_equal(unlink("run/journal"), 0);
	journal = reopen_mirrored(journal);
	assert_restores(journal, NULL, 0, "p/c 2>1;");
	journal_close(journal);
}

static void a_churn_of_jobs_leaves_the_file_small(void **state)
{
	struct journal *journal = reopen(NULL);
	struct error error;

	change(journal, "p", "a", "1", "2");
	put_file("job/cpu.max", "max 100000");
	for (int i = 0; i < 5000; i++) {
		assert_int_equal(journal_remember(journal, "job", "cpu.max", &error), 0);
		journal_forget(journal, "job");
	}
	assert_in_range(journal_size(), 1, 32 * KIB);
	journal = reopen(journal);
	assert_restores(journal, NULL, 0, "p/a 2>1;");
	journal_close(journal);
}

static void counting_leaves_the_file_alone(void **state)
{
	struct journal *journal = reopen(NULL);
	size_t count = 0, size = 0;
	struct error error;

	change(journal, "cpu", "a", "1", "2");
	change(journal, "cpu", "b", "1", "2");
	journal_close(journal);
	size = journal_size() - 1;
	assert_int_equal(truncate(JOURNAL, size), 0);
	assert_int_equal(journal_count(JOURNAL, NULL, &count, &error), 0);
	assert_int_equal(count, 1);
	assert_int_equal(journal_size(), size);

	put_file(JOURNAL, "junk\n");
	assert_int_equal(journal_count(JOURNAL, NULL, &count, &error), -EBADMSG);
	assert_int_equal(journal_size(), strlen("junk\n"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(counting_leaves_the_file_alone),
		scratch_test(the_first_original_outlives_restarts),
		scratch_test(one_failure_of_four_stops_no_other),
		scratch_test(limits_come_back_before_what_depends_on_them),
		scratch_test(a_directory_takes_only_what_is_under_it),
		scratch_test(a_journal_cut_anywhere_keeps_its_whole_records),
		scratch_test(other_boots_versions_and_files_are_told_apart),
		scratch_test(a_record_that_does_not_fit_is_refused_whole),
		scratch_test(either_copy_is_enough_and_a_stale_one_is_not_believed),
		scratch_test(a_churn_of_jobs_leaves_the_file_small),
	};

	return cmocka_run_group_tests_name("journal", tests, NULL, NULL);
}
