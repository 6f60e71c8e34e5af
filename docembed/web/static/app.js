"use strict";

// The address holds the state, and the page is drawn from it. Pasted text is too long for an address,
// and lives in the history entry.
const VIEWS = { search: "Search", like: "Like a text", map: "Map", words: "Words", model: "Model" };
const DEFAULTS = { view: "search", q: "", mode: "hybrid", k: "20", doc: "", colour: "", words: "" };
const MOST_HITS = 100;
const POLL_MS = 3000;

let state, info, atlas, map, rowOf;
let hits = [];

function readState() {
  const given = new URLSearchParams(location.hash.slice(1));
  const read = Object.fromEntries(Object.entries(DEFAULTS).map(([name, value]) => [name, given.get(name) ?? value]));
  if (!Object.hasOwn(VIEWS, read.view)) read.view = DEFAULTS.view;
  return { ...read, where: given.getAll("where"), pasted: history.state?.pasted ?? "" };
}

function parameters(values) {
  return new URLSearchParams(Object.entries(values).flatMap(([name, value]) => [value].flat().map((item) => [name, item])));
}

function link(change) {
  const { pasted, ...next } = { ...state, ...change };
  return `#${parameters(Object.fromEntries(Object.entries(next).filter(([name, value]) => value !== DEFAULTS[name])))}`;
}

function go(address, { replace = false, pasted = state.pasted, typing = false } = {}) {
  history[replace ? "replaceState" : "pushState"]({ pasted, typing }, "", address);
  render();
}

// The token moves from the address to local storage, which, unlike a cookie, other ports cannot read.
// Where storage is blocked, it stays in the address.
function getAuthorizationHeaders() {
  let token = new URLSearchParams(location.search).get("token");
  try {
    if (token) {
      localStorage.setItem("token", token);
      history.replaceState(history.state, "", `./${location.hash}`);
    }
    token = localStorage.getItem("token");
  } catch {}
  return token ? { authorization: `Bearer ${token}` } : {};
}

async function ask(path, values = {}, options = {}) {
  const headers = { ...options.headers, ...getAuthorizationHeaders() };
  const response = await fetch(`api/${path}?${parameters(values)}`, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Is docembed serve still running?");
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The server failed, with status ${response.status}.`);
}

// A part of the page. It loads again only when its key changes, and a newer load cancels an older one.
function pane(element) {
  let current, controller;
  return async (key, load) => {
    if (current === (current = JSON.stringify([key, info.version]))) return;
    controller?.abort();
    const { signal } = (controller = new AbortController());
    element.setAttribute("aria-busy", true);
    const content = await load(signal).catch((error) => {
      if (!signal.aborted) current = null;
      return failure(error);
    });
    if (signal.aborted) return;
    if (content !== element.firstChild) fill(element, content);
    element.removeAttribute("aria-busy");
    markOpenDocument();
    return true;
  };
}

const showPrimary = pane(byId("primary"));
const showSide = pane(byId("side"));

async function findHits(signal, k) {
  const { view, q, mode, where, pasted } = state;
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify({ text: pasted }) };
  hits = [];
  if (!(view === "like" ? pasted : q).trim()) return null;
  const results = await (view === "like"
    ? ask("similar", { k, where }, { signal, ...post })
    : ask("search", { q, mode, k, where, complete: true }, { signal }));
  hits = results.hits;
  return results;
}

async function listView(signal) {
  if (!info.documents) return message("The index is empty. Add documents with ", h("code", {}, "docembed index SOURCE"));
  const results = await findHits(signal, state.k);
  if (!results && state.view === "like") return message("Paste a paragraph or a whole document above. The server does not store it.");
  if (!results) {
    const quoting = "Quotes ask for an exact phrase. The arrow keys move through the hits.";
    const browse = h("a", { href: link({ view: "map" }) }, "browse the map");
    return message(h("p", {}, `Type to search ${counted(info.documents, "document")}, or `, browse, "."), h("p", {}, quoting));
  }
  const more = hits.length >= state.k && state.k < MOST_HITS && h("a", { class: "more", href: link({ k: MOST_HITS }) }, "Show more");
  return [hitList(results, link, "Try other words, or remove a filter."), more];
}

async function mapView(signal) {
  while (atlas?.version !== info.version) {
    const answer = await ask("map", {}, { signal });
    if (answer.version) {
      const onOpen = (row) => go(link({ doc: answer.ids[row] }));
      const view = map?.view;
      map = new DocumentMap((atlas = answer), { onOpen, onColour: (colour) => go(link({ colour })) });
      if (view) map.moveTo(view);
      rowOf = new Map(atlas.ids.map((id, row) => [id, row]));
      break;
    }
    const bar = h("progress", { value: answer.progress, "aria-label": "Progress" });
    fill(byId("primary"), message(h("p", {}, "Drawing the map. It is kept until the index changes."), bar));
    byId("primary").removeAttribute("aria-busy");
  }
  if (!atlas.ids.length) return message("There is nothing to map: no document has a vector yet.");
  return map.element;
}

async function wordsView(signal) {
  if (!info.word_vectors) return noWordVectors(info);
  if (!state.words.trim()) return message("Type a word to see its neighbours, or add and subtract words with + and -.");
  return wordList(await ask("words", { q: state.words, k: 15 }, { signal }), link);
}

async function documentView(signal) {
  const { doc: id, where } = state;
  const [reading, similar] = await Promise.all([ask("document", { id }, { signal }), ask("similar", { id, where, k: 8 }, { signal })]);
  const hit = hits.find((candidate) => candidate.id === id);
  const near = h("section", { class: "near" }, h("h3", {}, "Nearest documents"), hitList(similar, link, "No other document fits."));
  return [reader(reading, hit, link, where), near];
}

async function mapHits(signal) {
  const results = await findHits(signal, MOST_HITS / 2);
  return results ? h("div", { class: "near" }, hitList(results, link, "Try other words, or remove a filter.")) : [];
}

function markOpenDocument() {
  for (const anchor of document.querySelectorAll("a[data-id]")) {
    anchor.href = link({ doc: anchor.dataset.id });
    anchor.setAttribute("aria-current", anchor.dataset.id === state.doc);
  }
  if (state.view !== "map" || !map) return;
  map.colourBy(state.colour);
  map.mark(hits.map(({ id }) => rowOf.get(id)).filter((row) => row >= 0), rowOf.get(state.doc) ?? -1);
}

async function render() {
  state = readState();
  const { view, q, mode, where, k, doc, words, pasted } = state;
  document.body.dataset.view = view;
  document.title = [view === "words" ? words : q, VIEWS[view], "docembed"].filter(Boolean).join(" · ");
  for (const name of ["q", "mode", "words", "pasted"]) {
    if (byId(name).value !== state[name]) byId(name).value = state[name];
  }
  for (const tab of byId("tabs").children) {
    tab.href = link({ view: tab.dataset.view });
    tab.setAttribute("aria-current", tab.dataset.view === view ? "page" : false);
  }
  const chip = (text) => h("a", { href: link({ where: where.filter((other) => other !== text) }), "aria-label": `Remove ${text}` }, text, " ×");
  const idle = where.length > 0 && !doc && !(view === "like" ? pasted : q).trim();
  fill(byId("filters"), where.map(chip), idle && h("small", {}, "Filters narrow the hits, once there is a query."));
  if (!info) return;
  byId("size").textContent = counted(info.documents, "document");
  const reading = doc && !["words", "model"].includes(view);
  byId("side").hidden = !reading && !(view === "map" && q.trim());
  byId("side").classList.toggle("reading", Boolean(reading));
  markOpenDocument();
  const views = {
    search: [[q, mode, where, k], listView],
    like: [[pasted, where, k], listView],
    map: [[], mapView],
    words: [[words], wordsView],
    model: [[], async () => modelFacts(info)],
  };
  const loaded = showPrimary([view, views[view][0]], views[view][1]);
  if (view !== "map") await loaded; // the reader marks the words of its hit
  if (state.doc !== doc || state.view !== view) return;
  const changed = await showSide([view, reading, q, mode, where], async (signal) => {
    const list = view === "map" ? await mapHits(signal) : [];
    return reading ? documentView(signal) : list;
  });
  if (!changed) return;
  byId("side").scrollTop = 0;
  const spot = document.querySelector("#passage ~ mark") ?? byId("passage");
  if (spot?.getBoundingClientRect().top > innerHeight - 80) spot.scrollIntoView({ block: "center" });
}

async function poll() {
  try {
    const latest = document.hidden && info ? info : await ask("info");
    if (info?.version !== (info = latest).version) render();
    byId("size").textContent = counted(info.documents, "document");
  } catch (error) {
    if (info) byId("size").textContent = "Not connected";
    else fill(byId("primary"), failure(error));
  }
  setTimeout(poll, POLL_MS);
}

function listen() {
  for (const name of ["q", "words", "pasted"]) {
    let timer;
    byId(name).addEventListener("input", ({ target: { value } }) => {
      state[name] = value;
      // One history entry for a run of typing, so that Back does not undo it letter by letter.
      const replace = Boolean(history.state?.typing);
      clearTimeout(timer);
      timer = setTimeout(() => go(link({ [name]: byId(name).value, doc: "", k: DEFAULTS.k }), { replace, typing: true }), 100);
    });
  }
  byId("mode").addEventListener("change", ({ target }) => go(link({ mode: target.value })));
  byId("ask").addEventListener("submit", (event) => event.preventDefault());
  byId("filter").addEventListener("change", ({ target }) => {
    const condition = target.value.trim();
    if (!condition || !target.reportValidity()) return;
    target.value = "";
    go(link({ where: [...new Set([...state.where, condition])] }));
  });
  addEventListener("popstate", render);
  addEventListener("click", (event) => {
    const anchor = event.target.closest("a[href^='#']");
    if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(anchor.getAttribute("href"));
  });
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    const box = byId({ like: "pasted", words: "words" }[state.view] ?? "q");
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (key === "/" && !target.matches("input, textarea")) box.focus();
    else if (key === "Escape" && state.doc) go(link({ doc: "" }));
    else if (key === "Enter" && target === byId("q")) history.replaceState({ pasted: state.pasted }, "");
    else if (step && target.matches("#q, a[data-id]")) {
      const stops = [box, ...(target.closest("ol") ?? document).querySelectorAll("a[data-id]")];
      stops[stops.indexOf(target) + step]?.focus();
    } else return;
    event.preventDefault();
  });
}

fill(byId("tabs"), Object.entries(VIEWS).map(([view, label]) => h("a", { "data-view": view }, label)));
listen();
render();
if (!state.doc) byId("q").focus();
poll();
