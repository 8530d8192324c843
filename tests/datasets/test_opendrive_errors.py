import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xodr_text import crossroads, cubic, document, lane, road, section, signal, tag

from drive_il.datasets.opendrive import parse_opendrive, read_opendrive, reader
from drive_il.errors import UserError

GOOD = document(road(7))
BAD = {
    "empty": "",
    "cut short": GOOD[:-40],
    "not XML": "\x00\x01PAR1",
    "encoding": '<?xml version="1.0" encoding="nonsense"?>' + GOOD,
    "not OpenDRIVE": "<routes/>",
    "entities": '<!DOCTYPE a [<!ENTITY b "c">]>' + GOOD,
    "no road": document("<a>" * 50_000 + "</a>" * 50_000),
    "road 7: .*not a finite number": document(road(7, x="nan")),
    "road 7: .*'inf'": document(road(7, length="inf")),
    "road 7: .*'wide'": document(road(7, lanes=section(lane(-1, width="wide")))),
    "road 7: it has no geometry": re.sub("<planView>.*</planView>", "", GOOD),
    "road 7: it has no lanes": re.sub("<lanes>.*</lanes>", "", GOOD),
    "road 7: .*none of line": document(road(7, shape="<bezier/>")),
    "road 7: lane -1 has no width": document(road(7, lanes=section(lane(-1, width=None)))),
    "road 7: .*beyond the limit": document(road(7, length=1e12)),
    "road 7: .*negative": document(road(7, length=-5)),
    "road 7: .*reach more than": document(road(7, lanes=section(lane(-1, width=1e300)))),
    "road 7: .*elevation": document(road(7, tag("elevationProfile", cubic("elevation", 0, d=1e308, s=0)))),
    "road 7: .*jumps": document(road(7, shape=tag("paramPoly3", bU=1e7))),
    "road 7: two roads": document(road(7), road(7)),
    "no driving lane": document(road(7, lanes=section(lane(-1, type="sidewalk")))),
    "km of lanes": document(*(road(number, length=90_000) for number in range(100))),
    "spans more than": document(road(7), road(8, x=5e6)),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_map_names_the_file_and_the_cause(cause, tmp_path):
    path = tmp_path / "bad.xodr"
    path.write_text(BAD[cause])
    with pytest.raises(UserError, match=rf"bad\.xodr: .*{cause}"):
        read_opendrive(path)


def test_a_missing_or_oversized_file_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "town.xodr"
    with pytest.raises(UserError, match=r"town\.xodr: No such file"):
        read_opendrive(path)
    path.write_text(GOOD)
    monkeypatch.setattr(reader, "MAX_FILE_BYTES", 100)
    with pytest.raises(UserError, match="larger than the limit"):
        read_opendrive(path)


RICH = crossroads(
    tag("controller", tag("control", signalId=1), id=1, sequence=0),
    near=tag("signals", signal(1, 1000001, 9), signal(2, 274, 1, value=30, unit="km/h")),
    north=tag(
        "objects", tag("object", type="crosswalk", name="Speed_30", s=9, t=0, length=8, width=2, hdg=0)
    ),
)
VALUES = [match.span() for match in re.finditer(r'(?<==")[^"]*', RICH)]


@settings(max_examples=200)
@given(
    st.sampled_from(VALUES), st.sampled_from(["", "0", "-1", "0.5", "1e-300", "1e308", "-1e308", "x", "9"])
)
def test_any_one_wrong_value_gives_a_map_or_a_user_error(span, value):
    try:
        road_map = parse_opendrive(RICH[: span[0]] + value + RICH[span[1] :], "mutant")
    except UserError as error:
        assert str(error).startswith("mutant: ")
    else:
        assert road_map.driving_length > 300
