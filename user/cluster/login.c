// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/login.h"

#include "base/log.h"
#include "cluster/password.h"

#define TOKEN_ATTEMPTS 3 /* a change to the roles can outdate a token that was just given */
#define TIMEOUTS_LIMIT 3

int login_read_password(struct login *login, struct error *error)
{
	char *password = NULL;
	int r = login->password_file ? password_read(login->password_file, &password, error) : 0;

	if (r < 0)
		error_prefix(error, "%s: ", login->setting);
	else
		REPLACE_PTR(login->password, password);
	return r;
}

void login_close(struct login *login)
{
	free(login->user);
	free(login->password);
	free(login->token);
}

int try_password(struct gateway *gateway, const char *user, const char *password, char **ret_token,
		 struct error *error)
{
	AUTO_JSON json_t *body = json_object(), *answer = NULL;
	const char *token;
	int r;

	json_put_text(body, "name", user);
	json_put_text(body, "password", password);
	r = gateway_call(gateway, (struct gateway_request){ "auth/authenticate", body, NULL },
			 &answer, error);
	if (r < 0)
		return r;
	token = json_get_text(answer, "token");
	if (!token || !*token || strpbrk(token, "\r\n"))
		return error_set(error, -ECOMM,
				 "the answer to a login has no token; is that etcd?");
	if (ret_token)
		*ret_token = xstrdup(token);
	return 0;
}

/* So that a password can be changed with no restart. */
static bool password_has_changed(struct login *login)
{
	AUTO_FREE char *before = xstrdup(login->password);

	return login_read_password(login, &(struct error){}) == 0 &&
		!streq(before, login->password);
}

int login_connect(struct login *login, struct error *error)
{
	int r;

	if (!login->password || login->token || login->etcd_is_open)
		return 0;
	login->timeouts = 0;
	r = try_password(login->gateway, login->user, login->password, &login->token, error);
	if (r == -EKEYREJECTED && password_has_changed(login))
		r = try_password(login->gateway, login->user, login->password, &login->token,
				 error);
	if (r == -EKEYREJECTED)
		return error_set(error, -EACCES,
				 "etcd has no user %s with the password in %s; put that user's "
				 "password there, or make the user with ballast cluster roles",
				 login->user, login->password_file);
	if (r != -ENOTSUP)
		return r < 0 ? -ECOMM : 0;
	/* To go on lets the passwords be handed out before authentication is switched on. */
	login->etcd_is_open = true;
	log_warning("etcd has authentication off, so %s is not used, and any node can set the "
		    "budget; switch it on with ballast cluster roles --apply DIR --enable",
		    login->setting);
	return 0;
}

static int explain(const struct login *login, int r, const char *path, struct error *error)
{
	if (r != -EKEYEXPIRED && r != -EACCES)
		return r < 0 ? -ECOMM : 0;
	if (!login->password)
		return error_set(error, -EACCES,
				 "etcd has authentication on; set %s under [cluster] to the file "
				 "with the password of %s, which ballast cluster roles makes",
				 login->setting, login->user);
	if (r == -EACCES)
		return error_set(error, -EACCES,
				 "etcd does not permit %s to user %s; mend its role with ballast "
				 "cluster roles --apply DIR",
				 path, login->user);
	return error_set(error, -EACCES,
			 "etcd refuses each new token of %s (%s); give its members the same "
			 "--auth-token, with a ttl of minutes, and set their clocks",
			 login->user, error->text);
}

int login_call(struct login *login, const char *path, json_t *body, json_t **ret,
	       struct error *error)
{
	AUTO_JSON json_t *owned = body;
	int r, attempts = login->password ? TOKEN_ATTEMPTS : 1;

	do {
		r = login_connect(login, error);
		if (r < 0)
			return r;
		r = gateway_call(login->gateway,
				 (struct gateway_request){ path, owned, login->token }, ret, error);
		/* An etcd that has lost its log does not refuse a later simple token, but waits. */
		login->timeouts += r == -ETIMEDOUT;
		if (r == -EKEYEXPIRED || login->timeouts >= TIMEOUTS_LIMIT)
			free(TAKE_PTR(login->token));
		login->etcd_is_open &= r != -EKEYEXPIRED;
	} while (r == -EKEYEXPIRED && --attempts > 0);
	return explain(login, r, path, error);
}

void login_stream(struct login *login, struct transfer *transfer, const char *path, json_t *body)
{
	gateway_stream(login->gateway, transfer,
		       (struct gateway_request){ path, body, login->token });
	json_decref(body);
}
