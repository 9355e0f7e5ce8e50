import pytest

import whyrec
from whyrec import synthetic
from whyrec.engine.sail import SailEngine
from whyrec.engine.selection import MAX_EMBEDDED_BYTES, EngineSelector
from whyrec.engine.spark import SparkEngine
from whyrec.store.releases import Store
from whyrec.util.errors import UserError

SPARK_REASON = EngineSelector().find_spark_reason()
pytestmark = pytest.mark.skipif(bool(SPARK_REASON), reason=str(SPARK_REASON))

SIZE_REASON = "the input, about 2,048 MB uncompressed, exceeds the embedded engine's limit of 1,024 MB"


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("PYSPARK_GATEWAY_PORT", "1", "spark-submit started this job"),
        ("SPARK_REMOTE", "local", "SPARK_REMOTE is set"),
        ("PYSPARK_SUBMIT_ARGS", "--master local pyspark-shell", "PYSPARK_SUBMIT_ARGS is set"),
        ("SPARK_SUBMIT_OPTS", "-Dspark.master=local", "SPARK_SUBMIT_OPTS configures it"),
        ("SPARK_SUBMIT_OPTS", "-Xss4m", None),
    ],
)
def test_auto_follows_the_environment_and_sail_ignores_it(monkeypatch, name, value, expected):
    monkeypatch.setenv(name, value)
    assert EngineSelector().find_spark_reason() == expected
    assert EngineSelector("sail").find_spark_reason() is None


@pytest.mark.parametrize(
    ("file_name", "content", "uses_spark"),
    [
        ("spark-defaults.conf", "spark.master yarn", True),
        ("spark-defaults.conf", "# lake\n spark.sql.catalog.lake=x", True),
        ("spark-defaults.conf", "# spark.master yarn", False),
        ("hive-site.xml", "<configuration/>", True),
    ],
)
def test_auto_follows_sparks_configuration_files(monkeypatch, tmp_path, file_name, content, uses_spark):
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    (tmp_path / file_name).write_text(content)
    assert EngineSelector().find_spark_reason() == (f"{tmp_path / file_name} configures it" if uses_spark else None)


@pytest.mark.parametrize(
    ("target", "value", "expected"),
    [
        ("pyspark.__version__", "4.3.0", "needs PySpark 4.2, not 4.3.0"),
        ("whyrec.engine.selection.find_spec", lambda _: None, "pysail is not installed"),
        ("whyrec.engine.private_socket.is_supported", lambda: False, "needs Linux 5.7"),
    ],
)
def test_an_unusable_sail_selects_spark_or_is_an_error(monkeypatch, target, value, expected):
    monkeypatch.setattr(target, value)
    assert expected in EngineSelector().find_spark_reason()
    with pytest.raises(UserError, match=expected):
        EngineSelector("sail").create_engine()


def test_a_spark_feature_selects_spark_or_is_an_error():
    assert EngineSelector(spark_feature="a table: input").find_spark_reason() == "a table: input needs Spark"
    with pytest.raises(UserError, match="a table: input needs Spark"):
        EngineSelector("sail", spark_feature="a table: input").create_engine()


@pytest.mark.parametrize(
    ("input_sizes", "expected_engine", "expected_message"),
    [
        ((MAX_EMBEDDED_BYTES, 10 * MAX_EMBEDDED_BYTES), SailEngine, "engine: Sail (embedded)"),
        ((2 << 30, 0), SparkEngine, f"engine: Spark, because {SIZE_REASON}"),
    ],
)
def test_the_first_size_decides_the_engine_of_every_stage(
    monkeypatch, capsys, input_sizes, expected_engine, expected_message
):
    monkeypatch.setattr("whyrec.engine.session.require_java", lambda: "java")
    selector = EngineSelector()
    assert [type(selector.create_engine(size)) for size in input_sizes] == [expected_engine] * 2
    assert capsys.readouterr().err.splitlines() == [expected_message]


def test_a_run_without_java_finishes_or_fails_before_its_first_stage(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("JAVA_HOME", "/nowhere")
    reviews = tmp_path / "reviews.csv"
    synthetic.generate_corpus(guests=30)[0].write_csv(reviews)
    monkeypatch.setattr("whyrec.engine.selection.MAX_EMBEDDED_BYTES", reviews.stat().st_size)
    whyrec.run(reviews, tmp_path / "out", last="group")
    assert Store(tmp_path / "out").require_published_release().tables["sentences"].size.bytes > reviews.stat().st_size
    assert capsys.readouterr().err.count("engine: ") == 1

    monkeypatch.setattr("whyrec.engine.selection.MAX_EMBEDDED_BYTES", 100)
    expected = "uses Spark, because the input, .* Spark needs Java .* spark.engine=sail"
    with pytest.raises(UserError, match=expected):
        whyrec.run(reviews, tmp_path / "large", last="group")
    with pytest.raises(UserError, match=expected):
        whyrec.run(None, tmp_path / "out", first="aspects", last="aspects")
    assert "done in" not in capsys.readouterr().err
    whyrec.run(reviews, tmp_path / "out", last="group")  # a run that reuses every stage needs no engine
