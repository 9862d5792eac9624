// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/lexer.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/units.h"
#include "config/spelling.h"
#include "config/wildcard.h"

#define BLANKS " \t\f\v"
#define LINE_ENDS "\r\n"
#define UTF8_BOM "\xef\xbb\xbf"
#define UTF8_NO_BREAK_SPACE "\xc2\xa0"

struct reader {
	const struct config_reader *given;
	struct error error;
	size_t used_bytes, includes_left;
	bool past_limit; /* which ends the reading */
};

/* One file being read. Its text is cut up in place. */
struct source {
	struct reader *reader;
	const struct source *includer;
	unsigned depth;
	struct stat status;

	char *next; /* the first physical line not yet taken */
	unsigned lines_taken;
	const char **joints; /* where each continuation starts in the logical line */
	size_t joint_count, joints_passed;
	struct config_pair *pairs;
	struct config_line line;
};

static void read_source(struct reader *reader, const struct source *includer, const char *path);

char *config_place(const struct config_line *line)
{
	return xasprintf("%s:%u", line->path, line->number);
}

static struct diagnostic *refuse_line(const struct config_line *line, const struct error *error)
{
	AUTO_FREE char *place = config_place(line);

	return diagnose_mistake(line->diagnostics, place, "%s", error->text);
}

void config_refuse(struct config_line *line, unsigned number, const struct error *error)
{
	line->number = number;
	line->is_spoiled = true;
	refuse_line(line, error);
}

static bool goes_on(const struct reader *reader)
{
	return !reader->past_limit && !diagnostics_are_full(reader->given->diagnostics);
}

static char *skip_blanks(char *text)
{
	/* Mostly there are none, and a large layout asks millions of times. */
	return (unsigned char)*text > ' ' ? text : text + strspn(text, BLANKS);
}

/* Copies one physical line to `out`, less its comment and last blanks. Returns the copy's end. */
static char *take_physical_line(struct source *source, char *out, bool *quoted)
{
	char *in = source->next, *start = out;
	char *end = in + strcspn(in, LINE_ENDS);

	source->next = end + (skip_prefix(end, "\r\n") ? 2 : *end != '\0');
	source->lines_taken++;
	if (out == in)
		out = in += strcspn(in, LINE_ENDS "#\\\"" UTF8_NO_BREAK_SPACE);
	for (; in < end && (*in != '#' || *quoted); in++) {
		if (in[0] == '\\' && in[1] == '#') {
			in++;
		} else if (*in == '"') {
			*quoted = !*quoted;
		} else if (!*quoted && *in == UTF8_NO_BREAK_SPACE[0] &&
			   in[1] == UTF8_NO_BREAK_SPACE[1]) {
			*++in = ' '; /* pasted from a web page */
		}
		*out++ = *in;
	}
	while (out > start && strchr(BLANKS, out[-1]))
		out--;
	return out;
}

static char *take_logical_line(struct source *source)
{
	char *start = source->next, *end = start;
	bool quoted = false;

	source->line.number = source->lines_taken + 1;
	source->joint_count = source->joints_passed = 0;
	for (;;) {
		char *piece = end;

		end = take_physical_line(source, piece, &quoted);
		if (end == piece || end[-1] != '\\')
			break;
		end--;
		ARRAY_APPEND(source->joints, source->joint_count, end);
	}
	*end = '\0';
	return start;
}

/* Moves the line number on to the physical line that `position` came from. */
static void advance_to(struct source *source, const char *position)
{
	while (source->joints_passed < source->joint_count &&
	       source->joints[source->joints_passed] <= position) {
		source->joints_passed++;
		source->line.number++;
	}
}

/* Takes a quoted string, in which "" is a quote, and leaves *cursor after it. */
static int take_quoted(char **cursor, const char **ret, struct error *error)
{
	char *in = *cursor + 1, *out = *cursor;

	*ret = out;
	while (*in && (*in != '"' || in[1] == '"')) {
		in += *in == '"';
		*out++ = *in++;
	}
	if (!*in) {
		*cursor = in;
		return error_set(error, -EINVAL, "the quote before %.*s is never closed",
				 (int)MIN(out - *ret, 64), *ret);
	}
	*out = '\0';
	*cursor = in + 1;
	return 0;
}

/* Takes a word or a quoted string, and leaves *cursor after it. */
static int take_value(char **cursor, const char **ret, struct error *error)
{
	char *end;

	if (**cursor == '"') {
		int r = take_quoted(cursor, ret, error);

		if (r == 0 && **cursor && !strchr(BLANKS, **cursor))
			return error_set(error, -EINVAL, "put a space after the closing quote");
		return r;
	}
	*ret = *cursor;
	end = *cursor + strcspn(*cursor, BLANKS);
	*cursor = end + (*end != '\0');
	*end = '\0';
	return 0;
}

/* After a mistake: past the words that are not Key=Value, since they are all part of it. */
static char *skip_to_pair(char *text)
{
	for (text = skip_blanks(text); *text; text = skip_blanks(text)) {
		char *end = text + strcspn(text, BLANKS "=");

		if (end > text && *skip_blanks(end) == '=')
			break;
		text = end + strcspn(end, BLANKS);
	}
	return text;
}

static int refuse_word(const char *word, struct error *error)
{
	if (spelling_likely_among(word, (const char *const[]){ "Include", NULL }))
		return error_set(error, -EINVAL,
				 "\"%.64s\" is not Key=Value; did you mean Include?", word);
	return error_set(error, -EINVAL,
			 "\"%.64s\" is not Key=Value; quote a value that has spaces", word);
}

/* Leaves *cursor further on, after a mistake too. */
static int take_pair(struct source *source, char **cursor)
{
	struct error *error = &source->reader->error;
	char *key = *cursor, *key_end = key + strcspn(key, BLANKS "=");
	char *equals = skip_blanks(key_end);
	bool has_equals = *equals == '=', next_is_key;
	struct config_pair pair = { .key = key };
	int r;

	advance_to(source, key);
	pair.line = source->line.number;
	*cursor = has_equals ? skip_blanks(equals + 1) : equals;
	if (key == key_end)
		return error_set(error, -EINVAL, "there is no key before \"=\"");
	*key_end = '\0';
	if (!has_equals)
		return refuse_word(key, error);
	next_is_key = *cursor > equals + 1 && (*cursor)[strcspn(*cursor, BLANKS "=\"")] == '=';
	if (!**cursor || next_is_key)
		return error_set(error, -EINVAL, "%.64s has no value", key);
	r = take_value(cursor, &pair.value, error);
	if (r < 0)
		return r;
	ARRAY_APPEND(source->pairs, source->line.pair_count, pair);
	return 0;
}

static int take_section_name(struct source *source, char *name, char **cursor)
{
	struct error *error = &source->reader->error;
	char *name_end = name + strcspn(name, BLANKS "]"), *end;

	source->line.section_name = name_end > name ? name : NULL;
	if (*name == '"') {
		name_end = name;
		if (take_quoted(&name_end, &source->line.section_name, error) < 0)
			return -EINVAL;
	}
	end = skip_blanks(name_end);
	if (*end != ']')
		return error_set(error, -EINVAL,
				 "write a section as [KIND] or [KIND NAME], and quote a name that "
				 "has spaces");
	*name_end = '\0';
	*cursor = end + 1;
	return 0;
}

/* After a mistake, the rest of the line is passed over. */
static int take_section(struct source *source, char **cursor)
{
	struct error *error = &source->reader->error;
	char *start = *cursor, *kind = skip_blanks(start + 1);
	char *kind_end = kind + strcspn(kind, BLANKS "]");
	int r;

	*cursor += strlen(start);
	if (!strchr(start, ']'))
		r = error_set(error, -EINVAL, "the section %.64s lacks its \"]\"", start);
	else if (kind == kind_end)
		r = error_set(error, -EINVAL, "write a section as [KIND] or [KIND NAME]");
	else
		r = take_section_name(source, skip_blanks(kind_end), cursor);
	*kind_end = '\0';
	source->line.section = kind;
	source->line.section_is_inherited = false;
	source->line.section_is_malformed = r < 0;
	if (r < 0)
		source->line.section_name = NULL;
	return r;
}

char *config_path_beside(const char *file, const char *name)
{
	const char *slash = strrchr(file, '/');

	return xasprintf("%.*s%s", *name == '/' || !slash ? 0 : (int)(slash + 1 - file), file,
			 name);
}

/* What follows the word Include, or NULL if this line is of another kind. */
static char *include_operand(char *text)
{
	size_t length = strlen("Include");

	if (strncasecmp(text, "Include", length) != 0 || !strchr(BLANKS, text[length]))
		return NULL;
	text = skip_blanks(text + length);
	return *text == '=' ? NULL : text;
}

static char *with_cluster_name(const struct config_reader *given, const char *name)
{
	const char *mark = given->cluster_name && *given->cluster_name ? strstr(name, "%c") : NULL;

	return mark ?
		xasprintf("%.*s%s%s", (int)(mark - name), name, *given->cluster_name, mark + 2) :
		xstrdup(name);
}

/* A name is a pattern only if no file has that very name. */
static int find_included(struct source *source, const char *name, struct path_list *ret)
{
	struct reader *reader = source->reader;
	AUTO_FREE char *path = config_path_beside(source->line.path, name), *place = NULL;
	int r = -E2BIG;

	if (has_wildcard(name) && !path_exists(path)) {
		path[strlen(path) - strlen(name)] = '\0';
		r = wildcard_expand(path, name, &reader->includes_left, ret, &reader->error);
	} else if (reader->includes_left > 0) {
		reader->includes_left--;
		ARRAY_APPEND(ret->paths, ret->count, TAKE_PTR(path));
		return 0;
	}
	reader->past_limit = r == -E2BIG;
	if (reader->past_limit)
		return error_set(&reader->error, -EINVAL, "more than %d files are included",
				 INCLUDE_COUNT_LIMIT);
	if (r != -ENOENT)
		return r;
	place = config_place(&source->line);
	diagnose_warning(source->line.diagnostics, place, "nothing is included: %s",
			 reader->error.text);
	return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by INCLUDE_DEPTH_LIMIT */
static int include(struct source *source, char *operand)
{
	struct reader *reader = source->reader;
	AUTO_PATH_LIST struct path_list files = {};
	AUTO_FREE char *expanded = NULL;
	const char *name;
	int r = take_value(&operand, &name, &reader->error);

	if (r < 0)
		return r;
	if (!*name || *skip_blanks(operand))
		return error_set(&reader->error, -EINVAL,
				 "Include takes one path; quote it if it has spaces");
	if (source->depth == INCLUDE_DEPTH_LIMIT)
		return error_set(&reader->error, -EINVAL, "Include is nested more than %d deep",
				 INCLUDE_DEPTH_LIMIT);
	expanded = with_cluster_name(reader->given, name);
	r = find_included(source, expanded, &files);
	for (size_t i = 0; i < files.count && goes_on(reader); i++)
		read_source(reader, source, files.paths[i]);
	return r;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int read_line(struct source *source)
{
	struct reader *reader = source->reader;
	struct config_line *line = &source->line;
	char *cursor = skip_blanks(take_logical_line(source));
	char *operand = include_operand(cursor);
	unsigned first_line;

	if (!*cursor)
		return 0;
	advance_to(source, cursor);
	first_line = line->number;
	if (operand)
		return include(source, operand);
	line->pair_count = 0;
	line->is_spoiled = false;
	line->opens_section = *cursor == '[';
	if (line->opens_section && take_section(source, &cursor) < 0)
		return -EINVAL;
	while (*(cursor = skip_blanks(cursor)) && goes_on(reader)) {
		if (take_pair(source, &cursor) == 0)
			continue;
		config_refuse(line, line->number, &reader->error);
		cursor = skip_to_pair(cursor);
	}
	if (!line->pair_count && !line->opens_section)
		return 0;
	line->number = first_line;
	line->pairs = source->pairs;
	return reader->given->handler(line, reader->given->context, &reader->error);
}

static int load_text(struct source *source, char **ret)
{
	struct reader *reader = source->reader;
	struct diagnostics *diagnostics = reader->given->diagnostics;
	const char *path = source->line.path;
	size_t size = 0, room = reader->given->limit_bytes - reader->used_bytes;
	int r = host.files->stat(path, &source->status);

	for (const struct source *outer = source->includer; r == 0 && outer;
	     outer = outer->includer)
		if (outer->status.st_dev == source->status.st_dev &&
		    outer->status.st_ino == source->status.st_ino)
			return error_set(&reader->error, -EINVAL, "%s ends up including itself",
					 path);
	if (r == 0) {
		ARRAY_APPEND(
			diagnostics->files, diagnostics->file_count,
			(struct file_identity){ source->status.st_dev, source->status.st_ino });
		r = (size_t)source->status.st_size > room && S_ISREG(source->status.st_mode) ?
			-EFBIG :
			file_read(path, room, ret, &size);
	}
	reader->past_limit = r == -EFBIG;
	if (reader->past_limit)
		return error_set(&reader->error, -EINVAL,
				 "%s is too large: the limit is %s, included files and all", path,
				 format_size(reader->given->limit_bytes).text);
	if (r != 0)
		return error_set(&reader->error, -EINVAL, "cannot read %s: %s", path, strerror(-r));
	reader->used_bytes += size;
	if (memchr(*ret, '\0', size))
		return error_set(&reader->error, -EINVAL,
				 "%s has NUL bytes; save it as plain UTF-8 text", path);
	return 0;
}

/* The mistake is at the line that names the file. */
static void refuse_file(struct reader *reader, const struct source *includer)
{
	const struct config_reader *given = reader->given;
	struct diagnostic *mistake;

	if (!includer && given->named_by)
		error_prefix(&reader->error, "%s: ", given->named_by);
	mistake = includer ?
		refuse_line(&includer->line, &reader->error) :
		diagnose_mistake(given->diagnostics, given->named_at, "%s", reader->error.text);
	if (mistake)
		mistake->is_unread_file = true;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void read_source(struct reader *reader, const struct source *includer, const char *path)
{
	struct source source = {
		.reader = reader,
		.includer = includer,
		.line = { .path = path, .diagnostics = reader->given->diagnostics },
	};
	AUTO_FREE char *text = NULL;

	if (load_text(&source, &text) < 0) {
		refuse_file(reader, includer);
		return;
	}
	if (includer) {
		source.depth = includer->depth + 1;
		source.line.section = includer->line.section;
		source.line.section_name = includer->line.section_name;
		source.line.section_is_malformed = includer->line.section_is_malformed;
		source.line.section_is_inherited = includer->line.section != NULL;
	}
	source.next = text + (skip_prefix(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0);
	while (*source.next && goes_on(reader))
		if (read_line(&source) < 0)
			refuse_line(&source.line, &reader->error);
	free(source.joints);
	free(source.pairs);
}

void config_read_all(const char *path, const struct config_reader *reader)
{
	read_source(&(struct reader){ .given = reader, .includes_left = INCLUDE_COUNT_LIMIT }, NULL,
		    path);
}

int config_read(const char *path, size_t limit_bytes, config_handler *handler, void *context,
		struct error *error)
{
	AUTO_DIAGNOSTICS struct diagnostics diagnostics = {};

	config_read_all(path,
			&(struct config_reader){ .limit_bytes = limit_bytes,
						 .handler = handler,
						 .context = context,
						 .diagnostics = &diagnostics });
	diagnostics_log_warnings(&diagnostics);
	return diagnostics_to_error(&diagnostics, error);
}
