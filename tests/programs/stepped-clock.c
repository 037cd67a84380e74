/* Preloaded, it adds to CLOCK_REALTIME the seconds that the file $CLOCK_STEP_FILE has just now. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	const char *path = getenv("CLOCK_STEP_FILE");
	const int r = (int)syscall(SYS_clock_gettime, clock_id, tp);
	const int fd = r == 0 && path && clock_id == CLOCK_REALTIME ? open(path, O_RDONLY) : -1;
	char text[32] = "";

	if (fd < 0)
		return r;
	if (read(fd, text, sizeof(text) - 1) > 0)
		tp->tv_sec += strtol(text, NULL, 10);
	close(fd);
	return r;
}
