import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """When the tests run on several cores, keep each file together, and all the windows too.

    Windows of two processes on one screen would take the keyboard from each other.
    """
    for item in items:
        group = "gui" if item.path.parent.name == "gui" else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))
