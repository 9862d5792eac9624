// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * terminal ACTION TEXT...: an interactive shell on a terminal of its own, and a user at it.
 * "type" sends a line, "press" sends Ctrl and a letter, and "see" waits until the text appears.
 * Example: terminal type 'sleep 9' press c type 'echo status=$?' see status=130
 */

#include <poll.h>
#include <pty.h>

#include "base/file.h"

#define PATIENCE_MS 30000

struct screen {
	int fd;
	char text[64 * KIB];
	size_t size, seen;
};

static bool see(struct screen *screen, const char *wanted)
{
	const char *found;

	while (!(found = strstr(screen->text + screen->seen, wanted))) {
		ssize_t n = 0;

		if (poll(&(struct pollfd){ screen->fd, POLLIN, 0 }, 1, PATIENCE_MS) > 0)
			n = read(screen->fd, screen->text + screen->size,
				 sizeof(screen->text) - screen->size - 1);
		if (n <= 0)
			return false;
		screen->size += n;
	}
	screen->seen = found + strlen(wanted) - screen->text;
	return true;
}

static bool act(struct screen *screen, const char *action, const char *text)
{
	char control = (char)(text[0] & 0x1f);

	if (streq(action, "type"))
		return dprintf(screen->fd, "%s\n", text) > 0;
	if (streq(action, "press"))
		return write_all(screen->fd, &control, 1) == 0;
	return streq(action, "see") && see(screen, text);
}

int main(int argc, char **argv)
{
	AUTO_FREE struct screen *screen = xcalloc(1, sizeof(*screen));
	pid_t shell = forkpty(&screen->fd, NULL, NULL, NULL);
	bool good = shell > 0;
	int i = 1;

	if (shell == 0) {
		setenv("PS1", "prompt> ", 1);
		execlp("bash", "bash", "--norc", "--noediting", "-i", NULL);
		_exit(EXIT_FAILURE);
	}
	for (good = good && see(screen, "prompt> "); good && i + 1 < argc; i += 2)
		good = act(screen, argv[i], argv[i + 1]);
	puts(screen->text);
	if (!good)
		fprintf(stderr, "terminal: stuck at \"%s\"\n", argv[i - 1]);
	return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
