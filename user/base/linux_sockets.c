// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/host.h"
#include "base/paths.h"

static int listen_at(const char *path)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	int r = fd < 0 ? -errno : socket_address(path, &address);

	if (r < 0)
		return r;
	unlink(path);
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || chmod(path, 0666) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return -errno;
	return take_fd(&fd);
}

static int read_peer(int fd, struct ucred *ret)
{
	socklen_t size = sizeof(*ret);

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, ret, &size) < 0 ? -errno : 0;
}

static size_t read_peer_groups(int fd, gid_t **ret)
{
	socklen_t size = 0;

	getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
	*ret = xcalloc(size / sizeof(gid_t) + 1, sizeof(gid_t));
	return getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, *ret, &size) < 0 ? 0 :
									    size / sizeof(gid_t);
}

const struct host_sockets linux_sockets = {
	.listen = listen_at,
	.peer = read_peer,
	.peer_groups = read_peer_groups,
};
