
// Elements. The log's text enters the page only as text nodes and plain attributes.

const SHOWN_LENGTH = 300;
const MORE_ROWS = 200;

const shorten = (text, most = SHOWN_LENGTH) =>
  text.length > most ? `${text.slice(0, most)}…` : text;

// Children that are empty or false are left out.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

// Focus

function focusOn(element, options) {
  if (!element.matches("button, input, select")) element.tabIndex = -1;
  element.focus(options);
}

function jumpTo(heading) {
  focusOn(heading);
  heading.scrollIntoView();
}

// Redrawing replaces the element that has the focus. Its successor has the same `data-key` within
// the same part of the page; if there is none, the part's heading or the filter takes it.
function keepingFocus(redraw) {
  const before = document.activeElement, part = before?.closest("[id]");
  const top = before?.getBoundingClientRect().top;
  redraw();
  if (!part || before.isConnected) return;

  const successor = [...part.querySelectorAll("[data-key]")]
    .find(each => each.dataset.key === before.dataset.key);
  const next = successor ?? part.querySelector(":scope > button:enabled") ??
               part.closest("section")?.firstElementChild ?? byId("search");
  focusOn(next, {preventScroll: true});
  if (successor && !next.closest("#top")) scrollBy(0, next.getBoundingClientRect().top - top);
  if (!next.closest("#top")) next.scrollIntoView({block: "nearest"});
}

function announce(text) {
  byId("announcement").textContent = text;
}

// Buttons

function button(className, action, ...children) {
  const element = make("button", className, ...children);
  element.addEventListener("click", () => action(element));
  return element;
}

// It chooses these values, or if they are chosen already, lets them go.
function chooser(className, values, ...children) {
  const filter = readFilter(), pairs = Object.entries(values);
  const isChosen = pairs.every(([name, value]) => (filter.get(name) ?? "") === value);
  const changes = isChosen ? Object.fromEntries(pairs.map(([name]) => [name, ""])) : values;
  const element = button(className, () => narrow(changes), ...children);
  element.dataset.key = JSON.stringify(values);
  element.ariaPressed = isChosen;
  return element;
}

// Where a browser gives no clipboard, the text is left selected for its own command.
async function copy(source, element) {
  getSelection().selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.textContent);
    element.textContent = "Copied";
  } catch {
    element.textContent = "Selected";
  }
  announce(element.textContent);
}

function copyable(text) {
  const source = make("code", "", text);
  const element = button("pill copy", () => copy(source, element), "Copy");
  element.ariaLabel = `Copy ${shorten(text)}`;
  element.addEventListener("blur", () => { element.textContent = "Copy"; });
  return make("span", "copyable", source, element);
}

function long(className, text) {
  const part = make("span", className, shorten(text));
  const toggle = element => {
    const isWhole = part.textContent === text;
    part.textContent = isWhole ? shorten(text) : text;
    element.textContent = isWhole ? "Show all" : "Show less";
  };
  return text.length > SHOWN_LENGTH
    ? make("span", "", part, " ", button("action", toggle, "Show all")) : text && part;
}

// Bars and tables

function bars(sum, dimension, most) {
  return OUTCOMES.filter(outcome => sum[outcome]).map(outcome => {
    const element = make("i", outcome);
    element.style[dimension] = `${100 * sum[outcome] / most}%`;
    return element;
  });
}

// A row of a record, or of a sum, says so if it is or includes one that no signature covers.
function proofTag(item) {
  const some = item.rows ? item.unverified : Number(!item.signed);
  return some > 0 && make("span", "tag proof",
                          some < item.all ? `${count(some)} unverified` : "unverified");
}

function makeRow(item, columns) {
  const tag = proofTag(item), row = make("tr", tag ? "unverified" : "");
  for (const [heading, className, content] of columns) {
    const cell = make("td", className, content(item));
    cell.dataset.heading = heading;
    cell.classList.toggle("zero", cell.textContent === "0");
    if (tag && cell.matches(".subject")) {
      const secondLine = cell.querySelector(":scope > span > .below");
      if (secondLine) secondLine.before(" ", tag);
      else cell.append(" ", tag);
    }
    row.append(cell);
  }
  return row;
}

// Each column is a heading, a class and a function of the item; or false, to be left out. Only
// `shown` rows are made, until more are asked for.
function makeTable(items, shown, allColumns) {
  const columns = allColumns.filter(Boolean), body = make("tbody");
  const head = make("tr", "", ...columns.map(([name, className]) => make("th", className, name)));
  const more = button("action more", () => {
    const [first] = addRows(MORE_ROWS);
    fitTables();
    focusOn(first);
  });

  function addRows(amount) {
    const start = body.rows.length;
    const rows = items.slice(start, start + amount).map(item => makeRow(item, columns));
    body.append(...rows);
    more.textContent = `Show more (${count(items.length - body.rows.length)} left)`;
    if (body.rows.length === items.length) more.remove();
    return rows;
  }

  const element = make("div", "", make("table", "", make("thead", "", head), body), more);
  addRows(shown);
  return items.length ? element : "";
}

// Whether a table fits depends on the log's text, which no style sheet can know.
function fitTables() {
  for (const section of document.querySelectorAll("section")) {
    const isTooWide = table => table.offsetWidth > table.parentElement.offsetWidth;
    section.classList.remove("stacked");
    section.classList.toggle("stacked", [...section.querySelectorAll("table")].some(isTooWide));
  }
}

// Replace all that follows a section's heading.
function fill(id, ...children) {
  const heading = byId(id).firstElementChild, parts = children.filter(Boolean);
  while (heading.nextSibling) heading.nextSibling.remove();
  heading.after(...(parts.length ? parts : [make("p", "faint", "None")]));
}
