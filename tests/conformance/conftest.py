import os
from pathlib import Path

import pytest

from conformance.product import Product, in_this_process


@pytest.fixture
def whatif():
    return Product(in_this_process)


@pytest.fixture
def binaries():
    folder = Path(os.environ.get("KUBE_BIN") or Path.home() / ".cache/kube/bin")
    if not (folder / "kube-apiserver").exists():
        pytest.skip("needs a control plane: set KUBE_BIN (see docs/conformance.md)")
    return folder
