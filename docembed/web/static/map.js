"use strict";

const PALETTE = [
  "#3f7fd9", "#e8772e", "#2fa568", "#d9485f", "#9467d8", "#17a5b5", "#c9a212", "#dd63b4",
  "#7f9c1f", "#a9683f", "#6a6fe8", "#ef8f7d", "#1f8a7e", "#b04bb0", "#66b3ec", "#cf5220",
  "#6cc070", "#b83c74", "#b79ae6", "#92812f", "#4f9099", "#e6a84f", "#5a72a8", "#c2848f",
];
const RAMP = ["#6a3fb5", "#4560c9", "#2c88bf", "#1fa398", "#55b55f", "#a8b52c", "#e8a317"];
const OTHER = "#98a0ab";
const ROUND_DOTS = 6000; // beyond this many on screen, dots are written as pixels, which is far faster

// The map, for the explorer and for the exported page. `onOpen` hears a document's row.
class DocumentMap {
  constructor(atlas, { onOpen, onColour }) {
    Object.assign(this, { atlas, onOpen, count: atlas.titles.length, points: Float32Array.from(atlas.points) });
    Object.assign(this, { view: { x: 0, y: 0, zoom: 1 }, lit: [], selected: -1, only: null, width: 0, height: 0 });
    this.fields = new Map(atlas.fields);
    this.canvas = h("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": "Map of the documents. Arrow keys move, plus and minus zoom, Enter opens the one in the middle.",
    });
    this.tip = h("div", { class: "tip", role: "status", hidden: true });
    this.legend = h("div", { class: "legend" });
    this.chooser = h(
      "select",
      { onchange: () => onColour(this.chooser.value) },
      h("option", { value: "" }, "cluster"),
      [...this.fields.keys()].map((name) => h("option", { value: name }, name)),
    );
    const button = (label, sign, onclick) => h("button", { type: "button", "aria-label": label, onclick }, sign);
    const zoom = h(
      "div",
      { class: "zoom" },
      button("Zoom in", "+", () => this.zoomBy(1.6)),
      button("Zoom out", "−", () => this.zoomBy(1 / 1.6)),
      button("Show everything", "Fit", () => this.moveTo({ x: 0, y: 0, zoom: 1 })),
    );
    const stage = h("div", { class: "stage" }, this.canvas, this.tip, zoom);
    const missing = atlas.unplaced ? `; ${counted(atlas.unplaced, "other")} without a vector` : "";
    const total = h("span", { class: "muted" }, counted(this.count, "document") + missing);
    const key = h("div", { class: "key" }, h("label", {}, "Colour by ", this.chooser), total, this.legend);
    this.element = h("div", { class: "map" }, stage, key);
    this.colourBy("");
    this.listen();
    new ResizeObserver(() => this.moveTo(this.view)).observe(stage);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
  }

  colourBy(name) {
    const groups = this.fields.get(name) ?? this.atlas.clusters;
    if (groups === this.groups) return;
    this.chooser.value = this.fields.has(name) ? name : "";
    this.groups = groups;
    // Shifted by one, so that the code -1, for other and missing values, comes first.
    this.colours = [OTHER, ...(groups.ordered ? RAMP : PALETTE)];
    const names = [...groups.names.entries(), ...(groups.codes.includes(-1) ? [[-1, "other or none"]] : [])];
    this.entries = names.map(([code, label]) => {
      const dot = h("i");
      dot.style.background = this.colours[code + 1];
      const onclick = () => this.showOnly(this.only === code ? null : code);
      return h("button", { type: "button", "data-code": code, onclick }, dot, label);
    });
    fill(this.legend, this.entries);
    this.showOnly(null);
  }

  showOnly(code) {
    this.only = code;
    for (const entry of this.entries) entry.setAttribute("aria-pressed", Number(entry.dataset.code) === code);
    this.redraw();
  }

  mark(lit, selected) {
    Object.assign(this, { lit, selected });
    this.canvas.dataset.lit = lit.length;
    this.redraw();
  }

  get scale() {
    return 0.47 * Math.min(this.width, this.height) * this.view.zoom;
  }

  toScreen(x, y) {
    return [this.width / 2 + (x - this.view.x) * this.scale, this.height / 2 + (y - this.view.y) * this.scale];
  }

  placeOf(row) {
    return this.toScreen(this.points[2 * row], this.points[2 * row + 1]);
  }

  moveTo({ x, y, zoom }) {
    const within = (value) => Math.max(-1.2, Math.min(1.2, value));
    this.view = { x: within(x), y: within(y), zoom };
    this.canvas.dataset.zoom = zoom.toFixed(2);
    this.tip.hidden = true;
    this.redraw();
  }

  panBy(dx, dy) {
    this.moveTo({ x: this.view.x - dx / this.scale, y: this.view.y - dy / this.scale, zoom: this.view.zoom });
  }

  zoomBy(factor, atX = this.width / 2, atY = this.height / 2) {
    const zoom = Math.max(0.7, Math.min(400, this.view.zoom * factor));
    const shift = (1 - this.view.zoom / zoom) / this.scale;
    this.moveTo({ x: this.view.x + (atX - this.width / 2) * shift, y: this.view.y + (atY - this.height / 2) * shift, zoom });
  }

  nearest(atX, atY, reach) {
    const x = this.view.x + (atX - this.width / 2) / this.scale;
    const y = this.view.y + (atY - this.height / 2) / this.scale;
    let [best, least] = [-1, (reach / this.scale) ** 2];
    const consider = (row) => {
      const gap = (this.points[2 * row] - x) ** 2 + (this.points[2 * row + 1] - y) ** 2;
      if (gap < least) [best, least] = [row, gap];
    };
    if (reach < Infinity) this.lit.forEach(consider); // hits are drawn on top
    if (best >= 0) return best;
    for (let row = 0; row < this.count; row++) {
      if (this.only === null || this.groups.codes[row] === this.only) consider(row);
    }
    return best;
  }

  describe(row) {
    this.tip.hidden = row < 0;
    this.canvas.style.cursor = row < 0 ? "" : "pointer";
    if (row < 0) return;
    fill(this.tip, h("b", {}, this.atlas.titles[row]), h("span", {}, this.groups.names[this.groups.codes[row]]));
    const [x, y] = this.placeOf(row);
    this.tip.style.left = `${Math.max(4, Math.min(x + 10, this.width - this.tip.offsetWidth - 4))}px`;
    this.tip.style.top = `${Math.max(4, y - this.tip.offsetHeight - 10)}px`;
  }

  listen() {
    const pointers = new Map();
    let travelled = 0;
    const on = (name, handler) => this.canvas.addEventListener(name, handler, { passive: false });
    const open = (row) => row >= 0 && this.onOpen(row);
    on("pointerdown", (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
      travelled = pointers.size > 1 ? Infinity : 0;
    });
    on("pointermove", ({ pointerId, offsetX: x, offsetY: y }) => {
      if (!pointers.has(pointerId)) return this.describe(this.nearest(x, y, 10));
      const [lastX, lastY] = pointers.get(pointerId);
      const other = [...pointers].find(([id]) => id !== pointerId)?.[1];
      pointers.set(pointerId, [x, y]);
      travelled += Math.hypot(x - lastX, y - lastY);
      if (!other) return this.panBy(x - lastX, y - lastY);
      const apart = (fromX, fromY) => Math.hypot(fromX - other[0], fromY - other[1]) || 1;
      this.zoomBy(apart(x, y) / apart(lastX, lastY), ...other);
    });
    on("pointerup", (event) => {
      if (pointers.delete(event.pointerId) && travelled < 5) open(this.nearest(event.offsetX, event.offsetY, 14));
    });
    on("pointercancel", (event) => pointers.delete(event.pointerId));
    on("pointerleave", () => this.describe(-1));
    on("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), event.offsetX, event.offsetY);
    });
    on("keydown", (event) => {
      const middle = () => this.nearest(this.width / 2, this.height / 2, Infinity);
      const action = {
        ArrowLeft: () => this.panBy(40, 0),
        ArrowRight: () => this.panBy(-40, 0),
        ArrowUp: () => this.panBy(0, 40),
        ArrowDown: () => this.panBy(0, -40),
        "+": () => this.zoomBy(1.4),
        "=": () => this.zoomBy(1.4),
        "-": () => this.zoomBy(1 / 1.4),
        Enter: () => open(middle()),
      }[event.key];
      if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      action();
      this.describe(middle());
    });
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      this.draw();
    });
  }

  draw() {
    const { canvas } = this;
    const ratio = Math.min(devicePixelRatio, 2);
    Object.assign(this, { width: canvas.clientWidth, height: canvas.clientHeight });
    if (!this.width || !this.height) return;
    const [width, height] = [Math.round(this.width * ratio), Math.round(this.height * ratio)];
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    const { color: ink, backgroundColor: paper } = getComputedStyle(canvas);
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    context.clearRect(0, 0, this.width, this.height);
    this.drawDots(context, ratio);
    context.globalAlpha = 1;
    const ring = (row, radius, width) => {
      context.beginPath();
      context.arc(...this.placeOf(row), radius, 0, 2 * Math.PI);
      Object.assign(context, { fillStyle: this.colours[this.groups.codes[row] + 1], strokeStyle: ink, lineWidth: width });
      context.fill();
      context.stroke();
    };
    for (const row of this.lit) ring(row, 4.5, 1.25);
    if (this.selected >= 0) ring(this.selected, 8, 3);
    this.drawLabels(context, ink, paper);
  }

  drawDots(context, ratio) {
    const { points, scale, width, height, only } = this;
    const { codes } = this.groups;
    const [left, top] = this.toScreen(0, 0);
    const visible = (this.visible ??= new Int32Array(this.count));
    let shown = 0;
    for (let row = 0; row < this.count; row++) {
      const x = left + points[2 * row] * scale;
      const y = top + points[2 * row + 1] * scale;
      if (x >= 0 && y >= 0 && x < width && y < height) visible[shown++] = row;
    }
    const radius = Math.max(0.6, Math.min(5, (0.36 * scale) / Math.sqrt(this.count)));
    const opacity = (code) => (only !== null && code !== only ? 0.1 : this.lit.length ? 0.35 : 0.85);
    if (shown <= ROUND_DOTS) {
      for (const row of visible.subarray(0, shown)) {
        Object.assign(context, { globalAlpha: opacity(codes[row]), fillStyle: this.colours[codes[row] + 1] });
        context.beginPath();
        context.arc(...this.placeOf(row), Math.max(radius, 1.5), 0, 2 * Math.PI);
        context.fill();
      }
      return;
    }
    const { width: columns, height: lines } = this.canvas;
    if (this.image?.width !== columns || this.image.height !== lines) this.image = new ImageData(columns, lines);
    const pixels = new Uint32Array(this.image.data.buffer).fill(0);
    const bytes = this.colours.flatMap((colour, at) => [
      ...[1, 3, 5].map((digit) => parseInt(colour.slice(digit, digit + 2), 16)),
      255 * opacity(at - 1),
    ]);
    const packed = new Uint32Array(Uint8Array.from(bytes).buffer);
    const side = Math.max(1, Math.round(2 * radius * ratio));
    for (let at = 0; at < shown; at++) {
      const row = visible[at];
      const x = Math.min(((left + points[2 * row] * scale) * ratio) | 0, columns - side);
      const y = Math.min(((top + points[2 * row + 1] * scale) * ratio) | 0, lines - side);
      const faint = only !== null && codes[row] !== only;
      for (let line = y * columns + x, end = line + side * columns; line < end; line += columns) {
        for (let pixel = line; pixel < line + side; pixel++) {
          if (!faint || !pixels[pixel]) pixels[pixel] = packed[codes[row] + 1];
        }
      }
    }
    context.putImageData(this.image, 0, 0);
  }

  drawLabels(context, ink, paper) {
    const narrow = this.width < 600;
    const taken = [];
    Object.assign(context, { font: `600 ${narrow ? 11 : 12.5}px system-ui, sans-serif`, textAlign: "center" });
    Object.assign(context, { textBaseline: "middle", lineJoin: "round", lineWidth: 4, strokeStyle: paper, fillStyle: ink });
    this.atlas.clusters.names.forEach((name, cluster) => {
      const label = name.split(", ").slice(0, this.view.zoom > 1.5 ? 3 : narrow ? 1 : 2).join(", ");
      const [middle, y] = this.toScreen(...this.atlas.centres[cluster]);
      if (middle < 0 || middle > this.width) return;
      const half = context.measureText(label).width / 2 + 3;
      const x = Math.max(half, Math.min(this.width - half, middle));
      if (taken.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < 16)) return;
      taken.push({ x, y, half });
      context.strokeText(label, x, y);
      context.fillText(label, x, y);
    });
  }
}
