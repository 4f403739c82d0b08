"""The two parsers of records, each against the other."""

from hypothesis import given
from hypothesis import strategies as st

from nitlift.ofx_bridge.records import decode, encode
from tests.ofx_bridge.support import STUDIO


@given(st.dictionaries(st.text(min_size=1), st.text()))
def test_any_text_survives_a_line(fields):
    line = encode("kind", fields)
    assert line.count(b"\n") == 1 and decode(line) == ("kind", fields)


@given(st.binary())
def test_any_bytes_are_some_record(line):
    assert isinstance(decode(line).fields, dict)


@given(note=st.text() | st.text("%&=+ \r\n0aF"))
def test_any_text_survives_the_cpp_twin(host, note):
    assert host.edit(host.create(STUDIO), note=note)["note"] == note
