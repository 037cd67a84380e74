/* Turns the daemon's error replies into an errno and a message that says what to do. */
#pragma once

#include "lib/client/varlink.h"

#define ERROR_REPLY_GET_ACCESS \
	"run as root, join the group pmud, or have a profile's [Access] admit you"

/* Explains the error that connection->error_name names. parameters may be NULL. */
int error_reply_explain(const struct varlink *connection, const json_t *parameters,
                        struct pmud_error *error);
