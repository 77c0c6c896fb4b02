import tomllib
from pathlib import Path

import grimp


def test_no_module_imports_itself_by_way_of_others():
    """`lint-imports` compares siblings, and so misses a circle through a package's `__init__`."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    graph = grimp.build_graph(*project["tool"]["importlinter"]["root_packages"], cache_dir=None)
    circles = [
        (module, *chain)
        for module in graph.modules
        for imported in graph.find_modules_directly_imported_by(module)
        if (chain := graph.find_shortest_chain(imported, module))
    ]
    assert "tune_jobs.driver" in graph.modules
    assert not circles
