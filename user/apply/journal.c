// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/journal.h"

#include "apply/affinity.h"
#include "apply/cpufreq_request.h"
#include "apply/gpu_access.h"
#include "apply/gpu_control.h"
#include "apply/journal_file.h"
#include "apply/process_tree.h"
#include "apply/rapl_constraints.h"
#include "apply/systemd.h"
#include "base/file.h"
#include "base/paths.h"
#include "protocol.h"

#define SPARE_RECORDS 1024 /* of dead records, before compacting is worth it */
#define SPARE_BYTES (16 * MIB)
#define RESTORE_PASSES 3

#define CPUSET "cpuset.cpus"
#define AFFINITY "@affinity" /* no file, but a record that goes with the entry for CPUSET */
#define AFFINITY_LIMIT_BYTES MIB
#define WRITTEN "@written-" /* and an entry's name: the values, between commas, that are ours */

/* The mirror is written first and removed if it falls behind, so where it exists, it is right. */
enum copy {
	MIRROR,
	ON_DISK,
	COPIES,
};

struct journal {
	struct journal_entries entries;
	struct journal_file copies[COPIES]; /* the mirror's path may be NULL */
	bool gpus_hang; /* in this restore, so that the next GPU is not waited for as well */
};

#define for_each_copy(copy, journal)                                                          \
	for (struct journal_file *copy = (journal)->copies + !(journal)->copies[MIRROR].path; \
	     copy < (journal)->copies + COPIES; copy++)

/* One copy is enough. The other then waits for the next rewrite. */
static int settle_copies(struct journal *journal, const int *results)
{
	if (results[MIRROR] < 0 && results[ON_DISK] < 0)
		return results[ON_DISK];
	for_each_copy(copy, journal) if (results[copy - journal->copies] < 0)
		close_and_reset(&copy->fd);
	if (results[MIRROR] < 0 && journal->copies[MIRROR].path)
		host.files->unlink(journal->copies[MIRROR].path);
	return 0;
}

static int rewrite(struct journal *journal)
{
	int results[COPIES] = { -ENOENT };

	for_each_copy(copy, journal) results[copy - journal->copies] =
		journal_file_rewrite(copy, &journal->entries);
	return settle_copies(journal, results);
}

static int append(struct journal *journal, enum journal_sign sign,
		  const struct journal_entry *entry)
{
	int results[COPIES] = { -EBADF, -EBADF };

	for_each_copy(copy, journal) if (copy->fd >= 0) results[copy - journal->copies] =
		journal_file_append(copy, sign, entry);
	return settle_copies(journal, results);
}

static void compact_if_due(struct journal *journal)
{
	const struct journal_file *mirror = &journal->copies[MIRROR];
	const struct journal_file *on_disk = &journal->copies[ON_DISK];
	size_t records = MAX(mirror->records, on_disk->records);

	if (records > 2 * journal->entries.count + SPARE_RECORDS ||
	    (records > 2 * journal->entries.count &&
	     MAX(mirror->size_bytes, on_disk->size_bytes) > SPARE_BYTES))
		rewrite(journal);
}

/* If the record is lost, the original is only put back once more. */
static void drop(struct journal *journal, struct journal_entry *entry)
{
	append(journal, ENTRY_DROPPED, entry);
	journal_entries_drop(&journal->entries, entry);
	compact_if_due(journal);
}

static int load(struct journal *journal, struct error *error)
{
	int r = 0;

	for_each_copy(copy, journal) r = r ?: journal_file_load(copy, &journal->entries, error);
	if (r > 0 && journal->copies[MIRROR].path && !journal->copies[MIRROR].read_only)
		rewrite(journal);
	return MIN(r, 0);
}

static int open_as(const char *path, const char *mirror_path, bool read_only, struct journal **ret,
		   struct error *error)
{
	struct journal_file blank = { .read_only = read_only, .fd = -1 };
	struct journal *journal;
	int r = boot_id_read(&blank.boot);

	if (r < 0)
		return error_errno(error, r, "cannot read the boot id");
	journal = xcalloc(1, sizeof(*journal));
	journal->copies[MIRROR] = journal->copies[ON_DISK] = blank;
	journal->copies[MIRROR].path = mirror_path ? xstrdup(mirror_path) : NULL;
	journal->copies[ON_DISK].path = xstrdup(path);
	r = load(journal, error);
	if (r < 0) {
		journal_close(journal);
		return r;
	}
	*ret = journal;
	return 0;
}

struct journal_paths journal_paths_in(const char *state_directory)
{
	return (struct journal_paths){ xasprintf("%s/" JOURNAL_FILE, state_directory),
				       run_path(JOURNAL_MIRROR_FILE) };
}

void journal_paths_clear(struct journal_paths *paths)
{
	free(paths->file);
	free(paths->mirror);
}

int journal_open(const char *path, const char *mirror_path, struct journal **ret,
		 struct error *error)
{
	return open_as(path, mirror_path, false, ret, error);
}

static size_t list_to_restore(const struct journal *journal, const char *dir,
			      struct journal_entry ***ret)
{
	size_t listed = journal_entries_list(&journal->entries, dir, ret), count = 0;

	for (size_t i = 0; i < listed; i++)
		if ((dir || !skip_prefix((*ret)[i]->dir, JOURNAL_SLICE_CEILINGS)) &&
		    !streq((*ret)[i]->name, AFFINITY) && !skip_prefix((*ret)[i]->name, WRITTEN))
			(*ret)[count++] = (*ret)[i];
	return count;
}

int journal_count(const char *path, const char *mirror_path, size_t *ret, struct error *error)
{
	AUTO_FREE struct journal_entry **list = NULL;
	struct journal *journal;
	int r = open_as(path, mirror_path, true, &journal, error);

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
	for_each_copy(copy, journal)
	{
		close_and_reset(&copy->fd);
		free(copy->path);
	}
	free(journal);
}

const char *journal_original(const struct journal *journal, const char *dir, const char *name)
{
	const struct journal_entry *entry = journal_entries_find(&journal->entries, dir, name);

	return entry ? entry->original : NULL;
}

void journal_list_dirs(const struct journal *journal, const char *name, struct path_list *dirs)
{
	AUTO_FREE struct journal_entry **list = NULL;
	size_t count = journal_entries_list(&journal->entries, NULL, &list);

	for (size_t i = 0; i < count; i++)
		if (streq(list[i]->name, name))
			ARRAY_APPEND(dirs->paths, dirs->count, xstrdup(list[i]->dir));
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
	if (journal_original(journal, dir, name))
		return 0;
	return journal_replace_value(journal, dir, name, original, error);
}

int journal_replace_value(struct journal *journal, const char *dir, const char *name,
			  const char *original, struct error *error)
{
	const char *recorded = journal_original(journal, dir, name);
	AUTO_FREE char *before = recorded ? xstrdup(recorded) : NULL;
	struct journal_entry *entry = journal_entries_put(&journal->entries, dir, name, original);
	int r = append(journal, ENTRY_MADE, entry);

	if (r < 0)
		r = rewrite(journal);
	if (r == 0) {
		compact_if_due(journal);
		return 0;
	}
	if (before)
		journal_entries_put(&journal->entries, dir, name, before);
	else
		journal_entries_drop(&journal->entries, entry);
	return error_errno(error, r, "%s/%s is left alone, since %s cannot record its value", dir,
			   name, journal->copies[ON_DISK].path);
}

static struct journal_entry *find_written(const struct journal *journal, const char *dir,
					  const char *name)
{
	AUTO_FREE char *key = xasprintf(WRITTEN "%s", name);

	return journal_entries_find(&journal->entries, dir, key);
}

static void drop_with_written(struct journal *journal, struct journal_entry *entry)
{
	struct journal_entry *written = find_written(journal, entry->dir, entry->name);

	drop(journal, entry);
	if (written)
		drop(journal, written);
}

void journal_drop(struct journal *journal, const char *dir, const char *name)
{
	struct journal_entry *entry = journal_entries_find(&journal->entries, dir, name);

	if (entry)
		drop_with_written(journal, entry);
}

/* A crash may come just before the write or just after it, so for a moment both values are ours. */
int journal_write_shared(struct journal *journal, const char *dir, const char *name,
			 const char *value, struct error *error)
{
	AUTO_FREE char *key = xasprintf(WRITTEN "%s", name), *present = NULL, *either = NULL;
	struct error ignored;
	int r = attribute_read(dir, name, &present);

	if (r < 0)
		return error_errno(error, r, "cannot read %s/%s", dir, name);
	either = xasprintf("%s,%s", present, value);
	r = journal_replace_value(journal, dir, key, either, error) ?:
		journal_remember_value(journal, dir, name, present, error);
	if (r < 0)
		return r;
	r = attribute_write(dir, name, "%s", value);
	journal_replace_value(journal, dir, key, r < 0 ? present : value, &ignored);
	return r < 0 ? error_errno(error, r, "cannot write %s/%s", dir, name) : 0;
}

bool journal_is_overwritten(const struct journal *journal, const char *dir, const char *name)
{
	const struct journal_entry *written = find_written(journal, dir, name);
	AUTO_FREE char *present = NULL, *ours = NULL;

	if (!written || !journal_original(journal, dir, name) ||
	    attribute_read(dir, name, &present) < 0)
		return false;
	ours = xstrdup(written->original);
	for (char *rest = ours, *value; (value = strsep(&rest, ","));)
		if (streq(value, present))
			return false;
	return true;
}

/* The cpuset matters more than the pins, so a record that cannot be kept stops nothing. */
static void keep_affinity(struct journal *journal, const char *dir, const char *record)
{
	struct error ignored;

	if (!record || strlen(record) > AFFINITY_LIMIT_BYTES ||
	    journal_replace_value(journal, dir, AFFINITY, record, &ignored) < 0)
		journal_drop(journal, dir, AFFINITY);
}

int journal_write_cpuset(struct journal *journal, const char *dir, const char *list)
{
	AUTO_FREE char *before = affinity_save(dir, journal_original(journal, dir, AFFINITY));
	AUTO_FREE char *after = NULL;
	int r;

	keep_affinity(journal, dir, before);
	r = attribute_write(dir, CPUSET, "%s", list);
	after = affinity_restore(dir, before);
	keep_affinity(journal, dir, after);
	return r;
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
	/* A copy that hangs must not keep the GPUs' limits from being put back. */
	return streq(entry->name, JOURNAL_CHECKPOINT) ? ARRAY_SIZE(late) + 1 : 0;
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
	struct slice_property property;

	strsep(&name, "/");
	property = (struct slice_property){ name ?: "", strtoull(value, NULL, 10) };
	return host.systemd->set_property(slice, property) < 0 ? -EIO : 0;
}

/* "SLICE/PROPERTY" for what is set through systemd, and otherwise NULL. */
static const char *slice_of(const struct journal_entry *entry)
{
	return skip_prefix(entry->dir, JOURNAL_SLICES "/") ?:
		skip_prefix(entry->dir, JOURNAL_SLICE_CEILINGS "/");
}

static int restore_cpuset(struct journal *journal, const struct journal_entry *entry)
{
	AUTO_FREE char *every_cpu = NULL;
	int r = journal_write_cpuset(journal, entry->dir, entry->original);

	/* A cpuset that has tasks cannot be emptied again. Naming every CPU means the same. */
	if (r == -ENOSPC && !*entry->original &&
	    attribute_read("/sys/devices/system/cpu", "possible", &every_cpu) == 0)
		r = journal_write_cpuset(journal, entry->dir, every_cpu);
	if (r == 0)
		journal_drop(journal, entry->dir, AFFINITY);
	return r;
}

/* More than 0: it is done with, and there is nothing to report. */
static int write_original(struct journal *journal, const struct journal_entry *entry)
{
	if (slice_of(entry))
		return set_slice_property(slice_of(entry), entry->original);
	if (cpufreq_is_no_max(entry->name, entry->original))
		return cpufreq_lift_max(entry->dir);
	if (streq(entry->name, RAPL_ENABLED))
		return rapl_restore_enabled(&journal->entries, entry);
	if (streq(entry->name, CPUSET))
		return restore_cpuset(journal, entry);
	return attribute_write(entry->dir, entry->name, "%s", entry->original);
}

/* As a person would put it. The caller frees it. */
static char *describe_original(const struct journal_entry *entry)
{
	char *top = NULL;

	if (slice_of(entry) && strtoull(entry->original, NULL, 10) == UINT64_MAX)
		return xstrdup("none");
	if (cpufreq_is_no_max(entry->name, entry->original))
		attribute_read(entry->dir, "cpuinfo_max_freq", &top);
	return top ?: xstrdup(entry->original);
}

/* Returns whether the entry is done with. */
static bool restore_gpu_entry(struct journal *journal, struct journal_entry *entry,
			      journal_report *report, void *context)
{
	const char *uuid = skip_prefix(entry->dir, JOURNAL_GPUS "/");
	AUTO_FREE char *what = uuid ? xasprintf("%s/" JOURNAL_GPU_LIMIT, uuid) :
				      xasprintf("the GPU memory of job %s", basename(entry->dir));
	struct error error = { "the GPUs' driver does not answer" };
	int r = -ETIMEDOUT;

	if (!journal->gpus_hang)
		r = uuid ? gpu_restore_limit(uuid, entry->original, &error) :
			   gpu_restore_checkpoint(entry->original, &error);
	journal->gpus_hang = r == -ETIMEDOUT;
	if (report && r != -ENODEV)
		report(what, uuid ? "unknown" : "host memory", uuid ? entry->original : "its GPU",
		       r < 0 ? error.text : NULL, context);
	if (r < 0 && r != -ENODEV)
		return false;
	drop(journal, entry);
	return true;
}

/* Returns whether the entry is done with. */
static bool restore_access_entry(struct journal *journal, struct journal_entry *entry,
				 journal_report *report, void *context)
{
	const char *what = streq(entry->dir, JOURNAL_ACCESS_LOGINS) ? "logins' access to the GPUs" :
								      "access to the GPUs";
	struct error error;
	int r = gpu_access_restore(entry->dir, entry->original, &error);

	if (report)
		report(what, "restricted", "open", r < 0 ? error.text : NULL, context);
	if (r == 0)
		drop(journal, entry);
	return r == 0;
}

/* Returns whether the entry is done with. */
static bool restore_tree_entry(struct journal *journal, struct journal_entry *entry,
			       journal_report *report, void *context)
{
	CLEANUP(process_tree_clear) struct process_tree tree = {};
	int r = process_tree_parse(entry->original, &tree) ?: process_tree_dissolve(&tree);

	if (report)
		report(tree.name ?: entry->dir, tree.cgroup ?: "unknown",
		       tree.origin ?: "its login", r < 0 ? strerror(-r) : NULL, context);
	if (r == 0)
		drop(journal, entry);
	return r == 0;
}

/* Returns whether the entry is done with. Only a last try reports a failure. */
static bool restore_entry(struct journal *journal, struct journal_entry *entry, bool last_try,
			  journal_report *report, void *context)
{
	AUTO_FREE char *path = xasprintf("%s/%s", entry->dir, entry->name);
	AUTO_FREE char *present = NULL, *original = describe_original(entry);
	bool vanished;
	int r;

	/* One try, once every job is thawed. */
	if (skip_prefix(entry->dir, JOURNAL_GPUS "/") ||
	    skip_prefix(entry->dir, JOURNAL_CHECKPOINTS "/"))
		return last_try && restore_gpu_entry(journal, entry, report, context);
	if (skip_prefix(entry->dir, JOURNAL_ACCESS "/"))
		return last_try && restore_access_entry(journal, entry, report, context);
	if (skip_prefix(entry->dir, JOURNAL_TREES "/"))
		return last_try && restore_tree_entry(journal, entry, report, context);
	attribute_read(entry->dir, entry->name, &present);
	r = journal_is_overwritten(journal, entry->dir, entry->name) ?
		1 :
		write_original(journal, entry);
	vanished = r == -ENOENT || r == -ENODEV;
	if (report && !vanished && r <= 0 &&
	    (r < 0 ? last_try : !present || !streq(present, original)))
		report(slice_of(entry) ?: path, present ?: "unknown", original,
		       r < 0 ? strerror(-r) : NULL, context);
	if (r < 0 && !vanished)
		return false;
	drop_with_written(journal, entry);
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
	journal->gpus_hang = false;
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
