// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/endpoints.h"

char *url_without_password(const char *url)
{
	const char *at = strrchr(url, '@'), *slashes = strstr(url, "//");

	if (!at)
		return xstrdup(url);
	return xasprintf("%.*s%s", slashes && slashes < at ? (int)(slashes + 2 - url) : 0, url,
			 at + 1);
}

static int check_url(const struct cluster_settings *settings, char *url, struct error *error)
{
	AUTO_FREE char *shown = url_without_password(url);
	size_t length = strlen(url);

	if (length > 0 && url[length - 1] == '/')
		url[length - 1] = '\0';
	if (skip_prefix(url, "http://") && (settings->ca_file || settings->cert_file))
		return error_set(error, -EINVAL,
				 "Endpoints: %s would not use the certificates; write https://",
				 shown);
	if (!skip_prefix(url, "http://") && !skip_prefix(url, "https://"))
		return error_set(error, -EINVAL,
				 "Endpoints: \"%.128s\" is not a URL such as https://etcd1:2379",
				 shown);
	return 0;
}

int endpoints_parse(const struct cluster_settings *settings, char ***urls, size_t *count,
		    struct error *error)
{
	AUTO_FREE char *list = xstrdup(settings->endpoints);

	for (char *rest = list, *url; (url = strsep(&rest, ", "));) {
		if (!*url)
			continue;
		if (check_url(settings, url, error) < 0)
			return -EINVAL;
		ARRAY_APPEND(*urls, *count, xstrdup(url));
	}
	return *count ? 0 :
			error_set(error, -EINVAL, "Endpoints is empty; list etcd's client URLs");
}
