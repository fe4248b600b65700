"""A pytest plug-in that skips the test modules which import what the plain install lacks."""

import re

import pytest

_EXTRAS = "accelerate|onnx_ir|onnxscript|open_clip|playwright|ray|timm|torch|torchvision"
_MISSING = re.compile(rf"ModuleNotFoundError: No module named '({_EXTRAS})'")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.failed and (missing := _MISSING.search(str(report.longrepr))):
        report.outcome, report.longrepr = "skipped", (str(collector.path), 1, f"needs {missing[1]}")
    return report
