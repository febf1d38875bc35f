"use strict";
// Values from the data are always inserted as text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const conceptNames = new Map(Object.entries(data.names));
const PAGE_SIZE = 25;
const SERIES_COLORS = ["#2f74d0", "#d9730d", "#2e9b5f", "#a455c4", "#c7414f", "#7a7f2a"];
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

const getElement = (id) => document.getElementById(id);
const formatPercentage = (fraction) => (100 * fraction).toFixed(1);
const formatCount = (count) => count.toLocaleString("en");
const formatQuantity = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

// Elements

/** Set the attributes of `element` and append `children`, skipping falsy ones. */
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}

function createHtml(tag, attributes, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

function createSvg(tag, attributes, ...children) {
  return populateElement(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

/** Render a table whose first `textColumnCount` columns are left-aligned. A row is {cells, isDropped}. */
function renderTable(headers, rows, textColumnCount) {
  const renderCells = (tag, texts) =>
    texts.map((text, index) => createHtml(tag, { class: index < textColumnCount ? "text-cell" : "" }, text));
  const headerRow = headers && createHtml("tr", {}, renderCells("th", headers));
  const bodyRows = rows.map(({ cells, isDropped }) =>
    createHtml("tr", { class: isDropped ? "dropped-row" : "" }, renderCells("td", cells)),
  );
  return createHtml("div", { class: "scroll-container" }, createHtml("table", {}, headerRow, bodyRows));
}

// Verdicts

// Each verdict has its own localStorage key, so that two tabs cannot overwrite each other's verdicts.
const STORAGE_KEY_PREFIX = `remap ${data.model.key} `;
const verdictByEdgeKey = new Map();
let hasUnpersistedVerdicts = false;

function getEdgeKey(edge) {
  return JSON.stringify([edge.head, edge.relation, edge.tail, edge.head_name, edge.tail_name]);
}

function restoreVerdicts() {
  try {
    for (const storageKey of Object.keys(localStorage)) {
      if (storageKey.startsWith(STORAGE_KEY_PREFIX))
        verdictByEdgeKey.set(storageKey.slice(STORAGE_KEY_PREFIX.length), localStorage.getItem(storageKey));
    }
  } catch {
    // localStorage is disabled, so there is nothing to restore.
  }
}

/** Record `verdict` for an edge, or clear the edge's verdict if it is null. */
function setVerdict(edgeKey, verdict) {
  if (verdict) verdictByEdgeKey.set(edgeKey, verdict);
  else verdictByEdgeKey.delete(edgeKey);
  try {
    if (verdict) localStorage.setItem(STORAGE_KEY_PREFIX + edgeKey, verdict);
    else localStorage.removeItem(STORAGE_KEY_PREFIX + edgeKey);
  } catch {
    hasUnpersistedVerdicts = true;
  }
  updateSaveButton();
}

function updateSaveButton() {
  getElement("save").textContent = `Save ${formatQuantity(verdictByEdgeKey.size, "verdict")}`;
  getElement("save").disabled = !verdictByEdgeKey.size;
}

/** Collapse whitespace, escape a leading formula character, and quote a cell that contains quotation marks. */
function escapeTsvCell(text) {
  const formulaPrefixPattern = new RegExp(`^(${data.risky})`);
  const escapedText = text.replace(/[\s\p{Cc}]+/gu, " ").replace(formulaPrefixPattern, "'$1");
  return escapedText.includes('"') ? `"${escapedText.replaceAll('"', '""')}"` : escapedText;
}

function downloadVerdicts() {
  const rows = [...verdictByEdgeKey].map(([edgeKey, verdict]) =>
    [...JSON.parse(edgeKey), verdict].map(escapeTsvCell).join("\t"),
  );
  const lines = ["head\trelation\ttail\thead_name\ttail_name\tverdict", ...rows, ""];
  const url = URL.createObjectURL(new Blob([lines.join("\n")], { type: "text/tab-separated-values" }));
  const timestamp = new Date().toISOString().slice(0, 19).replaceAll(":", "");
  createHtml("a", { href: url, download: `reviews-${timestamp}.tsv` }).click();
  hasUnpersistedVerdicts = false;
}

function renderVerdictButtons(edge) {
  const edgeKey = getEdgeKey(edge);
  const buttons = Object.entries({ accept: "Accept", reject: "Reject" }).map(([verdict, label]) => {
    const button = createHtml("button", { class: verdict }, label);
    button.onclick = () => {
      setVerdict(edgeKey, verdictByEdgeKey.get(edgeKey) === verdict ? null : verdict);
      updatePressedState();
    };
    return button;
  });
  function updatePressedState() {
    for (const button of buttons)
      button.setAttribute("aria-pressed", verdictByEdgeKey.get(edgeKey) === button.className);
  }
  updatePressedState();
  return createHtml("span", { class: "verdict-buttons", role: "cell" }, buttons);
}

// Evidence

const DIAGRAM_WIDTH = 900;
const DIAGRAM_ROW_HEIGHT = 52;
const NODE_WIDTH = 140;
const NODE_HEIGHT = 38;

/** Render an evidence sentence with its mentions highlighted, followed by its source. */
function renderSentence(sentence) {
  const codePoints = [...sentence.text]; // Offsets count code points, not UTF-16 code units.
  const sliceText = (start, end) => codePoints.slice(start, end).join("");
  const spans = ["head", "tail"]
    .map((side) => ({ side, start: sentence[`${side}_start`], end: sentence[`${side}_end`] }))
    .filter((span) => span.start >= 0) // A concept in the title has no span.
    .sort((left, right) => left.start - right.start);
  const segments = [];
  let offset = 0;
  for (const { side, start, end } of spans) {
    segments.push(sliceText(offset, start), createHtml("mark", { class: side }, sliceText(start, end)));
    offset = end;
  }
  segments.push(sliceText(offset));

  const source = sentence.link
    ? createHtml("a", { href: sentence.link, target: "_blank", rel: "noopener" }, sentence.doc_id)
    : sentence.doc_id;
  const heading = sentence.heading && ` · ${sentence.heading}`;
  const effect = sentence.effect !== null && ` · effect on the text logit ${sentence.effect.toFixed(2)}`;
  return createHtml("blockquote", {}, segments, createHtml("div", { class: "note" }, source, heading, effect));
}

/** Render a concept as a box, with its name wrapped to at most two lines of 19 characters. */
function renderPathNode(name, leftX, centerY, height, className) {
  const lines = name.match(/\S.{0,18}(?=\s|$)|\S{1,19}/gu) ?? [];
  const visibleLines = lines.length > 2 ? [lines[0], lines[1] + "…"] : lines;
  const bounds = { x: leftX, y: centerY - height / 2, width: NODE_WIDTH, height };
  const labels = visibleLines.map((line, index) => {
    const y = centerY + 11 + 14 * index - 7 * visibleLines.length;
    return createSvg("text", { x: leftX + NODE_WIDTH / 2, y, "text-anchor": "middle" }, line);
  });
  const box = createSvg("rect", { ...bounds, rx: 6, class: className });
  return createSvg("g", {}, createSvg("title", {}, name), box, labels);
}

/** Render one hop of a path: a line, labelled with the relations of its first two triplets. */
function renderPathEdge(triplets, targetConcept, startX, endX, y) {
  const tooltip = triplets.map(([, relation]) => relation).join("\n");
  const labels = triplets.slice(0, 2).map(([, relation, tail], index) => {
    const shortName = relation.replace(/^.*:/, "").replace(/^(.{14}).{2,}$/u, "$1…");
    const directedName = tail === targetConcept ? `${shortName} →` : `← ${shortName}`;
    const label = data.symmetric.includes(relation) ? shortName : directedName;
    const position = { x: (startX + endX) / 2, y: y + (index ? 13 : -5), "text-anchor": "middle" };
    return createSvg("text", { ...position, class: "muted" }, createSvg("title", {}, tooltip), label);
  });
  return [createSvg("line", { x1: startX, x2: endX, y1: y, y2: y, class: "path-edge" }), ...labels];
}

/** Render the graph paths between the head and the tail of `edge`, one path per row. */
function renderPathDiagram(edge) {
  const height = DIAGRAM_ROW_HEIGHT * edge.paths.length;
  const edgeElements = [];
  const nodeElements = [];
  for (const [rowIndex, { concepts, steps }] of edge.paths.entries()) {
    const y = DIAGRAM_ROW_HEIGHT * (rowIndex + 0.5);
    const getNodeX = (nodeIndex) => ((DIAGRAM_WIDTH - NODE_WIDTH) * nodeIndex) / steps.length;
    for (const [index, triplets] of steps.entries()) {
      const startX = getNodeX(index) + NODE_WIDTH;
      edgeElements.push(...renderPathEdge(triplets, concepts[index + 1], startX, getNodeX(index + 1), y));
      if (index > 0)
        nodeElements.push(renderPathNode(conceptNames.get(concepts[index]), getNodeX(index), y, NODE_HEIGHT, ""));
    }
  }
  nodeElements.push(
    renderPathNode(edge.head_name, 0, height / 2, height - 8, "head"),
    renderPathNode(edge.tail_name, DIAGRAM_WIDTH - NODE_WIDTH, height / 2, height - 8, "tail"),
  );
  const viewBox = `-1 0 ${DIAGRAM_WIDTH + 2} ${height}`;
  const attributes = { viewBox, class: "paths", role: "img", "aria-label": "Paths" };
  return createHtml("div", { class: "scroll-container" }, createSvg("svg", attributes, edgeElements, nodeElements));
}

function renderEdgeDetails(edge) {
  const scores = edge.sides.map((side) => {
    const score = edge[`${side}_score`];
    return score !== null && ` · ${side} score ${score.toFixed(2)}`;
  });
  const prunedNote = edge.pruned && " · first pass only";
  const summary = createHtml("p", { class: "note" }, `${edge.head} and ${edge.tail}`, scores, prunedNote);
  const paths = edge.paths.length
    ? renderPathDiagram(edge)
    : createHtml("p", { class: "note" }, "No path of two or three steps.");
  return createHtml("div", { class: "edge-details" }, summary, edge.evidence.map(renderSentence), paths);
}

// The edge list

let filteredEdges = [];
let pageOffset = 0;

function renderEdge(edge, { isReviewable }) {
  const toggleButton = createHtml(
    "button",
    { class: "edge-toggle", "aria-expanded": false },
    createHtml("bdi", {}, edge.head_name),
    " ",
    createHtml("i", {}, edge.relation),
    " ",
    createHtml("bdi", {}, edge.tail_name),
  );
  const row = createHtml(
    "div",
    { class: "edge-row", role: "row" },
    createHtml("span", { class: "probability", role: "cell", title: "Probability" }, edge.probability.toFixed(2)),
    createHtml("span", { role: "cell" }, toggleButton),
    createHtml("span", { class: "note", role: "cell" }, formatQuantity(edge.documents, "document")),
    isReviewable && renderVerdictButtons(edge),
  );
  const container = createHtml("div", { class: "edge", role: "rowgroup" }, row);
  toggleButton.onclick = () => {
    const details = container.querySelector(".edge-details");
    if (details) details.remove();
    else container.append(renderEdgeDetails(edge));
    toggleButton.setAttribute("aria-expanded", !details);
  };
  return container;
}

/** Lowercase `text` and remove its diacritics. */
function normalizeSearchText(text) {
  return text.toLowerCase().normalize("NFD").replace(/\p{M}/gu, "");
}

function addSearchText(edge) {
  const names = [edge.head_name, edge.relation, edge.tail_name, edge.head, edge.tail].join(" ");
  const evidence = edge.evidence.map((sentence) => ` ${sentence.doc_id} ${sentence.text}`).join("");
  edge.nameSearchText = normalizeSearchText(names);
  edge.fullSearchText = edge.nameSearchText + normalizeSearchText(evidence);
}

function applyFilters() {
  const queryTerms = normalizeSearchText(getElement("search").value).split(/\s+/).filter(Boolean);
  const selectedRelation = getElement("relation-filter").value;
  const selectedVerdict = getElement("verdict-filter").value;
  const matchesQuery = (text) => queryTerms.every((term) => text.includes(term));
  const candidates = data.edges.filter(
    (edge) =>
      (!selectedRelation || edge.relation === selectedRelation) &&
      (!selectedVerdict || (verdictByEdgeKey.get(getEdgeKey(edge)) ?? "none") === selectedVerdict),
  );
  // Edges that match by name rank before those that match only in a sentence.
  filteredEdges = [
    ...candidates.filter((edge) => matchesQuery(edge.nameSearchText)),
    ...candidates.filter((edge) => !matchesQuery(edge.nameSearchText) && matchesQuery(edge.fullSearchText)),
  ];
  showPage(0);
}

/** Show the page of `filteredEdges` that starts at `offset`. */
function showPage(offset) {
  pageOffset = offset;
  const pageEdges = filteredEdges.slice(offset, offset + PAGE_SIZE);
  getElement("edges").replaceChildren(...pageEdges.map((edge) => renderEdge(edge, { isReviewable: true })));
  const range = `${formatCount(offset + 1)} to ${formatCount(offset + pageEdges.length)}`;
  getElement("range").textContent = pageEdges.length ? `${range} of ${formatCount(filteredEdges.length)}` : "No edges";
  getElement("previous").disabled = offset === 0;
  getElement("next").disabled = offset + PAGE_SIZE >= filteredEdges.length;
}

// Plots and tables

const PLOT_LEFT_MARGIN = 46;
const PLOT_TOP_MARGIN = 10;
const PLOT_WIDTH = 280;
const PLOT_HEIGHT = 180;
const MAX_MARKED_POINTS = 24; // A longer series is drawn as a line without markers.

/** Render a line plot whose axes start at 0. A series is [name, points], and a point is [x, y]. */
function renderPlot(title, series, { xLabel, yLabel, xMax = 1, yMax = 1, hasDiagonal = false }) {
  const scaleX = (x) => PLOT_LEFT_MARGIN + (PLOT_WIDTH * x) / xMax;
  const scaleY = (y) => PLOT_TOP_MARGIN + PLOT_HEIGHT * (1 - y / yMax);
  const formatTick = (value) => String(Number(value.toPrecision(3)));
  const renderLabel = (x, y, anchor, text) => createSvg("text", { x, y, "text-anchor": anchor, class: "muted" }, text);
  const renderLine = (points, attributes) => {
    const coordinates = points.map(([x, y]) => `${scaleX(x)},${scaleY(y)}`).join(" ");
    return createSvg("polyline", { points: coordinates, ...attributes });
  };

  const elements = [];
  for (const fraction of [0, 0.25, 0.5, 0.75, 1]) {
    const xTick = fraction * xMax;
    const yTick = fraction * yMax;
    elements.push(
      renderLine([[0, yTick], [xMax, yTick]], { class: "axis" }),
      renderLabel(PLOT_LEFT_MARGIN - 5, scaleY(yTick) + 4, "end", formatTick(yTick)),
      renderLabel(scaleX(xTick), PLOT_HEIGHT + 25, "middle", formatTick(xTick)),
    );
  }
  if (hasDiagonal) elements.push(renderLine([[0, 0], [1, 1]], { class: "axis", "stroke-dasharray": 4 }));

  const legendEntries = [];
  for (const [index, [name, points]] of series.entries()) {
    const color = SERIES_COLORS[index % SERIES_COLORS.length];
    elements.push(renderLine(points, { fill: "none", stroke: color, "stroke-width": 2 }));
    if (points.length <= MAX_MARKED_POINTS) {
      for (const [x, y] of points) elements.push(createSvg("circle", { cx: scaleX(x), cy: scaleY(y), r: 3, fill: color }));
    }
    legendEntries.push(createHtml("span", { style: `color: ${color}` }, `● ${name}`));
  }
  elements.push(renderLabel(PLOT_LEFT_MARGIN + PLOT_WIDTH / 2, PLOT_HEIGHT + 42, "middle", xLabel));

  return createHtml(
    "div",
    {},
    createHtml("h3", {}, title),
    createHtml("p", { class: "note" }, yLabel),
    createSvg("svg", { viewBox: `0 0 340 ${PLOT_HEIGHT + 46}`, role: "img", "aria-label": title }, elements),
    createHtml("div", { class: "legend" }, legendEntries),
  );
}

function renderQualityPlots() {
  return [
    renderPlot("Precision and recall", data.curves, { xLabel: "recall", yLabel: "Precision at each threshold" }),
    renderPlot("Calibration", [["all", data.reliability]], {
      xLabel: "probability",
      yLabel: "Fraction of positives",
      hasDiagonal: true,
    }),
  ];
}

function renderTrainingPlots() {
  const recordsByPhase = new Map(data.history.map((record) => [record.phase, []]));
  for (const record of data.history) recordsByPhase.get(record.phase).push(record);
  const buildSeries = (metric) =>
    [...recordsByPhase].map(([phase, records]) => [phase, records.map((record) => [record.epoch, record[metric]])]);
  const findMaximum = (key) => Math.max(...data.history.map((record) => record[key]));
  const xAxis = { xLabel: "epoch", xMax: 4 * Math.ceil(findMaximum("epoch") / 4) }; // so that ticks are integers
  return [
    renderPlot("Loss", buildSeries("loss"), {
      ...xAxis,
      yLabel: "Mean over training examples",
      yMax: Math.ceil(findMaximum("loss")),
    }),
    renderPlot("Average precision", buildSeries("average_precision"), { ...xAxis, yLabel: "On validation pairs" }),
  ];
}

function renderMetricsTable([title, metricsByView]) {
  const headers = ["Evidence", "Relation", "Support", "Accuracy", "Precision", "Recall", "F1", "AP"];
  const metricNames = ["accuracy", "precision", "recall", "f1", "average_precision"];
  const rows = Object.entries(metricsByView).flatMap(([view, metricsByRelation]) =>
    Object.entries(metricsByRelation).map(([relation, metrics]) => {
      const percentages = metricNames.map((name) => formatPercentage(metrics[name]));
      return { cells: [view, relation, formatCount(metrics.support), ...percentages] };
    }),
  );
  return [createHtml("h3", {}, title), renderTable(headers, rows, 2)];
}

/** Render the totals of a stage, followed by its nonzero counts of dropped and skipped records. */
function renderStageCounts([stageName, counts]) {
  const rows = counts
    .filter(([name, count]) => count || !name.includes(": "))
    .map(([name, count]) => ({ cells: [name, formatCount(count)], isDropped: /^(dropped|skipped)/.test(name) }))
    .sort((left, right) => left.isDropped - right.isDropped);
  return createHtml("div", {}, createHtml("h3", {}, stageName), renderTable(null, rows, 1));
}

// Initialization

function initializeVerdicts() {
  restoreVerdicts();
  updateSaveButton();
  getElement("save").onclick = downloadVerdicts;
  addEventListener("beforeunload", (event) => {
    if (hasUnpersistedVerdicts) event.preventDefault();
  });
}

function initializeEdgeList() {
  data.edges.forEach(addSearchText);
  for (const relation of new Set(data.edges.map((edge) => edge.relation)))
    getElement("relation-filter").append(createHtml("option", { value: relation }, relation));
  for (const id of ["search", "relation-filter", "verdict-filter"]) getElement(id).oninput = applyFilters;
  getElement("previous").onclick = () => showPage(pageOffset - PAGE_SIZE);
  getElement("next").onclick = () => showPage(pageOffset + PAGE_SIZE);
  applyFilters();
}

function renderStaticSections() {
  getElement("model-summary").textContent = `Model ${data.model.name}, with ${data.model.encoder}`;
  getElement("probability-definition").textContent = `${data.model.meaning} Open an edge to see its evidence.`;
  for (const errorType of ["false_alarms", "misses"]) {
    const rows = data[errorType].map((edge) => renderEdge(edge, { isReviewable: false }));
    getElement(errorType).append(...(rows.length ? rows : ["None."]));
  }
  getElement("plots").append(...renderQualityPlots());
  getElement("metrics").append(...data.metrics.flatMap(renderMetricsTable));
  getElement("history").append(
    ...(data.history.length ? renderTrainingPlots() : ["No member of this ensemble is trained in epochs."]),
  );
  getElement("counts").append(...data.stages.map(renderStageCounts));
}

initializeVerdicts();
initializeEdgeList();
renderStaticSections();
