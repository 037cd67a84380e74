/*
 * The vendor whose layout an x86 event select register follows. These are bits, so that a mask can
 * name both.
 */
#pragma once

enum cpu_vendor {
	CPU_VENDOR_NOT_X86 = 0,
	CPU_VENDOR_INTEL = 1 << 0,
	CPU_VENDOR_AMD = 1 << 1,
};
