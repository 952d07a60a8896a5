import pytest
from hypothesis import given
from hypothesis import strategies as st

from hb_runtime import config_file
from hb_runtime.errors import BadInput


@given(st.text("aé€ßµ°Ã©温度кΩ😀", max_size=8), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_is_never_taken_for_another_encoding(tmp_path_factory, name, encoding):
    path = tmp_path_factory.getbasetemp() / "unicode.toml"
    path.write_bytes(f'"{name}" = "{name}"\r\n'.encode(encoding))
    assert config_file.read(path) == {name: name}


@pytest.mark.parametrize("name", ["é", "µg/m³", "Küche €"])
def test_a_short_file_in_windows_1252_is_read(tmp_path, name):
    (tmp_path / "a.toml").write_bytes(f'a = "{name}"'.encode("cp1252"))
    assert config_file.read(tmp_path / "a.toml") == {"a": name}


def test_bytes_that_are_no_text_are_refused(tmp_path):
    (tmp_path / "a.toml").write_bytes(b"\x81\x8d\x90")
    with pytest.raises(BadInput, match="not a text file"):
        config_file.read(tmp_path / "a.toml")


@pytest.mark.parametrize(
    "text", ["a = " + "[" * 5000 + "]" * 5000, "a = " + "{b=" * 5000, "[" + "a." * 5000 + "a]"], ids=len
)
def test_a_config_nested_thousands_deep_is_refused(tmp_path, text):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(BadInput, match="nested over"):
        config_file.read(tmp_path / "a.toml")
