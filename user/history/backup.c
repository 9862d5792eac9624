// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/backup.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "history/database.h"

#define STEPS_BETWEEN_LOOKS 10000

static bool is_part_of(const char *history, const struct stat *file)
{
	static const char *const endings[] = { "", "-wal", "-shm" };

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		AUTO_FREE char *path = xasprintf("%s%s", history, endings[i]);
		struct stat part;

		if (stat(path, &part) == 0 && part.st_dev == file->st_dev &&
		    part.st_ino == file->st_ino)
			return true;
	}
	return false;
}

static int check_target(const char *from, const char *to, struct error *error)
{
	AUTO_FREE char *log = xasprintf("%s-wal", to);
	struct stat target;

	if (stat(to, &target) < 0)
		return 0;
	if (!S_ISREG(target.st_mode))
		return error_set(error, -EINVAL, "it is not a regular file");
	if (is_part_of(from, &target))
		return error_set(error, -EINVAL, "it is the history itself");
	if (stat(log, &target) == 0 && target.st_size > 0)
		return error_set(error, -EINVAL, "it is a history in use, as %s shows", log);
	return 0;
}

static int add_unfinished(sqlite3 *copy, const json_t *running, struct error *error)
{
	int r = database_run(copy, "BEGIN; UPDATE about SET in_use = 0", error);

	for (size_t i = 0; r == 0 && i < json_array_size(running); i++) {
		AUTO_FREE char *entry = json_line(json_array_get(running, i));
		AUTO_JSON json_t *values = json_pack("{s:s}", "entry", entry);

		r = statement_run(copy, "INSERT INTO unfinished VALUES (:entry)", values, NULL,
				  error);
	}
	return r ?: database_run(copy, "COMMIT", error);
}

/* The copy has no log, so it is one file, and can be read where nothing can be written. */
static int fill(sqlite3 *database, const char *path, const json_t *running, int64_t *ret_jobs,
		struct error *error)
{
	AUTO_STATEMENT sqlite3_stmt *vacuum = NULL;
	AUTO_DATABASE sqlite3 *copy = NULL;
	int r = statement_new(database, "VACUUM INTO ?", NULL, &vacuum, error);

	if (r < 0)
		return r;
	sqlite3_bind_text(vacuum, 1, path, -1, SQLITE_STATIC);
	r = statement_step(vacuum, error);
	if (r == 0 && sqlite3_open_v2(path, &copy, SQLITE_OPEN_READWRITE, NULL))
		r = database_failure(copy, error);
	if (r == 0 && database_format(copy) >= 2)
		r = add_unfinished(copy, running, error);
	return r ?: MIN(statement_run(copy, "SELECT count(*) FROM jobs", NULL, ret_jobs, error), 0);
}

/* The helper has a session of its own, so this is how it hears of a Ctrl-C. */
static int client_has_gone(void *fd)
{
	return poll(&(struct pollfd){ .fd = *(int *)fd }, 1, 0) > 0;
}

static int replace(sqlite3 *database, const char *to, const json_t *running, int client_fd,
		   int64_t *ret_jobs, struct error *error)
{
	/* SQLite would take a name that starts with file: for a URI. */
	AUTO_FREE char *partial = xasprintf("%s%s.XXXXXX", *to == '/' ? "" : "./", to);
	AUTO_CLOSE int fd = mkostemp(partial, O_CLOEXEC);
	AUTO_FREE char *journal = xasprintf("%s-journal", partial);
	int r;

	if (fd < 0)
		return error_errno(error, -errno, "cannot create a file there");
	sqlite3_progress_handler(database, STEPS_BETWEEN_LOOKS, client_has_gone, &client_fd);
	r = fill(database, partial, running, ret_jobs, error);
	sqlite3_progress_handler(database, 0, NULL, NULL);
	if (r == 0 && client_has_gone(&client_fd))
		r = error_set(error, -EPIPE, "interrupted");
	if (r == 0 && (fsync(fd) < 0 || rename(partial, to) < 0))
		r = error_errno(error, -errno, "cannot put it in place");
	if (r < 0) {
		unlink(partial);
		unlink(journal);
	}
	return r;
}

int backup_make(const char *from, const char *to, const json_t *running, int client_fd,
		int64_t *ret_jobs, struct error *error)
{
	AUTO_DATABASE sqlite3 *database = NULL;
	int r = database_open(from, DATABASE_READ, &database, error);

	if (r < 0) {
		error_prefix(error, "cannot read %s: ", from);
		return r;
	}
	r = check_target(from, to, error) ?:
		replace(database, to, running, client_fd, ret_jobs, error);
	if (r < 0)
		error_prefix(error, "cannot copy %s to %s: ", from, to);
	return r;
}
