/* Telling whether a file is open to every user, for a process whose capabilities open them all. */
#pragma once

/*
 * An O_PATH descriptor of the regular file at that path under the root, if every user could go
 * there and read it. Otherwise -EACCES, or why there is no such file. The path may have no symbolic
 * link and no "..". An access control list on the way counts as closed, whatever it says.
 */
int public_file_open(int root_fd, const char *path);
