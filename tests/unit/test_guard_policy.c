// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The guard's rules: what is trouble, who is at fault, and what is done when. */

#include "policy/guard/stages.h"
#include "support/testing.h"

#define RESERVE (100 * MIB)
#define LOOK_NS (100 * NS_PER_MS)

/* What happens in each second, on a node of 1000 MiB. */
struct conditions {
	uint64_t available_mib, fall_mib, swap_mib;
	double stalled;
	uint64_t reclaims, direct_reclaims, faults;
	bool no_psi, job_at_ceiling;
};

static void pass(struct trouble *trouble, double seconds, struct conditions conditions)
{
	struct pressure_reading reading = trouble->last;

	reading.total_bytes = 1000 * MIB;
	reading.available_bytes = conditions.available_mib * MIB;
	reading.swap_total_bytes = reading.swap_free_bytes = conditions.swap_mib * MIB;
	reading.has_counters = true;
	reading.job_at_ceiling = conditions.job_at_ceiling;
	for (int i = 0; i < (int)lround(seconds * 10); i++) {
		reading.now_ns += LOOK_NS;
		reading.available_bytes -= conditions.fall_mib * MIB / 10;
		reading.some_ns = reading.full_ns = conditions.no_psi ?
			NO_VALUE :
			reading.some_ns + (uint64_t)(conditions.stalled * LOOK_NS);
		reading.reclaims += conditions.reclaims / 10;
		reading.direct_reclaims += conditions.direct_reclaims / 10;
		reading.major_faults += conditions.faults / 10;
		trouble_update(trouble, &reading, RESERVE);
	}
}

#define level_after(seconds, ...)                                             \
	({                                                                    \
		struct trouble trouble_ = {};                                 \
		pass(&trouble_, seconds, (struct conditions){ __VA_ARGS__ }); \
		trouble_.level;                                               \
	})

static void the_reserve_goes_by_the_size_of_the_node(void **state)
{
	assert_int_equal(guard_reserve_bytes(0, 1000 * MIB), 100 * MIB);
	assert_int_equal(guard_reserve_bytes(0, 512 * GIB), GIB);
	assert_int_equal(guard_reserve_bytes(8 * GIB, 512 * GIB), 8 * GIB);
	assert_int_equal(guard_reserve_bytes(8 * GIB, 4 * GIB), GIB);
}

static void stalls_are_trouble_only_with_reclaim_and_little_memory(void **state)
{
	assert_int_equal(level_after(1, .available_mib = 80, .stalled = 0.3, .reclaims = 100),
			 MEMORY_TROUBLE);
	assert_int_equal(level_after(9, .available_mib = 80, .stalled = 0.9), MEMORY_SHORT);
	assert_int_equal(level_after(9, .available_mib = 80, .stalled = 0.05, .reclaims = 100),
			 MEMORY_SHORT);
	assert_int_equal(level_after(9, .available_mib = 200, .stalled = 0.9, .reclaims = 100),
			 MEMORY_LOW);
	assert_int_equal(level_after(9, .available_mib = 600, .stalled = 0.9, .reclaims = 100,
				     .faults = 5000),
			 MEMORY_AMPLE);
}

static void a_job_at_its_ceiling_does_not_speak_for_the_node(void **state)
{
	assert_int_equal(level_after(9, .available_mib = 80, .stalled = 0.9, .reclaims = 100,
				     .faults = 5000, .job_at_ceiling = true),
			 MEMORY_SHORT);
	assert_int_equal(level_after(1, .available_mib = 80, .stalled = 0.9, .direct_reclaims = 100,
				     .job_at_ceiling = true),
			 MEMORY_TROUBLE);
}

static void nor_do_its_stalls_once_it_has_ended(void **state)
{
	struct trouble trouble = {};

	pass(&trouble, 9,
	     (struct conditions){ .available_mib = 80, .stalled = 0.9, .job_at_ceiling = true });
	for (int i = 0; i < 20; i++) {
		pass(&trouble, 0.1, (struct conditions){ .available_mib = 80, .reclaims = 100 });
		assert_int_equal(trouble.level, MEMORY_SHORT);
	}
	pass(&trouble, 0.5,
	     (struct conditions){ .available_mib = 80, .stalled = 0.3, .reclaims = 100 });
	assert_int_equal(trouble.level, MEMORY_TROUBLE);
}

static void without_psi_direct_reclaim_and_faults_tell(void **state)
{
	assert_int_equal(level_after(9, .available_mib = 80, .reclaims = 100, .no_psi = true),
			 MEMORY_SHORT);
	assert_int_equal(
		level_after(1, .available_mib = 80, .direct_reclaims = 100, .no_psi = true),
		MEMORY_TROUBLE);
	assert_int_equal(
		level_after(1, .available_mib = 80, .reclaims = 100, .faults = 500, .no_psi = true),
		MEMORY_TROUBLE);
}

static void running_out_is_trouble_before_any_stall(void **state)
{
	assert_int_equal(level_after(1, .available_mib = 290, .fall_mib = 200, .reclaims = 100),
			 MEMORY_TROUBLE);
	assert_int_equal(level_after(1, .available_mib = 290, .fall_mib = 200), MEMORY_SHORT);
	assert_int_equal(level_after(1, .available_mib = 40, .reclaims = 100), MEMORY_TROUBLE);
	assert_int_equal(level_after(9, .available_mib = 40, .reclaims = 100, .swap_mib = 500),
			 MEMORY_SHORT);
}

static void thrashing_above_the_reserve_must_last(void **state)
{
	assert_int_equal(level_after(2, .available_mib = 250, .stalled = 0.5, .reclaims = 100,
				     .faults = 500),
			 MEMORY_LOW);
	assert_int_equal(level_after(4, .available_mib = 250, .stalled = 0.5, .reclaims = 100,
				     .faults = 500),
			 MEMORY_TROUBLE);
}

struct row {
	pid_t pid, parent, group;
	const char *name;
	uint64_t mib, grown_mib, job;
};

/* Everything is in the session of pid 10. Returns the culprit's pids, its job, or "nobody". */
static const char *blame(const struct row *rows, bool or_by_size, uint64_t favoured_job)
{
	const struct trouble trouble = { .last.total_bytes = 1000 * MIB, .reserve_bytes = RESERVE };
	struct watched_process list[32];
	struct process_table table = { list, 0, 1 };
	CLEANUP(suspects_free) struct suspects suspects = {};
	const struct suspect *chosen;
	static char text[256];
	char *end = text;

	for (const struct row *row = rows; row->pid; row++) {
		list[table.count] = (struct watched_process){
			.pid = row->pid,
			.job = row->job,
			.resident_bytes = row->mib * MIB,
			.growth_bytes = (double)(row->grown_mib * MIB),
			.parent = row->parent,
			.group = row->group,
			.session = 10,
		};
		snprintf(list[table.count++].name, PROCESS_NAME_BYTES, "%s", row->name);
	}
	suspects = suspects_find(&table);
	for (size_t i = 0; i < suspects.count; i++)
		suspects.list[i].priority = favoured_job && suspects.list[i].job == favoured_job;
	chosen = suspects_choose(&suspects, &trouble, or_by_size);
	if (!chosen)
		return "nobody";
	if (chosen->job)
		sprintf(text, "job %" PRIu64, chosen->job);
	for (size_t i = 0; i < chosen->member_count; i++)
		end += sprintf(end, "%s%d", i ? " " : "", list[chosen->members[i]].pid);
	return text;
}

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#define ROWS(...) ((const struct row[]){ { 10, 1, 10, "bash", 3 }, __VA_ARGS__, {} })
#define assert_blamed(expected, ...) \
	assert_string_equal(blame(ROWS(__VA_ARGS__), false, 0), expected)

static void a_leak_is_blamed_and_not_the_larger_editor_beside_it(void **state)
{
	assert_blamed("12 13", { 11, 10, 11, "emacs", 400, 1 }, { 12, 10, 12, "leak", 200, 90 },
		      { 13, 12, 12, "helper", 1 });
	/* With no job control, all are in the shell's process group. */
	assert_blamed("12", { 11, 10, 10, "emacs", 400, 30 }, { 12, 10, 10, "leak", 200, 90 });
}

static void a_build_is_blamed_up_to_make_and_not_the_editor_that_ran_it(void **state)
{
	assert_blamed("13 14 15 16 17", { 11, 10, 11, "vim", 20 }, { 12, 11, 11, "sh", 1 },
		      { 13, 12, 11, "make", 2 }, { 14, 13, 11, "gcc", 1 }, { 15, 13, 11, "gcc", 1 },
		      { 16, 14, 11, "cc1", 40, 30 }, { 17, 15, 11, "cc1", 40, 20 },
		      { 18, 11, 11, "clangd", 100, 1 });
}

static void many_commands_of_one_program_are_one_culprit(void **state)
{
	assert_blamed("11 12 13", { 11, 10, 11, "sim", 20, 15 }, { 12, 10, 12, "sim", 20, 15 },
		      { 13, 10, 13, "sim", 20, 15 }, { 14, 10, 14, "emacs", 60, 20 },
		      { 15, 10, 15, "sim", 100 });
}

static void a_shell_that_leaks_does_not_take_its_commands_along(void **state)
{
	assert_blamed("11", { 11, 10, 11, "bash", 300, 100 }, { 12, 11, 12, "vim", 20 });
}

static void priority_decides_among_those_that_grow_alike(void **state)
{
	assert_string_equal(
		blame(ROWS({ 11, 1, 0, "a", 300, 100, 7 }, { 12, 1, 0, "b", 100, 30, 8 }), false,
		      7),
		"job 8");
	assert_string_equal(
		blame(ROWS({ 11, 1, 0, "a", 300, 100, 7 }, { 12, 1, 0, "b", 100, 20, 8 }), false,
		      7),
		"job 7");
	assert_blamed("job 7", { 11, 1, 0, "a", 300, 100, 7 }, { 12, 1, 0, "b", 100, 30, 8 });
}

static void nobody_is_blamed_for_a_trifle_and_size_counts_only_when_asked(void **state)
{
	assert_blamed("nobody", { 11, 10, 11, "big", 600, 2 }, { 12, 10, 12, "ls", 20, 20 });
	assert_string_equal(blame(ROWS({ 11, 10, 11, "big", 600 }), true, 0), "11");
	assert_string_equal(blame(ROWS({ 11, 10, 11, "emacs", 200 }), true, 0), "nobody");
}

static void parents_in_a_circle_do_no_harm(void **state)
{
	assert_contains(blame(ROWS({ 11, 12, 11, "a", 100, 90 }, { 12, 11, 11, "b", 1 }), false, 0),
			"11");
}

static void growth_fades_and_a_new_process_has_grown_by_its_size(void **state)
{
	struct watched_process old[] = { { 5, .resident_bytes = 100, .growth_bytes = 40 } };
	struct watched_process new[] = { { 9, .resident_bytes = 70 },
					 { 5, .resident_bytes = 60, .swap_bytes = 50 } };
	struct process_table table = { new, 2, 6 * NS_PER_SEC };

	process_table_follow(&table, &(struct process_table){});
	assert_near(new[0].growth_bytes + new[1].growth_bytes, 0, 0);
	process_table_follow(&table, &(struct process_table){ old, 1, NS_PER_SEC });
	assert_near(process_table_find(&table, 5)->growth_bytes, 30, 0.001);
	assert_near(process_table_find(&table, 9)->growth_bytes, 70, 0.001);
}

struct scene {
	struct trouble trouble;
	struct culprit_state frozen, *list[1];
	struct guard_outlook outlook;
};

static void freeze_one(struct scene *scene, unsigned earlier_freezes)
{
	*scene = (struct scene){
		.frozen = { .freezes = earlier_freezes,
			    .can_be_killed = true,
			    .resident_bytes = 500 * MIB },
		.list = { &scene->frozen },
		.outlook = { { 5 * NS_PER_SEC, 60 * NS_PER_SEC },
			     &scene->trouble,
			     scene->list,
			     1,
			     0 },
	};
	culprit_advance(&scene->frozen, (struct guard_order){ GUARD_FREEZE, 0 }, 0);
}

#define order_after(scene, seconds, ...)                                              \
	({                                                                            \
		pass(&(scene)->trouble, seconds, (struct conditions){ __VA_ARGS__ }); \
		culprit_next(&(scene)->outlook, &(scene)->frozen).kind;               \
	})

static void the_wait_for_room_starts_afresh_and_doubles(void **state)
{
	struct scene scene;

	freeze_one(&scene, 0);
	assert_int_equal(order_after(&scene, 4.5, .available_mib = 200), GUARD_NONE);
	assert_int_equal(order_after(&scene, 0.1, .available_mib = 199), GUARD_NONE);
	assert_int_equal(order_after(&scene, 4.5, .available_mib = 200), GUARD_NONE);
	assert_int_equal(order_after(&scene, 1, .available_mib = 200), GUARD_RESUME);
	freeze_one(&scene, 2);
	assert_int_equal(order_after(&scene, 19.5, .available_mib = 900), GUARD_NONE);
	assert_int_equal(order_after(&scene, 1, .available_mib = 900), GUARD_RESUME);
}

static void a_kill_comes_last(void **state)
{
	struct scene scene;

	freeze_one(&scene, 0);
	assert_int_equal(order_after(&scene, 59, .available_mib = 80), GUARD_NONE);
	assert_int_equal(order_after(&scene, 2, .available_mib = 80, .swap_mib = 99),
			 GUARD_PAGE_OUT);
	assert_int_equal(order_after(&scene, 1, .available_mib = 80), GUARD_KILL);
	scene.outlook.rules.kill_after_ns = NO_VALUE;
	assert_int_equal(order_after(&scene, 9, .available_mib = 20, .reclaims = 100), GUARD_NONE);

	freeze_one(&scene, 0);
	assert_int_equal(order_after(&scene, 2, .available_mib = 20, .reclaims = 100), GUARD_NONE);
	assert_int_equal(order_after(&scene, 2, .available_mib = 20, .reclaims = 100), GUARD_KILL);

	freeze_one(&scene, 0);
	scene.frozen.resident_bytes = MIB;
	assert_int_equal(order_after(&scene, 70, .available_mib = 80), GUARD_NONE);
	assert_int_equal(order_after(&scene, 1, .available_mib = 150), GUARD_RESUME);
}

static void one_that_is_frozen_goes_before_a_smaller_one_is_touched(void **state)
{
	struct culprit_state new = { .resident_bytes = 60 * MIB }, *target = &new;
	struct scene scene;

	freeze_one(&scene, 0);
	pass(&scene.trouble, 1, (struct conditions){ .available_mib = 80 });
	assert_int_equal(culprit_first(&scene.outlook, &target).kind, GUARD_WARN);
	pass(&scene.trouble, 1, (struct conditions){ .available_mib = 20, .reclaims = 100 });
	new.priority = -1;
	assert_int_equal(culprit_first(&scene.outlook, &target).kind, GUARD_FREEZE);
	new.priority = 0;
	assert_int_equal(culprit_first(&scene.outlook, &target).kind, GUARD_KILL);
	assert_ptr_equal(target, &scene.frozen);
}

static void nobody_else_is_sought_while_one_goes_to_swap(void **state)
{
	struct scene scene;
	bool or_by_size;

	freeze_one(&scene, 0);
	pass(&scene.trouble, 1, (struct conditions){ .available_mib = 40, .swap_mib = 900 });
	assert_false(culprit_is_wanted(&scene.outlook, &or_by_size));
	pass(&scene.trouble, 1, (struct conditions){ .available_mib = 20, .swap_mib = 900 });
	assert_true(culprit_is_wanted(&scene.outlook, &or_by_size));
	pass(&scene.trouble, 1, (struct conditions){ .available_mib = 40 });
	assert_true(culprit_is_wanted(&scene.outlook, &or_by_size));
}

static void turns_follow_room_and_thrashing(void **state)
{
	struct scene scene;
	struct culprit_state *held = &scene.frozen;

	freeze_one(&scene, 0);
	held->can_be_held = true;
	culprit_advance(held, (struct guard_order){ GUARD_RESUME, 100 * MIB }, 0);
	held->next_turn_bytes = 110 * MIB;
	held->turns_under_way = 2;
	assert_int_equal(order_after(&scene, 30, .available_mib = 250), GUARD_NONE);
	assert_int_equal(order_after(&scene, 1, .available_mib = 260), GUARD_NONE);
	assert_int_equal(order_after(&scene, 5, .available_mib = 260), GUARD_NEXT_TURN);
	held->thrashing = true;
	assert_int_equal(order_after(&scene, 1, .available_mib = 250), GUARD_NONE);
	assert_int_equal(order_after(&scene, 1, .available_mib = 250), GUARD_END_TURN);
	held->turns_under_way = 1;
	assert_int_equal(order_after(&scene, 20, .available_mib = 250), GUARD_NONE);
	assert_int_equal(order_after(&scene, 5, .available_mib = 250), GUARD_NEXT_TURN);
}

static void signals_thaw_it_only_a_few_times(void **state)
{
	struct scene scene;

	freeze_one(&scene, 0);
	for (int i = 0; i < 4; i++) {
		enum guard_action action;

		scene.frozen.signalled = true;
		action = order_after(&scene, 1, .available_mib = 80);
		assert_int_equal(action, i < 3 ? GUARD_RESUME : GUARD_NONE);
		culprit_advance(&scene.frozen, (struct guard_order){ action, 0 }, 0);
		culprit_advance(&scene.frozen, (struct guard_order){ GUARD_FREEZE, 0 }, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_reserve_goes_by_the_size_of_the_node),
		cmocka_unit_test(stalls_are_trouble_only_with_reclaim_and_little_memory),
		cmocka_unit_test(a_job_at_its_ceiling_does_not_speak_for_the_node),
		cmocka_unit_test(nor_do_its_stalls_once_it_has_ended),
		cmocka_unit_test(without_psi_direct_reclaim_and_faults_tell),
		cmocka_unit_test(running_out_is_trouble_before_any_stall),
		cmocka_unit_test(thrashing_above_the_reserve_must_last),
		cmocka_unit_test(a_leak_is_blamed_and_not_the_larger_editor_beside_it),
		cmocka_unit_test(a_build_is_blamed_up_to_make_and_not_the_editor_that_ran_it),
		cmocka_unit_test(many_commands_of_one_program_are_one_culprit),
		cmocka_unit_test(a_shell_that_leaks_does_not_take_its_commands_along),
		cmocka_unit_test(priority_decides_among_those_that_grow_alike),
		cmocka_unit_test(nobody_is_blamed_for_a_trifle_and_size_counts_only_when_asked),
		cmocka_unit_test(parents_in_a_circle_do_no_harm),
		cmocka_unit_test(growth_fades_and_a_new_process_has_grown_by_its_size),
		cmocka_unit_test(the_wait_for_room_starts_afresh_and_doubles),
		cmocka_unit_test(a_kill_comes_last),
		cmocka_unit_test(one_that_is_frozen_goes_before_a_smaller_one_is_touched),
		cmocka_unit_test(nobody_else_is_sought_while_one_goes_to_swap),
		cmocka_unit_test(turns_follow_room_and_thrashing),
		cmocka_unit_test(signals_thaw_it_only_a_few_times),
	};

	return cmocka_run_group_tests_name("guard", tests, NULL, NULL);
}
