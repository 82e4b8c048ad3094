"""The figures as Markdown tables, and as a chart."""
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape

Samples = dict[str, dict[str, list[float]]]  # by proxy, then by figure: in order of time
COLUMNS = ["keymoat", "nginx", "haproxy", "h2o", "mitmproxy"]
COLOURS = {"keymoat": "#0b7285", "nginx": "#868e96", "haproxy": "#adb5bd", "h2o": "#ced4da"}


@dataclass(frozen=True)
class Row:
    figure: str
    title: str
    target: float
    rivals: tuple[str, ...] = ("nginx", "haproxy")  # the best of these is 1; with none, it is as is


ROWS = [
    Row("http1_single", "CPU per request, HTTP/1.1, one at a time (µs)", 1.1),
    Row("http2_single", "CPU per request, HTTP/2, one at a time (µs)", 1.1),
    Row("http1", "CPU per request, HTTP/1.1, 32 at once (µs)", 1.1),
    Row("http2", "CPU per request, HTTP/2, 32 at once (µs)", 1.1),
    Row("down", "CPU per GiB down (s)", 1.0),
    Row("up", "CPU per GiB up (s)", 1.0),
    Row("connection", "CPU per new connection (µs)", 1.1),
    Row("median", "Added latency, median (µs)", 1.1),
    Row("p99", "Added latency, 99th percentile (µs)", 1.1),
    Row("stream", "Memory per open stream (KiB)", 1.0, ("haproxy",)),
    Row("idle", "Idle memory (MiB)", 12, ()),
]
SECOND_RIG = [Row(f"{row.figure}_second", row.title.replace("CPU per request", "Second rig"),
                  row.target) for row in ROWS[:4]]


@dataclass(frozen=True)
class Pair:
    """Two figures, of which the first is keymoat's."""
    title: str
    figure: str
    against: str
    target: float | None = None
    rival: str = "keymoat"  # whose the second is


# By the headings of their first three columns.
PAIRS = {
    ("At 50 ms", "keymoat", "Direct"): [
        Pair("60 MiB down (s)", "far_down", "far_down", 1.2, "direct"),
        Pair("20 MiB up (s)", "far_up", "far_up", 1.2, "direct"),
        Pair("60 MiB down, through a far gateway (s)", "far_down_remote", "far_down", 1.2,
             "direct"),
        Pair("20 MiB up, through a far gateway (s)", "far_up_remote", "far_up", 1.2, "direct"),
        Pair("`npm install` of 500 packages (s)", "npm", "npm", 1.2, "direct"),
        Pair("First event of a 300 KiB prompt, cold pool (s)", "event", "event", 1.0, "direct"),
        Pair("First event of a 300 KiB prompt, warm pool (s)", "event_warm", "event", 1.0,
             "direct"),
    ],
    ("The same job", "keymoat", "sandbox-runtime"): [
        Pair(title, figure, figure, 1 / 3, "sandbox-runtime") for title, figure in [
            ("Start and end (ms)", "run"), ("Added time per request (µs)", "added"),
            ("Wall time per GiB down (s)", "wall_down"), ("Wall time per GiB up (s)", "wall_up")]],
    ("Starting", "This", "Against"): [
        Pair("`keymoat run -- true`, against bubblewrap (ms)", "start", "bubblewrap", 3.0),
        Pair("What 200,000 files add to a second start, against `git status` (ms)",
             "project_start", "git_status", 2.0),
        Pair("What they add to its whole run, with the search at its end (ms)", "project_run",
             "git_status"),
        Pair("What they add to the first start (ms)", "project_first", "git_status"),
    ],
    ("A streamed upload", "Searched for secrets", "Not searched"): [
        Pair("CPU per GiB (s)", "up_guarded", "up_bare", 1.1),
    ],
    ("Growth", "This", "Against"): [
        Pair("CPU per request, 10,000 rules and 100 credentials against 10 and 1 (µs)",
             "large_policy", "small_policy", 1.1),
        Pair("CPU per request, 100,000 logged against 10,000 (µs)", "log_long", "log_short"),
        Pair("CPU per GiB, bodies of 160 MiB against 16 MiB (s)", "body_large", "body_medium"),
        Pair("CPU per stream, 5,000 open against 500 (µs)", "stream_cpu", "few_cpu"),
        Pair("Memory per stream, 5,000 open against 500 (KiB)", "stream", "few"),
        Pair("Memory per stalled reader, 160 MiB against 16 MiB (KiB)", "stalled_large",
             "stalled_medium"),
        Pair("`audit verify`, 100,000 requests against 10,000 (MB/s)", "verify_long",
             "verify_short"),
    ],
    ("Sessions", "This", "Against"): [
        Pair("CPU per request, 10,000 over 100 tenants against one (µs)", "sessions_many",
             "sessions_one", 1.1),
        Pair("Memory after 1,000,000 have come and gone, against 100,000 (MiB)", "sessions_late",
             "sessions_early", 1.05),
    ],
    ("Against another build", "keymoat", "Baseline"): [
        Pair(f"Baseline: {row.title}", row.figure, row.figure, 1.05, "baseline") for row in ROWS],
}

# Under each heading: a title, a figure, and the target for its worst sample.
WAITS: dict[str, list[tuple[str, str, float | None]]] = {
    "Added before a 1 MiB prompt's first byte leaves": [
        ("Anthropic's messages (ms)", "prompt_anthropic", 5),
        ("OpenAI's responses (ms)", "prompt_openai", 5),
        ("The same in zstd (ms)", "prompt_zstd", 5),
    ],
    "Changing a live run": [
        ("`keymoat allow`, from its start until the rule is in force (ms)", "allow", 100),
    ],
    "With 2,000 tenants": [
        ("From the command to the first answer (ms)", "tenants_start", 3000),
        ("Until one tenant's change takes effect (ms)", "tenant_change", 1000),
        ("Another tenant's slowest request during the change (ms)", "tenant_stall", 20),
        ("Until a revocation takes effect (ms)", "revocation", 1000),
        ("Another tenant's slowest request during the revocation (ms)", "revocation_stall", 20),
    ],
    "With 2,000 tenants in a ConfigMap": [
        ("From the command to the last tenant's first answer (ms)", "folder_start", 3000),
        ("From the swap until the one change takes effect (ms)", "folder_change", 1000),
        ("Another tenant's slowest request during the swap (ms)", "folder_stall", 20),
    ],
    "For each of 10,000 sessions": [
        ("Memory while idle, with its secret (KiB)", "session_idle", 2),
        ("More with a connection open to the proxy port (KiB)", "session_connection", None),
        ("Commands that a request with no budget adds at the store", "store_commands", 0.01),
    ],
    "Beside another tenant's worst bodies": [
        ("Added to a small request, 99th percentile (ms)", "neighbour_small_request", 50),
        ("Added to a prompt of 300 KiB, 99th percentile (ms)", "neighbour_prompt", 50),
        ("The worker's peak memory (MiB)", "neighbour_peak", 192),
    ],
}


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def cell(values: list[float] | None) -> str:
    """The median, and half the interquartile range."""
    if not values:
        return ""
    low, median, high = (statistics.quantiles(values, method="inclusive") if len(values) > 1
                         else values * 3)
    return f"{number(median)} ±{(high - low) / 2 / abs(median):.0%}" if median else "0"


def ratio_of(these: list[float], those: list[float]) -> float:
    """Samples that were taken together are compared, so that drift cancels."""
    if len(these) != len(those):
        return statistics.median(these) / statistics.median(those)
    return statistics.median(this / that for this, that in zip(these, those))


def verdict(value: float, target: float | None) -> str:
    return "" if target is None else (
        f"at most {number(target)} ({'met' if value <= target else '**missed**'})")


def line(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"


def table(headings: Sequence[str], rows: Iterable[str]) -> list[str]:
    lines = list(rows)
    return ["", line(*headings), "|---" * len(headings) + "|", *lines] if lines else []


def peers_rows(samples: Samples, rows: list[Row], names: list[str]) -> Iterator[str]:
    ours = samples["keymoat"]
    for row in (row for row in rows if row.figure in ours):
        rivals = [samples.get(name, {}).get(row.figure) for name in row.rivals]
        ratio = max((ratio_of(ours[row.figure], each) for each in rivals if each),
                    default=statistics.median(ours[row.figure]))
        is_compared = any(rivals)
        yield line(row.title, *(cell(samples.get(name, {}).get(row.figure)) for name in names),
                   f"{ratio:#.3g}" if is_compared else "",
                   verdict(ratio, row.target if is_compared or not rivals else None))


def pairs_rows(samples: Samples, pairs: list[Pair]) -> Iterator[str]:
    for pair in pairs:
        these = samples["keymoat"].get(pair.figure)
        those = samples.get(pair.rival, {}).get(pair.against)
        if these and those:
            ratio = ratio_of(these, those)
            yield line(pair.title, cell(these), cell(those), f"{ratio:#.3g}",
                       verdict(ratio, pair.target))
    if pairs[0].rival == "direct" and "direct" in samples:
        ours, direct = (int(sum(samples[name]["failures"])) for name in ("keymoat", "direct"))
        yield line("Commands that failed", str(ours), str(direct), "", verdict(ours, direct))


def tables(samples: Samples) -> list[str]:
    ours, lines = samples["keymoat"], []
    for rows, names in (ROWS, COLUMNS), (SECOND_RIG, COLUMNS[:3]):
        lines += table(["Work", *names, "Ratio", "Target"], peers_rows(samples, rows, names))
    for headings, pairs in PAIRS.items():
        lines += table([*headings, "Ratio", "Target"], pairs_rows(samples, pairs))
    for heading, waits in WAITS.items():
        lines += table([heading, "Median", "Worst", "Target"], (
            line(title, cell(ours[figure]), number(max(ours[figure])),
                 verdict(max(ours[figure]), most))
            for title, figure, most in waits if figure in ours))
    return lines


def first_cell(text: str) -> str:
    """What a line of the manual is known by. For one that is no row, that is its first words."""
    return text.partition(" | " if text.startswith("|") else ": ")[0]


def update(manual: str, lines: list[str]) -> str:
    """Put each new row of figures in the place of the old one with its title."""
    new = {first_cell(text): text for text in lines if not text.endswith("| Target |")}
    return "".join(new.get(first_cell(text), text) + "\n" for text in manual.splitlines())


def panel(row: Row, samples: Samples, left: int, top: int) -> str:
    medians = {name: statistics.median(samples[name][row.figure]) for name in COLOURS
               if row.figure in samples.get(name, {})}
    parts = [f'<text x="{left}" y="{top}" font-weight="bold">{escape(row.title)}</text>']
    for place, (name, value) in enumerate(medians.items()):
        y, width = top + 8 + 18 * place, max(round(220 * value / max(medians.values())), 1)
        parts.append(f'<text x="{left}" y="{y + 11}">{name}</text><rect x="{left + 58}" y="{y}" '
                     f'width="{width}" height="14" fill="{COLOURS[name]}"/>'
                     f'<text x="{left + 62 + width}" y="{y + 11}">{number(value)}</text>')
    return "\n".join(parts)


def chart(samples: Samples) -> str:
    panels = [panel(row, samples, 16 + 360 * (n % 3), 28 + 112 * (n // 3))
              for n, row in enumerate(ROWS)]
    return "\n".join(['<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1096 464" '
                      'font-family="sans-serif" font-size="12" fill="#212529">',
                      '<rect width="1096" height="464" fill="white"/>', *panels, "</svg>\n"])
