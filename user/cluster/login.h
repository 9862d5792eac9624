/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Calls to etcd as one user, whose token is fetched and renewed as they need it. */

#include "cluster/gateway.h"

struct login {
	struct gateway *gateway;
	char *user;
	const char *setting; /* which names the password file, for messages */
	const char *password_file; /* NULL: calls go with no token */
	char *password, *token;
	bool etcd_is_open; /* it said that authentication is off */
	unsigned timeouts; /* of calls with this token */
};

/* Fails as password_read() does. With no file there is nothing to read. */
int login_read_password(struct login *login, struct error *error);
void login_close(struct login *login);
#define AUTO_LOGIN CLEANUP(login_close)

/* Gets a token now, unless there is one or none is needed. Fails as login_call() does. */
int login_connect(struct login *login, struct error *error);

/*
 * Takes over the body. -EACCES if etcd refuses the user, and then nothing has changed. After
 * -ECOMM the request may yet take effect.
 */
int login_call(struct login *login, const char *path, json_t *body, json_t **ret,
	       struct error *error);

/* Takes over the body. etcd checks the token only as the stream starts, so make a call first. */
void login_stream(struct login *login, struct transfer *transfer, const char *path, json_t *body);

/* 0 if etcd takes the password, or else as gateway_call(). ret_token may be NULL. */
int try_password(struct gateway *gateway, const char *user, const char *password, char **ret_token,
		 struct error *error);
