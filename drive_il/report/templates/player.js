"use strict";
const { clips, commands } = JSON.parse(document.getElementById("player-data").textContent);
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
const tabs = all(".player nav button"), scrubber = one("#scrubber"), playButton = one("#play");

const LIGHT_COLOURS = ["#9aa0a8", "#22d36b", "#ffd21f", "#ff3030"]; // off, green, yellow, red
// Each axis spans at least `least`, and stops at `most`, so that one wild value cannot flatten the rest.
const TRACES = [
  { unit: "km/h", decimals: 0, least: [0, 30], most: 400, own: (c) => c.speed.map((v) => 3.6 * v) },
  { unit: "m/s²", decimals: 1, least: [-2, 2], most: 8, own: (c) => c.action.map((a) => a[0]), expert: (c) => c.label.map((a) => a[0]) },
  { unit: "/m", decimals: 3, least: [-0.03, 0.03], most: 0.25, own: (c) => c.action.map((a) => a[1]), expert: (c) => c.label.map((a) => a[1]) },
];

const pictures = new Map();
let clip, frame, timer = null, fresh = true;

function picture(holder) {
  if (!pictures.has(holder)) {
    pictures.set(holder, Object.assign(new Image(), { onload: () => show(frame), src: holder.image }));
  }
  return pictures.get(holder);
}

function line(pen, points, style, width) {
  pen.beginPath();
  points.forEach(([x, y]) => pen.lineTo(x, y));
  Object.assign(pen, { strokeStyle: style, lineWidth: width, lineJoin: "round" });
  pen.stroke();
}

function box(pen, [x, y, heading], length, width, style) {
  pen.save();
  pen.translate(x, y);
  pen.rotate(heading);
  Object.assign(pen, { fillStyle: style, strokeStyle: "#121826", lineWidth: 0.1 });
  pen.fillRect(-length / 2, -width / 2, length, width);
  pen.strokeRect(-length / 2, -width / 2, length, width);
  if (length > 3) { // a windscreen shows which way it faces
    pen.fillStyle = "#12182699";
    pen.fillRect(0.12 * length, -0.4 * width, 0.14 * length, 0.8 * width);
  }
  pen.restore();
}

function drawView(canvas, view) {
  const { width, height, columns } = view;
  const left = (frame % columns) * width, top = Math.floor(frame / columns) * height;
  canvas.getContext("2d").drawImage(picture(view), left, top, width, height, 0, 0, width, height);
}

function drawAbove(canvas) {
  const pen = canvas.getContext("2d"), half = canvas.width / 2, scale = half / clip.reach;
  const [x, y] = clip.car[frame], { corner, size } = clip.backdrop;
  pen.setTransform(scale, 0, 0, scale, half - scale * x, half + scale * y);
  pen.drawImage(picture(clip.backdrop), corner[0], -corner[1] - size[1], ...size);
  pen.scale(1, -1); // metres from here on, with y up
  line(pen, clip.route, colour("--driver") + "99", 1.4);
  line(pen, clip.car.slice(0, frame + 1), colour("--seat"), 0.35);
  for (const light of clip.lights) box(pen, light.pose, 1.1, light.width, LIGHT_COLOURS[light.states[frame]]);
  for (const [index, ...pose] of clip.agents[frame]) {
    const [length, width, style] = clip.cast[index];
    box(pen, pose, Math.max(length, 0.9), Math.max(width, 0.9), style);
  }
  box(pen, clip.car[frame], ...clip.carSize, colour("--seat"));
  if (clip.spot && frame >= clip.keyFrame) {
    pen.beginPath();
    pen.arc(...clip.spot, 4.5, 0, 2 * Math.PI);
    Object.assign(pen, { strokeStyle: "#ff3030", lineWidth: 0.35 });
    pen.stroke();
  }
}

function drawTrace(figure, trace) {
  const canvas = figure.querySelector("canvas"), pen = canvas.getContext("2d"), { width, height } = canvas;
  const own = trace.own(clip), expert = trace.expert ? trace.expert(clip) : [];
  const clamp = (value) => Math.max(-trace.most, Math.min(trace.most, value));
  const values = [...trace.least, ...own, ...expert].map(clamp), low = Math.min(...values), high = Math.max(...values);
  const x = (index) => 8 + ((width - 16) * index) / Math.max(own.length - 1, 1);
  const y = (value) => 10 + ((height - 20) * (high - clamp(value))) / (high - low);
  const points = (series) => series.map((value, index) => [x(index), y(value)]);
  const upright = (index) => [[x(index), 0], [x(index), height]];
  pen.clearRect(0, 0, width, height);
  line(pen, [[0, y(0)], [width, y(0)]], "#2c374d", 2);
  if (clip.spot) line(pen, upright(clip.keyFrame), "#ff303099", 3);
  line(pen, points(expert), "#9aa7bd", 6);
  line(pen, points(own), colour("--seat"), 3);
  line(pen, upright(frame), "#fff", 2);
  const text = (value) => Number(value.toFixed(trace.decimals)).toFixed(trace.decimals).replace("-", "−");
  figure.querySelector("b").textContent = `${text(own[frame])} ${trace.unit}`;
  figure.querySelector("small").textContent = trace.expert ? `expert ${text(expert[frame])}` : "";
}

function show(index) {
  scrubber.value = frame = index;
  all(".views canvas").forEach((canvas, view) => drawView(canvas, clip.views[view]));
  all(".traces figure").forEach((figure, trace) => drawTrace(figure, TRACES[trace]));
  drawAbove(one(".above canvas"));
  one("#command").textContent = commands[clip.command[frame]];
  one("#clock").textContent = `${clip.times[frame].toFixed(1)} s`;
  one("#caption").textContent = clip.caption + ` at ${clip.times[clip.keyFrame].toFixed(1)} s`;
}

function pause() {
  clearInterval(timer);
  timer = null;
  playButton.textContent = "Play";
}

function play() {
  const last = clip.times.length - 1;
  if (fresh || frame === last) show(0);
  fresh = false;
  const first = frame, began = performance.now();
  timer = setInterval(() => { // by the clock, so that a slow machine skips frames and keeps the speed true
    const due = Math.min(first + Math.floor((performance.now() - began) / 1000 / clip.frameSeconds), last);
    if (due !== frame) show(due);
    if (due === last) pause();
  }, 20);
  playButton.textContent = "Pause";
}

// A clip opens a second before its key moment, and then plays from its start.
function choose(index) {
  pause();
  clip = clips[index];
  fresh = true;
  tabs.forEach((tab, other) => tab.setAttribute("aria-pressed", other === index));
  scrubber.max = clip.times.length - 1;
  show(Math.max(clip.keyFrame - Math.round(1 / clip.frameSeconds), 0));
}

tabs.forEach((tab, index) => tab.addEventListener("click", () => choose(index)));
all("[data-clip]").forEach((link) => link.addEventListener("click", () => choose(Number(link.dataset.clip))));
playButton.addEventListener("click", () => (timer === null ? play() : pause()));
scrubber.addEventListener("input", () => {
  pause();
  fresh = false;
  show(Number(scrubber.value));
});
choose(0);
