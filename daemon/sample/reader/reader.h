/*
 * The main loop of a reader process. A reader does, for the daemon or a worker, whatever a tenant
 * can cause to block: it reads /proc/PID/maps, and finds, opens and closes files. It is this same
 * program, executed afresh with only the capabilities for that.
 *
 * It parses no DSO itself. Each goes to a confined symbol parser of its own, so a file that
 * subverts its parser cannot affect the symbols of any other.
 */
#pragma once

/* main() calls this first. If the process was started as a reader, it does not return. */
void reader_enter(int argc, char **argv);
