"use strict";
// Draws clips in the markup of stage.html, and plays one or several in step.
const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

const COMMANDS = {{ words.COMMANDS | tojson }}, LIGHT_COLOURS = {{ words.LIGHT_COLOURS | tojson }};
const TRACES = {{ words.TRACES | tojson }};
const SERIES = [ // the driver's and the expert's, for each trace
  (clip) => [clip.speed.map((speed) => 3.6 * speed), []],
  ...[0, 1].map((part) => (clip) => [clip.action, clip.label].map((rows) => rows.map((row) => row[part]))),
];

const pictures = new WeakMap();

function picture(holder) {
  if (!pictures.has(holder)) pictures.set(holder, Object.assign(new Image(), { src: holder.image }));
  return pictures.get(holder);
}

function whenLoaded(holder, draw) {
  if (picture(holder).complete) draw();
  else picture(holder).addEventListener("load", draw);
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

function ring(pen, place, radius, style) {
  pen.beginPath();
  pen.arc(...place, radius, 0, 2 * Math.PI);
  Object.assign(pen, { strokeStyle: style, lineWidth: 0.35 });
  pen.stroke();
}

function drawView(canvas, view, frame) {
  const { width, height, columns } = view;
  const left = (frame % columns) * width, top = Math.floor(frame / columns) * height;
  canvas.getContext("2d").drawImage(picture(view), left, top, width, height, 0, 0, width, height);
}

function drawAbove(canvas, clip, frame) {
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
  if (clip.spot && frame >= clip.keyFrame) ring(pen, clip.spot, 4.5, "#ff3030");
  if (clip.whys?.[frame]?.place) ring(pen, clip.whys[frame].place, 3.2, "#f08c00");
}

function drawTrace(figure, trace, [own, expert], clip, frame) {
  const canvas = figure.querySelector("canvas"), pen = canvas.getContext("2d"), { width, height } = canvas;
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
  figure.querySelector("small").textContent = expert.length ? `expert ${text(expert[frame])}` : "";
}

function drawStage(stage, clip, frame) {
  all(".views canvas", stage).forEach((canvas, view) => drawView(canvas, clip.views[view], frame));
  all(".traces figure", stage).forEach((figure, at) => drawTrace(figure, TRACES[at], SERIES[at](clip), clip, frame));
  all(".gauges figure", stage).forEach((figure, at) => drawTrace(figure, clip.gauges[at], [clip.gauges[at].values, []], clip, frame));
  all(".readouts canvas", stage).forEach((canvas, view) => drawView(canvas, clip.readouts[view], frame));
  all(".why", stage).forEach((line) => (line.textContent = clip.whys[frame]?.sentence ?? "Not braking."));
  drawAbove(one(".above canvas", stage), clip, frame);
  one(".command", stage).textContent = COMMANDS[clip.command[frame]];
  one(".caption", stage).textContent = clip.caption + ` at ${clip.times[clip.keyFrame].toFixed(1)} s`;
}

// Clips meet at their key moments. A tick lasts a frame of the first clip, whose time the clock shows.
const scrubber = one("#scrubber"), playButton = one("#play");
let shown = [], tick, keyTick, tickSeconds, timer = null, fresh = true;

function show(index) {
  scrubber.value = tick = index;
  const frames = shown.map(([, clip]) => {
    const frame = clip.keyFrame + Math.round(((tick - keyTick) * tickSeconds) / clip.frameSeconds);
    return Math.max(0, Math.min(frame, clip.times.length - 1));
  });
  shown.forEach(([stage, clip], at) => drawStage(stage, clip, frames[at]));
  one("#clock").textContent = `${shown[0][1].times[frames[0]].toFixed(1)} s`;
}

function pause() {
  clearInterval(timer);
  timer = null;
  playButton.textContent = "Play";
}

function play() {
  const last = Number(scrubber.max);
  if (fresh || tick === last) show(0);
  fresh = false;
  const first = tick, began = performance.now();
  timer = setInterval(() => { // by the clock, so that a slow machine skips frames and keeps the speed true
    const due = Math.min(first + Math.floor((performance.now() - began) / 1000 / tickSeconds), last);
    if (due !== tick) show(due);
    if (due === last) pause();
  }, 20);
  playButton.textContent = "Pause";
}

// Pairs of a stage and its clip. They open a second before the key moment, and then play from the start.
function load(pairs) {
  pause();
  shown = pairs;
  fresh = true;
  tickSeconds = pairs[0][1].frameSeconds;
  const ticks = (frames) => Math.max(...pairs.map(([, clip]) => Math.round((frames(clip) * clip.frameSeconds) / tickSeconds)));
  keyTick = ticks((clip) => clip.keyFrame);
  scrubber.max = keyTick + ticks((clip) => clip.times.length - 1 - clip.keyFrame);
  tick = Math.max(keyTick - Math.round(1 / tickSeconds), 0);
  for (const [, clip] of pairs) [clip.backdrop, ...clip.views, ...(clip.readouts ?? [])].forEach((holder) => whenLoaded(holder, () => show(tick)));
  show(tick);
}

playButton.addEventListener("click", () => (timer === null ? play() : pause()));
scrubber.addEventListener("input", () => {
  pause();
  fresh = false;
  show(Number(scrubber.value));
});
