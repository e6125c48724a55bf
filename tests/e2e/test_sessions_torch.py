"""Model sessions that watch a torch.nn.Module."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, PROGRAMS, TIMEOUT, WITH_PACKAGE, Profile

OLDEST = BUILD / "oldest-torch/bin/python"
FAST_PATH = "aten::_transformer_encoder_layer_fwd"


@pytest.fixture(scope="module", params=["newest", pytest.param("oldest", marks=pytest.mark.slow)])
def printed(request, tmp_path_factory):
    if request.param == "oldest" and not OLDEST.exists():
        pytest.skip("`make test-all` installs the oldest PyTorch")
    done = subprocess.run(
        [OLDEST if request.param == "oldest" else sys.executable, PROGRAMS / "models/watched.py"],
        env={**os.environ, **WITH_PACKAGE},
        cwd=tmp_path_factory.mktemp("watched"),
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_layers_have_both_passes(printed):
    result, slept = printed["training"]["result"], printed["training"]["slept"]
    layers = result["layer_analysis"]
    calls = {name: each["calls"] for name, each in layers.items()}
    assert calls == {"": 4, "blocks": 0, "blocks.0": 4, "blocks.1": 4, "blocks.2": 4, "head": 4}
    for phase in "forward", "backward":
        slow = layers["blocks.2"]
        assert slept[phase] <= slow[f"{phase}_time"] <= 1.15 * slept[phase]
        assert (
            slow[f"{phase}_time"] < layers["blocks"][f"{phase}_time"] < layers[""][f"{phase}_time"]
        )
        for name in "", "blocks.1", "head":
            times = layers[name][f"{phase}_times"]
            assert len(times) == 4
            assert sum(times) == pytest.approx(layers[name][f"{phase}_time"])
    assert result["bottlenecks"][0]["location"] == "blocks.2"
    summary = result["performance_summary"]
    assert (summary["steps"], summary["samples"]) == (4, 32)


def test_layers_are_described(printed):
    head = printed["training"]["result"]["layer_analysis"]["head"]
    assert (head["layer_type"], head["parameter_count"]) == ("Linear", 132)
    assert (head["input_shapes"], head["output_shapes"]) == ([[8, 32]], [[8, 4]])
    assert head["memory_usage"]["parameter_memory"] == 528
    assert head["memory_usage"]["activation_memory"] == 128
    assert head["gradient_stats"]["gradient_norm"] == pytest.approx(printed["training"]["norm"])
    assert head["call_stack"][-1].startswith("Net.forward (")


def test_operators_are_only_the_models(printed):
    counts = printed["training"]["result"]["operation_analysis"]["operation_frequency"]
    assert (counts["aten::linear"], counts["AddmmBackward0"], counts["aten::relu_"]) == (8, 8, 4)
    assert "SumBackward0" not in counts


def test_saved_profile_agrees(printed):
    result = printed["training"]["result"]
    saved = Profile(Path(result["path"]))
    for layer in saved.report["layers"]:
        ours = result["layer_analysis"]["" if layer["name"] == "net" else layer["name"]]
        for phase in "forward", "backward":
            assert layer[f"{phase}_ns"] == round(ours[f"{phase}_time"] * 1e9)
    assert len(saved.report["layers"]) == 6
    for phase, seconds in printed["training"]["slept"].items():
        assert saved.report["phases"][phase] >= seconds * 1e9
    assert "x = block(x)" in saved.view("line")


def test_checkpointing_repeats_no_call(printed):
    for result in printed["checkpointing"]:
        layers = result["layer_analysis"]
        assert {each["calls"] for each in layers.values()} == {1}
        assert layers[""]["backward_time"] > 0
        assert result["notes"] == []


def test_two_sessions_watch_one_module(printed):
    shapes = {k: v["layer_analysis"][""]["input_shapes"] for k, v in printed["threads"].items()}
    assert shapes == {"all": [[1, 4], [2, 4]], "own": [[1, 4]]}


def test_model_is_not_disturbed(printed):
    assert printed["training"]["is_equal"]
    harmless = printed["harmless"]
    assert (harmless["raised"], harmless["is_output_freed"], harmless["is_restored"]) == (True,) * 3
    result = harmless["result"]
    assert result["operation_analysis"]["operation_frequency"][FAST_PATH] == 1
    assert (result["layer_analysis"][""]["calls"], result["notes"]) == (2, [])


def test_compiler_builds_the_same_graphs(printed):
    compiled = printed["compiled"]
    assert len(compiled["plain"]) == 3
    assert compiled["graphs"] == compiled["plain"]
    model = compiled["result"]["layer_analysis"][""]
    assert (model["calls"], model["layer_type"]) == (3, "Broken")


def test_scripted_module_is_one_layer(printed):
    model = printed["scripted"]["layer_analysis"][""]
    assert (model["calls"], model["layer_type"]) == (1, "Sequential")


def test_largest_output_counts_after_the_list_of_shapes_is_full(printed):
    model = printed["growing"]["layer_analysis"][""]
    assert (len(model["output_shapes"]), model["memory_usage"]["activation_memory"]) == (32, 400)


def test_reading_gradients_is_not_blamed_on_the_program(printed):
    result = printed["large_gradients"]
    assert "OutsideModel" not in [each["bottleneck_type"] for each in result["bottlenecks"]]
    assert result["notes"][0].startswith("Reading gradients took")
