#!/usr/bin/env python3
"""Turn the output of `tmux capture-pane -e -p -N` into a picture.

Usage: ansi2svg.py COLUMNS [dark|light] < capture > picture.svg

Blocks and rules are drawn as shapes, as terminals draw them, so that they join up
whatever font the viewer has.
"""
import html
import re
import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

CELL_W, CELL_H, MARGIN = 9, 18, 12
THEMES = {"dark": ("#dcdfe4", "#16181d"), "light": ("#1f2328", "#ffffff")}
BASIC = "000000 cd0000 00cd00 cdcd00 0000ee cd00cd 00cdcd e5e5e5 7f7f7f ff0000 00ff00 ffff00 5c5cff ff00ff 00ffff ffffff".split()
# A rectangle is (left, top, width, height) within a cell.
UP, DOWN, LEFT, RIGHT = (4, 0, 1, 9.5), (4, 8.5, 1, 9.5), (0, 8.5, 5, 1), (4, 8.5, 5, 1)
SHAPES: dict[str, list[tuple[float, float, float, float]]] = {
    "─": [(0, 8.5, 9, 1)], "━": [(0, 7.5, 9, 3)], "│": [(4, 0, 1, 18)], "┃": [(3, 0, 3, 18)],
    "┤": [UP, DOWN, LEFT], "├": [UP, DOWN, RIGHT], "└": [UP, RIGHT], "▒": [(0, 0, 9, 18)], "░": [(0, 0, 9, 18)],
    **{glyph: [(0, 18 - 2.25 * n, 9, 2.25 * n)] for n, glyph in enumerate("▁▂▃▄▅▆▇█", 1)},
}
SHADES = {"▒": 0.5, "░": 0.25}


@dataclass(frozen=True)
class Style:
    fg: str = ""
    bg: str = ""
    bold: bool = False
    dim: bool = False
    underline: bool = False
    reverse: bool = False


Cell = tuple[int, int, str, Style]  # column, width, glyph, style


def palette(index: int) -> str:
    if index < 16:
        return "#" + BASIC[index]
    if index >= 232:
        return "#" + f"{8 + 10 * (index - 232):02x}" * 3
    levels = ((index - 16) // 36, (index - 16) // 6 % 6, (index - 16) % 6)
    return "#" + "".join(f"{level and 55 + 40 * level:02x}" for level in levels)


FLAGS = {1: "bold", 2: "dim", 4: "underline", 7: "reverse"}


def restyle(style: Style, parameters: str) -> Style:
    codes = [int(code.split(":")[0] or 0) for code in parameters.split(";")]
    while codes:
        code = codes.pop(0)
        layer = "fg" if code // 10 in (3, 9) else "bg"
        if code == 0:
            style = Style()
        elif code in FLAGS:
            style = replace(style, **{FLAGS[code]: True})
        elif code in (38, 48):
            style, codes = replace(style, **{layer: palette(codes[1])}), codes[2:]
        elif code in (39, 49):
            style = replace(style, **{layer: ""})
        elif code // 10 in (3, 4, 9, 10):
            style = replace(style, **{layer: palette(code % 10 + (8 if code >= 90 else 0))})
    return style


def rows(capture: str) -> Iterator[list[Cell]]:
    style = Style()
    for line in capture.splitlines():
        row, column = [], 0
        for parameters, glyph in re.findall(r"\x1b\[([\d;:]*)m|(.)", line):
            if not glyph:
                style = restyle(style, parameters)
            elif not unicodedata.combining(glyph):
                width = 2 if unicodedata.east_asian_width(glyph) in "WF" else 1
                row.append((column, width, glyph, style))
                column += width
        yield row


def rect(x: float, y: float, width: float, height: float, fill: str, opacity: float = 1) -> str:
    shade = f' opacity="{opacity}"' if opacity < 1 else ""
    return f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" fill="{fill}"{shade}/>'


def draw(cells: list[Cell], style: Style, y: int, theme: tuple[str, str]) -> Iterator[str]:
    fg, bg = style.fg or theme[0], style.bg or theme[1]
    if style.reverse:
        fg, bg = bg, fg
    left, span = cells[0][0] * CELL_W, sum(cell[1] for cell in cells) * CELL_W
    if bg != theme[1]:
        yield rect(left, y, span, CELL_H, bg)
    if style.underline:
        yield rect(left, y + CELL_H - 2, span, 1, fg)
    for glyph, run in groupby(cells, lambda cell: cell[2]):
        columns = [cell[0] for cell in run]
        for dx, dy, width, height in SHAPES.get(glyph, []):
            starts, width = (columns[:1], width * len(columns)) if width == CELL_W else (columns, width)
            yield from (rect(start * CELL_W + dx, y + dy, width, height, fg, SHADES.get(glyph, 1)) for start in starts)
    letters = [cell for cell in cells if cell[2] not in SHAPES and cell[2] != " "]
    if letters:
        places = " ".join(str(cell[0] * CELL_W) for cell in letters)
        look = ' font-weight="bold"' * style.bold + ' opacity="0.6"' * style.dim
        yield f'<text x="{places}" y="{y + 14}" fill="{fg}"{look}>{html.escape("".join(cell[2] for cell in letters))}</text>'


def main() -> None:
    columns, theme = int(sys.argv[1]), THEMES[(sys.argv[2:] or ["dark"])[0]]
    screen = list(rows(sys.stdin.buffer.read().decode()))
    width, height = columns * CELL_W + 2 * MARGIN, len(screen) * CELL_H + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">',
        f'<rect width="{width}" height="{height}" rx="8" fill="{theme[1]}"/>',
        f'<g transform="translate({MARGIN} {MARGIN})" shape-rendering="crispEdges" font-size="15"'
        ' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">',
    ]
    for index, row in enumerate(screen):
        for style, cells in groupby(row, lambda cell: cell[3]):
            parts.extend(draw(list(cells), style, index * CELL_H, theme))
    sys.stdout.buffer.write("\n".join(parts + ["</g></svg>\n"]).encode())


if __name__ == "__main__":
    main()
