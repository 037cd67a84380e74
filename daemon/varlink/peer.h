/*
 * Facts about the other end of a connection: the credentials that the kernel recorded at connect(),
 * and the cgroup of the process that called it. What cannot be proved is left unknown.
 */
#pragma once

#include "daemon/host/cgroupfs.h"

#include <sys/types.h>

struct peer {
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	size_t n_groups;
	/* 0 if it is outside pmud's PID namespace. */
	pid_t pid;

	/* Where the process ran when it was located, or NULL. */
	char *cgroup;
	uint64_t cgroup_id;
	/* Open while cgroup is set. It tells the process from a later one with its PID. */
	int pidfd;
	/* Whether that process is known to be the one that connected. */
	bool is_proven;
	/* CLOCK_BOOTTIME: the connection did not exist yet. */
	uint64_t not_before_ns;
};

int peer_init(struct peer *peer, int socket_fd);
void peer_deinit(struct peer *peer);

bool peer_is_in_group(const struct peer *peer, gid_t gid);

/* Finds the cgroup of the process that has the PID now. Grant nothing on it before peer_prove(). */
void peer_locate(struct peer *peer, int socket_fd, uint64_t not_before_ns,
                 const struct cgroupfs *hierarchy);

/*
 * Whether the located process is surely the one that connected. SO_PEERPIDFD proves that. Before
 * Linux 6.5 only its age does: it must be older than the connection. Reading the age waits while
 * the process is in execve(), which it can make last, so call this only to grant something.
 */
bool peer_prove(struct peer *peer);

/* Forgets the cgroup for good, if the process has ended or left it. */
void peer_confirm(struct peer *peer, const struct cgroupfs *hierarchy);

/* Whether peer_prove() has to go by age on this kernel. */
bool peer_needs_age(void);
