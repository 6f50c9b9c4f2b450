"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const PAGE = 200;

// Each state has a sign of its own, so that the map reads without colour.
const STATES = {
  good: ["·", "right"],
  helped: ["w", "right, with workarounds"],
  partial: ["~", "some cases have no right answer"],
  bad: ["X", "wrong or crashes"],
  none: ["0", "never right"],
  absent: ["-", "no route"],
};

function stateOf([cases, ok, usable, wrong, missing]) {
  if (missing === cases) return "absent";
  if (usable === 0) return "none";
  if (wrong > 0) return "bad";
  if (usable < cases) return "partial";
  return ok < cases ? "helped" : "good";
}

function choice(label, anything, values) {
  const options = [["", anything], ...values.map((value) => [value, value])];
  return el("select", { ariaLabel: label }, options.map(([value, text]) => el("option", { value }, text)));
}

const distinct = (key) => [...new Set(data.findings.map((finding) => finding[key]))].filter(Boolean);
const search = el("input", { type: "search", placeholder: "Search operators, causes, messages", ariaLabel: "Search" });
const reference = choice("Reference", "any reference", Object.keys(data.references));
const dtype = choice("Dtype", "any dtype", data.dtypes);
const status = choice("Status", "any status", distinct("status"));
const change = choice("Change", "new or not", distinct("state"));
const matches = (text) => search.value.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));

function findingRow(finding) {
  const summary = el("summary", {},
    finding.state ? el("span", { className: `tag ${finding.state}` }, finding.state) : null,
    el("code", {}, finding.id),
    el("span", { className: "faint" }, `${finding.reach}; ${finding.count} cases, ${finding.ordinary} ordinary`));
  const row = el("details", {}, summary);
  row.addEventListener("toggle", () => row.append(findingDetail(finding)), { once: true });
  return row;
}

function findingDetail(finding) {
  const [example, ...evidence] = finding.evidence;
  return el("div", {},
    el("p", {}, el("code", {}, example)),
    evidence.map((line) => el("p", {}, line)),
    el("pre", {}, finding.command),
    finding.script ? el("p", { className: "faint" }, "Without xref:") : null,
    finding.script ? el("pre", {}, finding.script) : null,
    el("p", { className: "faint" }, `Operators: ${Object.keys(finding.cells).join(", ")}`));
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
  return items.length ? more : el("p", { className: "faint" }, "Nothing matches.");
}

function findingList(findings, filtered) {
  const kept = findings.filter((finding) =>
    (!reference.value || finding.reference === reference.value) &&
    (!dtype.value || Object.values(finding.cells).some((dtypes) => dtypes.includes(dtype.value))) &&
    (!filtered || !status.value || finding.status === status.value) &&
    (!filtered || !change.value || finding.state === change.value) &&
    matches([finding.id, ...Object.keys(finding.cells), ...finding.evidence].join(" ")));
  const list = el("div", {});
  return [list, paged(list, kept, findingRow)];
}

function cellDetail(op, type) {
  const counts = data.coverage[op][type];
  const rows = Object.keys(data.references).map((name) => {
    if (!counts[name]) return el("tr", {}, el("td", {}, name), el("td", { className: "faint" }, "not run"));
    const [cases, ok, usable, wrong] = counts[name];
    return el("tr", {}, [name, `${ok} of ${cases}`, usable, wrong].map((text) => el("td", {}, `${text}`)));
  });
  const here = [...data.findings, ...data.imprecise].filter((finding) =>
    finding.cells[op]?.includes(type) && (!reference.value || finding.reference === reference.value));
  const head = el("tr", {}, ["reference", "right at once", "usable", "wrong"].map((text) => el("th", {}, text)));
  return [el("h2", {}, `${op}, ${type}`), el("table", { className: "list" }, head, rows), ...here.map(findingRow)];
}

function coverageMap() {
  const types = dtype.value ? [dtype.value] : data.dtypes;
  const aside = el("aside", {}, el("p", { className: "faint" }, "Choose a cell to see its findings."));
  const cell = (op, type) => {
    const counts = data.coverage[op][type]?.[reference.value];
    if (!counts) return el("td", { className: "faint" }, data.coverage[op][type] ? "?" : "");
    const state = stateOf(counts);
    const node = el("td", { className: state, tabIndex: 0, title: `${op}, ${type}: ${STATES[state][1]}` }, STATES[state][0]);
    node.onfocus = node.onclick = () => {
      document.querySelector(".chosen")?.classList.remove("chosen");
      node.classList.add("chosen");
      aside.replaceChildren(...cellDetail(op, type));
    };
    return node;
  };
  const rows = Object.keys(data.coverage).filter(matches)
    .map((op) => el("tr", {}, el("th", { scope: "row" }, op), types.map((type) => cell(op, type))));
  const head = el("tr", {}, el("th", {}, reference.value || "the best of all"), types.map((type) => el("th", {}, el("span", {}, type))));
  const keys = Object.entries(STATES).map(([state, [sign, meaning]]) =>
    el("span", {}, el("span", { className: `key ${state}` }, sign), `${meaning} `));
  keys.push(el("span", {}, el("span", { className: "key faint" }, "?"), "not run"));
  const table = el("table", { className: "map" }, el("thead", {}, head), el("tbody", {}, rows));
  return [el("div", { className: "legend" }, keys), el("div", { className: "split" }, table, aside)];
}

function holeList() {
  const kept = data.holes.filter((hole) => (!dtype.value || hole.dtype === dtype.value) && matches(`${hole.op} ${hole.shape}`));
  const table = el("table", { className: "list" }, el("tr", {}, ["operator", "dtype", "shapes", "cases"].map((text) => el("th", {}, text))));
  const row = (hole) => el("tr", {}, [hole.op, hole.dtype, hole.shape, `${hole.cases} of ${hole.of}`].map((text) => el("td", {}, text)));
  return [el("p", { className: "faint" }, "Here no reference is right, even with workarounds, and only the exact answer can be the golden."), table, paged(table, kept, row)];
}

const views = {
  findings: [`Findings (${data.findings.length})`, () => findingList(data.findings, true)],
  coverage: ["Coverage", coverageMap],
  holes: [`No reference is right (${data.holes.length})`, holeList],
  imprecise: [`Imprecise (${data.imprecise.length})`, () => findingList(data.imprecise, false)],
};
if (data.differences.length) {
  const among = (ids) => data.findings.filter((finding) => ids.includes(finding.id));
  views.versions = ["Between versions", () =>
    data.differences.flatMap(([title, ids]) => [el("h2", {}, title), ...findingList(among(ids), false)])];
}
if (data.fixed.length) {
  views.fixed = [`Fixed (${data.fixed.length})`, () => data.fixed.filter(matches).map((id) => el("p", {}, el("code", {}, id)))];
}

const main = el("main", {});
const tabs = Object.entries(views).map(([name, [title]]) => el("button", { type: "button", name, onclick: () => { location.hash = name; draw(); } }, title));

function draw() {
  const name = Object.hasOwn(views, location.hash.slice(1)) ? location.hash.slice(1) : "findings";
  for (const tab of tabs) tab.ariaPressed = String(tab.name === name);
  status.hidden = name !== "findings";
  change.hidden = name !== "findings" || change.length < 2;
  reference.hidden = name === "holes";
  main.replaceChildren(...views[name][1]());
}

const versions = Object.entries(data.references).map(([name, version]) => `${name} ${version ?? "unavailable"}`);
document.body.append(
  el("h1", {}, "xref sweep"),
  el("p", { className: "faint" }, `${data.started} · ${versions.join(", ")} · ${data.machine}`),
  el("p", {}, el("strong", {}, data.headline)),
  ...data.caveats.map((text) => el("p", { className: text.startsWith("Failed") ? "" : "faint" }, text)),
  el("nav", {}, tabs),
  el("form", { oninput: draw, onsubmit: (event) => event.preventDefault() }, search, reference, dtype, status, change),
  main);
addEventListener("hashchange", draw);
const failing = distinct("state").filter((state) => ["new", "spread"].includes(state));
if (failing.length === 1) change.value = failing[0];
draw();
