/*
 * Loops over the lists of <sys/queue.h>. A loop's body may remove or free the current item, but no
 * other. Unlike the BSD macros of these names, they declare their variables themselves.
 */
#pragma once

#include <sys/queue.h>

#define LIST_FOREACH_SAFE(item, head, link)                                          \
	for (__typeof__(*LIST_FIRST(head)) *(item) = LIST_FIRST(head), *item##_next; \
	     (item) && (item##_next = LIST_NEXT(item, link), 1); (item) = item##_next)

#define TAILQ_FOREACH_SAFE(item, head, link)                                           \
	for (__typeof__(*TAILQ_FIRST(head)) *(item) = TAILQ_FIRST(head), *item##_next; \
	     (item) && (item##_next = TAILQ_NEXT(item, link), 1); (item) = item##_next)
