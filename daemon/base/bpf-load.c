#include "daemon/base/bpf-load.h"

#include "daemon/base/log.h"
#include "lib/base/capability.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/perf/diagnose.h"

#include <bpf/libbpf.h>
#include <string.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

__attribute__((format(printf, 2, 0))) static int log_libbpf(enum libbpf_print_level level,
                                                            const char *format, va_list arguments)
{
	_cleanup_free_ char *text = NULL;
	char *rest = NULL;

	if (level == LIBBPF_DEBUG || vasprintf(&text, format, arguments) < 0)
		return 0;

	/* The verifier's log is one long message, with the result at its end. */
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		log_debug("%s", line);
	return 0;
}

void bpf_load_log_messages(void)
{
	libbpf_set_print(log_libbpf);
}

int bpf_load_explain(int code, struct pmud_error *error)
{
	if (code == -EPERM && !capability_held(CAP_SYS_ADMIN) &&
	    (!capability_held(CAP_BPF) || !capability_held(CAP_PERFMON)))
		return error_set(error, code, "pmud lacks %s; " DIAGNOSE_GRANT,
		                 capability_held(CAP_BPF) ? "CAP_PERFMON" : "CAP_BPF");
	if (access(KERNEL_BTF, F_OK) < 0)
		return error_set(error, code,
		                 "the kernel lacks CONFIG_DEBUG_INFO_BTF, or " KERNEL_BTF
		                 " is hidden; boot a kernel that has it, or mount /sys whole");
	if (code == -EPERM || code == -ENOSYS)
		return error_set(error, code,
		                 "the kernel, a seccomp filter or a container does not allow BPF "
		                 "(%s); allow bpf() there",
		                 strerror(-code));
	return error_set(error, code,
	                 "its BPF program does not load (%s); 'pmud --log-level debug' shows why",
	                 strerror(-code));
}
