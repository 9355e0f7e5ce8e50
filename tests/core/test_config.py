import pytest

from docs.reference import PAGES
from whyrec.config.loading import load_config
from whyrec.util.errors import UserError


def test_overrides_take_precedence_over_file_and_defaults(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_bytes("[group]\r\nmin_size = 3\r\nshingle = 1\r\n".encode("utf-8-sig"))
    group = load_config(str(path), ["group.min_size=4", "group.count=copies"]).group
    assert (group.min_size, group.shingle, group.count, group.threshold) == (4, 1, "copies", 0.9)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("groups.min_size=3", r"Did you mean group\.min_size"),
        ("group.min_size=many", r"group\.min_size cannot be 'many'"),
        ("group.min_size", "KEY=VALUE"),
        ("ingest.rating_scale=[5, 1]", "worst"),
        ("ingest.encoding=klingon", "klingon"),
    ],
)
def test_invalid_setting_error_names_the_cause(override, message):
    with pytest.raises(UserError, match=message):
        load_config(None, [override])


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_reference_pages_are_up_to_date(path):
    assert path.read_text(encoding="utf-8") == PAGES[path](), "run: python -m docs.reference"
