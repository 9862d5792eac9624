// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/jobs/log_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"

#define CHUNK_BYTES (64 * KIB)

void log_file_clear(struct log_file *file)
{
	close_and_reset(&file->fd);
	free(TAKE_PTR(file->path));
	file->copied_bytes = 0;
}

bool log_file_select(struct log_file *file, const char *path)
{
	if (path && file->path && streq(path, file->path))
		return false;
	log_file_clear(file);
	file->path = path ? xstrdup(path) : NULL;
	return true;
}

static int check_kind(const struct log_file *file, const struct stat *status, struct error *error)
{
	struct stat own;

	if (!S_ISREG(status->st_mode))
		return error_set(error, -ENODEV, "%s is not a regular file, so it keeps no output",
				 file->path);
	if (fstat(fileno(file->out), &own) == 0 && own.st_dev == status->st_dev &&
	    own.st_ino == status->st_ino)
		return error_set(error, -ELOOP, "cannot copy %s into itself", file->path);
	return 0;
}

/* It looks before it opens: merely opening a FIFO or a device disturbs whoever is using it. */
static int open_file(struct log_file *file, struct error *error)
{
	struct stat status;
	int r;

	if (stat(file->path, &status) < 0)
		return error_errno(error, -errno, "cannot read %s", file->path);
	r = check_kind(file, &status, error);
	if (r < 0)
		return r;
	file->fd = open(file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return file->fd < 0 ? error_errno(error, -errno, "cannot read %s", file->path) : 0;
}

/* The size without a UTF-8 character that has only begun. */
static size_t whole_characters(const char *data, size_t size)
{
	for (size_t back = 1; back <= MIN(size, 3); back++) {
		unsigned char byte = data[size - back];
		size_t length = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;

		if ((byte & 0xc0) != 0x80)
			return length > back ? size - back : size;
	}
	return size;
}

/* Lines and tabs stay. The data must have room for one more byte. */
static void write_escaped(FILE *out, char *data, size_t size)
{
	data[size] = '\0';
	for (char *next = data; next < data + size; next++) {
		char *end = next + strcspn(next, "\n\t"), separator = *end;
		AUTO_FREE char *printable = NULL;

		*end = '\0';
		printable = text_printable(next);
		fputs(printable, out);
		if (separator)
			fputc(separator, out);
		else if (end < data + size)
			fputs("\\x00", out);
		next = end;
	}
}

/* Only up to a size that is known, or a job that writes fast would hold us for ever. */
static int copy_up_to(struct log_file *file, off_t end_bytes, bool last, struct error *error)
{
	AUTO_FREE char *data = xmalloc(CHUNK_BYTES + 1);

	while (file->copied_bytes < end_bytes) {
		ssize_t size = pread(file->fd, data, CHUNK_BYTES, file->copied_bytes);

		if (size < 0)
			return error_errno(error, -errno, "cannot read %s", file->path);
		if (file->escapes && (!last || size == CHUNK_BYTES))
			size = (ssize_t)whole_characters(data, size);
		if (size == 0)
			break;
		file->copied_bytes += size;
		file->inside_line = data[size - 1] != '\n';
		if (file->escapes)
			write_escaped(file->out, data, size);
		else
			fwrite(data, 1, size, file->out);
		if (fflush(file->out) != 0 || ferror(file->out))
			return error_errno(error, -(errno ?: EIO), "cannot copy %s", file->path);
	}
	return 0;
}

int log_file_copy(struct log_file *file, bool last, struct error *error)
{
	struct stat status;
	int r = file->path && file->fd < 0 ? open_file(file, error) : 0;

	if (r < 0 || !file->path)
		return r;
	if (fstat(file->fd, &status) < 0)
		return error_errno(error, -errno, "cannot read %s", file->path);
	r = check_kind(file, &status, error);
	if (r < 0)
		return r;
	if (status.st_size < file->copied_bytes) {
		log_info("%s was truncated", file->path);
		file->copied_bytes = 0;
	}
	return copy_up_to(file, status.st_size, last, error);
}

void log_file_end_line(struct log_file *file)
{
	if (file->inside_line)
		fputc('\n', file->out);
	fflush(file->out);
	file->inside_line = false;
}
