
// The parts of the page.

const MENU_OPTIONS = 200;
const BAR_PIXELS = 11, BARS_LEAST = 10, LABEL_PIXELS = 110;
const STEPS = [[1, 1, 2, 5, 10, 20, 50, 100, 200, 500], [SECOND, 1, 2, 5, 10, 15, 30],
               [MINUTE, 1, 2, 5, 10, 15, 30], [HOUR, 1, 2, 3, 6, 12], [DAY, 1, 2, 5, 10, 30]]
  .flatMap(([unit, ...amounts]) => amounts.map(amount => amount * unit));

// What verifying found, from the worst to the best.
const FINDINGS = {
  altered: "Altered", error: "Not verified", other_key: "Signed by an unknown key",
  unsealed: "Not sealed", sealed: "Intact and sealed",
};

// The header

function describeChain(chain) {
  const amount = plural(chain.records, "record") +
    (chain.first ? `, from number ${count(chain.first)}: earlier files were not given` : "");
  const causes = isAltered ? "The rest was altered or cut off, or the run had not ended"
    : "The run was still going or was killed, or the end was cut off";
  const [detail, proof] = {
    sealed: [amount, `head ${chain.head}`],
    unsealed: [`${amount}. ${causes}`, `head ${chain.head}`],
    other_key: ["If you trust it, pass it with --key", chain.key],
    altered: [`Line ${chain.line}: ${chain.problem}`, chain.file],
    error: [chain.problem, chain.file],
  }[chain.result];
  return make("div", chain.result, make("b", "", FINDINGS[chain.result]), detail,
              hasRuns && chain.run && make("code", "", `run ${shorten(nameRun(chain.run))}`),
              make("code", "", proof));
}

// The first two show, and the rest are folded away.
function drawChains(chains) {
  const parts = chains.map(describeChain), rest = parts.splice(2);
  const unsealed = chains.slice(2).filter(chain => chain.result !== "sealed").length;
  const summary = `${count(rest.length)} more, ` +
    (unsealed ? `of which ${count(unsealed)} not intact and sealed` : "intact and sealed");
  if (data.caveat) parts.unshift(make("div", "error", data.caveat));
  if (rest.length) parts.push(make("details", "", make("summary", "", summary), ...rest));
  byId("chains").append(...parts);
}

function drawWarning(result) {
  const warning = byId("warning"), unverified = records.filter(row => !row.signed).length;
  const show = button("action", () => {
    location.hash = "#proof=unverified";
    draw();
    jumpTo(byId(decisions.every(row => row.signed) ? "events" : "requests").firstElementChild);
  }, "Show them");
  warning.hidden = false;
  warning.className = document.body.className = result;
  warning.append(make("b", "", FINDINGS[result]), " ");
  if (unverified) {
    warning.append(`${count(unverified)} of ${plural(records.length, "row")} unverified. `, show);
  } else {
    warning.append("Records may be missing.");
  }
}

function drawHeader() {
  const rank = chain => Object.keys(FINDINGS).indexOf(chain.result);
  const chains = [...data.chains].sort((a, b) => rank(a) - rank(b));
  const name = shorten([...valuesOf(events, "program")].join(", ")) || data.chains[0].file;

  // A log is read twice, and may have changed since it was verified.
  const isWhole = !data.caveat && records.every(row => row.signed);
  const result = chains[0].result === "sealed" && !isWhole ? "error" : chains[0].result;

  byId("program").textContent = name;
  document.title = `${result === "sealed" ? "" : `${FINDINGS[result].toUpperCase()}: `}` +
                   `${shorten(name, 60)} – keymoat audit report`;
  if (span) {
    const step = span[1] - span[0] < MINUTE ? 1 : SECOND;
    byId("period").textContent = `${describePeriod(...span, step, true)} UTC`;
  }
  drawChains(chains);
  if (result !== "sealed") drawWarning(result);
}

// The controls

const nameValue = (name, value) => shorten(name === "run" ? nameRun(value) : value, 60);

function makeMenu(heading, name, rows) {
  const menu = make("select");
  const commonest = sumBy(rows, name).map(sum => sum.key).filter(Boolean).slice(0, MENU_OPTIONS);
  menu.values = name === "outcome" ? OUTCOMES : commonest.sort();
  menu.name = name;
  menu.addEventListener("change", () => narrow({[name]: menu.value}));
  return make("label", "", heading, menu);
}

function drawControls() {
  byId("tenants").hidden = !hasTenants;
  byId("clients").hidden = !hasClients;
  byId("failures").hidden = !decisions.some(row => row.outcome === "failed");
  byId("menus").append(...[
    ["Outcome", "outcome"], ["Status", "status"], ["Method", "method"],
    hasTenants && ["Tenant", "tenant"], hasClients && ["Client", "client"],
    hasRuns && ["Run", "run"],
  ].filter(Boolean).map(([heading, name]) => makeMenu(heading, name, decisions)));
  for (const heading of document.querySelectorAll("section.wide:not(#times, [hidden]) > h2"))
    byId("jumps").append(button("action", () => jumpTo(heading), heading.textContent));
}

function drawMenu(menu, chosen) {
  const values = [...new Set(["", ...menu.values, chosen])];
  const makeOption = value => new Option(nameValue(menu.name, value) || "Any", value);
  if (values.join("\n") !== [...menu.options].map(option => option.value).join("\n"))
    menu.replaceChildren(...values.map(makeOption));
  menu.value = chosen;
}

function makeChip(name, label) {
  const element = button("", () => narrow({[name]: ""}), `${label} ×`);
  element.dataset.key = name;
  element.ariaLabel = `Remove the filter ${label}`;
  return element;
}

function drawFilter(filter) {
  const period = readPeriod(filter), text = filter.get("q") ?? "";
  const step = [MINUTE, SECOND, 1].find(each => period?.every(time => !(time % each)));
  const chips = [...FIELDS, "type"].filter(name => filter.get(name))
    .map(name => makeChip(name, `${name}: ${nameValue(name, filter.get(name))}`));
  if (period) chips.push(makeChip("time", describePeriod(...period, step)));
  if (byId("search").value !== text) byId("search").value = text;
  byId("chips").replaceChildren(...chips);
  for (const menu of document.querySelectorAll("select"))
    drawMenu(menu, filter.get(menu.name) ?? "");
}

function drawTotals(rows) {
  const sum = rows.reduce(addTo, newSum());
  const tile = (amount, name) => make("div", "", make("b", "", amount), name);
  const whole = sum.all < decisions.length ? `of ${count(decisions.length)}` : "requests";
  byId("totals").replaceChildren(
    tile(count(sum.all), whole),
    ...OUTCOMES.map(outcome =>
      chooser(outcome, {outcome}, make("b", "", count(sum[outcome])), outcome)),
    tile(size(sum.up), "sent"), tile(size(sum.down), "received"));
}

// The timeline

// Bars of a round length that start at round times, as many as there is room for.
function planBars([first, last], room) {
  const amountFor = step => Math.floor(last / step) - Math.floor(first / step) + 1;
  const step = STEPS.find(each => amountFor(each) <= room) ??
               Math.ceil((last - first) / (room - 1) / DAY) * DAY;
  return {step, from: first - first % step, amount: Math.max(amountFor(step), BARS_LEAST)};
}

function makeBar(sum, from, step, most) {
  const element = button("", () => narrow({time: `${from}-${from + step}`}),
                         ...bars(sum, "height", most));
  const counts = OUTCOMES.filter(name => sum[name]).map(name => `${count(sum[name])} ${name}`);
  element.ariaLabel = `${describePeriod(from, from + step, step)}: ${counts.join(", ")}`;
  element.disabled = !sum.all;
  element.tabIndex = -1;
  for (const event of sum.all ? ["focus", "pointerenter"] : [])
    element.addEventListener(event, () => { byId("reading").textContent = element.ariaLabel; });
  return element;
}

// Each label stands at the start of a bar, at a round time if there are such.
function makeLabels({from, step, amount}, width) {
  const least = step * Math.ceil(amount * LABEL_PIXELS / width), length = step * amount;
  const apart = STEPS.find(each => each >= least && !(each % step) && each <= length / 3) ?? least;
  const labels = [];
  for (let time = from + (apart === least ? 0 : (apart - from % apart) % apart);
       (from + length - time) / length * width >= 0.75 * LABEL_PIXELS; time += apart) {
    const label = make("span", "", clock(time, step), hasDays && make("small", "", dateOf(time)));
    label.style.left = `${100 * (time - from) / length}%`;
    labels.push(label);
  }
  return labels;
}

function drawTimeline(rows, period) {
  const timeline = byId("timeline"), width = Math.max(timeline.clientWidth, 2 * LABEL_PIXELS);
  const timed = rows.filter(row => row.time);
  byId("reading").textContent = "None";
  timeline.replaceChildren();
  byId("axis").replaceChildren();
  if (!timed.length) return;

  const plan = planBars(period ? [period[0], period[1] - 1] : spanOf(decisions),
                        Math.floor(width / BAR_PIXELS));
  const sums = Array.from({length: plan.amount}, newSum);
  for (const row of timed) addTo(sums[Math.floor((row.time - plan.from) / plan.step)], row);
  const most = Math.max(...sums.map(sum => sum.all));
  for (const [at, sum] of sums.entries())
    timeline.append(makeBar(sum, plan.from + at * plan.step, plan.step, most));
  timeline.querySelector("button:enabled").tabIndex = 0;
  byId("axis").append(...makeLabels(plan, width));
  byId("reading").textContent = `The tallest bar is ${plural(most, "request")}`;
}

// The timeline is one stop of the Tab key, and these keys move within it.
function moveInTimeline(event) {
  const stops = [...byId("timeline").querySelectorAll("button:enabled")];
  const at = stops.indexOf(event.target);
  const places = {ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: stops.length - 1};
  const next = stops[places[event.key]];
  if (!next || event.altKey || event.metaKey) return;
  event.preventDefault();
  for (const stop of stops) stop.tabIndex = stop === next ? 0 : -1;
  next.focus();
}

// The tables of sums. Each request is in one row of each, so they add up to the totals.

// A client's name, like a credential's, means something only within its tenant.
function link(row, name, isWithinTenant) {
  const values = {...(isWithinTenant && row.tenant && {tenant: row.tenant}), [name]: row[name]};
  return row[name] ? chooser("mono", values, shorten(row[name])) : make("span", "faint", "(none)");
}

const tenantNote = row => row.tenant && make("span", "faint mono", ` of ${shorten(row.tenant)}`);

function drawSums(id, heading, sums, name, further = []) {
  const most = sums.reduce((largest, sum) => Math.max(largest, sum.all), 0);
  const share = sum => make("div", "share", ...bars(sum, "width", most));
  fill(id, makeTable(sums, 8, [
    [heading, "subject", name], ["", "bar", share],
    ["Allowed", "number", sum => count(sum.allowed)],
    ["Denied", "number", sum => count(sum.denied)],
    ["Failed", "number", sum => count(sum.failed)], ...further]));
}

function drawHosts(rows) {
  drawSums("hosts", "Host", sumBy(rows, "host"), sum => link(sum.first, "host"), [
    ["Sent", "number", sum => size(sum.up)], ["Received", "number", sum => size(sum.down)]]);
}

function drawCredentials(rows) {
  const sums = [...sumBy(rows.filter(hasCredential), "tenant", "credential", "host"),
                ...sumBy(rows.filter(row => !hasCredential(row)), "credential")];
  drawSums("credentials", "Credential", sums, ({first}) => hasCredential(first)
    ? make("span", "", link(first, "credential", true), tenantNote(first),
           make("span", "faint mono below", shorten(first.host)))
    : link(first, "credential"));
}

function drawOwners(rows) {
  if (hasTenants)
    drawSums("tenants", "Tenant", sumBy(rows, "tenant"), sum => link(sum.first, "tenant"));
  if (hasClients) {
    drawSums("clients", "Client", sumBy(rows, "tenant", "client"), ({first}) =>
      make("span", "", link(first, "client", true), tenantNote(first)));
  }
}

// The tables of records

const timeColumn = ["Time (UTC)", "time", row => row.time ? stamp(row.time) : "no time"];
const nameCell = text => text && make("span", "", shorten(text));
const ownerColumns = [
  hasTenants && ["Tenant", "name", row => nameCell(row.tenant)],
  hasClients && ["Client", "name", row => nameCell(row.client)],
  hasRuns && ["Run", "run", row => row.run.slice(0, 8)]];

function remedy(row) {
  if (!row.rule) return long("faint", row.advice);
  const where = row.tenant && `Add to 'allow' in the policy ${shorten(row.tenant)}:`;
  return make("div", "", where && make("span", "faint below", where), copyable(row.rule));
}

// Each reason has a table of its own, so that no number of one hides another.
function drawReasons(id, rows, heading) {
  fill(id, ...sumBy(rows, "reason").map(({first, all, rows: alike}) => make(
    "div", "reason",
    make("h3", "", chooser(`tag ${first.outcome}`, {reason: first.reason},
                           shorten(first.reason) || first.outcome),
         make("span", "faint", plural(all, "request"))),
    makeTable(sumBy(alike, "tenant", "method", "host", "path", "rule", "advice"), 4, [
      ["Times", "number times", sum => count(sum.all)],
      ["Request", "subject", sum => long("mono", subject(sum.first))],
      hasTenants && ["Tenant", "name", sum => nameCell(sum.first.tenant)],
      [heading, "remedy", sum => remedy(sum.first)]]))));
}

function drawRequests(rows) {
  const ifEnded = format => row => row.took ? format(row) : "";
  const ending = row => lacksResult(row) ? "no result" : shorten(cut(row));
  fill("requests", makeTable(rows, 50, [
    timeColumn,
    ["Outcome", "outcome",
     row => make("span", `tag ${row.outcome}`, shorten(row.reason) || row.outcome)],
    ["Status", "status", row => `${row.status} ${ending(row)}`.trim()],
    ["Request", "subject", row => make("span", "", long("mono", subject(row)),
                                       long("faint mono below", row.remarks))],
    ...ownerColumns,
    rows.some(hasCredential) &&
      ["Credential", "name", row => hasCredential(row) && nameCell(row.credential)],
    ["Sent", "number", ifEnded(row => size(row.up))],
    ["Received", "number", ifEnded(row => size(row.down))],
    ["Took", "number", ifEnded(row => duration(row.took))]]));
}

function drawEvents(rows, type) {
  const types = sumBy(rows, "type").slice(0, MENU_OPTIONS).map(({key, all}) =>
    chooser("pill", {type: key}, `${shorten(key, 60)} `, make("b", "", count(all))));
  fill("events", types.length && make("p", "types", ...types),
       makeTable(rows.filter(row => !type || row.type === type), 20, [
         timeColumn, ["Type", "type", row => shorten(row.type)],
         ["Details", "subject", row => long("mono", row.remarks)], ...ownerColumns]));
}

function draw() {
  const filter = readFilter(), [rows, others] = select(filter);
  keepingFocus(() => {
    drawFilter(filter);
    drawTotals(rows);
    drawTimeline(rows, readPeriod(filter));
    drawHosts(rows);
    drawCredentials(rows);
    drawOwners(rows);
    drawReasons("denials", rows.filter(row => row.outcome === "denied"), "To permit it");
    drawReasons("failures", rows.filter(row => row.outcome === "failed"), "Cause or remedy");
    drawRequests(rows);
    drawEvents(others, filter.get("type"));
    fitToWindow();
  });
  announce(`${count(rows.length)} of ${plural(decisions.length, "request")}`);
}

function fitToWindow() {
  fitTables();

  // What is scrolled to must not be hidden under what stays in view.
  document.documentElement.style.scrollPaddingTop = `${byId("top").offsetHeight + 16}px`;
}

// A phone's browser changes the height as it scrolls, and that needs nothing drawn.
let drawnWidth = 0;

function onResize() {
  const filter = readFilter(), width = document.body.offsetWidth;
  if (width === drawnWidth) return;
  drawnWidth = width;
  keepingFocus(() => drawTimeline(select(filter)[0], readPeriod(filter)));
  fitToWindow();
}

drawHeader();
drawControls();
draw();
addEventListener("hashchange", draw);
addEventListener("resize", onResize);
addEventListener("keydown", event => {
  if (event.key !== "/" || event.target.id === "search" || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  byId("search").focus();
});
byId("timeline").addEventListener("keydown", moveInTimeline);
byId("search").addEventListener("input", event => {
  history.replaceState(null, "", changedFilter({q: event.target.value}));
  draw();
});
