"""Every qualified name on all of its cases. JAX compiles for some minutes."""

import pytest

from real_functions import LIBRARIES, disagreements, names_in


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_name_means_what_its_function_does(library):
    assert {name: found[0] for name in names_in(library) if (found := disagreements(name))} == {}
