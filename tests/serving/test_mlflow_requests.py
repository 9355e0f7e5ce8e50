"""Malformed requests to the MLflow model, through the function that its server calls."""

import json

import mlflow.pyfunc
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import invocations

from whyrec.serving.pyfunc import save_pyfunc

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model(shop, tmp_path_factory):
    directory = tmp_path_factory.mktemp("model")
    save_pyfunc(shop.read_latest_release().tables, directory)
    return mlflow.pyfunc.load_model(str(directory))


def invoke_model(model, request):
    return invocations(json.dumps(request), "application/json", model, model.metadata.get_input_schema())


@pytest.mark.parametrize(
    ("request_body", "field"),
    [
        ({"dataframe_records": [{"user": "guest-01"}]}, "user_id"),
        ({"dataframe_records": [{}]}, "item_id"),
        ({"dataframe_records": [{"user_id": ["hotel-01", "hotel-02"]}]}, "user_id"),
        ({"dataframe_records": [{"user_id": "guest-01", "item_id": {"id": 1}}]}, "item_id"),
        ({"dataframe_records": [{"item_id": None}]}, "item_id"),
        ({"inputs": {"product": "hotel-01"}}, "item_id"),
    ],
)
def test_a_malformed_request_gets_status_400_and_the_fields_name(model, request_body, field):
    with pytest.raises(MlflowException) as error:
        invoke_model(model, request_body)
    assert error.value.get_http_status_code() == 400
    assert f"`{field}`" in error.value.message


def test_a_valid_request_is_answered(model):
    reply = invoke_model(model, {"dataframe_records": [{"user_id": "guest-01"}]})
    assert len(json.loads(reply.response)["predictions"]) == 10
