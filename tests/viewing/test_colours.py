"""The colours that carry meaning stay apart for readers who lack red or green."""

import json
import re
from itertools import combinations

import numpy as np
import pytest

from hpcscope.viewer.assets import PAGE, style

# On linear RGB: usual vision, and the deuteranopia and protanopia of Machado, Oliveira and Fernandes (2009).
VISIONS = np.array(
    [
        np.eye(3),
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    ]
)
TO_XYZ = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])  # in shares of white
LEAST_DISTANCE = 10  # in CIELAB, where about 2 is just noticeable


def seen(colour):
    rgb = np.array(list(bytes.fromhex(colour[1:]))) / 255
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    x, y, z = np.cbrt(TO_XYZ @ (VISIONS @ linear).clip(0, 1).T)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def alike(colours):
    pairs = combinations(colours, 2)
    return [pair for pair in pairs if np.linalg.norm(seen(pair[0]) - seen(pair[1]), axis=0).min() < LEAST_DISTANCE]


@pytest.fixture(params=[[":root"], [":root", ':root[data-theme="dark"]']], ids=["light", "dark"])
def theme(request):
    blocks = [block for rule in request.param for block in re.findall(re.escape(rule) + r" \{(.*?)\}", style(), re.S)]
    return dict(re.findall(r"--([\w-]+): (#\w{6});", "".join(blocks)))


def test_the_flame_graph(theme):
    colours = [colour for name, colour in theme.items() if name.startswith("flame-")]
    assert len(colours) == 6
    assert alike(colours) == []


def test_the_first_colours_of_each_family_in_the_trace(theme):
    families = re.findall(r'^  (?:\w+|"gpu call"): (\[.*\]),$', (PAGE / "trace/colours.js").read_text(), re.M)
    assert len(families) == 5
    colours = [theme.get(name, name) for family in families for name in json.loads(family)[:3]]
    assert alike([theme["panel"], *colours]) == []
