#include "lib/device/rdma-ports.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/device/rdma-counter.h"

struct port_scan {
	struct rdma_ports *ports;
	rdma_port_filter wanted;
	const void *userdata;
	bool too_many;
};

static void port_deinit(struct rdma_port *port)
{
	for (size_t i = 0; i < port->n_files; i++) {
		free(port->files[i].name);
		free(port->files[i].path);
	}
	free(port->files);
	free(port->name);
}

void rdma_ports_deinit(struct rdma_ports *ports)
{
	for (size_t i = 0; i < ports->count; i++)
		port_deinit(&ports->items[i]);
	free(ports->items);
	*ports = (struct rdma_ports){};
}

static struct rdma_port *find_port(const struct rdma_ports *ports, const char *name)
{
	for (size_t i = 0; i < ports->count; i++)
		if (text_equal(ports->items[i].name, name))
			return &ports->items[i];
	return NULL;
}

const struct rdma_file *rdma_port_find_file(const struct rdma_port *port, const char *name)
{
	for (size_t i = 0; i < port->n_files; i++)
		if (text_equal_fold(port->files[i].name, name))
			return &port->files[i];
	return NULL;
}

/*
 * A missing directory is no error: a driver creates only those that it needs, and they disappear
 * when it is unloaded.
 */
static int list_optional(const char *parent, const char *name, struct text_list *ret)
{
	const int r = file_listf(ret, "%s/%s", parent, name);

	return r == -ENOENT || r == -ENOTDIR || r == -ENODEV || r == -EACCES ? 0 : r;
}

/* Returns 1 if the port has changed. */
static int add_file(struct rdma_port *port, const char *port_path, const char *directory,
                    const char *file_name)
{
	const bool extended = text_equal(directory, RDMA_DIR_EXTENDED);
	const size_t cut = extended && text_ends_with(file_name, RDMA_SUFFIX_EXTENDED)
	                           ? strlen(RDMA_SUFFIX_EXTENDED)
	                           : 0;
	_cleanup_free_ char *name = strndup(file_name, strlen(file_name) - cut);

	if (!name)
		return -ENOMEM;

	struct rdma_file *file = (struct rdma_file *)rdma_port_find_file(port, name);

	if (file ? !extended || rdma_path_is_in(file->path, RDMA_DIR_EXTENDED)
	         : port->n_files == RDMA_FILES_MAX)
		return 0;

	_cleanup_free_ char *path = text_format("%s/%s/%s", port_path, directory, file_name);

	if (path && !file)
		file = ARRAY_APPEND(port->files, port->n_files);
	if (!path || !file)
		return -ENOMEM;
	free(file->name);
	free(file->path);
	*file = (struct rdma_file){ TAKE(name), TAKE(path) };
	return 1;
}

static int add_port(struct rdma_ports *ports, const char *name)
{
	if (ports->count == RDMA_PORTS_MAX)
		return -E2BIG;

	_cleanup_free_ char *copy = strdup(name);

	if (!copy || !ARRAY_APPEND(ports->items, ports->count))
		return -ENOMEM;
	ports->items[ports->count - 1].name = TAKE(copy);
	ports->changed = true;
	return 0;
}

static int scan_directory(struct rdma_ports *ports, const char *name, const char *port_path,
                          const char *directory)
{
	_cleanup_(text_list_deinit) struct text_list files = {};
	int r = list_optional(port_path, directory, &files);

	if (r >= 0 && files.count > 0 && !find_port(ports, name))
		r = add_port(ports, name);

	struct rdma_port *port = find_port(ports, name);

	for (size_t i = 0; r >= 0 && i < files.count; i++) {
		port->seen = true;
		/*
		 * lifespan is not a counter, but the time for which the kernel caches the others.
		 */
		if (!text_equal(files.items[i], "lifespan"))
			r = add_file(port, port_path, directory, files.items[i]);
		ports->changed |= r > 0;
	}
	return MIN(r, 0);
}

static int scan_port(struct port_scan *scan, const char *name, const char *port_path)
{
	static const char *const directories[] = { RDMA_DIR_STANDARD, RDMA_DIR_EXTENDED,
		                                   RDMA_DIR_DRIVER };
	int r = 0;

	if (!name || !port_path)
		return -ENOMEM;
	if (!scan->wanted(scan->userdata, name))
		return 0;
	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(directories); i++)
		r = scan_directory(scan->ports, name, port_path, directories[i]);

	/* With too many ports the scan continues, to find which of the listed ones still exist. */
	scan->too_many |= r == -E2BIG;
	return r == -E2BIG ? 0 : r;
}

static int scan_adapter(struct port_scan *scan, const char *sysfs, const char *adapter)
{
	_cleanup_(text_list_deinit) struct text_list numbers = {};
	_cleanup_free_ char *directory = text_format("%s/class/infiniband/%s", sysfs, adapter);
	int r = scan_port(scan, adapter, directory);

	if (r >= 0)
		r = list_optional(directory, "ports", &numbers);
	for (size_t i = 0; r >= 0 && i < numbers.count; i++) {
		_cleanup_free_ char *name = text_format("%s/%s", adapter, numbers.items[i]);
		_cleanup_free_ char *port_path =
			text_format("%s/ports/%s", directory, numbers.items[i]);

		r = scan_port(scan, name, port_path);
	}
	return r;
}

int rdma_ports_update(struct rdma_ports *ports, const char *sysfs, rdma_port_filter wanted,
                      const void *userdata)
{
	_cleanup_(text_list_deinit) struct text_list adapters = {};
	struct port_scan scan = { ports, wanted, userdata, false };
	int r = list_optional(sysfs, "class/infiniband", &adapters);
	size_t kept = 0;

	for (size_t i = 0; i < ports->count; i++)
		ports->items[i].seen = false;

	for (size_t i = 0; r >= 0 && i < adapters.count; i++)
		r = scan_adapter(&scan, sysfs, adapters.items[i]);
	if (r < 0)
		return r;

	for (size_t i = 0; i < ports->count; i++) {
		if (ports->items[i].seen)
			ports->items[kept++] = ports->items[i];
		else
			port_deinit(&ports->items[i]);
	}
	ports->changed |= kept < ports->count;
	ports->count = kept;
	return scan.too_many ? -E2BIG : 0;
}
