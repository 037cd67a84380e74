/*
 * The store's directory, as the writer has it: locked against other daemons, with the database
 * open. Everything here blocks.
 */
#pragma once

#include "lib/history/history-db.h"

struct store_directory {
	const char *path;
	/* It holds the lock. */
	int fd;
	/* NULL while the store is closed. */
	struct history_db *db;
	bool checked;
	/* Set when a store has been created. The caller clears it. */
	bool created;
	/* A sentence on the newest damaged store that lies in the directory, or empty. */
	struct pmud_error set_aside;
};

void store_directory_deinit(struct store_directory *directory);

/*
 * Opens the store, unless it is open and still in its place. A damaged one is renamed, and replaced
 * by an empty one. Fails with -EWOULDBLOCK if another daemon has the directory.
 */
int store_directory_open(struct store_directory *directory, struct pmud_error *error);

/* Closes the store after a failure, and renames it if it is damaged. */
void store_directory_close(struct store_directory *directory);

/* Reads the whole store. Fails with -EBADMSG if it is damaged. */
int store_directory_check(struct store_directory *directory);

/* The size of the store's file that has this after the name, such as "-wal". */
uint64_t store_directory_size(const struct store_directory *directory, const char *suffix);

/* Looks for damaged stores again, since the operator may have removed them. */
void store_directory_find_damaged(struct store_directory *directory);
