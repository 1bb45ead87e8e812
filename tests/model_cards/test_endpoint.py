import ast
import io
import json
import shutil
import zipfile
from importlib.util import find_spec

import numpy as np
import pytest
from huggingface_hub import snapshot_download
from packaging.requirements import Requirement

import likewise
from tests.cards import assert_card_matches_metrics
from tests.tiny import DEV, FIXTURES, PAIRS, ROOT, run_python

CALL = """
import json, sys
sys.path.insert(0, sys.argv[1])
from handler import EndpointHandler
handler, pairs = EndpointHandler(sys.argv[1]), json.loads(sys.argv[2])
print(json.dumps(handler({"inputs": pairs}) + handler({"inputs": dict(zip(["text", "text_pair"], pairs[0]))})))
"""


def test_the_handler_runs_from_a_download_without_likewise(trained, hub, tmp_path):
    likewise.publish(trained("bi"), "me/served")
    snapshot_download("me/served", local_dir=tmp_path)
    said = json.loads(run_python("-c", CALL, tmp_path, json.dumps(PAIRS[:40]), without_likewise=True).stdout)
    expected = likewise.Matcher.from_pretrained(trained("bi")).predict([*PAIRS[:40], PAIRS[0]])
    np.testing.assert_allclose(
        [list(each["probabilities"].values()) for each in said], expected.probabilities, atol=1e-4
    )
    assert [list(each["matches"].values()) for each in said] == expected.matches.tolist()
    # The folder is on the path there, so its files must hide no library.
    assert [file.name for file in tmp_path.glob("*.py") if find_spec(file.stem)] == []
    assert "transformers" in (tmp_path / "requirements.txt").read_text()
    assert "`10 mg against 100 mg`" in (tmp_path / "README.md").read_text()
    assert_card_matches_metrics(tmp_path)


def test_a_users_own_handler_stays_and_ours_goes_with_its_model(trained, hub):
    likewise.publish(trained("bi"), "me/served")
    hub.repos["me/served"].files["handler.py"] = b"# mine"
    likewise.publish(trained("bi"), "me/served")
    likewise.publish(FIXTURES / "format-1/export", "me/served", overwrite=True)
    files = hub.repos["me/served"].files
    assert files["handler.py"] == b"# mine" and b"onnxruntime" in files["requirements.txt"] and "likewise.zip" in files
    likewise.publish(trained("bi"), "me/served", overwrite=True)
    assert not [name for name in hub.repos["me/served"].files if name.startswith(("likewise.zip", "pair_reading"))]


@pytest.mark.parametrize("kind", ["export", "ensemble"])
def test_an_export_and_an_ensemble_bring_their_own_code(kind, trained, in_int8, hub, tmp_path):
    if kind == "export":
        matcher = likewise.Matcher.from_pretrained(in_int8(trained("bi")))
    else:
        matcher = likewise.ensemble([trained("bi"), trained("cross")], DEV, tmp_path / "made", keep_all=True)
    likewise.publish(matcher, "me/served")
    folder = snapshot_download("me/served", local_dir=tmp_path / "copy")
    hidden = "import sys; sys.modules['torch'] = None\n" * (kind == "export")
    code = f"{hidden}{CALL}assert 'likewise.zip' in sys.modules['likewise.matcher'].__file__"
    said, expected = json.loads(run_python("-c", code, folder, json.dumps(PAIRS)).stdout), matcher.predict(PAIRS)
    np.testing.assert_allclose(
        [list(each["probabilities"].values()) for each in said[:-1]], expected.probabilities, atol=1e-4
    )
    assert [each["answers"]["topic"] for each in said[:-1]] == expected.answers["topic"].tolist()
    assert ("torch" in (tmp_path / "copy/requirements.txt").read_text()) == (kind == "ensemble")


@pytest.mark.parametrize("kind", ["conflicts", "int8", "vote"])
def test_the_requirements_keep_to_what_the_toolkit_can_import(kind, hub):
    """It has transformers 4.51.3 with tokenizers 0.21, and crashes on transformers 5."""
    likewise.publish(FIXTURES / "format-2" / kind, "me/served")
    lines = hub.repos["me/served"].files["requirements.txt"].decode().splitlines()[1:]
    bounds = {each.name: each.specifier for each in map(Requirement, lines)}
    assert "5.0.0" not in bounds["transformers"] if "transformers" in bounds else "0.21.1" in bounds["tokenizers"]


def test_published_code_keeps_to_the_syntax_of_the_services_python(hub):
    likewise.publish(FIXTURES / "format-2/vote", "me/served")
    archive = zipfile.ZipFile(io.BytesIO(hub.repos["me/served"].files["likewise.zip"]))
    names = [name for name in archive.namelist() if name.endswith(".py")]
    assert "likewise/modeling/base.py" in names
    for name in names:
        ast.parse(archive.read(name), name, feature_version=(3, 11))


def test_an_export_starts_from_a_download_that_lacks_its_graphs(hub, tmp_path):
    likewise.publish(FIXTURES / "format-2/int8", "me/served")
    folder = snapshot_download("me/served", local_dir=tmp_path, ignore_patterns="*onnx*")
    assert len(json.loads(run_python("-c", CALL, folder, json.dumps(PAIRS[:2])).stdout)) == 3


def test_a_clone_without_symlinks_publishes_whole_code(hub, tmp_path):
    """Such a clone has a small file for each link, and an editable install maps the packages to their folders."""
    shutil.copytree(ROOT / "likewise", tmp_path / "likewise", symlinks=True)
    for link in [each for each in (tmp_path / "likewise").iterdir() if each.is_symlink()]:
        link.unlink()
        link.write_text(f"../{link.name}")
    code = "import sys, likewise; assert sys.argv[2] in likewise.__file__; likewise.publish(sys.argv[1], 'me/served')"
    run_python("-c", code, FIXTURES / "format-2/vote", tmp_path, cwd=tmp_path)
    names = zipfile.ZipFile(io.BytesIO(hub.repos["me/served"].files["likewise.zip"])).namelist()
    assert "likewise/modeling/base.py" in names
