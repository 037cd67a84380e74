/*
 * Names the stripped functions in a report from pmud, which never asks a server for anything. Such
 * a row has its file's build-id and the address at which the function begins, so a debug file from
 * debuginfod can name it afterwards. No figure changes.
 */
#pragma once

#include "lib/base/buffer.h"

/* Rewrites the report's JSON. If memory runs out, the buffer has failed. */
void downloaded_names_apply(struct buffer *report);
