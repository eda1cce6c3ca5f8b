// The viewer's tools: the ruler, and the pen.
import { L, element, pin } from "./leaflet.js";
import { figure, inPhoto, onMap } from "./traces.js";

const REACH_PX = 16, DRAG_FROM_PX = 8, STEP_PX = 3, SLIP_PX = 1.5; // on the screen

export const PEN = {
  erase: ["Erase", "Click a false branch to delete it, or drag along the part that is wrong."],
  draw: ["Draw", "Drag along a crack, or click points on it and press Enter. Start on a trace to extend it."],
  cut: ["Cut", "Click the point at which one finding becomes two."],
  "width-at": ["Width", "Click the place on a trace where its width is to be read."],
  outline: ["Outline", "Drag around a defect, or click points on its edge and press Enter. It replaces an outline of its kind there."],
  mark: ["Mark", "Click a crack that was missed, and it is traced from there."],
};

export class Ruler {
  constructor(viewer) {
    Object.assign(this, { viewer, ends: [], layer: L.layerGroup().addTo(viewer.map) });
    viewer.map.on("click", ({ latlng }) => viewer.tool === "ruler" && this.add(latlng));
  }

  clear() {
    this.ends = [];
    this.layer.clearLayers();
  }

  add(at) {
    if (this.ends.length === 2) this.clear();
    const end = pin(at, element("i", { className: "sw-ruler-end" }), { draggable: true }).addTo(this.layer);
    const placed = () => {
      end.slipPx = Math.max(1, SLIP_PX / this.viewer.scale);
      this.report();
    };
    this.ends.push(end.on("drag", () => this.draw()).on("dragend", placed));
    this.draw();
    placed();
  }

  get points() {
    const { size } = this.viewer.shown;
    return this.ends.map((end) => inPhoto(end.getLatLng()).map((value, axis) => Math.min(Math.max(value, 0), size[axis])));
  }

  draw() {
    if (this.ends.length < 2) return;
    const [one, other] = this.points, { per_px, unit } = this.viewer.shown;
    const px = Math.hypot(one[0] - other[0], one[1] - other[1]);
    const textContent = per_px ? `${figure(px * per_px)} ${unit}` : `${figure(px)} px, no scale`;
    this.drawn?.forEach((each) => this.layer.removeLayer(each));
    const line = (color, weight) => L.polyline([onMap(one), onMap(other)], { color, weight, interactive: false });
    const middle = onMap(one.map((value, axis) => (value + other[axis]) / 2));
    this.drawn = [line("#000", 3.5), line("#fff", 1.5), pin(middle, element("output", { className: "sw-ruler-length", textContent }), { interactive: false })];
    this.drawn.forEach((each) => each.addTo(this.layer));
  }

  report() {
    const { shown, page } = this.viewer;
    if (shown.picking) page.setStateValue("ruler", { subject: shown.subject, points: this.points, slip_px: Math.max(...this.ends.map((end) => end.slipPx)) });
  }
}

export class Pen {
  constructor(viewer) {
    const { map } = viewer, surface = map.getContainer();
    Object.assign(this, { viewer, points: [], line: L.polyline([], { color: "#fff", weight: 2.5, dashArray: "1 6", interactive: false }).addTo(map) });
    surface.addEventListener("pointerdown", (event) => this.press(event));
    surface.addEventListener("pointermove", (event) => this.move(event));
    surface.addEventListener("pointerup", (event) => this.release(event));
    surface.addEventListener("pointercancel", () => (this.stroke = null));
    map.on("dblclick", () => this.save());
  }

  get strokes() {
    return this.viewer.tool === "erase" || this.fewestPoints > 1;
  }

  get fewestPoints() {
    return { draw: 2, outline: 3 }[this.viewer.tool] ?? 1;
  }

  at(event) {
    return inPhoto(this.viewer.map.mouseEventToLatLng(event));
  }

  press(event) {
    // A second finger pinches, and so ends the stroke.
    const draws = event.isPrimary && !event.button && this.viewer.tool in PEN && !this.saving && !event.target.closest(".leaflet-control, .sw-swipe");
    this.stroke = draws ? { from: [event.clientX, event.clientY], last: [event.clientX, event.clientY], points: [this.at(event)] } : null;
    if (draws && this.strokes) event.target.setPointerCapture(event.pointerId);
    this.show();
  }

  move(event) {
    const { stroke } = this, from = ([x, y]) => Math.hypot(event.clientX - x, event.clientY - y);
    if (!stroke || !event.isPrimary || from(stroke.last) < STEP_PX) return;
    Object.assign(stroke, { last: [event.clientX, event.clientY], dragged: stroke.dragged || from(stroke.from) > DRAG_FROM_PX });
    if (this.strokes) stroke.points.push(this.at(event));
    this.show();
  }

  release() {
    const { stroke, points } = this, begun = points.length;
    this.stroke = null;
    if (!stroke || (stroke.dragged && !this.strokes)) return;
    points.push(...(stroke.dragged ? stroke.points : stroke.points.slice(0, 1)));
    if (this.fewestPoints === 1 || (stroke.dragged && !begun)) this.save();
    this.show();
  }

  save() {
    const { viewer, points } = this;
    if (this.saving || points.length < this.fewestPoints) return;
    this.saving = true;
    viewer.act("pen", { tool: viewer.tool, defect: viewer.kind.value, points, reach_px: REACH_PX / viewer.scale });
    this.show();
  }

  clear() {
    Object.assign(this, { points: [], stroke: null, saving: false }).show();
  }

  show() {
    const points = [...this.points, ...(this.stroke?.dragged && this.strokes ? this.stroke.points : [])].map(onMap);
    if (this.viewer.tool === "outline" && points.length > 2) points.push(points[0]);
    this.line.setLatLngs(points.length === 1 ? [points[0], L.latLng(points[0].lat + 0.5 / this.viewer.scale, points[0].lng)] : points);
    this.viewer.buttons.save.hidden = this.saving || this.points.length < Math.max(2, this.fewestPoints);
    this.viewer.root.ariaBusy = Boolean(this.saving);
  }
}
