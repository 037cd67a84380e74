#include "lib/symbol/own-vdso.h"

#include "lib/base/cleanup.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

int own_vdso_open(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the auxiliary vector holds integers. */
	const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	_cleanup_close_ int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd < 0 ||
	    write(fd, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize) < 0)
		return -ENOENT;
	return take_fd(&fd);
}
