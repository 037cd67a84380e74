"""What CI has time for: the scenarios of each machine. conftest.py marks every other as slow.

A boot costs more than most scenarios, so these use few machines. Between them they have both
vendors, both kernels, both back ends and both types of core.
"""

CI_SCENARIOS = {
    "spr-6.12-systemd": ["x86/systemd/service"],
    "spr-6.12": [
        "x86/sampling/branches",
        "x86/sampling/memory",
        "x86/counting/presets:shared",
        "x86/events/raw_forms",
        "x86/planner/selftest",
        "x86/events/table_sample",
    ],
    "skx-6.1": ["x86/counting/presets:kernel", "x86/events/table_sample"],
    "adl-6.12": ["x86/counting/presets:kernel"],
    "zen4-6.1": [
        "x86/sampling/memory",
        "x86/counting/presets:shared",
        "x86/sampling/scaling:shared",
    ],
}
