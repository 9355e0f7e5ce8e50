"""Which sessions can train, and which GPU a task uses. tests/cluster runs the same on a standalone cluster."""

import os
import pickle
from functools import partial
from types import SimpleNamespace

import pytest

import whyrec
from whyrec.config.sections import Train
from whyrec.engine.placement import prepare_placement, resolve_gpu_address
from whyrec.engine.session import get_gpu_defaults, request_executor_gpus
from whyrec.store.releases import Store
from whyrec.util.errors import UserError
from whyrec.util.processes import call_in_subprocess

DYNAMIC = {"spark.dynamicAllocation.enabled": "True"}
TLS = {"spark.ssl.enabled": "true"}
GPUS = {"spark.executor.resource.gpu.amount": "1"}
LOCAL = {"spark.master": "local[2]"}


def create_session(settings):
    conf = {"spark.master": "yarn"} | settings
    return SimpleNamespace(conf=conf, sparkContext=SimpleNamespace(defaultParallelism=2))


@pytest.mark.parametrize(
    ("settings", "train", "message"),
    [
        (DYNAMIC, Train(workers=2), "spark.dynamicAllocation.enabled=false"),
        (TLS, Train(workers=2), "pytorch.spark.distributor.ignoreSsl=true"),
        (DYNAMIC | GPUS, Train(gpus=1), "spark.task.resource.gpu.amount set to"),
        ({}, Train(gpus=1), "spark.executor.resource.gpu.amount=1"),
        (LOCAL | {"spark.task.cpus": "0.5"}, Train(workers=5), "only 4 slots"),
    ],
)
def test_a_session_that_cannot_train_is_refused_by_its_setting(settings, train, message, monkeypatch):
    monkeypatch.setattr("whyrec.engine.session._CLUSTER_DEFAULTS", {})
    with pytest.raises(UserError, match=message):
        prepare_placement(train, create_session(settings))


@pytest.mark.parametrize(
    ("settings", "train"),
    [
        (DYNAMIC | TLS | GPUS | {"spark.task.resource.gpu.amount": "0.25"}, Train(gpus=1)),
        (GPUS | {"spark.task.resource.gpu.amount": "1.0"}, Train(workers=2, gpus=1)),
        (TLS | {"pytorch.spark.distributor.ignoreSsl": "true"}, Train(workers=2)),
        (LOCAL | DYNAMIC | {"spark.task.cpus": "0.5"}, Train(workers=4)),
        ({}, Train(gpus=1, in_driver=True)),
    ],
)
def test_a_session_that_can_train_is_accepted(settings, train, monkeypatch):
    monkeypatch.setattr("whyrec.engine.session._CLUSTER_DEFAULTS", {})
    assert prepare_placement(train, create_session(settings)) is None


@pytest.mark.parametrize(
    ("settings", "task_amount"), [({}, None), (DYNAMIC, "0.125"), (DYNAMIC | {"spark.executor.cores": "4"}, "0.25")]
)
def test_requesting_a_gpu_leaves_a_task_slot_for_each_core(settings, task_amount, monkeypatch):
    monkeypatch.setattr("whyrec.engine.session._CLUSTER_DEFAULTS", {})
    assert get_gpu_defaults(settings.get) == {}
    request_executor_gpus()
    defaults = get_gpu_defaults(settings.get)
    assert defaults["spark.executor.resource.gpu.amount"] == "1"
    assert defaults.get("spark.task.resource.gpu.amount") == task_amount


def test_several_workers_under_dynamic_allocation_are_refused_before_the_first_stage(tmp_path, monkeypatch):
    (tmp_path / "reviews.csv").write_text("item,text\ntent,It kept us dry.\n")
    monkeypatch.setattr("whyrec.engine.placement.start_spark", partial(create_session, DYNAMIC))
    with pytest.raises(UserError, match="dynamicAllocation"):
        whyrec.run(tmp_path / "reviews.csv", tmp_path / "out", settings={"train.workers": 2})
    assert not list(Store(tmp_path / "out").results_directory.iterdir())


@pytest.mark.parametrize(
    ("address", "visible_devices", "expected"),
    [("3", None, "3"), ("1", "4,6", "6"), ("6", "4,6", "6"), ("GPU-8f2a", "0,1", "GPU-8f2a")],
)
def test_an_assigned_address_selects_its_device(address, visible_devices, expected):
    assert resolve_gpu_address(address, visible_devices) == expected


def test_a_subprocess_gets_its_own_environment_and_its_error_is_raised():
    read_devices = pickle.dumps(partial(os.getenv, "CUDA_VISIBLE_DEVICES"))
    assert call_in_subprocess(read_devices, {"CUDA_VISIBLE_DEVICES": "5"}) == "5"
    with pytest.raises(ValueError, match="not a number"):
        call_in_subprocess(pickle.dumps(partial(int, "not a number")), {})
