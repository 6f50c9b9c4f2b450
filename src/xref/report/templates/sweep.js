"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const PAGE = 200;

// Each state has a sign of its own, so that the map reads without colour.
const STATES = {
  good: ["·", "right"],
  helped: ["w", "right, with workarounds"],
  hole: ["X", "no reference is right on ordinary input"],
  bad: ["X", "its own function is wrong on ordinary input"],
  crash: ["!", "crashes or hangs"],
  extreme: ["e", "wrong on extreme input only"],
  composed: ["k", "a fault of xref's composition"],
  meant: ["d", "fails as documented"],
  differs: ["c", "another convention"],
  partial: ["~", "no right answer in some edge cases"],
  none: ["0", "never right"],
  absent: ["-", "no route"],
};
const faint = (...children) => el("p", { className: "faint" }, ...children);
const tableRow = (tag) => (texts) => el("tr", {}, texts.map((text) => el(tag, {}, `${text ?? ""}`)));

function choice(label, anything, values) {
  const options = [["", anything], ...values.map((value) => [value, value])];
  return el("select", { ariaLabel: label }, options.map(([value, text]) => el("option", { value }, text)));
}

const search = el("input", { type: "search", placeholder: "Search operators, causes, messages", ariaLabel: "Search" });
const reference = choice("Reference", "any reference", Object.keys(data.references));
const dtype = choice("Dtype", "any dtype", data.dtypes);
const matches = (text) => search.value.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));

// Its content is made when it is first opened.
function folded(className, heading, content) {
  const node = el("details", { className }, el("summary", {}, heading));
  node.addEventListener("toggle", () => node.append(el("div", {}, content())), { once: true });
  return node;
}

function entryRow({ reach, findings: [id, ...others] }, label) {
  const finding = data.findings[id];
  const heading = [
    el("span", { className: "id" }, el("code", {}, id), label ? el("span", { className: "tag" }, label) : null),
    el("span", { className: "symptom" }, finding.symptom),
    el("span", { className: "faint" }, reach)];
  return folded("entry", heading, () => [
    ...findingDetail(finding),
    others.length ? faint("Of the same cause:") : null,
    ...others.map((other) => findingRow(other))]);
}

const findingRow = (id, label) => entryRow({ reach: data.findings[id].reach, findings: [id] }, label);

function findingDetail(finding) {
  const [example, ...evidence] = finding.evidence;
  const places = Object.entries(finding.cells).map(([label, cells]) => `${Object.keys(cells).join(", ")} (${label})`);
  return [
    finding.caution ? el("p", {}, el("strong", {}, finding.caution)) : null,
    el("p", {}, el("code", {}, example)),
    ...evidence.map((line) => el("p", {}, line)),
    faint(`${finding.count} cases, ${finding.ordinary} ordinary, in ${places.join("; ")}.`),
    faint("For a bug report: ", el("code", {}, `xref report --finding ${finding.quoted}`)),
    finding.command ? el("pre", {}, finding.command) : null,
    finding.script ? faint("Without xref:") : null,
    finding.script ? el("pre", {}, finding.script) : null];
}

function holeRow(hole) {
  const heading = [
    el("span", { className: "id" }, el("code", {}, Object.keys(hole.cells).join(", "))),
    el("span", { className: "symptom" }, `${hole.cases} ordinary cases`),
    el("span", { className: "faint" }, hole.reach)];
  return folded("entry", heading, () => [
    el("p", {}, "No workaround helps, so only the exact answer can be the golden. The references do this:"),
    ...hole.findings.map((id) => findingRow(id, data.findings[id].label))]);
}

function paged(parent, items, row) {
  const more = el("button", { className: "more", type: "button" });
  let shown = 0;
  more.onclick = () => {
    parent.append(...items.slice(shown, (shown += PAGE)).map(row));
    more.textContent = `Show more of the other ${items.length - shown}`;
    more.hidden = shown >= items.length;
  };
  more.onclick();
  return [parent, more];
}

const hasDtype = (cells) => !dtype.value || Object.values(cells).flat().includes(dtype.value);
const isOfReference = (finding) => !reference.value || finding.reference === reference.value;

function isChosen(id) {
  const finding = data.findings[id];
  const cells = Object.values(finding.cells);
  return isOfReference(finding) && cells.some(hasDtype) &&
    matches([id, ...cells.flatMap(Object.keys), ...finding.evidence].join(" "));
}

// What the filters leave of a part: how many items, and a function that draws them.
function itemsOf({ entries, holes, rows, labelled }) {
  if (entries) {
    const kept = entries.filter((entry) => entry.findings.some(isChosen));
    const row = (entry) => entryRow(entry, labelled && data.findings[entry.findings[0]].label);
    return [kept.length, () => paged(el("div", {}), kept, row)];
  }
  if (holes) {
    const kept = holes.filter((hole) => hasDtype(hole.cells) && matches(hole.reach));
    return [kept.length, () => paged(el("div", {}), kept, holeRow)];
  }
  const kept = rows.filter((row) => hasDtype([row[1]]) && matches(row.join(" ")));
  const head = tableRow("th")(["operator", "dtype", "shapes", "cases"]);
  return [kept.length, () => paged(el("table", { className: "list" }, head), kept, tableRow("td"))];
}

function partList(parts) {
  const drawn = parts.flatMap((part) => {
    const [count, items] = itemsOf(part);
    const title = `${part.title} (${count})`;
    if (!count) return [];
    if (!part.folded) return el("section", {}, el("h2", {}, title), items());
    return Object.assign(folded("part", title, items), { open: Boolean(search.value) });
  });
  return drawn.length ? drawn : [faint("There is nothing to list.")];
}

function cellDetail(op, type) {
  const rows = Object.keys(data.references).map((name) => {
    const [, cases, ok, usable, routes] = data.coverage[op][type][name] ?? [];
    return tableRow("td")(cases ? [name, `${ok}/${cases}`, usable, routes] : [name, "not run"]);
  });
  const here = Object.entries(data.findings).flatMap(([id, finding]) => {
    const label = Object.keys(finding.cells).find((name) => finding.cells[name][op]?.includes(type));
    return label && isOfReference(finding) ? findingRow(id, label) : [];
  });
  const head = tableRow("th")(["reference", "right", "usable", "by"]);
  return [el("h2", {}, `${op}, ${type}`), el("table", { className: "list" }, head, rows),
    faint("For code to paste: ", el("code", {}, `xref report --advice --ops ${op} --dtypes ${type}`)), ...here];
}

function coverageMap() {
  const types = dtype.value ? [dtype.value] : data.dtypes;
  const aside = el("aside", {}, faint("Choose a cell to see its findings."));
  const cell = (op, type) => {
    const counts = data.coverage[op][type]?.[reference.value];
    if (!counts) return el("td", { className: "faint" }, data.coverage[op][type] ? "?" : "");
    const [state] = counts;
    const node = el("td", { className: state, tabIndex: 0, title: `${op}, ${type}: ${STATES[state][1]}` }, STATES[state][0]);
    node.onfocus = node.onclick = () => {
      document.querySelector(".chosen")?.classList.remove("chosen");
      node.classList.add("chosen");
      aside.replaceChildren(...cellDetail(op, type));
    };
    return node;
  };
  const ops = Object.keys(data.coverage).filter(matches);
  const drawn = new Set(ops.flatMap((op) => types.map((type) => data.coverage[op][type]?.[reference.value]?.[0])));
  const row = (op) => el("tr", {}, el("th", { scope: "row" }, op), types.map((type) => cell(op, type)));
  const [body, more] = paged(el("tbody", {}), ops, row);
  const head = el("tr", {}, el("th", {}, reference.value || "the best of all"), types.map((type) => el("th", {}, el("span", {}, type))));
  const keys = Object.entries(STATES).filter(([state]) => drawn.has(state)).map(([state, [sign, meaning]]) =>
    el("span", {}, el("span", { className: `key ${state}` }, sign), `${meaning} `));
  keys.push(el("span", {}, el("span", { className: "key faint" }, "?"), "not run"));
  const table = el("table", { className: "map" }, el("thead", {}, head), body);
  return [el("div", { className: "legend" }, keys), el("div", { className: "split" }, el("div", {}, table, more), aside)];
}

const SERIES = { holes: "Holes", ordinary: "Wrong on ordinary input", crashes: "Crashes and hangs", findings: "All findings" };

// A bar for each run. Each series has its own scale, as their sizes differ a hundredfold.
function chart([key, title]) {
  const most = Math.max(1, ...data.trend.map((night) => night[key]));
  const bars = data.trend.map((night) =>
    el("span", { title: `${night.started}: ${night[key]}`, style: `height: ${(100 * night[key]) / most}%` }));
  return el("figure", {}, el("figcaption", {}, `${title}: ${data.trend.at(-1)[key]}`), el("div", { className: "bars" }, bars));
}

function trend() {
  const rows = data.trend.map((night, n) => {
    const changed = night.versions.filter((version) => !data.trend[n - 1]?.versions.includes(version));
    return [night.started, night.cases, ...Object.keys(SERIES).map((key) => night[key]), night.new, night.gone, changed.join(", ")];
  });
  const head = tableRow("th")(["run", "cases", "holes", "ordinary", "crashes", "findings", "new", "gone", "new versions"]);
  return [faint("The runs in this database that have the same flags, with the latest on the right."),
    el("div", { className: "split" }, Object.entries(SERIES).map(chart)),
    el("table", { className: "list trend" }, head, rows.reverse().map(tableRow("td")))];
}

const views = {
  findings: ["Findings", () => partList(data.parts)],
  coverage: ["Coverage", coverageMap],
  trend: ["Trend", trend],
};
if (data.differences.length) views.versions = ["Between versions", () => partList(data.differences)];
if (data.fixed.length) {
  views.fixed = [`Fixed (${data.fixed.length})`, () => data.fixed.filter(matches).map((id) => el("p", {}, el("code", {}, id)))];
}

const filters = el("form", { oninput: draw, onsubmit: (event) => event.preventDefault() }, search, reference, dtype);
const main = el("main", {});
const tabs = Object.entries(views).map(([name, [title]]) => el("button", { type: "button", name, onclick: () => { location.hash = name; draw(); } }, title));

function draw() {
  const name = Object.hasOwn(views, location.hash.slice(1)) ? location.hash.slice(1) : "findings";
  for (const tab of tabs) tab.ariaPressed = String(tab.name === name);
  filters.hidden = name === "trend";
  main.replaceChildren(...views[name][1]());
}

const versions = Object.entries(data.references).map(([name, version]) => `${name} ${version ?? "unavailable"}`);
document.body.append(
  el("h1", {}, "xref sweep"),
  el("p", { className: "faint" }, `${data.started} · ${versions.join(", ")} · ${data.machine}`),
  el("p", {}, el("strong", {}, data.headline)),
  ...data.caveats.map((text) => el("p", { className: text.startsWith("Failed") ? "" : "faint" }, text)),
  el("nav", {}, tabs),
  filters,
  main);
addEventListener("hashchange", draw);
draw();
