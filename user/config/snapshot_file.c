// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/snapshot_file.h"

#include "base/file.h"
#include "config/json_field.h"

#define KEYS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define FACTOR_LIMIT 1e6
#define SECONDS_LIMIT 4e9

struct reader {
	struct snapshot_file *file;
	struct snapshot *snapshot;
	json_t *partitions, *users; /* from name to index; the users are the current queue's */
	json_t *app_ids, *queue_names;
	size_t plans;
	uint64_t wait_ns;
};

/* Gives the name's number, which is the next one if the name is new. */
static size_t intern(json_t *names, const char *name)
{
	if (!json_object_get(names, name))
		json_object_set_new(names, name, json_integer((json_int_t)json_object_size(names)));
	return json_integer_value(json_object_get(names, name));
}

static void require_new(json_t *names, const struct field *field, const char *name)
{
	if (json_object_get(names, name))
		field_fail(field, "\"%.64s\" is used twice", name);
	intern(names, name);
}

static struct amount read_amount(const struct reader *reader, struct field field)
{
	struct amount amount = NO_AMOUNT;
	size_t count = reader->snapshot->resource_count;

	if (field_length(&field) != count)
		field_fail(&field, "must have %zu numbers, one for each of resources", count);
	for (size_t i = 0; i < count; i++)
		amount.of[i] = field_integer(field_item(&field, i), 0);
	return amount;
}

static uint32_t find_partition(const struct reader *reader, const struct field *field,
			       const char *name)
{
	const json_t *index = json_object_get(reader->partitions, name);

	if (!index)
		field_fail(field, "\"%.64s\" is not among the partitions", name);
	return json_integer_value(index);
}

static double optional_number(struct field field, double min, double max, double otherwise)
{
	return field.value ? field_number(field, min, max) : otherwise;
}

static uint64_t read_seconds(struct field field, double otherwise)
{
	return (uint64_t)(optional_number(field, 0, SECONDS_LIMIT, otherwise) * 1000 + 0.5L) *
		NS_PER_MS;
}

static void read_resources(struct reader *reader, struct field resources)
{
	size_t count = field_length(&resources);

	if (count < RESOURCE_EXTRA || count > RESOURCES_LIMIT)
		field_fail(&resources, "must name memory, vcores and at most %d more",
			   RESOURCES_LIMIT - RESOURCE_EXTRA);
	for (size_t i = 0; i < count; i++)
		field_string(field_item(&resources, i));
	reader->snapshot->resource_count = field_failed(&resources) ? 0 : (int)count;
}

/* `settings` starts as zero. Returns the wait before a kill. */
static uint64_t read_settings(const struct reader *reader, struct field field,
			      struct planner_settings *settings)
{
	struct field calculator = field_member(&field, "calculator");
	struct field policy = field_member(&field, "order_policy");
	struct field conservative = field_member(&field, "conservative_drf");
	struct field minimum = field_member(&field, "minimum_allocation");

	field_is_object(&field,
			KEYS("calculator", "order_policy", "total_preemption_per_round",
			     "max_allowable_limit", "minimum_threshold", "conservative_drf",
			     "minimum_allocation", "wait_before_kill"));
	if (calculator.value)
		settings->calculator = field_choice(calculator, KEYS("memory", "dominant"));
	if (policy.value)
		settings->order_policy =
			field_choice(policy, KEYS("userlimit_first", "priority_first"));
	settings->total_preemption_per_round = (float)optional_number(
		field_member(&field, "total_preemption_per_round"), 0, FACTOR_LIMIT, 0.1);
	settings->max_allowable_limit = (float)optional_number(
		field_member(&field, "max_allowable_limit"), 0, FACTOR_LIMIT, 0.2);
	settings->minimum_threshold = (float)optional_number(
		field_member(&field, "minimum_threshold"), 0, FACTOR_LIMIT, 0.5);
	settings->conservative_drf = !conservative.value || field_boolean(conservative);
	settings->minimum_allocation =
		minimum.value ? read_amount(reader, minimum) : (struct amount){ { 1024, 1 } };
	return read_seconds(field_member(&field, "wait_before_kill"), 15);
}

static void read_partitions(struct reader *reader, struct field partitions)
{
	struct snapshot *snapshot = reader->snapshot;
	size_t count = field_length(&partitions);

	if (count > SNAPSHOT_PARTITIONS_LIMIT)
		field_fail(&partitions, "may have at most %d entries", SNAPSHOT_PARTITIONS_LIMIT);
	for (size_t i = 0; i < count && !field_failed(&partitions); i++) {
		struct field partition = field_item(&partitions, i);
		struct field name = field_member(&partition, "name");

		field_is_object(&partition, KEYS("name", "total"));
		require_new(reader->partitions, &name, field_string(name));
		ARRAY_APPEND(snapshot->partition_totals, snapshot->partition_count,
			     read_amount(reader, field_member(&partition, "total")));
	}
}

static void require_new_id(json_t *ids, const struct field *field, int64_t id)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRId64, id);
	require_new(ids, field, text);
}

static void read_container(struct reader *reader, struct field field, json_t *ids,
			   struct container *container)
{
	struct field id = field_member(&field, "id"), partition = field_member(&field, "partition");
	struct field killable = field_member(&field, "killable");
	struct field marked = field_member(&field, "marked_at");

	field_is_object(&field,
			KEYS("id", "size", "priority", "partition", "am", "selected", "killable",
			     "marked_at"));
	container->id = field_integer(id, INT64_MIN);
	require_new_id(ids, &id, container->id);
	container->size = read_amount(reader, field_member(&field, "size"));
	container->priority = field_integer(field_member(&field, "priority"), INT64_MIN);
	container->partition = find_partition(reader, &partition, field_string(partition));
	container->master = field_boolean(field_member(&field, "am"));
	container->selected = field_boolean(field_member(&field, "selected"));
	container->killable = killable.value && field_boolean(killable);
	if (marked.value)
		ARRAY_APPEND(reader->file->marks, reader->file->mark_count,
			     (struct container_mark){ container, read_seconds(marked, 0) });
}

static void read_app(struct reader *reader, struct field field, struct app *app)
{
	struct field id = field_member(&field, "id"), pending = field_member(&field, "pending");
	struct field containers = field_member(&field, "containers");
	AUTO_JSON json_t *container_ids = json_object();
	const char *name;
	json_t *value;

	field_is_object(&field, KEYS("id", "user", "priority", "pending", "containers"));
	app->id = field_integer(id, INT64_MIN);
	require_new_id(reader->app_ids, &id, app->id);
	app->user = intern(reader->users, field_string(field_member(&field, "user")));
	app->priority = field_integer(field_member(&field, "priority"), INT64_MIN);
	if (!field_is_object(&pending, NULL))
		return;
	app->pending = xcalloc(json_object_size(pending.value), sizeof(*app->pending));
	json_object_foreach(pending.value, name, value) {
		struct field entry = field_member(&pending, name);
		struct demand *demand = &app->pending[app->pending_count++];

		demand->partition = find_partition(reader, &entry, name);
		demand->amount = read_amount(reader, entry);
	}
	app->container_count = field_length(&containers);
	app->containers = xcalloc(app->container_count, sizeof(*app->containers));
	for (size_t i = 0; i < app->container_count && !field_failed(&field); i++)
		read_container(reader, field_item(&containers, i), container_ids,
			       &app->containers[i]);
}

static struct amount *use_by_user(const struct app_queue *queue, uint32_t partition)
{
	struct amount *used = xcalloc(queue->user_count, sizeof(*used));

	for (size_t i = 0; i < queue->app_count; i++) {
		const struct app *app = &queue->apps[i];

		for (size_t j = 0; j < app->container_count; j++)
			if (app->containers[j].partition == partition)
				used[app->user] =
					amount_add(used[app->user], app->containers[j].size);
	}
	return used;
}

static float *read_weights(const struct reader *reader, struct field field)
{
	float *weights = xcalloc(json_object_size(reader->users), sizeof(*weights));
	const char *name;
	json_t *index;

	if (field.value)
		field_is_object(&field, NULL);
	json_object_foreach(reader->users, name, index)
		weights[json_integer_value(index)] =
			(float)optional_number(field_member(&field, name), 1e-6, FACTOR_LIMIT, 1);
	return weights;
}

static void compute_limits(const struct reader *reader, const struct field *field,
			   struct field maximum, struct app_queue *queue,
			   struct allotment *allotment)
{
	const struct snapshot *snapshot = reader->snapshot;
	const struct planner_settings *settings = settings_of(snapshot, queue);
	struct calculator partition = { settings->calculator, snapshot->resource_count,
					snapshot->partition_totals[allotment->partition] };
	struct field factor = field_member(field, "factor");
	AUTO_FREE struct amount *used = use_by_user(queue, allotment->partition);
	struct user_limit_rule rule = {
		.percent = optional_number(field_member(field, "percent"), 0, 100, 100),
		.factor = (float)optional_number(factor, -1, FACTOR_LIMIT, 1),
		.guaranteed = allotment->guaranteed,
		.maximum = maximum.value ? read_amount(reader, maximum) : partition.total,
		.minimum_allocation = settings->minimum_allocation,
	};

	if (!queue->weights)
		queue->weights = read_weights(reader, field_member(field, "weights"));
	if (rule.factor < 0 && rule.factor != -1)
		field_fail(&factor, "must be -1, or not negative");
	if (field_is_object(field, KEYS("percent", "factor", "weights")))
		allotment->limit_per_weight = user_limit_per_weight(
			&partition, &rule, used, queue->weights, queue->user_count);
}

static void read_limits(const struct reader *reader, struct field limits, bool computed,
			struct allotment *allotment)
{
	const char *name;
	json_t *index;

	if ((computed && !limits.value) || !field_is_object(&limits, NULL))
		return;
	if (!computed)
		allotment->user_limits =
			xcalloc(json_object_size(reader->users), sizeof(struct amount));
	json_object_foreach(reader->users, name, index) {
		struct field limit = field_member(&limits, name);
		uint32_t user = json_integer_value(index);

		if (limit.value && computed)
			ARRAY_APPEND(allotment->exceptions, allotment->exception_count,
				     (struct named_limit){ user, read_amount(reader, limit) });
		else if (limit.value)
			allotment->user_limits[user] = read_amount(reader, limit);
		else if (!computed)
			field_fail(&limit,
				   "is missing; give it, or give the queue a user_limit rule");
	}
}

static void read_allotment(const struct reader *reader, struct field field,
			   const struct field *rule, struct app_queue *queue)
{
	struct allotment *allotment = &queue->allotments[queue->allotment_count++];

	allotment->partition = find_partition(reader, &field, field.key);
	field_is_object(&field,
			KEYS("guaranteed", "used", "pending", "inter_queue_target", "user_limits",
			     "maximum"));
	allotment->guaranteed = read_amount(reader, field_member(&field, "guaranteed"));
	allotment->used = read_amount(reader, field_member(&field, "used"));
	allotment->pending = read_amount(reader, field_member(&field, "pending"));
	allotment->inter_queue_target =
		read_amount(reader, field_member(&field, "inter_queue_target"));
	if (rule->value && !field_failed(&field))
		compute_limits(reader, rule, field_member(&field, "maximum"), queue, allotment);
	read_limits(reader, field_member(&field, "user_limits"), rule->value, allotment);
}

static void read_queue(struct reader *reader, struct field field, struct app_queue *queue)
{
	struct field name = field_member(&field, "name"), apps = field_member(&field, "apps");
	struct field partitions = field_member(&field, "partitions");
	struct field rule = field_member(&field, "user_limit");
	struct field settings = field_member(&field, "settings");
	uint64_t *wait_ns = &reader->file->waits_ns[queue - reader->snapshot->queues];
	const char *key;
	json_t *value;

	field_is_object(&field,
			KEYS("name", "ordering", "preemption_disabled", "partitions", "apps",
			     "user_limit", "settings"));
	*wait_ns = reader->wait_ns;
	if (settings.value) {
		queue->own_settings = xcalloc(1, sizeof(*queue->own_settings));
		*wait_ns = read_settings(reader, settings, queue->own_settings);
	}
	require_new(reader->queue_names, &name, field_string(name));
	queue->fair = field_choice(field_member(&field, "ordering"), KEYS("fifo", "fair"));
	queue->preemption_disabled = field_boolean(field_member(&field, "preemption_disabled"));
	queue->app_count = field_length(&apps);
	queue->apps = xcalloc(queue->app_count, sizeof(*queue->apps));
	reader->plans += (queue->app_count + 1) * reader->snapshot->partition_count;
	if (reader->plans > SNAPSHOT_PLANS_LIMIT)
		field_fail(&apps, "queues and apps, times partitions, may come to at most %d",
			   SNAPSHOT_PLANS_LIMIT);
	json_object_clear(reader->users);
	for (size_t i = 0; i < queue->app_count && !field_failed(&field); i++)
		read_app(reader, field_item(&apps, i), &queue->apps[i]);
	queue->user_count = json_object_size(reader->users);
	if (!field_is_object(&partitions, NULL))
		return;
	queue->allotments = xcalloc(json_object_size(partitions.value), sizeof(struct allotment));
	json_object_foreach(partitions.value, key, value)
		if (!field_failed(&field))
			read_allotment(reader, field_member(&partitions, key), &rule, queue);
}

static int read_document(struct snapshot_file *file, struct error *error)
{
	AUTO_JSON json_t *partitions = json_object(), *users = json_object();
	AUTO_JSON json_t *app_ids = json_object(), *queue_names = json_object();
	struct snapshot *snapshot = &file->snapshot;
	struct reader reader = { file, snapshot, partitions, users, app_ids, queue_names, 0, 0 };
	struct json_problem problem = { .error = error };
	struct field root = { .value = file->document, .problem = &problem };
	struct field queues = field_member(&root, "queues"), now = field_member(&root, "now");

	field_is_object(&root, NULL);
	read_resources(&reader, field_member(&root, "resources"));
	reader.wait_ns =
		read_settings(&reader, field_member(&root, "settings"), &snapshot->settings);
	read_partitions(&reader, field_member(&root, "partitions"));
	snapshot->queue_count = field_length(&queues);
	snapshot->queues = xcalloc(snapshot->queue_count, sizeof(*snapshot->queues));
	file->waits_ns = xcalloc(snapshot->queue_count, sizeof(*file->waits_ns));
	for (size_t i = 0; i < snapshot->queue_count && !problem.found; i++)
		read_queue(&reader, field_item(&queues, i), &snapshot->queues[i]);
	if (file->mark_count > 0 && !now.value)
		field_fail(&now, "is missing; marked_at needs the time of the round");
	file->now_ns = read_seconds(now, 0);
	return problem.found ? -EINVAL : 0;
}

int snapshot_file_take(json_t *document, struct snapshot_file *ret, struct error *error)
{
	ret->document = json_incref(document);
	return read_document(ret, error);
}

int snapshot_file_parse(const char *text, size_t size, struct snapshot_file *ret,
			struct error *error)
{
	size_t start = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
	json_error_t problem;

	ret->document = json_loadb(text + start, size - start, JSON_REJECT_DUPLICATES, &problem);
	if (!ret->document)
		return error_set(error, -EINVAL, "line %d, column %d: bad JSON: %s", problem.line,
				 problem.column, problem.text);
	return read_document(ret, error);
}

int snapshot_file_load(const char *path, struct snapshot_file *ret, struct error *error)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	int r = file_read(streq(path, "-") ? "/dev/stdin" : path, SNAPSHOT_LIMIT_BYTES, &text,
			  &size);

	if (r == -EFBIG)
		return error_set(error, -EINVAL, "%s: a snapshot may be at most %" PRIu64 " MiB",
				 path, SNAPSHOT_LIMIT_BYTES / MIB);
	if (r < 0)
		return error_set(error, -EINVAL, "cannot read %s: %s", path, strerror(-r));
	r = snapshot_file_parse(text, size, ret, error);
	if (r < 0)
		error_prefix(error, "%s: ", path);
	return r;
}

void snapshot_file_free(struct snapshot_file *file)
{
	snapshot_free(&file->snapshot);
	json_decref(file->document);
	free(file->marks);
	free(file->waits_ns);
}

static const json_t *entry(const json_t *object, const char *key, size_t index)
{
	return json_array_get(json_object_get(object, key), index);
}

const char *snapshot_resource_name(const struct snapshot_file *file, size_t resource)
{
	return json_string_value(entry(file->document, "resources", resource));
}

const char *snapshot_partition_name(const struct snapshot_file *file, size_t partition)
{
	return json_get_text(entry(file->document, "partitions", partition), "name");
}

const char *snapshot_queue_name(const struct snapshot_file *file, const struct app_queue *queue)
{
	return json_get_text(entry(file->document, "queues", queue - file->snapshot.queues),
			     "name");
}

const char *snapshot_user_name(const struct snapshot_file *file, const struct app_queue *queue,
			       const struct app *app)
{
	const json_t *object = entry(file->document, "queues", queue - file->snapshot.queues);

	return json_get_text(entry(object, "apps", app - queue->apps), "user");
}
