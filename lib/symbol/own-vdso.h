/* The vDSO as an ELF file. Every process of this word size on this host has the same. */
#pragma once

/* Returns a descriptor of a copy of the caller's own, or -ENOENT. */
int own_vdso_open(void);
