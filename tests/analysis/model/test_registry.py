import shutil
from dataclasses import replace
from datetime import datetime

import pytest
from click.testing import CliRunner

from isoline.analysis.model import registry
from isoline.analysis.model.bundle import load_bundle
from isoline.analysis.model.manifest import RetrainingResult, write_manifest
from isoline.analysis.model.registry import load_model
from isoline.errors import IsolineError
from isoline_app.cli import main
from isoline_resources import BUNDLED_MODEL


def copy_model(directory, threshold, **changes):
    shutil.copytree(BUNDLED_MODEL, directory, dirs_exist_ok=True)
    manifest = load_bundle(BUNDLED_MODEL).manifest
    write_manifest(
        directory, replace(manifest, thresholds=manifest.thresholds | {"episode": threshold}, **changes)
    )
    return directory


def add_model(name, threshold=0.61, **changes):
    with registry.create_model_directory(name) as directory:
        copy_model(directory, threshold, **changes)


def run_models_command(*arguments):
    return CliRunner().invoke(main, ["models", *arguments])


def test_roll_back_after_activations_restores_models_in_reverse_order():
    add_model("a", 0.61)
    add_model("b", 0.62)
    assert registry.get_active_model_directory() == BUNDLED_MODEL
    for name in ("a", "b", "b"):
        registry.activate_model(name)
    assert load_model().info.thresholds["episode"] == 0.62
    assert [registry.roll_back_activation(), registry.roll_back_activation()] == ["a", "bundled"]
    with pytest.raises(IsolineError, match="no activation"):
        registry.roll_back_activation()


def test_activate_external_bundle_copies_it_into_workspace(tmp_path):
    registry.activate_model(copy_model(tmp_path / "stick", 0.63))
    shutil.rmtree(tmp_path / "stick")
    load_model().verify()
    assert load_model().info.thresholds["episode"] == 0.63


def test_activate_damaged_bundle_raises_error(tmp_path):
    (copy_model(tmp_path / "stick", 0.63) / "episode.onnx").write_bytes(b"cut")
    with pytest.raises(IsolineError, match=r"episode\.onnx"):
        registry.activate_model(tmp_path / "stick")
    assert registry.get_active_model_directory() == BUNDLED_MODEL


def test_list_models_unfinished_model_is_omitted():
    with pytest.raises(KeyboardInterrupt), registry.create_model_directory("a") as directory:
        copy_model(directory, 0.6)
        assert [entry.name for entry in registry.list_models()] == ["bundled"]
        raise KeyboardInterrupt
    assert [entry.name for entry in registry.list_models()] == ["bundled"]


def test_models_command_deleted_active_model_is_listed_and_rolls_back():
    add_model("a")
    registry.activate_model("a")
    shutil.rmtree(registry.get_active_model_directory())
    assert "* a (in use)" in run_models_command().output and "missing" in run_models_command().output
    assert "Now using bundled" in run_models_command("rollback").output


def test_activate_command_unrecommended_candidate_requires_force():
    result = RetrainingResult(created=datetime(2026, 3, 1), base_model_name="compact", verdict="Worse.")
    add_model("a", retraining=result)
    assert "Worse." in run_models_command("activate", "a").output
    assert registry.get_active_model_directory() == BUNDLED_MODEL
    assert run_models_command("activate", "a", "--force").exit_code == 0
    assert registry.get_active_model_directory().name == "a"
    assert "bundled, a" in run_models_command("activate", "typo").output
