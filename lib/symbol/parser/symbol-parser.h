/*
 * The child that parses files which tenants control. It is this same program, executed afresh, so
 * it holds none of the parent's memory. It has no privileges, no descriptors but the files that it
 * is sent, limits on time and memory, and a seccomp filter that lets it open nothing.
 */
#pragma once

/* The first call of every main() that looks up symbols. In the helper it does not return. */
void symbol_parser_enter(int argc, char **argv);
