#include "lib/base/sandbox.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#if defined(__x86_64__)
#define AUDIT_ARCH_NATIVE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define AUDIT_ARCH_NATIVE AUDIT_ARCH_AARCH64
#elif defined(__s390x__)
#define AUDIT_ARCH_NATIVE AUDIT_ARCH_S390X
#else
#error "the seccomp filter needs this architecture's AUDIT_ARCH"
#endif

#define GIB (UINT64_C(1) << 30)

enum {
	NOBODY = 65534,
	CPU_SECONDS_MAX = 60
};

static const uint32_t allowed_calls[] = {
	SYS_read,  SYS_pread64, SYS_recvmsg,      SYS_write,   SYS_close,      SYS_lseek,
	SYS_fstat, SYS_mmap,    SYS_newfstatat,   SYS_munmap,  SYS_mremap,     SYS_mprotect,
	SYS_brk,   SYS_madvise, SYS_rt_sigreturn, SYS_sysinfo, SYS_exit_group, SYS_sigaltstack,
};

static int set_limit(int resource, uint64_t max)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return -1;
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, max);
	return setrlimit(resource, &limit);
}

/* The limits are added to what the process uses already, which under a sanitizer is terabytes. */
static int limit_resources(void)
{
	_cleanup_free_ char *statm = NULL;
	const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t pages[6] = {};

	if (file_read_attribute(AT_FDCWD, "/proc/self/statm", &statm) < 0)
		return -1;

	char *next = statm;

	for (size_t i = 0; i < ARRAY_SIZE(pages); i++)
		pages[i] = strtoull(next, &next, 10);
	/* Mapped files count only towards RLIMIT_AS. */
	if (set_limit(RLIMIT_AS, pages[0] * page + 16 * GIB) < 0 ||
	    set_limit(RLIMIT_DATA, pages[5] * page + GIB) < 0 ||
	    set_limit(RLIMIT_CPU, CPU_SECONDS_MAX) < 0 || set_limit(RLIMIT_FSIZE, 0) < 0)
		return -1;
	return set_limit(RLIMIT_CORE, 0);
}

static int drop_privileges(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	const struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
	const pid_t parent = getppid();

	/*
	 * If root may not change its IDs, as in some containers, it still drops its capabilities.
	 */
	if (geteuid() == 0 && setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
	    setresuid(NOBODY, NOBODY, NOBODY) < 0 && errno != EPERM && errno != EINVAL)
		return -1;
	if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
		return -1;
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	return 0;
}

static int install_seccomp_filter(void)
{
	enum {
		N_CALLS = ARRAY_SIZE(allowed_calls),
		N_FIRST = 4
	};
	struct sock_filter code[N_FIRST + N_CALLS + 2] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_NATIVE, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		/*
		 * Other calls fail with EPERM and do not kill the process: elfutils tries to open
		 * more debug files, and continues if it cannot.
		 */
		[N_FIRST + N_CALLS] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { ARRAY_SIZE(code), code };

	for (size_t i = 0; i < N_CALLS; i++)
		code[N_FIRST + i] = (struct sock_filter)BPF_JUMP(
			BPF_JMP | BPF_JEQ | BPF_K, allowed_calls[i], (uint8_t)(N_CALLS - i), 0);
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program, 0, 0);
}

int sandbox_enter(struct pmud_error *error)
{
	closefrom(STDIN_FILENO + 1);
	if (limit_resources() < 0)
		return error_set(error, error_errno(), "the parser's limits cannot be set: %m");
	if (drop_privileges() < 0)
		return error_set(error, error_errno(), "the parser cannot drop its privileges: %m");
	if (install_seccomp_filter() < 0)
		return error_set(error, error_errno(), "the parser cannot use seccomp: %m");
	return 0;
}
