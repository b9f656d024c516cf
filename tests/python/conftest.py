import pytest

import trefoil


@pytest.fixture(scope="module", params=["plain", "sim"])
def parties(request):
    """Parties that a module's tests share. A test that may close them makes its own."""
    with trefoil.Parties(request.param, seed=1) as shared:
        yield shared


@pytest.fixture(scope="module")
def plain():
    with trefoil.Parties("plain") as parties:
        yield parties
