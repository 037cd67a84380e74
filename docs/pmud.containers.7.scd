pmud.containers(7)

# NAME

pmud.containers - pods and containers by name

# DESCRIPTION

pmud names the containers of Kubernetes, Docker and Podman from files on the node.
That needs no setting, no API server and no runtime's socket. It works with the
systemd and the cgroupfs driver.

Readings, Prometheus series and pprof samples have *namespace*, *pod* and
*container* where known. A cgroup below a container has that container's names.
A pod's sandbox has only the pod's.

# SELECTING

Wherever a _CGROUP_ is taken, also in the history and in an exported one:

[[ *pod:*_NAMESPACE_*/*_NAME_
:< The pod's cgroup and its containers. Without _NAMESPACE_*/*, in any namespace.
|  *container:*_NAME_
:  Every container of that name, in a pod or not.
|  *container:*_NAMESPACE_*/*_POD_*/*_NAME_
:  That container of that pod.
|  A pod's UID
:  As *pod:*.
|  At least 12 digits of a container's ID
:  That container. This and the UID need no file.

Each name may be a glob, as in *'pod:shop/web-\*'*. The first three forms are also how
a cgroup is shown. A sandbox is shown and selected as *pod:*_NAMESPACE_*/*_NAME_*/*_ID_.

A profile selects with *Pod=*, *Container=* and *Exclude=*: see *pmud.profile*(5).

# WHEN A NAME COMES

A name may be written after its cgroup is made. pmud looks at once, again within
milliseconds, and later each second, so it also follows a rename.

For its first 30 s, a container whose name is unknown is counted and sampled by each
profile that might select it, and is shown to nobody as that profile's. So a late
name loses nothing. Only the samples that the history has summed by then stay, for
root and the group *pmud*. After 30 s, or at a rename, a profile that comes to select
the container counts from that moment.

The history keeps each cgroup's last names for as long as its data.

# FILES

_/var/log/pods/NAMESPACE\_POD\_UID_++
_/var/log/containers/POD\_NAMESPACE\_CONTAINER-ID.log_
	The kubelet's. Only the entries' names are read.

_/var/lib/containers/storage/DRIVER-containers/containers.json_
	Podman's, with _volatile-containers.json_ beside it. Rootless containers are
	not in it, and go by their IDs.

_/var/lib/docker/containers/ID/config.v2.json_
	Docker's. It holds secrets, and only the name and the image are taken.

If an engine keeps its data elsewhere, make _/var/lib/docker_ or
_/var/lib/containers_ a link to that place. The unit hides _/home_.

The files are not trusted. The process *pmud-names*, which runs while there are
containers and has only *CAP_DAC_READ_SEARCH*, opens them, and a child with no
privilege parses each. A link, a FIFO, a file over 64 MiB and a name over 511 bytes
or with a slash are ignored, and the log says which file could not be used.

A cgroup gets no name if anyone but root could have made it, as in a delegated subtree.

# SEE ALSO

*pmud*(8), *pmuctl*(1), *pmud.profile*(5), *pmuctl-serve*(1)
