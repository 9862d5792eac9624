// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/queues.h"

#include "base/host.h"
#include "base/units.h"
#include "config/accounts.h"
#include "config/holders.h"

#define BLANKS " \t"
#define LIST_LIMIT 50000
#define WEIGHT_LEAST 0.001
#define WEIGHT_MOST 1000
#define PERCENT_SLACK 0.001 /* so that 33.4 + 33.3 + 33.3, as floats, is not too much */

static const char *place_of(const json_t *places, const struct queue_settings *queue,
			    const char *key)
{
	AUTO_FREE char *name = xasprintf("queue/%s/%s", queue->name, key);

	return places ? json_get_text(places, name) : "a removed queue";
}

static bool find_id(const char *name, bool group, uint64_t *ret_id)
{
	struct error unused;
	int64_t number;

	if (host.accounts->find_id(name, group, ret_id) == 0)
		return true;
	if (parse_integer(name, 0, UINT32_MAX, &number, &unused) < 0)
		return false;
	*ret_id = number;
	return true;
}

static bool look_up(struct diagnostics *diagnostics, const char *place, const char *name,
		    bool group, uint64_t *ret_id)
{
	if (find_id(name, group, ret_id))
		return true;
	account_warn_unknown(diagnostics, place, name, group,
			     "it is left out until a reload finds it, unless it was known before");
	return false;
}

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && strchr(BLANKS, end[-1]))
		*--end = '\0';
	return text + strspn(text, BLANKS);
}

static bool is_member_known(const char *name)
{
	return find_id(name + (*name == '@'), *name == '@', &(uint64_t){ 0 });
}

static bool is_each_word_known(const char *item)
{
	AUTO_FREE char *words = xstrdup(item);
	char *state = NULL, *word = strtok_r(words, BLANKS, &state);

	while (word && is_member_known(word))
		word = strtok_r(NULL, BLANKS, &state);
	return !word;
}

/* Spaces also separate names, so "@domain users" is one only if the directory says so. */
static bool is_one_name(const char *item, const char *place, struct diagnostics *diagnostics)
{
	bool is_known;

	if (!strpbrk(item, BLANKS))
		return true;
	is_known = is_member_known(item);
	if (!is_each_word_known(item)) {
		if (!is_known)
			diagnose_warning(diagnostics, place,
					 "there is no \"%.64s\", so its words are taken one by one",
					 item);
		return is_known;
	}
	if (is_known)
		diagnose_warning(diagnostics, place,
				 "\"%.64s\" is taken as several names; for the one account of that "
				 "name, give its number",
				 item);
	return false;
}

/* Each name is a question to the directory server. */
static bool is_too_long(const char *list, const char *place, struct diagnostics *diagnostics)
{
	size_t words = 0;

	for (; *(list += strspn(list, BLANKS ",")); list += strcspn(list, BLANKS ","))
		words++;
	if (words > LIST_LIMIT)
		diagnose_mistake(diagnostics, place, "the list has more than %d words", LIST_LIMIT);
	return words > LIST_LIMIT;
}

static void read_users(struct queue_settings *queue, const char *place,
		       struct diagnostics *diagnostics)
{
	AUTO_FREE char *list = xstrdup(queue->users);

	if (is_too_long(list, place, diagnostics))
		return;
	for (char *rest = list, *item; (item = strsep(&rest, ","));) {
		const char *separators =
			is_one_name(item = trim(item), place, diagnostics) ? "" : BLANKS;
		char *state = NULL;

		for (char *name = strtok_r(item, separators, &state); name;
		     name = strtok_r(NULL, separators, &state)) {
			struct queue_member member = { .is_group = name[0] == '@' };

			if (look_up(diagnostics, place, name + member.is_group, member.is_group,
				    &member.id))
				ARRAY_APPEND(queue->members, queue->member_count, member);
		}
	}
}

/* A name runs up to its colon, spaces and all. */
static void read_weights(struct queue_settings *queue, const char *place,
			 struct diagnostics *diagnostics)
{
	AUTO_FREE char *list = xstrdup(queue->weights);

	if (is_too_long(list, place, diagnostics))
		return;
	for (char *rest = list;
	     rest && *(rest += strspn(rest, BLANKS ",")) && !diagnostics_are_full(diagnostics);) {
		bool has_weight = rest[strcspn(rest, ":,")] == ':';
		const char *name = strsep(&rest, ":,"),
			   *number = has_weight ? strsep(&rest, BLANKS ",") : NULL;
		struct error error;
		uint64_t uid;
		double weight;

		if (!has_weight)
			diagnose_mistake(diagnostics, place,
					 "Weights: \"%.64s\" is not USER:WEIGHT, as in alice:2",
					 name);
		else if (parse_number(number, WEIGHT_LEAST, WEIGHT_MOST, &weight, &error) < 0)
			diagnose_mistake(diagnostics, place, "Weights: %.64s: %s", name,
					 error.text);
		else if (look_up(diagnostics, place, name, false, &uid))
			ARRAY_APPEND(queue->rules.weights, queue->rules.weight_count,
				     (struct user_weight){ uid, (float)weight });
	}
}

void queue_derive_rules(struct queue_settings *queue, const json_t *places,
			struct diagnostics *diagnostics)
{
	struct queue_rules *rules = &queue->rules;

	rules->guarantee = (double)queue->guarantee_percent / 100;
	rules->fair = queue->ordering == ORDERING_FAIR;
	rules->user_percent = queue->min_user_share_percent;
	rules->user_factor = queue->max_user_share_percent / 100;
	rules->planner.total_preemption_per_round = queue->round_limit_percent / 100;
	rules->planner.max_allowable_limit = queue->queue_limit_percent / 100;
	rules->planner.minimum_threshold = queue->threshold_percent / 100;
	rules->planner.minimum_allocation = (struct amount){ {
		(int64_t)round_up_to_mib(queue->min_allocation_bytes),
		(int64_t)(queue->min_allocation_cpus * MILLI_CPUS),
	} };
	if (queue->users && strcasecmp(queue->users, "ALL") != 0) {
		queue->restricted = true;
		read_users(queue, place_of(places, queue, "Users"), diagnostics);
	}
	if (queue->weights)
		read_weights(queue, place_of(places, queue, "Weights"), diagnostics);
}

void queues_settle(struct settings *settings, const json_t *places, struct diagnostics *diagnostics)
{
	struct queue_settings *first = settings->queues; /* the default queue */
	const char *too_much_at = NULL;
	double percent = 0;

	for (size_t i = 0; i < settings->queue_count; i++) {
		percent += settings->queues[i].guarantee_percent;
		if (!too_much_at && percent > 100 + PERCENT_SLACK)
			too_much_at = place_of(places, &settings->queues[i], "Guarantee");
	}
	if (too_much_at)
		diagnose_mistake(
			diagnostics, too_much_at,
			"Guarantee: the queues' guarantees come to %g%% of the node; lower "
			"some, to 100%% in all",
			percent);
	if (!place_of(places, first, "Guarantee"))
		first->guarantee_percent = (float)MAX(100 - percent, 0);
	for (size_t i = 0; i < settings->queue_count; i++)
		queue_derive_rules(&settings->queues[i], places, diagnostics);
}

static bool same_list(const char *a, const char *b)
{
	return a && b && streq(a, b);
}

static void inherit_ids(struct queue_settings *queue, struct queue_settings *old)
{
	if (same_list(queue->users, old->users) && queue->member_count < old->member_count) {
		free(queue->members);
		queue->members = TAKE_PTR(old->members);
		queue->member_count = old->member_count;
		old->member_count = 0;
	}
	if (same_list(queue->weights, old->weights) &&
	    queue->rules.weight_count < old->rules.weight_count) {
		free(queue->rules.weights);
		queue->rules.weights = TAKE_PTR(old->rules.weights);
		queue->rules.weight_count = old->rules.weight_count;
		old->rules.weight_count = 0;
	}
}

void queues_inherit_ids(struct settings *settings, struct settings *old)
{
	for (size_t i = 0; i < settings->queue_count; i++) {
		struct queue_settings *was =
			holder_find(old, section_find("queue"), settings->queues[i].name);

		if (was)
			inherit_ids(&settings->queues[i], was);
	}
}

void queues_release(struct settings *settings)
{
	for (size_t i = 0; i < settings->queue_count; i++) {
		free(settings->queues[i].members);
		free(settings->queues[i].rules.weights);
	}
}

bool queue_admits(const struct queue_settings *queue, uid_t uid, const gid_t *groups,
		  size_t group_count)
{
	for (size_t i = 0; i < queue->member_count; i++) {
		const struct queue_member *member = &queue->members[i];

		if (!member->is_group && member->id == uid)
			return true;
		for (size_t j = 0; member->is_group && j < group_count; j++)
			if (member->id == groups[j])
				return true;
	}
	return uid == 0 || !queue->restricted;
}
