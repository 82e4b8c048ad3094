// The log's records, their sums, and the wording of their values.
// The page's script is this file, filter.js, elements.js and draw.js, in that order.
"use strict";

const NUMBERS = ["time", "status", "up", "down", "took", "signed", "hasResult"];
const WORDS = ["method", "service", "path", "reason", "cut", "credential", "tenant", "client",
               "outcome", "run", "host", "rule", "advice", "remarks", "labels"];
const OUTCOMES = ["allowed", "denied", "failed"];
const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;

// These have brackets and a space, so that they are no credential's name.
const NO_CREDENTIAL = "(no credential)", FOREIGN_CREDENTIAL = "(not from keymoat)";

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
byId("data").remove();

const isAltered = data.chains.some(chain => chain.result === "altered");
const sealedRuns = new Set(data.chains.filter(chain => chain.result === "sealed")
                             .map(chain => chain.run));

// A word is spelt out where it first occurs, and is a number after that.
function unpack(values) {
  const words = [], rows = [];
  for (let at = 0; at < values.length;) {
    const row = {};
    for (const name of NUMBERS) row[name] = values[at++];
    for (const name of WORDS) {
      const value = values[at++];
      if (typeof value === "string") words.push(value);
      row[name] = typeof value === "string" ? value : words[value];
    }
    rows.push(row);
  }
  return rows;
}

const lacksResult = row => row.outcome === "allowed" && !row.hasResult;
const hasCredential = row => row.credential !== NO_CREDENTIAL;

function interpretRecord(record) {
  record.proof = record.signed ? "verified" : "unverified";
  return record;
}

function interpretDecision(row) {
  // Its result may be among what was removed.
  if (isAltered && lacksResult(row) && !sealedRuns.has(row.run)) row.signed = 0;

  // Such a record names the credential in whose place the other key stood. That one was not used.
  if (row.reason === "foreign_credential") row.credential = FOREIGN_CREDENTIAL;
  row.credential ||= NO_CREDENTIAL;
  row.status = row.status ? String(row.status) : "";
  return interpretRecord(row);
}

const byTime = (a, b) => a.time - b.time;
const decisions = unpack(data.decisions).map(interpretDecision).sort(byTime);
const events = data.events.map(interpretRecord).sort(byTime);
const records = [...decisions, ...events];

// The first and the last time. A record that has none has 0.
function spanOf(rows) {
  const times = rows.map(row => row.time).filter(Boolean);
  return times.length ? [Math.min, Math.max].map(pick => times.reduce((a, b) => pick(a, b))) : null;
}

const valuesOf = (rows, name) => new Set(rows.map(row => row[name]).filter(Boolean));
const span = spanOf(records);
const hasTenants = decisions.some(row => row.tenant);
const hasClients = decisions.some(row => row.client);
const hasRuns = valuesOf(records, "run").size > 1;

// Sums

const newSum = () =>
  ({rows: [], all: 0, allowed: 0, denied: 0, failed: 0, unverified: 0, up: 0, down: 0});

function addTo(sum, row) {
  sum.first ??= row;
  sum.rows.push(row);
  sum.all++;
  if (row.outcome) sum[row.outcome]++;
  sum.unverified += !row.signed;
  sum.up += row.up;
  sum.down += row.down;
  return sum;
}

// One sum for each set of values of these members, the largest first.
function sumBy(rows, ...names) {
  const sums = new Map();
  for (const row of rows) {
    const key = names.map(name => row[name]).join("\n");
    if (!sums.has(key)) sums.set(key, Object.assign(newSum(), {key}));
    addTo(sums.get(key), row);
  }
  return [...sums.values()].sort((a, b) => b.all - a.all);
}

// Wording

const count = new Intl.NumberFormat("en").format;
const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
const subject = row => `${row.method} ${row.host}${row.path}`.trim();
const cut = row => row.cut && `cut by ${row.cut}`;
const dateOf = time => new Date(time).toISOString().split("T")[0];
const hasDays = Boolean(span) && dateOf(span[0]) !== dateOf(span[1]);

// As exact as it takes to tell apart times that are `step` apart.
function clock(time, step = 1) {
  const length = step < SECOND ? 12 : step < MINUTE ? 8 : 5;
  return new Date(time).toISOString().split("T")[1].slice(0, length);
}

const stamp = (time, step, withDate = hasDays) =>
  `${withDate ? dateOf(time) : ""} ${clock(time, step)}`.trim();

function describePeriod(from, to, step, withDate = hasDays) {
  const isOneDay = dateOf(from) === dateOf(to);
  return `${stamp(from, step, withDate || !isOneDay)} to ${stamp(to, step, !isOneDay)}`;
}

function measure(amount, units) {
  let unit = 0;
  for (; amount >= 999.5 && unit + 1 < units.length; unit++) amount /= 1000;
  return `${amount.toFixed(unit && amount < 9.95 ? 1 : 0)} ${units[unit]}`;
}

const size = bytes => measure(bytes, ["B", "kB", "MB", "GB", "TB"]);
const duration = microseconds => measure(microseconds, ["µs", "ms", "s"]);

// A replica is better known by its labels than by its id.
const runNames = new Map(decisions.filter(row => row.labels).map(
  row => [row.run, `${row.run.slice(0, 8)} ${row.labels.replace(/(^| )label\./g, "$1")}`]));
const nameRun = run => runNames.get(run) ?? run;
