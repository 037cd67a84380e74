#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""hooks.py SOURCE: adds the calls to the PMU model to a fresh copy of QEMU's source.

Each place is found by the name of a function or a type, never by a line number or by the code
around it, so that a fix to QEMU does not move it. Nothing is written unless all are found.
"""

import re
import sys
from pathlib import Path

TRANSLATOR = "target/i386/tcg/translate.c"
HELPERS = "target/i386/tcg/misc_helper.c"
SYSTEM_HELPERS = "target/i386/tcg/sysemu/misc_helper.c"
APIC = "hw/intc/apic.c"

# The statement that each function runs first. hooks.h and codegen.h say what the calls do.
FIRST_STATEMENTS = [
    (HELPERS, "helper_cpuid", "if (pmu_cpuid(env)) return;"),
    (HELPERS, "helper_pause", "pmu_charge_pause(env);"),
    (SYSTEM_HELPERS, "helper_rdmsr", "if (pmu_rdmsr(env)) return;"),
    (SYSTEM_HELPERS, "helper_wrmsr", "if (pmu_wrmsr(env)) return;"),
    (APIC, "apic_mem_read", "uint32_t pmu_lvt; if (pmu_apic_read(addr, &pmu_lvt)) return pmu_lvt;"),
    (APIC, "apic_mem_write", "if (pmu_apic_write(addr, val)) return;"),
    (TRANSLATOR, "tcg_x86_init", "gen_pmu_init();"),
    (TRANSLATOR, "i386_tr_translate_insn", "gen_pmu_instruction(dcbase, cpu);"),
    (TRANSLATOR, "gen_jmp_rel", "gen_pmu_relative_jump(diff);"),
    (TRANSLATOR, "gen_op_jmp_v", "gen_pmu_indirect_jump(dest);"),
    # Under -icount the CPUs take turns, and QEMU 7.2 lets the first run until the next timer is
    # due, which leaves the second no time. This ends a turn after 50 microseconds.
    ("softmmu/icount.c", "icount_round", "count = MIN(count, 50 * SCALE_US);"),
]

# codegen.h wraps these in macros, which would silently do nothing if QEMU stopped calling them.
WRAPPED_CALLS = [
    "gen_helper_rdpmc",
    "tcg_gen_qemu_ld_tl",
    "tcg_gen_qemu_st_tl",
    "tcg_gen_atomic_add_fetch_tl",
]


class Source:
    """QEMU's files, edited in memory."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.texts: dict[str, str] = {}

    def text(self, file: str) -> str:
        if file not in self.texts:
            self.texts[file] = (self.root / file).read_text()
        return self.texts[file]

    def find(self, file: str, pattern: str, what: str) -> re.Match[str]:
        matches = list(re.finditer(pattern, self.text(file), re.MULTILINE))
        if len(matches) != 1:
            raise LookupError(f"{file} should have one {what}, and has {len(matches)}")
        return matches[0]

    def insert(self, file: str, offset: int, line: str) -> None:
        text = self.text(file)
        self.texts[file] = f"{text[:offset]}\n{line}\n{text[offset:]}"

    def append(self, file: str, line: str) -> None:
        self.insert(file, len(self.text(file)), line)

    def save(self) -> None:
        for file, text in self.texts.items():
            (self.root / file).write_text(text)


def include(file: str) -> str:
    return f'#include "target/i386/pmu/{file}"'


def add_hooks(source: Source) -> None:
    for name in WRAPPED_CALLS:
        if not re.search(rf"\b{name}\(", source.text(TRANSLATOR)):
            raise LookupError(f"{TRANSLATOR} no longer calls {name}()")

    for file, function, statement in FIRST_STATEMENTS:
        pattern = rf"^(\w[\w *]*)?\b{function}\([^(){{}};]*\)\s*{{"
        source.insert(file, source.find(file, pattern, f"{function}()").end(), statement)

    for file in (HELPERS, SYSTEM_HELPERS, APIC):
        first = source.find(file, r'^#include "qemu/osdep\.h"', "#include of osdep.h")
        source.insert(file, first.end(), include("hooks.h"))

    context = source.find(TRANSLATOR, r"^typedef struct DisasContext\b", "struct DisasContext")
    source.insert(TRANSLATOR, context.start(), include("codegen.h"))
    source.append(TRANSLATOR, include("codegen.c"))

    cpu = "target/i386/cpu.h"
    end = source.find(cpu, r"^} CPUX86State;", "CPUX86State")
    source.insert(cpu, end.start(), "struct pmu *pmu; uint64_t pmu_instructions[2];")

    source.append("target/i386/helper.h", include("helpers.h"))
    source.append("target/i386/meson.build", "subdir('pmu')")


def drop_tests(source: Source) -> None:
    """QEMU's own tests are never built, and would take much of the time to configure."""
    source.texts["meson.build"] = re.sub(r"(?m)^subdir\('tests'\)$", "", source.text("meson.build"))


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: hooks.py SOURCE")
    source = Source(Path(sys.argv[1]))
    try:
        add_hooks(source)
        drop_tests(source)
        source.save()
    except (LookupError, OSError) as error:
        sys.exit(f"{sys.argv[0]}: cannot add the PMU model to this QEMU: {error}")


if __name__ == "__main__":
    main()
