// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/journal.h"

#include <ctype.h>
#include <fcntl.h>
#include <libgen.h>

#include "apply/journal_entries.h"
#include "apply/systemd.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

#define JOURNAL_MAGIC "ballast-journal "
#define JOURNAL_VERSION 1
#define JOURNAL_LIMIT_BYTES (256 * MIB)
#define SPARE_RECORDS 1024 /* of dead records, before compacting is worth it */
#define RESTORE_PASSES 3

/* Nothing is synced: a power loss, which could lose a record, resets what the records describe. */
struct journal {
	char *path;
	struct boot_id boot;
	struct journal_entries entries;
	int fd; /* -1 until the file is known to hold this boot's entries */
	size_t size_bytes, records;
	bool read_only;
};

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

/* The sign is '+' for an entry that is made, and '-' for one that is dropped. */
static char *format_record(char sign, const struct journal_entry *entry)
{
	AUTO_FREE char *dir = escape(entry->dir);
	AUTO_FREE char *name = escape(entry->name);
	AUTO_FREE char *original = escape(entry->original);

	return xasprintf("%c\t%s\t%s\t%s\n", sign, dir, name, original);
}

static bool replay_record(struct journal *journal, char *line)
{
	char *sign = strsep(&line, "\t"), *dir = strsep(&line, "\t"), *name = strsep(&line, "\t");
	struct journal_entry *entry;

	if (!line || strchr(line, '\t') || !(streq(sign, "+") || streq(sign, "-")))
		return false;
	entry = journal_entries_put(&journal->entries, unescape(dir), unescape(name),
				    unescape(line));
	if (*sign == '-')
		journal_entries_drop(&journal->entries, entry);
	return true;
}

static char *format_file(const struct journal *journal)
{
	AUTO_FREE struct journal_entry **list = NULL;
	size_t count = journal_entries_list(&journal->entries, NULL, &list), size;
	char *text = NULL;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		abort();
	fprintf(out, JOURNAL_MAGIC "%d %s\n", JOURNAL_VERSION, journal->boot.text);
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *record = format_record('+', list[i]);

		fputs(record, out);
	}
	if (fclose(out) != 0)
		abort();
	return text;
}

/* Opens the file for appending, and cuts off whatever follows its last whole record. */
static int resume_at(struct journal *journal, size_t size_bytes)
{
	AUTO_CLOSE int fd = open(journal->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW);
	int r = fd < 0 || ftruncate(fd, (off_t)size_bytes) < 0 ? -errno : 0;

	close_and_reset(&journal->fd);
	if (r == 0)
		journal->fd = take_fd(&fd);
	journal->size_bytes = size_bytes;
	return r;
}

static int rewrite(struct journal *journal)
{
	AUTO_FREE char *text = format_file(journal);
	AUTO_FREE char *copy = xstrdup(journal->path);
	int r = make_directories(dirname(copy), 0755);

	/* Even if this fails, so that a full disk is not tried again at each record. */
	journal->records = journal->entries.count;
	if (r == 0)
		r = file_replace(journal->path, text, 0600, SURVIVES_CRASH);
	return r < 0 ? r : resume_at(journal, strlen(text));
}

static int append(struct journal *journal, char sign, const struct journal_entry *entry)
{
	AUTO_FREE char *record = format_record(sign, entry);
	int r = write_all(journal->fd, record, strlen(record));

	if (r < 0) {
		resume_at(journal, journal->size_bytes);
		return r;
	}
	journal->size_bytes += strlen(record);
	journal->records++;
	return 0;
}

/* If the record is lost, the original is only put back once more. */
static void drop(struct journal *journal, struct journal_entry *entry)
{
	if (journal->fd >= 0)
		append(journal, '-', entry);
	journal_entries_drop(&journal->entries, entry);
	if (journal->records > 2 * journal->entries.count + SPARE_RECORDS)
		rewrite(journal);
}

static int set_aside(const struct journal *journal, struct error *error)
{
	AUTO_FREE char *aside = xasprintf("%s.damaged", journal->path);

	if (journal->read_only)
		return error_set(error, -EBADMSG, "%s is damaged; ballast restore sets it aside",
				 journal->path);
	if (rename(journal->path, aside) < 0)
		return error_errno(error, -errno, "%s is damaged, and cannot be set aside",
				   journal->path);
	log_warning("%s is not a journal, and is now %s; what it recorded cannot be put back",
		    journal->path, aside);
	return 0;
}

static void replay(struct journal *journal, char *text, size_t size)
{
	char *line = (char *)memchr(text, '\n', size) + 1, *end;
	size_t damaged = 0;

	/* A last line with no newline is torn, and the write that it announced never happened. */
	for (; (end = memchr(line, '\n', text + size - line)); line = end + 1) {
		*end = '\0';
		damaged += strlen(line) != (size_t)(end - line) || !replay_record(journal, line);
		journal->records++;
	}
	if (damaged > 0)
		log_warning(
			"%s: %zu damaged lines are skipped; what they recorded cannot be put back",
			journal->path, damaged);
	if (!journal->read_only)
		resume_at(journal, line - text);
}

static int load(struct journal *journal, struct error *error)
{
	AUTO_FREE char *text = NULL;
	const char *version;
	char *boot;
	size_t size;
	int r = file_read(journal->path, JOURNAL_LIMIT_BYTES, &text, &size);

	if (r == -ENOENT || (r == 0 && !memchr(text, '\n', size)))
		return 0;
	if (r < 0)
		return error_errno(error, r, "cannot read %s", journal->path);
	version = skip_prefix(text, JOURNAL_MAGIC);
	if (!version)
		return set_aside(journal, error);
	r = strtol(version, &boot, 10) == JOURNAL_VERSION ? 0 : -EPROTONOSUPPORT;
	if (*boot != ' ')
		return set_aside(journal, error);
	if (!skip_prefix(boot + 1, journal->boot.text))
		return 0;
	if (r < 0)
		return error_set(error, r,
				 "%s has format %.*s, and this ballast reads format %d; run "
				 "\"ballast restore\" of the version that wrote it",
				 journal->path, (int)(boot - version), version, JOURNAL_VERSION);
	replay(journal, text, size);
	return 0;
}

static int open_as(const char *path, bool read_only, struct journal **ret, struct error *error)
{
	struct journal *journal = xcalloc(1, sizeof(*journal));
	int r = boot_id_read(&journal->boot);

	journal->path = xstrdup(path);
	journal->fd = -1;
	journal->read_only = read_only;
	r = r < 0 ? error_errno(error, r, "cannot read the boot id") : load(journal, error);
	if (r < 0) {
		journal_close(journal);
		return r;
	}
	*ret = journal;
	return 0;
}

int journal_open(const char *path, struct journal **ret, struct error *error)
{
	return open_as(path, false, ret, error);
}

static size_t list_to_restore(const struct journal *journal, const char *dir,
			      struct journal_entry ***ret)
{
	size_t listed = journal_entries_list(&journal->entries, dir, ret), count = 0;

	for (size_t i = 0; i < listed; i++)
		if (dir || !skip_prefix((*ret)[i]->dir, JOURNAL_SLICE_CEILINGS))
			(*ret)[count++] = (*ret)[i];
	return count;
}

int journal_count(const char *path, size_t *ret, struct error *error)
{
	AUTO_FREE struct journal_entry **list = NULL;
	struct journal *journal;
	int r = open_as(path, true, &journal, error);

	if (r < 0)
		return r;
	*ret = list_to_restore(journal, NULL, &list);
	journal_close(journal);
	return 0;
}

void journal_close(struct journal *journal)
{
	AUTO_FREE struct journal_entry **list = NULL;

	if (!journal)
		return;
	for (size_t i = journal_entries_list(&journal->entries, NULL, &list); i-- > 0;)
		journal_entries_drop(&journal->entries, list[i]);
	close_and_reset(&journal->fd);
	free(journal->path);
	free(journal);
}

const char *journal_original(const struct journal *journal, const char *dir, const char *name)
{
	const struct journal_entry *entry = journal_entries_find(&journal->entries, dir, name);

	return entry ? entry->original : NULL;
}

int journal_remember(struct journal *journal, const char *dir, const char *name,
		     struct error *error)
{
	AUTO_FREE char *original = NULL;
	int r;

	if (journal_original(journal, dir, name))
		return 0;
	r = attribute_read(dir, name, &original);
	if (r < 0)
		return error_errno(error, r, "cannot read %s/%s", dir, name);
	return journal_remember_value(journal, dir, name, original, error);
}

int journal_remember_value(struct journal *journal, const char *dir, const char *name,
			   const char *original, struct error *error)
{
	struct journal_entry *entry;
	int r;

	if (journal_original(journal, dir, name))
		return 0;
	entry = journal_entries_put(&journal->entries, dir, name, original);
	r = journal->fd < 0 ? rewrite(journal) : append(journal, '+', entry);
	if (r < 0) {
		journal_entries_drop(&journal->entries, entry);
		return error_errno(error, r,
				   "%s/%s is left alone, since %s cannot record its value", dir,
				   name, journal->path);
	}
	return 0;
}

void journal_drop(struct journal *journal, const char *dir, const char *name)
{
	struct journal_entry *entry = journal_entries_find(&journal->entries, dir, name);

	if (entry)
		drop(journal, entry);
}

void journal_forget(struct journal *journal, const char *dir)
{
	AUTO_FREE struct journal_entry **list = NULL;
	size_t count = journal_entries_list(&journal->entries, dir, &list);

	for (size_t i = 0; i < count; i++)
		drop(journal, list[i]);
}

/*
 * Limits come first. A governor then starts inside them, scaling_setspeed needs its governor, a
 * RAPL zone's enable bit follows the limit whose write may set it, and a job thaws last.
 */
static size_t restore_rank(const struct journal_entry *entry)
{
	static const char *const late[] = { "scaling_governor", "scaling_setspeed", "enabled",
					    "cgroup.freeze", "freezer.state" };

	for (size_t i = 0; i < ARRAY_SIZE(late); i++)
		if (streq(entry->name, late[i]))
			return i + 1;
	return 0;
}

static int compare_for_restore(const void *left, const void *right)
{
	const struct journal_entry *a = *(struct journal_entry *const *)left;
	const struct journal_entry *b = *(struct journal_entry *const *)right;

	return (int)restore_rank(a) - (int)restore_rank(b) ?:
		strverscmp(a->dir, b->dir)		   ?:
							     strcmp(a->name, b->name);
}

static int set_slice_property(const char *slice_and_property, const char *value)
{
	AUTO_FREE char *slice = xstrdup(slice_and_property);
	char *name = slice;
	struct error ignored;

	strsep(&name, "/");
	return slice_set_properties(
		       slice, &(struct slice_property){ name ?: "", strtoull(value, NULL, 10) }, 1,
		       &ignored) < 0 ?
		-EIO :
		0;
}

/* "SLICE/PROPERTY" for what is set through systemd, and otherwise NULL. */
static const char *slice_of(const struct journal_entry *entry)
{
	return skip_prefix(entry->dir, JOURNAL_SLICES "/") ?:
		skip_prefix(entry->dir, JOURNAL_SLICE_CEILINGS "/");
}

static int write_original(const struct journal_entry *entry)
{
	AUTO_FREE char *every_cpu = NULL;
	const char *slice = slice_of(entry);
	int r = slice ? set_slice_property(slice, entry->original) :
			attribute_write(entry->dir, entry->name, "%s", entry->original);

	/* A cpuset that has tasks cannot be emptied again. Naming every CPU means the same. */
	if (r == -ENOSPC && streq(entry->name, "cpuset.cpus") && !*entry->original &&
	    attribute_read("/sys/devices/system/cpu", "possible", &every_cpu) == 0)
		return attribute_write(entry->dir, entry->name, "%s", every_cpu);
	return r;
}

/* Returns whether the entry is done with. Only a last try reports a failure. */
static bool restore_entry(struct journal *journal, struct journal_entry *entry, bool last_try,
			  journal_report *report, void *context)
{
	AUTO_FREE char *path = xasprintf("%s/%s", entry->dir, entry->name);
	AUTO_FREE char *present = NULL;
	bool is_no_limit = slice_of(entry) && strtoull(entry->original, NULL, 10) == UINT64_MAX;
	bool vanished;
	int r;

	attribute_read(entry->dir, entry->name, &present);
	r = write_original(entry);
	vanished = r == -ENOENT || r == -ENODEV;
	if (report && !vanished &&
	    (r < 0 ? last_try : !present || !streq(present, entry->original)))
		report(slice_of(entry) ?: path, present ?: "unknown",
		       is_no_limit ? "none" : entry->original, r, context);
	if (r < 0 && !vanished)
		return false;
	drop(journal, entry);
	return true;
}

static size_t restore_entries(struct journal *journal, const char *dir, journal_filter *kept,
			      journal_report *report, void *context)
{
	AUTO_FREE struct journal_entry **list = NULL;
	size_t listed = list_to_restore(journal, dir, &list), count = 0;

	for (size_t i = 0; i < listed; i++)
		if (!kept || !kept(list[i]->dir, list[i]->name))
			list[count++] = list[i];
	if (count == 0)
		return 0;
	qsort(list, count, sizeof(struct journal_entry *), compare_for_restore);
	/* One value can stand in another's way, as a minimum does that is above the maximum. */
	for (int pass = 1; pass <= RESTORE_PASSES; pass++) {
		size_t left = 0;

		for (size_t i = 0; i < count; i++)
			if (!restore_entry(journal, list[i], pass == RESTORE_PASSES, report,
					   context))
				list[left++] = list[i];
		count = left;
	}
	if (!dir)
		rewrite(journal);
	return count;
}

size_t journal_restore(struct journal *journal, const char *dir, journal_report *report,
		       void *context)
{
	return restore_entries(journal, dir, NULL, report, context);
}

size_t journal_restore_except(struct journal *journal, journal_filter *kept, journal_report *report,
			      void *context)
{
	return restore_entries(journal, NULL, kept, report, context);
}
