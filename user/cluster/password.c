// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/password.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define RANDOM_BYTES 24 /* in hexadecimal, within the 72 bytes that bcrypt takes */
#define WHITE_SPACE " \t\r\n"

static int parse(const char *path, const char *contents, size_t size, char **ret,
		 struct error *error)
{
	AUTO_FREE char *valid = text_valid_utf8(contents);
	const char *start = skip_prefix(contents, "\xef\xbb\xbf") ?: contents;
	size_t length;

	if (strlen(contents) != size || !streq(valid, contents))
		return error_set(error, -EINVAL, "%s is not plain text; save it as UTF-8", path);
	start += strspn(start, WHITE_SPACE);
	length = strlen(start);
	while (length > 0 && strchr(WHITE_SPACE, start[length - 1]))
		length--;
	if (length == 0)
		return error_set(error, -EINVAL, "%s is empty; put the password in it", path);
	if (strcspn(start, "\r\n") < length)
		return error_set(error, -EINVAL,
				 "%s has several lines; leave only the password in it", path);
	*ret = xasprintf("%.*s", (int)length, start);
	return 0;
}

static int cannot_read(const char *path, int r, struct error *error)
{
	return error_set(error, r, "user %u cannot read %s: %s; %s", getuid(), path, strerror(-r),
			 r == -EACCES ? "use sudo, or give the file to that user with chown" :
					"put there the file that ballast cluster roles made");
}

int password_read(const char *path, char **ret, struct error *error)
{
	/* A pipe will do, but one with no writer must not hold us up. */
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	char contents[PASSWORD_FILE_LIMIT_BYTES + 2] = "";
	struct stat status;
	size_t size = 0;

	if (fd < 0 || fstat(fd, &status) < 0 || fcntl(fd, F_SETFL, 0) < 0)
		return cannot_read(path, -errno, error);
	if (S_ISREG(status.st_mode) && (status.st_mode & (S_IROTH | S_IWOTH)))
		return error_set(error, -EINVAL,
				 "%s is open to every user, with mode %03o; run chmod o= on it",
				 path, status.st_mode & 0777);
	for (ssize_t n; (n = read(fd, contents + size, sizeof(contents) - 1 - size)) != 0;
	     size += n)
		if (n < 0)
			return cannot_read(path, -errno, error);
	if (size > PASSWORD_FILE_LIMIT_BYTES)
		return error_set(error, -EINVAL,
				 "%s is over the limit of %d bytes; leave only the password in it",
				 path, PASSWORD_FILE_LIMIT_BYTES);
	return parse(path, contents, size, ret, error);
}

int password_make(const char *path, char **ret, struct error *error)
{
	unsigned char bytes[RANDOM_BYTES];
	char line[2 * RANDOM_BYTES + 2] = { [2 * RANDOM_BYTES] = '\n' };
	int r;

	if (getentropy(bytes, sizeof(bytes)) < 0)
		return error_errno(error, -errno, "cannot get random bytes");
	for (size_t i = 0; i < 2 * sizeof(bytes); i++)
		line[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 * 4) & 15];
	r = file_replace(path, line, 0600, SURVIVES_POWER_LOSS);
	if (r < 0)
		return error_errno(error, r, "cannot write %s", path);
	*ret = xasprintf("%.*s", 2 * RANDOM_BYTES, line);
	return 0;
}
