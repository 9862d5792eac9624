// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The rules of docs/reference/cluster.md, on its example layout: 20 nodes of 100 to 400 W in two
 * racks. */

#include "config/scenario.h"
#include "policy/cluster/admit.h"
#include "policy/cluster/divide.h"
#include "policy/cluster/ledger.h"
#include "policy/cluster/reservation.h"
#include "policy/cluster/share.h"
#include "support/testing.h"

#define W(watts) ((int64_t)(watts)*MW_PER_WATT)
#define NODE(number) (&site.cluster.nodes[(number)-1])

static int try_load(struct site *site, const char *scenario, struct error *error)
{
	put_file("layout",
		 "Entity=rack[1-2] Type=Center Enclosed=n[1-20]\n"
		 "Entity=n[1-20] Type=Node IdleWatts=100 MaxWatts=400 DownWatts=10 "
		 "PowerSaveWatts=5\n");
	put_file("scenario", "%s", scenario);
	return site_load(site, "layout", error) ?: scenario_load(site, "scenario", error);
}

static struct site load(const char *scenario)
{
	struct site site;
	struct error error;

	if (try_load(&site, scenario, &error) < 0)
		fail_msg("%s", error.text);
	return site;
}

static int64_t due(const struct site *site, size_t number)
{
	AUTO_FREE int64_t *dues = cluster_divide(&site->cluster);

	return dues[number - 1];
}

static void confirm(struct cluster_node *node)
{
	node->report.serial = node->entry.serial;
	node->report.cap_mw = node->report.draw_mw = node->entry.grant_mw;
}

static void floors_come_before_any_priority(void **state)
{
	AUTO_SITE struct site site =
		load("Budget=2200\nNodes=n1 Floor=250\nNodes=n2 Priority=99 Demand=300");

	assert_int_equal(due(&site, 1), W(250));
	assert_int_equal(due(&site, 2), W(150));
	assert_int_equal(due(&site, 3), W(100));
}

static void a_level_is_shared_fairly_once_those_above_are_met(void **state)
{
	AUTO_SITE struct site site = load("Budget=2600\n"
					  "Nodes=n1 Priority=5 Demand=300\n"
					  "Nodes=n2 Demand=40\n"
					  "Nodes=n[3,15] Demand=300\n"
					  "Nodes=n4 Priority=-1 Demand=300");

	assert_int_equal(due(&site, 1), W(400));
	assert_int_equal(due(&site, 2), W(140));
	assert_int_equal(due(&site, 3), W(230));
	assert_int_equal(due(&site, 15), W(230));
	assert_int_equal(due(&site, 4), W(100));
}

static void what_nobody_wants_is_spread_as_headroom(void **state)
{
	AUTO_SITE struct site site = load("Budget=2680\nNodes=n1 Demand=300");

	NODE(2)->report.max_mw = W(50); /* the layout knows better */
	assert_int_equal(due(&site, 1), W(400));
	assert_int_equal(due(&site, 2), W(120));
}

static void what_a_full_rack_cannot_take_goes_to_the_other(void **state)
{
	AUTO_SITE struct site site = load("Budget=2500\nCenter=rack1 Budget=1200\n"
					  "Nodes=n[1-2] Priority=9 Demand=300\n"
					  "Nodes=n[3,11-12] Demand=300");

	assert_int_equal(due(&site, 1), W(200));
	assert_int_equal(due(&site, 3), W(100));
	assert_int_equal(due(&site, 11), W(250));
}

static void nodes_that_do_not_report_are_charged_by_their_state(void **state)
{
	AUTO_SITE struct site site = load("Budget=5000\nNodes=n[1-4] Grant=300 State=silent\n"
					  "Nodes=n2 State=down\nNodes=n3 State=sleeping\n"
					  "Nodes=n4 Grant=90\nNodes=n5 State=silent");

	NODE(5)->entry = (struct ledger_entry){};
	ledger_advance(&site.cluster);
	assert_int_equal(node_charge(NODE(1)), W(300));
	assert_int_equal(node_charge(NODE(2)), W(10));
	assert_int_equal(node_charge(NODE(3)), W(5));
	assert_int_equal(node_charge(NODE(4)), W(100));
	assert_int_equal(node_charge(NODE(5)), W(400));

	NODE(2)->declared = NODE_IDLE;
	assert_int_equal(node_charge(NODE(2)), W(100));
	NODE(3)->reporting = true; /* which outweighs what was declared */
	assert_int_equal(node_charge(NODE(3)), W(100));
}

#define HANDING_OVER "Budget=2300\nNodes=n1 Grant=400 Demand=300\nNodes=n2 Priority=1 Demand=300"

static void a_raise_waits_for_the_serial_and_the_meter_of_the_lowered_node(void **state)
{
	AUTO_SITE struct site site = load(HANDING_OVER);

	ledger_advance(&site.cluster);
	assert_int_equal(NODE(1)->entry.grant_mw, W(100));

	NODE(1)->report.cap_mw = NODE(1)->report.draw_mw = W(100); /* a fall that it may undo */
	ledger_advance(&site.cluster);
	assert_int_equal(NODE(2)->entry.grant_mw, W(100));

	confirm(NODE(1));
	NODE(1)->report.draw_mw = UNKNOWN_DRAW;
	ledger_advance(&site.cluster);
	assert_int_equal(NODE(2)->entry.grant_mw, W(100));

	NODE(1)->report.draw_mw = W(300);
	ledger_advance(&site.cluster);
	assert_int_equal(NODE(2)->entry.grant_mw, W(200));

	confirm(NODE(1));
	ledger_advance(&site.cluster);
	assert_int_equal(NODE(2)->entry.grant_mw, W(400));
}

static void others_make_room_when_a_node_is_stuck(void **state)
{
	AUTO_SITE struct site site = load("Budget=2400\nNodes=n[1-2] Grant=400 Demand=300");

	ledger_advance(&site.cluster);
	assert_int_equal(NODE(2)->entry.grant_mw, W(300));
	NODE(1)->stuck = true;
	ledger_advance(&site.cluster);
	assert_int_equal(NODE(1)->entry.grant_mw, W(300));
	assert_int_equal(NODE(2)->entry.grant_mw, W(200));
}

static void nothing_is_raised_inside_a_pending_budget(void **state)
{
	AUTO_SITE struct site site = load("Budget=9000\nCenter=rack1 Budget=1200\n"
					  "Nodes=n1 Grant=400\nNodes=n[2,11] Demand=100");

	ledger_advance(&site.cluster);
	assert_int_equal(NODE(2)->entry.grant_mw, W(100));
	assert_int_equal(NODE(11)->entry.grant_mw, W(400));
}

static void noise_in_demand_changes_no_grant(void **state)
{
	AUTO_SITE struct site site =
		load("Budget=5000\nNodes=n[1-20] Grant=250\n"
		     "Nodes=n[2-20] Demand=300\nNodes=n1 Priority=1 Demand=154");

	ledger_advance(&site.cluster);
	for (size_t i = 1; i <= 20; i++)
		assert_int_equal(NODE(i)->entry.serial, 1);
}

static void a_budget_below_the_safe_shares_is_refused_with_the_remedy(void **state)
{
	AUTO_SITE struct site site = load("Budget=2100 Reserved=101");
	struct error error;

	assert_int_equal(site_check_budget(&site, WHOLE_CLUSTER, &error), -EINVAL);
	assert_contains(error.text, "allow at least 2101 W, lower SafeShare");
	site.cluster.centers[WHOLE_CLUSTER].reserved_mw = W(100);
	assert_int_equal(site_check_budget(&site, WHOLE_CLUSTER, &error), 0);
}

static int64_t reserved(struct site *site, int64_t from, int64_t until)
{
	static const struct reservation reservations[] = {
		{ WHOLE_CLUSTER, 20, 100, 200 },
		{ WHOLE_CLUSTER, 5, 150, 300 },
		{ WHOLE_CLUSTER, 22, 300, 400 },
		{ 1, 1000, 0, 1000 },
	};

	cluster_reserve(&site->cluster, reservations, ARRAY_SIZE(reservations), from, until);
	return site->cluster.centers[WHOLE_CLUSTER].reserved_mw;
}

static void reservations_add_up_only_where_they_overlap(void **state)
{
	AUTO_SITE struct site site = load("");

	assert_int_equal(reserved(&site, 0, 99), 0);
	assert_int_equal(reserved(&site, 40, 100), 20);
	assert_int_equal(reserved(&site, 0, 1000), 25);
	assert_int_equal(reserved(&site, 200, 200), 5);
	assert_int_equal(reserved(&site, 200, 300), 22);
	assert_int_equal(reserved(&site, 400, 500), 0);
	assert_int_equal(site.cluster.centers[1].reserved_mw, 1000);
}

static const char *admit(const char *scenario, size_t number)
{
	AUTO_SITE struct site site = load(scenario);
	struct cluster_admission answer;
	struct error error;
	size_t node;

	site.layout->model.nodes[number - 1].selected = true;
	if (cluster_admit(&site.cluster, &site.layout->model, (struct power_request){}, &answer,
			  &node, &error) < 0)
		return node == number - 1 ? "refused" : "wrong node";
	return answer.verdict.reason ?: "starts";
}

static void admission_counts_live_draw_under_each_budget(void **state)
{
	assert_string_equal(admit("Budget=2350\nNodes=n2 Demand=50 Grant=400", 1), "starts");
	assert_string_equal(admit("Budget=2350\nNodes=n2 Demand=51 Grant=400", 1),
			    "power_not_available");
	assert_string_equal(admit("Budget=2350\nNodes=n2 State=silent Grant=151", 1),
			    "power_not_available");
	assert_string_equal(admit("Budget=2210\nNodes=n2 State=down", 1), "starts");
	assert_string_equal(admit("Budget=2300 Reserved=1", 1), "power_reserved");
	assert_string_equal(admit("Budget=off\nCenter=rack2 Budget=1299", 1), "starts");
	assert_string_equal(admit("Budget=off\nCenter=rack2 Budget=1299", 11),
			    "power_not_available");
	assert_string_equal(admit("Budget=9000\nNodes=n12 State=down", 12), "refused");
}

static void a_node_falls_to_the_lesser_of_its_grant_and_safe_share(void **state)
{
	struct share share = share_at_boot(120);

	assert_int_equal(share_cap(&share, 1), 120);
	share_grant(&share, 300, 5);
	assert_int_equal(share_cap(&share, 4 + GRANT_LIFE_NS), 300);
	assert_int_equal(share_cap(&share, 5 + GRANT_LIFE_NS), 120);
	share_grant(&share, 130, 5);
	share.safe_watts = 200;
	share_withdraw(&share);
	assert_int_equal(share_cap(&share, 6), 130);
}

static void a_bad_scenario_is_refused_with_its_line(void **state)
{
	static const char *const cases[][2] = {
		{ "\nNodes=n21", "scenario:2: the layout has no Node \"n21\"" },
		{ "Center=row Budget=1", "no Center \"row\"" },
		{ "Nodes=n1 Budget=5", "unknown key \"Budget\"; a line with Nodes= takes" },
		{ "Nodes=n1 State=gone", "State: \"gone\" is not one of" },
		{ "Budget=0", "a budget is from 1 W" },
		{ "Nodes=n1 Demand=900MW\nNodes=n1 Demand=900MW", "n1 wants more than the most" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_SITE struct site site = {};
		struct error error;

		assert_int_equal(try_load(&site, cases[i][0], &error), -EINVAL);
		assert_contains(error.text, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(floors_come_before_any_priority),
		scratch_test(a_level_is_shared_fairly_once_those_above_are_met),
		scratch_test(what_nobody_wants_is_spread_as_headroom),
		scratch_test(what_a_full_rack_cannot_take_goes_to_the_other),
		scratch_test(nodes_that_do_not_report_are_charged_by_their_state),
		scratch_test(a_raise_waits_for_the_serial_and_the_meter_of_the_lowered_node),
		scratch_test(others_make_room_when_a_node_is_stuck),
		scratch_test(nothing_is_raised_inside_a_pending_budget),
		scratch_test(noise_in_demand_changes_no_grant),
		scratch_test(a_budget_below_the_safe_shares_is_refused_with_the_remedy),
		scratch_test(reservations_add_up_only_where_they_overlap),
		scratch_test(admission_counts_live_draw_under_each_budget),
		cmocka_unit_test(a_node_falls_to_the_lesser_of_its_grant_and_safe_share),
		scratch_test(a_bad_scenario_is_refused_with_its_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
