/*
 * The process that reads the names of pods and containers. It may block, and can do nothing but
 * read files.
 *
 * It polls, which works on every file system and for directories that are yet to be made: at once
 * for a new request, soon again, and then ever less often, down to once a second.
 */
#pragma once

/* If the process was started as that reader, runs it and does not return. */
void name_reader_enter(int argc, char **argv);
