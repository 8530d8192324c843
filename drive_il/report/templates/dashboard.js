const RELOAD_MS = 10000;
const json = (node) => JSON.parse(node.textContent);
const data = json(one("#data")), dialog = one("dialog"), articles = all(".test");

// What the reader has chosen is kept by name, in the history, so that a reload brings it back.
const state = history.state ?? {};
function remember(key, value) {
  state[key] = value;
  history.replaceState(state, "");
}

function element(parent, name, properties) {
  return parent.appendChild(Object.assign(document.createElement(name), properties));
}

// `control` is a select, or a nav of buttons.
function chooser(key, control, apply) {
  const buttons = all("button", control), values = all("button, option", control).map((node) => node.value);
  const choose = (value) => {
    control.value = value;
    buttons.forEach((button) => button.setAttribute("aria-pressed", button.value === value));
    apply(value);
  };
  const pick = (value) => {
    remember(key, value);
    choose(value);
  };
  buttons.forEach((button) => button.addEventListener("click", () => pick(button.value)));
  control.addEventListener("change", () => pick(control.value));
  choose(values.includes(state[key]) ? state[key] : control.value ?? values[0]);
}

function sortable(table, key) {
  const heads = all("th", table), body = table.tBodies[0];
  const sort = ([title, sign]) => {
    const column = heads.findIndex((head) => head.textContent === title), value = (row) => row.cells[column].dataset.sort;
    if (column < 0) return;
    const order = (a, b) => (column ? a - b : a.localeCompare(b, "en", { numeric: true }));
    const rows = [...body.rows], filled = rows.filter((row) => value(row) !== undefined);
    body.prepend(...filled.sort((a, b) => sign * order(value(a), value(b))));
    heads.forEach((head, at) => (head.ariaSort = at !== column ? null : sign > 0 ? "ascending" : "descending"));
  };
  heads.forEach((head, column) => head.addEventListener("click", () => {
    const first = column ? -1 : 1, sign = { ascending: -1, descending: 1 }[head.ariaSort] ?? first;
    remember(key, [head.textContent, sign]);
    sort(state[key]);
  }));
  if (state[key]) sort(state[key]);
}

function exportable(sheet) {
  for (const button of all("[data-export]", sheet)) button.addEventListener("click", () => {
    const kind = button.dataset.export, href = URL.createObjectURL(new Blob([json(one("script", sheet))[kind]]));
    Object.assign(document.createElement("a"), { href, download: `${sheet.dataset.name}.${kind}` }).click();
  });
}

function setUpCurves(section, curves, key) {
  const hidden = new Set(state[`${key}/hidden`]), buttons = all(".legend button", section), redraws = [];
  for (const figure of all("figure", section)) {
    const name = figure.dataset.section, select = one("select", figure);
    const draw = () => drawCurves(one("svg", figure), curves[name][select.value].filter((line) => !hidden.has(line.group)), name === "training");
    chooser(`${key}/${name}`, select, draw);
    redraws.push(draw);
  }
  const fade = (but) => all("g", section).forEach((line) => line.classList.toggle("faded", but !== null && line.dataset.group !== but));
  for (const button of buttons) {
    const group = button.dataset.group;
    button.setAttribute("aria-pressed", !hidden.has(group));
    button.addEventListener("click", () => {
      if (!hidden.delete(group)) hidden.add(group);
      remember(`${key}/hidden`, [...hidden]);
      button.setAttribute("aria-pressed", !hidden.has(group));
      redraws.forEach((draw) => draw());
    });
    button.addEventListener("pointerenter", () => fade(hidden.has(group) ? null : group));
    button.addEventListener("pointerleave", () => fade(null));
  }
}

function openFailure(row, cell, where, title = cell[3]) {
  const [episode, score, , , replay] = cell, stages = one(".stages");
  one("h2", dialog).textContent = title;
  one(".where", dialog).textContent = `${row.run} · episode ${episode} · ${where} · score ${score}`;
  one(".again code").textContent = row.again?.join(episode) ?? `# Call drive_il.evaluate as before, with episode=${episode}: its driver came from Python.`;
  one("#copy").textContent = "Copy";
  stages.replaceChildren(...(replay === null ? [] : [one(`#replay-${replay}`).content.cloneNode(true)]));
  stages.classList.toggle("two", stages.children.length > 1);
  one(".controls").hidden = replay === null;
  one(".unfilmed").hidden = replay !== null;
  dialog.showModal();
  if (replay === null) return;
  load(all("section", stages).map((section) => [one(".stage", section), json(one("script", section))]));
  playButton.focus();
}

function setUpFailures(section, grid) {
  const holder = one(".grid", section), kinds = new Map();
  for (const row of grid.rows) {
    element(holder, "span", { textContent: row.run, title: row.run });
    const strip = element(holder, "div");
    row.cells.forEach((cell, column) => {
      if (!cell) return element(strip, "i", { className: cell === null ? "" : "clean" });
      const [episode, score, kind, title, replay] = cell, card = one(`[data-replay="${replay}"]`, section);
      const open = () => openFailure(row, cell, grid.episodes[column], card ? one("b", card).textContent : title);
      const tip = `${title} · episode ${episode} · score ${score}\n${grid.episodes[column]}`;
      element(strip, "button", { type: "button", className: kind + (card ? " filmed" : ""), title: tip, onclick: open });
      card?.addEventListener("click", open);
      kinds.set(kind, kind ? title : "Failed without an infraction");
    });
  }
  for (const [kind, title] of kinds) element(one(".key", section), "small", { className: `square ${kind}`, textContent: title });
  for (const card of all("[data-replay]", section)) {
    const clip = json(one("script", one(`#replay-${card.dataset.replay}`).content));
    whenLoaded(clip.backdrop, () => drawAbove(one("canvas", card), { ...clip, reach: 18 }, clip.keyFrame));
  }
}

// A test is set up when it is first shown.
function setUp(article, { grid, curves }) {
  const key = article.dataset.test, part = (name) => one(`.${name}`, article);
  for (const sheet of all(".sheet", article)) {
    sortable(one("table", sheet), `${key}/sort/${sheet.dataset.name}`);
    exportable(sheet);
  }
  for (const section of [part("gaps"), part("breakdowns")].filter(Boolean)) {
    const only = (choice) => all(".sheet", section).forEach((sheet) => (sheet.hidden = sheet.dataset.choice !== choice));
    chooser(`${key}/${section.className}`, one("select, nav", section), only);
  }
  if (part("curves")) setUpCurves(part("curves"), curves, key);
  if (part("failures")) setUpFailures(part("failures"), grid);
  article.dataset.ready = true;
}

function showTest(name) {
  articles.forEach((article, index) => {
    article.hidden = article.dataset.test !== name;
    if (!article.hidden && !article.dataset.ready) setUp(article, data.tests[index]);
  });
}

if (one("#tests")) chooser("test", one("#tests"), showTest);
else showTest(articles[0]?.dataset.test);

one("#close").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", pause);
one("#copy").addEventListener("click", () => {
  getSelection().selectAllChildren(one(".again code"));
  one("#copy").textContent = document.execCommand("copy") ? "Copied" : "Selected"; // a file may not use the newer API
});

// A file cannot ask whether it has changed, so it reloads whenever the reader is not in the middle of something.
if (data.live) {
  let touched = 0;
  for (const name of ["pointerdown", "keydown", "wheel"]) addEventListener(name, () => (touched = Date.now()));
  setInterval(() => {
    if (!document.hidden && !dialog.open && Date.now() - touched >= RELOAD_MS) location.reload();
  }, RELOAD_MS);
}
