// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/snapshot_writer.h"

#include "policy/preempt/resources.h"

#define PARTITION "" /* as YARN names the default one */

static json_t *amount_json(struct amount amount, int count)
{
	json_t *list = json_array();

	for (int i = 0; i < count; i++)
		json_array_append_new(list, json_integer(amount.of[i]));
	return list;
}

/* The factors are not rounded, since their last bit can change a product. */
static json_t *settings_json(const struct planner_settings *settings, uint64_t wait_ns, int count)
{
	json_t *object = json_pack(
		"{ss ss sf sf sf sb so}", "calculator",
		settings->calculator == CALCULATOR_MEMORY ? "memory" : "dominant", "order_policy",
		settings->order_policy == USERLIMIT_FIRST ? "userlimit_first" : "priority_first",
		"total_preemption_per_round", (double)settings->total_preemption_per_round,
		"max_allowable_limit", (double)settings->max_allowable_limit, "minimum_threshold",
		(double)settings->minimum_threshold, "conservative_drf", settings->conservative_drf,
		"minimum_allocation", amount_json(settings->minimum_allocation, count));

	json_put_time(object, "wait_before_kill", wait_ns);
	return object;
}

static json_t *containers_json(json_t *document, const struct app *app,
			       const struct snapshot_labels *labels, int count)
{
	json_t *list = json_array();

	for (size_t i = 0; i < app->container_count; i++) {
		const struct container *container = &app->containers[i];
		uint64_t mark_ns = labels->mark_ns ?
			labels->mark_ns(app, container, labels->context) :
			NO_VALUE;
		json_t *object =
			json_pack("{sI so sI ss sb sb sb}", "id", (json_int_t)container->id, "size",
				  amount_json(container->size, count), "priority",
				  (json_int_t)container->priority, "partition", PARTITION, "am",
				  container->master, "selected", container->selected, "killable",
				  container->killable);

		if (mark_ns != NO_VALUE) {
			json_put_time(object, "marked_at", mark_ns);
			json_put_time(document, "now", labels->now_ns);
		}
		json_array_append_new(list, object);
	}
	return list;
}

static json_t *allotment_json(const struct app_queue *queue, const struct snapshot_labels *labels,
			      int count)
{
	const struct allotment *allotment = queue->allotments;
	json_t *limits = json_object();

	for (size_t i = 0; i < queue->user_count; i++)
		json_object_set_new(limits, labels->users[i],
				    amount_json(allotment->user_limits[i], count));
	return json_pack("{so so so so so}", "guaranteed",
			 amount_json(allotment->guaranteed, count), "used",
			 amount_json(allotment->used, count), "pending",
			 amount_json(allotment->pending, count), "inter_queue_target",
			 amount_json(allotment->inter_queue_target, count), "user_limits", limits);
}

static void begin_document(json_t *document, const struct snapshot *snapshot, json_t *settings)
{
	json_t *names = json_array();

	for (int i = 0; i < snapshot->resource_count; i++)
		json_array_append_new(names, json_string(resources[i].name));
	json_object_set_new(document, "resources", names);
	json_object_set_new(document, "settings", settings);
	json_object_set_new(
		document, "partitions",
		json_pack("[{ss so}]", "name", PARTITION, "total",
			  amount_json(snapshot->partition_totals[0], snapshot->resource_count)));
	json_object_set_new(document, "queues", json_array());
}

void snapshot_put_queue(json_t *document, const struct snapshot *snapshot,
			const struct snapshot_labels *labels)
{
	const struct app_queue *queue = snapshot->queues;
	int count = snapshot->resource_count;
	json_t *settings = settings_json(&snapshot->settings, labels->wait_ns, count);
	json_t *object = json_object(), *apps = json_array();

	json_put_text(object, "name", labels->queue);
	if (json_object_get(document, "queues"))
		json_object_set_new(object, "settings", settings);
	else
		begin_document(document, snapshot, settings);
	json_put_text(object, "ordering", queue->fair ? "fair" : "fifo");
	json_put_bool(object, "preemption_disabled", queue->preemption_disabled);
	json_object_set_new(object, "partitions",
			    json_pack("{so}", PARTITION, allotment_json(queue, labels, count)));
	for (const struct app *app = queue->apps; app < queue->apps + queue->app_count; app++)
		json_array_append_new(
			apps,
			json_pack("{sI ss sI s{so} so}", "id", (json_int_t)app->id, "user",
				  labels->users[app->user], "priority", (json_int_t)app->priority,
				  "pending", PARTITION, amount_json(app->pending->amount, count),
				  "containers", containers_json(document, app, labels, count)));
	json_object_set_new(object, "apps", apps);
	json_array_append_new(json_object_get(document, "queues"), object);
}
