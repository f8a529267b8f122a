"use strict";
const $ = (id) => document.getElementById(id);
const PAGE = 120;
const RANKS = new Map([["error", 0], ["no_line", 1], ["ok", 3]]);
const rows = JSON.parse($("data").textContent).map(
  ([source, frame, picture, status, reason, lines, angle, std, rms], order) =>
    ({ source, frame, picture, status, reason, lines, angle, std, rms, order }));
let chosen = [], current = 0;

// Angles wrap at 90 degrees, so they are compared around their usual direction.
const angles = rows.filter((row) => row.angle !== null);
const sum = (wave) => angles.reduce((total, row) => total + wave(row.angle * Math.PI / 90), 0);
const usual = Math.atan2(sum(Math.sin), sum(Math.cos)) * 90 / Math.PI;
const centre = Math.abs(usual) > 45 ? 90 : 0;
const wrapped = (angle, middle) => middle + ((angle - middle + 450) % 180) - 90;
for (const row of rows) row.odd = row.angle === null ? null : Math.abs(wrapped(row.angle, usual) - usual);

const nameOf = (row) => row.source + (row.frame || rows[row.order + 1]?.source === row.source ? ` #${row.frame}` : "");
function factsOf(row) {
  const numbers = row.angle === null ? [] : [
    `${row.angle.toFixed(3)}°`, `rms ${row.rms.toPrecision(2)}`, ...(row.lines > 1 ? [`${row.lines} lines`] : [])];
  return [...(row.status === "ok" ? [] : [row.status]), ...numbers, row.reason].filter(Boolean).join(" · ");
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);  // Strings become text, never markup.
  return node;
}

function passes(row) {
  const [low, high, least, most] = ["angle-low", "angle-high", "rms-low", "rms-high"].map((id) => $(id).valueAsNumber);
  const between = (value, a, b) => (isNaN(a) && isNaN(b)) || (value !== null && !(value < a) && !(value > b));
  const turned = (turn) => between(row.angle === null ? null : row.angle + turn, low, high);
  return (!$("status").value || row.status === $("status").value)
    && (turned(0) || (high > 90 && !isNaN(low) && turned(180))) && between(row.rms, least, most)
    && `${row.source} ${row.reason}`.toLowerCase().includes($("text").value.toLowerCase());
}

function refresh() {
  const key = $("sort").value.replace("-", ""), sign = $("sort").value[0] === "-" ? -1 : 1;
  const value = (row) => key === "status" ? RANKS.get(row.status) - Boolean(row.reason) / 2 : row[key];
  chosen = rows.filter(passes).sort((a, b) => (value(a) === null) - (value(b) === null) || sign * (value(a) - value(b)));
  $("shown").textContent = `${chosen.length} of ${rows.length}`;
  $("cards").replaceChildren();
  showMore();
  drawChart();
}

function showMore() {
  const first = $("cards").childElementCount;
  $("cards").append(...chosen.slice(first, first + PAGE).map((row, k) => element(
    "button", { className: `card ${row.status} ${row.reason && row.status === "ok" ? "remark" : ""}`, onclick: () => view(first + k) },
    row.picture ? element("img", { loading: "lazy", src: `${row.picture}.jpg`, alt: "" }) : "",
    element("span", {}, nameOf(row)), element("small", {}, factsOf(row)))));
  $("more").hidden = first + PAGE >= chosen.length;
}

function drawChart() {
  const canvas = $("chart"), { clientWidth: width, clientHeight: height } = canvas, ratio = devicePixelRatio;
  Object.assign(canvas, { width: width * ratio, height: height * ratio });
  const pen = canvas.getContext("2d"), values = chosen.filter((row) => row.angle !== null).map((row) => wrapped(row.angle, centre));
  const low = values.reduce((a, b) => Math.min(a, b), Infinity), high = values.reduce((a, b) => Math.max(a, b), -Infinity);
  const yOf = (angle) => height - 24 - (high > low ? (angle - low) / (high - low) : 0.5) * (height - 34);
  pen.scale(ratio, ratio);
  pen.fillStyle = "#888";
  for (const angle of values.length ? [low, (low + high) / 2, high] : []) {
    pen.fillText(`${angle.toFixed(high - low < 1 ? 3 : 1)}°`, 0, yOf(angle) + 3);
    pen.fillRect(50, yOf(angle), width - 50, 0.3);
  }
  const size = rows.length > 1000 ? 2 : 5;
  for (const row of chosen) {
    row.x = 55 + (width - 65) * (row.order + 0.5) / rows.length;
    row.y = row.angle === null ? height - 7 : yOf(wrapped(row.angle, centre));
    pen.fillStyle = row.status === "error" ? "#d63c8c" : row.reason ? "#c77700" : "#2a8fd0";
    pen.fillRect(row.x - size / 2, row.y - (row.reason ? 5 : size / 2), size, row.reason ? 10 : size);
  }
}

// The viewer: the picture's place and scale on the stage.
const pose = { x: 0, y: 0, scale: 1, fitted: false };

function place() {
  const picture = $("picture");
  Object.assign(picture.style, { left: `${pose.x}px`, top: `${pose.y}px`, width: `${picture.naturalWidth * pose.scale}px` });
}

function fit() {
  const { naturalWidth: width, naturalHeight: height } = $("picture"), stage = $("stage");
  pose.scale = Math.min(stage.clientWidth / width, stage.clientHeight / height);
  Object.assign(pose, { x: (stage.clientWidth - width * pose.scale) / 2, y: (stage.clientHeight - height * pose.scale) / 2, fitted: true });
  place();
}

function showLayers() {
  const row = chosen[current];
  const hidden = [...document.querySelectorAll(".layer")].reduce((bits, box, k) => bits | (!box.checked << k), 0);
  $("picture").hidden = $("alone").hidden = !row.picture;
  if (row.picture) $("picture").src = $("alone").href = `${row.picture}.svg#hide-${hidden}`;
}

function view(index) {
  current = Math.min(Math.max(index, 0), chosen.length - 1);
  $("title").textContent = nameOf(chosen[current]);
  $("facts").textContent = `${factsOf(chosen[current])} — scroll to zoom, drag to pan, double-click to fit`;
  pose.fitted = false;
  if (!$("viewer").open) $("viewer").showModal();
  showLayers();
}

$("picture").onload = () => pose.fitted ? place() : fit();
$("stage").ondblclick = fit;
$("stage").onpointerdown = (event) => $("stage").setPointerCapture(event.pointerId);
$("stage").onpointermove = (event) => {
  if (!event.buttons) return;
  pose.x += event.movementX;
  pose.y += event.movementY;
  place();
};
$("stage").onwheel = (event) => {
  event.preventDefault();
  const box = $("stage").getBoundingClientRect(), x = event.clientX - box.left, y = event.clientY - box.top;
  const factor = Math.min(Math.max(pose.scale * Math.exp(-event.deltaY / 400), 0.02), 60) / pose.scale;
  Object.assign(pose, { x: x + (pose.x - x) * factor, y: y + (pose.y - y) * factor, scale: pose.scale * factor });
  place();
};
$("viewer").onchange = showLayers;
$("viewer").onkeydown = (event) => {
  if (event.key === "ArrowLeft" || event.key === "ArrowRight") view(current + (event.key === "ArrowLeft" ? -1 : 1));
};
$("previous").onclick = () => view(current - 1);
$("next").onclick = () => view(current + 1);
$("close").onclick = () => $("viewer").close();
$("chart").onclick = (event) => {
  const away = (row) => Math.hypot(row.x - event.offsetX, row.y - event.offsetY);
  if (chosen.length) view(chosen.reduce((best, row, k) => away(row) < away(chosen[best]) ? k : best, 0));
};
$("more").onclick = showMore;
new IntersectionObserver(([entry]) => entry.isIntersecting && showMore(), { rootMargin: "400px" }).observe($("more"));
document.querySelector("header").oninput = refresh;
window.onresize = drawChart;
for (const status of RANKS.keys()) {
  $("status").append(element("option", { value: status }, `${status} (${rows.filter((row) => row.status === status).length})`));
}
refresh();
