/* Checks that every user may read a file, for a process whose capabilities let it read any. */
#pragma once

/*
 * Returns an O_PATH descriptor of the regular file at that path under the root, if every user could
 * reach and read it. Otherwise -EACCES, or the error from looking it up. The path may have no
 * symbolic link and no "..". Any access control list on the way counts as a denial.
 */
int public_file_open(int root_fd, const char *path);
