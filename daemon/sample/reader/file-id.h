/*
 * In a reader: a regular file that has been found, by an O_PATH descriptor, and its status. Any of
 * these functions may wait for a file system or for a process.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

enum {
	/* Its root is the host's, which systemd may hide from pmud itself. */
	SIGHTING_HOST_TASK = 1,
	/* Stands for pmud in place of a task. */
	SIGHTING_OWN_TASK = 0
};

struct sighting {
	int fd;
	struct statx status;
};

#define SIGHTING_EMPTY   \
	{                \
		.fd = -1 \
	}

void sighting_deinit(struct sighting *sighting);

/* An O_PATH descriptor of the task's root, or -1. */
int sighting_open_root(uint32_t task);

/* The same of a path beneath a root, out of which no link can lead. */
int sighting_open_path(int root_fd, const char *path, int flags);

/*
 * Each of these replaces what was found before, and returns whether there is such a file. The first
 * takes over the descriptor, which may be negative.
 */
bool sighting_take(struct sighting *sighting, int fd);
bool sighting_by_mapping(struct sighting *sighting, uint32_t task, uint64_t start, uint64_t end);

/* A descriptor to read it by, or a negative errno. */
int sighting_open(const struct sighting *sighting);

/* Whether nobody has written to it since it was found. */
bool sighting_is_intact(const struct sighting *sighting);

uint64_t sighting_stamp_ns(struct statx_timestamp stamp);

/* One of a file's times on CLOCK_MONOTONIC, or 0 if it is before that clock's start. */
uint64_t sighting_monotonic_ns(struct statx_timestamp stamp);
