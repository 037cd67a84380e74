/*
 * The symbol parser: a child process that parses files which untrusted users control. It is the
 * same program, executed afresh, so it has none of its parent's memory. It has no privileges, no
 * descriptors but its socket and the files that it is sent, limits on time and memory, and a
 * seccomp filter that lets it open nothing.
 *
 * All code in this directory runs only in that process. lib/symbol/parser-client.h starts it.
 */
#pragma once

/* Must be the first call in main(). If this process is a symbol parser, it does not return. */
void symbol_parser_enter(int argc, char **argv);
