
// The filter. It lives in the address's fragment, so that Back undoes it and a link can carry it.

// The members that can be chosen exactly.
const FIELDS = ["outcome", "status", "method", "reason", "host", "path", "credential", "service",
                "tenant", "client", "run", "proof"];

// Those that other records have too.
const EVENT_FIELDS = ["tenant", "client", "run", "proof"];

const METHODS = ["get", "head", "post", "put", "patch", "delete", "options"];
const DEFAULT_PORTS = {http: "80", https: "443", tls: "443"};
const reasons = valuesOf(decisions, "reason");

const readFilter = () => new URLSearchParams(location.hash.slice(1));

function changedFilter(changes) {
  const filter = readFilter();
  for (const [name, value] of Object.entries(changes)) {
    if (value) filter.set(name, value);
    else filter.delete(name);
  }
  return `#${filter}`;
}

function narrow(changes) {
  location.hash = changedFilter(changes);
}

function readPeriod(filter) {
  const period = /^(\d{1,15})-(\d{1,15})$/.exec(filter.get("time"))?.slice(1).map(Number);
  return period && period[0] < period[1] ? period : null;
}

// URLs

function decode(path) {
  try {
    return decodeURI(path);
  } catch {
    return path;
  }
}

// Without what a log never has: the user, the query and the fragment. Null if it is no URL.
function parseUrl(text) {
  const match = /^(?:([a-z]+):\/\/)?(?:[^/?#]*@)?(\[.*?\]|[^/?#:]+)(?::(\d+))?(\/[^?#]*)?([?#]|$)/i
    .exec(text);
  if (!match) return null;
  const scheme = match[1]?.toLowerCase().replace(/^ws/, "http");
  return {scheme, name: match[2].toLowerCase().replace(/\.$/, ""),
          port: match[3] ?? DEFAULT_PORTS[scheme], path: decode(match[4] ?? "")};
}

const origins = new Map([...valuesOf(decisions, "host")].map(
  host => [host, parseUrl(host.includes("://") ? host : `https://${host}`)]));

// It finds that path and those beneath it. Of a tunnel, the log has only the host and the port.
function urlTest(url) {
  const folder = `${url.path.replace(/\/$/, "")}/`;
  return row => {
    const origin = origins.get(row.host);
    return origin?.name === url.name && (!url.port || !origin.port || url.port === origin.port) &&
           (!row.path || `${decode(row.path)}/`.startsWith(folder));
  };
}

// Words

const textOf = row => row.text ??= (row.outcome
  ? [subject(row), row.reason, cut(row), hasCredential(row) ? row.credential : "", row.service]
  : [row.type]).concat(row.tenant, row.client, row.remarks, row.labels).join(" ").toLowerCase();

const textTest = text => row => textOf(row).includes(text.toLowerCase());

function fieldTest(name, value) {
  if (name === "status" && /^\dxx$/i.test(value)) return row => row.status?.[0] === value[0];
  return row => row[name] === value;
}

// The member of which a word is a whole value, as 500 is a status and no part of a path.
function fieldOf(word) {
  if (/^[1-5](\d\d|xx)$/.test(word)) return "status";
  if (OUTCOMES.includes(word)) return "outcome";
  if (METHODS.includes(word)) return "method";
  if (word === "unverified") return "proof";
  return reasons.has(word) ? "reason" : null;
}

// A term's test, and the member that it needs, if any.
function readTerm(term) {
  const bare = term.replace(/^["'<]|["'>]$/g, ""), word = term.toLowerCase();
  const [, key, value] = /^([\w./-]+)[:=]"?(.+?)"?$/.exec(term) ?? [];
  const named = key?.toLowerCase().replace(/^policy$/, "tenant"), field = fieldOf(word);
  const url = parseUrl(bare);

  if (url?.scheme) return ["host", urlTest(url)];
  if (bare !== term) return [null, textTest(bare)];
  if (field) return [field, fieldTest(field, field === "method" ? word.toUpperCase() : word)];
  if (FIELDS.includes(named)) return [named, fieldTest(named, value)];
  if (url?.path && /^[\w.-]+(:\d|\/.*[?#])/.test(term)) return ["host", urlTest(url)];
  if (/^(session|label)\.[^=]+=./.test(word))
    return [null, row => ` ${textOf(row)} `.includes(` ${word} `)];
  return [null, textTest(term)];
}

// The decisions and the other records that pass. The latter ignore the tests of what they lack.
function select(filter) {
  const period = readPeriod(filter);
  const terms = (filter.get("q") ?? "").match(/(?:"[^"]*"?|[^\s"])+/g) ?? [];
  const tests = [
    ...terms.map(readTerm),
    ...[...filter].filter(([name]) => FIELDS.includes(name))
      .map(([name, value]) => [name, fieldTest(name, value)]),
    [null, row => !period || (row.time >= period[0] && row.time < period[1])]];
  const passing = (rows, some) => rows.filter(row => some.every(([, test]) => test(row)));
  return [passing(decisions, tests),
          passing(events, tests.filter(([name]) => !name || EVENT_FIELDS.includes(name)))];
}
