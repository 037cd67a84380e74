/*
 * What the daemon and a reader say to each other, over a stream socket. Both are one program, so
 * structs go as they are. A job is one request, and messages from the reader up to READER_DONE.
 */
#pragma once

#include "lib/base/clock.h"

#include <stdbool.h>
#include <stdint.h>

#define READER_NAME "pmud-reader"
/* The end of a process that is known is its first thread's, and the others take a moment. */
#define PERF_MAP_LAST_WRITE_NS (100 * NS_PER_MS)

enum {
	READER_TASKS_MAX = 3,
	READER_MAPS_SIZE_MAX = 16 * 1024 * 1024
};

/* The descriptors that go with a request or with READER_DONE. All are O_PATH. */
enum reader_fd {
	READER_FD_DIRECTORY,
	READER_FD_FILE,
	READER_FDS
};

enum reader_job {
	/* The text of /proc/PID/maps, of the first task that has any. */
	READER_MAPS,
	/* The extract of a mapped file. */
	READER_BINARY,
	/* A JIT's perf map: descriptors of it and of its directory, or else its text, compressed.
	 */
	READER_PERF_MAP,
	/* Closes the descriptors, once a byte has said that the daemon has closed its own. */
	READER_CLOSE
};

/* One version of one file. It is compared as bytes, so it has no padding. */
struct file_id {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t mtime_ns;
	uint64_t ctime_ns;
	/* 0 unless whoever made the file system could choose the rest, as with FUSE or an image. */
	uint64_t mount_id;
};

/* A file as a mapping names it. The path follows the request. */
struct binary_query {
	uint64_t start;
	uint64_t end;
	/* CLOCK_MONOTONIC. A file that has changed since is not the mapped one. */
	uint64_t mapped_ns;
	uint64_t inode;
	/* 0 where unknown. */
	uint64_t generation;
	uint32_t major;
	uint32_t minor;
	/* Tasks that may see it by its path. 0 for none. */
	uint32_t roots[READER_TASKS_MAX + 1];
	/* What it most likely is, and needs no extract of. All 0 if there is no such file. */
	struct file_id expected;
};

/* Whose map it must be. inner_pid is 0 until the process has been seen alive. */
struct perf_map_owner {
	uint32_t inner_pid;
	uint32_t uid;
};

struct perf_map_query {
	uint32_t pid;
	/* Its nearest ancestor that may be alive, or 0. */
	uint32_t parent_pid;
	struct perf_map_owner owner;
	/* CLOCK_MONOTONIC, or 0 where it is unknown or has not happened. */
	uint64_t born_ns;
	uint64_t ended_ns;
	bool wants_text;
};

struct reader_request {
	enum reader_job job;
	/* A bit for each enum reader_fd that comes with it. */
	uint32_t fds;
	/* Living tasks that have the mappings in question. 0 for none. */
	uint32_t tasks[READER_TASKS_MAX];
	uint32_t path_size;
	/* Of an extract or a compressed map. */
	uint64_t size_max;
	union {
		struct binary_query binary;
		struct perf_map_query perf_map;
	};
};

struct found_binary {
	struct file_id id;
	/* CLOCK_MONOTONIC: it is the file of every such mapping made since. */
	uint64_t unchanged_ns;
	/* Only its path and inode number say that it is the mapped file, and it is not public. */
	bool may_be_secret;
};

enum reader_message_type {
	/* The reader waits for a byte: 1 to go on and make the extract, 0 to end the job. */
	READER_FOUND,
	/* The file system has answered, and the time from here on goes into reading the file. */
	READER_OPENED,
	/* size bytes follow. The reader has let go of every file but those that it sends. */
	READER_DONE
};

struct reader_message {
	enum reader_message_type type;
	/* 0 or a negative errno. */
	int32_t code;
	uint32_t fds;
	uint64_t size;
	/* A hash of the bytes that follow. */
	uint64_t digest;
	/* With READER_DONE: the file was the expected one, and this stands for READER_FOUND too. */
	bool is_expected;
	union {
		struct found_binary found;
		struct {
			uint32_t task;
			/* CLOCK_MONOTONIC: when the reading ended. */
			uint64_t time_ns;
		} maps;
		struct {
			struct perf_map_owner owner;
			/* The same for every version of one file. */
			uint64_t file_key;
		} perf_map;
	};
};
