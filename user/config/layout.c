// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Lines may come in any order, so they are all read first, then merged, then joined into a tree. */
#include "config/layout.h"

#include "base/units.h"
#include "config/layout_line.h"

/* Bounds the time that lines which name the same entities over and over can take. */
#define REDEFINITIONS_LIMIT 1000000

struct layout_segment {
	enum entity_type type;
	size_t first_index; /* among the nodes, or the centers */
};

struct entity_line {
	struct name_list entities;
	char *enclosed;
	uint64_t enclosed_count;
	struct entity_values values;
};

struct definition {
	struct entity_values *values; /* a line's, or the segment's own once lines are merged */
	bool merged;
};

struct loader {
	struct layout *layout;
	struct diagnostics *diagnostics;
	size_t earlier_mistakes; /* in other files */
	char **paths;
	size_t path_count;
	struct entity_line *lines;
	size_t line_count;
	char *root;
	struct layout_place root_place;

	struct entity_line *line; /* the one being applied */
	struct definition *definitions; /* by segment */
	size_t redefinitions;
	uint64_t *enclosed; /* a bit for each name */
	struct layout_place *center_places; /* where each was enclosed */
};

/* One line's Enclosed being dealt out to its entities. */
struct dealing {
	struct loader *loader;
	struct name_span *parents;
	size_t parent_count, next;
	uint64_t share, dealt; /* to each parent; to the present one */
};

static void loader_free(struct loader *loader)
{
	for (size_t i = 0; loader->definitions && i < loader->layout->names.segment_count; i++) {
		if (loader->definitions[i].merged) {
			free(loader->definitions[i].values->steps);
			free(loader->definitions[i].values);
		}
	}
	for (size_t i = 0; i < loader->line_count; i++) {
		free(loader->lines[i].enclosed);
		free(loader->lines[i].values.steps);
	}
	for (size_t i = 0; i < loader->path_count; i++)
		free(loader->paths[i]);
	free(loader->paths);
	free(loader->lines);
	free(loader->root);
	free(loader->definitions);
	free(loader->enclosed);
	free(loader->center_places);
}

void layout_free(struct layout *layout)
{
	if (!layout)
		return;
	for (size_t i = 0; i < layout->model.node_count; i++)
		free(layout->model.nodes[i].step_khz);
	name_index_free(&layout->names);
	free(layout->model.nodes);
	free(layout->nodes);
	free(layout->centers);
	free(layout->segments);
	free(layout);
}

struct name layout_name(const struct layout *layout, const struct layout_entity *entity)
{
	return name_index_name(&layout->names, entity->segment, entity->offset);
}

static void fail_at(const struct loader *loader, struct layout_place place,
		    const struct error *error)
{
	AUTO_FREE char *text = xasprintf("%s:%u", place.path, place.line);

	diagnose_mistake(loader->diagnostics, text, "%s", error->text);
}

static bool is_sound(const struct loader *loader)
{
	return loader->diagnostics->mistakes == loader->earlier_mistakes;
}

static bool goes_on(const struct loader *loader)
{
	return !diagnostics_are_full(loader->diagnostics);
}

/* Makes the entity the subject of the message. */
static int blame(const struct layout *layout, size_t segment, uint64_t offset, struct error *error)
{
	error_prefix(error, "%s ", name_index_name(&layout->names, segment, offset).text);
	return -EINVAL;
}

static struct layout_place place_of(struct loader *loader, const struct config_line *line)
{
	if (loader->path_count == 0 || !streq(loader->paths[loader->path_count - 1], line->path))
		ARRAY_APPEND(loader->paths, loader->path_count, xstrdup(line->path));
	return (struct layout_place){ loader->paths[loader->path_count - 1], line->number };
}

static int given_twice(const struct config_pair *pair, struct error *error)
{
	return error_set(error, -EINVAL, "%s is given twice; join the names with a comma",
			 pair->key);
}

static int take_pair(struct loader *loader, struct entity_line *entry,
		     const struct config_pair *pair, struct error *error)
{
	int64_t priority;

	if (key_is(pair->key, "Entity"))
		return entry->entities.run_count ?
			given_twice(pair, error) :
			name_index_add(&loader->layout->names, pair->value, &entry->entities,
				       error);
	if (key_is(pair->key, "Enclosed")) {
		if (entry->enclosed)
			return given_twice(pair, error);
		entry->enclosed = xstrdup(pair->value);
		entry->values.encloses = true;
		return hostlist_count(pair->value, &entry->enclosed_count, error);
	}
	if (key_is(pair->key, "Priority"))
		return parse_integer(pair->value, 0, UINT32_MAX, &priority, error) ? -EINVAL : 0;
	if (!key_is(pair->key, "Root"))
		return entity_values_take(&entry->values, pair, error);
	free(loader->root);
	loader->root = xstrdup(pair->value);
	loader->root_place = entry->values.place;
	return 0;
}

static int read_line(struct config_line *line, void *context, struct error *error)
{
	struct loader *loader = context;
	struct entity_line *entry;

	if (line->opens_section)
		return error_set(error, -EINVAL, "a layout has no sections");
	ARRAY_APPEND(loader->lines, loader->line_count,
		     (struct entity_line){ .values.place = place_of(loader, line) });
	entry = &loader->lines[loader->line_count - 1];
	for (size_t i = 0; i < line->pair_count && goes_on(loader); i++)
		if (take_pair(loader, entry, &line->pairs[i], error) < 0)
			config_refuse(line, line->pairs[i].line, error);
	entry->values.is_spoiled = line->is_spoiled;
	if (entry->entities.run_count)
		return 0;
	loader->line_count--;
	free(entry->enclosed);
	free(entry->values.steps);
	if (!line->is_spoiled &&
	    (entry->values.encloses || entry->values.given || entry->values.type))
		return error_set(error, -EINVAL,
				 "this line has no Entity=; to continue the line above, "
				 "end that with a backslash");
	return 0;
}

static int define_span(struct name_span span, void *context, struct error *error)
{
	struct loader *loader = context;
	struct definition *definition = &loader->definitions[span.segment];
	const struct entity_values *earlier = definition->values;

	if (!earlier) {
		definition->values = &loader->line->values;
		return 0;
	}
	if (++loader->redefinitions > REDEFINITIONS_LIMIT)
		return error_set(error, -EINVAL, "entities are named again more than %d times",
				 REDEFINITIONS_LIMIT);
	if (!definition->merged) {
		*definition = (struct definition){ xcalloc(1, sizeof(*earlier)), true };
		entity_values_merge(definition->values, earlier, error);
	}
	if (entity_values_merge(definition->values, &loader->line->values, error) < 0)
		return blame(loader->layout, span.segment, 0, error);
	return 0;
}

static struct power_node node_from(const struct entity_values *values)
{
	struct power_node node = {
		.down_mw = (int64_t)values->values[KEY_DOWN_WATTS],
		.sleep_mw = (int64_t)values->values[KEY_POWER_SAVE_WATTS],
		.current_mw = (int64_t)values->values[KEY_CURRENT_POWER],
		.step_count = values->step_count,
	};

	if (node.step_count > 0) {
		node.step_khz = xcalloc(2 * node.step_count, sizeof(uint64_t));
		node.step_mw = (int64_t *)node.step_khz + node.step_count;
		memcpy(node.step_khz, values->steps, node.step_count * sizeof(uint64_t));
	}
	return node;
}

static int add_entities(struct layout *layout, size_t segment, const struct entity_values *values,
			struct error *error)
{
	bool is_node = values->type == ENTITY_NODE;
	size_t first = is_node ? layout->model.node_count : layout->center_count;
	uint64_t count = layout->names.segments[segment].count;

	layout->segments[segment] = (struct layout_segment){ values->type, first };
	if (values->type == ENTITY_CORE)
		return 0;
	if (first + count > LAYOUT_NODES_LIMIT)
		return error_set(error, -EINVAL, "starts too many of Type=%s: the limit is %d",
				 entity_type_name(values->type), LAYOUT_NODES_LIMIT);
	for (uint64_t offset = 0; offset < count; offset++) {
		struct layout_entity entity = { segment, offset, NO_CENTER };
		size_t index = layout->model.node_count;

		if (is_node) {
			ARRAY_APPEND(layout->nodes, index, entity);
			ARRAY_APPEND(layout->model.nodes, layout->model.node_count,
				     node_from(values));
		} else {
			ARRAY_APPEND(layout->centers, layout->center_count, entity);
		}
	}
	layout->model.has_frequencies |= values->step_count > 0;
	return 0;
}

/* Once for a line, however many entities it has. */
static void refuse_entity(const struct loader *loader, size_t segment, uint64_t offset,
			  struct error *error)
{
	struct entity_values *values = loader->definitions[segment].values;

	blame(loader->layout, segment, offset, error);
	fail_at(loader, values->place, error);
	values->is_spoiled = true;
}

static void define_entities(struct loader *loader, struct error *error)
{
	struct layout *layout = loader->layout;

	loader->definitions = xcalloc(layout->names.segment_count, sizeof(struct definition));
	layout->segments = xcalloc(layout->names.segment_count, sizeof(struct layout_segment));
	for (size_t i = 0; i < loader->line_count && loader->redefinitions <= REDEFINITIONS_LIMIT;
	     i++) {
		loader->line = &loader->lines[i];
		if (name_index_walk_added(&layout->names, loader->line->entities, define_span,
					  loader, error) < 0)
			fail_at(loader, loader->line->values.place, error);
	}
	for (size_t i = 0; i < layout->names.segment_count && goes_on(loader); i++) {
		const struct entity_values *values = loader->definitions[i].values;

		if (values && !values->is_spoiled &&
		    (entity_values_check(values, error) < 0 ||
		     add_entities(layout, i, values, error) < 0))
			refuse_entity(loader, i, 0, error);
	}
}

static int add_cores(struct power_node *node, const struct entity_values *core, uint64_t count,
		     struct error *error)
{
	for (size_t step = 0; step < node->step_count; step++) {
		if (step >= core->step_count || core->steps[step] == NO_VALUE)
			return error_set(error, -EINVAL,
					 "(%s:%u) has no Cpufreq%zuWatts, which its node needs",
					 core->place.path, core->place.line, step + 1);
		node->step_mw[step] += (int64_t)(count * core->steps[step]);
	}
	node->cores += count;
	node->idle_mw += (int64_t)(count * core->values[KEY_IDLE_CORE_WATTS]);
	node->max_mw += (int64_t)(count * core->values[KEY_MAX_CORE_WATTS]);
	return 0;
}

static int mark_enclosed(struct loader *loader, struct name_span span, struct error *error)
{
	uint64_t first = loader->layout->names.segments[span.segment].ordinal;
	uint64_t end = first + span.offset + span.count;

	for (uint64_t at = first + span.offset; at < end; at += 64 - at % 64) {
		uint64_t *word = &loader->enclosed[at / 64];
		uint64_t bits = UINT64_MAX >> (64 - MIN(end - at, 64)) << at % 64;

		if (*word & bits) {
			error_format(error, "is enclosed twice, or in a cycle");
			return blame(loader->layout, span.segment,
				     at / 64 * 64 + __builtin_ctzll(*word & bits) - first, error);
		}
		*word |= bits;
	}
	return 0;
}

/* The parent is the first name of its span. */
static int enclose(struct loader *loader, struct name_span parent, struct name_span children,
		   struct error *error)
{
	struct layout *layout = loader->layout;
	struct layout_segment outer = layout->segments[parent.segment];
	struct layout_segment inner = layout->segments[children.segment];
	size_t index = outer.first_index + parent.offset;

	if (outer.type != (inner.type == ENTITY_CORE ? ENTITY_NODE : ENTITY_CENTER)) {
		error_format(error, "is a %s, which a %s cannot enclose%s",
			     entity_type_name(inner.type), entity_type_name(outer.type),
			     inner.type < outer.type || parent.segment == children.segment ?
				     ": that could make a cycle" :
				     "");
		return blame(layout, children.segment, children.offset, error);
	}
	if (mark_enclosed(loader, children, error) < 0)
		return -EINVAL;
	if (inner.type == ENTITY_CORE)
		return add_cores(&layout->model.nodes[index],
				 loader->definitions[children.segment].values, children.count,
				 error) < 0 ?
			blame(layout, children.segment, children.offset, error) :
			0;
	for (size_t i = inner.first_index + children.offset; children.count-- > 0; i++) {
		if (inner.type == ENTITY_NODE) {
			layout->nodes[i].center = index;
		} else {
			layout->centers[i].center = index;
			loader->center_places[i] = loader->line->values.place;
		}
	}
	return 0;
}

static int collect_parents(struct name_span span, void *context, struct error *error)
{
	struct dealing *dealing = context;

	ARRAY_APPEND(dealing->parents, dealing->parent_count, span);
	return 0;
}

static int deal_span(struct name_span span, void *context, struct error *error)
{
	struct dealing *dealing = context;

	while (span.count > 0) {
		struct name_span *parent = &dealing->parents[dealing->next];
		struct name_span part = span;

		part.count = MIN(span.count, dealing->share - dealing->dealt);
		if (enclose(dealing->loader, *parent, part, error) < 0)
			return -EINVAL;
		span.offset += part.count;
		span.count -= part.count;
		dealing->dealt = (dealing->dealt + part.count) % dealing->share;
		if (dealing->dealt == 0) {
			parent->offset++;
			dealing->next += --parent->count == 0;
		}
	}
	return 0;
}

/* As in Slurm, the entities of one line take equal shares of its Enclosed, in order. */
static int deal_enclosed(struct loader *loader, struct error *error)
{
	const struct name_index *names = &loader->layout->names;
	const struct entity_line *line = loader->line;
	struct dealing dealing = { .loader = loader };
	uint64_t parents = line->entities.name_count, children = line->enclosed_count;
	int r;

	if (children % parents != 0)
		return error_set(error, -EINVAL,
				 "%" PRIu64 " enclosed entities cannot be shared equally "
				 "among %" PRIu64,
				 children, parents);
	dealing.share = children / parents;
	r = name_index_walk_added(names, line->entities, collect_parents, &dealing, error) ?:
		name_index_walk(names, line->enclosed, deal_span, &dealing, error);
	free(dealing.parents);
	return r;
}

static void check_cycles(const struct loader *loader, struct error *error)
{
	const struct layout *layout = loader->layout;
	AUTO_FREE size_t *seen_by = xcalloc(layout->center_count, sizeof(size_t));

	for (size_t climb = 1; climb <= layout->center_count; climb++) {
		size_t at = climb - 1;

		for (; at != NO_CENTER && !seen_by[at]; at = layout->centers[at].center)
			seen_by[at] = climb;
		if (at != NO_CENTER && seen_by[at] == climb) {
			error_format(error, "%s ends up enclosing itself: a cycle",
				     layout_name(layout, &layout->centers[at]).text);
			fail_at(loader, loader->center_places[at], error);
		}
	}
}

static int ignore_span(struct name_span span, void *context, struct error *error)
{
	return 0;
}

static void build_tree(struct loader *loader, struct error *error)
{
	const struct name_index *names = &loader->layout->names;

	loader->enclosed = xcalloc(names->name_count / 64 + 1, sizeof(uint64_t));
	loader->center_places = xcalloc(loader->layout->center_count, sizeof(struct layout_place));
	if (loader->root && name_index_walk(names, loader->root, ignore_span, NULL, error) < 0)
		fail_at(loader, loader->root_place, error);
	for (size_t i = 0; i < loader->line_count && goes_on(loader); i++) {
		loader->line = &loader->lines[i];
		if (loader->line->enclosed && deal_enclosed(loader, error) < 0)
			fail_at(loader, loader->line->values.place, error);
	}
	check_cycles(loader, error);
}

static int take_own_watts(struct power_node *node, const struct entity_values *values,
			  struct error *error)
{
	if (node->step_count > 0)
		return error_set(error, -EINVAL, "has frequencies, but encloses no cores");
	if (entity_values_require(values, KEY_IDLE_WATTS, error) < 0 ||
	    entity_values_require(values, KEY_MAX_WATTS, error) < 0)
		return -EINVAL;
	node->idle_mw = (int64_t)values->values[KEY_IDLE_WATTS];
	node->max_mw = (int64_t)values->values[KEY_MAX_WATTS];
	if (node->idle_mw > node->max_mw)
		return error_set(error, -EINVAL, "has IdleWatts above MaxWatts");
	return 0;
}

static void finish_coreless_nodes(struct loader *loader, struct error *error)
{
	struct layout *layout = loader->layout;
	bool has_tree = is_sound(loader);

	for (size_t i = 0; i < layout->model.node_count; i++) {
		const struct layout_entity *entity = &layout->nodes[i];
		const struct entity_values *values = loader->definitions[entity->segment].values;
		struct power_node *node = &layout->model.nodes[i];

		if (node->cores == 0 && !values->is_spoiled && (has_tree || !values->encloses) &&
		    take_own_watts(node, values, error) < 0)
			refuse_entity(loader, entity->segment, entity->offset, error);
	}
}

struct layout *layout_read(const char *path, const char *named_at, const char *named_by,
			   struct diagnostics *diagnostics)
{
	AUTO_LAYOUT struct layout *layout = xcalloc(1, sizeof(*layout));
	CLEANUP(loader_free)
	struct loader loader = { .layout = layout,
				 .diagnostics = diagnostics,
				 .earlier_mistakes = diagnostics->mistakes };
	struct error error;

	config_read_all(path,
			&(struct config_reader){ .limit_bytes = LAYOUT_LIMIT_BYTES,
						 .handler = read_line,
						 .context = &loader,
						 .diagnostics = diagnostics,
						 .named_at = named_at,
						 .named_by = named_by });
	if (!goes_on(&loader) || (!is_sound(&loader) && loader.line_count == 0))
		return NULL;
	if (loader.line_count > 0 && name_index_seal(&layout->names, &error) < 0) {
		fail_at(&loader, loader.lines[loader.line_count - 1].values.place, &error);
		return NULL;
	}
	define_entities(&loader, &error);
	/* An entity that was refused would make a mistake of each line that encloses it. */
	if (is_sound(&loader))
		build_tree(&loader, &error);
	finish_coreless_nodes(&loader, &error);
	if (is_sound(&loader) && layout->model.node_count == 0)
		diagnose_mistake(diagnostics, named_at, "%s has no entity of Type=Node", path);
	return is_sound(&loader) ? TAKE_PTR(layout) : NULL;
}

int layout_load(const char *path, struct layout **ret, struct error *error)
{
	AUTO_DIAGNOSTICS struct diagnostics diagnostics = {};
	struct layout *layout = layout_read(path, NULL, NULL, &diagnostics);

	diagnostics_log_warnings(&diagnostics);
	if (layout)
		*ret = layout;
	return diagnostics_to_error(&diagnostics, error);
}

struct node_walk {
	struct layout *layout;
	layout_node_visitor *visit;
	void *context;
};

static int visit_nodes(struct name_span span, void *context, struct error *error)
{
	const struct node_walk *walk = context;
	struct layout_segment segment = walk->layout->segments[span.segment];

	if (segment.type != ENTITY_NODE) {
		error_format(error, "is a %s, not a Node", entity_type_name(segment.type));
		return blame(walk->layout, span.segment, span.offset, error);
	}
	for (size_t i = segment.first_index + span.offset; span.count-- > 0; i++)
		walk->visit(&walk->layout->model.nodes[i], walk->context);
	return 0;
}

int layout_walk_nodes(struct layout *layout, const char *hostlist, layout_node_visitor *visit,
		      void *context, struct error *error)
{
	struct node_walk walk = { layout, visit, context };

	return name_index_walk(&layout->names, hostlist, visit_nodes, &walk, error);
}
