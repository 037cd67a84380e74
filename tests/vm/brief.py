"""What CI has time for: the scenarios of each machine. conftest.py marks every other as slow.

A boot costs more than most scenarios, so these use few machines. Between them they have both
vendors, both kernels, both back ends and both types of core.
"""

BRIEF = {
    "one-cpu": [
        "counting/exact:shared",
        "counting/multiplexed:shared",
        "counting/restart:shared",
        "lifecycle/exporter",
        "lifecycle/socket",
        "lifecycle/start",
        "sampling/service",
    ],
    "two-cpus": ["counting/hotplug:kernel", "counting/hotplug:shared"],
    "spr-6.12-systemd": ["x86/service"],
    "spr-6.12": [
        "x86/branches",
        "x86/memory",
        "x86/presets:shared",
        "x86/raw_forms",
        "x86/selftest",
        "x86/table_sample",
    ],
    "skx-6.1": ["x86/presets:kernel", "x86/table_sample"],
    "adl-6.12": ["x86/presets:kernel"],
    "zen4-6.1": ["x86/memory", "x86/presets:shared", "x86/scaling:shared"],
}
