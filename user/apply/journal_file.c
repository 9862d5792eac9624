// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/journal_file.h"

#include <ctype.h>
#include <libgen.h>

#include "base/file.h"
#include "base/log.h"
#include "base/units.h"

#define JOURNAL_MAGIC "ballast-journal "
#define JOURNAL_VERSION 1
#define JOURNAL_LIMIT_BYTES (256 * MIB)

static char *escape(const char *text)
{
	char *escaped = xcalloc(strlen(text) + 1, strlen("%00")), *end = escaped;

	for (; *text; text++) {
		if (*text == '%' || (unsigned char)*text < ' ')
			end += sprintf(end, "%%%02X", *text);
		else
			*end++ = *text;
	}
	return escaped;
}

static char *unescape(char *text)
{
	char *out = text;

	for (const char *in = text; *in; in++) {
		if (*in == '%' && isxdigit((unsigned char)in[1]) &&
		    isxdigit((unsigned char)in[2])) {
			*out++ = (char)strtoul((char[]){ in[1], in[2], '\0' }, NULL, 16);
			in += 2;
		} else {
			*out++ = *in;
		}
	}
	*out = '\0';
	return text;
}

static char *format_record(enum journal_sign sign, const struct journal_entry *entry)
{
	AUTO_FREE char *dir = escape(entry->dir);
	AUTO_FREE char *name = escape(entry->name);
	AUTO_FREE char *original = escape(entry->original);

	return xasprintf("%c\t%s\t%s\t%s\n", sign, dir, name, original);
}

static bool replay_record(struct journal_entries *entries, char *line)
{
	char *sign = strsep(&line, "\t"), *dir = strsep(&line, "\t"), *name = strsep(&line, "\t");
	struct journal_entry *entry;

	if (!line || strchr(line, '\t') || !(streq(sign, "+") || streq(sign, "-")))
		return false;
	entry = journal_entries_put(entries, unescape(dir), unescape(name), unescape(line));
	if (*sign == ENTRY_DROPPED)
		journal_entries_drop(entries, entry);
	return true;
}

static char *format_file(const struct journal_file *file, const struct journal_entries *entries)
{
	AUTO_FREE struct journal_entry **list = NULL;
	size_t count = journal_entries_list(entries, NULL, &list), size;
	char *text = NULL;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		abort();
	fprintf(out, JOURNAL_MAGIC "%d %s\n", JOURNAL_VERSION, file->boot.text);
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *record = format_record(ENTRY_MADE, list[i]);

		fputs(record, out);
	}
	if (fclose(out) != 0)
		abort();
	return text;
}

/* Opens the file for appending, and cuts off whatever follows its last whole record. */
static int resume_at(struct journal_file *file, size_t size_bytes)
{
	int fd = host.files->open_log(file->path, size_bytes);

	close_and_reset(&file->fd);
	file->fd = MAX(fd, -1);
	file->size_bytes = size_bytes;
	return MIN(fd, 0);
}

int journal_file_rewrite(struct journal_file *file, const struct journal_entries *entries)
{
	AUTO_FREE char *text = format_file(file, entries);
	AUTO_FREE char *copy = xstrdup(file->path);
	int r = make_directories(dirname(copy), 0755);

	/* Even if this fails, so that a full disk is not tried again at each record. */
	file->records = entries->count;
	if (r == 0)
		r = file_replace(file->path, text, 0600, SURVIVES_CRASH);
	return r < 0 ? r : resume_at(file, strlen(text));
}

int journal_file_append(struct journal_file *file, enum journal_sign sign,
			const struct journal_entry *entry)
{
	AUTO_FREE char *record = format_record(sign, entry);
	int r = host.files->append(file->fd, record);

	if (r < 0) {
		resume_at(file, file->size_bytes);
		return r;
	}
	file->size_bytes += strlen(record);
	file->records++;
	return 0;
}

static int set_aside(const struct journal_file *file, struct error *error)
{
	AUTO_FREE char *aside = xasprintf("%s.damaged", file->path);
	int r;

	if (file->read_only)
		return error_set(error, -EBADMSG, "%s is damaged; ballast restore sets it aside",
				 file->path);
	r = host.files->rename(file->path, aside);
	if (r < 0)
		return error_errno(error, r, "%s is damaged, and cannot be set aside", file->path);
	log_warning("%s is not a journal, and is now %s; what it recorded cannot be put back",
		    file->path, aside);
	return 0;
}

static void replay(struct journal_file *file, struct journal_entries *entries, char *text,
		   size_t size)
{
	char *line = (char *)memchr(text, '\n', size) + 1, *end;
	size_t damaged = 0;

	/* A last line with no newline is torn, and the write that it announced never happened. */
	for (; (end = memchr(line, '\n', text + size - line)); line = end + 1) {
		*end = '\0';
		damaged += strlen(line) != (size_t)(end - line) || !replay_record(entries, line);
		file->records++;
	}
	if (damaged > 0)
		log_warning(
			"%s: %zu damaged lines are skipped; what they recorded cannot be put back",
			file->path, damaged);
	if (!file->read_only)
		resume_at(file, line - text);
}

int journal_file_load(struct journal_file *file, struct journal_entries *entries,
		      struct error *error)
{
	AUTO_FREE char *text = NULL;
	const char *version;
	char *boot;
	size_t size;
	int r = file_read(file->path, JOURNAL_LIMIT_BYTES, &text, &size);

	if (r == -ENOENT || (r == 0 && !memchr(text, '\n', size)))
		return 0;
	if (r == -EFBIG)
		return error_set(error, r, "%s is larger than the limit of %s; move it away",
				 file->path, format_size(JOURNAL_LIMIT_BYTES).text);
	if (r < 0)
		return error_errno(error, r, "cannot read %s", file->path);
	version = skip_prefix(text, JOURNAL_MAGIC);
	if (!version)
		return set_aside(file, error);
	r = strtol(version, &boot, 10) == JOURNAL_VERSION ? 0 : -EPROTONOSUPPORT;
	if (*boot != ' ')
		return set_aside(file, error);
	if (!skip_prefix(boot + 1, file->boot.text))
		return 0;
	if (r < 0)
		return error_set(error, r,
				 "%s has format %.*s, and this ballast reads format %d; run "
				 "\"ballast restore\" of the version that wrote it",
				 file->path, (int)(boot - version), version, JOURNAL_VERSION);
	replay(file, entries, text, size);
	return true;
}
