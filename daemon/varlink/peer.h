/*
 * The other end of a connection: the credentials that the kernel recorded at connect(), and the
 * cgroup of the process that called it. What cannot be verified is left unknown.
 */
#pragma once

#include "daemon/host/cgroupfs.h"

#include <sys/types.h>

/* How far a peer is trusted, in rising order. */
enum access_level {
	/* What a method asks for if its table names no level. Nobody may call it. */
	ACCESS_UNSET,
	/* Any user. A tenant sees only what it has been granted, which may be nothing. */
	ACCESS_TENANT,
	/* May read everything. */
	ACCESS_READ,
	/* May also change what the daemon does. */
	ACCESS_CONTROL,
};

struct peer {
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	size_t n_groups;
	/* 0 if it is outside pmud's PID namespace. */
	pid_t pid;
	enum access_level level;

	/* What peer_find_cgroup() has found, or NULL. */
	char *cgroup;
	uint64_t cgroup_id;
	/* Open while cgroup is set. It distinguishes the process from a later one with its PID. */
	int pidfd;
	/* Whether that process is known to be the one that connected. */
	bool is_verified;
	/* CLOCK_BOOTTIME: a time at which the connection did not exist yet. */
	uint64_t not_before_ns;
};

int peer_init(struct peer *peer, int socket_fd);
void peer_deinit(struct peer *peer);

static inline bool peer_is_tenant(const struct peer *peer)
{
	return peer->level < ACCESS_READ;
}

bool peer_is_in_group(const struct peer *peer, gid_t gid);

/* Finds the cgroup of the process that has the PID now. Trust it only after peer_verify(). */
void peer_find_cgroup(struct peer *peer, int socket_fd, uint64_t not_before_ns,
                      const struct cgroupfs *hierarchy);

/*
 * Whether the process that was found is surely the one that connected. SO_PEERPIDFD proves that.
 * Before Linux 6.5 the only proof is the process's age: it must be older than the connection.
 * Reading the age blocks while the process is in execve(), which the process can prolong, so call
 * this only to grant something.
 */
bool peer_verify(struct peer *peer);

/* Forgets the cgroup permanently, if the process has ended or left it. */
void peer_recheck_cgroup(struct peer *peer, const struct cgroupfs *hierarchy);

/* Whether peer_verify() has to compare ages on this kernel. */
bool peer_is_verified_by_age(void);
