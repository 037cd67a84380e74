#include "daemon/host/cgroup-walk.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"

/* A cgroup that the walk has entered and not yet left. */
struct walk_frame {
	struct walk_frame *parent;
	struct cgroup_walk_entry entry;
	struct text_list children;
	size_t next_child;
	bool listing_failed;
	char path[];
};

struct cgroup_walk {
	const struct cgroupfs *hierarchy;
	const struct cgroup_visitor *visitor;
	/* The deepest frame, or NULL when the walk is over. */
	struct walk_frame *top;
};

static uint32_t match_path(const struct cgroup_visitor *visitor, const char *path)
{
	if (!visitor->match)
		return PATTERN_MATCHES | PATTERN_MAY_MATCH_BELOW;
	return visitor->match(visitor->userdata, path);
}

static bool is_child_cgroup(const struct dirent *entry)
{
	return entry->d_type == DT_DIR && !text_equal(entry->d_name, ".") &&
	       !text_equal(entry->d_name, "..");
}

/* Enters a cgroup, and lists all its children at once, so that no descriptor stays open. */
static int push_frame(struct cgroup_walk *walk, const char *path, uint64_t id, uint32_t match,
                      void *parent_data)
{
	const struct cgroup_visitor *visitor = walk->visitor;
	const size_t size = strlen(path) + 1;
	struct walk_frame *frame = calloc(1, sizeof(*frame) + size);

	if (!frame)
		return -ENOMEM;
	memcpy(frame->path, path, size);
	frame->entry = (struct cgroup_walk_entry){ .path = frame->path,
		                                   .name = basename(frame->path),
		                                   .id = id,
		                                   .match = match,
		                                   .parent_data = parent_data };
	frame->parent = walk->top;
	walk->top = frame;

	int r = visitor->enter(visitor->userdata, &frame->entry);

	if (r < 0 || !(frame->entry.match & PATTERN_MAY_MATCH_BELOW))
		return r;

	const int fd = cgroupfs_open(walk->hierarchy, path, id);

	r = fd < 0 ? fd : file_list_if(fd, is_child_cgroup, &frame->children);
	if (r >= 0 || r == -ENOENT)
		return 0;
	frame->listing_failed = true;
	return visitor->failed(visitor->userdata, &frame->entry, NULL, r);
}

static int visit_next_child(struct cgroup_walk *walk)
{
	const struct cgroup_walk_entry *parent = &walk->top->entry;
	const char *name = walk->top->children.items[walk->top->next_child++];
	_cleanup_free_ char *path = cgroupfs_child_path(parent->path, name);
	uint64_t id = 0;

	if (!path)
		return -ENOMEM;

	const uint32_t match = match_path(walk->visitor, path);
	const int r = match != 0 ? cgroupfs_get_id(walk->hierarchy, path, &id) : -ENOENT;

	if (r == -ENOENT)
		return 0;
	if (r < 0)
		return walk->visitor->failed(walk->visitor->userdata, parent, name, r);
	return push_frame(walk, path, id, match, parent->data);
}

int cgroup_walk_subtree(const struct cgroupfs *hierarchy, const struct cgroup_visitor *visitor,
                        const char *path, uint64_t id, void *parent_data)
{
	struct cgroup_walk walk = { hierarchy, visitor, NULL };
	int r = push_frame(&walk, path, id, match_path(visitor, path), parent_data);

	while (walk.top) {
		struct walk_frame *frame = walk.top;

		if (r >= 0 && frame->next_child < frame->children.count) {
			r = visit_next_child(&walk);
			continue;
		}
		if (r >= 0 && visitor->leave && !frame->listing_failed)
			visitor->leave(visitor->userdata, &frame->entry);
		walk.top = frame->parent;
		text_list_deinit(&frame->children);
		free(frame);
	}
	return r;
}

int cgroup_walk(const struct cgroupfs *hierarchy, const struct cgroup_visitor *visitor)
{
	return cgroup_walk_subtree(hierarchy, visitor, hierarchy->root, hierarchy->root_id, NULL);
}
