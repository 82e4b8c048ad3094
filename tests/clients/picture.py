"""Drawing what tmux has captured, with its colours, as SVG."""
import re
from xml.sax.saxutils import escape

COLUMNS, CELL_WIDTH, CELL_HEIGHT, MARGIN = 100, 7.8, 17, 12
TEXT, FAINT, BACKGROUND = "#e6e6e6", "#8a8a8a", "#1b1d21"
BASIC = ["#555", "#e06c75", "#98c379", "#e5c07b", "#61afef", "#c678dd", "#56b6c2", TEXT]


def colour_of(index):
    """In xterm's palette of 256."""
    if index < 16:
        return BASIC[index % 8]
    levels = ([8 + 10 * (index - 232)] * 3 if index >= 232 else
              [(index - 16) // step % 6 and 55 + 40 * ((index - 16) // step % 6)
               for step in (36, 6, 1)])
    return "#" + bytes(levels).hex()


def follow(colour, parameters):
    """The colour of text after an SGR sequence."""
    codes = [int(each or 0) for each in parameters.split(";")]
    while codes:
        code = codes.pop(0)
        if code in (38, 48):
            values = [codes.pop(0) for _ in range(1 if codes.pop(0) == 5 else 3)]
            if code == 38:
                colour = colour_of(*values) if len(values) == 1 else "#" + bytes(values).hex()
        elif code in (0, 2, 39):
            colour = FAINT if code == 2 else TEXT
        elif 30 <= code % 60 <= 37:
            colour = BASIC[code % 10]
    return colour


def draw_screen(screen, top):
    """Returns the elements, and where they end."""
    lines = re.sub(r"\n{3,}", "\n\n", re.sub(r"\x1b\].*?\x1b\\", "", screen)).rstrip().split("\n")
    height = len(lines) * CELL_HEIGHT + 2 * MARGIN
    parts = [f'<rect y="{top}" width="100%" height="{height}" rx="6" fill="{BACKGROUND}"/>']
    colour = TEXT
    for row, line in enumerate(lines):
        column = 0
        for parameters, text in re.findall(r"(?:\x1b\[([\d;]*)m|^)([^\x1b]*)", line):
            colour = follow(colour, parameters) if parameters else colour
            if text.strip():
                parts.append(f'<text x="{MARGIN + column * CELL_WIDTH:.0f}" '
                             f'y="{top + MARGIN + row * CELL_HEIGHT + 13}" fill="{colour}" '
                             f'textLength="{len(text) * CELL_WIDTH:.0f}">{escape(text)}</text>')
            column += len(text)
    return parts, top + height


def draw(screens):
    """One below the other."""
    elements, bottom = [], -MARGIN
    for screen in screens:
        parts, bottom = draw_screen(screen, bottom + MARGIN)
        elements += parts
    return (f'<svg xmlns="http://www.w3.org/2000/svg" xml:space="preserve" font-size="13" '
            f'font-family="monospace" width="{COLUMNS * CELL_WIDTH + 2 * MARGIN:.0f}" '
            f'height="{bottom}">\n' + "\n".join(elements) + "\n</svg>\n")
