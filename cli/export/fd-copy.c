#include "cli/export/fd-copy.h"

#include "lib/base/error.h"

#include <unistd.h>

int fd_copy_bytes(int to, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t n =
			TEMP_FAILURE_RETRY(write(to, (const char *)bytes + done, size - done));

		if (n < 0)
			return error_errno();
		done += (size_t)n;
	}
	return 0;
}

int fd_copy_all(int from, int to)
{
	char chunk[64 * 1024];

	for (;;) {
		const ssize_t n = TEMP_FAILURE_RETRY(read(from, chunk, sizeof(chunk)));
		const int r = n < 0 ? error_errno() : fd_copy_bytes(to, chunk, (size_t)n);

		if (r < 0 || n == 0)
			return r;
	}
}
