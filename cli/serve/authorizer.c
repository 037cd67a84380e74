#include "cli/serve/authorizer.h"

#include "cli/serve/privileges.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/client/reader-group.h"
#include "lib/config/text-file.h"

#include <limits.h>
#include <pwd.h>

#define LOCAL_RULE "on this host only root and the group pmud may read"
#define USE_A_TOKEN "give the exporter --token-file, and send that token"

enum {
	TOKEN_LENGTH_MIN = 16,
	TOKEN_LENGTH_MAX = 4096
};

static bool is_one_word(const char *text)
{
	for (; *text != '\0'; text++)
		if (*text <= ' ' || *text > '~')
			return false;
	return true;
}

int authorizer_load_token(struct authorizer *authorizer, const char *path, struct pmud_error *error)
{
	_cleanup_(diagnostics_deinit) struct diagnostics diagnostics = {};
	_cleanup_free_ char *text = text_file_load(path, &diagnostics);

	if (!text)
		return error_set(error, -EINVAL, "--token-file: %.200s: %s", path,
		                 diagnostics.count > 0 ? diagnostics.items[0].message
		                                       : "out of memory");

	const char *token = text_trim(text);

	if (strlen(token) < TOKEN_LENGTH_MIN || strlen(token) > TOKEN_LENGTH_MAX ||
	    !is_one_word(token))
		return error_set(error, -EINVAL,
		                 "--token-file: %.200s must hold one word of %d to %d ASCII "
		                 "characters, such as 'head -c 24 /dev/urandom | base64' prints",
		                 path, TOKEN_LENGTH_MIN, TOKEN_LENGTH_MAX);
	authorizer->token = strdup(token);
	return authorizer->token ? 0 : error_oom(error);
}

void authorizer_deinit(struct authorizer *authorizer)
{
	socket_owner_close_netlink(&authorizer->netlink);
	free(TAKE(authorizer->token));
}

/* Compares in constant time, so that timing does not reveal how much of the token is right. */
static bool has_token(const struct http_client *client, const char *token)
{
	const char *header = http_header(client, "Authorization");
	const char *sent = header ? text_after_fold(header, "Bearer ") : NULL;
	uint8_t difference = 0;

	if (!sent)
		return false;
	sent += strspn(sent, " ");
	if (strlen(sent) != strlen(token))
		return false;
	for (size_t i = 0; sent[i] != '\0'; i++)
		difference |= (uint8_t)(sent[i] ^ token[i]);
	return difference == 0;
}

/*
 * The kernel gives a TCP socket's owner but not its groups, so they come from the group database.
 */
static bool is_in_reader_group(const char *name, gid_t primary)
{
	_cleanup_free_ gid_t *groups = malloc(NGROUPS_MAX * sizeof(*groups));
	int count = NGROUPS_MAX;
	gid_t readers = 0;

	if (!groups || reader_group_find(&readers) < 0 ||
	    getgrouplist(name, primary, groups, &count) < 0)
		return false;
	for (int i = 0; i < count; i++)
		if (groups[i] == readers)
			return true;
	return false;
}

/* If the user is refused, the response starts with the text in rule. */
static bool allows_user(struct http_client *client, uid_t uid, const char *rule)
{
	/*
	 * The exporter's own user could ptrace it anyway, and so is allowed. The exception is the
	 * user "nobody", which many unrelated programs share.
	 */
	if (uid == 0 || (uid == geteuid() && uid != UID_NOBODY))
		return true;

	const struct passwd *user = getpwuid(uid);
	_cleanup_free_ char *name = user ? strdup(user->pw_name) : NULL;

	if (name && is_in_reader_group(name, user->pw_gid))
		return true;

	const char *make_group = getgrnam(READER_GROUP_NAME)
	                                 ? ""
	                                 : "; there is no such group yet, so first run 'groupadd "
	                                   "--system pmud', and then restart pmud and the exporter";

	if (name)
		http_fail(client, HTTP_FORBIDDEN, "%s%s; to admit %s, run: usermod -aG pmud %s",
		          rule, make_group, name, name);
	else
		http_fail(client, HTTP_FORBIDDEN,
		          "%s, and the exporter knows no user with UID %ju%s; admit a user with "
		          "'usermod -aG pmud USER', or " USE_A_TOKEN,
		          rule, (uintmax_t)uid, make_group);
	return false;
}

bool authorizer_allows(const struct authorizer *authorizer, struct http_client *client)
{
	if (authorizer->token && has_token(client, authorizer->token))
		return true;

	uid_t uid = 0;
	const int r = socket_owner_find(&authorizer->netlink, http_socket(client), &uid);

	if (r == 0 && authorizer->token)
		return allows_user(client, uid,
		                   "the token is missing or wrong, and without it " LOCAL_RULE);
	if (r == 0)
		return allows_user(client, uid, LOCAL_RULE);
	if (r == -EREMOTE && !authorizer->token)
		return true;

	if (authorizer->token) {
		http_add_header(client, "WWW-Authenticate", "Bearer realm=\"pmud\"");
		http_fail(client, HTTP_UNAUTHORIZED,
		          "send the exporter's token, as 'Authorization: Bearer TOKEN'");
	} else {
		http_fail(client, HTTP_FORBIDDEN,
		          "the kernel does not say who owns this connection (%s); " USE_A_TOKEN,
		          strerror(-r));
	}
	return false;
}
