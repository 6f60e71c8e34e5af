// The exported page, which has no server to ask.
const atlas = JSON.parse(byId("atlas").textContent);
const map = new DocumentMap(atlas, { onOpen: open, onColour: (name) => map.colourBy(name) });

function open(row) {
  map.mark(map.lit, row);
  const facts = [["cluster", atlas.clusters], ...atlas.fields].filter(([, { codes }]) => codes[row] >= 0);
  const close = () => {
    byId("side").hidden = true;
    map.mark(map.lit, -1);
  };
  fill(
    byId("side"),
    h(
      "article",
      {},
      h("button", { type: "button", class: "close", onclick: close }, "Close"),
      h("h2", {}, atlas.titles[row]),
      h("dl", {}, atlas.ids && [h("dt", {}, "id"), h("dd", {}, atlas.ids[row])], facts.map(([name, { names, codes }]) => [h("dt", {}, name), h("dd", {}, names[codes[row]])])),
      atlas.texts && h("p", { class: "text", dir: "auto" }, atlas.texts[row]),
    ),
  ).hidden = false;
}

fill(byId("primary"), atlas.titles.length ? map.element : h("p", { class: "state" }, "No document has a vector."));
map.colourBy(atlas.colour[0]);
if (atlas.texts) byId("q").placeholder = "Find by title or text";
byId("ask").addEventListener("submit", (event) => {
  event.preventDefault();
  if (map.lit.length) open(map.lit[(map.lit.indexOf(map.selected) + 1) % map.lit.length]);
});
byId("q").addEventListener("input", ({ target }) => {
  const wanted = target.value.trim().toLowerCase();
  const has = (row) => `${atlas.titles[row]} ${atlas.texts?.[row] ?? ""}`.toLowerCase().includes(wanted);
  map.mark(wanted ? [...atlas.titles.keys()].filter(has).slice(0, 2000) : [], map.selected);
});
