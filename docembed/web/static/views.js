"use strict";

// What each view looks like. `link` turns a change of state into an address.

const message = (...children) => h("div", { class: "state", role: "status" }, ...children);
const failure = (error) => h("div", { class: "state error", role: "alert" }, error.message);
const literally = (word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function highlighted({ snippet, highlights }) {
  const characters = [...snippet]; // the server counts code points
  let at = 0;
  const parts = highlights.map(([start, end]) => {
    const before = characters.slice(at, start).join("");
    at = end;
    return [before, h("mark", {}, characters.slice(start, end).join(""))];
  });
  return [...parts.flat(), characters.slice(at).join("")];
}

function hitList({ hits, notes }, link, advice) {
  const item = (hit) => {
    const place = hit.page ? `page ${hit.page}` : hit.line > 1 && `line ${hit.line}`;
    const details = [hit.id !== hit.title && hit.id, place, hit.score.toFixed(2)].filter(Boolean).join(" · ");
    return h(
      "li",
      {},
      h(
        "a",
        { href: link({ doc: hit.id }), "data-id": hit.id },
        h("b", { dir: "auto" }, hit.title),
        h("small", {}, details),
        h("p", { dir: "auto" }, highlighted(hit)),
        hit.shared_words.length > 0 && h("p", { class: "shared" }, hit.shared_words.map((word) => h("span", {}, word))),
      ),
    );
  };
  if (!hits.length) return [message(h("b", {}, "No hits. "), notes.join(" ") || advice)];
  return [...notes.map((note) => h("p", { class: "note" }, note)), h("ol", { class: "hits" }, hits.map(item))];
}

function markedText(text, words) {
  if (!words.length) return [text];
  const escaped = words.map(literally).join("|");
  const pieces = text.split(new RegExp(`(?<![a-z])(${escaped})(?![a-z])`, "iu"), 2001);
  const rest = text.slice(pieces.reduce((length, piece) => length + piece.length, 0));
  return [...pieces.map((piece, at) => (at % 2 ? h("mark", {}, piece) : piece)), rest];
}

// Where a hit's snippet starts in the whole text, whose white space may differ.
function placeOf(hit, text) {
  const words = hit?.snippet.replaceAll("…", " ").trim().split(/\s+/).slice(0, 80) ?? [];
  return Math.max(0, text.search(new RegExp(words.map(literally).join("\\s+"), "u")));
}

function reader(reading, hit, link, where) {
  const value = (name, item) => {
    const filters = !(item instanceof Object) && shown(item).length < 80 && !/[!<>=]/.test(name);
    const href = link({ where: [...new Set([...where, `${name}=${shown(item)}`])] });
    return filters ? h("a", { href, title: "Filter by this" }, shown(item)) : shown(item);
  };
  const fact = ([name, items]) => [h("dt", {}, name), h("dd", {}, [items].flat().map((item, at) => [at > 0 && ", ", value(name, item)]))];
  const words = [...new Set(hit?.highlights.map((range) => [...hit.snippet].slice(...range).join("")))];
  const start = placeOf(hit, reading.text);
  const text = [markedText(reading.text.slice(0, start), words), h("span", { id: "passage" }), markedText(reading.text.slice(start), words)];
  const facts = Object.entries(reading.metadata).filter(([name, value]) => name.toLowerCase() !== "title" && (value ?? "") !== "");
  return h(
    "article",
    {},
    h("a", { class: "close", href: link({ doc: "" }) }, "Close"),
    h("h2", { tabindex: -1, dir: "auto" }, reading.title),
    h("dl", {}, reading.id !== reading.title && [h("dt", {}, "id"), h("dd", {}, reading.id)], facts.map(fact)),
    h("p", { class: "text", dir: "auto" }, reading.text ? text : "This document is empty."),
    reading.truncated && h("p", { class: "note" }, "Only the first million characters are shown."),
  );
}

function wordList(words, link) {
  const item = ({ word, score }) =>
    h(
      "li",
      {},
      h("a", { href: link({ words: word }), dir: "auto" }, word),
      h("meter", { value: score, "aria-label": "Cosine" }),
      h("small", {}, score.toFixed(2)),
      h("a", { class: "muted", href: link({ view: "search", q: word, doc: "" }) }, "search"),
    );
  return h("ol", { class: "words" }, words.map(item));
}

function noWordVectors({ given_model: given }) {
  const command = given ? "docembed train SOURCE -o MODEL --train-words\ndocembed index --model MODEL" : "docembed index --train-words";
  return message(h("b", {}, "This model has no word vectors. "), "Train them, and this page will follow:", h("pre", {}, command));
}

function lossChart(curve) {
  const svg = (tag, attributes, ...children) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return fill(element, ...children);
  };
  const [low, high] = [Math.min(...curve), Math.max(...curve)];
  const x = (epoch) => 60 + (440 * epoch) / Math.max(curve.length - 1, 1);
  const y = (loss) => 220 - (200 * (loss - low)) / (high - low || 1);
  const label = (atX, atY, anchor, text) => svg("text", { x: atX, y: atY, "text-anchor": anchor }, text);
  const level = (loss) => [svg("path", { class: "grid", d: `M60 ${y(loss)}H500` }), label(52, y(loss) + 4, "end", loss.toPrecision(3))];
  const dot = (loss, epoch) => svg("circle", { cx: x(epoch), cy: y(loss), r: 3.5 }, svg("title", {}, `Epoch ${epoch + 1}: ${loss.toPrecision(4)}`));
  return svg(
    "svg",
    { viewBox: "0 0 520 256", role: "img", "aria-label": `Loss from ${curve[0].toPrecision(3)} to ${curve.at(-1).toPrecision(3)}` },
    [low, (low + high) / 2, high].map(level),
    svg("polyline", { points: curve.map((loss, epoch) => `${x(epoch)},${y(loss)}`).join(" ") }),
    curve.map(dot),
    label(60, 246, "middle", "1"),
    label(280, 246, "middle", "epoch"),
    curve.length > 1 && label(500, 246, "middle", String(curve.length)),
  );
}

function modelFacts({ model, documents, passages, language }) {
  if (!model) return message("There is no model yet: the index holds no words. Add some with ", h("code", {}, "docembed index SOURCE"));
  const figure = (count, label) => h("div", {}, h("b", {}, count.toLocaleString("en")), label);
  const { architecture, ngram_range: ngrams } = model.settings;
  const settings = { architecture, loss: model.loss.name, language, "n-grams": ngrams.join(" to "), batch_size: model.batch_size, ...model.plan };
  const row = ([name, value]) => [h("dt", {}, name.replaceAll("_", " ")), h("dd", {}, String(typeof value === "number" ? +value.toPrecision(10) : (value ?? "none")))];
  return h(
    "div",
    { class: "model" },
    h("div", { class: "figures" }, figure(documents, "documents"), figure(passages, "passages"), figure(model.tokens, "words trained on"), figure(model.terms, "terms in the vocabulary")),
    h("section", {}, h("h2", {}, "Mean loss in each epoch"), lossChart(model.loss_curve)),
    h("section", {}, h("h2", {}, "Settings"), h("dl", {}, Object.entries(settings).map(row))),
  );
}
