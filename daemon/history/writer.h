/*
 * The writer: the one process that changes the store. It writes the daemon's batches, and does the
 * upkeep in between. It outlives a daemon that is killed for as long as it has a batch to finish.
 */
#pragma once

/* For main(). If this process was started as the writer, this does not return. */
void writer_enter(int argc, char **argv);
