"""./dev run, after its build."""

import os
import re

import pytest

from support.harness import BUILD, SOURCE, run


@pytest.mark.slow
def test_it_ends_with_a_hot_function_its_callers_and_a_noisy_neighbour(hierarchy):
    """shop.c gives escape_html 85% of its rounds, and the backup two of three processes."""
    stacks, why = run(SOURCE / "tests/demo", BUILD).split("\n$ pmuctl ")[-2:]
    callers = stacks.split("Callers:")[1]
    assert float(re.search(r"([\d.]+)%  escape_html", callers)[1]) == pytest.approx(85, abs=8)
    assert "├ render_products" in callers and "└ render_basket" in callers
    slice_name = re.search(r"pmud-demo-\d+\.slice", why)[0]
    assert re.search(rf"1\. Its tasks waited .* behind /{slice_name}/backup\.service", why)
    assert not os.path.exists(f"{hierarchy}/{slice_name}")
