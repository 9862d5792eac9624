// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Passes the test's agent a file whose FUSE server, this program, has stopped answering.
 *   stall flush DIR COUNT   on that many connections, each as another subordinate uid. Whoever
 *                           closes the file waits
 *   stall release DIR       behind other descriptors, with changes that are not written back.
 *                           Whoever drops the last reference waits
 *   stall copies DIR PID    again and again. The threads of that process may close the file, and
 *                           a process that inherits it waits
 *   stall exec DIR          asks to run a child that is stuck closing the file inside exec
 * It mounts on DIR, prints "passed", and lets everyone go when it is killed.
 */

#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "base/client.h"
#include "base/log.h"
#include "base/process.h"

#define FIRST_SUBUID 100000

static struct shared {
	bool silent;
	pid_t served; /* all the same */
	pid_t spared; /* likewise, with its threads */
	unsigned ignored; /* requests */
} volatile *shared;

static void check(long result, const char *what)
{
	if (result >= 0)
		return;
	log_errno(-errno, "cannot %s", what);
	exit(EXIT_FAILURE);
}

static void answer(int device, const struct fuse_in_header *request, bool writes_back)
{
	const struct fuse_attr file = { 2, .mode = S_IFREG | 0666, .nlink = 1 };
	const struct fuse_attr root = { 1, .mode = S_IFDIR | 0777, .nlink = 2 };
	struct fuse_out_header header = { .unique = request->unique };
	union {
		struct fuse_init_out init;
		struct fuse_entry_out entry;
		struct fuse_attr_out attributes;
		struct fuse_open_out open;
	} body;
	size_t size = 0;

	memset(&body, 0, sizeof(body));
	if (request->opcode == FUSE_INIT) {
		body.init = (struct fuse_init_out){ FUSE_KERNEL_VERSION, 31, .max_write = 4096,
						    .flags = writes_back * FUSE_WRITEBACK_CACHE };
		size = sizeof(body.init);
	} else if (request->opcode == FUSE_LOOKUP) {
		body.entry = (struct fuse_entry_out){ 2, .entry_valid = 3600, .attr_valid = 3600,
						      .attr = file };
		size = sizeof(body.entry);
	} else if (request->opcode == FUSE_GETATTR || request->opcode == FUSE_SETATTR) {
		body.attributes =
			(struct fuse_attr_out){ 3600, .attr = request->nodeid == 1 ? root : file };
		size = sizeof(body.attributes);
	} else if (request->opcode == FUSE_OPEN) {
		size = sizeof(body.open);
	} else if (request->opcode != FUSE_FLUSH) {
		header.error = -ENOSYS;
	}
	header.len = sizeof(header) + size;
	if (writev(device, (struct iovec[]){ { &header, sizeof(header) }, { &body, size } }, 2) < 0)
		log_errno(-errno, "cannot answer request %u", request->opcode);
}

static bool is_served(pid_t pid)
{
	AUTO_FREE char *thread = xasprintf("/proc/%d/task/%d", shared->spared, pid);

	return !shared->silent || pid == shared->served || access(thread, F_OK) == 0;
}

/* A request that has been read can no longer be given up, even for a signal. */
static void serve(int device, bool writes_back)
{
	static uint64_t buffer[64 * KIB / sizeof(uint64_t)];
	const struct fuse_in_header *request = (const void *)buffer;

	while (read(device, buffer, sizeof(buffer)) > 0)
		if (is_served((pid_t)request->pid))
			answer(device, request, writes_back);
		else
			shared->ignored++;
}

static int connect_as(uid_t uid)
{
	struct client client = CLIENT_UNCONNECTED;

	check(seteuid(uid), "change user");
	check(client_connect(&client, &(struct error){}), "connect");
	check(seteuid(0), "become root again");
	return client.fd;
}

static void pass_for_flush(int file, long count)
{
	for (long i = 0; i < count; i++) {
		AUTO_CLOSE int fd = connect_as(FIRST_SUBUID + i);

		check(send_with_fd(fd, " ", 1, file, 0), "pass the file");
	}
}

static void pass_for_release(int file, const char *path)
{
	char control[CMSG_SPACE(3 * sizeof(int))] __attribute__((aligned(sizeof(size_t)))) = {};
	struct msghdr message = { .msg_iov = &(struct iovec){ " ", 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	int pidfd = process_open(getpid()), fds[] = { pidfd, pidfd, file };
	static const char page[64 * KIB];

	*(struct cmsghdr *)control =
		(struct cmsghdr){ CMSG_LEN(sizeof(fds)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA((struct cmsghdr *)control), fds, sizeof(fds));
	check(sendmsg(connect_as(FIRST_SUBUID), &message, 0), "pass the file");
	close(file);
	check(write(open(path, O_WRONLY), page, sizeof(page)), "change the file");
}

static void pass_again_and_again(int file)
{
	puts("passed");
	fflush(stdout);
	for (pid_t server = getppid(); getppid() == server;) {
		AUTO_CLOSE int fd = connect_as(FIRST_SUBUID);

		send_with_fd(fd, " ", 1, file, 0);
		recv(fd, &(char){ 0 }, 1, 0);
	}
}

static void ask_to_run_stuck_child(void)
{
	AUTO_JSON json_t *request = request_new("run");
	struct client client = CLIENT_UNCONNECTED;
	pid_t child;

	check(setresuid(FIRST_SUBUID, FIRST_SUBUID, FIRST_SUBUID), "change user");
	child = fork();
	if (child == 0) {
		execlp("true", "true", NULL);
		_exit(EXIT_NOT_FOUND);
	}
	while (!shared->ignored)
		usleep(10000);
	check(client_connect(&client, &(struct error){}), "connect");
	check(client_send(&client, request, process_open(child), &(struct error){}), "ask");
}

static void play_client(char **argv, int server_alive)
{
	AUTO_FREE char *path = xasprintf("%s/file", argv[2]);
	int file = open(path, O_RDWR | O_CLOEXEC);

	check(file, "open the file");
	shared->served = getpid();
	shared->spared = streq(argv[1], "copies") ? (pid_t)strtol(argv[3] ?: "", NULL, 10) : 0;
	shared->silent = true;
	if (streq(argv[1], "flush"))
		pass_for_flush(file, strtol(argv[3] ?: "1", NULL, 10));
	else if (streq(argv[1], "release"))
		pass_for_release(file, path);
	else if (streq(argv[1], "copies"))
		pass_again_and_again(file);
	else
		ask_to_run_stuck_child();
	puts("passed");
	fflush(stdout);
	check(read(server_alive, &(char){ 0 }, 1), "wait");
}

int main(int argc, char **argv)
{
	int device = open("/dev/fuse", O_RDWR | O_CLOEXEC), alive[2];
	AUTO_FREE char *options =
		xasprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", device);

	if (argc < 3) {
		log_error("usage: see the top of stall.c");
		return EXIT_USAGE;
	}
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	check(device, "open /dev/fuse");
	check(mount("stall", argv[2], "fuse", 0, options), "mount");
	check(pipe2(alive, O_CLOEXEC), "make a pipe");
	if (fork() == 0) {
		close(device);
		close(alive[1]);
		play_client(argv, alive[0]);
		return 0;
	}
	serve(device, streq(argv[1], "release"));
	return 0;
}
