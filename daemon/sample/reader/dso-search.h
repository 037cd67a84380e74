/*
 * In a reader: finding the file that a mapping showed. Another file that has taken its name or its
 * inode number since is never given in its place.
 *
 * While a task has it mapped, the kernel hands it over. Later it is looked for by path, and must
 * have the mapped device and inode. On btrfs and overlayfs those can name several files, since each
 * subvolume or layer numbers its own inodes, and whoever makes mounts can choose the path. There a
 * file that is not open to every user is marked as one that may be secret.
 */
#pragma once

#include "daemon/sample/reader/file-id.h"
#include "daemon/sample/reader/protocol.h"

bool binary_search(const struct reader_request *request, const char *path, struct sighting *file,
                   struct found_binary *ret);
