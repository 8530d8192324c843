const { clips } = JSON.parse(one("#player-data").textContent), tabs = all(".player nav button");

function choose(index) {
  tabs.forEach((tab, other) => tab.setAttribute("aria-pressed", other === index));
  load([[one(".stage"), clips[index]]]);
}

tabs.forEach((tab, index) => tab.addEventListener("click", () => choose(index)));
all("[data-clip]").forEach((link) => link.addEventListener("click", () => choose(Number(link.dataset.clip))));
choose(0);
