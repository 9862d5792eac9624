// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* On made-up sysfs trees. tests/system/frequency.bats has the real driver. */

#include "support/testing.h"

#include <sys/stat.h>

#include "apply/cpufreq_write.h"

#define DIR0 "cpu/cpufreq/policy0"

struct node {
	struct cpufreq_policy policy;
	struct journal *journal;
};

static void stop(struct node *node)
{
	cpufreq_free(&node->policy);
	journal_close(node->journal);
}

static void start(struct node *node)
{
	struct error error;

	stop(node);
	assert_int_equal(journal_open("journal", NULL, &node->journal, &error), 0);
	assert_int_equal(cpufreq_read("cpu", 0, &node->policy, &error), 0);
}

static void make_pstate_tree(void)
{
	put_file(DIR0 "/affected_cpus", "0 1 4 5\n");
	put_file(DIR0 "/cpuinfo_min_freq", "800000\n");
	put_file(DIR0 "/cpuinfo_max_freq", "3050000\n");
	put_file(DIR0 "/scaling_available_governors", "performance powersave\n");
	put_file(DIR0 "/scaling_governor", "powersave\n");
	put_file(DIR0 "/scaling_min_freq", "1000000\n");
	put_file(DIR0 "/scaling_max_freq", "2800000\n");
	put_file(DIR0 "/scaling_setspeed", "<unsupported>\n");
}

static void make_acpi_tree(void)
{
	make_pstate_tree();
	put_file(DIR0 "/scaling_available_frequencies", "3050000 2000000 1200000 800000 \n");
	put_file(DIR0 "/scaling_available_governors", "powersave userspace performance \n");
}

static int apply(struct node *node, enum frequency_mode mode, uint64_t min_khz, uint64_t max_khz,
		 const char *governor)
{
	struct frequency_setting setting = { mode, min_khz, max_khz, governor };
	struct error error;

	return cpufreq_apply(&node->policy, &setting, node->journal, &error);
}

static void pin(struct node *node, uint64_t khz)
{
	assert_int_equal(apply(node, FREQUENCY_PINNED, khz, khz, NULL), 0);
}

static void assert_policy(const char *governor, const char *min_khz, const char *max_khz)
{
	assert_attribute(DIR0, "scaling_governor", governor);
	assert_attribute(DIR0, "scaling_min_freq", min_khz);
	assert_attribute(DIR0, "scaling_max_freq", max_khz);
}

static void a_pstate_driver_gets_derived_steps_through_its_limits(void **state)
{
	CLEANUP(stop) struct node node = {};

	make_pstate_tree();
	start(&node);
	assert_int_equal(cpumask_count(&node.policy.cpus), 4);
	assert_int_equal(node.policy.count, 24);
	assert_int_equal(node.policy.table_khz[22], 3000000);
	pin(&node, 1200000);
	assert_policy("powersave", "1200000", "1200000");
	assert_int_equal(apply(&node, FREQUENCY_BOUNDED, 900000, 2000000, "performance"), 0);
	assert_policy("performance", "900000", "2000000");
	assert_int_equal(apply(&node, FREQUENCY_UNTOUCHED, 0, 0, NULL), 0);
	assert_policy("powersave", "1000000", "2800000");
	assert_attribute(DIR0, "scaling_setspeed", "<unsupported>");
}

static void the_userspace_governor_is_used_where_it_is_offered(void **state)
{
	CLEANUP(stop) struct node node = {};

	make_acpi_tree();
	start(&node);
	assert_int_equal(node.policy.count, 4);
	assert_false(cpufreq_offers(&node.policy, "user"));
	pin(&node, 1200000);
	assert_policy("userspace", "1000000", "2800000");
	assert_attribute(DIR0, "scaling_setspeed", "1200000");
	assert_null(journal_original(node.journal, DIR0, "scaling_max_freq"));
	pin(&node, 3050000);
	assert_policy("userspace", "1000000", "3050000");
}

static void a_ceiling_alone_only_lowers_the_limits(void **state)
{
	CLEANUP(stop) struct node node = {};

	make_acpi_tree();
	start(&node);
	assert_int_equal(apply(&node, FREQUENCY_CAPPED, 800000, 800000, NULL), 0);
	assert_policy("powersave", "800000", "800000");
	assert_int_equal(apply(&node, FREQUENCY_CAPPED, 800000, 3000000, NULL), 0);
	assert_policy("powersave", "1000000", "2800000");
}

static void an_administrators_own_speed_outlives_a_crash(void **state)
{
	CLEANUP(stop) struct node node = {};

	make_acpi_tree();
	put_file(DIR0 "/scaling_governor", "userspace\n");
	put_file(DIR0 "/scaling_setspeed", "2000000\n");
	start(&node);
	pin(&node, 1200000);
	start(&node);
	pin(&node, 800000);
	assert_int_equal(journal_restore(node.journal, NULL, NULL, NULL), 0);
	assert_policy("userspace", "1000000", "2800000");
	assert_attribute(DIR0, "scaling_setspeed", "2000000");
}

static void nothing_is_written_again_until_an_audit_finds_it_changed(void **state)
{
	CLEANUP(stop) struct node node = {};

	make_acpi_tree();
	start(&node);
	pin(&node, 1200000);
	put_file(DIR0 "/scaling_governor", "performance\n");
	put_file(DIR0 "/scaling_setspeed", "<unsupported>\n");
	pin(&node, 1200000);
	assert_attribute(DIR0, "scaling_setspeed", "<unsupported>");
	assert_true(cpufreq_audit(
		&node.policy,
		&(struct frequency_setting){ FREQUENCY_PINNED, 1200000, 1200000, NULL },
		node.journal, &(struct cpufreq_repair){}));
	assert_attribute(DIR0, "scaling_governor", "userspace");
	assert_attribute(DIR0, "scaling_setspeed", "1200000");
}

/* A write that fails shows which limit goes first. */
static void the_minimum_never_passes_the_maximum(void **state)
{
	CLEANUP(stop) struct node node = {};

	make_pstate_tree();
	start(&node);
	pin(&node, 2000000);
	assert_int_equal(rename(DIR0 "/scaling_max_freq", "aside"), 0);
	assert_int_equal(apply(&node, FREQUENCY_PINNED, 3000000, 3000000, NULL), -ENOENT);
	assert_attribute(DIR0, "scaling_min_freq", "2000000");
	assert_int_equal(apply(&node, FREQUENCY_PINNED, 900000, 900000, NULL), -ENOENT);
	assert_attribute(DIR0, "scaling_min_freq", "900000");
}

static void nothing_is_written_that_the_journal_cannot_record(void **state)
{
	CLEANUP(stop) struct node node = {};

	make_pstate_tree();
	start(&node);
	assert_int_equal(mkdir("journal.new", 0755), 0);
	assert_int_equal(apply(&node, FREQUENCY_PINNED, 900000, 900000, NULL), -EISDIR);
	assert_policy("powersave", "1000000", "2800000");
}

static void offline_policies_are_listed_without_a_table(void **state)
{
	CLEANUP(stop) struct node node = {};
	struct cpumask numbers;

	put_file(DIR0 "/affected_cpus", "\n");
	put_file("cpu/cpufreq/policy12/affected_cpus", "12\n");
	put_file("cpu/cpufreq/boost", "1\n");
	cpufreq_list("cpu", &numbers);
	assert_int_equal(numbers.words[0], 1 | 1 << 12);
	start(&node);
	assert_int_equal(node.policy.count, 0);
}

static void make_cppc_tree(void)
{
	make_pstate_tree();
	put_file(DIR0 "/scaling_driver", "cppc_cpufreq\n");
	put_file(DIR0 "/cpuinfo_min_freq", "81000\n");
	put_file("cpu/cpu0/acpi_cppc/lowest_perf", "1\n");
	put_file("cpu/cpu0/acpi_cppc/lowest_nonlinear_perf", "13\n");
	put_file("cpu/cpu0/acpi_cppc/nominal_perf", "31\n");
	put_file("cpu/cpu0/acpi_cppc/nominal_freq", "3081\n");
}

static uint64_t slowest_with(const char *path, const char *text)
{
	CLEANUP(stop) struct node node = {};

	make_cppc_tree();
	put_file(path, "%s", text);
	start(&node);
	assert_int_equal(cpufreq_top_khz(&node.policy), 3050000);
	return node.policy.table_khz[0];
}

static void the_table_starts_at_the_lowest_efficient_frequency(void **state)
{
	assert_int_equal(slowest_with(DIR0 "/cpuinfo_min_freq", "81000\n"), 1281000);
	assert_int_equal(slowest_with("cpu/cpu0/acpi_cppc/nominal_freq", "0\n"), 13 * 81000);
	assert_int_equal(slowest_with("cpu/cpu0/acpi_cppc/lowest_nonlinear_perf", "1\n"), 400000);
	assert_int_equal(slowest_with("cpu/cpu0/acpi_cppc/lowest_nonlinear_perf", "99\n"), 400000);
	assert_int_equal(slowest_with("cpu/cpu0/acpi_cppc/lowest_perf", "junk\n"), 400000);
	assert_int_equal(slowest_with(DIR0 "/scaling_driver", "intel_pstate\n"), 400000);
	assert_int_equal(slowest_with(DIR0 "/amd_pstate_lowest_nonlinear_freq", "1807000\n"),
			 1807000);
	assert_int_equal(slowest_with(DIR0 "/amd_pstate_lowest_nonlinear_freq", "9000000\n"),
			 400000);
}

static void assert_top_moves(struct node *node, const char *path, const char *text, uint64_t khz)
{
	assert_false(cpufreq_top_has_moved("cpu", &node->policy));
	put_file(path, "%s", text);
	assert_true(cpufreq_top_has_moved("cpu", &node->policy));
	start(node);
	assert_int_equal(cpufreq_top_khz(&node->policy), khz);
}

static void the_table_follows_no_turbo_where_cpuinfo_does_not(void **state)
{
	CLEANUP(stop) struct node node = {};

	make_pstate_tree();
	put_file(DIR0 "/base_frequency", "2100000\n");
	start(&node);
	assert_top_moves(&node, "cpu/intel_pstate/no_turbo", "1\n", 2100000);
	assert_top_moves(&node, "cpu/intel_pstate/no_turbo", "0\n", 3050000);
}

static void entries_that_are_listed_apart_count_while_boost_is_on(void **state)
{
	CLEANUP(stop) struct node node = {};

	make_acpi_tree();
	put_file(DIR0 "/scaling_boost_frequencies", "3400000 \n");
	start(&node);
	assert_top_moves(&node, "cpu/cpufreq/boost", "1\n", 3400000);
	assert_top_moves(&node, DIR0 "/boost", "0\n", 3050000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_pstate_driver_gets_derived_steps_through_its_limits),
		scratch_test(the_userspace_governor_is_used_where_it_is_offered),
		scratch_test(a_ceiling_alone_only_lowers_the_limits),
		scratch_test(an_administrators_own_speed_outlives_a_crash),
		scratch_test(nothing_is_written_again_until_an_audit_finds_it_changed),
		scratch_test(the_minimum_never_passes_the_maximum),
		scratch_test(nothing_is_written_that_the_journal_cannot_record),
		scratch_test(offline_policies_are_listed_without_a_table),
		scratch_test(the_table_starts_at_the_lowest_efficient_frequency),
		scratch_test(the_table_follows_no_turbo_where_cpuinfo_does_not),
		scratch_test(entries_that_are_listed_apart_count_while_boost_is_on),
	};

	return cmocka_run_group_tests_name("cpufreq", tests, NULL, NULL);
}
