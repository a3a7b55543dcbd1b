import os
import subprocess
import sys

import pytest

from edge.commands.options import ENDPOINTS
from edge.core.config import Settings, load_settings, settings_toml
from edge.util.errors import UserError
from tests.helpers import ROOT, refusal, succeeds


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_options_override_the_file_which_may_come_from_windows(tmp_path, encoding):
    path = tmp_path / "a.toml"
    text = "[proposals] # at 15 °C\nthreshold = 0.2\nmax_proposals = 3\nmodel = 'own.onnx'\n"
    path.write_text(text, encoding, newline="\r\n")
    proposals = load_settings(path, {"proposals": {"threshold": 0.7}}).proposals
    assert (proposals.threshold, proposals.max_proposals, proposals.model) == (
        0.7,
        3,
        str(tmp_path / "own.onnx"),
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[proposals]\ntreshold = 0.2", "treshold"),
        (b"[proposals]\nthreshold = 50", "proposals.threshold"),
        (b"[proposals]\nthreshold = nan", "proposals.threshold"),
        (b"[pictures]\nfan_fov_deg = 30", "give all of"),
        (b"[engine\n", "line 1"),
        (b"[sonar]\nsalinty = 'salt'", "nearest valid name is `sonar.salinity`"),
        (b"[engine]\nthreshold = 0.2", "nearest valid name is `proposals.threshold`"),
        (b"[proposal]\nthreshold = 0.2", "nearest valid name is `proposals`"),
        (b"[sonar]\nsalinity = 'Saltwater'", "sonar.salinity`. The nearest valid value is 'salt'"),
        (b"[sonar]\nbeams = 127", "nearest valid value is 128"),
        (b"[sonar]\ngain_db = 30", "<= 24.0 - at `sonar.gain_db`"),
        (b"[sonar]\nwindow = [5, 2]", "greater far range"),
        (b"[sonar]\naddress = 'aris'", "'aris' - at `sonar`"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "a.toml").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        load_settings(tmp_path / "a.toml", {})


def test_a_bad_option_is_refused_with_its_name():
    assert "threshold" in refusal("run", "--threshold", 2)


def test_the_reports_settings_read_back(tmp_path):
    settings = load_settings(None, {"pictures": {"far_range": 9.0}})
    (tmp_path / "a.toml").write_text(settings_toml(settings))
    assert load_settings(tmp_path / "a.toml", {}) == settings


def test_the_example_file_holds_the_defaults():
    assert load_settings(ROOT / "systemd/aris-edge.toml", {}) == Settings()


def test_help_and_the_client_load_nothing_heavy():
    code = (
        "import contextlib, sys, edge.client, edge.commands.cli\n"
        "with contextlib.suppress(SystemExit): edge.commands.cli.main(['--help'])\n"
        "assert not {'numba', 'onnx', 'onnxruntime'} & set(sys.modules)"
    )
    assert b"process" in subprocess.check_output([sys.executable, "-c", code], cwd=ROOT)


def test_the_help_gives_the_real_default_endpoints():
    assert {name: getattr(Settings().stream, name) for name in ENDPOINTS} == ENDPOINTS


@pytest.mark.parametrize("section", ["denoise", "proposals", "register"])
def test_an_empty_model_is_not_taken_for_the_bundled_one(tmp_path, section):
    (tmp_path / "a.toml").write_text(f'[{section}]\nmodel = ""\n')
    for path, overrides in ((tmp_path / "a.toml", {}), (None, {section: {"model": " "}})):
        with pytest.raises(UserError, match="model is empty"):
            load_settings(path, overrides)


def test_settings_with_accents_are_printed_in_an_ascii_locale(tmp_path):
    (folder := tmp_path / "café").mkdir()
    (path := folder / "a.toml").write_text('[report]\nsite = "Tromsø 港"\n[stream]\nkey = "k"\n', "utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    path.write_text(succeeds("settings", "--config", path, env=ascii_only, encoding="utf-8").stdout, "utf-8")
    settings = load_settings(path, {})
    assert (settings.report.site, settings.stream.key) == ("Tromsø 港", str(folder / "k"))
