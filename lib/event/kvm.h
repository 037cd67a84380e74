/*
 * KVM's mediated PMU (Linux 7.0) passes the whole core PMU through to a guest. While any event of a
 * core PMU lacks exclude_guest, KVM_CREATE_VCPU fails with EBUSY, and while such a VM exists,
 * opening such an event fails with EOPNOTSUPP. Other PMUs are not affected, and many of them refuse
 * exclude_guest.
 */
#pragma once

#include "lib/event/modifiers.h"

#define KVM_GUESTS_LEFT_OUT                                                                      \
	"KVM's mediated PMU is enabled, so hardware events leave out what guests run: an event " \
	"that counted it would stop virtual machines from starting"

/*
 * Whether the loaded kvm_intel or kvm_amd has enable_mediated_pmu, or, with neither loaded, whether
 * the kernel's command line or modprobe.d will set it. Those files are looked for under the parent
 * directory of the sysfs tree.
 */
bool kvm_pmu_is_mediated(const char *sysfs);

/*
 * For an event on a core PMU of a host with the mediated PMU: sets exclude_guest, or warns if the
 * event's text asks to count guests.
 */
int kvm_leave_out_guests(struct pmud_event *part, const struct modifiers *modifiers);
