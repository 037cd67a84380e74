/*
 * Finds the file of a mapping. Another file that has since taken its name or its inode number is
 * never returned in its place.
 *
 * While a task has the file mapped, it is opened through /proc/PID/map_files. Later it is looked
 * for by its path, and must have the mapped device and inode. On btrfs and overlayfs one device and
 * inode can belong to several files, since each subvolume or layer numbers its own inodes, and
 * whoever can mount can choose the path. There, a file that not every user may read is marked as
 * possibly secret.
 */
#pragma once

#include "daemon/sample/protocol/messages.h"
#include "daemon/sample/reader/found-file.h"

bool dso_search(const struct reader_request *request, const char *path, struct found_file *file,
                struct found_dso *ret);
