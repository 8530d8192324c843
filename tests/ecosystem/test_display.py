import json
from dataclasses import replace
from html.parser import HTMLParser

import pytest

import drive_il
from drive_il.errors import UserError
from drive_il.scene.store import SceneStore

HOSTILE = '"><script>alert(1)</script>$x$'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)
        for _, attributes in self.tags:
            assert all(attributes[key].startswith("data:") for key in {"src", "href"} & set(attributes))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def all(self, wanted):
        return [attributes for tag, attributes in self.tags if tag == wanted]


def test_a_scene_and_a_store_show_their_ids_as_text(highway, tmp_path):
    scene = replace(drive_il.read(highway)[0], id=HOSTILE)
    store = SceneStore.open_for_writing(tmp_path)
    store.append([scene] * 7)
    picture, listing = Page(scene._repr_html_()), Page(store._repr_html_())
    assert picture.all("img")[0]["alt"] == HOSTILE and len(repr(scene)) < 200
    assert listing.texts.count(HOSTILE) == 5 and "7 scenes" in listing.texts
    assert not picture.all("script") and not listing.all("script")
    assert "ngsim" in Page(drive_il.read(highway)._repr_html_()).texts


def test_a_run_shows_its_scores_and_curves(trained):
    page = Page(trained._repr_html_())
    row = page.texts.index("<b>=1+1 (privileged)")
    assert page.texts[row + 1].startswith(f"{trained.summary['driving_score']:.1f} (")
    assert page.all("img")[0]["src"].startswith("data:image/svg")


def test_a_replay_is_a_page_of_its_own_with_the_chosen_episode(trained):
    (frame,) = Page(drive_il.replay(trained, 2)._repr_html_()).all("iframe")
    inner = Page(frame["srcdoc"])
    (clip,) = json.loads(next(text for text in inner.texts if text.startswith('{"clips"')))["clips"]
    driven = drive_il.read(trained.path)[1].own_states(0)
    assert frame["sandbox"] == "allow-scripts" and clip["car"][0][:2] == pytest.approx(
        driven[0, :2], abs=0.01
    )
    with pytest.raises(UserError, match="from 1 to 2"):
        drive_il.replay(trained, 3)
