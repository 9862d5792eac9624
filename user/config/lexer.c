// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/lexer.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/units.h"

#define BLANKS " \t\f\v"
#define LINE_ENDS "\r\n"
#define UTF8_BOM "\xef\xbb\xbf"
#define UTF8_NO_BREAK_SPACE "\xc2\xa0"

struct reader {
	config_handler *handler;
	void *context;
	struct error *error;
	size_t limit_bytes, used_bytes;
	unsigned includes;
	bool error_has_place;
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

static int read_source(struct reader *reader, const struct source *includer, const char *path);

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
	if (!*in)
		return error_set(error, -EINVAL, "the quote before %.*s is never closed",
				 (int)MIN(out - *ret, 64), *ret);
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

static int take_pair(struct source *source, char **cursor)
{
	struct error *error = source->reader->error;
	char *key = *cursor, *key_end = key + strcspn(key, BLANKS "=");
	char *equals = skip_blanks(key_end);
	bool has_equals = *equals == '=', next_is_key;
	struct config_pair pair = { .key = key };
	int r;

	advance_to(source, key);
	pair.line = source->line.number;
	if (key == key_end)
		return error_set(error, -EINVAL, "there is no key before \"=\"");
	*key_end = '\0';
	if (!has_equals)
		return error_set(error, -EINVAL,
				 "\"%.64s\" is not Key=Value; quote a value that has spaces", key);
	*cursor = skip_blanks(equals + 1);
	next_is_key = *cursor > equals + 1 && (*cursor)[strcspn(*cursor, BLANKS "=\"")] == '=';
	if (!**cursor || next_is_key)
		return error_set(error, -EINVAL, "%.64s has no value", key);
	r = take_value(cursor, &pair.value, error);
	if (r < 0)
		return r;
	ARRAY_APPEND(source->pairs, source->line.pair_count, pair);
	return 0;
}

static int take_section(struct source *source, char **cursor)
{
	struct error *error = source->reader->error;
	char *kind = skip_blanks(*cursor + 1), *kind_end = kind + strcspn(kind, BLANKS "]");
	char *name = skip_blanks(kind_end), *name_end = name + strcspn(name, BLANKS "]"), *end;

	if (!strchr(*cursor, ']'))
		return error_set(error, -EINVAL, "the section %.64s lacks its \"]\"", *cursor);
	source->line.section = kind;
	source->line.section_name = name_end > name ? name : NULL;
	if (*name == '"') {
		name_end = name;
		if (take_quoted(&name_end, &source->line.section_name, error) < 0)
			return -EINVAL;
	}
	end = skip_blanks(name_end);
	if (kind == kind_end || *end != ']')
		return error_set(error, -EINVAL, "write a section as [KIND] or [KIND NAME]%s",
				 kind == kind_end ? "" : ", and quote a name that has spaces");
	*kind_end = *name_end = '\0';
	*cursor = end + 1;
	return 0;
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

/* NOLINTNEXTLINE(misc-no-recursion): bounded by INCLUDE_DEPTH_LIMIT */
static int include(struct source *source, char *operand)
{
	struct reader *reader = source->reader;
	const char *name;
	AUTO_FREE char *path = NULL;
	int r = take_value(&operand, &name, reader->error);

	if (r < 0)
		return r;
	if (!*name || *skip_blanks(operand))
		return error_set(reader->error, -EINVAL,
				 "Include takes one path; quote it if it has spaces");
	if (source->depth == INCLUDE_DEPTH_LIMIT)
		return error_set(reader->error, -EINVAL, "Include is nested more than %d deep",
				 INCLUDE_DEPTH_LIMIT);
	if (++reader->includes > INCLUDE_COUNT_LIMIT)
		return error_set(reader->error, -EINVAL, "more than %d files are included",
				 INCLUDE_COUNT_LIMIT);
	path = config_path_beside(source->line.path, name);
	return read_source(reader, source, path);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int read_line(struct source *source)
{
	struct reader *reader = source->reader;
	char *cursor = skip_blanks(take_logical_line(source));
	char *operand = include_operand(cursor);
	unsigned first_line;
	int r = 0;

	if (!*cursor)
		return 0;
	advance_to(source, cursor);
	first_line = source->line.number;
	if (operand)
		return include(source, operand);
	source->line.pair_count = 0;
	source->line.opens_section = *cursor == '[';
	if (source->line.opens_section)
		r = take_section(source, &cursor);
	while (r >= 0 && *(cursor = skip_blanks(cursor)))
		r = take_pair(source, &cursor);
	if (r < 0)
		return r;
	source->line.number = first_line;
	source->line.pairs = source->pairs;
	return reader->handler(&source->line, reader->context, reader->error);
}

static int load_text(struct source *source, char **ret)
{
	struct reader *reader = source->reader;
	const char *path = source->line.path;
	size_t size = 0, room = reader->limit_bytes - reader->used_bytes;
	int r = host.files->stat(path, &source->status);

	for (const struct source *outer = source->includer; r == 0 && outer;
	     outer = outer->includer)
		if (outer->status.st_dev == source->status.st_dev &&
		    outer->status.st_ino == source->status.st_ino)
			return error_set(reader->error, -EINVAL, "%s ends up including itself",
					 path);
	if (r == 0)
		r = (size_t)source->status.st_size > room && S_ISREG(source->status.st_mode) ?
			-EFBIG :
			file_read(path, room, ret, &size);
	if (r == -EFBIG)
		return error_set(reader->error, -EINVAL,
				 "%s is too large: the limit is %s, included files and all", path,
				 format_size(reader->limit_bytes).text);
	if (r != 0)
		return error_set(reader->error, -EINVAL, "cannot read %s: %s", path, strerror(-r));
	if (memchr(*ret, '\0', size))
		return error_set(reader->error, -EINVAL,
				 "%s has NUL bytes; save it as plain UTF-8 text", path);
	reader->used_bytes += size;
	return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int read_source(struct reader *reader, const struct source *includer, const char *path)
{
	struct source source = { .reader = reader, .includer = includer, .line.path = path };
	AUTO_FREE char *text = NULL;
	int r = load_text(&source, &text);

	if (r < 0)
		return r;
	if (includer) {
		source.depth = includer->depth + 1;
		source.line.section = includer->line.section;
		source.line.section_name = includer->line.section_name;
	}
	source.next = text + (skip_prefix(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0);
	while (r >= 0 && *source.next)
		r = read_line(&source);
	if (r < 0 && !reader->error_has_place) {
		error_prefix(reader->error, "%s:%u: ", path, source.line.number);
		reader->error_has_place = true;
	}
	free(source.joints);
	free(source.pairs);
	return MIN(r, 0);
}

int config_read(const char *path, size_t limit_bytes, config_handler *handler, void *context,
		struct error *error)
{
	struct reader reader = {
		.handler = handler, .context = context, .error = error, .limit_bytes = limit_bytes
	};

	return read_source(&reader, NULL, path);
}
