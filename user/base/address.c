// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/address.h"

#include <arpa/inet.h>

#include "base/units.h"

static bool parse_host(char *host, in_port_t port, union address *ret)
{
	size_t length = strlen(host);

	if (length > 0 && (host[0] != '[' || host[length - 1] != ']')) {
		ret->v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = port };
		return inet_pton(AF_INET, strcasecmp(host, "localhost") ? host : "127.0.0.1",
				 &ret->v4.sin_addr) == 1;
	}
	ret->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = port };
	if (length == 0)
		return true;
	host[length - 1] = '\0';
	return inet_pton(AF_INET6, host + 1, &ret->v6.sin6_addr) == 1;
}

int parse_address(const char *text, union address *ret, struct error *error)
{
	AUTO_FREE char *host = xstrdup(text);
	char *colon = strrchr(host, ':');
	int64_t port;

	if (colon && strlen(text) < ADDRESS_TEXT_BYTES &&
	    parse_integer(colon + 1, 1, UINT16_MAX, &port, error) == 0) {
		*colon = '\0';
		if (parse_host(host, htons(port), ret))
			return 0;
	}
	return error_set(error, -EINVAL,
			 "\"%.64s\" is not a numeric address with a port, such as 127.0.0.1:9753, "
			 "[::1]:9753, or :9753 for every address",
			 text);
}
