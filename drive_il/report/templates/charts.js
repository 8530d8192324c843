// Overlaid curves, as SVG.
const PLOT = { left: 48, right: 548, top: 10, bottom: 262 };

function shape(parent, name, attributes, text = "") {
  const node = parent.appendChild(document.createElementNS(parent.namespaceURI, name));
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.textContent = text;
  return node;
}

function roundTicks(low, high) {
  const rough = (high - low) / 5, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough), first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, index) => (first + index) * step);
}

function logTicks(low, high) {
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++) {
    ticks.push(...(high / low > 1000 ? [1] : [1, 2, 5]).map((factor) => factor * 10 ** power));
  }
  return ticks.filter((tick) => low <= tick && tick <= high);
}

// Each line has a group, a run, a colour, and points of a step and a value.
function drawCurves(svg, lines, mayBeLogarithmic) {
  svg.replaceChildren();
  const points = lines.flatMap((line) => line.points);
  if (!points.length) return;
  const extreme = (pick, part) => points.reduce((best, point) => pick(best, point[part]), points[0][part]);
  const last = extreme(Math.max, 0) || 1, least = extreme(Math.min, 1), most = extreme(Math.max, 1);
  const logarithmic = mayBeLogarithmic && least > 0 && most > 5 * least, pad = 0.05 * (most - least || Math.abs(most) || 1);
  const [low, high] = logarithmic ? [least / 1.1, most * 1.1] : [least - pad, most + pad];
  const scale = logarithmic ? Math.log : Number;
  const x = (step) => PLOT.left + ((PLOT.right - PLOT.left) * step) / last;
  const y = (value) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * (scale(value) - scale(low))) / (scale(high) - scale(low));
  const short = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 });
  for (const tick of (logarithmic ? logTicks : roundTicks)(low, high)) {
    shape(svg, "line", { x1: PLOT.left, x2: PLOT.right, y1: y(tick), y2: y(tick) });
    shape(svg, "text", { x: PLOT.left - 8, y: y(tick) + 4, "text-anchor": "end" }, short(tick));
  }
  for (const tick of roundTicks(0, last)) shape(svg, "text", { x: x(tick), y: PLOT.bottom + 16, "text-anchor": "middle" }, short(tick));
  shape(svg, "text", { x: (PLOT.left + PLOT.right) / 2, y: PLOT.bottom + 35, "text-anchor": "middle" }, "optimiser step");
  for (const line of lines) {
    const group = shape(svg, "g", { color: line.colour, "data-group": line.group });
    const places = line.points.map(([step, value]) => [x(step).toFixed(1), y(value).toFixed(1)]);
    shape(group, "title", {}, line.run);
    shape(group, "polyline", { points: places.join(" ") });
    if (places.length < 16) for (const [cx, cy] of places) shape(group, "circle", { cx, cy, r: 3 });
  }
}
