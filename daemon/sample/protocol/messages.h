/*
 * The messages between the daemon and a reader process, on a stream socket. Both run the same
 * program, so structs are sent as they are. A job consists of one request, and of the reader's
 * messages up to READER_DONE.
 */
#pragma once

#include "lib/base/clock.h"

#include <stdbool.h>
#include <stdint.h>

#define READER_NAME "pmud-reader"
/*
 * A process counts as ended when its main thread exits. Its other threads may write to its perf map
 * for this much longer.
 */
#define PERF_MAP_LAST_WRITE_NS (100 * NS_PER_MS)

enum {
	/* The socket is a reader's standard input. */
	READER_SOCKET = 0,
	READER_TASKS_MAX = 3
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
	/* The extract of a mapped file: the parts that its symbols and source lines come from. */
	READER_DSO,
	/* The unwind table of a part of a mapped file, or of the vDSO. Both send READER_FOUND. */
	READER_UNWIND_TABLE,
	READER_VDSO_TABLE,
	/*
	 * A JIT's perf map: either descriptors of it and of its directory, or its compressed text.
	 */
	READER_PERF_MAP,
	/*
	 * Closes the descriptors, once the daemon has sent a byte to say that it has closed its
	 * copies.
	 */
	READER_CLOSE
};

/* One version of one file. It is compared as bytes, so it has no padding. */
struct file_id {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t mtime_ns;
	uint64_t ctime_ns;
	/* 0 unless a user could have chosen the other members, as with FUSE or a disk image. */
	uint64_t mount_id;
	/* The version of its debug file in a container, or 0: see reader/debug-file.h. */
	uint64_t debug_key;
};

/* The file to find, as its mapping describes it. The path follows the request. */
struct dso_request {
	uint64_t start;
	uint64_t end;
	/* CLOCK_MONOTONIC. A file that has changed after this time is not the mapped one. */
	uint64_t mapped_ns;
	uint64_t inode;
	/* 0 where unknown. */
	uint64_t generation;
	uint32_t major;
	uint32_t minor;
	/* Tasks under whose root directories the path may lead to the file. 0 for none. */
	uint32_t roots[READER_TASKS_MAX + 1];
	/*
	 * The file that the daemon expects to be found, and already has an extract of. All zero if
	 * there is none.
	 */
	struct file_id expected;
	/* For an unwind table: the offsets in the file that it is to cover. */
	uint64_t table_start;
	uint64_t table_end;
};

/*
 * The process's PID in its own namespace, and its user. inner_pid is 0 until a reader has seen the
 * process alive.
 */
struct perf_map_owner {
	uint32_t inner_pid;
	uint32_t uid;
};

/* The ancestor that mapped all the JIT code of a fork. pid is 0 if there is none. */
struct perf_map_origin {
	uint32_t pid;
	uint64_t started_ns;
};

struct perf_map_request {
	uint32_t pid;
	/* Its nearest ancestor that may be alive, or 0. */
	uint32_t parent_pid;
	struct perf_map_owner owner;
	/* CLOCK_MONOTONIC, or 0 where it is unknown or has not happened. */
	uint64_t started_ns;
	uint64_t ended_ns;
	bool wants_text;
	struct perf_map_origin origin;
};

struct reader_request {
	enum reader_job job;
	/* A bit for each enum reader_fd that comes with it. */
	uint32_t fds;
	/* Living tasks that have the mappings in question. 0 for none. */
	uint32_t tasks[READER_TASKS_MAX];
	uint32_t path_size;
	/* The largest extract, table or compressed perf map, that the daemon accepts. */
	uint64_t size_max;
	union {
		struct dso_request dso;
		struct perf_map_request perf_map;
	};
};

struct found_dso {
	struct file_id id;
	/*
	 * CLOCK_MONOTONIC: the file has not changed since, so later mappings are of this version.
	 */
	uint64_t unchanged_ns;
	/*
	 * Only its path and inode number suggest that it is the mapped file, and not every user may
	 * read it.
	 */
	bool may_be_secret;
};

enum reader_message_type {
	/* The reader waits for a byte: 1 to go on and read the file, 0 to end the job. */
	READER_FOUND,
	/* The file is open, so the daemon switches to the longer timeout for reading it. */
	READER_OPENED,
	/*
	 * size bytes follow. The reader has closed every file but those whose descriptors it sends.
	 */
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
	/*
	 * With READER_DONE: the file was the expected one. No READER_FOUND came, and found is set.
	 */
	bool is_expected;
	union {
		struct found_dso found;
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
