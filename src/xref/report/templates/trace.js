"use strict";
const OUTCOMES = ["repeat", "ok", "imprecise", "unjudged", "other", "wrong"];  // the worst is last
const LABELS = { repeat: "passed over", unjudged: "not judged", other: "a finding" };
const [REPEAT, OK, , UNJUDGED, , WRONG] = OUTCOMES.keys();
const PAGE = 200, FEW = 20;  // rows that one module shows at a time, and plain calls at first
const $ = (selector) => document.querySelector(selector);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const worstOf = (counts) => Math.max(counts.findLastIndex(Boolean), 0);
const rounded = (x) => (x >= 1e5 || (x && x < 1e-3) ? x.toExponential(1).replace("+", "") : `${+x.toPrecision(3)}`);
const sign = (outcome) => el("i", { className: `sign ${OUTCOMES[outcome]}`, title: label(outcome) });
const label = (outcome) => LABELS[OUTCOMES[outcome]] ?? OUTCOMES[outcome];

const sites = JSON.parse($("#data").textContent).sites.map(
  ([op, module, line, reason, counts, error, ulp, finding], place) => ({
    op, module, line, reason, counts, error, ulp, finding, place,
    outcome: worstOf(counts), text: `${module} ${op} ${line}`.toLowerCase(),
  }));
let chosen = null, measure, low, high;

// The chart and the tree's bars share one logarithmic scale, from 10^low to 10^high.
function rescale() {
  measure = $("#measure").value;
  const powers = sites.filter((site) => site[measure]).map((site) => Math.log10(site[measure]));
  high = Math.ceil(powers.reduce((a, b) => Math.max(a, b), measure === "ulp" ? 1 : -2));
  low = Math.max(Math.floor(powers.reduce((a, b) => Math.min(a, b), high - 2)), high - 18);
}

// The tree

const pathsOf = (module) => (module ? module.split(".").map((_, n, parts) => parts.slice(0, n + 1).join(".")) : []);
const open = new Map();  // by a module's path, where the reader has decided it
const shown = new Map();  // likewise, how many of its rows

function treeOf(someSites) {
  const modules = new Map();
  function moduleAt(path) {
    if (!modules.has(path)) {
      const cut = path.lastIndexOf(".");
      const parent = path ? moduleAt(path.slice(0, Math.max(cut, 0))) : null;
      const made = { path, name: path.slice(cut + 1), parent, children: [], counts: OUTCOMES.map(() => 0) };
      modules.set(path, made);
      parent?.children.push(made);
    }
    return modules.get(path);
  }
  for (const site of someSites) {
    moduleAt(site.module).children.push(site);
    for (let module = moduleAt(site.module); module; module = module.parent) {
      site.counts.forEach((count, outcome) => (module.counts[outcome] += count));
      for (const key of ["error", "ulp"]) if (site[key] !== null) module[key] = Math.max(module[key] ?? 0, site[key]);
    }
  }
  return moduleAt("");
}

function row(item, depth, ...name) {
  const { counts, [measure]: error = null } = item, outcome = worstOf(counts), calls = sum(counts);
  const count = (which) => el("td", { className: `number count ${OUTCOMES[which]}` }, counts[which] ? `${counts[which]}` : "");
  const width = error ? Math.max((100 * (Math.log10(error) - low)) / (high - low), 2) : 0;
  return el("tr", { className: item === chosen ? "chosen" : "" },
    el("td", { style: `--depth: ${depth}` }, name),
    el("td", { className: "number" }, `${calls}`),
    el("td", { className: "number" }, `${calls - counts[REPEAT] - counts[UNJUDGED]}`),
    count(WRONG), count(UNJUDGED),
    el("td", { className: "number" }, error === null ? "" : rounded(error)),
    el("td", {}, el("div", { className: `bar ${OUTCOMES[outcome]}` }, el("div", { style: `width: ${width}%` }))));
}

function* rowsOf(module, depth, opensAll) {
  const extra = shown.get(module.path) ?? 0;
  const holdsChosen = (item) => item === chosen || (chosen && item.children && pathsOf(chosen.module).includes(item.path));
  // Each kind of row has its own room, so that plain calls hide no module and no finding.
  const room = { finding: PAGE + extra, module: PAGE + extra, call: (opensAll ? PAGE : FEW) + extra };
  const kindOf = (item) => (worstOf(item.counts) > UNJUDGED ? "finding" : item.children ? "module" : "call");
  const visible = module.children.filter((item) => room[kindOf(item)]-- > 0 || holdsChosen(item));
  for (let item of visible) {
    if (!item.children) {
      const link = item.finding === null ? null
        : el("a", { href: `#finding-${item.finding}`, className: OUTCOMES[item.outcome], onclick: () => ($(`#finding-${item.finding}`).open = true) }, "finding");
      yield row(item, depth, sign(item.outcome), el("code", {}, item.op),
        el("span", { className: "faint" }, [item.line, item.reason].filter(Boolean).join(": ")), link);
      continue;
    }
    let name = item.name;
    while (item.children.length === 1 && item.children[0].children) name += `.${(item = item.children[0]).name}`;
    const { path } = item, isOpen = open.get(path) ?? opensAll;
    const onclick = () => { open.set(path, !isOpen); drawTree(); $(`#tree [value="${CSS.escape(path)}"]`).focus(); };
    yield row(item, depth, el("button", { ariaExpanded: isOpen, value: path, onclick }, sign(worstOf(item.counts)), name));
    if (isOpen) yield* rowsOf(item, depth + 1, opensAll);
  }
  if (visible.length < module.children.length) {
    const onclick = () => { shown.set(module.path, extra + PAGE); drawTree(); };
    const more = el("button", { className: "more", onclick }, `Show more of the other ${module.children.length - visible.length}`);
    yield el("tr", {}, el("td", { colSpan: 7, style: `--depth: ${depth}` }, more));
  }
}

let tree, matching;
function filter() {
  const words = $("#search").value.toLowerCase().split(/\s+/), notable = $("#notable").checked;
  matching = sites.filter((site) => words.every((word) => site.text.includes(word)) && !(notable && site.outcome <= OK));
  tree = treeOf(matching);
  open.clear();
  if (matching.length === sites.length) {
    // The way to the first call of each finding, and the model's main parts.
    const firsts = new Map(sites.toReversed().map((site) => [site.finding, site]));
    firsts.delete(null);
    for (const site of [...firsts.values()].slice(-5)) pathsOf(site.module).forEach((path) => open.set(path, true));
  }
  for (let module = tree; module; ) {
    open.set(module.path, true);
    const parts = module.children.filter((item) => item.children);
    module = parts.length <= 4 && parts.find((part) => sum(part.counts) > 0.6 * sum(module.counts));
  }
  drawTree();
  drawChart();
}

function drawTree() {
  const rows = [...rowsOf(tree, 0, matching.length <= (matching.length < sites.length ? PAGE : 30))];
  const nothing = el("tr", {}, el("td", { colSpan: 7 }, "No call matches."));
  $("#tree tbody").replaceChildren(...(rows.length ? rows : [nothing]));
}

function choose(site) {
  chosen = site;
  if (!matching.includes(site)) {
    $("#search").value = "";
    $("#notable").checked = false;
    filter();
  }
  pathsOf(site.module).forEach((path) => open.set(path, true));
  drawTree();
  drawChart();
  $("tr.chosen").scrollIntoView({ block: "center" });
}

// The chart

const canvas = $("canvas"), tip = $("#tip");
const MARGIN = { left: 62, right: 10, top: 12, bottom: 26 }, LANE = 22;
const COLOURS = OUTCOMES.map((name) => {
  const sample = document.body.appendChild(el("i", { className: name }));
  const colour = getComputedStyle(sample).getPropertyValue("--colour");
  sample.remove();
  return colour;
});
let points = [];

// Runs of calls in one layer: a module up to the first number in its path, or else its first two names.
const layers = [];
for (const { op, module, place } of sites) {
  const layer = /^(.*?[._]|[a-z]*)\d+(?=\.|$)/i.exec(module)?.[0] ?? module.split(".").slice(0, 2).join(".");
  const name = layer && op.endsWith("(backward)") ? `${layer} back` : layer;
  if (layers.length && (!name || layers.at(-1).name === name)) layers.at(-1).end = place + 1;
  else layers.push({ name, start: place, end: place + 1 });
}

function drawChart() {
  const { clientWidth: width, clientHeight: height } = canvas, pen = canvas.getContext("2d");
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "11.5px system-ui, sans-serif", textBaseline: "middle" });
  const bottom = height - MARGIN.bottom;
  // A finding may have no error to show, as with a NaN or a wrong shape. It gets a lane on top.
  const isOffScale = (site) => site.outcome > UNJUDGED && !site[measure];
  const top = MARGIN.top + (sites.some(isOffScale) ? LANE : 0), zero = bottom - LANE / 2;
  const x = (place) => MARGIN.left + ((width - MARGIN.left - MARGIN.right) * place) / sites.length;
  const y = (power) => top + ((zero - LANE - top) * (high - Math.max(power, low))) / (high - low);

  pen.fillStyle = "#f3f5f7";
  layers.filter(({ start, end }) => x(end) - x(start) >= 6).forEach(({ start, end }, n) => {
    if (n % 2) pen.fillRect(x(start), 0, x(end) - x(start), height);
  });
  // Where layers are many, a name is wider than its layer, and only some have one.
  Object.assign(pen, { textAlign: "left", fillStyle: "#5a6470" });
  const widest = layers.reduce((most, { start, end }) => Math.max(most, end - start), 0);
  let free = 0;
  for (const { name, start, end } of layers) {
    if (!name || x(start) < free || (x(end) - x(start) < 40 && end - start < widest / 4)) continue;
    const next = x(start) + pen.measureText(name).width + 12;
    if (next > width + 9) continue;
    pen.fillRect(Math.round(x(start)), bottom + 4, 1, MARGIN.bottom - 8);
    pen.fillText(name, x(start) + 4, bottom + MARGIN.bottom / 2);
    free = next;
  }
  const lines = [[zero, "0"]];
  if (top > MARGIN.top) lines.push([MARGIN.top, "no scale"]);
  for (let power = high; power >= low; power -= Math.ceil((high - low) / 8)) lines.push([y(power), power ? `1e${power}` : "1"]);
  pen.textAlign = "right";
  for (const [level, text] of lines) {
    pen.fillStyle = "#d5dae0";
    pen.fillRect(MARGIN.left, Math.round(level), x(sites.length) - MARGIN.left, 1);
    pen.fillStyle = "#5a6470";
    pen.fillText(text, MARGIN.left - 8, level);
  }

  const level = (site) => (site[measure] ? y(Math.log10(site[measure])) : isOffScale(site) ? MARGIN.top : site.outcome === UNJUDGED ? bottom : zero);
  points = matching.filter((site) => site[measure] !== null || site.outcome > OK)
    .map((site) => ({ site, x: x(site.place + 0.5), y: level(site) })).sort((a, b) => a.site.outcome - b.site.outcome);
  const small = sites.length > 2000 ? 1.3 : sites.length > 200 ? 2.2 : 3.5;
  for (const point of points) mark(pen, point, point.site.outcome > UNJUDGED ? 4 : point.site.outcome > OK ? small + 1 : small);
  for (const point of points.filter(({ site }) => site === chosen)) {
    pen.strokeStyle = "#1b1f24";
    pen.strokeRect(point.x - 7, point.y - 7, 14, 14);
  }
}

const CORNERS = {
  wrong: [[-1, -1], [1, -1], [1, 1], [-1, 1]],
  other: [[0, -1.3], [1.3, 0], [0, 1.3], [-1.3, 0]],
  imprecise: [[0, -1.2], [1.2, 1], [-1.2, 1]],
};
function mark(pen, { site, x, y }, radius) {
  const corners = CORNERS[OUTCOMES[site.outcome]];
  pen.fillStyle = pen.strokeStyle = COLOURS[site.outcome];
  pen.beginPath();
  if (corners) corners.forEach(([right, down]) => pen.lineTo(x + radius * right, y + radius * down));
  else pen.arc(x, y, radius, 0, 2 * Math.PI);
  if (site.outcome === UNJUDGED) pen.stroke();
  else pen.fill();
}

// Among many marks, the one that matters is the easier to hit.
function nearest({ offsetX, offsetY }) {
  const distance = ({ site, x, y }) => Math.hypot(x - offsetX, y - offsetY) - 5 * (site.outcome > UNJUDGED);
  const best = points.reduce((a, b) => (distance(b) < distance(a) ? b : a), points[0]);
  return best && distance(best) < 12 ? best : null;
}

canvas.onpointermove = (event) => {
  const point = nearest(event);
  tip.hidden = !point;
  canvas.style.cursor = point ? "pointer" : "";
  if (!point) return;
  const { op, module, line, outcome, error, ulp, reason } = point.site;
  const errors = [label(outcome), reason, error && `${rounded(error)} of the largest element`, ulp !== null && `${rounded(ulp)} ULP`];
  tip.textContent = [module ? `${op} in ${module}` : op, line, errors.filter(Boolean).join(", ")].filter(Boolean).join("\n");
  tip.style.cssText = `top: ${point.y + 12}px; left: 0`;
  tip.style.left = `${Math.max(Math.min(point.x, canvas.clientWidth - tip.offsetWidth), 0)}px`;
};
canvas.onpointerleave = () => (tip.hidden = true);
canvas.onclick = (event) => nearest(event) && choose(nearest(event).site);
$("#search").oninput = $("#notable").onchange = filter;
$("#measure").onchange = () => { rescale(); drawTree(); drawChart(); };
window.onresize = drawChart;
for (const link of document.querySelectorAll("[data-site]")) link.onclick = () => choose(sites[link.dataset.site]);
for (const first of document.querySelectorAll("#drift .first")) $("#drift .tall").scrollTop = first.offsetTop - 200;
rescale();
filter();
